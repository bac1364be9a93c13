//! Keeps the folder sorters of the mailboxes open, and says when one has to be brought up to date.
//!
//! A sorter is a file in the state folder that each node makes from the store. A suggestion maps that
//! file and never waits for the store. On a large site, a mailbox that has not opted in has no sorter
//! until a suggestion is first asked for.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;
use tracing::warn;

use super::builder::{STAYS, SorterBuilder};
use crate::engine::directory::addresses::Directory;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::engine::node::state::StateDir;
use crate::features::ParsedMessage;
use crate::message::Digest;
use crate::model::sorter::{FolderSorter, Suggestion};
use crate::store::Store;

/// This many sorters stay mapped. A site with no more mailboxes has all its sorters made in advance.
const MAX_OPEN: usize = 256;
/// A sorter that is in use is compared with a shared store this often, since other nodes change that.
const RECHECK: Duration = Duration::from_secs(60);
/// In the background, refreshing takes at most 1/DUTY of one core's time.
const DUTY: u32 = 4;

/// What is known of one mailbox's sorter.
#[derive(Default)]
struct Entry {
    /// When it was last compared with the store, unless the mailbox has changed since.
    checked: Option<Instant>,
    /// The mailbox is known to have no sorter.
    is_lacking: bool,
    /// Someone has asked for it.
    is_used: bool,
}

#[derive(Default)]
struct Register {
    entries: HashMap<String, Entry>,
    /// The mapped sorters, and when each was last used.
    open: HashMap<String, (Arc<FolderSorter>, Instant)>,
    /// The mailboxes to refresh in the background.
    queue: BTreeSet<String>,
}

impl Register {
    fn hold(&mut self, mailbox: &str, sorter: Option<Arc<FolderSorter>>) {
        self.entries.entry(mailbox.to_owned()).or_default().is_lacking = sorter.is_none();
        match sorter {
            Some(sorter) => self.open.insert(mailbox.to_owned(), (sorter, Instant::now())),
            None => self.open.remove(mailbox),
        };
        if self.open.len() > MAX_OPEN {
            let oldest = self.open.values().map(|&(_, used)| used).min();
            self.open.retain(|_, &mut (_, used)| Some(used) != oldest);
        }
    }
}

/// The sorters of all mailboxes.
pub struct Sorters {
    store: Store,
    state: StateDir,
    key: HashKey,
    directory: Arc<Directory>,
    register: Mutex<Register>,
    /// Notified when a mailbox joins the queue.
    queued: Notify,
    /// One sorter is built at a time, which bounds memory.
    builder: tokio::sync::Mutex<SorterBuilder>,
    /// How often the sorters of erased mailboxes have been deleted.
    sweeps: AtomicU64,
}

impl Sorters {
    pub fn new(node: &Node, directory: &Arc<Directory>) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            state: node.state.clone(),
            key: node.key.clone(),
            directory: Arc::clone(directory),
            register: Default::default(),
            queued: Default::default(),
            sweeps: Default::default(),
            builder: SorterBuilder::new(node).into(),
        })
    }

    fn enqueue(&self, register: &mut Register, mailbox: &str) {
        register.queue.insert(mailbox.to_owned());
        self.queued.notify_one();
    }

    /// Takes these messages out of what a mailbox's sorter learns from.
    pub async fn withdraw_filings(&self, mailbox: &str, digests: &[Digest]) -> Result<()> {
        self.store.withdraw_filings(mailbox, digests).await?;
        self.note_refiled(mailbox);
        Ok(())
    }

    fn is_current(&self, entry: &Entry) -> bool {
        entry.checked.is_some_and(|at| !self.store.is_shared() || at.elapsed() < RECHECK)
    }

    /// The folder that a message should be moved to, if the mailbox's sorter is sure of one.
    pub fn sure_folder(&self, parsed: &ParsedMessage, mailbox: &str) -> Option<Suggestion> {
        let suggestion = self.sorter(mailbox)?.suggest(parsed)?;
        (suggestion.folder_sure && suggestion.id != STAYS).then_some(suggestion)
    }

    fn sorter(&self, mailbox: &str) -> Option<Arc<FolderSorter>> {
        if !self.directory.mailboxes.is_watched(mailbox) {
            return None;
        }
        let mut register = self.register.lock();
        let entry = register.entries.entry(mailbox.to_owned()).or_default();
        entry.is_used = true;
        let is_lacking = entry.is_lacking;
        if !self.is_current(entry) {
            self.enqueue(&mut register, mailbox);
        }
        if let Some((sorter, used)) = register.open.get_mut(mailbox) {
            *used = Instant::now();
            return Some(Arc::clone(sorter));
        }
        // The file is opened under the lock, so that an old file cannot replace the result of a refresh.
        let sorter = if is_lacking {
            None
        } else {
            self.state.sorter(self.key.mailbox_hash(mailbox)).map(Arc::new)
        };
        register.hold(mailbox, sorter.clone());
        sorter
    }

    /// Notes that a mailbox's folders, or what is filed in them, have changed.
    pub fn note_refiled(&self, mailbox: &str) {
        let is_small = self.directory.mailboxes.count() <= MAX_OPEN;
        let mut register = self.register.lock();
        let entry = register.entries.entry(mailbox.to_owned()).or_default();
        entry.checked = None;
        if is_small || entry.is_used {
            self.enqueue(&mut register, mailbox);
        }
    }

    /// Has every sorter compared with the store and the settings when it is next used.
    pub fn recheck_all(&self) {
        self.register.lock().entries.values_mut().for_each(|entry| entry.checked = None);
    }

    /// Brings a mailbox's sorter up to date, unless it is.
    pub async fn refresh(&self, mailbox: &str) -> Result<()> {
        let Self { register, builder, sweeps, .. } = self;
        if !self.directory.mailboxes.is_watched(mailbox) {
            return Ok(());
        }
        let builder = builder.lock().await;
        let swept = sweeps.load(Ordering::SeqCst);
        {
            let mut register = register.lock();
            let entry = register.entries.entry(mailbox.to_owned()).or_default();
            if self.is_current(entry) {
                return Ok(());
            }
            // Marked first, so that a change from now on is not missed.
            entry.checked = Some(Instant::now());
        }
        let mut unfinished = Unfinished(Some((self, mailbox)));
        let sorter = builder.build(mailbox).await?;
        let mut register = register.lock();
        if sweeps.load(Ordering::SeqCst) == swept {
            register.hold(mailbox, sorter.map(Arc::new));
            unfinished.0 = None;
            return Ok(());
        }
        // It may hold what was erased meanwhile.
        self.state.remove_sorter(self.key.mailbox_hash(mailbox))
    }

    /// Deletes the sorters of erased mailboxes. One that is still watched gets a new one.
    pub async fn remove_erased(&self) -> Result<()> {
        let erased = self.store.erased_mailboxes().await?;
        let mut register = self.register.lock();
        self.sweeps.fetch_add(1, Ordering::SeqCst);
        register.entries.retain(|mailbox, _| !erased.contains(&self.key.mailbox_hash(mailbox)));
        register.open.retain(|mailbox, _| !erased.contains(&self.key.mailbox_hash(mailbox)));
        // A read-only disk has a problem of its own, and must not stop this node from following.
        erased.iter().for_each(|&id| _ = self.state.remove_sorter(id));
        Ok(())
    }

    pub async fn keep_refreshing(self: Arc<Self>) {
        loop {
            self.queued.notified().await;
            let queue = std::mem::take(&mut self.register.lock().queue);
            for mailbox in queue {
                self.store.until_open().await;
                let started = Instant::now();
                if let Err(cause) = self.refresh(&mailbox).await {
                    warn!(mailbox, "cannot learn the folders: {cause:#}");
                    sleep(Duration::from_secs(5)).await;
                }
                sleep(started.elapsed() * (DUTY - 1)).await;
            }
        }
    }
}

/// Marks a sorter as out of date again if its refresh fails or is cancelled.
struct Unfinished<'a>(Option<(&'a Sorters, &'a str)>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some((sorters, mailbox)) = self.0
            && let Some(entry) = sorters.register.lock().entries.get_mut(mailbox)
        {
            entry.checked = None;
        }
    }
}
