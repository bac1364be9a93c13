//! Splits text into words, in one spelling: lower case, plain letters, nothing invisible.
//!
//! In scripts without spaces each character is a word, so that word pairs are its usual bigrams.

use std::hint::select_unpredictable;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};
use wide::u8x16;

/// Words are found in this many bytes at a time.
const STRIDE: usize = 64;
/// Longer words are told apart by their start and their length.
const PACKED_BYTES: usize = 16;

/// Each ASCII character as it stands in a word, or a space if it parts words.
fn fold_ascii(byte: u8) -> u8 {
    let lower = byte | 0x20;
    if lower.wrapping_sub(b'a') < 26 {
        lower
    } else if byte.wrapping_sub(b'0') < 10 || byte == b'$' {
        byte
    } else {
        b' '
    }
}

/// The tricks that a text played.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Disguise {
    /// Letters from another script, or mathematical or small-capital ones, stood for Latin letters.
    pub look_alikes: bool,
    /// Invisible characters stood inside a word.
    pub invisibles: bool,
}

/// A text's words, separated by spaces.
#[derive(Default)]
pub(super) struct Folded {
    bytes: Vec<u8>,
    word: String,
    /// The first `count` are where words start and end, in turn.
    edges: Vec<u32>,
    count: usize,
}

/// One word of a [`Folded`] text.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    start: &'a [u8; PACKED_BYTES],
    rest: &'a [u8],
    length: usize,
}

impl Word<'_> {
    /// The word as two numbers. Days, years and the like give only their shape, as serials do.
    #[inline]
    pub fn packed(self, serials: bool) -> [u64; 2] {
        const EACH: u64 = u64::MAX / 255;
        const KEPT: [u128; PACKED_BYTES + 1] = {
            let (mut masks, mut length) = ([0; PACKED_BYTES + 1], 1);
            while length <= PACKED_BYTES {
                masks[length] = u128::MAX >> (8 * (PACKED_BYTES - length));
                length += 1;
            }
            masks
        };
        let kept = KEPT[self.length.min(PACKED_BYTES)];
        let word = u128::from_le_bytes(*self.start) & kept;
        let (low, high) = (word as u64, (word >> 64) as u64);
        // Among the bytes that folding leaves, only digits have bit 4 set and bits 6 and 7 clear.
        let digits = |half: u64| (half >> 4) & !(half >> 6) & !(half >> 7) & EACH;
        let is_number = digits(low) == EACH & kept as u64;
        let is_shape = if serials {
            is_number | ((digits(low) | digits(high) != 0) & (self.length > 3))
        } else {
            is_number & (self.length < 5)
        };
        let (shape, length) = (self.length.min(40) as u64, (self.length as u64) << 56);
        [
            select_unpredictable(is_shape, shape, low),
            select_unpredictable(is_shape, u64::from(is_number), high ^ length),
        ]
    }

    pub fn text(self) -> String {
        String::from_utf8_lossy(&self.rest[..self.length.min(40)]).into_owned()
    }
}

impl Folded {
    pub fn fold(&mut self, text: &str) -> Disguise {
        let mut disguise = Disguise::default();
        self.bytes.clear();
        let mut rest = text;
        loop {
            let plain = encoding_rs::Encoding::ascii_valid_up_to(rest.as_bytes());
            if plain == rest.len() {
                self.bytes.extend(rest.bytes().map(fold_ascii));
                break;
            }
            let start = rest[..plain].trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len();
            let end =
                rest.bytes().skip(plain).position(|b| b.is_ascii() && !b.is_ascii_alphanumeric());
            let end = end.map_or(rest.len(), |length| plain + length);
            self.bytes.extend(rest[..start].bytes().map(fold_ascii));
            self.fold_unicode(&rest[start..end], &mut disguise);
            rest = &rest[end..];
        }
        let padded = (self.bytes.len() + 1).next_multiple_of(STRIDE) + PACKED_BYTES;
        self.bytes.resize(padded, b' ');
        self.find_edges();
        disguise
    }

    fn fold_unicode(&mut self, run: &str, disguise: &mut Disguise) {
        let mut interrupted = false;
        for c in run.chars() {
            if c.is_ascii() {
                disguise.invisibles |= interrupted;
                self.word.push(c.to_ascii_lowercase());
            } else if is_invisible(c) {
                // A soft hyphen inside a word is honest typesetting.
                interrupted =
                    c != '\u{ad}' && self.word.ends_with(|c: char| c.is_ascii_alphabetic());
                continue;
            } else if is_unspaced(c) || is_pictograph(c) {
                self.end_word(disguise);
                self.bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
                self.bytes.push(b' ');
            } else if c.is_alphanumeric() || is_combining_mark(c) {
                disguise.look_alikes |=
                    matches!(c, '\u{1d400}'..='\u{1d7ff}' | '\u{24b6}'..='\u{24e9}');
                decompose_compatible(c, |part| self.word.extend(part.to_lowercase()));
            } else {
                self.end_word(disguise);
            }
            interrupted = false;
        }
        self.end_word(disguise);
    }

    fn end_word(&mut self, disguise: &mut Disguise) {
        if self.word.is_ascii() {
            self.bytes.extend(self.word.bytes().map(fold_ascii));
        } else if let Some(plain) = unmasked(&self.word) {
            disguise.look_alikes = true;
            self.bytes.extend(plain);
        } else {
            for c in self.word.nfc() {
                self.bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        self.bytes.push(b' ');
        self.word.clear();
    }

    /// Finds where words start and end. A bit mask gives the edges, so no branch depends on one byte.
    fn find_edges(&mut self) {
        let (strides, mut count, mut inside) = (self.bytes.as_chunks::<STRIDE>().0, 0, 0);
        if self.edges.len() < self.bytes.len() + STRIDE {
            self.edges.resize(self.bytes.len() + STRIDE, 0);
        }
        for (offset, stride) in (0u32..).step_by(STRIDE).zip(strides) {
            let spaces = |lane: &[u8; 16]| {
                u64::from(u8x16::from_array(*lane).simd_eq(u8x16::splat(b' ')).to_bitmask())
            };
            let letters =
                !stride.as_chunks().0.iter().rev().fold(0, |mask, lane| mask << 16 | spaces(lane));
            let mut edges = letters ^ (letters << 1 | inside);
            let found = edges.count_ones() as usize;
            // Writing a few edges too many is quicker than a loop whose end cannot be foreseen.
            for sixteen in
                self.edges[count..count + found.next_multiple_of(16)].as_chunks_mut::<16>().0
            {
                for edge in sixteen {
                    *edge = offset + edges.trailing_zeros();
                    edges &= edges.wrapping_sub(1);
                }
            }
            (count, inside) = (count + found, letters >> 63);
        }
        self.count = count;
    }

    /// The words of the text that was last folded.
    pub fn words(&self) -> impl ExactSizeIterator<Item = Word<'_>> {
        self.edges[..self.count].as_chunks().0.iter().map(|&[start, end]: &[u32; 2]| {
            let rest = &self.bytes[start as usize..];
            Word {
                start: rest.first_chunk().unwrap_or(&[0; PACKED_BYTES]),
                rest,
                length: (end - start) as usize,
            }
        })
    }
}

/// Calls `visit` with each word of a text, in the one spelling that tokens use.
pub fn each_word(text: &str, mut visit: impl FnMut(&str)) {
    let mut folded = Folded::default();
    folded.fold(text);
    folded.words().for_each(|word| visit(&word.text()));
}

/// The Latin word that this one imitates, if it mixes scripts or uses small capitals (UTS 39).
fn unmasked(word: &str) -> Option<Vec<u8>> {
    const SMALL_CAPITALS: &str = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ";
    let is_foreign = |c: char| matches!(c, '\u{370}'..='\u{58f}' | '\u{13a0}'..='\u{13ff}' | '\u{ab70}'..='\u{abbf}');
    let is_small = |c: char| matches!(c, '\u{1d00}'..='\u{1d22}');
    let is_mixed = word.contains(is_foreign) && word.bytes().any(|b| b.is_ascii_alphabetic());
    if !is_mixed && !word.contains(is_small) {
        return None;
    }
    let latin = |c: char| {
        if c.is_ascii() {
            return Some(c as u8);
        }
        let small = SMALL_CAPITALS.chars().position(|small| small == c).map(|at| b'a' + at as u8);
        // The word was put in lower case, but it may be the capital that looked Latin.
        small.or_else(|| {
            std::iter::once(c).chain(c.to_uppercase()).find_map(|form| {
                let like = unicode_security::skeleton(form.encode_utf8(&mut [0; 4])).next()?;
                like.is_ascii_alphanumeric().then_some(fold_ascii(like as u8))
            })
        })
    };
    word.chars().filter(|&c| !is_combining_mark(c)).map(latin).collect()
}

pub(super) fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e0fff}')
}

/// Thai, Lao, Myanmar, Khmer, kana and Han.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Currency signs, dingbats and emoji.
fn is_pictograph(c: char) -> bool {
    matches!(c, '£' | '¥' | '\u{20a0}'..='\u{20bf}' | '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> (String, Disguise) {
        let mut folded = Folded::default();
        let disguise = folded.fold(text);
        (folded.words().map(Word::text).collect::<Vec<_>>().join(" "), disguise)
    }

    #[test]
    fn disguised_words_are_read_plainly_and_noted() {
        for text in ["P\u{430}yP\u{430}l", "𝐏𝐚𝐲𝐏𝐚𝐥", "ᴘᴀʏᴘᴀʟ"] {
            assert_eq!(
                words(text),
                ("paypal".into(), Disguise { look_alikes: true, invisibles: false })
            );
        }
        assert_eq!(
            words("Pay\u{200b}Pal"),
            ("paypal".into(), Disguise { look_alikes: false, invisibles: true })
        );
    }

    #[test]
    fn honest_foreign_text_is_no_disguise() {
        let expected = "привет café café 你 好 ok5";
        assert_eq!(
            words("Привет, CAFÉ cafe\u{301}! 你好，OK５"),
            (expected.into(), Disguise::default())
        );
    }

    #[test]
    fn words_are_found_wherever_they_cross_a_stride() {
        for gap in 0..2 * STRIDE {
            let text = format!("{}Hello, {} wide world", ".".repeat(gap), "x".repeat(gap + 1));
            assert_eq!(
                words(&text).0,
                format!("hello {} wide world", "x".repeat((gap + 1).min(40)))
            );
        }
    }
}
