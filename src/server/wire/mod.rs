//! The parsers of the mail servers' protocols. They know no socket, and take their input in any pieces.
//!
//! None holds more than one line or frame: a message comes out as a run of `Data` events.

pub mod milter;
pub mod smtp;
pub mod spamd;

use std::io;

fn malformed(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.to_owned())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
