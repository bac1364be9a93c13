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

impl Signed {
    pub fn of(message: &[u8]) -> Self {
        let is_signature = |name: &[u8]| {
            name.eq_ignore_ascii_case(b"dkim-signature") || name.eq_ignore_ascii_case(b"arc-seal")
        };
        if !fields(message).any(|(name, _)| is_signature(name)) {
            return Self::Not;
        }
        // Signers saw CRLF, and a milter or a Maildir gives LF. The body's canonical forms allow for that.
        let (mut headers, mut length) = (Vec::with_capacity(8192), 0);
        for (_, field) in fields(message) {
            let is_mbox_line = length == 0 && is_separator(field);
            length += field.len();
            if length > MAX_HEADER_BYTES || message.len() >= MAX_BYTES - CUT_EARLY {
                return Self::TooLarge;
            }
            for line in field.split_inclusive(|&byte| byte == b'\n').filter(|_| !is_mbox_line) {
                let line = line.strip_suffix(b"\n").unwrap_or(line);
                headers.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
                headers.extend_from_slice(b"\r\n");
            }
        }
        headers.extend_from_slice(b"\r\n");
        let rest = &message[length..];
        let mut stream = MessageStream::new();
        stream.write(&headers);
        stream.write(&rest[memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)..]);
        stream.finish().map_or(Self::Not, |hashed| Self::Hashed(Box::new(hashed)))
    }
}
