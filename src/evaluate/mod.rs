//! Measures the filter on labelled mail, with the daemon's own model code and without its state.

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

use crate::features::{Key, Reading};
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
    pub fn new(path: String, reading: &Reading, class: Class) -> Self {
        let (from, subject) = (
            reading.message.header("from").unwrap_or_default().into(),
            reading.message.subject().into(),
        );
        Self { path, from, subject, class, tokens: Arc::new(reading.tokens(key())) }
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

impl Protocol {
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
        let mut hold_out = |is_held: &dyn Fn(usize) -> bool| {
            let (held, taught): (Vec<_>, Vec<_>) =
                samples.iter().enumerate().partition(|&(index, _)| is_held(index));
            let filter = Filter::trained(settings, taught.into_iter().map(|(_, sample)| sample))?;
            for (index, sample) in held {
                outcomes.push(Outcome {
                    index,
                    class: sample.class,
                    score: filter.score(sample, None),
                });
                step();
            }
            anyhow::Ok(())
        };
        match self {
            Self::Split(first) => {
                ensure!(
                    (1..samples.len()).contains(&first),
                    "cannot split {} messages after {first}",
                    samples.len()
                );
                hold_out(&|index| index >= first)?;
            }
            Self::Folds(folds) => {
                ensure!(
                    (2..=samples.len()).contains(&folds),
                    "cannot make {folds} folds of {} messages",
                    samples.len()
                );
                // Each class is dealt out in turn, so every fold has its share of both.
                let mut dealt = [0; 2];
                let deal = |sample: &Sample| {
                    dealt[sample.class as usize] += 1;
                    dealt[sample.class as usize] % folds
                };
                let fold_of: Vec<_> = samples.iter().map(deal).collect();
                (0..folds).try_for_each(|fold| hold_out(&|index| fold_of[index] == fold))?;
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
