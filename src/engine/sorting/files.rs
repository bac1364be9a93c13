//! The sorters' files in the state folder. Each is named by the hash of its mailbox's name.

use anyhow::Result;

use crate::engine::node::state::{SORTERS, StateDir};
use crate::model::sorter::FolderSorter;

fn file_name(id: i64) -> String {
    format!("{SORTERS}/{id:016x}")
}

impl StateDir {
    /// Whether any sorter was ever made here.
    pub fn has_sorters(&self) -> bool {
        self.path().join(SORTERS).is_dir()
    }

    /// A sorter, unless it has no usable file.
    pub fn sorter(&self, id: i64) -> Option<FolderSorter> {
        FolderSorter::map(&self.open(&file_name(id)).ok()??).ok()
    }

    pub fn write_sorter(&self, id: i64, sorter: &FolderSorter) -> Result<()> {
        self.folder(SORTERS)?;
        self.replace(&file_name(id), &sorter.to_bytes()?)
    }

    pub fn remove_sorter(&self, id: i64) -> Result<()> {
        let name = file_name(id);
        self.remove(&[&name, &format!("{name}.new")])
    }
}
