//! Parses a message by walking its MIME parts, within the limits on their number, depth and size.

use std::borrow::Cow;

use mailparse::ParsedContentType;
use mailweir_documents::{Kind, Name};

use super::attachment::{Files, Label, end_of};
use super::body::Body;
use super::decode::Transfer;
use super::entity::{self, Entity};
use super::limits::*;
use super::{Identity, Message, Oddity, Pairs, address, armour, decode, file, html};

impl Message {
    /// Parses a message.
    pub fn read(bytes: &[u8]) -> Self {
        let bytes = file::as_transmitted(bytes);
        let mut parser = Parser {
            body: Body::default(),
            files: Files::default(),
            parts_left: MAX_PARTS,
            decoded_left: MAX_DECODED_BYTES,
            second_types_left: MAX_SECOND_TYPES,
            returned_id: None,
        };
        if bytes.len() >= MAX_BYTES {
            parser.body.note(Oddity::PastLimit);
        }
        let headers = parser.read_top(&Entity::split(&bytes[..bytes.len().min(MAX_BYTES)]));
        if parser.body.picture_reader.has_dropped_unread {
            parser.body.note(Oddity::PastLimit);
        }
        let inner_pictures = parser.body.picture_reader.count_from_files();
        let (identity, returned_id) = (Identity::of(&bytes), parser.returned_id);
        let mut message = Self { identity, returned_id, ..parser.body.into_message(headers) };
        // Armour that was sent as HTML shows only now.
        if let Cow::Owned(text) = armour::removed(&message.text) {
            message.text = text;
        }
        parser.files.finish(&mut message, inner_pictures);
        message
    }
}

/// Later parts with two types are read only by the first, since each is read twice.
const MAX_SECOND_TYPES: usize = 4;

struct Parser {
    body: Body,
    files: Files,
    parts_left: usize,
    /// How many more bytes of text may be decoded.
    decoded_left: usize,
    second_types_left: usize,
    returned_id: Option<String>,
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

    fn read_entity(&mut self, entity: &Entity<'_>, kind: ParsedContentType, position: Position) {
        if let Some(oddity) = entity.oddity {
            self.body.note(oddity);
        }
        if position.depth > MAX_DEPTH || self.parts_left == 0 {
            return self.body.note(Oddity::PastLimit);
        }
        self.parts_left -= 1;
        let reads_alike = |last: &ParsedContentType| {
            (&last.mimetype, &last.charset, last.params.get("boundary"))
                == (&kind.mimetype, &kind.charset, kind.params.get("boundary"))
        };
        match entity.last_content_type().filter(|last| !reads_alike(last)) {
            Some(last) => self.read_by_both_types(entity, [kind, last], position),
            None => self.read_as(entity, kind, position),
        }
    }

    /// Some clients take the first type and some the last, so what either shows counts.
    fn read_by_both_types(
        &mut self,
        entity: &Entity<'_>,
        mut kinds: [ParsedContentType; 2],
        position: Position,
    ) {
        self.body.note(Oddity::TwoTypes);
        if self.second_types_left == 0 {
            self.body.note(Oddity::PastLimit);
            let [first, _] = kinds;
            return self.read_as(entity, first, position);
        }
        self.second_types_left -= 1;
        let is_multipart = |kind: &ParsedContentType| kind.mimetype.starts_with("multipart/");
        kinds.sort_by_key(|kind| (!is_multipart(kind), kind.mimetype != "text/html"));
        let [rich, other] = kinds;
        let boundary =
            rich.params.get("boundary").filter(|_| is_multipart(&rich) && !is_multipart(&other));
        // The other type shows the parts' source, which says nothing new, and the text around them.
        let around = boundary.and_then(|boundary| entity::around_parts(entity.body, boundary));
        let is_source = rich.mimetype == "text/html" && other.mimetype != "text/html";
        let (shown, files) = (self.shown_bytes(), self.body.attachments.len());
        self.read_as(entity, rich, position);
        if let Some(around) = around {
            for body in around {
                let entity = Entity { headers: Vec::new(), body, oddity: None };
                self.read_text(&entity, &other, position);
            }
        } else if self.body.attachments.len() == files
            || is_multipart(&other)
            || other.mimetype.starts_with("text/")
        {
            let superseded = position.superseded || (is_source && self.shown_bytes() > shown);
            self.read_as(entity, other, Position { superseded, ..position });
        }
    }

    fn read_as(&mut self, entity: &Entity<'_>, mut kind: ParsedContentType, position: Position) {
        if !kind.mimetype.contains('/') {
            kind.mimetype = if position.in_digest { "message/rfc822" } else { "text/plain" }.into();
        }
        self.body.mark(&[kind.mimetype.as_bytes()]);
        if kind.mimetype.starts_with("multipart/") {
            return self.read_multipart(entity, &kind, position);
        }
        let name = entity.file_name();
        let is_text = kind.mimetype.starts_with("text/") || kind.mimetype.starts_with("message/");
        let label = Label {
            name: name.as_deref().unwrap_or_default(),
            mime_type: &kind.mimetype,
            charset: &kind.charset,
        };
        if (name.is_some() || !is_text) && self.body.attachments.len() < MAX_ITEMS {
            self.body.attachments.push(label.mime_type, end_of(label.name), MAX_ITEM_BYTES);
        }
        let name = Name::new(label.name);
        let is_saved_page =
            name.extension().is_some_and(|end| end.to_ascii_lowercase().starts_with("mht"));
        let is_message = matches!(label.mime_type, "message/rfc822" | "message/global")
            || name.claim() == Some(Kind::Message);
        let is_calendar =
            label.mime_type == "text/calendar" || name.claim() == Some(Kind::Calendar);
        // A client shows text that has no name, and a message's only part whatever its name.
        let is_shown =
            is_text && !entity.is_attachment() && (label.name.is_empty() || position.depth == 0);
        let is_file = !(is_message || is_calendar || is_shown)
            || is_saved_page
            || name.claim().is_some_and(Kind::runs)
            || Kind::by_signature(&entity.transfer().undo(entity.body.trim_ascii_start(), 64))
                .is_some();
        if (is_message || label.mime_type.ends_with("-headers")) && self.returned_id.is_none() {
            let start = entity.transfer().undo(entity.body, MAX_ALL_HEADER_BYTES);
            let id = Entity::split(file::skip_preamble(&start)).value("message-id").to_string();
            self.returned_id = Some(id).filter(|id| (1..MAX_HEADER_BYTES).contains(&id.len()));
        }
        if is_file {
            self.files.read(entity, label, &mut self.body);
        }
        if is_message && !is_file {
            self.read_attached(entity, position);
        } else if is_calendar && !is_file {
            let bytes = self.decoded(entity);
            for file in self
                .body
                .read_calendar(&decode::charset(&kind.charset, &bytes))
                .iter()
                .take(MAX_FILES)
            {
                self.files.read_bytes(file, Label::default(), &mut self.body);
            }
        } else if is_shown {
            self.read_text(entity, &kind, position);
        }
    }

    fn read_text(&mut self, entity: &Entity<'_>, kind: &ParsedContentType, position: Position) {
        let bytes = self.decoded(entity);
        // The bytes of a binary file that calls itself text are no words.
        if Kind::by_signature(&bytes).is_some()
            && bytes.iter().filter(|&&byte| byte < 9).count() > bytes.len() / 100
        {
            return;
        }
        let text = decode::charset(&kind.charset, &bytes);
        match kind.mimetype == "text/html" {
            true => html::read(&text, &mut self.body),
            false => self.body.read_plain(&armour::removed(&text), position.superseded),
        }
    }

    fn shown_bytes(&self) -> usize {
        self.body.text.as_bytes().trim_ascii_end().len()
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
        let shown = self.shown_bytes();
        for part in parts {
            let part = Entity::split(part);
            self.read_entity(&part, part.content_type(), inner);
            inner.superseded |= alternatives && self.shown_bytes() > shown;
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
