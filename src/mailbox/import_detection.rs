//! Tells mail that is being imported into a watched mailbox from mail that is being delivered.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::backend::Appearance;
use super::batch::Batch;
use crate::lessons::{Label, Origin, Sighting, Source, Time};
use crate::store::Imported;

/// An import has paused when nothing has come for this long.
const PAUSE: Duration = Duration::from_secs(3);
/// Recent mail that looks copied is an import if this many such messages come
const BULK: usize = 20;
/// within this many seconds of one.
const TOGETHER: Time = 5;
/// This many times of arrival are remembered.
const REMEMBERED: usize = 500;

/// One mailbox's imports.
pub(super) struct Imports {
    /// When to choose lessons next.
    pub due: Option<Instant>,
    /// When the latest messages that look copied came.
    recent: VecDeque<Time>,
    /// Those of them that passed for deliveries, since they were the first.
    first_arrivals: Vec<(Time, Imported)>,
}

impl Default for Imports {
    /// A restart may have cut an import off.
    fn default() -> Self {
        Self { due: Some(Instant::now()), recent: VecDeque::new(), first_arrivals: Vec::new() }
    }
}

impl Imports {
    fn is_bulk(&self, at: Time) -> bool {
        self.recent.iter().filter(|other| (*other - at).abs() <= TOGETHER).count() >= BULK
    }

    /// Marks as imported the recent mail that only its bulk tells from deliveries.
    pub fn recognise(&mut self, batch: &mut Batch, appeared: &mut [Appearance]) {
        let is_copied = |seen: &&mut Appearance| match seen.sighting.origin {
            _ if batch.known.contains_key(&seen.digest) => false,
            Origin::Delivered => seen.clues.looks_copied,
            Origin::Placed => true,
            Origin::FirstScan { .. } => false,
        };
        let copied: Vec<_> = appeared.iter_mut().filter(is_copied).collect();
        self.recent.extend(copied.iter().map(|seen| seen.moved_at));
        self.recent.drain(..self.recent.len().saturating_sub(REMEMBERED));
        for seen in copied {
            if self.is_bulk(seen.moved_at) {
                seen.sighting.origin = Origin::Placed;
                let early = self
                    .first_arrivals
                    .drain(..)
                    .filter(|(at, _)| (at - seen.moved_at).abs() <= TOGETHER);
                batch.changes.imported.extend(early.map(|(_, imported)| imported));
                self.due = Some(Instant::now() + PAUSE);
            }
        }
    }

    /// Notes a message that was not known, in case it is part of an import.
    pub fn note(&mut self, batch: &mut Batch, seen: &Appearance) {
        let Sighting { role, flags, origin, arrived, .. } = seen.sighting;
        let label =
            Sighting::first_lesson(role, flags).filter(|label| label.source == Source::Folder);
        let Some(Label { class, .. }) = label else { return };
        let imported = Imported { digest: seen.digest, class, arrived, is_taught: false };
        if origin == Origin::Placed {
            batch.changes.imported.push(imported);
            self.due = Some(Instant::now() + PAUSE);
        } else if origin == Origin::Delivered && seen.clues.looks_copied {
            self.first_arrivals.retain(|(at, _)| (at - seen.moved_at).abs() <= TOGETHER);
            self.first_arrivals.push((seen.moved_at, imported));
        }
    }

    pub fn is_due(&self) -> bool {
        self.due.is_some_and(|due| due <= Instant::now())
    }
}
