//! The milter and the SMTP content filter, beside real Postfix and Dovecot.

use std::process::Command;

use crate::support::servers::{Imap, Lines, send, submit, with_mail_server};
use crate::support::{Daemon, Kind, Site, feed, invent, recipe, succeeded, text, wait_for};

const OUTSIDE: &str = "ADDR=192.0.2.7 NAME=out.far.example";
const FORGED: &str = "X-Spam-Flag: YES\nx-spam-flag: YES\nX-Spam-Status: Yes,\n\tscore=99\n";
/// Postfix adds one where it is missing.
const DATE: &str = "Date: Sat, 2 Jan 2027 10:00:00 +0000\n";
const ANA: &str = "ana@example.test";

fn with_milter(config: &str, test: impl FnOnce(&Site, &Daemon)) {
    with_mail_server(&[("POSTFIX_EXTRA", recipe("postfix-milter"))], |_| {
        let site = Site::trained();
        site.configure(&format!("{}{config}", recipe("milter")));
        test(&site, &site.start(&[]));
    });
}

fn with_content_filter(extra: &str, test: impl FnOnce(&Site, Daemon)) {
    let main = format!("{}{extra}", recipe("postfix-filter"));
    with_mail_server(
        &[("POSTFIX_EXTRA", &main), ("MASTER_EXTRA", recipe("postfix-filter-master"))],
        |_| {
            let site = Site::trained();
            site.configure(&format!(
                "{}milter = '127.0.0.1:11332'\nspamd = '127.0.0.1:11783'",
                recipe("smtp")
            ));
            test(&site, site.start(&[]));
        },
    );
}

fn verdict_lines(message: &str) -> Vec<&str> {
    message
        .lines()
        .filter(|line| line.to_lowercase().starts_with("x-spam") || line.contains("score=99"))
        .collect()
}

/// Spam gets our headers, ham loses forged ones, and a signature survives.
fn stamps_and_changes_nothing_else(site: &Site) {
    let key = text(&site.path("key"));
    succeeded(
        Command::new("openssl")
            .args(["genrsa", "-traditional", "-out", &key, "1024"])
            .output()
            .unwrap(),
    );
    let dkim = |action: &str, message: &str| {
        succeeded(feed(
            Command::new("/usr/bin/python3").args([
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sign.py"),
                action,
                &key,
            ]),
            message.as_bytes(),
        ))
    };
    let spam = invent(Kind::Offer);
    let letter = dkim(
        "sign",
        &format!(
            "{DATE}X-Spaced:   odd \n\tfolding\n{}.\n..dots\nGrüße  \n\n",
            invent(Kind::Letter)
        )
        .replace('\n', "\r\n"),
    );
    send("ana", &spam);
    send("ana", &format!("{FORGED}{letter}"));
    let mut imap = Imap::login("ana");
    let (spam, stored) = (imap.fetch("Junk", &spam), imap.fetch("INBOX", &letter));
    assert!(
        matches!(verdict_lines(&spam)[..], ["X-Spam-Flag: YES", "X-Spam: Yes", status, level]
        if status.starts_with("X-Spam-Status: Yes, score=") && level.starts_with("X-Spam-Level: *****")),
        "{spam}"
    );
    assert!(
        matches!(verdict_lines(&stored)[..], [status] if status.starts_with("X-Spam-Status: No, score=-")),
        "{stored}"
    );
    assert!(stored.ends_with(&letter), "{stored}");
    assert_eq!(
        [dkim("verify", &stored), dkim("verify", &stored.replace("dots", "dits"))],
        ["True\n", "False\n"]
    );
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn the_milter_stamps_mail_and_changes_nothing_else() {
    with_milter("", |site, _| stamps_and_changes_nothing_else(site));
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn the_content_filter_stamps_mail_and_changes_nothing_else() {
    with_content_filter("", |site, _daemon| stamps_and_changes_nothing_else(site));
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn the_milter_rejects_only_from_the_reject_score() {
    with_milter("[rules]\nreject_score = 50\nblock = ['shore.example']", |_, _| {
        assert!(submit(2525, "", "a@b.example", &[ANA], &invent(Kind::Offer)).starts_with("250"));
        assert!(
            submit(2525, "", "a@b.example", &[ANA], &invent(Kind::Newsletter))
                .starts_with("550 5.7.1")
        );
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn mail_from_a_sender_who_logged_in_passes_unscored_and_names_correspondents() {
    with_milter("", |site, daemon| {
        let spam = invent(Kind::Offer);
        assert!(
            submit(2525, &format!("LOGIN={ANA}"), ANA, &["ben@example.test"], &spam)
                .starts_with("250")
        );
        assert!(
            verdict_lines(&Imap::login("ben").fetch("INBOX", &spam)).is_empty()
                && !daemon.has_logged(&["verdict"])
        );
        let reply = site.write("reply.eml", "From: ben@example.test\nSubject: Re\n\nThanks.\n");
        site.run(&["learn", "--spam", "--mailbox", ANA, &reply]);
        assert!(
            site.run(&["explain", "--json", "--mailbox", ANA, &reply])
                .contains("has written to this sender")
        );
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn one_recipient_gets_their_own_mailboxs_verdict() {
    with_milter("", |site, daemon| {
        for _ in 0..3 {
            site.learn(&invent(Kind::Newsletter), &["--spam", "--mailbox", ANA]);
            site.learn(&invent(Kind::Newsletter), &["--ham", "--mailbox", "ben@example.test"]);
        }
        let [first, second, both] = [(); 3].map(|()| invent(Kind::Newsletter));
        send("ana", &first);
        send("ben", &second);
        submit(2525, "", "a@b.example", &[ANA, "ben@example.test"], &both);
        Imap::login("ana").find("Junk", &first);
        Imap::login("ben").find("INBOX", &second);
        daemon.wait_until("mailbox=\"\"", &both);
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn what_we_tagged_and_sieve_filed_is_no_lesson_and_its_rescue_is() {
    with_mail_server(&[("POSTFIX_EXTRA", recipe("postfix-milter"))], |root| {
        let (site, mut imap) = (Site::trained(), Imap::login("ana"));
        imap.run("SELECT Junk");
        let daemon = site.start(&[
            "--milter",
            "127.0.0.1:11332",
            "--maildir",
            &text(&root.join("*/Maildir")),
        ]);
        daemon.wait_for_log("scan complete");
        let [spam, letter] = [Kind::Offer, Kind::Letter].map(invent);
        send("ana", &spam);
        imap.find("Junk", &spam);
        send("ana", &letter);
        daemon.wait_until("entrance=maildir", &letter);
        assert_eq!(site.lessons(), [60, 60, 120]);
        assert!(daemon.wait_until("entrance=milter", &spam).contains("mailbox=\"ana\""));
        imap.move_to("Junk", &spam, "INBOX");
        daemon.wait_until("lesson class=ham source=correction mailbox=\"ana\"", &spam);
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn the_content_filter_passes_on_bounces_and_each_recipients_own_answer() {
    with_content_filter("", |_, _daemon| {
        let (bounce, mut smtp) = (invent(Kind::Letter), Lines::connect("127.0.0.1:10025"));
        let talk = [
            "",
            "EHLO x\r\n",
            "MAIL FROM:<> BODY=8BITMIME\r\n",
            "RCPT TO:<nobody@elsewhere.example>\r\n",
            "RCPT TO:<ana@example.test>\r\n",
            "DATA\r\n",
        ];
        assert_eq!(
            talk.map(|line| smtp.smtp(line)[..3].to_owned()),
            ["220", "250", "250", "554", "250", "354"]
        );
        assert!(smtp.smtp(&format!("{}.\r\n", bounce.replace('\n', "\r\n"))).contains("queued as"));
        assert!(Imap::login("ana").fetch("INBOX", &bounce).starts_with("Return-Path: <>"));
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn the_content_filter_acknowledges_nothing_that_the_next_hop_has_not() {
    with_content_filter("message_size_limit = 5000", |site, daemon| {
        let large = invent(Kind::Letter) + &"more words\n".repeat(1000);
        assert!(submit(10025, "", "a@b.example", &[ANA], &large).starts_with("552"));
        daemon.stop();
        site.configure(&recipe("smtp").replace("10026", "10027"));
        let daemon = site.start(&[]);
        assert!(submit(10025, "", "a@b.example", &[ANA], &large).starts_with("421"));
        assert_eq!(daemon.http("GET /healthz", &[], b"").0, 503);
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn a_message_past_the_size_limit_goes_through_the_milter_and_the_content_filter_whole() {
    let settings = format!(
        "{}message_size_limit = 0\nmailbox_size_limit = 0\nvirtual_mailbox_limit = 0",
        recipe("postfix-milter")
    );
    with_content_filter(&settings, |_, _daemon| {
        let huge = DATE.to_owned()
            + &invent(Kind::Letter)
            + &format!(".{}\n", "x".repeat(98)).repeat(1_000_000);
        send("ana", &huge);
        let inbox = std::path::PathBuf::from(std::env::var_os("MAIL_ROOT").unwrap())
            .join("ana/Maildir/new");
        let stored = std::fs::read_to_string(wait_for("delivery", || {
            Some(inbox.read_dir().ok()?.next()?.ok()?.path())
        }))
        .unwrap();
        assert!(stored.ends_with(&huge) && stored[..2000].contains("X-Spam-Status"));
    });
}

#[test]
#[ignore = "needs Postfix, Dovecot and spamc"]
fn one_message_scores_alike_through_every_entrance() {
    with_content_filter(recipe("postfix-milter"), |site, daemon| {
        // The model has to know the client, or its absence would not show.
        let route = "Return-Path: <a@b.example>\nReceived: from client.example (out.far.example [192.0.2.7]) by mx\n";
        let bare = invent(Kind::Campaign);
        (0..3)
            .for_each(|_| _ = site.learn(&format!("{route}{}", invent(Kind::Letter)), &["--spam"]));
        submit(2525, OUTSIDE, "a@b.example", &[ANA], &bare);
        let score_of = |line: &str| {
            line.split("score=").nth(1).unwrap().split(' ').next().unwrap().parse::<f64>().unwrap()
        };
        let folder = if daemon.wait_until("entrance=smtp", &bare).contains("class=spam") {
            "Junk"
        } else {
            "INBOX"
        };
        let stored = Imap::login("ana").fetch(folder, &bare);
        daemon.check(&stored, &[]);
        feed(
            Command::new("spamc").args(["-c", "-d", "127.0.0.1", "-p", "11783"]),
            stored.as_bytes(),
        );
        feed(site.command().arg("filter"), stored.as_bytes());
        let on_disk = site.score(&stored, &[]);
        for entrance in ["milter", "smtp", "http", "spamd", "pipe"] {
            let score = score_of(&daemon.wait_until(&format!("entrance={entrance}"), &bare));
            assert!((score - on_disk).abs() < 0.11, "{entrance}: {score} against {on_disk}");
        }
        assert!((site.score(&bare, &[]) - on_disk).abs() > 0.5);
    });
}
