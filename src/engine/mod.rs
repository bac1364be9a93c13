//! The one service that every entrance calls: check, learn, retrain, and report.
//!
//! Scoring takes only a read lock on the model, and never waits for the store. Everything that
//! changes the model takes its turn on one mutex, and only after the store has the change.

mod addresses;
mod check;
mod clock;
mod corrections;
mod correspondents;
mod decision;
mod decisions;
mod folders;
mod follow;
mod indexing;
mod journal;
mod learn;
mod marks;
pub(crate) mod memory;
mod metrics;
mod near_copies;
mod owners;
mod pipeline;
mod privacy;
mod problems;
mod rate_limiter;
mod readers;
mod renames;
mod request;
mod rescoring;
mod retrain;
mod review;
mod rules;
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
use std::time::SystemTime;

use anyhow::Result;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, broadcast};

pub use addresses::Site;
pub use decision::{Action, Decision, HeaderChanges};
pub use decisions::Choice;
pub use follow::local_model;
pub use journal::Delivered;
pub use learn::{Learned, Teaching};
pub use marks::Mark;
pub use metrics::{DROPPED_LOG_LINES, Metrics};
pub use pipeline::NotAllowed;
pub use problems::{Part, Problem, Problems};
pub use rate_limiter::RateLimiter;
pub use request::{Addressing, Asker, Entrance, Purpose, RawMessage, Recipient, Request};
pub use retrain::Retrained;
pub use review::Case;
pub use rules::Rules;
pub use search::{Listed, Results, Supported};
pub use sorting::{STAYS, folder_taught};
pub use state::{Daemon, StateDir, user_name};
pub use status::Status;
pub use verdict::Verdict;

use crate::features::{self, Key};
use crate::lessons::Time;
use crate::message::Digest;
use crate::model::{self, OnlineModel, Owner};
use crate::store::{self, Store};
use correspondents::Correspondents;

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
    /// The site's own domains.
    pub site: Site,
    /// Decide and log, but change no mail and tell the mail server nothing.
    pub dry_run: bool,
}

/// Something that the watcher of mailboxes has to act on.
#[derive(Clone, Debug)]
pub enum Event {
    /// This mailbox has new corrections to spam, on these messages.
    Corrected(String, Vec<Digest>),
    /// A retrain has taken in a large share of new lessons.
    Retrained,
    /// The lease on some mailbox has ended or changed hands.
    Vacancy,
    /// The console has asked for moves.
    PendingMoves,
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
    learner: RwLock<OnlineModel>,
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
    unsaved_marks: Mutex<HashSet<i64>>,
    doubted: Mutex<Vec<corrections::Doubted>>,
    clock: clock::Clock,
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
        let blank = || OnlineModel::untrained(Key::from_seed(0), settings.model.clone());
        let learner = local.map_or_else(blank, |(learner, _)| learner);
        let is_unsaved = state.mapped_model(&settings.model).is_ok_and(|model| model.is_none());
        state.prepare();
        let engine = Arc::new(Self {
            store: Store::new(state.database(&settings.store))?,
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
            unsaved_marks: Default::default(),
            doubted: Default::default(),
            clock: Default::default(),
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

    /// Notes where a watched mailbox is, which says who owns it.
    pub fn locate_mailbox(&self, name: &str, location: &str) {
        self.correspondents.owners.locate(name, location);
    }

    /// Whether the daemon was started with `--dry-run`.
    pub fn is_dry_run(&self) -> bool {
        self.settings.read().dry_run
    }

    fn key(&self) -> Key {
        *self.key.read()
    }

    fn owner(&self, mailbox: &str) -> Option<Owner> {
        (!mailbox.is_empty()).then(|| Owner::new(self.key(), &self.hashed_name(mailbox)))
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
