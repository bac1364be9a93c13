//! Labelled rows, and the vectors that learners see of them.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::Algorithm;
use crate::evaluate::{Sample, by_class};
use crate::learning::fisher_map::fisher_vectors;
use crate::learning::scaling::scaled;
use crate::learning::sparse::Sparse;
use crate::model::sorter::Weights;

/// More classes than this are refused: the labels are then most likely no classes at all.
pub const MAX_CLASSES: usize = 1000;

/// What the rows are.
pub enum Rows {
    /// Messages.
    Mail {
        /// The sorter's term counts of each.
        terms: Vec<Sparse>,
        /// The filter's sample of each if the classes are spam and ham, and otherwise none.
        samples: Vec<Sample>,
    },
    /// Plain vectors.
    Numbers(Vec<Sparse>),
}

/// Rows, each of one class.
pub struct Dataset {
    /// The classes' names, in alphabetical order.
    pub names: Vec<String>,
    /// Each row's class.
    pub classes: Vec<usize>,
    /// The rows.
    pub rows: Rows,
}

impl Dataset {
    /// The rows with these labels.
    pub fn new(labels: &[String], rows: Rows) -> Result<Self> {
        let names: Vec<_> = labels.iter().collect::<BTreeSet<_>>().into_iter().cloned().collect();
        ensure!(
            names.len() >= 2,
            "there must be at least two classes, and there are only these: {names:?}; for a Maildir without spam, add --by-folder"
        );
        ensure!(
            names.len() <= MAX_CLASSES,
            "there are {} classes, and the limit is {MAX_CLASSES}",
            names.len()
        );
        let classes =
            labels.iter().map(|label| names.partition_point(|name| name < label)).collect();
        Ok(Self { names, classes, rows })
    }

    /// Whether it is mail that the spam filter can learn.
    pub fn is_spam_and_ham(&self) -> bool {
        matches!(&self.rows, Rows::Mail { samples, .. } if !samples.is_empty())
    }

    fn raw(&self) -> &[Sparse] {
        let (Rows::Mail { terms: raw, .. } | Rows::Numbers(raw)) = &self.rows;
        raw
    }

    /// Whether its values can be taken for counts, as the Fisher kernel needs.
    pub(super) fn has_counts(&self) -> bool {
        self.raw().iter().flat_map(Sparse::entries).all(|&(_, value)| value > 0.0)
    }

    /// γ where none is given: LIBSVM's for plain vectors, and 1 for mail, whose vectors have length 1.
    pub fn default_gamma(&self) -> f32 {
        match &self.rows {
            Rows::Mail { .. } => 1.0,
            Rows::Numbers(rows) => 1.0 / (Sparse::dimensions(rows).max(2) - 1) as f32,
        }
    }

    /// At most this many rows, evenly from each class, in their order.
    pub(super) fn sample(&self, most: usize) -> Self {
        let (order, size) = (by_class(&self.classes), most.min(self.classes.len()));
        let mut rows: Vec<_> = (0..size).map(|step| order[step * order.len() / size]).collect();
        rows.sort_unstable();
        fn pick<T: Clone>(all: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().filter_map(|&row| all.get(row)).cloned().collect()
        }
        Self {
            names: self.names.clone(),
            classes: pick(&self.classes, &rows),
            rows: match &self.rows {
                Rows::Mail { terms, samples } => {
                    Rows::Mail { terms: pick(terms, &rows), samples: pick(samples, &rows) }
                }
                Rows::Numbers(vectors) => Rows::Numbers(pick(vectors, &rows)),
            },
        }
    }

    pub(super) fn labelled<'a>(
        &self,
        vectors: &'a [Sparse],
        rows: &[usize],
    ) -> Vec<(&'a Sparse, usize)> {
        rows.iter().map(|&row| (&vectors[row], self.classes[row])).collect()
    }

    pub(super) fn numbered(&self, rows: &[usize]) -> Vec<(usize, usize)> {
        rows.iter().map(|&row| (row, self.classes[row])).collect()
    }

    /// Every row's vector for a learner, by a map that is fitted to the taught rows alone.
    pub(super) fn vectors(&self, learner: Algorithm, taught: &[usize]) -> Result<Vec<Sparse>> {
        let training = self.labelled(self.raw(), taught);
        if learner != Algorithm::Fisher {
            return Ok(self.fitted(&training));
        }
        ensure!(self.has_counts(), "the Fisher kernel models counts, and some values are negative");
        Ok(fisher_vectors(self.raw(), &training))
    }

    fn fitted(&self, training: &[(&Sparse, usize)]) -> Vec<Sparse> {
        match &self.rows {
            Rows::Mail { terms, .. } => {
                let weights = Weights::fit(training).0;
                terms.par_iter().map(|counts| weights.vector(counts)).collect()
            }
            Rows::Numbers(rows) => {
                scaled(rows, &training.iter().map(|&(row, _)| row).collect::<Vec<_>>())
            }
        }
    }

    /// The vectors to export: fitted to the first rows if a number is given, and otherwise to all
    /// without their classes, so that no label leaks into a later test.
    pub fn exported(&self, first: Option<usize>) -> Vec<Sparse> {
        let class = |&class: &usize| if first.is_some() { class } else { 0 };
        let training = self.raw().iter().zip(self.classes.iter().map(class));
        self.fitted(&training.take(first.unwrap_or(usize::MAX)).collect::<Vec<_>>())
    }
}
