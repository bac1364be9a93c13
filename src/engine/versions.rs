//! Swaps, saves, stores and rolls back models, and erases a mailbox from them.

mod erase;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};
use tokio::task::block_in_place;
use tracing::info;

use super::follow::Live;
use super::{Engine, Event, Part};
use crate::model::{self, Comparison, OnlineModel};
use crate::store::{Counter, ModelEntry};

/// With no more changes than this left to catch up on, teaching is held for the swap.
const LAST_STRETCH: usize = 50;

impl Engine {
    /// Puts support vectors at the live model's hand, if it was loaded and so lacks them.
    pub(super) async fn warm_up(&self) -> Result<()> {
        if !self.is_cold.load(Ordering::Relaxed) {
            return Ok(());
        }
        let _turn = self.teaching.lock().await;
        let ids = self.learner.read().support_vectors_to_load();
        let lessons = self.store.lessons_numbered(&ids).await?;
        let ids: Vec<_> = lessons.iter().map(|lesson| lesson.id).collect();
        for (stored, tokens) in lessons.iter().zip(self.tokens_of(&ids).await?) {
            if let Some((lesson, tokens)) = self.lesson(stored).zip(tokens) {
                self.learner.write().recall(&lesson, tokens);
            }
        }
        self.is_cold.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Makes a model the live one, once it has caught up with the lessons. `live` is what the store calls it.
    pub(super) async fn go_live(&self, mut learner: OnlineModel, live: Live) -> Result<()> {
        let lessons: u32 = learner.model.summary.lessons.iter().sum();
        for _ in 0..3 {
            if self.catch_up(&mut learner).await? <= LAST_STRETCH {
                break;
            }
        }
        let _turn = self.teaching.lock().await;
        while self.catch_up(&mut learner).await? > 0 {}
        learner.configure(self.settings.read().model.clone());
        std::mem::swap(&mut *self.learner.write(), &mut learner);
        self.followed.lock().live = Some(live);
        self.unsaved.store(true, Ordering::Relaxed);
        self.must_retrain.store(false, Ordering::Relaxed);
        self.problems.mend(&Part::Model);
        if learner.changes() * 3 > lessons as usize {
            let _ = self.events.send(Event::Retrained);
        }
        Ok(())
    }

    /// Stores a model, unless the generation in which its training began has passed.
    pub(super) async fn store_model(
        &self,
        learner: &OnlineModel,
        comparison: Comparison,
        generation: i64,
    ) -> Result<Option<ModelEntry>> {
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
        Ok(self.store.put_model(&entry, &packed, generation).await?.then_some(entry))
    }

    /// Writes the live model to its file, if that is behind.
    pub async fn save_model(&self) -> Result<()> {
        if self.store.is_shared() {
            block_in_place(|| self.correspondents.save_copy(&self.state))?;
        }
        let _turn = self.teaching.lock().await;
        // A blank that stands in while the store is away must not replace a newer mailweir's file.
        let Some(live) = self.followed.lock().live else { return Ok(()) };
        if self.unsaved.swap(false, Ordering::Relaxed) {
            let write = || {
                let bytes = self.learner.read().to_bytes()?;
                self.state.write_model(&[&bytes, bytemuck::bytes_of(&live)])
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
        if let Some(packed) = self.store.model(version).await? {
            block_in_place(|| self.unpack(&packed))
                .with_context(|| format!("cannot use the stored model {version}"))?;
        }
        self.store.hold_model(version).await?;
        self.follow_model(&self.store.counters().await?, false).await?;
        info!(version, "rolled back");
        self.save_model().await
    }

    pub(super) fn unpack(&self, packed: &[u8]) -> Result<OnlineModel> {
        let settings = self.settings.read().model.clone();
        OnlineModel::from_bytes(&zstd::decode_all(packed)?, settings)
    }

    /// Lets retraining resume after a rollback.
    pub async fn release(&self) -> Result<()> {
        ensure!(self.store.get(Counter::Held).await? != 0, "no rollback is being held");
        self.store.set(Counter::Held, 0).await
    }

    /// What stands for a mailbox among the erased ones, and names its sorter's file.
    pub fn mailbox_hash(&self, mailbox: &str) -> i64 {
        self.key().hash(0, mailbox.as_bytes()) as i64
    }

    /// Whether a mailbox was erased. If it is still watched, its old mail is not learned again.
    pub async fn was_erased(&self, mailbox: &str) -> Result<bool> {
        self.store.was_erased(self.mailbox_hash(mailbox)).await
    }

    /// Deletes all that is kept of these mailboxes, and retrains without them. Returns how many lessons each
    /// had, or nothing for one that the store does not know.
    pub async fn erase(self: &Arc<Self>, mailboxes: &[String]) -> Result<Vec<Option<u64>>> {
        let _turn = self.retraining.lock().await;
        self.correspondents.save(&self.store).await?;
        self.save_journal().await?;
        let mut counts = Vec::new();
        for mailbox in mailboxes {
            let _turn = self.teaching.lock().await;
            let erased =
                self.store.erase(mailbox, self.mailbox_hash(mailbox), super::now_nanos()).await?;
            counts.push(erased.inspect(|lessons| info!(mailbox, lessons, "erased")));
        }
        // A failure here is told only when the store and the model are clean.
        let in_copies = self.erase_from_copies(mailboxes).await;
        if counts.iter().any(Option::is_some) {
            self.drop_index().await?;
            self.follow().await?;
            if counts.iter().flatten().any(|&lessons| lessons > 0) {
                self.retrain_in_turn().await?;
            }
            self.save_model().await?;
        }
        let either = |(count, in_copy): (Option<u64>, bool)| count.or(in_copy.then_some(0));
        Ok(counts.into_iter().zip(in_copies?).map(either).collect())
    }
}
