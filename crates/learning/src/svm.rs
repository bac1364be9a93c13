//! A linear SVM, trained by dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan,
//! "A dual coordinate descent method for large-scale linear SVM", 2008).
//!
//! The primal is `min ½ ‖w‖² + Σ_i C_i max(0, 1 − y_i w · x_i)`. The dual is
//! `min ½ ‖Σ_i a_i y_i x_i‖² − Σ_i a_i` with `0 ≤ a_i ≤ C_i`, and `w = Σ_i a_i y_i x_i`.
//! Each step minimises it exactly in one `a_i`, whose gradient is `G_i = y_i w · x_i − 1`.
//!
//! Examples that sit firmly at a bound are set aside (shrinking). The solver stops when, in a pass
//! over all examples, no projected gradient exceeds the tolerance.

use fastrand::Rng;

/// A solver that has not converged after this many passes returns its current solution.
const MAX_EPOCHS: u32 = 1000;

/// A weight vector, and how examples of type `X` act on it.
pub trait Weights<X> {
    /// `w · x`.
    fn dot(&self, x: &X) -> f32;
    /// `w += δ x`.
    fn add(&mut self, x: &X, delta: f32);
    /// `‖x‖²`.
    fn norm(&self, x: &X) -> f32;
}

/// A training example.
#[derive(Clone, Debug)]
pub struct Example<X> {
    /// Its vector.
    pub x: X,
    /// `y`: 1 or −1.
    pub sign: f32,
    /// `C_i`.
    pub cost: f32,
    /// `a_i`. The weights must already hold `a_i y_i x_i`.
    pub dual: f32,
}

impl<X> Example<X> {
    /// Minimises the dual in this example's variable. Returns its gradient before the step.
    ///
    /// No step is made for a gradient within `slack` of zero, which saves half the work.
    pub fn step(&mut self, weights: &mut impl Weights<X>, slack: f32) -> f32 {
        let gradient = self.sign * weights.dot(&self.x) - 1.0;
        let norm = weights.norm(&self.x);
        if norm > 0.0 && (gradient.abs() > slack || self.dual > self.cost) {
            self.set_dual(weights, (self.dual - gradient / norm).clamp(0.0, self.cost));
        }
        gradient
    }

    /// Sets `a_i`, and keeps the weights in step with it.
    pub fn set_dual(&mut self, weights: &mut impl Weights<X>, dual: f32) {
        if dual != self.dual {
            weights.add(&self.x, (dual - self.dual) * self.sign);
            self.dual = dual;
        }
    }
}

/// Trains from the current duals, which need not be zero. Returns whether the tolerance was met.
pub fn solve<X>(
    weights: &mut impl Weights<X>,
    examples: &mut [Example<X>],
    tolerance: f32,
    rng: &mut Rng,
) -> bool {
    let everything = 0..examples.len();
    let mut active: Vec<usize> = everything.clone().collect();
    let mut last_worst = f32::INFINITY;
    for _ in 0..MAX_EPOCHS {
        let complete = active.len() == examples.len();
        let mut worst = 0.0f32;
        rng.shuffle(&mut active);
        active.retain(|&index| {
            let example = &mut examples[index];
            let (at_zero, at_cost) = (example.dual == 0.0, example.dual == example.cost);
            let gradient = example.step(weights, tolerance / 4.0);
            let held = (at_zero && gradient > 0.0) || (at_cost && gradient < 0.0);
            if !held {
                worst = worst.max(gradient.abs());
            }
            !held || gradient.abs() < last_worst / 8.0
        });
        last_worst = worst;
        if worst <= tolerance {
            if complete {
                return true;
            }
            active = everything.clone().collect();
        }
    }
    false
}
