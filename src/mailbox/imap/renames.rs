//! Tells which stored folder each of an account's folders is, where several share a UID validity.
//!
//! Only the name and the UID validity together identify a folder (RFC 9051, 2.3.1.1), and some servers give
//! all folders the same number. After a rename, these are told apart by the messages that they hold.

use std::collections::HashMap;

use anyhow::Result;

use super::backend::copy_name;
use super::fetch::{By, Items};
use super::refusal::Refused;
use super::worker::Worker;
use crate::mailbox::folders::Likeness;
use crate::message::Message;
use crate::store::{Folder, FoundFolder};

/// A folder is recognised by this many of its oldest messages.
const SAMPLE: u32 = 20;

impl Worker {
    /// What their messages show of the folders that a UID validity does not identify.
    pub(super) async fn compare_folders(&mut self, found: &[FoundFolder]) -> Result<Likeness> {
        let stored: Vec<Folder> = self.tracker.folders.values().cloned().collect();
        let is_same = |a: &Folder, b: &FoundFolder| a.name == b.name && a.identity == b.identity;
        let is_stored = |folder: &FoundFolder| stored.iter().any(|old| is_same(old, folder));
        let mut likeness = Likeness::default();
        // Two folders can swap names while we are away, and then no name is new.
        if self.has_found_folders && found.iter().all(is_stored) {
            return Ok(likeness);
        }
        for folder in found {
            let candidates: Vec<_> =
                stored.iter().filter(|it| it.identity == folder.identity).collect();
            let sharers = found.iter().filter(|other| other.identity == folder.identity).count();
            if candidates.is_empty() || candidates.len().max(sharers) == 1 {
                continue;
            }
            likeness.shared.insert(folder.identity);
            let sample = match self.sample(folder).await {
                Err(cause) if cause.is::<Refused>() => continue,
                outcome => outcome?,
            };
            for old in candidates {
                if let Some(is_it) = self.holds(old, &sample).await? {
                    likeness.compared.insert((old.id, folder.name.clone()), is_it);
                }
            }
        }
        Ok(likeness)
    }

    /// The fingerprints of a folder's oldest messages, by the names of their copies.
    async fn sample(&mut self, folder: &FoundFolder) -> Result<HashMap<String, i64>> {
        let connection = &mut self.backend.0;
        let opened = connection.reopen_folder(&folder.name).await?;
        let positions = Vec::from_iter(1..=opened.exists.min(SAMPLE));
        let found =
            connection.fetch_each(By::Position, &positions, Items::Fingerprint).await?.found;
        let fingerprints = found.into_iter().filter_map(|(uid, fetched)| {
            // Without a `Message-ID`, the fingerprint would need the body.
            let message = Some(Message::read(&fetched.bytes?)).filter(|it| !it.id().is_empty())?;
            Some((copy_name(opened.validity, uid), message.fingerprint()))
        });
        Ok(fingerprints.collect())
    }

    /// Whether a stored folder has the same messages under these names, if it has any of the names.
    async fn holds(&self, folder: &Folder, sample: &HashMap<String, i64>) -> Result<Option<bool>> {
        let names: Vec<_> = sample.keys().map(String::as_str).collect();
        let copies = self.tracker.records.copies_named(folder.id, &names).await?;
        let digests: Vec<_> = copies.iter().map(|(digest, _)| *digest).collect();
        let known = self.tracker.records.messages(&digests).await?;
        let agreeing = copies.iter().filter(|(digest, copy)| {
            known.get(digest).map(|known| &known.fingerprint) == sample.get(&copy.name)
        });
        Ok((!copies.is_empty()).then(|| 2 * agreeing.count() > copies.len()))
    }
}
