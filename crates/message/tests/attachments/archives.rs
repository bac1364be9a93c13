//! Archives, programs, and names that belie the content.

use mailweir_message::Finding::{self, *};
use mailweir_message::limits::MAX_FILE_DEPTH;

use crate::build::*;
use crate::{assert_read, file, findings};

pub fn tar(name: &str, bytes: &[u8]) -> Vec<u8> {
    let mut header = [0; 512];
    for (at, text) in
        [(0, name), (124, &format!("{:011o}", bytes.len())), (156, "0"), (257, "ustar")]
    {
        header[at..at + text.len()].copy_from_slice(text.as_bytes());
    }
    [&header, bytes, &[0; 1536]].concat()
}

pub fn rar_4(name: &str, bytes: &[u8], flags: usize, method: usize) -> Vec<u8> {
    let block =
        fields(&[(0, 2), (0x74, 1), (0x8000 | flags, 2), (32 + name.len(), 2), (bytes.len(), 4)]);
    let rest = fields(&[(0, 14), (method, 1), (name.len(), 2), (0, 4)]);
    [b"Rar!\x1a\x07\0\0\0\x73\0\0\x0d\0\0\0\0\0\0\0", &block[..], &rest, name.as_bytes(), bytes]
        .concat()
}

/// `extra` is the header's extra area.
pub fn rar_5(name: &str, bytes: &[u8], extra: &[u8]) -> Vec<u8> {
    let fields = [
        2,
        3,
        extra.len() as u8,
        bytes.len() as u8,
        0,
        bytes.len() as u8,
        0,
        0,
        0,
        name.len() as u8,
    ];
    let header = [&fields, name.as_bytes(), extra].concat();
    [b"Rar!\x1a\x07\x01\0\0\0\0\0\x03\x01\0\0\0\0\0\0", &[header.len() as u8][..], &header, bytes]
        .concat()
}

pub fn iso(name: &str, bytes: &[u8]) -> Vec<u8> {
    let record = |sector: usize, length: usize, name: &str| {
        let start =
            fields(&[(34 + name.len(), 2), (sector, 8), (length, 8), (0, 14), (name.len(), 1)]);
        [&start, name.as_bytes(), b"\0"].concat()
    };
    let mut image = vec![0; 18 * 2048];
    let parts = [
        (16 * 2048, b"\x01CD001".to_vec()),
        (16 * 2048 + 156, record(17, 2048, "")),
        (17 * 2048, record(18, bytes.len(), name)),
    ];
    parts.iter().for_each(|(at, part)| image[*at..at + part.len()].copy_from_slice(part));
    [&image, bytes].concat()
}

#[test]
fn a_page_is_read_inside_each_kind_of_archive() {
    let page = page(WORDS).into_bytes();
    let zipped = zip(&[("folder/", b""), ("folder/a.html", &page)]);
    let archives = [
        zip_with(&[("a.html", &page)], 0, false),
        zip(&[("b.zip", &zip(&[("a.pdf", &Pdf::showing(WORDS, LINK).bytes())]))]),
        [b"anything can stand before a zip file", &zipped[..]].concat(),
        [&zipped[..], &zip(&[("empty.txt", b"")])].concat(),
        zipped[..zipped.len() - 30].into(),
        zipped,
        gzip(&page),
        gzip(&tar("a.html", &page)),
        rar_4("a.html", &page, 0, 0x30),
        rar_5("a.html", &page, b""),
        iso("A.HTM;1", &page),
        include_bytes!("samples/page.7z").into(),
    ];
    archives.iter().for_each(|archive| assert_read("", archive));
}

#[test]
fn a_program_or_script_is_found_by_its_content_or_its_name_at_any_depth() {
    let programs: [(&str, &[u8]); 7] = [
        ("a", PROGRAM),
        ("a.bin", b"\x7fELF\x02\x01\x01\0"),
        ("a", b"#!/bin/sh\nls\n"),
        ("a", b"var shell = new ActiveXObject('x');"),
        ("a.JS", b"1"),
        ("a.vbs. .", b"1"),
        ("a", b"L\0\0\0\x01\x14\x02\0"),
    ];
    for (name, bytes) in programs {
        assert_eq!(findings(name, bytes), [Program], "{name}");
        assert_eq!(
            findings("a.gz", &gzip(&zip(&[("a.txt", b"x"), (name, bytes)]))),
            [Program],
            "{name}"
        );
    }
    assert_eq!(findings("a.js.gz", &gzip(b"1")), [Program]);
    assert_eq!(findings("a.rar", &rar_4("a.scr", b"packed", 0, 0x33)), [Program]);
    assert_eq!(findings("", &zip(&[("META-INF/MANIFEST.MF", b"Main-Class: A")])), [Program]);
    assert_eq!(
        findings("a.zip", &zip(&[("notes.txt", b"MZ is a postcode"), ("a.csv", b"1,2")])),
        []
    );
}

#[test]
fn an_encrypted_archive_is_a_finding_and_its_names_still_count() {
    assert_eq!(
        findings("a.zip", &zip_with(&[("a.exe", b"secret")], 1, true)),
        [Program, Encrypted]
    );
    assert_eq!(findings("a.rar", &rar_4("a.exe", b"secret", 4, 0x30)), [Program, Encrypted]);
    assert_eq!(findings("a.rar", &rar_5("a.exe", b"secret", &[2, 1, 0])), [Program, Encrypted]);
    assert_eq!(findings("a.7z", include_bytes!("samples/locked.7z")), [Program, Encrypted]);
    assert_eq!(findings("a.7z", include_bytes!("samples/locked-names.7z")), [Encrypted]);
    assert_eq!(findings("a.rar", b"Rar!\x1a\x07\x01\0\0\0\0\0\x03\x04\0\0"), [Encrypted]);
}

#[test]
fn a_name_that_belies_the_content_is_a_finding_and_an_honest_one_is_not() {
    let (pdf, page) = (Pdf::showing(WORDS, LINK).bytes(), page(WORDS).into_bytes());
    let (word, zipped) = (docx("", &[]), zip(&[("a.pdf.exe", b"x")]));
    let is_noted =
        |(name, bytes): &(&str, &[u8])| findings(name, bytes).contains(&Finding::MisleadingName);
    let lies: [(&str, &[u8]); 8] = [
        ("a.pdf", &page),
        ("a.jpg", PROGRAM),
        ("a.txt", &pdf),
        ("a.docx", &gzip(b"x")),
        ("a.pdf", b"\x89PNG\r\n\x1a\n"),
        ("a.pdf   .html", &page),
        ("a\u{202e}fdp.exe", PROGRAM),
        ("a.zip", &zipped),
    ];
    assert_eq!(lies.iter().find(|lie| !is_noted(lie)), None);
    let truths: [(&str, &[u8]); 7] = [
        ("a.PDF", &pdf),
        ("a", &pdf),
        ("a.dat", &pdf),
        ("a.doc", &word),
        ("a.xls", b"1,2"),
        ("a.exe", PROGRAM),
        ("a.pdf", b""),
    ];
    assert_eq!(truths.iter().find(|truth| is_noted(truth)), None);
}

#[test]
fn archives_are_opened_to_a_bounded_depth() {
    let nested =
        |depth: usize| (0..depth).fold(WORDS.as_bytes().to_vec(), |inner, _| zip(&[("a", &inner)]));
    let [within, beyond] =
        [MAX_FILE_DEPTH, MAX_FILE_DEPTH + 1].map(|depth| file("a.zip", &nested(depth)));
    assert_eq!((&*within.text, &*within.findings), (WORDS, &[][..]));
    assert_eq!((&*beyond.text, &*beyond.findings), ("", &[PastLimit][..]));
}

#[test]
fn a_files_hash_is_of_its_bytes_and_not_of_its_name() {
    let [one, other] = ["one", "other"].map(|words| Pdf::showing(words, LINK).bytes());
    assert_eq!(file("a.pdf", &one).hash, file("b.bin", &one).hash);
    assert_ne!(file("a.pdf", &one).hash, file("a.pdf", &other).hash);
}
