//! The mathematics: count vectors, Dirichlet mixtures, their Fisher map, and the SVM.
//!
//! Nothing here knows of mail. Randomness is passed in, so every fit can be repeated.

pub mod block;
pub mod classifier;
pub mod columns;
pub mod contrast;
pub mod counts;
pub mod dirichlet;
pub mod fisher_map;
pub mod kernel;
pub mod mixture;
pub mod multiclass;
pub mod pairwise;
pub mod rvm;
pub mod scaling;
pub mod slab;
pub mod smo;
#[cfg(test)]
mod solver_tests;
pub mod sparse;
pub mod svm;
#[cfg(test)]
mod tests;

/// A share, which is 0 of nothing.
pub fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
