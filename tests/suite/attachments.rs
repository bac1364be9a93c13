//! What attached files do to a message's score. `crates/message/tests/attachments` tests how they are read.

#[path = "../../crates/message/tests/attachments/build.rs"]
pub mod build;

use fastrand::Rng;
use mailweir::internals::evaluate::{Filter, Sample, key};
use mailweir::internals::features::{Envelope, Field, ParsedMessage, Settings};
use mailweir::internals::lessons::Label;
use mailweir::internals::model::{Class, Score};
use mailweir::internals::store::PackedMessage;

use self::build::*;
use crate::support::Site;

const SPAM: &str =
    "jackpot casino lottery winner prize bonus pills crypto loan unclaimed voucher miracle";
const HAM: &str =
    "agenda minutes budget review quarter project draft meeting schedule report team notes";
const PHISH: &str =
    "your account is suspended confirm password now click secure portal sign in to view document";
const INVOICE: &str = "invoice quantity hours consulting subtotal tax total due bank transfer thirty days your account";
const NOTE: &str = "Hello, please find the invoice attached. Kind regards";

fn parsed(mail: &str) -> ParsedMessage {
    Settings::default().read(mail.as_bytes(), &Envelope::default())
}

fn some_of(words: &str, count: usize, rng: &mut Rng) -> String {
    let mut words: Vec<_> = words.split(' ').collect();
    rng.shuffle(&mut words);
    words[..count].join(" ")
}

/// A filter that knows spam and ham by their plain bodies, and has these further lessons.
fn taught(more: impl IntoIterator<Item = (String, Class)>) -> Filter {
    let mut rng = Rng::with_seed(1);
    let plain = [(HAM, Class::Ham), (SPAM, Class::Spam)].repeat(60).into_iter();
    let plain = plain.map(|(words, class)| (mail(&some_of(words, 8, &mut rng), &[]), class));
    let sample = |(mail, class): (String, _)| Sample::new(String::new(), &parsed(&mail), class);
    let samples: Vec<_> = plain.chain(more).map(sample).collect();
    Filter::trained(&Default::default(), samples.iter()).unwrap()
}

fn score(filter: &Filter, mail: &str) -> Score {
    filter.model().score(&parsed(mail), None)
}

/// The words in each kind of file.
fn carriers(words: &str) -> [(&'static str, Vec<u8>); 5] {
    [
        ("a.pdf", Pdf::showing(words, "").bytes()),
        ("a.docx", docx(&paragraph(words), &[])),
        ("a.zip", zip(&[("a.html", format!("<p>{words}").as_bytes())])),
        ("a.html", format!("<p>{words}").into()),
        ("a.txt", words.into()),
    ]
}

#[test]
fn words_that_plain_mail_taught_count_in_a_file() {
    let filter = taught([]);
    for (words, class) in [(SPAM, Class::Spam), (HAM, Class::Ham)] {
        for (name, bytes) in carriers(words) {
            let score = score(&filter, &mail("See the file.", &[(name, &bytes)]));
            assert_eq!(score.class(), class, "{name}: {score:?}");
        }
    }
}

#[test]
fn a_file_of_wanted_text_does_not_lower_a_spams_score_even_if_such_files_were_taught() {
    let padding = carriers(&[HAM; 40].join(" "));
    let with = |text: &str, (name, bytes): &(&str, Vec<u8>)| mail(text, &[(name, bytes)]);
    let filter = taught(padding.iter().map(|file| (with(NOTE, file), Class::Ham)));
    let alone = score(&filter, &mail(SPAM, &[]));
    for file in &padding {
        let padded = filter.model().explain(&parsed(&with(SPAM, file)), None);
        assert!(padded.score.is_spam() && padded.score.points > alone.points - 0.5, "{}", file.0);
        let is_padding = |text: &str| HAM.split(' ').any(|word| word == text);
        assert!(!padded.reasons.iter().any(|reason| is_padding(&reason.text)), "{}", file.0);
    }
}

#[test]
fn a_wanted_cover_note_does_not_hide_spam_in_a_file() {
    let filter = taught([]);
    for (name, bytes) in carriers(SPAM) {
        assert!(score(&filter, &mail(HAM, &[(name, &bytes)])).is_spam(), "{name}");
    }
}

#[test]
fn a_lesson_with_a_cover_note_can_be_relabelled_and_withdrawn() {
    let message = mail(NOTE, &[("a.pdf", &Pdf::showing(PHISH, LINK).bytes())]);
    let sample = Sample::new(String::new(), &parsed(&message), Class::Spam);
    let mut filter = taught([]);
    for class in [Class::Spam, Class::Ham] {
        filter.teach(1000, &sample, Some(Label::correction(class)), None).unwrap();
        assert_eq!(score(&filter, &message).class(), class);
    }
    filter.teach(1000, &sample, None, None).unwrap();
    assert!((score(&filter, &message).points - score(&taught([]), &message).points).abs() < 1.0);
}

#[test]
fn phishing_and_invoices_with_the_same_cover_note_are_told_apart() {
    let mut rng = Rng::with_seed(2);
    let mut draw = |class| {
        let (words, link) = if class == Class::Spam { (PHISH, LINK) } else { (INVOICE, "") };
        let pdf = Pdf::showing(&format!("{} {}", some_of(words, 11, &mut rng), rng.u16(..)), link);
        (mail(NOTE, &[("invoice.pdf", &pdf.bytes())]), class)
    };
    // Only the phishing was reported, or the invoices were kept as well.
    for classes in [&[Class::Spam][..], &Class::BOTH] {
        let filter = taught(Vec::from_iter(classes.repeat(10).into_iter().map(&mut draw)));
        for (mail, class) in Class::BOTH.repeat(10).into_iter().map(&mut draw) {
            let score = score(&filter, &mail);
            assert_eq!(score.class(), class, "{score:?} after lessons of {classes:?}");
        }
    }
}

#[test]
fn findings_are_facts_and_mail_without_files_has_no_token_of_them() {
    let facts = |parsed: &ParsedMessage| {
        let (tokens, names) = parsed.named_tokens(key());
        let facts = tokens.get(Field::Facts as usize).tokens.iter();
        Vec::from_iter(facts.map(|&token| names.get(Field::Facts, token).to_owned()))
    };
    let with = parsed(&mail("x", &[("a.zip", &zip_with(&[("a.pdf.exe", b"x")], 1, true))]));
    for fact in [
        "an attachment is or holds a program or script",
        "an attachment is encrypted",
        "an attachment's name belies its content",
        "a file inside an attachment ends in: exe",
    ] {
        assert!(facts(&with).contains(&fact.into()), "{fact}");
    }
    let without = parsed(&mail("x", &[]));
    assert!(facts(&without).iter().all(|fact| !fact.contains("an attach")));
    let tokens = without.tokens(key());
    assert!(
        tokens.iter().len() == Field::ALL.len()
            && tokens.get(Field::Files as usize).tokens.is_empty()
    );
}

#[test]
fn a_lesson_keeps_what_its_files_held() {
    let message =
        parsed(&mail("x", &[("a.pdf", &Pdf::showing(WORDS, LINK).bytes()), ("a.exe", PROGRAM)]));
    assert_eq!(PackedMessage::new(&message).unwrap().unpack().unwrap(), message);
}

#[test]
fn the_daemon_and_the_command_read_files_alike() {
    let site = Site::trained();
    let daemon = site.start(&[]);
    let bomb = ("a.gz", gzip(&gzip(&vec![0; 30 << 20])));
    for (name, bytes) in carriers(SPAM).into_iter().chain([bomb]) {
        let message = mail("x", &[(name, &bytes)]);
        let served = daemon.check(&message, &[])["score"].as_f64().unwrap();
        assert!((served - site.score(&message, &[])).abs() < 1e-3, "{name}");
    }
    daemon.stop();
}
