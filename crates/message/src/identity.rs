//! Says when two files are the same message.

use serde::{Deserialize, Serialize};

use super::{Message, verdict_headers};

/// A hash that identifies a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    pub(super) fn short(self) -> i64 {
        u128::from_le_bytes(self.0) as i64
    }

    pub(super) fn of(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        // One long input lets the hash use its vector code.
        let mut joined = Vec::new();
        for piece in pieces {
            joined.extend_from_slice(piece.as_ref());
            joined.push(0);
        }
        let mut digest = [0; 16];
        digest.copy_from_slice(&blake3::hash(&joined).as_bytes()[..16]);
        Self(digest)
    }
}

impl Message {
    /// The hash of the content, without what filters and mail clients write into a message.
    ///
    /// It covers `Received`, so the same mail sent twice is two messages. Otherwise a sender could
    /// make a second delivery look like a rescue from Junk.
    pub fn digest(&self) -> Digest {
        let kept = |(name, _): &(&str, &str)| !verdict_headers::is_added_later(name);
        let headers = self.headers.iter().filter(kept).flat_map(|(name, value)| [name, value]);
        let parts =
            [&self.text, &self.hidden, &self.alternative, &self.calendar].map(String::as_str);
        let lists = [&self.links, &self.images, &self.attachments].map(|list| list.as_str());
        let pictures: Vec<_> =
            self.pictures.iter().map(|picture| picture.hash.to_le_bytes()).collect();
        let texts = headers.chain(parts).chain(lists).map(str::as_bytes);
        Digest::of(texts.chain(pictures.iter().map(|hash| &hash[..])))
    }

    /// A short hash of `Message-ID`, `From` and `Date`, which survive delivery and a client's rewriting.
    /// The subject and the text stand in for a missing `Message-ID`.
    pub fn alias(&self) -> i64 {
        let id = self.id().trim_matches(['<', '>', ' ']);
        let sender = self.sender().map(|sender| sender.address.to_lowercase()).unwrap_or_default();
        let date = self.header("date").and_then(|date| mailparse::dateparse(date).ok());
        let content = if id.is_empty() { &[self.subject(), &self.text][..] } else { &[] };
        Digest::of([id, &sender, &date.unwrap_or(0).to_string()].iter().chain(content)).short()
    }

    /// A short hash of the newest `Received` header, however it is folded, or 0 if there is none.
    pub fn delivery(&self) -> i64 {
        self.header("received").map_or(0, |hop| Digest::of(hop.split_ascii_whitespace()).short())
    }
}
