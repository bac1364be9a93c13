//! Turns bytes into a readable message.
//!
//! Reading never fails: whatever the bytes, the result holds what a person would have seen, as far
//! as the [`limits`] allow. It does not depend on line ends, transfer encoding or charset.

mod address;
mod attached;
mod body;
mod decode;
mod entity;
pub mod file;
pub mod folder_header;
mod html;
mod identity;
pub mod limits;
pub mod mbox;
mod old_identity;
mod pairs;
mod picture;
mod protected_link;
mod text;
pub mod verdict_headers;

use serde::{Deserialize, Serialize};

pub use address::{Address, addresses};
pub use attached::attached_message;
pub use identity::{Digest, Identity};
pub use mailweir_domain::{domain_of, host_of, known_domain, public_suffix, registered_domain};
pub use old_identity::OldIdentity;
pub use pairs::Pairs;
pub use picture::{Flaw, Picture};
pub use text::printable;

/// What was read from one message.
///
/// Lessons store this by the names of its fields, so a new field needs `#[serde(default)]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Lower-case names and decoded values, in order.
    pub headers: Pairs,
    /// What a mail client shows, with each run of white space made one character.
    pub text: String,
    /// Text that the markup keeps out of sight.
    pub hidden: String,
    /// The plain-text twin of an HTML body, which few clients show.
    pub alternative: String,
    /// Calendar invitations: their summary, description, place and organiser.
    pub calendar: String,
    /// Each link's address and text.
    pub links: Pairs,
    /// Each linked picture's address and description.
    pub images: Pairs,
    /// The distinct MIME types, tags, attributes and style declarations, separated by spaces.
    pub markup: String,
    /// Each attachment's MIME type and file name.
    pub attachments: Pairs,
    /// The pictures inside it. The links in their QR codes are among its links.
    pub pictures: Vec<Picture>,
    /// What was unusual about the message's structure.
    pub oddities: Vec<Oddity>,
    /// The hashes of its raw bytes.
    #[serde(default)]
    pub identity: Identity,
    /// Whether a gateway had rewritten any of its links. The links above are the original ones.
    #[serde(default)]
    pub had_rewritten_links: bool,
}

/// Something unusual about how a message is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Oddity {
    /// One of the [`limits`] was reached, and the rest was not read.
    PastLimit,
    /// A line among the headers is no header, or the blank line after them is missing.
    BrokenHeaders,
    /// A multipart's boundary never appears.
    MissingBoundary,
    /// A tag or comment sits inside a word.
    SplitWord,
}

impl Message {
    /// Reads a message.
    pub fn read(bytes: &[u8]) -> Self {
        let bytes = file::as_transmitted(bytes);
        let mut body = body::Body::default();
        if bytes.len() >= limits::MAX_BYTES {
            body.note(Oddity::PastLimit);
        }
        let top = entity::Entity::split(&bytes[..bytes.len().min(limits::MAX_BYTES)]);
        let headers = body.read_top(&top);
        Self { identity: Identity::of(&bytes), ..body.into_message(headers) }
    }

    /// Its [`Identity::digest`].
    pub fn digest(&self) -> Digest {
        self.identity.digest
    }

    /// Its [`Identity::fingerprint`].
    pub fn fingerprint(&self) -> i64 {
        self.identity.fingerprint
    }

    /// Its [`Identity::delivery`].
    pub fn delivery(&self) -> i64 {
        self.identity.delivery
    }

    /// The first header with this lower-case name.
    #[inline]
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.all(name).next()
    }

    /// The `Message-ID`, or nothing.
    pub fn id(&self) -> &str {
        self.header("message-id").unwrap_or_default()
    }

    /// The `Subject`, or nothing.
    pub fn subject(&self) -> &str {
        self.header("subject").unwrap_or_default()
    }

    /// The first address in `From`.
    pub fn sender(&self) -> Option<Address<'_>> {
        addresses(self.header("from")?).next()
    }

    /// When the newest `Received` header was written, or else the `Date`, in Unix seconds.
    pub fn date(&self) -> Option<i64> {
        let parse = |date: &str| mailparse::dateparse(date).ok().filter(|&time| time > 0);
        self.header("received")
            .and_then(|hop| parse(hop.rsplit_once(';')?.1))
            .or_else(|| parse(self.header("date")?))
    }

    /// Whether a program sent this in answer to other mail (RFC 3834).
    pub fn is_automatic(&self) -> bool {
        self.headers.iter().any(|(name, value)| match name {
            "auto-submitted" => !value.eq_ignore_ascii_case("no"),
            "precedence" => {
                ["bulk", "junk", "auto_reply"].iter().any(|kind| value.eq_ignore_ascii_case(kind))
            }
            "content-type" => value.to_ascii_lowercase().starts_with("multipart/report"),
            "x-autoreply" | "x-autorespond" => true,
            _ => false,
        })
    }
}
