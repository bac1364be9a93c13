//! `eval` with mailboxes, envelopes, correspondents, rules and times.

use mailweir::internals::evaluate::{Filter, Sample};
use mailweir::internals::features::{Envelope, Settings};
use mailweir::internals::lessons::{DAY, Label};
use mailweir::internals::model::Class;
use serde_json::Value;

use crate::support::{Kind, Site, invent, text};

fn eval(site: &Site, arguments: &[&str]) -> Value {
    serde_json::from_str(&site.run(&[&["eval", "--json", "--folds", "4"], arguments].concat()))
        .unwrap()
}

/// The chance, in percent, that a spam scores below a ham.
fn misranked(figures: &Value) -> f64 {
    figures["1-roca"].as_f64().unwrap()
}

/// Writes 120 messages that are spam and ham by turns, and returns the lines of their index.
/// `more` gives the further columns.
fn index(
    site: &Site,
    message: impl Fn(usize) -> String,
    more: impl Fn(usize, Class) -> String,
) -> String {
    let line = |number: usize| {
        let (class, name) = (Class::BOTH[number % 2], format!("message{number}"));
        site.write(&name, message(number));
        format!("{}\t{name}{}\n", class.name(), more(number, class))
    };
    (0..120).map(line).collect()
}

/// Messages that differ in nothing that could give their class away.
fn alike(number: usize) -> String {
    let sender: String = blake3::hash(&number.to_le_bytes()).to_hex()[..8].into();
    format!(
        "From: {sender}@far.example\nDate: 1 Mar 2024 12:00:00 +0000\nSubject: Hello\n\nHow are you?\n"
    )
}

#[test]
fn each_maildir_is_scored_with_what_its_own_mailbox_has_taught() {
    let site = Site::new();
    let [ana, ben] = ["ana", "ben"].map(|user| site.maildir(user));
    for (maildir, folder) in [(&ana, ""), (&ben, ".Spam")] {
        maildir.fill("", "S", Kind::Letter, 30);
        maildir.fill(".Spam", "", Kind::Offer, 30);
        maildir.fill(folder, "S", Kind::Campaign, 20);
        maildir.fill(".Sent", "S", Kind::Letter, 3);
    }
    let [ana, ben] = [ana, ben].map(|maildir| text(&maildir.root));
    let apart = eval(&site, &[&ana, &ben]);
    let junk = [&ana, &ben].map(|root| format!("{root}/.Spam"));
    let pooled = eval(&site, &["--ham", &ana, &ben, "--spam", &junk[0], &junk[1]]);
    assert_eq!((&apart["messages"], &pooled["messages"]), (&160.into(), &160.into()));
    assert!(misranked(&apart) < misranked(&pooled) / 4.0, "{apart} {pooled}");
}

#[test]
fn an_index_may_give_envelopes_and_the_rules_apply() {
    let site = Site::new();
    let client = |_, class| format!("\t\t8.8.{}.1", 10 + class as usize);
    site.write("plain", index(&site, alike, |_, _| String::new()));
    site.write("full", index(&site, alike, client));
    assert!(misranked(&eval(&site, &["plain"])) > 25.0);
    assert_eq!(misranked(&eval(&site, &["full"])), 0.0);
    site.configure("[rules]\nblock = [\"8.8.10.0/24\"]\n");
    assert_eq!(eval(&site, &["full"])["ham_lost"], 100.0);
    site.write("bad", index(&site, alike, |_, _| "\tana\tmx.example".into()));
    assert!(site.refusal(&["eval", "bad"]).contains("line 1: the client \"mx.example\""));
}

#[test]
fn a_letter_makes_a_correspondent_only_from_the_time_that_it_was_sent() {
    let site = Site::new();
    let received = index(&site, alike, |_, _| "\tana".into());
    let with_letters_of = |year: u32| {
        let line = |number: usize| {
            let (name, ham) = (format!("letter{number}"), alike(number));
            let to = ham.lines().next().unwrap().replace("From", "To");
            let date = format!("Date: 1 Jan {year} 12:00:00 +0000");
            site.write(&name, format!("From: ana@home.example\n{to}\n{date}\n\nHello\n"));
            format!("sent\t{name}\tana\n")
        };
        site.write("index", (0..120).step_by(2).map(line).collect::<String>() + &received);
        eval(&site, &["index"])
    };
    let (earlier, later) = (with_letters_of(2023), with_letters_of(2025));
    assert_eq!(earlier["messages"], 120);
    assert!(misranked(&earlier) < 5.0 && misranked(&later) > 25.0, "{earlier} {later}");
}

#[test]
fn a_changed_model_is_retrained_after_a_day() {
    let sample = |number: usize| {
        let mail = invent([Kind::Letter, Kind::Offer][number % 2]);
        let parsed = Settings::default().read(mail.as_bytes(), &Envelope::default());
        Sample::new(String::new(), &parsed, Class::BOTH[number % 2])
    };
    let samples: Vec<_> = (0..100).map(sample).collect();
    let mut filter = Filter::trained(&Default::default(), samples.iter()).unwrap();
    filter.set_time(10 * DAY).unwrap();
    filter.retrain().unwrap();
    let trained_at = |filter: &mut Filter, now| {
        filter.set_time(now).unwrap();
        filter.model().summary.trained_at
    };
    filter.teach(100, &sample(100), Some(Label::correction(Class::Ham)), None).unwrap();
    assert_eq!(trained_at(&mut filter, 11 * DAY), 10 * DAY);
    assert_eq!(trained_at(&mut filter, 12 * DAY), 12 * DAY);
    // Nothing has changed since.
    assert_eq!(trained_at(&mut filter, 20 * DAY), 12 * DAY);
}
