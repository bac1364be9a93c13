//! How much has been downloaded from an IMAP account today, and which of its messages still wait for that.

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::MailboxRecords;
use super::value::{Value, digest_in};
use crate::lessons::Time;
use crate::message::Digest;

/// What an account has sent us in one day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DownloadUsage {
    /// When that day began.
    pub since: Time,
    /// How many bytes.
    pub bytes: u64,
}

/// A message that waits to be downloaded.
#[derive(Clone, Copy, Debug)]
pub struct QueuedDownload {
    /// The digest of its placeholder.
    pub digest: Digest,
    /// When it reached the mailbox.
    pub arrived: Time,
    /// Its size in bytes, as the server gives it.
    pub size: u32,
    /// Whether it was there at the first scan.
    pub is_old: bool,
}

fn queued(row: &AnyRow) -> Result<QueuedDownload> {
    Ok(QueuedDownload {
        digest: digest_in(row, "digest")?,
        arrived: row.try_get("arrived")?,
        size: row.try_get::<i64, _>("size")?.try_into()?,
        is_old: row.try_get::<i64, _>("is_old")? != 0,
    })
}

impl MailboxRecords {
    /// The usage that was stored last.
    pub async fn download_usage(&self) -> Result<DownloadUsage> {
        let sql = "SELECT since, bytes FROM download_usage WHERE mailbox = $1";
        let Some(row) = self.store.select(sql, &[self.id.into()]).await?.pop() else {
            return Ok(DownloadUsage::default());
        };
        let bytes = row.try_get::<i64, _>("bytes")?.try_into()?;
        Ok(DownloadUsage { since: row.try_get("since")?, bytes })
    }

    /// Stores the usage.
    pub async fn put_download_usage(&self, usage: DownloadUsage) -> Result<()> {
        let mut write = self.write().await?;
        let sql = "INSERT INTO download_usage (mailbox, since, bytes) VALUES ($1, $2, $3) \
                   ON CONFLICT (mailbox) DO UPDATE SET since = $2, bytes = $3";
        let values = [self.id.into(), usage.since.into(), i64::try_from(usage.bytes)?.into()];
        write.execute(sql, &values).await?;
        write.commit().await
    }

    /// The newest `most` messages that wait to be downloaded.
    pub async fn queued_downloads(&self, most: usize) -> Result<Vec<QueuedDownload>> {
        let sql = "SELECT digest, arrived, size, is_old FROM download_queue WHERE mailbox = $1 \
                   ORDER BY arrived DESC LIMIT $2";
        let values = [self.id.into(), i64::try_from(most)?.into()];
        self.store.select(sql, &values).await?.iter().map(queued).collect()
    }

    /// Adds messages to those that wait. One that waits already is left as it is.
    pub async fn queue_downloads(&self, messages: &[QueuedDownload]) -> Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        let rows: Vec<_> = messages
            .iter()
            .map(|QueuedDownload { digest, arrived, size, is_old }| {
                let [size, is_old] = [i64::from(*size), i64::from(*is_old)].map(Value::from);
                [self.id.into(), digest.into(), (*arrived).into(), size, is_old]
            })
            .collect();
        let sql = "INSERT INTO download_queue (mailbox, digest, arrived, size, is_old) \
                   VALUES .. ON CONFLICT DO NOTHING";
        let mut write = self.write().await?;
        write.insert(sql, &rows).await?;
        write.commit().await
    }

    /// Deletes placeholders, their places in the queue, and any copies that are still theirs.
    pub async fn delete_placeholders(&self, digests: &[Digest]) -> Result<()> {
        if digests.is_empty() {
            return Ok(());
        }
        let list: Vec<_> = digests.iter().map(Value::from).collect();
        let mut write = self.write().await?;
        for sql in [
            "DELETE FROM download_queue WHERE mailbox = $1 AND digest IN (..)",
            "DELETE FROM messages WHERE mailbox = $1 AND digest IN (..)",
            "DELETE FROM copies WHERE folder IN (SELECT id FROM folders WHERE mailbox = $1) AND digest IN (..)",
        ] {
            write.execute_in(sql, &[self.id.into()], &list).await?;
        }
        write.commit().await
    }
}
