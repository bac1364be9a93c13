//! What the model and the rules together make of a message.

use serde::{Deserialize, Serialize};

use crate::model::Score;

/// What the mail server should do with a message. The harsher actions come later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Action {
    /// Deliver it.
    #[default]
    Accept,
    /// Deliver it as spam.
    Tag,
    /// Ask its sender to try again later.
    Defer,
    /// Keep it in the queue until the admin has looked at it.
    Hold,
    /// Refuse it.
    Reject,
}

impl Action {
    pub const ALL: [Self; 5] = [Self::Accept, Self::Tag, Self::Defer, Self::Hold, Self::Reject];

    /// Its name in logs and metrics.
    pub fn name(self) -> &'static str {
        ["accept", "tag", "defer", "hold", "reject"][self as usize]
    }
}

/// A message's score once the rules have been applied, and what the admin wants done with it.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub score: Score,
    /// Whether a rule applied, there is proof, or the model has had enough lessons. Only then may it overrule another filter.
    pub ready: bool,
    pub action: Action,
    /// The rule behind the action, for the log.
    pub rule: String,
    /// What the sender is told if it is refused.
    pub reply: String,
    /// Whether it is doubtful mail from a stranger, and the admin wants such mail greylisted.
    pub greylist: bool,
}

impl Verdict {
    /// The verdict that only accepts or tags, by this score.
    pub fn plain(score: Score, ready: bool, rule: &str) -> Self {
        let action = if score.is_spam() { Action::Tag } else { Action::Accept };
        Self { score, ready, action, rule: rule.into(), reply: String::new(), greylist: false }
    }

    /// The verdict for two recipients together. A message is one for both, so the milder holds, and neither loses mail.
    pub fn milder(self, other: Self) -> Self {
        let greylist = self.greylist && other.greylist;
        Self { greylist, ..if other.action < self.action { other } else { self } }
    }
}
