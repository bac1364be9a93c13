//! A two-class SVM with any kernel, trained by sequential minimal optimisation (Fan, Chen and Lin,
//! "Working set selection using second order information for training SVM", 2005).
//!
//! With `β_i = y_i α_i`, the dual is `max Σ y_i β_i − ½ Σ β_i β_j K_ij`, with `Σ β_i = 0` and each
//! `β_i` between 0 and `y_i C_i`. Its gradient is `g_i = y_i − Σ_j β_j K_ij`. A step raises the `β_i`
//! with the highest gradient, and lowers the `β_j` that gains most with it. The solver stops when
//! no `β` that can rise has a gradient more than [`TOLERANCE`] above one that can fall.
//!
//! Variables that sit firmly at a bound are set aside (shrinking), and checked again at the end.

use super::kernel::{Gram, Kernel, Points};
use super::sparse::Sparse;

/// LIBSVM's default.
const TOLERANCE: f64 = 1e-3;
/// A solver that has not converged after this many steps returns its current solution.
const MAX_STEPS: usize = 10_000_000;
const STEPS_BETWEEN_SHRINKS: usize = 200;
/// Stands in for a curvature that is not positive, as the sigmoid kernel's can be.
const FLAT: f64 = 1e-12;

/// A training example.
#[derive(Clone, Copy, Debug)]
pub struct Labelled {
    /// Its number among the points.
    pub point: usize,
    /// `y_i C_i`: the cost of misjudging it, negative for the negative class.
    pub signed_cost: f32,
}

/// Trains on some of the vectors, and gives every vector's margin.
pub fn margins(vectors: &[Sparse], kernel: Kernel, examples: &[Labelled]) -> Vec<f64> {
    let points = Points::new(vectors);
    let (mut gram, mut machine) = (Gram::new(&points, kernel), Machine::new(examples));
    machine.solve(&mut gram);
    machine.margins(&mut gram, &Vec::from_iter(0..vectors.len()))
}

/// One variable of the dual.
#[derive(Clone, Copy, Debug)]
struct Variable {
    point: usize,
    /// `y_i C_i`.
    bound: f64,
    beta: f64,
    gradient: f64,
}

impl Variable {
    fn ceiling(&self) -> f64 {
        self.bound.max(0.0)
    }

    fn floor(&self) -> f64 {
        self.bound.min(0.0)
    }
}

/// A variable that still takes steps.
struct Active {
    gradient: f64,
    /// Added to the gradient: 0 if it can rise, and otherwise −∞.
    rise: f64,
    /// 0 if it can fall, and otherwise +∞.
    fall: f64,
    diagonal: f32,
    point: u32,
    variable: usize,
}

impl Active {
    fn note_bounds(&mut self, variable: &Variable) {
        self.rise = if variable.beta < variable.ceiling() { 0.0 } else { f64::NEG_INFINITY };
        self.fall = if variable.beta > variable.floor() { 0.0 } else { f64::INFINITY };
    }
}

/// The highest gradient that can rise, and the lowest that can fall.
fn extremes(active: &[Active]) -> (f64, f64) {
    active.iter().fold((f64::NEG_INFINITY, f64::INFINITY), |(high, low), one| {
        (high.max(one.gradient + one.rise), low.min(one.gradient + one.fall))
    })
}

/// An SVM, trained or not. It must always be given the same [`Gram`].
#[derive(Clone, Debug)]
pub struct Machine {
    variables: Vec<Variable>,
    bias: f64,
}

impl Machine {
    /// The machine for these examples, before training.
    pub fn new(examples: &[Labelled]) -> Self {
        let variable = |&Labelled { point, signed_cost }: &Labelled| {
            let bound = f64::from(signed_cost);
            Variable { point, bound, beta: 0.0, gradient: bound.signum() }
        };
        Self { variables: examples.iter().map(variable).collect(), bias: 0.0 }
    }

    /// Multiplies every cost by a factor of at least 1, and keeps a start near the new solution.
    pub fn raise_costs(&mut self, factor: f64) {
        // Where many are at their bound, they will be at the new one too.
        let bounded = self.variables.iter().filter(|one| one.beta == one.bound).count();
        let stretch = if 4 * bounded > self.support().count() { factor } else { 1.0 };
        for one in &mut self.variables {
            let sign = one.bound.signum();
            (one.bound, one.beta) = (one.bound * factor, one.beta * stretch);
            one.gradient = sign - (sign - one.gradient) * stretch;
        }
    }

    /// Each support vector's point and coefficient.
    pub fn support(&self) -> impl Iterator<Item = (usize, f64)> {
        self.variables.iter().filter(|one| one.beta != 0.0).map(|one| (one.point, one.beta))
    }

    /// The margins of some points of the matrix.
    pub fn margins(&self, gram: &mut Gram<'_>, points: &[usize]) -> Vec<f64> {
        let mut margins = vec![self.bias; points.len()];
        for (point, beta) in self.support() {
            let row = gram.row(point);
            for (margin, &other) in margins.iter_mut().zip(points) {
                *margin += beta * f64::from(row[other]);
            }
        }
        margins
    }

    /// Trains, starting from the current variables. Returns whether the tolerance was met.
    pub fn solve(&mut self, gram: &mut Gram<'_>) -> bool {
        let mut steps = 0;
        loop {
            let mut active = self.activate(gram);
            let (high, low) = extremes(&active);
            // A gap that is not a number, from a kernel that overflowed, ends it too.
            let is_open = high - low > TOLERANCE;
            if !is_open || steps >= MAX_STEPS {
                self.bias = bias(&active, high, low);
                return high - low <= TOLERANCE;
            }
            // What was set aside early may have been misjudged, so it is looked at before the last digits.
            let goal = if high - low > 100.0 * TOLERANCE { 10.0 * TOLERANCE } else { TOLERANCE };
            let before: Vec<_> = self.variables.iter().map(|one| one.beta).collect();
            while steps < MAX_STEPS {
                steps += STEPS_BETWEEN_SHRINKS;
                if !self.take_steps(gram, &mut active, goal) {
                    break;
                }
                let (high, low) = extremes(&active);
                active.retain(|one| {
                    one.gradient + one.rise >= low || one.gradient + one.fall <= high
                });
            }
            self.catch_up(gram, &before);
        }
    }

    fn activate(&self, gram: &Gram<'_>) -> Vec<Active> {
        let activate = |(variable, one): (usize, &Variable)| {
            let (point, diagonal) = (one.point as u32, gram.diagonal(one.point));
            let mut active =
                Active { gradient: one.gradient, rise: 0.0, fall: 0.0, diagonal, point, variable };
            active.note_bounds(one);
            active
        };
        self.variables.iter().enumerate().map(activate).collect()
    }

    /// Brings every variable's gradient up to date with the changes since `before`.
    fn catch_up(&mut self, gram: &mut Gram<'_>, before: &[f64]) {
        for (index, before) in before.iter().enumerate() {
            let Variable { point, beta, .. } = self.variables[index];
            if beta != *before {
                let row = gram.row(point);
                for one in &mut self.variables {
                    one.gradient -= (beta - before) * f64::from(row[one.point]);
                }
            }
        }
    }

    /// Steps until the next shrink. Returns false once the gap among `active` is within the goal.
    fn take_steps(&mut self, gram: &mut Gram<'_>, active: &mut [Active], goal: f64) -> bool {
        let (mut high, mut low) = extremes(active);
        let mut first = active.iter().position(|one| one.gradient + one.rise == high).unwrap_or(0);
        for _ in 0..STEPS_BETWEEN_SHRINKS {
            if high - low <= goal {
                return false;
            }
            let (row, diagonal) = (gram.row(active[first].point as usize), active[first].diagonal);
            // The gain is slope² / curvature.
            let (mut second, mut gain, mut length) = (first, 0.0, 0.0);
            for (index, one) in active.iter().enumerate() {
                let slope = high - (one.gradient + one.fall);
                let between = f64::from(row[one.point as usize]);
                let curvature = f64::from(diagonal) + f64::from(one.diagonal) - 2.0 * between;
                let curvature = if curvature > FLAT { curvature } else { FLAT };
                if slope * slope.abs() > gain * curvature {
                    (second, gain, length) = (index, slope * slope / curvature, slope / curvature);
                }
            }
            if second == first {
                return false;
            }
            let step = self.shift(active, [first, second], length);
            let other = gram.row(active[second].point as usize);
            (high, low) = (f64::NEG_INFINITY, f64::INFINITY);
            for (index, one) in active.iter_mut().enumerate() {
                let point = one.point as usize;
                one.gradient -= step * (f64::from(row[point]) - f64::from(other[point]));
                if one.gradient + one.rise > high {
                    (first, high) = (index, one.gradient);
                }
                if one.gradient + one.fall < low {
                    low = one.gradient;
                }
            }
        }
        true
    }

    /// Moves up to `length` from the second's `β` to the first's, and returns how much.
    fn shift(&mut self, active: &mut [Active], pair: [usize; 2], length: f64) -> f64 {
        let [up, down] = pair.map(|index| self.variables[active[index].variable]);
        let (above, below) = (up.ceiling() - up.beta, down.beta - down.floor());
        let step = length.min(above).min(below);
        let raised = if step == above { up.ceiling() } else { up.beta + step };
        let lowered = if step == below { down.floor() } else { down.beta - step };
        for (index, beta) in pair.into_iter().zip([raised, lowered]) {
            let variable = &mut self.variables[active[index].variable];
            variable.beta = beta;
            active[index].note_bounds(variable);
        }
        step
    }
}

/// The mean gradient of the free variables, or else the middle of what the others allow.
fn bias(active: &[Active], high: f64, low: f64) -> f64 {
    let free = active.iter().filter(|one| one.rise == one.fall).map(|one| one.gradient);
    let mut values: Vec<_> = free.collect();
    if values.is_empty() {
        values.extend([high, low].into_iter().filter(|end| end.is_finite()));
    }
    values.iter().sum::<f64>() / values.len().max(1) as f64
}
