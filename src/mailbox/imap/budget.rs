//! Limits what is downloaded from an account in a day. Gmail suspends an account that goes past 2,500 MB.

use crate::lessons::{DAY, Time};
use crate::store::DownloadUsage;

/// The usage is stored when it has grown by this many bytes.
const SAVING_STEP: u64 = 100_000;

/// One account's allowance of bytes. Its day begins with the first byte after the last day has ended.
pub(super) struct Budget {
    limit: u64,
    usage: DownloadUsage,
    stored: DownloadUsage,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self { limit, usage: DownloadUsage::default(), stored: DownloadUsage::default() }
    }

    /// Goes on from what earlier connections have used.
    pub fn resume(&mut self, stored: DownloadUsage) {
        (self.usage, self.stored) = (stored, stored);
    }

    /// Counts bytes that were received.
    pub fn spend(&mut self, bytes: usize, now: Time) {
        // A day that begins far in the future was dated by a wrong clock.
        if (now - self.usage.since).abs() >= DAY {
            self.usage = DownloadUsage { since: now, bytes: 0 };
        }
        self.usage.bytes += bytes as u64;
    }

    /// How much more may be downloaded of mail that can wait.
    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.usage.bytes)
    }

    /// Whether mail that cannot wait has taken as much again.
    pub fn is_overdrawn(&self) -> bool {
        self.usage.bytes / 2 >= self.limit
    }

    /// When the next day begins.
    pub fn renewal(&self) -> Time {
        self.usage.since + DAY
    }

    /// The usage, if it is time to store it.
    pub fn take_unsaved(&mut self) -> Option<DownloadUsage> {
        let is_due = self.usage.since != self.stored.since
            || self.usage.bytes >= self.stored.bytes + SAVING_STEP
            || (self.left() == 0 && self.stored.bytes < self.limit);
        is_due.then(|| {
            self.stored = self.usage;
            self.usage
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_does_not_renew_the_budget_and_a_new_day_does() {
        let (mut budget, start) = (Budget::new(1000), 20_000 * DAY);
        budget.spend(1200, start);
        let mut restarted = Budget::new(1000);
        restarted.resume(budget.take_unsaved().unwrap());
        assert_eq!((restarted.left(), restarted.is_overdrawn()), (0, false));
        restarted.spend(800, start + DAY - 1);
        assert!(restarted.is_overdrawn());
        restarted.spend(100, start + DAY);
        assert_eq!(restarted.left(), 900);
    }
}
