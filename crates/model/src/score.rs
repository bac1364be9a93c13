//! Turns the SVM's margin into points on SpamAssassin's scale.

use serde::{Deserialize, Serialize};

use crate::class::Class;

/// This many points or more is spam.
pub const SPAM_POINTS: f64 = 5.0;

/// How spammy a message is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// On SpamAssassin's scale.
    pub points: f64,
    /// The SVM's output: about −1 for plain ham and 1 for plain spam.
    pub margin: f32,
    /// The points from which it is spam. The admin can set others than [`SPAM_POINTS`] for a mailbox.
    pub required: f64,
}

impl Score {
    /// A score that has these points and this margin, and is spam from [`SPAM_POINTS`].
    pub fn of(points: f64, margin: f32) -> Self {
        Self { points, margin, required: SPAM_POINTS }
    }

    /// Without a threshold nothing is spam.
    pub(crate) fn new(margin: f32, threshold: Option<f32>) -> Self {
        // Plain ham gets -5 and plain spam 10. Points hardly depend on the threshold until they near it,
        // so they compare across time.
        let (rise, bend) = (f64::from(margin), |rise: f64| (3.0 * rise).tanh());
        let units = match threshold.map(f64::from) {
            _ if rise <= 0.0 => rise,
            Some(threshold) if rise >= threshold => 1.0 + (rise - threshold) / (1.0 - threshold),
            Some(threshold) => bend(rise) / bend(threshold),
            None => 0.995 * bend(rise),
        };
        Self::of(SPAM_POINTS * units, margin)
    }

    /// Whether this is spam.
    pub fn is_spam(self) -> bool {
        self.points >= self.required
    }

    /// What the message is taken for.
    pub fn class(self) -> Class {
        if self.is_spam() { Class::Spam } else { Class::Ham }
    }

    /// The points to one decimal. They are rounded down, so that 4.96 does not read as spam.
    pub fn rounded(self) -> f64 {
        (self.points * 10.0).floor() / 10.0 + 0.0
    }
}
