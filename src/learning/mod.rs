//! The mathematics: count vectors, Dirichlet mixtures, their Fisher map, and the SVM.
//!
//! Nothing here knows of mail. Randomness is passed in, so every fit can be repeated.

pub mod block;
pub mod counts;
pub mod dirichlet;
pub mod mixture;
pub mod slab;
pub mod svm;
#[cfg(test)]
mod tests;
