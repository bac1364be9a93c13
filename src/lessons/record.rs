//! What is known of one message in one mailbox, and what each new sight of it means.
//!
//! A move is never seen as such. A copy appears in one folder and, sooner or later, a copy leaves
//! another; the record of where the message last was gives that its meaning.

use serde::{Deserialize, Serialize};

use super::{
    DAY, Flags, Label, MINUTE, Origin, Passage, Role, Side, Sighting, Source, Time, Trail,
};
use crate::model::Class;

/// Moving mail older than this is tidying.
const OLD: Time = 30 * DAY;
/// Kept mail becomes ham this long after it was read,
const RIPE_AFTER_READING: Time = DAY;
/// or this long after it came,
const RIPE_UNREAD: Time = 14 * DAY;
/// and never if its owner has shown no sign of life this long after it came.
const GIVE_UP: Time = 45 * DAY;
/// After a correction, unread mail up to this age is scored again.
const RECENT: Time = 3 * DAY;
/// A copy that appears this soon after another left is the same message on the move.
const IN_FLIGHT: Time = 10 * MINUTE;
/// A delivery has made all its copies within this many seconds.
const DELIVERING: Time = 5;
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

/// What the sight of a known message means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Again {
    /// A move that we made, or nothing that a person was seen to do.
    Nothing,
    /// The owner filed it, which shows that they look after this mailbox.
    Filed(Option<Label>),
    /// It is a move if the known copy leaves soon, and otherwise a second delivery.
    Unclear,
    /// The same bytes were delivered again.
    Redelivered,
}

/// Who last moved a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Mover {
    Nobody,
    /// Its owner, to a folder with this role.
    Owner(Role),
    /// We did, or a Sieve rule did on our suggestion.
    Us,
    /// We are about to sort it into a folder.
    UsSoon,
    /// We did, and a restore has taken that back.
    UsUndone,
}

/// One message's history in one mailbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// When it reached the mailbox.
    pub arrived: Time,
    stamp: i64,
    delivery: i64,
    /// The side that it was last seen on.
    side: Option<Side>,
    /// It was seen in Trash since.
    trashed: bool,
    /// Our verdict, if it came while we were watching.
    pub called_spam: Option<bool>,
    /// It was delivered to the Inbox, and neither we nor anyone else has moved it.
    movable: bool,
    /// We have decided to move it to this side, and have not yet seen it there.
    own_move: Option<Side>,
    mover: Mover,
    keyword: Option<Class>,
    /// When [`Record::come_due`] has something to do.
    pub due: Option<Time>,
    /// When a copy last left each side.
    left_at: [Option<Time>; 2],
    /// The names and files that it has had.
    #[serde(default)]
    pub trail: Trail,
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
            mover: Mover::Nobody,
            keyword: flags.keyword,
            due: None,
            left_at: [None; 2],
            trail: Trail::default(),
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
        if record.side == Some(Side::Kept) && !is_judged && now - arrived < GIVE_UP {
            record.due = Some(arrived + RIPE_UNREAD);
            record.note_reading(flags, now);
        }
        let files = opinion.spam && record.may_file(flags);
        (record, if files { Some(Action::File) } else { lesson.map(Action::Teach) })
    }

    /// Whether a copy with other bytes but the same fingerprint may be this message, rewritten on the move.
    /// `present` says on which sides this message has copies.
    pub fn may_have_become(&self, sighting: &Sighting, present: &[Side], now: Time) -> bool {
        let crosses = sighting.role.side().is_some_and(|side| !present.contains(&side));
        // A sender can use a `Message-ID` twice, but our own server's header tells the deliveries apart.
        [0, self.delivery].contains(&sighting.delivery)
            && !matches!(sighting.origin, Origin::FirstScan { .. })
            && if present.is_empty() {
                [Side::Kept, Side::Junk].iter().any(|&side| self.just_left(side, now).is_some())
            } else {
                crosses
            }
    }

    /// Whether a copy with other bytes but the same fingerprint is this message, which we sorted and a client
    /// that rewrites mail is moving on. Both folders are on one side, so `may_have_become` cannot tell.
    pub fn is_sorted_original_of(&self, sighting: &Sighting) -> bool {
        self.where_we_filed_it() == Some(Role::Kept)
            && [0, self.delivery].contains(&sighting.delivery)
    }

    /// It was first seen where its owner has put it.
    pub fn note_placed(&mut self, role: Role) {
        self.mover = Mover::Owner(role);
    }

    /// When a copy left this side, if that was just now.
    fn just_left(&self, side: Side, now: Time) -> Option<Time> {
        self.left_at[side as usize].filter(|left| (now - left).abs() <= IN_FLIGHT)
    }

    /// Whether a copy was made from a known one, and not delivered.
    fn is_copy(&self, sighting: &Sighting, exact: bool) -> bool {
        let has_stamp = self.stamp != 0 && sighting.stamp == self.stamp;
        exact && (has_stamp || matches!(sighting.passage, Passage::SameFile { .. }))
    }

    /// Takes a copy with the known bytes for a second delivery, if it looks like one and the owner
    /// has not chosen to keep the first.
    pub fn accept_redelivery(&mut self, sighting: &Sighting, present: &[Side]) -> bool {
        let is_junked = self.side == Some(Side::Junk) && !present.contains(&Side::Kept);
        let is_new = sighting.origin == Origin::Delivered
            && (sighting.passage == Passage::OtherFile || !self.is_copy(sighting, true))
            && !sighting.flags.seen
            && sighting.flags.keyword != Some(Class::Ham);
        let is_redelivery = is_new && sighting.role == Role::Inbox && (self.movable || is_junked);
        self.movable |= is_redelivery;
        is_redelivery
    }

    /// A restore has left it only on this side. Its label stays, and so does our right to undo.
    pub fn displace(&mut self, side: Side) {
        if self.side == Some(side) || self.own_move.is_some() {
            return;
        }
        self.mover = match self.mover {
            Mover::Us if self.side.is_some() => Mover::UsUndone,
            Mover::UsUndone => Mover::Us,
            other => other,
        };
        (self.side, self.left_at, self.due) = (Some(side), [None; 2], None);
    }

    /// Whether a copy that has appeared on one side came from the other.
    fn has_crossed(
        &self,
        to: Side,
        sighting: &Sighting,
        exact: bool,
        present: &[Side],
        now: Time,
    ) -> bool {
        let (left_there, left_here) = (self.just_left(to.other(), now), self.just_left(to, now));
        let is_copy = self.is_copy(sighting, exact);
        // A restore leaves the newer copy where it is, so here only that copy's leaving shows a move.
        let may_be_restored = matches!(
            sighting.passage,
            Passage::OtherFile | Passage::Unknown { has_been_here: true }
        );
        // A client that appends does so before it deletes. What comes unread after that is a new delivery.
        let came_later =
            |left: Time| !is_copy && !sighting.flags.seen && sighting.arrived > left + 1;
        let has_moved = left_there.is_some_and(|left| Some(left) >= left_here && !came_later(left));
        // One delivery can leave copies in several folders, and any of those can be moved on.
        let is_lone_copy = is_copy
            && !may_be_restored
            && left_here.is_none()
            && !present.contains(&to)
            && now - self.arrived > DELIVERING;
        let is_junked = !may_be_restored || has_moved || !present.contains(&Side::Kept);
        (exact && to == Side::Junk && is_junked)
            || is_lone_copy
            || (has_moved && (is_copy || !present.contains(&to.other())))
    }

    /// A new copy has appeared. `exact` says whether it has the known bytes, and `present` on which
    /// sides the other copies are. An unclear sighting changes nothing.
    pub fn seen_again(
        &mut self,
        sighting: &Sighting,
        exact: bool,
        present: &[Side],
        now: Time,
    ) -> Again {
        let Some(side) = sighting.role.side().filter(|_| !sighting.flags.deleted) else {
            self.trashed |= sighting.role == Role::Trash;
            self.movable = false;
            return Again::Nothing;
        };
        let is_back = matches!(sighting.passage, Passage::Returned | Passage::Restored);
        if is_back && self.own_move != Some(side) {
            self.movable &= sighting.passage == Passage::Returned;
            self.side.get_or_insert(side);
            self.left_at[side as usize] = None;
            self.trashed &= self.side != Some(side);
            return Again::Nothing;
        }
        if self.own_move == Some(side) || matches!(sighting.origin, Origin::FirstScan { .. }) {
            self.settle(side, sighting);
            return Again::Nothing;
        }
        let is_across = self.side.unwrap_or(Side::Kept) != side;
        let (is_across, has_crossed) = match sighting.passage {
            Passage::SameFile { from: Some(from) } => (from != side, from != side),
            _ => (is_across, is_across && self.has_crossed(side, sighting, exact, present, now)),
        };
        if is_across && !has_crossed && present.contains(&side.other()) {
            return Again::Unclear;
        }
        if exact && !has_crossed && self.accept_redelivery(sighting, present) {
            return Again::Redelivered;
        }
        // Another copy that is delivered to Junk, or that we have moved there, is nobody's choice.
        let is_moved = matches!(sighting.passage, Passage::SameFile { .. });
        if !is_across && !is_moved && side == Side::Junk && present.contains(&side) {
            return Again::Nothing;
        }
        // Restoring mail from Trash undoes a deletion, and says nothing of what it is.
        let teaches = has_crossed && !(side == Side::Kept && self.trashed);
        self.settle(side, sighting);
        self.note_reading(sighting.flags, now);
        let source = if now - self.arrived > OLD { Source::Tidying } else { Source::Correction };
        let class = if side == Side::Junk { Class::Spam } else { Class::Ham };
        Again::Filed(teaches.then_some(Label { class, source }))
    }

    /// The message is now on this side, by our move or somebody's.
    fn settle(&mut self, side: Side, sighting: &Sighting) {
        let is_old = matches!(sighting.origin, Origin::FirstScan { .. });
        self.mover = match self.own_move == Some(side) {
            true => Mover::Us,
            // A server that renumbers a folder has moved nothing.
            false if is_old && self.side == Some(side) => self.mover,
            false if is_old => Mover::Nobody,
            false => Mover::Owner(sighting.role),
        };
        if self.side != Some(side) {
            self.due = None;
        }
        (self.side, self.stamp, self.keyword) =
            (Some(side), sighting.stamp, sighting.flags.keyword);
        (self.trashed, self.movable, self.own_move) = (false, false, None);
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
        self.note_reading(flags, now);
        let class = flags.keyword.filter(|_| flags.keyword != self.keyword);
        self.keyword = flags.keyword;
        self.movable &= class != Some(Class::Ham);
        // Clients mark whatever lies in Junk, and so would hand our own verdict back to us.
        class
            .filter(|&class| side == Side::Kept || class == Class::Ham)
            .map(|class| Label { class, source: Source::Keyword })
    }

    fn note_reading(&mut self, flags: Flags, now: Time) {
        if flags.seen && self.own_move.is_none() {
            self.due = self.due.map(|due| due.min(now + RIPE_AFTER_READING));
        }
    }

    /// A copy has left a folder with this role.
    pub fn left(&mut self, role: Role, now: Time) {
        if let Some(side) = role.side() {
            self.left_at[side as usize] = Some(now);
        }
    }

    /// Its folder was renamed to one with another role, which teaches nothing, now or later.
    pub fn folder_changed_role(&mut self, role: Role) {
        (self.side, self.due, self.movable) =
            (role.side().filter(|&side| side == Side::Junk), None, false);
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
        self.called_spam = self.called_spam.map(|called| called || to == Side::Junk);
    }

    /// Our move was made, and the new copy is known.
    pub fn finish_move(&mut self) {
        self.side = self.own_move.or(self.side);
        self.abandon_move();
        self.mover = Mover::Us;
    }

    /// Our move was not made, and will not be.
    pub fn abandon_move(&mut self) {
        self.own_move = None;
        // Sorting is not tried again, so what is due is the message's ripening into ham.
        match self.mover {
            Mover::UsSoon => self.mover = Mover::Nobody,
            _ => self.due = None,
        }
    }

    /// The kind of folder that we moved it to, if nobody has moved it since.
    pub fn where_we_filed_it(&self) -> Option<Role> {
        let role = if self.side? == Side::Junk { Role::Junk } else { Role::Kept };
        (self.mover == Mover::Us).then_some(role)
    }

    /// Whether its owner has taken it out of Junk, or has filed it although we called it spam.
    pub fn was_rescued(&self) -> bool {
        let was_junk =
            self.called_spam == Some(true) || self.left_at[Side::Junk as usize].is_some();
        was_junk && self.side == Some(Side::Kept) && matches!(self.mover, Mover::Owner(_))
    }

    /// Whether its place is our doing, and so teaches the sorter nothing.
    pub(super) fn is_where_we_put_it(&self) -> bool {
        matches!(self.mover, Mover::Us | Mover::UsSoon | Mover::UsUndone)
    }

    /// Whether its owner's last move put it in the Inbox.
    pub(super) fn was_brought_back(&self) -> bool {
        self.mover == Mover::Owner(Role::Inbox)
    }

    /// Whether its copy in the Inbox may be sorted into a folder.
    pub fn wants_sorting(&self, flags: Flags, now: Time) -> bool {
        self.wants_rescoring(flags, now)
            && self.called_spam == Some(false)
            && flags.keyword.is_none()
    }

    /// We are about to sort it. This is stored first, so that after a crash the move is still ours.
    pub fn begin_sorting(&mut self) {
        (self.own_move, self.movable, self.mover) = (Some(Side::Kept), false, Mover::UsSoon);
    }

    /// It was first seen in the folder that our header on it suggests.
    pub fn note_suggested(&mut self) {
        self.mover = Mover::Us;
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
