//! The parsed messages that a mailbox's sorter learns from.
//!
//! A sorter learns from the mailbox's ham lessons. A mailbox that has opted in to sorting also keeps
//! "filings": the parsed messages of the newest mail that its owner has filed. Neither says which folder a message is in; only its copies do.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use sqlx::Row;

use super::MailboxRecords;
use super::value::digests;
use super::value::{Value, digest_in};
use super::{Mailbox, PackedMessage, Store};
use crate::message::Digest;

/// How many of its filings a mailbox has in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilingProgress {
    /// None, since it has not opted in to sorting.
    Off,
    /// Some, since its folders are still being read.
    Partial,
    /// All that its sorter is to learn from.
    Complete,
}

impl Store {
    /// Empties these filings. The rows stay, so that the messages are not read again.
    pub async fn withdraw_filings(&self, mailbox: &str, digests: &[Digest]) -> Result<()> {
        let (mut write, list) =
            (self.write().await?, digests.iter().map(Value::from).collect::<Vec<_>>());
        let sql = "UPDATE filings SET parsed_message = $2 WHERE digest IN (..) AND mailbox IN (SELECT id FROM mailboxes WHERE name = $1)";
        write.execute_in(sql, &[mailbox.into(), Value::Blob(Vec::new().into())], &list).await?;
        write.commit().await
    }

    /// The messages of which there is a parsed message to learn from. Of ham lessons, that is the newest `most`.
    pub async fn readable(&self, mailbox: &Mailbox, most: usize) -> Result<Vec<Digest>> {
        let sql = sql!(
            "SELECT digest FROM filings WHERE mailbox = $1 AND length(parsed_message) > 0 UNION \
             SELECT digest FROM (SELECT digest FROM lessons WHERE mailbox = $2 AND class = " HAM " \
             ORDER BY arrived DESC, id LIMIT $3) AS ham"
        );
        digests(
            &self
                .select(
                    sql,
                    &[mailbox.id.into(), mailbox.name.as_str().into(), (most as i64).into()],
                )
                .await?,
        )
    }

    /// The parsed messages of these messages.
    pub async fn parsed_messages_of(
        &self,
        mailbox: &Mailbox,
        digests: &[Digest],
    ) -> Result<HashMap<Digest, PackedMessage>> {
        let sql = "SELECT digest, parsed_message FROM filings WHERE mailbox = $1 AND length(parsed_message) > 0 AND digest IN (..)";
        let others = "SELECT digest, parsed_message FROM lessons JOIN readings ON lesson = id WHERE mailbox = $1 AND digest IN (..)";
        let mut found = HashMap::new();
        for (sql, owner) in [(sql, mailbox.id.into()), (others, mailbox.name.as_str().into())] {
            let list: Vec<_> = digests
                .iter()
                .filter(|&digest| !found.contains_key(digest))
                .map(Value::from)
                .collect();
            for row in self.select_in(sql, &[owner], &list).await? {
                found.insert(
                    digest_in(&row, "digest")?,
                    PackedMessage(row.try_get("parsed_message")?),
                );
            }
        }
        Ok(found)
    }
}

impl MailboxRecords {
    /// How many of its filings the mailbox has.
    pub async fn filing_progress(&self) -> Result<FilingProgress> {
        let rows = self
            .store
            .select("SELECT complete FROM sorted WHERE mailbox = $1", &[self.id.into()])
            .await?;
        let Some(row) = rows.first() else { return Ok(FilingProgress::Off) };
        let is_complete = row.try_get::<i64, _>("complete")? != 0;
        Ok(if is_complete { FilingProgress::Complete } else { FilingProgress::Partial })
    }

    /// Notes how many of its filings the mailbox has. `Off` deletes them all.
    pub async fn set_filing_progress(&self, progress: FilingProgress) -> Result<()> {
        let mut write = self.write().await?;
        if progress != FilingProgress::Off {
            let complete = progress == FilingProgress::Complete;
            let sql = "INSERT INTO sorted (mailbox, complete) VALUES ($1, $2) \
                       ON CONFLICT (mailbox) DO UPDATE SET complete = excluded.complete";
            write.execute(sql, &[self.id.into(), i64::from(complete).into()]).await?;
        } else {
            write.execute("DELETE FROM sorted WHERE mailbox = $1", &[self.id.into()]).await?;
        }
        write.commit().await
    }

    /// The messages that have a filing, even a withdrawn one.
    pub async fn filings(&self) -> Result<HashSet<Digest>> {
        let rows = self
            .store
            .select("SELECT digest FROM filings WHERE mailbox = $1", &[self.id.into()])
            .await?;
        Ok(digests(&rows)?.into_iter().collect())
    }

    /// Stores filings of known messages, and deletes others.
    pub async fn put_filings(
        &self,
        new: &[(Digest, PackedMessage)],
        surplus: &[Digest],
    ) -> Result<()> {
        let mut write = self.write().await?;
        let rows: Vec<_> = new
            .iter()
            .map(|(digest, packed)| {
                [self.id.into(), digest.into(), Value::Blob(packed.0[..].into())]
            })
            .collect();
        write
            .insert(
                "INSERT INTO filings (mailbox, digest, parsed_message) VALUES .. ON CONFLICT DO NOTHING",
                &rows,
            )
            .await?;
        let surplus: Vec<_> = surplus.iter().map(Value::from).collect();
        write
            .execute_in(
                "DELETE FROM filings WHERE mailbox = $1 AND digest IN (..)",
                &[self.id.into()],
                &surplus,
            )
            .await?;
        write.commit().await
    }
}
