//! spamd's and Rspamd's protocols and the pipe, with their real clients.

use std::io::{Read, Write};
use std::process::{Command, Output};

use crate::support::servers::{Imap, dovecot_config, send, submit, with_mail_server};
use crate::support::{
    BINARY, Daemon, Kind, PASSWORD, Site, feed, invent, recipe, succeeded, text, wait_for,
};

const WITH_OTHER_SERVERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/with-other-servers");

/// Debian builds spamc without `-z`, so `.ci/run` builds it from Debian's source.
const SPAMC: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/servers/spamc");

/// A message without the verdict headers at its top.
fn unstamped(mut message: &str) -> &str {
    while message.starts_with("X-Spam") {
        message = message.split_once('\n').unwrap().1;
    }
    message
}

/// A shell whose `mailweir` works on this site.
fn shell(site: &Site, script: &str) -> Command {
    let wrapper = format!(
        "#!/bin/sh\nexec {BINARY} --state {} --config {} \"$@\"\n",
        text(&site.path("state")),
        text(&site.path("mailweir.toml"))
    );
    succeeded(feed(
        Command::new("install").args(["-D", "/dev/stdin"]).arg(site.path("bin/mailweir")),
        wrapper.as_bytes(),
    ));
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(site.path("")).env("MAILWEIR_PASSWORD", PASSWORD);
    command.env("PATH", format!("{}:{}", text(&site.path("bin")), std::env::var("PATH").unwrap()));
    command
}

/// A site with every client's usual port, in a network of its own.
fn with_ports(settings: &[(&str, &str)], test: impl FnOnce(&Site, &Daemon)) {
    with_mail_server(settings, |_| {
        let site = Site::trained();
        site.configure(recipe("spamd"));
        test(&site, &site.start(&["--http", "127.0.0.1:11380"]));
    });
}

#[test]
fn the_pipe_replaces_verdict_headers_and_nothing_else() {
    let site = Site::trained();
    let filter = |message: &str| succeeded(feed(site.command().arg("filter"), message.as_bytes()));
    let (spam, letter) = (
        invent(Kind::Offer).replace('\n', "\r\n"),
        invent(Kind::Letter) + "X-Spam-Flag: in the body",
    );
    let stamped = filter(&spam);
    assert!(
        stamped.starts_with("X-Spam-Flag: YES\r\nX-Spam: Yes\r\nX-Spam-Status: Yes, score=")
            && unstamped(&stamped) == spam
    );
    let _daemon = site.start(&[]);
    let separator = "From a@b.example Sat Jan  2 10:00:00 2027\n";
    let stamped = filter(&format!(
        "{separator}X-SPAM-FLAG: YES\n  folded\nX-Spam://YES\nX-Spam-Flag\t : YES\n{letter}"
    ));
    assert_eq!(unstamped(stamped.strip_prefix(separator).unwrap()), letter);
    assert!(stamped.contains("X-Spam-Status: No, score=-") && !stamped.contains("YES"));
}

#[test]
fn on_any_failure_the_pipe_passes_the_message_or_says_try_later() {
    let (site, spam) = (Site::trained(), invent(Kind::Offer));
    site.configure("nonsense = true");
    for site in [&site, &Site::new()] {
        assert_eq!(succeeded(feed(site.command().arg("filter"), spam.as_bytes())), spam);
    }
    let input = std::fs::File::open(site.write("spam.eml", &spam)).unwrap();
    let output = site
        .command()
        .arg("filter")
        .stdin(input)
        .stdout(std::fs::File::create("/dev/full").unwrap())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(75));
}

#[test]
fn until_the_model_is_ready_another_filters_verdict_stays() {
    let (site, tagged) = (Site::new(), format!("X-Spam-Flag: YES\n{}", invent(Kind::Offer)));
    site.learn(&invent(Kind::Letter), &["--ham"]);
    assert_eq!(succeeded(feed(site.command().arg("filter"), tagged.as_bytes())), tagged);
}

#[test]
fn a_block_always_counts_and_an_allow_only_for_authenticated_mail() {
    let site = Site::trained();
    site.configure("[trust]\nauthentication_hosts = ['mx']\n[rules]\nallow = ['jo@far.example']\nblock = ['Pests.example']");
    let from = |sender: &str, results: &str| {
        format!("{results}From: {sender}\n\nCLAIM your FREE lottery winnings NOW!!!")
    };
    let passed = "Authentication-Results: mx; dmarc=pass header.from=far.example\n";
    assert_eq!(site.score(&from("jo@far.example", passed), &[]), -100.0);
    assert_eq!(site.score(&from("x@mail.pests.example", ""), &["--mailbox", "ana"]), 100.0);
    for message in [
        from("jo@far.example", ""),
        from("mojo@far.example", passed),
        from("x@tempests.example", ""),
        from("jo@far.example\nFrom: x@y", passed),
    ] {
        assert!(site.score(&message, &[]).abs() < 50.0, "{message}");
    }
}

#[test]
fn nonsense_and_stalled_clients_on_any_listener_hurt_nobody() {
    let site = Site::trained();
    let daemon = site.start(&["--milter", "127.0.0.1:0", "--spamd", "127.0.0.1:0"]);
    let connect = |listener: &str| std::net::TcpStream::connect(daemon.address(listener)).unwrap();
    let mut stalled = Vec::new();
    for listener in ["milter", "spamd", "http"] {
        stalled.extend((0..50).map(|_| connect(listener)));
        let mut rude = connect(listener);
        rude.write_all(b"\xff\xff\xff\xff nonsense\r\n\r\n").unwrap();
        let _ = rude.read_to_end(&mut Vec::new());
    }
    let (mut client, mut reply) = (connect("spamd"), String::new());
    client.write_all(b"PING SPAMC/1.5\r\n\r\n").unwrap();
    client.read_to_string(&mut reply).unwrap();
    assert_eq!(reply, "SPAMD/1.5 0 PONG\r\n");
    assert_eq!(daemon.check(&invent(Kind::Offer), &[])["action"], "add header");
}

#[test]
#[ignore = "needs spamc"]
fn spamc_works_in_every_mode_over_a_unix_socket() {
    let site = Site::trained();
    let (socket, spam, letter) =
        (text(&site.path("spamd")), invent(Kind::Offer), invent(Kind::Letter));
    let spamc = |options: &[&str], message: &str| {
        let Output { status, stdout, .. } = feed(
            Command::new(SPAMC).args(["-x", "-s", "200000000", "-U", &socket]).args(options),
            message.as_bytes(),
        );
        (status.code().unwrap(), String::from_utf8(stdout).unwrap())
    };
    let daemon = site.start(&["--spamd", &socket]);
    let score = format!("{:.1}/5.0\n", (site.score(&spam, &[]) * 10.0).floor() / 10.0);
    assert_eq!(
        [spamc(&["-c"], &spam), spamc(&["-c", "-z"], &spam)],
        [(1, score.clone()), (1, score.clone())]
    );
    assert_eq!(
        [spamc(&["-c"], &letter).0, spamc(&["-K"], "").0, spamc(&["-E"], &spam).0],
        [0, 0, 1]
    );
    assert_eq!([spamc(&["-y"], &spam).1, spamc(&["-r"], &letter).1], ["MAILWEIR", ""]);
    assert!([["-r"], ["-R"]].iter().all(|mode| {
        spamc(mode, &spam).1.starts_with(&format!("{score}mailweir takes this for spam"))
    }));
    let huge = spam.clone() + &"\n".repeat(50 << 20);
    for (options, message) in
        [(&[][..], &spam), (&["-z"], &spam), (&["--headers"], &spam), (&["-z"], &huge)]
    {
        let stamped = spamc(options, message).1;
        assert!(
            stamped.starts_with("X-Spam-Flag: YES\n") && unstamped(&stamped) == message,
            "{options:?}"
        );
    }
    assert_ne!(spamc(&["-L", "spam"], &letter).0, 0);
    daemon.stop();

    site.configure("[listen]\nallow_tell = true");
    let _daemon = site.start(&["--spamd", &socket]);
    assert!(
        spamc(&["-L", "spam"], &letter).1.contains("successfully")
            && spamc(&["-L", "spam"], &letter).1.contains("already")
    );
    assert_eq!(site.lessons(), [60, 61, 121]);
    assert!(spamc(&["-L", "forget"], &letter).1.contains("successfully"));
    assert_eq!(site.lessons(), [60, 60, 120]);
}

#[test]
#[ignore = "needs spamc, rspamc, Postfix and Dovecot"]
fn rspamc_checks_learns_and_counts() {
    with_ports(&[], |site, _| {
        site.write("message.eml", invent(Kind::Offer));
        let output = succeeded(shell(site, recipe("clients")).output().unwrap());
        assert!(
            ["X-Spam-Flag: YES", "Action: add header", "Symbol: MAILWEIR", "success = true"]
                .iter()
                .all(|piece| output.contains(piece)),
            "{output}"
        );
        let output = succeeded(shell(site, "rspamc -h 127.0.0.1:11380 -P $MAILWEIR_PASSWORD learn_ham message.eml; rspamc -h 127.0.0.1:11380 stat").output().unwrap());
        assert!(
            output.contains("Messages scanned: 2") && output.contains("Messages learned: 121"),
            "{output}"
        );
        assert_eq!(site.lessons(), [61, 60, 121]);
    });
}

#[test]
#[ignore = "needs procmail and maildrop"]
fn procmail_and_maildrop_filter_through_the_pipe() {
    let (site, spam) = (Site::trained(), invent(Kind::Offer));
    let (ana, path) = (site.maildir("ana"), text(&site.path("bin")));
    let root = text(&ana.root);
    site.write(
        "procmailrc",
        format!("PATH={path}:/bin\nSHELL=/bin/sh\n{}:0\n{root}/\n", recipe("procmail")),
    );
    site.write(
        "maildroprc",
        format!("PATH=\"{path}:/bin\"\n{}to \"{root}\"\n", recipe("maildrop")),
    );
    for script in ["procmail -m ./procmailrc", "chmod 600 maildroprc; maildrop ./maildroprc"] {
        succeeded(feed(&mut shell(&site, script), spam.as_bytes()));
    }
    let delivered = ana
        .find(&spam)
        .into_iter()
        .map(|file| std::fs::read_to_string(ana.root.join(file)).unwrap());
    assert_eq!(delivered.filter(|message| message.contains("X-Spam-Flag: YES")).count(), 2);
}

#[test]
#[ignore = "needs Exim, Postfix and Dovecot"]
fn exim_gets_verdicts_by_either_protocol() {
    with_mail_server(&[], |_| {
        let site = Site::trained();
        site.configure(recipe("spamd"));
        for (address, is_dry) in [
            ("exim-spamd", false),
            ("exim-rspamd", false),
            ("exim-spamd", true),
            ("exim-rspamd", true),
        ] {
            // The daemon has to see Exim's user, as it does where Exim is installed.
            let mut command = Command::new(WITH_OTHER_SERVERS);
            command.arg(BINARY).args(site.command().get_args());
            let options = ["--http", "127.0.0.1:11380", "--dry-run"];
            let daemon = Daemon::start(&site, &mut command, &options[..2 + usize::from(is_dry)]);
            let main = "primary_hostname = mx.example.test\nkeep_environment =\nacl_smtp_rcpt = accept\nacl_smtp_data = data";
            let config = site.write(
                "exim.conf",
                format!(
                    "{}{main}\nbegin acl\ndata:\n{}accept\n",
                    recipe(address),
                    recipe("exim-acl")
                ),
            );
            for kind in [Kind::Offer, Kind::Letter] {
                let message = invent(kind);
                let talk = format!(
                    "EHLO client.example\nMAIL FROM:<a@b.example>\nRCPT TO:<ana@example.test>\nDATA\n{message}.\nQUIT\n"
                );
                let mut exim = Command::new(WITH_OTHER_SERVERS);
                let output = feed(
                    exim.args(["exim4", "-C", &config, "-bh", "127.0.0.1"]),
                    talk.replace('\n', "\r\n").as_bytes(),
                );
                let (answers, log) = (
                    String::from_utf8_lossy(&output.stdout),
                    String::from_utf8_lossy(&output.stderr),
                );
                assert!(
                    answers.contains("250 OK id=") && !log.contains("cannot parse"),
                    "{answers}{log}"
                );
                assert_eq!(
                    log.contains("X-Spam-Flag: YES"),
                    kind == Kind::Offer && !is_dry,
                    "{address}: {log}"
                );
                assert_eq!(log.contains(" required=5.0"), kind == Kind::Offer && !is_dry, "{log}");
                assert_eq!(log.contains("check remove_header"), !is_dry, "{address}: {log}");
                assert!(
                    daemon.wait_until("verdict", &message).contains("mailbox=\"ana@example.test\"")
                );
            }
        }
    });
}

#[test]
#[ignore = "needs OpenSMTPD, Postfix and Dovecot"]
fn opensmtpds_filter_stamps_mail_once() {
    with_ports(&[], |site, _| {
        let config = site.write("smtpd.conf", format!("{}action out relay host smtp://127.0.0.1:2525\nmatch from any for any action out\n", recipe("opensmtpd")));
        let mut smtpd = Command::new(WITH_OTHER_SERVERS)
            .args(["timeout", "100", "smtpd", "-d", "-f", &config])
            .spawn()
            .unwrap();
        wait_for("OpenSMTPD", || std::net::TcpStream::connect("127.0.0.1:25").ok());
        let [spam, letter] = [Kind::Offer, Kind::Letter].map(invent);
        for message in [spam.clone(), format!("x-SPAM-flag: YES\n{letter}")] {
            assert!(
                submit(25, "", "a@b.example", &["ana@example.test"], &message).starts_with("250")
            );
        }
        let mut imap = Imap::login("ana");
        let (spam, letter) = (imap.fetch("Junk", &spam), imap.fetch("INBOX", &letter));
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&smtpd),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        smtpd.wait().unwrap();
        let verdict_names = |message: &str| {
            let names = message.lines().filter_map(|line| line.split_once(':')).map(|it| it.0);
            let mut names: Vec<_> = names.map(str::to_lowercase).collect();
            names.retain(|name| name.starts_with("x-spam") && name != "x-spam-level");
            names.sort();
            names
        };
        assert_eq!(
            verdict_names(&spam),
            ["x-spam", "x-spam-flag", "x-spam-score", "x-spam-status"]
        );
        assert_eq!(verdict_names(&letter), ["x-spam-status"]);
        assert!(spam.contains("X-Spam-Flag: YES") && spam.contains(" required=5.0\r\n"), "{spam}");
        assert!(letter.contains("X-Spam-Status: No"));
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn dovecot_with_mdbox_teaches_through_doveadm_and_imapsieve() {
    with_ports(
        &[("DOVECOT_EXTRA", "mail_location = mdbox:~/mdbox\n!include_try conf.d/*.conf")],
        |site, daemon| {
            let mut imap = Imap::login("ana");
            for (folder, flags, kind) in [
                ("INBOX", "\\Seen", Kind::Letter),
                ("INBOX", "", Kind::Offer),
                ("Junk", "", Kind::Offer),
            ] {
                (0..3).for_each(|_| {
                    imap.append(folder, flags, &(invent(kind) + "From here on\ntext:\nTo: you\n"))
                });
            }
            let tagged = feed(site.command().arg("filter"), invent(Kind::Offer).as_bytes());
            imap.append("Junk", "", &succeeded(tagged));
            let etc = text(dovecot_config().parent().unwrap());
            let script = recipe("dovecot")
                .replace("/etc/dovecot", &etc)
                .replace("vmail", "mail")
                .replace("example.org", "example.test");
            let wrappers = format!(
                "for p in doveadm sievec; do printf '#!/bin/sh\\nexec %s -c {etc}/dovecot.conf \"$@\"' $(which $p) >bin/$p; chmod +x bin/$p; done; hash -r"
            );
            let prepare = format!(
                "{wrappers}; mkdir {etc}/conf.d; cp -r {}/config/dovecot/* .; sed -i s,/etc/dovecot,{etc}, */*.conf",
                env!("CARGO_MANIFEST_DIR")
            );
            succeeded(
                shell(
                    site,
                    &format!(
                        "{prepare}\n{}",
                        script.replace("doveadm reload", "doveadm reload; sleep 1")
                    ),
                )
                .output()
                .unwrap(),
            );
            assert_eq!(site.lessons(), [63, 63, 126]);

            let (letter, mut imap) = (invent(Kind::Letter), Imap::login("ana"));
            send("ana", &letter);
            imap.move_to("INBOX", &letter, "Junk");
            daemon.wait_until(
                "lesson class=spam source=correction mailbox=\"ana@example.test\"",
                &letter,
            );
            imap.move_to("Junk", &letter, "Archive");
            daemon.wait_until("lesson class=ham", &letter);
            imap.run("SELECT Junk");
            imap.run("MOVE 1:* Trash");
            assert_eq!(site.lessons(), [64, 63, 127]);
        },
    );
}
