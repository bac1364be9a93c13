//! What scoring reads and writes without waiting: correspondents, and spam verdicts given in transit.

use std::collections::HashMap;

use anyhow::Result;
use sqlx::Row;

use super::mailbox_name::MailboxName;
use super::verdicts::score_in;
use super::{Counter, Store};
use crate::lessons::Time;
use crate::model::Score;

/// Older verdicts than this many are dropped, even before their time.
const MAX_VERDICTS: i64 = 500_000;

impl Store {
    /// The pairs of a mailbox and someone it has written to, with the time of the first letter: those
    /// stored when [`Counter::Correspondents`] had passed `after`.
    pub async fn correspondents(&self, after: i64) -> Result<Vec<(i64, Time)>> {
        let sql = "SELECT pair, since FROM correspondents WHERE revision > $1";
        let rows = self.select(sql, &[after.into()]).await?;
        rows.iter().map(|row| Ok((row.try_get("pair")?, row.try_get("since")?))).collect()
    }

    /// The mailboxes of those pairs.
    pub async fn mailboxes_with_correspondents(&self, after: i64) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT mailbox FROM correspondents WHERE revision > $1";
        let rows = self.select(sql, &[after.into()]).await?;
        rows.iter().map(|row| Ok(row.try_get("mailbox")?)).collect()
    }

    /// Stores pairs, each with its mailbox and time. No pair may be given twice.
    pub async fn put_correspondents(&self, pairs: &[(String, i64, Time)]) -> Result<()> {
        let mut write = self.write().await?;
        let revision = write.reserve(Counter::Correspondents, 1).await?;
        let rows: Vec<_> = pairs
            .iter()
            .map(|(mailbox, pair, since)| {
                [mailbox.as_str().into(), (*pair).into(), (*since).into(), revision.into()]
            })
            .collect();
        let sql = "INSERT INTO correspondents (mailbox, pair, since, revision) \
                   VALUES .. ON CONFLICT (mailbox, pair) DO UPDATE SET \
                   since = excluded.since, revision = excluded.revision WHERE excluded.since < correspondents.since";
        write.insert(sql, &rows).await?;
        write.commit().await
    }

    /// Notes that the messages with these fingerprints were called spam. No fingerprint may be given twice.
    pub async fn put_tagged(&self, fingerprints: &[i64], now: Time) -> Result<()> {
        let rows: Vec<_> =
            fingerprints.iter().map(|&fingerprint| [fingerprint.into(), now.into()]).collect();
        let mut write = self.write().await?;
        write
            .insert(
                "INSERT INTO tagged (fingerprint, at) VALUES .. ON CONFLICT (fingerprint) DO UPDATE SET at = excluded.at",
                &rows,
            )
            .await?;
        write.commit().await
    }

    /// Those of these fingerprints that were called spam.
    pub async fn tagged_among(&self, fingerprints: &[i64]) -> Result<Vec<i64>> {
        let list: Vec<_> = fingerprints.iter().map(|&fingerprint| fingerprint.into()).collect();
        let rows = self
            .select_in("SELECT fingerprint FROM tagged WHERE fingerprint IN (..)", &[], &list)
            .await?;
        rows.iter().map(|row| Ok(row.try_get("fingerprint")?)).collect()
    }

    /// The mailbox and the score of each kept verdict on these fingerprints.
    pub async fn scores_given(
        &self,
        fingerprints: &[i64],
    ) -> Result<HashMap<i64, Vec<(Option<MailboxName>, Score)>>> {
        let list: Vec<_> = fingerprints.iter().map(|&fingerprint| fingerprint.into()).collect();
        let sql = "SELECT fingerprint, mailbox, points, required FROM kept_verdicts WHERE fingerprint IN (..)";
        let mut given = HashMap::<i64, Vec<_>>::new();
        for row in self.select_in(sql, &[], &list).await? {
            given
                .entry(row.try_get("fingerprint")?)
                .or_default()
                .push((MailboxName::new(row.try_get("mailbox")?), score_in(&row)?));
        }
        Ok(given)
    }

    /// Drops the oldest verdicts beyond the limit.
    pub async fn prune_tagged(&self) -> Result<()> {
        let sql = "DELETE FROM tagged WHERE fingerprint IN (SELECT fingerprint FROM tagged ORDER BY at DESC LIMIT 1000000000 OFFSET $1)";
        self.execute(sql, &[MAX_VERDICTS.into()]).await.map(drop)
    }
}
