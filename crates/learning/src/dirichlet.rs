//! The Dirichlet compound multinomial (DCM), and its fit.
//!
//! With `s = Σ α_w` and `n = Σ x_w`, and up to a factor free of α,
//! `DCM(x | α) = Γ(s) / Γ(s + n) · Π_w Γ(x_w + α_w) / Γ(α_w)`.
//!
//! The fit is Minka's fixed point ("Estimating a Dirichlet distribution", 2000) with a prior `ε`:
//! `α_w ← (ε + Σ_i z_i α_w [ψ(x_iw + α_w) − ψ(α_w)]) / Σ_i z_i [ψ(s + n_i) − ψ(s)]`.
//! Since `α [ψ(x + α) − ψ(α)] = Σ_{k<x} α / (α + k)`, it needs only a [`Tally`] of the vectors.

use std::collections::BTreeMap;

use special::Gamma;

use super::counts::{Bag, MAX_COUNT};

/// `ψ(s + n) − ψ(s)`: how fast the log-likelihood of `n` tokens falls as any α grows.
pub fn length_term(precision: f64, total: usize) -> f64 {
    if total == 0 { 0.0 } else { (precision + total as f64).digamma() - precision.digamma() }
}

/// `ln Γ(s) − ln Γ(s + n)`.
pub fn log_normaliser(precision: f64, total: usize) -> f64 {
    Gamma::ln_gamma(precision).0 - Gamma::ln_gamma(precision + total as f64).0
}

/// The sufficient statistics of weighted count vectors.
#[derive(Clone)]
pub struct Tally {
    /// The weight of the vectors that hold each token.
    present: Vec<f32>,
    /// The weight of the vectors that hold each token more than 1, 2, ... times.
    repeated: Vec<[f32; MAX_COUNT - 1]>,
    /// The weight of the vectors of each length.
    lengths: BTreeMap<usize, f64>,
}

/// A fitted DCM.
#[derive(Clone, Debug)]
pub struct Dirichlet {
    /// One parameter for each token.
    pub alpha: Vec<f32>,
    /// Their sum.
    pub precision: f64,
}

impl Tally {
    /// An empty tally over this many tokens.
    pub fn new(tokens: usize) -> Self {
        Self { present: vec![0.0; tokens], repeated: Vec::new(), lengths: BTreeMap::new() }
    }

    /// Counts one vector.
    pub fn add(&mut self, bag: Bag<'_>, weight: f32) {
        if bag.tokens.is_empty() {
            return;
        }
        for &token in bag.tokens {
            self.present[token as usize] += weight;
        }
        for (token, count) in bag.repeats() {
            if self.repeated.is_empty() {
                self.repeated = vec![[0.0; MAX_COUNT - 1]; self.present.len()];
            }
            for (level, sum) in self.repeated[token].iter_mut().enumerate() {
                *sum += if level + 1 < count { weight } else { 0.0 };
            }
        }
        *self.lengths.entry(bag.total()).or_default() += f64::from(weight);
    }

    /// The tally of the vectors of both.
    pub fn merged(&self, other: &Self) -> Self {
        let (mut sum, less) =
            if self.repeated.is_empty() { (other.clone(), self) } else { (self.clone(), other) };
        let add = |sums: &mut [f32], more: &[f32]| {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more)
        };
        add(&mut sum.present, &less.present);
        add(sum.repeated.as_flattened_mut(), less.repeated.as_flattened());
        for (&total, weight) in &less.lengths {
            *sum.lengths.entry(total).or_default() += weight;
        }
        sum
    }

    /// The weight of the vectors that hold each token.
    pub fn present(&self) -> &[f32] {
        &self.present
    }

    /// The weight of the vectors that are not empty.
    pub fn weight(&self) -> f64 {
        self.lengths.values().sum()
    }

    /// `Σ_i z_i [ψ(s + n_i) − ψ(s)]`, the fixed point's denominator.
    pub fn exposure(&self, precision: f64) -> f64 {
        self.lengths.iter().map(|(&total, weight)| weight * length_term(precision, total)).sum()
    }

    /// The best α, with `prior(token)` added to each token's count so that none is zero.
    ///
    /// The plain fixed point moves `s` very slowly. So each round solves for the `s` at which the
    /// new α's add up to it, which leaves the fixed point where it is.
    pub fn fit(&self, prior: impl Fn(usize) -> f32, rounds: usize) -> Dirichlet {
        let counted = |token: usize| self.present[token] + prior(token);
        let mut mass: Vec<f32> = (0..self.present.len()).map(counted).collect();
        let repeated = self.repeated.iter().enumerate().filter(|(_, levels)| levels[0] > 0.0);
        let repeated: Vec<_> = repeated.collect();
        let mut total: f64 = mass.iter().map(|&mass| f64::from(mass)).sum();
        let seen: f64 = self.present.iter().map(|&weight| f64::from(weight)).sum();
        let unseen = total - seen;
        let mut precision = self.precision_for(seen);
        for _ in 0..if repeated.is_empty() { 0 } else { rounds } {
            let scale = (precision / total) as f32;
            for &(token, levels) in &repeated {
                let alpha = mass[token] * scale;
                let repeats =
                    levels.iter().zip(1u8..).map(|(n, k)| n * alpha / (alpha + f32::from(k)));
                let new = counted(token) + repeats.sum::<f32>();
                total += f64::from(new - mass[token]);
                mass[token] = new;
            }
            precision = self.precision_for(total - unseen);
        }
        let scale = (precision / total.max(f64::MIN_POSITIVE)) as f32;
        mass.iter_mut().for_each(|mass| *mass *= scale);
        Dirichlet { alpha: mass, precision }
    }

    /// Solves `s · exposure(s) = mass` by bisection; the left side grows with `s`.
    ///
    /// Vectors without repeats push `s` to infinity, the multinomial, so it is bounded by a
    /// multiple of the mean length.
    fn precision_for(&self, mass: f64) -> f64 {
        const MOST_PER_TOKEN: f64 = 20.0;
        let tokens: f64 = self.lengths.iter().map(|(&total, weight)| total as f64 * weight).sum();
        let mean = (tokens + 1.0) / (self.weight() + 0.01);
        let (mut low, mut high) = (0.01, MOST_PER_TOKEN * mean.max(1.0));
        if tokens - mass < 1e-6 * tokens + 1e-9 {
            return high;
        }
        while high > 1.01 * low {
            let middle = f64::sqrt(low * high);
            *if middle * self.exposure(middle) < mass { &mut low } else { &mut high } = middle;
        }
        f64::sqrt(low * high)
    }
}
