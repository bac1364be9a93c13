//! Keeps recent verdicts with their parsed messages, for the console and search.
//!
//! Scoring only queues them, and they are stored in batches. A verdict that is not kept is still
//! given, logged and counted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::{Engine, Entrance, RateLimiter, now_nanos};
use crate::features::ParsedMessage;
use crate::lessons::Time;
use crate::message::Digest;
use crate::model::Score;
use crate::store::{NewVerdict, PackedMessage};

/// Keeping a verdict costs more than giving it. So of those in transit, this many are kept at once,
const BURST: u32 = 1000;
/// and from then on this many a second, which is 1.7 million a day.
const PER_SECOND: f64 = 20.0;
/// While the store is away or slow, verdicts wait until they take this much memory.
const MAX_WAITING_BYTES: usize = 16 << 20;
/// No address is longer (RFC 5321), and no path that names a mailbox.
const MAX_NAME_BYTES: usize = 1024;
/// What has expired is dropped this often,
const PRUNE_EVERY: Duration = Duration::from_secs(600);
/// and after this many new verdicts.
const PRUNE_AFTER: usize = 5000;
/// Of the commands that keep a verdict without a daemon, one in this many does it.
const PRUNE_ONE_IN: u8 = 50;

pub(super) struct Journal {
    rate_limiter: Mutex<RateLimiter>,
    /// Oldest first, with the memory that they take.
    waiting: Mutex<(Vec<Arc<NewVerdict>>, usize)>,
    /// Held while a batch is stored. It counts those stored since the last pruning.
    saving: tokio::sync::Mutex<usize>,
}

impl Default for Journal {
    fn default() -> Self {
        let rate_limiter = RateLimiter::new(BURST, PER_SECOND).into();
        Self { rate_limiter, waiting: Default::default(), saving: Default::default() }
    }
}

fn weight(verdict: &NewVerdict) -> usize {
    size_of::<NewVerdict>() + verdict.mailbox.len() + verdict.parsed.bytes().len()
}

/// A message in a watched mailbox.
#[derive(Clone, Copy, Debug)]
pub struct Delivered {
    /// What the mailbox's records know it by.
    pub digest: Digest,
    /// When it came.
    pub arrived: Time,
}

impl Engine {
    /// Keeps a verdict, within the limits. `delivered` is nothing for mail in transit.
    pub fn keep(
        &self,
        parsed: &ParsedMessage,
        mailbox: &str,
        score: Score,
        entrance: Entrance,
        delivered: Option<Delivered>,
    ) {
        let (given, journal) = (now_nanos(), &self.journal);
        let seconds = given / 1_000_000_000;
        let arrived = delivered.map_or(seconds, |delivered| delivered.arrived.min(seconds));
        if arrived < self.settings.read().store.verdict_horizon(seconds) {
            return;
        }
        let is_allowed = (delivered.is_some() || journal.rate_limiter.lock().take(Instant::now()))
            && journal.waiting.lock().1 < MAX_WAITING_BYTES
            && mailbox.len() <= MAX_NAME_BYTES;
        let Some(Ok(packed)) = is_allowed.then(|| PackedMessage::new(parsed)) else {
            return self.metrics.unkept_verdicts.inc();
        };
        let verdict = Arc::new(NewVerdict {
            mailbox: mailbox.to_owned(),
            digest: delivered.map_or_else(|| parsed.message.digest(), |delivered| delivered.digest),
            fingerprint: parsed.message.fingerprint(),
            arrived,
            given,
            points: score.points,
            entrance: entrance.name(),
            in_transit: delivered.is_none(),
            parsed: packed,
        });
        let (verdicts, bytes) = &mut *journal.waiting.lock();
        *bytes += weight(&verdict);
        verdicts.push(verdict);
    }

    /// Stores the verdicts that wait. They stay in memory until the store has them.
    pub(super) async fn save_journal(&self) -> Result<()> {
        if self.journal.waiting.lock().0.is_empty() {
            return Ok(());
        }
        let mut unpruned = self.journal.saving.lock().await;
        let batch = self.journal.waiting.lock().0.clone();
        if !batch.is_empty() {
            self.store.keep_verdicts(&batch, |mailbox| self.mailbox_hash(mailbox)).await?;
        }
        *unpruned += batch.len();
        let (verdicts, bytes) = &mut *self.journal.waiting.lock();
        *bytes -= verdicts.drain(..batch.len()).map(|verdict| weight(&verdict)).sum::<usize>();
        Ok(())
    }

    /// Lets a reader see the latest verdicts. If they cannot be stored, as on a full disk, it sees the rest.
    pub(super) async fn show_journal(&self) {
        let _ = self.save_journal().await;
    }

    pub(super) async fn prune_journal(&self) -> Result<()> {
        let settings = Arc::clone(&self.settings.read());
        self.store.prune_kept_verdicts(&settings.store, self.steady_now()).await
    }

    /// Stores what waits, as the engine closes. A failure is no reason to withhold a verdict.
    pub(super) async fn close_journal(&self) {
        let has_any = !self.journal.waiting.lock().0.is_empty();
        // Where only `mailweir filter` runs, nothing else drops old verdicts.
        if self.save_journal().await.is_ok() && has_any && fastrand::u8(..PRUNE_ONE_IN) == 0 {
            let _ = self.prune_journal().await;
        }
    }

    /// Stores verdicts every second, and drops those that have expired. The store tells of its own failures.
    pub(super) async fn keep_journal(self: Arc<Self>) {
        let mut pruned = None::<Instant>;
        loop {
            sleep(Duration::from_secs(1)).await;
            let is_saved = self.save_journal().await.is_ok();
            let is_due = pruned.is_none_or(|at| at.elapsed() >= PRUNE_EVERY)
                || *self.journal.saving.lock().await >= PRUNE_AFTER;
            if is_due && is_saved && self.prune_journal().await.is_ok() {
                (pruned, *self.journal.saving.lock().await) = (Some(Instant::now()), 0);
            }
        }
    }
}
