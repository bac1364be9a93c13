//! Which differences between two files make them two messages, and which do not.

use mailweir_message::{Digest, Identity, Message, file};

const MAIL: &str = "Received: from a.example.test ([192.0.2.1]) by mx id 1; Sat, 2 Jan 2027 10:00:00 +0000\n\
    From: \"Doe, Jo\" <Jo@example.test>\nSubject: Two words\nDate: Sat, 2 Jan 2027 10:00:00 +0000\n\
    Message-ID: <1@example.test>\n\nHello,\nFrom here on\n\nall is well.\n";

fn identity(message: impl AsRef<[u8]>) -> Identity {
    Message::read(message.as_ref()).identity
}

fn without(message: &str, header: &str) -> String {
    message.split_inclusive('\n').filter(|line| !line.starts_with(header)).collect()
}

#[test]
fn the_form_in_which_a_message_is_saved_makes_no_difference() {
    for mail in [MAIL.to_owned(), without(&without(MAIL, "Message-ID"), "Received")] {
        let packed = zstd::encode_all(mail.as_bytes(), 1).unwrap();
        for form in [
            mail.replace('\n', "\r\n"),
            mail.replace('\n', "\r"),
            format!("\u{feff}{mail}"),
            format!("From jo@example.test Sat Jan  2 10:00:00 2027\n{mail}"),
            mail.replace("\nFrom here", "\n>>From here"),
            format!("{mail}\n\r\n"),
            mail.trim_end().to_owned(),
            mail.replace("Two words", "Two\n\twords").replace(" by mx", "\n by mx"),
            format!("X-Spam-Status: Yes,\n score=9\nStatus: RO\nX-Mozilla-Status: 0001\n{mail}"),
            String::from_utf8(file::unpack(packed).unwrap()).unwrap(),
        ] {
            assert_eq!(identity(&form), identity(&mail), "{form:?}");
        }
    }
}

#[test]
fn another_delivery_has_another_digest_and_the_same_fingerprint() {
    for mail in [MAIL.to_owned(), without(MAIL, "Message-ID")] {
        let [first, second] = [&mail, &mail.replace("id 1", "id 2")].map(identity);
        assert!(first.digest != second.digest && first.delivery != second.delivery);
        let in_transit = identity(without(&mail, "Received"));
        assert_eq!(
            [second.fingerprint, in_transit.fingerprint, in_transit.delivery],
            [first.fingerprint, first.fingerprint, 0]
        );
    }
}

#[test]
fn bytes_that_no_reader_sees_make_another_message() {
    let page = |comment: &str| format!("Content-Type: text/html\n\n<!-- {comment} -->Hello\n");
    let [one, other] = ["a", "b"].map(|comment| Message::read(page(comment).as_bytes()));
    assert_eq!(one.text, other.text);
    assert!(one.digest() != other.digest() && one.fingerprint() != other.fingerprint());
}

#[test]
fn the_first_mebibyte_of_a_large_message_has_its_identity() {
    for line in ["\r\n".to_owned(), "abc\r\n".into(), "x".repeat(3 << 20)] {
        let mail = without(MAIL, "Message-ID") + &line.repeat((3 << 20) / line.len()) + "end";
        assert_eq!(identity(&mail[..1 << 20]), identity(&mail));
    }
}

/// Stores are keyed by these numbers.
#[test]
fn the_hashes_never_change() {
    let short = |one: Identity| [Digest::short(one.digest), one.fingerprint, one.delivery];
    assert_eq!(
        [MAIL, &without(MAIL, "Message-ID")].map(identity).map(short),
        [
            [-2207656916278058174, -4993993998631430991, -1414221807881861640],
            [-1511303095701220314, -2698713893909090232, -1414221807881861640]
        ]
    );
}
