//! An entity that was found in a text, and the kinds of entity.

use std::ops::Range;

use serde::{Deserialize, Serialize};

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
