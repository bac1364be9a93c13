//! What a daemon's engine does by itself. Each duty is a task of its own, so that none can hold up another.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::{Engine, Part};

/// Another node's lesson acts here after this long at most.
const TICK: Duration = Duration::from_secs(1);
/// After a failed retrain, the next waits this long.
const BACK_OFF: Duration = Duration::from_secs(60);
/// The model's file is at most this far behind. A restart catches up from the store in any case.
const SAVE_EVERY: Duration = Duration::from_secs(60);
/// What is past its time is dropped this often,
const EXPIRE_EVERY: Duration = Duration::from_secs(3600);
/// and after this many verdicts.
const EXPIRE_AFTER_VERDICTS: u64 = 50_000;

impl Engine {
    /// Follows the store, retrains and saves when it is time, and drops what has expired, until it is stopped.
    pub async fn maintain(self: Arc<Self>, stop: CancellationToken) {
        self.is_trainer.store(!self.store.is_shared(), Ordering::Relaxed);
        let mut duties = JoinSet::new();
        duties.spawn(Arc::clone(&self).keep_in_touch());
        duties.spawn(Arc::clone(&self).keep_leases());
        duties.spawn(Arc::clone(&self).keep_following());
        duties.spawn(Arc::clone(&self).keep_retraining());
        duties.spawn(Arc::clone(&self).keep_saving());
        duties.spawn(Arc::clone(&self).keep_books());
        duties.spawn(Arc::clone(&self).keep_finishing_decisions());
        duties.spawn(Arc::clone(&self).keep_journal());
        duties.spawn(Arc::clone(&self).keep_indexing());
        duties.spawn(Arc::clone(&self).keep_sorters());
        // One ends only by a panic, and then so does the daemon.
        stop.run_until_cancelled(duties.join_next()).await;
        duties.shutdown().await;
    }

    /// Notes what is wrong with the store and with the state folder.
    pub fn review_health(&self) {
        self.problems.note(Part::Disk, self.state.check_room().err().as_ref());
        self.problems.note(Part::Store, self.store.trouble().as_ref());
    }

    async fn keep_in_touch(self: Arc<Self>) {
        loop {
            self.review_health();
            sleep(TICK).await;
            let _ = self.reach().await;
        }
    }

    async fn keep_leases(self: Arc<Self>) {
        loop {
            self.store.until_open().await;
            let is_trainer = self.store.renew().await.unwrap_or(false);
            if self.is_trainer.swap(is_trainer, Ordering::Relaxed) != is_trainer {
                info!("this node {}", if is_trainer { "retrains" } else { "no longer retrains" });
                self.taught.notify_one();
            }
            sleep(TICK).await;
        }
    }

    /// A failure here is the store's, which tells of it itself.
    async fn keep_following(self: Arc<Self>) {
        for ticks in 0u64.. {
            self.store.until_open().await;
            let _ = self.follow().await;
            if ticks % 15 == 0 {
                self.store.size().await.inspect(|&bytes| self.metrics.store_bytes.set(bytes)).ok();
            }
            sleep(TICK).await;
            if ticks % 5 == 0 {
                self.store.try_again().await;
            }
        }
    }

    async fn keep_retraining(self: Arc<Self>) {
        loop {
            self.store.until_open().await;
            // Whoever had the turn may have made the retrain that was due.
            let turn = self.retraining.lock().await;
            if !self.wants_retrain() {
                drop(turn);
                self.problems.note(Part::Retrain, None);
                let _ = timeout(Duration::from_secs(600), self.taught.notified()).await;
                continue;
            }
            let started = Instant::now();
            let outcome = self.retrain_in_turn().await;
            drop(turn);
            match outcome {
                // While lessons pour in, a rest keeps long retrains from taking a whole core.
                Ok(_) => sleep(started.elapsed().saturating_sub(Duration::from_secs(1))).await,
                Err(_) => {
                    sleep(2 * TICK).await;
                    if self.store.is_open() {
                        sleep(BACK_OFF).await;
                    }
                }
            }
        }
    }

    async fn keep_saving(self: Arc<Self>) {
        loop {
            let saved = self.save_model().await;
            self.problems.note(Part::State, saved.as_ref().err());
            let pause = if saved.is_ok() { SAVE_EVERY } else { 5 * TICK };
            let _ = timeout(pause, self.save_soon.notified()).await;
        }
    }

    /// Stores and counts what scoring and lessons have left waiting, and drops what has expired.
    async fn keep_books(self: Arc<Self>) {
        let mut expired = None::<(Instant, u64)>;
        loop {
            sleep(TICK).await;
            let _ = self.count_corrections().await;
            let verdicts: u64 = self.metrics.verdict_counts().iter().sum();
            let is_due = expired.is_none_or(|(at, count)| {
                at.elapsed() >= EXPIRE_EVERY || verdicts - count >= EXPIRE_AFTER_VERDICTS
            });
            if self.save_transit().await.is_ok() && is_due && self.expire().await.is_ok() {
                expired = Some((Instant::now(), verdicts));
            }
        }
    }

    async fn expire(&self) -> Result<()> {
        self.store.expire(self.steady_now()).await?;
        self.store.prune_tagged().await?;
        // Retrains drop old lessons, but none is made while a rollback holds.
        let settings = Arc::clone(&self.settings.read());
        if self.store.get(crate::store::Counter::Held).await? != 0 {
            self.store.prune_lessons(&settings.store, 0).await?;
        }
        Ok(())
    }
}
