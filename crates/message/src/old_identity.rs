//! What it takes to recognise mail that 0.1.0 stored.
//!
//! Its digests were hashes of its parser's output, and cannot be computed without that parser. The
//! decoded headers can, and so can the fingerprint of any message that has a `Message-ID`.

use super::entity::{Entity, is_essential};
use super::identity::{Digest, RawHeaders, bare_id, delivery, fingerprint, is_left_out};
use super::{Message, Pairs, decode};

/// 0.1.0 cut each header to this length,
const HEADER_BYTES: usize = 2 << 10;
/// and past this length of all of them it kept only the essential ones.
const ALL_HEADER_BYTES: usize = 32 << 10;

impl RawHeaders {
    /// The headers as 0.1.0 stored them, with no mark of another filter undone.
    fn decoded(&self) -> Pairs {
        let top = Entity::split(&self.0);
        let (charset, mut headers, mut value) =
            (top.content_type().charset, Pairs::default(), String::new());
        for &(name, raw) in &top.headers {
            if headers.as_str().len() < ALL_HEADER_BYTES << usize::from(is_essential(name)) {
                decode::header(raw, &charset, &mut value);
                headers.push(&String::from_utf8_lossy(name).to_lowercase(), &value, HEADER_BYTES);
            }
        }
        headers
    }
}

/// The hashes by which 0.1.0 knew a message.
#[derive(Clone, Copy, Debug)]
pub struct OldIdentity {
    /// Its fingerprint. Without a `Message-ID`, it is right only if the text is the one that 0.1.0 read.
    pub fingerprint: i64,
    /// The hash of its newest `Received` header, or 0 if it has none.
    pub delivery: i64,
    /// A hash of the headers that its digest covered.
    pub headers: i64,
    /// A hash of those and of the text.
    pub headers_and_text: i64,
    /// Whether it has a `Message-ID`.
    pub has_id: bool,
    /// Whether it has a `Date`.
    pub has_date: bool,
}

impl OldIdentity {
    /// The names and values of the headers that its digest covered.
    pub fn covered(headers: &Pairs) -> impl Iterator<Item = &str> {
        headers.iter().filter(|(name, _)| !is_left_out(name.as_bytes())).flat_map(<[_; 2]>::from)
    }

    /// From the headers and the text that 0.1.0 stored.
    pub fn of(headers: &Pairs, text: &str) -> Self {
        let [id, from, date, subject] = ["message-id", "from", "date", "subject"]
            .map(|name| headers.all(name).next().unwrap_or_default());
        let covered = Digest::of(Self::covered(headers));
        Self {
            fingerprint: fingerprint(id, from, date, [subject, text].map(str::as_bytes)),
            delivery: delivery(headers.all("received").next()),
            headers: covered.short(),
            headers_and_text: Digest::of([&covered.0[..], text.as_bytes()]).short(),
            has_id: !bare_id(id).is_empty(),
            has_date: !date.is_empty(),
        }
    }
}

impl Message {
    /// The hashes by which 0.1.0 knew this message, which must have been read from its bytes and not from a store.
    pub fn old_identity(&self) -> OldIdentity {
        OldIdentity::of(&self.identity.raw_headers.decoded(), &self.text)
    }
}
