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

use super::listing::date_of;
use crate::engine::node::clock::now;
use crate::engine::node::problems::{Part, Problems};
use crate::engine::node::shared::Node;
use crate::engine::node::state::{SEARCH, StateDir};
use crate::engine::training::stored_lessons::StoredLessons;
use crate::engine::verdicts::log::VerdictLog;
use crate::lessons::Time;
use crate::search::{Entry, Index};
use crate::store::{MailId, Progress, Store};

/// The daemon feeds the index this often. A search does not wait for that.
const FEED_EVERY: Duration = Duration::from_secs(5);
/// The pause between sweeps is this many times as long as a sweep took.
const SWEEP_SHARE: u32 = 300;
/// That pause is never longer than this.
const MAX_SWEEP_GAP: Duration = Duration::from_secs(900);
/// Messages are read this many at a time. A full batch is read on the training threads, which yield to scoring.
const BATCH: usize = 250;
/// A long build can be searched, and survives a restart, after each this many batches.
const BATCHES_PER_COMMIT: usize = 80;

/// What is stored with the index, to say how up to date it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Checkpoint {
    /// How far the store had come when the index was last fed.
    progress: Progress,
    /// It has all the mail up to that point. This is false during the first build.
    is_complete: bool,
    sweep_at: Time,
}

impl Checkpoint {
    fn commit(&self, index: &Index) -> Result<()> {
        block_in_place(|| index.commit(&serde_json::to_string(self)?))
    }
}

/// Keeps the search index up to date.
pub struct Indexer {
    store: Store,
    state: StateDir,
    problems: Arc<Problems>,
    verdicts: Arc<VerdictLog>,
    lessons: Arc<StoredLessons>,
    open: RwLock<Option<Arc<Index>>>,
    /// Locked by whoever changes the index. Each function that does so takes the checkpoint as a parameter.
    checkpoint: tokio::sync::Mutex<Checkpoint>,
    /// A daemon does the sweeps, so that searches need not.
    is_maintained: AtomicBool,
}

impl Indexer {
    pub fn new(node: &Node, verdicts: &Arc<VerdictLog>, lessons: &Arc<StoredLessons>) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            state: node.state.clone(),
            problems: Arc::clone(&node.problems),
            verdicts: Arc::clone(verdicts),
            lessons: Arc::clone(lessons),
            open: Default::default(),
            checkpoint: Default::default(),
            is_maintained: Default::default(),
        })
    }

    /// The index as it stands, if it is open.
    pub fn index_so_far(&self) -> Option<Arc<Index>> {
        self.open.read().clone()
    }

    /// Whether the index is on the disk.
    fn has_index(&self) -> bool {
        self.state.path().join(SEARCH).exists()
    }

    /// Deletes the index. A daemon soon builds it again, and a command at the next search.
    pub async fn delete(&self) -> Result<()> {
        let checkpoint = &mut *self.checkpoint.lock().await;
        block_in_place(|| self.delete_index(checkpoint))
    }

    /// Builds the index anew, and returns how many messages it has.
    pub async fn rebuild(&self) -> Result<u64> {
        self.delete().await?;
        Ok(self.feed().await?.size())
    }

    fn delete_index(&self, checkpoint: &mut Checkpoint) -> Result<()> {
        *checkpoint = Checkpoint::default();
        let open = self.open.write().take();
        let _ = open.map(|index| index.settle());
        self.state.remove_folder(SEARCH)
    }

    /// Lets the index finish its writing.
    pub fn close(&self) -> Result<()> {
        let Some(index) = self.index_so_far() else { return Ok(()) };
        index.settle().and(self.state.make_private(SEARCH))
    }

    /// Opens the index, or starts a new one if there is none that fits the store.
    fn open_index(&self, checkpoint: &mut Checkpoint, store: Progress) -> Result<Arc<Index>> {
        let open = || {
            let index = Index::open(&self.state.folder(SEARCH)?)?;
            let stored = index.note()?.map(|json| serde_json::from_str(&json)).transpose()?;
            let new = Checkpoint { progress: store, ..Checkpoint::default() };
            anyhow::Ok((Arc::new(index), stored.unwrap_or(new)))
        };
        let found = match self.index_so_far().filter(|_| self.has_index()) {
            Some(index) => Some((index, *checkpoint)),
            None if self.has_index() => open()
                .inspect_err(|cause| {
                    warn!("cannot use the search index, so it is built again: {cause:#}")
                })
                .ok(),
            None => None,
        };
        let fits = |(_, Checkpoint { progress: own, .. }): &(Arc<Index>, Checkpoint)| {
            own.era == store.era && own.last_id <= store.last_id && own.revision <= store.revision
        };
        let index;
        (index, *checkpoint) = match found.filter(fits) {
            Some(found) => found,
            None => self.delete_index(checkpoint).and_then(|()| open())?,
        };
        *self.open.write() = Some(Arc::clone(&index));
        Ok(index)
    }

    /// Indexes these messages as the store now has them, newest first, and removes those that it lacks.
    /// The caller commits the last batches.
    async fn refresh(
        &self,
        index: &Index,
        checkpoint: &Checkpoint,
        mut ids: Vec<MailId>,
    ) -> Result<()> {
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
                let (arrived, class, stamp) = (date_of(mail, &parsed), mail.class(), mail.stamp());
                let entry = Entry {
                    id: *id,
                    mailbox: mail.mailbox.as_deref().unwrap_or_default(),
                    arrived,
                    class,
                    stamp,
                };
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
            // Some of these numbers may be those of verdicts. No lesson has such a number, so they are ignored.
            self.lessons.report_unreadable(damaged.into_inner()).await;
            if count % BATCHES_PER_COMMIT == 0 {
                checkpoint.commit(index)?;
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
    pub async fn feed(&self) -> Result<Arc<Index>> {
        self.verdicts.try_to_save().await;
        let is_alone = !self.is_maintained.load(Ordering::Relaxed);
        let checkpoint = &mut *self.checkpoint.lock().await;
        let progress = self.store.progress().await?;
        let index = block_in_place(|| self.open_index(checkpoint, progress))
            .context("cannot open the search index")?;
        let (mut new, started) =
            (Checkpoint { progress, is_complete: true, ..*checkpoint }, Instant::now());
        let mut ids = Vec::new();
        if !checkpoint.is_complete || (is_alone && checkpoint.sweep_at <= now()) {
            if is_alone {
                self.verdicts.prune().await?;
            }
            (ids, new.sweep_at) = self.differences(&index).await?;
        } else if progress != checkpoint.progress {
            ids = self.store.mail_changed(checkpoint.progress).await?;
        }
        if !ids.is_empty()
            || !checkpoint.is_complete
            || new.sweep_at > checkpoint.sweep_at.max(now())
        {
            let written =
                self.refresh(&index, checkpoint, ids).await.and_then(|()| new.commit(&index));
            written.context("cannot write the search index")?;
        }
        if !std::mem::replace(checkpoint, new).is_complete {
            self.state.make_private(SEARCH)?;
            info!(
                messages = index.size(),
                milliseconds = started.elapsed().as_millis() as u64,
                "indexed"
            );
        }
        Ok(index)
    }

    /// Compares the whole index with the store, and corrects it. Searches go on while the differences are being found.
    pub async fn sweep(&self, index: &Arc<Index>) -> Result<()> {
        let (ids, sweep_at) = self.differences(index).await?;
        let checkpoint = &mut *self.checkpoint.lock().await;
        checkpoint.sweep_at = sweep_at;
        if ids.is_empty() || !self.index_so_far().is_some_and(|open| Arc::ptr_eq(&open, index)) {
            return Ok(());
        }
        self.refresh(index, checkpoint, ids).await?;
        checkpoint.commit(index)
    }

    /// Feeds and sweeps the index, once there is one.
    pub async fn keep_indexing(self: Arc<Self>) {
        self.is_maintained.store(true, Ordering::Relaxed);
        let step = async || {
            let index = self.feed().await?;
            if self.checkpoint.lock().await.sweep_at <= now() {
                self.sweep(&index).await?;
            }
            block_in_place(|| index.reload())
        };
        let mut is_in_use = self.has_index();
        loop {
            tokio::time::sleep(FEED_EVERY).await;
            is_in_use |= self.has_index();
            let outcome = if is_in_use { step().await } else { Ok(()) };
            // If the store is failing, it reports that itself.
            let failure = outcome.err().filter(|_| self.store.trouble().is_none());
            self.problems.note(Part::Search, failure.as_ref());
        }
    }
}
