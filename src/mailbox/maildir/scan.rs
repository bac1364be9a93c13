//! Compares a Maildir's files with what the store knows, and says what the differences are.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::block_in_place;

use super::disk::OpenFolder;
use super::keywords::Keywords;
use super::names;
use super::provenance::{NewFile, is_old};
use super::times::NANOS;
use super::worker::Worker;
use crate::engine::now_nanos;
use crate::lessons::{Passage, Sighting};
use crate::mailbox::backend::{Appearance, Observed};
use crate::mailbox::backlog::{self, Waiting};
use crate::message::Digest;
use crate::store::{Folder, FolderId, MessageCopy};

/// A program that writes straight into `new` gets this long to finish.
const WRITING: Duration = Duration::from_millis(20);
/// One absence is no deletion: the file may be between two names.
const ABSENCE: Duration = Duration::from_millis(150);
/// An empty file or an unknown keyword letter gets this long to be filled in.
const FILLING: Duration = Duration::from_secs(2);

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
    /// It has had an event, and was not merely listed.
    pub has_had_event: bool,
    /// Since when it has been put off.
    pub since: Option<Instant>,
}

/// What one file turned out to be.
enum Finding {
    Nothing,
    Wait(Duration),
    Left(Digest),
    /// A known copy, whether its flags have changed, and its file's identity.
    Present {
        digest: Digest,
        copy: MessageCopy,
        is_reflagged: bool,
        file: i64,
    },
    Appeared(Box<Appearance>),
}

/// The folders that one batch has opened.
type Opened = HashMap<FolderId, Option<(OpenFolder, Keywords)>>;

impl Worker {
    /// The messages of a folder whose names or details differ from the store's.
    pub(super) async fn differences(&self, folder: &Folder) -> Result<Vec<Suspect>> {
        let mut known = self.tracker.engine.store.copies(folder.id, None).await?;
        let list = || -> io::Result<HashMap<String, String>> {
            let Some(open) = self.backend.maildir.folder(&folder.name)? else {
                return Ok(HashMap::new());
            };
            let mut listed: HashMap<_, _> = open.list()?.into_iter().collect();
            if known.keys().any(|name| !listed.contains_key(name)) {
                listed.extend(open.list()?);
            }
            Ok(listed)
        };
        let listed = block_in_place(list)
            .map_err(|cause| self.backend.cannot("read", &folder.name, &cause))?;
        let suspect = |name, details, known| Suspect {
            folder: folder.id,
            name,
            details,
            known,
            chosen: true,
            has_had_event: false,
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
                    .map(|folder| self.backend.maildir.folder(&folder.name))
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
                is_old: is_old(times, &self.tracker),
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
                Ok(Finding::Present { digest, copy, is_reflagged, file }) => {
                    observed.reflagged.extend(is_reflagged.then(|| (digest, copy.clone())));
                    observed.files.push((digest, copy, file));
                }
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
                        .or_insert_with(|| self.backend.cannot("read", &path, &cause));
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
        let copy = MessageCopy {
            folder: suspect.folder,
            name: suspect.name.clone(),
            detail: detail.clone(),
            flags: keywords.flags(letters),
        };
        if let Some((known, digest)) = &suspect.known {
            let (is_reflagged, file) = (known != detail, times.identity());
            return Ok(Finding::Present { digest: *digest, copy, is_reflagged, file });
        }
        if (0..WRITING.as_nanos() as i64).contains(&(now_nanos() - times.written)) {
            return Ok(Finding::Wait(WRITING));
        }
        // Dovecot lists a file that dsync has copied just after it puts it in place.
        let may_be_synced = times.age_at_birth() > 0 && times.written % NANOS == 0;
        if is_fresh && may_be_synced && !open.is_synced(&suspect.name) {
            return Ok(Finding::Wait(ABSENCE));
        }
        let Some(bytes) = open.read(&suspect.name, detail)? else { return Ok(Finding::Nothing) };
        if bytes.is_empty() {
            return Ok(if is_fresh { Finding::Wait(ABSENCE) } else { Finding::Nothing });
        }
        let arrived = times.written.min(times.changed) / NANOS;
        let parsed = self.tracker.read(&bytes, arrived);
        let file = NewFile {
            name: &suspect.name,
            times,
            is_in_new: detail.starts_with("new"),
            was_in_new: suspect.details.iter().any(|detail| detail.starts_with("new")),
            has_had_event: suspect.has_had_event,
        };
        let origin = file.origin(&self.tracker, parsed.message.date(), suspect.chosen);
        Ok(Finding::Appeared(Box::new(Appearance {
            sighting: Sighting {
                role: self.tracker.role(suspect.folder),
                flags: copy.flags,
                origin,
                arrived,
                stamp: times.written,
                delivery: parsed.message.delivery(),
                passage: Passage::default(),
            },
            clues: file.clues(self.listed_at, open),
            moved_at: times.changed / NANOS,
            digest: parsed.message.digest(),
            fingerprint: parsed.message.fingerprint(),
            is_our_file: names::is_ours(&suspect.name),
            waited,
            copy,
            parsed,
            started,
        })))
    }
}
