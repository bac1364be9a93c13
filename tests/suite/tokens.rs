//! The same content gives the same tokens, however it was encoded and wherever it is met.

use std::io::Write;

use encodify::{base64, qp};
use mailweir::internals::evaluate::key;
use mailweir::internals::features::{Envelope, Field, ParsedMessage, Settings};
use mailweir::internals::message::file;

fn read(bytes: impl AsRef<[u8]>) -> ParsedMessage {
    Settings::default().read(bytes.as_ref(), &Envelope::default())
}

fn facts(parsed: &ParsedMessage) -> Vec<String> {
    let (tokens, names) = parsed.named_tokens(key());
    tokens
        .get(Field::Facts as usize)
        .tokens
        .iter()
        .map(|&token| names.get(Field::Facts, token).to_owned())
        .collect()
}

#[test]
fn line_ends_transfer_encodings_charsets_and_compression_change_no_token() {
    let texts = [
        (
            "Grüße aus Köln! Die Straße ist schön, wir müssen früh los.\nhttp://köln.example/a \n",
            encoding_rs::WINDOWS_1252,
        ),
        (
            "Здравствуйте! Мы рады предложить вам новые услуги нашей компании.\n",
            encoding_rs::KOI8_R,
        ),
        ("本日はお忙しい中、お集まりいただきありがとうございます。\n", encoding_rs::ISO_2022_JP),
        ("本日はお忙しい中、お集まりいただきありがとうございます。\n", encoding_rs::SHIFT_JIS),
        ("我公司现有部分发票可以对外代开，欢迎来电咨询。\n", encoding_rs::GBK),
    ];
    for (text, charset) in texts {
        let build = |headers: &str, body: &[u8]| {
            [format!("From: a@b.example\nSubject: Hello\n{headers}\n").as_bytes(), body].concat()
        };
        let (plain, legacy) = (build("", text.as_bytes()), charset.encode(text).0);
        let labelled = |encoding: &str| {
            format!(
                "MIME-Version: 1.0\nContent-Type: text/plain; charset={}\nContent-Transfer-Encoding: {encoding}\n",
                charset.name()
            )
        };
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(&plain).unwrap();
        let utf8 = String::from_utf8(plain.clone()).unwrap();
        let variants = [
            utf8.replace('\n', "\r\n").into_bytes(),
            utf8.replace('\n', "\r").into_bytes(),
            format!("\u{feff}\n{utf8}\n\n").into_bytes(),
            format!("\u{feff}{utf8}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            format!(
                "From a@b.example Sat Jan  2 10:00:00 2027\nStatus: RO\nX-Spam-Flag: YES\n{utf8}"
            )
            .into_bytes(),
            build("", &legacy),
            build(&labelled("8bit"), &legacy),
            build(&labelled("BASE64"), base64::MIME.encode(&legacy).as_bytes()),
            build(&labelled("quoted-printable"), qp::BODY.encode(&legacy).as_bytes()),
            file::unpack(gzip.finish().unwrap()).unwrap(),
            file::unpack(zstd::encode_all(&plain[..], 1).unwrap()).unwrap(),
        ];
        for (number, variant) in variants.iter().enumerate() {
            assert_eq!(
                read(variant).message.text,
                read(&plain).message.text,
                "{} variant {number}",
                charset.name()
            );
            assert!(
                read(variant).tokens(key()) == read(&plain).tokens(key()),
                "{} variant {number}",
                charset.name()
            );
        }
    }
}

const SENT: &str = "Received: from pc (pc.far.example [198.51.100.9]) by out.far.example id 77A; Sat, 2 Jan 2027 10:00:00 +0100\n\
    From: Jo <jo@far.example>\nDate: Sat, 2 Jan 2027 10:00:00 +0100\nSubject: Hello\n\nHello.\n";

#[test]
fn a_message_gives_the_same_tokens_in_transit_and_on_disk() {
    let envelope = Envelope {
        address: "192.0.2.7".parse().ok(),
        host: "out.far.example".into(),
        helo: "Out".into(),
        sender: Some("<jo@far.example>".into()),
        recipients: vec!["ana@example.test".into()],
        ..Envelope::default()
    };
    let ours =
        "Received: from Out (out.far.example [192.0.2.7]) by mx.example.test (Postfix) id 1B2\n";
    let delivered = "Return-Path: <jo@far.example>\nDelivered-To: ana@example.test\nReceived: from mx.example.test ([127.0.0.1]) by mx.example.test with LMTP\n";
    let on_disk = read(format!("{delivered}{ours}X-Spam-Status: No\n{SENT}")).tokens(key());
    for in_transit in [SENT.to_owned(), format!("{ours}{SENT}")] {
        assert!(
            Settings::default().read(in_transit.as_bytes(), &envelope).tokens(key()) == on_disk
        );
    }
}

#[test]
fn dates_and_queue_ids_are_not_tokens() {
    let message = format!("Received: from out (out.far.example [192.0.2.7]) by mx\n{SENT}");
    let later =
        message.replace("Sat, 2 Jan 2027 10:00", "Mon, 15 Mar 2032 23:59").replace("77A", "QueueX");
    assert!(read(message).tokens(key()) == read(later).tokens(key()));
}

#[test]
fn authentication_results_count_only_from_a_named_host_and_above_outside_hops() {
    let trust =
        Settings { authentication_hosts: vec!["MX.example.test".into()], ..Settings::default() };
    let ours = "Received: from out (out.far.example [192.0.2.7]) by mx.example.test\n";
    let passes = |trust: &Settings, message: String| {
        trust.read(message.as_bytes(), &Envelope::default()).arrival.is_authenticated()
    };
    let results =
        |host: &str, verdict: &str| format!("Authentication-Results: {host}; {verdict}\n");
    let good = results("mx.example.test", "dkim=pass (good) header.d=far.example");
    assert!(passes(&trust, format!("{good}{ours}{SENT}")));
    assert!(!passes(&Settings::default(), format!("{good}{ours}{SENT}")));
    assert!(!passes(&trust, format!("{ours}Received: from elsewhere\n{good}{SENT}")));
    for top in [
        results("other.example", "dkim=pass header.d=far.example"),
        results("mx.example.test", "dkim=pass header.d=unrelated.example"),
        results("mx.example.test", "spf=fail (x; dkim=pass header.d=far.example )"),
        results("mx.example.test", "dkim=fail header.d=far.example") + &good,
    ] {
        assert!(!passes(&trust, format!("{top}{ours}{SENT}")), "{top}");
    }
}

#[test]
fn the_tricks_of_phishing_become_facts() {
    let found = facts(&read(include_str!("../mail/phishing.eml")));
    for fact in [
        "link text names another domain",
        "domain for replies: another",
        "the sender's name: names another domain",
        "letters in the subject were disguised",
        "hundreds of letters of hidden text: 1",
        "markup splits a word",
        "an attachment has two extensions",
        "a link leads to a bare address",
    ] {
        assert!(found.iter().any(|found| found == fact), "{fact} is not among {found:#?}");
    }
}

#[test]
fn a_reversed_subject_gives_the_words_that_it_shows() {
    let words = |subject: &str| {
        let tokens = read(format!("Subject: {subject}\n\n")).tokens(key());
        [Field::Subject, Field::Words].map(|field| tokens.get(field as usize).tokens.to_vec())
    };
    assert_eq!(words("Please \u{202e}won yub"), words("Please buy now"));
}

#[test]
fn link_text_is_compared_with_the_target_at_which_the_link_ends() {
    let mismatches = |target: &str| {
        let link = format!(
            "<a href='https://wrapper.test/?url=https%3A%2F%2F{target}%2F'>example.org</a>"
        );
        facts(&read(format!("Content-Type: text/html\n\n{link}")))
            .contains(&"link text names another domain".into())
    };
    assert_eq!(["www.example.org", "evil.test"].map(mismatches), [false, true]);
}
