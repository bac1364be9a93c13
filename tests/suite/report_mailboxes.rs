//! The mail of report mailboxes and traps teaches by itself, and strangers cannot teach what they like by it.

use serde_json::Value;

use crate::clients::{MILTER_OFFER, all_listeners, exchange, milter_mail, next_hop};
use crate::releases::upgrade::Database;
use crate::reports::{BEN, OUTSIDE, SUBMITTED, forward};
use crate::support::servers::{Imap, submit, with_mail_server};
use crate::support::varied::Varied;
use crate::support::{Daemon, Kind, Postgres, Site, invent, mbox, wait_for};
use crate::wire::frames;
use mailweir::internals::model::Class;

const SETTINGS: &str = "[site]\ndomains = ['example.test']\nspam_reports = ['Spam@example.test']\n\
                        ham_reports = ['good']\ntraps = ['old@example.test']\n[rules]\nreject_score = 5\n";

fn site_with(more: &str) -> Site {
    let site = Site::trained();
    site.configure(&format!("{SETTINGS}{more}"));
    site
}

/// Spam as it reaches the trap.
fn trapped() -> String {
    invent(Kind::Offer).replace("To: reader@", "To: old@")
}

/// The mail server asks about a message from outside.
fn in_transit(daemon: &Daemon, message: &str, recipients: &[&str], more: &[&str]) -> Value {
    let listed =
        recipients.iter().map(|user| format!("Rcpt: {user}@example.test")).collect::<Vec<_>>();
    let mut headers = vec!["IP: 203.0.113.9"];
    headers.extend(listed.iter().map(String::as_str).chain(more.iter().copied()));
    daemon.check(message, &headers)
}

#[test]
fn a_watched_report_mailbox_learns_users_attachments_and_nothing_else_and_moves_nothing() {
    let site = site_with("");
    let (desk, good) = (site.maildir("spam"), site.maildir("good"));
    let [old, spam, bait] = [Kind::Offer, Kind::Offer, Kind::Letter].map(invent);
    desk.put("", Some("S"), forward(BEN, &[&old]));
    desk.fill("", "S", Kind::Letter, 3);
    desk.fill(".Junk", "S", Kind::Letter, 3);
    let daemon = site.watch(&[]);
    assert_eq!(site.lessons(), [60, 61, 121]);

    let report = forward(&format!("{SUBMITTED}{BEN}"), &[&spam]);
    desk.put("", None, &report);
    daemon.wait_until("lesson class=spam source=correction", &spam);
    let strangers = [forward(&format!("{OUTSIDE}{BEN}"), &[&bait]), invent(Kind::Offer)];
    for (message, reason) in strangers.iter().zip(["not verified", "no message was forwarded"]) {
        desk.put("", None, message);
        assert!(daemon.wait_until("not taught", message).contains(reason));
    }
    let wanted = invent(Kind::Newsletter);
    good.put("", None, forward(BEN, &[&wanted]));
    daemon.wait_until("lesson class=ham source=correction", &wanted);
    desk.move_to(&strangers[0], ".Junk", Some("S"));
    desk.settle(&daemon);
    assert_eq!(site.lessons(), [61, 62, 123]);
    assert!(!daemon.has_logged(&["moved"]));

    site.learn(&report, &["--forget", "--mailbox", "spam"]);
    site.run(&["erase", "good"]);
    assert_eq!(site.lessons(), [60, 61, 121]);
}

fn reports_in_transit(site: &Site) {
    let settings = std::fs::read_to_string(site.path("mailweir.toml")).unwrap();
    site.configure(&settings.replace("[rules]", "[rules]\nblock = ['ben@example.test']"));
    let (desk, daemon) = (site.maildir("spam"), site.watch(&[]));
    let [spam, bait] = [Kind::Offer, Kind::Letter].map(invent);
    let forged = forward(&format!("{SUBMITTED}{BEN}"), &[&bait]);
    in_transit(&daemon, &forged, &["spam"], &[]);
    daemon.wait_until("not taught", &forged);
    daemon.check(&forward(BEN, &[&bait]), &["Rcpt: spam@example.test"]);
    daemon.wait_for_log("did not say where it came from");

    let report = forward(BEN, &[&spam, &invent(Kind::Offer)]);
    assert_eq!(in_transit(&daemon, &report, &["ana"], &[])["action"], "reject");
    let reply = in_transit(&daemon, &report, &["spam", "ana"], &["User: ben"]);
    assert_eq!((reply["action"].as_str(), reply["score"].as_f64()), (Some("no action"), Some(0.0)));
    daemon.wait_until("lesson class=spam source=correction", &spam);

    // Delivered, it is still one report, and its file is what withdraws it.
    let delivered = format!("{SUBMITTED}{report}");
    desk.put("", None, &delivered);
    daemon.wait_until("lesson withdrawn", &report);
    assert_eq!(site.lessons(), [60, 62, 122]);
    site.learn(&delivered, &["--forget", "--mailbox", "spam"]);
    assert_eq!(site.lessons(), [60, 60, 120]);

    in_transit(&daemon, &trapped(), &["old"], &[]);
    desk.put("", None, forward(BEN, &[&spam]));
    wait_for("both lessons", || (site.lessons() == [60, 62, 121]).then_some(()));
    site.run(&["erase", "spam", "old@example.test"]);
    assert_eq!(site.lessons(), [60, 60, 120]);
}

#[test]
fn a_report_in_transit_is_never_refused_and_teaches_once() {
    reports_in_transit(&site_with(""));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_keeps_reports_and_traps_alike() {
    let server = Postgres::new();
    let site = server.join(Site::new());
    let store = std::fs::read_to_string(site.path("mailweir.toml")).unwrap();
    site.configure(&format!("{SETTINGS}{store}"));
    site.train();
    reports_in_transit(&site);
}

#[test]
fn a_user_who_logs_in_reports_through_the_milter_and_the_smtp_filter_and_springs_no_trap() {
    let (hop, handed_on) = next_hop();
    let site = site_with(&all_listeners(&hop));
    let daemon = site.start(&[]);
    let send = |to: &str, message: &str| {
        let to = format!("<{to}@example.test>\0");
        let envelope: [(u8, &[u8]); 4] = [
            (b'C', b"home.example\x004\0\x19203.0.113.9\0"),
            (b'D', b"M{auth_authen}\0ben\0"),
            (b'M', b"<ben@example.test>\0"),
            (b'R', to.as_bytes()),
        ];
        exchange(
            &daemon.address("milter"),
            &[frames(&[MILTER_OFFER]), milter_mail(&envelope, message)].concat(),
        );
    };
    let [first, second] = [Kind::Offer; 2].map(invent);
    send("old", &trapped());
    send("spam", &forward(BEN, &[&first]));
    daemon.wait_until("lesson class=spam", &first);

    let data = forward(&format!("{SUBMITTED}{BEN}"), &[&second]).replace('\n', "\r\n");
    let talk = format!(
        "EHLO x\r\nXFORWARD ADDR=203.0.113.9\r\nMAIL FROM:<ben@example.test>\r\n\
         RCPT TO:<spam@example.test>\r\nDATA\r\n{data}.\r\nQUIT\r\n"
    );
    exchange(&daemon.address("smtp"), talk.as_bytes());
    assert!(handed_on.recv().unwrap().starts_with("X-Spam-Status: No"));
    daemon.wait_until("lesson class=spam", &second);
    daemon.stop();
    assert_eq!(site.lessons(), [60, 62, 122]);
}

#[test]
fn a_trap_teaches_weak_spam_but_nothing_that_may_be_wanted() {
    let site = site_with("");
    let (trap, ana) = (site.maildir("old"), site.maildir("ana"));
    ana.put(".Sent", Some("S"), "From: ana@example.test\nTo: pat@shop.example\n\nHello\n");
    let daemon = site.watch(&[]);
    let from =
        |address: &str| format!("From: {address}\n{}", trapped().split_once('\n').unwrap().1);
    let saying = |text: &str| trapped().replacen("\n\n", &format!("\n\n{text}\n"), 1);
    for (message, reason) in [
        (format!("Return-Path: <>\n{}", trapped()), "bounce"),
        (from("MAILER-DAEMON@far.example"), "bounce"),
        (format!("Auto-Submitted: auto-replied\n{}", trapped()), "automatic"),
        (format!("List-Post: <mailto:all@far.example>\n{}", trapped()), "mailing list"),
        (saying("Please confirm your subscription."), "confirm"),
        (saying("Bitte bestätigen Sie Ihre Anmeldung."), "confirm"),
        (from("ben@example.test"), "address of the site's"),
        (from("pat@shop.example"), "has written to its sender"),
        (format!("Cc: ana@example.test\n{}", trapped()), "real mailbox"),
        (invent(Kind::Letter).replace("To: reader@", "To: old@"), "sure that it is ham"),
    ] {
        trap.put("", None, &message);
        assert!(daemon.wait_until("not taught", &message).contains(reason), "{reason}");
    }

    // Only the envelope shows that this one is for Ana too.
    let shared = trapped();
    assert_eq!(in_transit(&daemon, &shared, &["old", "ana"], &[])["action"], "reject");
    trap.put("", None, format!("{OUTSIDE}{shared}"));
    let [passing, delivered] = [trapped(), saying("Verify now, or unsubscribe.")];
    assert_eq!(in_transit(&daemon, &passing, &["old"], &[])["action"], "no action");
    daemon.wait_until("lesson class=spam source=folder", &passing);
    for message in [&passing, &delivered] {
        trap.put("", None, format!("{OUTSIDE}{message}"));
    }
    daemon.wait_until("lesson class=spam source=folder", &delivered);
    trap.settle(&daemon);
    assert_eq!(site.lessons(), [60, 62, 120]);
    assert!(!daemon.has_logged(&["moved"]));
}

#[test]
fn a_flood_teaches_no_more_than_the_traps_may_in_a_day() {
    let site = Site::new();
    site.configure("[site]\ntraps = ['old', 'older']");
    site.learn(&mbox(Kind::Letter, 5), &["--ham"]);
    let mut mail = Varied::new(1);
    for trap in ["old", "older"].map(|name| site.maildir(name)) {
        (0..130).for_each(|_| _ = trap.put("", None, mail.message(Class::Spam)));
    }
    site.watch(&[]).stop();
    assert_eq!(site.lessons(), [5, 200, 5]);
    let daemon = site.watch(&[]);
    site.maildir("old").put("", None, mail.message(Class::Spam));
    daemon.wait_for_log("their lessons for today");
}

#[test]
fn full_traps_withdraw_their_oldest_lesson_for_a_new_one() {
    let (site, mut mail) = (Site::new(), Varied::new(2));
    let trap = site.maildir("old");
    let note = |number| format!("Message-ID: <{number}@far.example>\n\nOffer\n");
    (0..2000).for_each(|number| _ = trap.put(".Junk", Some("S"), note(number)));
    site.watch(&[]).stop();
    let mut store = Database::file(&site, "state/store.sqlite");
    store.run("UPDATE lessons SET taught = id").unwrap();
    let oldest = "SELECT MIN(taught) FROM lessons WHERE class IS NOT NULL";
    let first = store.number(oldest);
    site.configure("[site]\ntraps = ['old']");
    let (daemon, spam) = (site.watch(&[]), mail.message(Class::Spam));
    trap.put("", None, &spam);
    daemon.wait_until("lesson class=spam", &spam);
    assert_eq!(site.lessons(), [0, 2000, 0]);
    assert_eq!(store.number(oldest), first + 1);
}

#[test]
fn a_dry_run_learns_from_reports_and_traps_and_changes_no_message() {
    let site = site_with("");
    let (daemon, spam) = (site.start(&["--dry-run"]), invent(Kind::Offer));
    for (message, to, more) in
        [(forward(BEN, &[&spam]), "spam", &["User: ben"][..]), (trapped(), "old", &[])]
    {
        let reply = in_transit(&daemon, &message, &[to], more);
        assert_eq!(reply["milter"]["add_headers"], serde_json::json!({}));
    }
    daemon.stop();
    assert_eq!(site.lessons(), [60, 62, 121]);
}

#[test]
fn a_setting_that_could_name_the_wrong_mailbox_is_refused() {
    let site = Site::new();
    for (setting, complaint) in [
        ("traps = ['*@example.test']", "is a pattern"),
        ("traps = ['ana+old@example.test']", "+detail"),
        ("spam_reports = ['spam@']", "is not a mailbox's name"),
        ("spam_reports = ['']", "is not a mailbox's name"),
        ("spam_reports = 'spam'", "in brackets"),
        ("spam_reports = ['spam']\ntraps = ['SPAM']", "more than one"),
        ("trap = ['old']", "unknown field"),
    ] {
        site.configure(&format!("[site]\n{setting}"));
        let said = site.refusal(&["status"]);
        assert!(said.contains(complaint), "{said}");
    }
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn postfixs_own_header_tells_a_user_who_logged_in_from_a_forger() {
    with_mail_server(&[], |root| {
        let site = Site::trained();
        site.configure("[site]\ndomains = ['example.test']\nspam_reports = ['ana@example.test']");
        Imap::login("ana").run("SELECT INBOX");
        let daemon = site.start(&["--maildir", &format!("{}/*/Maildir", root.display())]);
        daemon.wait_for_log("scan complete");
        let send = |client: &str, message: &str| {
            assert!(
                submit(2525, client, "ben@example.test", &["ana@example.test"], message)
                    .starts_with("250")
            );
        };
        let [spam, bait] = [Kind::Offer, Kind::Letter].map(invent);
        let forged = forward(&format!("{SUBMITTED}{BEN}"), &[&bait]);
        send("ADDR=203.0.113.9", &forged);
        assert!(daemon.wait_until("not taught", &forged).contains("not verified"));
        send("ADDR=203.0.113.9 LOGIN=ben", &forward(BEN, &[&spam]));
        daemon.wait_until("lesson class=spam source=correction", &spam);
    });
}
