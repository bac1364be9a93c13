//! Collects text up to a limit, puts reversed text in reading order, and makes text safe to print.

use std::borrow::Cow;

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use wide::u8x16;

/// The characters after this one are shown from right to left,
pub(super) const RIGHT_TO_LEFT_OVERRIDE: &str = "\u{202e}";
/// up to this one or to the end of the paragraph.
pub(super) const END_OF_OVERRIDE: &str = "\u{202c}";

/// Text in which each run of white space is one character: a line break if it held one.
///
/// Runs collapse before the limit applies, so padding and CRLF do not change what is kept.
pub(super) struct Text {
    bytes: Vec<u8>,
    limit: usize,
}

impl Text {
    pub fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), limit }
    }

    /// Adds UTF-8, which may end in the middle of a character.
    #[inline]
    pub fn push(&mut self, mut more: &[u8]) {
        // Most pieces of a page are the white space between its tags.
        if more == b" " {
            return self.end_word();
        }
        while !more.is_empty() && !self.is_full() {
            let (now, later) = more.split_at(more.len().min(self.limit - self.bytes.len()));
            self.collapse(now);
            more = later;
        }
    }

    /// Finds white space a block at a time, and copies the stretches between its runs.
    fn collapse(&mut self, more: &[u8]) {
        const BLOCK: usize = 32;
        self.bytes.reserve(more.len() + 8 * BLOCK);
        for chunk in more.chunks(BLOCK) {
            // The second half lets every copy have one size, which needs no call.
            let mut block = [b'.'; 2 * BLOCK];
            match chunk.first_chunk::<BLOCK>() {
                Some(whole) => block[..BLOCK].copy_from_slice(whole),
                None => block[..chunk.len()].copy_from_slice(chunk),
            }
            let (mut blanks, mut breaks) = (0, 0);
            for (shift, lane) in [0, 16].into_iter().zip(block.as_chunks_mut::<16>().0) {
                let (bytes, space) = (u8x16::from_array(*lane), u8x16::splat(b' '));
                let (clean, is_break) = (bytes.max(space), bytes.simd_eq(u8x16::splat(b'\n')));
                blanks |= u64::from(clean.simd_eq(space).to_bitmask()) << shift;
                breaks |= u64::from(is_break.to_bitmask()) << shift;
                *lane = is_break.select(bytes, clean).to_array();
            }
            let mut surplus = blanks
                & (blanks << 1 | u64::from(self.bytes.last().is_none_or(|&last| last <= b' ')));
            let mut from = 0;
            loop {
                let to = chunk.len().min(surplus.trailing_zeros() as usize);
                let length = self.bytes.len() + to - from;
                self.bytes.extend_from_slice(&block[from..from + BLOCK]);
                self.bytes.truncate(length);
                if surplus == 0 {
                    break;
                }
                from = to + (surplus >> to).trailing_ones() as usize;
                let run = surplus & ((1 << from) - 1);
                if let Some(last) = self.bytes.last_mut() {
                    *last = if breaks & run == 0 { *last } else { b'\n' };
                }
                surplus ^= run;
            }
        }
    }

    #[inline]
    pub fn end_word(&mut self) {
        if self.bytes.last().is_some_and(|&last| last > b' ') && !self.is_full() {
            self.bytes.push(b' ');
        }
    }

    #[inline]
    pub fn end_line(&mut self) {
        self.end_word();
        if let Some(last @ b' ') = self.bytes.last_mut() {
            *last = b'\n';
        }
    }

    /// What was added since it had this length.
    pub fn since(&self, length: usize) -> Cow<'_, str> {
        let added = &self.bytes[length..];
        simdutf8::basic::from_utf8(added).map_or_else(|_| String::from_utf8_lossy(added), Cow::from)
    }

    pub fn join_lines(&mut self) {
        self.bytes.iter_mut().for_each(|byte| *byte = (*byte).max(b' '));
    }

    pub fn truncate(&mut self, length: usize) {
        self.bytes.truncate(length);
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= self.limit
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn finish(mut self) -> String {
        self.bytes.truncate(self.bytes.trim_ascii_end().len());
        String::from_utf8(self.bytes)
            .unwrap_or_else(|cut| String::from_utf8_lossy(cut.as_bytes()).into_owned())
    }
}

#[inline]
pub(super) fn has_override(text: &str) -> bool {
    let sign = RIGHT_TO_LEFT_OVERRIDE.as_bytes();
    memchr::memchr_iter(sign[2], text.as_bytes()).any(|at| text.as_bytes()[..=at].ends_with(sign))
}

/// Text in the order in which it is read, where an override has turned it round (Unicode's annex 9).
///
/// Hebrew and Arabic are read from the right anyway, so a line that is mostly in those stays as it is.
pub fn in_reading_order(text: &str) -> Cow<'_, str> {
    if !has_override(text) {
        return text.into();
    }
    let mut ordered = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let (line, end) = line.split_at(line.trim_end_matches(['\r', '\n']).len());
        let count =
            |kinds: &[BidiClass]| line.chars().filter(|&c| kinds.contains(&bidi_class(c))).count();
        if has_override(line) && count(&[BidiClass::R, BidiClass::AL]) <= count(&[BidiClass::L]) {
            let shown =
                ParagraphBidiInfo::new(line, Some(Level::ltr())).reorder_line(0..line.len());
            ordered.extend(shown.chars().filter(|c| !matches!(c, '\u{202a}'..='\u{202e}')));
        } else {
            ordered.push_str(line);
        }
        ordered.push_str(end);
    }
    ordered.into()
}

/// Text from mail as one harmless line for a terminal: no controls and no change of direction.
pub fn printable(text: &str) -> String {
    let harmful =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(harmful, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_space_collapses_across_pushes_and_before_the_limit() {
        let mut text = Text::new(9);
        for piece in [" \r\n a  ", "\t b \r", "\n\r\n  cdefghij"] {
            text.push(piece.as_bytes());
        }
        assert_eq!(text.finish(), "a b\ncdefg");
    }

    #[test]
    fn escapes_and_direction_marks_are_not_printed() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\u{fffd}[2J\u{fffd}\u{fffd}é");
    }
}
