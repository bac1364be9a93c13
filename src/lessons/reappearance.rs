//! Decides what a new copy of a known message means: a move, a restore, or a second delivery.
//!
//! A move is never seen as such. A copy appears in one folder and, sooner or later, a copy leaves
//! another. The record of where the message last was gives that its meaning.

use super::record::{MovedBy, UnfinishedMove};
use super::{
    DAY, Flags, Label, MINUTE, Origin, Record, Relation, Role, Side, Sighting, Source, Time,
};
use crate::model::Class;

/// Moving mail older than this is tidying.
const OLD: Time = 30 * DAY;
/// A copy that appears this soon after another left is the same message on the move.
const IN_FLIGHT: Time = 10 * MINUTE;
/// A client or a sync tool that has written a new file may take this long to remove the original.
const SLOW_MOVE: Time = DAY;
/// A delivery has made all its copies within this many seconds.
const DELIVERING: Time = 5;

/// What a new copy of a known message means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reappearance {
    /// A move that we made, or nothing that a person was seen to do.
    Nothing,
    /// The owner filed it, which shows that they look after this mailbox.
    Filed(Option<Label>),
    /// It is a move if the known copy leaves soon, and otherwise a second delivery.
    Unclear,
    /// The same bytes were delivered again.
    Redelivered,
}

impl Record {
    /// Whether a copy with other bytes but the same fingerprint may be this message, rewritten on the move.
    /// `present` says on which sides this message has copies.
    pub fn may_have_become(&self, sighting: &Sighting, present: &[Side], now: Time) -> bool {
        let crosses = sighting.role.side().is_some_and(|side| !present.contains(&side));
        // A sender can use a `Message-ID` twice, but our own server's header tells the deliveries apart.
        [None, self.delivery].contains(&sighting.delivery)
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
            && [None, self.delivery].contains(&sighting.delivery)
    }

    /// When a copy left this side, if that was just now.
    fn just_left(&self, side: Side, now: Time) -> Option<Time> {
        self.left_at[side as usize].filter(|left| (now - left).abs() <= IN_FLIGHT)
    }

    /// Whether a copy was made from a known one, and not delivered.
    fn is_copy(&self, sighting: &Sighting, exact: bool) -> bool {
        let has_stamp = self.stamp.is_some() && sighting.stamp == self.stamp;
        exact && (has_stamp || matches!(sighting.relation, Relation::SameFile { .. }))
    }

    /// Takes a copy with the known bytes for a second delivery, if it looks like one and the owner
    /// has not chosen to keep the first, and may not be rescuing it now.
    pub fn accept_redelivery(&mut self, sighting: &Sighting, present: &[Side], now: Time) -> bool {
        let may_be_rescue =
            sighting.relation == Relation::Synced || self.just_left(Side::Junk, now).is_some();
        let is_junked =
            self.side == Some(Side::Junk) && !present.contains(&Side::Kept) && !may_be_rescue;
        let is_new = sighting.origin == Origin::Delivered
            && (sighting.relation == Relation::OtherFile || !self.is_copy(sighting, true))
            && !sighting.flags.seen
            && sighting.flags.keyword != Some(Class::Ham);
        let is_redelivery = is_new && sighting.role == Role::Inbox && (self.movable || is_junked);
        self.movable |= is_redelivery;
        is_redelivery
    }

    /// An unclear copy with the known bytes has waited in vain for the known copies to leave. They may yet.
    pub fn note_unclear(&mut self, sighting: &Sighting, present: &[Side], now: Time) {
        let is_rescue = sighting.role != Role::Junk;
        if is_rescue && (self.trashed || present.contains(&Side::Kept)) {
            return;
        }
        let patience = match sighting.relation {
            Relation::Synced => SLOW_MOVE,
            Relation::OtherFile if !is_rescue => SLOW_MOVE,
            // It may be a second delivery or a restore over IMAP, and Junk is emptied sooner or later.
            Relation::OtherFile | Relation::Unknown { .. } => IN_FLIGHT,
            Relation::SameFile { .. } | Relation::Returned | Relation::Restored => return,
        };
        self.unfinished_move = Some(UnfinishedMove {
            to: sighting.role,
            stamp: sighting.stamp,
            until: now + patience,
        });
    }

    /// The kind of folder that its owner has moved it to, if the last copy on the other side has just
    /// left an unclear copy behind.
    pub fn slow_move_to(&self, present: &[Side], now: Time) -> Option<Role> {
        let UnfinishedMove { to, until, .. } = self.unfinished_move?;
        let from = to.side()?.other();
        let has_left = self.just_left(from, now).is_some() && !present.contains(&from);
        let is_owners = self.own_move.is_none() && !self.paths.is_being_restored(now);
        (has_left && is_owners && now <= until).then_some(to)
    }

    /// Completes the move that [`Record::slow_move_to`] has found. `flags` are those of the moved copy.
    pub fn finish_slow_move(&mut self, flags: Flags, now: Time) -> Option<Label> {
        let UnfinishedMove { to, stamp, .. } = self.unfinished_move.take()?;
        let side = to.side()?;
        (self.side, self.stamp, self.keyword) = (Some(side), stamp, flags.keyword);
        (self.moved_by, self.due) = (MovedBy::Owner(to), None);
        (self.trashed, self.movable) = (false, false);
        Some(self.lesson_of_move(side, now))
    }

    fn lesson_of_move(&self, to: Side, now: Time) -> Label {
        let source = if now - self.arrived > OLD { Source::Tidying } else { Source::Correction };
        Label { class: if to == Side::Junk { Class::Spam } else { Class::Ham }, source }
    }

    /// A restore has left it only on this side. Its label stays, and so does our right to undo.
    pub fn note_restored_to(&mut self, side: Side) {
        if self.side == Some(side) || self.own_move.is_some() {
            return;
        }
        self.moved_by = match self.moved_by {
            MovedBy::Us if self.side.is_some() => MovedBy::UsBeforeRestore,
            MovedBy::UsBeforeRestore => MovedBy::Us,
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
            sighting.relation,
            Relation::OtherFile | Relation::Synced | Relation::Unknown { has_been_here: true }
        );
        // A client that appends does so before it deletes. What comes unread after that is a new delivery.
        // A sync tool works through the folders in turn, and so may delete first.
        let is_synced = exact && sighting.relation == Relation::Synced;
        let came_later = |left: Time| {
            !is_copy && !is_synced && !sighting.flags.seen && sighting.arrived > left + 1
        };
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
    ) -> Reappearance {
        let Some(side) = sighting.role.side().filter(|_| !sighting.flags.deleted) else {
            self.trashed |= sighting.role == Role::Trash;
            self.movable = false;
            return Reappearance::Nothing;
        };
        let is_back = matches!(sighting.relation, Relation::Returned | Relation::Restored);
        if is_back && self.own_move != Some(side) {
            self.movable &= sighting.relation == Relation::Returned;
            self.side.get_or_insert(side);
            self.unfinished_move = None;
            self.left_at[side as usize] = None;
            self.trashed &= self.side != Some(side);
            return Reappearance::Nothing;
        }
        if self.own_move == Some(side) || matches!(sighting.origin, Origin::FirstScan { .. }) {
            self.settle(side, sighting);
            return Reappearance::Nothing;
        }
        let is_across = self.side.unwrap_or(Side::Kept) != side;
        let (is_across, has_crossed) = match sighting.relation {
            Relation::SameFile { from: Some(from) } => (from != side, from != side),
            _ => (is_across, is_across && self.has_crossed(side, sighting, exact, present, now)),
        };
        if is_across && !has_crossed && present.contains(&side.other()) {
            return Reappearance::Unclear;
        }
        if exact && !has_crossed && self.accept_redelivery(sighting, present, now) {
            return Reappearance::Redelivered;
        }
        // Another copy that is delivered to Junk, or that we have moved there, is nobody's choice.
        let is_moved = matches!(sighting.relation, Relation::SameFile { .. });
        if !is_across && !is_moved && side == Side::Junk && present.contains(&side) {
            return Reappearance::Nothing;
        }
        // Restoring mail from Trash undoes a deletion, and says nothing of what it is.
        let teaches = has_crossed && !(side == Side::Kept && self.trashed);
        self.settle(side, sighting);
        self.note_if_read(sighting.flags, now);
        Reappearance::Filed(teaches.then(|| self.lesson_of_move(side, now)))
    }

    /// The message is now on this side, by our move or somebody's.
    fn settle(&mut self, side: Side, sighting: &Sighting) {
        let is_old = matches!(sighting.origin, Origin::FirstScan { .. });
        self.moved_by = match self.own_move == Some(side) {
            true => MovedBy::Us,
            // A server that renumbers a folder has moved nothing.
            false if is_old && self.side == Some(side) => self.moved_by,
            false if is_old => MovedBy::Nobody,
            false => MovedBy::Owner(sighting.role),
        };
        if self.side != Some(side) {
            self.due = None;
        }
        (self.side, self.stamp, self.keyword) =
            (Some(side), sighting.stamp, sighting.flags.keyword);
        (self.trashed, self.movable, self.own_move) = (false, false, None);
        self.unfinished_move = None;
    }
}
