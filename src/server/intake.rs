//! Holds a message while it comes in, within a limit for each and a budget for all.
//!
//! Past either, the rest is dropped, and the message gets a verdict on the part that was kept.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::message::limits::MAX_BYTES;

/// Every connection may hold this much, whatever the others do.
const FREE_BYTES: usize = 256 << 10;
/// What all connections may hold beyond that.
const SHARED_BYTES: usize = 512 << 20;

/// How much of the shared memory is taken.
#[derive(Default)]
pub(super) struct Budget(AtomicUsize);

pub(super) struct Intake<'a> {
    bytes: Vec<u8>,
    budget: &'a Budget,
    /// Some of the message was dropped.
    pub is_cut: bool,
}

impl Budget {
    /// `expected` is the length that the client announced, which it may never send.
    pub fn intake(&self, expected: usize) -> Intake<'_> {
        Intake { bytes: Vec::with_capacity(expected.min(FREE_BYTES)), budget: self, is_cut: false }
    }
}

impl Intake<'_> {
    pub fn push(&mut self, more: &[u8]) {
        if self.is_cut {
            return;
        }
        let (length, shared) =
            (self.bytes.len(), |length: usize| length.saturating_sub(FREE_BYTES));
        let mut end = MAX_BYTES.min(length + more.len());
        let needed = shared(end) - shared(length);
        let take = |taken: usize| Some(taken + needed).filter(|&taken| taken <= SHARED_BYTES);
        if needed > 0
            && self.budget.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_err()
        {
            end = length.max(FREE_BYTES);
        }
        self.bytes.extend_from_slice(&more[..end - length]);
        self.is_cut = end < length + more.len();
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Works on the message. A large one takes long enough to hold up other connections, so then
    /// they are moved to another thread.
    pub fn work<T>(&self, work: impl FnOnce(&[u8]) -> T) -> T {
        if self.bytes.len() > FREE_BYTES {
            tokio::task::block_in_place(|| work(&self.bytes))
        } else {
            work(&self.bytes)
        }
    }
}

impl Drop for Intake<'_> {
    fn drop(&mut self) {
        if self.bytes.len() > FREE_BYTES {
            self.budget.0.fetch_sub(self.bytes.len() - FREE_BYTES, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_cut_at_its_limit_and_gives_its_memory_back() {
        let budget = Budget::default();
        let mut intake = budget.intake(0);
        (0..50).for_each(|_| intake.push(&vec![b'x'; 1 << 20]));
        assert_eq!((intake.bytes().len(), intake.is_cut), (MAX_BYTES, true));
        drop(intake);
        assert_eq!(budget.0.into_inner(), 0);
    }

    #[test]
    fn with_the_budget_spent_a_message_keeps_its_start() {
        let budget = Budget(SHARED_BYTES.into());
        let mut intake = budget.intake(0);
        intake.push(&vec![b'x'; 1 << 20]);
        assert_eq!((intake.bytes().len(), intake.is_cut), (FREE_BYTES, true));
    }
}
