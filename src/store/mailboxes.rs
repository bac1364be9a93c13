//! The watched mailboxes, their folders, and the moves that we made in them.

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::Counter;
use super::MailboxId;
use super::MailboxList;
use super::MailboxRecords;
use super::value::{Value, decoded, digest_in};
use crate::lessons::{Role, Time};
use crate::message::Digest;

/// A folder's number in the store. It survives a rename.
pub type FolderId = i64;

/// A watched mailbox.
#[derive(Clone, Debug)]
pub struct Mailbox {
    /// Its number, or 0 before it is stored.
    pub id: MailboxId,
    /// The name that lessons and addresses know it by.
    pub name: String,
    /// Its Maildir's path, or `imap://USER@HOST`.
    pub location: String,
    /// In nanoseconds: mail from before this was there at the first scan.
    pub since: i64,
    /// Whether the first scan is complete.
    pub scanned: bool,
    /// When its owner last filed or answered mail.
    pub active_at: Time,
}

/// One folder of a mailbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    /// Its number, or 0 before it is stored.
    pub id: FolderId,
    /// Its name, as the disk or the server spells it.
    pub name: String,
    /// What it is for.
    pub role: Role,
    /// What stays the same when it is renamed.
    pub identity: i64,
    /// What stays the same while its messages do, or 0 if it has to be listed.
    pub stamp: i64,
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
        location: row.try_get("location")?,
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
    pub async fn add_mailboxes(&self, mailboxes: &[Mailbox]) -> Result<()> {
        let mut write = self.store.write().await?;
        let ids = write.reserve(Counter::LastId, mailboxes.len()).await?..;
        let rows: Vec<_> = mailboxes
            .iter()
            .zip(ids)
            .map(|(Mailbox { name, location, since, scanned, active_at, .. }, id)| {
                [
                    id.into(),
                    name.as_str().into(),
                    location.as_str().into(),
                    (*since).into(),
                    i64::from(*scanned).into(),
                    (*active_at).into(),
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
        let values = [
            (*id).into(),
            location.as_str().into(),
            i64::from(*scanned).into(),
            (*active_at).into(),
        ];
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

impl MailboxRecords {
    /// The mailbox's folders.
    pub async fn folders(&self) -> Result<Vec<Folder>> {
        let rows = self
            .store
            .select(
                "SELECT id, name, identity, stamp, role FROM folders WHERE mailbox = $1",
                &[self.id.into()],
            )
            .await?;
        let folder = |row: &AnyRow| {
            Ok(Folder {
                id: row.try_get("id")?,
                name: row.try_get("name")?,
                identity: row.try_get("identity")?,
                stamp: row.try_get("stamp")?,
                role: decoded(row, "role")?,
            })
        };
        rows.iter().map(folder).collect()
    }

    /// Stores new and changed folders, giving the new ones their numbers, and forgets others.
    pub async fn put_folders(&self, folders: &mut [Folder], gone: &[FolderId]) -> Result<()> {
        let mut write = self.write().await?;
        let ids = write
            .reserve(Counter::LastId, folders.iter().filter(|folder| folder.id == 0).count())
            .await?..;
        folders
            .iter_mut()
            .filter(|folder| folder.id == 0)
            .zip(ids)
            .for_each(|(folder, id)| folder.id = id);
        let mut rows = Vec::new();
        for Folder { id, name, role, identity, stamp } in &*folders {
            rows.push([
                (*id).into(),
                self.id.into(),
                name.as_str().into(),
                Value::encoded(role)?,
                (*identity).into(),
                (*stamp).into(),
            ]);
        }
        let sql = "INSERT INTO folders (id, mailbox, name, role, identity, stamp) \
                   VALUES .. ON CONFLICT (id) DO UPDATE SET \
                   name = excluded.name, role = excluded.role, identity = excluded.identity, stamp = excluded.stamp";
        write.insert(sql, &rows).await?;
        let gone: Vec<_> = gone.iter().map(|&id| id.into()).collect();
        write.execute_in("DELETE FROM folders WHERE id IN (..)", &[], &gone).await?;
        write.commit().await
    }
}
