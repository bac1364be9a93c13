//! Recognises a Maildir that was renamed or moved, so that it stays one mailbox.
//!
//! A Maildir is known by its mail: the same messages under the same file names. Neither its name nor its
//! inode is enough, since both are given to other people. It counts as moved only once the old path no
//! longer holds that mail.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use tokio::task::block_in_place;

use super::maildir::{Maildir, Sampled, mailbox_name};
use super::services::Services;
use crate::engine::now;

use crate::lessons::{CopyPath, DAY, MINUTE, Time};
use crate::store::{Location, Mailbox, MailboxId};

/// Fewer messages in common than this may be a welcome mail that everybody gets.
const MIN_SHARED: usize = 3;
/// A copy is joined with its original if that is deleted within this time.
const OVERLAP: Time = 35 * DAY;
const NANOS: i64 = 1_000_000_000;

/// A mailbox that has turned up at another path.
pub(super) struct Rename {
    pub mailbox: Mailbox,
    pub location: Location,
    /// The name that its new path gives it.
    name: String,
    /// The mailbox as which it has been watched there while the original still existed.
    pub copy: Option<Mailbox>,
}

/// What a Maildir holds: how many messages, and the fingerprints of some.
struct Contents {
    /// The identity of its Inbox.
    inbox: Option<i64>,
    count: usize,
    sample: Vec<Sampled<i64>>,
}

struct Search<'a> {
    services: &'a Services,
    mailboxes: HashMap<MailboxId, Mailbox>,
    inboxes: HashSet<(i64, MailboxId)>,
}

/// Whether nothing that could be a Maildir is at a mailbox's path.
fn has_vanished(mailbox: &Mailbox) -> bool {
    mailbox.location.maildir().is_some_and(|path| matches!(Maildir::at(path), Ok(None)))
}

impl Search<'_> {
    fn contents(&self, maildir: &Maildir) -> Option<Contents> {
        let fingerprint = |bytes: &[u8]| self.services.fingerprint(bytes);
        let (count, sample) = block_in_place(|| maildir.sample(fingerprint)).ok()?;
        Some(Contents { inbox: maildir.inbox_identity(), count, sample })
    }

    fn is_inbox_of(&self, inbox: Option<i64>, mailbox: &Mailbox) -> bool {
        inbox.is_some_and(|inbox| self.inboxes.contains(&(inbox, mailbox.id)))
    }

    /// Whether these are a mailbox's contents, as that was at some time after `since`.
    async fn is_mail_of(
        &self,
        contents: &Contents,
        mailbox: &Mailbox,
        since: Time,
    ) -> Result<bool> {
        let records = self.services.list.records(mailbox.id);
        let fingerprints: Vec<_> = contents.sample.iter().map(|file| file.content).collect();
        let known =
            records.messages(&records.messages_by_fingerprint(&fingerprints).await?).await?;
        let is_known = |file: &&Sampled<i64>| {
            known.values().filter(|known| known.fingerprint == file.content).any(|known| {
                known.record.paths.includes(CopyPath::new(&file.folder, &file.name))
                    || known.copies.iter().any(|copy| copy.name == file.name)
            })
        };
        let shared = contents.sample.iter().filter(is_known).count();
        let had = records.count_messages(since).await?;
        Ok(if self.is_inbox_of(contents.inbox, mailbox) {
            shared > 0 || had == 0
        } else {
            shared >= MIN_SHARED && 2 * shared >= contents.sample.len() && 2 * contents.count >= had
        })
    }

    /// Whether a mailbox's path no longer holds it, or is only another way to this Maildir.
    fn has_left(&self, mailbox: &Mailbox, path: &Path, found: &Maildir) -> bool {
        match Maildir::at(path) {
            Ok(None) => true,
            Ok(Some(old)) if old.identity == found.identity => true,
            // If the very directory has moved, whatever is at its old path came later.
            Ok(Some(_)) => self.is_inbox_of(found.inbox_identity(), mailbox),
            Err(_) => false,
        }
    }

    /// The mailbox whose mail a Maildir holds, if it has left its own path. `watched` is the one at this path.
    async fn original(
        &self,
        maildir: &Maildir,
        watched: Option<&Mailbox>,
    ) -> Result<Option<&Mailbox>> {
        let Some(contents) = self.contents(maildir) else { return Ok(None) };
        let fingerprints: Vec<_> = contents.sample.iter().map(|file| file.content).collect();
        let same_inbox = self.inboxes.iter().filter(|(inbox, _)| Some(*inbox) == contents.inbox);
        let mut candidates: Vec<_> = same_inbox.map(|&(_, id)| id).collect();
        candidates.extend(self.services.list.mailboxes_knowing(&fingerprints).await?);
        let since = watched.map_or(now(), |watched| watched.since / NANOS) - DAY;
        for mailbox in candidates.iter().filter_map(|id| self.mailboxes.get(id)) {
            if let Some(path) = mailbox.location.maildir()
                && path != maildir.path
                && self.has_left(mailbox, path, maildir)
                && self.is_mail_of(&contents, mailbox, since).await?
            {
                return Ok(Some(mailbox));
            }
        }
        Ok(None)
    }

    /// Whether a mailbox began as a copy of another: it came later, and with no older mail of its own.
    async fn began_as_copy(&self, copy: &Mailbox, original: &Mailbox) -> Result<bool> {
        let records = self.services.list.records(copy.id);
        let own = records.messages(&records.messages_unknown_to(original.id).await?).await?;
        let is_later = copy.id > original.id && copy.since != original.since;
        Ok(is_later
            && own.values().all(|known| known.record.arrived >= copy.since / NANOS - MINUTE))
    }
}

/// The mailboxes that have moved to one of these Maildirs. `is_watched` says whether a task is at work
/// on a path, in which case that can only be a copy.
pub(super) async fn find_renames(
    services: &Services,
    maildirs: &[&Maildir],
    is_watched: impl Fn(&Location) -> bool,
) -> Result<Vec<Rename>> {
    let stored = services.list.mailboxes().await?;
    let vanished = block_in_place(|| {
        stored
            .iter()
            .filter(|mailbox| has_vanished(mailbox))
            .map(|mailbox| mailbox.since)
            .collect::<Vec<_>>()
    });
    let search = Search {
        services,
        mailboxes: stored.iter().map(|mailbox| (mailbox.id, mailbox.clone())).collect(),
        inboxes: services.list.inboxes().await?.into_iter().collect(),
    };
    let by_location: HashMap<_, _> =
        stored.iter().map(|mailbox| (&mailbox.location, mailbox)).collect();
    let known_inboxes: HashSet<_> = search.inboxes.iter().map(|&(inbox, _)| inbox).collect();
    let mut renames = Vec::<Rename>::new();
    for maildir in maildirs {
        let location = Location::of_maildir(&maildir.path);
        let watched = by_location.get(&location).copied();
        let inbox = (!is_watched(&location)).then(|| maildir.inbox_identity());
        let is_in_place = watched
            .is_some_and(|watched| inbox.is_none_or(|inbox| search.is_inbox_of(inbox, watched)));
        let is_worth_a_look = match watched.filter(|_| is_in_place) {
            Some(copy) => {
                now() - copy.since / NANOS < OVERLAP
                    && vanished.iter().any(|&since| since < copy.since)
            }
            None => {
                !vanished.is_empty()
                    || inbox.flatten().is_some_and(|inbox| known_inboxes.contains(&inbox))
            }
        };
        if is_worth_a_look
            && let Some(original) = search.original(maildir, watched).await?
            && renames.iter().all(|rename| rename.mailbox.id != original.id)
        {
            let is_same_directory = search.is_inbox_of(inbox.flatten(), original);
            // One person's mail may have been handed on to another, who was there before.
            if let Some(watched) = watched.filter(|_| !is_same_directory)
                && !search.began_as_copy(watched, original).await?
            {
                continue;
            }
            let copy = watched.filter(|_| !is_same_directory).cloned();
            renames.push(Rename {
                mailbox: original.clone(),
                location,
                name: mailbox_name(&maildir.path),
                copy,
            });
        }
    }
    Ok(renames)
}

impl Rename {
    /// Gives the mailbox the name of its new path. No task may be watching it or its copy.
    pub async fn apply(&self, services: &Services) -> Result<()> {
        let is_taken = services.list.mailbox_named(&self.name).await?.is_some_and(|other| {
            other.id != self.mailbox.id && other.location != self.location && !has_vanished(&other)
        });
        // Two mailboxes would have one name, so the second goes by its location.
        let name = if is_taken { &*self.location } else { &*self.name };
        services.rename_mailbox(&self.mailbox, name, &self.location, self.copy.as_ref()).await
    }
}
