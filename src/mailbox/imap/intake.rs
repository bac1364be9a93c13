//! Decides which new copies have to be downloaded, and stores placeholders for the others.
//!
//! New mail and a person's corrections are downloaded at once. Old mail that is to teach waits in a queue,
//! under its placeholder. Other old mail is never downloaded, unless it is moved into or out of Junk.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use anyhow::Result;
use tokio::task::block_in_place;

use super::changes::NewCopy;
use super::fetch::{By, Items, PAGE};
use super::worker::{Round, SKEW, Worker};
use crate::engine::now;
use crate::lessons::{Origin, Record, Role, Sighting};
use crate::mailbox::backlog::{self, Waiting};
use crate::mailbox::placeholders::{Placeholder, placeholder_digest};
use crate::mailbox::settings::is_listed;
use crate::mailbox::shared::Shared;
use crate::message::{Digest, Message};
use crate::store::{Folder, QueuedDownload};

/// Up to this many moved messages in one round are downloaded whatever the budget, since they may be corrections.
const MAX_URGENT_MOVES: usize = 20;

/// What is done with a new copy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Plan {
    Download,
    /// Its placeholder is stored, and it is downloaded when the budget allows.
    Queue,
    /// Only its placeholder is stored.
    Skip,
}

impl Worker {
    /// Handles all the new copies of a round.
    pub(super) async fn take_in(
        &mut self,
        shared: &Shared,
        new_copies: Vec<NewCopy>,
        round: &mut Round,
    ) -> Result<()> {
        let (mut old, mut new): (Vec<_>, Vec<_>) =
            new_copies.into_iter().partition(NewCopy::is_backlog);
        let is_bulk =
            new.iter().filter(|it| it.origin != Origin::Delivered).count() > MAX_URGENT_MOVES;
        // The Inbox's copy of new mail is the one that can be filed. A message in Trash may have been copied elsewhere first.
        new.sort_by_key(|it| {
            let role = self.tracker.role(it.copy.folder);
            (
                role == Role::Trash,
                it.origin != Origin::Delivered,
                role != Role::Inbox,
                it.copy.folder,
            )
        });
        let tracker = &self.tracker;
        let learns = tracker.filter.teaches_by_itself()
            || !is_listed(&tracker.settings.never_learn, &tracker.mailbox.name);
        // An account that an older release has scanned gets to know its archive later. What comes into sight at Yahoo teaches nothing.
        let is_first =
            !tracker.mailbox.scanned || old.iter().any(|it| self.is_all_mail(it.copy.folder));
        let limit = shared
            .first_scan_limit(tracker, if learns && is_first { old.len() } else { 0 })
            .await?;
        old = self.choose_among(old, limit);
        // After an interruption the choice is made again among what is not stored. With the chosen mail
        // stored last, that takes nothing more.
        old.sort_by_key(|it| {
            (it.origin == Origin::FirstScan { chosen: true }, it.copy.folder, it.uid)
        });

        // The copies of one delivery are observed together, whatever folders they are in.
        let since = self.tracker.first_scan_at() / 1_000_000_000;
        let is_plainly_new = |it: &mut NewCopy| {
            it.origin == Origin::Delivered && it.arrived.is_some_and(|at| at > since + SKEW)
        };
        let mut wanted: Vec<_> = new.extract_if(.., is_plainly_new).map(|it| (it, None)).collect();
        shared.scanned.fetch_add(wanted.len(), Ordering::Relaxed);
        for (copies, is_backlog) in [(new, false), (old, true)] {
            let in_folders = copies.chunk_by(|a, b| a.copy.folder == b.copy.folder);
            for page in in_folders.flat_map(|in_folder| in_folder.chunks(PAGE as usize)) {
                wanted.extend(self.sort_out(page, is_bulk, round).await?);
                shared.scanned.fetch_add(page.len(), Ordering::Relaxed);
                if is_bulk || is_backlog {
                    self.download_and_observe(std::mem::take(&mut wanted), round).await?;
                    self.attend_to_new_mail(round).await?;
                }
            }
            self.download_and_observe(std::mem::take(&mut wanted), round).await?;
        }
        Ok(())
    }

    /// Marks the old mail that is worth fetching: up to `limit` lessons of each class, as much unread mail
    /// that may yet become ham, and the newest in Sent.
    fn choose_among(&self, old: Vec<NewCopy>, limit: usize) -> Vec<NewCopy> {
        let role_of = |it: &NewCopy| {
            // People archive unread mail to be rid of it.
            let is_swept = !it.copy.flags.seen && self.is_all_mail(it.copy.folder);
            if is_swept { Role::Trash } else { self.tracker.role(it.copy.folder) }
        };
        let waiting = |it: &NewCopy| {
            let (flags, arrived) = (it.copy.flags, it.arrived.unwrap_or(0));
            Some(Waiting { role: role_of(it), flags, arrived, is_old: true })
        };
        let (takes_all, mut unread) = (self.tracker.filter.teaches_by_itself(), 0);
        let decide = |(new_copy, may_teach): (NewCopy, bool)| {
            let (role, flags) = (role_of(&new_copy), new_copy.copy.flags);
            let chosen = match role {
                _ if !may_teach || flags.deleted => false,
                Role::Trash => false,
                Role::Inbox if Sighting::first_lesson(role, flags).is_none() => {
                    unread += 1;
                    let is_recent = Record::may_become_ham(new_copy.arrived.unwrap_or(0), now());
                    unread <= limit && (takes_all || is_recent)
                }
                _ => true,
            };
            NewCopy { origin: Origin::FirstScan { chosen }, ..new_copy }
        };
        backlog::order(old, waiting, limit).into_iter().map(decide).collect()
    }

    /// Some headers of each of these copies, by UID.
    async fn headers(
        &mut self,
        folder: &Folder,
        copies: &[NewCopy],
        items: Items,
        round: &mut Round,
    ) -> Result<HashMap<u32, Message>> {
        let uids: Vec<_> = copies.iter().map(|it| it.uid).collect();
        let found = self.fetch_in(folder, &uids, items, round).await?;
        let read = |(uid, bytes): (u32, Vec<u8>)| (uid, Message::read(&bytes));
        Ok(block_in_place(|| found.into_iter().map(read).collect()))
    }

    /// Fetches a part of some messages. Those that are gone or refused are left out.
    pub(super) async fn fetch_in(
        &mut self,
        folder: &Folder,
        uids: &[u32],
        items: Items,
        round: &mut Round,
    ) -> Result<HashMap<u32, Vec<u8>>> {
        let is_hopeless =
            round.refused.contains_key(&folder.id) && self.backend.0.refuses_everything();
        let fetch = async {
            if is_hopeless {
                return Ok(Default::default());
            }
            self.open(folder).await?;
            self.backend.0.fetch_each(By::Uid, uids, items).await
        };
        let outcome = fetch.await;
        let answers = round.unless_refused(folder, outcome)?.unwrap_or_default();
        round.note(folder, answers.refusal);
        if answers.found.len() < uids.len() {
            // One that is not stored would hide an expunge from the count.
            self.agreed.remove(&folder.id);
        }
        Ok(answers.found.into_iter().filter_map(|(uid, it)| Some((uid, it.bytes?))).collect())
    }

    /// Stores the placeholders for some copies in one folder. Returns those that have to be downloaded now,
    /// each with the digest of the placeholder that it may have.
    async fn sort_out(
        &mut self,
        copies: &[NewCopy],
        is_bulk: bool,
        round: &mut Round,
    ) -> Result<Vec<(NewCopy, Option<Digest>)>> {
        let Some(folder) = self.tracker.folders.get(&copies[0].copy.folder).cloned() else {
            return Ok(Vec::new());
        };
        let mut headers = self.headers(&folder, copies, Items::Fingerprint, round).await?;
        if folder.role == Role::Sent {
            self.read_recipients(&folder, copies, &mut headers, round).await?;
        }
        let described = copies.iter().filter_map(|it| {
            let fingerprint = headers.get(&it.uid)?.fingerprint();
            Some((it, fingerprint, placeholder_digest(fingerprint, it.arrived, it.size)))
        });
        let described: Vec<_> = described.collect();
        let digests: Vec<_> = described.iter().map(|&(.., digest)| digest).collect();
        let known = self.tracker.records.messages(&digests).await?;
        let (mut wanted, mut queued, mut placeholders) = (Vec::new(), Vec::new(), Vec::new());
        let mut allowance = if is_bulk { self.backend.0.budget.left() } else { u64::MAX };
        for (new_copy, fingerprint, digest) in described {
            let (side, is_old) = (folder.role.side(), new_copy.is_backlog());
            let plan = match known.get(&digest) {
                _ if is_old
                    && side.is_some()
                    && new_copy.origin == Origin::FirstScan { chosen: true } =>
                {
                    Plan::Queue
                }
                _ if is_old => Plan::Skip,
                Some(known) if side.is_none() || side == known.record.side() => Plan::Skip,
                _ if allowance > 0 || new_copy.origin == Origin::Delivered => Plan::Download,
                _ if side.is_none() || new_copy.is_renumbered => Plan::Skip,
                _ => Plan::Queue,
            };
            if plan == Plan::Download {
                allowance = allowance.saturating_sub(new_copy.size.into());
                wanted.push((new_copy.clone(), Some(digest)));
                continue;
            }
            let sighting = new_copy.sighting(folder.role);
            let (arrived, size) = (sighting.arrived, new_copy.size);
            queued.extend((plan == Plan::Queue).then_some(QueuedDownload {
                digest,
                arrived,
                size,
                is_old,
            }));
            placeholders.push(Placeholder {
                digest,
                fingerprint,
                copy: new_copy.copy.clone(),
                sighting,
            });
        }
        self.tracker.records.queue_downloads(&queued).await?;
        self.tracker.store_placeholders(&mut self.backend, placeholders).await?;
        Ok(wanted)
    }

    /// Notes whom the chosen old mail in Sent went to. A message whose headers do not come is taken out of `described`.
    async fn read_recipients(
        &mut self,
        folder: &Folder,
        copies: &[NewCopy],
        described: &mut HashMap<u32, Message>,
        round: &mut Round,
    ) -> Result<()> {
        let mut chosen = copies.to_vec();
        chosen.retain(|it| it.origin == Origin::FirstScan { chosen: true });
        if chosen.is_empty() {
            return Ok(());
        }
        let (headers, mut letters) =
            (self.headers(folder, &chosen, Items::Headers, round).await?, Vec::new());
        for new_copy in &chosen {
            match headers.get(&new_copy.uid) {
                Some(letter) => letters.push((letter, new_copy.sighting(folder.role).arrived)),
                None => _ = described.remove(&new_copy.uid),
            }
        }
        self.tracker.filter.note_sent(&letters).await
    }
}
