//! Makes the moves that an admin has asked for in the console, and takes them back.
//!
//! They are recorded as our own, so they teach nothing a second time. Where a message came from is
//! stored before it is moved, and an errand ends only after its move, so a crash repeats it harmlessly.

use anyhow::Result;
use tracing::info;

use super::filing::{Mover, Planned};
use super::is_listed;
use super::shelf::Shelf;
use super::tracker::Tracker;
use crate::engine::now;
use crate::lessons::{Role, Side};
use crate::model::Class;
use crate::store::{Copy, Decided, Involvement, Known, Move, Outcome};

fn destination(errand: &Decided) -> Side {
    if (errand.class == Class::Spam) != errand.is_return { Side::Junk } else { Side::Kept }
}

/// How an errand ends that finds nothing to move. After a crash, its move may have been made already.
fn outcome_without_move(errand: &Decided, known: &Known) -> Outcome {
    let is_there =
        known.record.where_we_filed_it().and_then(Role::side) == Some(destination(errand));
    match errand.is_return {
        false if is_there && errand.origin.is_some() => Outcome::Moved,
        true if is_there && errand.outcome == Outcome::Moved => Outcome::Returned,
        _ => Outcome::Left,
    }
}

impl Tracker {
    /// Does all errands that wait for this mailbox.
    pub(super) async fn run_errands(&mut self, shelf: &mut impl Shelf) -> Result<()> {
        let errands = self.engine.store.errands(&self.mailbox.name).await?;
        for together in
            errands.chunk_by(|a, b| (a.decision, a.is_return) == (b.decision, b.is_return))
        {
            self.run_together(shelf, together).await?;
        }
        Ok(())
    }

    /// The copy that an errand moves. Only one that is still where we put it is moved back.
    fn copy_for<'a>(&self, errand: &Decided, known: &'a Known) -> Option<&'a Copy> {
        let within = |role: Role| self.copy_in(known, |other| other == role);
        match (destination(errand), errand.is_return) {
            (_, true) if errand.origin.is_none() => None,
            // Once its move has begun, its record no longer allows another.
            _ if errand.involvement == Involvement::NearCopy && !errand.is_return => {
                within(Role::Inbox).filter(|copy| match errand.origin {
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

    /// Does errands that all lead to one side.
    async fn run_together(&mut self, shelf: &mut impl Shelf, errands: &[Decided]) -> Result<()> {
        let (to, mailbox) = (destination(&errands[0]), &self.mailbox.name);
        let digests: Vec<_> = errands.iter().map(|errand| errand.digest).collect();
        let (mut round, mut planned) = (self.begin(&digests).await?, Vec::new());
        let mut states: Vec<_> =
            errands.iter().map(|errand| (errand.clone(), Some(Outcome::Left))).collect();
        let spared = self.engine.store.spared(mailbox, &digests).await?;
        for (errand, outcome) in &mut states {
            let Some(known) = round.known.get_mut(&errand.digest) else { continue };
            let is_following = errand.involvement == Involvement::NearCopy && !errand.is_return;
            let is_spared = is_following && spared.contains_key(&errand.digest);
            let Some(copy) = self.copy_for(errand, known).filter(|_| !is_spared).cloned() else {
                *outcome = Some(outcome_without_move(errand, known));
                // A move that a crash kept from being made must not be tried again when it comes due.
                if known.copies.iter().any(|copy| Some(copy.folder) == errand.origin) {
                    known.record.abandon_move();
                }
                continue;
            };
            // If the way back is barred, the button stays.
            if errand.is_return {
                *outcome = Some(Outcome::Failed);
            }
            if self.settings.dry_run {
                info!(mailbox, message_id = errand.message_id, "would move, as the console asks");
            } else if !is_listed(&self.settings.never_move, mailbox) {
                let mut by = Mover::Admin { back_to: errand.origin.filter(|_| errand.is_return) };
                if is_following {
                    by = Mover::NearCopy;
                    // The admin has not seen it, so `mailweir undo` takes it back as it does our own moves.
                    let (digest, message_id) = (errand.digest, errand.message_id.clone());
                    round.changes.moves.push(Move { digest, at: now(), message_id });
                }
                if !errand.is_return {
                    errand.origin = Some(copy.folder);
                }
                *outcome = None;
                known.record.begin_move(to, now());
                planned.push(Planned {
                    digest: errand.digest,
                    copy,
                    message_id: errand.message_id.clone(),
                    by,
                });
            }
        }
        // An errand has its origin before its record says that it is moving, and ends only after that is saved.
        let (mut states, ended): (Vec<_>, Vec<_>) =
            states.into_iter().partition(|(_, outcome)| outcome.is_none());
        self.engine.store.put_errands(&states).await?;
        self.save(&mut round).await?;
        self.engine.store.put_errands(&ended).await?;
        if planned.is_empty() {
            return Ok(());
        }
        let copies: Vec<_> = planned.iter().map(|planned| planned.copy.clone()).collect();
        // A move that fails is reported as a problem of the mailbox, and shows below.
        let _ = self.make_moves(shelf, round, planned, to).await;
        let known = self.begin(&digests).await?.known;
        for ((errand, outcome), copy) in states.iter_mut().zip(copies) {
            *outcome = Some(match known.get(&errand.digest) {
                Some(known) if known.copies.contains(&copy) => Outcome::Failed,
                _ if errand.is_return => Outcome::Returned,
                _ => Outcome::Moved,
            });
        }
        self.engine.store.put_errands(&states).await
    }
}
