//! What a reader finds in a file, and how it hands that over.

use serde::{Deserialize, Serialize};

/// A reader stops collecting text once it has this much.
pub(crate) const ENOUGH_TEXT_BYTES: usize = 16 << 10;
/// Later links in a script are passed over, and so is the rest of a longer link.
const MAX_CODE_LINKS: usize = 20;
const MAX_LINK_BYTES: usize = 2 << 10;

/// Something that is true of a file or of one inside it.
///
/// It is stored by name, so a variant is never renamed or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Finding {
    /// It is a program or a script that the system runs, or it starts one.
    Program,
    /// It is a page or a document with a script in it.
    Script,
    /// It is an office document with macros.
    Macros,
    /// It cannot be read without a password.
    Encrypted,
    /// It is encrypted with the empty password, so any viewer opens it.
    Restricted,
    /// It has a form that asks for a password.
    PasswordForm,
    /// Its name says that it is something else.
    MisleadingName,
    /// It has text that a viewer does not show.
    HiddenText,
    /// It loads a template or an object from a server, or opens a link unasked.
    RemoteContent,
    /// Part of it was left unread because of a limit.
    PastLimit,
    /// It breaks its format so badly that reading stopped.
    Damaged,
}

/// A picture that a document holds as samples, or draws.
#[derive(Debug)]
pub struct Bitmap {
    /// Its width in pixels.
    pub width: usize,
    /// Its height in pixels.
    pub height: usize,
    /// 1 for grey, or 3 for red, green and blue.
    pub channels: usize,
    /// A byte for each channel of each pixel, row by row from the top.
    pub bytes: Vec<u8>,
    /// Whether it is only a mask or some of a page's shapes, and so not what a viewer shows.
    pub is_partial: bool,
}

/// Takes what is found in a file.
pub trait Sink {
    /// Text that a viewer shows. It may spell out links.
    fn text(&mut self, text: &str);
    /// Where a link leads.
    fn link(&mut self, address: &str);
    /// Something that is true of the file.
    fn note(&mut self, finding: Finding);
    /// A file inside this one. It has no bytes if it could only be listed, and may have no name.
    fn file(&mut self, name: &str, bytes: Option<&[u8]>);
    /// HTML that is this file's own text.
    fn page(&mut self, html: &[u8]);
    /// The file of a picture that a document shows.
    fn picture(&mut self, file: &[u8]);
    /// The pixels of a picture that a document shows.
    fn bitmap(&mut self, bitmap: Bitmap);
}

/// The web addresses that a script, a command or a field spells out.
pub fn links_in_code(code: &str) -> impl Iterator<Item = &str> {
    let links = memchr::memmem::find_iter(code.as_bytes(), "://").filter_map(|colon| {
        let has = |scheme: &&str| {
            let start = colon.checked_sub(scheme.len()).and_then(|start| code.get(start..colon));
            start.is_some_and(|start| start.eq_ignore_ascii_case(scheme))
        };
        let rest = &code[colon - ["https", "http"].into_iter().find(has)?.len()..];
        let rest = &rest[..rest.floor_char_boundary(MAX_LINK_BYTES)];
        rest.split(|c: char| c <= ' ' || "\"'`<>()\\".contains(c)).next()
    });
    links.take(MAX_CODE_LINKS)
}
