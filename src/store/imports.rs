//! Mail that was imported into a watched mailbox, and which of it has been learned.

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::MailboxId;
use super::MailboxRecords;
use super::connections::Write;
use super::value::{Value, class_of, digest_in};
use crate::lessons::Time;
use crate::message::Digest;
use crate::model::Class;

/// An imported message that may become a lesson.
#[derive(Clone, Copy, Debug)]
pub struct Imported {
    /// Which message.
    pub digest: Digest,
    /// What its folder says that it is.
    pub class: Class,
    /// When it first came.
    pub arrived: Time,
    /// Whether it has been made a lesson.
    pub is_taught: bool,
}

fn imported(row: &AnyRow) -> Result<Imported> {
    Ok(Imported {
        digest: digest_in(row, "digest")?,
        class: class_of(row, "class")?,
        arrived: row.try_get("arrived")?,
        is_taught: row.try_get::<i64, _>("is_taught")? != 0,
    })
}

impl Write<'_> {
    pub(super) async fn add_imported(
        &mut self,
        mailbox: MailboxId,
        messages: &[Imported],
        now: Time,
    ) -> Result<()> {
        let rows: Vec<_> = messages
            .iter()
            .map(|Imported { digest, class, arrived, .. }| {
                [
                    mailbox.into(),
                    digest.into(),
                    (*class as i64).into(),
                    (*arrived).into(),
                    now.into(),
                ]
            })
            .collect();
        let sql = "INSERT INTO imported (mailbox, digest, class, arrived, at) VALUES .. ON CONFLICT DO NOTHING";
        self.insert(sql, &rows).await
    }
}

impl MailboxRecords {
    /// The mailbox's imported messages, or none if nothing is left to decide.
    pub async fn imported(&self) -> Result<Vec<Imported>> {
        let sql = "SELECT digest, class, arrived, is_taught FROM imported WHERE mailbox = $1 \
                   AND EXISTS (SELECT 1 FROM imported WHERE mailbox = $1 AND is_taught = 0) ORDER BY digest";
        self.store.select(sql, &[self.id.into()]).await?.iter().map(imported).collect()
    }

    /// Notes that these imported messages are lessons. The others are forgotten.
    pub async fn decide_imported(&self, chosen: &[Digest], others: &[Digest]) -> Result<()> {
        let mut write = self.write().await?;
        for (sql, digests) in [
            ("UPDATE imported SET is_taught = 1 WHERE mailbox = $1 AND digest IN (..)", chosen),
            ("DELETE FROM imported WHERE mailbox = $1 AND digest IN (..)", others),
        ] {
            let list: Vec<_> = digests.iter().map(Value::from).collect();
            write.execute_in(sql, &[self.id.into()], &list).await?;
        }
        write.commit().await
    }
}
