//! The filter learns the mail, and not the marks that other filters have left on it.

use std::sync::Arc;

use mailweir::internals::evaluate::key;
use mailweir::internals::features::{Envelope, ParsedMessage, Settings};
use mailweir::internals::model::{self, Candidate, Class, Examples, Lesson, Marks, Model, Score};

use crate::support::varied::Varied;
use crate::support::{Kind, Site, invent};

type Change = fn(&str) -> String;

fn read(message: &str) -> ParsedMessage {
    let trust =
        Settings { authentication_hosts: vec!["mx.example.test".into()], ..Settings::default() };
    trust.read(message.as_bytes(), &Envelope::default())
}

fn tagged(message: &str, tag: &str) -> String {
    message.replacen("Subject: ", &format!("Subject: {tag} "), 1)
}

fn with_last_headers(message: &str, lines: &str) -> String {
    message.replacen("\n\n", &format!("\n{lines}\n\n"), 1)
}

fn with_first_line(message: &str, line: &str) -> String {
    message.replacen("\n\n", &format!("\n\n{line}\n"), 1)
}

fn with_scanned_links(message: &str, scanner: &str) -> String {
    let (before, link) = message.split_once("https://").unwrap();
    format!("{before}https://{scanner}/?url=https%3A%2F%2F{}", link.replace('/', "%2F"))
}

/// A report with these headers and this note, and the message attached.
fn report(headers: &str, note: &str, message: &str) -> String {
    format!(
        "{headers}Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/plain\n\n{note}\n\
         --b\nContent-Type: message/rfc822\n\n{message}\n--b--\n"
    )
}

fn headers_but_received(message: &str) -> String {
    message
        .lines()
        .skip(1)
        .take_while(|line| !line.is_empty())
        .map(|line| format!("{line}\n"))
        .collect()
}

fn wrapped_here(message: &str) -> String {
    let headers =
        format!("Received: from localhost by mx.example.test\n{}", headers_but_received(message));
    report(&headers, "This looks like spam. The original is attached.", message)
}

fn wrapped_upstream(message: &str) -> String {
    let headers = "Received: from gate.example (gate.example [203.0.113.5]) by mx.example.test\n\
                   From: Quarantine <notice@gate.example>\nSubject: A message was held\n";
    report(headers, "We have held the attached message back.", message)
}

#[test]
fn a_known_mark_changes_no_token() {
    let message = Varied::new(1).message(Class::Spam);
    for marked in [
        tagged(&message, "***SPAM***"),
        tagged(&message, "[EXTERNAL] [Possible spam 7.1]"),
        format!("X-Apple-MoveToFolder: Junk\nX-Never-Heard-Of: bad\n{message}"),
        format!("Received: from scan (localhost [127.0.0.1]) by mx.example.test\n{message}"),
        message.replacen("\nFrom:", "\nX-Never-Heard-Of: bad\nFrom:", 1),
        message.replacen("\nTo:", "\nX-Barracuda-Score: 9\nTo:", 1),
        with_last_headers(&message, "X-MS-Exchange-Organization-SCL: 5\nX-Never-Heard-Of: bad"),
        with_first_line(&message, "CAUTION: This email originated from outside the organization."),
        with_scanned_links(&message, "eur01.safelinks.protection.outlook.com"),
        wrapped_here(&message),
        wrapped_here(&message)
            .replace("message/rfc822", "text/plain; x-spam-type=original")
            .replacen("From:", "X-Spam-Flag: YES\nFrom:", 1),
    ] {
        assert!(read(&marked).tokens(key()) == read(&message).tokens(key()), "{marked}");
    }
}

#[test]
fn a_sender_cannot_hide_a_message_behind_a_report_of_their_own() {
    let harmless = Varied::new(1).message(Class::Ham);
    let (outside, headers) = (harmless.lines().next().unwrap(), headers_but_received(&harmless));
    let forged = report(&format!("X-Spam-Flag: YES\n{headers}"), "Buy pills", &harmless);
    assert!(read(&format!("{outside}\n{forged}")).message.text.starts_with("Buy pills"));
    let envelope = Envelope { address: "203.0.113.9".parse().ok(), ..Envelope::default() };
    assert!(
        Settings::default()
            .read(forged.as_bytes(), &envelope)
            .message
            .text
            .starts_with("Buy pills")
    );
    let forward = report("From: colleague@example.test\nSubject: Fwd\n", "Have a look", &harmless);
    assert!(read(&forward).message.text.starts_with("Have a look"));
}

/// 150 lessons of each class, as a site's earlier filter has left them.
fn lessons(mut message: impl FnMut(Class) -> String) -> Examples {
    let lesson = |id: i64| {
        let class = Class::BOTH[id as usize % 2];
        let tokens = Arc::new(read(&message(class)).tokens(key()));
        (Lesson { id, class, weak: true, owner: None, before: None }, tokens)
    };
    (0..300).map(lesson).collect()
}

fn train(lessons: &Examples) -> Candidate {
    // The classes of this mail lie close together, and the starter knows none of its words.
    let settings = model::Settings { lost_ham_percent: 0.3, ..model::Settings::default() };
    Candidate::train(lessons, key(), &Marks::default(), &settings).unwrap()
}

/// How many of 100 later hams are lost, and how many of 100 later spams are missed.
fn mistakes([kept, junked]: [Change; 2]) -> [usize; 2] {
    let mut mail = Varied::new(2);
    let model =
        train(&lessons(|class| [kept, junked][class as usize](&mail.message(class)))).learner.model;
    // What reaches the Inbox later is what the earlier filter has kept, spam too.
    Class::BOTH.map(|class| {
        (0..100)
            .filter(|_| model.score(&read(&kept(&mail.message(class))), None).class() != class)
            .count()
    })
}

#[test]
fn spam_is_caught_without_the_unknown_marks_that_all_of_junk_has() {
    const BANNER: &str =
        "Our gateway held this letter back. Tell the service desk if you were waiting for it.";
    let same: Change = str::to_owned;
    let [lost, missed] = mistakes([same, same]);
    assert!(lost == 0 && missed < 20, "{lost} {missed}");
    let sites: [(&str, [Change; 2]); 7] = [
        ("tag", [same, |mail| tagged(mail, "[Roskaposti]")]),
        ("two tags", [same, |mail| tagged(mail, ["[Roskaposti]", "<Skrap>"][mail.len() / 2 % 2])]),
        ("header", [same, |mail| mail.replacen("\nTo:", "\nX-Gate-Grade: poor\nTo:", 1)]),
        ("banner", [same, |mail| with_first_line(mail, BANNER)]),
        (
            "footer on kept mail",
            [|mail| format!("{mail}Checked by our gateway, which found nothing.\n"), same],
        ),
        ("links in kept mail", [|mail| with_scanned_links(mail, "scan.gate.example"), same]),
        ("wrapper", [same, wrapped_upstream]),
    ];
    for (name, marks) in sites {
        let [lost_there, missed_there] = mistakes(marks);
        assert!(
            lost_there <= lost && missed_there <= 2 * missed + 2,
            "{name}: {lost_there} {missed_there}, against {missed}"
        );
    }
}

fn points_for(model: &Model, message: &str, reason: &str) -> f64 {
    let reasons = model.explain(&read(message), None).reasons;
    reasons.iter().filter(|found| found.text.contains(reason)).map(|found| found.points).sum()
}

#[test]
fn verified_evidence_and_the_words_of_one_campaign_are_no_marks() {
    let mut mail = Varied::new(3);
    let mut checked = |class: Class| {
        let result = ["pass", "fail"][class as usize];
        format!("Authentication-Results: mx.example.test; dmarc={result}\n{}", mail.message(class))
    };
    let model = train(&lessons(&mut checked)).learner.model;
    assert!(points_for(&model, &checked(Class::Spam), "dmarc=fail") > 0.1);

    let campaign =
        |class| if class == Class::Spam { invent(Kind::Campaign) } else { mail.message(class) };
    let model = train(&lessons(campaign)).learner.model;
    assert!(points_for(&model, &invent(Kind::Campaign), "beekeeping") > 0.0);
    assert!(model.score(&read(&invent(Kind::Campaign)), None).is_spam());
}

#[test]
fn that_all_ham_is_replies_is_no_mark() {
    let mut mail = Varied::new(4);
    let mut answered = |class| match (class, mail.message(class)) {
        (Class::Ham, letter) => tagged(&letter, "Re:"),
        (Class::Spam, spam) => spam,
    };
    let model = train(&lessons(&mut answered)).learner.model;
    assert!(points_for(&model, &answered(Class::Ham), "calls itself a reply") < -0.01);
}

#[test]
fn a_live_model_that_goes_by_a_mark_does_not_keep_a_better_one_out() {
    // Only the tag tells these classes apart, so the live model was always right and the candidate guesses.
    let mut mail = Varied::new(4);
    let mut lessons =
        lessons(|class| tagged(&mail.message(Class::Ham), ["", "[Skrap]"][class as usize]));
    for lesson in &mut lessons.lessons {
        lesson.before = Some(Score::of(0.0, [-1.0, 1.0][lesson.class as usize]));
    }
    let Candidate { learner, comparison } = train(&lessons);
    assert!(!comparison.candidate_is_worse(), "{comparison:?}");
    let aware =
        Candidate::train(&lessons, key(), &learner.model.marks, &model::Settings::default());
    assert!(aware.unwrap().comparison.candidate_is_worse());
}

#[test]
fn a_site_with_marked_junk_files_unmarked_spam_and_status_names_the_marks() {
    let (site, mut mail) = (Site::new(), Varied::new(5));
    let ana = site.maildir("ana");
    for _ in 0..150 {
        ana.put("", Some("S"), with_last_headers(&mail.message(Class::Ham), "X-Gate-Level: 1"));
        let spam = tagged(&mail.message(Class::Spam), "***SPAM*** Roskaposti");
        ana.put(".Junk", Some("S"), wrapped_here(&with_last_headers(&spam, "X-Gate-Level: 9")));
    }
    let daemon = site.watch(&[]);
    site.run(&["train"]);
    let status = site.run(&["status"]);
    for mark in ["***SPAM***", "roskaposti", "x-gate-level", "report wrapper"] {
        assert!(
            status.lines().any(|line| line.starts_with("ignoring") && line.contains(mark)),
            "{status}"
        );
    }
    assert!(site.status()["marks"].as_array().unwrap().len() >= 4);
    let spam = format!("{}{}\n", mail.message(Class::Spam), mail.words(Class::Spam, 200));
    ana.put("", None, with_last_headers(&spam, "X-Gate-Level: 1"));
    daemon.wait_until("moved to=junk", &spam);
}

#[test]
fn a_first_scan_of_spam_that_a_provider_has_wrapped_teaches_the_spam_inside() {
    let (site, mut mail) = (Site::new(), Varied::new(6));
    let ana = site.maildir("ana");
    for _ in 0..400 {
        ana.put("", Some("S"), mail.message(Class::Ham));
        ana.put(".Junk", Some("S"), wrapped_upstream(&mail.message(Class::Spam)));
    }
    let _daemon = site.watch(&[]);
    site.run(&["train"]);
    assert!(site.run(&["status"]).contains("wrapper"));
    let caught = (0..20).filter(|_| site.score(&mail.message(Class::Spam), &[]) >= 5.0).count();
    assert!(caught >= 16, "{caught}");
}
