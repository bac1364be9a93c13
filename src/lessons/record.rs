//! What is known of one message in one mailbox, and what to do about it as time passes.

use std::num::NonZeroI64;

use serde::{Deserialize, Deserializer, Serialize};

use super::{DAY, Flags, Label, MINUTE, Origin, PathHistory, Role, Side, Sighting, Source, Time};
use crate::model::Class;

/// Kept mail becomes ham this long after it was read,
const HAM_AFTER_READING: Time = DAY;
/// or this long after it came,
const HAM_IF_UNREAD: Time = 14 * DAY;
/// and never if its owner has shown no sign of life this long after it came.
const GIVE_UP: Time = 45 * DAY;
/// After a correction, unread mail up to this age is scored again.
const RECENT: Time = 3 * DAY;
/// A move of ours that was recorded but not made is tried again after this long.
const RETRY: Time = MINUTE;

/// What mailweir makes of a message that it meets in a mailbox.
#[derive(Clone, Copy, Debug, Default)]
pub struct Opinion {
    /// It scores as spam now.
    pub spam: bool,
    /// We called it spam in transit.
    pub tagged: bool,
    /// Another filter's header calls it spam, and a ready model is sure that it is ham.
    pub misfiled: bool,
}

/// What to do about a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Learn it.
    Teach(Label),
    /// Move it from the Inbox to Junk.
    File,
}

/// Who last moved a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum MovedBy {
    Nobody,
    /// Its owner, to a folder with this role.
    Owner(Role),
    /// We did, or a Sieve rule did on our suggestion.
    Us,
    /// We are about to sort it into a folder.
    #[serde(alias = "UsSoon")]
    AboutToSort,
    /// We did, and a restore has taken that back.
    UsBeforeRestore,
}

/// A copy that has appeared on the other side, and is a move if the known copies leave in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct UnfinishedMove {
    pub to: Role,
    /// The copy's [`Sighting::stamp`].
    pub stamp: Option<NonZeroI64>,
    pub until: Time,
}

/// One message's history in one mailbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// When it reached the mailbox.
    pub arrived: Time,
    /// The [`Sighting::stamp`] of its latest copy.
    #[serde(deserialize_with = "zero_as_none")]
    pub(super) stamp: Option<NonZeroI64>,
    /// The [`Sighting::delivery`] of its first copy.
    #[serde(deserialize_with = "zero_as_none")]
    pub(super) delivery: Option<NonZeroI64>,
    /// The side that it was last seen on.
    pub(super) side: Option<Side>,
    /// It was seen in Trash since.
    pub(super) trashed: bool,
    /// Our verdict, if it came while we were watching.
    pub called_spam: Option<bool>,
    /// It was delivered to the Inbox, and neither we nor anyone else has moved it.
    pub(super) movable: bool,
    /// We have decided to move it to this side, and have not yet seen it there.
    pub(super) own_move: Option<Side>,
    #[serde(alias = "mover")]
    pub(super) moved_by: MovedBy,
    /// What its keyword last called it.
    pub(super) keyword: Option<Class>,
    /// When [`Record::come_due`] has something to do.
    pub due: Option<Time>,
    /// When a copy last left each side.
    pub(super) left_at: [Option<Time>; 2],
    /// The names and files that it has had.
    #[serde(default)]
    pub paths: PathHistory,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) unfinished_move: Option<UnfinishedMove>,
}

/// 0.1.0 stored 0 for a number that was missing.
fn zero_as_none<'de, D: Deserializer<'de>>(stored: D) -> Result<Option<NonZeroI64>, D::Error> {
    Ok(Option::deserialize(stored)?.and_then(NonZeroI64::new))
}

impl Record {
    /// The record of a message that was not known, and what to do about it.
    pub fn first_seen(sighting: &Sighting, opinion: Opinion, now: Time) -> (Self, Option<Action>) {
        let Sighting { role, flags, origin, arrived, stamp, delivery, .. } = *sighting;
        let is_new = !matches!(origin, Origin::FirstScan { .. });
        let mut record = Self {
            arrived,
            stamp,
            delivery,
            side: role.side(),
            trashed: false,
            called_spam: (is_new && role.side() == Some(Side::Kept) || opinion.tagged)
                .then_some(opinion.spam || opinion.tagged),
            movable: origin == Origin::Delivered
                && role == Role::Inbox
                && flags.keyword != Some(Class::Ham),
            own_move: None,
            moved_by: MovedBy::Nobody,
            keyword: flags.keyword,
            due: None,
            left_at: [None; 2],
            paths: PathHistory::default(),
            unfinished_move: None,
        };
        let lesson = Sighting::first_lesson(role, flags).filter(|label| match (origin, role) {
            (_, Role::Junk) if opinion.tagged || opinion.misfiled => false,
            (Origin::FirstScan { chosen }, _) => chosen,
            // An import's lessons are chosen together, once it has ended.
            (Origin::Placed, _) => label.source == Source::Keyword,
            (_, Role::Junk) => true,
            _ => label.source == Source::Keyword,
        });
        let is_judged = lesson.is_some()
            || origin == Origin::FirstScan { chosen: false }
            || (origin == Origin::Placed && Sighting::first_lesson(role, flags).is_some());
        if record.side == Some(Side::Kept) && !is_judged && Self::may_become_ham(arrived, now) {
            record.due = Some(arrived + HAM_IF_UNREAD);
            record.note_if_read(flags, now);
        }
        let files = opinion.spam && record.may_file(flags);
        (record, if files { Some(Action::File) } else { lesson.map(Action::Teach) })
    }

    /// Whether kept mail that came at this time can still become ham by staying where it is.
    pub fn may_become_ham(arrived: Time, now: Time) -> bool {
        now - arrived < GIVE_UP
    }

    /// The side that it was last seen on.
    pub fn side(&self) -> Option<Side> {
        self.side
    }

    /// It was first seen where its owner has put it.
    pub fn note_placed(&mut self, role: Role) {
        self.moved_by = MovedBy::Owner(role);
    }

    /// A copy's flags have changed.
    pub fn reflagged(
        &mut self,
        role: Role,
        before: Flags,
        flags: Flags,
        now: Time,
    ) -> Option<Label> {
        if flags.deleted && !before.deleted {
            self.left(role, now);
        }
        let side = role.side().filter(|_| !flags.deleted)?;
        self.note_if_read(flags, now);
        // A restored copy may have come with a keyword that the record does not have.
        let class =
            flags.keyword.filter(|_| ![self.keyword, before.keyword].contains(&flags.keyword));
        self.keyword = flags.keyword;
        self.movable &= class != Some(Class::Ham);
        // Clients mark whatever lies in Junk, and so would hand our own verdict back to us.
        class
            .filter(|&class| side == Side::Kept || class == Class::Ham)
            .map(|class| Label { class, source: Source::Keyword })
    }

    pub(super) fn note_if_read(&mut self, flags: Flags, now: Time) {
        if flags.seen && self.own_move.is_none() {
            self.due = self.due.map(|due| due.min(now + HAM_AFTER_READING));
        }
    }

    /// A copy has left a folder with this role.
    pub fn left(&mut self, role: Role, now: Time) {
        if let Some(side) = role.side() {
            self.left_at[side as usize] = Some(now);
        }
    }

    /// Whether a copy has ever been seen to leave this side.
    pub fn has_left(&self, side: Side) -> bool {
        self.left_at[side as usize].is_some()
    }

    /// Its folder was renamed to one with another role, which teaches nothing, now or later.
    pub fn folder_changed_role(&mut self, role: Role) {
        (self.side, self.due, self.movable) =
            (role.side().filter(|&side| side == Side::Junk), None, false);
        self.unfinished_move = None;
    }

    fn may_file(&self, flags: Flags) -> bool {
        self.movable && !flags.seen && !flags.deleted
    }

    /// Whether to score its copy in the Inbox again after a correction, and file it if it is spam.
    pub fn wants_rescoring(&self, flags: Flags, now: Time) -> bool {
        self.may_file(flags) && now - self.arrived <= RECENT
    }

    /// The earliest arrival of a message that may want rescoring.
    pub fn rescoring_horizon(now: Time) -> Time {
        now - RECENT
    }

    /// We are about to move it. This is stored first, so that after a crash the move is still ours.
    pub fn begin_move(&mut self, to: Side, now: Time) {
        (self.own_move, self.movable, self.due) = (Some(to), false, Some(now + RETRY));
        self.unfinished_move = None;
        self.called_spam = self.called_spam.map(|called| called || to == Side::Junk);
    }

    /// Our move was made, and the new copy is known.
    pub fn finish_move(&mut self) {
        self.side = self.own_move.or(self.side);
        self.abandon_move();
        self.moved_by = MovedBy::Us;
    }

    /// Our move was not made, and will not be.
    pub fn abandon_move(&mut self) {
        self.own_move = None;
        // Sorting is not tried again, so `due` is still the time at which the message becomes ham.
        match self.moved_by {
            MovedBy::AboutToSort => self.moved_by = MovedBy::Nobody,
            _ => self.due = None,
        }
    }

    /// The kind of folder that we moved it to, if nobody has moved it since.
    pub fn where_we_filed_it(&self) -> Option<Role> {
        let role = if self.side? == Side::Junk { Role::Junk } else { Role::Kept };
        (self.moved_by == MovedBy::Us).then_some(role)
    }

    /// Whether its owner has taken it out of Junk, or has filed it although we called it spam.
    pub fn was_rescued(&self) -> bool {
        let was_junk = self.called_spam == Some(true) || self.has_left(Side::Junk);
        was_junk && self.side == Some(Side::Kept) && matches!(self.moved_by, MovedBy::Owner(_))
    }

    /// Whether its place is our doing, and so teaches the sorter nothing.
    pub(super) fn is_where_we_put_it(&self) -> bool {
        matches!(self.moved_by, MovedBy::Us | MovedBy::AboutToSort | MovedBy::UsBeforeRestore)
    }

    /// Whether its owner's last move put it in the Inbox.
    pub(super) fn was_brought_back(&self) -> bool {
        self.moved_by == MovedBy::Owner(Role::Inbox)
    }

    /// Whether its copy in the Inbox may be sorted into a folder.
    pub fn wants_sorting(&self, flags: Flags, now: Time) -> bool {
        self.wants_rescoring(flags, now)
            && self.called_spam == Some(false)
            && flags.keyword.is_none()
    }

    /// We are about to sort it. This is stored first, so that after a crash the move is still ours.
    pub fn begin_sorting(&mut self) {
        (self.own_move, self.movable, self.moved_by) =
            (Some(Side::Kept), false, MovedBy::AboutToSort);
    }

    /// It was first seen in the folder that our header on it suggests.
    pub fn note_suggested(&mut self) {
        self.moved_by = MovedBy::Us;
    }

    /// Its time has come. `copy` is a copy on the kept side, if there is one; `spam` is how that
    /// scores now; `active_at` is when the owner last filed or answered mail.
    pub fn come_due(
        &mut self,
        copy: Option<(Role, Flags)>,
        spam: bool,
        active_at: Time,
        now: Time,
    ) -> Option<Action> {
        self.due = None;
        let (role, flags) =
            copy.filter(|(_, flags)| !flags.deleted && self.side == Some(Side::Kept))?;
        if self.own_move.take() == Some(Side::Junk) {
            self.movable = role == Role::Inbox;
            return self.wants_rescoring(flags, now).then_some(Action::File);
        }
        if self.called_spam.unwrap_or(spam) || self.keyword == Some(Class::Spam) || self.trashed {
            return None;
        }
        if active_at < self.arrived {
            self.due = Some(now + 3 * DAY).filter(|&due| due - self.arrived < GIVE_UP);
            return None;
        }
        Some(Action::Teach(Label { class: Class::Ham, source: Source::Folder }))
    }
}
