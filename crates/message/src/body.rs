//! Collects the text, links, markup and pictures of a message while its parts are parsed.

use foldhash::HashSet;

use super::decode::Transfer;
use super::limits::*;
use super::link::{self, Base, LinkList};
use super::picture::PictureReader;
use super::text::{Text, in_reading_order};
use super::{Message, Oddity, Pairs};

/// What has been collected from the parts so far.
pub(super) struct Body {
    pub text: Text,
    pub hidden: Text,
    pub links: LinkList,
    pub images: LinkList,
    alternative: Text,
    pub calendar: Text,
    markup: Text,
    marked: HashSet<u64>,
    pub attachments: Pairs,
    pub picture_reader: PictureReader,
    oddities: Vec<Oddity>,
}

impl Default for Body {
    fn default() -> Self {
        Self {
            text: Text::new(MAX_TEXT_BYTES),
            hidden: Text::new(MAX_SECONDARY_TEXT_BYTES),
            links: LinkList::default(),
            images: LinkList::default(),
            alternative: Text::new(MAX_SECONDARY_TEXT_BYTES),
            calendar: Text::new(MAX_SECONDARY_TEXT_BYTES),
            markup: Text::new(MAX_SECONDARY_TEXT_BYTES),
            marked: HashSet::default(),
            attachments: Pairs::default(),
            picture_reader: PictureReader::default(),
            oddities: Vec::new(),
        }
    }
}

impl Body {
    /// Reads a file if it is a picture. The links in its QR codes are exempt from the limit on links.
    pub fn read_picture(&mut self, transfer: Transfer, encoded: &[u8]) {
        let codes = self.picture_reader.add(transfer, encoded);
        self.add_codes(codes);
    }

    /// Adds the links that these QR codes hold.
    pub fn add_codes(&mut self, codes: Vec<String>) {
        for code in codes {
            // A phone's camera also opens a bare host name.
            let is_host = || {
                let host = code.split(['/', '?']).next().unwrap_or_default().to_ascii_lowercase();
                host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
                    && mailweir_domain::known_domain(&host).is_some()
            };
            match link::bare_links(&code).into_iter().next() {
                Some(found) => self.links.add_exempt(&code[found]),
                None if is_host() => self.links.add_exempt(&code),
                None => {}
            }
        }
    }

    /// Adds a link, under the address at which it ends.
    pub fn add_link(&mut self, address: &str, text: &str) {
        self.links.add(address, &Base::default(), text);
    }

    /// Adds a plain-text part. It is `superseded` if a richer alternative to it has been read.
    pub fn read_plain(&mut self, text: &str, superseded: bool) {
        if superseded {
            self.alternative.push(text.as_bytes());
            return self.alternative.end_line();
        }
        let (start, rest) = text.split_at(text.floor_char_boundary(2 * MAX_TEXT_BYTES));
        let (start, mut copied) = (in_reading_order(start), 0);
        for found in link::bare_links(&start) {
            self.add_link(&start[found.clone()], "");
            // A gateway's rewriting is undone in the text too.
            if let Some(original) = link::original(&start[found.clone()]) {
                self.text.push(start[copied..found.start].as_bytes());
                self.text.push(original.as_bytes());
                copied = found.end;
            }
        }
        self.text.push(start[copied..].as_bytes());
        self.text.push(rest.as_bytes());
        self.text.end_line();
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

    pub fn has_room_for_markup(&self) -> bool {
        !self.markup.is_full()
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
            returned_id: None,
            headers,
            text: self.text.finish(),
            hidden: self.hidden.finish(),
            alternative: self.alternative.finish(),
            calendar: self.calendar.finish(),
            links: self.links.targets,
            images: self.images.targets,
            markup: self.markup.finish(),
            attachments: self.attachments,
            contents: Default::default(),
            pictures: self.picture_reader.finish(),
            oddities: self.oddities,
            identity: Default::default(),
            had_rewritten_links: self.links.had_rewritten,
            redirectors: [self.links.redirectors, self.images.redirectors].concat(),
        }
    }
}
