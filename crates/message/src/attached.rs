//! Takes an attached message out of the one that carries it.

use std::borrow::Cow;

use super::entity::{self, Entity};
use super::file;
use super::limits::MAX_BYTES;

/// A filter's report has a cover note, the original, and perhaps a copy of its headers.
const MAX_REPORT_PARTS: usize = 4;

/// The bytes of the message that is attached to this one, if it has few parts and exactly one such.
pub fn attached_message(bytes: &[u8]) -> Option<Vec<u8>> {
    let bytes = file::as_transmitted(bytes);
    let top = Entity::split(&bytes[..bytes.len().min(MAX_BYTES)]);
    let parts =
        entity::parts(top.body, top.content_type().params.get("boundary")?, MAX_REPORT_PARTS + 1);
    let is_message = |part: &Entity<'_>| {
        let kind = part.content_type();
        // With `report_safe 2`, SpamAssassin attaches the original as plain text.
        matches!(kind.mimetype.as_str(), "message/rfc822" | "message/global")
            || kind.params.contains_key("x-spam-type")
            || part.file_name().is_some_and(|name| name.to_ascii_lowercase().ends_with(".eml"))
    };
    let mut messages = parts.iter().map(|part| Entity::split(part)).filter(is_message);
    let only =
        messages.next().filter(|_| parts.len() <= MAX_REPORT_PARTS && messages.next().is_none())?;
    Some(Cow::into_owned(only.transfer().undo(only.body, MAX_BYTES)))
}
