//! Turns the SVM's margin into points on SpamAssassin's scale.

use serde::{Deserialize, Serialize};

use crate::class::Class;

/// This many points or more is spam.
pub const SPAM_POINTS: f64 = 5.0;

/// A margin that is this far below the threshold is worth no points.
const STEP: f64 = 0.3;
/// Above the threshold, five more points take this much margin. So plain spam gets about 10.
const SPAM_STEP: f64 = 0.58;
/// Below no points, five fewer take this much. So plain ham gets about −5.
const HAM_STEP: f64 = 1.12;

/// How spammy a message is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// On SpamAssassin's scale.
    pub points: f64,
    /// The model's output: about −1 for plain ham and 1 for plain spam.
    pub margin: f32,
    /// The points from which it is spam. The admin can set others than [`SPAM_POINTS`] for a mailbox.
    pub required: f64,
}

impl Score {
    /// A score that has these points and this margin, and is spam from [`SPAM_POINTS`].
    pub fn of(points: f64, margin: f32) -> Self {
        Self { points, margin, required: SPAM_POINTS }
    }

    pub(crate) fn new(margin: f32, threshold: f32) -> Self {
        let above = f64::from(margin - threshold);
        let units = match above {
            0.0.. => 1.0 + above / SPAM_STEP,
            _ if above >= -STEP => 1.0 + above / STEP,
            _ => (above + STEP) / HAM_STEP,
        };
        Self::of(SPAM_POINTS * units, margin)
    }

    /// The points for each unit of margin, between this score and that of no points.
    pub(crate) fn points_per_margin(self, threshold: f32) -> f64 {
        let distance = f64::from(self.margin - threshold) + STEP;
        if distance.abs() < 1e-6 { SPAM_POINTS / STEP } else { self.points / distance }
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
