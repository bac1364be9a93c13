//! What an admin can do to the filter. The commands and the console both call this.
//!
//! Each operation takes the locks that it needs, and keeps the watcher out of the mailboxes that it changes.
//! The caller has checked the password. A mailbox may be given by its name or by an address.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tracing::info;

use crate::engine::{Engine, Results, Retrained, Status};
use crate::lessons::Time;
use crate::mailbox::{self, Checkup, Undone, Watcher};
use crate::store::{ModelEntry, Outcomes};

/// Saving gives up after this long, so that a lesson which waits for a stalled store does not hold up a `check`.
const SAVE_PATIENCE: Duration = Duration::from_secs(2);

/// How the mailboxes are reached. A watcher has to be paused during an undo or an erasure.
pub enum MailboxAccess {
    /// The daemon's watcher.
    Watcher(Arc<Watcher>),
    /// No daemon is running. These settings say how to reach the mailboxes directly.
    Direct(Arc<mailbox::Settings>),
}

impl MailboxAccess {
    async fn paused<T, F>(
        &self,
        mailboxes: &[String],
        work: impl FnOnce(Arc<mailbox::Settings>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        match self {
            Self::Watcher(watcher) => watcher.paused(mailboxes, work).await,
            Self::Direct(settings) => work(Arc::clone(settings)).await,
        }
    }
}

/// What `doctor` is told.
#[derive(Debug, Serialize, Deserialize)]
pub struct Examination {
    pub status: Status,
    /// What was found in the mailboxes.
    pub checkup: Checkup,
    /// What is wrong with the store, if anything.
    pub damage: Option<String>,
}

/// How an undo ended.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Undoing {
    /// The moves that were taken back.
    pub undone: Vec<Undone>,
    /// Why others could not be.
    pub failure: Option<String>,
}

/// The admin's operations on one engine.
pub struct Admin {
    pub engine: Arc<Engine>,
    pub mailbox_access: MailboxAccess,
}

impl Admin {
    /// The state of the filter.
    pub async fn status(&self) -> Status {
        self.engine.upkeep.monitor.status().await
    }

    /// The state of the filter, with what its history suggests. A store that is away is among the problems.
    pub async fn status_with_suggestions(&self) -> Status {
        let mut status = self.status().await;
        if self.engine.node.store.is_open() {
            status.suggestions = self.engine.review.suggester.suggest().await.ok();
        }
        status
    }

    /// The state of the filter, with a closer look at the store, the mailboxes and DNS.
    pub async fn examine(&self) -> Examination {
        let checkup = match &self.mailbox_access {
            MailboxAccess::Watcher(watcher) => Checkup::of(&*watcher.settings().await, false).await,
            MailboxAccess::Direct(settings) => Checkup::of(settings, true).await,
        };
        self.engine.pipeline.lookups.review().await;
        let damage = self.engine.node.store.verify().await.err().map(|cause| format!("{cause:#}"));
        Examination { status: self.status().await, checkup, damage }
    }

    /// What became of the mail that came since a time.
    pub async fn outcomes(&self, since: Time) -> Result<Outcomes> {
        self.engine.verdicts.log.try_to_save().await;
        self.engine.node.store.outcomes(since).await
    }

    /// Retrains from all lessons.
    pub async fn train(&self) -> Result<Retrained> {
        self.engine.training.trainer.lock().await.retrain().await
    }

    /// Retrains only if that is due.
    pub async fn train_if_due(&self) -> Result<Option<Retrained>> {
        if self.engine.training.trainer.wants_retrain() {
            self.train().await.map(Some)
        } else {
            Ok(None)
        }
    }

    /// Brings the model's file up to date.
    pub async fn save_model(&self) -> Result<()> {
        tokio::time::timeout(SAVE_PATIENCE, self.engine.upkeep.follower.save_copies()).await?
    }

    /// The stored models.
    pub async fn models(&self) -> Result<Vec<ModelEntry>> {
        self.engine.node.store.models().await
    }

    /// Makes a stored model the live one, and stops retraining until [`Admin::release`].
    pub async fn roll_back(&self, version: i64) -> Result<()> {
        self.engine.training.trainer.lock().await.roll_back(version).await
    }

    /// Lets retraining resume after a rollback.
    pub async fn release(&self) -> Result<()> {
        self.engine.training.trainer.release().await
    }

    /// Takes back the moves made since a time, in one mailbox or with `None` in all.
    pub async fn undo(&self, mailbox: Option<&str>, since: Time) -> Result<Undoing> {
        let engine = &self.engine;
        let mailbox = mailbox.and_then(|name| engine.directory.mailbox_for(name));
        let moves = mailbox::moves_to_undo(engine, mailbox.as_deref(), since).await?;
        if moves.is_empty() {
            return Ok(Undoing::default());
        }
        if engine.node.settings.get().dry_run {
            for (stored, made) in &moves {
                for made in made {
                    info!(mailbox = stored.name, message_id = made.message_id, "would undo");
                }
            }
            bail!(
                "the daemon runs with --dry-run, so nothing was moved; its log says what would be; \
                 stop it to undo those moves"
            );
        }
        let names: Vec<_> = moves.iter().map(|(mailbox, _)| mailbox.name.clone()).collect();
        let undo = async |settings| Ok(mailbox::undo(engine, settings, moves).await);
        let (undone, failure) = self.mailbox_access.paused(&names, undo).await?;
        Ok(Undoing { undone, failure: failure.map(|cause| format!("{cause:#}")) })
    }

    /// Deletes all that is kept of these mailboxes. Returns how many lessons each had, or `None` for an unknown one.
    pub async fn erase(&self, mailboxes: &[String]) -> Result<Vec<Option<u64>>> {
        let resolve = |name: &String| self.engine.directory.mailbox_for(name).map(String::from);
        let names: Option<Vec<_>> = mailboxes.iter().map(resolve).collect();
        let names = names.context("name the mailbox to erase")?;
        self.mailbox_access.paused(&names, |_| self.engine.upkeep.eraser.erase(&names)).await
    }

    /// Finds the messages at these ranks. With `patience`, it waits only so long for the index to be built.
    pub async fn search(
        &self,
        query: &str,
        ranks: Range<usize>,
        patience: Option<Duration>,
    ) -> Result<Results> {
        self.engine.search.searcher.search(query, ranks, patience).await
    }

    /// Builds the search index anew, and returns how many messages it has.
    pub async fn reindex(&self) -> Result<u64> {
        self.engine.search.indexer.rebuild().await
    }

    /// Brings the sorter of a mailbox up to date, or with `None` that of the only watched one.
    /// Returns the number that names its file, unless no mailbox is meant.
    pub async fn refresh_sorter(&self, mailbox: Option<&str>) -> Option<i64> {
        let Engine { directory, sorters, node, .. } = &*self.engine;
        let named = mailbox.and_then(|name| directory.mailbox_for(name));
        let mailbox = named.or_else(|| directory.mailboxes.only())?;
        // While the store is away, the file that is there has to do.
        let _ = sorters.refresh(&mailbox).await;
        Some(node.key.mailbox_hash(&mailbox))
    }

    /// If this names no watched mailbox, the watched one whose name is most like it.
    pub fn nearest_mailbox(&self, name: &str) -> Option<String> {
        let directory = &self.engine.directory;
        directory.mailboxes.nearest(&directory.mailbox_for(name)?)
    }
}
