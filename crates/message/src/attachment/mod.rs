//! Reads the files that are attached to a message, each by its content and not by its name or type.
//!
//! What they hold is kept apart from the body, so that the body can also be judged without them.
//! `docs/attachments.md` has the formats, the limits and the figures.

mod reader;
mod saved_message;

use mailweir_documents::{Allowance, Finding, Kind, Name};
use serde::{Deserialize, Serialize};

use self::reader::Reader;
use super::body::Body;
use super::entity::Entity;
use super::limits::*;
use super::picture::PictureReader;
use super::{Digest, Message, Oddity, Pairs};

/// A file of text or of an unknown kind is no costly work up to this size.
const MAX_CHEAP_BYTES: usize = 64 << 10;
/// A longer text says something of its own, and is no mere cover note.
const MAX_COVER_NOTE_BYTES: usize = 400;

/// What is kept of the files that are attached to a message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    /// Each file. A picture or an invitation is among them only if its name or type says otherwise.
    pub files: Vec<AttachedFile>,
    /// How many of the message's links are from these files. They are its last ones.
    links: usize,
    /// The same for its pictures,
    pictures: usize,
    /// and for its redirectors.
    redirectors: usize,
}

/// What is kept of one attached file, and of all the files inside it.
///
/// Lessons store this by the names of its fields, so a new field needs `#[serde(default)]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttachedFile {
    /// A hash of its bytes.
    pub hash: u64,
    /// What it is, such as `PDF`.
    pub kind: String,
    /// What is true of it or of a file inside it, in order.
    pub findings: Vec<Finding>,
    /// What a viewer shows of it and of the files inside it.
    pub text: String,
    /// The kind and the name of each file inside it. The kind is empty if the file was only listed.
    pub members: Pairs,
    /// The tags and styles of its pages, separated by spaces.
    pub markup: String,
    /// The distinct registered domains that its links and linked pictures lead to or pass.
    pub domains: Vec<String>,
}

impl Message {
    /// The message as it would be without the files in its [`Contents`].
    pub fn without_files(&self) -> Self {
        let mut message = self.clone();
        let Contents { links, pictures, redirectors, .. } = std::mem::take(&mut message.contents);
        message.links.truncate(self.links.len().saturating_sub(links));
        message.pictures.truncate(self.pictures.len().saturating_sub(pictures));
        message.redirectors.truncate(self.redirectors.len().saturating_sub(redirectors));
        message.attachments = Pairs::default();
        message
    }

    /// The message without its text, if that is short and the files have something to say.
    pub fn without_cover_note(&self) -> Option<Self> {
        let Contents { files, links, pictures, .. } = &self.contents;
        let files_speak = links + pictures > 0 || files.iter().any(|file| !file.text.is_empty());
        let is_cover_note = files_speak && (1..=MAX_COVER_NOTE_BYTES).contains(&self.text.len());
        is_cover_note.then(|| Self {
            text: String::new(),
            alternative: String::new(),
            ..self.clone()
        })
    }
}

/// The files of a message so far, and what is left of its limits.
pub(super) struct Files {
    files: Vec<AttachedFile>,
    /// Each file's links.
    links: Vec<Pairs>,
    /// The hosts that those links pass on the way.
    redirectors: Vec<String>,
    shared_work: usize,
}

/// What a message says of a file.
#[derive(Clone, Copy, Default)]
pub(super) struct Label<'a> {
    pub name: &'a str,
    pub mime_type: &'a str,
    pub charset: &'a str,
}

impl Label<'_> {
    /// Whether a client would hand the file to a browser, which shows any bytes as a page.
    fn is_page(&self) -> bool {
        matches!(self.mime_type, "text/html" | "application/xhtml+xml" | "image/svg+xml")
            || matches!(Name::new(self.name).claim(), Some(Kind::Html | Kind::Svg))
    }
}

impl Default for Files {
    fn default() -> Self {
        Self {
            files: Vec::new(),
            links: Vec::new(),
            redirectors: Vec::new(),
            shared_work: SHARED_FILE_WORK,
        }
    }
}

impl Files {
    /// Reads a part that a client offers as a file. Its pictures join those of `body`.
    pub fn read(&mut self, entity: &Entity<'_>, label: Label<'_>, body: &mut Body) {
        let (transfer, encoded) = (entity.transfer(), entity.body);
        let start = transfer.undo(encoded.trim_ascii_start(), 64);
        let is_honest_picture = Kind::by_signature(&start) == Some(Kind::Picture)
            && !label.is_page()
            && Name::new(label.name).claim().is_none_or(|claim| claim == Kind::Picture)
            && !Name::new(label.name).belies(None);
        if is_honest_picture {
            return body.read_picture(transfer, encoded);
        }
        let memory =
            (encoded.len() > MAX_CHEAP_BYTES).then(|| budget::reserve(budget::MAX_PART_BYTES));
        if !matches!(memory, Some(None)) {
            self.read_bytes(&transfer.undo_file(encoded, MAX_FILE_BYTES), label, body);
        }
    }

    /// The same for a file that has no transfer encoding, such as one inside an invitation.
    pub fn read_bytes(&mut self, bytes: &[u8], label: Label<'_>, body: &mut Body) {
        let kind = Kind::of(bytes);
        let is_cheap = matches!(kind, Kind::Text | Kind::Xml | Kind::Empty | Kind::Unknown)
            && !label.is_page()
            && bytes.len() <= MAX_CHEAP_BYTES;
        let memory = (!is_cheap).then(|| budget::reserve(budget::MAX_PART_BYTES));
        if matches!(memory, Some(None)) {
            return;
        }
        let hash = Digest::of([bytes]).short() as u64;
        // A file's own share is always there, so no other file can keep it unread.
        let (own, shared) =
            (OWN_FILE_WORK + WORK_PER_FILE_BYTE * bytes.len(), self.shared_work / 2);
        let allowance = Allowance::new(own + shared, MAX_UNPACKED_BYTES);
        allowance.within(bytes.len() < MAX_FILE_BYTES);
        let mut reader = Reader::new(&allowance, bytes.len());
        std::mem::swap(&mut reader.body.picture_reader, &mut body.picture_reader);
        let kind = reader.read(label, kind, bytes);
        std::mem::swap(&mut reader.body.picture_reader, &mut body.picture_reader);
        body.picture_reader.leave_file();
        self.shared_work -= shared.saturating_sub(allowance.work());
        let (file, read) = reader.finish(hash, kind);
        self.redirectors
            .extend(read.redirectors.into_iter().take(MAX_ITEMS - self.redirectors.len()));
        self.keep(file, read.links, body);
    }

    fn keep(&mut self, file: AttachedFile, links: Pairs, body: &mut Body) {
        if self.files.len() == MAX_FILES {
            // Further files are read all the same. They add their findings and links to the last one's.
            body.note(Oddity::PastLimit);
            let findings = &mut self.files[MAX_FILES - 1].findings;
            findings.extend(file.findings);
            findings.sort_unstable();
            findings.dedup();
        } else {
            self.files.push(file);
        }
        self.links.push(links);
    }

    /// Adds the files to a message, of whose pictures this many are from them.
    pub fn finish(mut self, message: &mut Message, pictures: usize) {
        // The files take turns, so that one with many links leaves room for the others'.
        let mut lists: Vec<_> = self.links.iter().map(Pairs::iter).collect();
        let own_links = message.links.len();
        while !lists.is_empty() && message.links.len() < own_links + MAX_ITEMS {
            lists.retain_mut(|list| {
                list.next()
                    .map(|(link, text)| message.links.push(link, text, MAX_ITEM_BYTES))
                    .is_some()
            });
        }
        share(self.files.iter_mut().map(|file| &mut file.text).collect(), MAX_FILE_TEXT_BYTES);
        share(
            self.files.iter_mut().map(|file| &mut file.markup).collect(),
            MAX_SECONDARY_TEXT_BYTES,
        );
        let (links, redirectors) = (message.links.len() - own_links, self.redirectors.len());
        message.redirectors.extend(self.redirectors);
        message.contents = Contents { files: self.files, links, pictures, redirectors };
    }
}

/// The end of a long name, which says what kind of file it is.
pub(super) fn end_of(name: &str) -> &str {
    &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_ITEM_BYTES))..]
}

/// Cuts the longest texts until all fit in this many bytes.
fn share(mut texts: Vec<&mut String>, mut bytes: usize) {
    texts.sort_by_key(|text| text.len());
    let count = texts.len();
    for (done, text) in texts.into_iter().enumerate() {
        text.truncate(text.floor_char_boundary(bytes / (count - done)));
        text.shrink_to_fit();
        bytes -= text.len();
    }
}

const _: () = assert!(
    MAX_FILE_BYTES + MAX_UNPACKED_BYTES + PictureReader::MIN_MEMORY <= budget::MAX_PART_BYTES
);
