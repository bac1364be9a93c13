//! Reads a configuration, a list, an index or a LIBSVM file, as an editor saved it and perhaps compressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::message::file::unpacking;

/// A file with a longer line is refused.
const MAX_LINE_BYTES: u64 = 16 << 20;
/// A longer file is refused.
const MAX_BYTES: usize = 2 << 30;
/// This much of a file tells what kind it is.
const START_BYTES: u64 = 1 << 20;

pub fn read_text(path: &Path) -> io::Result<String> {
    text_up_to(path, u64::MAX)
}

pub fn read_start(path: &Path) -> io::Result<String> {
    text_up_to(path, START_BYTES)
}

fn text_up_to(path: &Path, most: u64) -> io::Result<String> {
    let mut source = unpacking(BufReader::new(File::open(path)?))?.take(most);
    let mut bytes = Vec::new();
    loop {
        match source.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? as u64 {
            0 => return Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
            MAX_LINE_BYTES => {
                return Err(io::Error::other(
                    "it has a line of more than 16 MiB, so it is not text",
                ));
            }
            _ if bytes.len() > MAX_BYTES => {
                return Err(io::Error::other("it is longer than 2 GiB"));
            }
            _ => {}
        }
    }
}

/// As much of a line as an error quotes.
pub fn quoted(line: &str) -> &str {
    &line[..line.floor_char_boundary(200)]
}
