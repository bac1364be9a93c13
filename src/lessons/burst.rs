//! Tells corrections from tidying: nobody judges dozens of messages in a minute.

use std::collections::VecDeque;

use super::label::BURST_WINDOW;
use super::{Label, Source, Time};

/// More moves than this within [`BURST_WINDOW`] are tidying.
const MAX_CORRECTIONS: usize = 20;

/// One mailbox's latest corrections. `K` names a message.
#[derive(Debug)]
pub struct Bursts<K> {
    /// When each was made, and its label while that still counts as a correction.
    recent: VecDeque<(Time, Option<(K, Label)>)>,
}

impl<K> Default for Bursts<K> {
    fn default() -> Self {
        Self { recent: VecDeque::new() }
    }
}

impl<K: Clone + PartialEq> Bursts<K> {
    /// Notes a label given by a move at `moved_at`, and weakens it if it is part of a burst.
    /// Returns the earlier corrections that now turn out to be tidying too, with their new labels.
    pub fn note(&mut self, message: &K, label: &mut Label, moved_at: Time) -> Vec<(K, Label)> {
        if label.source < Source::Tidying {
            return Vec::new();
        }
        self.recent.retain(|&(at, _)| (moved_at - at).abs() <= BURST_WINDOW);
        // A label that this one replaces must not come back as tidying.
        for (_, earlier) in &mut self.recent {
            earlier.take_if(|(earlier, _)| earlier == message);
        }
        if self.recent.len() < MAX_CORRECTIONS {
            self.recent
                .push_back((moved_at, (!label.is_weak()).then(|| (message.clone(), *label))));
            return Vec::new();
        }
        label.source = Source::Tidying;
        let earlier = self.recent.iter_mut().filter_map(|(_, earlier)| earlier.take());
        let weakened = earlier
            .map(|(message, label)| (message, Label { source: Source::Tidying, ..label }))
            .collect();
        self.recent.pop_front();
        self.recent.push_back((moved_at, None));
        weakened
    }
}
