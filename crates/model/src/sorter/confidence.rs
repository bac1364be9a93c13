//! The chance that a guess is right, from its margin and from the lessons most like the message.
//!
//! A margin alone is overconfident where a person has lately begun to file a topic elsewhere, and where
//! one stray lesson happens to be similar. The weights are a logistic regression on replays of real
//! mailboxes; `docs/sorting.md` says which.

use mailweir_learning::rvm::logistic;

/// Only this many of the most similar lessons may support a guess.
const NEIGHBOURS: usize = 60;
/// This many of the most similar lessons vote.
const VOTERS: usize = 10;
/// A lesson's weight falls by the factor e with this many later lessons.
const DECAY_LESSONS: f32 = 100.0;
/// A lesson of another folder that is this old weighs too little to be worth adding.
const MAX_AGE: f32 = 12.0 * DECAY_LESSONS;
/// The similarity of a supporting lesson is capped at this.
const MAX_SUPPORT: f32 = 0.3;

/// Of the lessons with at least this share of the highest similarity, the newest can veto a guess.
const VETO_SIMILARITY: f32 = 0.6;
/// After a veto the chance is at most this, so the message is not moved.
const VETOED_CHANCE: f64 = 0.85;

/// A lesson, compared with the message that is being sorted.
pub(super) struct Neighbour {
    /// The product of their vectors.
    pub similarity: f32,
    /// Whether it is in the guessed folder.
    pub agrees: bool,
    /// How many lessons came after it.
    pub age: usize,
}

impl Neighbour {
    fn freshness(&self) -> f32 {
        (-(self.age as f32) / DECAY_LESSONS).exp()
    }
}

/// The chance, given the lead of the best folder's score over the second's.
pub(super) fn chance(margin: f32, lessons: impl Iterator<Item = Neighbour>) -> f64 {
    let mut nearest: Vec<_> = Vec::with_capacity(lessons.size_hint().1.unwrap_or(0));
    nearest.extend(lessons.filter(|lesson| lesson.similarity > 0.0));
    // Every lesson may count against, so that one correction has an effect beside a folder of a thousand.
    let against = nearest.iter().filter(|lesson| !lesson.agrees && (lesson.age as f32) < MAX_AGE);
    let objection =
        0.001 + against.map(|lesson| lesson.freshness() * lesson.similarity.powi(3)).sum::<f32>();
    let closest = nearest.iter().map(|lesson| lesson.similarity).fold(0.0, f32::max);
    let close = nearest.iter().filter(|lesson| lesson.similarity >= VETO_SIMILARITY * closest);
    let is_overruled = close.min_by_key(|lesson| lesson.age).is_some_and(|lesson| !lesson.agrees);
    let order = |a: &Neighbour, b: &Neighbour| {
        b.similarity.total_cmp(&a.similarity).then(a.age.cmp(&b.age))
    };
    if nearest.len() > NEIGHBOURS {
        nearest.select_nth_unstable_by(NEIGHBOURS, order);
        nearest.truncate(NEIGHBOURS);
    }
    nearest.sort_unstable_by(order);
    let votes = nearest.iter().take(VOTERS).filter(|lesson| lesson.agrees).count();
    // The strongest supporter is left out: one lesson alone is no habit.
    let supporters = nearest.iter().filter(|lesson| lesson.agrees);
    let says =
        supporters.map(|lesson| lesson.freshness() * lesson.similarity.min(MAX_SUPPORT).powi(2));
    let support = 0.005 + says.clone().sum::<f32>() - says.fold(0.0, f32::max);
    let agreement = votes as f32 / VOTERS as f32;
    let evidence = 0.33 * support.ln() - 0.39 * objection.ln();
    let chance = logistic((1.8 * margin.min(1.0) + 1.75 * agreement + evidence - 1.53).into());
    if is_overruled { chance.min(VETOED_CHANCE) } else { chance }
}
