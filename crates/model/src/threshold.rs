//! Chooses the threshold, the margin that is worth 5.0 points, from a budget of lost ham.
//!
//! A budget of 0.1% lies far beyond the few hundred ham margins that a site has, and the highest of
//! those are mostly wrong labels. So the threshold is not an observed quantile: an exponential tail is
//! fitted to the upper part of the margins, by medians, and followed out to the budget.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::score::Score;
use crate::tuning::ThresholdTuning;

/// Older ham margins are dropped.
const MAX_MARGINS: usize = 4000;
/// The budget for which the floor and the ceiling are given.
const USUAL_BUDGET: f32 = 0.001;

/// Margins that ham got before it was taught, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HamMargins(VecDeque<f32>);

impl HamMargins {
    pub fn record(&mut self, score: Score, tuning: &ThresholdTuning) {
        for _ in 0..if score.is_spam() { tuning.rescue_weight } else { 1 } {
            if self.0.len() == MAX_MARGINS {
                self.0.pop_front();
            }
            self.0.push_back(score.margin);
        }
    }

    /// The threshold for a model that holds this many ham and spam lessons.
    pub fn threshold(
        &self,
        lost_ham_percent: f64,
        [ham, spam]: [u32; 2],
        tuning: &ThresholdTuning,
    ) -> Option<f32> {
        if ham == 0 || spam == 0 {
            return None;
        }
        let ThresholdTuning { tail, usual_scale, prior_margins, caution_lessons, .. } = *tuning;
        let mut margins: Vec<f32> =
            self.0.iter().rev().take((self.0.len() / 2).max(tuning.min_margins)).copied().collect();
        let seen = margins.len() as f32;
        // Between two margins it interpolates, so that one more lesson never makes the threshold jump.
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
            (seen * measured + prior_margins * assumed) / (seen + prior_margins)
        };
        let start = above(tail);
        let scale = blend((above(tail / 2.0) - start) / std::f32::consts::LN_2, usual_scale);
        let budget = lost_ham_percent as f32 / 100.0;
        let shift = usual_scale * (USUAL_BUDGET / budget).ln();
        let ceiling = tuning.ceiling
            + shift
            + tuning.caution * caution_lessons / (ham as f32 + caution_lessons);
        let fitted = (start + scale * (tail / budget).ln()).clamp(tuning.floor + shift, ceiling);
        Some(blend(fitted, ceiling).clamp(0.05, 0.95))
    }
}
