//! Says when a retrain is due, and whether its result is used.
//!
//! These are plain functions of the model and the time, so the daemon and `eval` follow the same rules.

use crate::learning::counts::Bags;
use crate::lessons::{DAY, Time};
use crate::model::{Candidate, Model, OnlineModel, Owner, Score};

/// A model with any change at all is retrained after this long.
const MAX_AGE: Time = DAY;
/// More lessons than this at once are a bulk, such as a whole folder.
const BULK: usize = 30;

/// Whether enough lessons have changed, or enough time has passed, for a retrain.
pub fn is_retrain_due(learner: &OnlineModel, now: Time) -> bool {
    let trained_at = learner.model.summary.trained_at;
    learner.wants_retrain()
        || (learner.changes() > 0 && trained_at > 0 && now - trained_at > MAX_AGE)
}

/// The score to record with a new lesson that is one of `batch` given at once.
///
/// Retraining uses these scores to place the threshold and to compare models. A bulk of lessons comes
/// folder by folder, so its scores say nothing of how the model does on mail as it arrives, and none is recorded.
pub fn score_to_record(
    model: &Model,
    tokens: &Bags,
    owner: Option<Owner>,
    batch: usize,
) -> Option<Score> {
    (batch <= BULK).then(|| model.score_tokens(tokens, owner))
}

/// What becomes of a retrain's result.
pub enum Assessment {
    /// This model is to replace the live one.
    Accepted(Box<OnlineModel>),
    /// It did worse than the live model, which should [postpone](OnlineModel::postpone_retrain) its next retrain.
    Worse,
}

/// Whether the live model may stay if the candidate is worse.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replacement {
    /// It may.
    UnlessWorse,
    /// It may not, since it holds erased lessons or stands in for a model that was lost.
    Forced,
}

/// Accepts or refuses a candidate that was finished at this time.
pub fn assess(candidate: Candidate, replacement: Replacement, now: Time) -> Assessment {
    let Candidate { mut learner, comparison } = candidate;
    if comparison.candidate_is_worse() && replacement == Replacement::UnlessWorse {
        return Assessment::Worse;
    }
    learner.model.summary.trained_at = now;
    Assessment::Accepted(Box::new(learner))
}
