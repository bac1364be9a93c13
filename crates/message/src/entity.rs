//! Splits a MIME entity into its headers and body, and a multipart into its parts.
//!
//! mailparse reads the types and their parameters. The splitting is done here, because real mail
//! lacks blank lines and boundaries, and a mail client shows it all the same.

use mailparse::ParsedContentType;
use mailweir_documents::{Kind, Name};
use memchr::{memchr, memchr_iter, memmem};

use super::decode::Transfer;
use super::limits::{MAX_FROM_BYTES, MAX_HEADER_BYTES, MAX_HEADERS};
use super::{Oddity, decode, parameters};

/// A line that is no header is skipped if a header follows within this many lines.
const STRAY_LINES: usize = 4;
/// Later headers of one name are not searched for the name of a file.
const MAX_NAMING_HEADERS: usize = 4;

/// A message or one of its parts.
pub(super) struct Entity<'a> {
    /// Each header's name, and its value as it was sent.
    pub headers: Vec<(&'a [u8], &'a [u8])>,
    pub body: &'a [u8],
    pub oddity: Option<Oddity>,
}

impl<'a> Entity<'a> {
    pub fn split(bytes: &'a [u8]) -> Self {
        let mut entity = Self { headers: Vec::with_capacity(32), body: bytes, oddity: None };
        while !entity.body.is_empty() {
            let rest = entity.body;
            if let Some(body) = rest.strip_prefix(b"\n").or(rest.strip_prefix(b"\r\n")) {
                entity.body = body;
                break;
            }
            if let Some(name) = header_name(rest) {
                let is_last = |&end: &usize| !matches!(rest.get(end + 1), Some(b' ' | b'\t'));
                let length =
                    memchr_iter(b'\n', rest).find(is_last).map_or(rest.len(), |end| end + 1);
                let value = rest[name.len()..length].trim_ascii_start()[1..].trim_ascii();
                let is_from = name.eq_ignore_ascii_case(b"from");
                let limit = if is_from { MAX_FROM_BYTES } else { MAX_HEADER_BYTES };
                entity.keep(name, &value[..value.len().min(limit)]);
                entity.body = &rest[length..];
                continue;
            }
            entity.oddity.get_or_insert(Oddity::BrokenHeaders);
            match next_header(rest) {
                Some(next) => entity.body = next,
                None => break,
            }
        }
        entity
    }

    fn keep(&mut self, name: &'a [u8], value: &'a [u8]) {
        if self.headers.len() >= MAX_HEADERS {
            self.oddity = Some(Oddity::PastLimit);
            if !is_essential(name) || self.headers.len() >= 2 * MAX_HEADERS {
                return;
            }
        }
        self.headers.push((name, value));
    }

    /// The undecoded values of the headers with this name.
    fn all(&self, name: &str) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        let named =
            self.headers.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name.as_bytes()));
        named.map(|&(_, value)| value)
    }

    /// The undecoded value of the first header with this name, or nothing.
    pub fn raw(&self, name: &str) -> &[u8] {
        self.all(name).next().unwrap_or_default()
    }

    pub fn value(&self, name: &str) -> String {
        let mut value = String::new();
        decode::header(self.raw(name), "", &mut value);
        value
    }

    /// Of several, the first that encodes holds. What is not in that encoding is mostly kept as it is.
    pub fn transfer(&self) -> Transfer {
        let mut named = self.all("content-transfer-encoding").map(Transfer::named);
        named.find(|transfer| !matches!(transfer, Transfer::Plain)).unwrap_or(Transfer::Plain)
    }

    /// The type, which is empty if none was given, and its parameters.
    pub fn content_type(&self) -> ParsedContentType {
        parse_type(self.raw("content-type"))
    }

    /// The last type, if there are several. Some clients take that one.
    pub fn last_content_type(&self) -> Option<ParsedContentType> {
        let last = self.all("content-type").next_back()?;
        (last != self.raw("content-type")).then(|| parse_type(last))
    }

    /// Whether its sender asks that it be offered as a file, and not shown (RFC 2183).
    pub fn is_attachment(&self) -> bool {
        let start = self.raw("content-disposition").get(..10);
        start.is_some_and(|start| start.eq_ignore_ascii_case(b"attachment"))
    }

    /// The name under which a client would save this part. Of several, one that would run a program holds.
    pub fn file_name(&self) -> Option<String> {
        let mentions = |raw: &&[u8]| raw.windows(4).any(|word| word.eq_ignore_ascii_case(b"name"));
        let places = [("content-disposition", "filename"), ("content-type", "name")];
        let names = places.into_iter().flat_map(|(header, key)| {
            let values = self.all(header).filter(mentions).take(MAX_NAMING_HEADERS);
            values.flat_map(move |raw| parameters::values(&decode::unfolded(raw, ""), key))
        });
        names.min_by_key(|name| (!Name::new(name).claim().is_some_and(Kind::runs), name.is_empty()))
    }
}

fn parse_type(raw: &[u8]) -> ParsedContentType {
    // Not decoded as a header: a boundary may look like an encoded word.
    let mut value = String::from_utf8_lossy(raw).replace(['\r', '\n'], "");
    if value.contains('(') {
        value = parameters::without_comments(&value).trim_start().into();
    }
    let mut parsed = mailparse::parse_content_type(&value);
    if let Some((kind, rest)) = parsed.mimetype.split_once([' ', '\t', ',']) {
        // The semicolon before the first parameter is missing.
        let rest = value.get(value.len().min(kind.len() + 1)..).unwrap_or(rest);
        parsed = mailparse::parse_content_type(&format!("{kind};{rest}"));
    }
    parsed
}

/// Whether a header is kept even when a message exceeds the limits on headers.
pub(super) fn is_essential(name: &[u8]) -> bool {
    ["from", "to", "subject", "date", "message-id", "content-type", "content-transfer-encoding"]
        .iter()
        .any(|essential| name.eq_ignore_ascii_case(essential.as_bytes()))
}

/// The name of the header that starts here, if one does (RFC 5322, 2.2 and 4.5).
pub(super) fn header_name(line: &[u8]) -> Option<&[u8]> {
    let length =
        line.iter().take(100).position(|&byte| byte == b':' || !byte.is_ascii_graphic())?;
    let (name, rest) = line.split_at(length);
    let value = rest.strip_prefix(b":").or(rest.strip_prefix(b" :"))?;
    let plausible = name.first()?.is_ascii_alphanumeric() && !value.starts_with(b"//");
    plausible.then_some(name)
}

/// Whether this line is a header, and not prose such as "Note: ...".
pub(super) fn is_surely_header(line: &[u8]) -> bool {
    header_name(line).is_some_and(|name| {
        name.contains(&b'-') || is_essential(name) || name.eq_ignore_ascii_case(b"received")
    })
}

fn next_header(mut rest: &[u8]) -> Option<&[u8]> {
    for _ in 0..STRAY_LINES {
        rest = &rest[memchr(b'\n', rest)? + 1..];
        if rest.starts_with(b"\n") || rest.starts_with(b"\r\n") {
            return None;
        }
        if is_surely_header(rest) {
            return Some(rest);
        }
    }
    None
}

/// The parts between a multipart's delimiters. A missing last delimiter ends the last part.
pub(super) fn parts<'a>(body: &'a [u8], boundary: &str, most: usize) -> Vec<&'a [u8]> {
    let delimiter = format!("--{}", boundary.trim_end());
    let (mut parts, mut start) = (Vec::new(), None);
    for at in memmem::find_iter(body, &delimiter) {
        if at > 0 && body[at - 1] != b'\n' {
            continue;
        }
        let after = at + delimiter.len();
        let end = memchr(b'\n', &body[after..]).map_or(body.len(), |length| after + length + 1);
        // Anything else on the line makes it another boundary, which extends this one.
        let closes = match body[after..end].trim_ascii() {
            b"" => false,
            b"--" => true,
            _ => continue,
        };
        parts.extend(start.take().and_then(|start| body.get(start..at)));
        if closes || parts.len() >= most {
            return parts;
        }
        start = Some(end);
    }
    parts.extend(start.map(|start| &body[start..]));
    parts
}

/// What stands before a multipart's first delimiter and after its closing one, if it has a delimiter.
pub(super) fn around_parts<'a>(body: &'a [u8], boundary: &str) -> Option<[&'a [u8]; 2]> {
    let delimiter = format!("--{}", boundary.trim_end());
    let first = memmem::find(body, delimiter.as_bytes())?;
    let closing = delimiter + "--";
    let end = memmem::find(body, closing.as_bytes()).map_or(body.len(), |at| at + closing.len());
    Some([&body[..first], &body[end..]])
}

/// The boundary that a body really uses, if it opens like a multipart.
pub(super) fn apparent_boundary(body: &[u8]) -> Option<&str> {
    let mut lines = body.split(|&byte| byte == b'\n').take(50).peekable();
    while let Some(line) = lines.next() {
        if let Some(boundary) = line.strip_prefix(b"--")
            && boundary.len() < MAX_HEADER_BYTES
            && lines.peek().is_some_and(|next| is_surely_header(next))
        {
            return str::from_utf8(boundary).ok();
        }
    }
    None
}
