//! Applies the lesson rules to what was observed in one mailbox, however that mailbox is reached.
//!
//! Lessons are stored first, then the records, and moves are made last. After a crash at any point
//! the same things are observed again, and repeating a lesson changes nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use tokio::task::block_in_place;

use super::shelf::{Appearance, Observed, Shelf};
use super::{Settings, is_listed};
use crate::engine::{Delivered, Engine, Entrance, Mark, Teaching, now};
use crate::features::{Envelope, Reading};
use crate::lessons::{
    Action, Again, Bursts, Label, Opinion, Origin, Record, Role, Side, Time, shown_name,
};
use crate::message::{Digest, folder_header, verdict_headers};
use crate::model::Score;
use crate::store::{Changes, Copy, Folder, FolderId, Known, Mailbox};

/// Below this margin a ready model is sure that a message is ham.
const SURELY_HAM: f32 = -0.7;
/// The owner's last sign of life is stored at most this often.
const ACTIVITY_STEP: Time = 60;

/// One mailbox's state and rules.
pub(super) struct Tracker {
    pub engine: Arc<Engine>,
    pub settings: Arc<Settings>,
    pub mailbox: Mailbox,
    pub folders: HashMap<FolderId, Folder>,
    bursts: Bursts<Digest>,
    pub sorting: super::sorting::Sorting,
}

/// The messages that one round works on, and what it has decided so far.
#[derive(Default)]
pub(super) struct Round {
    pub known: HashMap<Digest, Known>,
    pub changes: Changes,
    pub teachings: Vec<Teaching>,
    /// Messages to file, with their `Message-ID`.
    pub to_file: Vec<(Digest, String)>,
    /// Messages that were not known before.
    pub arrivals: HashSet<Digest>,
    /// Messages that their owner has moved.
    pub refiled: HashSet<Digest>,
    /// Messages that have appeared in the folder which we had named for them.
    suggested: HashSet<(Digest, FolderId)>,
    active_at: Time,
}

impl Tracker {
    pub fn new(engine: Arc<Engine>, settings: Arc<Settings>, mailbox: Mailbox) -> Self {
        Self {
            engine,
            settings,
            mailbox,
            folders: HashMap::new(),
            bursts: Bursts::default(),
            sorting: Default::default(),
        }
    }

    pub fn entrance(&self) -> Entrance {
        if self.mailbox.location.starts_with('/') { Entrance::Maildir } else { Entrance::Imap }
    }

    pub fn role(&self, folder: FolderId) -> Role {
        self.folders.get(&folder).map_or(Role::Trash, |folder| folder.role)
    }

    pub async fn begin(&self, digests: &[Digest]) -> Result<Round> {
        Ok(Round {
            known: self.engine.store.messages(self.mailbox.id, digests).await?,
            ..Round::default()
        })
    }

    pub fn read(&self, bytes: &[u8], arrived: Time) -> Reading {
        self.engine.read(bytes, &Envelope::default(), &self.mailbox.name, arrived)
    }

    /// Keeps a verdict for the console.
    pub fn keep(&self, reading: &Reading, score: Score, digest: Digest, arrived: Time) {
        self.engine.keep(
            reading,
            &self.mailbox.name,
            score,
            self.entrance(),
            Some(Delivered { digest, arrived }),
        );
    }

    /// Reads a known copy again, unless it is gone or unreadable.
    pub async fn reread(
        &self,
        shelf: &mut impl Shelf,
        copy: &Copy,
        arrived: Time,
    ) -> Result<Option<Reading>> {
        let Some(folder) = self.folders.get(&copy.folder) else { return Ok(None) };
        Ok(shelf
            .read(folder, copy)
            .await?
            .map(|bytes| block_in_place(|| self.read(&bytes, arrived))))
    }

    /// Acts on what was observed. Returns the copies to show again shortly, whose meaning is unclear.
    pub async fn observe(
        &mut self,
        shelf: &mut impl Shelf,
        observed: Observed,
    ) -> Result<Vec<Copy>> {
        let Observed { left, reflagged, mut appeared } = observed;
        let digests = left
            .iter()
            .map(|(digest, ..)| *digest)
            .chain(reflagged.iter().map(|(digest, _)| *digest));
        let mut digests: Vec<_> = digests.chain(appeared.iter().map(|seen| seen.digest)).collect();
        let is_new = |seen: &&Appearance| !matches!(seen.sighting.origin, Origin::FirstScan { .. });
        let aliases: Vec<_> = appeared.iter().filter(is_new).map(|seen| seen.alias).collect();
        digests.extend(self.engine.store.messages_aliased(self.mailbox.id, &aliases).await?);
        let (mut round, now) = (self.begin(&digests).await?, now());
        let in_junk =
            appeared.iter().filter(|seen| !is_new(seen) && seen.sighting.role == Role::Junk);
        let aliases: Vec<_> = in_junk.map(|seen| seen.alias).chain(aliases).collect();
        let tagged = self.engine.tagged_in(&self.mailbox.name, &aliases).await?;
        round.suggested = self.suggested_among(&appeared).await?;

        for (digest, folder, name) in left {
            if let Some(known) = round.known.get_mut(&digest) {
                // One that was marked deleted left then, and not now that it is expunged.
                let gone = known
                    .copies
                    .extract_if(.., |copy| copy.folder == folder && copy.name == name)
                    .next();
                if gone.is_some_and(|copy| !copy.flags.deleted) {
                    known.record.left(self.role(folder), now);
                }
            }
            round.changes.left.push((folder, name));
        }
        for (digest, copy) in reflagged {
            self.on_reflagged(shelf, &mut round, digest, copy).await?;
        }
        let is_sent = |seen: &&Appearance| seen.sighting.role == Role::Sent;
        if !is_listed(&self.settings.never_learn, &self.mailbox.name) {
            let counts =
                |seen: &&Appearance| seen.sighting.origin != Origin::FirstScan { chosen: false };
            let letters: Vec<_> = appeared
                .iter()
                .filter(is_sent)
                .filter(counts)
                .map(|seen| (&seen.reading.message, seen.sighting.arrived))
                .collect();
            self.engine.note_sent(&self.mailbox.name, &letters).await?;
        }
        // A client may copy a message out of Junk and put the original in Trash.
        appeared.sort_by_key(|seen| seen.sighting.role == Role::Trash);
        let unclear = block_in_place(|| {
            let appear = |seen: Appearance| {
                let tagged = !tagged.is_empty() && tagged.contains(&seen.alias);
                self.on_appeared(&mut round, seen, tagged, now)
            };
            appeared.into_iter().filter_map(appear).collect()
        });
        self.commit(shelf, round).await?;
        Ok(unclear)
    }

    async fn suggested_among(
        &self,
        appeared: &[Appearance],
    ) -> Result<HashSet<(Digest, FolderId)>> {
        let filed = appeared.iter().filter_map(|seen| {
            let folder = self.folders.get(&seen.copy.folder)?;
            (folder.role == Role::Kept).then(|| (seen, shown_name(&folder.name)))
        });
        let (filed, mailbox): (Vec<_>, _) = (filed.collect(), &self.mailbox.name);
        let asked: Vec<_> = filed
            .iter()
            .map(|(seen, folder)| (seen.alias, Mark::Suggested { mailbox, folder }))
            .collect();
        let answers = filed.iter().zip(self.engine.are_marked(&asked).await?);
        let suggested = answers.filter(|((seen, folder), is_marked)| {
            *is_marked || folder_header::suggests(&seen.reading.message, folder)
        });
        Ok(suggested.map(|((seen, _), _)| (seen.digest, seen.copy.folder)).collect())
    }

    async fn on_reflagged(
        &self,
        shelf: &mut impl Shelf,
        round: &mut Round,
        digest: Digest,
        copy: Copy,
    ) -> Result<()> {
        let Some(Known { record, copies, .. }) = round.known.get_mut(&digest) else {
            return Ok(());
        };
        let Some(stored) = copies
            .iter_mut()
            .find(|stored| stored.folder == copy.folder && stored.name == copy.name)
        else {
            return Ok(());
        };
        let before = std::mem::replace(stored, copy.clone()).flags;
        if copy.flags.answered && !before.answered {
            round.active_at = now();
        }
        if let Some(label) = record.reflagged(self.role(copy.folder), before, copy.flags, now()) {
            let reading = self.reread(shelf, &copy, record.arrived).await?;
            round.teachings.push(Teaching {
                digest,
                label: Some(label),
                reading,
                arrived: record.arrived,
            });
        }
        Ok(())
    }

    fn sides(&self, known: &Known) -> Vec<Side> {
        let present = known.copies.iter().filter(|copy| !copy.flags.deleted);
        present.filter_map(|copy| self.role(copy.folder).side()).collect()
    }

    /// Returns the copy if it has to wait.
    fn on_appeared(
        &mut self,
        round: &mut Round,
        seen: Appearance,
        tagged: bool,
        now: Time,
    ) -> Option<Copy> {
        let exact = round.known.contains_key(&seen.digest);
        let rewritten = |(_, known): &(&Digest, &Known)| {
            known.alias == seen.alias
                && known.record.may_have_become(&seen.sighting, &self.sides(known), now)
        };
        let digest = if exact {
            Some(seen.digest)
        } else {
            round.known.iter().find(rewritten).map(|(digest, _)| *digest)
        };
        if let Some((digest, known)) =
            digest.and_then(|digest| Some((digest, round.known.get_mut(&digest)?)))
        {
            if known
                .copies
                .iter()
                .any(|copy| copy.folder == seen.copy.folder && copy.name == seen.copy.name)
            {
                return None;
            }
            let present = self.sides(known);
            let meaning = known.record.seen_again(&seen.sighting, exact, &present, now);
            if meaning == Again::Unclear && seen.can_wait() {
                return Some(seen.copy);
            }
            if meaning != Again::Unclear || exact {
                known.copies.push(seen.copy);
                if let Again::Filed(label) = meaning {
                    round.refiled.insert(digest);
                    round.active_at = round.active_at.max(seen.moved_at);
                    let arrived = known.record.arrived;
                    if let Some(label) = label {
                        self.teach_move(
                            round,
                            Teaching {
                                digest,
                                label: Some(label),
                                reading: Some(seen.reading),
                                arrived,
                            },
                            seen.moved_at,
                        );
                    }
                }
                return None;
            }
        }
        self.on_first_sight(round, seen, tagged, now);
        None
    }

    fn teach_move(&mut self, round: &mut Round, mut teaching: Teaching, moved_at: Time) {
        let weakened = teaching
            .label
            .as_mut()
            .map(|label| self.bursts.note(&teaching.digest, label, moved_at));
        let again = |(digest, label): (Digest, Label)| Teaching {
            digest,
            label: Some(label),
            reading: None,
            arrived: 0,
        };
        round.teachings.extend(weakened.into_iter().flatten().map(again));
        round.teachings.push(teaching);
    }

    fn on_first_sight(&self, round: &mut Round, seen: Appearance, tagged: bool, now: Time) {
        let Appearance { copy, mut sighting, reading, digest, alias, started, is_our_file, .. } =
            seen;
        let is_original =
            |known: &Known| known.alias == alias && known.record.is_sorted_original_of(&sighting);
        let is_refiled =
            sighting.origin == Origin::Delivered && round.known.values().any(is_original);
        if is_refiled {
            sighting.origin = Origin::Placed;
        }
        let is_new = !matches!(sighting.origin, Origin::FirstScan { .. });
        // A store that was restored from a backup does not know of our later moves.
        let is_our_verdict = is_new && is_our_file && sighting.role == Role::Junk;
        let mut opinion = Opinion { tagged: tagged || is_our_verdict, ..Opinion::default() };
        match sighting.role.side() {
            Some(Side::Kept) if is_new => {
                let score = self.engine.score(&reading, &self.mailbox.name).score;
                self.engine.announce(&reading, &self.mailbox.name, score, self.entrance(), started);
                self.keep(&reading, score, digest, sighting.arrived);
                opinion.spam = score.is_spam();
                if sighting.origin == Origin::Delivered {
                    self.engine.metrics.delay.observe((now - sighting.arrived).max(0) as f64);
                }
            }
            Some(Side::Junk) if verdict_headers::flagged_as_spam(&reading.message) => {
                let verdict = self.engine.score(&reading, &self.mailbox.name);
                opinion.misfiled = verdict.ready && verdict.score.margin < SURELY_HAM;
                // Another node's verdict in transit reaches the store later than its message reaches Junk.
                opinion.tagged |=
                    is_new && self.engine.store.is_shared() && verdict.score.is_spam();
            }
            _ if is_new && sighting.role == Role::Sent && !reading.message.is_automatic() => {
                round.active_at = round.active_at.max(sighting.arrived);
            }
            _ => {}
        }
        // The mail server filed it, by our verdict or another filter's.
        if is_new && (sighting.role == Role::Junk || (tagged && sighting.role == Role::Trash)) {
            let score = self.engine.score(&reading, &self.mailbox.name).score;
            self.keep(&reading, score, digest, sighting.arrived);
        }
        let (mut record, action) = Record::first_seen(&sighting, opinion, now);
        if round.suggested.contains(&(digest, copy.folder)) {
            record.note_suggested();
        }
        if is_refiled {
            record.note_placed(sighting.role);
            round.refiled.insert(digest);
        }
        round.arrivals.insert(digest);
        round.known.insert(digest, Known { alias, record, copies: vec![copy] });
        round.act(action, digest, reading, sighting.arrived);
    }

    /// Stores a round's lessons and records, and then makes its moves.
    pub async fn commit(&mut self, shelf: &mut impl Shelf, mut round: Round) -> Result<()> {
        let teachings = std::mem::take(&mut round.teachings);
        if !teachings.is_empty() && !is_listed(&self.settings.never_learn, &self.mailbox.name) {
            self.engine.learn_from_owner(&self.mailbox.name, teachings).await?;
        }
        if round.active_at >= self.mailbox.active_at + ACTIVITY_STEP {
            self.mailbox.active_at = round.active_at;
            self.engine.store.put_mailbox(&self.mailbox).await?;
        }
        let moves = self.plan_filing(&mut round);
        let aftermath = self.aftermath(&round);
        self.save(&mut round).await?;
        self.make_moves(shelf, round, moves, Side::Junk).await?;
        self.follow_up(shelf, aftermath).await
    }

    pub async fn save(&self, round: &mut Round) -> Result<()> {
        self.save_with(round, &HashMap::new()).await
    }

    /// Saves while some folders are taking on new roles.
    pub async fn save_with(
        &self,
        round: &mut Round,
        new_roles: &HashMap<FolderId, Role>,
    ) -> Result<()> {
        let mut changes = std::mem::take(&mut round.changes);
        let is_kept = |copy: &Copy| {
            let role =
                new_roles.get(&copy.folder).copied().unwrap_or_else(|| self.role(copy.folder));
            role != Role::Trash && !copy.flags.deleted
        };
        let deleted = round.known.iter().filter(|(_, known)| !known.copies.iter().any(is_kept));
        changes.deleted = deleted.map(|(digest, _)| *digest).collect();
        changes.messages =
            round.known.iter().map(|(digest, known)| (*digest, known.clone())).collect();
        if changes.messages.is_empty() && changes.left.is_empty() && changes.undone.is_empty() {
            return Ok(());
        }
        self.engine.store.put_changes(self.mailbox.id, &changes, now()).await
    }
}

impl Round {
    pub fn act(&mut self, action: Option<Action>, digest: Digest, reading: Reading, arrived: Time) {
        match action {
            Some(Action::File) => self.to_file.push((digest, reading.message.id().to_owned())),
            Some(Action::Teach(label)) => self.teachings.push(Teaching {
                digest,
                label: Some(label),
                reading: Some(reading),
                arrived,
            }),
            None => {}
        }
    }
}
