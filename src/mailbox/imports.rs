//! Learns from mail that is brought into a watched mailbox, as a first scan would have.
//!
//! A migration fills one folder after another, so nothing is chosen until it pauses. If it goes on, the
//! choice is made again over all that it has brought, and lessons that no longer fit are withdrawn.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::backend::{Appearance, MailboxBackend};
use super::is_listed;
use super::tracker::{Round, Tracker};
use crate::engine::Teaching;
use crate::lessons::{
    Action, Label, Origin, Role, Side, Sighting, Source, Time, choose_first_lessons,
};
use crate::message::Digest;
use crate::model::Class;
use crate::store::Imported;

/// An import has paused when nothing has come for this long.
const PAUSE: Duration = Duration::from_secs(3);
/// Recent mail that looks copied is an import if this many such messages come
const BULK: usize = 20;
/// within this many seconds of one.
const TOGETHER: Time = 5;
/// This many times of arrival are remembered.
const REMEMBERED: usize = 500;
/// Lessons are read this many at a time, so that new mail does not wait for them.
const PAGE: usize = 100;

/// One mailbox's imports.
pub(super) struct Imports {
    /// When to choose lessons next.
    pub due: Option<Instant>,
    /// When the latest messages that look copied came.
    recent: VecDeque<Time>,
    /// Those of them that passed for deliveries, since they were the first.
    forerunners: Vec<(Time, Imported)>,
}

impl Default for Imports {
    /// A restart may have cut an import off.
    fn default() -> Self {
        Self { due: Some(Instant::now()), recent: VecDeque::new(), forerunners: Vec::new() }
    }
}

impl Imports {
    fn is_bulk(&self, at: Time) -> bool {
        self.recent.iter().filter(|other| (*other - at).abs() <= TOGETHER).count() >= BULK
    }

    /// Marks as imported the recent mail that only its bulk tells from deliveries.
    pub fn recognise(&mut self, round: &mut Round, appeared: &mut [Appearance]) {
        let is_copied = |seen: &&mut Appearance| match seen.sighting.origin {
            _ if round.known.contains_key(&seen.digest) => false,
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
                    .forerunners
                    .drain(..)
                    .filter(|(at, _)| (at - seen.moved_at).abs() <= TOGETHER);
                round.changes.imported.extend(early.map(|(_, imported)| imported));
                self.due = Some(Instant::now() + PAUSE);
            }
        }
    }

    /// Notes a message that was not known, in case it is part of an import.
    pub fn note(&mut self, round: &mut Round, seen: &Appearance) {
        let Sighting { role, flags, origin, arrived, .. } = seen.sighting;
        let label =
            Sighting::first_lesson(role, flags).filter(|label| label.source == Source::Folder);
        let Some(Label { class, .. }) = label else { return };
        let imported = Imported { digest: seen.digest, class, arrived, is_taught: false };
        if origin == Origin::Placed {
            round.changes.imported.push(imported);
            self.due = Some(Instant::now() + PAUSE);
        } else if origin == Origin::Delivered && seen.clues.looks_copied {
            self.forerunners.retain(|(at, _)| (at - seen.moved_at).abs() <= TOGETHER);
            self.forerunners.push((seen.moved_at, imported));
        }
    }

    pub fn is_due(&self) -> bool {
        self.due.is_some_and(|due| due <= Instant::now())
    }
}

impl Tracker {
    /// Chooses up to `limit` lessons of each class among the imported mail, and teaches some of them.
    /// If there are more, it is due again at once.
    pub(super) async fn learn_imported(
        &mut self,
        backend: &mut impl MailboxBackend,
        limit: usize,
    ) -> Result<()> {
        let imported = self.engine.store.imported(self.mailbox.id).await?;
        let candidates: Vec<_> =
            imported.iter().map(|one| (Some(one.class), one.arrived)).collect();
        let limit =
            if is_listed(&self.settings.never_learn, &self.mailbox.name) { 0 } else { limit };
        let (mut chosen, mut others) = (Vec::new(), Vec::new());
        for (one, is_chosen) in imported.into_iter().zip(choose_first_lessons(&candidates, limit)) {
            match is_chosen {
                true if one.is_taught => {}
                true => chosen.push(one),
                false => others.push(one),
            }
        }
        let has_more = chosen.len() > PAGE;
        chosen.truncate(PAGE);
        if !chosen.is_empty() || !others.is_empty() {
            let mut round = self.read_imported(backend, &chosen).await?;
            round.teachings.extend(self.withdrawals(&others).await?);
            self.commit(backend, round).await?;
            let [chosen, others] =
                [chosen, others].map(|list| Vec::from_iter(list.iter().map(|one| one.digest)));
            self.engine.store.decide_imported(self.mailbox.id, &chosen, &others).await?;
        }
        self.imports.due = has_more.then(Instant::now);
        Ok(())
    }

    /// The lessons of those messages that are still on the side where the import put them.
    async fn read_imported(
        &self,
        backend: &mut impl MailboxBackend,
        chosen: &[Imported],
    ) -> Result<Round> {
        let digests: Vec<_> = chosen.iter().map(|one| one.digest).collect();
        let (known, mut round) = (self.begin(&digests).await?.known, Round::default());
        let mut lessons = Vec::new();
        for one in chosen {
            let label = Label { class: one.class, source: Source::Folder };
            let side = if one.class == Class::Spam { Side::Junk } else { Side::Kept };
            let known = known
                .get(&one.digest)
                .filter(|known| known.record.where_we_filed_it() != Some(Role::Junk));
            let fits = |role: Role| role.side() == Some(side);
            lessons.extend(
                known.and_then(|known| self.copy_in(known, fits)).map(|copy| (copy, label, one)),
            );
        }
        // An IMAP account has one folder open at a time.
        lessons.sort_by_key(|(copy, ..)| copy.folder);
        for (copy, label, one) in lessons {
            if let Some(parsed) = self.reread(backend, copy, one.arrived).await? {
                round.act(Some(Action::Teach(label)), one.digest, parsed, one.arrived);
            }
        }
        Ok(round)
    }

    /// Withdraws what these messages have taught, unless someone has confirmed or corrected it since.
    async fn withdrawals(&self, messages: &[Imported]) -> Result<Vec<Teaching>> {
        let digests: Vec<Digest> =
            messages.iter().filter(|one| one.is_taught).map(|one| one.digest).collect();
        let mut lessons = self.engine.store.lessons_on(&self.mailbox.name, &digests).await?;
        lessons.retain(|lesson| lesson.label.is_some_and(|label| label.source == Source::Folder));
        Ok(lessons
            .iter()
            .map(|lesson| Teaching {
                digest: lesson.digest,
                label: None,
                parsed: None,
                arrived: lesson.arrived,
            })
            .collect())
    }
}
