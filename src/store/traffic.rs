//! What recent mail has shown, for all nodes and for the next start.

use anyhow::Result;
use sqlx::Row;

use super::mailbox_name::MailboxName;
use super::value::Value;
use super::{Counter, Store};
use crate::lessons::Time;

/// One thing that was seen.
#[derive(Clone, Debug)]
pub struct Seen {
    /// A keyed hash of what it is.
    pub subject: i64,
    /// 0, or a keyed hash of one member of the group that `subject` names.
    pub member: i64,
    /// The mailbox that it is about, if it is about one.
    pub mailbox: Option<MailboxName>,
    pub since: Time,
    pub expires: Time,
}

impl Store {
    /// What was stored when [`Counter::Traffic`] had passed `after`, without the mailboxes.
    pub async fn traffic(&self, after: i64) -> Result<Vec<Seen>> {
        let sql = "SELECT subject, member, since, expires FROM traffic WHERE revision > $1";
        let seen = |row: &sqlx::any::AnyRow| {
            let [subject, member, since, expires] =
                ["subject", "member", "since", "expires"].map(|column| row.try_get(column));
            Ok(Seen {
                subject: subject?,
                member: member?,
                mailbox: None,
                since: since?,
                expires: expires?,
            })
        };
        self.select(sql, &[after.into()]).await?.iter().map(seen).collect()
    }

    /// Stores what was seen. No subject and member may be given twice.
    pub async fn put_traffic(&self, seen: &[Seen]) -> Result<()> {
        let mut write = self.write().await?;
        let revision = write.reserve(Counter::Traffic, 1).await?;
        let mut rows = Vec::new();
        for Seen { subject, member, mailbox, since, expires } in seen {
            let [subject, member, since, expires] =
                [subject, member, since, expires].map(|&it| it.into());
            rows.push([
                subject,
                member,
                Value::mailbox(mailbox.as_deref()),
                since,
                expires,
                revision.into(),
            ]);
        }
        let sql = "INSERT INTO traffic (subject, member, mailbox, since, expires, revision) \
                   VALUES .. ON CONFLICT (subject, member) DO UPDATE SET revision = excluded.revision, \
                   since = CASE WHEN excluded.since < traffic.since OR traffic.expires < excluded.since \
                   THEN excluded.since ELSE traffic.since END, \
                   expires = CASE WHEN excluded.expires > traffic.expires THEN excluded.expires ELSE traffic.expires END";
        write.insert(sql, &rows).await?;
        write.commit().await
    }

    /// Drops what has expired, and beyond `most` rows those that expire soonest.
    pub async fn prune_traffic(&self, now: Time, most: usize) -> Result<()> {
        let sql = "DELETE FROM traffic WHERE expires < $1 \
                   OR expires < (SELECT expires FROM traffic ORDER BY expires DESC LIMIT 1 OFFSET $2)";
        self.execute(sql, &[now.into(), (most as i64).into()]).await.map(drop)
    }
}
