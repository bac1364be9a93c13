//! Trains and tests one algorithm, with one choice of parameters, on a data set.

use std::time::Instant;

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::algorithm::Algorithm;
use super::data::{Dataset, Rows};
use super::run::Run;
use crate::evaluate::{Filter, Part, Protocol};
use crate::learning::classifier::Classifier;
use crate::learning::columns::Columns;
use crate::learning::kernel::{Kernel, Points};
use crate::learning::pairwise::{Vote, vote};
use crate::learning::sparse::Sparse;
use crate::lessons::INBOX;
use crate::model::sorter::{self, Cost, Sorter};
use crate::model::{Class, Settings};

/// A learner with its parameters.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// The learner.
    pub learner: Algorithm,
    /// `C`. Unset, the sorter and the filter use the configuration's, and the others 1.
    pub cost: Option<Cost>,
    /// γ.
    pub gamma: f32,
    /// What the polynomial and the sigmoid add to the product.
    pub offset: f32,
}

impl Choice {
    pub(super) fn kernel(self) -> Kernel {
        let Self { gamma, offset, .. } = self;
        match self.learner {
            Algorithm::Polynomial => Kernel::Polynomial { gamma, offset, degree: 3 },
            Algorithm::Rbf => Kernel::Rbf { gamma },
            Algorithm::Sigmoid => Kernel::Sigmoid { gamma, offset },
            _ => Kernel::Linear,
        }
    }

    fn sorting(self, settings: &Settings) -> Option<sorter::Settings> {
        let cost = self.cost.unwrap_or(settings.sorting.cost);
        Some(sorter::Settings { learner: self.learner.method()?, cost, ..settings.sorting })
    }

    /// Whether it goes through the kernel solver on this data.
    pub(super) fn needs_points(self, data: &Dataset) -> bool {
        self.learner.method().is_none()
            && !(self.learner == Algorithm::Fisher && data.is_spam_and_ham())
    }

    /// Trains on a part, and classifies what that holds out. Gives the seconds of training too.
    pub(super) fn try_part(
        self,
        data: &Dataset,
        part: &Part,
        settings: &Settings,
    ) -> Result<(Vote, f64)> {
        let started = Instant::now();
        let finish = |vectors: usize, classify: &(dyn Fn(usize) -> usize + Sync)| {
            let seconds = started.elapsed().as_secs_f64();
            let classes = part.held.par_iter().map(|&row| classify(row)).collect();
            Ok((Vote { classes, vectors, converged: true }, seconds))
        };
        match (self.sorting(settings), &data.rows) {
            (Some(sorting), Rows::Mail { terms, .. }) => {
                let sorter = Sorter::train(&data.labelled(terms, &part.taught), sorting);
                let only = data.classes[part.taught[0]];
                finish(sorter.vectors(), &|row| {
                    sorter.guess(&terms[row]).map_or(only, |guess| guess.class)
                })
            }
            (Some(sorting), Rows::Numbers(_)) => {
                let vectors: Vec<_> =
                    data.vectors(self.learner, &part.taught)?.iter().map(on_sphere).collect();
                let (taught, classes): (Vec<_>, Vec<_>) = part
                    .taught
                    .iter()
                    .map(|&row| (vectors[row].clone(), data.classes[row]))
                    .unzip();
                let index = Columns::new(&taught);
                let classifier = Classifier::train(
                    sorting.learner,
                    sorting.cost.into(),
                    &taught,
                    &classes,
                    &index,
                );
                finish(classifier.vectors(), &|row| {
                    let mut products = vec![0.0; taught.len()];
                    index.add_products(&vectors[row], &mut products);
                    classifier.classify(&products)
                })
            }
            (None, Rows::Mail { samples, .. }) if !self.needs_points(data) => {
                let settings = Settings { cost: self.cost.or(settings.cost), ..settings.clone() };
                let filter =
                    Filter::trained(&settings, part.taught.iter().map(|&row| &samples[row]))?;
                let class = |row: usize| {
                    if filter.score(&samples[row], samples[row].owner).margin > 0.0 {
                        Class::Spam
                    } else {
                        Class::Ham
                    }
                };
                finish(0, &|row| class(row) as usize)
            }
            _ => {
                let vectors = data.vectors(self.learner, &part.taught)?;
                let costs = [self.cost.map_or(1.0, f32::from)];
                let mut votes = vote(
                    &Points::new(&vectors),
                    self.kernel(),
                    &data.numbered(&part.taught),
                    &part.held,
                    &costs,
                );
                Ok((votes.remove(0), started.elapsed().as_secs_f64()))
            }
        }
    }

    /// Measures it, and calls `step` with how many more rows have been classified.
    pub fn run(
        self,
        data: &Dataset,
        protocol: Protocol,
        settings: &Settings,
        step: impl Fn(usize),
    ) -> Result<Run> {
        let mut run = Run {
            learner: self.learner,
            parts: Vec::new(),
            seconds: 0.0,
            vectors: 0,
            converged: true,
            moves: None,
        };
        if let Protocol::Replay { warm_up, .. } = protocol {
            let (Some(sorting), Rows::Mail { terms, .. }) = (self.sorting(settings), &data.rows)
            else {
                bail!(
                    "only the sorter's learners can replay, and only mail; add --folds or --split"
                );
            };
            anyhow::ensure!(
                warm_up < terms.len(),
                "no message is left after a warm-up of {warm_up}"
            );
            let stays = data.names.iter().position(|name| name == INBOX);
            run.replay(
                terms.iter().zip(data.classes.iter().copied()),
                stays,
                sorting,
                warm_up,
                step,
            );
            return Ok(run);
        }
        let parts = protocol.parts(&data.classes)?;
        for part in &parts {
            let (vote, seconds) = self.try_part(data, part, settings)?;
            let truths = part.held.iter().map(|&row| data.classes[row]);
            run.parts.push(
                truths.zip(vote.classes).map(|(truth, guess)| (truth, Some(guess))).collect(),
            );
            run.seconds += seconds / parts.len() as f64;
            run.vectors += vote.vectors;
            run.converged &= vote.converged;
            step(part.held.len());
        }
        run.vectors /= parts.len();
        Ok(run)
    }
}

/// The sorter's learners take vectors of length 1. One more coordinate keeps what the length said.
fn on_sphere(vector: &Sparse) -> Sparse {
    vector.entries().iter().copied().chain([(u32::MAX, 0.1)]).collect::<Sparse>().normalised()
}
