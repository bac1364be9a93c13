//! Applies the lesson rules to what was observed in one mailbox, however that mailbox is reached.
//!
//! Lessons are stored first, then the records, and moves are made last. After a crash at any point
//! the same things are observed again, and repeating a lesson changes nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tokio::task::block_in_place;

use super::backend::{Appearance, MailboxBackend, Observed};
use super::imports::Imports;
use super::{Settings, is_listed};
use crate::engine::{Delivered, Engine, Entrance, Mark, Teaching, now, now_nanos};
use crate::features::{Envelope, ParsedMessage};
use crate::lessons::{Action, Address, Bursts, DAY, Origin, Role, Side, Time, shown_name};
use crate::message::{Digest, folder_header};
use crate::model::Score;
use crate::store::{Changes, Folder, FolderId, Known, Mailbox, MessageCopy, SAMPLED_COPIES};

/// The owner's last sign of life is stored at most this often.
const ACTIVITY_STEP: Time = 60;

/// One mailbox's state and rules.
pub(super) struct Tracker {
    pub engine: Arc<Engine>,
    pub settings: Arc<Settings>,
    pub mailbox: Mailbox,
    pub folders: HashMap<FolderId, Folder>,
    /// The folders that have been replaced by others of their names, until they have been looked at.
    pub replaced: HashSet<FolderId>,
    /// When several messages last came back together.
    pub restored_at: Option<Instant>,
    pub imports: Imports,
    pub bursts: Bursts<Digest>,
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
    pub suggested: HashSet<(Digest, FolderId)>,
    pub active_at: Time,
}

impl Tracker {
    pub fn new(engine: Arc<Engine>, settings: Arc<Settings>, mailbox: Mailbox) -> Self {
        Self {
            engine,
            settings,
            mailbox,
            folders: HashMap::new(),
            replaced: HashSet::new(),
            restored_at: None,
            imports: Imports::default(),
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

    pub fn address(&self, copy: &MessageCopy) -> Address {
        Address::new(self.folders.get(&copy.folder).map_or("", |folder| &folder.name), &copy.name)
    }

    /// The side of each copy that has one.
    pub fn sides(&self, known: &Known) -> Vec<Side> {
        let present = known.copies.iter().filter(|copy| !copy.flags.deleted);
        present.filter_map(|copy| self.role(copy.folder).side()).collect()
    }

    /// In nanoseconds: mail from before this was there at the first scan.
    ///
    /// A stored time in the future was read from a wrong clock. After a whole scan the store knows
    /// the old mail anyway, and what it lacks of the last few days is new.
    pub fn first_scan_at(&self) -> i64 {
        match now_nanos() {
            now if self.mailbox.since <= now => self.mailbox.since,
            now if self.mailbox.scanned => now - 3 * DAY * 1_000_000_000,
            now => now,
        }
    }

    /// Loads the messages that an observation may be about, with every known copy that it names.
    async fn load_observed(&self, observed: &Observed, fingerprints: &[i64]) -> Result<Round> {
        let (store, mut named) = (&self.engine.store, HashMap::<FolderId, Vec<&str>>::new());
        let mut digests = store.messages_by_fingerprint(self.mailbox.id, fingerprints).await?;
        let left = observed.left.iter().map(|(digest, folder, name)| (*digest, *folder, name));
        let changed = observed.reflagged.iter().map(|(digest, copy)| (*digest, copy));
        let changed = changed.chain(observed.files.iter().map(|(digest, copy, _)| (*digest, copy)));
        let appeared = observed.appeared.iter().map(|seen| (seen.digest, &seen.copy));
        let present =
            changed.chain(appeared).map(|(digest, copy)| (digest, copy.folder, &copy.name));
        for (digest, folder, name) in left.chain(present) {
            digests.push(digest);
            named.entry(folder).or_default().push(name);
        }
        digests.sort_unstable();
        digests.dedup();
        // With more copies than may leave, a message that has others does not seem gone.
        let most = SAMPLED_COPIES + observed.left.len();
        let mut known = store.messages_with_copies(self.mailbox.id, &digests, most).await?;
        if known.values().any(|known| known.copies.len() >= most) {
            for (folder, names) in named {
                for (digest, copy) in store.copies_named(folder, &names).await? {
                    let known =
                        known.get_mut(&digest).filter(|known| !known.copies.contains(&copy));
                    known.into_iter().for_each(|known| known.copies.push(copy.clone()));
                }
            }
        }
        // A record from before trails were kept begins one here.
        known.values_mut().for_each(|known| self.follow_copies(known, &HashMap::new()));
        Ok(Round { known, ..Round::default() })
    }

    /// Brings a message's trail up to date with its copies.
    pub fn follow_copies(&self, known: &mut Known, new_roles: &HashMap<FolderId, Role>) {
        let side = |copy: &MessageCopy| {
            new_roles.get(&copy.folder).unwrap_or(&self.role(copy.folder)).side()
        };
        let copies: Vec<_> =
            known.copies.iter().map(|copy| (self.address(copy), side(copy))).collect();
        known.record.trail.follow(&copies);
    }

    pub async fn begin(&self, digests: &[Digest]) -> Result<Round> {
        Ok(Round {
            known: self.engine.store.messages(self.mailbox.id, digests).await?,
            ..Round::default()
        })
    }

    pub fn read(&self, bytes: &[u8], arrived: Time) -> ParsedMessage {
        self.engine.read(bytes, &Envelope::default(), &self.mailbox.name, arrived)
    }

    /// Keeps a verdict for the console.
    pub fn keep(&self, parsed: &ParsedMessage, score: Score, digest: Digest, arrived: Time) {
        self.engine.keep(
            parsed,
            &self.mailbox.name,
            score,
            self.entrance(),
            Some(Delivered { digest, arrived }),
        );
    }

    /// Reads a known copy again, unless it is gone or unreadable.
    pub async fn reread(
        &self,
        backend: &mut impl MailboxBackend,
        copy: &MessageCopy,
        arrived: Time,
    ) -> Result<Option<ParsedMessage>> {
        let Some(folder) = self.folders.get(&copy.folder) else { return Ok(None) };
        Ok(backend
            .read(folder, copy)
            .await?
            .map(|bytes| block_in_place(|| self.read(&bytes, arrived))))
    }

    /// Acts on what was observed. Returns the copies to show again shortly, whose meaning is unclear.
    pub async fn observe(
        &mut self,
        backend: &mut impl MailboxBackend,
        mut observed: Observed,
    ) -> Result<Vec<MessageCopy>> {
        self.recognise(&mut observed.appeared).await?;
        let is_new = |seen: &&Appearance| !matches!(seen.sighting.origin, Origin::FirstScan { .. });
        let fingerprints: Vec<_> =
            observed.appeared.iter().filter(is_new).map(|seen| seen.fingerprint).collect();
        let (mut round, now) = (self.load_observed(&observed, &fingerprints).await?, now());
        let (Observed { left, reflagged, files, appeared }, loaded) =
            (observed, round.known.clone());
        let in_junk =
            appeared.iter().filter(|seen| !is_new(seen) && seen.sighting.role == Role::Junk);
        let fingerprints: Vec<_> =
            in_junk.map(|seen| seen.fingerprint).chain(fingerprints).collect();
        let tagged = self.engine.tagged_in(&self.mailbox.name, &fingerprints).await?;
        round.suggested = self.suggested_among(&appeared).await?;

        for (digest, folder, name) in left {
            if let Some(known) = round.known.get_mut(&digest) {
                // One that was marked deleted left then, and not now that it is expunged.
                let gone = known.copies.extract_if(.., |copy| copy.is_at(folder, &name)).next();
                if gone.is_some_and(|copy| !copy.flags.deleted) {
                    known.record.left(self.role(folder), now);
                }
            }
            round.changes.left.push((folder, name));
        }
        for (digest, copy) in reflagged {
            self.on_reflagged(backend, &mut round, digest, copy).await?;
        }
        for (digest, copy, file) in files {
            if let Some(known) = round.known.get_mut(&digest) {
                known.record.trail.note(
                    self.address(&copy),
                    self.role(copy.folder).side(),
                    Some(file),
                );
            }
        }
        let is_sent = |seen: &&Appearance| seen.sighting.role == Role::Sent;
        if !is_listed(&self.settings.never_learn, &self.mailbox.name) {
            let counts =
                |seen: &&Appearance| seen.sighting.origin != Origin::FirstScan { chosen: false };
            let letters: Vec<_> = appeared
                .iter()
                .filter(is_sent)
                .filter(counts)
                .map(|seen| (&seen.parsed.message, seen.sighting.arrived))
                .collect();
            self.engine.note_sent(&self.mailbox.name, &letters).await?;
        }
        let is_tagged = |fingerprint| tagged.contains(&fingerprint);
        let unclear = block_in_place(|| self.on_appearances(&mut round, appeared, is_tagged, now));
        for known in
            round.known.values_mut().filter(|known| known.record.trail.is_being_restored(now))
        {
            if let [side, others @ ..] = &self.sides(known)[..]
                && others.iter().all(|other| other == side)
            {
                known.record.displace(*side);
            }
        }
        round.known.retain(|digest, known| loaded.get(digest) != Some(known));
        self.commit(backend, round).await?;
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
            .map(|(seen, folder)| (seen.fingerprint, Mark::Suggested { mailbox, folder }))
            .collect();
        let answers = filed.iter().zip(self.engine.are_marked(&asked).await?);
        let suggested = answers.filter(|((seen, folder), is_marked)| {
            *is_marked || folder_header::suggests(&seen.parsed.message, folder)
        });
        Ok(suggested.map(|((seen, _), _)| (seen.digest, seen.copy.folder)).collect())
    }

    /// Gives the copies of mail that 0.1.0 knew the digests that it has in the store.
    async fn recognise(&self, appeared: &mut [Appearance]) -> Result<()> {
        let sought =
            appeared.iter_mut().map(|seen| (&mut seen.parsed.message, Some(seen.sighting.stamp)));
        self.engine.store.recognise(&self.mailbox.name, sought.collect()).await?;
        for seen in appeared {
            (seen.digest, seen.fingerprint) =
                (seen.parsed.message.digest(), seen.parsed.message.fingerprint());
        }
        Ok(())
    }

    async fn on_reflagged(
        &self,
        backend: &mut impl MailboxBackend,
        round: &mut Round,
        digest: Digest,
        copy: MessageCopy,
    ) -> Result<()> {
        let Some(Known { record, copies, .. }) = round.known.get_mut(&digest) else {
            return Ok(());
        };
        let Some(stored) = copies.iter_mut().find(|stored| stored.is_at(copy.folder, &copy.name))
        else {
            return Ok(());
        };
        let before = std::mem::replace(stored, copy.clone()).flags;
        if copy.flags.answered && !before.answered {
            round.active_at = now();
        }
        if let Some(label) = record.reflagged(self.role(copy.folder), before, copy.flags, now()) {
            let parsed = self.reread(backend, &copy, record.arrived).await?;
            round.teachings.push(Teaching {
                digest,
                label: Some(label),
                parsed,
                arrived: record.arrived,
            });
        }
        Ok(())
    }

    /// Stores a round's lessons and records, and then makes its moves.
    pub async fn commit(
        &mut self,
        backend: &mut impl MailboxBackend,
        mut round: Round,
    ) -> Result<()> {
        let teachings = std::mem::take(&mut round.teachings);
        if !teachings.is_empty() && !is_listed(&self.settings.never_learn, &self.mailbox.name) {
            self.engine.learn_from_owner(&self.mailbox.name, teachings).await?;
        }
        // A sign of life in the future was dated by a wrong clock.
        let is_misdated = self.mailbox.active_at > now() + DAY;
        if is_misdated || round.active_at >= self.mailbox.active_at + ACTIVITY_STEP {
            self.mailbox.active_at = round.active_at.min(now());
            self.engine.store.put_mailbox(&self.mailbox).await?;
        }
        let moves = self.plan_filing(&mut round);
        let aftermath = self.aftermath(&round);
        self.save(&mut round).await?;
        self.make_moves(backend, round, moves, Side::Junk).await?;
        self.follow_up(backend, aftermath).await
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
        round.known.values_mut().for_each(|known| self.follow_copies(known, new_roles));
        let is_kept = |copy: &MessageCopy| {
            let role =
                new_roles.get(&copy.folder).copied().unwrap_or_else(|| self.role(copy.folder));
            role != Role::Trash && !copy.flags.deleted
        };
        let deleted = round.known.iter().filter(|(_, known)| !known.copies.iter().any(is_kept));
        changes.deleted = deleted.map(|(digest, _)| *digest).collect();
        changes.messages =
            round.known.iter().map(|(digest, known)| (*digest, known.clone())).collect();
        if changes.messages.is_empty()
            && changes.left.is_empty()
            && changes.undone.is_empty()
            && changes.imported.is_empty()
        {
            return Ok(());
        }
        self.engine.store.put_changes(self.mailbox.id, &changes, now()).await
    }
}

impl Round {
    pub fn act(
        &mut self,
        action: Option<Action>,
        digest: Digest,
        parsed: ParsedMessage,
        arrived: Time,
    ) {
        match action {
            Some(Action::File) if self.to_file.iter().any(|(other, _)| *other == digest) => {}
            Some(Action::File) => self.to_file.push((digest, parsed.message.id().to_owned())),
            Some(Action::Teach(label)) => self.teachings.push(Teaching {
                digest,
                label: Some(label),
                parsed: Some(parsed),
                arrived,
            }),
            None => {}
        }
    }
}
