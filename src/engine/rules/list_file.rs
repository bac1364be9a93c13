//! A list in a plain file, which is read again when it changes.
//!
//! A faulty line is skipped and reported, and the others still apply. While the file cannot be read, the
//! entries that it last had stay in force.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use parking_lot::{Mutex, RwLock};
use serde::Deserialize;

use super::list::List;
use super::list_syntax::{Purpose, parse};
use crate::text_file::read_text;

/// A larger file is not read. It has room for ten million entries.
const MAX_BYTES: u64 = 256 << 20;

/// All clones share the entries.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "PathBuf")]
pub struct ListFile {
    pub path: PathBuf,
    pub purpose: Purpose,
    list: Arc<RwLock<Arc<List>>>,
    last_reading: Arc<Mutex<Option<Reading>>>,
}

#[derive(Debug)]
struct Reading {
    /// What changes when the file does.
    stamp: [i64; 4],
    fault: Option<String>,
}

impl From<PathBuf> for ListFile {
    fn from(path: PathBuf) -> Self {
        Self {
            path,
            purpose: Purpose::default(),
            list: Arc::default(),
            last_reading: Arc::default(),
        }
    }
}

impl PartialEq for ListFile {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, self.purpose) == (&other.path, other.purpose)
    }
}

impl ListFile {
    /// The entries as they were last read.
    pub fn list(&self) -> Arc<List> {
        Arc::clone(&self.list.read())
    }

    /// Reads the file if it has changed, and says what is wrong with it.
    pub fn refresh(&self) -> Result<()> {
        let (path, mut last) = (self.path.display(), self.last_reading.lock());
        let cannot = || format!("cannot read the list {path}");
        let file = self.path.metadata().with_context(cannot)?;
        anyhow::ensure!(
            file.is_file() && file.len() <= MAX_BYTES,
            "the list {path} must be a file of at most 256 MiB"
        );
        let stamp = [file.ino() as i64, file.len() as i64, file.ctime(), file.ctime_nsec()];
        if last.as_ref().is_none_or(|last| last.stamp != stamp) {
            let name = self.path.file_name().unwrap_or_default().to_string_lossy();
            let text = read_text(&self.path).with_context(cannot)?;
            let (list, fault) = parse(&text, &name, self.purpose);
            let old = std::mem::replace(&mut *self.list.write(), Arc::new(list));
            drop(old);
            *last = Some(Reading { stamp, fault });
        }
        let fault = last.as_ref().and_then(|last| last.fault.as_ref());
        fault.map_or(Ok(()), |fault| Err(anyhow!("the list {path}, {fault}")))
    }
}
