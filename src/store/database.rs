//! Where a store is, and all that differs between SQLite and PostgreSQL.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyConnectOptions;

use super::ServerUrl;

/// What has to be escaped in a file's path to make it a URL.
const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.');
/// PostgreSQL's code for a lock that was not had in time.
const LOCK_TIMEOUT: &str = "55P03";

/// Where a store is.
#[derive(Clone, Debug)]
pub enum Database {
    /// An SQLite file, which must exist and may be empty.
    File(PathBuf),
    /// A PostgreSQL database, and the file that holds its password.
    Server(ServerUrl, Option<PathBuf>),
}

impl fmt::Display for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(out),
            Self::Server(url, _) => write!(out, "{url:?}"),
        }
    }
}

pub(super) fn file_url(path: &Path) -> Result<String> {
    let path = std::path::absolute(path)?;
    Ok(format!("sqlite://{}", percent_encode(path.as_os_str().as_encoded_bytes(), NOT_IN_PATH)))
}

impl Database {
    /// Whether several nodes may use it at once.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Server(..))
    }

    pub(super) fn options(&self) -> Result<AnyConnectOptions> {
        sqlx::any::install_default_drivers();
        let (url, password_file) = match self {
            Self::File(path) => return Ok(file_url(path)?.parse()?),
            Self::Server(url, password_file) => (url, password_file),
        };
        let mut options = url.options()?;
        if let Some(path) = password_file {
            let bytes = std::fs::read(path)
                .with_context(|| format!("cannot read its password in {}", path.display()))?;
            let password = super::password_in(&bytes)
                .with_context(|| format!("its password file {} is empty", path.display()))?;
            options.database_url.query_pairs_mut().append_pair("password", &password);
        }
        Ok(options)
    }

    fn either(&self, sqlite: &'static str, postgres: &'static str) -> &'static str {
        if self.is_shared() { postgres } else { sqlite }
    }

    /// What a new connection runs first. A commit must be on the disk when it returns, and a node that
    /// freezes in the middle of a write must not hold up the others for long.
    pub(super) fn session_setup(&self) -> &'static str {
        self.either(
            "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
             PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16000000",
            "SET idle_in_transaction_session_timeout = '8s'; SET lock_timeout = '10s'; SET jit = off; \
             SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
        )
    }

    /// Begins a write. Both kinds have one writer at a time, so revisions appear in order and no two
    /// writes can deadlock.
    pub(super) fn begin_write(&self) -> &'static str {
        self.either(
            "BEGIN IMMEDIATE",
            "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(1835100524)",
        )
    }

    /// A migration's SQL, which is written with PostgreSQL's types, for this database.
    pub(super) fn in_dialect(&self, sql: &str) -> String {
        match self {
            // SQLite gives an unknown type numeric affinity, which sqlx cannot read.
            Self::File(_) => {
                sql.replace("BYTEA", "BLOB").replace("BIGINT PRIMARY", "INTEGER PRIMARY")
            }
            Self::Server(..) => sql.into(),
        }
    }

    /// Lets a connection wait for a lock, and work, for as long as it takes.
    pub(super) fn lift_time_limits(&self) -> &'static str {
        self.either(
            "PRAGMA busy_timeout = 2000000000",
            "SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN ('lock_timeout', \
             'statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')",
        )
    }

    /// The database's own time, so that nodes' clocks need not agree.
    pub(super) fn clock(&self) -> &'static str {
        self.either(
            "SELECT unixepoch() AS now",
            "SELECT extract(epoch FROM clock_timestamp())::BIGINT AS now",
        )
    }

    pub(super) fn size(&self) -> &'static str {
        self.either(
            "SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size",
            "SELECT COALESCE(SUM(pg_total_relation_size(oid)), 0)::BIGINT AS bytes FROM pg_class \
             WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace",
        )
    }

    /// Runs before the tables are made, so that [`Database::shrink`] can work.
    pub(super) fn before_first_table(&self) -> &'static str {
        self.either("PRAGMA auto_vacuum = INCREMENTAL; VACUUM", "SELECT 1")
    }

    /// Gives the room of deleted rows back to the disk. PostgreSQL uses it again by itself.
    pub(super) fn shrink(&self) -> &'static str {
        self.either("PRAGMA incremental_vacuum", "SELECT 1")
    }

    /// Gives `ok`, or the first damage. PostgreSQL looks after its own files.
    pub(super) fn self_check(&self) -> &'static str {
        self.either("PRAGMA quick_check(1)", "SELECT 'ok' AS quick_check")
    }

    /// Runs after an erasure. Until a checkpoint, SQLite has the erased pages in its file and its log.
    pub(super) fn scrub(&self) -> &'static str {
        self.either(
            "PRAGMA wal_checkpoint(TRUNCATE)",
            "VACUUM lessons, readings, models, filings, decided, kept_verdicts, verdict_messages",
        )
    }

    /// How long to wait for an answer. A server may fall silent, but a file can only be slow.
    pub fn timeout(&self, with_a_server: Duration) -> Duration {
        if self.is_shared() { with_a_server } else { Duration::MAX }
    }

    /// Whether an error says that another write does not end.
    pub(super) fn is_stalled(&self, cause: &sqlx::Error) -> bool {
        cause.as_database_error().is_some_and(|cause| cause.code().as_deref() == Some(LOCK_TIMEOUT))
    }

    /// Whether an error calls for new connections: they are broken or refused, or no write can begin.
    pub(super) fn is_cut_off(&self, cause: &sqlx::Error) -> bool {
        let code = cause.as_database_error().map(|cause| cause.code().unwrap_or_default());
        let is_listed = |code: &str| {
            ["08", "28", "57P", LOCK_TIMEOUT].iter().any(|class| code.starts_with(class))
        };
        self.is_shared()
            && code
                .map_or(matches!(cause, sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut), |code| {
                    is_listed(&code)
                })
    }

    /// What to do about an error, where its code says.
    pub(super) fn remedy(&self, cause: &sqlx::Error) -> &'static str {
        let code = cause.as_database_error().and_then(|cause| cause.code()).unwrap_or_default();
        match self {
            // The low byte is SQLite's primary result code.
            Self::File(_) => match code.parse::<u32>().map_or(0, |code| code & 0xff) {
                8 | 14 => "; make the state folder and its files writable",
                10 | 13 => "; check the disk, and make room on it",
                11 | 26 => "; it is damaged, so load a backup with `mailweir restore --replace`",
                _ => "",
            },
            Self::Server(..) => match (cause, &*code) {
                (sqlx::Error::Io(said), _) if said.kind() == std::io::ErrorKind::InvalidData => {
                    "; the server needs an X.509 v3 certificate that is no authority itself and has the host among its \
                     alternative names; for a private authority, add sslrootcert=FILE to `url`"
                }
                (sqlx::Error::Io(_), _) => "; start the database, or mend `url` under [store]",
                // sqlx always sends this parameter, and its `Any` driver has no way to leave it out.
                (sqlx::Error::Database(said), _)
                    if said.message().contains("extra_float_digits") =>
                {
                    "; add `ignore_startup_parameters = extra_float_digits` to pgbouncer.ini, and reload PgBouncer"
                }
                // A prepared statement is missing, or is there twice.
                (_, "26000" | "42P05") => {
                    "; if a connection pooler is in between, set its `pool_mode` to `session`"
                }
                (_, "28000" | "28P01") => {
                    "; check the user in `url`, `password_file`, and the server's pg_hba.conf"
                }
                (_, "3D000") => "; make it with `createdb --owner USER NAME`",
                (_, "42501") => "; make that user the database's owner",
                (_, "53100") => "; make room on the database's disk",
                (_, LOCK_TIMEOUT) => {
                    "; another write does not end, so check the server's disk and its synchronous standbys"
                }
                (_, "25006") => "; name the primary server, and not a standby",
                _ => "",
            },
        }
    }
}
