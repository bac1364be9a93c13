//! The folders of watched mailboxes.

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::value::{Value, decoded};
use super::{Counter, MailboxRecords};
use crate::lessons::Role;

/// A folder's number in the store. It survives a rename.
pub type FolderId = i64;

/// A folder as the disk or the server shows it now.
#[derive(Clone, Debug)]
pub struct FoundFolder {
    /// Its name, as the disk or the server spells it.
    pub name: String,
    /// What it is for.
    pub role: Role,
    /// A number that stays the same when it is renamed.
    pub identity: i64,
    /// A number that changes whenever its messages do, if one can be relied on just now.
    pub stamp: Option<i64>,
}

/// A folder as the store knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    /// Its number.
    pub id: FolderId,
    /// Its name, as the disk or the server spells it.
    pub name: String,
    /// What it is for.
    pub role: Role,
    /// A number that stays the same when it is renamed.
    pub identity: i64,
    /// Its stamp when it last agreed with the store. Without one, its messages have to be listed.
    pub stamp: Option<i64>,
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
                stamp: Some(row.try_get("stamp")?).filter(|&stamp| stamp != code!(NO_STAMP)),
                role: decoded(row, "role")?,
            })
        };
        rows.iter().map(folder).collect()
    }

    /// Adds, updates and deletes folders in one write. Returns the added ones, which have no stamp
    /// until they have been listed.
    pub async fn put_folders(
        &self,
        new: &[FoundFolder],
        changed: &[Folder],
        gone: &[FolderId],
    ) -> Result<Vec<Folder>> {
        let mut write = self.write().await?;
        let ids = write.reserve(Counter::LastId, new.len()).await?..;
        let numbered = |(FoundFolder { name, role, identity, .. }, id)| Folder {
            id,
            name,
            role,
            identity,
            stamp: None,
        };
        let added: Vec<_> = new.iter().cloned().zip(ids).map(numbered).collect();
        let mut rows = Vec::new();
        for Folder { id, name, role, identity, stamp } in added.iter().chain(changed) {
            rows.push([
                (*id).into(),
                self.id.into(),
                name.as_str().into(),
                Value::encoded(role)?,
                (*identity).into(),
                stamp.unwrap_or(code!(NO_STAMP)).into(),
            ]);
        }
        let sql = "INSERT INTO folders (id, mailbox, name, role, identity, stamp) \
                   VALUES .. ON CONFLICT (id) DO UPDATE SET name = excluded.name, \
                   role = excluded.role, identity = excluded.identity, stamp = excluded.stamp";
        write.insert(sql, &rows).await?;
        let gone: Vec<_> = gone.iter().map(|&id| id.into()).collect();
        write.execute_in("DELETE FROM folders WHERE id IN (..)", &[], &gone).await?;
        write.commit().await.map(|()| added)
    }
}
