//! Makes the moves that an admin has asked for in the console, and takes them back.
//!
//! They are recorded as our own, so they teach nothing a second time. Where a message came from is
//! stored before it is moved, and a pending move ends only after its move, so a crash repeats it harmlessly.

use anyhow::Result;
use tracing::info;

use super::backend::MailboxBackend;
use super::filing::{MoveReason, PlannedMove};
use super::settings::is_listed;
use super::tracker::Tracker;
use crate::engine::now;
use crate::lessons::{Role, Side};
use crate::model::Class;
use crate::store::{Decided, Involvement, Known, MessageCopy, Move, Outcome};

fn destination(pending_move: &Decided) -> Side {
    if (pending_move.class == Class::Spam) != pending_move.is_return {
        Side::Junk
    } else {
        Side::Kept
    }
}

/// How a pending move ends that finds nothing to move. After a crash, its move may have been made already.
fn outcome_without_move(pending_move: &Decided, known: &Known) -> Outcome {
    let is_there =
        known.record.where_we_filed_it().and_then(Role::side) == Some(destination(pending_move));
    match pending_move.is_return {
        false if is_there && pending_move.origin.is_some() => Outcome::Moved,
        true if is_there && pending_move.outcome == Outcome::Moved => Outcome::Returned,
        _ => Outcome::Left,
    }
}

impl Tracker {
    /// Does all pending moves that wait for this mailbox.
    pub(super) async fn run_pending_moves(
        &mut self,
        backend: &mut impl MailboxBackend,
    ) -> Result<()> {
        let pending_moves = self.records.pending_moves().await?;
        for together in
            pending_moves.chunk_by(|a, b| (a.decision, a.is_return) == (b.decision, b.is_return))
        {
            self.run_together(backend, together).await?;
        }
        Ok(())
    }

    /// The copy that a pending move moves. Only one that is still where we put it is moved back.
    fn copy_for<'a>(&self, pending_move: &Decided, known: &'a Known) -> Option<&'a MessageCopy> {
        let within = |role: Role| self.copy_in(known, |other| other == role);
        match (destination(pending_move), pending_move.is_return) {
            (_, true) if pending_move.origin.is_none() => None,
            // Once its move has begun, its record no longer allows another.
            _ if pending_move.involvement == Involvement::NearCopy && !pending_move.is_return => {
                within(Role::Inbox).filter(|copy| match pending_move.origin {
                    None => known.record.wants_rescoring(copy.flags, now()),
                    Some(_) => !known.record.was_rescued(),
                })
            }
            (Side::Junk, false) => within(Role::Inbox).or_else(|| within(Role::Kept)),
            (Side::Junk, true) => {
                within(Role::Inbox).filter(|_| known.record.where_we_filed_it() == Some(Role::Kept))
            }
            (Side::Kept, false) => within(Role::Junk),
            (Side::Kept, true) => {
                within(Role::Junk).filter(|_| known.record.where_we_filed_it() == Some(Role::Junk))
            }
        }
    }

    /// Does pending moves that all lead to one side.
    async fn run_together(
        &mut self,
        backend: &mut impl MailboxBackend,
        pending_moves: &[Decided],
    ) -> Result<()> {
        let (to, mailbox) = (destination(&pending_moves[0]), &self.mailbox.name);
        let digests: Vec<_> =
            pending_moves.iter().map(|pending_move| pending_move.digest).collect();
        let (mut batch, mut planned) = (self.begin(&digests).await?, Vec::new());
        let mut states: Vec<_> = pending_moves
            .iter()
            .map(|pending_move| (pending_move.clone(), Some(Outcome::Left)))
            .collect();
        let spared = self.filter.spared(&digests).await?;
        for (pending_move, outcome) in &mut states {
            let Some(known) = batch.known.get_mut(&pending_move.digest) else { continue };
            let is_following =
                pending_move.involvement == Involvement::NearCopy && !pending_move.is_return;
            let is_spared = is_following && spared.contains_key(&pending_move.digest);
            let Some(copy) = self.copy_for(pending_move, known).filter(|_| !is_spared).cloned()
            else {
                *outcome = Some(outcome_without_move(pending_move, known));
                // A move that a crash kept from being made must not be tried again when it comes due.
                if known.copies.iter().any(|copy| Some(copy.folder) == pending_move.origin) {
                    known.record.abandon_move();
                }
                continue;
            };
            // If it may not be moved back, that counts as failed, so that the console still offers the undo.
            if pending_move.is_return {
                *outcome = Some(Outcome::Failed);
            }
            if self.settings.dry_run {
                info!(
                    mailbox,
                    message_id = pending_move.message_id,
                    "would move, as the console asks"
                );
            } else if !is_listed(&self.settings.never_move, mailbox) {
                let mut by = MoveReason::Admin {
                    back_to: pending_move.origin.filter(|_| pending_move.is_return),
                };
                if is_following {
                    by = MoveReason::NearCopy;
                    // The admin has not seen it, so `mailweir undo` takes it back as it does our own moves.
                    let (digest, message_id) =
                        (pending_move.digest, pending_move.message_id.clone());
                    batch.changes.moves.push(Move { digest, at: now(), message_id });
                }
                if !pending_move.is_return {
                    pending_move.origin = Some(copy.folder);
                }
                *outcome = None;
                known.record.begin_move(to, now());
                planned.push(PlannedMove {
                    digest: pending_move.digest,
                    copy,
                    message_id: pending_move.message_id.clone(),
                    by,
                });
            }
        }
        // A pending move has its origin before its record says that it is moving, and ends only after that is saved.
        let (mut states, ended): (Vec<_>, Vec<_>) =
            states.into_iter().partition(|(_, outcome)| outcome.is_none());
        self.records.put_pending_moves(&states).await?;
        self.save(&mut batch).await?;
        self.records.put_pending_moves(&ended).await?;
        if planned.is_empty() {
            return Ok(());
        }
        let copies: Vec<_> = planned.iter().map(|planned| planned.copy.clone()).collect();
        // A move that fails is reported as a problem of the mailbox, and shows below.
        let _ = self.make_moves(backend, batch, planned, to).await;
        let known = self.begin(&digests).await?.known;
        for ((pending_move, outcome), copy) in states.iter_mut().zip(copies) {
            *outcome = Some(match known.get(&pending_move.digest) {
                Some(known) if known.copies.contains(&copy) => Outcome::Failed,
                _ if pending_move.is_return => Outcome::Returned,
                _ => Outcome::Moved,
            });
        }
        self.records.put_pending_moves(&states).await
    }
}
