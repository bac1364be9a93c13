//! Keeps lessons, models, and where each message was last seen.
//!
//! A write that returns has reached the disk. The SQL keeps to what SQLite and PostgreSQL share, but
//! for the few statements in `place`.

mod backup;
mod blob;
mod connections;
mod database;
mod decided;
mod decisions;
mod format_1;
mod imports;
mod leases;
mod lessons;
mod mailboxes;
mod messages;
mod migrate;
mod models;
mod password;
mod renames;
mod rescoring;
mod rows;
mod server_url;
mod settings;
mod shown;
mod sorting;
mod transit;
mod unreadable;
mod verdicts;

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use sqlx::Row;

pub use backup::is_backup;
pub use blob::PackedMessage;
pub use database::Database;
pub use decided::{Decided, Outcome};
pub use decisions::{Decision, DecisionId, Involved, Involvement, Recorded};
pub use imports::Imported;
pub use leases::LEASE_SECONDS;
pub use lessons::StoredLesson;
pub use mailboxes::{Folder, FolderId, Mailbox, MailboxId, Move};
pub use messages::{Changes, Known, MessageCopy, SAMPLED_COPIES};
pub use migrate::FORMAT;
pub use models::ModelEntry;
pub use password::password_in;
pub use rescoring::Spared;
pub use server_url::ServerUrl;
pub use settings::{Counter, Counters};
pub use shown::{Mail, MailId, Progress, Selection};
pub use unreadable::unreadable_problem;
pub use verdicts::NewVerdict;

use crate::lessons::{DAY, Time};
use connections::{ConnectionPool, Write};

/// Moves, verdicts and the records of deleted messages are dropped after this long.
const KEEP: Time = 35 * DAY;

/// Where the store is, and how much it keeps.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A PostgreSQL database, in place of SQLite in the state folder.
    pub url: Option<ServerUrl>,
    /// A file that holds that database's password.
    pub password_file: Option<PathBuf>,
    /// Past this many lessons of a class, the oldest go: weak ones first, corrections last.
    pub lessons_per_class: std::num::NonZeroU32,
    /// Verdicts are kept with their messages, for the console and search, for this many days.
    pub verdict_days: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            url: None,
            password_file: None,
            lessons_per_class: const { std::num::NonZeroU32::new(100_000).unwrap() },
            verdict_days: 14,
        }
    }
}

/// The database.
pub struct Store {
    database: Database,
    connections: ConnectionPool,
    /// This process, among the nodes.
    node: i64,
}

impl Store {
    /// The store at a place. It can be used once [`Store::reach`] has succeeded.
    pub fn new(database: Database) -> Result<Self> {
        let node = getrandom::u64().map_err(anyhow::Error::msg)? as i64;
        Ok(Self { database, connections: ConnectionPool::default(), node })
    }

    /// Where it is.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Whether other nodes may be using it.
    pub fn is_shared(&self) -> bool {
        self.database.is_shared()
    }

    /// How many bytes it takes.
    pub async fn size(&self) -> Result<i64> {
        Ok(self.select(self.database.size(), &[]).await?[0].try_get("bytes")?)
    }

    /// Says what is wrong, if it cannot be written to, or a page of its file or a lesson is damaged.
    pub async fn verify(&self) -> Result<()> {
        self.probe().await?;
        let found: String =
            self.select(self.database.self_check(), &[]).await?[0].try_get("quick_check")?;
        anyhow::ensure!(
            found == "ok",
            "the store {} is damaged ({found}); load a backup with `mailweir restore --replace`",
            self.database
        );
        unreadable_problem(self.check_lessons().await?.len()).map_or(Ok(()), Err)
    }

    /// Drops the moves, verdicts and records that are past their time.
    pub async fn expire(&self, now: Time) -> Result<()> {
        let mut write = self.write().await?;
        for sql in [
            "DELETE FROM moves WHERE at < $1",
            "DELETE FROM tagged WHERE at < $1",
            "DELETE FROM imported WHERE at < $1",
            // While a deleted message's parsed message is kept, its record is what keeps that from being shown.
            "DELETE FROM messages WHERE gone < $1 AND NOT EXISTS (SELECT 1 FROM mailboxes b WHERE b.id = messages.mailbox AND (\
             EXISTS (SELECT 1 FROM lessons l WHERE l.mailbox = b.name AND l.digest = messages.digest) OR \
             EXISTS (SELECT 1 FROM lessons l WHERE l.alias = messages.alias AND l.mailbox IN ('', b.name)) OR \
             EXISTS (SELECT 1 FROM kept_verdicts v WHERE v.mailbox = b.name AND v.digest = messages.digest)))",
        ] {
            write.execute(sql, &[(now - KEEP).into()]).await?;
        }
        let sql = "DELETE FROM old_digests AS o WHERE \
                   NOT EXISTS (SELECT 1 FROM lessons l WHERE l.mailbox = o.mailbox AND l.digest = o.digest) AND \
                   NOT EXISTS (SELECT 1 FROM kept_verdicts v WHERE v.mailbox = o.mailbox AND v.digest = o.digest) AND \
                   NOT EXISTS (SELECT 1 FROM mailboxes b JOIN messages m ON m.mailbox = b.id \
                   WHERE b.name = o.mailbox AND m.digest = o.digest)";
        write.execute(sql, &[]).await?;
        write.commit().await
    }

    /// Deletes all that is kept of a mailbox, and every stored model, since those have learned from it.
    /// Returns how many lessons it had, or nothing if the store does not know it.
    pub async fn erase(&self, mailbox: &str, hash: i64, nanos: i64) -> Result<Option<u64>> {
        let (mut write, name) = (self.write().await?, [mailbox.into()]);
        // What was taught or scored for no mailbox may be a copy of this one's mail.
        let sql = "DELETE FROM lessons WHERE mailbox = '' AND alias IN (\
                   SELECT m.alias FROM messages m JOIN mailboxes b ON b.id = m.mailbox WHERE b.name = $1)";
        let lessons = write.execute(sql, &name).await?
            + write.execute("DELETE FROM lessons WHERE mailbox = $1", &name).await?;
        let sql = "DELETE FROM kept_verdicts WHERE mailbox = '' AND alias IN (\
                   SELECT m.alias FROM messages m JOIN mailboxes b ON b.id = m.mailbox WHERE b.name = $1)";
        write.execute(sql, &name).await?;
        let sql = "DELETE FROM old_digests WHERE mailbox = $1 OR mailbox = '' AND alias IN (\
                   SELECT m.alias FROM messages m JOIN mailboxes b ON b.id = m.mailbox WHERE b.name = $1)";
        write.execute(sql, &name).await?;
        let sql = "DELETE FROM leases WHERE lease IN (SELECT id FROM mailboxes WHERE name = $1)";
        write.execute(sql, &name).await?;
        let others = write.execute("DELETE FROM correspondents WHERE mailbox = $1", &name).await?
            + write.execute("DELETE FROM kept_verdicts WHERE mailbox = $1", &name).await?
            + write.execute("DELETE FROM decided WHERE mailbox = $1", &name).await?
            + write.execute("DELETE FROM mailboxes WHERE name = $1", &name).await?;
        if lessons + others > 0 {
            let sql = "INSERT INTO erased (mailbox, at) VALUES ($1, $2) ON CONFLICT (mailbox) DO UPDATE SET at = $2";
            write.execute(sql, &[hash.into(), nanos.into()]).await?;
            // Its key may be a name that it once had.
            let unused = format!("\n{}", write.reserve(Counter::LastId, 1).await?);
            let sql = "UPDATE mailbox_keys SET hashed_as = $2 WHERE mailbox = $1";
            write.execute(sql, &[hash.into(), unused.as_str().into()]).await?;
            write.reserve(Counter::Erasures, 1).await?;
            write.reserve(Counter::Vacancies, 1).await?;
        }
        if lessons > 0 {
            write.execute("DELETE FROM models", &[]).await?;
            write.make_live(0, None).await?;
            write.set(Counter::Erasing, 1).await?;
        }
        write.commit().await?;
        // It may take longer than any other statement is given.
        let scrubbed = sqlx::raw_sql(self.database.scrub()).execute(&self.pool()?).await;
        scrubbed.map_err(|cause| self.database.cannot("scrub", &cause.into()))?;
        Ok((lessons + others > 0).then_some(lessons))
    }

    /// Whether the mailbox whose name has this hash was ever erased.
    pub async fn was_erased(&self, hash: i64) -> Result<bool> {
        Ok(!self
            .select("SELECT 1 FROM erased WHERE mailbox = $1", &[hash.into()])
            .await?
            .is_empty())
    }
}
