//! Updates a mailbox's records and lessons from the differences that were found in its folders.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use tokio::task::block_in_place;

use super::backend::{Appearance, MailboxBackend, Observed};
use super::batch::Batch;
use super::placeholders::is_placeholder;
use super::settings::is_listed;
use super::tracker::Tracker;
use crate::engine::{Teaching, now};
use crate::lessons::{Origin, Role, Time, shown_name};
use crate::message::{Digest, folder_header};
use crate::store::{FolderId, Known, MessageCopy, SAMPLED_COPIES};

impl Tracker {
    /// Acts on what was observed. Returns the copies to show again shortly, whose meaning is unclear.
    pub async fn observe(
        &mut self,
        backend: &mut impl MailboxBackend,
        mut observed: Observed,
    ) -> Result<Vec<MessageCopy>> {
        self.recognise(&mut observed.appeared).await?;
        let unchecked =
            observed.appeared.iter_mut().map(|seen| (&mut seen.parsed, seen.signed.take()));
        self.filter.add_lookups(unchecked.collect()).await?;
        let is_new = |seen: &&Appearance| !matches!(seen.sighting.origin, Origin::FirstScan { .. });
        let fingerprints: Vec<_> =
            observed.appeared.iter().filter(is_new).map(|seen| seen.fingerprint).collect();
        let (mut batch, now) = (self.load_observed(&observed, &fingerprints).await?, now());
        let (Observed { left, reflagged, files, appeared }, loaded) =
            (observed, batch.known.clone());
        let in_junk =
            appeared.iter().filter(|seen| !is_new(seen) && seen.sighting.role == Role::Junk);
        let fingerprints: Vec<_> =
            in_junk.map(|seen| seen.fingerprint).chain(fingerprints).collect();
        let tagged = self.filter.tagged_in_transit(&fingerprints).await?;
        batch.suggested = self.suggested_among(&appeared).await?;

        for (digest, folder, name) in left {
            if let Some(known) = batch.known.get_mut(&digest) {
                // One that was marked deleted left then, and not now that it is expunged.
                let gone = known.copies.extract_if(.., |copy| copy.is_at(folder, &name)).next();
                if gone.is_some_and(|copy| !copy.flags.deleted) {
                    known.record.left(self.role(folder), now);
                }
            }
            batch.changes.left.push((folder, name));
        }
        let mut replaced = HashSet::new();
        for (digest, copy, clues) in files {
            if let Some(known) = batch.known.get_mut(&digest) {
                let (paths, path) = (&mut known.record.paths, self.path(&copy));
                let is_replaced = paths.is_replaced(path, clues);
                paths.note(path, self.role(copy.folder).side(), clues.identity);
                replaced.extend(is_replaced.then_some((copy.folder, copy.name)));
            }
        }
        for (digest, copy) in reflagged {
            let is_restored = replaced.contains(&(copy.folder, copy.name.clone()));
            self.on_reflagged(backend, &mut batch, digest, copy, is_restored).await?;
        }
        let is_sent = |seen: &&Appearance| seen.sighting.role == Role::Sent;
        if !is_listed(&self.settings.never_learn, &self.mailbox.name) {
            let counts =
                |seen: &&Appearance| seen.sighting.origin != Origin::FirstScan { chosen: false };
            let sent: Vec<_> = appeared
                .iter()
                .filter(is_sent)
                .filter(counts)
                .map(|seen| (&seen.parsed.message, seen.sighting.arrived))
                .collect();
            self.filter.note_sent(&sent).await?;
        }
        let is_tagged = |fingerprint| tagged.contains(&fingerprint);
        let unclear = block_in_place(|| self.on_appearances(&mut batch, appeared, is_tagged, now));
        for known in
            batch.known.values_mut().filter(|known| known.record.paths.is_being_restored(now))
        {
            if let [side, others @ ..] = &self.sides(known)[..]
                && others.iter().all(|other| other == side)
            {
                known.record.note_restored_to(*side);
            }
        }
        self.finish_slow_moves(backend, &mut batch, now).await?;
        batch.known.retain(|digest, known| loaded.get(digest) != Some(known));
        self.commit(backend, batch).await?;
        Ok(unclear)
    }

    /// Teaches the moves whose new copies came some time ago, and whose originals have left only now.
    async fn finish_slow_moves(
        &mut self,
        backend: &mut impl MailboxBackend,
        batch: &mut Batch,
        now: Time,
    ) -> Result<()> {
        let mut teachings = Vec::new();
        for (&digest, known) in &mut batch.known {
            let Some(to) = known.record.slow_move_to(&self.sides(known), now) else { continue };
            let Some(copy) = self.copy_in(known, |role| role == to) else { continue };
            let (flags, arrived) = (copy.flags, known.record.arrived);
            // If this copy is gone too, the whole mailbox may be, and nothing was moved.
            let Some(parsed) = self.reread(backend, copy, arrived).await? else { continue };
            let label = known.record.finish_slow_move(flags, now);
            teachings.push(Teaching { digest, label, parsed: Some(parsed), arrived });
        }
        for teaching in teachings {
            batch.refiled.insert(teaching.digest);
            batch.active_at = now;
            self.teach_move(batch, teaching, now);
        }
        Ok(())
    }

    /// Loads the messages that an observation may be about, with every known copy that it names.
    async fn load_observed(&self, observed: &Observed, fingerprints: &[i64]) -> Result<Batch> {
        let (store, mut named) = (&self.records, HashMap::<FolderId, Vec<&str>>::new());
        let mut digests = store.messages_by_fingerprint(fingerprints).await?;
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
        let mut known = store.messages_with_copies(&digests, most).await?;
        if known.values().any(|known| known.copies.len() >= most) {
            for (folder, names) in named {
                for (digest, copy) in store.copies_named(folder, &names).await? {
                    let known =
                        known.get_mut(&digest).filter(|known| !known.copies.contains(&copy));
                    known.into_iter().for_each(|known| known.copies.push(copy.clone()));
                }
            }
        }
        // A record from before path histories were kept begins one here.
        known.values_mut().for_each(|known| self.follow_copies(known, &HashMap::new()));
        Ok(Batch { known, ..Batch::default() })
    }

    async fn suggested_among(
        &self,
        appeared: &[Appearance],
    ) -> Result<HashSet<(Digest, FolderId)>> {
        let filed = appeared.iter().filter_map(|seen| {
            let folder = self.folders.get(&seen.copy.folder)?;
            (folder.role == Role::Kept).then(|| (seen, shown_name(&folder.name)))
        });
        let filed: Vec<_> = filed.collect();
        let asked: Vec<_> =
            filed.iter().map(|(seen, folder)| (seen.fingerprint, folder.as_str())).collect();
        let answers = filed.iter().zip(self.filter.suggested_in_transit(&asked).await?);
        let suggested = answers.filter(|((seen, folder), is_marked)| {
            *is_marked || folder_header::suggests(&seen.parsed.message, folder)
        });
        Ok(suggested.map(|((seen, _), _)| (seen.digest, seen.copy.folder)).collect())
    }

    /// Gives the copies of mail that 0.1.0 knew the digests that it has in the store.
    async fn recognise(&self, appeared: &mut [Appearance]) -> Result<()> {
        let sought = appeared
            .iter_mut()
            .map(|seen| (&mut seen.parsed.message, seen.sighting.stamp.map(i64::from)));
        self.filter.recognise(sought.collect()).await?;
        for seen in appeared {
            (seen.digest, seen.fingerprint) =
                (seen.parsed.message.digest(), seen.parsed.message.fingerprint());
        }
        Ok(())
    }

    /// `is_restored` says that the flags came with another file, and so nobody has set them now.
    async fn on_reflagged(
        &self,
        backend: &mut impl MailboxBackend,
        batch: &mut Batch,
        digest: Digest,
        copy: MessageCopy,
        is_restored: bool,
    ) -> Result<()> {
        let Some(Known { record, copies, .. }) = batch.known.get_mut(&digest) else {
            return Ok(());
        };
        let Some(stored) = copies.iter_mut().find(|stored| stored.is_at(copy.folder, &copy.name))
        else {
            return Ok(());
        };
        let before = std::mem::replace(stored, copy.clone()).flags;
        if copy.flags.answered && !before.answered && !is_restored {
            batch.active_at = now();
        }
        let label = record.reflagged(self.role(copy.folder), before, copy.flags, now());
        if let Some(label) = label.filter(|_| !is_restored && !is_placeholder(digest)) {
            let parsed = self.reread(backend, &copy, record.arrived).await?;
            batch.teachings.push(Teaching {
                digest,
                label: Some(label),
                parsed,
                arrived: record.arrived,
            });
        }
        Ok(())
    }
}
