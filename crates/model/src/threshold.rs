//! Turns a budget of lost ham into the threshold, the margin that is worth 5.0 points.
//!
//! A site has too few ham lessons to measure a loss of 0.1%, and their highest margins are mostly wrong labels.
//! But the blended margin means about the same on every site. Beyond the usual threshold, the share of ham
//! falls off exponentially, so the threshold is a straight line in the logarithm of the budget.

use crate::tuning::ThresholdTuning;

/// The budget for which [`ThresholdTuning::usual`] is given.
const USUAL_PERCENT: f64 = 0.1;

impl ThresholdTuning {
    pub(crate) fn for_budget(&self, lost_ham_percent: f64) -> f32 {
        (self.usual + self.slope * (USUAL_PERCENT / lost_ham_percent).ln() as f32).clamp(-0.6, 0.95)
    }
}
