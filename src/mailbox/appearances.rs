//! Works out what each copy that has appeared is: new mail, an import, a move, a restore or a repeat.

use std::time::{Duration, Instant};

use super::backend::Appearance;
use super::batch::Batch;
use super::tracker::Tracker;
use crate::engine::policy::rules_out;
use crate::engine::{Delivered, Occasion, Received, Teaching};
use crate::lessons::{
    Action, Circumstances, Label, Opinion, Origin, Reappearance, Record, Relation, Role, Side,
    Sighting, Time, is_stub,
};
use crate::message::{Digest, verdict_headers};
use crate::model::Class;
use crate::store::{Known, MessageCopy};

/// A restore counts as going on for this long after a message has come back.
const RESTORING: Duration = Duration::from_secs(2);
/// A copy that has left its folder has been noticed after this long.
const LEAVING: Duration = Duration::from_secs(1);

impl Tracker {
    fn relation(&self, known: &Known, seen: &Appearance, is_restoring: bool) -> Relation {
        let is_alone = known.copies.iter().all(|copy| copy.folder != seen.copy.folder);
        let is_old = seen.sighting.origin != Origin::Delivered
            || known.record.arrived == seen.sighting.arrived;
        let around = Circumstances {
            is_folder_replaced: self.replaced.contains(&seen.copy.folder),
            is_linked_outside: seen.clues.links > known.copies.len() + 1,
            // New mail goes on arriving during a restore.
            is_restoring: is_restoring && (is_old || seen.clues.looks_copied),
            may_be_renumbered: is_alone && is_old,
            returns_to: seen.sighting.role.side().filter(|&side| known.record.has_left(side)),
        };
        known.record.paths.relation(self.path(&seen.copy), seen.clues, around)
    }

    /// Handles a batch's new copies. Returns those that have to wait.
    pub(super) fn on_appearances(
        &mut self,
        batch: &mut Batch,
        mut appeared: Vec<Appearance>,
        is_tagged: impl Fn(i64) -> bool,
        now: Time,
    ) -> Vec<MessageCopy> {
        let is_back = |seen: &Appearance| {
            let relation =
                batch.known.get(&seen.digest).map(|known| self.relation(known, seen, false));
            // An IMAP folder that is only renumbered must not hide the owner's moves.
            let has_file = seen.clues.identity.is_some();
            relation == Some(Relation::Restored)
                || (has_file && relation == Some(Relation::Returned))
        };
        // One alone may be a move there and back between two looks.
        if appeared.iter().filter(|seen| is_back(seen)).count() > 1 {
            self.restored_at = Some(Instant::now());
        }
        self.imports.recognise(batch, &mut appeared);
        // A client may copy a message out of Junk and put the original in Trash. Of the copies that
        // one delivery has made, the one in the Inbox is the one that can be filed.
        appeared.sort_by_key(|Appearance { sighting: Sighting { role, origin, .. }, .. }| {
            (*role == Role::Trash, *role == Role::Kept && *origin == Origin::Delivered)
        });
        let appear = |seen: Appearance| {
            let tagged = is_tagged(seen.fingerprint);
            self.on_appeared(batch, seen, tagged, now)
        };
        appeared.into_iter().filter_map(appear).collect()
    }

    /// Returns the copy if it has to wait.
    fn on_appeared(
        &mut self,
        batch: &mut Batch,
        mut seen: Appearance,
        tagged: bool,
        now: Time,
    ) -> Option<MessageCopy> {
        let exact = batch.known.contains_key(&seen.digest);
        let rewritten = |(_, known): &(&Digest, &Known)| {
            known.fingerprint == seen.fingerprint
                && known.record.may_have_become(&seen.sighting, &self.sides(known), now)
        };
        let digest = match exact {
            true => seen.digest,
            false => batch.known.iter().find(rewritten).map_or(seen.digest, |(digest, _)| *digest),
        };
        let Some(known) = batch.known.get_mut(&digest) else {
            self.on_first_sight(batch, seen, tagged, now);
            return None;
        };
        if known.copies.iter().any(|copy| copy.is_at(seen.copy.folder, &seen.copy.name)) {
            return None;
        }
        // A backup can be made of hard links. Whether the file's other name is in a backup or in this
        // mailbox shows only once the copies that have left were noticed.
        let is_linked_back = seen.clues.links > 1
            && !known.copies.is_empty()
            && known.record.paths.includes(self.path(&seen.copy));
        let is_restoring = self.restored_at.is_some_and(|at| at.elapsed() < RESTORING);
        let is_same_file =
            matches!(self.relation(known, &seen, is_restoring), Relation::SameFile { .. });
        if is_linked_back && is_same_file && seen.waited < LEAVING {
            return Some(seen.copy);
        }
        seen.sighting.relation = self.relation(known, &seen, is_restoring);
        let present = self.sides(known);
        // A label or a Sieve rule has delivered it to a second folder, and nobody has moved it.
        let is_delivered_twice = exact
            && batch.arrivals.contains(&digest)
            && (seen.sighting.role, seen.sighting.origin) == (Role::Kept, Origin::Delivered)
            && present.contains(&Side::Kept);
        let meaning = match is_delivered_twice {
            true => Reappearance::Nothing,
            false => known.record.seen_again(&seen.sighting, exact, &present, now),
        };
        let meaning = match meaning {
            Reappearance::Unclear if seen.can_wait() => return Some(seen.copy),
            Reappearance::Unclear if !exact => {
                self.on_first_sight(batch, seen, tagged, now);
                return None;
            }
            Reappearance::Unclear
                if known.record.accept_redelivery(&seen.sighting, &present, now) =>
            {
                Reappearance::Redelivered
            }
            Reappearance::Unclear => {
                known.record.note_unclear(&seen.sighting, &present, now);
                Reappearance::Unclear
            }
            meaning => meaning,
        };
        known.record.paths.note(
            self.path(&seen.copy),
            seen.sighting.role.side(),
            seen.clues.identity,
        );
        if seen.sighting.relation == Relation::Restored {
            known.record.paths.note_restored(now);
        }
        known.copies.push(seen.copy.clone());
        let arrived = known.record.arrived;
        match meaning {
            Reappearance::Filed(label) => {
                batch.refiled.insert(digest);
                batch.active_at = batch.active_at.max(seen.moved_at);
                if label.is_some() {
                    let teaching = Teaching { digest, label, parsed: Some(seen.parsed), arrived };
                    self.teach_move(batch, teaching, seen.moved_at);
                }
            }
            Reappearance::Redelivered => {
                let action = self.give_verdict(&seen, tagged, now).then_some(Action::File);
                batch.act(action, digest, seen.parsed, arrived);
            }
            Reappearance::Nothing | Reappearance::Unclear => {}
        }
        None
    }

    /// Scores new mail on the kept side, and returns whether it is spam.
    fn give_verdict(&self, seen: &Appearance, tagged: bool, now: Time) -> bool {
        let Appearance { parsed, sighting, digest, started, .. } = seen;
        let delivered = Delivered::new(*digest, sighting, tagged);
        let score = self.filter.give_verdict(parsed, delivered, Occasion::Acting(*started));
        if sighting.origin == Origin::Delivered {
            self.services.metrics().delay.observe((now - sighting.arrived).max(0) as f64);
        }
        score.is_spam()
    }

    pub(super) fn teach_move(&mut self, batch: &mut Batch, mut teaching: Teaching, moved_at: Time) {
        let weakened = teaching
            .label
            .as_mut()
            .map(|label| self.bursts.note(&teaching.digest, label, moved_at));
        let again = |(digest, label): (Digest, Label)| Teaching {
            digest,
            label: Some(label),
            parsed: None,
            arrived: 0,
        };
        batch.teachings.extend(weakened.into_iter().flatten().map(again));
        batch.teachings.push(teaching);
    }

    fn on_first_sight(&mut self, batch: &mut Batch, mut seen: Appearance, tagged: bool, now: Time) {
        let is_original = |known: &Known| {
            known.fingerprint == seen.fingerprint
                && known.record.is_sorted_original_of(&seen.sighting)
        };
        let is_refiled =
            seen.sighting.origin == Origin::Delivered && batch.known.values().any(is_original);
        if is_stub(&seen.parsed.message) {
            // It is kept track of, and is neither scored, moved nor learned.
            seen.sighting.origin = Origin::FirstScan { chosen: false };
        } else if is_refiled {
            seen.sighting.origin = Origin::Placed;
        }
        let Appearance {
            ref copy,
            sighting,
            ref parsed,
            digest,
            fingerprint,
            is_our_file,
            clues,
            ..
        } = seen;
        let is_new = !matches!(sighting.origin, Origin::FirstScan { .. });
        // A store that was restored from a backup does not know of our later moves.
        let is_our_verdict = is_new && is_our_file && sighting.role == Role::Junk;
        let mut opinion = Opinion { tagged: tagged || is_our_verdict, ..Opinion::default() };
        match sighting.role.side() {
            Some(Side::Kept) if is_new => opinion.spam = self.give_verdict(&seen, tagged, now),
            Some(Side::Junk) if verdict_headers::flagged_as_spam(&parsed.message) => {
                let verdict = self.filter.score(parsed);
                opinion.misfiled = verdict.ready && rules_out(verdict.score, Class::Spam);
                // Another node's verdict in transit reaches the store later than its message reaches Junk.
                opinion.tagged |=
                    is_new && self.services.list.is_shared() && verdict.score.is_spam();
            }
            _ if is_new && sighting.role == Role::Sent && !parsed.message.is_automatic() => {
                batch.active_at = batch.active_at.max(sighting.arrived);
            }
            _ => {}
        }
        // The mail server filed it, by our verdict or another filter's.
        if is_new && (sighting.role == Role::Junk || (tagged && sighting.role == Role::Trash)) {
            let delivered = Delivered::new(digest, &sighting, tagged || is_our_verdict);
            self.filter.give_verdict(parsed, delivered, Occasion::AlreadyFiled(seen.started));
        }
        let (mut record, action) = Record::first_seen(&sighting, opinion, now);
        if batch.suggested.contains(&(digest, copy.folder)) {
            record.note_suggested();
        }
        if is_refiled {
            record.note_placed(sighting.role);
            batch.refiled.insert(digest);
        }
        batch.arrivals.insert(digest);
        let teaches_by_itself = self.filter.teaches_by_itself();
        if !opinion.tagged && !opinion.misfiled && !teaches_by_itself {
            self.imports.note(batch, &seen);
        }
        record.paths.note(self.path(copy), sighting.role.side(), clues.identity);
        batch.known.insert(digest, Known { fingerprint, record, copies: vec![seen.copy] });
        if !teaches_by_itself {
            batch.act(action, digest, seen.parsed, sighting.arrived);
        } else if sighting.role.side().is_some()
            && !sighting.flags.deleted
            && sighting.origin != (Origin::FirstScan { chosen: false })
        {
            batch.received.push(Received { parsed: seen.parsed, arrived: sighting.arrived });
        }
    }
}
