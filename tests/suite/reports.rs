//! A user's report teaches the messages that are attached to it, and a stranger's attachment teaches nothing.

use mailweir::internals::features::{Envelope, Login, ParsedMessage, Settings};
use mailweir::internals::model::Class;

use crate::clients::{exchange, request};
use crate::support::varied::Varied;
use crate::support::visitor::Visitor;
use crate::support::{Kind, Site, invent, message_id};

pub const BEN: &str = "From: Ben <ben@example.test>\n";
pub const OUTSIDE: &str =
    "Received: from far.example (far.example [203.0.113.9]) by mx.example.test with ESMTPS\n";
pub const SUBMITTED: &str = "Received: from laptop (home.example [203.0.113.9]) by mx.example.test (Postfix) with ESMTPSA\n";

pub fn attached(message: &str) -> String {
    format!("Content-Type: message/rfc822\nContent-Disposition: attachment\n\n{message}")
}

fn multipart(kind: &str, parts: &[String]) -> String {
    let boundary = format!("b{}", fastrand::u64(..));
    let parts: String = parts.iter().map(|part| format!("--{boundary}\n{part}\n")).collect();
    format!("Content-Type: multipart/{kind}; boundary={boundary}\n\n{parts}--{boundary}--\n")
}

fn envelope_around(headers: &str, content: &str) -> String {
    let id = fastrand::u64(..);
    format!(
        "{headers}To: desk@example.test\nSubject: Fwd: a message\nMessage-ID: <{id}@example.test>\n{content}"
    )
}

fn with_note(headers: &str, note: &str, parts: &[String]) -> String {
    let note = format!("Content-Type: text/plain; charset=utf-8\n\n{note}");
    envelope_around(headers, &multipart("mixed", &[&[note], parts].concat()))
}

/// A new message with these first headers, to which these messages are attached.
pub fn forward(headers: &str, messages: &[&str]) -> String {
    let parts: Vec<_> = messages.iter().map(|message| attached(message)).collect();
    with_note(headers, "Please have a look.", &parts)
}

fn feedback(headers: &str, kind: &str, original: String) -> String {
    let fields =
        format!("Content-Type: message/feedback-report\n\nFeedback-Type: {kind}\nVersion: 1\n");
    let parts = ["\nThis is a report.".into(), fields, original];
    envelope_around(headers, &multipart("report; report-type=feedback-report", &parts))
}

fn base64(text: &str) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let group = |bytes: &[u8]| {
        let bits = (0..3).fold(0, |bits, at| bits << 8 | usize::from(*bytes.get(at).unwrap_or(&0)));
        let digit =
            |at| if at > bytes.len() { '=' } else { DIGITS[bits >> (18 - 6 * at) & 63] as char };
        String::from_iter((0..4).map(digit))
    };
    text.as_bytes()
        .chunks(57)
        .map(|line| String::from_iter(line.chunks(3).map(group)) + "\n")
        .collect()
}

fn settings() -> Settings {
    Settings {
        authentication_hosts: vec!["mx.example.test".into()],
        domains: vec!["example.test".into()],
        ..Settings::default()
    }
}

/// What a message reports, or nothing if it is no report.
fn reported(message: &str, envelope: &Envelope) -> Option<Vec<ParsedMessage>> {
    settings().read(message.as_bytes(), envelope).report().map(|report| report.messages.clone())
}

#[test]
fn each_form_of_report_gives_the_message_as_its_own_file_would() {
    let spam = format!("{OUTSIDE}{}", invent(Kind::Offer));
    let encoded = |kind: &str| {
        let body = base64(&spam.replace('\n', "\r\n"));
        format!("Content-Type: {kind}\nContent-Transfer-Encoding: base64\n\n{body}")
    };
    let one = |part: String| with_note(BEN, "Spam.", &[part]);
    let signature = "Content-Type: application/pgp-signature\n\nabc".to_owned();
    let direct = settings().read(spam.as_bytes(), &Envelope::default());
    for report in [
        forward(BEN, &[&spam]),
        forward(BEN, &[&spam]).replace('\n', "\r\n"),
        one(encoded("message/rfc822")),
        one(encoded("message/global")),
        one(encoded("application/octet-stream; name=\"Win.EML\"")),
        one(encoded("application/octet-stream")),
        one(format!("Content-Type: text/plain; name=original.txt\n\n{spam}")),
        one(multipart("digest", &[format!("\n{spam}")])),
        envelope_around(
            BEN,
            &multipart("signed", &[multipart("mixed", &[attached(&spam)]), signature]),
        ),
        envelope_around(BEN, &attached(&spam)),
        feedback(&format!("Auto-Submitted: auto-generated\n{BEN}"), "abuse", attached(&spam)),
        forward("From: ana@example.test\n", &[&forward(&format!("{SUBMITTED}{BEN}"), &[&spam])]),
        with_note(BEN, &format!("Reported:\n{}", spam.lines().nth(1).unwrap()), &[attached(&spam)]),
    ] {
        assert!(reported(&report, &Envelope::default()) == Some(vec![direct.clone()]), "{report}");
    }
    let many: Vec<_> = (0..60).map(|_| invent(Kind::Offer)).collect();
    let report = forward(BEN, &Vec::from_iter(many.iter().map(String::as_str)));
    let found = reported(&report, &Envelope::default()).unwrap();
    assert!(
        found.iter().map(|one| one.message.id()).eq(many[..50].iter().map(|one| message_id(one)))
    );
}

#[test]
fn only_what_the_sites_own_hosts_have_seen_makes_a_report() {
    let spam = invent(Kind::Offer);
    let results = |result: &str| {
        format!(
            "Authentication-Results: mx.example.test; dmarc={result} header.from=example.test\n"
        )
    };
    let inside = "Received: from desk (desk [10.0.0.7]) by mx.example.test with ESMTP\n";
    let connected =
        |login| Envelope { address: "203.0.113.9".parse().ok(), login, ..Envelope::default() };
    let on_disk = Envelope::default;
    for (headers, envelope, is_report) in [
        (format!("{inside}{BEN}"), on_disk(), true),
        (format!("{inside}{SUBMITTED}{BEN}"), on_disk(), true),
        (format!("{}{OUTSIDE}{BEN}", results("pass")), on_disk(), true),
        (BEN.into(), connected(Login::Confirmed), true),
        (format!("{SUBMITTED}{BEN}"), connected(Login::InReceived), true),
        // A forged `From`, with forged headers under the true one.
        (format!("{OUTSIDE}{BEN}"), on_disk(), false),
        (format!("{OUTSIDE}{SUBMITTED}{BEN}"), on_disk(), false),
        (format!("{OUTSIDE}{inside}{}{BEN}", results("pass")), on_disk(), false),
        (format!("{SUBMITTED}{BEN}"), connected(Login::Unknown), false),
        (format!("{inside}{BEN}"), connected(Login::Unknown), false),
        // A gateway that logs in, or that hides the client's address.
        (format!("{SUBMITTED}{OUTSIDE}{BEN}"), on_disk(), false),
        (format!("{}{inside}{BEN}", results("fail")), on_disk(), false),
        (format!("{inside}From: pat@far.example\n"), on_disk(), false),
        // The site's own programs pass on what strangers send.
        (format!("Return-Path: <>\n{inside}{BEN}"), on_disk(), false),
        (format!("{inside}List-Id: <all.example.test>\n{BEN}"), on_disk(), false),
        (format!("{inside}Auto-Submitted: auto-replied\n{BEN}"), on_disk(), false),
    ] {
        assert_eq!(
            reported(&forward(&headers, &[&spam]), &envelope).is_some(),
            is_report,
            "{headers}"
        );
    }
    // Another provider's feedback is about the site's own outgoing mail.
    let complaint =
        feedback(&format!("{OUTSIDE}From: abuse@far.example\n"), "abuse", attached(&spam));
    for other in [complaint, feedback(BEN, "auth-failure", attached(&spam))] {
        assert!(reported(&other, &on_disk()).is_none(), "{other}");
    }
    // Without `domains`, a pass may be that of any customer of the mailbox's provider.
    let customer = forward(&format!("{}{OUTSIDE}{BEN}", results("pass")), &[&spam]);
    let envelope = Envelope { recipients: vec!["ana@example.test".into()], ..on_disk() };
    let unnamed = Settings { domains: Vec::new(), ..settings() };
    assert!(unnamed.read(customer.as_bytes(), &envelope).report().is_none());
}

#[test]
fn reporting_a_spam_does_not_report_what_the_spammer_has_attached_to_it() {
    let good = invent(Kind::Letter);
    let spam = forward(&format!("{OUTSIDE}{BEN}"), &[&good]);
    let found =
        reported(&forward("From: ana@example.test\n", &[&spam]), &Envelope::default()).unwrap();
    assert!(found.iter().map(|one| one.message.id()).eq([message_id(&spam)]));
    for quoted in
        ["From: Prize Desk <x@deals.example>", "*De :* x@deals.example", "发件人：x@deals.example"]
    {
        let inline = with_note(BEN, &format!("Spam.\n\n{quoted}\n\nBuy now."), &[attached(&good)]);
        assert_eq!(reported(&inline, &Envelope::default()), Some(Vec::new()), "{quoted}");
    }
}

fn as_mbox(messages: impl IntoIterator<Item = String>) -> String {
    messages
        .into_iter()
        .map(|message| format!("From x Sat Jan  2 10:00:00 2027\n{message}\n"))
        .collect()
}

fn site_that_knows(mail: &mut Varied) -> Site {
    let site = Site::new();
    for (flag, class) in [("--ham", Class::Ham), ("--spam", Class::Spam)] {
        site.learn(&as_mbox((0..100).map(|_| mail.message(class))), &[flag]);
    }
    site
}

fn count_spam(site: &Site, messages: &[String]) -> usize {
    messages.iter().filter(|message| site.score(message, &[]) >= 5.0).count()
}

#[test]
fn twenty_reports_teach_twenty_spams_and_lose_none_of_the_reporters_good_forwards() {
    let mut mail = Varied::new(1);
    let site = site_that_knows(&mut mail);
    let good: Vec<_> = (0..30).map(|_| forward(BEN, &[&mail.message(Class::Ham)])).collect();
    let later = [invent(Kind::Campaign)];
    assert_eq!(count_spam(&site, &later), 0);
    let reports = (0..20).map(|_| forward(BEN, &[&invent(Kind::Campaign)]));
    assert!(site.learn(&as_mbox(reports), &["--spam"]).contains("20 new"));
    site.run(&["train"]);
    assert_eq!(site.lessons(), [100, 120, 220]);
    assert_eq!((count_spam(&site, &good), count_spam(&site, &later)), (0, 1));
}

#[test]
fn junking_a_spammer_does_not_teach_the_good_mail_that_they_attach() {
    let site = Site::trained();
    let (good, before) = (invent(Kind::Letter), site.lessons());
    let forged = || with_note(&format!("{OUTSIDE}{BEN}"), "Cheap casino chips", &[attached(&good)]);
    // So many that the model would take them for the wrappers of another filter.
    site.learn(&as_mbox((0..40).map(|_| forged())), &["--spam"]);
    site.run(&["train"]);
    assert_eq!(site.lessons()[1], before[1] + 40);
    assert!(site.score(&good, &[]) < 0.0 && !site.run(&["status"]).contains("wrapper"));
    assert!(site.learn(&good, &["--forget"]).contains("1 had no lesson"));
}

#[test]
fn a_rescue_does_not_teach_attached_spam_as_ham() {
    let (site, spam) = (Site::trained(), invent(Kind::Offer));
    let before = site.score(&spam, &[]);
    for headers in [BEN.to_owned(), format!("{OUTSIDE}{BEN}")] {
        site.learn(&as_mbox((0..10).map(|_| forward(&headers, &[&spam]))), &["--ham"]);
    }
    site.run(&["train"]);
    assert_eq!(site.lessons()[..2], [80, 60]);
    assert!(site.score(&spam, &[]) > before - 2.0);
}

#[test]
fn a_lesson_stands_while_any_report_does_and_then_gets_its_own_label_back() {
    let site = Site::trained();
    let [spam, other, wanted] = [Kind::Campaign, Kind::Offer, Kind::Letter].map(invent);
    let [first, second] = [forward(BEN, &[&spam, &other]), forward(BEN, &[&spam])];
    let step = |message: &str, verb: &str, said: &str, [ham, spam]: [u64; 2]| {
        let summary = site.learn(message, &[verb]);
        assert!(summary.contains(said), "{summary}");
        assert_eq!(site.lessons()[..2], [60 + ham, 60 + spam]);
    };
    step(&first, "--spam", "1 new", [0, 2]);
    step(&first, "--spam", "1 known already", [0, 2]);
    step(&second, "--spam", "1 known already", [0, 2]);
    step(&first, "--forget", "1 forgotten", [0, 1]);
    assert!(site.score(&spam, &[]) >= 5.0);
    step(&second, "--ham", "1 relabelled", [1, 0]);
    assert!(site.score(&spam, &[]) < 5.0);
    step(&second, "--spam", "1 new", [0, 1]);
    // Taught by itself, it no longer depends on the report.
    step(&spam, "--spam", "1 known already", [0, 1]);
    step(&second, "--forget", "1 forgotten", [0, 1]);

    let mistake = forward(BEN, &[&wanted]);
    step(&wanted, "--ham", "1 new", [1, 1]);
    step(&mistake, "--spam", "1 relabelled", [0, 2]);
    step(&mistake, "--forget", "1 forgotten", [1, 1]);
    step(&feedback(BEN, "not-spam", attached(&wanted)), "--spam", "0 new", [1, 1]);
}

#[test]
fn http_spamd_a_move_and_the_console_all_teach_the_attached_message_and_take_that_back() {
    let site = Site::trained();
    site.configure("[listen]\nspamd = '127.0.0.1:0'\nallow_tell = true");
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let reported = || {
        let spam = invent(Kind::Letter);
        (forward(&format!("{SUBMITTED}{BEN}"), &[&spam]), spam)
    };
    let (report, spam) = reported();
    assert_eq!([daemon.teach_spam(&report), daemon.teach_spam(&spam)], [200, 208]);

    let (report, spam) = reported();
    let tell = |headers: &str| {
        exchange(
            &daemon.address("spamd"),
            &request(&format!("TELL SPAMC/1.5\r\n{headers}"), &report),
        )
    };
    assert!(tell("Message-class: spam\r\nSet: local").contains("DidSet"));
    daemon.wait_until("lesson class=spam", &spam);
    assert!(tell("Remove: local").contains("DidRemove"));
    daemon.wait_until("lesson withdrawn", &spam);

    let deliver = || {
        let (report, spam) = reported();
        ana.put("", Some("S"), &report);
        daemon.wait_until("verdict", &report);
        (report, spam)
    };
    let (report, spam) = deliver();
    ana.move_to(&report, ".Junk", Some("S"));
    daemon.wait_until("lesson class=spam source=correction", &spam);
    ana.move_to(&report, "", Some("S"));
    daemon.wait_until("lesson withdrawn", &spam);

    let ((report, spam), visitor) = (deliver(), Visitor::sign_in(&daemon));
    let decision = visitor.decide("spam", &[&report]);
    daemon.wait_until("lesson class=spam source=correction", &spam);
    visitor.undo(&decision);
    daemon.wait_until("lesson withdrawn", &spam);
    assert_eq!(site.lessons()[..2], [61, 61]);
}

#[test]
fn erasing_a_mailbox_takes_the_lessons_of_its_reports_along() {
    let site = Site::trained();
    let [junked, sent] = [(); 2].map(|()| forward(BEN, &[&invent(Kind::Campaign)]));
    site.maildir("ana").put(".Junk", Some("S"), &junked);
    site.maildir("ben").put(".Sent", Some("S"), &sent);
    site.learn(&sent, &["--spam", "--mailbox", "desk@example.test"]);
    site.watch(&[]).stop();
    assert_eq!(site.lessons()[1], 62);
    site.run(&["erase", "ana"]);
    assert_eq!(site.lessons()[1], 61);
    site.run(&["erase", "ben"]);
    assert_eq!(site.lessons()[1], 60);
    assert!(site.score(&invent(Kind::Campaign), &[]) < 5.0);
}
