//! The connection to the database, which may come and go.
//!
//! One connection of its own finds out whether the database is there. While it is not, every statement
//! fails at once with the reason, and so do those that were waiting for an answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyConnection, AnyPool, Connection, Transaction};
use tokio::sync::{Mutex, MutexGuard, watch};

use super::migrate::{check_format, format_of};

use super::{Counter, Database, FORMAT};

/// A server that takes longer than this to answer the simplest query is away.
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// So is one that takes longer than this over any other statement.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(20);
/// A database that is too full for a message may still accept a small write, such as a lease. So a
/// small write clears a fault only after this long.
const FAULT_LASTS: Duration = Duration::from_secs(60);

struct Fault {
    cause: String,
    /// Until this time, only storing a message or a model clears it.
    lasts_until: Instant,
}

struct ConnectionPool {
    /// The connections, or why there are none.
    pool: watch::Sender<Result<AnyPool, String>>,
    /// The connection that is used only to find out whether the database is there.
    monitor: Mutex<Option<AnyConnection>>,
    /// There is one writer at a time. Queueing here is fair, and SQLite's own retrying is not.
    writer: Mutex<()>,
    /// Why a statement failed, if no write has succeeded since.
    fault: parking_lot::Mutex<Option<Fault>>,
}

impl Default for ConnectionPool {
    fn default() -> Self {
        Self {
            pool: watch::Sender::new(Err("the store is not open".into())),
            monitor: Mutex::default(),
            writer: Mutex::default(),
            fault: Default::default(),
        }
    }
}

/// The database. A clone uses the same connections.
#[derive(Clone)]
pub struct Store {
    pub(super) database: Arc<Database>,
    connections: Arc<ConnectionPool>,
    /// The random number by which other nodes know this process.
    pub(super) node: i64,
}

/// A write in progress. Dropped, it leaves no trace.
pub(super) struct Write<'a> {
    pub store: &'a Store,
    pub transaction: Transaction<'static, Any>,
    /// It stores some mail or model.
    pub has_blob: bool,
    _turn: MutexGuard<'a, ()>,
}

impl Write<'_> {
    pub async fn commit(self) -> Result<()> {
        self.store.run_statement(self.transaction.commit()).await?;
        self.store
            .connections
            .fault
            .lock()
            .take_if(|fault| self.has_blob || fault.lasts_until <= Instant::now());
        Ok(())
    }
}

impl Database {
    /// A connection to the database as it is.
    pub(super) async fn connect(&self) -> Result<AnyConnection> {
        let mut connection = AnyConnection::connect_with(&self.options()?).await?;
        sqlx::raw_sql(self.session_setup()).execute(&mut connection).await?;
        Ok(connection)
    }

    /// Names the store, the cause and, if that is known, the remedy.
    pub(super) fn cannot(&self, action: &str, cause: &anyhow::Error) -> anyhow::Error {
        let cause = match cause.chain().find_map(|inner| inner.downcast_ref::<sqlx::Error>()) {
            Some(inner @ sqlx::Error::Database(said)) => {
                format!("{}{}", said.message(), self.remedy(inner))
            }
            Some(inner @ sqlx::Error::Io(said)) => format!("{said}{}", self.remedy(inner)),
            Some(inner) => inner.to_string(),
            None => format!("{cause:#}"),
        };
        anyhow!("cannot {action} the store {self}: {cause}")
    }
}

impl Store {
    /// The store in a database. It can be used once [`Store::reach`] has succeeded.
    pub fn new(database: Database) -> Result<Self> {
        let node = getrandom::u64().map_err(anyhow::Error::msg)? as i64;
        Ok(Self { database: Arc::new(database), connections: Arc::default(), node })
    }

    /// Where it is.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Whether other nodes may be using it.
    pub fn is_shared(&self) -> bool {
        self.database.is_shared()
    }

    /// Connects, or finds out whether the connection still holds. Returns the seed of the tokens' key.
    ///
    /// A store that is empty or of an older format is migrated first, however long that takes.
    pub async fn reach(&self) -> Result<i64> {
        let mut monitor = self.connections.monitor.lock().await;
        let reach = async {
            let (is_new, mut connection) = match monitor.take().filter(|_| self.is_open()) {
                Some(connection) => (false, connection),
                None => (true, self.within_ping_timeout(self.database.connect()).await?),
            };
            if self.within_ping_timeout(async { Ok(format_of(&mut connection).await) }).await?
                < Some(FORMAT)
            {
                if is_new {
                    Box::pin(self.database.migrate(FORMAT)).await?;
                } else {
                    // The connection is broken, or an older backup was loaded behind our back.
                    self.within_ping_timeout(check_format(&mut connection)).await?;
                    anyhow::bail!("it was replaced by one of an older format");
                }
            }
            let seed = self.within_ping_timeout(async {
                check_format(&mut connection).await?;
                let seed = sqlx::query_scalar("SELECT value FROM settings WHERE name = $1");
                Ok(seed.bind(Counter::Seed.name()).fetch_one(&mut connection).await?)
            });
            let seed = seed.await?;
            if is_new {
                self.connections.pool.send_replace(Ok(self.new_pool()?)).ok();
            }
            *monitor = Some(connection);
            Ok(seed)
        };
        reach.await.map_err(|cause| {
            let cause = self.database.cannot("open", &cause);
            self.connections.pool.send_replace(Err(cause.to_string())).ok();
            cause
        })
    }

    /// Waits briefly for an answer that a working server gives at once.
    async fn within_ping_timeout<T>(&self, answer: impl Future<Output = Result<T>>) -> Result<T> {
        let silent = |_| Err(anyhow!("it has not answered for {} seconds", PING_TIMEOUT.as_secs()));
        tokio::time::timeout(self.database.timeout(PING_TIMEOUT), answer)
            .await
            .unwrap_or_else(silent)
    }

    fn new_pool(&self) -> Result<AnyPool> {
        let session_setup = self.database.session_setup();
        Ok(AnyPoolOptions::new()
            .max_connections(4)
            .test_before_acquire(false)
            .acquire_timeout(Duration::from_secs(60))
            // Before a firewall forgets them.
            .idle_timeout(Duration::from_secs(120))
            .after_connect(move |connection, _| {
                Box::pin(
                    async move { sqlx::raw_sql(session_setup).execute(connection).await.map(drop) },
                )
            })
            .connect_lazy_with(self.database.options()?))
    }

    pub(super) fn pool(&self) -> Result<AnyPool> {
        self.connections.pool.borrow().clone().map_err(anyhow::Error::msg)
    }

    /// Whether the database answered at the last [`Store::reach`], and has not been lost since.
    pub fn is_open(&self) -> bool {
        self.connections.pool.borrow().is_ok()
    }

    /// Waits until it is open.
    pub async fn until_open(&self) {
        let _ = self.connections.pool.subscribe().wait_for(Result::is_ok).await;
    }

    /// Why it is not open, or why its last statement failed.
    pub fn trouble(&self) -> Option<anyhow::Error> {
        self.pool().err().or_else(|| {
            self.connections.fault.lock().as_ref().map(|fault| anyhow!("{}", fault.cause))
        })
    }

    /// Tries a write after a statement has failed, so that a fault that is over is cleared without
    /// waiting for the next lesson.
    pub async fn try_again(&self) {
        if self.is_open() && self.connections.fault.lock().is_some() {
            let _ = self.probe().await;
        }
    }

    pub(super) async fn probe(&self) -> Result<()> {
        self.set(Counter::Probe, fastrand::i64(..)).await
    }

    /// Waits for a statement, unless the database goes away first.
    pub(super) async fn run_statement<T>(
        &self,
        statement: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T> {
        let mut pool = self.connections.pool.subscribe();
        let away = async { pool.wait_for(Result::is_err).await.ok()?.as_ref().err().cloned() };
        let limit = self.database.timeout(STATEMENT_TIMEOUT);
        // A statement's state is large, and would be part of the task of each of thousands of mailboxes.
        let statement = Box::pin(tokio::time::timeout(limit, statement));
        let outcome = tokio::select! {
            biased;
            outcome = statement => outcome,
            Some(cause) = away => return Err(anyhow::Error::msg(cause)),
        };
        let (is_cut_off, is_stalled, cause) = match outcome {
            Ok(Ok(found)) => return Ok(found),
            Ok(Err(cause)) => {
                (self.database.is_cut_off(&cause), self.database.is_stalled(&cause), cause.into())
            }
            Err(_) => (
                true,
                true,
                anyhow!("a statement has had no answer for {} seconds", limit.as_secs()),
            ),
        };
        let cause = self.database.cannot("use", &cause);
        // New connections mend a broken one, but they do not show that a stall is over.
        if is_stalled || !is_cut_off {
            *self.connections.fault.lock() =
                Some(Fault { cause: cause.to_string(), lasts_until: Instant::now() + FAULT_LASTS });
        }
        if is_cut_off {
            self.connections.pool.send_replace(Err(cause.to_string())).ok();
        }
        Err(cause)
    }

    pub(super) async fn write(&self) -> Result<Write<'_>> {
        let _turn = self.connections.writer.lock().await;
        let transaction =
            self.run_statement(self.pool()?.begin_with(self.database.begin_write())).await?;
        Ok(Write { store: self, transaction, has_blob: false, _turn })
    }

    /// Gives up its leases, and waits for all connections to close.
    pub async fn close(&self) {
        let close = async {
            let _ = self.leave().await;
            if let Ok(pool) = self.connections.pool.send_replace(Err("the store is closed".into()))
            {
                pool.close().await;
            }
            if let Some(monitor) = self.connections.monitor.lock().await.take() {
                let _ = monitor.close().await;
            }
        };
        let _ = tokio::time::timeout(PING_TIMEOUT, close).await;
    }
}
