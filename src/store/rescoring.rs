//! Which messages may follow a correction to Junk, and which are spared because someone wants them.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use sqlx::Row;

use super::value::digests;
use super::value::{Value, decoded, digest_in};
use super::{MailId, Store};
use crate::lessons::{Record, Time};
use crate::message::Digest;

/// In each mailbox, at most this many of the newest messages are scored again.
const MAX_RESCORED: i64 = 300;
/// A correction with more lessons than this after it no longer counts as the last.
const RECENT_LESSONS: i64 = 2000;

/// Why junking a campaign leaves a message alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spared {
    /// An admin has judged it "Not", or has taken its tick away.
    Refused,
    /// Its owner has taken it out of Junk.
    Rescued,
    /// Someone has corrected it to ham.
    CorrectedToHam,
}

impl Store {
    /// Those of these messages that are spared, and why.
    pub async fn spared(
        &self,
        mailbox: Option<&str>,
        among: &[Digest],
    ) -> Result<HashMap<Digest, Spared>> {
        let (name, list) =
            ([Value::mailbox(mailbox)], among.iter().map(Value::from).collect::<Vec<_>>());
        let mut spared = HashMap::new();
        for (reason, sql) in [
            (
                Spared::Refused,
                sql!(
                    "SELECT digest FROM decided WHERE mailbox = $1 AND involvement = " REFUSED " \
                     AND digest IN (..)"
                ),
            ),
            (
                Spared::CorrectedToHam,
                sql!(
                    "SELECT digest FROM lessons WHERE mailbox = $1 AND class = " HAM " AND source \
                     >= " TIDYING " AND digest IN (..)"
                ),
            ),
            // A copy of it was taught, with other headers or for no mailbox.
            (
                Spared::CorrectedToHam,
                sql!(
                    "SELECT m.digest FROM mailboxes b JOIN messages m ON m.mailbox = b.id WHERE \
                     b.name = $1 AND m.digest IN (..) AND EXISTS (SELECT 1 FROM lessons l WHERE \
                     l.fingerprint = m.fingerprint AND l.mailbox || '' IN ('', b.name) AND l.class \
                     = " HAM " AND l.source >= " TIDYING ")"
                ),
            ),
        ] {
            let found = digests(&self.select_in(sql, &name, &list).await?)?;
            spared.extend(found.into_iter().map(|digest| (digest, reason)));
        }
        // A rescue gives no lesson under `never_learn`, or by way of Trash.
        let sql = "SELECT m.digest, m.record FROM mailboxes b JOIN messages m ON m.mailbox = b.id \
                   WHERE b.name = $1 AND m.digest IN (..)";
        for row in self.select_in(sql, &name, &list).await? {
            if decoded::<Record>(&row, "record")?.was_rescued() {
                spared.insert(digest_in(&row, "digest")?, Spared::Rescued);
            }
        }
        Ok(spared)
    }

    /// The newest messages that came since a time and may be filed if they now score as spam, each with
    /// the number of its verdict if that is kept. None is spared, or involved in any decision.
    pub async fn rescorable(
        &self,
        mailbox: &str,
        since: Time,
    ) -> Result<HashMap<Digest, Option<MailId>>> {
        let sql = "SELECT m.digest, v.id FROM mailboxes b JOIN messages m ON m.mailbox = b.id \
                   LEFT JOIN kept_verdicts v ON v.mailbox = b.name AND v.digest = m.digest \
                   WHERE b.name = $1 AND m.unfiled >= $2 \
                   AND NOT EXISTS (SELECT 1 FROM decided d WHERE d.digest = m.digest AND d.mailbox = b.name) \
                   ORDER BY m.unfiled DESC LIMIT $3";
        let mut found = HashMap::new();
        for row in self.select(sql, &[mailbox.into(), since.into(), MAX_RESCORED.into()]).await? {
            found.insert(digest_in(&row, "digest")?, row.try_get("id")?);
        }
        let spared = self.spared(Some(mailbox), &Vec::from_iter(found.keys().copied())).await?;
        found.retain(|digest, _| !spared.contains_key(digest));
        Ok(found)
    }

    /// Those of these messages that some decision has taught, itself or by a report, even one that was undone.
    pub async fn chosen_in_console(
        &self,
        mailbox: &str,
        among: &[Digest],
    ) -> Result<HashSet<Digest>> {
        let list: Vec<_> = among.iter().map(Value::from).collect();
        let sql = sql!(
            "SELECT digest FROM (SELECT mailbox, involvement, digest FROM decided UNION ALL SELECT \
             d.mailbox, d.involvement, l.digest FROM lessons l JOIN reported p ON p.lesson = l.id \
             JOIN lessons r ON r.id = p.report JOIN decided d ON d.mailbox = r.mailbox AND \
             d.digest = r.digest WHERE l.mailbox = $1) AS taught WHERE mailbox = $1 AND \
             involvement = " CHOSEN " AND digest IN (..)"
        );
        Ok(digests(&self.select_in(sql, &[mailbox.into()], &list).await?)?.into_iter().collect())
    }

    /// When lessons last changed by a decision, an undo, or a mailbox's correction to spam. That is `now`
    /// while a decision is pending.
    pub async fn last_corrected(&self, now: Time) -> Result<Option<Time>> {
        let sql = sql!(
            "SELECT CASE WHEN is_pending = 1 THEN $1 ELSE changed_at END AS latest FROM decisions \
             UNION ALL SELECT taught FROM (SELECT mailbox, class, source, taught FROM lessons \
             ORDER BY revision DESC LIMIT $2) AS l WHERE class = " SPAM " AND source \
             >= " TIDYING " AND mailbox <> '' ORDER BY latest DESC LIMIT 1"
        );
        let rows = self.select(sql, &[now.into(), RECENT_LESSONS.into()]).await?;
        rows.first().map(|row| Ok(row.try_get("latest")?)).transpose()
    }
}
