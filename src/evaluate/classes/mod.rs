//! Measures learners on any number of classes: mail in folders, or the rows of a LIBSVM file.
//!
//! Weights, scaling and the Fisher map are fitted anew on each training part.

mod algorithm;
mod choice;
mod data;
mod figures;
pub mod libsvm;
mod report;
mod run;
pub mod tune;

pub use algorithm::Algorithm;
pub use choice::Choice;
pub use data::{Dataset, Rows};
pub use figures::{Figures, PairedTest};
pub use report::report;
