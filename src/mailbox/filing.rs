//! Moves messages to Junk or to another folder, and takes those moves back.
//!
//! A move is stored before it is made. After a crash in between it is tried again; after a crash
//! just behind it, the copy in Junk is still known to be our doing and teaches nothing.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tracing::info;

use super::backend::{MailboxBackend, Moved};
use super::batch::Batch;
use super::maildir::is_our_name;
use super::settings::is_listed;
use super::tracker::Tracker;
use crate::engine::{Part, now};

use crate::lessons::{Role, Side, shown_name};
use crate::message::Digest;

use crate::store::{Folder, FolderId, Known, MessageCopy, Move};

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
pub(super) struct PlannedMove {
    pub digest: Digest,
    pub copy: MessageCopy,
    pub message_id: String,
    pub by: MoveReason,
}

/// Why a message is moved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MoveReason {
    /// It scores as spam. It stays if it has been read meanwhile.
    Filter,
    /// The sorter has chosen this folder. It stays if it has been read meanwhile.
    Sorter(FolderId),
    /// It is a near-copy of mail that an admin has called spam. It stays if it has been read meanwhile.
    NearCopy,
    /// An admin has asked for it. `back_to` is the folder that it came from, if this undoes a move.
    Admin { back_to: Option<FolderId> },
}

impl PlannedMove {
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
            by: MoveReason::Filter,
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

    pub(super) fn plan_filing(&self, batch: &mut Batch) -> Vec<PlannedMove> {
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
                planned.extend(PlannedMove::each(digest, copies, &message_id));
            }
        }
        planned
    }

    async fn relocate(
        &mut self,
        backend: &mut impl MailboxBackend,
        copy: &MessageCopy,
        to: Side,
        by: MoveReason,
    ) -> Result<Moved> {
        let Some(folder) = self.folders.get(&copy.folder).cloned() else {
            return Ok(Moved::Gone);
        };
        if let MoveReason::Sorter(id) = by {
            let Some(target) = self.folders.get(&id) else { return Ok(Moved::NoTarget) };
            return backend.relocate(&folder, copy, target, true).await;
        }
        let origin = match by {
            MoveReason::Admin { back_to: Some(origin) } => {
                self.folders.get(&origin).filter(|origin| origin.role.side() == Some(to))
            }
            _ => None,
        };
        let only_unread =
            to == Side::Junk && matches!(by, MoveReason::Filter | MoveReason::NearCopy);
        if let Some(target) = origin.or_else(|| self.target(to, backend.official_junk()))
            && let moved @ (Moved::Done(_) | Moved::Gone) =
                backend.relocate(&folder, copy, target, only_unread).await?
        {
            return Ok(moved);
        }
        ensure!(to == Side::Junk, "the mailbox {} has no Inbox", self.mailbox.name);
        let found = backend.create_junk().await?;
        let is_same =
            |known: &&Folder| known.identity == found.identity && known.name == found.name;
        let junk = match self.folders.values().find(is_same) {
            Some(known) => known.clone(),
            None => self.records.put_folders(&[found], &[], &[]).await?.remove(0),
        };
        self.folders.insert(junk.id, junk.clone());
        backend.relocate(&folder, copy, &junk, only_unread).await
    }

    /// Makes moves that have been stored. Returns the `Message-ID`s of those that were made.
    pub(super) async fn make_moves(
        &mut self,
        backend: &mut impl MailboxBackend,
        mut batch: Batch,
        moves: Vec<PlannedMove>,
        to: Side,
    ) -> Result<Vec<String>> {
        batch.known.retain(|digest, _| moves.iter().any(|planned| planned.digest == *digest));
        let (mailbox, label) =
            (&self.mailbox.name.clone(), if to == Side::Junk { "junk" } else { "inbox" });
        let (mut made, mut failure) = (Vec::new(), None);
        for PlannedMove { digest, copy, message_id, by } in moves {
            let Some(known) = batch.known.get_mut(&digest) else { continue };
            match self.relocate(backend, &copy, to, by).await {
                Ok(Moved::Done(new)) => {
                    let folder =
                        if let MoveReason::Sorter(id) = by { self.folders.get(&id) } else { None };
                    let (label, folder) = folder
                        .map_or((label, None), |folder| ("folder", Some(shown_name(&folder.name))));
                    info!(to = %label, mailbox, folder, message_id, "moved");
                    self.services.metrics().moves.with_label_values(&[label]).inc();
                    known.copies.retain(|other| *other != copy);
                    if let Some(new) = new {
                        known.record.finish_move();
                        known.copies.push(new);
                    }
                    batch.changes.left.push((copy.folder, copy.name));
                    let is_over = to == Side::Kept || matches!(by, MoveReason::Admin { .. });
                    batch.changes.undone.extend(is_over.then_some(digest));
                    made.push(message_id);
                }
                Ok(Moved::Gone | Moved::NoTarget) => {
                    known.record.abandon_move();
                    batch.changes.undone.push(digest);
                }
                Err(cause) => {
                    // Filing spam is tried again when it comes due. An admin's move is theirs to repeat.
                    if to == Side::Kept || by != MoveReason::Filter {
                        known.record.abandon_move();
                    }
                    batch
                        .changes
                        .undone
                        .extend(matches!(by, MoveReason::Sorter(_)).then_some(digest));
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
                planned.extend(PlannedMove::each(digest, copies, &message_id));
            }
        }
        self.save(&mut batch).await?;
        let made = self.make_moves(backend, batch, planned, Side::Kept).await?;
        Ok(made
            .into_iter()
            .map(|message_id| Undone { mailbox: self.mailbox.name.clone(), message_id })
            .collect())
    }
}
