//! Turns a rendered page into visible text, hidden text, links and pictures.

use mailweir_html::{Document, Element, Event, Layout, Sight, Syntax, Tag};

use super::addresses::{self, Reference};
use super::{Findings, scripts};
use crate::Oddity;
use crate::body::Body;
use crate::limits::{MAX_ITEM_BYTES, MAX_ITEMS};
use crate::link::{self, Base};
use crate::text::{END_OF_OVERRIDE, RIGHT_TO_LEFT_OVERRIDE, Text, has_override, in_reading_order};

/// A longer tag's address is read only the first time that the tag comes.
const MAX_REPEATED_TAG_BYTES: usize = 2 << 10;

/// Later text of a link is dropped. An address that a gateway has rewritten fits.
const MAX_ANCHOR_BYTES: usize = 1 << 10;

/// The state of a page as it is read from top to bottom.
pub(super) struct Page<'a> {
    body: &'a mut Body,
    base: Base,
    is_attached: bool,
    depth: usize,
    anchor: Option<Anchor<'a>>,
    anchor_text: Text,
    /// The addresses of links that the reader cannot see. They count last.
    unseen_links: Vec<&'a str>,
    /// The base64 of the pictures that the page itself holds.
    pictures: Vec<String>,
    /// Where the page's text starts, and where its last line does.
    text_start: usize,
    line_start: usize,
    /// Whether that line holds characters that are shown from right to left.
    has_override: bool,
    /// Whether a comment or an inline tag came since the last text.
    after_markup: bool,
    /// The text of links that shows an address. It is no second link.
    shown_addresses: Vec<String>,
    /// The tags whose addresses and scripts have been read. A misnested tag is repeated many times.
    has_read: Vec<bool>,
    findings: Findings,
}

/// The latest link. It is added when the next one starts, since a tag that was left open carries it on.
struct Anchor<'a> {
    address: &'a str,
    /// The depth of its element, while that is open.
    depth: Option<usize>,
}

impl<'a> Page<'a> {
    pub fn new(document: &'a Document, syntax: Syntax, body: &'a mut Body) -> Self {
        let base =
            document.tags().find_map(|tag| (tag.name() == "base").then(|| tag.get("href"))?);
        let text_start = body.text.as_bytes().len();
        Self {
            body,
            base: base.map(Base::new).unwrap_or_default(),
            is_attached: syntax == Syntax::HtmlOrXml,
            depth: 0,
            anchor: None,
            anchor_text: Text::new(MAX_ANCHOR_BYTES),
            unseen_links: Vec::new(),
            pictures: Vec::new(),
            text_start,
            line_start: text_start,
            has_override: false,
            after_markup: false,
            shown_addresses: Vec::new(),
            has_read: vec![false; document.tags().len()],
            findings: Findings::default(),
        }
    }

    #[inline]
    pub fn on(&mut self, event: Event<'a, '_>) {
        match event {
            Event::Open(element, layout) => self.on_open(element, layout),
            Event::Close(layout) => self.on_close(layout),
            Event::Text(text, sight) => self.on_text(text, sight),
            Event::Comment => {
                self.after_markup = true;
                self.body.mark(&[b"<!--"]);
            }
        }
    }

    /// Returns what else the page holds, and the base64 of its pictures.
    pub fn finish(mut self) -> (Findings, Vec<String>) {
        self.end_line();
        self.add_anchor();
        let text = self.body.text.since(self.text_start).into_owned();
        for found in link::bare_links(&text).into_iter().map(|found| &text[found]) {
            let start = &found[..found.floor_char_boundary(MAX_ITEM_BYTES / 2)];
            if !self.shown_addresses.iter().any(|shown| shown.contains(start)) {
                self.body.add_link(found, "");
            }
        }
        for address in self.unseen_links {
            self.body.links.add(address, &self.base, "");
        }
        (self.findings, self.pictures)
    }

    fn on_text(&mut self, text: &str, sight: Sight) {
        match sight {
            Sight::Seen => {
                self.has_override |= has_override(text);
                self.show(text);
            }
            Sight::Reversed => {
                self.has_override = true;
                [RIGHT_TO_LEFT_OVERRIDE, text, END_OF_OVERRIDE]
                    .iter()
                    .for_each(|text| self.show(text));
            }
            Sight::Blank | Sight::Gone => {
                self.body.hidden.push(text.as_bytes());
                self.body.hidden.end_word();
                if sight == Sight::Blank {
                    self.show(" ");
                }
            }
        }
    }

    fn show(&mut self, text: &str) {
        let letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_lowercase);
        if self.after_markup
            && letter(text.as_bytes().first())
            && letter(self.body.text.as_bytes().last())
        {
            self.body.note(Oddity::SplitWord);
        }
        self.after_markup = false;
        self.body.text.push(text.as_bytes());
        if self.anchor.as_ref().is_some_and(|anchor| anchor.depth.is_some()) {
            self.anchor_text.push(text.as_bytes());
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.has_override) {
            // In HTML, a line end of the source ends no override.
            let line = self.body.text.since(self.line_start).replace('\n', " ");
            self.body.text.truncate(self.line_start);
            self.body.text.push(in_reading_order(&line).as_bytes());
        }
        self.body.text.end_line();
        self.line_start = self.body.text.as_bytes().len();
        if self.anchor.is_some() {
            self.anchor_text.end_line();
        }
    }

    fn separate(&mut self, layout: Layout) {
        self.after_markup = !layout.parts_words;
        if layout.parts_words {
            self.end_line();
        }
    }

    fn on_open(&mut self, element: Element<'a>, layout: Layout) {
        self.separate(layout);
        self.depth += 1;
        let tag = element.tag();
        let is_known = std::mem::replace(&mut self.has_read[element.tag_number()], true);
        if tag.name() == "script" {
            self.on_script(element);
        }
        if !is_known {
            self.look_for_code(tag);
        } else if tag.length() > MAX_REPEATED_TAG_BYTES {
            return;
        }
        match addresses::reference(tag) {
            None | Some(Reference::Anchor("") | Reference::Destination("")) => {}
            Some(Reference::Picture(address)) => self.on_picture(address, tag, is_known),
            Some(Reference::Destination(address)) => self.body.links.add(address, &self.base, ""),
            Some(Reference::Anchor(address)) if layout.is_out_of_sight => {
                self.unseen_links.extend((!is_known).then_some(address));
            }
            Some(Reference::Anchor(address)) => {
                let is_same = |anchor: &Anchor<'_>| anchor.address == address;
                if !(element.is_repeat() && self.anchor.as_ref().is_some_and(is_same)) {
                    self.add_anchor();
                }
                self.anchor = Some(Anchor { address, depth: Some(self.depth) });
            }
        }
    }

    fn on_close(&mut self, layout: Layout) {
        if let Some(anchor) = &mut self.anchor {
            anchor.depth.take_if(|depth| *depth == self.depth);
        }
        self.depth -= 1;
        self.separate(layout);
    }

    fn add_anchor(&mut self) {
        let Some(Anchor { address, .. }) = self.anchor.take() else { return };
        self.anchor_text.join_lines();
        let text = self.anchor_text.since(0);
        let text = in_reading_order(text.trim_ascii_end());
        // Where the text is the address itself, a gateway rewrites both.
        let original = link::original(&text);
        self.body.links.add(address, &self.base, original.as_deref().unwrap_or(&text));
        if text.contains('.') && self.shown_addresses.len() < 2 * MAX_ITEMS {
            self.shown_addresses.push(text.into_owned());
        }
        self.anchor_text.truncate(0);
    }

    fn on_picture(&mut self, address: &str, tag: Tag<'_>, is_known: bool) {
        let description = tag.get("alt").unwrap_or_default().trim_ascii();
        if self.body.images.targets.len() < MAX_ITEMS {
            self.body.images.add(address, &self.base, description);
        }
        // In an attached page, all base64 is decoded.
        if !is_known && !self.is_attached {
            self.pictures.extend(addresses::data_of(address).map(str::to_owned));
        }
    }

    fn on_script(&mut self, script: Element<'_>) {
        // Newsletters describe themselves in JSON, which nothing runs.
        if !script.tag().get("type").is_some_and(|kind| kind.trim_ascii().ends_with("json"))
            || self.is_attached
        {
            self.read_script(script.text());
        }
    }

    /// Looks for scripts in a tag's attributes, for a page in a frame's, and for a password field.
    fn look_for_code(&mut self, tag: Tag<'_>) {
        for (name, value) in tag.attributes() {
            let starts_with = |start: &str| {
                value
                    .trim_ascii_start()
                    .get(..start.len())
                    .is_some_and(|s| s.eq_ignore_ascii_case(start))
            };
            match name {
                "href" | "action" | "src" if starts_with("javascript:") => self.read_script(value),
                "srcdoc" => self.findings.embedded_files.push(scripts::as_page(value)),
                "type" if tag.name() == "input" => {
                    self.findings.asks_for_password |= starts_with("password")
                }
                _ if name.starts_with("on") => self.read_script(value),
                _ => {}
            }
        }
    }

    fn read_script(&mut self, script: &str) {
        self.findings.has_script = true;
        scripts::read(
            script,
            self.body,
            self.is_attached.then_some(&mut self.findings.embedded_files),
        );
    }
}
