//! Places the 5.0 line by a budget of lost ham, and turns margins into points.
//!
//! A budget of 0.1% lies far beyond the few hundred ham margins that a site has, and the highest of
//! those are mostly wrong labels. So the line is not an observed quantile: an exponential tail is
//! fitted to the upper part of the margins, by medians, and followed out to the budget.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Class, Summary};

/// This many points or more is spam.
pub const SPAM_POINTS: f64 = 5.0;

/// Older ham margins are dropped.
const MAX_MARGINS: usize = 4000;
/// The share of the margins that counts as the tail.
const TAIL: f32 = 0.1;
/// Lost ham is seen only if someone rescues it, which we take to be one time in three.
const RESCUE_WEIGHT: usize = 3;
/// The tail's scale, until it has been measured,
const USUAL_SCALE: f32 = 0.12;
/// and how many margins such an assumption is worth.
const PRIOR_MARGINS: f32 = 20.0;
/// At a budget of 0.1% the line is never below this. Unrescued ham goes unseen, so an estimate can creep down.
const FLOOR: f32 = 0.3;
/// Nor is it above this, or wrong labels would drive it up until no spam is caught,
const CEILING: f32 = 0.5;
/// but for as much as this while ham lessons are few.
const CAUTION: f32 = 0.18;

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
        // Plain ham gets -5 and plain spam 10. Points hardly depend on the line until they near it,
        // so they compare across time.
        let (rise, bend) = (f64::from(margin), |rise: f64| (3.0 * rise).tanh());
        let lines = match model.line.map(f64::from) {
            _ if rise <= 0.0 => rise,
            Some(line) if rise >= line => 1.0 + (rise - line) / (1.0 - line),
            Some(line) => bend(rise) / bend(line),
            None => 0.995 * bend(rise),
        };
        let points = SPAM_POINTS * lines;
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
        // The older half was scored by a model that knew much less.
        let mut margins: Vec<f32> =
            self.0.iter().rev().take((self.0.len() / 2).max(100)).copied().collect();
        let seen = margins.len() as f32;
        // Between two margins it interpolates, so that one more lesson never makes the line jump.
        let mut above = |share: f32| {
            let (rank, mut at) = (share * seen, |rank: usize| match margins.len() {
                0 => 0.0,
                length => {
                    *margins.select_nth_unstable_by(rank.min(length - 1), |a, b| b.total_cmp(a)).1
                }
            });
            (1.0 - rank.fract()) * at(rank as usize) + rank.fract() * at(rank as usize + 1)
        };
        let blend = |measured: f32, assumed: f32| {
            (seen * measured + PRIOR_MARGINS * assumed) / (seen + PRIOR_MARGINS)
        };
        let start = above(TAIL);
        let scale = blend((above(TAIL / 2.0) - start) / std::f32::consts::LN_2, USUAL_SCALE);
        let budget = lost_ham_percent as f32 / 100.0;
        let shift = USUAL_SCALE * (0.001 / budget).ln();
        let ceiling = CEILING + shift + CAUTION * 100.0 / (ham as f32 + 100.0);
        let fitted = (start + scale * (TAIL / budget).ln()).clamp(FLOOR + shift, ceiling);
        Some(blend(fitted, ceiling).clamp(0.05, 0.95))
    }
}
