//! Walks a message's parts and gathers what they hold.

use std::borrow::Cow;

use foldhash::HashSet;
use linkify::{LinkFinder, LinkKind};
use mailparse::ParsedContentType;

use super::decode::Transfer;
use super::entity::{self, Entity};
use super::limits::*;
use super::picture::Gallery;
use super::text::Text;
use super::{Message, Oddity, Pairs, address, decode, html, protected_link};

/// A message in the making.
pub(super) struct Body {
    pub text: Text,
    pub hidden: Text,
    pub links: Pairs,
    pub images: Pairs,
    alternative: Text,
    calendar: Text,
    markup: Text,
    marked: HashSet<u64>,
    attachments: Pairs,
    gallery: Gallery,
    oddities: Vec<Oddity>,
    had_rewritten_links: bool,
    parts_left: usize,
    decoded_left: usize,
}

impl Default for Body {
    fn default() -> Self {
        Self {
            text: Text::new(MAX_TEXT_BYTES),
            hidden: Text::new(MAX_ASIDE_BYTES),
            links: Pairs::default(),
            images: Pairs::default(),
            alternative: Text::new(MAX_ASIDE_BYTES),
            calendar: Text::new(MAX_ASIDE_BYTES),
            markup: Text::new(MAX_ASIDE_BYTES),
            marked: HashSet::default(),
            attachments: Pairs::default(),
            gallery: Gallery::default(),
            oddities: Vec::new(),
            had_rewritten_links: false,
            parts_left: MAX_PARTS,
            decoded_left: MAX_DECODED_BYTES,
        }
    }
}

fn links_in(text: &str) -> impl Iterator<Item = &str> {
    LinkFinder::new().kinds(&[LinkKind::Url]).links(text).map(|link| link.as_str())
}

/// Where a part sits.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// A digest's parts are messages unless they say otherwise (RFC 2046, 5.1.5).
    in_digest: bool,
    /// A richer version of this part has been read.
    superseded: bool,
}

impl Body {
    /// Reads the whole message, and returns its headers.
    pub fn read_top(&mut self, top: &Entity<'_>) -> Pairs {
        let kind = top.content_type();
        let mut headers = Pairs::with_capacity(top.headers.len(), 4096);
        let (mut name, mut value) = (String::with_capacity(64), String::with_capacity(512));
        for &(key, raw) in &top.headers {
            let length = headers.as_str().len();
            if length >= MAX_ALL_HEADER_BYTES
                && (!entity::is_essential(key) || length >= 2 * MAX_ALL_HEADER_BYTES)
            {
                continue;
            }
            name.clear();
            name.extend(key.iter().map(|byte| char::from(byte.to_ascii_lowercase() & 0x7f)));
            if address::is_address_header(&name) {
                address::decode_header(raw, &kind.charset, &mut value);
            } else {
                decode::header(raw, &kind.charset, &mut value);
            }
            headers.push(&name, &value, MAX_HEADER_BYTES);
        }
        self.read_entity(top, kind, Place::default());
        headers
    }

    fn read_entity(&mut self, entity: &Entity<'_>, mut kind: ParsedContentType, place: Place) {
        if let Some(oddity) = entity.oddity {
            self.note(oddity);
        }
        if place.depth > MAX_DEPTH || self.parts_left == 0 {
            return self.note(Oddity::PastLimit);
        }
        self.parts_left -= 1;
        if !kind.mimetype.contains('/') {
            kind.mimetype = if place.in_digest { "message/rfc822" } else { "text/plain" }.into();
        }
        self.mark(&[kind.mimetype.as_bytes()]);
        if kind.mimetype.starts_with("multipart/") {
            return self.read_multipart(entity, &kind, place);
        }
        let name = entity.file_name();
        let is_message = matches!(kind.mimetype.as_str(), "message/rfc822" | "message/global");
        let is_text = kind.mimetype.starts_with("text/") || kind.mimetype.starts_with("message/");
        if (name.is_some() || !is_text) && self.attachments.len() < MAX_ITEMS {
            let name = name.as_deref().unwrap_or_default();
            // A long name keeps its end, which says what kind of file it is.
            let tail = name.ceil_char_boundary(name.len().saturating_sub(MAX_ITEM_BYTES));
            self.attachments.push(&kind.mimetype, &name[tail..], MAX_ITEM_BYTES);
        }
        let named = |endings: &[&str]| {
            let ending = name.as_deref().and_then(|name| name.rsplit('.').next());
            ending.is_some_and(|ending| endings.iter().any(|e| ending.eq_ignore_ascii_case(e)))
        };
        if is_message || named(&["eml"]) {
            self.read_attached(entity, place);
        } else if kind.mimetype == "text/calendar" || named(&["ics"]) {
            let bytes = self.decoded(entity);
            self.read_calendar(&decode::charset(&kind.charset, &bytes));
        } else if kind.mimetype == "text/html" || named(&["htm", "html", "shtml", "svg"]) {
            let bytes = self.decoded(entity);
            html::read(&decode::charset(&kind.charset, &bytes), self);
        } else if is_text {
            let bytes = self.decoded(entity);
            self.read_plain(&decode::charset(&kind.charset, &bytes), place);
        } else {
            // Clients go by what a file holds, and not by its type or name.
            self.read_picture(entity.transfer(), entity.body);
        }
    }

    /// Reads a file if it is a picture. Its codes' links are kept however many others there are.
    pub fn read_picture(&mut self, transfer: Transfer, encoded: &[u8]) {
        for code in self.gallery.add(transfer, encoded) {
            // A phone's camera also opens a bare host name.
            let link = links_in(&code).next().map(Cow::Borrowed).or_else(|| {
                let host = code.split(['/', '?']).next()?.to_ascii_lowercase();
                let is_host =
                    host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
                (is_host && mailweir_domain::known_domain(&host).is_some())
                    .then(|| format!("//{code}").into())
            });
            if let Some(link) = link {
                self.links.push(&link, "", MAX_ITEM_BYTES);
            }
        }
    }

    fn read_multipart(&mut self, entity: &Entity<'_>, kind: &ParsedContentType, place: Place) {
        let most = self.parts_left + 1;
        let split = |boundary: &str| entity::parts(entity.body, boundary, most);
        let mut parts = kind.params.get("boundary").map(|b| split(b)).unwrap_or_default();
        if parts.is_empty() {
            self.note(Oddity::MissingBoundary);
            parts = entity::apparent_boundary(entity.body).map(split).unwrap_or_default();
        }
        if parts.is_empty() {
            let bytes = self.decoded(entity);
            let text = decode::charset(&kind.charset, &bytes);
            return match html::looks_like(&text) {
                true => html::read(&text, self),
                false => self.read_plain(&text, place),
            };
        }
        let in_digest = kind.mimetype == "multipart/digest";
        let mut inner = Place { depth: place.depth + 1, in_digest, ..place };
        // The richest alternative comes last, and is the one shown (RFC 2046, 5.1.4).
        let alternatives = kind.mimetype == "multipart/alternative";
        if alternatives {
            parts.reverse();
        }
        let shown = self.text.as_bytes().trim_ascii_end().len();
        for part in parts {
            let part = Entity::split(part);
            self.read_entity(&part, part.content_type(), inner);
            inner.superseded |= alternatives && self.text.as_bytes().trim_ascii_end().len() > shown;
        }
    }

    fn read_attached(&mut self, entity: &Entity<'_>, place: Place) {
        // Only an encoded message is copied, and then it counts against the limit.
        let bytes = match entity.transfer() {
            Transfer::Plain => Cow::Borrowed(entity.body),
            _ => self.decoded(entity),
        };
        let attached = Entity::split(super::file::skip_preamble(&bytes));
        for name in ["from", "subject"] {
            self.text.push(attached.value(name).as_bytes());
            self.text.push(b"\n");
        }
        let inner = Place { depth: place.depth + 1, in_digest: false, ..place };
        self.read_entity(&attached, attached.content_type(), inner);
    }

    fn decoded<'a>(&mut self, entity: &Entity<'a>) -> Cow<'a, [u8]> {
        let bytes = entity.transfer().undo(entity.body, self.decoded_left);
        self.decoded_left -= bytes.len();
        if self.decoded_left == 0 {
            self.note(Oddity::PastLimit);
        }
        bytes
    }

    fn read_plain(&mut self, text: &str, place: Place) {
        let (text, links) =
            if place.superseded { (text.into(), Vec::new()) } else { self.restore_links(text) };
        let target = if place.superseded { &mut self.alternative } else { &mut self.text };
        target.push(text.as_bytes());
        target.push(b"\n");
        self.add_links(&links);
    }

    /// A plain text with the links that its sender wrote in place of rewritten ones, and those links.
    fn restore_links<'a>(&mut self, text: &'a str) -> (Cow<'a, str>, Vec<Cow<'a, str>>) {
        let start = &text[..text.floor_char_boundary(2 * MAX_TEXT_BYTES)];
        let (mut restored, mut copied, mut links) = (String::new(), 0, Vec::new());
        for found in LinkFinder::new().kinds(&[LinkKind::Url]).links(start).take(MAX_ITEMS) {
            let link = self.original_link(found.as_str());
            if let Cow::Owned(original) = &link {
                restored.extend([&text[copied..found.start()], original]);
                copied = found.end();
            }
            links.push(link);
        }
        (if copied == 0 { text.into() } else { (restored + &text[copied..]).into() }, links)
    }

    /// The link as its sender wrote it.
    pub fn original_link<'a>(&mut self, link: &'a str) -> Cow<'a, str> {
        let original = protected_link::original(link);
        self.had_rewritten_links |= original.is_some();
        original.map_or(link.into(), Cow::Owned)
    }

    fn add_links(&mut self, links: &[Cow<'_, str>]) {
        for link in links.iter().take(MAX_ITEMS.saturating_sub(self.links.len())) {
            self.links.push(link, "", MAX_ITEM_BYTES);
        }
    }

    /// Keeps the properties that a person reads (RFC 5545, 3.1 and 3.3.11).
    fn read_calendar(&mut self, text: &str) {
        const SHOWN: [&str; 5] = ["SUMMARY", "DESCRIPTION", "LOCATION", "ORGANIZER", "URL"];
        let unfolded = text.replace('\r', "").replace("\n ", "").replace("\n\t", "");
        for (property, value) in unfolded.lines().filter_map(|line| line.split_once(':')) {
            let name = property.split(';').next().unwrap_or_default();
            if SHOWN.iter().any(|shown| name.eq_ignore_ascii_case(shown)) {
                let value = value.replace("\\n", "\n").replace('\\', "") + "\n";
                let (value, links) = self.restore_links(&value);
                self.calendar.push(value.as_bytes());
                self.add_links(&links);
            }
        }
    }

    /// Adds the word made of these pieces to the markup, unless it is there.
    pub fn mark(&mut self, pieces: &[&[u8]]) {
        const MAX_WORD_BYTES: usize = 48;
        if self.markup.is_full() {
            return;
        }
        let mut word = [b' '; MAX_WORD_BYTES + 1];
        let mut length = 0;
        for &byte in pieces.iter().flat_map(|piece| piece.iter()) {
            if length == MAX_WORD_BYTES {
                break;
            }
            word[length] = byte.to_ascii_lowercase();
            length += usize::from(byte.is_ascii_graphic());
        }
        word[length] = b' ';
        if self.is_first(&word[..length]) {
            self.markup.push(&word[..=length]);
        }
    }

    /// Whether the markup has room, and has not met this value before.
    pub fn is_first(&mut self, value: impl std::hash::Hash) -> bool {
        use std::hash::BuildHasher;
        !self.markup.is_full() && {
            let hash = self.marked.hasher().hash_one(value);
            self.marked.insert(hash)
        }
    }

    /// Makes room for a page's markup at once, since growing step by step costs more than filling it.
    pub fn expect_markup(&mut self, html_bytes: usize) {
        self.marked.reserve((html_bytes / 32).min(800));
    }

    pub fn note(&mut self, oddity: Oddity) {
        if !self.oddities.contains(&oddity) {
            self.oddities.push(oddity);
        }
    }

    pub fn into_message(self, headers: Pairs) -> Message {
        Message {
            headers,
            text: self.text.finish(),
            hidden: self.hidden.finish(),
            alternative: self.alternative.finish(),
            calendar: self.calendar.finish(),
            links: self.links,
            images: self.images,
            markup: self.markup.finish(),
            attachments: self.attachments,
            pictures: self.gallery.pictures,
            oddities: self.oddities,
            identity: Default::default(),
            had_rewritten_links: self.had_rewritten_links,
        }
    }
}
