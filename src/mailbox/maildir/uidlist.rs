//! Reads which files dsync has made from Dovecot's `dovecot-uidlist`.
//!
//! dsync gives a message a new name, and keeps its first one as a GUID: `7 Gfirst-name :new-name`.
//! A message that a client appends has no such field.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

/// New messages are listed last, and only this much of the end is read.
const MAX_BYTES: u64 = 2 << 20;

pub(super) fn synced_names(mut list: File) -> io::Result<HashSet<String>> {
    list.seek(SeekFrom::Start(list.metadata()?.len().saturating_sub(MAX_BYTES)))?;
    let mut bytes = Vec::new();
    list.take(MAX_BYTES).read_to_end(&mut bytes)?;
    let synced = |line: &str| {
        let (fields, file) = line.split_once(" :")?;
        let has_guid = fields.split(' ').any(|field| field.starts_with('G'));
        file.split(':').next().filter(|_| has_guid).map(str::to_owned)
    };
    Ok(String::from_utf8_lossy(&bytes).lines().filter_map(synced).collect())
}
