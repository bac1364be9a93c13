//! Takes the attached messages out of the one that carries them.
//!
//! A message is known by its type, by a name that ends in `.eml`, or by what it holds. It is found
//! at any depth of multiparts, and is not opened here, so what is attached to it stays inside it.

use std::ops::Range;

use super::entity::{self, Entity};
use super::file;
use super::limits::{MAX_BYTES, MAX_DEPTH, MAX_PARTS};

/// A filter's wrapper has a cover note, the original, and perhaps a copy of its headers.
const MAX_WRAPPER_PARTS: usize = 4;
/// A file of unknown type is a message only if this much of it shows the headers of one.
const SNIFFED_BYTES: usize = 16 << 10;

/// A message, taken apart into its attached messages and the rest.
pub struct Attached {
    /// The message with the bodies of all those parts left out.
    pub cover: Vec<u8>,
    /// The first attached messages, decoded.
    pub messages: Vec<Vec<u8>>,
    /// Whether it has the shape of a filter's wrapper: few parts, of which exactly one is a message.
    pub may_be_wrapper: bool,
    /// The `Feedback-Type` in lower case, if it is a feedback report (RFC 5965).
    pub feedback_type: Option<String>,
}

impl Attached {
    /// Takes a message apart, unless none is attached to it. Only the first `most` are decoded.
    pub fn of(bytes: &[u8], most: usize) -> Option<Self> {
        let bytes = file::as_transmitted(bytes);
        let bytes = &bytes[..bytes.len().min(MAX_BYTES)];
        let mut search = Search { parts_left: MAX_PARTS, ..Search::default() };
        search.visit(bytes, 0, false);
        let Search { found, top_parts, feedback_type, .. } = search;
        let may_be_wrapper = matches!(found[..], [(_, 1)]) && top_parts <= MAX_WRAPPER_PARTS;
        let (mut cover, mut copied) = (Vec::new(), 0);
        for (part, _) in &found {
            let body = range_within(bytes, part.body);
            cover.extend_from_slice(&bytes[copied..body.start]);
            copied = body.end;
        }
        let decoded = |(part, _): &(Entity<'_>, usize)| {
            part.transfer().undo(part.body, MAX_BYTES).into_owned()
        };
        (!found.is_empty()).then(|| {
            cover.extend_from_slice(&bytes[copied..]);
            let messages = found.iter().take(most).map(decoded).collect();
            Self { cover, messages, may_be_wrapper, feedback_type }
        })
    }
}

fn range_within(whole: &[u8], piece: &[u8]) -> Range<usize> {
    let start = piece.as_ptr().addr() - whole.as_ptr().addr();
    start..start + piece.len()
}

/// A walk through the MIME tree.
#[derive(Default)]
struct Search<'a> {
    /// The parts that are messages, in order, each with its depth.
    found: Vec<(Entity<'a>, usize)>,
    parts_left: usize,
    top_parts: usize,
    feedback_type: Option<String>,
}

impl<'a> Search<'a> {
    fn visit(&mut self, bytes: &'a [u8], depth: usize, in_digest: bool) {
        if depth > MAX_DEPTH || self.parts_left == 0 {
            return;
        }
        self.parts_left -= 1;
        let part = Entity::split(bytes);
        let kind = part.content_type();
        let is_message = match kind.mimetype.as_str() {
            multipart if multipart.starts_with("multipart/") => {
                let Some(boundary) = kind.params.get("boundary") else { return };
                let parts = entity::parts(part.body, boundary, self.parts_left + 1);
                if depth == 0 {
                    self.top_parts = parts.len();
                }
                let is_digest = multipart == "multipart/digest";
                parts.into_iter().for_each(|inner| self.visit(inner, depth + 1, is_digest));
                false
            }
            "message/feedback-report" => {
                let fields = part.transfer().undo(part.body, SNIFFED_BYTES);
                let stated = Entity::split(fields.trim_ascii_start()).value("feedback-type");
                self.feedback_type = Some(stated.trim().to_ascii_lowercase());
                false
            }
            "message/rfc822" | "message/global" => true,
            // A feedback report may give only the headers.
            "text/rfc822-headers" => self.feedback_type.is_some(),
            // With `report_safe 2`, SpamAssassin attaches the original as plain text.
            _ if kind.params.contains_key("x-spam-type") => true,
            untyped if in_digest && !untyped.contains('/') => true,
            other => match part.file_name() {
                Some(name) if name.to_ascii_lowercase().ends_with(".eml") => true,
                Some(_) if other == "text/plain" => holds_message(&part),
                _ => other == "application/octet-stream" && holds_message(&part),
            },
        };
        if is_message && !part.body.is_empty() {
            self.found.push((part, depth));
        }
    }
}

/// Whether a file begins with the headers of mail that was delivered or sent.
fn holds_message(part: &Entity<'_>) -> bool {
    let start = part.transfer().undo(part.body, SNIFFED_BYTES);
    let start = file::as_transmitted(&start);
    entity::is_surely_header(&start) && {
        let message = Entity::split(&start);
        let has = |name: &str| !message.raw(name).is_empty();
        has("received") || (has("from") && has("message-id"))
    }
}
