//! Keeps track of old IMAP mail without downloading it.
//!
//! A message's digest needs its body. A placeholder is a record under a digest that is made of three
//! headers, the time of arrival and the size. It follows moves like any record, but it never teaches: when
//! the message is to give a lesson, it is downloaded, and the record passes to its real digest.

use anyhow::Result;

use super::backend::{Appearance, MailboxBackend};
use super::tracker::Tracker;
use crate::engine::now;
use crate::lessons::{MINUTE, Opinion, Origin, Reappearance, Record, Sighting, Time};
use crate::message::{Digest, Message};
use crate::store::{Known, MessageCopy};

/// How a placeholder's digest ends. The store holds these, so it must not change.
const MARK: [u8; 6] = *b"\xffplace";
/// The clocks of a provider's hosts differ by less than this.
const DELIVERY: Time = 10 * MINUTE;

/// A copy that is not downloaded.
pub(super) struct Placeholder {
    pub digest: Digest,
    pub fingerprint: i64,
    pub copy: MessageCopy,
    pub sighting: Sighting,
}

/// The digest of a message's placeholder. A server keeps all three of these when it copies or moves a message.
pub(super) fn placeholder_digest(fingerprint: i64, arrived: Option<Time>, size: u32) -> Digest {
    let numbers = [fingerprint, arrived.unwrap_or(0), size.into()];
    let Digest(mut bytes) = Digest::of(numbers.map(i64::to_le_bytes));
    bytes[16 - MARK.len()..].copy_from_slice(&MARK);
    Digest(bytes)
}

pub(super) fn is_placeholder(digest: Digest) -> bool {
    digest.0.ends_with(&MARK)
}

/// A sender can repeat a fingerprint, but not the date in the `Received` header that the mailbox's server writes.
fn was_delivered_by(message: &Message, time: Time) -> bool {
    message.header("received").is_none_or(|hop| {
        let date = hop.rsplit_once(';').and_then(|(_, date)| mailparse::dateparse(date).ok());
        date.is_some_and(|date| date <= time)
    })
}

impl Tracker {
    /// Stores copies that are not downloaded. None of them teaches the filter anything.
    pub(super) async fn store_placeholders(
        &mut self,
        backend: &mut impl MailboxBackend,
        placeholders: Vec<Placeholder>,
    ) -> Result<()> {
        let digests: Vec<_> = placeholders.iter().map(|placeholder| placeholder.digest).collect();
        let (mut batch, now) = (self.begin(&digests).await?, now());
        for Placeholder { digest, fingerprint, copy, sighting } in placeholders {
            let old = Sighting { origin: Origin::FirstScan { chosen: false }, ..sighting };
            let Some(known) = batch.known.get_mut(&digest) else {
                let (record, _) = Record::first_seen(&old, Opinion::default(), now);
                batch.known.insert(digest, Known { fingerprint, record, copies: vec![copy] });
                continue;
            };
            let is_old = matches!(sighting.origin, Origin::FirstScan { .. });
            let sighting =
                if is_old { old } else { Sighting { origin: Origin::Placed, ..sighting } };
            let present = self.sides(known);
            if let Reappearance::Filed(_) = known.record.seen_again(&sighting, true, &present, now)
            {
                batch.refiled.insert(digest);
                batch.active_at = now;
            }
            known.copies.push(copy);
        }
        self.commit(backend, batch).await
    }

    /// Hands a placeholder's record and copies to the message that it stood for, and returns that one's digest.
    async fn identify(&self, placeholder: Digest, message: &Message) -> Result<Digest> {
        let mut message = message.clone();
        self.filter.recognise(vec![(&mut message, None)]).await?;
        let digest = message.digest();
        let mut batch = self.begin(&[placeholder, digest]).await?;
        let Some(Known { record, copies, .. }) = batch.known.remove(&placeholder) else {
            return Ok(digest);
        };
        let first = Known { fingerprint: message.fingerprint(), record, copies: Vec::new() };
        batch.known.entry(digest).or_insert(first).copies.extend(copies);
        self.save(&mut batch).await?;
        self.records.delete_placeholders(&[placeholder]).await.map(|()| digest)
    }

    /// Identifies the placeholders of copies that have been downloaded, so that their moves are seen as moves.
    /// `expected` has the digest that a copy's placeholder has if the server has moved it.
    pub(super) async fn identify_moved(
        &self,
        appeared: &[Appearance],
        expected: &[(MessageCopy, Digest)],
    ) -> Result<()> {
        let fingerprints: Vec<_> = appeared.iter().map(|seen| seen.fingerprint).collect();
        let mut digests = self.records.messages_by_fingerprint(&fingerprints).await?;
        digests.retain(|&digest| is_placeholder(digest));
        digests.extend(expected.iter().map(|(_, digest)| *digest));
        for (placeholder, known) in self.records.messages(&digests).await? {
            let is_it = |seen: &&Appearance| {
                // A client that uploads a copy gives it a new date.
                let sides = seen.sighting.role.side().zip(known.record.side());
                let is_uploaded = seen.fingerprint == known.fingerprint
                    && sides.is_some_and(|(a, b)| a != b)
                    && was_delivered_by(&seen.parsed.message, known.record.arrived + DELIVERY);
                is_uploaded || expected.iter().any(|it| (&it.0, it.1) == (&seen.copy, placeholder))
            };
            if let Some(seen) = appeared.iter().find(is_it) {
                self.identify(placeholder, &seen.parsed.message).await?;
            }
        }
        Ok(())
    }

    /// Identifies the placeholders among copies with new flags that a keyword calls spam or ham.
    pub(super) async fn identify_marked(
        &self,
        backend: &mut impl MailboxBackend,
        reflagged: &mut [(Digest, MessageCopy)],
    ) -> Result<()> {
        for index in 0..reflagged.len() {
            let (placeholder, copy) = reflagged[index].clone();
            if !is_placeholder(placeholder) || copy.flags.keyword.is_none() || !backend.has_budget()
            {
                continue;
            }
            let Some(mut known) = self.begin(&[placeholder]).await?.known.remove(&placeholder)
            else {
                continue;
            };
            let before = known.copies.iter().find(|it| it.is_at(copy.folder, &copy.name));
            let before = before.map_or_default(|it| it.flags);
            if known.record.reflagged(self.role(copy.folder), before, copy.flags, now()).is_some()
                && let Some(parsed) = self.reread(backend, &copy, known.record.arrived).await?
            {
                let digest = self.identify(placeholder, &parsed.message).await?;
                reflagged.iter_mut().filter(|it| it.0 == placeholder).for_each(|it| it.0 = digest);
            }
        }
        Ok(())
    }
}
