//! The relevance vector machine for two classes, trained by Tipping and Faul's fast algorithm ("Fast
//! marginal likelihood maximisation for sparse Bayesian models", 2003).
//!
//! The chance of the class is `σ(Σ_j w_j φ_j)`, and each weight has a normal prior with a variance
//! `v_j = 1 / α_j` of its own. Around the most probable weights, Laplace's method makes this a
//! regression with the noise `B = diag(y (1 − y))`. With `C = B⁻¹ + Σ_j v_j φ_j φ_jᵀ`, a basis function has
//! the sparsity `S_j = φ_jᵀ C⁻¹ φ_j` and the quality `Q_j = φ_jᵀ (t − y)`, which give its best variance in
//! closed form. Adding, deleting and re-estimating one are all a change `Δ` of its variance, which
//! gains `½ [Q² Δ / (1 + Δ S) − ln(1 + Δ S)]` in log evidence.
//!
//! Each round finds the most probable weights, rates all basis functions in one matrix product, and
//! then makes the best changes one by one among a short list. It stops when none gains enough.

use nalgebra::DMatrix;

/// A change that gains less log evidence is not made.
const MIN_GAIN: f64 = 0.02;
/// Training ends at a round whose expected gain is smaller.
const MIN_ROUND_GAIN: f64 = 0.2;
/// Training stops after this many rounds.
const MAX_ROUNDS: usize = 30;
/// A model has at most this many basis functions.
const MAX_VECTORS: usize = 400;
/// How many basis functions outside the model a round considers.
const SHORT_LIST: usize = 48;
/// Classes that do not overlap would drive variances up without end.
const MAX_VARIANCE: f64 = 1e6;
const NEWTON_STEPS: usize = 25;

/// A basis function in the model.
#[derive(Clone, Copy, Debug)]
pub struct Relevant {
    /// Its column.
    pub basis: usize,
    /// Its most probable weight.
    pub weight: f64,
    variance: f64,
}

/// The logistic function.
pub fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// One column of a matrix, which lies in memory column by column.
fn column<T>(matrix: &DMatrix<T>, at: usize) -> &[T] {
    &matrix.as_slice()[at * matrix.nrows()..][..matrix.nrows()]
}

fn columns(design: &DMatrix<f32>, of: &[Relevant]) -> DMatrix<f64> {
    DMatrix::from_fn(design.nrows(), of.len(), |row, at| f64::from(design[(row, of[at].basis)]))
}

/// `B Φ`.
fn weighted(basis: &DMatrix<f64>, noise: &[f64]) -> DMatrix<f64> {
    DMatrix::from_fn(basis.nrows(), basis.ncols(), |row, column| noise[row] * basis[(row, column)])
}

/// Laplace's approximation at the most probable weights.
struct Mode {
    /// `B`.
    noise: Vec<f64>,
    /// `t − y`.
    errors: DMatrix<f64>,
    /// `B Φ`.
    weighted: DMatrix<f64>,
    /// `Σ = (Φᵀ B Φ + A)⁻¹`.
    covariance: DMatrix<f64>,
    /// The log marginal likelihood.
    evidence: f64,
}

/// Moves the weights to their mode by Newton's method. Returns `None` on a numerical failure.
fn find_mode(design: &DMatrix<f32>, targets: &[bool], model: &mut [Relevant]) -> Option<Mode> {
    let (basis, size) = (columns(design, model), model.len());
    let transposed = basis.transpose();
    let variances: Vec<_> = model.iter().map(|one| one.variance).collect();
    let assess = |weights: &DMatrix<f64>| {
        let logits = &basis * weights;
        let loss = |(row, &target): (usize, &bool)| {
            let against = if target { -logits[(row, 0)] } else { logits[(row, 0)] };
            against.max(0.0) + (-against.abs()).exp().ln_1p()
        };
        let prior = (0..size).map(|at| weights[(at, 0)].powi(2) / variances[at] / 2.0);
        (targets.iter().enumerate().map(loss).chain(prior).sum::<f64>(), logits)
    };
    let mut weights = DMatrix::from_fn(size, 1, |at, _| model[at].weight);
    let (mut loss, mut logits) = assess(&weights);
    for steps in 0.. {
        let chances: Vec<_> = logits.iter().map(|&logit| logistic(logit)).collect();
        let noise: Vec<_> = chances.iter().map(|chance| chance * (1.0 - chance)).collect();
        let errors =
            DMatrix::from_fn(targets.len(), 1, |row, _| f64::from(targets[row]) - chances[row]);
        let weighted = weighted(&basis, &noise);
        let mut hessian = &transposed * &weighted;
        let mut slope = &transposed * &errors;
        for (at, variance) in variances.iter().enumerate() {
            hessian[(at, at)] += variance.recip();
            slope[(at, 0)] -= weights[(at, 0)] / variance;
        }
        let factors = hessian.cholesky()?;
        let step = factors.solve(&slope);
        let promise = slope.dot(&step);
        let mut tries = (0..20).map(|halvings| {
            let tried = &weights + &step * 0.5f64.powi(halvings);
            (assess(&tried), tried)
        });
        let is_open = promise > 1e-3 && steps < NEWTON_STEPS;
        match is_open.then(|| tries.find(|((tried, _), _)| *tried < loss)).flatten() {
            Some(better) => ((loss, logits), weights) = better,
            None => {
                model.iter_mut().enumerate().for_each(|(at, one)| one.weight = weights[(at, 0)]);
                let covariance = factors.inverse();
                let volume =
                    |at: usize| factors.l_dirty()[(at, at)].ln() + variances[at].ln() / 2.0;
                let evidence = -loss - (0..size).map(volume).sum::<f64>();
                return Some(Mode { noise, errors, weighted, covariance, evidence });
            }
        }
    }
    None
}

/// The gain from giving a basis function its best variance, and that variance.
fn best_change(sparsity: f64, quality: f64, variance: f64) -> (f64, f64) {
    // What they would be without this basis function in the model.
    let rest = 1.0 - variance * sparsity;
    let (s, q) = (sparsity / rest, quality / rest);
    if s.is_nan() || s <= 1e-12 {
        return (0.0, variance);
    }
    let best = ((q * q - s) / (s * s)).clamp(0.0, MAX_VARIANCE);
    let evidence = |v: f64| (q * q * v / (1.0 + v * s) - (v * s).ln_1p()) / 2.0;
    (evidence(best) - evidence(variance), best)
}

impl Mode {
    /// The basis functions outside the model that would gain most. Single precision ranks well enough.
    fn short_list(&self, design: &DMatrix<f32>, model: &[Relevant]) -> Vec<Relevant> {
        let size = model.len();
        let left = DMatrix::from_fn(size + 1, design.nrows(), |at, row| {
            (if at < size { self.weighted[(row, at)] } else { self.errors[(row, 0)] }) as f32
        });
        let sums = left * design;
        let overlaps =
            DMatrix::from_fn(design.ncols(), size, |basis, at| f64::from(sums[(at, basis)]));
        let explained = &overlaps * &self.covariance;
        let noise: Vec<_> = self.noise.iter().map(|&noise| noise as f32).collect();
        let gain = |basis: usize| {
            let own = weighted_squares(column(design, basis), &noise);
            let shared = (0..size).map(|at| overlaps[(basis, at)] * explained[(basis, at)]);
            let sparsity = (own - shared.sum::<f64>()).max(1e-5 * own);
            (best_change(sparsity, f64::from(sums[(size, basis)]), 0.0).0, basis)
        };
        let mut gains: Vec<_> = (0..design.ncols()).map(gain).collect();
        model.iter().for_each(|one| gains[one.basis].0 = 0.0);
        gains.retain(|&(gain, _)| gain > MIN_GAIN);
        gains.sort_by(|a, b| b.0.total_cmp(&a.0));
        gains.truncate(SHORT_LIST.min(MAX_VECTORS.saturating_sub(size)));
        gains.iter().map(|&(_, basis)| Relevant { basis, weight: 0.0, variance: 0.0 }).collect()
    }

    /// Changes variances other than the constant's, the best first. `listed` starts with the model.
    /// Returns the expected gain in evidence.
    fn improve(&self, design: &DMatrix<f32>, listed: &mut [Relevant], changes: usize) -> f64 {
        let (basis, size) = (columns(design, listed), self.covariance.nrows());
        let gram = basis.transpose() * weighted(&basis, &self.noise);
        let explained = gram.columns(0, size) * &self.covariance;
        // `Φᵀ C⁻¹ Φ`, whose diagonal is `S`.
        let mut residual = &gram - explained * gram.rows(0, size);
        let mut quality = basis.tr_mul(&self.errors).as_slice().to_vec();
        let mut total = 0.0;
        for _ in 0..changes {
            let change =
                |at: usize| (best_change(residual[(at, at)], quality[at], listed[at].variance), at);
            let best = (1..listed.len()).map(change).max_by(|a, b| a.0.0.total_cmp(&b.0.0));
            let Some(((gain, variance), at)) = best.filter(|best| best.0.0 > MIN_GAIN) else {
                break;
            };
            let change = variance - std::mem::replace(&mut listed[at].variance, variance);
            let (column, own) = (column(&residual, at).to_vec(), quality[at]);
            let factor = change / (1.0 + change * column[at]);
            for (other, overlap) in column.iter().enumerate() {
                quality[other] -= factor * own * overlap;
                let cells = residual.as_mut_slice()[other * column.len()..].iter_mut().zip(&column);
                cells.for_each(|(cell, theirs)| *cell -= factor * overlap * theirs);
            }
            total += gain;
        }
        total
    }
}

/// `Σ B φ²`, eight terms at a time.
fn weighted_squares(values: &[f32], noise: &[f32]) -> f64 {
    let ((eights, rest), (weights, last)) = (values.as_chunks::<8>(), noise.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (values, weights) in eights.iter().zip(weights) {
        (0..8).for_each(|lane| sums[lane] += values[lane] * values[lane] * weights[lane]);
    }
    let rest = rest.iter().zip(last).map(|(value, weight)| value * value * weight);
    f64::from(rest.chain(sums).sum::<f32>())
}

/// Trains on a matrix with a row for each example and a column for each basis function, of which
/// the first is the constant.
pub fn train(design: &DMatrix<f32>, targets: &[bool]) -> Vec<Relevant> {
    let mut model = vec![Relevant { basis: 0, weight: 0.0, variance: 100.0 }];
    let Some(mut mode) = find_mode(design, targets, &mut model) else { return Vec::new() };
    let (mut changes, mut listed) = (4, None);
    for _ in 0..MAX_ROUNDS {
        let short_list = listed.get_or_insert_with(|| mode.short_list(design, &model));
        let mut next = [&model[..], short_list].concat();
        if changes == 0 || mode.improve(design, &mut next, changes) < MIN_ROUND_GAIN {
            break;
        }
        next.retain(|one| one.variance > 0.0);
        // The approximation holds only near the mode, so a round can go too far.
        match find_mode(design, targets, &mut next).filter(|new| new.evidence > mode.evidence) {
            Some(new) => {
                (mode, changes, model, listed) = (new, 2 * changes.min(next.len() + 1), next, None)
            }
            None => changes /= 4,
        }
    }
    model
}
