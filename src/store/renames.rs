//! Gives a mailbox another name, with all that is kept under the old one.

use std::collections::HashMap;

use anyhow::Result;
use sqlx::Row;

use super::MailboxList;
use super::MailboxRecords;
use super::connections::Write;
use super::value::digests;
use super::value::{Value, decoded};
use super::{Counter, Mailbox, MailboxId, Store};
use crate::lessons::{Role, Time};
use crate::message::Digest;

/// For each table that goes by a mailbox's name: how to drop the rows of the name `$2` that those of
/// `$1` replace, and how to rename the latter.
const RENAME: [&str; 11] = [
    "DELETE FROM lessons WHERE mailbox = $2 AND digest IN (SELECT digest FROM lessons WHERE mailbox = $1)",
    "UPDATE lessons SET mailbox = $2 WHERE mailbox = $1",
    "DELETE FROM kept_verdicts WHERE mailbox = $2 AND digest IN (SELECT digest FROM kept_verdicts WHERE mailbox = $1)",
    "UPDATE kept_verdicts SET mailbox = $2 WHERE mailbox = $1",
    "DELETE FROM decided WHERE mailbox = $2 AND digest IN (SELECT digest FROM decided WHERE mailbox = $1)",
    "UPDATE decided SET mailbox = $2 WHERE mailbox = $1",
    "DELETE FROM old_digests WHERE mailbox = $2 AND digest IN (SELECT digest FROM old_digests WHERE mailbox = $1)",
    "UPDATE old_digests SET mailbox = $2 WHERE mailbox = $1",
    "DELETE FROM correspondents WHERE mailbox = $2 AND pair IN (SELECT pair FROM correspondents WHERE mailbox = $1)",
    "UPDATE correspondents SET mailbox = $2 WHERE mailbox = $1",
    "UPDATE traffic SET mailbox = $2 WHERE mailbox = $1",
];

impl Write<'_> {
    /// The new name takes over the old one's key, and the old one gets a key that nothing has had.
    async fn rename(
        &mut self,
        id: MailboxId,
        [old, new]: [&str; 2],
        location: &str,
        hash: &impl Fn(&str) -> i64,
    ) -> Result<()> {
        let sql = "UPDATE mailboxes SET name = $2, location = $3 WHERE id = $1";
        self.execute(sql, &[id.into(), new.into(), location.into()]).await?;
        if old == new {
            return Ok(());
        }
        for sql in RENAME {
            self.execute(sql, &[old.into(), new.into()]).await?;
        }
        let sql = "SELECT hashed_as FROM mailbox_keys WHERE mailbox = $1";
        let rows = self.select(sql, &[hash(old).into()]).await?;
        let key: String =
            rows.first().map_or(Ok(old.to_owned()), |row| row.try_get("hashed_as"))?;
        let unused = format!("\n{}", self.reserve(Counter::LastId, 1).await?);
        let rows =
            [[hash(new).into(), key.as_str().into()], [hash(old).into(), unused.as_str().into()]];
        let sql = "INSERT INTO mailbox_keys (mailbox, hashed_as) VALUES .. \
                   ON CONFLICT (mailbox) DO UPDATE SET hashed_as = excluded.hashed_as";
        self.insert(sql, &rows).await?;
        // What was erased is not learned again under the new name either.
        let sql = "INSERT INTO erased (mailbox, at) SELECT $2, at FROM erased WHERE mailbox = $1 ON CONFLICT DO NOTHING";
        self.execute(sql, &[hash(old).into(), hash(new).into()]).await.map(drop)
    }
}

impl Store {
    /// Gives a mailbox a name and a location. Another that has either is set aside under a name that no
    /// address has, unless it is `copy`: a copy of the same mailbox, whose later history this one takes over.
    /// `hash` gives what [`Store::was_erased`] knows a mailbox by.
    pub async fn rename_mailbox(
        &self,
        id: MailboxId,
        [name, location]: [&str; 2],
        copy: Option<MailboxId>,
        hash: impl Fn(&str) -> i64,
    ) -> Result<()> {
        let mut write = self.write().await?;
        if let Some(copy) = copy {
            for sql in [
                "INSERT INTO messages (mailbox, digest, fingerprint, due, unfiled, gone, record, is_deleted) \
                 SELECT $1, digest, fingerprint, due, unfiled, gone, record, is_deleted FROM messages WHERE mailbox = $2 \
                 ON CONFLICT DO NOTHING",
                "INSERT INTO moves (mailbox, digest, at, message_id) \
                 SELECT $1, digest, at, message_id FROM moves WHERE mailbox = $2 ON CONFLICT DO NOTHING",
                "DELETE FROM mailboxes WHERE id = $2 AND id <> $1",
            ] {
                write.execute(sql, &[id.into(), copy.into()]).await?;
            }
        }
        let sql = "SELECT id, name, location FROM mailboxes WHERE id = $1 OR name = $2 OR location = $3 ORDER BY id = $1";
        for row in write.select(sql, &[id.into(), name.into(), location.into()]).await? {
            let (other, old): (MailboxId, &str) = (row.try_get("id")?, row.try_get("name")?);
            if other == id {
                write.rename(id, [old, name], location, &hash).await?;
            } else {
                let nowhere = format!("{}~{other}", row.try_get::<&str, _>("location")?);
                write.rename(other, [old, &format!("{old}~{other}")], &nowhere, &hash).await?;
            }
        }
        // Every folder is compared again, since its stamp was another directory's.
        write
            .execute(
                sql!("UPDATE folders SET stamp = " NO_STAMP " WHERE mailbox = $1"),
                &[id.into()],
            )
            .await?;
        write.reserve(Counter::Erasures, 1).await?;
        write.reserve(Counter::FreedLeases, 1).await?;
        write.commit().await
    }

    /// What to hash in place of a name that a rename has touched, by the hash of that name.
    pub async fn mailbox_keys(&self) -> Result<HashMap<i64, String>> {
        let rows = self.select("SELECT mailbox, hashed_as FROM mailbox_keys", &[]).await?;
        rows.iter().map(|row| Ok((row.try_get("mailbox")?, row.try_get("hashed_as")?))).collect()
    }

    /// The messages on which a mailbox has lessons.
    pub async fn messages_taught(&self, mailbox: &Mailbox) -> Result<Vec<Digest>> {
        let sql = "SELECT digest FROM lessons WHERE mailbox = $1 AND class IS NOT NULL";
        digests(&self.select(sql, &[mailbox.name.as_str().into()]).await?)
    }
}

impl MailboxList {
    /// Each Inbox's mailbox, by the folder's identity.
    pub async fn inboxes(&self) -> Result<Vec<(i64, MailboxId)>> {
        let sql =
            "SELECT identity, mailbox, role FROM folders WHERE name IN ('', 'INBOX', 'Inbox')";
        let mut inboxes = Vec::new();
        for row in self.store.select(sql, &[]).await? {
            if decoded::<Role>(&row, "role")? == Role::Inbox {
                inboxes.push((row.try_get("identity")?, row.try_get("mailbox")?));
            }
        }
        Ok(inboxes)
    }

    /// The mailboxes that know any of these fingerprints, those that know most first.
    pub async fn mailboxes_knowing(&self, fingerprints: &[i64]) -> Result<Vec<MailboxId>> {
        let list: Vec<Value<'_>> =
            fingerprints.iter().map(|&fingerprint| fingerprint.into()).collect();
        let sql = "SELECT b.id FROM mailboxes b CROSS JOIN messages m WHERE m.mailbox = b.id AND m.fingerprint IN (..) \
                   GROUP BY b.id ORDER BY COUNT(DISTINCT m.fingerprint) DESC, b.id LIMIT 20";
        self.store
            .select_in(sql, &[], &list)
            .await?
            .iter()
            .map(|row| Ok(row.try_get("id")?))
            .collect()
    }
}

impl MailboxRecords {
    /// How many messages a mailbox has, or had at some time after `since`.
    pub async fn count_messages(&self, since: Time) -> Result<usize> {
        let sql = "SELECT COUNT(*) AS count FROM messages WHERE mailbox = $1 AND (gone IS NULL OR gone >= $2)";
        Ok(self.store.select(sql, &[self.id.into(), since.into()]).await?[0]
            .try_get::<i64, _>("count")? as usize)
    }

    /// The messages of one mailbox whose fingerprints another does not know.
    pub async fn messages_unknown_to(&self, other: MailboxId) -> Result<Vec<Digest>> {
        let sql = "SELECT digest FROM messages m WHERE mailbox = $1 \
                   AND NOT EXISTS (SELECT 1 FROM messages o WHERE o.mailbox = $2 AND o.fingerprint = m.fingerprint)";
        digests(&self.store.select(sql, &[self.id.into(), other.into()]).await?)
    }
}
