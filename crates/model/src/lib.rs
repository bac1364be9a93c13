//! The trained filter: it scores, explains, takes lessons one by one, and is retrained from all.
//!
//! `docs/model.md` gives the reasons behind the kernel and the constants.

mod explain;
mod file;
mod fisher;
mod fit;
mod jury;
mod line;
mod private;
mod reasons;
mod retrain;
pub mod sorter;
mod standing;
mod teach;

use serde::{Deserialize, Serialize};

pub use explain::{Explanation, Reason};
pub use fit::Kernel;
pub use line::{SPAM_POINTS, Score};
pub use retrain::{Candidate, Comparison, Corpus, Examples};
pub use teach::{Learner, Lesson, LessonId};

use fisher::Fisher;
use mailweir_features::{Key, Reading};
use mailweir_learning::counts::Bags;

/// How the filter is trained.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The share of ham, in percent, that may score as spam.
    pub lost_ham_percent: f64,
    /// The SVM's `C`. Unset, each retrain chooses it.
    pub cost: Option<sorter::Cost>,
    /// How mailboxes' folders are learned.
    pub sorting: sorter::Settings,
    /// Only `eval` sets another than the default.
    #[serde(skip)]
    pub kernel: Kernel,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            lost_ham_percent: 0.1,
            cost: None,
            sorting: Default::default(),
            kernel: Kernel::default(),
        }
    }
}

/// What a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Wanted mail.
    Ham,
    /// Unwanted mail.
    Spam,
}

impl Class {
    /// Both classes, in the order of their indexes.
    pub const BOTH: [Self; 2] = [Self::Ham, Self::Spam];

    /// `ham` or `spam`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ham => "ham",
            Self::Spam => "spam",
        }
    }

    /// The class with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::BOTH.into_iter().find(|class| class.name().eq_ignore_ascii_case(name))
    }

    fn sign(self) -> f32 {
        match self {
            Self::Ham => -1.0,
            Self::Spam => 1.0,
        }
    }
}

/// A mailbox, as the model knows it: by the keyed hash of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Owner(u64);

impl Owner {
    /// The owner of the mailbox with this name.
    pub fn new(key: Key, mailbox: &str) -> Self {
        Self(key.hash(0, mailbox.as_bytes()))
    }
}

/// What a model says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The key that its tokens are hashed with.
    pub key: Key,
    /// Its number among the stored models, or 0 before the first retrain.
    pub version: i64,
    /// When it was retrained, in Unix seconds.
    pub trained_at: i64,
    /// The newest change to the lessons that it holds.
    pub revision: i64,
    /// How many ham and spam lessons it holds, but for those of mailboxes that have lost their say.
    pub lessons: [u32; 2],
    /// The SVM's `C`.
    pub cost: f32,
    /// The margin that is worth 5.0 points, once there are lessons of both classes.
    pub line: Option<f32>,
    /// The budget by which that was placed.
    pub lost_ham_percent: f64,
}

impl Summary {
    /// How far an SVM leans toward the class of which it has more lessons, on mail unlike any of them.
    fn lean(&self) -> f32 {
        let [ham, spam] = self.lessons.map(|count| count as f32 + 1.0);
        (0.05 * (spam / ham).ln()).clamp(-0.2, 0.2)
    }
}

/// All that scoring needs.
pub struct Model {
    /// What it says of itself.
    pub summary: Summary,
    fisher: Fisher,
}

impl Model {
    /// With this many lessons of each class, the line is no longer held back much by thin evidence.
    pub const READY_LESSONS: u32 = 50;

    /// Scores a message, for one mailbox or for none in particular.
    pub fn score(&self, reading: &Reading, owner: Option<Owner>) -> Score {
        self.score_tokens(&reading.tokens(self.summary.key), owner)
    }

    /// Scores tokens that were hashed with this model's key.
    pub fn score_tokens(&self, tokens: &Bags, owner: Option<Owner>) -> Score {
        let margin = self.fisher.project(tokens).1 + self.fisher.private.margin(tokens, owner);
        Score::new(margin - self.summary.lean(), &self.summary)
    }

    /// Whether it knows enough of both classes to overrule another filter.
    pub fn is_ready(&self) -> bool {
        self.summary.lessons.iter().all(|&count| count >= Self::READY_LESSONS)
    }

    /// How many components its mixture has, beside the one that all messages share.
    pub fn components(&self) -> usize {
        self.fisher.shape.components.len()
    }
}
