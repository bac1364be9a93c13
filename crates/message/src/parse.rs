//! Parses a message by walking its MIME parts, within the limits on their number, depth and size.

use std::borrow::Cow;

use mailparse::ParsedContentType;

use super::body::Body;
use super::decode::Transfer;
use super::entity::{self, Entity};
use super::limits::*;
use super::{Identity, Message, Oddity, Pairs, address, decode, file, html};

impl Message {
    /// Parses a message.
    pub fn read(bytes: &[u8]) -> Self {
        let bytes = file::as_transmitted(bytes);
        let mut parser = Parser {
            body: Body::default(),
            parts_left: MAX_PARTS,
            decoded_left: MAX_DECODED_BYTES,
        };
        if bytes.len() >= MAX_BYTES {
            parser.body.note(Oddity::PastLimit);
        }
        let headers = parser.read_top(&Entity::split(&bytes[..bytes.len().min(MAX_BYTES)]));
        Self { identity: Identity::of(&bytes), ..parser.body.into_message(headers) }
    }
}

struct Parser {
    body: Body,
    parts_left: usize,
    /// How many more bytes of text may be decoded.
    decoded_left: usize,
}

/// Where a part is in the MIME tree.
#[derive(Clone, Copy, Default)]
struct Position {
    depth: usize,
    /// A digest's parts are messages unless they say otherwise (RFC 2046, 5.1.5).
    in_digest: bool,
    /// A richer version of this part has been read.
    superseded: bool,
}

/// Decodes a header's value into `out`, as its name requires. Neither an encoded word nor a cut at the
/// limit may make it say something that was not sent.
fn decode_value(name: &str, raw: &[u8], charset: &str, out: &mut String) {
    // The site's own hosts write these, and copy words of the sender's into them.
    let is_trace = matches!(name, "received" | "return-path" | "authentication-results");
    if address::is_address_header(name) {
        address::decode_header(raw, charset, out);
    } else if (is_trace || name == "dkim-signature") && raw.contains(&b'?') {
        *out = decode::unfolded(raw, charset);
    } else {
        decode::header(raw, charset, out);
    }
    match name {
        "from" if raw.len() >= MAX_FROM_BYTES => out.clear(),
        "from" if out.len() > MAX_HEADER_BYTES => *out = address::shortened(out),
        // The last result may be cut short, and `bank.example.evil.example` is not `bank.example`.
        "authentication-results" if raw.len().max(out.len()) >= MAX_HEADER_BYTES => {
            let kept = &out[..out.floor_char_boundary(MAX_HEADER_BYTES)];
            out.truncate(kept.rfind(';').unwrap_or(0));
        }
        _ => {}
    }
}

impl Parser {
    /// Reads the whole message, and returns its headers.
    fn read_top(&mut self, top: &Entity<'_>) -> Pairs {
        let kind = top.content_type();
        let mut headers = Pairs::with_capacity(top.headers.len(), 4096);
        let (mut name, mut value) = (String::with_capacity(64), String::with_capacity(512));
        for &(key, raw) in &top.headers {
            let length = headers.as_str().len();
            if length >= MAX_ALL_HEADER_BYTES
                && (!entity::is_essential(key) || length >= 2 * MAX_ALL_HEADER_BYTES)
            {
                continue;
            }
            name.clear();
            name.extend(key.iter().map(|byte| char::from(byte.to_ascii_lowercase() & 0x7f)));
            decode_value(&name, raw, &kind.charset, &mut value);
            headers.push(&name, &value, MAX_HEADER_BYTES);
        }
        self.read_entity(top, kind, Position::default());
        headers
    }

    fn read_entity(
        &mut self,
        entity: &Entity<'_>,
        mut kind: ParsedContentType,
        position: Position,
    ) {
        if let Some(oddity) = entity.oddity {
            self.body.note(oddity);
        }
        if position.depth > MAX_DEPTH || self.parts_left == 0 {
            return self.body.note(Oddity::PastLimit);
        }
        self.parts_left -= 1;
        if !kind.mimetype.contains('/') {
            kind.mimetype = if position.in_digest { "message/rfc822" } else { "text/plain" }.into();
        }
        self.body.mark(&[kind.mimetype.as_bytes()]);
        if kind.mimetype.starts_with("multipart/") {
            return self.read_multipart(entity, &kind, position);
        }
        let name = entity.file_name();
        let is_message = matches!(kind.mimetype.as_str(), "message/rfc822" | "message/global");
        let is_text = kind.mimetype.starts_with("text/") || kind.mimetype.starts_with("message/");
        if (name.is_some() || !is_text) && self.body.attachments.len() < MAX_ITEMS {
            let name = name.as_deref().unwrap_or_default();
            // A long name keeps its end, which says what kind of file it is.
            let tail = name.ceil_char_boundary(name.len().saturating_sub(MAX_ITEM_BYTES));
            self.body.attachments.push(&kind.mimetype, &name[tail..], MAX_ITEM_BYTES);
        }
        let named = |endings: &[&str]| {
            let ending = name.as_deref().and_then(|name| name.rsplit('.').next());
            ending.is_some_and(|ending| endings.iter().any(|e| ending.eq_ignore_ascii_case(e)))
        };
        if is_message || named(&["eml"]) {
            self.read_attached(entity, position);
        } else if kind.mimetype == "text/calendar" || named(&["ics"]) {
            let bytes = self.decoded(entity);
            self.body.read_calendar(&decode::charset(&kind.charset, &bytes));
        } else if kind.mimetype == "text/html" || named(&["htm", "html", "shtml", "svg"]) {
            let bytes = self.decoded(entity);
            html::read(&decode::charset(&kind.charset, &bytes), &mut self.body);
        } else if is_text {
            let bytes = self.decoded(entity);
            self.body.read_plain(&decode::charset(&kind.charset, &bytes), position.superseded);
        } else {
            // Clients go by what a file holds, and not by its type or name.
            self.body.read_picture(entity.transfer(), entity.body);
        }
    }

    fn read_multipart(
        &mut self,
        entity: &Entity<'_>,
        kind: &ParsedContentType,
        position: Position,
    ) {
        let most = self.parts_left + 1;
        let split = |boundary: &str| entity::parts(entity.body, boundary, most);
        let mut parts = kind.params.get("boundary").map(|b| split(b)).unwrap_or_default();
        if parts.is_empty() {
            self.body.note(Oddity::MissingBoundary);
            parts = entity::apparent_boundary(entity.body).map(split).unwrap_or_default();
        }
        if parts.is_empty() {
            let bytes = self.decoded(entity);
            let text = decode::charset(&kind.charset, &bytes);
            return match html::looks_like(&text) {
                true => html::read(&text, &mut self.body),
                false => self.body.read_plain(&text, position.superseded),
            };
        }
        let in_digest = kind.mimetype == "multipart/digest";
        let mut inner = Position { depth: position.depth + 1, in_digest, ..position };
        // The richest alternative comes last, and is the one shown (RFC 2046, 5.1.4).
        let alternatives = kind.mimetype == "multipart/alternative";
        if alternatives {
            parts.reverse();
        }
        let shown = self.body.text.as_bytes().trim_ascii_end().len();
        for part in parts {
            let part = Entity::split(part);
            self.read_entity(&part, part.content_type(), inner);
            inner.superseded |=
                alternatives && self.body.text.as_bytes().trim_ascii_end().len() > shown;
        }
    }

    fn read_attached(&mut self, entity: &Entity<'_>, position: Position) {
        // Only an encoded message is copied, and then it counts against the limit.
        let bytes = match entity.transfer() {
            Transfer::Plain => Cow::Borrowed(entity.body),
            _ => self.decoded(entity),
        };
        let attached = Entity::split(file::skip_preamble(&bytes));
        for name in ["from", "subject"] {
            self.body.text.push(attached.value(name).as_bytes());
            self.body.text.push(b"\n");
        }
        let inner = Position { depth: position.depth + 1, in_digest: false, ..position };
        self.read_entity(&attached, attached.content_type(), inner);
    }

    fn decoded<'a>(&mut self, entity: &Entity<'a>) -> Cow<'a, [u8]> {
        let bytes = entity.transfer().undo(entity.body, self.decoded_left);
        self.decoded_left -= bytes.len();
        if self.decoded_left == 0 {
            self.body.note(Oddity::PastLimit);
        }
        bytes
    }
}
