//! Recognises the mail that 0.1.0 stored, whose digests cannot be computed from a message's bytes.
//!
//! Such a message keeps its old digest and fingerprint in all tables. The upgrade lists it in `old_digests`,
//! with keys taken from its parsed message and its record. The first message that fits one of those
//! keys is taken for it, and from then on is found by the digest of its raw bytes. No other can be.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use sqlx::Row;

use super::likeness::Content;
use crate::message::{Digest, Message, OldIdentity};
use crate::store::format_1::key_of;
use crate::store::value::NO_MAILBOX;
use crate::store::value::{Value, digest_in};
use crate::store::{PackedMessage, Store};

/// Texts are not compared if more stored messages than this have the very same headers.
const MAX_COMPARED: usize = 500;

/// A message that was just read, and the stamp of its copy in a watched mailbox, if it is one.
type Sought<'a> = (&'a mut Message, Option<i64>);

/// The ways to recognise a message.
#[derive(Clone, Copy, PartialEq)]
enum Key {
    /// It has the stored headers and text.
    HeadersAndText,
    /// It has the stored headers, and today's parser reads another text.
    Headers,
    /// It has a record's fingerprint, and came by the same delivery.
    FingerprintAndDelivery,
    /// It has no `Message-ID`, came by a record's delivery, and was written at the same instant.
    StampAndDelivery,
}

impl Key {
    const SUREST_FIRST: [Self; 4] =
        [Self::HeadersAndText, Self::Headers, Self::FingerprintAndDelivery, Self::StampAndDelivery];

    fn of(self, old: &OldIdentity, stamp: Option<i64>) -> Option<i64> {
        match self {
            Self::HeadersAndText => Some(old.headers_and_text),
            Self::Headers => Some(old.headers),
            Self::FingerprintAndDelivery => Some(key_of(old.fingerprint, old.delivery)),
            Self::StampAndDelivery => {
                stamp.filter(|_| !old.has_id).map(|stamp| key_of(stamp, old.delivery))
            }
        }
    }

    fn query(self) -> &'static str {
        macro_rules! by {
            ($column:literal, $condition:literal) => {
                concat!(
                    "SELECT digest, fingerprint, stamp_and_delivery_key, ",
                    $column,
                    " AS key FROM old_digests ",
                    // The `|| ''` keeps the planner from walking all of the mailbox's rows.
                    "WHERE mailbox || '' = $1 AND COALESCE(length(raw_digest), 0) = 0 AND ",
                    $column,
                    " IN (..) ",
                    $condition,
                    " ORDER BY digest"
                )
            };
        }
        match self {
            Self::HeadersAndText => by!("headers_and_text_key", ""),
            Self::Headers => by!("headers_key", ""),
            Self::FingerprintAndDelivery => by!("fingerprint_and_delivery_key", ""),
            Self::StampAndDelivery => {
                by!("stamp_and_delivery_key", "AND COALESCE(headers_key, 0) = 0")
            }
        }
    }
}

/// A message of 0.1.0.
#[derive(Clone, Copy)]
struct Stored {
    digest: Digest,
    fingerprint: i64,
    stamp_key: Option<i64>,
}

/// A message that is not recognised yet.
struct Unknown<'a> {
    message: &'a Message,
    stamp: Option<i64>,
    old: OldIdentity,
}

impl Store {
    /// Gives each message that 0.1.0 stored for this mailbox the digest and the fingerprint that it has there.
    pub async fn recognise(
        &self,
        mailbox: Option<&str>,
        mut sought: Vec<Sought<'_>>,
    ) -> Result<()> {
        let mailbox = mailbox.unwrap_or(NO_MAILBOX);
        if sought.is_empty()
            || self.select("SELECT 1 FROM old_digests LIMIT 1", &[]).await?.is_empty()
        {
            return Ok(());
        }
        let digests: Vec<_> = sought.iter().map(|(message, _)| message.digest()).collect();
        let (mut found, new) = self.recognised_before(mailbox, &digests).await?;
        let mut unknown = Vec::new();
        for (message, stamp) in &sought {
            if !found.contains_key(&message.digest()) && !new.contains(&message.digest()) {
                unknown.push(Unknown { message, stamp: *stamp, old: message.old_identity() });
            }
        }
        let mut matched = HashMap::new();
        for key in Key::SUREST_FIRST {
            self.match_by(key, mailbox, &unknown, &mut matched).await?;
            unknown.retain(|one| !matched.contains_key(&one.message.digest()));
        }
        self.put_recognised(mailbox, &matched).await?;
        found.extend(matched);
        let fingerprints = self.old_fingerprints_in_use(mailbox, &unknown).await?;
        for (message, _) in &mut sought {
            let identity = &mut message.identity;
            if let Some(stored) = found.get(&identity.digest) {
                (identity.digest, identity.fingerprint) = (stored.digest, stored.fingerprint);
            } else if let Some(&fingerprint) = fingerprints.get(&identity.digest) {
                identity.fingerprint = fingerprint;
            }
        }
        Ok(())
    }

    /// Those of these raw digests that stand for an old one, and those that are in use themselves.
    async fn recognised_before(
        &self,
        mailbox: &str,
        digests: &[Digest],
    ) -> Result<(HashMap<Digest, Stored>, HashSet<Digest>)> {
        let (name, list) = ([mailbox.into()], Vec::from_iter(digests.iter().map(Value::from)));
        let sql = "SELECT raw_digest, digest, fingerprint FROM old_digests \
                   WHERE mailbox || '' = $1 AND raw_digest IN (..)";
        let mut found = HashMap::new();
        for row in self.select_in(sql, &name, &list).await? {
            let (digest, fingerprint) = (digest_in(&row, "digest")?, row.try_get("fingerprint")?);
            found.insert(
                digest_in(&row, "raw_digest")?,
                Stored { digest, fingerprint, stamp_key: None },
            );
        }
        let sql = "SELECT digest FROM lessons WHERE mailbox = $1 AND digest IN (..) UNION ALL \
                   SELECT digest FROM messages WHERE digest IN (..) \
                   AND mailbox = (SELECT id FROM mailboxes WHERE name = $1)";
        let new = crate::store::value::digests(&self.select_in(sql, &name, &list).await?)?;
        Ok((found, new.into_iter().collect()))
    }

    /// Adds to `matched`, under their raw digests, the messages that a key recognises.
    async fn match_by(
        &self,
        key: Key,
        mailbox: &str,
        unknown: &[Unknown<'_>],
        matched: &mut HashMap<Digest, Stored>,
    ) -> Result<()> {
        let values: HashSet<_> =
            unknown.iter().filter_map(|one| key.of(&one.old, one.stamp)).collect();
        let list: Vec<_> = values.into_iter().map(Value::from).collect();
        let taken: HashSet<_> = matched.values().map(|stored| stored.digest).collect();
        let mut candidates = HashMap::<i64, Vec<Stored>>::new();
        for row in self.select_in(key.query(), &[mailbox.into()], &list).await? {
            let (digest, fingerprint) = (digest_in(&row, "digest")?, row.try_get("fingerprint")?);
            let stored =
                Stored { digest, fingerprint, stamp_key: row.try_get("stamp_and_delivery_key")? };
            if !taken.contains(&digest) {
                candidates.entry(row.try_get("key")?).or_default().push(stored);
            }
        }
        let mut contents = HashMap::new();
        for Unknown { message, stamp, old } in unknown {
            let fitting = key.of(old, *stamp).and_then(|value| candidates.get_mut(&value));
            let Some(fitting) = fitting.filter(|_| !matched.contains_key(&message.digest())) else {
                continue;
            };
            let own_stamp = stamp.map(|stamp| key_of(stamp, old.delivery));
            let same_file =
                fitting.iter().position(|one| own_stamp.is_some() && one.stamp_key == own_stamp);
            // Our own server's Received header tells a message from all others. Without one, the text must.
            let is_delivered = old.delivery != 0;
            let chosen = match key {
                Key::HeadersAndText | Key::Headers if !is_delivered || fitting.len() > 1 => {
                    self.load_contents(mailbox, fitting, &mut contents).await?;
                    let content = Content::of(message);
                    let likeness = |(index, stored): (usize, &Stored)| {
                        Some((content.likeness(contents.get(&stored.digest)?)?, index))
                    };
                    let alike = fitting.iter().enumerate().filter_map(likeness);
                    let rank = |&(likeness, index): &(f64, usize)| {
                        (likeness.to_bits(), Some(index) == same_file)
                    };
                    let best = alike.max_by_key(rank).map(|(_, index)| index);
                    best.or(is_delivered.then_some(same_file.unwrap_or(0)))
                }
                Key::StampAndDelivery => (fitting.len() == 1).then_some(0),
                _ => same_file.or(Some(0)),
            };
            if let Some(index) = chosen.filter(|&index| index < fitting.len()) {
                matched.insert(message.digest(), fitting.swap_remove(index));
            }
        }
        Ok(())
    }

    /// Adds what these stored messages say to `contents`.
    async fn load_contents(
        &self,
        mailbox: &str,
        stored: &[Stored],
        contents: &mut HashMap<Digest, Content>,
    ) -> Result<()> {
        if stored.len() > MAX_COMPARED {
            return Ok(());
        }
        let missing = stored.iter().filter(|one| !contents.contains_key(&one.digest));
        let list: Vec<_> = missing.map(|one| Value::from(&one.digest)).collect();
        let sql = "SELECT digest, parsed_message FROM kept_verdicts JOIN verdict_messages ON verdict = id \
                   WHERE mailbox = $1 AND digest IN (..) UNION ALL \
                   SELECT digest, parsed_message FROM filings WHERE digest IN (..) \
                   AND mailbox = (SELECT id FROM mailboxes WHERE name = $1) UNION ALL \
                   SELECT digest, parsed_message FROM lessons JOIN readings ON lesson = id \
                   WHERE mailbox = $1 AND digest IN (..)";
        for row in self.select_in(sql, &[mailbox.into()], &list).await? {
            if let Ok(parsed) = PackedMessage(row.try_get("parsed_message")?).unpack() {
                contents.insert(digest_in(&row, "digest")?, Content::of(&parsed.message));
            }
        }
        Ok(())
    }

    async fn put_recognised(&self, mailbox: &str, matched: &HashMap<Digest, Stored>) -> Result<()> {
        if matched.is_empty() {
            return Ok(());
        }
        let rows: Vec<_> = matched
            .iter()
            .map(|(raw, old)| {
                [mailbox.into(), (&old.digest).into(), old.fingerprint.into(), raw.into()]
            })
            .collect();
        let sql = "INSERT INTO old_digests (mailbox, digest, fingerprint, raw_digest) VALUES .. \
                   ON CONFLICT (mailbox, digest) DO UPDATE SET raw_digest = excluded.raw_digest \
                   WHERE old_digests.raw_digest IS NULL";
        let mut write = self.write().await?;
        write.insert(sql, &rows).await?;
        write.commit().await
    }

    /// The old fingerprints, by raw digest, of messages that 0.1.0 saw with other bytes: in transit, or
    /// before a client rewrote them. Most mail has the same fingerprint as then, and needs none of this.
    async fn old_fingerprints_in_use(
        &self,
        mailbox: &str,
        unknown: &[Unknown<'_>],
    ) -> Result<HashMap<Digest, i64>> {
        let changed =
            || unknown.iter().filter(|one| one.old.fingerprint != one.message.fingerprint());
        let fingerprints: Vec<_> = changed().map(|one| one.old.fingerprint).collect();
        let mut in_use: HashSet<_> = self.tagged_among(&fingerprints).await?.into_iter().collect();
        // Without a date, an alert that is sent again and again has the same fingerprint each time.
        let dated: Vec<_> = changed()
            .filter(|one| one.old.has_date)
            .map(|one| one.old.fingerprint.into())
            .collect();
        let sql = "SELECT DISTINCT fingerprint FROM messages WHERE fingerprint IN (..) \
                   AND mailbox = (SELECT id FROM mailboxes WHERE name = $1)";
        for row in self.select_in(sql, &[mailbox.into()], &dated).await? {
            in_use.insert(row.try_get("fingerprint")?);
        }
        let known = changed().filter(|one| in_use.contains(&one.old.fingerprint));
        Ok(known.map(|one| (one.message.digest(), one.old.fingerprint)).collect())
    }
}
