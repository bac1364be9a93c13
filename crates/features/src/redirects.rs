//! Replaces the links in a text by the targets that they carry, so that a link scanner's words do not count.

use std::borrow::Cow;

use mailweir_message::carried_target;

/// A text with the target in place of each link that carries one percent-encoded.
pub(crate) fn followed(text: &str) -> Cow<'_, str> {
    let is_slashes =
        |at: usize| text[at..].starts_with("%2F%2F") || text[at..].starts_with("%2f%2f");
    if !memchr::memchr_iter(b'%', text.as_bytes()).any(is_slashes) {
        return text.into();
    }
    let mut followed = String::with_capacity(text.len());
    for piece in text.split_inclusive([' ', '\n', '>', '"']) {
        let (before, rest) = piece.split_at(piece.find("http").unwrap_or(0));
        let link = rest.trim_end_matches([' ', '\n', '>', '"']);
        followed.extend([
            before,
            carried_target(link).as_deref().unwrap_or(link),
            &rest[link.len()..],
        ]);
    }
    followed.into()
}
