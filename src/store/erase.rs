//! Deletes everything that is stored about a mailbox.

use anyhow::Result;
use sqlx::Row;

use super::{Counter, Store};

impl Store {
    /// Deletes all that is kept of a mailbox, and every stored model, since those have learned from it.
    /// Returns how many lessons it had, or nothing if the store does not know it.
    pub async fn erase(&self, mailbox: &str, hash: i64, nanos: i64) -> Result<Option<u64>> {
        let (mut write, name) = (self.write().await?, [mailbox.into()]);
        let reported = write.erase_reported(mailbox).await?;
        // What was taught or scored for no mailbox may be a copy of this one's mail.
        let sql = "DELETE FROM lessons WHERE mailbox = '' AND fingerprint IN (\
                   SELECT m.fingerprint FROM messages m JOIN mailboxes b ON b.id = m.mailbox WHERE b.name = $1)";
        let lessons = reported
            + write.execute(sql, &name).await?
            + write.execute("DELETE FROM lessons WHERE mailbox = $1", &name).await?;
        let sql = "DELETE FROM kept_verdicts WHERE mailbox = '' AND fingerprint IN (\
                   SELECT m.fingerprint FROM messages m JOIN mailboxes b ON b.id = m.mailbox WHERE b.name = $1)";
        write.execute(sql, &name).await?;
        let sql = "DELETE FROM old_digests WHERE mailbox = $1 OR mailbox = '' AND fingerprint IN (\
                   SELECT m.fingerprint FROM messages m JOIN mailboxes b ON b.id = m.mailbox WHERE b.name = $1)";
        write.execute(sql, &name).await?;
        let sql = "DELETE FROM leases WHERE lease IN (SELECT id FROM mailboxes WHERE name = $1)";
        write.execute(sql, &name).await?;
        let others = write.execute("DELETE FROM correspondents WHERE mailbox = $1", &name).await?
            + write.execute("DELETE FROM traffic WHERE mailbox = $1", &name).await?
            + write.execute("DELETE FROM kept_verdicts WHERE mailbox = $1", &name).await?
            + write.execute("DELETE FROM decided WHERE mailbox = $1", &name).await?
            + write.execute("DELETE FROM mailboxes WHERE name = $1", &name).await?;
        if lessons + others > 0 {
            let sql = "INSERT INTO erased (mailbox, at) VALUES ($1, $2) ON CONFLICT (mailbox) DO UPDATE SET at = $2";
            write.execute(sql, &[hash.into(), nanos.into()]).await?;
            // After a rename its old name is still what is hashed for it, and that name must go too.
            let unused = format!("\n{}", write.reserve(Counter::LastId, 1).await?);
            let sql = "UPDATE mailbox_keys SET hashed_as = $2 WHERE mailbox = $1";
            write.execute(sql, &[hash.into(), unused.as_str().into()]).await?;
            write.reserve(Counter::Erasures, 1).await?;
            write.reserve(Counter::FreedLeases, 1).await?;
        }
        if lessons > 0 {
            write.execute("DELETE FROM models", &[]).await?;
            write.make_live(0, None).await?;
            write.set(Counter::Erasing, 1).await?;
        }
        write.commit().await?;
        // It may take longer than any other statement is given.
        let scrubbed = sqlx::raw_sql(self.database.scrub()).execute(&self.pool()?).await;
        scrubbed.map_err(|cause| self.database.cannot("scrub", &cause.into()))?;
        Ok((lessons + others > 0).then_some(lessons))
    }

    /// Whether the mailbox whose name has this hash was ever erased.
    pub async fn was_erased(&self, hash: i64) -> Result<bool> {
        Ok(!self
            .select("SELECT 1 FROM erased WHERE mailbox = $1", &[hash.into()])
            .await?
            .is_empty())
    }

    /// The hashes of the names of all mailboxes that were ever erased.
    pub async fn erased_mailboxes(&self) -> Result<Vec<i64>> {
        let rows = self.select("SELECT mailbox FROM erased", &[]).await?;
        rows.iter().map(|row| Ok(row.try_get("mailbox")?)).collect()
    }
}
