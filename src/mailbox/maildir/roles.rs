//! Says what each of a Maildir's directories is for.

use super::disk::{Directory, Maildir};
use super::names::folder_path;
use crate::lessons::{FolderNames, Role, is_bulk};

impl Maildir {
    /// The directories with their roles. Those that only repeat other folders' mail are left out.
    pub(super) fn with_roles(
        &self,
        directories: Vec<Directory>,
        names: &FolderNames,
    ) -> Vec<(Directory, Role)> {
        let with_role = |directory: Directory| {
            let path = folder_path(&directory.name);
            (!names.is_view(&path)).then(|| (directory, names.role(&path)))
        };
        let mut found: Vec<_> = directories.into_iter().filter_map(with_role).collect();
        let has_junk =
            found.iter().any(|(it, role)| *role == Role::Junk && !it.subfolders.is_empty());
        for (directory, role) in &mut found {
            // What no server keeps is a copy of a hosted account, which may be at Yahoo.
            if *role == Role::Kept && is_bulk(&folder_path(&directory.name)) && !self.is_served() {
                *role = if has_junk { Role::Trash } else { Role::Junk };
            }
        }
        found
    }
}
