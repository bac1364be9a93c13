//! Keeps one task running for each Maildir, as Maildirs come and go and settings change.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Mutex, Notify, Semaphore};
use tokio::task::{JoinHandle, block_in_place};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::discovery::{self, Found};
use super::disk::Maildir;
use super::events::{Events, Hints, Inbox};
use super::shelf::{MaildirShelf, cannot};
use super::worker::{Watch, Worker};
use crate::engine::{Engine, Event, now, now_nanos};
use crate::lessons::Time;
use crate::mailbox::tracker::Tracker;
use crate::mailbox::{Settings, Undone};
use crate::store::{Mailbox, MailboxId, Move};

/// Looking for new Maildirs takes at most one part in this many of the time,
const DISCOVERY_SHARE: u32 = 300;
/// and happens at most this often.
const DISCOVERY_GAP: Duration = Duration::from_secs(1);

/// What all mailboxes' tasks share.
pub(super) struct Shared {
    pub engine: Arc<Engine>,
    pub events: Events,
    /// First scans queue apart, so that a large server's do not hold up anything else.
    pub first_scans: Semaphore,
    pub short_turns: Semaphore,
    pub mailboxes: AtomicUsize,
    /// How many messages scans have been through.
    pub scanned: AtomicUsize,
    pub warn_of_polling: Once,
    /// A task has been started.
    started: Notify,
}

struct Task {
    maildir: Maildir,
    id: MailboxId,
    name: String,
    inbox: Arc<Inbox>,
    stop: CancellationToken,
    done: JoinHandle<()>,
}

struct Tasks {
    settings: Arc<Settings>,
    running: HashMap<PathBuf, Task>,
    /// When the last search for Maildirs began, in nanoseconds.
    looked_at: Option<i64>,
}

/// Watches the Maildirs that its settings name.
pub struct Watcher {
    shared: Arc<Shared>,
    tasks: Mutex<Tasks>,
}

impl Watcher {
    /// Says whether the paths that these settings name can be watched.
    pub fn check(settings: &Settings) -> Result<()> {
        let Found { maildirs, faults, troubles } = discovery::find(&settings.maildirs);
        if maildirs.is_empty()
            && faults.is_empty()
            && troubles.is_empty()
            && !settings.maildirs.is_empty()
        {
            warn!(
                "no Maildir matches {} yet; any that is made later will be watched",
                settings.maildirs.join(" or ")
            );
        }
        faults.into_iter().next().map_or(Ok(()), Err)
    }

    /// Starts watching. Mail that is delivered after this returns is new mail.
    pub async fn start(engine: Arc<Engine>, settings: Settings) -> Result<Arc<Self>> {
        let shared = Shared {
            events: Events::new(engine.metrics.overflows.clone()),
            engine,
            first_scans: Semaphore::new(2),
            short_turns: Semaphore::new(3),
            mailboxes: AtomicUsize::new(0),
            scanned: AtomicUsize::new(0),
            warn_of_polling: Once::new(),
            started: Notify::new(),
        };
        let tasks =
            Tasks { settings: Arc::new(settings), running: HashMap::new(), looked_at: None };
        let watcher = Self { shared: Arc::new(shared), tasks: Mutex::new(tasks) };
        watcher.discover(&mut *watcher.tasks.lock().await).await?;
        Ok(Arc::new(watcher))
    }

    /// Uses other settings from now on.
    pub async fn configure(&self, settings: Settings) -> Result<()> {
        let tasks = &mut *self.tasks.lock().await;
        if *tasks.settings != settings {
            self.stop_where(tasks, |_| true).await;
            (tasks.settings, tasks.looked_at) = (Arc::new(settings), None);
        }
        self.discover(tasks).await.map(drop)
    }

    /// Does some work while a mailbox, or every mailbox, is left alone. What happens in it meanwhile
    /// is seen afterwards.
    pub async fn paused<T, F>(
        &self,
        mailbox: Option<&str>,
        work: impl FnOnce(Arc<Settings>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let tasks = &mut *self.tasks.lock().await;
        self.stop_where(tasks, |task| mailbox.is_none_or(|name| task.name == name)).await;
        let outcome = work(Arc::clone(&tasks.settings)).await;
        tasks.looked_at = None;
        self.discover(tasks).await.and(outcome)
    }

    async fn stop_where(&self, tasks: &mut Tasks, is_it: impl Fn(&Task) -> bool) {
        let stopping: Vec<_> =
            tasks.running.extract_if(|_, task| is_it(task)).map(|(_, task)| task).collect();
        stopping.iter().for_each(|task| task.stop.cancel());
        for task in stopping {
            self.shared.events.route(&task.maildir.path, None);
            let _ = task.done.await;
        }
    }

    /// Starts and stops tasks to match the Maildirs that exist. Returns how long finding them took.
    async fn discover(&self, tasks: &mut Tasks) -> Result<Duration> {
        let (engine, started, looking_at) = (&self.shared.engine, Instant::now(), now_nanos());
        let Found { mut maildirs, faults, troubles } =
            block_in_place(|| discovery::find(&tasks.settings.maildirs));
        let took = started.elapsed();
        engine.note_problem("maildirs", faults.first().or(troubles.first()));
        let current: HashMap<&Path, &Maildir> =
            maildirs.iter().map(|maildir| (maildir.path.as_path(), maildir)).collect();
        self.stop_where(tasks, |task| {
            task.done.is_finished()
                || current.get(task.maildir.path.as_path()) != Some(&&task.maildir)
        })
        .await;
        self.shared.mailboxes.store(maildirs.len(), Ordering::Relaxed);
        maildirs.retain(|maildir| !tasks.running.contains_key(&maildir.path));
        if !maildirs.is_empty() {
            // A Maildir is made in several steps, and the last search may have met it half made.
            let since = tasks.looked_at.map(|at| at - DISCOVERY_GAP.as_nanos() as i64);
            for (mailbox, maildir) in
                discovery::register(engine, &maildirs, since).await?.into_iter().zip(maildirs)
            {
                tasks
                    .running
                    .insert(maildir.path.clone(), self.spawn(maildir, mailbox, &tasks.settings));
            }
            info!(mailboxes = tasks.running.len(), "watching");
        }
        tasks.looked_at = Some(looking_at);
        Ok(took)
    }

    fn spawn(&self, maildir: Maildir, mailbox: Mailbox, settings: &Arc<Settings>) -> Task {
        let (inbox, stop, id, name) =
            (Arc::<Inbox>::default(), CancellationToken::new(), mailbox.id, mailbox.name.clone());
        self.shared.events.route(&maildir.path, Some(Arc::clone(&inbox)));
        let worker = Worker::new(
            Tracker::new(Arc::clone(&self.shared.engine), Arc::clone(settings), mailbox),
            MaildirShelf::new(maildir.clone()),
        );
        self.shared.engine.metrics.mailboxes.with_label_values(&["scanning"]).inc();
        self.shared.started.notify_one();
        let done = tokio::spawn(Watch::run(
            worker,
            Arc::clone(&self.shared),
            Arc::clone(&inbox),
            stop.clone(),
        ));
        Task { maildir, id, name, inbox, stop, done }
    }

    async fn hint(&self, is_it: impl Fn(&Task) -> bool, change: impl Fn(&mut Hints)) {
        self.tasks
            .lock()
            .await
            .running
            .values()
            .filter(|task| is_it(task))
            .for_each(|task| task.inbox.hint(&change));
    }

    /// Looks after the mailboxes until it is stopped, and then waits for their tasks to end.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        let discover = async {
            let mut gap = DISCOVERY_GAP;
            while stop.run_until_cancelled(sleep(gap)).await.is_some() {
                let took = self.discover(&mut *self.tasks.lock().await).await;
                self.shared.engine.note_problem("discovery", took.as_ref().err());
                gap = DISCOVERY_GAP.max(took.unwrap_or_default() * DISCOVERY_SHARE);
            }
        };
        let others =
            async { tokio::join!(self.relay_events(), self.announce_due(), self.show_progress()) };
        tokio::join!(discover, stop.run_until_cancelled(others));
        self.stop_where(&mut *self.tasks.lock().await, |_| true).await;
    }

    async fn relay_events(&self) {
        let mut events = self.shared.engine.subscribe();
        loop {
            match events.recv().await {
                Ok(Event::Corrected(mailbox)) => {
                    self.hint(|task| task.name == mailbox, |hints| hints.rescore = true).await
                }
                Ok(Event::Retrained) | Err(RecvError::Lagged(_)) => {
                    self.hint(|_| true, |hints| hints.rescore = true).await
                }
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn announce_due(&self) {
        loop {
            if let Ok(due) = self.shared.engine.store.mailboxes_due(now()).await {
                self.hint(|task| due.contains(&task.id), |hints| hints.due = true).await;
            }
            sleep(Duration::from_secs(60)).await;
        }
    }

    async fn show_progress(&self) {
        let Shared { engine, started, mailboxes, scanned, .. } = &*self.shared;
        let scanning = engine.metrics.mailboxes.with_label_values(&["scanning"]);
        loop {
            started.notified().await;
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

/// Takes back the moves to Junk made since a time, in one mailbox or in all. No task may be watching them.
///
/// A mailbox in which that fails does not stop the others; the first failure is returned beside them.
pub async fn undo(
    engine: &Arc<Engine>,
    settings: Arc<Settings>,
    mailbox: Option<&str>,
    since: Time,
) -> Result<(Vec<Undone>, Option<anyhow::Error>)> {
    let mut moves: BTreeMap<MailboxId, Vec<Move>> = BTreeMap::new();
    engine
        .store
        .moves(since)
        .await?
        .into_iter()
        .for_each(|(id, made)| moves.entry(id).or_default().push(made));
    let mut mailboxes = engine.store.mailboxes().await?;
    mailboxes.retain(|stored| mailbox.is_none_or(|name| stored.name == name));
    if let Some(name) = mailbox.filter(|_| mailboxes.is_empty()) {
        anyhow::bail!("no mailbox is named {name:?}; `mailweir status` lists the mailboxes");
    }
    let (mut undone, mut failure, mut shelves) = (Vec::new(), None, Vec::new());
    for (moves, stored) in
        mailboxes.into_iter().filter_map(|stored| Some((moves.remove(&stored.id)?, stored)))
    {
        let in_mailbox = async {
            let path = PathBuf::from(&stored.location);
            let maildir = Maildir::at(&path).map_err(|cause| cannot("read", &path, &cause))?;
            let shelf = MaildirShelf::new(
                maildir.with_context(|| format!("the Maildir {} is gone", path.display()))?,
            );
            let mut worker =
                Worker::new(Tracker::new(Arc::clone(engine), Arc::clone(&settings), stored), shelf);
            worker.load_folders().await?;
            worker.find_folders().await?;
            let outcome = worker.tracker.undo(&mut worker.shelf, moves).await;
            shelves.push(worker.shelf);
            outcome
        };
        match in_mailbox.await {
            Ok(more) => undone.extend(more),
            Err(cause) => _ = failure.get_or_insert(cause),
        }
    }
    for mut shelf in shelves {
        shelf.settle().await;
    }
    Ok((undone, failure))
}
