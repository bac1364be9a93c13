//! The watched mailboxes, and the moves that we made in them.

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::Counter;
use super::Location;
use super::MailboxId;
use super::MailboxList;
use super::value::{Value, digest_in};
use crate::lessons::Time;
use crate::message::Digest;

/// A mailbox that is not stored yet.
#[derive(Clone, Debug)]
pub struct NewMailbox {
    /// The name that lessons and addresses will know it by.
    pub name: String,
    /// Where its mail is.
    pub location: Location,
    /// When watching it begins, in nanoseconds.
    pub since: i64,
}

/// A watched mailbox.
#[derive(Clone, Debug)]
pub struct Mailbox {
    /// Its number.
    pub id: MailboxId,
    /// The name that lessons and addresses know it by.
    pub name: String,
    /// Where its mail is.
    pub location: Location,
    /// When watching it began, in nanoseconds. Mail from before then was there at the first scan.
    pub since: i64,
    /// Whether the first scan is complete.
    pub scanned: bool,
    /// When its owner last filed or answered mail.
    pub active_at: Time,
}

/// A move out of the Inbox that we made, or were about to make.
#[derive(Clone, Debug)]
pub struct Move {
    /// Which message.
    pub digest: Digest,
    /// When.
    pub at: Time,
    /// Its `Message-ID`, for the log.
    pub message_id: String,
}

fn mailbox(row: &AnyRow) -> Result<Mailbox> {
    Ok(Mailbox {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        location: Location::from_stored(row.try_get("location")?),
        since: row.try_get("since")?,
        scanned: row.try_get::<i64, _>("scanned")? != 0,
        active_at: row.try_get("active")?,
    })
}

impl MailboxList {
    /// All mailboxes, by name.
    pub async fn mailboxes(&self) -> Result<Vec<Mailbox>> {
        self.store
            .select(
                "SELECT id, name, location, since, scanned, active FROM mailboxes ORDER BY name",
                &[],
            )
            .await?
            .iter()
            .map(mailbox)
            .collect()
    }

    /// The mailbox with this name, if there is one.
    pub async fn mailbox_named(&self, name: &str) -> Result<Option<Mailbox>> {
        let rows = self
            .store
            .select(
                "SELECT id, name, location, since, scanned, active FROM mailboxes WHERE name = $1",
                &[name.into()],
            )
            .await?;
        rows.first().map(mailbox).transpose()
    }

    /// Stores new mailboxes under new numbers. One whose name another node has just stored is passed over.
    pub async fn add_mailboxes(&self, mailboxes: &[NewMailbox]) -> Result<()> {
        let mut write = self.store.write().await?;
        let ids = write.reserve(Counter::LastId, mailboxes.len()).await?..;
        let rows: Vec<_> = mailboxes
            .iter()
            .zip(ids)
            .map(|(NewMailbox { name, location, since }, id)| {
                [
                    id.into(),
                    name.as_str().into(),
                    Value::Text(location),
                    (*since).into(),
                    i64::from(false).into(),
                    Time::default().into(),
                ]
            })
            .collect();
        let sql = "INSERT INTO mailboxes (id, name, location, since, scanned, active) \
                   VALUES .. ON CONFLICT DO NOTHING";
        write.insert(sql, &rows).await?;
        write.reserve(Counter::Mailboxes, 1).await?;
        write.commit().await
    }

    /// Stores what has changed of a mailbox.
    pub async fn put_mailbox(&self, mailbox: &Mailbox) -> Result<()> {
        let Mailbox { id, location, scanned, active_at, .. } = mailbox;
        let mut write = self.store.write_to(*id).await?;
        let sql = "UPDATE mailboxes SET location = $2, scanned = $3, active = $4 WHERE id = $1";
        let values =
            [(*id).into(), Value::Text(location), i64::from(*scanned).into(), (*active_at).into()];
        write.execute(sql, &values).await?;
        write.commit().await
    }

    /// The moves made since a time and not undone, oldest first.
    pub async fn moves(&self, since: Time) -> Result<Vec<(MailboxId, Move)>> {
        let rows = self
            .store
            .select(
                "SELECT mailbox, digest, at, message_id FROM moves WHERE at >= $1 ORDER BY at",
                &[since.into()],
            )
            .await?;
        let entry = |row: &AnyRow| {
            Ok((
                row.try_get("mailbox")?,
                Move {
                    digest: digest_in(row, "digest")?,
                    at: row.try_get("at")?,
                    message_id: row.try_get("message_id")?,
                },
            ))
        };
        rows.iter().map(entry).collect()
    }
}
