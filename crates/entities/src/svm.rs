//! The SVM tagger: for each tag, a linear SVM that tells it from all the others.

use super::tagger::Scores;
use super::tags::Tag;
use super::training_set::TrainingSet;
use mailweir_learning::svm::{Example, Weights, solve};

/// `C`, which the copies of a word share.
const COST: f32 = 0.1;
const TOLERANCE: f32 = 0.5;
/// The text is given this many times, each under its own mask.
const MASKED_COPIES: usize = 3;
/// Margins times this are taken for logits, so that paths can be compared.
pub(super) const LOGIT_SCALE: f32 = 3.0;

/// A weight for each feature. An example is the rows of its features, each of which has the value 1.
struct Column(Vec<f32>);

impl Weights<&[u32]> for Column {
    fn dot(&self, rows: &&[u32]) -> f32 {
        rows.iter().map(|&row| self.0[row as usize]).sum()
    }

    fn add(&mut self, rows: &&[u32], delta: f32) {
        rows.iter().for_each(|&row| self.0[row as usize] += delta);
    }

    fn norm(&self, rows: &&[u32]) -> f32 {
        rows.len() as f32
    }
}

/// Each feature's weights.
pub(super) fn train(training: &mut TrainingSet) -> Vec<Scores> {
    let copies = if training.is_masked { MASKED_COPIES } else { 1 };
    let mut words: Vec<(Box<[u32]>, Tag)> = Vec::new();
    for _ in 0..copies {
        training.pass(|rows, tag| words.push((rows.into(), tag)));
    }
    let mut weights = vec![Scores::default(); training.rows()];
    for own in Tag::all() {
        let examples = words.iter().map(|(rows, tag)| {
            let sign = if *tag == own { 1.0 } else { -1.0 };
            Example { x: &**rows, sign, cost: COST / copies as f32, dual: 0.0 }
        });
        let mut column = Column(vec![0.0; weights.len()]);
        solve(&mut column, &mut examples.collect::<Vec<_>>(), TOLERANCE, &mut training.rng);
        weights.iter_mut().zip(column.0).for_each(|(row, weight)| row[own.index()] = weight);
    }
    weights
}
