//! Finds people, organisations and places in text with a learned tagger, and money, dates, phone
//! numbers, addresses and links by pattern.
//!
//! Nothing is compiled or loaded before the first call, and the same text always gives the same
//! entities. `docs/entities.md` has the method and the figures.

mod cues;
mod dates;
pub mod labelled;
mod measures;
mod money;
mod names;
mod network;
mod patterns;
mod svm;
mod tagger;
mod tags;
mod train;
mod vocabulary;
mod words;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use measures::{Measures, Tally};
pub use tagger::Tagger;
pub use tags::{NAMES, Name};
pub use train::TaggerKind;

/// Changes whenever a text would give other entities, so that an index of them can be rebuilt.
pub const VERSION: u32 = 1;

/// What an entity is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Normal form: `ana ruiz`.
    Person,
    /// Normal form: `acme`, without `Inc.` or the like.
    #[serde(rename = "org")]
    Organisation,
    /// Normal form: `new york`.
    Place,
    /// Normal form: `1250.50 USD`.
    Money,
    /// Normal form: `2026-03-05`, `2026-03` or `--03-05`.
    Date,
    /// Normal form: `+442079460000`, or the digits alone.
    Phone,
    /// For e-mail or for post. Normal form: `ana@example.org`, `12 high street`.
    Address,
    /// Normal form: `example.org/Path?query`.
    Link,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 8] = [
        Self::Person,
        Self::Organisation,
        Self::Place,
        Self::Money,
        Self::Date,
        Self::Phone,
        Self::Address,
        Self::Link,
    ];

    /// Its name, and then the other words for it.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Person => &["person", "per", "people", "name"],
            Self::Organisation => {
                &["org", "organisation", "organization", "company", "corporation"]
            }
            Self::Place => &["place", "loc", "location"],
            Self::Money => &["money", "amount"],
            Self::Date => &["date"],
            Self::Phone => &["phone", "tel"],
            Self::Address => &["address", "email"],
            Self::Link => &["link", "url"],
        }
    }

    /// Its name in queries and reports.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// The kind that a word stands for, in any letter case: `org`, `Organization`, `LOC`.
    pub fn named(word: &str) -> Option<Self> {
        let is_word = |name: &&str| name.eq_ignore_ascii_case(word);
        Self::ALL.into_iter().find(|kind| kind.names().iter().any(is_word))
    }
}

/// One mention of something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entity {
    /// What it is.
    pub kind: Kind,
    /// Its bytes in the text. Both ends are boundaries of characters.
    pub range: Range<usize>,
    /// A form that other spellings of the same thing share. It is one line, and never empty.
    pub normal: String,
}

/// The entities of a text, in order. No two overlap. Time and memory grow linearly with the text.
pub fn find(text: &str) -> Vec<Entity> {
    let mut entities = without_overlaps(patterns::find(text));
    let mut names = names::find(text);
    // A pattern is surer than the tagger.
    names.retain(|name| {
        let next = entities.partition_point(|entity| entity.range.end <= name.range.start);
        entities.get(next).is_none_or(|entity| entity.range.start >= name.range.end)
    });
    entities.append(&mut names);
    entities.sort_by_key(|entity| entity.range.start);
    entities
}

/// Of two that overlap it keeps the earlier, or else the longer.
fn without_overlaps(mut entities: Vec<Entity>) -> Vec<Entity> {
    entities.sort_by_key(|entity| (entity.range.start, std::cmp::Reverse(entity.range.end)));
    entities.dedup_by(|later, kept| later.range.start < kept.range.end);
    entities
}

/// Lower case, with one space between words and no full stop or comma at their ends.
fn plain(text: &str) -> String {
    let words = text.split_whitespace().map(|word| word.trim_matches(['.', ',']));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase()
}
