//! `setup` on a configuration file of the test's own, where no service is involved.
//! `tests/package` runs it under systemd, beside Postfix and Dovecot.

use std::os::unix::fs::MetadataExt;
use std::process::{Command, Output};

use crate::imap::with_tls;
use crate::support::servers::{Imap, send};
use crate::support::{BINARY, Kind, Site, feed, invent, succeeded, text};

/// Puts a script in front of a program that the machine may have.
fn stand_in(site: &Site, program: &str, script: &str) {
    let mut install = Command::new("install");
    install.args(["-D", "/dev/stdin"]).arg(site.path("bin").join(program));
    succeeded(feed(&mut install, format!("#!/bin/sh\n{script}\n").as_bytes()));
}

/// A site whose mail software, if the machine has any, cannot be asked.
fn bare_site() -> Site {
    let site = Site::new();
    for program in ["postconf", "postmap", "postfix", "doveconf", "exim4", "systemctl"] {
        stand_in(&site, program, "echo out of order >&2; exit 1");
    }
    site.configure("# Ana's note\n[listen]\nhttp = '127.0.0.1:0'\n");
    site
}

fn setup(site: &Site, options: &[&str], input: &str) -> Output {
    let path = format!("{}:{}", text(&site.path("bin")), std::env::var("PATH").unwrap());
    let mut command = site.command();
    feed(command.env("PATH", path).arg("setup").args(options), input.as_bytes())
}

#[track_caller]
fn complaint(output: Output) -> String {
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn written(site: &Site) -> String {
    std::fs::read_to_string(site.path("mailweir.toml")).unwrap()
}

fn with_dovecot(site: &Site, format: &str) {
    let location = format!("{format}:{}/%n/Maildir", text(&site.path("mail")));
    stand_in(
        site,
        "doveconf",
        &format!("echo '# 2.3.19 (9b): x'; echo 'mail_location = {location}'"),
    );
}

#[test]
fn the_daemon_files_spam_with_what_setup_wrote_and_a_second_run_changes_nothing() {
    let site = bare_site();
    let (ana, before) = (site.maildir("ana"), written(&site));
    with_dovecot(&site, "maildir");
    let shown = succeeded(setup(&site, &["--dry-run", "--dns"], ""));
    assert!(shown.contains("[dns] resolver") && shown.contains("failed: out of order"), "{shown}");
    assert_eq!(written(&site), before);

    let said = succeeded(setup(&site, &[], ""));
    assert!(said.contains("Dovecot 2.3.19, maildir") && said.contains("ok   test"), "{said}");
    let first = written(&site);
    assert!(first.contains(&before) && !first.contains("resolver"), "{first}");
    assert!(succeeded(setup(&site, &[], "")).contains("needs no change"));
    assert_eq!(written(&site), first);

    site.train();
    let daemon = site.start(&[]);
    daemon.wait_for_log("scan complete");
    ana.deliver_spam(&daemon);
}

#[test]
fn an_admins_settings_stay_and_a_database_is_asked_about_domains() {
    let site = bare_site();
    for user in ["hosted.example/ana", "fetched.example/ben"] {
        site.maildir(user);
    }
    let answers = "case $1 in -x) echo 'virtual_mailbox_domains = proxy:mysql:/x.cf';; esac";
    stand_in(&site, "postconf", answers);
    stand_in(&site, "postmap", r#"[ "$*" = "-q hosted.example -- mysql:/x.cf" ]"#);
    let own = "[watch]\nmaildirs = ['mail/*/*/Maildir'] # mine\n[listen]\nmilter = 'localhost:7'\n";
    site.configure(own);
    let shown = succeeded(setup(&site, &["--dry-run"], ""));
    assert!(shown.contains("[site] domains = [\"hosted.example\"]\n"), "{shown}");
    assert!(
        shown.contains("postconf 'smtpd_milters = { inet:127.0.0.1:7, default_action=accept }'")
    );
    assert!(!shown.contains("[watch]") && !shown.contains("[listen]"), "{shown}");
}

#[test]
fn leftover_maildirs_are_not_watched_where_dovecot_uses_mdbox() {
    let site = bare_site();
    site.maildir("ana");
    with_dovecot(&site, "mdbox");
    let said = succeeded(setup(&site, &[], ""));
    assert!(said.contains("Dovecot without watching") && said.contains("files for 2.3"), "{said}");
    assert!(!written(&site).contains("maildirs"));
}

#[test]
fn what_cannot_be_done_is_refused_before_anything_is_written() {
    let site = bare_site();
    site.maildir("ana");
    with_dovecot(&site, "maildir");
    let before = written(&site);
    for (options, remedy) in [
        (&["--maildir", "mail"][..], "mail/*/Maildir"),
        (&["--edit-postfix"], "Postfix was not found"),
        (&["--trial"], "mailweir run --dry-run"),
        (&["--test-to", "ana@far.example"], "name a local user"),
        (&["--imap", "ana@example.test"], "--host"),
        (&["--imap", "ana", "--host", "127.0.0.1:x"], "imap.example.org:993"),
        (&["--imap", "ana", "--host", "127.0.0.1:0"], "pipe the password"),
    ] {
        let said = complaint(setup(&site, options, ""));
        assert!(said.contains(remedy), "{said}");
        assert_eq!(written(&site), before);
    }
    for options in [&["--imap", "ana", "--dns"][..], &["--host", "127.0.0.1"]] {
        assert_eq!(setup(&site, options, "").status.code(), Some(2));
    }
    site.configure("[watch]\nmaildir = []");
    assert!(complaint(setup(&site, &[], "")).contains("line 2"));
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn an_account_is_kept_only_with_a_password_that_works_which_stays_private() {
    with_tls("auth_failure_delay = 0", |certificate| {
        let site = bare_site();
        let options =
            ["--imap", "ana@example.test", "--host", "127.0.0.1:1993", "--ca-file", certificate];
        let (before, files) = (written(&site), || site.path("").read_dir().unwrap().count());
        let count = files();
        assert!(complaint(setup(&site, &options[..4], "secret\n")).contains("TLS failed"));
        assert!(complaint(setup(&site, &options, "wrong\n")).contains("refused the login"));
        assert_eq!((written(&site), files()), (before, count));

        let said = succeeded(setup(&site, &options, "secret\r\n"));
        let (first, file) = (written(&site), site.path("ana@example.test.password"));
        assert!(!said.contains("secret") && !first.contains("secret"));
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);

        // A password that no longer works is asked for again.
        std::fs::write(&file, "outdated").unwrap();
        succeeded(setup(&site, &options[..2], "secret"));
        succeeded(setup(&site, &options, ""));
        assert_eq!(written(&site), first);

        site.train();
        let (daemon, spam) = (site.start(&[]), invent(Kind::Offer));
        daemon.wait_for_log("scan complete");
        send("ana", &spam);
        Imap::login("ana").find("Junk", &spam);
    });
}

#[test]
#[ignore = "needs root and Exim"]
fn exim_tells_its_domains_and_gets_its_lines_until_it_has_them() {
    let site = bare_site();
    site.maildir("ana");
    site.configure("[watch]\nmaildirs = ['mail/*/Maildir']");
    let shown = |scanner: &str| {
        let main = "primary_hostname = mx.example.test\nkeep_environment =\n\
                    domainlist local_domains = @ : localhost : example.test";
        let config = site.write("exim.conf", format!("{main}\n{scanner}\n"));
        stand_in(&site, "exim4", &format!("exec /run/servers/usr/sbin/exim4 -C {config} \"$@\""));
        let mut command =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/with-other-servers"));
        command.args(["env", &format!("PATH={}", text(&site.path("bin"))), BINARY]);
        succeeded(
            command.args(site.command().get_args()).args(["setup", "--dry-run"]).output().unwrap(),
        )
    };
    let first = shown("");
    assert!(first.contains("Exim 4.") && !first.contains("exim4-daemon-heavy"), "{first}");
    assert!(first.contains(r#"domains = ["example.test", "mx.example.test"]"#), "{first}");
    let line = first.lines().find(|line| line.contains("spamd_address")).unwrap();
    assert!(!shown(line).contains("spamd_address"));
}
