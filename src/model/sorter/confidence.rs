//! The chance that a guess is right, from its margin and from the lessons most like the message.
//!
//! A margin alone is too sure where a person has lately begun to file a topic elsewhere, and where
//! one stray lesson happens to be alike. The weights are a logistic regression on replays of real
//! mailboxes; `docs/sorting.md` says which.

use crate::learning::rvm::logistic;

/// How many of the most alike lessons are asked,
const NEIGHBOURS: usize = 60;
/// and how many of them vote.
const VOTERS: usize = 10;
/// A lesson's say falls by the factor e with this many later lessons.
const MEMORY: f32 = 100.0;
/// A supporter counts for no more if it is more alike than this.
const ALIKE: f32 = 0.3;

/// A lesson, as seen from a message.
pub(super) struct Neighbour {
    /// The product of their vectors.
    pub likeness: f32,
    /// Whether it is in the guessed folder.
    pub agrees: bool,
    /// How many lessons came after it.
    pub age: usize,
}

/// The chance, given the lead of the best folder's score over the second's.
pub(super) fn chance(margin: f32, lessons: impl Iterator<Item = Neighbour>) -> f64 {
    let mut nearest: Vec<_> = lessons.filter(|lesson| lesson.likeness > 0.0).collect();
    let order =
        |a: &Neighbour, b: &Neighbour| b.likeness.total_cmp(&a.likeness).then(a.age.cmp(&b.age));
    if nearest.len() > NEIGHBOURS {
        nearest.select_nth_unstable_by(NEIGHBOURS, order);
        nearest.truncate(NEIGHBOURS);
    }
    nearest.sort_unstable_by(order);
    let votes = nearest.iter().take(VOTERS).filter(|lesson| lesson.agrees).count();
    let (mut support, mut strongest, mut objection) = (0.005, 0.0f32, 0.001);
    for Neighbour { likeness, agrees, age } in nearest {
        let freshness = (-(age as f32) / MEMORY).exp();
        if agrees {
            // The strongest supporter is left out: one lesson alone is no habit.
            let say = freshness * likeness.min(ALIKE).powi(2);
            support += say.min(strongest);
            strongest = strongest.max(say);
        } else {
            objection += freshness * likeness.powi(3);
        }
    }
    let agreement = votes as f32 / VOTERS as f32;
    let evidence = 0.34 * support.ln() - 0.37 * objection.ln();
    logistic((1.74 * margin.min(1.0) + 1.56 * agreement + evidence - 1.37).into())
}
