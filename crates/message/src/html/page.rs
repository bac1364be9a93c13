//! Turns a page's tags and text into visible text, hidden text, links and pictures.

use std::hash::BuildHasher;

use foldhash::HashMap;

use super::style::{Sheet, Style};
use super::tag::Tag;
use crate::body::Body;
use crate::decode::Transfer;
use crate::limits::{MAX_HTML_DEPTH, MAX_ITEM_BYTES, MAX_ITEMS, MAX_SECONDARY_TEXT_BYTES};
use crate::{Oddity, protected_link};

/// Whether text that came without a type is HTML.
pub fn looks_like(text: &str) -> bool {
    let start = text[..text.floor_char_boundary(1024)].to_ascii_lowercase();
    ["<html", "<body", "<div", "<table", "<a href"].iter().any(|tag| start.contains(tag))
}

/// The state of a page as it is read from top to bottom.
pub(super) struct Page<'a> {
    body: &'a mut Body,
    /// The open elements' names, with the style in force inside each.
    open: Vec<(u64, Style)>,
    /// The element that we are in, if its content is not text to show.
    raw: Option<Raw>,
    sheet: Sheet,
    /// Parsed `style` attributes by hash, since generated mail repeats a few of them many times.
    styles: HashMap<u64, Style>,
    /// The open link's address, and where its text starts.
    link: Option<(String, usize)>,
    /// Whether a comment or an inline tag came since the last text.
    after_markup: bool,
}

enum Raw {
    Sheet(Vec<u8>),
    Ignored,
}

impl<'a> Page<'a> {
    pub fn new(body: &'a mut Body) -> Self {
        Self {
            body,
            open: Vec::with_capacity(64),
            raw: None,
            sheet: Sheet::default(),
            styles: HashMap::default(),
            link: None,
            after_markup: false,
        }
    }

    pub fn finish(mut self) {
        self.close_link();
        self.body.text.push(b"\n");
    }

    fn style(&self) -> Style {
        self.open.last().map_or_else(Style::default, |&(_, style)| style)
    }

    pub fn on_text(&mut self, text: &[u8]) {
        match &mut self.raw {
            Some(Raw::Sheet(sheet)) => return sheet.extend_from_slice(text),
            Some(Raw::Ignored) => return,
            None => {}
        }
        if self.style().hides(&self.sheet) {
            return self.body.hidden.push(text);
        }
        let letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_lowercase);
        if self.after_markup && letter(text.first()) && letter(self.body.text.as_bytes().last()) {
            self.body.note(Oddity::SplitWord);
        }
        self.after_markup = false;
        self.body.text.push(text);
    }

    pub fn on_comment(&mut self) {
        self.after_markup = true;
        self.body.mark(&[b"<!--"]);
    }

    pub fn on_start(&mut self, tag: &Tag) {
        let name = tag.name();
        self.separate(name);
        if self.body.is_first(("tag", name)) {
            self.body.mark(&[b"<", name]);
        }
        let mut style = self.style();
        for (attribute, value) in tag.attributes() {
            style = self.on_attribute(name, attribute, value).within(style);
        }
        match name {
            b"a" | b"area" => self.open_link(tag.get(b"href")),
            b"form" => self.open_link(tag.get(b"action")),
            b"img" => self.on_picture(tag.get(b"src"), tag.get(b"alt")),
            b"style" => self.raw = Some(Raw::Sheet(Vec::new())),
            b"script" => self.raw = Some(Raw::Ignored),
            b"title" | b"template" => style = Style::GONE.within(style),
            _ => {}
        }
        if !is_void(name) && self.open.len() < MAX_HTML_DEPTH {
            self.open.push((short_name(name), style));
        }
    }

    fn on_picture(&mut self, source: &[u8], description: &[u8]) {
        if self.body.images.len() == MAX_ITEMS {
            return;
        }
        self.body.images.push(&item(source), &item(description), MAX_ITEM_BYTES);
        // A `data:` URL holds the file itself (RFC 2397).
        if source
            .trim_ascii_start()
            .get(..5)
            .is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"data:"))
            && let Some(comma) = memchr::memchr(b',', source)
        {
            self.body.read_picture(Transfer::Base64, &source[comma + 1..]);
        }
    }

    /// Notes an attribute in the markup, and returns the style that it sets.
    fn on_attribute(&mut self, tag: &[u8], name: &[u8], value: &[u8]) -> Style {
        if name == b"style" {
            return self.inline_style(value);
        }
        let is_address =
            matches!(name, b"href" | b"src" | b"alt" | b"title" | b"action" | b"background");
        let shown = if is_address { b"" } else { value };
        if self.body.is_first((tag, name, shown)) {
            self.body.mark(&[tag, b".", name]);
            if !shown.is_empty() {
                self.body.mark(&[name, b"=", shown]);
            }
        }
        match name {
            b"class" | b"id" => self.sheet.style_of(value),
            _ => Style::from_attribute(tag, name, value),
        }
    }

    fn inline_style(&mut self, declarations: &[u8]) -> Style {
        let hash = self.styles.hasher().hash_one(declarations);
        *self.styles.entry(hash).or_insert_with(|| {
            Style::from_declarations(declarations, |declaration| {
                if self.body.is_first(("style", declaration)) {
                    self.body.mark(&[declaration]);
                }
            })
        })
    }

    pub fn on_end(&mut self, name: &[u8]) {
        if let Some(Raw::Sheet(sheet)) = self.raw.take() {
            self.sheet.add(&sheet);
        }
        if name == b"a" {
            self.close_link();
        }
        let short = short_name(name);
        if let Some(depth) = self.open.iter().rposition(|&(open, _)| open == short) {
            if self.style().hides(&self.sheet) {
                self.body.hidden.push(b" ");
            }
            self.open.truncate(depth);
        }
        self.separate(name);
    }

    /// Only block elements separate words: `vi<b></b>agra` is one word to its reader, and so to us.
    fn separate(&mut self, name: &[u8]) {
        self.after_markup = !is_block(name);
        if !self.after_markup && !self.style().is_gone() {
            self.body.text.push(b"\n");
        }
    }

    fn open_link(&mut self, address: &[u8]) {
        self.close_link();
        if !address.is_empty() && self.body.links.len() < MAX_ITEMS {
            let address = String::from_utf8_lossy(address.trim_ascii());
            let address = item(self.body.original_link(&address).as_bytes()).into_owned();
            self.link = Some((address, self.body.text.as_bytes().len()));
        }
    }

    fn close_link(&mut self) {
        if let Some((address, start)) = self.link.take() {
            // Where the text is the address itself, a gateway rewrites both.
            let text = self.body.text.as_bytes()[start..].trim_ascii();
            let original = str::from_utf8(text).ok().and_then(protected_link::original);
            let text = item(original.as_ref().map_or(text, String::as_bytes));
            self.body.links.push(&address, &text, MAX_ITEM_BYTES);
        }
    }
}

fn item(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let bytes = bytes[..bytes.len().min(MAX_SECONDARY_TEXT_BYTES)].trim_ascii();
    // Three more bytes let the later cut fall between characters.
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_ITEM_BYTES + 3)])
}

fn short_name(name: &[u8]) -> u64 {
    name.iter().take(8).fold(0, |packed, &byte| packed << 8 | u64::from(byte))
}

#[rustfmt::skip]
fn is_void(name: &[u8]) -> bool {
    matches!(name, b"br" | b"img" | b"hr" | b"meta" | b"link" | b"input" | b"area" | b"base"
        | b"col" | b"embed" | b"source" | b"wbr")
}

#[rustfmt::skip]
fn is_block(name: &[u8]) -> bool {
    matches!(name, b"td" | b"tr" | b"div" | b"p" | b"br" | b"table" | b"th" | b"li" | b"ul" | b"ol"
        | b"h1" | b"h2" | b"h3" | b"h4" | b"h5" | b"h6" | b"hr" | b"dd" | b"dt" | b"pre" | b"body"
        | b"center" | b"blockquote" | b"form" | b"option" | b"button" | b"section" | b"article"
        | b"header" | b"footer" | b"address" | b"caption" | b"figure" | b"textarea" | b"text")
}
