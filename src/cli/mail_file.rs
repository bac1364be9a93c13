//! The messages in one file or stream, as mail programs and people save them.
//!
//! A file that is known to be something else is refused, with an error that names its format. Anything unknown counts as a message.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use crate::message::file;
use crate::message::limits::{MAX_BYTES, MAX_WHOLE_BYTES};
use crate::message::mbox::{Mbox, is_mbox};

/// A file that is longer than this, packed or not, is not read alongside others.
const SMALL_BYTES: usize = 1 << 20;
/// This much of a stream says what it is.
const START_BYTES: u64 = 8 << 10;
const BUFFER_BYTES: usize = 64 << 10;

/// File formats that are not mail: the offset of the signature, the signature, and the error message.
const FOREIGN: [(usize, &[u8], &str); 10] = [
    (0, b"PK\x03\x04", "a zip archive; unpack it first"),
    (257, b"ustar", "a tar archive; unpack it first"),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7z archive; unpack it first"),
    (0, b"Rar!\x1a\x07", "a RAR archive; unpack it first"),
    (0, b"\xfd7zXZ\0", "compressed with xz; pipe it through xzcat"),
    (0, b"\x04\x22\x4d\x18", "compressed with lz4; pipe it through lz4cat"),
    (
        0,
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "an Outlook .msg or another Office file; save the message as .eml",
    ),
    (0, b"!BDN", "an Outlook .pst file; convert it with readpst"),
    (0, b"%PDF-", "a PDF file; save the message itself, as .eml"),
    (0, b"\x01\x01\x01\x01\n", "an MMDF mailbox; convert it to an mbox"),
];

/// A message, and `PATH`, or `PATH:1` and so on if its file has several.
pub(super) type Named = (String, Vec<u8>);

/// What a file turned out to hold.
pub(super) enum Content<T> {
    Small(Vec<T>),
    /// Too large to read in parallel with other files. If it cannot be opened again, this holds the open file.
    Large(Option<File>),
}

/// An empty path stands for standard input.
pub(super) fn name_of(path: &Path) -> String {
    if path.as_os_str().is_empty() { "-".into() } else { path.to_string_lossy().into_owned() }
}

/// A copy may lack its empty folders, but `new` alone is a common name.
pub(super) fn is_maildir(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).is_dir();
    has("cur") || (has("new") && has("tmp"))
}

/// A Maildir's file is one message, whatever its lines look like.
fn holds_several(path: &Path, start: &[u8]) -> bool {
    let folder =
        || path.parent().filter(|folder| folder.ends_with("cur") || folder.ends_with("new"));
    is_mbox(start) && !folder().and_then(Path::parent).is_some_and(is_maildir)
}

fn refuse_foreign(start: &[u8]) -> io::Result<()> {
    let has = |(at, mark, _): &&(usize, &[u8], &str)| {
        // Text may have `ustar` anywhere, but a tar's header has a NUL before it.
        start.get(*at..).is_some_and(|rest| rest.starts_with(mark))
            && (*at == 0 || start[at - 1] == 0)
    };
    let has_bare_returns =
        start.starts_with(b"From ") && !start.contains(&b'\n') && start.contains(&b'\r');
    let bare = has_bare_returns
        .then_some("an mbox whose lines end in CR alone; convert it with tr '\\r' '\\n'");
    let what = FOREIGN.iter().find(has).map(|&(.., what)| what).or(bare);
    what.map_or(Ok(()), |what| Err(io::Error::other(format!("it is {what}"))))
}

/// Apple Mail's .emlx has the message's length before it, and a property list behind.
fn within_emlx(bytes: &[u8]) -> Option<&[u8]> {
    let (first, rest) = bytes.split_at(bytes.iter().take(16).position(|&byte| byte == b'\n')? + 1);
    let (message, list) =
        rest.split_at_checked(str::from_utf8(first).ok()?.trim().parse().ok()?)?;
    list.trim_ascii_start().starts_with(b"<?xml").then_some(message)
}

fn one_message(path: &Path, bytes: Vec<u8>) -> io::Result<Named> {
    if bytes.trim_ascii().is_empty() {
        return Err(io::Error::other("it is empty"));
    }
    Ok((name_of(path), within_emlx(&bytes).map(Vec::from).unwrap_or(bytes)))
}

/// What `map` makes of a file's messages, if it is small.
pub(super) fn read_small<T>(path: &Path, map: impl Fn(Named) -> T) -> io::Result<Content<T>> {
    if path.as_os_str().is_empty() {
        return Ok(Content::Large(None));
    }
    let mut opened = File::open(path)?;
    let found = opened.metadata()?;
    if found.len() > SMALL_BYTES as u64 || !found.is_file() {
        return Ok(Content::Large((!found.is_file()).then_some(opened)));
    }
    let mut bytes = vec![0; found.len() as usize];
    opened.read_exact(&mut bytes)?;
    if file::is_packed(&bytes) {
        let mut plain = Vec::new();
        // Damage is told of, or borne, when it is read as a stream.
        if file::unpacking(&bytes[..])?
            .take(SMALL_BYTES as u64 + 1)
            .read_to_end(&mut plain)
            .is_err()
        {
            return Ok(Content::Large(None));
        }
        bytes = plain;
    } else {
        bytes = file::unpack(bytes)?;
    }
    if bytes.len() > SMALL_BYTES {
        return Ok(Content::Large(None));
    }
    let may_be_several = is_mbox(&bytes) && memchr::memmem::find(&bytes, b"\nFrom ").is_some();
    if may_be_several || is_utf16(&bytes) {
        let mapped = messages(path, Cursor::new(bytes))?.map(|message| message.map(&map));
        return mapped.collect::<io::Result<_>>().map(Content::Small);
    }
    refuse_foreign(&bytes)?;
    Ok(Content::Small(vec![map(one_message(path, bytes)?)]))
}

fn is_utf16(start: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(start)
        .is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8)
}

/// Up to `most` bytes. A packed stream that is cut short gives what came before, and fails again when it is read on.
fn read_up_to(source: &mut impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.take(most).read_to_end(&mut bytes) {
        Err(cause) if bytes.is_empty() => Err(cause),
        _ => Ok(bytes),
    }
}

/// A stream's first bytes, and the whole of it.
fn peeked(mut source: impl Read + 'static) -> io::Result<(Vec<u8>, Box<dyn BufRead>)> {
    let start = read_up_to(&mut source, START_BYTES)?;
    Ok((
        start.clone(),
        Box::new(BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(source))),
    ))
}

/// A stream's messages, one at a time.
pub(super) fn messages(
    path: &Path,
    source: impl Read + 'static,
) -> io::Result<Box<dyn Iterator<Item = io::Result<Named>>>> {
    let (mut start, mut source) = peeked(source)?;
    if file::is_packed(&start) {
        (start, source) = peeked(file::unpacking(source)?)?;
    }
    if is_utf16(&start) {
        (start, source) = peeked(encoding_rs_io::DecodeReaderBytes::new(source))?;
    }
    refuse_foreign(&start)?;
    if !holds_several(path, &start) {
        let bytes = read_up_to(&mut source, MAX_BYTES as u64)?;
        if path.as_os_str().is_empty() {
            // Whoever writes to us must not meet a closed pipe.
            io::copy(&mut io::stdin().take(MAX_WHOLE_BYTES), &mut io::sink())?;
        }
        return Ok(Box::new(std::iter::once(one_message(path, file::unpack(bytes)?))));
    }
    let (name, mut mbox, mut number) = (name_of(path), Mbox::new(source).peekable(), 0);
    Ok(Box::new(std::iter::from_fn(move || {
        let message = mbox.next()?;
        number += 1;
        let is_only = number == 1 && mbox.peek().is_none();
        Some(
            message.map(|bytes| {
                (if is_only { name.clone() } else { format!("{name}:{number}") }, bytes)
            }),
        )
    })))
}
