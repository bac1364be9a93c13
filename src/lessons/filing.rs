//! Which of a mailbox's messages teach the sorter, and which it may move.

use std::collections::HashMap;
use std::hash::Hash;

/// A mailbox's sorter learns from at most this many messages.
pub const MAX_FILINGS: usize = 5000;
/// Each folder's newest messages, up to this many, come before all others.
const FOLDER_SHARE: usize = 30;
/// Of more folders than this, those in which mail was filed longest ago are left out.
const MAX_FOLDERS: usize = 300;

/// Of filed messages, oldest first, those that the sorter learns from: the newest, and some of each folder.
pub fn choose_filings<T, F: Eq + Hash>(filings: Vec<T>, folder_of: impl Fn(&T) -> F) -> Vec<T> {
    let (mut taken, mut ranked) = (HashMap::new(), Vec::new());
    for (age, filing) in filings.into_iter().rev().enumerate() {
        let folder = folder_of(&filing);
        if taken.len() < MAX_FOLDERS || taken.contains_key(&folder) {
            let newer = *taken.entry(folder).and_modify(|count| *count += 1).or_insert(0);
            ranked.push((newer.min(FOLDER_SHARE), age, filing));
        }
    }
    ranked.sort_by_key(|&(rank, age, _)| (rank, age));
    ranked.truncate(MAX_FILINGS);
    ranked.sort_by_key(|&(_, age, _)| std::cmp::Reverse(age));
    ranked.into_iter().map(|(.., filing)| filing).collect()
}
