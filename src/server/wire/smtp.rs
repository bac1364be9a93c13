//! What an SMTP client sends: command lines, and after `DATA` a message (RFC 5321, 4.1.1.4 and 4.5.2).
//!
//! Only CRLF, a dot and CRLF end a message. Taking a bare LF for a line end there would let one
//! message smuggle in another.

use std::io;

use memchr::memmem;
use tokio_util::bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

use super::malformed;

/// A longer command ends the connection. RFC 5321 allows 512 bytes, and its extensions some more.
const MAX_COMMAND_BYTES: usize = 4096;

/// A piece of what the client sends.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A command line, without its end.
    Command(Bytes),
    /// More of the message, with the dots that were added for transport taken off.
    Data(Bytes),
    /// The end of the message.
    End,
}

/// One connection's state.
#[derive(Default)]
pub struct Smtp {
    state: State,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Commands,
    LineStart,
    InLine,
}

impl Smtp {
    /// `DATA` was accepted, so a message follows.
    pub fn expect_message(&mut self) {
        self.state = State::LineStart;
    }
}

impl Decoder for Smtp {
    type Item = Event;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Event>> {
        if self.state == State::Commands {
            let end = memchr::memchr(b'\n', input);
            if end.unwrap_or(input.len()) > MAX_COMMAND_BYTES {
                return Err(malformed("a command line is too long"));
            }
            let line = end.map(|end| input.split_to(end + 1).freeze());
            return Ok(line.map(|line| Event::Command(line.slice(..line.trim_ascii_end().len()))));
        }
        if self.state == State::LineStart {
            if input.starts_with(b".\r\n") {
                input.advance(3);
                self.state = State::Commands;
                return Ok(Some(Event::End));
            } else if b".\r\n".starts_with(input) {
                return Ok(None);
            }
            input.advance(usize::from(input[0] == b'.'));
        }
        // A CR at the end waits, since it may be half of a line end.
        let length = memmem::find(input, b"\r\n.")
            .map_or(input.len() - usize::from(input.ends_with(b"\r")), |at| at + 2);
        let data = input.split_to(length).freeze();
        self.state = if data.ends_with(b"\r\n") { State::LineStart } else { State::InLine };
        Ok((length > 0).then_some(Event::Data(data)))
    }
}
