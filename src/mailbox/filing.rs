//! What mailweir does in a mailbox of its own accord: filing spam, taking that back, and coming back
//! to kept mail when its time has come.
//!
//! A move is stored before it is made. After a crash in between it is tried again; after a crash
//! just behind it, the copy in Junk is still known to be our doing and teaches nothing.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tracing::info;

use super::backend::{MailboxBackend, Moved};
use super::batch::Batch;
use super::maildir::is_our_name;
use super::settings::is_listed;
use super::tracker::Tracker;
use crate::engine::{Delivered, Part, now};
use crate::features::ParsedMessage;
use crate::lessons::{Action, Record, Role, Side, Time, shown_name};
use crate::message::Digest;
use crate::model::Score;
use crate::store::{Folder, FolderId, Known, MessageCopy, Move};

/// Messages whose time has come are handled this many at a time.
const DUE_PAGE: i64 = 30;

/// `undo` brings back up to this many identical copies of a message.
const MAX_UNDONE_COPIES: usize = 1_000_000;

/// A move that was taken back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undone {
    /// In which mailbox.
    pub mailbox: String,
    /// The message's `Message-ID`.
    pub message_id: String,
}

/// A move that has been decided.
pub(super) struct Planned {
    pub digest: Digest,
    pub copy: MessageCopy,
    pub message_id: String,
    pub by: Mover,
}

/// A message that was let in, and now scores as spam.
struct Rescored {
    digest: Digest,
    known: Known,
    parsed: ParsedMessage,
    score: Score,
    took: Duration,
}

/// Who has decided a move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mover {
    /// We have, and so leave mail alone that has been read meanwhile.
    Filter,
    /// Likewise, but into this folder in place of Junk.
    Sorter(FolderId),
    /// An admin has junked what it is a near-copy of. It too is left alone if it has been read.
    NearCopy,
    /// An admin, who may be taking back a move out of this folder.
    Admin { back_to: Option<FolderId> },
}

impl Planned {
    /// Our own moves of these copies of a message.
    fn each(
        digest: Digest,
        copies: Vec<MessageCopy>,
        message_id: &str,
    ) -> impl Iterator<Item = Self> {
        copies.into_iter().map(move |copy| Self {
            digest,
            copy,
            message_id: message_id.to_owned(),
            by: Mover::Filter,
        })
    }
}

impl Tracker {
    fn holds(&self, copy: &MessageCopy, role: Role) -> bool {
        !copy.flags.deleted && self.role(copy.folder) == role
    }

    pub(super) fn copy_in<'a>(
        &self,
        known: &'a Known,
        wanted: impl Fn(Role) -> bool,
    ) -> Option<&'a MessageCopy> {
        known.copies.iter().find(|copy| !copy.flags.deleted && wanted(self.role(copy.folder)))
    }

    /// The folder that our moves to a side go to. Of several Junks, that is the official one, or the least nested.
    fn target(&self, side: Side, official: Option<&str>) -> Option<&Folder> {
        let role = if side == Side::Junk { Role::Junk } else { Role::Inbox };
        let folders = self.folders.values().filter(|folder| folder.role == role);
        folders.min_by_key(|folder| {
            (
                official != Some(&folder.name),
                folder.name.matches(['.', '/']).count(),
                !folder.name.ends_with("Junk"),
                folder.id,
            )
        })
    }

    pub(super) fn plan_filing(&self, batch: &mut Batch) -> Vec<Planned> {
        let (mailbox, mut planned) = (self.mailbox.name.as_str(), Vec::new());
        for (digest, message_id) in std::mem::take(&mut batch.to_file) {
            let Some(known) = batch.known.get_mut(&digest) else { continue };
            // The same bytes may have been delivered more than once.
            let is_waiting =
                |copy: &&MessageCopy| !copy.flags.seen && self.holds(copy, Role::Inbox);
            let copies: Vec<_> = known.copies.iter().filter(is_waiting).cloned().collect();
            if copies.is_empty() {
                continue;
            }
            if self.settings.dry_run {
                info!(mailbox, message_id, "would move to Junk");
            } else if !is_listed(&self.settings.never_move, mailbox) {
                known.record.begin_move(Side::Junk, self.services.steady_now());
                batch.changes.moves.push(Move {
                    digest,
                    at: now(),
                    message_id: message_id.clone(),
                });
                planned.extend(Planned::each(digest, copies, &message_id));
            }
        }
        planned
    }

    async fn relocate(
        &mut self,
        backend: &mut impl MailboxBackend,
        copy: &MessageCopy,
        to: Side,
        by: Mover,
    ) -> Result<Moved> {
        let Some(folder) = self.folders.get(&copy.folder).cloned() else {
            return Ok(Moved::Gone);
        };
        if let Mover::Sorter(id) = by {
            let Some(target) = self.folders.get(&id) else { return Ok(Moved::NoTarget) };
            return backend.relocate(&folder, copy, target, true).await;
        }
        let origin = match by {
            Mover::Admin { back_to: Some(origin) } => {
                self.folders.get(&origin).filter(|origin| origin.role.side() == Some(to))
            }
            _ => None,
        };
        let only_unread = to == Side::Junk && matches!(by, Mover::Filter | Mover::NearCopy);
        if let Some(target) = origin.or_else(|| self.target(to, backend.official_junk()))
            && let moved @ (Moved::Done(_) | Moved::Gone) =
                backend.relocate(&folder, copy, target, only_unread).await?
        {
            return Ok(moved);
        }
        ensure!(to == Side::Junk, "the mailbox {} has no Inbox", self.mailbox.name);
        let mut junk = backend.create_junk().await?;
        match self
            .folders
            .values()
            .find(|known| known.identity == junk.identity && known.name == junk.name)
        {
            Some(known) => junk = known.clone(),
            None => self.records.put_folders(std::slice::from_mut(&mut junk), &[]).await?,
        }
        self.folders.insert(junk.id, junk.clone());
        backend.relocate(&folder, copy, &junk, only_unread).await
    }

    /// Makes moves that have been stored. Returns the `Message-ID`s of those that were made.
    pub(super) async fn make_moves(
        &mut self,
        backend: &mut impl MailboxBackend,
        mut batch: Batch,
        moves: Vec<Planned>,
        to: Side,
    ) -> Result<Vec<String>> {
        batch.known.retain(|digest, _| moves.iter().any(|planned| planned.digest == *digest));
        let (mailbox, place) =
            (&self.mailbox.name.clone(), if to == Side::Junk { "junk" } else { "inbox" });
        let (mut made, mut failure) = (Vec::new(), None);
        for Planned { digest, copy, message_id, by } in moves {
            let Some(known) = batch.known.get_mut(&digest) else { continue };
            match self.relocate(backend, &copy, to, by).await {
                Ok(Moved::Done(new)) => {
                    let folder =
                        if let Mover::Sorter(id) = by { self.folders.get(&id) } else { None };
                    let (place, folder) = folder
                        .map_or((place, None), |folder| ("folder", Some(shown_name(&folder.name))));
                    info!(to = %place, mailbox, folder, message_id, "moved");
                    self.services.metrics().moves.with_label_values(&[place]).inc();
                    known.copies.retain(|other| *other != copy);
                    if let Some(new) = new {
                        known.record.finish_move();
                        known.copies.push(new);
                    }
                    batch.changes.left.push((copy.folder, copy.name));
                    let is_over = to == Side::Kept || matches!(by, Mover::Admin { .. });
                    batch.changes.undone.extend(is_over.then_some(digest));
                    made.push(message_id);
                }
                Ok(Moved::Gone | Moved::NoTarget) => {
                    known.record.abandon_move();
                    batch.changes.undone.push(digest);
                }
                Err(cause) => {
                    // Filing spam is tried again when it comes due. An admin's move is theirs to repeat.
                    if to == Side::Kept || by != Mover::Filter {
                        known.record.abandon_move();
                    }
                    batch.changes.undone.extend(matches!(by, Mover::Sorter(_)).then_some(digest));
                    failure = Some(cause);
                }
            }
        }
        self.save(&mut batch).await?;
        if failure.is_some() || !made.is_empty() {
            self.services.problems().note(Part::Moves(mailbox.clone()), failure.as_ref());
        }
        failure.filter(|_| to == Side::Kept).map_or(Ok(made), Err)
    }

    /// Moves these messages back to the Inbox, if they are still where we put them. That teaches nothing.
    pub(super) async fn undo(
        &mut self,
        backend: &mut impl MailboxBackend,
        moves: Vec<Move>,
    ) -> Result<Vec<Undone>> {
        let digests: Vec<_> = moves.iter().map(|made| made.digest).collect();
        let known = self.records.messages_with_copies(&digests, MAX_UNDONE_COPIES).await?;
        let mut batch = Batch { known, ..Batch::default() };
        let mut planned = Vec::new();
        for Move { digest, message_id, .. } in moves {
            if let Some(known) = batch.known.get_mut(&digest)
                && let Some(ours) = known.record.where_we_filed_it()
                && let Some(first) = self.copy_in(known, |role| role == ours).cloned()
            {
                let mut copies = known.copies.clone();
                copies.retain(|copy| {
                    self.holds(copy, ours) && (ours == Role::Junk || *copy == first)
                });
                // Beside the copies that we have moved, there may be one that the owner has.
                if copies.iter().any(|copy| is_our_name(&copy.name)) {
                    copies.retain(|copy| is_our_name(&copy.name));
                }
                known.record.begin_move(Side::Kept, now());
                planned.extend(Planned::each(digest, copies, &message_id));
            }
        }
        self.save(&mut batch).await?;
        let made = self.make_moves(backend, batch, planned, Side::Kept).await?;
        Ok(made
            .into_iter()
            .map(|message_id| Undone { mailbox: self.mailbox.name.clone(), message_id })
            .collect())
    }

    /// The unread mail in the Inbox that came since a time, may be filed, and now scores as spam.
    async fn now_spam(
        &self,
        backend: &mut impl MailboxBackend,
        since: Time,
    ) -> Result<Vec<Rescored>> {
        let recent = self.filter.rescorable(since).await?;
        let mut found = Vec::new();
        for (digest, known) in self.begin(&recent).await?.known {
            let started = Instant::now();
            if let Some(copy) = self.copy_in(&known, |role| role == Role::Inbox)
                && known.record.wants_rescoring(copy.flags, now())
                && let Some(parsed) = self.reread(backend, copy, known.record.arrived).await?
                && let score = self.filter.score(&parsed).score
                && score.is_spam()
            {
                found.push(Rescored { digest, known, parsed, score, took: started.elapsed() });
            }
        }
        Ok(found)
    }

    async fn file_rescored(
        &mut self,
        backend: &mut impl MailboxBackend,
        spam: Vec<Rescored>,
    ) -> Result<()> {
        let mut batch = Batch::default();
        for Rescored { digest, mut known, parsed, score, took } in spam {
            let (started, arrived) = (Instant::now() - took, known.record.arrived);
            self.filter.record_verdict(&parsed, Delivered { digest, arrived }, score, started);
            known.record.called_spam = Some(true);
            batch.known.insert(digest, known);
            batch.act(Some(Action::File), digest, parsed, arrived);
        }
        self.commit(backend, batch).await
    }

    /// Scores recent unread mail again, after the model has learned much, and files what is now spam.
    pub(super) async fn rescore(&mut self, backend: &mut impl MailboxBackend) -> Result<()> {
        let mut spam = self.now_spam(backend, self.filter.rescoring_horizon().await?).await?;
        // A decision in the console may have changed the model meanwhile.
        let horizon = self.filter.rescoring_horizon().await?;
        spam.retain(|one| one.known.record.arrived >= horizon);
        self.file_rescored(backend, spam).await
    }

    /// Files the recent unread near-copies of messages that were corrected to spam.
    pub(super) async fn file_near_copies(
        &mut self,
        backend: &mut impl MailboxBackend,
        corrected: &[Digest],
    ) -> Result<()> {
        let Some(is_near_copy) = self.filter.near_copy_test(corrected).await? else {
            return Ok(());
        };
        let mut spam = self.now_spam(backend, Record::rescoring_horizon(now())).await?;
        spam.retain(|one| is_near_copy(&one.parsed.message));
        self.file_rescored(backend, spam).await
    }

    /// Handles some of the messages whose time has come. Returns whether there may be more.
    pub(super) async fn handle_due(&mut self, backend: &mut impl MailboxBackend) -> Result<bool> {
        let now = self.services.steady_now();
        let digests = self.records.messages_due(now, DUE_PAGE).await?;
        let mut batch = Batch::default();
        for (digest, mut known) in self.begin(&digests).await?.known {
            let (copy, arrived) = (
                self.copy_in(&known, |role| role.side() == Some(Side::Kept)),
                known.record.arrived,
            );
            let parsed = match copy {
                Some(copy) => self.reread(backend, copy, arrived).await?,
                None => None,
            };
            let spam =
                parsed.as_ref().is_some_and(|parsed| self.filter.score(parsed).score.is_spam());
            let place = copy.map(|copy| (self.role(copy.folder), copy.flags));
            let action = known.record.come_due(place, spam, self.mailbox.active_at, now);
            batch.known.insert(digest, known);
            if let Some(parsed) = parsed {
                batch.act(action, digest, parsed, arrived);
            }
        }
        self.commit(backend, batch).await?;
        Ok(digests.len() as i64 == DUE_PAGE)
    }
}
