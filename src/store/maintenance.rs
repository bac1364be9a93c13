//! Measures the store, checks it for damage, and deletes what has expired.

use anyhow::Result;
use sqlx::Row;

use super::{Store, unreadable_problem};
use crate::lessons::{DAY, Time};

/// Moves, verdicts and the records of deleted messages are dropped after this long.
pub(super) const KEEP: Time = 35 * DAY;

impl Store {
    /// How many bytes it takes.
    pub async fn size(&self) -> Result<i64> {
        Ok(self.select(self.database.size(), &[]).await?[0].try_get("bytes")?)
    }

    /// Says what is wrong, if it cannot be written to, or a page of its file or a lesson is damaged.
    pub async fn verify(&self) -> Result<()> {
        self.probe().await?;
        let found: String =
            self.select(self.database.self_check(), &[]).await?[0].try_get("quick_check")?;
        anyhow::ensure!(
            found == "ok",
            "the store {} is damaged ({found}); load a backup with `mailweir restore --replace`",
            self.database
        );
        unreadable_problem(self.check_lessons().await?.len()).map_or(Ok(()), Err)
    }

    /// Drops the moves, verdicts and records that are past their time.
    pub async fn expire(&self, now: Time) -> Result<()> {
        let mut write = self.write().await?;
        for sql in [
            "DELETE FROM moves WHERE at < $1",
            "DELETE FROM tagged WHERE at < $1",
            "DELETE FROM imported WHERE at < $1",
            // While a deleted message's parsed message is kept, its record is what keeps that from being shown.
            "DELETE FROM messages WHERE gone < $1 AND NOT EXISTS (SELECT 1 FROM mailboxes b WHERE b.id = messages.mailbox AND (\
             EXISTS (SELECT 1 FROM lessons l WHERE l.mailbox = b.name AND l.digest = messages.digest) OR \
             EXISTS (SELECT 1 FROM lessons l WHERE l.fingerprint = messages.fingerprint AND l.mailbox IN ('', b.name)) OR \
             EXISTS (SELECT 1 FROM kept_verdicts v WHERE v.mailbox = b.name AND v.digest = messages.digest)))",
        ] {
            write.execute(sql, &[(now - KEEP).into()]).await?;
        }
        let sql = "DELETE FROM old_digests AS o WHERE \
                   NOT EXISTS (SELECT 1 FROM lessons l WHERE l.mailbox = o.mailbox AND l.digest = o.digest) AND \
                   NOT EXISTS (SELECT 1 FROM kept_verdicts v WHERE v.mailbox = o.mailbox AND v.digest = o.digest) AND \
                   NOT EXISTS (SELECT 1 FROM mailboxes b JOIN messages m ON m.mailbox = b.id \
                   WHERE b.name = o.mailbox AND m.digest = o.digest)";
        write.execute(sql, &[]).await?;
        write.commit().await
    }
}
