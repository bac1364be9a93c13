//! Recent verdicts with their parsed messages, bounded by age, count and bytes.
//!
//! A message has one verdict in each mailbox, the latest. The verdict on a copy in a watched mailbox
//! takes the place of the one that was given in transit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::mailbox_name::MailboxName;
use super::maintenance::KEEP;
use super::value::Value;
use super::{Counted, Counter, PackedMessage, Settings, Store};
use crate::lessons::{DAY, Time};
use crate::message::Digest;
use crate::model::Score;

/// Past this many verdicts the oldest go, even before their time,
const MAX_KEPT: i64 = 200_000;
/// and past this many bytes of their parsed messages.
const MAX_KEPT_BYTES: i64 = 1 << 30;
/// Other writers get their turn after this many deletions.
const DELETED_AT_ONCE: i64 = 2000;

/// A verdict that is to be stored.
#[derive(Debug)]
pub struct NewVerdict {
    /// Whose message it is; `None` for nobody's.
    pub mailbox: Option<MailboxName>,
    /// Which message it is.
    pub digest: Digest,
    /// What identifies it before and after delivery.
    pub fingerprint: i64,
    /// When it came.
    pub arrived: Time,
    /// When it was scored, in nanoseconds.
    pub given: i64,
    /// Its score.
    pub score: Score,
    /// The name of the way by which it came.
    pub entrance: &'static str,
    /// Whether that was not a watched mailbox.
    pub in_transit: bool,
    /// What a report counts of it, if anything.
    pub counted: Option<Counted>,
    /// The message.
    pub parsed: PackedMessage,
}

impl Settings {
    /// Verdicts on mail that came before this are not kept.
    pub fn verdict_horizon(&self, now: Time) -> Time {
        if self.verdict_days == 0 { Time::MAX } else { now - Time::from(self.verdict_days) * DAY }
    }
}

impl Store {
    /// Stores verdicts, but for those that were given before their mailbox was erased.
    /// `hash` gives what [`Store::was_erased`] knows a mailbox by.
    pub async fn keep_verdicts(
        &self,
        verdicts: &[Arc<NewVerdict>],
        hash: impl Fn(&str) -> i64,
    ) -> Result<()> {
        let mut write = self.write().await?;
        let first = write.reserve(Counter::LastId, verdicts.len()).await?;
        let mut erased = HashMap::<i64, i64>::new();
        let oldest = verdicts.iter().map(|verdict| verdict.given).min().unwrap_or(0);
        for row in
            write.select("SELECT mailbox, at FROM erased WHERE at >= $1", &[oldest.into()]).await?
        {
            erased.insert(row.try_get("mailbox")?, row.try_get("at")?);
        }
        let mut seen = HashSet::new();
        let latest = verdicts.iter().map(AsRef::as_ref).rev().filter(|verdict| {
            verdict
                .mailbox
                .as_deref()
                .and_then(|name| erased.get(&hash(name)))
                .is_none_or(|&at| at < verdict.given)
                && seen.insert((&verdict.mailbox, verdict.digest))
        });
        let mut latest: Vec<&NewVerdict> = latest.collect();
        latest.reverse();
        let rows: Vec<_> =
            latest.iter().zip(first..).map(|(verdict, id)| columns(id, verdict)).collect();
        // Once a message has been learned, a new verdict on it says nothing of how good the filter is.
        let sql = "INSERT INTO kept_verdicts (id, mailbox, digest, fingerprint, at, points, required, entrance, in_transit, size, \
                   domain, our_class, other_class, is_dry_run) \
                   VALUES .. ON CONFLICT (mailbox, digest) DO UPDATE SET \
                   points = excluded.points, required = excluded.required, entrance = excluded.entrance, in_transit = excluded.in_transit, \
                   our_class = CASE WHEN kept_verdicts.our_class IS NULL OR excluded.our_class IS NULL OR EXISTS (\
                   SELECT 1 FROM lessons l WHERE l.mailbox = excluded.mailbox AND l.digest = excluded.digest) \
                   THEN kept_verdicts.our_class ELSE excluded.our_class END, \
                   other_class = CASE WHEN kept_verdicts.in_transit = 1 AND kept_verdicts.our_class IS NOT NULL \
                   THEN COALESCE(excluded.other_class, kept_verdicts.other_class) ELSE kept_verdicts.other_class END";
        write.insert(sql, &rows).await?;
        // A message that had a verdict keeps its number and its parsed message.
        let mut parsed_messages = Vec::new();
        for row in
            write.select("SELECT id FROM kept_verdicts WHERE id >= $1", &[first.into()]).await?
        {
            let id: i64 = row.try_get("id")?;
            let parsed = latest.get((id - first) as usize).map(|verdict| verdict.parsed.bytes());
            parsed_messages.extend(parsed.map(|bytes| [id.into(), Value::Blob(bytes.into())]));
        }
        write
            .insert(
                "INSERT INTO verdict_messages (verdict, parsed_message) VALUES ..",
                &parsed_messages,
            )
            .await?;
        // Each statement looks up single keys, so that thousands of alike messages do not slow it down.
        let mut delivered = HashMap::<Option<&str>, Vec<Value<'_>>>::new();
        for verdict in latest.iter().filter(|verdict| !verdict.in_transit) {
            delivered
                .entry(verdict.mailbox.as_deref())
                .or_default()
                .push(verdict.fingerprint.into());
        }
        for (mailbox, fingerprints) in delivered {
            let sql = "DELETE FROM kept_verdicts WHERE fingerprint IN (..) AND in_transit = 1 AND mailbox IN ('', $1)";
            write.execute_in(sql, &[Value::mailbox(mailbox)], &fingerprints).await?;
        }
        let sql = "DELETE FROM kept_verdicts WHERE id >= $1 AND in_transit = 1 AND CASE WHEN mailbox = '' \
                   THEN EXISTS (SELECT 1 FROM kept_verdicts d WHERE d.fingerprint = kept_verdicts.fingerprint AND d.in_transit = 0 LIMIT 1 OFFSET 0) \
                   ELSE EXISTS (SELECT 1 FROM kept_verdicts d WHERE d.fingerprint = kept_verdicts.fingerprint AND d.in_transit = 0 \
                   AND d.mailbox = kept_verdicts.mailbox LIMIT 1 OFFSET 0) END";
        write.execute(sql, &[first.into()]).await?;
        write.commit().await
    }

    /// For each of these fingerprints, the message of the newest verdict that was given for this mailbox or
    /// for none. Without a mailbox, any verdict will do.
    pub async fn newest_scored(
        &self,
        mailbox: Option<&str>,
        fingerprints: &[i64],
    ) -> Result<HashMap<i64, PackedMessage>> {
        let sql = "SELECT v.fingerprint, m.parsed_message FROM kept_verdicts v JOIN verdict_messages m ON m.verdict = v.id \
                   WHERE v.id IN (SELECT MAX(id) FROM kept_verdicts \
                   WHERE fingerprint IN (..) AND ($1 = '' OR mailbox IN ('', $1)) GROUP BY fingerprint)";
        let list: Vec<_> = fingerprints.iter().map(|&fingerprint| fingerprint.into()).collect();
        let rows = self.select_in(sql, &[Value::mailbox(mailbox)], &list).await?;
        let pair = |row: &AnyRow| {
            Ok((row.try_get("fingerprint")?, PackedMessage(row.try_get("parsed_message")?)))
        };
        rows.iter().map(pair).collect()
    }

    /// Drops the verdicts that are too old or too many, and old decisions.
    pub async fn prune_kept_verdicts(&self, settings: &Settings, now: Time) -> Result<()> {
        self.prune_to(settings.verdict_horizon(now), [MAX_KEPT, MAX_KEPT_BYTES]).await?;
        self.execute("DELETE FROM decisions WHERE at < $1", &[(now - KEEP).into()]).await?;
        Ok(())
    }

    /// Drops the verdicts from before a time, and the oldest of those beyond a count or a size.
    pub async fn prune_to(&self, horizon: Time, [count, bytes]: [i64; 2]) -> Result<()> {
        let sql = "SELECT id FROM (SELECT id, COUNT(*) OVER newer AS count, SUM(size) OVER newer AS bytes \
                   FROM kept_verdicts WINDOW newer AS (ORDER BY id DESC)) AS sums \
                   WHERE count > $1 OR bytes > $2 ORDER BY id DESC LIMIT 1";
        let last = self.select(sql, &[count.into(), bytes.into()]).await?;
        let last: i64 = last.first().map_or(Ok(0), |row| row.try_get("id"))?;
        let sql = "DELETE FROM kept_verdicts WHERE id IN (\
                   SELECT id FROM kept_verdicts WHERE id <= $1 OR at < $2 LIMIT $3)";
        let values = [last.into(), horizon.into(), DELETED_AT_ONCE.into()];
        while self.execute(sql, &values).await? == DELETED_AT_ONCE as u64 {}
        Ok(())
    }

    /// How many of the kept verdicts are ham and spam, in each of `count` stretches of `step` seconds.
    pub async fn verdicts_over_time(
        &self,
        start: Time,
        step: Time,
        count: usize,
    ) -> Result<Vec<[u64; 2]>> {
        let sql = "SELECT (at - $1) / $2 AS stretch, COUNT(*) AS total, COUNT(CASE WHEN points >= required THEN 1 END) AS spam \
                   FROM kept_verdicts WHERE at >= $1 GROUP BY 1";
        let mut counts = vec![[0; 2]; count];
        for row in self.select(sql, &[start.into(), step.into()]).await? {
            let [stretch, all, spam] =
                ["stretch", "total", "spam"].map(|column| row.try_get::<i64, _>(column));
            let (all, spam) = (all? as u64, spam? as u64);
            if let Some(counts) = counts.get_mut(stretch? as usize) {
                *counts = [all - spam, spam];
            }
        }
        Ok(counts)
    }
}

/// The score in a row that has the columns `points` and `required`. Its margin is not stored.
pub(super) fn score_in(row: &AnyRow) -> Result<Score> {
    Ok(Score { points: row.try_get("points")?, margin: 0.0, required: row.try_get("required")? })
}

fn columns(id: i64, verdict: &NewVerdict) -> [Value<'_>; 14] {
    let counted = verdict.counted.as_ref();
    [
        id.into(),
        Value::mailbox(verdict.mailbox.as_deref()),
        (&verdict.digest).into(),
        verdict.fingerprint.into(),
        verdict.arrived.into(),
        Value::Float(Some(verdict.score.points)),
        Value::Float(Some(verdict.score.required)),
        verdict.entrance.into(),
        i64::from(verdict.in_transit).into(),
        (verdict.parsed.bytes().len() as i64).into(),
        counted.map_or("", |counted| &counted.domain).into(),
        Value::Integer(counted.map(|counted| counted.ours as i64)),
        Value::Integer(counted.and_then(|counted| counted.other).map(|class| class as i64)),
        i64::from(counted.is_some_and(|counted| counted.is_dry_run)).into(),
    ]
}
