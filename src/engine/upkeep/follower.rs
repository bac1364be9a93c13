//! Keeps this node in step with the store, which other nodes may change and which may be away.
//!
//! The store is the truth, and the model's file only a copy that lets a node score without it. One
//! routine serves a start, a rollback, another node's lesson or model, and the return of the database.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use tokio::task::block_in_place;

use super::store_copies::StoreCopies;
use crate::engine::directory::addresses::Directory;
use crate::engine::node::events::{Event, Events};
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::metrics::Metrics;
use crate::engine::node::problems::{Part, Problems};
use crate::engine::node::shared::Node;
use crate::engine::node::state::StateDir;
use crate::engine::settings::current::CurrentSettings;
use crate::engine::sorting::sorters::Sorters;
use crate::engine::training::live_model::LiveModel;
use crate::engine::training::stored_lessons::StoredLessons;
use crate::engine::training::trainer::{Lead, Trainer};
use crate::features::Key;
use crate::model::OnlineModel;
use crate::store::{Counter, Counters, Store};

/// Takes in what has changed in the store.
pub struct Follower {
    store: Store,
    state: StateDir,
    copies: StoreCopies,
    metrics: Arc<Metrics>,
    problems: Arc<Problems>,
    settings: CurrentSettings,
    key: HashKey,
    events: Events,
    directory: Arc<Directory>,
    lessons: Arc<StoredLessons>,
    model: Arc<LiveModel>,
    trainer: Arc<Trainer>,
    sorters: Arc<Sorters>,
    /// The store's counters as they were at the last look.
    counters: Mutex<Option<Counters>>,
}

impl Follower {
    pub fn new(
        node: &Node,
        directory: &Arc<Directory>,
        lessons: &Arc<StoredLessons>,
        model: &Arc<LiveModel>,
        trainer: &Arc<Trainer>,
        sorters: &Arc<Sorters>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            state: node.state.clone(),
            copies: StoreCopies::new(node),
            metrics: Arc::clone(&node.metrics),
            problems: Arc::clone(&node.problems),
            settings: node.settings.clone(),
            key: node.key.clone(),
            events: node.events.clone(),
            directory: Arc::clone(directory),
            lessons: Arc::clone(lessons),
            model: Arc::clone(model),
            trainer: Arc::clone(trainer),
            sorters: Arc::clone(sorters),
            counters: Default::default(),
        })
    }

    /// Connects to the store, or makes sure that it is still there.
    pub async fn reach(&self) -> Result<()> {
        let key = Key::from_seed(self.store.reach().await? as u64);
        if key == self.key.get() {
            return Ok(());
        }
        let mut guard = self.model.lock().await;
        let blank = OnlineModel::untrained(key, self.settings.get().model.clone());
        let old = guard.swap(blank, None);
        self.key.replace(key);
        self.directory.correspondents.clear();
        self.directory.traffic.recent.clear();
        *self.counters.lock() = None;
        self.events.send(Event::Vacancy);
        if let lessons @ 1.. = old.model.summary.lessons.iter().sum::<u32>() {
            let cause = anyhow!(
                "the store {} is not the one from which this node learned its {lessons} lessons; \
                 if that is not as meant, stop all nodes and run `mailweir restore --replace`",
                self.store.database()
            );
            self.problems.note(Part::Model, Some(&cause));
        }
        Ok(())
    }

    /// Takes in all that has changed in the store.
    pub async fn follow(&self) -> Result<()> {
        // If the lock is taken, a retrain on this node is about to replace the model anyway.
        let mut guard = self.trainer.try_lock();
        let revision = self.model.revision();
        let counters = self.store.counters().await?;
        let before = self.counters.lock().clone();
        let differs = |setting| before.as_ref().is_none_or(|old| old[setting] != counters[setting]);
        let is_reset = differs(Counter::Erasures);
        // The names come first, since they say which mailbox's weights a lesson changes.
        if is_reset || differs(Counter::Mailboxes) {
            self.directory.mailboxes.load(&self.store).await?;
        }
        if let Some(guard) = &mut guard {
            let lead =
                if revision > counters[Counter::Revision] { Lead::Ahead } else { Lead::NotAhead };
            guard.load_live(&counters, lead).await?;
        }
        self.follow_lessons(counters[Counter::Revision]).await?;
        if is_reset && counters[Counter::Erasures] != 0 {
            self.sorters.remove_erased().await?;
            if let Err(cause) = self.copies.sweep_retired_store().await {
                tracing::warn!("{cause:#}");
            }
        }
        if is_reset || differs(Counter::Revision) {
            self.lessons.review_unreadable().await;
        }
        if is_reset || differs(Counter::Correspondents) {
            let after =
                before.as_ref().filter(|_| !is_reset).map(|old| old[Counter::Correspondents]);
            self.directory.correspondents.load(&self.store, after).await?;
        }
        if is_reset || differs(Counter::Traffic) {
            let after = before.as_ref().filter(|_| !is_reset).map(|old| old[Counter::Traffic]);
            self.directory.traffic.recent.load(&self.store, after).await?;
        }
        if before.is_some() && differs(Counter::FreedLeases) {
            self.events.send(Event::Vacancy);
        }
        if differs(Counter::PendingMoves) {
            self.events.send(Event::PendingMoves);
        }
        self.metrics.model_held.set(counters[Counter::Held]);
        *self.counters.lock() = Some(counters);
        Ok(())
    }

    /// Brings up to date the files with which this node can start while its store is away.
    pub async fn save_copies(&self) -> Result<()> {
        if self.store.is_shared() {
            block_in_place(|| self.directory.save_copy(&self.state))?;
        }
        self.model.save().await
    }

    async fn follow_lessons(&self, revision: i64) -> Result<()> {
        if self.model.revision() < revision {
            let mut guard = self.model.lock().await;
            guard.load_support_vectors().await?;
            guard.catch_up().await?;
            // The newest changes may have been erased or dropped since.
            guard.set_revision(self.model.revision().max(revision));
        }
        Ok(())
    }
}
