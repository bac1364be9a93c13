//! The chance that a guess is right, from its margin and from the lessons most like the message.
//!
//! A margin alone is too sure where a person has lately begun to file a topic elsewhere, and where
//! one stray lesson happens to be alike. The weights are a logistic regression on replays of real
//! mailboxes; `docs/sorting.md` says which.

use mailweir_learning::rvm::logistic;

/// How many of the most alike lessons may support a guess,
const NEIGHBOURS: usize = 60;
/// and how many of them vote.
const VOTERS: usize = 10;
/// A lesson's say falls by the factor e with this many later lessons.
const MEMORY: f32 = 100.0;
/// From this age on, an objection is too faint to be worth adding.
const FORGOTTEN: f32 = 12.0 * MEMORY;
/// A supporter counts for no more if it is more alike than this.
const ALIKE: f32 = 0.3;

/// Of the lessons with this share of the highest likeness, the newest has the last word:
const NEARLY: f32 = 0.6;
/// if it disagrees, the chance is at most this, and so the message is not moved.
const OVERRULED: f64 = 0.85;

/// A lesson, as seen from a message.
pub(super) struct Neighbour {
    /// The product of their vectors.
    pub likeness: f32,
    /// Whether it is in the guessed folder.
    pub agrees: bool,
    /// How many lessons came after it.
    pub age: usize,
}

impl Neighbour {
    fn freshness(&self) -> f32 {
        (-(self.age as f32) / MEMORY).exp()
    }
}

/// The chance, given the lead of the best folder's score over the second's.
pub(super) fn chance(margin: f32, lessons: impl Iterator<Item = Neighbour>) -> f64 {
    let mut nearest: Vec<_> = Vec::with_capacity(lessons.size_hint().1.unwrap_or(0));
    nearest.extend(lessons.filter(|lesson| lesson.likeness > 0.0));
    // Every lesson may object, so that a correction is heard beside a folder of a thousand.
    let against = nearest.iter().filter(|lesson| !lesson.agrees && (lesson.age as f32) < FORGOTTEN);
    let objection =
        0.001 + against.map(|lesson| lesson.freshness() * lesson.likeness.powi(3)).sum::<f32>();
    let closest = nearest.iter().map(|lesson| lesson.likeness).fold(0.0, f32::max);
    let close = nearest.iter().filter(|lesson| lesson.likeness >= NEARLY * closest);
    let is_overruled = close.min_by_key(|lesson| lesson.age).is_some_and(|lesson| !lesson.agrees);
    let order =
        |a: &Neighbour, b: &Neighbour| b.likeness.total_cmp(&a.likeness).then(a.age.cmp(&b.age));
    if nearest.len() > NEIGHBOURS {
        nearest.select_nth_unstable_by(NEIGHBOURS, order);
        nearest.truncate(NEIGHBOURS);
    }
    nearest.sort_unstable_by(order);
    let votes = nearest.iter().take(VOTERS).filter(|lesson| lesson.agrees).count();
    // The strongest supporter is left out: one lesson alone is no habit.
    let supporters = nearest.iter().filter(|lesson| lesson.agrees);
    let says = supporters.map(|lesson| lesson.freshness() * lesson.likeness.min(ALIKE).powi(2));
    let support = 0.005 + says.clone().sum::<f32>() - says.fold(0.0, f32::max);
    let agreement = votes as f32 / VOTERS as f32;
    let evidence = 0.33 * support.ln() - 0.39 * objection.ln();
    let chance = logistic((1.8 * margin.min(1.0) + 1.75 * agreement + evidence - 1.53).into());
    if is_overruled { chance.min(OVERRULED) } else { chance }
}
