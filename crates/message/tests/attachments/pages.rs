//! Attached pages and text: HTML, XHTML, SVG, MHTML and plain text.

use mailweir_message::{Finding, Message};

use crate::build::*;
use crate::{assert_read, file, findings, links, read};

#[test]
fn a_page_is_known_by_its_content_in_each_format() {
    let svg = format!(
        "<svg xmlns:xlink='http://www.w3.org/1999/xlink'><a xlink:href='{LINK}'><text y='20'>{WORDS}</text></a></svg>"
    );
    let saved = format!(
        "MIME-Version: 1.0\nContent-Type: multipart/related; boundary=m\n\n--m\nContent-Type: text/html\n\
         Content-Transfer-Encoding: base64\n\n{}\n--m\nContent-Type: text/css\n\np {{}}\n--m--\n",
        base64(page(WORDS).as_bytes())
    );
    let files = [
        page(WORDS).into_bytes(),
        format!("<?xml version='1.0'?>{}", page(WORDS)).into_bytes(),
        wide(&format!("\u{feff}{}", page(WORDS))),
        gzip(svg.as_bytes()),
        svg.into_bytes(),
        saved.into_bytes(),
    ];
    for bytes in files {
        ["", "a.dat", "a.pdf"].into_iter().for_each(|name| assert_read(name, &bytes));
    }
}

#[test]
fn a_file_that_is_named_as_a_page_is_read_as_one_whatever_it_opens_with() {
    for start in ["GIF89a", "%PDF-1.4 endobj", "\0\x01\x02\x03\x04\x05\x06"] {
        let message = read(&[("a.html", format!("{start}{}", page(WORDS)).as_bytes())]);
        assert!(
            message.contents.files[0].text.contains(WORDS) && links(&message) == [LINK],
            "{start}"
        );
    }
}

#[test]
fn what_a_script_holds_in_base64_is_read_as_a_file() {
    let script = |bytes: &[u8]| {
        format!("<script>save(atob('{}'))</script>", base64(bytes).replace('\n', ""))
    };
    assert_read("a.html", script(page(WORDS).as_bytes()).as_bytes());
    assert_read("a.html", script(script(page(WORDS).as_bytes()).as_bytes()).as_bytes());
    assert_eq!(
        findings("a.html", script(&zip(&[("a.exe", PROGRAM)])).as_bytes()),
        [Finding::Program, Finding::Script]
    );
}

#[test]
fn a_file_inside_an_invitation_is_read() {
    let data = base64(page(WORDS).as_bytes()).replace('\n', "");
    let invitation =
        format!("BEGIN:VCALENDAR\nATTACH;ENCODING=BASE64;VALUE=BINARY:{data}\nEND:VCALENDAR");
    ["a.ics", "a.dat"].into_iter().for_each(|name| assert_read(name, invitation.as_bytes()));
}

#[test]
fn a_form_that_asks_for_a_password_is_a_finding() {
    let form = |kind: &str| format!("<form action='{LINK}'><input type={kind}></form>");
    assert_eq!(
        findings("a.zip", &zip(&[("a.htm", form("password").as_bytes())])),
        [Finding::PasswordForm]
    );
    assert_eq!(findings("a.htm", form("text").as_bytes()), []);
}

#[test]
fn plain_text_gives_its_words_and_data_gives_none() {
    let message = read(&[("a.bin", format!("{WORDS} {LINK}").as_bytes())]);
    assert!(message.contents.files[0].text.starts_with(WORDS) && links(&message) == [LINK]);
    assert_eq!(
        file("a.xml.gz", &gzip(b"<?xml version='1.0'?><feedback><n>pass</n></feedback>")).text,
        ""
    );
}

#[test]
fn a_file_that_calls_itself_the_text_is_read_as_what_it_is() {
    let sent_as_text = |bytes: &[u8]| {
        let mail = format!(
            "Content-Type: text/plain\nContent-Transfer-Encoding: base64\n\n{}",
            base64(bytes)
        );
        Message::read(mail.as_bytes())
    };
    let message = sent_as_text(&docx(&paragraph(WORDS), &[]));
    assert_eq!((&*message.text, &*message.contents.files[0].text), ("", WORDS));
    // A signature alone does not take a body out of sight.
    assert!(sent_as_text(format!("%PDF-1.4 {WORDS}").as_bytes()).text.ends_with(WORDS));
}

#[test]
fn a_long_file_leaves_room_for_the_words_and_links_of_the_next() {
    let filler: String =
        (0..3000).map(|number| format!("minutes https://a.example/{number} ")).collect();
    let message = read(&[("a.txt", filler.as_bytes()), ("b.html", page(WORDS).as_bytes())]);
    assert!(message.contents.files[1].text == WORDS && links(&message).contains(&LINK));
    let large = format!("{WORDS}{}", " ".repeat(filler.len()));
    assert!(
        file("a.zip", &zip(&[("a.txt", filler.as_bytes()), ("b.txt", large.as_bytes())]))
            .text
            .ends_with(WORDS)
    );
}

#[test]
fn a_redirector_in_a_file_counts_as_the_files_and_not_as_the_bodys() {
    let message = read(&[("a.html", b"<a href='https://evil.test/?url=https://bank.test/'>x</a>")]);
    assert_eq!(
        (links(&message), &message.redirectors[..]),
        (vec!["https://bank.test/"], &["evil.test".to_owned()][..])
    );
    assert_eq!(message.contents.files[0].domains, ["bank.test", "evil.test"]);
    assert!(message.without_files().redirectors.is_empty());
}
