//! The one service that every entrance calls: check, learn, retrain, and report.
//!
//! Scoring takes only a read lock on the model, and never waits for the store. Everything that
//! changes the model takes its turn on one mutex, and only after the store has the change.

mod allowance;
mod corrections;
mod correspondents;
mod folders;
mod follow;
mod indexing;
mod journal;
mod learn;
pub(crate) mod memory;
mod metrics;
mod problems;
mod retrain;
mod review;
mod search;
mod sorters;
mod sorting;
mod state;
mod status;
mod upkeep;
mod verdict;
mod versions;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

use anyhow::Result;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, broadcast};
use tracing::info;

pub use allowance::Allowance;
pub use follow::local_model;
pub use journal::Delivered;
pub use learn::{Learned, Teaching};
pub use metrics::Metrics;
pub use problems::{Part, Problem, Problems};
pub use retrain::Retrained;
pub use review::Case;
pub use search::{Listed, Results, Supported};
pub use sorting::{STAYS, folder_taught};
pub use state::{Daemon, StateDir, user_name};
pub use status::Status;
pub use verdict::{Rules, Verdict};

use crate::features::{self, Envelope, Key, Reading};
use crate::lessons::Time;
use crate::model::{self, Explanation, Learner, Owner, Score};
use crate::store::{self, Store};
use correspondents::Correspondents;

/// Spam verdicts beyond this many that wait for the store are not remembered.
const MAX_UNSAVED_VERDICTS: usize = 100_000;

/// The settings of the parts that the engine drives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Whose word is taken about a message's origin.
    pub trust: features::Settings,
    /// How the filter is trained.
    pub model: model::Settings,
    /// How much is kept.
    pub store: store::Settings,
    /// The admin's own rules.
    pub rules: Rules,
}

/// The way by which a message reached the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entrance {
    /// Rspamd's protocol over HTTP.
    Http,
    /// The milter.
    Milter,
    /// spamd's protocol.
    Spamd,
    /// The SMTP content filter.
    Smtp,
    /// `mailweir filter`.
    Pipe,
    /// A watched Maildir.
    Maildir,
    /// A watched IMAP account.
    Imap,
}

impl Entrance {
    /// Every entrance.
    pub const ALL: [Self; 7] =
        [Self::Http, Self::Milter, Self::Spamd, Self::Smtp, Self::Pipe, Self::Maildir, Self::Imap];

    /// Its name in logs and metrics.
    pub fn name(self) -> &'static str {
        ["http", "milter", "spamd", "smtp", "pipe", "maildir", "imap"][self as usize]
    }

    fn is_transit(self) -> bool {
        !matches!(self, Self::Maildir | Self::Imap)
    }
}

/// Something that the watcher of mailboxes has to act on.
#[derive(Clone, Debug)]
pub enum Event {
    /// This mailbox has a new correction to spam.
    Corrected(String),
    /// A retrain has taken in a large share of new lessons.
    Retrained,
    /// The lease on some mailbox has ended or changed hands.
    Vacancy,
    /// The console has asked for moves.
    Errands,
}

/// The filter, its store and its metrics.
pub struct Engine {
    /// The database.
    pub store: Store,
    /// The counters and gauges.
    pub metrics: Metrics,
    /// What is going wrong.
    pub problems: Problems,
    state: StateDir,
    /// It changes only when the store turns out to be another than the model's file was made for.
    key: RwLock<Key>,
    settings: RwLock<Arc<Settings>>,
    learner: RwLock<Learner>,
    /// Held by whoever changes the model or copies all of it, so that scoring never queues for long.
    teaching: tokio::sync::Mutex<()>,
    /// Held from the start of a retrain to its end, and by whatever deletes lessons.
    retraining: tokio::sync::Mutex<()>,
    /// The model has changed since it was written to its file.
    unsaved: AtomicBool,
    /// The model was loaded, and has no support vectors at hand yet.
    is_cold: AtomicBool,
    /// The live model holds erased lessons, or stands in for one that is lost.
    must_retrain: AtomicBool,
    /// This node holds the lease on retraining, or is a command, which needs none.
    is_trainer: AtomicBool,
    followed: Mutex<follow::Followed>,
    taught: Notify,
    save_soon: Notify,
    events: broadcast::Sender<Event>,
    correspondents: Correspondents,
    sorters: sorters::Sorters,
    unsaved_verdicts: Mutex<HashSet<i64>>,
    doubted: Mutex<Vec<corrections::Doubted>>,
    journal: journal::Journal,
    indexing: indexing::Indexing,
}

/// The time, in nanoseconds since 1970.
pub fn now_nanos() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as i64)
}

/// The time.
pub fn now() -> Time {
    now_nanos() / 1_000_000_000
}

impl Engine {
    /// Opens the store and the model in a state folder, which the caller has locked.
    ///
    /// It opens without the store too. Then it scores with the model's file, and all else fails with the
    /// reason until the store is back.
    pub async fn open(state: StateDir, settings: Settings) -> Result<Arc<Self>> {
        let (problems, mut followed) = (Problems::default(), follow::Followed::default());
        let local = local_model(&state, &settings.model).unwrap_or_else(|cause| {
            let cause = anyhow::anyhow!("{cause:#}; the store has what it takes to rebuild it");
            problems.note(Part::Model, Some(&cause));
            None
        });
        followed.live = local.as_ref().map(|&(_, live)| live);
        let blank = || Learner::untrained(Key::from_seed(0), settings.model.clone());
        let learner = local.map_or_else(blank, |(learner, _)| learner);
        let is_unsaved = state.mapped_model(&settings.model).is_ok_and(|model| model.is_none());
        state.prepare();
        let engine = Arc::new(Self {
            store: Store::new(state.store_place(&settings.store))?,
            metrics: Metrics::new()?,
            problems,
            state,
            key: RwLock::new(learner.model.summary.key),
            settings: RwLock::new(Arc::new(settings)),
            learner: RwLock::new(learner),
            teaching: Default::default(),
            retraining: Default::default(),
            unsaved: AtomicBool::new(is_unsaved),
            is_cold: AtomicBool::new(true),
            must_retrain: AtomicBool::new(false),
            is_trainer: AtomicBool::new(true),
            followed: Mutex::new(followed),
            taught: Notify::new(),
            save_soon: Notify::new(),
            events: broadcast::Sender::new(1024),
            correspondents: Correspondents::default(),
            unsaved_verdicts: Default::default(),
            doubted: Default::default(),
            journal: Default::default(),
            indexing: Default::default(),
            sorters: Default::default(),
        });
        if engine.reach().await.is_err() || engine.follow().await.is_err() {
            engine.correspondents.load_copy(&engine.state);
        } else if engine.must_retrain.load(Ordering::Relaxed) && !engine.store.is_shared() {
            // The failure is among the problems.
            let _ = engine.retrain().await;
        }
        Ok(engine)
    }

    /// Uses other settings from now on. The store stays where it is.
    pub fn configure(&self, settings: Settings) {
        self.learner.write().configure(settings.model.clone());
        self.unsaved.store(true, Ordering::Relaxed);
        *self.settings.write() = Arc::new(settings);
        self.doubt_sorters();
    }

    /// Events from now on.
    pub fn subscribe(&self) -> broadcast::Receiver<Event> {
        self.events.subscribe()
    }

    /// Notes that a mailbox with this name is watched.
    pub fn know_mailbox(&self, name: &str) {
        self.correspondents.know_mailbox(name);
    }

    /// The mailbox that mail for this address or name goes to: `Ana+shop@example.org` is
    /// `ana@example.org`, or `ana` if only a mailbox of that name is watched.
    pub fn mailbox_for(&self, recipient: &str) -> String {
        let (recipient, known) =
            (recipient.trim_matches(['<', '>', ' ']), self.correspondents.mailboxes.read());
        if known.contains(recipient) {
            return recipient.to_owned();
        }
        let address = recipient.to_lowercase();
        let Some((local, domain)) = address.rsplit_once('@') else { return address };
        let user = local.split('+').next().unwrap_or(local);
        let address = format!("{user}@{domain}");
        if known.contains(user) && !known.contains(&address) { user.to_owned() } else { address }
    }

    /// If this names no watched mailbox, the watched one whose name is most like it.
    pub fn nearest_mailbox(&self, name: &str) -> Option<String> {
        let (name, known) = (self.mailbox_for(name), self.correspondents.mailboxes.read());
        let others = known.iter().filter(|_| !known.contains(&name));
        others.min_by_key(|other| (strsim::osa_distance(other, &name), *other)).cloned()
    }

    /// The mailbox of a message with these recipients: none, unless there is exactly one.
    pub fn mailbox_among(&self, recipients: &[impl AsRef<str>]) -> String {
        if let [only] = recipients { self.mailbox_for(only.as_ref()) } else { String::new() }
    }

    fn key(&self) -> Key {
        *self.key.read()
    }

    fn owner(&self, mailbox: &str) -> Option<Owner> {
        (!mailbox.is_empty()).then(|| Owner::new(self.key(), mailbox))
    }

    /// Reads a message that reached a mailbox at a time. An empty name stands for no mailbox.
    pub fn read(&self, bytes: &[u8], envelope: &Envelope, mailbox: &str, arrived: Time) -> Reading {
        let trust = Arc::clone(&self.settings.read());
        let mut reading = trust.trust.read(bytes, envelope);
        self.recognise(&mut reading, mailbox, arrived);
        reading
    }

    /// Scores a message, and leaves no trace.
    pub fn score(&self, reading: &Reading, mailbox: &str) -> Verdict {
        let tokens = reading.tokens(self.key());
        let model = &self.learner.read().model;
        let score = model.score_tokens(&tokens, self.owner(mailbox));
        self.settings.read().rules.verdict(reading, score, model.is_ready())
    }

    /// Scores a message and says why.
    pub fn explain(&self, reading: &Reading, mailbox: &str) -> Explanation {
        let explanation = self.learner.read().model.explain(reading, self.owner(mailbox));
        self.settings.read().rules.explain(reading, explanation)
    }

    /// Gives the verdict on a message in transit. For ham it suggests one of the folders of `suggest_for`,
    /// which is empty for a client that may not learn their names.
    pub fn check(
        &self,
        bytes: &[u8],
        envelope: &Envelope,
        mailbox: &str,
        entrance: Entrance,
        suggest_for: &str,
    ) -> Verdict {
        let started = Instant::now();
        let reading = self.read(bytes, envelope, mailbox, now());
        let mut verdict = self.score(&reading, mailbox);
        if !verdict.score.is_spam() && !suggest_for.is_empty() {
            verdict.suggestion = self.suggest(&reading, suggest_for);
        }
        self.announce(&reading, mailbox, verdict.score, entrance, started);
        self.keep(&reading, mailbox, verdict.score, entrance, None);
        verdict
    }

    /// Logs and counts a verdict whose work began at `started`.
    pub fn announce(
        &self,
        reading: &Reading,
        mailbox: &str,
        score: Score,
        entrance: Entrance,
        started: Instant,
    ) {
        if score.is_spam() && entrance.is_transit() {
            let (alias, mut unsaved) = (reading.message.alias(), self.unsaved_verdicts.lock());
            if unsaved.len() < MAX_UNSAVED_VERDICTS {
                unsaved.insert(alias);
            }
        }
        self.metrics.count_verdict(entrance, score, started.elapsed());
        info!(class = %score.class().name(), score = score.rounded(), mailbox, entrance = %entrance.name(), message_id = reading.message.id(), "verdict");
    }

    /// Those of these aliases whose messages we called spam in transit.
    pub async fn tagged(&self, aliases: &[i64]) -> Result<HashSet<i64>> {
        let mut tagged: HashSet<i64> = {
            let unsaved = self.unsaved_verdicts.lock();
            aliases.iter().copied().filter(|alias| unsaved.contains(alias)).collect()
        };
        tagged.extend(self.store.tagged_among(aliases).await?);
        Ok(tagged)
    }

    /// Stores the verdicts and correspondents that wait. They stay in memory until the store has them.
    async fn save_transit(&self) -> Result<()> {
        self.correspondents.save(&self.store).await?;
        let aliases: Vec<i64> = self.unsaved_verdicts.lock().iter().copied().collect();
        if !aliases.is_empty() {
            self.store.put_tagged(&aliases, now()).await?;
            let mut unsaved = self.unsaved_verdicts.lock();
            aliases.iter().for_each(|alias| _ = unsaved.remove(alias));
        }
        Ok(())
    }

    /// Writes out what is only in memory, and closes the store.
    pub async fn close(&self) -> Result<()> {
        self.problems.note(Part::Search, self.close_index().err().as_ref());
        if !self.store.is_open() {
            return self.save_model().await;
        }
        self.close_journal().await;
        let saved = self.save_transit().await.and(self.save_model().await);
        self.store.close().await;
        saved.and_then(|()| self.state.mark_open(false))
    }
}
