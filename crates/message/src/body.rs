//! Collects the text, links, markup and pictures of a message while its parts are parsed.

use std::borrow::Cow;

use foldhash::HashSet;
use linkify::{LinkFinder, LinkKind};

use super::decode::Transfer;
use super::limits::*;
use super::picture::PictureReader;
use super::text::Text;
use super::{Message, Oddity, Pairs, protected_link};

/// What has been collected from the parts so far.
pub(super) struct Body {
    pub text: Text,
    pub hidden: Text,
    pub links: Pairs,
    pub images: Pairs,
    alternative: Text,
    calendar: Text,
    markup: Text,
    marked: HashSet<u64>,
    pub attachments: Pairs,
    picture_reader: PictureReader,
    oddities: Vec<Oddity>,
    had_rewritten_links: bool,
}

impl Default for Body {
    fn default() -> Self {
        Self {
            text: Text::new(MAX_TEXT_BYTES),
            hidden: Text::new(MAX_SECONDARY_TEXT_BYTES),
            links: Pairs::default(),
            images: Pairs::default(),
            alternative: Text::new(MAX_SECONDARY_TEXT_BYTES),
            calendar: Text::new(MAX_SECONDARY_TEXT_BYTES),
            markup: Text::new(MAX_SECONDARY_TEXT_BYTES),
            marked: HashSet::default(),
            attachments: Pairs::default(),
            picture_reader: PictureReader::default(),
            oddities: Vec::new(),
            had_rewritten_links: false,
        }
    }
}

fn links_in(text: &str) -> impl Iterator<Item = &str> {
    LinkFinder::new().kinds(&[LinkKind::Url]).links(text).map(|link| link.as_str())
}

impl Body {
    /// Reads a file if it is a picture. The links in its QR codes are exempt from the limit on links.
    pub fn read_picture(&mut self, transfer: Transfer, encoded: &[u8]) {
        for code in self.picture_reader.add(transfer, encoded) {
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

    /// Adds a plain-text part. It is `superseded` if a richer alternative to it has been read.
    pub fn read_plain(&mut self, text: &str, superseded: bool) {
        let (text, links) =
            if superseded { (text.into(), Vec::new()) } else { self.restore_links(text) };
        let target = if superseded { &mut self.alternative } else { &mut self.text };
        target.push(text.as_bytes());
        target.push(b"\n");
        self.add_links(&links);
    }

    /// Undoes a gateway's rewriting of the links in a plain text. Returns the text and its links.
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
    pub fn read_calendar(&mut self, text: &str) {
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

    /// Whether this value is new, and the markup is not full yet. The value is then remembered.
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
            pictures: self.picture_reader.pictures,
            oddities: self.oddities,
            identity: Default::default(),
            had_rewritten_links: self.had_rewritten_links,
        }
    }
}
