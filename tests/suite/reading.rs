//! Reading mail, well formed or not.

use mailweir::internals::evaluate::key;
use mailweir::internals::features::{Envelope, Settings};
use mailweir::internals::message::limits::*;
use mailweir::internals::message::{Message, Oddity, file};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::mutated;

const PHISHING: &str = include_str!("../mail/phishing.eml");

fn text(message: impl AsRef<[u8]>) -> String {
    Message::read(message.as_ref()).text
}

fn multipart(body: &str) -> String {
    format!("Content-Type: multipart/mixed; boundary=b\n\n{body}")
}

#[test]
fn a_message_is_read_as_its_reader_would_see_it() {
    let message = Message::read(PHISHING.as_bytes());
    assert_eq!(message.text, "Please verify your details & sign\u{a0}in.\nToday\nwww.bank.com");
    assert_eq!(message.hidden, "Notice meeting minutes agenda Continue");
    assert_eq!(message.alternative, "A plain version that says something else.");
    assert_eq!(message.calendar, "Claim your prize, now");
    assert_eq!(
        message.links.iter().collect::<Vec<_>>(),
        [("http://192.0.2.1/login", "www.bank.com")]
    );
    assert_eq!(
        message.images.iter().collect::<Vec<_>>(),
        [("https://pictures.example/logo.png", "Logo")]
    );
    assert_eq!(
        message.attachments.iter().collect::<Vec<_>>(),
        [("application/octet-stream", "résumé.pdf.exe")]
    );
}

#[test]
fn a_part_without_a_blank_line_after_its_headers_keeps_its_text() {
    assert_eq!(
        text(multipart(
            "--b\nContent-Type: text/plain\nDear friend, hello\n--b\nhttp://a.example is next\n--b--\n"
        )),
        "Dear friend, hello\nhttp://a.example is next"
    );
    assert_eq!(
        Message::read(b"a stray line\nSubject: kept\nanother one\nTo: a@b\n\nbody").header("to"),
        Some("a@b")
    );
}

#[test]
fn damaged_base64_gives_what_it_holds() {
    for (encoding, body, expected) in [
        ("base64", "aGVsbG8gd29ybGQ", "hello world"),
        ("base64 ", "aGVsbG8gd29ybGQ=\n", "hello world"),
        ("base64", "aGVsbG8gd29yb", "hello wor"),
        ("base64", "aGVsbG8g!d29ybGQ=\n", "hello world"),
        (
            "base64",
            "aGVsbG8gd29ybGQ=\n\n-- \nThe list's footer\n",
            "hello world\n--\nThe list's footer",
        ),
        ("base64", "aGVsbG8gd29ybGQh\nSent from my phone\n", "hello world!\nSent from my phone"),
        ("base64", "aGVsbG8gd29ybGQ= and more", "hello world\nand more"),
        ("base64", "Not encoded at all.\n", "Not encoded at all."),
    ] {
        assert_eq!(text(format!("Content-Transfer-Encoding: {encoding}\n\n{body}")), expected);
    }
}

#[test]
fn quoted_printable_keeps_raw_eight_bit_bytes() {
    assert_eq!(text(b"Content-Type: text/plain; charset=latin1\nContent-Transfer-Encoding: quoted-printable\n\ncaf\xe9 cr=E8=\nme 1=1"), "café crème 1=1");
}

#[test]
fn boundaries_that_are_missing_wrong_or_extended_lose_nothing() {
    assert_eq!(text(multipart("No boundary here.")), "No boundary here.");
    assert_eq!(text(multipart("<html><p>Nor <i>here</i>.")), "Nor here.");
    assert_eq!(
        text(multipart("--other\nContent-Transfer-Encoding: base64\n\naGk=\n--other--\n")),
        "hi"
    );
    let nested = "--b\nContent-Type: multipart/mixed; boundary=b2\n\n--b2\n\none\n--b2\n\ntwo\n--b2--\n--b\n\nthree, and no end";
    assert_eq!(text(multipart(nested)), "one\ntwo\nthree, and no end");
    assert_eq!(
        text("Content-Type: multipart/mixed boundary=\"B\"\n\n--B\n\nno semicolon\n--B--"),
        "no semicolon"
    );
}

#[test]
fn attached_messages_are_opened() {
    let attached = "--b\nContent-Type: message/rfc822\n\nSubject: Inner\nContent-Type: text/html\n\n<p>inside</p>\n--b--";
    assert_eq!(text(multipart(attached)), "Inner\ninside");
}

#[test]
fn encoded_words_are_decoded_however_they_are_broken() {
    for subject in [
        "caf=?utf-8?q?=C3=A9?=s",
        "=?utf-8?b?Y2Fmw6lz?=",
        "=?UTF-8?B?Y2Fmw6k?=s",
        "=?utf-8?q?caf=C3?=\n =?utf-8?q?=A9s?=",
        "cafés",
    ] {
        assert_eq!(
            Message::read(format!("Subject: {subject}\n\n").as_bytes()).subject(),
            "cafés",
            "{subject}"
        );
    }
    assert_eq!(
        Message::read(
            b"Subject: \xf0\xd2\xc9\xd7\xc5\xd4\nContent-Type: text/plain; charset=koi8-r\n\n"
        )
        .subject(),
        "Привет"
    );
}

#[test]
fn missing_and_unusual_charset_labels_lose_nothing() {
    assert_eq!(text("Subject: x\n\ncafé"), "café");
    assert_eq!(text("Content-Type: text/plain; charset=iso-8859-1\n\ncafé"), "café");
    assert_eq!(text(b"Content-Type: text/plain; charset=cp932\n\n\x93\xfa\x96\x7b"), "日本");
    assert_eq!(text("Content-Type: text/plain; charset=utf-7\n\ncaf+AOk-"), "café");
}

#[test]
fn past_each_limit_the_part_before_it_is_read() {
    let level = |depth: usize| {
        format!(
            "Content-Type: multipart/mixed; boundary={depth}_\n\n--{depth}_\n\nstart\n--{depth}_\n"
        )
    };
    for message in [
        (0..10_000).map(level).collect(),
        multipart(&"--b\n\nstart\n".repeat(100_000)),
        "X-Filler: x\n".repeat(100_000) + "Content-Transfer-Encoding: base64\n\nc3RhcnQ=",
        format!("Subject: x\n\nstart{}", "x".repeat(MAX_BYTES)),
        format!("Content-Type: text/html\n\nstart{}", "<div><a href=x>".repeat(200_000)),
    ] {
        let read = Message::read(message.as_bytes());
        assert!(
            read.text.starts_with("start") && read.oddities.contains(&Oddity::PastLimit),
            "{}",
            &message[..60]
        );
        assert!(
            read.text.len() <= MAX_TEXT_BYTES
                && read.links.len() <= MAX_ITEMS
                && read.headers.len() <= 2 * MAX_HEADERS
        );
    }
}

#[test]
fn a_file_that_expands_enormously_is_cut_at_the_limit() {
    let bomb = zstd::encode_all(&[b'x'; 1 << 20][..], 1).unwrap().repeat(10_000);
    assert_eq!(file::unpack(bomb).unwrap().len(), MAX_BYTES);
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_bytes_give_a_parsed_message_that_can_be_stored_and_explained(bytes in mutated(PHISHING.into(), 25)) {
        let parsed = Settings::default().read(&bytes, &Envelope::default());
        let unpacked = mailweir::internals::store::PackedMessage::new(&parsed).unwrap().unpack().unwrap();
        prop_assert!(unpacked.named_tokens(key()).0 == parsed.tokens(key()));
        prop_assert_eq!((unpacked.message.fingerprint(), unpacked.message.date()), (parsed.message.fingerprint(), parsed.message.date()));
    }
}
