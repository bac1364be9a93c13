//! Logs and counts verdicts, and keeps recent ones with their messages for the console and search.
//!
//! Scoring only queues them, and they are stored in batches. A verdict that is not kept is still
//! given, logged and counted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::time::sleep;
use tracing::info;

use super::counting::counted;
use crate::engine::directory::addresses::Directory;
use crate::engine::node::clock::{Clock, now_nanos};
use crate::engine::node::entrance::Entrance;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::metrics::Metrics;
use crate::engine::node::rate_limiter::RateLimiter;
use crate::engine::node::shared::Node;
use crate::engine::rules::verdict::Action;
use crate::engine::settings::current::CurrentSettings;
use crate::features::{Envelope, ParsedMessage};
use crate::lessons::{Origin, Role, Sighting, Time};
use crate::message::Digest;
use crate::model::Score;
use crate::store::{MailboxName, NewVerdict, PackedMessage, Store};

/// Keeping a verdict costs more than giving it. So only this many verdicts on mail in transit are kept in one burst.
const BURST: u32 = 1000;
/// After a burst, this many are kept each second, which is 1.7 million a day.
const PER_SECOND: f64 = 20.0;
/// While the store is away or slow, verdicts wait until they take this much memory.
const MAX_WAITING_BYTES: usize = 16 << 20;
/// A verdict for a mailbox with a longer name is not kept. No real address is that long (RFC 5321).
const MAX_NAME_BYTES: usize = 1024;
/// Expired verdicts are dropped this often.
const PRUNE_EVERY: Duration = Duration::from_secs(600);
/// They are also dropped after this many new ones.
const PRUNE_AFTER: usize = 5000;
/// Where no daemon runs, one in this many of the commands that keep a verdict drops the expired ones.
const PRUNE_ONE_IN: u8 = 50;
/// The log names this many of a message's recipients.
const LOGGED_RECIPIENTS: usize = 20;

/// The verdicts that the store lacks.
#[derive(Default)]
struct Waiting {
    /// Oldest first.
    verdicts: Vec<Arc<NewVerdict>>,
    /// The memory that they take.
    bytes: usize,
}

/// A verdict that has been given.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub parsed: &'a ParsedMessage,
    /// The mailbox that it was given for, if any.
    pub mailbox: Option<&'a str>,
    pub score: Score,
    pub entrance: Entrance,
    /// `None` for mail in transit.
    pub delivered: Option<Delivered>,
}

/// What the mail server was told to do with a message, and why.
#[derive(Clone, Copy)]
pub struct InTransit<'a> {
    pub action: Action,
    pub rule: &'a str,
    pub envelope: &'a Envelope,
    pub recipients: &'a [String],
}

fn weight(verdict: &NewVerdict) -> usize {
    size_of::<NewVerdict>()
        + verdict.mailbox.as_deref().map_or(0, str::len)
        + verdict.parsed.bytes().len()
}

/// A message in a watched mailbox.
#[derive(Clone, Copy, Debug)]
pub struct Delivered {
    /// Its digest in the mailbox's records.
    pub digest: Digest,
    /// When it came.
    pub arrived: Time,
    pub filed: Filed,
}

/// How a message came to be where the watcher found it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filed {
    /// It was delivered to the Inbox, or to another folder of wanted mail.
    AsWanted,
    /// Another filter or a rule has put it in Junk.
    InJunk,
    /// We had called it spam on its way.
    OnOurAdvice,
    /// It is no new mail.
    Imported,
}

impl Delivered {
    /// A copy that has just appeared. `tagged` says whether we had called it spam.
    pub fn new(digest: Digest, sighting: &Sighting, tagged: bool) -> Self {
        let filed = match sighting.role {
            _ if sighting.origin != Origin::Delivered => Filed::Imported,
            _ if tagged => Filed::OnOurAdvice,
            Role::Junk => Filed::InJunk,
            _ => Filed::AsWanted,
        };
        Self { digest, arrived: sighting.arrived, filed }
    }
}

/// Logs, counts and keeps verdicts.
pub struct VerdictLog {
    store: Store,
    metrics: Arc<Metrics>,
    settings: CurrentSettings,
    directory: Arc<Directory>,
    key: HashKey,
    clock: Arc<Clock>,
    rate_limiter: Mutex<RateLimiter>,
    waiting: Mutex<Waiting>,
    /// How many were stored since the last pruning. It is locked while a batch is stored, so none is stored twice.
    unpruned: tokio::sync::Mutex<usize>,
}

impl VerdictLog {
    pub fn new(node: &Node, directory: &Arc<Directory>) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            metrics: Arc::clone(&node.metrics),
            settings: node.settings.clone(),
            directory: Arc::clone(directory),
            key: node.key.clone(),
            clock: Arc::clone(&node.clock),
            waiting: Default::default(),
            unpruned: Default::default(),
            rate_limiter: RateLimiter::new(BURST, PER_SECOND).into(),
        })
    }

    /// Logs and counts a verdict whose work began at `started`.
    pub fn announce(&self, verdict: Given<'_>, transit: Option<InTransit<'_>>, started: Instant) {
        let Given { parsed, mailbox, score, entrance, delivered } = verdict;
        self.metrics.count_verdict(entrance, score, started.elapsed());
        transit.inspect(|transit| self.metrics.count_action(transit.action));
        let (envelope, arrival) = (transit.map(|it| it.envelope), &parsed.arrival);
        let given = |text: &&str| !text.is_empty();
        let recipients = transit.map(|InTransit { recipients: all, .. }| {
            match all.split_at_checked(LOGGED_RECIPIENTS) {
                Some((first, rest @ [_, ..])) => {
                    format!("{} and {} more", first.join(","), rest.len())
                }
                _ => all.join(","),
            }
        });
        info!(
            class = %score.class().name(),
            score = score.rounded(),
            mailbox = mailbox.unwrap_or_default(),
            entrance = %entrance.name(),
            message_id = parsed.message.id(),
            found_in = delivered.filter(|it| it.filed == Filed::InJunk).map(|_| display("junk")),
            action = transit.map(|it| display(it.action.name())),
            rule = transit.map(|it| it.rule),
            queue_id = envelope.map(|it| it.queue_id.as_str()).filter(given),
            client = arrival.address.or(envelope.and_then(|it| it.address)).map(display),
            login = envelope.map(|it| it.user.as_str()).filter(given),
            sender = arrival.sender(),
            recipients = recipients.as_deref().filter(given),
            "verdict"
        );
    }

    /// Queues a verdict for the store, unless its message is too old or a limit is reached.
    pub fn keep(&self, verdict: Given<'_>, recipients: &[&str]) {
        let Given { parsed, mailbox, score, entrance, delivered } = verdict;
        let given = now_nanos();
        let seconds = given / 1_000_000_000;
        let arrived = delivered.map_or(seconds, |delivered| delivered.arrived.min(seconds));
        let settings = self.settings.get();
        if arrived < settings.store.verdict_horizon(seconds) {
            return;
        }
        let is_allowed = (delivered.is_some() || self.rate_limiter.lock().take(Instant::now()))
            && self.waiting.lock().bytes < MAX_WAITING_BYTES
            && mailbox.is_none_or(|name| name.len() <= MAX_NAME_BYTES);
        let Some(Ok(packed)) = is_allowed.then(|| PackedMessage::new(parsed)) else {
            return self.metrics.unkept_verdicts.inc();
        };
        let verdict = Arc::new(NewVerdict {
            mailbox: mailbox.and_then(MailboxName::new),
            digest: delivered.map_or_else(|| parsed.message.digest(), |delivered| delivered.digest),
            fingerprint: parsed.message.fingerprint(),
            arrived,
            given,
            score,
            entrance: entrance.name(),
            in_transit: delivered.is_none(),
            counted: counted(verdict, recipients, &self.directory, &settings),
            parsed: packed,
        });
        let Waiting { verdicts, bytes } = &mut *self.waiting.lock();
        *bytes += weight(&verdict);
        verdicts.push(verdict);
    }

    /// Stores the verdicts that wait. They stay in memory until the store has them.
    pub async fn save(&self) -> Result<()> {
        if self.waiting.lock().verdicts.is_empty() {
            return Ok(());
        }
        let mut unpruned = self.unpruned.lock().await;
        let batch = self.waiting.lock().verdicts.clone();
        if !batch.is_empty() {
            self.store.keep_verdicts(&batch, |mailbox| self.key.mailbox_hash(mailbox)).await?;
        }
        *unpruned += batch.len();
        let Waiting { verdicts, bytes } = &mut *self.waiting.lock();
        *bytes -= verdicts.drain(..batch.len()).map(|verdict| weight(&verdict)).sum::<usize>();
        Ok(())
    }

    /// Saves before a page or a search reads the store. If that fails, as on a full disk, the reader
    /// gets the verdicts that were stored earlier.
    pub async fn try_to_save(&self) {
        let _ = self.save().await;
    }

    /// Drops the verdicts that have expired.
    pub async fn prune(&self) -> Result<()> {
        let settings = self.settings.get();
        self.store.prune_kept_verdicts(&settings.store, self.clock.steady_now()).await
    }

    /// Stores what waits, as the engine closes. A failure is no reason to withhold a verdict.
    pub async fn close(&self) {
        let has_any = !self.waiting.lock().verdicts.is_empty();
        // Where only `mailweir filter` runs, nothing else drops old verdicts.
        if self.save().await.is_ok() && has_any && fastrand::u8(..PRUNE_ONE_IN) == 0 {
            let _ = self.prune().await;
        }
    }

    /// Stores verdicts every second, and drops those that have expired. Failures are reported by the store itself.
    pub async fn keep_saving(self: Arc<Self>) {
        let mut pruned = None::<Instant>;
        loop {
            sleep(Duration::from_secs(1)).await;
            let is_saved = self.save().await.is_ok();
            let is_due = pruned.is_none_or(|at| at.elapsed() >= PRUNE_EVERY)
                || *self.unpruned.lock().await >= PRUNE_AFTER;
            if is_due && is_saved && self.prune().await.is_ok() {
                (pruned, *self.unpruned.lock().await) = (Some(Instant::now()), 0);
            }
        }
    }
}
