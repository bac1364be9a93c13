//! Measures the filter on labelled mail, with the daemon's own model code and without its state.

pub mod classes;
mod filter;
pub mod invented;
mod measures;
mod report;

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;

pub use filter::Filter;
pub use measures::{Estimate, Measures};
pub use report::report;

use crate::features::{Key, ParsedMessage};
use crate::learning::counts::Bags;
use crate::model::{Class, Score, Settings};

/// The key that samples are hashed with. It is fixed, so that a run can be repeated.
pub fn key() -> Key {
    Key::from_seed(1)
}

/// A labelled message.
#[derive(Clone)]
pub struct Sample {
    /// Where it is.
    pub path: String,
    /// Its `From` header.
    pub from: String,
    /// Its subject.
    pub subject: String,
    /// What it is.
    pub class: Class,
    /// Its tokens.
    pub tokens: Arc<Bags>,
}

impl Sample {
    /// The sample for a message.
    pub fn new(path: String, parsed: &ParsedMessage, class: Class) -> Self {
        let (from, subject) = (
            parsed.message.header("from").unwrap_or_default().into(),
            parsed.message.subject().into(),
        );
        Self { path, from, subject, class, tokens: Arc::new(parsed.tokens(key())) }
    }
}

/// Which messages are taught, and which are scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// Each message is scored and then taught, in order.
    Replay {
        /// This many at the start are taught and not counted.
        warm_up: usize,
        /// After those, only mistakes are taught.
        mistakes_only: bool,
    },
    /// This many at the start are taught, and the rest scored.
    Split(usize),
    /// Each of this many parts is scored by a model trained on the others.
    Folds(usize),
}

/// What the filter made of one sample.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// The sample's position.
    pub index: usize,
    /// What it is.
    pub class: Class,
    /// Its score, from a model that had not been taught it.
    pub score: Score,
}

/// The positions of the samples that one model is trained on, and of those that it is tested on.
struct Part {
    taught: Vec<usize>,
    held: Vec<usize>,
}

/// The positions of samples with these classes, class by class.
fn by_class(classes: &[usize]) -> Vec<usize> {
    let mut order: Vec<_> = (0..classes.len()).collect();
    order.sort_by_key(|&index| classes[index]);
    order
}

impl Protocol {
    /// The parts for samples of these classes. A replay has none.
    fn parts(self, classes: &[usize]) -> Result<Vec<Part>> {
        let size = classes.len();
        let part = |is_held: &dyn Fn(usize) -> bool| {
            let (held, taught) = (0..size).partition(|&index| is_held(index));
            Part { taught, held }
        };
        Ok(match self {
            Self::Replay { .. } => Vec::new(),
            Self::Split(first) => {
                ensure!((1..size).contains(&first), "cannot split {size} messages after {first}");
                vec![part(&|index| index >= first)]
            }
            Self::Folds(folds) => {
                ensure!(
                    (2..=size).contains(&folds),
                    "cannot make {folds} folds of {size} messages"
                );
                // Each class is dealt out in turn, so every fold has its share of all.
                let mut fold_of = vec![0; size];
                (0..)
                    .zip(by_class(classes))
                    .for_each(|(turn, index)| fold_of[index] = turn % folds);
                (0..folds).map(|fold| part(&|index| fold_of[index] == fold)).collect()
            }
        })
    }

    /// How many samples a run goes through, for a progress bar.
    pub fn steps(self, samples: usize) -> usize {
        if let Self::Split(first) = self { samples.saturating_sub(first) } else { samples }
    }

    /// Runs the filter over the samples, and calls `step` for each of [`Protocol::steps`].
    pub fn run(
        self,
        samples: &[Sample],
        settings: &Settings,
        step: impl Fn(),
    ) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::with_capacity(samples.len());
        match self {
            Self::Split(_) | Self::Folds(_) => {
                let classes: Vec<_> = samples.iter().map(|sample| sample.class as usize).collect();
                for Part { taught, held } in self.parts(&classes)? {
                    let filter =
                        Filter::trained(settings, taught.iter().map(|&index| &samples[index]))?;
                    for index in held {
                        let score = filter.score(&samples[index], None);
                        outcomes.push(Outcome { index, class: samples[index].class, score });
                        step();
                    }
                }
            }
            Self::Replay { warm_up, mistakes_only } => {
                let mut filter = Filter::new(settings);
                for (index, sample) in samples.iter().enumerate() {
                    let score = filter.score(sample, None);
                    outcomes.extend((index >= warm_up).then_some(Outcome {
                        index,
                        class: sample.class,
                        score,
                    }));
                    if index < warm_up || !mistakes_only || score.class() != sample.class {
                        filter.teach(
                            index,
                            sample,
                            Some(crate::lessons::Label::correction(sample.class)),
                            None,
                        )?;
                    }
                    step();
                }
            }
        }
        outcomes.sort_by_key(|outcome| outcome.index);
        Ok(outcomes)
    }
}
