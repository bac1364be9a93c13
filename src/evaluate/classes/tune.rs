//! Searches kernel, `C` and γ by cross-validation: a coarse grid of powers of two on a sample, and
//! then a fine one around each kernel's best cell (Hsu, Chang and Lin, "A practical guide to support
//! vector classification").

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::{Algorithm, Choice, Dataset, Rows};
use crate::evaluate::{Part, Protocol};
use crate::learning::kernel::Points;
use crate::learning::pairwise::vote;
use crate::learning::percent;
use crate::model::Settings;
use crate::model::sorter::Cost;

/// The coarse search uses at most this many rows.
const COARSE_ROWS: usize = 1000;
/// The fine search uses at most this many rows.
const FINE_ROWS: usize = 10_000;

/// One learner's cells. `C` and γ are given by their exponents to the base 2.
#[derive(Clone, Debug, Serialize)]
pub struct Grid {
    /// The learner.
    pub learner: Algorithm,
    /// What its kernel adds to the product. Without it the polynomial's γ would only rescale `C`.
    pub offset: f32,
    /// The exponents of `C`, rising.
    pub log2_costs: Vec<i32>,
    /// The exponents of γ, rising; a single `None` if it has no γ.
    pub log2_gammas: Vec<Option<i32>>,
    /// For each γ, for each `C`, in percent.
    pub micro_f: Vec<Vec<f64>>,
}

/// A grid's best cell.
#[derive(Clone, Copy, Debug)]
pub struct Best {
    /// The exponent of `C`.
    pub cost: i32,
    /// The exponent of γ, if there is one.
    pub gamma: Option<i32>,
    /// Its figure.
    pub micro_f: f64,
}

impl Grid {
    /// Past these bounds the solver takes minutes, to fit noise.
    fn coarse(learner: Algorithm) -> Self {
        let (costs, gammas) = match learner {
            Algorithm::Rbf | Algorithm::Sigmoid => (-3..=11, Some(-9..=3)),
            Algorithm::Polynomial => (-3..=7, Some(-7..=1)),
            Algorithm::Linear => (-5..=9, None),
            _ => (-3..=5, None),
        };
        Self {
            learner,
            offset: f32::from(learner == Algorithm::Polynomial),
            log2_costs: costs.step_by(2).collect(),
            log2_gammas: gammas.map_or(vec![None], |gammas| gammas.step_by(2).map(Some).collect()),
            micro_f: Vec::new(),
        }
    }

    /// The finer grid around its best cell. More rows want a lower `C` more often than a higher.
    fn fine(&self) -> Self {
        let Best { cost, gamma, .. } = self.best();
        Self {
            log2_costs: (cost - 2..=cost + 1).collect(),
            log2_gammas: gamma
                .map_or(vec![None], |gamma| (gamma - 1..=gamma + 1).map(Some).collect()),
            micro_f: Vec::new(),
            ..*self
        }
    }

    /// Its best cell. Of equals that is the smoothest model: the lowest `C`, and then the lowest γ. But a tie
    /// is no reason to move what the daemon serves far from its default.
    pub fn best(&self) -> Best {
        let mut best = Best { cost: 0, gamma: None, micro_f: -1.0 };
        let mut columns: Vec<_> = self.log2_costs.iter().copied().enumerate().collect();
        columns.sort_by_key(|&(_, cost)| match self.learner {
            Algorithm::Fisher => (cost - 2).abs(),
            Algorithm::Svm => (cost + 1).abs(),
            _ => cost,
        });
        for (column, cost) in columns {
            for (row, &gamma) in self.micro_f.iter().zip(&self.log2_gammas) {
                if row[column] > best.micro_f {
                    best = Best { cost, gamma, micro_f: row[column] };
                }
            }
        }
        best
    }

    fn choice(&self, gamma: Option<i32>) -> Choice {
        Choice {
            learner: self.learner,
            cost: None,
            gamma: 2f32.powi(gamma.unwrap_or(0)),
            offset: self.offset,
        }
    }
}

/// One stage of the search.
#[derive(Clone, Debug, Serialize)]
pub struct Search {
    /// How many rows it cross-validated on.
    pub rows: usize,
    /// Each learner's grid, the best first.
    pub grids: Vec<Grid>,
}

/// What a search reports of its progress.
pub enum Progress {
    /// A stage with this name begins, of this many trainings.
    Stage(&'static str, usize),
    /// This many more are done.
    Done(usize),
}

/// The coarse search and the fine one.
pub fn tune(
    data: &Dataset,
    folds: usize,
    settings: &Settings,
    report: impl Fn(Progress) + Sync,
) -> Result<[Search; 2]> {
    let mut learners =
        vec![Algorithm::Linear, Algorithm::Polynomial, Algorithm::Rbf, Algorithm::Sigmoid];
    if data.has_counts() {
        learners.insert(0, Algorithm::Fisher);
    }
    if matches!(data.rows, Rows::Mail { .. }) && !data.is_spam_and_ham() {
        learners.insert(0, Algorithm::Svm);
    }
    let stage = |name: &'static str, most: usize, grids: Vec<Grid>| {
        let cells = grids.iter().map(|grid| grid.log2_costs.len() * grid.log2_gammas.len());
        report(Progress::Stage(name, folds * cells.sum::<usize>()));
        search(&data.sample(most), grids, folds, settings, &report)
    };
    let coarse = stage("coarse", COARSE_ROWS, learners.into_iter().map(Grid::coarse).collect())?;
    let fine = stage("fine", FINE_ROWS, coarse.grids.iter().map(Grid::fine).collect())?;
    Ok([coarse, fine])
}

fn search(
    data: &Dataset,
    mut grids: Vec<Grid>,
    folds: usize,
    settings: &Settings,
    report: &(impl Fn(Progress) + Sync),
) -> Result<Search> {
    let parts = Protocol::Folds(folds).parts(&data.classes)?;
    let has_fisher = grids
        .iter()
        .any(|grid| grid.learner == Algorithm::Fisher && grid.choice(None).needs_points(data));
    // The classic kernels share each part's vectors and their products.
    let maps = &[Algorithm::Linear, Algorithm::Fisher][..1 + usize::from(has_fisher)];
    let vectors = |part: &Part| maps.iter().map(|&map| data.vectors(map, &part.taught)).collect();
    let vectors: Vec<Vec<_>> = parts.par_iter().map(vectors).collect::<Result<_>>()?;
    let points: Vec<Vec<_>> = vectors
        .par_iter()
        .map(|maps| maps.iter().map(|map| Points::new(map).shared()).collect())
        .collect();

    let right_by_cost = |grid: &Grid, gamma: Option<i32>, fold: usize| {
        let (choice, part) = (grid.choice(gamma), &parts[fold]);
        let costs: Vec<_> = grid.log2_costs.iter().map(|&cost| 2f32.powi(cost)).collect();
        let votes = if choice.needs_points(data) {
            let points = &points[fold][usize::from(grid.learner == Algorithm::Fisher)];
            vote(points, choice.kernel(), &data.numbered(&part.taught), &part.held, &costs)
        } else {
            let at = |&cost: &f32| {
                Ok(Choice { cost: Cost::try_from(cost).ok(), ..choice }
                    .try_part(data, part, settings)?
                    .0)
            };
            costs.iter().map(at).collect::<Result<_>>()?
        };
        report(Progress::Done(costs.len()));
        let right = |classes: &[usize]| {
            part.held
                .iter()
                .zip(classes)
                .filter(|&(&row, &class)| data.classes[row] == class)
                .count()
        };
        anyhow::Ok(votes.iter().map(|vote| right(&vote.classes)).collect::<Vec<_>>())
    };
    let line = |grid: &Grid, gamma: Option<i32>| {
        let by_fold =
            (0..folds).into_par_iter().with_max_len(1).map(|fold| right_by_cost(grid, gamma, fold));
        let by_fold: Vec<_> = by_fold.collect::<Result<_>>()?;
        let figure = |column: usize| {
            percent(by_fold.iter().map(|right| right[column]).sum(), data.classes.len())
        };
        Ok((0..grid.log2_costs.len()).map(figure).collect())
    };
    grids.par_iter_mut().with_max_len(1).try_for_each(|grid| {
        grid.micro_f = grid
            .log2_gammas
            .par_iter()
            .with_max_len(1)
            .map(|&gamma| line(grid, gamma))
            .collect::<Result<_>>()?;
        anyhow::Ok(())
    })?;
    grids.sort_by(|a, b| b.best().micro_f.total_cmp(&a.best().micro_f));
    Ok(Search { rows: data.classes.len(), grids })
}
