//! The words that a tagger knows: those that it was trained on, and those that have classes.
//!
//! Classes group words that are used alike, so that what was learned of `Paris` carries over to
//! `Lisbon`. `model/rebuild` makes them, and says what each column is.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use flate2::read::GzDecoder;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::labelled::Sentence;

/// A rarer word stays unknown.
const MIN_COUNT: u32 = 2;
/// A word is common if it occurs this often without a capital, and almost never in a name when it does.
const MIN_COMMON_COUNT: u32 = 8;

/// A line for each word: the word and its classes, with tabs between.
static CLASSES: LazyLock<String> = LazyLock::new(|| {
    let packed = GzDecoder::new(&include_bytes!("../model/classes.tsv.gz")[..]);
    std::io::read_to_string(packed).expect("the tests load them")
});

/// What is known of a word in lower case. Zero means unknown.
#[derive(Clone, Copy, Default)]
pub(super) struct Known {
    /// Its place among the words that were trained on, from 1.
    pub number: u32,
    pub classes: [u16; 4],
    /// Whether it is a common word, which can be part of a name only if it has a capital.
    pub is_common_word: bool,
}

/// The words of a training text, in lower case.
#[derive(Serialize, Deserialize)]
pub(super) struct TrainingWords(Vec<(String, Usage)>);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Usage {
    count: u32,
    is_common_word: bool,
}

impl TrainingWords {
    pub fn new(sentences: &[&Sentence]) -> Self {
        #[derive(Default)]
        struct Counts {
            all: u32,
            small: u32,
            small_in_names: u32,
        }
        let (mut counts, mut buffer) = (BTreeMap::<String, Counts>::new(), String::new());
        for sentence in sentences {
            for (word, tag) in sentence.words.iter().zip(sentence.tags()) {
                let counts = counts.entry(lower(word, &mut buffer).into()).or_default();
                let is_small = !word.contains(char::is_uppercase);
                counts.all += 1;
                counts.small += u32::from(is_small);
                counts.small_in_names += u32::from(is_small && tag.is_name());
            }
        }
        // Links and the handles in tweets name people, and would be of no use in mail.
        counts.retain(|word, counts| {
            counts.all >= MIN_COUNT && (word.len() == 1 || !word.contains(['/', '@']))
        });
        let usage = |(word, Counts { all, small, small_in_names })| {
            let is_common_word = small >= MIN_COMMON_COUNT && small_in_names <= small / 1000;
            (word, Usage { count: all, is_common_word })
        };
        Self(counts.into_iter().map(usage).collect())
    }

    /// How often the word with this number occurs.
    pub fn count(&self, number: u32) -> u32 {
        number.checked_sub(1).map_or(0, |index| self.0[index as usize].1.count)
    }
}

pub(super) struct Vocabulary(HashMap<Box<str>, Known>);

impl Vocabulary {
    pub fn new(trained: &TrainingWords) -> Self {
        let classed = CLASSES.lines().filter_map(|line| {
            let mut columns = line.split('\t');
            let word = columns.next()?.into();
            let classes =
                [(); 4].map(|()| columns.next().and_then(|class| class.parse().ok()).unwrap_or(0));
            Some((word, Known { classes, ..Known::default() }))
        });
        let mut words: HashMap<Box<str>, Known> = classed.collect();
        for (number, (word, usage)) in (1..).zip(&trained.0) {
            let known = words.entry(word.as_str().into()).or_default();
            (known.number, known.is_common_word) = (number, usage.is_common_word);
        }
        Self(words)
    }

    pub fn get(&self, lowered: &str) -> Known {
        self.0.get(lowered).copied().unwrap_or_default()
    }
}

/// The form under which a word is known.
pub(super) fn lower<'a>(word: &'a str, buffer: &'a mut String) -> &'a str {
    if word.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return word;
    }
    buffer.clear();
    buffer
        .extend(word.chars().flat_map(char::to_lowercase).map(|c| if c == '’' { '\'' } else { c }));
    buffer
}
