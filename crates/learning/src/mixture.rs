//! A multinomial Dirichlet mixture, `p(x) = Σ_j π_j DCM(x | α_j)`, and its fit.
//!
//! The fit follows Bouguila and Amayri ("A discrete mixture-based kernel for SVMs", 2009):
//! - EM updates one component at a time, so one that dies hands its vectors to the others at once.
//! - Responsibilities are raised to `1 / T`, and `T` falls to 1 (deterministic annealing).
//! - It starts with too many components, drops the weakest again and again, and keeps the count
//!   with the least description length, `−ln p(X) + Σ_j (d_j + 1) / 2 · ln N_j`.
//!
//! `N_j` is the number of vectors that component `j` explains. `d_j` counts only the tokens that
//! it has seen: charged for the whole vocabulary, no second component ever pays its way.

use fastrand::Rng;

use super::counts::{Bag, Bags, MAX_COUNT};
use super::dirichlet::{Dirichlet, Tally, log_normaliser};

/// A mixture has at most this many components.
pub const MAX_COMPONENTS: usize = 16;
/// A component that explains fewer vectors than this is dropped.
const MIN_SUPPORT: f64 = 8.0;
/// Each component starts out with this many vectors' worth of the whole sample.
const PRIOR_VECTORS: f32 = 1.0;
/// Temperatures as shares of the mean length, since log-likelihoods grow with length.
const ANNEALING: [f64; 3] = [0.1, 0.04, 0.015];
/// Sweeps at `T = 1` before the first description length is taken.
const SETTLING_SWEEPS: usize = 1;

/// One value for each component, laid out for vector instructions.
pub type Lanes = [f32; MAX_COMPONENTS];

/// A fitted mixture.
#[derive(Clone, Debug, Default)]
pub struct Mixture {
    /// Each component's weight and parameters.
    pub components: Vec<(f64, Dirichlet)>,
}

impl Mixture {
    /// Fits at most `most` components to vectors over `tokens` tokens.
    pub fn fit(sample: &Bags, tokens: usize, most: usize, rng: &mut Rng) -> Self {
        let mut em = Em::new(sample, tokens);
        let most = most.min(MAX_COMPONENTS).min(em.bags.len() / (2 * MIN_SUPPORT as usize)).max(1);
        em.seed(most, rng);
        let mean_length = em.totals.iter().sum::<usize>() as f64 / em.bags.len().max(1) as f64;
        let temperatures = ANNEALING.map(|share| f64::max(1.0, share * mean_length));
        for temperature in temperatures.into_iter().chain([1.0; SETTLING_SWEEPS]) {
            em.sweep(temperature);
        }
        let (mut best, mut least, mut rises) = (em.mixture(), em.description_length(), 0);
        // The length is close to convex in the count, so two rises in a row end the search.
        while em.components.len() > 1 && rises < 2 {
            em.drop_weakest();
            em.sweep(1.0);
            let length = em.description_length();
            rises += 1;
            if length < least {
                (best, least, rises) = (em.mixture(), length, 0);
            }
        }
        best
    }

    /// For each token and `k < MAX_COUNT`, each component's `Σ_{i≤k} ln(α + i)`, less the term for
    /// `i = 0` when `k > 0`. [`log_joint`] reads it.
    pub fn log_table(&self) -> Vec<Lanes> {
        let tokens = self.components.first().map_or(0, |(_, dcm)| dcm.alpha.len());
        let mut table = vec![[0.0; MAX_COMPONENTS]; MAX_COUNT * tokens];
        for (lane, (_, dcm)) in self.components.iter().enumerate() {
            for (entry, log) in table.iter_mut().zip(log_terms(dcm)) {
                entry[lane] = log;
            }
        }
        table
    }
}

/// All tokens' `ln α`, then their `ln(α + 1)`, then their `ln(α + 1) + ln(α + 2)`, and so on.
fn log_terms(dcm: &Dirichlet) -> impl Iterator<Item = f32> {
    (0..MAX_COUNT as u8).flat_map(|level| {
        let rising =
            move |alpha: f32| (level.min(1)..=level).map(|k| alpha + f32::from(k)).product::<f32>();
        dcm.alpha.iter().map(move |&alpha| rising(alpha).ln())
    })
}

/// The positions in a table of [`log_terms`] whose sum is `Σ_w ln Γ(x_w + α_w) − ln Γ(α_w)`.
fn positions(bag: Bag<'_>, tokens: usize) -> impl Iterator<Item = usize> {
    let repeats = bag.repeats().map(move |(token, count)| (count - 1) * tokens + token);
    bag.tokens.iter().map(|&token| token as usize).chain(repeats)
}

/// Each component's `ln π_j + ln DCM(x | α_j)`, from [`Mixture::log_table`] and each `(π_j, s_j)`.
pub fn log_joint(
    bag: Bag<'_>,
    table: &[Lanes],
    components: impl Iterator<Item = (f64, f64)>,
) -> Lanes {
    let mut sums = [0.0; MAX_COMPONENTS];
    positions(bag, table.len() / MAX_COUNT).for_each(|position| {
        sums.iter_mut().zip(&table[position]).for_each(|(sum, log)| *sum += log);
    });
    let (mut joint, total) = ([f32::NEG_INFINITY; MAX_COMPONENTS], bag.total());
    for (lane, (weight, precision)) in components.enumerate() {
        joint[lane] = sums[lane] + (weight.ln() + log_normaliser(precision, total)) as f32;
    }
    joint
}

/// The responsibilities `z_j ∝ (π_j DCM(x | α_j))^(1/T)`.
pub fn responsibilities(log_joint: Lanes, temperature: f32) -> Lanes {
    let top = log_joint.into_iter().fold(f32::NEG_INFINITY, f32::max);
    let shares = log_joint.map(|log| ((log - top) / temperature).exp());
    let sum: f32 = shares.iter().sum();
    shares.map(|share| share / sum)
}

struct Component {
    dcm: Dirichlet,
    support: f64,
    parameters: usize,
    /// `ln DCM` of each vector.
    log_likelihood: Vec<f64>,
}

struct Em<'a> {
    bags: Vec<Bag<'a>>,
    totals: Vec<usize>,
    /// What each token's count starts from, in every component.
    prior: Vec<f32>,
    components: Vec<Component>,
}

impl<'a> Em<'a> {
    fn new(sample: &'a Bags, tokens: usize) -> Self {
        let bags: Vec<_> = sample.iter().filter(|bag| !bag.tokens.is_empty()).collect();
        let mut all = Tally::new(tokens);
        bags.iter().for_each(|&bag| all.add(bag, 1.0));
        let share = PRIOR_VECTORS / (bags.len() + 1) as f32;
        let prior = all.present().iter().map(|count| (count + 1.0) * share).collect();
        Self {
            totals: bags.iter().map(|bag| bag.total()).collect(),
            bags,
            prior,
            components: Vec::new(),
        }
    }

    /// Starts each component from one vector, preferring those that the others explain badly.
    fn seed(&mut self, count: usize, rng: &mut Rng) {
        let everything = self.estimate(|_| 1.0);
        let mut gain = vec![f64::NEG_INFINITY; self.bags.len()];
        while self.components.len() < count && count > 1 {
            let draws = std::iter::repeat_with(|| rng.usize(..self.bags.len())).take(4);
            let chosen = draws.min_by(|&a, &b| gain[a].total_cmp(&gain[b])).unwrap_or(0);
            let component = self.estimate(|index| f64::from(index == chosen) * 0.5);
            for (index, gain) in gain.iter_mut().enumerate() {
                let ratio = component.log_likelihood[index] - everything.log_likelihood[index];
                *gain = gain.max(ratio / self.totals[index] as f64);
            }
            self.components.push(component);
        }
        // All components move at once here. One at a time, the first would take every vector.
        let nearest = |index: usize| {
            let fit = |j: &usize| self.components[*j].log_likelihood[index];
            (0..self.components.len()).max_by(|a, b| fit(a).total_cmp(&fit(b)))
        };
        let owners: Vec<_> = (0..self.bags.len()).map(nearest).collect();
        let owned = |j: usize| self.estimate(|index| f64::from(owners[index] == Some(j)));
        let grown = (0..self.components.len()).map(owned).filter(|c| c.support > 0.0);
        self.components = grown.collect();
        if self.components.is_empty() {
            self.components.push(everything);
        }
    }

    /// The M step for one component, given its responsibility for each vector.
    fn estimate(&self, responsibility: impl Fn(usize) -> f64) -> Component {
        const NEGLIGIBLE: f64 = 0.01;
        let mut tally = Tally::new(self.prior.len());
        for (index, &bag) in self.bags.iter().enumerate() {
            let share = responsibility(index);
            if share > NEGLIGIBLE {
                tally.add(bag, share as f32);
            }
        }
        let dcm = tally.fit(|token| self.prior[token], 3);
        let logs: Vec<f32> = log_terms(&dcm).collect();
        let log_likelihood = self.bags.iter().zip(&self.totals).map(|(&bag, &total)| {
            let sum: f32 = positions(bag, self.prior.len()).map(|position| logs[position]).sum();
            f64::from(sum) + log_normaliser(dcm.precision, total)
        });
        Component {
            support: tally.weight(),
            parameters: tally.present().iter().filter(|&&weight| weight >= 0.5).count(),
            log_likelihood: log_likelihood.collect(),
            dcm,
        }
    }

    fn sweep(&mut self, temperature: f64) {
        let mut j = 0;
        while j < self.components.len() {
            let log_weights = self.log_weights();
            let updated = self.estimate(|index| {
                let joint = |k: usize| log_weights[k] + self.components[k].log_likelihood[index];
                let gaps = (0..log_weights.len()).map(|k| (joint(k) - joint(j)) / temperature);
                if gaps.clone().any(|gap| gap > 5.0) {
                    0.0
                } else {
                    gaps.map(f64::exp).sum::<f64>().recip()
                }
            });
            if updated.support < MIN_SUPPORT && self.components.len() > 1 {
                self.components.remove(j);
            } else {
                self.components[j] = updated;
                j += 1;
            }
        }
    }

    fn log_weights(&self) -> Vec<f64> {
        let total: f64 = self.components.iter().map(|component| component.support + 1.0).sum();
        self.components.iter().map(|component| ((component.support + 1.0) / total).ln()).collect()
    }

    /// `ln p(X)`, leaving out one component if asked.
    fn log_likelihood(&self, without: Option<usize>) -> f64 {
        let log_weights = self.log_weights();
        let of_vector = |index: usize| {
            let kept = (0..log_weights.len()).filter(|&k| Some(k) != without);
            let joint = kept.map(|k| log_weights[k] + self.components[k].log_likelihood[index]);
            let top = joint.clone().fold(f64::NEG_INFINITY, f64::max);
            top + joint
                .filter(|log| log - top > -20.0)
                .map(|log| (log - top).exp())
                .sum::<f64>()
                .ln()
        };
        (0..self.bags.len()).map(of_vector).sum()
    }

    fn cost(component: &Component) -> f64 {
        (component.parameters + 1) as f64 / 2.0 * component.support.max(1.0).ln()
    }

    fn description_length(&self) -> f64 {
        self.components.iter().map(Self::cost).sum::<f64>() - self.log_likelihood(None)
    }

    /// Drops the component whose loss shortens the description most.
    fn drop_weakest(&mut self) {
        let saving = |j: usize| (Self::cost(&self.components[j]) + self.log_likelihood(Some(j)), j);
        let weakest = (0..self.components.len()).map(saving).max_by(|a, b| a.0.total_cmp(&b.0));
        self.components.remove(weakest.map_or(0, |(_, j)| j));
    }

    fn mixture(&self) -> Mixture {
        let weights = self.log_weights().into_iter().map(f64::exp);
        Mixture { components: weights.zip(self.components.iter().map(|c| c.dcm.clone())).collect() }
    }
}
