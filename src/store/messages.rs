//! What is known of each message in each mailbox, and where its copies were last seen.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::MailboxList;
use super::MailboxRecords;
use super::value::{Value, decoded, digest_in, digests};
use super::{FolderId, Imported, MailboxId, Move};
use crate::lessons::{Flags, Record, Time};
use crate::message::Digest;

/// Of a message's copies in one folder, this many are loaded. That is enough to know where it is.
pub const SAMPLED_COPIES: usize = 16;
/// A fingerprint that more messages than this share identifies none of them.
const MAX_WITH_ONE_FINGERPRINT: usize = 16;

/// One copy of a message in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageCopy {
    /// The folder.
    pub folder: FolderId,
    /// What names it there for as long as it stays.
    pub name: String,
    /// The part of its file's path that changes with its flags, such as `cur:2,S`, or its IMAP flags.
    pub detail: String,
    /// Its flags.
    pub flags: Flags,
}

impl MessageCopy {
    /// Whether it has this name in this folder.
    pub fn is_at(&self, folder: FolderId, name: &str) -> bool {
        self.folder == folder && self.name == name
    }
}

/// A message that has been seen in a mailbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Known {
    /// What identifies it if a client rewrites it.
    pub fingerprint: i64,
    /// Its history.
    pub record: Record,
    /// Where it is. Of very many copies in one folder, only some are listed.
    pub copies: Vec<MessageCopy>,
}

/// Changes to one mailbox, stored all or none.
#[derive(Debug, Default)]
pub struct Changes {
    /// New and changed messages, with the copies that were loaded or added.
    pub messages: Vec<(Digest, Known)>,
    /// Those of them of which the owner has kept no copy outside Trash.
    pub deleted: HashSet<Digest>,
    /// Copies that have left.
    pub left: Vec<(FolderId, String)>,
    /// Moves about to be made.
    pub moves: Vec<Move>,
    /// Messages whose move was undone.
    pub undone: Vec<Digest>,
    /// Messages that were imported, and may become lessons.
    pub imported: Vec<Imported>,
}

fn copy(row: &AnyRow) -> Result<(Digest, MessageCopy)> {
    let copy = MessageCopy {
        folder: row.try_get("folder")?,
        name: row.try_get("name")?,
        detail: row.try_get("detail")?,
        flags: decoded(row, "flags")?,
    };
    Ok((digest_in(row, "digest")?, copy))
}

impl MailboxList {
    /// The mailboxes that have a message whose time has come.
    pub async fn mailboxes_due(&self, now: Time) -> Result<HashSet<MailboxId>> {
        let rows = self
            .store
            .select(
                "SELECT DISTINCT mailbox + 0 AS id FROM messages WHERE due <= $1",
                &[now.into()],
            )
            .await?;
        rows.iter().map(|row| Ok(row.try_get("id")?)).collect()
    }
}

impl MailboxRecords {
    /// The messages with these digests.
    pub async fn messages(&self, digests: &[Digest]) -> Result<HashMap<Digest, Known>> {
        self.messages_with_copies(digests, SAMPLED_COPIES).await
    }

    /// The same, with at least `most` of each one's copies in each folder, if it has that many.
    pub async fn messages_with_copies(
        &self,
        digests: &[Digest],
        most: usize,
    ) -> Result<HashMap<Digest, Known>> {
        let (fixed, list) = ([self.id.into()], digests.iter().map(Value::from).collect::<Vec<_>>());
        let sql = "SELECT digest, fingerprint, record FROM messages WHERE mailbox = $1 AND digest IN (..)";
        let mut found = HashMap::new();
        for row in self.store.select_in(sql, &fixed, &list).await? {
            found.insert(
                digest_in(&row, "digest")?,
                Known {
                    fingerprint: row.try_get("fingerprint")?,
                    record: decoded(&row, "record")?,
                    copies: Vec::new(),
                },
            );
        }
        let digests: Vec<Digest> = found.keys().copied().collect();
        let list: Vec<_> = digests.iter().map(Value::from).collect();
        let sql = "SELECT folder, name, detail, flags, digest FROM copies \
                   WHERE digest IN (..) AND folder IN (SELECT id FROM folders WHERE mailbox = $1) LIMIT $2";
        let limit = 4 * digests.len() + most;
        let mut rows =
            self.store.select_in(sql, &[self.id.into(), (limit as i64).into()], &list).await?;
        if rows.len() >= limit {
            rows = self.sample_copies(&digests, most).await?;
        }
        for row in rows {
            let (digest, copy) = copy(&row)?;
            found.entry(digest).and_modify(|known| known.copies.push(copy));
        }
        Ok(found)
    }

    /// Up to `most` copies of each message from each folder that has any.
    async fn sample_copies(&self, digests: &[Digest], most: usize) -> Result<Vec<AnyRow>> {
        let mut rows = Vec::new();
        for digest in digests {
            let sql = "SELECT id FROM folders WHERE mailbox = $1 AND EXISTS (\
                       SELECT 1 FROM copies WHERE folder = folders.id AND digest = $2 LIMIT 1 OFFSET 0)";
            for folder in self.store.select(sql, &[self.id.into(), digest.into()]).await? {
                let sql = "SELECT folder, name, detail, flags, digest FROM copies WHERE folder = $1 AND digest = $2 LIMIT $3";
                let values =
                    [folder.try_get::<i64, _>("id")?.into(), digest.into(), (most as i64).into()];
                rows.extend(self.store.select(sql, &values).await?);
            }
        }
        Ok(rows)
    }

    /// A folder's copies with these names, each with its message.
    pub async fn copies_named(
        &self,
        folder: FolderId,
        names: &[&str],
    ) -> Result<Vec<(Digest, MessageCopy)>> {
        let list: Vec<_> = names.iter().map(|&name| name.into()).collect();
        let sql = "SELECT folder, name, detail, flags, digest FROM copies WHERE folder = $1 AND name IN (..)";
        self.store.select_in(sql, &[folder.into()], &list).await?.iter().map(copy).collect()
    }

    /// The messages with these fingerprints, but for a fingerprint that very many share.
    pub async fn messages_by_fingerprint(&self, fingerprints: &[i64]) -> Result<Vec<Digest>> {
        let list: Vec<Value<'_>> = HashSet::<&i64>::from_iter(fingerprints)
            .into_iter()
            .map(|&fingerprint| fingerprint.into())
            .collect();
        let sql = "SELECT digest FROM messages WHERE mailbox = $1 AND fingerprint IN (..) LIMIT $2";
        let (mut parts, mut found) = (vec![&list[..]], Vec::new());
        while let Some(part) = parts.pop() {
            let limit = MAX_WITH_ONE_FINGERPRINT + part.len();
            let rows =
                self.store.select_in(sql, &[self.id.into(), (limit as i64).into()], part).await?;
            match part.len() {
                _ if rows.len() < limit => found.extend(digests(&rows)?),
                1 => {}
                length => parts.extend(part.chunks(length.div_ceil(2))),
            }
        }
        Ok(found)
    }

    /// Up to `most` messages whose time has come.
    pub async fn messages_due(&self, now: Time, most: i64) -> Result<Vec<Digest>> {
        // The `+ 0` keeps the planner from walking all of the mailbox's messages.
        let sql = "SELECT digest FROM messages WHERE due <= $2 AND mailbox + 0 = $1 LIMIT $3";
        digests(&self.store.select(sql, &[self.id.into(), now.into(), most.into()]).await?)
    }

    /// The newest `most` messages that came since a time and may yet be filed.
    pub async fn messages_unfiled(&self, since: Time, most: i64) -> Result<Vec<Digest>> {
        let sql = "SELECT digest FROM messages WHERE mailbox = $1 AND unfiled >= $2 ORDER BY unfiled DESC LIMIT $3";
        digests(&self.store.select(sql, &[self.id.into(), since.into(), most.into()]).await?)
    }

    /// Each copy's detail and digest by its name: all in a folder, or only those with these names.
    pub async fn copies(
        &self,
        folder: FolderId,
        names: Option<&[&str]>,
    ) -> Result<HashMap<String, (String, Digest)>> {
        let fixed = [folder.into()];
        let rows = if let Some(names) = names {
            let list: Vec<_> = names.iter().map(|&name| name.into()).collect();
            self.store
                .select_in(
                    "SELECT name, detail, digest FROM copies WHERE folder = $1 AND name IN (..)",
                    &fixed,
                    &list,
                )
                .await?
        } else {
            self.store
                .select("SELECT name, detail, digest FROM copies WHERE folder = $1", &fixed)
                .await?
        };
        rows.iter()
            .map(|row| {
                Ok((row.try_get("name")?, (row.try_get("detail")?, digest_in(row, "digest")?)))
            })
            .collect()
    }

    /// How many copies a folder has.
    pub async fn count_copies(&self, folder: FolderId) -> Result<usize> {
        let rows = self
            .store
            .select("SELECT COUNT(*) AS count FROM copies WHERE folder = $1", &[folder.into()])
            .await?;
        Ok(rows[0].try_get::<i64, _>("count")? as usize)
    }

    /// Stores changes to the mailbox.
    pub async fn put_changes(&self, changes: &Changes, now: Time) -> Result<()> {
        let (mut messages, mut copies) = (Vec::new(), Vec::new());
        for (digest, Known { fingerprint, record, copies: own }) in &changes.messages {
            let gone = own.is_empty().then_some(now);
            let unfiled = (gone.is_none() && record.wants_rescoring(Flags::default(), now))
                .then_some(record.arrived);
            let [due, unfiled, gone] = [record.due, unfiled, gone].map(Value::Integer);
            messages.push([
                self.id.into(),
                digest.into(),
                (*fingerprint).into(),
                due,
                unfiled,
                gone,
                Value::encoded(record)?,
                i64::from(changes.deleted.contains(digest)).into(),
            ]);
            for MessageCopy { folder, name, detail, flags } in own {
                copies.push([
                    (*folder).into(),
                    name.as_str().into(),
                    detail.as_str().into(),
                    Value::encoded(flags)?,
                    digest.into(),
                ]);
            }
        }
        let mut left: BTreeMap<FolderId, Vec<Value<'_>>> = BTreeMap::new();
        changes
            .left
            .iter()
            .for_each(|(folder, name)| left.entry(*folder).or_default().push(name.as_str().into()));
        let moves: Vec<_> = changes
            .moves
            .iter()
            .map(|made| {
                [
                    self.id.into(),
                    (&made.digest).into(),
                    made.at.into(),
                    made.message_id.as_str().into(),
                ]
            })
            .collect();
        let undone: Vec<_> = changes.undone.iter().map(Value::from).collect();

        let mut write = self.write().await?;
        for (folder, names) in &left {
            write
                .execute_in(
                    "DELETE FROM copies WHERE folder = $1 AND name IN (..)",
                    &[(*folder).into()],
                    names,
                )
                .await?;
        }
        let sql = "INSERT INTO messages (mailbox, digest, fingerprint, due, unfiled, gone, record, is_deleted) \
                   VALUES .. ON CONFLICT (mailbox, digest) DO UPDATE SET \
                   due = excluded.due, unfiled = excluded.unfiled, gone = excluded.gone, record = excluded.record, \
                   is_deleted = excluded.is_deleted";
        write.insert(sql, &messages).await?;
        let sql = "INSERT INTO copies (folder, name, detail, flags, digest) \
                   VALUES .. ON CONFLICT (folder, name) DO UPDATE SET \
                   detail = excluded.detail, flags = excluded.flags, digest = excluded.digest \
                   WHERE copies.detail <> excluded.detail OR copies.flags <> excluded.flags OR copies.digest <> excluded.digest";
        write.insert(sql, &copies).await?;
        write.add_imported(self.id, &changes.imported, now).await?;
        let sql = "INSERT INTO moves (mailbox, digest, at, message_id) VALUES .. \
                   ON CONFLICT (mailbox, digest) DO UPDATE SET at = excluded.at";
        write.insert(sql, &moves).await?;
        write
            .execute_in(
                "DELETE FROM moves WHERE mailbox = $1 AND digest IN (..)",
                &[self.id.into()],
                &undone,
            )
            .await?;
        write.commit().await
    }
}
