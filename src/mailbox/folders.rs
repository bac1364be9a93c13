//! Keeps a mailbox's stored folders in line with those that exist.
//!
//! A folder keeps its identity when it is renamed, and then its messages have not moved.

use std::collections::HashMap;

use anyhow::Result;

use super::tracker::Tracker;
use crate::engine::now;
use crate::lessons::Role;
use crate::store::{Folder, FolderId, FoundFolder, Mailbox};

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
    ) -> Result<()> {
        let mut old: Vec<Folder> = self.folders.values().cloned().collect();
        old.sort_by_key(|folder| folder.id);

        let tests: [fn(&Folder, &FoundFolder) -> bool; 3] = [
            |a, b| a.identity == b.identity && a.name == b.name,
            |a, b| a.identity == b.identity,
            |a, b| a.name == b.name,
        ];
        let (mut matched, mut new_roles) = (Vec::new(), HashMap::new());
        for is_same in tests {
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
        if !done.is_empty() {
            self.records.put_folders(&[], &done, &[]).await?;
            self.folders.extend(done.into_iter().map(|folder| (folder.id, folder)));
        }
        self.replaced.clear();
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
