//! Downloads the mail that waits under placeholders, newest first, as far as the day's budget goes.
//!
//! The queue is in the store, so a restart or a lost connection costs one batch. A message leaves it only
//! after it has been learned, and one that has several copies is downloaded once.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::info;

use super::backend::uid_of;
use super::changes::NewCopy;
use super::download::{BATCH_BYTES, BATCH_MESSAGES};
use super::worker::{POLL, Round, Worker};
use crate::engine::now;
use crate::lessons::{Origin, Role, Sighting};
use crate::mailbox::backend::{Appearance, MailboxBackend, Observed};
use crate::message::Digest;
use crate::store::{MessageCopy, QueuedDownload};

/// If this many messages in the queue cannot be fetched, the rest wait for the next round.
const MAX_FAILED: usize = 1000;

/// How work on the queue has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    /// Nothing more can be downloaded just now.
    Done,
    /// It is time to look at the folders, and then to go on.
    More,
}

impl Worker {
    pub(super) async fn work_off_queue(&mut self, round: &mut Round) -> Result<Progress> {
        let (started, mut failed, mut has_progressed) = (Instant::now(), HashSet::new(), false);
        loop {
            let mut waiting =
                self.tracker.records.queued_downloads(failed.len() + BATCH_MESSAGES).await?;
            waiting.retain(|queued| !failed.contains(&queued.digest));
            let is_spent = !waiting.is_empty() && !self.backend.has_budget();
            if is_spent && !self.has_reported_budget {
                let hours = (self.backend.0.budget.renewal() - now() + 3599) / 3600;
                let mailbox = &self.tracker.mailbox.name;
                info!(mailbox, hours, "daily_download_mb is used up, so older mail waits");
            }
            self.has_reported_budget = is_spent;
            let is_stuck = failed.len() >= MAX_FAILED
                || (!failed.is_empty() && self.backend.0.refuses_everything());
            if waiting.is_empty() || is_spent || is_stuck {
                return Ok(Progress::Done);
            } else if started.elapsed() > POLL && has_progressed {
                return Ok(Progress::More);
            }
            let mut room = self.backend.0.budget.left().min(BATCH_BYTES);
            let fits = |queued: &QueuedDownload| {
                let has_room = room > 0;
                room = room.saturating_sub(queued.size.into());
                has_room
            };
            let batch: Vec<_> = waiting.into_iter().take(BATCH_MESSAGES).take_while(fits).collect();
            let missed = self.download_queued(&batch, round).await?;
            has_progressed |= missed.len() < batch.len();
            failed.extend(missed);
            self.attend_to_new_mail(round).await?;
        }
    }

    /// Puts the real messages in the place of their placeholders. Returns those that could not be fetched.
    async fn download_queued(
        &mut self,
        batch: &[QueuedDownload],
        round: &mut Round,
    ) -> Result<Vec<Digest>> {
        let digests: Vec<_> = batch.iter().map(|queued| queued.digest).collect();
        let mut known = self.tracker.records.messages(&digests).await?;
        let (mut wanted, mut messages, mut done) = (Vec::new(), Vec::new(), Vec::new());
        for queued in batch {
            let mut copies = known.remove(&queued.digest).map_or_default(|known| known.copies);
            // The first copy decides what the message teaches. A label says less than being unread in the Inbox.
            copies.sort_by_key(|copy| {
                let role = self.tracker.role(copy.folder);
                (
                    copy.flags.deleted || role.side().is_none(),
                    role != Role::Junk,
                    role != Role::Inbox,
                )
            });
            match copies.first().and_then(|copy| self.new_copy(queued, copy)) {
                Some(new_copy) => {
                    wanted.push(new_copy);
                    messages.push((queued.digest, copies));
                }
                None => done.push(queued.digest),
            }
        }
        let mut downloaded = self.download(wanted, round).await?;
        let (mut observed, mut failed) = (Observed::default(), Vec::new());
        for (digest, copies) in messages {
            let Some(at) = downloaded.iter().position(|seen| seen.copy == copies[0]) else {
                failed.push(digest);
                continue;
            };
            // The moves that brought it here were long ago, so there is nothing to wait for.
            let first = Appearance { waited: Duration::MAX, ..downloaded.swap_remove(at) };
            let others: Vec<_> = copies[1..].iter().map(|copy| self.twin(&first, copy)).collect();
            observed.appeared.extend([first].into_iter().chain(others));
            done.push(digest);
        }
        self.tracker.observe(&mut self.backend, observed).await?;
        self.tracker.records.delete_placeholders(&done).await?;
        Ok(failed)
    }

    fn new_copy(&self, queued: &QueuedDownload, copy: &MessageCopy) -> Option<NewCopy> {
        let validity = self.tracker.folders.get(&copy.folder)?.identity.try_into().ok()?;
        Some(NewCopy {
            copy: copy.clone(),
            uid: uid_of(&copy.name, validity)?,
            arrived: Some(queued.arrived),
            size: queued.size,
            origin: if queued.is_old { Origin::FirstScan { chosen: true } } else { Origin::Placed },
            is_renumbered: false,
        })
    }

    /// Another copy of a message that has been downloaded.
    fn twin(&self, first: &Appearance, copy: &MessageCopy) -> Appearance {
        let (role, origin) = (self.tracker.role(copy.folder), Origin::FirstScan { chosen: false });
        Appearance {
            copy: copy.clone(),
            sighting: Sighting { role, flags: copy.flags, origin, ..first.sighting },
            parsed: first.parsed.clone(),
            signed: None,
            ..*first
        }
    }
}
