//! The learning algorithms that `eval` and `tune` can measure.

use serde::Serialize;

use crate::learning::classifier::Method;

/// A way to learn classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// The sorter's multi-class SVM
    Svm,
    /// The sorter's relevance vector machine
    Rvm,
    /// An SVM with the Fisher kernel; on spam and ham, the filter itself
    Fisher,
    /// An SVM with the kernel x·y
    Linear,
    /// An SVM with the kernel (γ x·y + offset)³
    Polynomial,
    /// An SVM with the kernel exp(−γ |x − y|²)
    Rbf,
    /// An SVM with the kernel tanh(γ x·y + offset)
    Sigmoid,
}

impl Algorithm {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        ["svm", "rvm", "fisher", "linear", "polynomial", "rbf", "sigmoid"][self as usize]
    }

    /// Which of the sorter's learners it is, if any.
    pub fn method(self) -> Option<Method> {
        [Method::Svm, Method::Rvm].get(self as usize).copied()
    }
}
