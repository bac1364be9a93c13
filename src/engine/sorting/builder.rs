//! Makes a mailbox's sorter agree with the store.
//!
//! The lessons are worked out afresh from where the messages are now, and the sorter is told the
//! difference. So a move, a deletion and a renamed or deleted folder need no rules of their own.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Result;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio::task::block_in_place;
use tracing::warn;

use crate::engine::node::hash_key::HashKey;
use crate::engine::node::memory::return_now;
use crate::engine::node::shared::Node;
use crate::engine::node::state::StateDir;
use crate::engine::settings::current::CurrentSettings;
use crate::learning::sparse::Sparse;
use crate::lessons::{
    Destination, MAX_FILINGS, Role, Time, choose_filings, destination, shown_name,
};
use crate::message::Digest;
use crate::model::sorter;
use crate::model::sorter::{Filing, FolderSorter, count_terms};
use crate::store::{Folder, FolderId, Known, Mailbox, Store};

/// The folder number for mail that stays in the Inbox or is only archived.
pub const STAYS: FolderId = 0;
/// A mailbox with fewer lessons has no sorter.
const MIN_FILINGS: usize = 6;
/// Messages are fetched from the store this many at a time.
const PAGE: usize = 1000;

/// Sorters are trained on a thread of their own. New mail waits for its sorter, which must not queue
/// behind a retrain of the spam filter at the lowest priority.
static TRAINER: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> = LazyLock::new(|| {
    ThreadPoolBuilder::new().num_threads(1).thread_name(|_| "sorter".into()).build()
});

/// The folder that a message teaches, if it teaches any.
pub fn folder_taught(known: &Known, folders: &HashMap<FolderId, Folder>) -> Option<FolderId> {
    let copies = known.copies.iter().filter_map(|copy| {
        folders
            .get(&copy.folder)
            .map(|folder| (folder.id, folder.name.as_str(), folder.role, copy.flags))
    });
    destination(&known.record, copies).map(|taught| match taught {
        Destination::Stays => STAYS,
        Destination::Folder(id) => id,
    })
}

/// Of these messages, those that the sorter should learn from, oldest first. `since` leaves out older mail.
pub async fn filings_among(
    store: &Store,
    mailbox: &Mailbox,
    folders: &HashMap<FolderId, Folder>,
    digests: &[Digest],
    since: Time,
) -> Result<Vec<Filing>> {
    let mut filings = Vec::new();
    for page in digests.chunks(PAGE) {
        for (digest, known) in store.records(mailbox.id).messages(page).await? {
            let folder = folder_taught(&known, folders).filter(|_| known.record.arrived >= since);
            filings.extend(folder.map(|folder| (known.record.arrived, (digest, folder))));
        }
    }
    filings.sort_unstable();
    filings.dedup();
    let filings = filings.into_iter().map(|(_, filing)| filing).collect();
    Ok(choose_filings(filings, |&(_, folder)| folder))
}

/// Trains and updates sorters.
pub struct SorterBuilder {
    store: Store,
    state: StateDir,
    settings: CurrentSettings,
    key: HashKey,
}

impl SorterBuilder {
    pub fn new(node: &Node) -> Self {
        Self {
            store: node.store.clone(),
            state: node.state.clone(),
            settings: node.settings.clone(),
            key: node.key.clone(),
        }
    }

    /// Makes or updates a mailbox's sorter from the store, and writes it to its file.
    /// Returns `None` if the mailbox has too little filed mail for one.
    pub async fn build(&self, name: &str) -> Result<Option<FolderSorter>> {
        let (id, settings) = (self.key.mailbox_hash(name), self.settings.get().model.sorting);
        let lacking = || self.state.remove_sorter(id).map(|()| None).or(Ok(None));
        let Some(mailbox) = self.store.mailbox_list().mailbox_named(name).await? else {
            return lacking();
        };
        let folders = self.store.records(mailbox.id).folders().await?;
        if !folders.iter().any(|folder| folder.role == Role::Kept) {
            return lacking();
        }
        let folders = folders.into_iter().map(|folder| (folder.id, folder)).collect();
        let readable = self.store.readable(&mailbox, MAX_FILINGS).await?;
        let wanted = filings_among(&self.store, &mailbox, &folders, &readable, i64::MIN).await?;
        if wanted.len() < MIN_FILINGS || wanted.iter().all(|filing| filing.1 == wanted[0].1) {
            return lacking();
        }
        let old = block_in_place(|| self.state.sorter(id));
        let old =
            old.and_then(|old| Some((old.differences(&wanted, self.key.get(), settings)?, old)));
        let (mut sorter, has_learned) = match old {
            Some(((new, gone), mut sorter)) => {
                let counted = self.counted(&mailbox, &new, settings).await?;
                block_in_place(|| sorter.update(&counted, &gone));
                (sorter, counted.len() + gone.len() > 0)
            }
            None => {
                let counted = self.counted(&mailbox, &wanted, settings).await?;
                if counted.iter().all(|((_, folder), _)| *folder == counted[0].0.1) {
                    return lacking();
                }
                let train = || FolderSorter::train(&counted, self.key.get(), settings);
                (block_in_place(|| TRAINER.as_ref().map(|thread| thread.install(train)))?, true)
            }
        };
        let name_of = |id: FolderId| shown_name(folders.get(&id).map_or("", |folder| &folder.name));
        if sorter.name_folders(name_of) || has_learned {
            // It is opened again as a mapped file, whose memory the system can take back.
            match block_in_place(|| self.state.write_sorter(id, &sorter)) {
                Ok(()) => sorter = self.state.sorter(id).unwrap_or(sorter),
                Err(cause) => warn!(mailbox = name, "{cause:#}"),
            }
            if wanted.len() > PAGE {
                return_now();
            }
        }
        Ok(Some(sorter))
    }

    /// The filings with their term counts. Those whose parsed message is damaged are left out.
    async fn counted(
        &self,
        mailbox: &Mailbox,
        filings: &[Filing],
        settings: sorter::Settings,
    ) -> Result<Vec<(Filing, Sparse)>> {
        let mut counted = Vec::with_capacity(filings.len());
        for page in filings.chunks(PAGE) {
            let digests: Vec<_> = page.iter().map(|&(digest, _)| digest).collect();
            let parsed_messages = self.store.parsed_messages_of(mailbox, &digests).await?;
            let count = |&filing: &Filing| {
                let parsed = parsed_messages.get(&filing.0)?.unpack().ok()?;
                Some((filing, count_terms(&parsed, self.key.get(), settings.language)))
            };
            block_in_place(|| counted.extend(page.iter().filter_map(count)));
        }
        Ok(counted)
    }
}
