//! A message has one label in each mailbox. This says which of two stands.

use serde::{Deserialize, Serialize};

use super::{MINUTE, Time};
use crate::model::Class;

/// Moves that lie within this time of each other belong to one burst.
pub(super) const BURST_WINDOW: Time = MINUTE;

/// Where a label came from, from the least deliberate to the most.
///
/// The store keeps each one's position, so a change here needs a new store format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    /// The message lay in a folder, and nobody was seen to put it there.
    Folder,
    /// A keyword such as `$Junk`, which a client's own filter may have set.
    Keyword,
    /// It was moved in bulk, or long after it came.
    Tidying,
    /// Someone moved this one message, or taught it on purpose.
    Correction,
}

impl Source {
    /// Every source, in the order of the numbers that the store gives them.
    pub const ALL: [Self; 4] = [Self::Folder, Self::Keyword, Self::Tidying, Self::Correction];

    /// Its name in logs and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Folder => "folder",
            Self::Keyword => "keyword",
            Self::Tidying => "tidying",
            Self::Correction => "correction",
        }
    }
}

/// What a message is taken to be, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    /// Spam or ham.
    pub class: Class,
    /// Why.
    pub source: Source,
}

impl Label {
    /// The label that someone gives on purpose.
    pub fn correction(class: Class) -> Self {
        Self { class, source: Source::Correction }
    }

    /// Whether it counts for less than a correction.
    pub fn is_weak(self) -> bool {
        self.source != Source::Correction
    }

    /// Whether this label takes the place of one that was given `age` seconds ago.
    pub fn replaces(self, old: Self, age: Time) -> bool {
        if self.class != old.class {
            return self.source >= old.source.min(Source::Tidying);
        }
        match (old.source, self.source) {
            // The first moves of a burst looked like corrections until the rest followed.
            (Source::Correction, Source::Tidying) => (0..=BURST_WINDOW).contains(&age),
            (old, new) => new > old && new >= Source::Tidying,
        }
    }
}
