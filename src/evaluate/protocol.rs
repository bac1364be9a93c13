//! Says which samples are taught and which are scored, and runs the filter over them.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::filter::Filter;
use super::sample::Sample;
use crate::lessons::{DAY, Label, Time};
use crate::model::{Class, Score, Settings};

/// A replay makes the daily retrain only in this many of the newest days that have mail. For ten years
/// of mail it would otherwise make thousands.
const DAYS_WITH_DAILY_RETRAIN: usize = 100;

/// The time at which a replay's clock starts to run, if the samples have times.
fn clock_start(samples: &[Sample]) -> Option<Time> {
    let days: BTreeSet<_> =
        samples.iter().filter_map(|sample| Some(sample.arrived? / DAY)).collect();
    days.into_iter().rev().take(DAYS_WITH_DAILY_RETRAIN).min().map(|day| day * DAY)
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
pub(super) struct Part {
    pub taught: Vec<usize>,
    pub held: Vec<usize>,
}

/// The positions of samples with these classes, class by class.
pub(super) fn by_class(classes: &[usize]) -> Vec<usize> {
    let mut order: Vec<_> = (0..classes.len()).collect();
    order.sort_by_key(|&index| classes[index]);
    order
}

impl Protocol {
    /// The parts for samples of these classes. A replay has none.
    pub(super) fn parts(self, classes: &[usize]) -> Result<Vec<Part>> {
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
                        let score = filter.score(&samples[index], samples[index].owner);
                        outcomes.push(Outcome { index, class: samples[index].class, score });
                        step();
                    }
                }
            }
            Self::Replay { warm_up, mistakes_only } => {
                let (mut filter, start) = (Filter::new(settings), clock_start(samples));
                for (index, sample) in samples.iter().enumerate() {
                    if let Some((arrived, start)) = sample.arrived.zip(start) {
                        filter.set_time(arrived.max(start))?;
                    }
                    let score = filter.score(sample, sample.owner);
                    outcomes.extend((index >= warm_up).then_some(Outcome {
                        index,
                        class: sample.class,
                        score,
                    }));
                    if index < warm_up || !mistakes_only || score.class() != sample.class {
                        filter.teach(
                            index,
                            sample,
                            Some(Label::correction(sample.class)),
                            sample.owner,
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
