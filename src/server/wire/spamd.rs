//! A request of SpamAssassin's spamd protocol, or of Exim's `variant=rspamd`, which has its shape:
//! `VERB SPAMC/1.5`, headers, a blank line, and a body of `Content-length` bytes or up to the end.

use std::io;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use tokio_util::bytes::{Bytes, BytesMut};
use tokio_util::codec::Decoder;

use super::{malformed, text};

/// A request whose line and headers are longer is refused.
const MAX_HEAD_BYTES: usize = 64 << 10;

/// A request's line and headers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    /// Such as `CHECK`.
    pub verb: String,
    /// Such as `SPAMC/1.5`.
    pub protocol: String,
    /// The headers.
    pub headers: HeaderMap,
}

/// A piece of a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Its start.
    Head(Head),
    /// More of its body.
    Data(Bytes),
    /// Its end.
    End,
}

/// One request's state.
#[derive(Default)]
pub struct Spamd {
    state: State,
    head: Head,
    head_bytes: usize,
}

#[derive(Default)]
enum State {
    #[default]
    Head,
    /// This much of the body is still to come, if its length was given.
    Body(Option<u64>),
    Done,
}

impl Spamd {
    /// Returns whether the head is complete.
    fn on_line(&mut self, line: &[u8]) -> io::Result<bool> {
        if self.head.verb.is_empty() {
            let line = text(line);
            let parts = line
                .split_once(' ')
                .filter(|(verb, protocol)| !verb.is_empty() && protocol.contains("SPAMC/"));
            let (verb, protocol) =
                parts.ok_or_else(|| malformed("this is not spamd's protocol"))?;
            (self.head.verb, self.head.protocol) =
                (verb.to_ascii_uppercase(), protocol.trim().into());
            // Some clients send no blank line after these.
            return Ok(matches!(verb, "PING" | "SKIP"));
        }
        if let Some(colon) = line.iter().position(|&byte| byte == b':')
            && let (Ok(name), Ok(value)) = (
                HeaderName::from_bytes(&line[..colon]),
                HeaderValue::from_bytes(line[colon + 1..].trim_ascii()),
            )
        {
            self.head
                .headers
                .try_append(name, value)
                .map_err(|_| malformed("the request has too many headers"))?;
        }
        Ok(line.is_empty())
    }

    fn body_length(&self) -> io::Result<Option<u64>> {
        if matches!(self.head.verb.as_str(), "PING" | "SKIP") {
            return Ok(Some(0));
        }
        let parse = |length: &HeaderValue| {
            text(length.as_bytes()).parse().map_err(|_| malformed("Content-length is not a number"))
        };
        self.head.headers.get("content-length").map(parse).transpose()
    }
}

impl Decoder for Spamd {
    type Item = Event;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Event>> {
        match &mut self.state {
            State::Head => loop {
                let end = memchr::memchr(b'\n', input);
                if self.head_bytes + end.unwrap_or(input.len()) > MAX_HEAD_BYTES {
                    return Err(malformed("the request's headers are too long"));
                }
                let Some(end) = end else { return Ok(None) };
                self.head_bytes += end + 1;
                if self.on_line(input.split_to(end + 1).trim_ascii_end())? {
                    self.state = State::Body(self.body_length()?);
                    return Ok(Some(Event::Head(std::mem::take(&mut self.head))));
                }
            },
            State::Body(Some(0)) => {
                self.state = State::Done;
                Ok(Some(Event::End))
            }
            State::Body(left) if !input.is_empty() => {
                let length = left.map_or(input.len(), |left| left.min(input.len() as u64) as usize);
                *left = left.map(|left| left - length as u64);
                Ok(Some(Event::Data(input.split_to(length).freeze())))
            }
            State::Body(_) | State::Done => Ok(None),
        }
    }

    fn decode_eof(&mut self, input: &mut BytesMut) -> io::Result<Option<Event>> {
        if matches!(self.state, State::Body(None)) && input.is_empty() {
            self.state = State::Body(Some(0));
        }
        match (self.decode(input)?, &self.state) {
            (None, State::Body(_)) => {
                Err(malformed("the message is shorter than its Content-length"))
            }
            (event, _) => Ok(event),
        }
    }
}
