//! File names, charsets, second types and armour.

use mailweir_message::{Message, Oddity};

use crate::build::*;
use crate::links;

fn read(mail: &str) -> Message {
    Message::read(mail.as_bytes())
}

#[test]
fn a_files_name_is_what_a_client_would_save_it_under() {
    let names = [
        ("filename*0*=\"''a%2E\"; filename*1*=\"%62\";\n filename*2=at", "a.bat"),
        ("filename*1=at; filename*0=a.b", "a.bat"),
        ("filename*=\"utf-8'en'%C3%A4.pdf\"; filename=a.pdf", "ä.pdf"),
        ("filename*0*=cp-1251''%F1; filename*1*=%F7.doc", "сч.doc"),
        ("filename=a.(x (nested\\)))bat", "a.bat"),
        ("(c) FileName (c) = (c) a.bat (c)", "a.bat"),
        ("filename=\"a (1); \\\"b\\\".pdf\"", "a (1); \"b\".pdf"),
        ("filename=a(1.pdf", "a(1.pdf"),
        ("filename=\"=?utf-8?Q?a=22;b?=\n =?utf-8?Q?.exe?=\"", "a\";b.exe"),
        ("filename=a.txt\nContent-Type: text/plain; name=a.js", "a.js"),
        ("filename=a.txt; filename=a.js", "a.js"),
    ];
    for (parameters, name) in names {
        let message = read(&format!("Content-Disposition: attachment; {parameters}\n\nx"));
        assert_eq!(
            message.attachments.iter().next().map(|pair| pair.1),
            Some(name),
            "{parameters}"
        );
    }
}

#[test]
fn a_charset_is_known_under_its_other_names() {
    let cases: [(&[&str], &[u8], &str); 7] = [
        (&["cp-1251", "win-1251", "Windows1251", "ms_1251", "(x)cp1251"], b"\xe4\xe0", "да"),
        (&["ISO_8859_5", "8859-5", "iso 8859-5"], b"\xd4\xd0", "да"),
        (&["koi8r", "cp20866"], b"\xc4\xc1", "да"),
        (&["utf16", "UTF_16LE", "ucs2"], b"d\0a\0", "da"),
        (&["utf7", "unicode-1-1-utf-7", "csUnicode11UTF7"], b"+AGQAYQ-", "da"),
        (&["utf-32", "UTF-32BE"], b"\0\0\0d\0\0\x04\x30", "dа"),
        (&["eucjp", "x-eucjp", "cp51932"], b"\xc6\xfc", "日"),
    ];
    for (labels, bytes, text) in cases {
        for label in labels {
            let quote = if label.contains(' ') { "\"" } else { "" };
            let head = format!(
                "Content-Type: text/plain; charset={quote}{label}{quote}\nContent-Transfer-Encoding: base64"
            );
            assert_eq!(read(&format!("{head}\n\n{}", base64(bytes))).text, text, "{label}");
        }
    }
}

#[test]
fn what_either_of_two_types_shows_is_read() {
    let parts = format!(
        "before\n--b\nContent-Type: text/html\nContent-Transfer-Encoding: base64\n\n{}\n--b--\n",
        base64(page(WORDS).as_bytes())
    );
    let cases = [
        ("multipart/mixed; boundary=b", parts, format!("{WORDS}\nbefore")),
        ("text/html", page(WORDS), WORDS.into()),
    ];
    for (rich, body, text) in cases {
        for [first, last] in [["text/plain", rich], [rich, "text/plain"]] {
            let message = read(&format!("Content-Type: {first}\nContent-Type: {last}\n\n{body}"));
            assert_eq!((&message.text, links(&message)), (&text, vec![LINK]));
            assert_eq!(message.oddities, [Oddity::TwoTypes]);
        }
    }
    assert_eq!(read("Content-Type: image/png\nContent-Type: text/plain\n\nhello").text, "hello");
    assert_eq!(read("Content-Type: text/plain\nContent-Type: TEXT/PLAIN\n\nhello").oddities, []);
}

#[test]
fn armour_gives_no_words_and_hides_none() {
    let data = base64(&Vec::from_iter((0..40_000u32).map(|at| (at * at / 7) as u8)));
    let armour = |inside: &str| {
        format!("-----BEGIN PGP MESSAGE-----\n\n{inside}\n=Ab3d\n-----END PGP MESSAGE-----\nbye")
    };
    let words = |mail: String| {
        read(&mail).text.replace(['-', '>'], "").split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let frame = "BEGIN PGP MESSAGE END PGP MESSAGE bye";
    assert_eq!(words(format!("\n{}", armour(&data))), frame);
    assert_eq!(words(format!("\n> {}", armour(&data[..770]).replace('\n', "\n> "))), frame);
    assert_eq!(words(format!("Content-Type: text/html\n\n{}", armour(&data[..770]))), frame);
    assert!(words(format!("\n{}", armour(&WORDS.replace(' ', "\n")))).contains(WORDS));
}
