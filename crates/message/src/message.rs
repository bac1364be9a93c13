//! A parsed message, and its most used headers.

use serde::{Deserialize, Serialize};

use super::address::{Address, addresses};
use super::attachment::Contents;
use super::identity::{Digest, Identity};
use super::oddity::Oddity;
use super::pairs::Pairs;
use super::picture::Picture;

/// A parsed message.
///
/// Lessons store this by the names of its fields, so a new field needs `#[serde(default)]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Lower-case names and decoded values, in order.
    pub headers: Pairs,
    /// What a mail client shows, with each run of white space made one character.
    pub text: String,
    /// Text that the HTML hides from the reader.
    pub hidden: String,
    /// The plain-text alternative to an HTML body, which few clients show.
    pub alternative: String,
    /// Calendar invitations: their summary, description, place and organiser.
    pub calendar: String,
    /// The address at which each link ends, and its text.
    pub links: Pairs,
    /// Each linked picture's address and description.
    pub images: Pairs,
    /// The distinct MIME types, tags, attributes and style declarations, separated by spaces.
    pub markup: String,
    /// Each attachment's MIME type and file name.
    pub attachments: Pairs,
    /// What its attached files hold. Their links and pictures are the last of its own.
    #[serde(default)]
    pub contents: Contents,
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
    /// The hosts that its links and linked pictures pass on the way to their targets.
    #[serde(default)]
    pub redirectors: Vec<String>,
    /// The `Message-ID` of the first message that is attached to it, as to a bounce.
    #[serde(default)]
    pub returned_id: Option<String>,
}

impl Message {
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

    /// The `Message-ID`, or an empty string.
    pub fn id(&self) -> &str {
        self.header("message-id").unwrap_or_default()
    }

    /// The `Subject`, or an empty string.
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
