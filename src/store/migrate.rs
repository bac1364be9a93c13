//! Brings a store's tables up to this version's format.
//!
//! Each file in `migrations` is one step, written once for both databases, and a format is the number
//! of its last step. sqlx applies the steps and records them. All that are due run inside one write,
//! so a crash leaves the old format or the new one, and of two nodes one waits and finds nothing to do.
//! That write's lock stands in for sqlx's own, which does nothing on SQLite and does not stop other writes.

mod likeness;
mod old_digests;
mod upgrade_1;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sd_notify::NotifyState;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, SqlSafeStr};
use tracing::{info, warn};

use self::upgrade_1::list_old_digests;
use super::{Counter, Database};

/// Each step's number, title and SQL, in order. `build.rs` lists them.
const STEPS: &[(i64, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/migrations.rs"));
/// The layout of the tables that this version reads and writes.
pub const FORMAT: i64 = STEPS[STEPS.len() - 1].0;
/// Where sqlx records the steps that were applied.
pub(super) const HISTORY: &str = "_sqlx_migrations";

/// A long upgrade says this often that it is still at work.
const REPORT_EVERY: Duration = Duration::from_secs(5);
/// An upgrade may take any time, but ends if its server accepts no connection for this long.
const SILENCE: Duration = Duration::from_secs(60);

/// The format of a store that has tables. It is an error if a newer mailweir wrote them.
pub(super) async fn check_format(connection: &mut AnyConnection) -> Result<i64> {
    let found: i64 = sqlx::query_scalar("SELECT version FROM format").fetch_one(connection).await?;
    ensure!(
        found <= FORMAT,
        "it has format {found}, and this mailweir knows only up to {FORMAT}; upgrade mailweir"
    );
    Ok(found)
}

/// The store's format, or nothing if it has no tables yet.
pub(super) async fn format_of(connection: &mut AnyConnection) -> Option<i64> {
    sqlx::query_scalar("SELECT version FROM format").fetch_one(connection).await.ok()
}

impl Database {
    fn migrator(&self) -> Migrator {
        let migration = |&(number, title, sql): &(i64, &'static str, &str)| {
            let sql = AssertSqlSafe(self.in_dialect(sql)).into_sql_str();
            Migration::new(number, title.into(), MigrationType::Simple, sql, false)
        };
        let mut migrator = Migrator::with_migrations(STEPS.iter().map(migration).collect());
        migrator.set_locking(false);
        migrator
    }

    /// Makes the tables, or upgrades them to the format `target`. Newer ones are left alone.
    pub(super) async fn migrate(&self, target: i64) -> Result<()> {
        let mut connection = self.connect().await?;
        let found = format_of(&mut connection).await;
        if found >= Some(target) {
            return Ok(connection.close().await?);
        }
        if let Some(from) = found {
            warn!(store = %self, from, to = target, "upgrading the store; older versions cannot open it afterwards");
        } else {
            sqlx::raw_sql(self.before_first_table()).execute(&mut connection).await?;
        }
        let (started, rows) = (Instant::now(), AtomicU64::new(0));
        tokio::select! {
            outcome = self.apply_steps(&mut connection, target, &rows) => outcome?,
            Err(cause) = self.report_progress(started, &rows) => return Err(cause),
        }
        if found.is_some() {
            info!(milliseconds = started.elapsed().as_millis() as u64, "upgraded the store");
        }
        Ok(connection.close().await?)
    }

    /// `rows` counts those that the steps written in Rust have read.
    async fn apply_steps(
        &self,
        connection: &mut AnyConnection,
        target: i64,
        rows: &AtomicU64,
    ) -> Result<()> {
        sqlx::raw_sql(self.lift_time_limits()).execute(&mut *connection).await?;
        let mut write = connection.begin_with(self.begin_write()).await?;
        // Every version reads this table first, and refuses a number that it does not know.
        let sql = "CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL)";
        sqlx::raw_sql(sql).execute(&mut *write).await?;
        // Another node may have got there first.
        let found: Option<i64> =
            sqlx::query_scalar("SELECT version FROM format").fetch_optional(&mut *write).await?;
        if found >= Some(target) {
            return Ok(write.rollback().await?);
        }
        // `run_direct` applies the steps up to a number. With `true`, it only records them as applied.
        // It is used in place of `run_to` and `skip`, whose futures cannot be sent between threads.
        let migrator = self.migrator();
        if found == Some(1) {
            // 0.1.0 made the first step's tables, and kept no history.
            migrator.run_direct(Some(1), &mut *write, true).await?;
            migrator.run_direct(Some(2), &mut *write, false).await?;
            list_old_digests(&mut write, rows).await?;
        }
        migrator.run_direct(Some(target), &mut *write, false).await?;
        if found.is_none() {
            let seed = getrandom::u64().map_err(anyhow::Error::msg)? as i64;
            let insert = sqlx::query("INSERT INTO settings (name, value) VALUES ($1, $2)");
            insert.bind(Counter::Seed.name()).bind(seed).execute(&mut *write).await?;
        }
        let mut sql = format!("DELETE FROM format; INSERT INTO format (version) VALUES ({target})");
        if target == 1 {
            // Only a backup of a store that still has format 1 comes here. 0.1.0 has no history table,
            // and must be able to load that backup.
            sql += &format!("; DROP TABLE {HISTORY}");
        }
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *write).await?;
        Ok(write.commit().await?)
    }

    /// Tells the log and systemd that the upgrade goes on. It returns only if the server has fallen silent.
    async fn report_progress(&self, started: Instant, rows: &AtomicU64) -> Result<()> {
        loop {
            tokio::time::sleep(REPORT_EVERY).await;
            let (seconds, rows) = (started.elapsed().as_secs(), rows.load(Ordering::Relaxed));
            warn!(seconds, rows, "still upgrading the store");
            let more_time = NotifyState::ExtendTimeoutUsec(2 * SILENCE.as_micros() as u32);
            let _ = sd_notify::notify(&[more_time]);
            if self.is_shared() {
                // A refusal is an answer too.
                let answer = tokio::time::timeout(SILENCE, self.connect()).await;
                if let Ok(probe) = answer.context("it fell silent during the upgrade")? {
                    let _ = probe.close().await;
                }
            }
        }
    }
}
