//! Downloads new copies in batches, and shows them to the tracker.

use std::collections::HashMap;
use std::num::NonZeroI64;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::block_in_place;

use super::changes::NewCopy;
use super::fetch::{Items, PIECE_BYTES};
use super::worker::{Round, Worker};
use crate::engine::now;
use crate::lessons::{Origin, Role, Sighting};
use crate::mailbox::backend::{Appearance, Observed};
use crate::message::Digest;
use crate::store::FolderId;

/// Messages are downloaded this many at a time,
pub(super) const BATCH_MESSAGES: usize = 200;
/// or until they come to this many bytes.
pub(super) const BATCH_BYTES: u64 = 8 << 20;

impl NewCopy {
    /// What can be seen of it without its bytes.
    pub fn sighting(&self, role: Role) -> Sighting {
        Sighting {
            role,
            flags: self.copy.flags,
            origin: self.origin,
            arrived: self.arrived.unwrap_or(0).min(now()),
            stamp: self.arrived.and_then(NonZeroI64::new),
            delivery: None,
            relation: Default::default(),
        }
    }
}

impl Worker {
    /// Downloads copies and acts on them. Each comes with the digest of the placeholder that it may have.
    pub(super) async fn download_and_observe(
        &mut self,
        copies: Vec<(NewCopy, Option<Digest>)>,
        round: &mut Round,
    ) -> Result<()> {
        let mut copies = copies.into_iter().peekable();
        while copies.peek().is_some() {
            let (mut batch, mut placeholders, mut bytes) = (Vec::new(), Vec::new(), 0);
            while let Some((new_copy, placeholder)) =
                copies.next_if(|_| batch.len() < BATCH_MESSAGES && bytes < BATCH_BYTES)
            {
                bytes += u64::from(new_copy.size.min(PIECE_BYTES));
                placeholders.extend(placeholder.map(|digest| (new_copy.copy.clone(), digest)));
                batch.push(new_copy);
            }
            let appeared = self.download(batch, round).await?;
            self.tracker.identify_moved(&appeared, &placeholders).await?;
            let observed = Observed { appeared, ..Observed::default() };
            for copy in self.tracker.observe(&mut self.backend, observed).await? {
                let key = (copy.folder, copy.name);
                let since = round.waited.get(&key).copied().unwrap_or_else(Instant::now);
                self.unclear.insert(key, since);
            }
            self.save_usage().await?;
        }
        Ok(())
    }

    /// Downloads and parses one batch. A copy that is gone or refused is left out.
    pub(super) async fn download(
        &mut self,
        mut batch: Vec<NewCopy>,
        round: &mut Round,
    ) -> Result<Vec<Appearance>> {
        batch.sort_by_key(|new_copy| new_copy.copy.folder);
        let mut appeared = Vec::new();
        for in_folder in batch.chunk_by(|a, b| a.copy.folder == b.copy.folder) {
            let Some(folder) = self.tracker.folders.get(&in_folder[0].copy.folder).cloned() else {
                continue;
            };
            let uids: Vec<_> = in_folder.iter().map(|new_copy| new_copy.uid).collect();
            let mut starts = self.fetch_in(&folder, &uids, Items::Piece(0), round).await?;
            for new_copy in in_folder {
                let Some(start) = starts.remove(&new_copy.uid) else { continue };
                // These get no verdict and give no lesson, so their identity is enough.
                let is_enough = new_copy.origin == Origin::FirstScan { chosen: false }
                    || folder.role == Role::Sent;
                let outcome = match is_enough {
                    true => Ok(Some(start.into())),
                    false => self.backend.0.complete(new_copy.uid, start).await,
                };
                match round.unless_refused(&folder, outcome)?.flatten() {
                    Some(bytes) => appeared
                        .push(block_in_place(|| self.appearance(new_copy, &bytes, &round.waited))),
                    None => _ = self.agreed.remove(&folder.id),
                }
            }
        }
        Ok(appeared)
    }

    fn appearance(
        &self,
        new_copy: &NewCopy,
        bytes: &[u8],
        waited: &HashMap<(FolderId, String), Instant>,
    ) -> Appearance {
        let NewCopy { copy, origin, .. } = new_copy;
        let sighting = new_copy.sighting(self.tracker.role(copy.folder));
        let (started, parsed) =
            (Instant::now(), self.tracker.filter.parse(bytes, sighting.arrived));
        let waited = waited.get(&(copy.folder, copy.name.clone()));
        Appearance {
            copy: copy.clone(),
            signed: self.tracker.signed(bytes, copy.folder, *origin, sighting.arrived),
            sighting: Sighting { delivery: NonZeroI64::new(parsed.message.delivery()), ..sighting },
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
}
