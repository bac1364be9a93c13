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

impl Store {
    /// Empties these filings. The rows stay, so that the messages are not read again.
    pub async fn withdraw_filings(&self, mailbox: &str, digests: &[Digest]) -> Result<()> {
        let (mut write, list) =
            (self.write().await?, digests.iter().map(Value::from).collect::<Vec<_>>());
        let sql = "UPDATE filings SET reading = $2 WHERE digest IN (..) AND mailbox IN (SELECT id FROM mailboxes WHERE name = $1)";
        write.execute_in(sql, &[mailbox.into(), Value::Blob(Vec::new().into())], &list).await?;
        write.commit().await
    }

    /// The messages of which there is a parsed message to learn from. Of ham lessons, that is the newest `most`.
    pub async fn readable(&self, mailbox: &Mailbox, most: usize) -> Result<Vec<Digest>> {
        let sql = "SELECT digest FROM filings WHERE mailbox = $1 AND length(reading) > 0 UNION SELECT digest FROM \
                   (SELECT digest FROM lessons WHERE mailbox = $2 AND class = 0 ORDER BY arrived DESC, id LIMIT $3) AS ham";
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
        let sql = "SELECT digest, reading FROM filings WHERE mailbox = $1 AND length(reading) > 0 AND digest IN (..)";
        let others = "SELECT digest, reading FROM lessons JOIN readings ON lesson = id WHERE mailbox = $1 AND digest IN (..)";
        let mut found = HashMap::new();
        for (sql, owner) in [(sql, mailbox.id.into()), (others, mailbox.name.as_str().into())] {
            let list: Vec<_> = digests
                .iter()
                .filter(|&digest| !found.contains_key(digest))
                .map(Value::from)
                .collect();
            for row in self.select_in(sql, &[owner], &list).await? {
                found.insert(digest_in(&row, "digest")?, PackedMessage(row.try_get("reading")?));
            }
        }
        Ok(found)
    }
}

impl MailboxRecords {
    /// Whether the mailbox's filings are complete, or nothing if it keeps none.
    pub async fn has_all_filings(&self) -> Result<Option<bool>> {
        let rows = self
            .store
            .select("SELECT complete FROM sorted WHERE mailbox = $1", &[self.id.into()])
            .await?;
        rows.first().map(|row| Ok(row.try_get::<i64, _>("complete")? != 0)).transpose()
    }

    /// Notes whether the mailbox's filings are complete. With nothing, they are all deleted.
    pub async fn mark_filings(&self, complete: Option<bool>) -> Result<()> {
        let mut write = self.write().await?;
        if let Some(complete) = complete {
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
                "INSERT INTO filings (mailbox, digest, reading) VALUES .. ON CONFLICT DO NOTHING",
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
