//! Compares a Maildir's files with what the store knows, and says what the differences are.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::block_in_place;

use super::disk::{OpenFolder, Times};
use super::keywords::Keywords;
use super::names;
use super::worker::Worker;
use crate::engine::now_nanos;
use crate::lessons::{DAY, MINUTE, Origin, Sighting, Time};
use crate::mailbox::backlog::{self, Waiting};
use crate::mailbox::shelf::{Appearance, Observed};
use crate::message::Digest;
use crate::store::{Copy, Folder, FolderId};

const NANOS: i64 = 1_000_000_000;
/// A program that writes straight into `new` gets this long to finish.
const WRITING: Duration = Duration::from_millis(20);
/// One absence is no deletion: the file may be between two names.
const ABSENCE: Duration = Duration::from_millis(150);
/// An empty file or an unknown keyword letter gets this long to be filled in.
const FILLING: Duration = Duration::from_secs(2);
/// Delivery renames a file into `new` within this long of writing it.
const DELIVERY: Time = 10 * MINUTE;

/// A message that may differ from what the store knows.
#[derive(Clone)]
pub(super) struct Suspect {
    pub folder: FolderId,
    pub name: String,
    /// The details that it may have now, the likeliest last.
    pub details: Vec<String>,
    /// Its detail and digest in the store.
    pub known: Option<(String, Digest)>,
    /// Whether it may teach, if it is from before the first scan.
    pub chosen: bool,
    /// Since when it has been put off.
    pub since: Option<Instant>,
}

/// What one file turned out to be.
enum Finding {
    Nothing,
    Wait(Duration),
    Left(Digest),
    Reflagged(Digest, Copy),
    Appeared(Box<Appearance>),
}

/// The folders that one batch has opened.
type Opened = HashMap<FolderId, Option<(OpenFolder, Keywords)>>;

impl Worker {
    /// The messages of a folder whose names or details differ from the store's.
    pub(super) async fn differences(&self, folder: &Folder) -> Result<Vec<Suspect>> {
        let mut known = self.tracker.engine.store.copies(folder.id, None).await?;
        let list = || -> io::Result<HashMap<String, String>> {
            let Some(open) = self.shelf.maildir.folder(&folder.name)? else {
                return Ok(HashMap::new());
            };
            let mut listed: HashMap<_, _> = open.list()?.into_iter().collect();
            if known.keys().any(|name| !listed.contains_key(name)) {
                listed.extend(open.list()?);
            }
            Ok(listed)
        };
        let listed = block_in_place(list)
            .map_err(|cause| self.shelf.cannot("read", &folder.name, &cause))?;
        let suspect = |name, details, known| Suspect {
            folder: folder.id,
            name,
            details,
            known,
            chosen: true,
            since: None,
        };
        let mut suspects = Vec::new();
        for (name, detail) in listed {
            let known = known.remove(&name);
            if known.as_ref().is_none_or(|(known, _)| *known != detail) {
                suspects.push(suspect(name, vec![detail], known));
            }
        }
        // These were missing from two listings, and need not wait to be missed again.
        let since = Instant::now().checked_sub(ABSENCE);
        suspects.extend(
            known
                .into_iter()
                .map(|(name, known)| Suspect { since, ..suspect(name, Vec::new(), Some(known)) }),
        );
        Ok(suspects)
    }

    fn open<'a>(
        &self,
        opened: &'a mut Opened,
        folder: FolderId,
    ) -> io::Result<Option<&'a (OpenFolder, Keywords)>> {
        // A batch may span thousands of folders, and each holds three descriptors.
        if opened.len() >= 16 && !opened.contains_key(&folder) {
            opened.clear();
        }
        Ok(match opened.entry(folder) {
            Entry::Occupied(entry) => entry.into_mut().as_ref(),
            Entry::Vacant(entry) => {
                let open = self
                    .tracker
                    .folders
                    .get(&folder)
                    .map(|folder| self.shelf.maildir.folder(&folder.name))
                    .transpose()?;
                entry
                    .insert(
                        open.flatten()
                            .map(|open| (open.keywords(), open))
                            .map(|(keywords, open)| (open, keywords)),
                    )
                    .as_ref()
            }
        })
    }

    /// Puts suspects in the order in which to handle them, and chooses a first scan's lessons.
    pub(super) fn prioritise(&self, suspects: Vec<Suspect>, limit: usize) -> Vec<Suspect> {
        let mut opened = Opened::new();
        let describe = |suspect: &Suspect| {
            let (open, keywords) = self.open(&mut opened, suspect.folder).ok()??;
            let detail = suspect.details.last().filter(|_| suspect.known.is_none())?;
            let times = open.times(&suspect.name, detail).ok()??;
            Some(Waiting {
                role: self.tracker.role(suspect.folder),
                flags: keywords.flags(names::letters(detail)),
                arrived: times.written / NANOS,
                is_old: times.changed < self.tracker.mailbox.since,
            })
        };
        backlog::order(suspects, describe, limit)
            .into_iter()
            .map(|(suspect, chosen)| Suspect { chosen, ..suspect })
            .collect()
    }

    /// Looks at each suspect's file. Returns what was observed, and what to look at again how soon.
    pub(super) fn inspect(&mut self, suspects: &[Suspect]) -> (Observed, Vec<(Suspect, Duration)>) {
        let (mut opened, mut observed, mut later) =
            (Opened::new(), Observed::default(), Vec::new());
        for suspect in suspects {
            let finding = self.open(&mut opened, suspect.folder).and_then(|open| {
                open.map_or(Ok(Finding::Nothing), |open| self.find(suspect, open))
            });
            match finding {
                Ok(Finding::Nothing) => {}
                Ok(Finding::Wait(delay)) => later.push((suspect.clone(), delay)),
                Ok(Finding::Left(digest)) => {
                    observed.left.push((digest, suspect.folder, suspect.name.clone()))
                }
                Ok(Finding::Reflagged(digest, copy)) => observed.reflagged.push((digest, copy)),
                Ok(Finding::Appeared(seen)) => observed.appeared.push(*seen),
                Err(cause) => {
                    let folder =
                        self.tracker.folders.get(&suspect.folder).map_or("", |folder| &folder.name);
                    let (subfolder, file) = names::join(
                        &suspect.name,
                        suspect.details.last().map_or("", String::as_str),
                    );
                    let path = format!("./{folder}/{subfolder}/{file}");
                    self.unread
                        .entry(suspect.folder)
                        .or_insert_with(|| self.shelf.cannot("read", &path, &cause));
                }
            }
        }
        (observed, later)
    }

    fn find(
        &self,
        suspect: &Suspect,
        (open, keywords): &(OpenFolder, Keywords),
    ) -> io::Result<Finding> {
        let (started, waited) =
            (Instant::now(), suspect.since.map_or(Duration::ZERO, |since| since.elapsed()));
        let mut details =
            suspect.details.iter().rev().chain(suspect.known.iter().map(|(detail, _)| detail));
        let present = details.find_map(|detail| {
            open.times(&suspect.name, detail).map(|times| Some(detail).zip(times)).transpose()
        });
        let Some((detail, times)) = present.transpose()? else {
            return Ok(match suspect.known {
                Some((_, digest)) if waited >= ABSENCE => Finding::Left(digest),
                Some(_) => Finding::Wait(ABSENCE),
                None => Finding::Nothing,
            });
        };
        let (letters, is_fresh) = (
            names::letters(detail),
            (now_nanos() - times.changed).abs() < FILLING.as_nanos() as i64,
        );
        if is_fresh && !keywords.explain(letters) {
            return Ok(Finding::Wait(ABSENCE));
        }
        let copy = Copy {
            folder: suspect.folder,
            name: suspect.name.clone(),
            detail: detail.clone(),
            flags: keywords.flags(letters),
        };
        if let Some((known, digest)) = &suspect.known {
            return Ok(if known == detail {
                Finding::Nothing
            } else {
                Finding::Reflagged(*digest, copy)
            });
        }
        if (0..WRITING.as_nanos() as i64).contains(&(now_nanos() - times.written)) {
            return Ok(Finding::Wait(WRITING));
        }
        let Some(bytes) = open.read(&suspect.name, detail)? else { return Ok(Finding::Nothing) };
        if bytes.is_empty() {
            return Ok(if is_fresh { Finding::Wait(ABSENCE) } else { Finding::Nothing });
        }
        let arrived = times.written.min(times.changed) / NANOS;
        let reading = self.tracker.read(&bytes, arrived);
        let origin = self.origin(times, detail, || reading.message.date(), suspect.chosen);
        Ok(Finding::Appeared(Box::new(Appearance {
            sighting: Sighting {
                role: self.tracker.role(suspect.folder),
                flags: copy.flags,
                origin,
                arrived,
                stamp: times.written,
                delivery: reading.message.delivery(),
            },
            moved_at: times.changed / NANOS,
            digest: reading.message.digest(),
            alias: reading.message.alias(),
            is_our_file: names::is_ours(&suspect.name),
            waited,
            copy,
            reading,
            started,
        })))
    }

    /// A file's time of writing is the message's arrival, and a move or an import keeps it.
    ///
    /// The `Date` is the sender's to choose, so it counts only in `cur`, where a plain copy of an
    /// archive lands with fresh times.
    fn origin(
        &self,
        times: Times,
        detail: &str,
        date: impl Fn() -> Option<Time>,
        chosen: bool,
    ) -> Origin {
        let mailbox = &self.tracker.mailbox;
        if times.changed < mailbox.since {
            return Origin::FirstScan { chosen };
        }
        let (written, lag) =
            (times.written / NANOS, times.changed.saturating_sub(times.written) / NANOS);
        let was_there =
            times.written < mailbox.since - if mailbox.scanned { DELIVERY * NANOS } else { 0 };
        let is_older = match detail.starts_with("new") {
            true => lag > DELIVERY,
            false => lag > 2 * DAY || date().is_some_and(|date| written - date > 7 * DAY),
        };
        if was_there || is_older { Origin::Placed } else { Origin::Delivered }
    }
}
