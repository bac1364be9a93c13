//! Places the 5.0 line by a budget of lost ham, and turns margins into points.
//!
//! A budget of 0.1% lies far beyond the few hundred ham margins that a site has, and the highest of
//! those are mostly wrong labels. So the line is not an observed quantile: an exponential tail is
//! fitted to the upper part of the margins, by medians, and followed out to the budget.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Class, Summary};
use crate::knob;

/// This many points or more is spam.
pub const SPAM_POINTS: f64 = 5.0;

/// Older ham margins are dropped.
const MAX_MARGINS: usize = 2000;
/// The share of the margins that counts as the tail.
const TAIL: f32 = 0.1;
/// Lost ham is seen only if someone rescues it, which we take to be one time in three.
const RESCUE_WEIGHT: usize = 3;
/// Points for each unit of margin, below zero and above the line. Only between the two do points
/// depend on the line, so they compare across time.
const POINTS_PER_MARGIN: f64 = 8.0;

/// How spammy a message is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// On SpamAssassin's scale.
    pub points: f64,
    /// The SVM's output: about −1 for plain ham and 1 for plain spam.
    pub margin: f32,
}

impl Score {
    pub(super) fn new(margin: f32, model: &Summary) -> Self {
        let rise = f64::from(margin);
        let points = match model.line.map(f64::from) {
            _ if rise <= 0.0 => POINTS_PER_MARGIN * rise,
            Some(line) if rise >= line => SPAM_POINTS + POINTS_PER_MARGIN * (rise - line),
            Some(line) => SPAM_POINTS * rise / line,
            None => 0.98 * SPAM_POINTS * (3.0 * rise).tanh(),
        };
        Self { points, margin }
    }

    /// Whether this is spam.
    pub fn is_spam(self) -> bool {
        self.points >= SPAM_POINTS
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

/// Margins that ham got before it was taught, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct HamMargins(VecDeque<f32>);

impl HamMargins {
    pub fn record(&mut self, score: Score) {
        for _ in 0..if score.is_spam() { RESCUE_WEIGHT } else { 1 } {
            if self.0.len() == MAX_MARGINS {
                self.0.pop_front();
            }
            self.0.push_back(score.margin);
        }
    }

    /// The line for a model that holds this many ham and spam lessons.
    pub fn line(&self, lost_ham_percent: f64, [ham, spam]: [u32; 2]) -> Option<f32> {
        if ham == 0 || spam == 0 {
            return None;
        }
        let mut margins: Vec<f32> = self.0.iter().copied().collect();
        let seen = margins.len() as f32;
        let mut above = |share: f32| {
            let rank = (share * seen) as usize;
            if margins.is_empty() {
                0.0
            } else {
                *margins.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1
            }
        };
        let start = above(TAIL);
        let scale = (above(TAIL / 2.0) - start) / std::f32::consts::LN_2;
        let evidence = seen / (seen + 100.0);
        let scale = evidence * scale + (1.0 - evidence) * 0.25;
        let reach = (TAIL / (lost_ham_percent as f32 / 100.0)).ln();
        let ceiling = knob!(CEIL, 0.42)
            + knob!(THIN, 0.2) * knob!(THINK, 100.0) / (ham as f32 + knob!(THINK, 100.0));
        let floor = knob!(FLOOR, 0.25);
        let fitted = (start + scale * reach).clamp(floor, ceiling);
        Some(evidence * fitted + (1.0 - evidence) * ceiling)
    }
}
