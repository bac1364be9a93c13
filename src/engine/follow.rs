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
use crate::model::{self, Learner};
use crate::store::{Marks, Setting};

/// What this node has taken in from the store.
#[derive(Default)]
pub(super) struct Followed {
    /// The live model's version, and the revision from which it is taught after a rollback.
    pub live: Option<(i64, i64)>,
    marks: Option<Marks>,
}

/// The model in the state folder, if there is one.
pub fn local_model(state: &StateDir, settings: &model::Settings) -> Result<Option<Learner>> {
    let Some(mut file) = state.model_file()? else { return Ok(None) };
    let mut bytes = Vec::new();
    let read = file.read_to_end(&mut bytes).map_err(Into::into);
    read.and_then(|_| Learner::from_bytes(&bytes, settings.clone()))
        .map(Some)
        .with_context(|| format!("cannot use the model file in {}", state.path().display()))
}

impl Engine {
    /// Connects to the store, or makes sure that it is still there.
    pub(super) async fn reach(&self) -> Result<()> {
        let key = Key::from_seed(self.store.reach().await? as u64);
        if key != self.key() {
            // What we have was made for another store.
            let _turn = self.teaching.lock().await;
            *self.learner.write() = Learner::untrained(key, self.settings.read().model.clone());
            *self.key.write() = key;
            self.correspondents.clear();
            *self.followed.lock() = Followed::default();
        }
        Ok(())
    }

    /// Takes in all that has changed in the store.
    pub(super) async fn follow(&self) -> Result<()> {
        // A retrain of our own is about to replace the model anyway.
        let turn = self.retraining.try_lock();
        let revision = self.learner.read().model.summary.revision;
        let marks = self.store.marks().await?;
        if turn.is_ok() {
            self.follow_model(&marks, revision > marks[Setting::Revision]).await?;
        }
        self.follow_lessons(marks[Setting::Revision]).await?;
        let before = self.followed.lock().marks.clone();
        let differs = |setting| before.as_ref().is_none_or(|old| old[setting] != marks[setting]);
        let is_reset = differs(Setting::Erasures);
        if is_reset && marks[Setting::Erasures] != 0 {
            self.sweep_sorters().await?;
        }
        if is_reset || differs(Setting::Letters) {
            let after = before.as_ref().filter(|_| !is_reset).map(|old| old[Setting::Letters]);
            self.correspondents.load(&self.store, after).await?;
        }
        if is_reset || differs(Setting::Mailboxes) {
            self.correspondents.load_mailboxes(&self.store).await?;
        }
        if before.is_some() && differs(Setting::Vacancies) {
            let _ = self.events.send(Event::Vacancy);
        }
        if differs(Setting::Errands) {
            let _ = self.events.send(Event::Errands);
        }
        self.metrics.model_held.set(marks[Setting::Held]);
        self.followed.lock().marks = Some(marks);
        Ok(())
    }

    /// Loads the model that the store calls live, unless we have it. The caller holds `retraining`.
    ///
    /// `is_ahead` says that ours holds lessons that the store lacks, as after a restore.
    pub(super) async fn follow_model(&self, marks: &Marks, is_ahead: bool) -> Result<()> {
        let wanted @ (version, held_from) = (marks[Setting::Live], marks[Setting::LiveFrom]);
        if marks[Setting::Erasing] != 0 {
            self.ask_for_retrain();
        }
        let revision = self.learner.read().model.summary.revision;
        let had = {
            let mut followed = self.followed.lock();
            // The file does not say whether it is from after a rollback. It is if it has a later lesson.
            if followed.marks.is_none()
                && followed.live == Some((version, 0))
                && revision > held_from
            {
                followed.live = Some(wanted);
            }
            followed.live
        };
        if had == Some(wanted) && !is_ahead {
            return Ok(());
        }
        let settings = self.settings.read().model.clone();
        let learner = match self.store.model(version).await? {
            Some(packed) => block_in_place(|| self.unpack(&packed)),
            None if marks[Setting::Generation] == 0 => Ok(Learner::untrained(self.key(), settings)),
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
                    self.learner.write().model.summary.revision = marks[Setting::Revision];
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
