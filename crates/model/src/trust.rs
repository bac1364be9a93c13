//! Gives each mailbox a trust weight: how much its lessons count in the model that all mailboxes share.
//!
//! A mailbox loses weight by giving far more lessons than the others, and by plainly contradicting them
//! again and again. What it may not teach everyone goes into its own block, so its owner still gets their way.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::lesson::{Lesson, Owner};
use crate::tuning::TrustTuning;

/// With fewer mailboxes than this, nobody can tell which of them is wrong.
pub(crate) const MIN_MAILBOXES: usize = 3;
/// Every mailbox starts as if it had agreed this often, so that a new one is trusted.
const PRIOR_AGREEMENTS: u32 = 2;

/// What is known of one mailbox's lessons.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Record {
    lessons: u32,
    /// By class: how many were in line with the other mailboxes.
    agreed: [u32; 2],
    /// How many went against them.
    contradicted: u32,
}

/// The records from which the trust weights follow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trust {
    mailboxes: BTreeMap<Owner, Record>,
    lessons: u32,
    tuning: TrustTuning,
}

impl Trust {
    /// Trusts everyone in full.
    pub fn new(tuning: TrustTuning) -> Self {
        Self { mailboxes: BTreeMap::new(), lessons: 0, tuning }
    }

    /// Notes that a mailbox has more lessons, or fewer.
    pub fn count(&mut self, owner: Option<Owner>, change: i32) {
        self.lessons = self.lessons.saturating_add_signed(change);
        if let Some(owner) = owner {
            let record = self.mailboxes.entry(owner).or_default();
            record.lessons = record.lessons.saturating_add_signed(change);
        }
    }

    /// Notes whether a lesson agrees with the margin that the other mailboxes would give its message.
    pub fn judge(&mut self, lesson: &Lesson, margin: f32) {
        let Some(record) = lesson.owner.and_then(|owner| self.mailboxes.get_mut(&owner)) else {
            return;
        };
        let TrustTuning { confident_margin, plain_margin, .. } = self.tuning;
        // People correct what the model got wrong, and that is mostly mail of which it was unsure. So a
        // correction contradicts the others only beyond `plain_margin`, the higher of the two bounds.
        // Someone who labels mail backwards mostly does go beyond it.
        let (agrees_from, contradicts_from) = match lesson.weak {
            true => (confident_margin, -confident_margin),
            false => (-confident_margin, -plain_margin),
        };
        let agreement = margin * lesson.class.sign();
        record.agreed[lesson.class as usize] += u32::from(agreement >= agrees_from);
        record.contradicted += u32::from(agreement <= contradicts_from);
    }

    pub fn owners(&self) -> impl ExactSizeIterator<Item = Owner> {
        self.mailboxes.keys().copied()
    }

    /// A lesson's trust weight, from 0 to 1. One that belongs to no mailbox is the admin's, and counts in full.
    pub fn weight(&self, lesson: &Lesson) -> f32 {
        let Some(record) = lesson.owner.and_then(|owner| self.mailboxes.get(&owner)) else {
            return 1.0;
        };
        let TrustTuning { full_lessons, full_share, dissent: [low, high], .. } = self.tuning;
        let own = record.lessons.max(1) as f32;
        let others = self.lessons.saturating_sub(record.lessons) as f32;
        // While the others have taught little, they are better off with this mailbox's lessons.
        let share =
            f32::max(full_lessons.max(others * full_share) / own, 1.0 - others / full_lessons);
        // A mailbox that agrees on one class has some credit when it is the first to show the other.
        // One that contradicts in either class is doubted in both.
        let credit = record.agreed[lesson.class.other() as usize].min(self.tuning.max_credit);
        let agreed = (record.agreed[lesson.class as usize] + credit + PRIOR_AGREEMENTS) as f32;
        let against = record.contradicted.saturating_sub(self.tuning.free_contradictions) as f32;
        // A mailbox that gave most of the site's lessons is never doubted: the others know too little.
        let agreement = if self.mailboxes.len() < MIN_MAILBOXES || own > others {
            1.0
        } else {
            ((high - against / (agreed + against)) / (high - low)).clamp(0.0, 1.0)
        };
        (share.min(1.0) * agreement * agreement).max(self.tuning.least_weight)
    }

    /// Whether a lesson with this trust weight counts as evidence of what the shared model knows.
    pub fn counts(&self, weight: f32) -> bool {
        weight > self.tuning.counted_weight
    }

    /// Whether a lesson counts as such evidence.
    pub fn believes(&self, lesson: &Lesson) -> bool {
        self.counts(self.weight(lesson))
    }
}
