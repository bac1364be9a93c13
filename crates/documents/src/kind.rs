//! Tells a file's kind from its bytes alone.

use std::borrow::Cow;

use encoding_rs::Encoding;
use memchr::memmem::{find, rfind};

/// This much of a file says whether it is text, and of which sort.
const TEXT_SAMPLE_BYTES: usize = 4 << 10;
/// A viewer looks this far for the start of a PDF.
const PDF_HEADER_BYTES: usize = 1 << 10;
/// The end record of a zip file, with the longest comment.
const ZIP_END_BYTES: usize = 22 + 0xffff;

/// What a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`label` says what each is")]
pub enum Kind {
    Pdf,
    /// Office Open XML, or one of Office's older binary formats.
    Office,
    OpenDocument,
    /// An office document that is one XML file.
    FlatOffice,
    Rtf,
    OneNote,
    /// Microsoft's compound file, before it has been opened.
    Compound,
    Tnef,
    /// An e-mail message, or a page that was saved as one (MHTML).
    Message,
    Calendar,
    Html,
    Svg,
    Xml,
    Text,
    Picture,
    Zip,
    Gzip,
    Bzip2,
    Xz,
    Tar,
    SevenZip,
    Rar,
    Cabinet,
    DiskImage,
    Program,
    Script,
    Shortcut,
    Empty,
    Unknown,
}

/// The first bytes that surely tell a kind.
const SIGNATURES: [(&[u8], Kind); 25] = [
    (b"%PDF-", Kind::Pdf),
    (b"PK\x03\x04", Kind::Zip),
    (b"PK\x05\x06", Kind::Zip),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", Kind::Compound),
    (b"{\\rt", Kind::Rtf),
    (b"\xe4\x52\x5c\x7b\x8c\xd8\xa7\x4d", Kind::OneNote),
    (b"\x78\x9f\x3e\x22", Kind::Tnef),
    (b"\x1f\x8b\x08", Kind::Gzip),
    (b"\xfd7zXZ\0", Kind::Xz),
    (b"7z\xbc\xaf\x27\x1c", Kind::SevenZip),
    (b"Rar!\x1a\x07", Kind::Rar),
    (b"MSCF\0\0\0\0", Kind::Cabinet),
    (b"vhdxfile", Kind::DiskImage),
    (b"conectix\0", Kind::DiskImage),
    (b"\x7fELF", Kind::Program),
    (b"\xcf\xfa\xed\xfe", Kind::Program),
    (b"\xce\xfa\xed\xfe", Kind::Program),
    (b"\xca\xfe\xba\xbe", Kind::Program),
    (b"dex\n0", Kind::Program),
    (b"ITSF\x03\0\0\0", Kind::Program),
    (b"L\0\0\0\x01\x14\x02\0", Kind::Shortcut),
    (b"\x89PNG\r\n\x1a\n", Kind::Picture),
    (b"\xff\xd8\xff", Kind::Picture),
    (b"GIF87a", Kind::Picture),
    (b"GIF89a", Kind::Picture),
];

/// A text that opens with a tag is a page if it has one of these.
const PAGE_TAGS: [&str; 21] = [
    "!doctype html",
    "html",
    "head",
    "body",
    "script",
    "meta",
    "iframe",
    "form",
    "a",
    "p",
    "div",
    "span",
    "table",
    "img",
    "style",
    "title",
    "h1",
    "br",
    "b",
    "font",
    "center",
];
const SCRIPT_STARTS: [&str; 6] =
    ["#!/", "#! /", "@echo off", "#@~^", "<?php", "windows registry editor"];
/// Calls by which the scripts of Windows reach the system.
const SCRIPT_CALLS: [&str; 6] = [
    "wscript.shell",
    "wscript.createobject",
    "new activexobject(",
    "createobject(\"",
    "new-object net.webclient",
    "new-object system.net.webclient",
];

impl Kind {
    /// The kind of a file that opens with a binary format's signature. 16 bytes are enough for that.
    pub fn by_signature(start: &[u8]) -> Option<Self> {
        let has = |at: usize, bytes: &[u8]| start.get(at..).is_some_and(|s| s.starts_with(bytes));
        let listed = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature));
        listed.map(|&(_, kind)| kind).or_else(|| match start {
            [b'M', b'Z', rest @ ..] if rest.iter().take(62).any(|&b| b < 9) => Some(Self::Program),
            [b'B', b'Z', b'h', ..] if has(4, b"1AY&SY") => Some(Self::Bzip2),
            [b'B', b'M', _, _, _, _, _, _, _, _, _, _, 0, 0, ..] => Some(Self::Picture),
            _ if has(0, b"RIFF") && has(8, b"WEBP") => Some(Self::Picture),
            _ => None,
        })
    }

    /// The kind of a whole file.
    pub fn of(file: &[u8]) -> Self {
        let has = |at: usize, bytes: &[u8]| file.get(at..).is_some_and(|s| s.starts_with(bytes));
        let head = &file[..file.len().min(PDF_HEADER_BYTES)];
        let tail = &file[file.len().saturating_sub(ZIP_END_BYTES)..];
        if let Some(kind) = Self::by_signature(file) {
            kind
        } else if file.trim_ascii_start().is_empty() {
            Self::Empty
        } else if has(257, b"ustar") {
            Self::Tar
        } else if has(0x8001, b"CD001") || has(0x8001, b"BEA01") {
            Self::DiskImage
        } else if find(head, b"%PDF-").is_some() && find(file, b"endobj").is_some() {
            Self::Pdf
        } else if rfind(tail, b"PK\x05\x06").is_some() && find(file, b"PK\x03\x04").is_some() {
            // Unpackers read a zip file from its end, so anything can stand before it.
            Self::Zip
        } else {
            text_sample(file).map_or(Self::Unknown, |text| Self::of_text(&text))
        }
    }

    /// `text` is in lower case.
    fn of_text(text: &str) -> Self {
        let has_tag = |name: &str| {
            text.split('<').skip(1).filter_map(|tag| tag.strip_prefix(name)).any(|after| {
                after.starts_with(|c: char| c.is_ascii_whitespace() || matches!(c, '>' | '/'))
            })
        };
        if SCRIPT_STARTS.iter().any(|start| text.starts_with(start)) {
            Self::Script
        } else if text.starts_with('<') {
            if has_tag("hta:application") || (has_tag("job") && has_tag("script")) {
                Self::Script
            } else if has_tag("office:document") || text.contains("<?mso-application") {
                Self::FlatOffice
            } else if has_tag("html") {
                Self::Html
            } else if has_tag("svg") || text.contains("www.w3.org/2000/svg") {
                Self::Svg
            } else if text.starts_with("<?xml") && !text.contains("www.w3.org/1999/xhtml") {
                Self::Xml
            } else if text.starts_with("<?xml")
                || text.starts_with("<!--")
                || PAGE_TAGS.into_iter().any(has_tag)
            {
                Self::Html
            } else {
                Self::Text
            }
        } else if text.starts_with("[internetshortcut]") {
            Self::Shortcut
        } else if text.starts_with("begin:vcalendar") {
            Self::Calendar
        } else if opens_with_mime_headers(text) {
            Self::Message
        } else if SCRIPT_CALLS.iter().any(|call| text.contains(call)) {
            Self::Script
        } else {
            Self::Text
        }
    }

    /// Whether it is a bundle of other files and nothing else.
    pub fn is_archive(self) -> bool {
        use Kind::*;
        matches!(self, Zip | Gzip | Bzip2 | Xz | Tar | SevenZip | Rar | Cabinet | DiskImage)
    }

    /// Whether opening it runs a program.
    pub fn runs(self) -> bool {
        matches!(self, Self::Program | Self::Script | Self::Shortcut)
    }

    /// What it is called. Lessons store these words.
    pub fn label(self) -> &'static str {
        match self {
            Self::Pdf => "PDF",
            Self::Office | Self::FlatOffice => "Office document",
            Self::OpenDocument => "OpenDocument",
            Self::Rtf => "RTF",
            Self::OneNote => "OneNote",
            Self::Compound => "compound file",
            Self::Tnef => "TNEF",
            Self::Message => "message",
            Self::Calendar => "calendar",
            Self::Html => "HTML",
            Self::Svg => "SVG",
            Self::Xml => "XML",
            Self::Text => "text",
            Self::Picture => "picture",
            Self::Zip => "zip",
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Tar => "tar",
            Self::SevenZip => "7z",
            Self::Rar => "rar",
            Self::Cabinet => "cabinet",
            Self::DiskImage => "disk image",
            Self::Program => "program",
            Self::Script => "script",
            Self::Shortcut => "shortcut",
            Self::Empty => "empty",
            Self::Unknown => "unknown",
        }
    }
}

/// The start of a file in lower case, if it is text.
fn text_sample(file: &[u8]) -> Option<String> {
    let file = file.trim_ascii_start();
    let sample = &file[..file.len().min(TEXT_SAMPLE_BYTES)];
    let text: Cow<'_, str> = match Encoding::for_bom(sample) {
        Some((encoding, _)) => encoding.decode(sample).0,
        None => String::from_utf8_lossy(sample),
    };
    // A tenth of random bytes are such controls. ISO 2022 uses the three that are let pass.
    let is_control = |byte: &u8| matches!(byte, 0..=8 | 0x10..=0x1a | 0x1c..=0x1f);
    (text.bytes().filter(is_control).count() * 100 <= sample.len())
        .then(|| text.trim_start().to_ascii_lowercase())
}

fn opens_with_mime_headers(text: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    let unfolded = text.lines().filter(|line| !line.starts_with([' ', '\t']));
    let names = unfolded.map_while(|line| Some(line.split_once(':')?.0).filter(|n| is_name(n)));
    let telling = ["mime-version", "content-type", "received", "message-id", "return-path"];
    let (count, is_told) =
        names.fold((0, false), |(count, told), name| (count + 1, told || telling.contains(&name)));
    is_told && count >= 2
}
