//! Reads one attached file and the files inside it, each by what it turns out to be.

use std::mem::take;

use mailweir_documents::{
    self as documents, Allowance, Bitmap, Finding, Kind, Name, Sink, links_in_code,
};
use mailweir_domain::{host_of, registered_domain};

use super::{AttachedFile, Label, saved_message};
use crate::body::Body;
use crate::decode::{self, Transfer};
use crate::limits::*;
use crate::{Message, Oddity, Pairs, armour, html};

/// The work of telling a file's kind and setting out to read it.
const FILE_WORK: usize = 4 << 10;
/// The work that a byte of HTML takes.
const PAGE_WORK_PER_BYTE: usize = 8;
/// The rest of a longer text or script is not read.
const MAX_PLAIN_BYTES: usize = 64 << 10;
/// Later members and domains are not kept. What is found in them is.
const MAX_NAMES: usize = 20;

pub(super) struct Reader<'a> {
    pub allowance: &'a Allowance,
    pub body: Body,
    findings: Vec<Finding>,
    members: Pairs,
    /// The text of the files that have been read to their ends, which is shared out at the end.
    texts: Vec<String>,
    /// The size of the outermost file, which stays in memory.
    size: usize,
    depth: usize,
    /// The name of the file that is being read. A compressed file passes it on to its content.
    name: String,
    kind: Kind,
}

impl<'a> Reader<'a> {
    pub fn new(allowance: &'a Allowance, size: usize) -> Self {
        let (body, findings, members, texts, name) = Default::default();
        Self {
            allowance,
            body,
            findings,
            members,
            texts,
            size,
            depth: 0,
            name,
            kind: Kind::Unknown,
        }
    }

    /// Reads a file whose first bytes show this kind. Returns its exact kind.
    pub fn read(&mut self, label: Label<'_>, kind: Kind, bytes: &[u8]) -> Kind {
        let name = Name::new(label.name);
        let outer_name = std::mem::replace(&mut self.name, name.as_str().into());
        let outer_kind = std::mem::replace(&mut self.kind, kind);
        let is_script = kind.runs() || name.claim().is_some_and(Kind::runs);
        let mut exact = kind;
        match kind {
            Kind::Picture => self.picture(bytes),
            Kind::Message => saved_message::read(self, bytes),
            Kind::Html | Kind::Svg => self.read_page(label.charset, bytes),
            Kind::Text | Kind::Xml if label.is_page() => {}
            Kind::Text | Kind::Script | Kind::Shortcut if is_script => {
                self.read_script(label, bytes)
            }
            Kind::Text => self.text(&armour::removed(&self.decoded(label, bytes))),
            Kind::Calendar => self.read_calendar(label, bytes),
            _ => exact = documents::read(kind, bytes, self.allowance, self),
        }
        if label.is_page() && matches!(kind, Kind::Text | Kind::Xml) {
            exact = Kind::Html;
        }
        // A file can be valid in two formats, and then its name picks the viewer.
        if label.is_page() && !matches!(kind, Kind::Html | Kind::Svg | Kind::Empty) {
            self.read_page(label.charset, bytes);
        }
        self.judge(name, Some(exact));
        (self.name, self.kind) = (outer_name, outer_kind);
        exact
    }

    fn judge(&mut self, name: Name<'_>, kind: Option<Kind>) {
        if kind.is_some_and(Kind::runs) || name.claim().is_some_and(Kind::runs) {
            self.note(Finding::Program);
        }
        if name.belies(kind) {
            self.note(Finding::MisleadingName);
        }
    }

    fn decoded(&self, label: Label<'_>, bytes: &[u8]) -> String {
        let start = &bytes[..bytes.len().min(MAX_PLAIN_BYTES)];
        let text = || decode::charset(label.charset, whole_characters(start)).into_owned();
        self.allowance.spend(start.len()).map(|()| text()).unwrap_or_default()
    }

    /// A script's words are not for a reader, but its links say where it leads.
    fn read_script(&mut self, label: Label<'_>, bytes: &[u8]) {
        // A shortcut has its command in UTF-16.
        let code = self.decoded(label, bytes).replace('\0', "");
        links_in_code(&code).for_each(|link| self.link(link));
    }

    pub fn read_page(&mut self, charset: &str, bytes: &[u8]) {
        let bytes = self.affordable_markup(bytes);
        let found = html::read_attachment(&decode::charset(charset, bytes), &mut self.body);
        for (holds, finding) in
            [(found.asks_for_password, Finding::PasswordForm), (found.has_script, Finding::Script)]
        {
            if holds {
                self.note(finding);
            }
        }
        self.read_embedded(&found.embedded_files);
    }

    fn read_calendar(&mut self, label: Label<'_>, bytes: &[u8]) {
        let bytes = self.affordable_markup(bytes);
        let files = self.body.read_calendar(&decode::charset(label.charset, bytes));
        self.read_embedded(&files);
    }

    /// As much of a file that may hold HTML as there is work and memory for.
    fn affordable_markup<'b>(&mut self, bytes: &'b [u8]) -> &'b [u8] {
        let most = (self.allowance.work() / (2 * PAGE_WORK_PER_BYTE))
            .min(self.free_memory() / html::MEMORY_PER_BYTE)
            .min(MAX_DECODED_BYTES);
        self.allowance.within(bytes.len() <= most);
        let bytes = whole_characters(&bytes[..bytes.len().min(most)]);
        self.allowance.spend(PAGE_WORK_PER_BYTE * bytes.len());
        self.offer_memory_to_pictures(4 * bytes.len());
        bytes
    }

    fn read_embedded(&mut self, files: &[Vec<u8>]) {
        self.allowance.part(|| {
            self.allowance.hold(files.iter().map(Vec::len).sum())?;
            for file in files {
                self.allowance.part(|| self.nested(Label::default(), file));
            }
            Some(())
        });
    }

    /// Reads a file inside the one that is being read. Returns its kind, unless a limit forbids.
    pub fn nested(&mut self, label: Label<'_>, bytes: &[u8]) -> Option<Kind> {
        self.allowance.spend(FILE_WORK + bytes.len() / 16)?;
        let kind = Kind::of(bytes);
        if self.allowance.within(self.depth < MAX_FILE_DEPTH).is_none() {
            self.judge(Name::new(label.name), Some(kind));
            return Some(kind);
        }
        self.depth += 1;
        let kind = self.read(label, kind, bytes);
        self.depth -= 1;
        self.set_text_aside();
        Some(kind)
    }

    /// Keeps the text so far apart, so that a long file leaves room for the next.
    fn set_text_aside(&mut self) {
        if !self.body.text.as_bytes().is_empty() && self.texts.len() < MAX_NAMES {
            let fresh = crate::text::Text::new(MAX_TEXT_BYTES);
            self.texts.push(std::mem::replace(&mut self.body.text, fresh).finish());
        }
    }

    /// Pictures get the memory that the files around them leave.
    fn offer_memory_to_pictures(&mut self, also_held: usize) {
        self.body.picture_reader.enter_file(self.free_memory().saturating_sub(also_held));
    }

    /// What the files that are open leave of the reservation.
    fn free_memory(&self) -> usize {
        (budget::MAX_PART_BYTES + self.allowance.memory())
            .saturating_sub(self.size + MAX_UNPACKED_BYTES)
    }

    /// What is kept of the file, and a message that has its links and their redirectors.
    pub fn finish(mut self, hash: u64, kind: Kind) -> (AttachedFile, Message) {
        let mut read = take(&mut self.body).into_message(Pairs::default());
        if self.allowance.was_exceeded() || read.oddities.contains(&Oddity::PastLimit) {
            self.note(Finding::PastLimit);
        }
        if read.hidden.contains(char::is_alphabetic) {
            self.note(Finding::HiddenText);
        }
        self.findings.sort_unstable();
        self.texts.extend([take(&mut read.text), take(&mut read.calendar)]);
        self.texts.retain(|text| !text.is_empty());
        let line_ends = self.texts.len();
        super::share(self.texts.iter_mut().collect(), MAX_FILE_TEXT_BYTES - line_ends);
        let mut domains = Vec::new();
        let targets = read.links.iter().chain(read.images.iter());
        let hosts = targets.filter_map(|(link, _)| Some(host_of(link)?.0));
        for host in hosts.chain(read.redirectors.iter().map(String::as_str)) {
            let domain = registered_domain(&host.to_lowercase()).to_owned();
            if domains.len() < MAX_NAMES && !domains.contains(&domain) {
                domains.push(domain);
            }
        }
        let Self { findings, members, texts, .. } = self;
        let (kind, text, markup) = (kind.label().into(), texts.join("\n"), take(&mut read.markup));
        (AttachedFile { hash, kind, findings, text, members, markup, domains }, read)
    }
}

/// Drops a character of UTF-8 that a cut has broken, since the rest would not be taken for UTF-8 then.
fn whole_characters(bytes: &[u8]) -> &[u8] {
    match simdutf8::compat::from_utf8(bytes) {
        Err(fault) if fault.error_len().is_none() && fault.valid_up_to() > 1024 => {
            &bytes[..fault.valid_up_to()]
        }
        _ => bytes,
    }
}

impl Sink for Reader<'_> {
    fn text(&mut self, text: &str) {
        let text = &text[..text.floor_char_boundary(MAX_PLAIN_BYTES)];
        self.body.read_plain(text, false);
    }

    fn link(&mut self, address: &str) {
        if self.allowance.spend(64 + address.len()).is_some() {
            self.body.add_link(address, "");
        }
    }

    fn note(&mut self, finding: Finding) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    fn file(&mut self, name: &str, bytes: Option<&[u8]>) {
        let is_compressed = matches!(self.kind, Kind::Gzip | Kind::Bzip2);
        let name = if name.is_empty() && is_compressed {
            Name::new(&self.name).stem()
        } else {
            Name::new(name)
        };
        let name = &*super::end_of(name.as_str()).to_owned();
        let kind = bytes.and_then(|bytes| self.nested(Label { name, ..Label::default() }, bytes));
        if kind.is_none() {
            self.judge(Name::new(name), None);
        }
        if self.members.len() < MAX_NAMES {
            self.members.push(kind.map_or("", Kind::label), name, MAX_ITEM_BYTES);
        }
    }

    fn page(&mut self, html: &[u8]) {
        if self.allowance.spend(FILE_WORK).is_some() {
            self.read_page("", html);
        }
    }

    fn picture(&mut self, file: &[u8]) {
        if self.allowance.spend(FILE_WORK + file.len() / 16).is_some() {
            self.offer_memory_to_pictures(0);
            self.body.read_picture(Transfer::Plain, file);
        }
    }

    fn bitmap(&mut self, bitmap: Bitmap) {
        self.offer_memory_to_pictures(0);
        let codes = self.body.picture_reader.add_bitmap(bitmap);
        self.body.add_codes(codes);
    }
}
