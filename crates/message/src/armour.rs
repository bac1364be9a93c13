//! Takes the data of OpenPGP's armour (RFC 9580, 6.2) and of PEM blocks out of a text.
//!
//! Only what looks like such data goes, so words cannot be hidden between two armour lines.

use std::borrow::Cow;

use memchr::memmem;

/// Armour is written in lines of 64 or 76 characters. No word is as long as this.
const MIN_LINE_CHARS: usize = 40;

pub(super) fn removed(text: &str) -> Cow<'_, str> {
    let Some(start) = memmem::find(text.as_bytes(), b"-----BEGIN ") else { return text.into() };
    let mut kept = String::from(&text[..start]);
    // After the whole lines come a shorter one and a checksum.
    let (mut is_inside, mut short_ones_left) = (false, 0);
    for piece in text[start..].split_inclusive(|c: char| c.is_ascii_whitespace()) {
        let word = piece.trim_ascii_end();
        is_inside = word.ends_with("-----BEGIN") || (is_inside && !word.ends_with("-----END"));
        let is_symbol = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
        // A reply has its marks before each line.
        if !is_inside || word.bytes().all(|byte| byte == b'>') {
            kept.push_str(piece);
        } else if word.len() >= MIN_LINE_CHARS && word.bytes().all(is_symbol) {
            short_ones_left = 2;
        } else if short_ones_left > 0
            && word.bytes().all(is_symbol)
            && (word.starts_with('=') || (short_ones_left == 2 && word.len().is_multiple_of(4)))
        {
            short_ones_left -= 1;
        } else {
            short_ones_left = 0;
            kept.push_str(piece);
        }
    }
    kept.into()
}
