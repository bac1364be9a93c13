//! Sorts mail into kinds, such as lists, newsletters and letters, with a mixture that needs no labels.
//!
//! It is fitted to recent mail, taught or not. So it can say which kinds the lessons lack.

use std::sync::Arc;

use fastrand::Rng;
use mailweir_features::Tokens;
use mailweir_learning::counts::Bags;
use mailweir_learning::mixture;

use crate::fisher::push_common;
use crate::fit::Topics;
use crate::kernel::Kernel;
use crate::tuning::Tuning;

/// Each message's kind, as a number. Those of one kind have the same.
pub fn kinds_of(messages: &[Arc<Tokens>]) -> Vec<usize> {
    let (kernel, tuning) = (Kernel::Mailweir, &Tuning::default());
    let topics = Topics::fit(kernel, tuning, messages, &mut Rng::with_seed(1));
    let (names, logs, components) =
        (topics.names(), topics.mixture.log_table(), &topics.mixture.components);
    let kind = |tokens: &Arc<Tokens>| {
        let mut common = Bags::default();
        push_common(&mut common, tokens, kernel, tuning, &names);
        let parameters = components.iter().map(|(weight, dcm)| (*weight, dcm.precision));
        let joint = mixture::log_joint(common.get(0), &logs, parameters);
        (0..components.len()).max_by(|&a, &b| joint[a].total_cmp(&joint[b])).unwrap_or(0)
    };
    messages.iter().map(kind).collect()
}
