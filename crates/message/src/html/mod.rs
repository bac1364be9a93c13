//! Reads HTML and SVG as a mail client or a browser would show them: visible text, hidden text, links and pictures.

mod addresses;
mod markup;
mod page;
mod scripts;

use std::panic::{AssertUnwindSafe, catch_unwind};

use mailweir_html::{Document, Syntax};

use crate::Oddity;
use crate::body::Body;
use crate::limits::budget;
use page::Page;

/// A longer page is costly work, and takes its memory from the budget.
const MAX_CHEAP_BYTES: usize = 256 << 10;
/// The most memory that the tree and the rules take for each byte of a page.
pub(crate) const MEMORY_PER_BYTE: usize = 24;

/// What a page holds beside its text and links.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub asks_for_password: bool,
    pub has_script: bool,
    /// The files and pages that it holds in base64, in a frame's `srcdoc` or in a script's literals.
    pub embedded_files: Vec<Vec<u8>>,
}

/// Adds what an HTML body holds.
pub(crate) fn read(html: &str, body: &mut Body) {
    read_page(html, Syntax::Html, body);
}

/// Adds what an HTML or SVG file holds. A browser would run its scripts, so their literals are decoded too.
pub(crate) fn read_attachment(html: &str, body: &mut Body) -> Findings {
    let mut findings = read_page(html, Syntax::HtmlOrXml, body);
    scripts::read_base64(html, body, &mut findings.embedded_files);
    findings
}

fn read_page(html: &str, syntax: Syntax, body: &mut Body) -> Findings {
    let memory =
        (html.len() > MAX_CHEAP_BYTES).then(|| budget::reserve(MEMORY_PER_BYTE * html.len()));
    if let Some(None) = memory {
        return Findings::default();
    }
    // The libraries are large, and the pages hostile. A panic costs the rest of this page.
    let read = catch_unwind(AssertUnwindSafe(|| {
        let document = Document::parse(html, syntax);
        markup::add(&document, html.len(), body);
        let mut page = Page::new(&document, syntax, body);
        document.render(|event| page.on(event));
        (page.finish(), !document.is_past_limit())
    }));
    let ((findings, pictures), is_whole) = read.unwrap_or_default();
    if !is_whole {
        body.note(Oddity::PastLimit);
    }
    // Decoding a picture takes its own share of the budget.
    drop(memory);
    for picture in pictures {
        body.read_picture(crate::decode::Transfer::Base64, picture.as_bytes());
    }
    findings
}

/// Whether text that came without a type is HTML.
pub(crate) fn looks_like(text: &str) -> bool {
    let start = text[..text.floor_char_boundary(1024)].to_ascii_lowercase();
    ["<html", "<body", "<div", "<table", "<a href"].iter().any(|tag| start.contains(tag))
}
