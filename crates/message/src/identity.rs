//! The hashes that decide whether two files are the same message.
//!
//! Stores are keyed by these hashes, so they must never change. They are taken from the raw bytes in
//! a canonical form, and this file has its own small rules for that: the parser is free to improve.

use memchr::{memchr, memmem};
use serde::{Deserialize, Serialize};

/// Only this much of the canonical headers, and of the canonical body, is hashed. Both fit into the
/// first MiB of a message, so its identity does not depend on how much more of it was fetched.
const HASHED_BYTES: usize = 256 << 10;

/// A hash that identifies a message.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    /// Its first 64 bits.
    pub fn short(self) -> i64 {
        u128::from_le_bytes(self.0) as i64
    }

    /// The hash of these pieces.
    pub fn of(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        // One long input lets the hash use its vector code.
        let mut joined = Vec::new();
        for piece in pieces {
            joined.extend_from_slice(piece.as_ref());
            joined.push(0);
        }
        Self::of_bytes(&joined)
    }

    fn of_bytes(bytes: &[u8]) -> Self {
        let mut digest = [0; 16];
        digest.copy_from_slice(&blake3::hash(bytes).as_bytes()[..16]);
        Self(digest)
    }
}

/// The hashes by which a message is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The hash of the message, without what filters and mail clients write into it.
    ///
    /// It covers `Received`, so the same mail sent twice is two messages. Otherwise a sender could
    /// make a second delivery look like a rescue from Junk.
    pub digest: Digest,
    /// A short hash of `Message-ID`, `From` and `Date`, which survive delivery and a client's rewriting.
    /// The subject and the body stand in for a missing `Message-ID`.
    pub fingerprint: i64,
    /// A short hash of the newest `Received` header, however it is folded, or 0 if there is none.
    pub delivery: i64,
    #[serde(skip)]
    pub(super) raw_headers: RawHeaders,
}

/// The header block of a message that was just read, from which `old_identity` works. It is not
/// stored, and plays no part in comparisons.
#[derive(Clone, Debug, Default, Eq)]
pub(super) struct RawHeaders(pub Vec<u8>);

impl PartialEq for RawHeaders {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Identity {
    /// The identity of a message as it was transmitted: not compressed, and without an mbox `From ` line.
    pub(super) fn of(bytes: &[u8]) -> Self {
        let (mut headers, mut body) = (Vec::with_capacity(4096), Vec::new());
        let (mut rest, mut found) = (bytes, [None; 5]);
        while !rest.is_empty() {
            let (field, line) = (rest, next_line(&mut rest));
            if line.is_empty() {
                break;
            }
            let Some((name, colon)) = header_name(line) else {
                push_body_line(line, &mut body);
                continue;
            };
            while matches!(rest.first(), Some(b' ' | b'\t')) {
                next_line(&mut rest);
            }
            let value = &field[colon + 1..field.len() - rest.len()];
            let is_it = |key: &&str| name.eq_ignore_ascii_case(key.as_bytes());
            if let Some(place) =
                ["message-id", "from", "date", "subject", "received"].iter().position(is_it)
            {
                found[place].get_or_insert(value);
            }
            push_header(name, value, &mut headers);
        }
        let raw_headers = RawHeaders(bytes[..HASHED_BYTES.min(bytes.len() - rest.len())].to_vec());
        let body = body_digest(body, rest);
        headers.extend(body.0);

        let [id, from, date, subject, received] = found.map(|value| value.map(unfolded));
        let [id, from, date, subject] = [id, from, date, subject].map(Option::unwrap_or_default);
        Self {
            digest: Digest::of_bytes(&headers),
            fingerprint: fingerprint(&id, &from, &date, [subject.as_bytes(), &body.0]),
            delivery: delivery(received.as_deref()),
            raw_headers,
        }
    }
}

/// The hash of a body, which follows the stray lines that were among the headers.
fn body_digest(mut canonical: Vec<u8>, mut rest: &[u8]) -> Digest {
    let mut body = rest;
    let is_canonical = canonical.is_empty()
        && body.len() <= HASHED_BYTES
        && memchr(b'\r', body).is_none()
        && memmem::find(body, b">From ").is_none();
    if !is_canonical {
        canonical.reserve(body.len().min(HASHED_BYTES));
        while !rest.is_empty() && canonical.len() < HASHED_BYTES {
            push_body_line(next_line(&mut rest), &mut canonical);
        }
        body = &canonical;
    }
    Digest::of_bytes(
        &body[..body.iter().rposition(|&byte| byte != b'\n').map_or(0, |last| last + 1)],
    )
}

/// Takes a line off the bytes, and gives it without its end.
fn next_line<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let (mut line, rest) = match memchr(b'\n', bytes) {
        Some(end) => (&bytes[..end], &bytes[end + 1..]),
        None => (*bytes, &[][..]),
    };
    *bytes = rest;
    while let [start @ .., b'\r'] = line {
        line = start;
    }
    line
}

/// The name of the header that starts on this line, if one does, and where its colon is.
fn header_name(line: &[u8]) -> Option<(&[u8], usize)> {
    let colon = memchr(b':', line)?;
    let name = line[..colon].trim_ascii_end();
    (!name.is_empty() && name.iter().all(u8::is_ascii_graphic)).then_some((name, colon))
}

/// Adds a header with its name in lower case, and each run of white space made one space.
fn push_header(name: &[u8], value: &[u8], headers: &mut Vec<u8>) {
    let start = headers.len();
    headers.extend(name.iter().map(u8::to_ascii_lowercase));
    if start >= HASHED_BYTES || is_left_out(&headers[start..]) {
        return headers.truncate(start);
    }
    headers.push(b':');
    push_unfolded(value, headers);
    headers.push(b'\n');
}

fn push_unfolded(value: &[u8], out: &mut Vec<u8>) {
    let (value, start) = (value.trim_ascii(), out.len());
    out.resize(start + value.len().min(HASHED_BYTES), 0);
    let (mut end, mut was_space) = (start, false);
    for &byte in value {
        let Some(place) = out.get_mut(end) else { break };
        let is_space = byte.is_ascii_whitespace();
        *place = if is_space { b' ' } else { byte };
        end += usize::from(!(is_space && was_space));
        was_space = is_space;
    }
    out.truncate(end);
}

fn unfolded(value: &[u8]) -> String {
    let mut bytes = Vec::new();
    push_unfolded(value, &mut bytes);
    // Each byte is one character, so that no two values in an unknown charset become one.
    String::from_utf8(bytes)
        .unwrap_or_else(|raw| raw.as_bytes().iter().map(|&byte| char::from(byte)).collect())
}

/// Adds a line without the `>` that mbox writers put before `From `, however many of them did.
fn push_body_line(line: &[u8], body: &mut Vec<u8>) {
    let unquoted = &line[line.iter().take_while(|&&byte| byte == b'>').count()..];
    let line = if unquoted.starts_with(b"From ") { unquoted } else { line };
    let room = HASHED_BYTES.saturating_sub(body.len());
    body.extend_from_slice(&line[..line.len().min(room)]);
    if line.len() < room {
        body.push(b'\n');
    }
}

/// Whether a header, named in lower case, is a verdict or a mail program's bookkeeping.
///
/// Unlike the lists in `verdict_headers`, these can never grow.
pub(super) fn is_left_out(name: &[u8]) -> bool {
    const NAMES: &str = "status keywords uid uidl tuid label folder account-key gmail-labels";
    #[rustfmt::skip]
    const PREFIXES: [&str; 13] = [
        "spam", "rspam", "mailweir", "bogosity", "dspam", "crm114", "ham-report", "junk",
        "mozilla-", "imap", "evolution", "offlineimap", "gm-thrid",
    ];
    let Some(rest) = name.strip_prefix(b"x-") else {
        return matches!(name, b"status" | b"content-length" | b"lines");
    };
    PREFIXES.iter().any(|prefix| rest.starts_with(prefix.as_bytes()))
        || NAMES.as_bytes().split(|&byte| byte == b' ').any(|known| known == rest)
}

pub(super) fn bare_id(id: &str) -> &str {
    id.trim_matches(['<', '>', ' '])
}

/// `content` counts only if there is no `Message-ID`.
pub(super) fn fingerprint(id: &str, from: &str, date: &str, content: [&[u8]; 2]) -> i64 {
    let (id, sender) = (bare_id(id), first_address(from).to_lowercase());
    let time = mailparse::dateparse(date).unwrap_or(0).to_string();
    let content = if id.is_empty() { &content[..] } else { &[] };
    Digest::of([id, &sender, &time].map(str::as_bytes).iter().chain(content)).short()
}

pub(super) fn delivery(received: Option<&str>) -> i64 {
    received.map_or(0, |hop| Digest::of(hop.split_ascii_whitespace()).short())
}

/// The part of `From` that a client's rewriting keeps. It only has to be stable, and does not say
/// who the sender is.
fn first_address(from: &str) -> &str {
    let (mut is_quoted, mut has_address) = (false, false);
    let mut entries = from.split_inclusive(|c| {
        is_quoted ^= c == '"';
        has_address |= c == '@' && !is_quoted;
        has_address && !is_quoted && matches!(c, ',' | ';')
    });
    let first = entries.next().unwrap_or_default();
    let bracketed = first.rsplit_once('<').and_then(|(_, inside)| inside.split('>').next());
    bracketed.filter(|inside| inside.contains('@')).map(str::trim).unwrap_or_else(|| {
        let word = first.split([' ', ':']).find(|word| word.contains('@')).unwrap_or_default();
        word.trim_matches([' ', '"', '\'', ',', ';', '(', ')', '<', '>'])
    })
}
