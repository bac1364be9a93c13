//! Splits an mbox into its messages, whichever program wrote it.
//!
//! Memory holds one message, up to the size limit. `Content-Length` is not trusted, since senders write it too.

use std::io::{self, BufRead, Read};

use memchr::memmem;

use super::entity::{header_name, is_surely_header};
use super::file::{BOM, is_separator};
use super::limits::{MAX_BYTES, MAX_WHOLE_BYTES};

/// A mail program's own headers are within this many bytes of a message's start.
const BOOKKEEPING_BYTES: usize = 400;

/// Whether a file that starts like this is an mbox.
pub fn is_mbox(start: &[u8]) -> bool {
    is_separator(start.strip_prefix(BOM).unwrap_or(start).trim_ascii_start())
}

/// Some writers do not quote "From " in a body, so a header has to follow a separator.
fn starts_message(separator: &[u8], next: &[u8]) -> bool {
    let has_seconds =
        || separator.windows(4).any(|w| w[0] == b':' && w[1].is_ascii_digit() && w[3] == b':');
    is_surely_header(next)
        || (has_seconds() && (header_name(next).is_some() || next.starts_with(b">From ")))
}

/// Thunderbird keeps deleted mail until it compacts a folder, and UW-IMAP and Dovecot add a placeholder message.
fn is_deleted_or_placeholder(message: &[u8]) -> bool {
    let start = &message[..message.len().min(BOOKKEEPING_BYTES)];
    let blank = memmem::find(start, b"\n\n").or_else(|| memmem::find(start, b"\n\r\n"));
    let start = &start[..blank.unwrap_or(start.len())];
    let after = |name: &[u8]| memmem::find(start, name).map(|at| &start[at + name.len()..]);
    // The last of four hex digits has the flag 8 for a deleted message.
    let last_digit =
        after(b"\nX-Mozilla-Status: ").and_then(|status| char::from(*status.get(3)?).to_digit(16));
    last_digit.is_some_and(|digit| digit & 8 != 0)
        || (start.starts_with(b"From MAILER") && after(b"-- FOLDER INTERNAL DATA").is_some())
}

/// The messages of an mbox, one at a time. An error is the last item.
pub struct Mbox<R> {
    source: Option<R>,
    /// Lines that were read but belong to the next message.
    carried: Vec<u8>,
    is_first: bool,
}

impl<R: BufRead> Mbox<R> {
    /// Starts reading at the first message's `From ` line.
    pub fn new(source: R) -> Self {
        Self { source: Some(source), carried: Vec::new(), is_first: true }
    }

    /// It is empty at the end.
    fn next_message(&mut self) -> io::Result<Vec<u8>> {
        let mut message = std::mem::take(&mut self.carried);
        let Some(source) = &mut self.source else { return Ok(message) };
        let (mut source, mut separator_at) = (source.take(MAX_WHOLE_BYTES), None);
        loop {
            let start = message.len();
            if source.by_ref().take(MAX_BYTES as u64).read_until(b'\n', &mut message)? == 0 {
                return match source.limit() {
                    0 => Err(io::Error::other("a message in it goes on for more than 2 GiB")),
                    _ => Ok(message),
                };
            }
            let (before, line) = message.split_at(start);
            if let Some(at) = separator_at.take().filter(|&at| starts_message(&before[at..], line))
            {
                self.carried = message.split_off(at);
                return Ok(message);
            }
            let quotes = line.iter().take_while(|&&byte| byte == b'>').count();
            if is_separator(line) && !before.trim_ascii_start().is_empty() {
                message.drain(start.min(MAX_BYTES)..start);
                separator_at = Some(start.min(MAX_BYTES));
            } else if start >= MAX_BYTES {
                message.truncate(MAX_BYTES);
            } else if quotes > 0 && line[quotes..].starts_with(b"From ") {
                message.remove(start);
            }
        }
    }
}

impl<R: BufRead> Iterator for Mbox<R> {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let is_first = std::mem::take(&mut self.is_first);
            match self.next_message() {
                // One that stands alone was saved or piped on purpose.
                Ok(message)
                    if is_deleted_or_placeholder(&message)
                        && !(is_first && self.carried.is_empty()) => {}
                Ok(message) => return (!message.is_empty()).then_some(Ok(message)),
                Err(cause) => {
                    self.source = None;
                    return Some(Err(cause));
                }
            }
        }
    }
}
