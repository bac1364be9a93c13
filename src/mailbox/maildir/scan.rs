//! Compares a Maildir's files with what the store knows, and says what the differences are.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::num::NonZeroI64;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::block_in_place;

use super::candidate::Candidate;
use super::disk::OpenFolder;
use super::keywords::Keywords;
use super::names;
use super::provenance::{NewFile, is_old};
use super::times::NANOS;
use super::worker::Worker;
use crate::engine::now_nanos;
use crate::lessons::{FileClues, Relation, Sighting};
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

/// What one file turned out to be.
enum Finding {
    Nothing,
    Wait(Duration),
    Left(Digest),
    /// A known copy, whether its flags have changed, and what its file says.
    Present {
        digest: Digest,
        copy: MessageCopy,
        is_reflagged: bool,
        clues: FileClues,
    },
    Appeared(Box<Appearance>),
}

/// The folders that one batch has opened.
type Opened = HashMap<FolderId, Option<(OpenFolder, Keywords)>>;

impl Worker {
    /// The messages of a folder whose names or details differ from the store's.
    pub(super) async fn differences(&self, folder: &Folder) -> Result<Vec<Candidate>> {
        let mut known = self.tracker.records.copies(folder.id, None).await?;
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
        let candidate = |name, details, known| Candidate {
            folder: folder.id,
            name,
            details,
            known,
            chosen: true,
            has_had_event: false,
            since: None,
        };
        let mut candidates = Vec::new();
        for (name, detail) in listed {
            let known = known.remove(&name);
            if known.as_ref().is_none_or(|(known, _)| *known != detail) {
                candidates.push(candidate(name, vec![detail], known));
            }
        }
        // These were missing from two listings, and need not wait to be missed again.
        let since = Instant::now().checked_sub(ABSENCE);
        candidates.extend(
            known.into_iter().map(|(name, known)| Candidate {
                since,
                ..candidate(name, Vec::new(), Some(known))
            }),
        );
        Ok(candidates)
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

    /// Puts candidates in the order in which to handle them, and chooses a first scan's lessons.
    pub(super) fn prioritise(&self, candidates: Vec<Candidate>, limit: usize) -> Vec<Candidate> {
        let mut opened = Opened::new();
        let describe = |candidate: &Candidate| {
            let (open, keywords) = self.open(&mut opened, candidate.folder).ok()??;
            let detail = candidate.details.last().filter(|_| candidate.known.is_none())?;
            let times = open.times(&candidate.name, detail).ok()??;
            Some(Waiting {
                role: self.tracker.role(candidate.folder),
                flags: keywords.flags(names::letters(detail)),
                arrived: times.written / NANOS,
                is_old: is_old(times, &self.tracker),
            })
        };
        backlog::order(candidates, describe, limit)
            .into_iter()
            .map(|(candidate, chosen)| Candidate { chosen, ..candidate })
            .collect()
    }

    /// Looks at each candidate's file. Returns what was observed, and what to look at again how soon.
    pub(super) fn inspect(
        &mut self,
        candidates: &[Candidate],
    ) -> (Observed, Vec<(Candidate, Duration)>) {
        let (mut opened, mut observed, mut later) =
            (Opened::new(), Observed::default(), Vec::new());
        for candidate in candidates {
            let finding = self.open(&mut opened, candidate.folder).and_then(|open| {
                open.map_or(Ok(Finding::Nothing), |open| self.find(candidate, open))
            });
            match finding {
                Ok(Finding::Nothing) => {}
                Ok(Finding::Wait(delay)) => later.push((candidate.clone(), delay)),
                Ok(Finding::Left(digest)) => {
                    observed.left.push((digest, candidate.folder, candidate.name.clone()))
                }
                Ok(Finding::Present { digest, copy, is_reflagged, clues }) => {
                    observed.reflagged.extend(is_reflagged.then(|| (digest, copy.clone())));
                    observed.files.push((digest, copy, clues));
                }
                Ok(Finding::Appeared(seen)) => observed.appeared.push(*seen),
                Err(cause) => {
                    let folder = self
                        .tracker
                        .folders
                        .get(&candidate.folder)
                        .map_or("", |folder| &folder.name);
                    let (subfolder, file) = names::join(
                        &candidate.name,
                        candidate.details.last().map_or("", String::as_str),
                    );
                    let path = format!("./{folder}/{subfolder}/{file}");
                    self.unread
                        .entry(candidate.folder)
                        .or_insert_with(|| self.backend.cannot("read", &path, &cause));
                }
            }
        }
        (observed, later)
    }

    fn find(
        &self,
        candidate: &Candidate,
        (open, keywords): &(OpenFolder, Keywords),
    ) -> io::Result<Finding> {
        let (started, waited) =
            (Instant::now(), candidate.since.map_or(Duration::ZERO, |since| since.elapsed()));
        let mut details =
            candidate.details.iter().rev().chain(candidate.known.iter().map(|(detail, _)| detail));
        let present = details.find_map(|detail| {
            open.times(&candidate.name, detail).map(|times| Some(detail).zip(times)).transpose()
        });
        let Some((detail, times)) = present.transpose()? else {
            return Ok(match candidate.known {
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
            folder: candidate.folder,
            name: candidate.name.clone(),
            detail: detail.clone(),
            flags: keywords.flags(letters),
        };
        let file = NewFile {
            name: &candidate.name,
            times,
            is_in_new: detail.starts_with("new"),
            was_in_new: candidate.details.iter().any(|detail| detail.starts_with("new")),
            has_had_event: candidate.has_had_event,
        };
        if let Some((known, digest)) = &candidate.known {
            let (is_reflagged, clues) = (known != detail, file.clues(self.listed_at, open));
            return Ok(Finding::Present { digest: *digest, copy, is_reflagged, clues });
        }
        if (0..WRITING.as_nanos() as i64).contains(&(now_nanos() - times.written)) {
            return Ok(Finding::Wait(WRITING));
        }
        // Dovecot lists a file that dsync has copied just after it puts it in place. A first scan
        // has no need to know, and must not be complete while its mail waits.
        let may_be_synced =
            times.age_at_birth() > 0 && times.written % NANOS == 0 && !is_old(times, &self.tracker);
        if is_fresh && may_be_synced && open.has_uidlist() && !open.is_synced(&candidate.name) {
            return Ok(Finding::Wait(ABSENCE));
        }
        let Some(bytes) = open.read(&candidate.name, detail)? else { return Ok(Finding::Nothing) };
        if bytes.is_empty() {
            return Ok(if is_fresh { Finding::Wait(ABSENCE) } else { Finding::Nothing });
        }
        let arrived = times.written.min(times.changed) / NANOS;
        let parsed = self.tracker.filter.parse(&bytes, arrived);
        let origin = file.origin(&self.tracker, parsed.message.date(), candidate.chosen);
        Ok(Finding::Appeared(Box::new(Appearance {
            signed: self.tracker.signed(&bytes, candidate.folder, origin, arrived),
            sighting: Sighting {
                role: self.tracker.role(candidate.folder),
                flags: copy.flags,
                origin,
                arrived,
                stamp: NonZeroI64::new(times.written),
                delivery: NonZeroI64::new(parsed.message.delivery()),
                relation: Relation::default(),
            },
            clues: file.clues(self.listed_at, open),
            moved_at: times.changed / NANOS,
            digest: parsed.message.digest(),
            fingerprint: parsed.message.fingerprint(),
            is_our_file: names::is_our_name(&candidate.name),
            waited,
            copy,
            parsed,
            started,
        })))
    }
}
