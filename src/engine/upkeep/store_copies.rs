//! Erases mailboxes from the copies of the store that lie in the state folder.
//!
//! A move to PostgreSQL leaves one, an admin may have put a backup there, and a restore or backup that
//! was killed leaves a draft. Drafts are deleted. The others stay, with all that other mailboxes have in them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::engine::node::clock::now_nanos;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::engine::node::state::StateDir;
use crate::store::{Database, Store, is_backup};

/// The copies of the store in the state folder.
pub struct StoreCopies {
    store: Store,
    state: StateDir,
    key: HashKey,
}

impl StoreCopies {
    pub fn new(node: &Node) -> Self {
        Self { store: node.store.clone(), state: node.state.clone(), key: node.key.clone() }
    }

    /// Erases these mailboxes from every copy. Returns which of them any copy had.
    pub async fn erase_from_copies(&self, mailboxes: &[String]) -> Result<Vec<bool>> {
        let mut was_stored = vec![false; mailboxes.len()];
        for path in self.clear_drafts()? {
            // The old SQLite store counts as a copy even if it is too damaged to be recognised as one.
            if path == self.retired_store() || is_backup(&path).await {
                let erased = self.erase_from(&path, mailboxes).await?;
                was_stored.iter_mut().zip(erased).for_each(|(any, this)| *any |= this);
            }
        }
        Ok(was_stored)
    }

    /// Erases, from the SQLite store that this node used before PostgreSQL, all mailboxes that any node has erased.
    pub async fn sweep_retired_store(&self) -> Result<()> {
        let path = self.retired_store();
        if !path.exists() {
            return Ok(());
        }
        let erased = self.store.erased_mailboxes().await?;
        if erased.is_empty() {
            return Ok(());
        }
        let names = Database::File(path.clone()).mailbox_names().await;
        let mut names = names.with_context(|| advice(&path))?;
        names.retain(|name| erased.contains(&self.key.mailbox_hash(name)));
        if !names.is_empty() {
            self.erase_from(&path, &names).await?;
        }
        Ok(())
    }

    fn retired_store(&self) -> PathBuf {
        self.state.store_file().with_added_extension("old")
    }

    /// Deletes the drafts, and returns the other files that may be copies of the store.
    fn clear_drafts(&self) -> Result<Vec<PathBuf>> {
        let store = self.state.store_file();
        self.state.remove_draft_journals()?;
        let entries = std::fs::read_dir(self.state.path());
        let mut files = Vec::new();
        for entry in entries.map_err(|cause| self.state.cannot("list", "", cause))? {
            let entry = entry?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            // Closing one of the store's own files would drop the locks that SQLite holds on it.
            let is_in_use = !self.store.is_shared()
                && ["sqlite", "sqlite-wal", "sqlite-shm"]
                    .map(|end| store.with_extension(end))
                    .contains(&path);
            if path == store.with_added_extension("new") {
                self.state.remove(&[&name])?;
            } else if name.starts_with(".mailweir-") && path.is_dir() {
                self.state.remove_folder(&name)?;
            } else if !is_in_use && entry.file_type().is_ok_and(|kind| kind.is_file()) {
                files.push(path);
            }
        }
        Ok(files)
    }

    async fn erase_from(&self, path: &Path, mailboxes: &[String]) -> Result<Vec<bool>> {
        let copy = Store::new(Database::File(path.into()))?;
        let erase = async {
            copy.reach().await?;
            let mut erased = Vec::new();
            for mailbox in mailboxes {
                let lessons =
                    copy.erase(mailbox, self.key.mailbox_hash(mailbox), now_nanos()).await?;
                erased.push(lessons.is_some());
            }
            anyhow::Ok(erased)
        };
        let outcome = erase.await;
        copy.close().await;
        outcome.with_context(|| advice(path))
    }
}

fn advice(path: &Path) -> String {
    format!("cannot erase from {}, so delete that file", path.display())
}
