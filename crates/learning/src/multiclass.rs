//! A linear SVM for many classes (Crammer and Singer, "On the algorithmic implementation of
//! multiclass kernel-based vector machines", 2001), trained by the sequential dual method (Keerthi,
//! Sundararajan, Chang, Hsieh and Lin, 2008).
//!
//! The primal is `min ½ Σ_m ‖w_m‖² + Σ_i C_i max_m ([m ≠ y_i] + w_m · x_i − w_{y_i} · x_i)`. In the dual
//! `w_m = Σ_i a_im x_i`, with `Σ_m a_im = 0`, `a_im ≤ C_i` for `m = y_i` and `a_im ≤ 0` otherwise. The
//! gradient is `G_im = w_m · x_i + [m ≠ y_i]`. Each step minimises exactly in one example's variables.
//!
//! Examples well beyond the margin are set aside (shrinking). The solver stops when, in a pass over all
//! examples, no `G_im` exceeds by more than the tolerance one whose variable can rise.

use fastrand::Rng;

use super::sparse::Sparse;

/// A solver that has not converged after this many passes returns its current solution.
const MAX_EPOCHS: usize = 200;

/// A training example.
#[derive(Clone, Copy, Debug)]
pub struct Example<'a> {
    /// Its vector.
    pub x: &'a Sparse,
    /// Its class, from 0.
    pub class: usize,
    /// `C_i`.
    pub cost: f32,
}

/// One linear function for each class.
#[derive(Clone, Debug, PartialEq)]
pub struct Linear {
    classes: usize,
    /// For each coordinate, each class's weight.
    weights: Vec<f32>,
}

impl Linear {
    /// The functions that are zero everywhere.
    pub fn zero(dimensions: usize, classes: usize) -> Self {
        Self { classes, weights: vec![0.0; dimensions * classes] }
    }

    /// Each class's weight on a coordinate. There are none for one beyond all that were trained on.
    pub fn row(&self, index: u32) -> &[f32] {
        let start = index as usize * self.classes;
        self.weights.get(start..start + self.classes).unwrap_or_default()
    }

    /// `w_m · x` for each class.
    pub fn scores(&self, x: &Sparse) -> Vec<f32> {
        let mut scores = vec![0.0; self.classes];
        for &(index, value) in x.entries() {
            for (score, weight) in scores.iter_mut().zip(self.row(index)) {
                *score += value * weight;
            }
        }
        scores
    }

    /// `w_class += δ x`.
    pub fn add(&mut self, x: &Sparse, class: usize, delta: f32) {
        for &(index, value) in x.entries() {
            self.weights[index as usize * self.classes + class] += delta * value;
        }
    }
}

/// The position of the highest score; the first, if several share it.
pub fn best(scores: &[f32]) -> usize {
    (0..scores.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0)
}

/// An example's variables that are not zero, by class.
pub type Duals = Vec<(usize, f32)>;

/// Trains, and returns each example's variables. Those with any are the support vectors.
/// Memory is `classes` numbers for each coordinate up to the highest, so number them densely.
pub fn train(
    examples: &[Example<'_>],
    classes: usize,
    tolerance: f32,
    rng: &mut Rng,
) -> Vec<Duals> {
    let mut linear = Linear::zero(Sparse::dimensions(examples.iter().map(|one| one.x)), classes);
    let norms: Vec<_> = examples.iter().map(|one| one.x.norm()).collect();
    let everything: Vec<_> = (0..examples.len()).filter(|&index| norms[index] > 0.0).collect();
    let (mut active, mut duals) = (everything.clone(), vec![Duals::new(); examples.len()]);
    for _ in 0..MAX_EPOCHS {
        let (complete, mut worst) = (active.len() == everything.len(), 0.0f32);
        rng.shuffle(&mut active);
        active.retain(|&index| {
            let duals = &mut duals[index];
            worst = worst.max(step(&mut linear, examples[index], norms[index], duals, tolerance));
            !duals.is_empty()
        });
        if worst <= tolerance {
            if complete {
                break;
            }
            active.clone_from(&everything);
        }
    }
    duals
}

/// Minimises the dual in one example's variables. Returns how far they were from that.
fn step(linear: &mut Linear, of: Example<'_>, norm: f32, duals: &mut Duals, tolerance: f32) -> f32 {
    let mut gradients = linear.scores(of.x);
    gradients[of.class] -= 1.0;
    let bound = |class: usize| if class == of.class { of.cost } else { 0.0 };
    let can_rise = duals.iter().filter(|&&(class, dual)| dual < bound(class));
    let start = if duals.is_empty() { gradients[of.class] } else { f32::INFINITY };
    let lowest = can_rise.fold(start, |lowest, &(class, _)| lowest.min(gradients[class]));
    let violation = gradients[best(&gradients)] - lowest;
    if violation <= tolerance / 4.0 {
        return violation;
    }

    let mut changes = vec![0.0; gradients.len()];
    let new = minimise(gradients, duals, of.class, norm, of.cost);
    new.iter().for_each(|&(class, dual)| changes[class] += dual);
    duals.iter().for_each(|&(class, dual)| changes[class] -= dual);
    for (class, change) in changes.into_iter().enumerate().filter(|&(_, change)| change != 0.0) {
        linear.add(of.x, class, change);
    }
    *duals = new;
    violation
}

/// The variables of a new example after one step, given its scores and its squared length.
pub fn first_duals(mut scores: Vec<f32>, class: usize, norm: f32, cost: f32) -> Duals {
    scores[class] -= 1.0;
    minimise(scores, &[], class, norm, cost)
}

/// An example's best variables: `bound − max(0, d − θ)`, with the θ at which they add up to zero.
fn minimise(
    mut depths: Vec<f32>,
    duals: &[(usize, f32)],
    own: usize,
    norm: f32,
    cost: f32,
) -> Duals {
    depths.iter_mut().for_each(|gradient| *gradient /= norm);
    duals.iter().for_each(|&(class, dual)| depths[class] -= dual);
    depths[own] += cost;
    let level = water_level(&depths, cost);
    let dual = |(class, depth): (usize, &f32)| {
        (class, if class == own { cost } else { 0.0 } - (depth - level).max(0.0))
    };
    let new: Duals = depths.iter().enumerate().map(dual).filter(|&(_, dual)| dual != 0.0).collect();
    // One alone is a rounding error.
    if new.len() < 2 { Duals::new() } else { new }
}

/// The θ with `Σ max(0, d − θ) = volume` (Michelot's method).
fn water_level(depths: &[f32], volume: f32) -> f32 {
    let mut level = depths[best(depths)] - volume;
    loop {
        let above = depths.iter().filter(|&&depth| depth > level);
        let (sum, count) = above.fold((0.0, 0.0), |(sum, count), depth| (sum + depth, count + 1.0));
        match (sum - volume) / count {
            next if next > level => level = next,
            _ => return level,
        }
    }
}
