//! Files that ask for much work or memory, and damaged ones. Each costs only itself.

use fastrand::Rng;
use mailweir_message::limits::{MAX_FILES, MAX_UNPACKED_BYTES, budget};
use mailweir_message::{Finding, Message, Oddity};

use crate::archives::{iso, rar_4, rar_5, tar};
use crate::build::*;
use crate::office::{compound, doc};
use crate::{file, links, read};

fn bombs() -> Vec<(&'static str, Vec<u8>)> {
    let zeros = vec![0; 2 * MAX_UNPACKED_BYTES];
    let blank = || Pdf::new("", "", "", &[]);
    // Each form paints the next one twenty times.
    let forms: Vec<_> = (6..16)
        .map(|next| {
            stream(
                &format!("/Resources<</XObject<</X {next} 0 R>>>>"),
                "/X Do ".repeat(20).as_bytes(),
            )
        })
        .collect();
    let forms: Vec<_> = forms.iter().map(Vec::as_slice).collect();
    let huge = stream(
        "/Subtype/Image/Width 19999/Height 19999/BitsPerComponent 16/ColorSpace/DeviceCMYK",
        b"",
    );
    let many = (0..12_000).map(|_| ("a", &b""[..])).collect::<Vec<_>>();
    vec![
        ("gzip", gzip(&zeros)),
        ("zip in zip", zip(&[("a", &zip(&[("a", &zeros)]))])),
        ("many members", zip_with(&many, 0, false)),
        ("word", docx(&"<a>".repeat(2 << 20), &[])),
        ("two filters", blank().with(4, stream("/Filter[/Fl/Fl]", &zlib(&zlib(&zeros)))).bytes()),
        ("forms", Pdf::new("/X Do", "", "/XObject<</X 5 0 R>>", &forms).bytes()),
        (
            "open arrays",
            blank().with(4, stream("/Filter/Fl", &zlib(&b"[".repeat(1 << 20)))).bytes(),
        ),
        ("picture", Pdf::new("/I Do", "", "/XObject<</I 5 0 R>>", &[&huge]).bytes()),
        (
            "7z",
            [
                b"7z\xbc\xaf\x27\x1c",
                &fields(&[(0, 14), (7, 12)])[..],
                b"\x01\x05\xf0\xff\xff\xff\x7f",
            ]
            .concat(),
        ),
    ]
}

#[test]
fn a_bomb_is_a_finding_and_the_files_after_any_number_of_them_are_read() {
    let (bombs, pdf) = (bombs(), Pdf::showing(WORDS, LINK).bytes());
    let mut files: Vec<_> =
        bombs.iter().cycle().take(MAX_FILES - 1).map(|(name, bytes)| (*name, &bytes[..])).collect();
    files.push(("a.pdf", &pdf));
    let message = read(&files);
    for ((name, _), file) in bombs.iter().zip(&message.contents.files) {
        assert!(file.findings.contains(&Finding::PastLimit), "{name}: {file:?}");
    }
    let last = message.contents.files.last().unwrap();
    assert_eq!((&*message.text, &*last.text, links(&message)), ("hello", WORDS, vec![LINK]));
}

#[test]
fn a_bomb_in_an_archive_leaves_work_for_the_other_members() {
    let bomb = gzip(&gzip(&vec![0; 2 * MAX_UNPACKED_BYTES]));
    let large = format!("{WORDS}{}", " ".repeat(2 * bomb.len()));
    let file = file("a.zip", &zip(&[("a", &bomb), ("b", &bomb), ("c.txt", large.as_bytes())]));
    assert_eq!((&*file.text, &*file.findings), (WORDS, &[Finding::PastLimit][..]));
}

#[test]
fn files_past_the_count_still_give_their_findings_and_links() {
    let page = page(WORDS);
    let files = [
        vec![("a.txt", &b"x"[..]); MAX_FILES],
        vec![("a.exe", PROGRAM), ("a.htm", page.as_bytes())],
    ];
    let message = read(&files.concat());
    assert_eq!((&*message.oddities, links(&message)), (&[Oddity::PastLimit][..], vec![LINK]));
    assert_eq!(message.contents.files.last().unwrap().findings, [Finding::Program]);
}

#[test]
fn loops_and_deep_nesting_end_on_a_small_stack() {
    let pdf = || Pdf::showing(WORDS, LINK);
    let deep = |open: &str, close: &str| format!("{}{}", open.repeat(20_000), close.repeat(20_000));
    let chain: Vec<_> = (6..3000).map(|next| format!("{next} 0 R").into_bytes()).collect();
    let mut chained = pdf().with(1, "<</Pages 2 0 R/OpenAction 5 0 R>>");
    chained.objects.extend(chain);
    let files = [
        pdf().with(2, "<</Kids[2 0 R 1 0 R 3 0 R 2 0 R]>>").bytes(),
        pdf()
            .with(1, "<</Pages 2 0 R/OpenAction 1 0 R/Next 1 0 R/Outlines 1 0 R/First 1 0 R>>")
            .bytes(),
        pdf().with(4, format!("<</Length 4 0 R>>stream\nBT ({WORDS}) Tj\nendstream")).bytes(),
        pdf()
            .with(4, stream("", format!("({WORDS}) Tj {}", deep("[<</a ", ">>]")).as_bytes()))
            .bytes(),
        chained.bytes(),
        docx(&(deep("<a>", "</a>") + &paragraph(WORDS)), &[]),
        format!("{{\\rtf1 {}{WORDS}}}", deep("{", "}")).into_bytes(),
    ];
    let reading = move || files.iter().for_each(|bytes| assert_eq!(file("", bytes).text, WORDS));
    std::thread::Builder::new().stack_size(1 << 20).spawn(reading).unwrap().join().unwrap();
}

#[test]
fn only_small_text_is_read_on_a_thread_that_may_not_wait() {
    let is_cheap = |bytes: &[u8]| {
        let mail = mail("hello", &[("", bytes)]);
        budget::without_costly_work(|| Message::read(mail.as_bytes())).is_some()
    };
    assert!(is_cheap(WORDS.as_bytes()) && is_cheap(b"0\x80\x06\x09\0\0 a signature"));
    for bytes in
        [Pdf::showing(WORDS, LINK).bytes(), gzip(b"x"), page(WORDS).into(), vec![b'a'; 1 << 17]]
    {
        assert!(!is_cheap(&bytes));
    }
}

/// A file of each format, with as little compression as it allows.
fn samples() -> Vec<Vec<u8>> {
    let (page, pdf) = (page(WORDS).into_bytes(), Pdf::showing(WORDS, LINK));
    let document = format!("<w:document>{}</w:document>", paragraph(WORDS));
    vec![
        pdf.bytes(),
        pdf.bundled(),
        include_bytes!("samples/aes-128.pdf").into(),
        include_bytes!("samples/page.7z").into(),
        zip_with(&[("[Content_Types].xml", b"<Types/>"), ("word/document.xml", document.as_bytes())], 0, false),
        zip(&[("a.html", &page)]),
        doc(WORDS, 0),
        compound(&[("Workbook", b"\xfc\0\x0c\0\0\0\0\0\0\0\0\0\x01\0\0a")]),
        tnef(&[(0x6_9003, b"\x01\0\0\0\x02\x01\x09\x10\x01\0\0\0\x14\0\0\0\0\0\0\0\0\0\0\0LZFu\0\0\0\0\x01\0\x09a")]),
        br"{\rtf1 a\'41\u-3?{\*\objdata 0105}{\pict ffd8ff}\bin1 x}".into(),
        tar("a.html", &page),
        rar_4("a.html", &page, 0, 0x30),
        rar_5("a.html", &page, &[2, 3, 0]),
        iso("a.html", &page),
    ]
}

#[test]
fn a_damaged_file_reads_alike_each_time_and_costs_the_message_nothing() {
    let mut rng = Rng::with_seed(1);
    let next = Pdf::showing(WORDS, LINK).bytes();
    for mut bytes in samples().iter().cycle().take(1400).cloned() {
        for _ in 0..rng.usize(1..6) {
            // Formats are full of zeros, where damage does nothing.
            let at =
                (0..50).map(|_| rng.usize(..bytes.len())).find(|&at| bytes[at] != 0).unwrap_or(0);
            match rng.u8(..4) {
                0 => bytes[at] = rng.u8(..),
                1 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
                2 => drop(bytes.splice(at..at, bytes[rng.usize(..=at)..at].to_vec())),
                _ => bytes.truncate((2 * at).max(8)),
            }
        }
        let files = [("a", &bytes[..]), ("b.pdf", &next)];
        let message = read(&files);
        assert_eq!(
            (&*message.text, &*message.contents.files.last().unwrap().text),
            ("hello", WORDS)
        );
        assert_eq!(message, read(&files));
    }
}
