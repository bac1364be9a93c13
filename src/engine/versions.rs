//! Loads, saves, stores and rolls back models, and erases a mailbox from them.
//!
//! The store is the truth and the model's file only a copy: if that is lost or damaged, the newest
//! stored model takes its place, and failing that the lessons make a new one.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};
use tokio::task::block_in_place;
use tracing::{info, warn};

use super::{Engine, StateDir};
use crate::features::Key;
use crate::model::{self, Comparison, Learner};
use crate::store::{ModelEntry, Setting, Store};

/// With no more changes than this left to catch up on, teaching is held for the swap.
const LAST_STRETCH: usize = 50;

/// The best model at hand, and whether it came from the model's file.
pub(super) async fn load(
    state: &StateDir,
    store: &Store,
    key: Key,
    settings: &model::Settings,
) -> Result<(Learner, bool)> {
    let wanted = match store.get(Setting::Held).await? {
        0 => store.models().await?.first().map_or(0, |entry| entry.version),
        held => held,
    };
    if let Some(mut file) = state.model_file()? {
        let mut bytes = Vec::new();
        let learner = file
            .read_to_end(&mut bytes)
            .map_err(Into::into)
            .and_then(|_| Learner::from_bytes(&bytes, settings.clone()));
        let revision = store.get(Setting::Revision).await?;
        match learner {
            Ok(learner) => {
                let summary = &learner.model.summary;
                if summary.key == key && summary.version == wanted && summary.revision <= revision {
                    return Ok((learner, true));
                }
            }
            Err(cause) => warn!(
                "cannot use the model file in {}: {cause:#}; rebuilding it from the store",
                state.path().display()
            ),
        }
    }
    let stored = stored(store, wanted, settings)
        .await
        .inspect_err(|cause| warn!("{cause:#}; retraining from the lessons"));
    let Some(mut learner) = stored.ok().flatten() else {
        return Ok((Learner::untrained(key, settings.clone()), false));
    };
    if store.get(Setting::Held).await? != 0 {
        learner.model.summary.revision = store.get(Setting::HeldFrom).await?;
    }
    Ok((learner, false))
}

async fn stored(
    store: &Store,
    version: i64,
    settings: &model::Settings,
) -> Result<Option<Learner>> {
    let unpack =
        |packed: Vec<u8>| Learner::from_bytes(&zstd::decode_all(&packed[..])?, settings.clone());
    store
        .model(version)
        .await?
        .map(unpack)
        .transpose()
        .with_context(|| format!("cannot use the stored model {version}"))
}

impl Engine {
    /// Brings the model that was just loaded up to date.
    pub(super) async fn resume(self: &Arc<Self>) -> Result<()> {
        let (version, behind) = {
            let revision = self.store.get(Setting::Revision).await?;
            let summary = &self.learner.read().model.summary;
            (summary.version, revision - summary.revision)
        };
        let is_lost = version == 0 && self.store.get(Setting::LastVersion).await? > 0;
        if is_lost || self.store.get(Setting::Erasing).await? != 0 {
            self.store.set(Setting::Held, 0).await?;
            // There is no live model worth comparing with.
            self.store.set(Setting::Erasing, 1).await?;
            return self.retrain().await.map(drop);
        }
        if behind > 0 {
            let blank = Learner::untrained(self.key, self.settings.read().model.clone());
            let loaded = std::mem::replace(&mut *self.learner.write(), blank);
            self.swap_in(loaded).await?;
        }
        Ok(())
    }

    /// Puts support vectors at the live model's hand, if it was loaded and so lacks them.
    pub(super) async fn warm_up(&self) -> Result<()> {
        if !self.is_cold.swap(false, Ordering::Relaxed) {
            return Ok(());
        }
        let _turn = self.teaching.lock().await;
        let ids = self.learner.read().wanted_at_hand();
        let lessons = self.store.lessons_numbered(&ids).await?;
        let ids: Vec<_> = lessons.iter().map(|lesson| lesson.id).collect();
        for (stored, tokens) in lessons.iter().zip(self.tokens_of(&ids).await?) {
            self.lesson(stored).inspect(|lesson| self.learner.write().recall(lesson, tokens));
        }
        Ok(())
    }

    /// Makes a model the live one, once it has caught up with the lessons.
    pub(super) async fn swap_in(&self, mut learner: Learner) -> Result<()> {
        for _ in 0..3 {
            if self.catch_up(&mut learner).await? <= LAST_STRETCH {
                break;
            }
        }
        let _turn = self.teaching.lock().await;
        while self.catch_up(&mut learner).await? > 0 {}
        learner.configure(self.settings.read().model.clone());
        std::mem::swap(&mut *self.learner.write(), &mut learner);
        self.unsaved.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(super) async fn store_model(
        &self,
        learner: &Learner,
        comparison: Comparison,
    ) -> Result<ModelEntry> {
        let model::Summary { version, trained_at, lessons, cost, .. } = learner.model.summary;
        let entry = ModelEntry {
            version,
            trained_at,
            lessons,
            components: learner.model.components(),
            cost,
            comparison,
        };
        let packed = block_in_place(|| anyhow::Ok(zstd::bulk::compress(&learner.to_bytes()?, 1)?))?;
        self.store.put_model(&entry, &packed).await.map(|()| entry)
    }

    /// Writes the live model to its file, if that is behind.
    pub async fn save_model(&self) -> Result<()> {
        let _turn = self.teaching.lock().await;
        if self.unsaved.swap(false, Ordering::Relaxed) {
            let write = || {
                let bytes = self.learner.read().to_bytes()?;
                self.state.write_model(&bytes)
            };
            block_in_place(write).inspect_err(|_| self.unsaved.store(true, Ordering::Relaxed))?;
        }
        Ok(())
    }

    /// Makes a stored model the live one, and holds it until [`Engine::release`].
    ///
    /// The lessons given since it was trained are left out, since they may be what went wrong.
    /// Those given from now on are taught to it.
    pub async fn roll_back(&self, version: i64) -> Result<()> {
        let _turn = self.retraining.lock().await;
        let settings = self.settings.read().model.clone();
        let learner = stored(&self.store, version, &settings).await?;
        let mut learner = learner.with_context(|| {
            format!("there is no model {version}; `mailweir models` lists those that are kept")
        })?;
        learner.model.summary.revision = self.store.get(Setting::Revision).await?;
        self.store.set(Setting::HeldFrom, learner.model.summary.revision).await?;
        self.store.set(Setting::Held, version).await?;
        self.swap_in(learner).await?;
        info!(version, "rolled back");
        self.is_cold.store(true, Ordering::Relaxed);
        self.save_model().await
    }

    /// Lets retraining resume after a rollback.
    pub async fn release(&self) -> Result<()> {
        ensure!(self.store.get(Setting::Held).await? != 0, "no rollback is being held");
        self.store.set(Setting::Held, 0).await
    }

    /// Whether a mailbox was erased. If it is still watched, its old mail is not learned again.
    pub async fn was_erased(&self, mailbox: &str) -> Result<bool> {
        self.store.was_erased(self.key.hash(0, mailbox.as_bytes()) as i64).await
    }

    /// Deletes all that is kept of a mailbox, and retrains without it. Returns how many lessons it had.
    pub async fn erase(self: &Arc<Self>, mailbox: &str) -> Result<u64> {
        let _turn = self.retraining.lock().await;
        self.correspondents.save(&self.store).await?;
        let erased = {
            let _turn = self.teaching.lock().await;
            self.store.erase(mailbox, self.key.hash(0, mailbox.as_bytes()) as i64).await?
        };
        let lessons = erased.with_context(|| {
            format!(
                "nothing is stored for a mailbox {mailbox:?}; `mailweir status` lists the mailboxes"
            )
        })?;
        self.correspondents.reload(&self.store).await?;
        if lessons > 0 {
            self.retrain_in_turn().await?;
        }
        info!(mailbox, lessons, "erased");
        Ok(lessons)
    }
}
