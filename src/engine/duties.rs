//! What a daemon's engine does by itself. Each duty is a task of its own, so that none can hold up another.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::assembly::Engine;
use super::node::clock::now;
use super::node::problems::Part;
use crate::store::Counter;

/// Another node's lesson acts here after this long at most.
const TICK: Duration = Duration::from_secs(1);
/// After a failed retrain, the next waits this long.
const BACK_OFF: Duration = Duration::from_secs(60);
/// The model's file is at most this far behind. A restart catches up from the store in any case.
const SAVE_EVERY: Duration = Duration::from_secs(60);
/// Expired records are dropped this often.
const EXPIRE_EVERY: Duration = Duration::from_secs(3600);
/// They are also dropped after this many verdicts.
const EXPIRE_AFTER_VERDICTS: u64 = 50_000;

/// Follows the store, retrains and saves when it is time, and drops what has expired, until it is stopped.
pub async fn maintain(engine: Arc<Engine>, stop: CancellationToken) {
    engine.training.trainer.set_lease(!engine.node.store.is_shared());
    let mut duties = JoinSet::new();
    duties.spawn(keep_connected(Arc::clone(&engine)));
    duties.spawn(keep_leases(Arc::clone(&engine)));
    duties.spawn(keep_following(Arc::clone(&engine)));
    duties.spawn(keep_retraining(Arc::clone(&engine)));
    duties.spawn(keep_saving(Arc::clone(&engine)));
    duties.spawn(keep_storing_and_expiring(Arc::clone(&engine)));
    duties.spawn(Arc::clone(&engine.review.decisions).keep_finishing());
    duties.spawn(Arc::clone(&engine.verdicts.log).keep_saving());
    duties.spawn(Arc::clone(&engine.search.indexer).keep_indexing());
    duties.spawn(Arc::clone(&engine.sorters).keep_refreshing());
    duties.spawn(Arc::clone(&engine.pipeline.lookups).keep_reviewing());
    duties.spawn(keep_applying_rules(Arc::clone(&engine)));
    // A duty ends only by a panic. This function then returns, which stops the daemon.
    stop.run_until_cancelled(duties.join_next()).await;
    duties.shutdown().await;
}

async fn keep_connected(engine: Arc<Engine>) {
    loop {
        engine.upkeep.monitor.review_health();
        sleep(TICK).await;
        let _ = engine.upkeep.follower.reach().await;
    }
}

/// Reads list files that have changed, and releases logins that have stopped sending spam.
async fn keep_applying_rules(engine: Arc<Engine>) {
    loop {
        sleep(TICK).await;
        tokio::task::block_in_place(|| {
            engine.upkeep.monitor.review_lists(&engine.node.settings.get())
        });
        engine.pipeline.outbound.review(now());
    }
}

async fn keep_leases(engine: Arc<Engine>) {
    loop {
        engine.node.store.until_open().await;
        let is_trainer = engine.node.store.renew().await.unwrap_or(false);
        if engine.training.trainer.set_lease(is_trainer) {
            info!("this node {}", if is_trainer { "retrains" } else { "no longer retrains" });
            engine.training.model.changed.notify_one();
        }
        sleep(TICK).await;
    }
}

/// Failures are ignored here, since the store reports them itself.
async fn keep_following(engine: Arc<Engine>) {
    for ticks in 0..=u64::MAX {
        engine.node.store.until_open().await;
        let _ = engine.upkeep.follower.follow().await;
        if ticks % 15 == 0 {
            engine
                .node
                .store
                .size()
                .await
                .inspect(|&bytes| engine.node.metrics.store_bytes.set(bytes))
                .ok();
        }
        sleep(TICK).await;
        if ticks % 5 == 0 {
            engine.node.store.try_again().await;
        }
    }
}

async fn keep_retraining(engine: Arc<Engine>) {
    loop {
        engine.node.store.until_open().await;
        // Whoever held the lock may have made the retrain that was due.
        let mut guard = engine.training.trainer.lock().await;
        if !engine.training.trainer.wants_retrain() {
            drop(guard);
            engine.node.problems.note(Part::Retrain, None);
            let _ =
                timeout(Duration::from_secs(600), engine.training.model.changed.notified()).await;
            continue;
        }
        let started = Instant::now();
        let outcome = guard.retrain().await;
        drop(guard);
        match outcome {
            // While lessons pour in, a rest keeps long retrains from taking a whole core.
            Ok(_) => sleep(started.elapsed().saturating_sub(Duration::from_secs(1))).await,
            Err(_) => {
                sleep(2 * TICK).await;
                if engine.node.store.is_open() {
                    sleep(BACK_OFF).await;
                }
            }
        }
    }
}

async fn keep_saving(engine: Arc<Engine>) {
    loop {
        let saved = engine.upkeep.follower.save_copies().await;
        engine.node.problems.note(Part::State, saved.as_ref().err());
        let pause = if saved.is_ok() { SAVE_EVERY } else { 5 * TICK };
        let _ = timeout(pause, engine.training.model.until_save_is_urgent()).await;
    }
}

/// Stores and counts what scoring and lessons have left waiting, and drops what has expired.
async fn keep_storing_and_expiring(engine: Arc<Engine>) {
    let mut expired = None::<(Instant, u64)>;
    loop {
        sleep(TICK).await;
        let _ = engine.verdicts.overruled.count().await;
        let verdicts: u64 = engine.node.metrics.verdict_counts().iter().sum();
        let is_due = expired.is_none_or(|(at, count)| {
            at.elapsed() >= EXPIRE_EVERY || verdicts - count >= EXPIRE_AFTER_VERDICTS
        });
        if engine.save_waiting().await.is_ok() && is_due && expire(&engine).await.is_ok() {
            expired = Some((Instant::now(), verdicts));
        }
    }
}

async fn expire(engine: &Engine) -> Result<()> {
    engine.node.store.expire(engine.node.clock.steady_now()).await?;
    engine.node.store.prune_tagged().await?;
    engine.directory.traffic.note_running(engine.node.clock.steady_now());
    engine
        .directory
        .traffic
        .recent
        .expire(&engine.node.store, engine.node.clock.steady_now())
        .await?;
    // Retrains drop old lessons, but none is made while a rollback holds.
    let settings = engine.node.settings.get();
    if engine.node.store.get(Counter::Held).await? != 0 {
        engine.node.store.prune_lessons(&settings.store, 0).await?;
    }
    Ok(())
}
