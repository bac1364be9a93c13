//! Says what a lesson keeps, when a retrain is due, and whether its result is used.
//!
//! These are plain functions of the model and the time, so the daemon and `eval` follow the same rules.

use std::borrow::Cow;

use crate::features::{Key, ParsedMessage, Tokens};
use crate::lessons::{DAY, Label, Time};
use crate::model::{Candidate, Class, Model, OnlineModel, Owner, Score, Wrappers};

/// A model with any change at all is retrained after this long.
const MAX_AGE: Time = DAY;
/// More lessons than this at once are a bulk, such as a whole folder.
const BULK: usize = 30;
/// Beyond this margin, on either side, a ready model is sure of a message's class.
const SURE_MARGIN: f32 = 0.7;
/// A model with fewer lessons of either class has no say in what a lesson keeps.
const LESSONS_TO_JUDGE: u32 = 10;

/// Whether a ready model that gives this score is sure that the message is not of this class.
pub fn rules_out(score: Score, class: Class) -> bool {
    match class {
        Class::Spam => score.margin < -SURE_MARGIN,
        Class::Ham => score.margin > SURE_MARGIN,
    }
}

/// A message as a lesson with this label keeps it.
///
/// A label is not meant for what a colleague forwards. Nor is it for an attachment that is surely of the other
/// class: a spammer would otherwise attach the site's good mail, and have that junked along with the spam.
pub fn as_lesson<'a>(
    parsed: &'a ParsedMessage,
    label: Option<Label>,
    model: &Model,
    key: Key,
) -> Cow<'a, ParsedMessage> {
    let Some((enclosures, label)) = parsed.enclosures.as_ref().zip(label) else {
        return Cow::Borrowed(parsed);
    };
    if enclosures.is_report {
        return Cow::Owned(parsed.cover_only());
    }
    // A model that has seen spam only inside wrappers takes any bare message for ham.
    let wrappers = model.marks.wrappers();
    if wrappers == Wrappers::Unknown
        || model.summary.lessons.iter().any(|&count| count < LESSONS_TO_JUDGE)
    {
        return Cow::Borrowed(parsed);
    }
    let score = |inner: &ParsedMessage| model.score_tokens(&inner.tokens(key), None);
    let scores: Vec<_> = enclosures.messages.iter().map(score).collect();
    if scores.iter().any(|&score| rules_out(score, label.class)) {
        Cow::Owned(parsed.cover_only())
    } else if wrappers == Wrappers::Absent
        && scores.iter().any(|score| (score.margin > 0.0) != (label.class == Class::Spam))
    {
        // It is learned whole, and not taken for another filter's wrapper around the attachment.
        Cow::Owned(ParsedMessage { attached: None, ..parsed.clone() })
    } else {
        Cow::Borrowed(parsed)
    }
}

/// Whether enough lessons have changed, or enough time has passed, for a retrain.
pub fn is_retrain_due(learner: &OnlineModel, now: Time) -> bool {
    let trained_at = learner.model.summary.trained_at;
    learner.wants_retrain()
        || (learner.changes() > 0 && trained_at > 0 && now - trained_at > MAX_AGE)
}

/// The score to record with a new lesson that is one of `batch` given at once.
///
/// These scores are used to compare models, and to suggest a `reject_score`. A bulk of lessons comes
/// folder by folder, so its scores say nothing of how the model does on mail as it arrives, and none is recorded.
pub fn score_to_record(
    model: &Model,
    tokens: &Tokens,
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
