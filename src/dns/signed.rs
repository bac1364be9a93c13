//! Reduces a message to what its DKIM and ARC signatures are checked against, so that its bytes need not wait for DNS.

use mail_auth::stream::{MessageStream, StreamedMessage};

use crate::message::file::is_separator;
use crate::message::limits::MAX_BYTES;
use crate::message::verdict_headers::fields;

/// Later DKIM signatures are not checked. A message with more ARC seals has no valid chain.
pub(super) const MAX_SIGNATURES: usize = 10;
/// A message with a longer header block is not verified.
const MAX_HEADER_BYTES: usize = 256 << 10;
/// An entrance may cut a message this much short of [`MAX_BYTES`].
const CUT_EARLY: usize = 64 << 10;

/// A message's signatures.
pub enum Signed {
    /// It has none.
    Not,
    /// Its headers, and the hashes of its body.
    Hashed(Box<StreamedMessage>),
    /// It is past a limit, so a signature that fails would prove nothing.
    TooLarge,
}

/// A header block with CRLF after each line, and the blank line that ends it.
fn with_crlf(mut block: &[u8]) -> Vec<u8> {
    let mut lines = Vec::with_capacity(block.len() + block.len() / 8);
    while !block.is_empty() {
        let (line, rest) = block.split_at(memchr::memchr(b'\n', block).unwrap_or(block.len()));
        lines.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
        lines.extend_from_slice(b"\r\n");
        block = rest.get(1..).unwrap_or_default();
    }
    lines.extend_from_slice(b"\r\n");
    lines
}

impl Signed {
    pub fn of(message: &[u8]) -> Self {
        let is_signature = |name: &[u8]| {
            name.eq_ignore_ascii_case(b"dkim-signature") || name.eq_ignore_ascii_case(b"arc-seal")
        };
        let (is_signed, length) =
            fields(message).fold((false, 0), |(is_signed, length), (name, field)| {
                (is_signed || is_signature(name), length + field.len())
            });
        if !is_signed {
            return Self::Not;
        }
        if length > MAX_HEADER_BYTES || message.len() >= MAX_BYTES - CUT_EARLY {
            return Self::TooLarge;
        }
        let (block, rest) = message.split_at(length);
        let mbox_line = fields(block).next().map(|(_, first)| first).filter(|it| is_separator(it));
        // Signers saw CRLF, and a milter or a Maildir gives LF. The body's canonical forms allow for that.
        let headers = with_crlf(&block[mbox_line.map_or(0, <[u8]>::len)..]);
        let mut stream = MessageStream::new();
        stream.write(&headers);
        stream.write(&rest[memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)..]);
        stream.finish().map_or(Self::Not, |hashed| Self::Hashed(Box::new(hashed)))
    }
}
