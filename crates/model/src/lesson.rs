//! A lesson, as the model sees it.

use std::sync::Arc;

use mailweir_features::{Key, Tokens};
use serde::{Deserialize, Serialize};

use crate::class::Class;
use crate::score::Score;

/// A mailbox, as the model knows it: by the keyed hash of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Owner(pub(crate) u64);

impl Owner {
    /// The owner of the mailbox with this name.
    pub fn new(key: Key, mailbox: &str) -> Self {
        Self(key.hash(0, mailbox.as_bytes()))
    }
}

/// A lesson's number in the store.
pub type LessonId = i64;

/// That a message is of a class, for one mailbox or for all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lesson {
    /// Which lesson it is. A relabelled lesson keeps its number.
    pub id: LessonId,
    /// What the message is.
    pub class: Class,
    /// Whether it was inferred, and not given on purpose.
    pub weak: bool,
    /// Whose opinion it is.
    pub owner: Option<Owner>,
    /// What the live model made of the message before it was taught.
    pub before: Option<Score>,
}

/// Lessons with their tokens, in memory.
#[derive(Clone, Default)]
pub struct Examples {
    /// The lessons, oldest first.
    pub lessons: Vec<Lesson>,
    /// Each one's tokens.
    pub tokens: Vec<Arc<Tokens>>,
}

impl FromIterator<(Lesson, Arc<Tokens>)> for Examples {
    fn from_iter<I: IntoIterator<Item = (Lesson, Arc<Tokens>)>>(pairs: I) -> Self {
        let (lessons, tokens) = pairs.into_iter().unzip();
        Self { lessons, tokens }
    }
}

impl Examples {
    pub(crate) fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (Lesson, Arc<Tokens>)> + ExactSizeIterator {
        self.lessons.iter().copied().zip(self.tokens.iter().cloned())
    }
}
