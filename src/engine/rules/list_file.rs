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

use super::entry::Entry;
use super::list::List;
use crate::text_file::{quoted, read_text};

/// A larger file is not read. It has room for ten million entries.
const MAX_BYTES: u64 = 256 << 20;

/// All clones share the entries.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "PathBuf")]
pub struct ListFile {
    pub path: PathBuf,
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
        Self { path, list: Arc::default(), last_reading: Arc::default() }
    }
}

impl PartialEq for ListFile {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

/// The entries of one line, unless any is faulty. Half a line could mean something else than the whole.
fn entries(line: &str) -> Result<Vec<Entry>, String> {
    let comment = line
        .match_indices('#')
        .find(|&(at, _)| at == 0 || line[..at].ends_with(char::is_whitespace));
    let line = &line[..comment.map_or(line.len(), |(at, _)| at)];
    let words = line.split(|c: char| c.is_whitespace() || ",;".contains(c));
    let entry = |word: &str| match word.contains(['.', ':']) {
        true => word.parse(),
        false => Err(format!(
            "{word:?} is no address, domain or network; for all of a top-level domain, write .{word}"
        )),
    };
    let words = words.map(|word| word.trim_matches(['"', '\'', '<', '>', '\u{feff}']));
    words.filter(|word| !word.is_empty()).map(entry).collect()
}

fn parse(text: &str) -> (List, Option<String>) {
    let (mut first_fault, mut faults) = (None, 0);
    let lines = (1..).zip(text.split(if text.contains('\n') { '\n' } else { '\r' }));
    let read = |(number, line): (u64, &str)| {
        entries(line).unwrap_or_else(|cause| {
            first_fault.get_or_insert_with(|| format!("line {number}: {}", quoted(&cause)));
            faults += 1;
            Vec::new()
        })
    };
    let list = lines.flat_map(read).collect();
    (list, first_fault.map(|fault| format!("{fault}; faulty lines that are skipped: {faults}")))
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
            let (list, fault) = parse(&read_text(&self.path).with_context(cannot)?);
            let old = std::mem::replace(&mut *self.list.write(), Arc::new(list));
            drop(old);
            *last = Some(Reading { stamp, fault });
        }
        let fault = last.as_ref().and_then(|last| last.fault.as_ref());
        fault.map_or(Ok(()), |fault| Err(anyhow!("the list {path}, {fault}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_separators_and_letter_case_make_no_difference() {
        let clean = parse("jo@a.example\nb.example\n192.0.2.0/24\nattachment:exe\n");
        for text in [
            "# Pests\r\n\r\n Jo@A.example # since May\r\n*.b.example.\r\n192.0.2.0/24\r\nAttachment:.EXE",
            "<jo@a.example>, \"@b.example\";192.0.2.0/24\tattachment:*.exe\r",
        ] {
            assert_eq!(parse(text), clean);
        }
    }

    #[test]
    fn a_faulty_line_is_named_and_the_others_apply() {
        let (list, fault) = parse("a.example\nb.example REJECT\n192.0.2\nc.example");
        assert_eq!(list, parse("a.example\nc.example").0);
        let fault = fault.unwrap();
        assert!(
            fault.starts_with("line 2: \"REJECT\"") && fault.ends_with("skipped: 2"),
            "{fault}"
        );
    }
}
