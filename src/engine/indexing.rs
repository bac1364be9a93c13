//! Builds this node's search index at its first use, and then keeps it in line with the store.
//!
//! New verdicts and lessons are found by their numbers. Whatever else has changed, such as mail that
//! expired, or was deleted or restored, is found by a sweep that compares the two. An erasure on any
//! node deletes the whole index, since removing a message leaves its words in the files.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::RwLock;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tracing::{info, warn};

use super::{Engine, Part, now};
use crate::features::ParsedMessage;
use crate::lessons::Time;
use crate::search::{Entry, Index};
use crate::store::{Mail, MailId, Progress};

/// The folder in the state.
pub(super) const FOLDER: &str = "search";
/// The daemon feeds the index this often. A search does not wait for that.
const FEED_EVERY: Duration = Duration::from_secs(5);
/// Sweeping takes at most one part in this many of the time,
const SWEEP_SHARE: u32 = 300;
/// but is done at least this often.
const MAX_SWEEP_GAP: Duration = Duration::from_secs(900);
/// Messages are read this many at a time. So many are worth the training threads, which yield to scoring.
const BATCH: usize = 250;
/// A long build can be searched, and survives a restart, after each this many batches.
const BATCHES_PER_COMMIT: usize = 80;

/// What the index notes of itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Note {
    /// It has all that the store had then,
    progress: Progress,
    /// unless it is still being built.
    is_complete: bool,
    sweep_at: Time,
}

impl Note {
    fn commit(&self, index: &Index) -> Result<()> {
        block_in_place(|| index.commit(&serde_json::to_string(self)?))
    }
}

#[derive(Default)]
pub(super) struct Indexing {
    open: RwLock<Option<Arc<Index>>>,
    /// Held by whoever changes the index.
    note: tokio::sync::Mutex<Note>,
    /// A daemon does the sweeps, so that searches need not.
    is_maintained: AtomicBool,
}

impl Mail {
    /// When it came. One that was only taught may have come long before.
    pub(super) fn date(&self, parsed: &ParsedMessage) -> Time {
        let stated = parsed.message.date().filter(|_| self.verdict.is_none());
        stated.map_or(self.arrived, |stated| stated.min(self.arrived))
    }
}

impl Engine {
    /// The index as it stands, if it is open.
    pub(super) fn index_so_far(&self) -> Option<Arc<Index>> {
        self.indexing.open.read().clone()
    }

    /// Whether the index is on the disk.
    fn has_index(&self) -> bool {
        self.state.path().join(FOLDER).exists()
    }

    /// Deletes the index. A daemon soon builds it again, and a command at the next search.
    pub(super) async fn drop_index(&self) -> Result<()> {
        let _turn = self.indexing.note.lock().await;
        block_in_place(|| self.delete_index())
    }

    /// Builds the index anew, and returns how many messages it has.
    pub async fn rebuild_index(&self) -> Result<u64> {
        self.drop_index().await?;
        Ok(self.feed_index().await?.size())
    }

    fn delete_index(&self) -> Result<()> {
        let open = self.indexing.open.write().take();
        let _ = open.map(|index| index.settle());
        self.state.remove_folder(FOLDER)
    }

    /// Lets the index finish its writing.
    pub(super) fn close_index(&self) -> Result<()> {
        let Some(index) = self.index_so_far() else { return Ok(()) };
        index.settle().and(self.state.make_private(FOLDER))
    }

    /// Opens the index, or starts a new one if there is none that fits the store.
    fn open_index(&self, note: &mut Note, store: Progress) -> Result<Arc<Index>> {
        let open = || {
            let index = Index::open(&self.state.folder(FOLDER)?)?;
            let noted = index.note()?.map(|json| serde_json::from_str(&json)).transpose()?;
            let new = Note { progress: store, ..Note::default() };
            anyhow::Ok((Arc::new(index), noted.unwrap_or(new)))
        };
        let found = match self.index_so_far().filter(|_| self.has_index()) {
            Some(index) => Some((index, *note)),
            None if self.has_index() => open()
                .inspect_err(|cause| {
                    warn!("cannot use the search index, so it is built again: {cause:#}")
                })
                .ok(),
            None => None,
        };
        let fits = |(_, Note { progress: own, .. }): &(Arc<Index>, Note)| {
            own.era == store.era && own.last_id <= store.last_id && own.revision <= store.revision
        };
        let index;
        (index, *note) = match found.filter(fits) {
            Some(found) => found,
            None => self.delete_index().and_then(|()| open())?,
        };
        *self.indexing.open.write() = Some(Arc::clone(&index));
        Ok(index)
    }

    /// Indexes these messages as the store now has them, newest first, and removes those that it lacks.
    /// The last of that is left to commit.
    async fn refresh(&self, index: &Index, note: &Note, mut ids: Vec<MailId>) -> Result<()> {
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids.dedup();
        for (batch, count) in ids.chunks(BATCH).zip(1..) {
            let mail = self.store.mail(batch).await?;
            let parsed_messages = self.store.mail_parsed_messages(mail.values()).await?;
            let damaged = parking_lot::Mutex::new(Vec::new());
            let prepare = |id: &MailId| {
                let mail = mail.get(id)?;
                let Ok(parsed) = parsed_messages.get(id)?.unpack() else {
                    damaged.lock().push(*id);
                    return None;
                };
                let (arrived, class, stamp) = (mail.date(&parsed), mail.class(), mail.stamp());
                let entry = Entry { id: *id, mailbox: &mail.mailbox, arrived, class, stamp };
                Some(index.prepare(entry, &parsed.message))
            };
            block_in_place(|| {
                let documents: Result<_> = match batch.len() {
                    BATCH => batch.par_iter().filter_map(prepare).collect(),
                    _ => batch.iter().filter_map(prepare).collect(),
                };
                let mut gone = damaged.lock().clone();
                gone.extend(batch.iter().filter(|id| !parsed_messages.contains_key(id)));
                index.change(&gone, documents?)
            })?;
            // Verdicts and lessons are numbered from one counter, so this notes only the lessons.
            self.report_unreadable(damaged.into_inner()).await;
            if count % BATCHES_PER_COMMIT == 0 {
                note.commit(index)?;
            }
        }
        Ok(())
    }

    /// The messages on which the index and the store differ, and when to look again.
    async fn differences(&self, index: &Index) -> Result<(Vec<MailId>, Time)> {
        let (started, mut indexed) = (Instant::now(), block_in_place(|| index.contents())?);
        let stamps = self.store.mail_stamps().await?.into_iter();
        let mut ids: Vec<_> = stamps
            .filter(|(id, stamp)| indexed.remove(id) != Some(*stamp))
            .map(|(id, _)| id)
            .collect();
        ids.extend(indexed.into_keys());
        Ok((ids, now() + MAX_SWEEP_GAP.min(started.elapsed() * SWEEP_SHARE).as_secs() as Time))
    }

    /// Brings the index up to date with all that was stored before the call, building it if need be.
    pub(super) async fn feed_index(&self) -> Result<Arc<Index>> {
        self.show_journal().await;
        let is_alone = !self.indexing.is_maintained.load(Ordering::Relaxed);
        let note = &mut *self.indexing.note.lock().await;
        let progress = self.store.progress().await?;
        let index = block_in_place(|| self.open_index(note, progress))
            .context("cannot open the search index")?;
        let (mut new, started) = (Note { progress, is_complete: true, ..*note }, Instant::now());
        let mut ids = Vec::new();
        if !note.is_complete || (is_alone && note.sweep_at <= now()) {
            if is_alone {
                self.prune_journal().await?;
            }
            (ids, new.sweep_at) = self.differences(&index).await?;
        } else if progress != note.progress {
            ids = self.store.mail_changed(note.progress).await?;
        }
        if !ids.is_empty() || !note.is_complete || new.sweep_at > note.sweep_at.max(now()) {
            let written = self.refresh(&index, note, ids).await.and_then(|()| new.commit(&index));
            written.context("cannot write the search index")?;
        }
        if !std::mem::replace(note, new).is_complete {
            self.state.make_private(FOLDER)?;
            info!(
                messages = index.size(),
                milliseconds = started.elapsed().as_millis() as u64,
                "indexed"
            );
        }
        Ok(index)
    }

    /// Mends whatever differs. Searches go on while the differences are being found.
    pub(super) async fn sweep_index(&self, index: &Arc<Index>) -> Result<()> {
        let (ids, sweep_at) = self.differences(index).await?;
        let note = &mut *self.indexing.note.lock().await;
        note.sweep_at = sweep_at;
        if ids.is_empty() || !self.index_so_far().is_some_and(|open| Arc::ptr_eq(&open, index)) {
            return Ok(());
        }
        self.refresh(index, note, ids).await?;
        note.commit(index)
    }

    /// Feeds and sweeps the index, once there is one.
    pub(super) async fn keep_indexing(self: Arc<Self>) {
        self.indexing.is_maintained.store(true, Ordering::Relaxed);
        let step = async || {
            let index = self.feed_index().await?;
            if self.indexing.note.lock().await.sweep_at <= now() {
                self.sweep_index(&index).await?;
            }
            block_in_place(|| index.reload())
        };
        let mut is_in_use = self.has_index();
        loop {
            tokio::time::sleep(FEED_EVERY).await;
            is_in_use |= self.has_index();
            let outcome = if is_in_use { step().await } else { Ok(()) };
            // The store tells of its own trouble.
            let failure = outcome.err().filter(|_| self.store.trouble().is_none());
            self.problems.note(Part::Search, failure.as_ref());
        }
    }
}
