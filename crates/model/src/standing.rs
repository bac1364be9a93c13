//! How much say each mailbox has in the common model.
//!
//! A mailbox loses say by giving far more lessons than the others, and by contradicting them. What
//! it may not teach everyone goes into its own block, so its owner still gets their way.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Class, Owner};

/// With fewer mailboxes than this, nobody can tell which of them is wrong.
pub(super) const MIN_MAILBOXES: usize = 3;
/// A model with fewer lessons of a class calls everything the other, and its opinion does not count.
pub(super) const MIN_LESSONS: u32 = 20;
/// Only margins this far from zero count as the others' opinion.
const CONFIDENT: f32 = 0.4;
/// A mailbox's lessons count in full up to this many, or up to a third of all the others'.
const ALLOWANCE: f32 = 500.0;
const LEAST_SAY: f32 = 0.01;
/// At most this many agreements on one class count for the other.
const CREDIT: u32 = 15;

/// Whether a lesson with this much say counts as evidence of what the common model knows.
pub(super) fn is_heard(say: f32) -> bool {
    say > 0.05
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Standing {
    lessons: u32,
    /// By class: how many lessons agreed with the others' opinion, and how many went against it.
    votes: [[u32; 2]; 2],
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Standings {
    mailboxes: BTreeMap<Owner, Standing>,
    lessons: u32,
}

impl Standings {
    pub fn count(&mut self, owner: Option<Owner>, change: i32) {
        self.lessons = self.lessons.saturating_add_signed(change);
        if let Some(owner) = owner {
            let standing = self.mailboxes.entry(owner).or_default();
            standing.lessons = standing.lessons.saturating_add_signed(change);
        }
    }

    /// Notes whether a lesson agrees with the margin that others would give its message.
    pub fn judge(&mut self, owner: Option<Owner>, class: Class, margin: f32) {
        if let Some(standing) = owner.and_then(|owner| self.mailboxes.get_mut(&owner))
            && margin.abs() >= CONFIDENT
        {
            standing.votes[class as usize][usize::from(margin * class.sign() < 0.0)] += 1;
        }
    }

    pub fn owners(&self) -> impl ExactSizeIterator<Item = Owner> {
        self.mailboxes.keys().copied()
    }

    /// From 0 to 1. A lesson that belongs to no mailbox is the admin's, and counts in full.
    pub fn say(&self, owner: Option<Owner>, class: Class) -> f32 {
        let Some(standing) = owner.and_then(|owner| self.mailboxes.get(&owner)) else { return 1.0 };
        let own = standing.lessons.max(1) as f32;
        let others = self.lessons.saturating_sub(standing.lessons) as f32;
        // While the others have taught little, they are better off with this mailbox's lessons.
        let share = f32::max(ALLOWANCE.max(others / 3.0) / own, 1.0 - others / ALLOWANCE).min(1.0);
        // A mailbox that agrees on one class has some credit when it is the first to show the other.
        // One that contradicts in either class is doubted in both.
        let [agreed, _] = standing.votes[class as usize];
        let credit = standing.votes[1 - class as usize][0].min(CREDIT);
        let contradicted = (standing.votes[0][1] + standing.votes[1][1]) as f32;
        let dissent = contradicted / ((agreed + credit + 2) as f32 + contradicted);
        // Nor can a minority of the lessons outvote the rest.
        let trust = if self.mailboxes.len() < MIN_MAILBOXES || own > others {
            1.0
        } else {
            ((0.6 - dissent) / 0.4).clamp(0.0, 1.0)
        };
        (share * trust * trust).max(LEAST_SAY)
    }
}
