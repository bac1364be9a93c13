//! Keeps one task running for each mailbox, as Maildirs come and go and settings change.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Mutex, Notify};
use tokio::task::{JoinHandle, block_in_place};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::maildir::{self, Found};
use super::register::{Source, register};
use super::task::{Hints, Inbox, Presence, Shared};
use super::tracker::Tracker;
use super::{Settings, imap};
use crate::engine::{Engine, Event, now, now_nanos};
use crate::store::{Mailbox, MailboxId};

/// Looking for new Maildirs takes at most one part in this many of the time,
const DISCOVERY_SHARE: u32 = 300;
/// and happens at most this often.
const DISCOVERY_GAP: Duration = Duration::from_secs(1);

struct Task {
    source: Source,
    id: MailboxId,
    name: String,
    inbox: Arc<Inbox>,
    stop: CancellationToken,
    done: JoinHandle<()>,
}

struct Tasks {
    settings: Arc<Settings>,
    running: HashMap<String, Task>,
    /// When the last search for Maildirs began, in nanoseconds.
    looked_at: Option<i64>,
}

/// Watches the mailboxes that its settings name.
pub struct Watcher {
    shared: Arc<Shared>,
    tasks: Mutex<Tasks>,
    /// A task has been started.
    started: Notify,
}

impl Watcher {
    /// Says whether these settings can be used.
    pub fn check(settings: &Settings) -> Result<()> {
        let Found { maildirs, faults, troubles } = maildir::find(&settings.maildirs);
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
        for (index, account) in settings.imap.iter().enumerate() {
            account.check()?;
            let is_repeated = settings.imap[..index]
                .iter()
                .any(|earlier| earlier.location() == account.location());
            anyhow::ensure!(
                !is_repeated,
                "the IMAP account {} is listed twice",
                account.location()
            );
        }
        faults.into_iter().next().map_or(Ok(()), Err)
    }

    /// Starts watching. Mail that is delivered after this returns is new mail.
    pub async fn start(engine: Arc<Engine>, settings: Settings) -> Result<Arc<Self>> {
        let tasks =
            Tasks { settings: Arc::new(settings), running: HashMap::new(), looked_at: None };
        let watcher = Self {
            shared: Arc::new(Shared::new(engine)),
            tasks: Mutex::new(tasks),
            started: Notify::new(),
        };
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
            let _ = task.done.await;
        }
    }

    /// Starts and stops tasks to match the Maildirs that exist. Returns how long finding them took.
    async fn discover(&self, tasks: &mut Tasks) -> Result<Duration> {
        let (engine, started, looking_at) = (&self.shared.engine, Instant::now(), now_nanos());
        let Found { maildirs, faults, troubles } =
            block_in_place(|| maildir::find(&tasks.settings.maildirs));
        let took = started.elapsed();
        engine.note_problem("maildirs", faults.first().or(troubles.first()));
        let accounts =
            tasks.settings.imap.iter().map(|account| Source::Imap(Box::new(account.clone())));
        let mut sources: Vec<_> =
            maildirs.into_iter().map(Source::Maildir).chain(accounts).collect();
        let current: HashMap<String, &Source> =
            sources.iter().map(|source| (source.location(), source)).collect();
        self.stop_where(tasks, |task| {
            task.done.is_finished() || current.get(&task.source.location()) != Some(&&task.source)
        })
        .await;
        self.shared.mailboxes.store(sources.len(), Ordering::Relaxed);
        sources.retain(|source| !tasks.running.contains_key(&source.location()));
        if !sources.is_empty() {
            // A Maildir is made in several steps, and the last search may have met it half made.
            let since = tasks.looked_at.map(|at| at - DISCOVERY_GAP.as_nanos() as i64);
            for (mailbox, source) in
                register(engine, &sources, since).await?.into_iter().zip(sources)
            {
                tasks
                    .running
                    .insert(source.location(), self.spawn(source, mailbox, &tasks.settings));
            }
            self.started.notify_one();
            info!(mailboxes = tasks.running.len(), "watching");
        }
        tasks.looked_at = Some(looking_at);
        Ok(took)
    }

    fn spawn(&self, source: Source, mailbox: Mailbox, settings: &Arc<Settings>) -> Task {
        let (inbox, stop, id, name) =
            (Arc::<Inbox>::default(), CancellationToken::new(), mailbox.id, mailbox.name.clone());
        let (tracker, shared) = (
            Tracker::new(Arc::clone(&self.shared.engine), Arc::clone(settings), mailbox),
            Arc::clone(&self.shared),
        );
        let presence = Presence::new(&tracker);
        let done = match source.clone() {
            Source::Maildir(found) => tokio::spawn(maildir::watch(
                found,
                tracker,
                presence,
                shared,
                inbox.clone(),
                stop.clone(),
            )),
            Source::Imap(account) => tokio::spawn(imap::watch(
                *account,
                tracker,
                presence,
                shared,
                inbox.clone(),
                stop.clone(),
            )),
        };
        Task { source, id, name, inbox, stop, done }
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
        let Shared { engine, mailboxes, scanned, .. } = &*self.shared;
        let scanning = engine.metrics.mailboxes.with_label_values(&["scanning"]);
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
