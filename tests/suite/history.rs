//! What a site's earlier lessons and mail say of a new message.

use serde_json::Value;

use crate::support::letter::{TRUST, forged, mbox_of, real};
use crate::support::{Daemon, Kind, Postgres, Sign, Site, invent, message_id, wait_for};

const SHOP: &str = "Best Deals <news@shop.example>";
const ANA: &str = "ana@example.test";
const BEN: &str = "ben@example.test";

/// Has Ana send a letter through the daemon, and returns an answer to it.
fn answer_to_a_letter(daemon: &Daemon) -> String {
    let letter = real(ANA).sends(Kind::Letter);
    daemon.check(&letter, &[&format!("User: {ANA}"), "Rcpt: list@far.example"]);
    format!("In-Reply-To: {}\n{}", message_id(&letter), real("jo@else.example").sends(Kind::Letter))
}

/// A text that a stranger sends to many, with a greeting for each.
fn circular(number: usize) -> String {
    let text = invent(Kind::Campaign);
    let text = text.split_once("\n\n").unwrap().1.split("Your reference").next().unwrap();
    real("odile@apiary.example").writes("Bees", &format!("Customer {number:04}\n{text}"))
}

#[test]
fn a_rescue_holds_for_that_authenticated_sender_in_that_mailbox() {
    let site = Site::trained();
    site.configure(TRUST);
    site.learn(&mbox_of([(); 20].map(|()| real(SHOP).sends(Kind::Offer))), &["--spam"]);
    let daemon = site.start(&[]);
    let first = real(SHOP).sends(Kind::Offer);
    site.assert_tagged(&daemon, &first, ANA);
    site.learn(&first, &["--ham", "--mailbox", ANA]);
    let holds = |daemon: &Daemon| {
        for later in [(); 5].map(|()| real(SHOP).sends(Kind::Offer)) {
            assert!(!daemon.tags(&later, ANA) && !daemon.tags(&later, &format!("{BEN},{ANA}")));
        }
        assert!(!site.finds(Sign::Rescued, &real(SHOP).sends(Kind::Offer), BEN));
        assert!(!site.evidence(&forged(SHOP).sends(Kind::Offer), ANA).contains("rescued"));
    };
    holds(&daemon);
    site.run(&["train"]);
    holds(&daemon);
    daemon.stop();
    holds(&site.start(&[]));
}

#[test]
fn junking_the_sender_ends_a_rescue_and_junking_a_forgery_does_not() {
    let site = Site::trained();
    site.configure(TRUST);
    let is_rescued = || site.finds(Sign::Rescued, &real(SHOP).sends(Kind::Offer), ANA);
    for (author, class, expected) in
        [(real(SHOP), "--ham", true), (forged(SHOP), "--spam", true), (real(SHOP), "--spam", false)]
    {
        site.learn(&author.sends(Kind::Offer), &[class, "--mailbox", ANA]);
        assert_eq!(is_rescued(), expected);
    }
    site.run(&["train"]);
    assert!(!is_rescued());
}

#[test]
fn an_answer_is_known_to_the_mailbox_that_sent_the_letter_until_that_is_erased() {
    let site = Site::trained();
    site.configure(TRUST);
    let daemon = site.start(&[]);
    let answer = answer_to_a_letter(&daemon);
    site.learn(&real(SHOP).sends(Kind::Offer), &["--ham", "--mailbox", ANA]);
    assert!(!site.finds(Sign::AnswersOwnMail, &answer, BEN));
    daemon.stop();
    let daemon = site.start(&[]);
    assert!(site.finds(Sign::AnswersOwnMail, &answer, ANA));

    site.run(&["erase", ANA]);
    assert!(!site.finds(Sign::AnswersOwnMail, &answer, ANA));
    assert!(!site.finds(Sign::Rescued, &real(SHOP).sends(Kind::Offer), ANA));
    daemon.stop();
    assert!(!site.finds(Sign::AnswersOwnMail, &answer, ANA));
}

#[test]
fn a_bounce_is_told_by_whether_it_returns_a_letter_from_the_sent_folder() {
    let site = Site::trained();
    let (ana, letter) = (site.maildir("ana"), invent(Kind::Letter));
    ana.put(".Sent", Some("S"), &letter);
    let _daemon = site.watch(&[]);
    for (part, returned) in [
        ("message/rfc822", letter.as_str()),
        ("text/rfc822-headers", letter.split_inclusive("\n\n").next().unwrap()),
    ] {
        let bounce = format!(
            "Return-Path: <>\nReceived: from far (mx.far.example [192.0.2.7]) by mx.example.test\n\
             From: MAILER-DAEMON@far.example\nSubject: Returned\n\
             Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n\
             --b\n\nIt could not be delivered.\n\
             --b\nContent-Type: message/delivery-status\n\nAction: failed\n\
             --b\nContent-Type: {part}\n\n{returned}\n--b--\n"
        );
        assert!(site.finds(Sign::BounceOfOwnMail, &bounce, "ana"), "{part}");
        let other = bounce.replace(message_id(&letter), "<1@else.example>");
        assert!(site.finds(Sign::BounceOfOtherMail, &other, "ana"), "{part}");
    }
}

#[test]
fn near_copies_from_a_stranger_count_once_for_each_mailbox() {
    let site = Site::trained();
    site.configure(TRUST);
    let daemon = site.start(&[]);
    (0..6).for_each(|number| _ = daemon.action(&circular(number), ANA));
    assert!(!site.finds(Sign::SeveralCopies, &circular(99), ANA));
    for (users, sign) in [(0..4, Sign::SeveralCopies), (4..19, Sign::ManyCopies)] {
        users.for_each(|user| _ = daemon.action(&circular(user), &format!("u{user}@example.test")));
        assert!(site.finds(sign, &circular(99), ANA), "{sign:?}");
    }
    let other = real("odile@apiary.example").sends(Kind::Newsletter);
    assert!(!site.evidence(&other, ANA).contains("nearly this text"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn letters_copies_and_rescues_reach_every_node_and_so_does_their_erasure() {
    let postgres = Postgres::new();
    let [one, two] = [(); 2].map(|()| Site::new());
    for site in [&one, &two] {
        site.configure(&format!("{TRUST}[store]\nurl = '{}'", postgres.url()));
    }
    one.train();
    let daemons = [one.start(&[]), two.start(&[])];
    let answer = answer_to_a_letter(&daemons[0]);
    for user in 0..6 {
        daemons[user % 2].action(&circular(user), &format!("u{user}@example.test"));
    }
    one.learn(&real(SHOP).sends(Kind::Offer), &["--ham", "--mailbox", ANA]);
    let personal = [(Sign::AnswersOwnMail, answer), (Sign::Rescued, real(SHOP).sends(Kind::Offer))];
    for (sign, message) in personal.iter().chain([&(Sign::SeveralCopies, circular(99))]) {
        wait_for(sign.statement(), || two.finds(*sign, message, ANA).then_some(()));
    }
    one.run(&["erase", ANA]);
    for (sign, message) in &personal {
        wait_for("the erasure", || (!two.finds(*sign, message, ANA)).then_some(()));
    }
}

#[test]
fn eval_knows_a_sent_letter_only_from_the_time_at_which_it_was_sent() {
    // All messages are alike, and each names a letter. Only those of the ham were sent.
    let misranked = |letters_year: u32| {
        let site = Site::new();
        let dated =
            |year, rest: String| format!("Date: 1 Mar {year} 12:00:00 +0000\n{rest}\n\nHello.\n");
        let mut index = String::new();
        for number in 0..80 {
            let answer = format!("From: jo@far.example\nIn-Reply-To: <{number}@example.test>");
            site.write(&format!("in{number}"), dated(2024, answer));
            index += &format!("{}\tin{number}\tana\n", ["ham", "spam"][number % 2]);
            if number % 2 == 0 {
                let letter = format!("From: {ANA}\nMessage-ID: <{number}@example.test>");
                let letter = dated(letters_year, letter).replace("1 Mar", "20 Feb");
                site.write(&format!("out{number}"), letter);
                index += &format!("sent\tout{number}\tana\n");
            }
        }
        let figures = site.run(&["eval", "--json", "--folds", "4", &site.write("index", index)]);
        serde_json::from_str::<Value>(&figures).unwrap()["1-roca"].as_f64().unwrap()
    };
    let [before, after] = [2024, 2025].map(misranked);
    assert!(before < 5.0 && after > 20.0, "{before} {after}");
}
