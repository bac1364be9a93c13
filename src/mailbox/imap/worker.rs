//! Keeps the store in line with one IMAP account, over one connection.
//!
//! It waits on the Inbox, and compares the folders whose STATUS has changed with the store whenever
//! the Inbox changes, and otherwise at intervals. Each round also renews IDLE and tests the connection.

use std::collections::HashMap;

use std::num::NonZeroI64;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::task::block_in_place;

use super::backend::copy;

use super::ImapBackend;
use super::connection::{Fetched, Opened, PIECE_BYTES, Refused};
use super::listing::Listing;
use super::whole::Download;
use crate::engine::now;
use crate::lessons::{DAY, MINUTE, Origin, Role, Sighting, Time};
use crate::mailbox::backend::{Appearance, Observed};
use crate::mailbox::backlog::{self, Waiting};
use crate::mailbox::hints::HintQueue;
use crate::mailbox::shared::Shared;
use crate::mailbox::status::{State, StatusReporter};
use crate::mailbox::tracker::Tracker;
use crate::store::{Folder, FolderId, MessageCopy};

/// Other folders than the Inbox are asked about this often,
pub(super) const POLL: Duration = Duration::from_secs(30);
/// and the Inbox this often if the server has no IDLE, or a copy's meaning is unclear.
const QUICK_POLL: Duration = Duration::from_secs(5);
/// Messages are fetched this many at a time, or until their first pieces come to this many bytes.
const BATCH: (usize, u32) = (200, 8 << 20);
/// The server's clock may be this far from ours.
const SKEW: Time = 5 * MINUTE;

/// A copy that the store does not know.
struct NewCopy {
    copy: MessageCopy,
    fetched: Fetched,
    origin: Origin,
}

pub(in crate::mailbox) struct Worker {
    pub tracker: Tracker,
    pub backend: ImapBackend,
    /// Since when each copy whose meaning is unclear has waited.
    unclear: HashMap<(FolderId, String), Instant>,
    /// A new copy that arrived before this time was not delivered: an earlier look would have seen it.
    horizon: Time,
    /// The Inbox's highest UID that has been listed.
    newest: u32,
    /// How each folder was when it last agreed with the store.
    agreed: HashMap<FolderId, Opened>,
}

/// The horizon when nothing is known of the last look.
fn first_horizon(tracker: &Tracker) -> Time {
    (tracker.first_scan_at() / 1_000_000_000).max(now() - 3 * DAY) - SKEW
}

impl Worker {
    pub fn new(tracker: Tracker, backend: ImapBackend) -> Self {
        let horizon = first_horizon(&tracker);
        Self {
            tracker,
            backend,
            unclear: HashMap::new(),
            horizon,
            newest: 0,
            agreed: HashMap::new(),
        }
    }

    /// Finds the folders as they are now, and returns each one's stamp by its name.
    pub async fn find_folders(&mut self) -> Result<HashMap<String, Option<i64>>> {
        let (folders, complete) = self.backend.0.folders(&self.tracker.settings.folders).await?;
        ensure!(
            folders.iter().any(|folder| folder.role == Role::Inbox),
            "the server shows no Inbox"
        );
        let stamps = folders.iter().map(|folder| (folder.name.clone(), folder.stamp)).collect();
        self.tracker.match_folders(folders, complete).await.map(|()| stamps)
    }

    fn inbox(&self) -> Result<Folder> {
        self.tracker
            .folders
            .values()
            .find(|folder| folder.role == Role::Inbox)
            .cloned()
            .context("the server shows no Inbox")
    }

    /// Works until something fails.
    pub(super) async fn serve(
        &mut self,
        shared: &Shared,
        queue: &HintQueue,
        status: &mut StatusReporter,
    ) -> Result<()> {
        self.tracker.load_folders().await?;
        loop {
            let trouble = self.look_everywhere(shared).await?;
            while self.tracker.imports.is_due() {
                let limit = shared.first_scan_limit(&self.tracker, 1).await?;
                self.tracker.learn_imported(&mut self.backend, limit).await?;
            }
            while self.tracker.do_requested_work(&mut self.backend, queue).await? {}
            let can_idle = self.backend.0.can("IDLE");
            status
                .report(if can_idle { State::Watching } else { State::Polling }, trouble.as_ref());
            if self.backend.0.has_news {
                continue;
            }
            // What came while other folders were open has sent no news.
            let folder = self.inbox()?;
            self.backend.0.open_folder(&folder.name, false).await?;
            let newest = self.backend.0.newest_uid().await?;
            self.backend.0.has_news = newest > self.newest;
            self.newest = newest;
            let pause = if can_idle && self.unclear.is_empty() && self.tracker.imports.due.is_none()
            {
                POLL
            } else {
                QUICK_POLL
            };
            self.backend
                .0
                .wait(async { _ = tokio::time::timeout(pause, queue.wake.notified()).await })
                .await?;
        }
    }

    /// Compares every folder that has changed with the store. Returns why one could not be read.
    async fn look_everywhere(&mut self, shared: &Shared) -> Result<Option<anyhow::Error>> {
        let (started, stamps) = (now(), self.find_folders().await?);
        if self.horizon > started {
            self.horizon = first_horizon(&self.tracker);
        }
        let changed = |folder: &Folder| {
            Some(Folder {
                stamp: *stamps.get(&folder.name).filter(|&&stamp| stamp != folder.stamp)?,
                ..folder.clone()
            })
        };
        let mut listed: Vec<_> = self.tracker.folders.values().filter_map(changed).collect();
        let (mut known, mut new_copies, mut refused) =
            (Observed::default(), Vec::new(), HashMap::new());
        for folder in &listed {
            let compare = async {
                let opened = self.backend.0.reopen_folder(&folder.name).await?;
                anyhow::Ok((self.differences(folder, &opened, &mut known).await?, opened))
            };
            match compare.await {
                Ok((found, opened)) => {
                    new_copies.extend(found);
                    self.agreed.insert(folder.id, opened);
                }
                Err(cause) if cause.is::<Refused>() => _ = refused.insert(folder.id, cause),
                Err(cause) => return Err(cause),
            }
        }
        self.tracker.observe(&mut self.backend, known).await?;

        let waiting = |new_copy: &NewCopy| {
            let (role, arrived) =
                (self.tracker.role(new_copy.copy.folder), new_copy.fetched.arrived.unwrap_or(0));
            Some(Waiting {
                role,
                flags: new_copy.copy.flags,
                arrived,
                is_old: matches!(new_copy.origin, Origin::FirstScan { .. }),
            })
        };
        let limit = shared.first_scan_limit(&self.tracker, new_copies.len()).await?;
        let mut new_copies = backlog::order(new_copies, waiting, limit);
        for (new_copy, is_chosen) in &mut new_copies {
            if let Origin::FirstScan { chosen } = &mut new_copy.origin {
                *chosen = *is_chosen;
            }
        }
        let (mut new_copies, mut looked) =
            (new_copies.into_iter().map(|(new_copy, _)| new_copy).peekable(), Instant::now());
        let waited = std::mem::take(&mut self.unclear);
        while new_copies.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while let Some(new_copy) =
                new_copies.next_if(|_| batch.len() < BATCH.0 && bytes < BATCH.1)
            {
                bytes += new_copy.fetched.size.min(PIECE_BYTES);
                batch.push(new_copy);
            }
            shared.scanned.fetch_add(batch.len(), Ordering::Relaxed);
            self.fetch_and_observe(batch, &waited, &mut refused).await?;
            if looked.elapsed() > QUICK_POLL {
                let new = self.new_mail().await?;
                self.fetch_and_observe(new, &waited, &mut refused).await?;
                looked = Instant::now();
            }
        }
        let is_settled = |folder: &FolderId| {
            !refused.contains_key(folder) && !self.unclear.keys().any(|(id, _)| id == folder)
        };
        listed.retain(|folder| is_settled(&folder.id));
        self.agreed.retain(|folder, _| is_settled(folder));

        let is_first = self.tracker.finish_look(listed).await?;
        if is_first {
            self.tracker.rescore(&mut self.backend).await?;
        }
        (self.horizon, self.backend.0.has_news) = (self.horizon.max(started - SKEW), false);
        Ok(refused.into_values().next())
    }

    /// Notes in `known` what has left a folder or has other flags, and returns what is new in it.
    async fn differences(
        &mut self,
        folder: &Folder,
        opened: &Opened,
        known: &mut Observed,
    ) -> Result<Vec<NewCopy>> {
        let (store, agreed) = (&self.tracker.records, self.agreed.remove(&folder.id));
        let Listing { on_server, mut stored } =
            self.backend.0.list(store, folder.id, opened, agreed.as_ref()).await?;
        let mut new = Vec::new();
        for Fetched { uid, flags, .. } in on_server.into_values() {
            let copy = copy(folder.id, opened.validity, uid, flags.unwrap_or_default());
            match stored.remove(&copy.name) {
                Some((detail, digest)) if detail != copy.detail => {
                    known.reflagged.push((digest, copy))
                }
                Some(_) => {}
                None => new.push(uid),
            }
        }
        let mut new_copies = match new.iter().min() {
            Some(first) => self.describe_from(folder, opened.validity, *first).await?,
            None => Vec::new(),
        };
        // Under a new UID validity every copy looks new, though none has moved.
        let prefix = format!("{}.", opened.validity);
        if stored.keys().any(|name| !name.starts_with(&prefix)) {
            for new_copy in
                new_copies.iter_mut().filter(|new_copy| new_copy.origin == Origin::Placed)
            {
                new_copy.origin = Origin::FirstScan { chosen: false };
            }
        }
        known.left.extend(stored.into_iter().map(|(name, (_, digest))| (digest, folder.id, name)));
        new.sort_unstable();
        Ok(new_copies
            .into_iter()
            .filter(|new_copy| new.binary_search(&new_copy.fetched.uid).is_ok())
            .collect())
    }

    /// The messages of the open folder from a UID on.
    async fn describe_from(
        &mut self,
        folder: &Folder,
        validity: u32,
        first: u32,
    ) -> Result<Vec<NewCopy>> {
        let mut found =
            self.backend.0.fetch(&format!("{first}:*"), "FLAGS INTERNALDATE RFC822.SIZE").await?;
        found.retain(|&uid, _| uid >= first);
        let (mailbox, since) =
            (&self.tracker.mailbox, self.tracker.first_scan_at() / 1_000_000_000);
        // While the first scan lists a folder, all that is in it is old, unless it is plainly newer.
        let is_listing = !mailbox.scanned
            && (folder.role != Role::Inbox || self.newest == 0 || first <= self.newest);
        if folder.role == Role::Inbox {
            self.newest = found.keys().copied().max().unwrap_or(self.newest);
        }
        let new_copy = |fetched: Fetched| {
            let origin = match fetched.arrived.unwrap_or(0) {
                arrived if is_listing && arrived < since + SKEW => {
                    Origin::FirstScan { chosen: false }
                }
                arrived if arrived < self.horizon => Origin::Placed,
                _ => Origin::Delivered,
            };
            NewCopy {
                copy: copy(folder.id, validity, fetched.uid, fetched.flags.unwrap_or_default()),
                fetched,
                origin,
            }
        };
        Ok(found.into_values().map(new_copy).collect())
    }

    /// What has reached the Inbox since it was listed, so that a long scan does not hold it up.
    async fn new_mail(&mut self) -> Result<Vec<NewCopy>> {
        let inbox = self.inbox()?;
        let opened = self.backend.0.reopen_folder(&inbox.name).await?;
        if opened.exists == 0 {
            return Ok(Vec::new());
        }
        let mut new = self.describe_from(&inbox, opened.validity, self.newest + 1).await?;
        // What a person has moved there waits for the next round, which also sees where it left.
        new.retain(|new_copy| new_copy.origin == Origin::Delivered);
        new.truncate(BATCH.0);
        Ok(new)
    }

    /// Fetches copies and hands them to the tracker. A folder that refuses is noted, and stops no other.
    async fn fetch_and_observe(
        &mut self,
        mut batch: Vec<NewCopy>,
        waited: &HashMap<(FolderId, String), Instant>,
        refused: &mut HashMap<FolderId, anyhow::Error>,
    ) -> Result<()> {
        batch.sort_by_key(|new_copy| new_copy.copy.folder);
        let mut observed = Observed::default();
        for new_copies in batch.chunk_by(|a, b| a.copy.folder == b.copy.folder) {
            let Some(folder) = self.tracker.folders.get(&new_copies[0].copy.folder).cloned() else {
                continue;
            };
            let mut bodies = self.bodies(&folder, new_copies, refused).await?;
            for new_copy in new_copies {
                let start = bodies.remove(&new_copy.fetched.uid).and_then(|fetched| fetched.bytes);
                match self.download(new_copy, start, refused).await? {
                    Some(bytes) => observed
                        .appeared
                        .push(block_in_place(|| self.appearance(new_copy, &bytes, waited))),
                    // One that is not stored would hide an expunge from the count.
                    None => _ = self.agreed.remove(&folder.id),
                }
            }
        }
        for copy in self.tracker.observe(&mut self.backend, observed).await? {
            let key = (copy.folder, copy.name);
            self.unclear
                .insert(key.clone(), waited.get(&key).copied().unwrap_or_else(Instant::now));
        }
        Ok(())
    }

    /// As much of a copy in the open folder as is needed, given its first piece. Nothing if it is gone or refused.
    async fn download(
        &mut self,
        NewCopy { copy, fetched, origin }: &NewCopy,
        start: Option<Vec<u8>>,
        refused: &mut HashMap<FolderId, anyhow::Error>,
    ) -> Result<Option<Download>> {
        let Some(start) = start else { return Ok(None) };
        // These get no verdict and give no lesson, and providers limit how much may be fetched in a day.
        if *origin == (Origin::FirstScan { chosen: false })
            || self.tracker.role(copy.folder) == Role::Sent
        {
            return Ok(Some(start.into()));
        }
        match self.backend.0.complete(fetched.uid, start).await {
            Err(cause) if cause.is::<Refused>() => {
                refused.insert(copy.folder, cause);
                Ok(None)
            }
            outcome => outcome,
        }
    }

    fn appearance(
        &self,
        NewCopy { copy, fetched, origin }: &NewCopy,
        bytes: &[u8],
        waited: &HashMap<(FolderId, String), Instant>,
    ) -> Appearance {
        let arrived = fetched.arrived.unwrap_or(0).min(now());
        let (started, parsed) = (Instant::now(), self.tracker.filter.parse(bytes, arrived));
        let sighting = Sighting {
            role: self.tracker.role(copy.folder),
            flags: copy.flags,
            origin: *origin,
            arrived,
            stamp: fetched.arrived.and_then(NonZeroI64::new),
            delivery: NonZeroI64::new(parsed.message.delivery()),
            relation: Default::default(),
        };
        let waited = waited.get(&(copy.folder, copy.name.clone()));
        Appearance {
            copy: copy.clone(),
            signed: self.tracker.signed(bytes, copy.folder, *origin, arrived),
            sighting,
            clues: Default::default(),
            moved_at: now(),
            digest: parsed.message.digest(),
            fingerprint: parsed.message.fingerprint(),
            is_our_file: false,
            parsed,
            waited: waited.map_or(Duration::ZERO, Instant::elapsed),
            started,
        }
    }

    /// One damaged message makes a server refuse a whole FETCH, so then each is asked for alone.
    async fn bodies(
        &mut self,
        folder: &Folder,
        new_copies: &[NewCopy],
        refused: &mut HashMap<FolderId, anyhow::Error>,
    ) -> Result<HashMap<u32, Fetched>> {
        let uids: Vec<_> = new_copies.iter().map(|new_copy| new_copy.fetched.uid).collect();
        let (mut requests, mut bodies) = (vec![&uids[..]], HashMap::new());
        while let Some(uids) = requests.pop() {
            let fetch = async {
                let validity = self.backend.0.open_folder(&folder.name, false).await?.validity;
                ensure!(
                    i64::from(validity) == folder.identity,
                    "the folder {} was rebuilt while it was being read",
                    folder.name
                );
                self.backend.0.peek(uids, 0).await
            };
            match fetch.await {
                Ok(found) => bodies.extend(found),
                Err(cause) if !cause.is::<Refused>() => return Err(cause),
                Err(_) if uids.len() > 1 => requests.extend(uids.chunks(1)),
                Err(cause) => _ = refused.insert(folder.id, cause),
            }
        }
        Ok(bodies)
    }
}
