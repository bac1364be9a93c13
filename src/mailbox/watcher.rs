//! Keeps one task running for each mailbox whose lease this node holds, as Maildirs and nodes come and
//! go and settings change.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Mutex, Notify};
use tokio::task::{JoinHandle, block_in_place};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::hints::{HintQueue, Hints};
use super::maildir::{self, Found};
use super::register::{Source, register};
use super::renames::find_renames;
use super::services::Services;
use super::shared::Shared;
use super::status::{State, StatusReporter};
use super::tracker::Tracker;
use super::{Settings, imap};
use crate::engine::{Engine, Event, Part, now_nanos};
use crate::store::{Location, Mailbox, MailboxId};

/// Looking for new Maildirs takes at most one part in this many of the time,
const DISCOVERY_SHARE: u32 = 300;
/// and happens at most this often.
const DISCOVERY_GAP: Duration = Duration::from_secs(1);

/// Starting waits at most this long for a shared store, so that scoring can begin without it.
const START_TIMEOUT: Duration = Duration::from_secs(3);

struct Task {
    source: Source,
    id: MailboxId,
    name: String,
    queue: Arc<HintQueue>,
    stop: CancellationToken,
    done: JoinHandle<()>,
}

struct Tasks {
    settings: Arc<Settings>,
    running: HashMap<Location, Task>,
    /// The locations of the mailboxes that other nodes watch.
    standby: HashSet<Location>,
    /// The leases in the store may differ from the running tasks.
    must_check_leases: bool,
    /// A Maildir has gone since renames were last looked for.
    may_have_renames: bool,
    /// When the last search for Maildirs began, in nanoseconds.
    looked_at: Option<i64>,
}

/// Watches the mailboxes that its settings name.
pub struct Watcher {
    shared: Arc<Shared>,
    tasks: Mutex<Tasks>,
    events: Mutex<Receiver<Event>>,
    /// A task has been started.
    started: Notify,
    /// A lease has ended or changed hands.
    lease_changed: Notify,
}

impl Watcher {
    /// Starts watching. Mail that is delivered after this returns is new mail.
    pub async fn start(engine: Arc<Engine>, settings: Settings) -> Arc<Self> {
        let tasks = Tasks {
            settings: Arc::new(settings),
            running: HashMap::new(),
            standby: HashSet::new(),
            must_check_leases: false,
            may_have_renames: true,
            looked_at: None,
        };
        let services = Services::new(&engine);
        let watcher = Self {
            events: Mutex::new(services.subscribe()),
            shared: Arc::new(Shared::new(services)),
            tasks: Mutex::new(tasks),
            started: Notify::new(),
            lease_changed: Notify::new(),
        };
        let watcher = Arc::new(watcher);
        let limit = watcher.shared.services.list.timeout(START_TIMEOUT);
        let first = Arc::clone(&watcher);
        let _ = timeout(
            limit,
            tokio::spawn(async move { first.discover(&mut *first.tasks.lock().await).await }),
        )
        .await;
        watcher
    }

    /// Uses other settings from now on.
    pub async fn configure(&self, settings: Settings) {
        let tasks = &mut *self.tasks.lock().await;
        if *tasks.settings != settings {
            self.stop_where(tasks, |_| true).await;
            (tasks.settings, tasks.looked_at) = (Arc::new(settings), None);
        }
        // A failed account is tried again at once, since its password may have been corrected.
        let problems = self.shared.services.problems().list();
        let has_failed = |task: &Task| {
            problems.iter().any(|problem| problem.part == Part::Mailbox(task.name.clone()))
        };
        self.stop_where(tasks, has_failed).await;
        self.discover(tasks).await;
    }

    /// The settings in use.
    pub async fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.tasks.lock().await.settings)
    }

    /// Does some work while these mailboxes are left alone. What happens in them meanwhile
    /// is seen afterwards.
    pub async fn paused<T, F>(
        &self,
        mailboxes: &[String],
        work: impl FnOnce(Arc<Settings>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let tasks = &mut *self.tasks.lock().await;
        let names: HashSet<_> = mailboxes.iter().collect();
        self.stop_where(tasks, |task| names.contains(&task.name)).await;
        let outcome = work(Arc::clone(&tasks.settings)).await;
        (tasks.looked_at, tasks.must_check_leases) = (None, true);
        self.discover(tasks).await;
        outcome
    }

    async fn stop_where(&self, tasks: &mut Tasks, is_chosen: impl Fn(&Task) -> bool) {
        let stopping: Vec<_> =
            tasks.running.extract_if(|_, task| is_chosen(task)).map(|(_, task)| task).collect();
        tasks.must_check_leases |= !stopping.is_empty();
        stopping.iter().for_each(|task| task.stop.cancel());
        for task in stopping {
            let _ = task.done.await;
        }
    }

    /// Starts and stops tasks to match the Maildirs that exist. Returns how long finding them took.
    async fn discover(&self, tasks: &mut Tasks) -> Duration {
        let (services, started, looking_at) = (&self.shared.services, Instant::now(), now_nanos());
        let Found { maildirs, faults, troubles } =
            block_in_place(|| maildir::find(&tasks.settings.maildirs));
        let took = started.elapsed();
        let accounts =
            tasks.settings.imap.iter().map(|account| Source::Imap(Box::new(account.clone())));
        let sources: Vec<_> = maildirs.into_iter().map(Source::Maildir).chain(accounts).collect();
        let current: HashMap<Location, &Source> =
            sources.iter().map(|source| (source.location(), source)).collect();
        let watched = tasks.running.len();
        self.stop_where(tasks, |task| {
            task.done.is_finished() || current.get(&task.source.location()) != Some(&&task.source)
        })
        .await;
        tasks.may_have_renames |= tasks.running.len() < watched;
        self.shared.mailboxes.store(sources.len(), Ordering::Relaxed);
        tasks.standby.retain(|location| current.contains_key(location));
        let outcome = self.start_tasks(tasks, sources).await;
        let standby = State::Standby.gauge(services);
        standby.set(tasks.standby.len() as i64);
        match outcome {
            Ok(()) => tasks.looked_at = Some(looking_at),
            Err(_) => tasks.must_check_leases = true,
        }
        let failure = outcome.err().filter(|_| services.list.is_healthy());
        services
            .problems()
            .note(Part::Maildirs, faults.first().or(troubles.first()).or(failure.as_ref()));
        took
    }

    /// Starts a task for each source that no node watches, and stops those whose lease is lost.
    async fn start_tasks(&self, tasks: &mut Tasks, mut sources: Vec<Source>) -> Result<()> {
        let services = &self.shared.services;
        let running = |tasks: &Tasks| tasks.running.values().map(|task| task.id).collect();
        if tasks.must_check_leases {
            let held = services.list.hold(&running(tasks), &HashSet::new()).await?;
            self.stop_where(tasks, |task| !held.contains(&task.id)).await;
            (tasks.standby, tasks.must_check_leases) = (HashSet::new(), false);
        }
        let is_new = |tasks: &Tasks, source: &Source| {
            let location = source.location();
            !tasks.running.contains_key(&location) && !tasks.standby.contains(&location)
        };
        if tasks.may_have_renames || sources.iter().any(|source| is_new(tasks, source)) {
            self.follow_renames(tasks, &sources).await?;
        }
        sources.retain(|source| is_new(tasks, source));
        if sources.is_empty() {
            return Ok(());
        }
        // A Maildir is made in several steps, and the last search may have met it half made.
        let since = tasks.looked_at.map(|at| at - DISCOVERY_GAP.as_nanos() as i64);
        let mailboxes = register(services, &sources, &tasks.settings.imap, since).await?;
        let ids = mailboxes.iter().map(|mailbox| mailbox.id);
        let wanted: HashSet<_> = ids.filter(|&id| !self.shared.is_offered(id)).collect();
        tasks.must_check_leases = wanted.len() < mailboxes.len();
        let held = services.list.hold(&running(tasks), &wanted).await?;
        let before = tasks.running.len();
        for (mut mailbox, source) in mailboxes.into_iter().zip(sources) {
            let location = source.location();
            if !held.contains(&mailbox.id) {
                tasks.standby.insert(location);
                continue;
            }
            if mailbox.location != location {
                mailbox.location = location.clone();
                services.list.put_mailbox(&mailbox).await?;
            }
            tasks.running.insert(location, self.spawn(source, mailbox, &tasks.settings));
        }
        if tasks.running.len() > before || tasks.looked_at.is_none() {
            self.started.notify_one();
            info!(mailboxes = tasks.running.len(), standby = tasks.standby.len(), "watching");
        }
        Ok(())
    }

    /// Gives the mailboxes that have moved their new names, before any is taken for a new one.
    async fn follow_renames(&self, tasks: &mut Tasks, sources: &[Source]) -> Result<()> {
        let services = &self.shared.services;
        let is_watched = |location: &Location| tasks.running.contains_key(location);
        let maildirs = sources.iter().filter_map(|source| match source {
            Source::Maildir(maildir)
                if tasks.may_have_renames || !is_watched(&source.location()) =>
            {
                Some(maildir)
            }
            _ => None,
        });
        let maildirs: Vec<_> = maildirs.collect();
        for rename in find_renames(services, &maildirs, is_watched).await? {
            // That node follows the rename itself, or gives the mailbox up.
            if services.list.records(rename.mailbox.id).is_watched_elsewhere().await? {
                tasks.standby.insert(rename.location);
                continue;
            }
            self.stop_where(tasks, |task| {
                task.id == rename.mailbox.id || task.source.location() == rename.location
            })
            .await;
            rename.apply(services).await?;
        }
        tasks.may_have_renames = false;
        Ok(())
    }

    fn spawn(&self, source: Source, mailbox: Mailbox, settings: &Arc<Settings>) -> Task {
        let (queue, stop, id, name) = (
            Arc::<HintQueue>::default(),
            CancellationToken::new(),
            mailbox.id,
            mailbox.name.clone(),
        );
        let (tracker, shared) = (
            Tracker::new(&self.shared.services, Arc::clone(settings), mailbox),
            Arc::clone(&self.shared),
        );
        let status = StatusReporter::new(&shared.services, &tracker.mailbox.name);
        let done = match source.clone() {
            Source::Maildir(found) => tokio::spawn(maildir::watch(
                found,
                tracker,
                status,
                shared,
                queue.clone(),
                stop.clone(),
            )),
            Source::Imap(account) => tokio::spawn(imap::watch(
                *account,
                tracker,
                status,
                shared,
                queue.clone(),
                stop.clone(),
            )),
        };
        Task { source, id, name, queue, stop, done }
    }

    async fn hint(&self, is_chosen: impl Fn(&Task) -> bool, change: impl Fn(&mut Hints)) {
        self.tasks
            .lock()
            .await
            .running
            .values()
            .filter(|task| is_chosen(task))
            .for_each(|task| task.queue.hint(&change));
    }

    /// Looks after the mailboxes until it is stopped, and then waits for their tasks to end.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        let discover = async {
            let mut gap = DISCOVERY_GAP;
            let next_turn =
                |gap| stop.run_until_cancelled(timeout(gap, self.lease_changed.notified()));
            while let Some(waited) = next_turn(gap).await {
                let tasks = &mut *self.tasks.lock().await;
                tasks.must_check_leases |= waited.is_ok();
                gap = DISCOVERY_GAP.max(self.discover(tasks).await * DISCOVERY_SHARE);
            }
        };
        let others =
            async { tokio::join!(self.relay_events(), self.announce_due(), self.show_progress()) };
        tokio::join!(discover, stop.run_until_cancelled(others));
        self.stop_where(&mut *self.tasks.lock().await, |_| true).await;
    }

    async fn relay_events(&self) {
        let mut events = self.events.lock().await;
        loop {
            match events.recv().await {
                Ok(Event::Corrected(mailbox, digests)) => {
                    self.hint(|task| task.name == *mailbox, |hints| hints.add_corrections(&digests))
                        .await
                }
                Ok(Event::PendingMoves) => self.announce_pending_moves().await,
                Ok(Event::Vacancy) => self.lease_changed.notify_one(),
                Ok(Event::Retrained) => self.hint(|_| true, |hints| hints.rescore = true).await,
                Err(RecvError::Lagged(_)) => {
                    self.lease_changed.notify_one();
                    self.hint(|_| true, |hints| hints.rescore = true).await
                }
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn announce_pending_moves(&self) {
        if let Ok(waiting) = self.shared.services.list.mailboxes_with_pending_moves().await {
            self.hint(|task| waiting.contains(&task.name), |hints| hints.pending_moves = true)
                .await;
        }
    }

    async fn announce_due(&self) {
        loop {
            self.announce_pending_moves().await;
            let services = &self.shared.services;
            if let Ok(due) = services.list.mailboxes_due(services.steady_now()).await {
                self.hint(|task| due.contains(&task.id), |hints| hints.due = true).await;
            }
            sleep(Duration::from_secs(10)).await;
        }
    }

    async fn show_progress(&self) {
        let Shared { services, mailboxes, scanned, .. } = &*self.shared;
        let scanning = State::Scanning.gauge(services);
        loop {
            self.started.notified().await;
            for tenths in 1.. {
                let (left, messages) = (scanning.get(), scanned.load(Ordering::Relaxed));
                let mailboxes = mailboxes.load(Ordering::Relaxed) as i64;
                if left == 0 {
                    info!(mailboxes, messages, "scan complete");
                    break;
                } else if tenths % 50 == 0 {
                    info!(done = mailboxes - left, mailboxes, messages, "scanning");
                }
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
