//! Keeps this node in step with the store, which other nodes may change and which may be away.
//!
//! The store is the truth, and the model's file only a copy that lets a node score without it. One
//! routine serves a start, a rollback, another node's lesson or model, and the return of the database.

use std::io::Read;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, anyhow};
use tokio::task::block_in_place;

use super::{Engine, Event, Part, StateDir};
use crate::features::Key;
use crate::model::{self, OnlineModel};
use crate::store::{Counter, Counters};

/// Which model is meant: its version, the revision from which it is taught after a rollback, and the era
/// of erasures and restores. The model's file ends in these three numbers.
pub type Live = [i64; 3];

pub(super) fn live(counters: &Counters) -> Live {
    [Counter::Live, Counter::LiveFrom, Counter::Erasures].map(|setting| counters[setting])
}

/// What this node has taken in from the store.
#[derive(Default)]
pub(super) struct Followed {
    pub live: Option<Live>,
    counters: Option<Counters>,
}

/// The model in the state folder, if there is one.
pub fn local_model(
    state: &StateDir,
    settings: &model::Settings,
) -> Result<Option<(OnlineModel, Live)>> {
    let Some(mut file) = state.model_file()? else { return Ok(None) };
    let mut read = || {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let learner = OnlineModel::from_bytes(&bytes, settings.clone())?;
        anyhow::Ok(Some((
            learner,
            bytemuck::pod_read_unaligned(&bytes[bytes.len() - size_of::<Live>()..]),
        )))
    };
    read().with_context(|| format!("cannot use the model file in {}", state.path().display()))
}

impl Engine {
    /// Connects to the store, or makes sure that it is still there.
    pub(super) async fn reach(&self) -> Result<()> {
        let key = Key::from_seed(self.store.reach().await? as u64);
        if key == self.key() {
            return Ok(());
        }
        let _turn = self.teaching.lock().await;
        let blank = OnlineModel::untrained(key, self.settings.read().model.clone());
        let old = std::mem::replace(&mut *self.learner.write(), blank);
        *self.key.write() = key;
        self.correspondents.clear();
        *self.followed.lock() = Followed::default();
        let _ = self.events.send(Event::Vacancy);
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
    pub(super) async fn follow(&self) -> Result<()> {
        // A retrain of our own is about to replace the model anyway.
        let turn = self.retraining.try_lock();
        let revision = self.learner.read().model.summary.revision;
        let counters = self.store.counters().await?;
        let before = self.followed.lock().counters.clone();
        let differs = |setting| before.as_ref().is_none_or(|old| old[setting] != counters[setting]);
        let is_reset = differs(Counter::Erasures);
        // The names come first, since they say whose block a lesson belongs in.
        if is_reset || differs(Counter::Mailboxes) {
            self.correspondents.load_mailboxes(&self.store).await?;
        }
        if turn.is_ok() {
            self.follow_model(&counters, revision > counters[Counter::Revision]).await?;
        }
        self.follow_lessons(counters[Counter::Revision]).await?;
        if is_reset && counters[Counter::Erasures] != 0 {
            self.sweep_sorters().await?;
            if let Err(cause) = self.sweep_retired_store().await {
                tracing::warn!("{cause:#}");
            }
        }
        if is_reset || differs(Counter::Revision) {
            self.review_lessons().await;
        }
        if is_reset || differs(Counter::Letters) {
            let after = before.as_ref().filter(|_| !is_reset).map(|old| old[Counter::Letters]);
            self.correspondents.load(&self.store, after).await?;
        }
        if before.is_some() && differs(Counter::Vacancies) {
            let _ = self.events.send(Event::Vacancy);
        }
        if differs(Counter::PendingMoves) {
            let _ = self.events.send(Event::PendingMoves);
        }
        self.metrics.model_held.set(counters[Counter::Held]);
        self.followed.lock().counters = Some(counters);
        Ok(())
    }

    /// Loads the model that the store calls live, unless we have it. The caller holds `retraining`.
    ///
    /// `is_ahead` says that ours holds lessons that the store lacks, as after a failover to a replica that was behind.
    pub(super) async fn follow_model(&self, counters: &Counters, is_ahead: bool) -> Result<()> {
        let wanted @ [version, held_from, _] = live(counters);
        if counters[Counter::Erasing] != 0 {
            self.ask_for_retrain();
        }
        let had = self.followed.lock().live;
        if had == Some(wanted) && !is_ahead {
            return Ok(());
        }
        let settings = self.settings.read().model.clone();
        let learner = match self.store.model(version).await? {
            Some(packed) => block_in_place(|| self.unpack(&packed)),
            None if counters[Counter::Generation] == 0 => {
                Ok(OnlineModel::untrained(self.key(), settings))
            }
            None => Err(anyhow!("it is gone")),
        };
        match learner {
            Ok(mut learner) => {
                learner.model.summary.revision = learner.model.summary.revision.max(held_from);
                self.go_live(learner, wanted).await?;
                self.is_cold.store(true, Ordering::Relaxed);
                // A node that starts while the store is away has only its file.
                self.save_soon.notify_one();
            }
            Err(cause) => {
                // Ours stays until there is a new one. Teaching it all lessons one by one would take longer.
                if had.is_none() || is_ahead {
                    self.learner.write().model.summary.revision = counters[Counter::Revision];
                }
                self.followed.lock().live = Some(wanted);
                self.ask_for_retrain();
                if version != 0 {
                    let cause = anyhow!(
                        "cannot use the stored model {version}: {cause:#}; a retrain makes a new one"
                    );
                    self.problems.note(Part::Model, Some(&cause));
                }
            }
        }
        Ok(())
    }

    /// Has the next retrain made soon, and without comparing it with the live model.
    fn ask_for_retrain(&self) {
        self.must_retrain.store(true, Ordering::Relaxed);
        self.taught.notify_one();
    }

    async fn follow_lessons(&self, revision: i64) -> Result<()> {
        if self.learner.read().model.summary.revision < revision {
            self.warm_up().await?;
            let _turn = self.teaching.lock().await;
            self.catch_up_live().await?;
            // The newest changes may have been erased or dropped since.
            let summary = &mut self.learner.write().model.summary;
            summary.revision = summary.revision.max(revision);
        }
        Ok(())
    }
}
