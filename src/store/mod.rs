//! Keeps lessons, models, and where each message was last seen.
//!
//! A write that returns has reached the disk. The SQL keeps to what SQLite and PostgreSQL share.

mod lessons;
mod mailboxes;
mod messages;
mod models;
mod rows;
mod transit;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyPool, Transaction};
use tokio::sync::{Mutex, MutexGuard};

pub use lessons::{PackedReading, StoredLesson};
pub use mailboxes::{Folder, FolderId, Mailbox, MailboxId, Move};
pub use messages::{Changes, Copy, Known};
pub use models::ModelEntry;

use crate::lessons::{DAY, Time};

/// The layout of the tables, and of what their blobs hold.
const FORMAT: i64 = 1;
/// Moves, verdicts and the records of deleted messages are dropped after this long.
const KEEP: Time = 35 * DAY;

/// How much is kept.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Past this many lessons of a class, the oldest go: weak ones first, corrections last.
    pub lessons_per_class: std::num::NonZeroU32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { lessons_per_class: const { std::num::NonZeroU32::new(100_000).unwrap() } }
    }
}

/// A number that the store keeps under a name.
#[derive(Clone, Copy, Debug)]
pub enum Setting {
    /// The seed of the key that tokens are hashed with.
    Seed,
    /// The version of the model that a rollback holds, or 0.
    Held,
    /// The newest change to the lessons when that rollback was made.
    HeldFrom,
    /// The newest change to the lessons.
    Revision,
    /// The highest number given to a lesson, mailbox or folder.
    LastId,
    /// The highest number given to a model.
    LastVersion,
    /// 1 while the live model may hold lessons that were erased.
    Erasing,
}

impl Setting {
    fn name(self) -> &'static str {
        match self {
            Self::Seed => "seed",
            Self::Held => "held",
            Self::HeldFrom => "held_from",
            Self::Revision => "revision",
            Self::LastId => "last_id",
            Self::LastVersion => "last_version",
            Self::Erasing => "erasing",
        }
    }
}

/// The database.
pub struct Store {
    pool: AnyPool,
    /// SQLite has one writer at a time. Queueing here is fair, and its own retrying is not.
    writer: Mutex<()>,
}

/// A write in progress. Dropped, it leaves no trace.
struct Write<'a> {
    transaction: Transaction<'static, Any>,
    _turn: MutexGuard<'a, ()>,
}

impl Write<'_> {
    /// Raises a counter by `count`, and returns the first of the new numbers.
    async fn reserve(&mut self, counter: Setting, count: usize) -> Result<i64> {
        let sql = "INSERT INTO settings VALUES ($1, $2) \
                   ON CONFLICT (name) DO UPDATE SET value = settings.value + $2 RETURNING value";
        let query = sqlx::query_scalar(sql).bind(counter.name()).bind(count as i64);
        let last: i64 = query.fetch_one(&mut *self.transaction).await?;
        Ok(last - count as i64 + 1)
    }

    async fn set(&mut self, setting: Setting, value: i64) -> Result<()> {
        let sql =
            "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.execute(sql, &[setting.name().into(), value.into()]).await.map(drop)
    }

    async fn commit(self) -> Result<()> {
        Ok(self.transaction.commit().await?)
    }
}

impl Store {
    /// Opens the SQLite store in this file, which must exist and may be empty.
    pub async fn open(path: &Path) -> Result<Self> {
        Self::connect(path)
            .await
            .with_context(|| format!("cannot open the store {}", path.display()))
    }

    async fn connect(path: &Path) -> Result<Self> {
        const PRAGMAS: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                               PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16000000";
        sqlx::any::install_default_drivers();
        let path = std::path::absolute(path)?;
        let escaped = percent_encoding::percent_encode(
            path.as_os_str().as_encoded_bytes(),
            rows::NOT_IN_PATH,
        );
        let pool = AnyPoolOptions::new()
            .max_connections(4)
            .test_before_acquire(false)
            .acquire_timeout(Duration::from_secs(60))
            .after_connect(|connection, _| {
                Box::pin(async move { sqlx::raw_sql(PRAGMAS).execute(connection).await.map(drop) })
            })
            .connect(&format!("sqlite://{escaped}"))
            .await?;
        let store = Self { pool, writer: Mutex::new(()) };
        store.prepare().await?;
        Ok(store)
    }

    async fn prepare(&self) -> Result<()> {
        let mut write = self.write().await?;
        write.execute("CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL)", &[]).await?;
        let found = sqlx::query_scalar("SELECT version FROM format")
            .fetch_optional(&mut *write.transaction)
            .await?;
        if let Some::<i64>(found) = found {
            ensure!(
                found <= FORMAT,
                "it has format {found}, and this mailweir knows only up to {FORMAT}; upgrade mailweir"
            );
        } else {
            // SQLite gives an unknown type numeric affinity, which sqlx cannot read.
            let schema = include_str!("schema.sql")
                .replace("BYTEA", "BLOB")
                .replace("BIGINT PRIMARY", "INTEGER PRIMARY");
            sqlx::raw_sql(sqlx::AssertSqlSafe(schema)).execute(&mut *write.transaction).await?;
            write.execute("INSERT INTO format VALUES ($1)", &[FORMAT.into()]).await?;
            write.set(Setting::Seed, getrandom::u64().map_err(anyhow::Error::msg)? as i64).await?;
        }
        write.commit().await
    }

    async fn write(&self) -> Result<Write<'_>> {
        let _turn = self.writer.lock().await;
        Ok(Write { transaction: self.pool.begin_with("BEGIN IMMEDIATE").await?, _turn })
    }

    /// Runs one statement as a write of its own, and returns how many rows it changed.
    async fn execute(&self, sql: &'static str, values: &[rows::Value<'_>]) -> Result<u64> {
        let mut write = self.write().await?;
        let changed = write.execute(sql, values).await?;
        write.commit().await.map(|()| changed)
    }

    /// A number, which is 0 until it is set.
    pub async fn get(&self, setting: Setting) -> Result<i64> {
        let query =
            sqlx::query_scalar("SELECT value FROM settings WHERE name = $1").bind(setting.name());
        Ok(query.fetch_optional(&self.pool).await?.unwrap_or(0))
    }

    /// Sets a number.
    pub async fn set(&self, setting: Setting, value: i64) -> Result<()> {
        let mut write = self.write().await?;
        write.set(setting, value).await?;
        write.commit().await
    }

    /// Drops the moves, verdicts and records that are past their time.
    pub async fn expire(&self, now: Time) -> Result<()> {
        let mut write = self.write().await?;
        for sql in [
            "DELETE FROM moves WHERE at < $1",
            "DELETE FROM verdicts WHERE at < $1",
            "DELETE FROM messages WHERE gone < $1",
        ] {
            write.execute(sql, &[(now - KEEP).into()]).await?;
        }
        write.commit().await
    }

    /// Deletes all that is kept of a mailbox, and every stored model, since those have learned from it.
    /// Returns how many lessons it had, or nothing if the store does not know it.
    pub async fn erase(&self, mailbox: &str, hash: i64) -> Result<Option<u64>> {
        let (mut write, name) = (self.write().await?, [mailbox.into()]);
        let lessons = write.execute("DELETE FROM lessons WHERE mailbox = $1", &name).await?;
        let others = write.execute("DELETE FROM correspondents WHERE mailbox = $1", &name).await?
            + write.execute("DELETE FROM mailboxes WHERE name = $1", &name).await?;
        if lessons + others > 0 {
            write
                .execute("INSERT INTO erased VALUES ($1) ON CONFLICT DO NOTHING", &[hash.into()])
                .await?;
        }
        if lessons > 0 {
            write.execute("DELETE FROM models", &[]).await?;
            write.set(Setting::Held, 0).await?;
            write.set(Setting::Erasing, 1).await?;
        }
        write.commit().await?;
        // Until a checkpoint, the erased pages are still in the file and its log.
        sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.pool).await?;
        Ok((lessons + others > 0).then_some(lessons))
    }

    /// Whether the mailbox whose name has this hash was ever erased.
    pub async fn was_erased(&self, hash: i64) -> Result<bool> {
        Ok(!self
            .select("SELECT 1 FROM erased WHERE mailbox = $1", &[hash.into()])
            .await?
            .is_empty())
    }

    /// Waits for all connections to close.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}
