//! IMAP accounts on real Dovecot.

use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::servers::{Imap, doveadm, dovecot_config, self_signed, send, with_mail_server};
use crate::support::{Daemon, Kind, Site, invent, message_id, recipe, wait_for};

const ANA: &str = "ana@example.test";

/// Runs a test beside a Dovecot with TLS on port 1993 and STARTTLS on 1143, and gives it the certificate.
pub fn with_tls(extra: &str, test: impl FnOnce(&str)) {
    if let Ok(certificate) = std::env::var("CERTIFICATE") {
        return test(&certificate);
    }
    let folder = Site::new();
    let [certificate, key] = self_signed(&folder, "own", "");
    let listener = "service imap-login {\n  inet_listener imaps {\n    port = 1993\n  }\n}";
    let settings = format!(
        "ssl = yes\nssl_cert = <{certificate}\nssl_key = <{key}\nauth_mechanisms = plain xoauth2\n{listener}\n{extra}"
    );
    with_mail_server(
        &[("DOVECOT_EXTRA", &settings), ("CERTIFICATE", &certificate)],
        |_| unreachable!(),
    );
}

pub fn configure(site: &Site, certificate: &str, port: u16) -> String {
    site.write("ana.password", "secret\r\n");
    let account = recipe("imap")
        .replace("imap.example.org", "127.0.0.1")
        .replace("example.org", "example.test");
    let config =
        format!("{account}port = {port}\nstarttls = {}\nca_file = '{certificate}'\n", port == 1143);
    site.configure(&config);
    config
}

fn watch(site: &Site) -> Daemon {
    let daemon = site.start(&[]);
    daemon.wait_for_log("scan complete");
    daemon
}

fn deliver(daemon: &Daemon, kind: Kind) -> String {
    let message = invent(kind);
    send("ana", &message);
    daemon
        .wait_until(if kind == Kind::Offer { "moved to=junk" } else { "entrance=imap" }, &message);
    message
}

fn logged_score(daemon: &Daemon, message: &str) -> f64 {
    let line = daemon.wait_until("entrance=imap", message);
    line.split("score=").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn an_account_is_learned_filed_and_corrected_and_nothing_is_marked_read() {
    with_tls(
        "namespace inbox {\n  mailbox Junk {\n    auto = no\n    special_use =\n  }\n  mailbox Pests {\n    auto = create\n    special_use = \\Junk\n  }\n}",
        |certificate| {
            let (site, mut imap) = (Site::new(), Imap::login("ana"));
            for _ in 0..55 {
                imap.append("INBOX", "\\Seen", &invent(Kind::Letter));
                imap.append("Pests", "", &invent(Kind::Offer));
            }
            imap.run("CREATE Junk");
            let old = invent(Kind::Offer);
            imap.append("INBOX", "", &old);
            configure(&site, certificate, 1993);
            let daemon = watch(&site);
            assert_eq!(site.lessons(), [55, 55, 0]);

            let [spam, undone, first, second] =
                [Kind::Offer, Kind::Offer, Kind::Campaign, Kind::Campaign]
                    .map(|kind| deliver(&daemon, kind));
            let logged = logged_score(&daemon, &second);
            assert!(
                (logged - site.score(&imap.fetch("INBOX", &second), &["--mailbox", ANA])).abs()
                    < 0.5
            );
            imap.move_to("INBOX", &first, "Pests");
            daemon.wait_until("lesson class=spam source=correction", &first);
            daemon.wait_until("moved to=junk", &second);
            imap.move_to("Pests", &spam, "INBOX");
            daemon.wait_until("lesson class=ham source=correction", &spam);
            assert!(site.run(&["undo"]).contains(message_id(&undone)));
            deliver(&daemon, Kind::Letter);
            [&old, &spam, &undone, &second]
                .iter()
                .for_each(|message| _ = imap.find("INBOX", message));
            assert_eq!(
                [imap.search("INBOX", "SEEN").len(), imap.search("Pests", "SEEN").len()],
                [55, 0]
            );
            assert_eq!(site.lessons(), [56, 56, 2]);
        },
    );
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn without_idle_and_move_it_polls_copies_and_expunges_only_its_own() {
    with_tls(
        "imap_capability = IMAP4rev1 STARTTLS UIDPLUS LITERAL+\nnamespace inbox {\n  mailbox Junk {\n    auto = no\n  }\n}",
        |certificate| {
            let (site, mut imap, marked) =
                (Site::trained(), Imap::login("ana"), invent(Kind::Letter));
            imap.append("INBOX", "\\Deleted", &marked);
            configure(&site, certificate, 1143);
            let daemon = watch(&site);
            imap.find("Junk", &deliver(&daemon, Kind::Offer));
            assert_eq!(imap.search("INBOX", "ALL"), [imap.find("INBOX", &marked)]);
            assert_eq!(daemon.metric(r#"mailweir_watcher_mailboxes{state="polling"}"#), 1.0);
        },
    );
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn each_kind_of_secret_logs_in_and_a_wrong_one_or_an_unknown_certificate_does_not() {
    with_tls("", |certificate| {
        let site = Site::trained();
        let config = configure(&site, certificate, 1993);
        let start = |config: String| {
            site.configure(&config);
            let daemon = Daemon::start(
                &site,
                site.command().env("CREDENTIALS_DIRECTORY", site.path("")),
                &[],
            );
            daemon.wait_for_log("scan complete");
            daemon.log()
        };
        let with = |secret: &str| start(config.replace("password_file = \"ana.password\"", secret));
        for secret in [
            "password_command = 'echo secret'",
            "token_command = 'echo secret'",
            "password_credential = 'ana.password'",
        ] {
            assert!(!with(secret).contains("WARN"), "{secret}");
        }
        assert!(
            std::fs::read_to_string(std::env::var("MAIL_LOGS").unwrap() + "/dovecot.log")
                .unwrap()
                .contains("method=XOAUTH2")
        );
        let refused = with("password_command = 'echo hunter2'");
        assert!(refused.contains("refused the login") && !refused.contains("hunter2"), "{refused}");
        assert!(start(config.replace("ca_file", "#")).contains("TLS failed"));
        let [other, _] = self_signed(&site, "other", "");
        assert!(start(config.replace(certificate, &other)).contains("TLS failed"));
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn a_restart_a_new_uid_validity_and_a_renamed_junk_teach_nothing() {
    with_tls("", |certificate| {
        let site = Site::trained();
        configure(&site, certificate, 1993);
        let daemon = watch(&site);
        let [spam, _] = [Kind::Offer, Kind::Letter].map(|kind| deliver(&daemon, kind));
        doveadm(&["stop"]);
        daemon.wait_for_log("cannot watch imap://");
        let mut dovecot = Command::new("timeout")
            .args(["100", "dovecot", "-F", "-c"])
            .arg(dovecot_config())
            .spawn()
            .unwrap();
        daemon.wait_for_log("working again");
        deliver(&daemon, Kind::Offer);

        for (folder, validity) in [("INBOX", "77"), ("Junk", "78")] {
            doveadm(&["mailbox", "update", "-u", ANA, "--uid-validity", validity, folder]);
        }
        deliver(&daemon, Kind::Offer);
        let mut imap = Imap::login("ana");
        imap.move_to("Junk", &spam, "INBOX");
        daemon.wait_until("lesson class=ham", &spam);
        imap.move_to("INBOX", &spam, "Junk");
        daemon.wait_until("lesson class=spam", &spam);
        imap.run("RENAME Junk Leftovers");
        imap.find("Junk", &deliver(&daemon, Kind::Offer));
        deliver(&daemon, Kind::Letter);
        assert_eq!(site.lessons(), [60, 61, 121]);
        doveadm(&["stop"]);
        dovecot.wait().unwrap();
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot, and a minute"]
fn a_connection_that_goes_silent_is_replaced() {
    with_tls("", |certificate| {
        // A relay that stops passing on the connections made before `cut` was raised.
        let (relay, cut) =
            (TcpListener::bind("127.0.0.1:2993").unwrap(), Arc::new(AtomicUsize::new(0)));
        let seen = Arc::clone(&cut);
        std::thread::spawn(move || {
            for client in relay.incoming().flatten() {
                let (server, born) =
                    (TcpStream::connect("127.0.0.1:1993").unwrap(), seen.load(Ordering::SeqCst));
                for (mut from, mut to) in [(&client, &server), (&server, &client)]
                    .map(|(a, b)| (a.try_clone().unwrap(), b.try_clone().unwrap()))
                {
                    let (seen, mut buffer) = (Arc::clone(&seen), [0; 4096]);
                    std::thread::spawn(move || {
                        while let Ok(length @ 1..) = std::io::Read::read(&mut from, &mut buffer) {
                            let length =
                                if seen.load(Ordering::SeqCst) == born { length } else { 0 };
                            let _ = std::io::Write::write_all(&mut to, &buffer[..length]);
                        }
                    });
                }
            }
        });
        let site = Site::trained();
        configure(&site, certificate, 2993);
        let daemon = watch(&site);
        cut.store(1, Ordering::SeqCst);
        let spam = invent(Kind::Offer);
        send("ana", &spam);
        wait_for("the move", || daemon.has_logged(&["moved to=junk"]).then_some(()));
        assert!(daemon.has_logged(&["gone silent"]));
        assert_eq!(site.lessons(), [60, 60, 120]);
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn mending_the_host_and_the_password_takes_a_reload_and_leaves_one_mailbox() {
    with_tls("", |certificate| {
        let site = Site::new();
        let config = configure(&site, certificate, 1993);
        site.configure(&config.replace("127.0.0.1", "127.0.0.2"));
        site.write("ana.password", "wrong");
        let daemon = site.start(&[]);
        daemon.wait_for_log("cannot connect");
        site.configure(&config);
        daemon.signal(rustix::process::Signal::HUP);
        daemon.wait_for_log("refused the login ([AUTHENTICATIONFAILED]");
        site.write("ana.password", "secret");
        daemon.signal(rustix::process::Signal::HUP);
        daemon.wait_for_metric(r#"mailweir_watcher_mailboxes{state="watching"}"#, 1.0);
        assert_eq!(site.status()["mailboxes"], serde_json::json!([ANA]));
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn a_private_authority_vouches_only_for_the_name_in_the_certificate() {
    let folder = Site::new();
    let [authority, key] = self_signed(&folder, "authority", "");
    let signing = format!("-CA {authority} -CAkey {key} -addext basicConstraints=CA:FALSE");
    let [signed, key] = self_signed(&folder, "signed", &signing);
    with_tls(&format!("ssl_cert = <{signed}\nssl_key = <{key}\n#authority {authority}"), |_| {
        // This is another process, whose own files the server does not know.
        let settings = std::fs::read_to_string(dovecot_config()).unwrap();
        let authority = settings.lines().find_map(|line| line.strip_prefix("#authority ")).unwrap();
        let site = Site::new();
        let config = configure(&site, authority, 1993);
        assert!(!watch(&site).has_logged(&["WARN"]));
        site.configure(&config.replace("127.0.0.1", "localhost"));
        site.start(&[]).wait_for_log("TLS failed");
    });
}

/// A message of this many bytes over IMAP, whose words all come after a large file.
fn behind_a_file(kind: Kind, size: usize) -> String {
    let words = invent(kind);
    let head = format!(
        "From: pat@far.example\nSubject: Papers\nMessage-ID: {}\nContent-Type: multipart/mixed; boundary=b\n\n\
         --b\nContent-Type: application/octet-stream\n\n",
        message_id(&words)
    );
    let tail = format!("\n--b\n\n{}\n--b--\n", words.split_once("\n\n").unwrap().1.repeat(5));
    let room = size
        - [&head, &tail].map(|text| text.len() + text.matches('\n').count()).iter().sum::<usize>();
    format!(
        "{head}{}{}{tail}",
        "0123456789abcdefghijklmnopqrstuvwxyz\n".repeat(room / 38),
        "x".repeat(room % 38)
    )
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn a_large_message_gets_the_verdict_and_gives_the_lesson_of_its_file() {
    const MIB: usize = 1 << 20;
    with_tls("", |certificate| {
        let (site, mut imap) = (Site::trained(), Imap::login("ana"));
        let old = behind_a_file(Kind::Letter, 2 * MIB).replace("--b--", "quincunx\n--b--");
        imap.append("INBOX", "\\Seen", &old);
        let account = configure(&site, certificate, 1993);
        site.configure(&format!("[watch]\nnever_move = ['*']\n{account}"));
        let daemon = watch(&site);
        assert!(site.run(&["search", "quincunx"]).contains("Papers"));
        let (mut last, score) =
            (String::new(), |message: &str| site.score(message, &["--mailbox", ANA]));
        for size in [MIB - 1, MIB, MIB + 1, 2 * MIB - 1, 2 * MIB, 12 * MIB] {
            last = behind_a_file(Kind::Offer, size);
            imap.append("INBOX", "", &last);
            let logged = logged_score(&daemon, &last);
            assert!((logged - score(&last)).abs() < 0.11, "{size}: {logged}");
            assert!(logged > score(&last[..MIB / 2]) + 2.0, "{size}: {logged}");
        }
        imap.move_to("INBOX", &last, "Junk");
        daemon.wait_until("lesson class=spam source=correction", &last);
        assert!(site.learn(&last, &["--spam", "--mailbox", ANA]).contains("1 known already"));
    });
}
