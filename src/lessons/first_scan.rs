//! Chooses which of a mailbox's old messages become lessons.

use super::{DAY, Time};
use crate::model::Class;

/// A first scan of a whole site aims at this many lessons of each class.
const SITE_LESSONS: usize = 50_000;
/// Mail this much older than the other class's oldest still counts as the same period.
const SLACK: Time = 30 * DAY;
/// Periods are matched only as far as this leaves enough to learn from.
const ENOUGH: usize = 200;

/// How many lessons of each class a first scan takes from each of this many mailboxes.
pub fn first_scan_limit(mailboxes: usize) -> usize {
    (SITE_LESSONS / mailboxes.max(1)).clamp(10, 3000)
}

/// Given what each message would teach and when it came, says which to take, newest first.
///
/// Junk often holds a month and the other folders ten years. Taking all would teach that recent
/// mail is spam, so neither class reaches much further back than the other.
pub fn choose_first_lessons(candidates: &[(Option<Class>, Time)], limit: usize) -> Vec<bool> {
    let newest = Class::BOTH.map(|class| {
        let mut indexes: Vec<_> =
            (0..candidates.len()).filter(|&index| candidates[index].0 == Some(class)).collect();
        indexes.sort_by_key(|&index| std::cmp::Reverse(candidates[index].1));
        indexes.truncate(limit);
        indexes
    });
    let oldest = |indexes: &Vec<usize>| indexes.last().map(|&index| candidates[index].1);
    let start = newest.iter().filter_map(oldest).max().unwrap_or(0) - SLACK;
    let mut chosen = vec![false; candidates.len()];
    for (rank, &index) in newest.iter().flat_map(|indexes| indexes.iter().enumerate()) {
        chosen[index] = rank < ENOUGH || candidates[index].1 >= start;
    }
    chosen
}
