//! Sends lines to an IMAP server, and cuts what it sends into responses (RFC 9051, 2.2).
//!
//! Each response is parsed by itself, so one that cannot be read costs only what it says.

use std::io;
use std::ops::Range;

use anyhow::{Context, Result};
use futures_util::StreamExt;
use imap_proto::{AttributeValue, MailboxDatum, Response};
use memchr::{memchr, memchr_iter, memmem};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::bytes::BytesMut;
use tokio_util::codec::{Decoder, FramedRead};

/// A longer response ends the connection. We ask for a MiB at a time.
const MAX_RESPONSE_BYTES: usize = 64 << 20;
/// A malformed list of flags is taken to end at one of this many closing parentheses.
const MAX_REPAIRS: usize = 8;

/// One response as it was sent.
#[derive(Debug, Default)]
struct Frame {
    bytes: BytesMut,
    /// Where its lines are. A literal lies between each two.
    lines: Vec<Range<usize>>,
}

/// Finds the ends of responses.
#[derive(Default)]
struct Framer {
    lines: Vec<Range<usize>>,
    /// Where the next line begins.
    start: usize,
    /// How far the buffer is known to have no end of that line.
    searched: usize,
}

/// Whether a response ends in free text, in which braces announce no literal.
fn is_status(response: &[u8]) -> bool {
    let mut words = response.splitn(3, u8::is_ascii_whitespace);
    let is_status_word = |word: &[u8]| {
        ["OK", "NO", "BAD", "BYE"].iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
    };
    words.next() != Some(b"*") || words.next().is_some_and(is_status_word)
}

/// The length of the literal that a line announces.
fn announced_literal(line: &[u8]) -> Option<usize> {
    let line = line.trim_ascii_end().strip_suffix(b"}")?;
    str::from_utf8(line.rsplit(|&byte| byte == b'{').next()?).ok()?.parse().ok()
}

impl Decoder for Framer {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        loop {
            if self.searched > MAX_RESPONSE_BYTES {
                return Err(io::Error::other("a response is longer than 64 MiB"));
            }
            let Some(at) = buffer.get(self.searched..).and_then(|rest| memchr(b'\n', rest)) else {
                self.searched = self.searched.max(buffer.len());
                return Ok(None);
            };
            let (line, end) = (self.start..self.searched + at + 1, self.searched + at + 1);
            let literal = announced_literal(&buffer[line.clone()]).filter(|_| !is_status(buffer));
            self.lines.push(line);
            let Some(length) = literal else {
                let lines = std::mem::take(self).lines;
                return Ok(Some(Frame { bytes: buffer.split_to(end), lines }));
            };
            self.start = end.saturating_add(length);
            self.searched = self.start;
        }
    }
}

fn parse_whole(bytes: &[u8]) -> Option<Response<'static>> {
    let (rest, response) = Response::parse(bytes).ok()?;
    rest.is_empty().then(|| response.into_owned())
}

fn has_item(response: &Response<'_>, is_it: fn(&AttributeValue<'_>) -> bool) -> bool {
    matches!(response, Response::Fetch(_, items) if items.iter().any(is_it))
}

/// The text of a quoted string, which imap-proto gives with its backslashes.
fn unescaped(quoted: &str) -> String {
    let mut is_escaped = false;
    let is_kept = |&c: &char| {
        is_escaped = c == '\\' && !is_escaped;
        !is_escaped
    };
    quoted.chars().filter(is_kept).collect()
}

impl Frame {
    fn parse(mut self) -> Option<Response<'static>> {
        self.avoid_panics();
        let mut response = match parse_whole(&self.bytes) {
            // imap-proto takes some malformed lists of flags for an item that it does not know.
            Some(response) if !has_item(&response, |item| *item == AttributeValue::Unknown) => {
                response
            }
            parsed => self.with_plain_flags().or(parsed)?,
        };
        if let Response::MailboxData(MailboxDatum::List(entry)) = &mut response {
            entry.delimiter = entry.delimiter.as_deref().map(|text| unescaped(text).into());
            if self.lines.len() == 1 {
                entry.name = unescaped(&entry.name).into();
            }
        }
        Some(response)
    }

    /// Where some text first stands outside the literals, in either case.
    fn find(&self, text: &[u8]) -> Option<usize> {
        self.lines.iter().find_map(|line| {
            Some(line.start + memmem::find(&self.bytes[line.clone()].to_ascii_uppercase(), text)?)
        })
    }

    /// imap-proto 0.17 panics on a date that is NIL, and on a response code that touches a character outside ASCII.
    fn avoid_panics(&mut self) {
        const NO_DATE: &[u8] = b"INTERNALDATE NIL";
        if is_status(&self.bytes) {
            for at in 1..self.bytes.len() {
                if self.bytes[at - 1] == b']' && !self.bytes[at].is_ascii() {
                    self.bytes[at] = b' ';
                }
            }
        } else if self.find(b" FETCH (").is_some() {
            while let Some(at) = self.find(NO_DATE) {
                self.bytes[at..at + NO_DATE.len()].copy_from_slice(b"X-NO-ARRIVAL NIL");
            }
        }
    }

    /// Parses a FETCH response without the keywords that break IMAP's grammar. Servers repeat whatever a client has set.
    fn with_plain_flags(&self) -> Option<Response<'static>> {
        let start = self.find(b"FLAGS (")? + b"FLAGS (".len();
        let (head, rest) = self.bytes.split_at(start);
        let is_plain = |flag: &&[u8]| {
            let name = flag.strip_prefix(b"\\").or(flag.strip_prefix(b"$")).unwrap_or(flag);
            !name.is_empty() && name.iter().all(u8::is_ascii_alphabetic)
        };
        let names_a_message = |response: &Response<'_>| {
            has_item(response, |item| matches!(item, AttributeValue::Uid(_)))
        };
        memchr_iter(b')', rest).take(MAX_REPAIRS).find_map(|end| {
            let flags: Vec<_> = rest[..end].split(|&byte| byte == b' ').filter(is_plain).collect();
            parse_whole(&[head, &flags.join(&b' '), &rest[end..]].concat()).filter(names_a_message)
        })
    }
}

/// What was read of one response.
pub(super) struct Received {
    /// Nothing if it is malformed, or of a kind that we do not know.
    pub response: Option<Response<'static>>,
    /// Its length.
    pub bytes: usize,
}

/// A stream that speaks IMAP.
pub(super) struct Wire<S> {
    frames: FramedRead<S, Framer>,
    commands: u64,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Wire<S> {
    pub fn new(stream: S) -> Self {
        Self { frames: FramedRead::new(stream, Framer::default()), commands: 0 }
    }

    /// The stream, without whatever has been received and not read.
    pub fn into_inner(self) -> S {
        self.frames.into_inner()
    }

    /// Sends a command under a new tag.
    pub async fn send(&mut self, command: &str) -> Result<()> {
        self.commands += 1;
        self.send_line(&format!("A{} {command}", self.commands)).await
    }

    pub async fn send_line(&mut self, line: &str) -> Result<()> {
        let stream = self.frames.get_mut();
        let write = async {
            stream.write_all(format!("{line}\r\n").as_bytes()).await?;
            stream.flush().await
        };
        write.await.context("cannot write to the server")
    }

    /// The next response. Nothing is lost if this is cancelled.
    pub async fn receive(&mut self) -> Result<Received> {
        let frame = self.frames.next().await.context("the server hung up")?;
        let frame = frame.context("cannot read from the server")?;
        Ok(Received { bytes: frame.bytes.len(), response: frame.parse() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The responses in some text that arrives a byte at a time.
    fn responses(text: &str) -> Vec<Option<Response<'static>>> {
        let (mut framer, mut buffer, mut found) = (Framer::default(), BytesMut::new(), Vec::new());
        for byte in text.bytes() {
            buffer.extend_from_slice(&[byte]);
            found.extend(framer.decode(&mut buffer).unwrap().map(Frame::parse));
        }
        assert!(buffer.is_empty());
        found
    }

    fn items(text: &str) -> Vec<AttributeValue<'static>> {
        let Some(Some(Response::Fetch(_, items))) = responses(text).pop() else { panic!("{text}") };
        items
    }

    #[test]
    fn a_response_that_cannot_be_read_is_skipped_with_its_literal() {
        let found = responses("* XODD {9}\r\nA1 OK no\n x\r\n* OK so {3}\r\n* 4 EXISTS\r\n");
        assert!(matches!(found[..], [None, Some(Response::Data { .. }), Some(_)]), "{found:?}");
    }

    #[test]
    fn a_quoted_name_is_unescaped_and_a_literal_one_is_not() {
        for text in [r#""a\"b\\c""#, "{5}\r\na\"b\\c"] {
            let found = responses(&format!("* LIST () \"\\\\\" {text}\r\n")).remove(0);
            let Some(Response::MailboxData(MailboxDatum::List(entry))) = found else { panic!() };
            assert_eq!((&*entry.name, entry.delimiter.as_deref()), ("a\"b\\c", Some("\\")));
        }
    }

    #[test]
    fn malformed_keywords_do_not_hide_a_message_or_its_other_flags() {
        let expected =
            [AttributeValue::Flags(vec!["\\Seen".into(), "$Junk".into()]), AttributeValue::Uid(7)];
        for odd in ["50%", "\"a\"", "a(b)", "", "x*{"] {
            assert_eq!(
                items(&format!("* 1 FETCH (FLAGS (\\Seen {odd} $Junk) UID 7)\r\n")),
                expected
            );
        }
    }

    #[test]
    fn what_would_make_the_parser_panic_is_read() {
        assert_eq!(items("* 1 FETCH (UID 7 internaldate nil)\r\n")[0], AttributeValue::Uid(7));
        assert!(responses("* OK [ALERT]Été\r\n")[0].is_some());
    }

    #[test]
    fn an_endless_literal_is_an_error() {
        let mut buffer = BytesMut::from("* 1 FETCH (BODY[] {18446744073709551615}\r\n");
        assert!(Framer::default().decode(&mut buffer).is_err());
    }
}
