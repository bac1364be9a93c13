//! What an admin can set about the model.

use serde::Deserialize;

use crate::kernel::Kernel;
use crate::sorter;
use crate::tuning::Tuning;

/// How the filter is trained.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The share of ham, in percent, that may score as spam.
    pub lost_ham_percent: f64,
    /// The SVM's `C`. Unset, each retrain chooses it.
    pub cost: Option<sorter::Cost>,
    /// How mailboxes' folders are learned.
    pub sorting: sorter::Settings,
    /// Only `eval` sets another than the default.
    #[serde(skip)]
    pub kernel: Kernel,
    /// Only a benchmark sets others than the defaults.
    #[serde(skip)]
    pub tuning: Tuning,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            lost_ham_percent: 0.1,
            cost: None,
            sorting: Default::default(),
            kernel: Kernel::default(),
            tuning: Tuning::default(),
        }
    }
}
