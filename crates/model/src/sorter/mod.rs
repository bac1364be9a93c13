//! The folder sorter of one mailbox: it suggests a folder, says how sure it is, and takes lessons.
//!
//! Folders are classes, numbered from 0. `docs/sorting.md` gives the reasons behind the constants.

mod confidence;
mod file;
mod folders;
mod terms;
mod weights;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

pub use folders::{Filing, FolderSorter, Suggestion};
pub use terms::{Language, count as count_terms};
pub use weights::Weights;

use confidence::Neighbour;
use mailweir_learning::classifier::{Classifier, Method};
use mailweir_learning::columns::Columns;
use mailweir_learning::multiclass::best;
use mailweir_learning::sparse::Sparse;

/// A message is moved only with this chance that the folder is right.
const CONFIDENT: f64 = 0.905;
/// A sorter is trained afresh when one in this many of its lessons has changed.
const RETRAIN_AFTER: usize = 20;

/// How sorters are trained.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Which learner.
    pub learner: Method,
    /// The SVM's `C`.
    pub cost: Cost,
    /// The language of most mail.
    pub language: Language,
}

impl Default for Settings {
    fn default() -> Self {
        Self { learner: Method::default(), cost: Cost(0.5), language: Language::default() }
    }
}

/// An SVM's `C`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f32", into = "f32")]
pub struct Cost(f32);

impl TryFrom<f32> for Cost {
    type Error = String;

    fn try_from(cost: f32) -> Result<Self, String> {
        let is_sane = (1e-6..=1e9).contains(&cost);
        is_sane.then_some(Self(cost)).ok_or(format!("a cost of {cost} is not between 1e-6 and 1e9"))
    }
}

impl From<Cost> for f32 {
    fn from(Cost(cost): Cost) -> Self {
        cost
    }
}

/// The folder that a message most likely belongs in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guess {
    /// The folder.
    pub class: usize,
    /// The chance that it is right.
    pub chance: f64,
}

impl Guess {
    /// Whether it is sure enough to move the message.
    pub fn is_confident(self) -> bool {
        self.chance >= CONFIDENT
    }
}

/// A trained sorter.
pub struct Sorter {
    weights: Weights,
    classifier: Classifier,
    /// The vectors of the lessons that it was trained on, and of those that came since.
    indexes: [Columns; 2],
    /// How many more lessons may come or go before it should be trained again.
    slack: usize,
}

impl Sorter {
    /// Trains on lessons, oldest first: each one's term counts and its folder.
    pub fn train(lessons: &[(&Sparse, usize)], settings: Settings) -> Self {
        let (weights, vectors) = Weights::fit(lessons);
        let classes: Vec<_> = lessons.iter().map(|&(_, class)| class).collect();
        let index = Columns::new(&vectors);
        let classifier =
            Classifier::train(settings.learner, settings.cost.0, &vectors, &classes, &index);
        let slack = lessons.len() / RETRAIN_AFTER;
        Self { weights, classifier, indexes: [index, Columns::default()], slack }
    }

    /// Whether this many more lessons, added or withdrawn, call for training afresh.
    pub fn is_outgrown_by(&self, changes: usize) -> bool {
        changes > self.slack
    }

    /// How many lessons are support vectors or relevance vectors.
    pub fn vectors(&self) -> usize {
        self.classifier.vectors()
    }

    /// A vector's product with each lesson's.
    fn similarity(&self, vector: &Sparse) -> Vec<f32> {
        let mut products = vec![0.0; self.classifier.examples().len()];
        self.indexes.iter().for_each(|index| index.add_products(vector, &mut products));
        products
    }

    /// Takes one more lesson, whose number follows the last one's.
    pub fn teach(&mut self, counts: &Sparse, class: usize) {
        let vector = self.weights.vector(counts);
        let similarity = self.similarity(&vector);
        self.classifier.add(class, vector.norm(), &similarity);
        self.indexes[1] = self.indexes[1].with([(similarity.len() as u32, &vector)]);
        self.slack = self.slack.saturating_sub(1);
    }

    /// Withdraws the lesson with this number.
    pub fn withdraw(&mut self, lesson: usize) {
        self.classifier.withdraw(lesson);
        self.slack = self.slack.saturating_sub(1);
    }

    /// What each of a message's terms adds to the best folder's score.
    fn parts(&self, counts: &Sparse) -> HashMap<u32, f32> {
        let (vector, scores) =
            (self.weights.vector(counts), |x: &Sparse| self.classifier.scores(&self.similarity(x)));
        let class = best(&scores(&vector));
        let score = |x: Sparse| scores(&x).get(class).copied().unwrap_or(0.0);
        let base = score(Sparse::default());
        vector
            .entries()
            .iter()
            .map(|&entry| (entry.0, score([entry].into_iter().collect()) - base))
            .collect()
    }

    /// The folder for a message with these term counts, unless there are fewer than two to choose from.
    pub fn guess(&self, counts: &Sparse) -> Option<Guess> {
        let similarity = self.similarity(&self.weights.vector(counts));
        let mut scores = self.classifier.scores(&similarity);
        let class = best(&scores);
        let probability =
            self.classifier.probabilities(&scores).and_then(|all| all.get(class).copied());
        let top = std::mem::replace(scores.get_mut(class)?, f32::NEG_INFINITY);
        let margin = Some(top - scores[best(&scores)]).filter(|margin| margin.is_finite())?;
        let neighbour = |(age, (of, &similarity)): (usize, (Option<usize>, &f32))| {
            Some(Neighbour { similarity, agrees: of? == class, age })
        };
        let lessons = self.classifier.examples().zip(&similarity).rev().enumerate();
        let chance = confidence::chance(margin, lessons.filter_map(neighbour));
        Some(Guess { class, chance: probability.map_or(chance, |own| own.min(chance)) })
    }
}
