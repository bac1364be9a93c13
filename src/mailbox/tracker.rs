//! Applies the lesson rules to what was observed in one mailbox, however that mailbox is reached.
//!
//! Lessons are stored first, then the records, and moves are made last. After a crash at any point
//! the same things are observed again, and repeating a lesson changes nothing.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tokio::task::block_in_place;

use super::Settings;
use super::backend::MailboxBackend;
use super::batch::Batch;
use super::hints::{HintQueue, Hints};
use super::import_detection::Imports;
use super::placeholders::is_placeholder;
use super::services::{MailboxFilter, Services};
use super::settings::is_listed;
use crate::dns::Signed;
use crate::engine::{now, now_nanos};
use crate::features::ParsedMessage;
use crate::lessons::{Bursts, CopyPath, DAY, Origin, Role, Side, Time, is_stub};
use crate::message::Digest;

use crate::store::{Folder, FolderId, Known, Mailbox, MailboxRecords, MessageCopy};

/// The time at which the owner was last active is stored at most this often.
const ACTIVITY_STEP: Time = 60;

/// How far reading a mailbox's filed mail, from which its sorter learns, has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stage {
    /// The store has not been asked since the start.
    #[default]
    Unknown,
    /// The mailbox has not opted in.
    Off,
    /// The folders are being read.
    Reading,
    Ready,
}

/// A tracker's state of sorting.
#[derive(Default)]
pub(super) struct Sorting {
    pub stage: Stage,
    /// Filed messages whose parsed messages the store lacks.
    pub unread: Vec<Digest>,
    /// The store has too many.
    pub is_overfull: bool,
}

/// What is held in memory about one mailbox. The other files of this folder add its methods.
pub(super) struct Tracker {
    pub services: Services,
    pub records: MailboxRecords,
    pub filter: MailboxFilter,
    pub settings: Arc<Settings>,
    pub mailbox: Mailbox,
    pub folders: HashMap<FolderId, Folder>,
    /// The folders that have been replaced by others of their names, until they have been looked at.
    pub replaced: HashSet<FolderId>,
    /// When several messages last came back together.
    pub restored_at: Option<Instant>,
    pub imports: Imports,
    pub bursts: Bursts<Digest>,
    pub sorting: Sorting,
}

impl Tracker {
    pub fn new(services: &Services, settings: Arc<Settings>, mailbox: Mailbox) -> Self {
        Self {
            services: services.clone(),
            records: services.list.records(mailbox.id),
            filter: services.filter(&mailbox),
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

    pub fn role(&self, folder: FolderId) -> Role {
        self.folders.get(&folder).map_or(Role::Trash, |folder| folder.role)
    }

    /// Whether the place of a message in this mailbox teaches anything.
    pub fn learns_from_folders(&self) -> bool {
        !is_listed(&self.settings.never_learn, &self.mailbox.name)
            && !self.filter.teaches_by_itself()
    }

    pub fn path(&self, copy: &MessageCopy) -> CopyPath {
        CopyPath::new(self.folders.get(&copy.folder).map_or("", |folder| &folder.name), &copy.name)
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

    /// Brings a message's path history up to date with its copies.
    pub fn follow_copies(&self, known: &mut Known, new_roles: &HashMap<FolderId, Role>) {
        let side = |copy: &MessageCopy| {
            new_roles.get(&copy.folder).unwrap_or(&self.role(copy.folder)).side()
        };
        let copies: Vec<_> =
            known.copies.iter().map(|copy| (self.path(copy), side(copy))).collect();
        known.record.paths.follow(&copies);
    }

    /// Starts a batch with the records of these messages.
    pub async fn begin(&self, digests: &[Digest]) -> Result<Batch> {
        Ok(Batch { known: self.records.messages(digests).await?, ..Batch::default() })
    }

    /// Reads a known copy again, unless it is gone, unreadable or no mail.
    pub async fn reread(
        &self,
        backend: &mut impl MailboxBackend,
        copy: &MessageCopy,
        arrived: Time,
    ) -> Result<Option<ParsedMessage>> {
        let Some(folder) = self.folders.get(&copy.folder) else { return Ok(None) };
        let Some(bytes) = backend.read(folder, copy).await? else { return Ok(None) };
        let mut parsed = block_in_place(|| self.filter.parse(&bytes, arrived));
        if is_stub(&parsed.message) {
            return Ok(None);
        }
        self.filter.add_lookups(vec![(&mut parsed, None)]).await?;
        Ok(Some(parsed))
    }

    /// A copy's signatures, if it is to be looked up. For older mail, keys and listings may have changed.
    pub fn signed(
        &self,
        bytes: &[u8],
        folder: FolderId,
        origin: Origin,
        arrived: Time,
    ) -> Option<Signed> {
        let is_new = origin == Origin::Delivered
            && self.role(folder).side().is_some()
            && now() - arrived < DAY;
        (is_new && self.filter.makes_lookups()).then(|| Signed::of(bytes))
    }

    /// Does the work that waits in the queue, other than comparing folders. Returns whether more is left.
    pub async fn do_requested_work(
        &mut self,
        backend: &mut impl MailboxBackend,
        queue: &HintQueue,
    ) -> Result<bool> {
        let (has_pending_moves, corrected, is_rescoring, is_due) = {
            let Hints { pending_moves, corrected, rescore, due, .. } = &mut *queue.hints.lock();
            (take(pending_moves), take(corrected), take(rescore), take(due))
        };
        // Pending moves go first. One that a crash has cut short would otherwise come due as a move of our own.
        if has_pending_moves || is_due {
            self.run_pending_moves(backend).await?;
        }
        if !corrected.is_empty() {
            self.file_near_copies(backend, &corrected).await?;
        }
        if is_rescoring {
            self.rescore(backend).await?;
        }
        let has_more = is_due && self.handle_due(backend).await?;
        let has_more = self.prepare_sorting(backend).await? || has_more;
        queue.hints.lock().due |= has_more;
        Ok(has_more)
    }

    /// Stores a batch's lessons and records, and then makes its moves.
    pub async fn commit(
        &mut self,
        backend: &mut impl MailboxBackend,
        mut batch: Batch,
    ) -> Result<()> {
        let mut teachings = take(&mut batch.teachings);
        teachings.retain(|teaching| {
            !is_placeholder(teaching.digest)
                && teaching.parsed.as_ref().is_none_or(|parsed| !is_stub(&parsed.message))
        });
        if self.filter.teaches_by_itself() {
            self.filter.learn_received(&take(&mut batch.received)).await?;
            batch.to_file.clear();
        } else if !teachings.is_empty() && self.learns_from_folders() {
            self.filter.learn(teachings).await?;
        }
        // An activity in the future was dated by a wrong clock.
        let is_misdated = self.mailbox.active_at > now() + DAY;
        if is_misdated || batch.active_at >= self.mailbox.active_at + ACTIVITY_STEP {
            self.mailbox.active_at = batch.active_at.min(now());
            self.services.list.put_mailbox(&self.mailbox).await?;
        }
        let moves = self.plan_filing(&mut batch);
        let sorting_work = self.sorting_work(&batch);
        self.save(&mut batch).await?;
        self.make_moves(backend, batch, moves, Side::Junk).await?;
        self.do_sorting_work(backend, sorting_work).await
    }

    pub async fn save(&self, batch: &mut Batch) -> Result<()> {
        self.save_with(batch, &HashMap::new()).await
    }

    /// Saves while some folders are taking on new roles.
    pub async fn save_with(
        &self,
        batch: &mut Batch,
        new_roles: &HashMap<FolderId, Role>,
    ) -> Result<()> {
        let mut changes = take(&mut batch.changes);
        batch.known.values_mut().for_each(|known| self.follow_copies(known, new_roles));
        let is_kept = |copy: &MessageCopy| {
            let role =
                new_roles.get(&copy.folder).copied().unwrap_or_else(|| self.role(copy.folder));
            role != Role::Trash && !copy.flags.deleted
        };
        let deleted = batch.known.iter().filter(|(_, known)| !known.copies.iter().any(is_kept));
        changes.deleted = deleted.map(|(digest, _)| *digest).collect();
        changes.messages =
            batch.known.iter().map(|(digest, known)| (*digest, known.clone())).collect();
        if changes.messages.is_empty()
            && changes.left.is_empty()
            && changes.undone.is_empty()
            && changes.imported.is_empty()
        {
            return Ok(());
        }
        self.records.put_changes(&changes, now()).await
    }
}
