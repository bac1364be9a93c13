//! The marks of other filters that a model has found on its lessons, and takes out of every message.

use std::borrow::Cow;
use std::sync::Arc;

use mailweir_features::{Field, Layout, Tokens};
use mailweir_learning::counts::Bags;
use serde::{Deserialize, Serialize};

use crate::class::Class;
use crate::layout::{FIELD_COUNT, FIELD_ROWS, rows_of};

/// A token that is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub field: Field,
    pub token: u32,
    /// The class that has it.
    pub class: Class,
    /// By how much its shares of the two classes differ, or those of all variants of the mark together. It is
    /// 0 for an ordinary token that only comes with a mark.
    pub gap: f32,
}

impl Mark {
    pub fn is_on(&self, tokens: &Bags) -> bool {
        tokens.get(self.field as usize).tokens.contains(&self.token)
    }
}

/// What was found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Findings {
    /// The plainest first.
    pub tokens: Vec<Mark>,
    /// The fields that are ignored whole.
    pub fields: Vec<Field>,
    pub wrappers: Wrappers,
}

/// Whether some filter wraps the site's spam in a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wrappers {
    /// No retrain has had enough spam to tell. The model may be going by the wrappers.
    #[default]
    Unknown,
    /// Most spam comes bare.
    Absent,
    /// A lesson teaches the message that is attached to it.
    Found,
}

/// What a model ignores.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Findings", into = "Findings")]
pub struct Marks {
    pub(crate) found: Findings,
    /// A bit for each row of the model, or nothing if no token is ignored.
    bits: Vec<u64>,
}

impl From<Findings> for Marks {
    fn from(found: Findings) -> Self {
        let mut bits = vec![0; if found.tokens.is_empty() { 0 } else { FIELD_ROWS.div_ceil(64) }];
        let tokens =
            found.tokens.iter().map(|mark| rows_of(mark.field).start + mark.token as usize);
        for row in tokens.chain(found.fields.iter().flat_map(|&field| rows_of(field))) {
            if let Some(word) = bits.get_mut(row / 64) {
                *word |= 1 << (row % 64);
            }
        }
        Self { found, bits }
    }
}

impl From<Marks> for Findings {
    fn from(marks: Marks) -> Self {
        marks.found
    }
}

/// Whether these tokens are followed by those of an attached message.
pub(crate) fn has_attached(tokens: &Tokens) -> bool {
    tokens.layout.attached.is_some()
}

impl Marks {
    /// What the last retrain found out about wrappers.
    pub fn wrappers(&self) -> Wrappers {
        self.found.wrappers
    }

    fn contains(&self, field: Field, token: u32) -> bool {
        let row = rows_of(field).start + token as usize;
        self.bits.get(row / 64).is_some_and(|bits| bits >> (row % 64) & 1 == 1)
    }

    /// Whether one of these gives the class away, and `other` lacks it.
    pub(crate) fn has_plain_one_beyond(&self, other: &Self, plain_gap: f32) -> bool {
        let is_new = |mark: &Mark| mark.gap >= plain_gap && !other.contains(mark.field, mark.token);
        self.found.tokens.iter().any(is_new)
            || (self.wrappers() == Wrappers::Found && other.wrappers() != Wrappers::Found)
    }

    fn filtered(&self, tokens: &Bags, first_bag: usize) -> Bags {
        let keeps = |field: usize, token| !self.contains(Field::ALL[field], token);
        tokens.filtered(first_bag..first_bag + FIELD_COUNT, keeps)
    }

    /// The tokens by which a message is scored. A wrapper stays on, since any sender can write one.
    pub(crate) fn for_scoring<'a>(&self, tokens: &'a Bags) -> Cow<'a, Bags> {
        if self.bits.is_empty() {
            Cow::Borrowed(tokens)
        } else {
            Cow::Owned(self.filtered(tokens, 0))
        }
    }

    /// The same for the message without its attached files, and for the files without their cover note.
    pub(crate) fn for_scoring_in_part(&self, tokens: &Tokens) -> impl Iterator<Item = Bags> {
        let Layout { without_files, without_note, .. } = tokens.layout;
        without_files.into_iter().chain(without_note).map(|first| self.filtered(tokens, first))
    }

    /// The tokens that a lesson of this class teaches.
    ///
    /// Spam does not teach its cover note, since wanted files come with the same words.
    pub(crate) fn for_teaching(&self, tokens: Arc<Tokens>, class: Class) -> Arc<Tokens> {
        let Layout { attached, without_note, .. } = tokens.layout;
        let attached = attached.filter(|_| self.wrappers() == Wrappers::Found);
        match attached.or(without_note.filter(|_| class == Class::Spam)) {
            None if self.bits.is_empty() => tokens,
            first_bag => Arc::new(tokens.with_bags(self.filtered(&tokens, first_bag.unwrap_or(0)))),
        }
    }
}
