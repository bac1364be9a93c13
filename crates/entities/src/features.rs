//! The one feature set of both taggers: a word, its shape, affixes and classes, its neighbours, and
//! the previous tag.
//!
//! A feature is a template's number and its value, packed into 64 bits, so no two collide.

use super::tags::Tag;
use super::vocabulary::{Known, Vocabulary, lower};

pub(super) type Feature = u64;

/// The low bits of a feature say which template it belongs to.
pub(super) const TEMPLATE_BITS: u32 = 6;
/// How many features a word has, beside those of the previous tag.
const FEATURES: usize = 38;
/// A run of capitalised words is followed this far each way.
const MAX_RUN_WORDS: isize = 5;

/// What the features need of one word.
#[derive(Clone, Copy, Default)]
pub(super) struct Word {
    pub known: Known,
    /// Three bits for each run of capitals, small letters, digits and so on, and three for the length.
    shape: u32,
    case: Case,
    /// The first and the last four bytes in lower case, with the outermost lowest.
    prefix: u32,
    suffix: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Case {
    /// Beyond either end of the sentence.
    #[default]
    Absent,
    Lower,
    Title,
    Upper,
    Mixed,
    Number,
    Other,
}

impl Word {
    pub fn all<'a>(words: impl Iterator<Item = &'a str>, vocabulary: &Vocabulary) -> Vec<Self> {
        let mut buffer = String::new();
        let describe = |word: &str| {
            let (lowered, (shape, case)) = (lower(word, &mut buffer), shape(word));
            let (bytes, pack) =
                (lowered.as_bytes(), |packed: u32, &byte: &u8| packed << 8 | u32::from(byte));
            Self {
                known: vocabulary.get(lowered),
                shape,
                case,
                prefix: bytes[..bytes.len().min(4)].iter().rev().fold(0, pack),
                suffix: bytes[bytes.len().saturating_sub(4)..].iter().fold(0, pack),
            }
        };
        words.map(describe).collect()
    }

    fn has_capital(&self) -> bool {
        matches!(self.case, Case::Title | Case::Upper | Case::Mixed)
    }

    /// Whether it is a common word without a capital. Such a word is never tagged as part of a name,
    /// which saves the work for more than half of all words.
    pub fn is_common_word(&self) -> bool {
        self.known.is_common_word && !self.has_capital()
    }
}

fn shape(word: &str) -> (u32, Case) {
    const MAX_RUNS: u32 = 5;
    let (mut runs, mut length) = (0, 0);
    for c in word.chars() {
        let sort = match c {
            _ if c.is_lowercase() => 1,
            _ if c.is_uppercase() => 2,
            '0'..='9' => 3,
            '.' => 4,
            '@' | '/' | '_' => 5,
            _ if c.is_alphabetic() => 6,
            _ => 7,
        };
        if runs & 7 != sort && runs >> (3 * MAX_RUNS - 3) == 0 {
            runs = runs << 3 | sort;
        }
        length += 1;
    }
    let case = match runs {
        0o1 => Case::Lower,
        0o21 => Case::Title,
        0o2 => Case::Upper,
        _ if word.starts_with(char::is_alphabetic) => Case::Mixed,
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => Case::Number,
        _ => Case::Other,
    };
    (runs << 3 | length.min(5), case)
}

/// A sentence, from which the features of each word are computed.
pub(super) struct Context<'a> {
    pub words: &'a [Word],
    /// How much of it is capitalised. A capital says less in a heading, or in a text that has none.
    style: u64,
}

impl<'a> Context<'a> {
    pub fn new(words: &'a [Word]) -> Self {
        let count = |case: Case| words.iter().filter(|word| word.case == case).count();
        let (lower, title, upper) = (count(Case::Lower), count(Case::Title), count(Case::Upper));
        let style = match () {
            _ if title + upper == 0 => 0,
            _ if upper > lower + title => 1,
            _ if lower == 0 => 2,
            _ if title > lower => 3,
            _ => 4,
        };
        Self { words, style: 2 * style + u64::from(words.len() > 4) }
    }

    pub fn features(&self, at: usize) -> [Feature; FEATURES] {
        let nothing = &Word::default();
        let near = |by: isize| self.words.get(at.wrapping_add_signed(by)).unwrap_or(nothing);
        let [before2, before, own, after, after2] = [-2, -1, 0, 1, 2].map(near);
        // The ends of a run of capitals, and the words around it, tell `Bell Labs` from `Dr. Bell`.
        let [(back, first, behind), (on, last, ahead)] = [-1, 1].map(|step| {
            if !own.has_capital() {
                return (0, nothing, nothing);
            }
            let more =
                (1..=MAX_RUN_WORDS).take_while(|by| near(by * step).has_capital()).count() as isize;
            (
                more as u64,
                if more > 0 { near(more * step) } else { nothing },
                near((more + 1) * step),
            )
        });

        let case = |word: &Word| word.case as u64;
        // An unknown or masked word is represented by its letter case alone.
        let name = |word: &Word| match word.known.number {
            0 => case(word),
            number => 8 + u64::from(number),
        };
        let class = |word: &Word, column: usize| u64::from(word.known.classes[column]);
        let cased = |value: u64| value << 3 | case(own);
        let (prefix, suffix) = (u64::from(own.prefix), u64::from(own.suffix));
        let values = [
            0,
            // The word.
            name(own),
            cased(name(own)),
            own.shape.into(),
            cased(self.style << 1 | u64::from(at == 0)),
            prefix & 0xffff,
            prefix & 0xff_ffff,
            prefix,
            cased(suffix & 0xff),
            cased(suffix & 0xffff),
            suffix & 0xff_ffff,
            suffix,
            cased(class(own, 0)),
            class(own, 1),
            cased(class(own, 2)),
            cased(class(own, 3)),
            // Its neighbours.
            name(before),
            name(after),
            cased(name(before)),
            cased(name(after)),
            before.shape.into(),
            after.shape.into(),
            cased(case(before) << 3 | case(after)),
            cased(case(before2) << 3 | case(before)),
            cased(case(after) << 3 | case(after2)),
            class(before, 0),
            class(after, 0),
            class(before, 1),
            class(after, 1),
            class(before, 2) << 3 | case(before),
            class(after, 2) << 3 | case(after),
            // Its run of capitals.
            back << 3 | on,
            class(first, 2),
            name(last),
            class(last, 0) << 1 | u64::from(back > 0),
            class(last, 1),
            name(behind),
            name(ahead),
        ];
        std::array::from_fn(|template| feature(template, values[template]))
    }

    /// The features that the previous word's tag gives.
    pub fn following(&self, at: usize, previous: Tag) -> [Feature; 2] {
        let tag = u64::from(previous.0);
        [feature(FEATURES, tag), feature(FEATURES + 1, tag << 3 | self.words[at].case as u64)]
    }
}

fn feature(template: usize, value: u64) -> Feature {
    value << TEMPLATE_BITS | template as u64
}
