//! Keeps a mailbox's stored folders in line with those that exist.
//!
//! A folder keeps its identity when it is renamed, and then its messages have not moved.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::tracker::Tracker;
use crate::engine::now;
use crate::lessons::Role;
use crate::store::{Folder, FolderId, FoundFolder, Mailbox};

/// What is known of folders beyond their names and identities.
#[derive(Default)]
pub(super) struct Likeness {
    /// The identities that several folders have, and that so identify none.
    pub shared: HashSet<i64>,
    /// Whether a stored folder and the found one with a name hold the same messages, where that was checked.
    pub compared: HashMap<(FolderId, String), bool>,
}

impl Likeness {
    /// How strongly a found folder seems to be a stored one. 0 is the surest.
    fn rank(&self, stored: &Folder, found: &FoundFolder) -> Option<u8> {
        let (has_identity, has_name) =
            (stored.identity == found.identity, stored.name == found.name);
        let is_compared = has_identity && self.shared.contains(&found.identity);
        let compared = is_compared.then(|| self.compared.get(&(stored.id, found.name.clone())));
        match compared.flatten() {
            Some(true) if has_name => Some(0),
            Some(true) => Some(1),
            Some(false) => None,
            None if has_identity && has_name => Some(2),
            None if has_identity && !is_compared => Some(3),
            None => has_name.then_some(4),
        }
    }
}

impl Tracker {
    /// Loads the folders as the store knows them.
    pub(super) async fn load_folders(&mut self) -> Result<()> {
        let stored = self.records.folders().await?;
        self.folders = stored.into_iter().map(|folder| (folder.id, folder)).collect();
        Ok(())
    }

    /// Takes the mailbox from whichever node watches it, for work that an admin has asked for.
    pub(super) async fn take_over(&mut self) -> Result<()> {
        self.records.seize().await?;
        self.load_folders().await
    }

    /// Updates the stored folders from those that were found. `complete` says that all could be listed,
    /// so that any other is really gone.
    pub(super) async fn match_folders(
        &mut self,
        mut unmatched: Vec<FoundFolder>,
        complete: bool,
        likeness: &Likeness,
    ) -> Result<()> {
        let mut old: Vec<Folder> = self.folders.values().cloned().collect();
        old.sort_by_key(|folder| folder.id);

        let (mut matched, mut new_roles) = (Vec::new(), HashMap::new());
        for rank in 0..=4 {
            let is_same =
                |old: &Folder, found: &FoundFolder| likeness.rank(old, found) == Some(rank);
            for folder in std::mem::take(&mut unmatched) {
                let Some(before) =
                    old.iter().position(|old| is_same(old, &folder)).map(|at| old.swap_remove(at))
                else {
                    unmatched.push(folder);
                    continue;
                };

                if before.identity != folder.identity {
                    self.replaced.insert(before.id);
                }
                if before.role != folder.role {
                    new_roles.insert(before.id, folder.role);
                }
                let FoundFolder { name, role, identity, .. } = folder;
                matched.push(Folder { name, role, identity, ..before });
            }
        }
        if !complete {
            matched.append(&mut old);
        }
        let gone: Vec<_> = old.iter().map(|folder| folder.id).collect();
        for &folder in new_roles.keys().chain(&gone) {
            self.on_folder_changed(folder, &new_roles).await?;
        }
        if !gone.is_empty()
            || !unmatched.is_empty()
            || matched.iter().any(|folder| self.folders.get(&folder.id) != Some(folder))
        {
            let added = self.records.put_folders(&unmatched, &matched, &gone).await?;
            matched.extend(added);
            if self.mailbox.scanned {
                self.filter.note_refiled();
            }
        }
        self.folders = matched.into_iter().map(|folder| (folder.id, folder)).collect();
        Ok(())
    }

    /// Notes that a folder has its role in `new_roles` now, or with none there that it is gone.
    ///
    /// Where a rename changes a folder's identity, its messages turn up in what looks like a new one.
    /// So those of a Junk that is gone can no longer be rescued.
    async fn on_folder_changed(
        &self,
        folder: FolderId,
        new_roles: &HashMap<FolderId, Role>,
    ) -> Result<()> {
        let role = new_roles.get(&folder).copied();
        let copies = self.records.copies(folder, None).await?;
        let new_role = role.or((self.role(folder) == Role::Junk).then_some(Role::Trash));
        for digests in
            copies.into_values().map(|(_, digest)| digest).collect::<Vec<_>>().chunks(1000)
        {
            let mut batch = self.begin(digests).await?;
            for known in batch.known.values_mut() {
                // The path history must have the copy's address before that is dropped.
                self.follow_copies(known, &HashMap::new());
                new_role.inspect(|&role| known.record.folder_changed_role(role));
                if role.is_none() {
                    known.copies.retain(|copy| copy.folder != folder);
                    known.record.left(self.role(folder), now());
                }
            }
            self.save_with(&mut batch, new_roles).await?;
        }
        Ok(())
    }

    /// Stores the stamps of folders that now agree with the store. Returns whether this ends the first scan.
    pub(super) async fn finish_look(&mut self, done: Vec<Folder>) -> Result<bool> {
        self.store_stamps(done).await?;
        self.finish_first_scan().await
    }

    pub(super) async fn store_stamps(&mut self, done: Vec<Folder>) -> Result<()> {
        if !done.is_empty() {
            self.records.put_folders(&[], &done, &[]).await?;
            self.folders.extend(done.into_iter().map(|folder| (folder.id, folder)));
        }
        self.replaced.clear();
        Ok(())
    }

    /// Notes that the mailbox has been scanned. Returns whether that is new.
    pub(super) async fn finish_first_scan(&mut self) -> Result<bool> {
        let is_first = !self.mailbox.scanned;
        if is_first {
            self.services
                .list
                .put_mailbox(&Mailbox { scanned: true, ..self.mailbox.clone() })
                .await?;
            self.mailbox.scanned = true;
        }
        Ok(is_first)
    }
}
