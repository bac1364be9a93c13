//! Sorts new ham into folders, in a mailbox that has opted in, and keeps the parsed messages to learn them from.
//!
//! The moves are made as those to Junk are: recorded first, once at most, and only out of the Inbox.
//! None is made until all folders have been read, since a sorter is sure too soon if it knows only some.

use anyhow::Result;
use tracing::info;

use super::backend::MailboxBackend;
use super::batch::Batch;
use super::filing::{MoveReason, PlannedMove};
use super::settings::is_listed;
use super::tracker::{Stage, Tracker};
use crate::engine::{folder_taught, now};
use crate::lessons::{MAX_FILINGS, Record, Role, Side};
use crate::message::Digest;
use crate::store::{FilingProgress, Known, Move, PackedMessage};

/// Filed messages are read this many at a time, so that new mail does not wait for them.
const PAGE: usize = 100;
/// With this many filings over the limit, the surplus is deleted.
const SURPLUS: usize = 500;
/// When the owner has filed something, this many of the newest unread messages are looked at again.
const MAX_RECONSIDERED: i64 = 50;
/// When all folders have been read, this many.
const MAX_WAITING: i64 = 300;

/// What a batch has left for sorting to do.
#[derive(Default)]
pub(super) struct SortingWork {
    /// Messages that teach a folder.
    filed: Vec<Digest>,
    /// New ham in the Inbox.
    fresh: Vec<Digest>,
    /// The owner has moved one of them.
    is_corrected: bool,
    /// What the sorter learns from may have changed.
    is_refiled: bool,
}

impl Tracker {
    fn has_opted_in(&self) -> bool {
        is_listed(&self.settings.sort, &self.mailbox.name) && self.learns_from_folders()
    }

    fn may_sort(&self, known: &Known) -> bool {
        matches!(&known.copies[..], [copy] if self.role(copy.folder) == Role::Inbox && known.record.wants_sorting(copy.flags, now()))
    }

    /// What sorting will have to do once this batch is stored.
    pub(super) fn sorting_work(&self, batch: &Batch) -> SortingWork {
        let mut work = SortingWork::default();
        if !self.mailbox.scanned || !self.folders.values().any(|folder| folder.role == Role::Kept) {
            return work;
        }
        for (&digest, known) in &batch.known {
            if folder_taught(known, &self.folders).is_some() {
                work.filed.push(digest);
            } else if self.may_sort(known) && batch.arrivals.contains(&digest) {
                work.fresh.push(digest);
            }
            work.is_corrected |= batch.refiled.contains(&digest);
        }
        let is_deleted = |known: &Known| known.copies.iter().all(|copy| copy.flags.deleted);
        work.is_refiled =
            work.is_corrected || !work.filed.is_empty() || batch.known.values().any(is_deleted);
        work
    }

    /// Learns from and sorts the messages of a batch that has been stored.
    pub(super) async fn do_sorting_work(
        &mut self,
        backend: &mut impl MailboxBackend,
        work: SortingWork,
    ) -> Result<()> {
        if self.has_opted_in() && !work.filed.is_empty() {
            let kept = self.records.filings().await?;
            self.sorting.is_overfull |= kept.len() > MAX_FILINGS + SURPLUS;
            self.sorting
                .unread
                .extend(work.filed.into_iter().filter(|digest| !kept.contains(digest)));
            if self.sorting.stage == Stage::Ready {
                self.read_filings(backend).await?;
            }
        }
        if work.is_refiled {
            self.filter.note_refiled();
        }
        match work.is_corrected {
            true => self.sort_recent(backend, MAX_RECONSIDERED).await,
            false => self.sort(backend, &work.fresh).await,
        }
    }

    /// Does some of the reading that sorting needs. Returns whether there is more.
    pub(super) async fn prepare_sorting(
        &mut self,
        backend: &mut impl MailboxBackend,
    ) -> Result<bool> {
        let before = self.sorting.stage;
        if !self.mailbox.scanned {
            return Ok(false);
        }
        if before == Stage::Unknown {
            let store = &self.records;
            self.sorting.stage = match (self.has_opted_in(), store.filing_progress().await?) {
                (false, FilingProgress::Off) => Stage::Off,
                (false, _) => {
                    store.set_filing_progress(FilingProgress::Off).await.map(|()| Stage::Off)?
                }
                (true, FilingProgress::Complete) => Stage::Ready,
                (true, _) => {
                    store.set_filing_progress(FilingProgress::Partial).await?;
                    self.choose_filings().await.map(|()| Stage::Reading)?
                }
            };
        } else if self.sorting.is_overfull {
            self.choose_filings().await?;
        }
        let has_read = !self.sorting.unread.is_empty();
        self.read_filings(backend).await?;
        if !self.sorting.unread.is_empty() {
            return Ok(backend.has_budget());
        }
        if self.sorting.stage == Stage::Reading {
            self.records.set_filing_progress(FilingProgress::Complete).await?;
            self.sorting.stage = Stage::Ready;
        }
        if has_read || self.sorting.stage != before {
            self.filter.note_refiled();
        }
        if self.sorting.stage == Stage::Ready && before != Stage::Ready {
            self.sort_recent(backend, MAX_WAITING).await?;
            info!(mailbox = self.mailbox.name, "sorting into folders");
        }
        Ok(false)
    }

    /// Chooses among all filed mail what to keep parsed messages of, and deletes the others.
    async fn choose_filings(&mut self) -> Result<()> {
        let (store, mut digests) = (&self.records, Vec::new());
        for folder in self.folders.values().filter(|folder| folder.role.side() == Some(Side::Kept))
        {
            digests.extend(
                store.copies(folder.id, None).await?.into_values().map(|(_, digest)| digest),
            );
        }
        // What an erasure took is not learned again.
        let was_erased = self.filter.was_erased().await?;
        let since = if was_erased { self.mailbox.since / 1_000_000_000 + 1 } else { i64::MIN };
        let wanted =
            self.filter.filings_among(&self.mailbox, &self.folders, &digests, since).await?;
        let mut surplus = store.filings().await?;
        let unread = wanted.into_iter().filter(|digest| !surplus.remove(digest));
        (self.sorting.unread, self.sorting.is_overfull) = (unread.collect(), false);
        store.put_filings(&[], &Vec::from_iter(surplus)).await
    }

    /// Stores the parsed messages of the newest page of filed messages that lack one.
    async fn read_filings(&mut self, backend: &mut impl MailboxBackend) -> Result<()> {
        if !backend.has_budget() {
            return Ok(());
        }
        let start = self.sorting.unread.len().saturating_sub(PAGE);
        let mut known = Vec::from_iter(self.begin(&self.sorting.unread[start..]).await?.known);
        // An IMAP account has one folder open at a time.
        known.sort_by_key(|(_, known)| known.copies.first().map(|copy| copy.folder));
        let mut filings = Vec::new();
        for (digest, known) in known {
            // Just after a move, the copy that it came from is still listed.
            for copy in &known.copies {
                if let Some(parsed) = self.reread(backend, copy, known.record.arrived).await? {
                    filings.extend(PackedMessage::new(&parsed).map(|packed| (digest, packed)));
                    break;
                }
            }
        }
        if !filings.is_empty() {
            self.records.put_filings(&filings, &[]).await?;
        }
        self.sorting.unread.truncate(start);
        Ok(())
    }

    fn is_sorting(&self) -> bool {
        self.sorting.stage == Stage::Ready
            && !is_listed(&self.settings.never_move, &self.mailbox.name)
    }

    async fn sort_recent(&mut self, backend: &mut impl MailboxBackend, most: i64) -> Result<()> {
        if !self.is_sorting() {
            return Ok(());
        }
        let since = Record::rescoring_horizon(now());
        let digests = self.records.messages_unfiled(since, most).await?;
        self.sort(backend, &digests).await
    }

    /// Moves those of these messages that may be sorted, and of whose folder the sorter is sure.
    async fn sort(&mut self, backend: &mut impl MailboxBackend, digests: &[Digest]) -> Result<()> {
        if digests.is_empty() || !self.is_sorting() {
            return Ok(());
        }
        let mailbox = self.mailbox.name.as_str();
        self.filter.refresh_sorter().await?;
        let (mut batch, mut planned) = (Batch::default(), Vec::new());
        for (digest, mut known) in self.begin(digests).await?.known {
            if self.may_sort(&known)
                && let Some(parsed) =
                    self.reread(backend, &known.copies[0], known.record.arrived).await?
                && !self.filter.score(&parsed).score.is_spam()
                && let Some((target, folder)) = self.filter.sure_folder(&parsed)
                && self.role(target) == Role::Kept
            {
                let message_id = parsed.message.id().to_owned();
                if self.settings.dry_run {
                    info!(mailbox, folder, message_id, "would sort");
                    continue;
                }
                known.record.begin_sorting();
                batch.changes.moves.push(Move {
                    digest,
                    at: now(),
                    message_id: message_id.clone(),
                });
                let (copy, by) = (known.copies[0].clone(), MoveReason::Sorter(target));
                planned.push(PlannedMove { digest, copy, message_id, by });
                batch.known.insert(digest, known);
            }
        }
        self.save(&mut batch).await?;
        self.make_moves(backend, batch, planned, Side::Junk).await.map(drop)
    }
}
