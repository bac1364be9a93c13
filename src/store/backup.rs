//! Copies a whole store to a file, and such a file into a store of either kind.
//!
//! A backup is itself an SQLite store, so it is versioned and migrated like any other. It is taken from
//! one snapshot while the store is in use, and loaded in one step that happens whole or not at all.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};

use super::database::file_url;
use super::migrate::{HISTORY, check_format};
use super::value::{Value, insertion};
use super::{Database, FORMAT};

/// Rows are copied this many bytes at a time, at most.
const BATCH_BYTES: usize = 4 << 20;

/// A table, and the name and the declared type of each of its columns.
struct Table {
    name: String,
    columns: Vec<(String, String)>,
}

/// The tables of an SQLite store, each after those that it refers to. Leases belong to running nodes.
async fn tables(file: &mut AnyConnection) -> Result<Vec<Table>> {
    let sql = "SELECT t.name AS owner, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c \
               WHERE t.type = 'table' AND t.name NOT IN ('format', 'nodes', 'leases', $1) \
               AND t.name NOT LIKE 'sqlite%' ORDER BY t.rowid, c.cid";
    let mut tables = Vec::<Table>::new();
    for row in sqlx::query(sql).bind(HISTORY).fetch_all(file).await? {
        let (name, column): (String, String) = (row.try_get("owner")?, row.try_get("name")?);
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        ensure!(
            name.bytes().chain(column.bytes()).all(is_plain),
            "it has a table {name:?}, which is not mailweir's"
        );
        let column = (column, row.try_get("type")?);
        match tables.last_mut().filter(|table| table.name == name) {
            Some(table) => table.columns.push(column),
            None => tables.push(Table { name, columns: vec![column] }),
        }
    }
    Ok(tables)
}

fn values<'a>(table: &Table, row: &'a AnyRow) -> Result<Vec<Value<'a>>> {
    let value = |(column, declared): &(String, String)| {
        let column = column.as_str();
        let value = match declared.as_str() {
            "TEXT" => row.try_get::<Option<&str>, _>(column)?.map_or(Value::NullText, Value::Text),
            "BLOB" => row
                .try_get::<Option<&[u8]>, _>(column)?
                .map_or(Value::NullBlob, |bytes| Value::Blob(bytes.into())),
            "DOUBLE PRECISION" => Value::Float(row.try_get(column)?),
            _ => Value::Integer(row.try_get(column)?),
        };
        Ok(value)
    };
    table.columns.iter().map(value).collect()
}

/// Makes `to`'s tables hold what `from`'s do. `progress` hears how many more rows are done.
async fn copy(
    tables: &[Table],
    from: &mut AnyConnection,
    to: &mut AnyConnection,
    progress: &impl Fn(u64),
) -> Result<()> {
    for Table { name, .. } in tables.iter().rev() {
        sqlx::raw_sql(AssertSqlSafe(format!("DELETE FROM {name}"))).execute(&mut *to).await?;
    }
    for table in tables {
        let columns =
            Vec::from_iter(table.columns.iter().map(|(name, _)| name.as_str())).join(", ");
        let (select, insert) = (
            format!("SELECT {columns} FROM {}", table.name),
            format!("INSERT INTO {} ({columns}) VALUES ..", table.name),
        );
        let mut rows = sqlx::query(AssertSqlSafe(select)).fetch(&mut *from);
        loop {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while batch.len() < Value::rows_at_once(table.columns.len())
                && bytes < BATCH_BYTES
                && let Some(row) = rows.try_next().await?
            {
                bytes += values(table, &row)?.iter().map(Value::size).sum::<usize>();
                batch.push(row);
            }
            if batch.is_empty() {
                break;
            }
            let all = batch.iter().map(|row| values(table, row)).collect::<Result<Vec<_>>>()?;
            insertion(&insert, table.columns.len(), &all.concat()).execute(&mut *to).await?;
            progress(batch.len() as u64);
        }
    }
    Ok(())
}

/// Opens an SQLite store without changing it.
async fn open_to_read(path: &Path) -> Result<AnyConnection> {
    sqlx::any::install_default_drivers();
    let mut file = AnyConnection::connect(&format!("{}?mode=ro", file_url(path)?)).await?;
    let sql = "SELECT name FROM sqlite_schema WHERE name IN ('format', 'readings')";
    let signs = sqlx::raw_sql(sql).fetch_all(&mut file).await?;
    ensure!(signs.len() == 2, "it is not a store or a backup of mailweir's");
    Ok(file)
}

/// Whether a file is a store or a backup, of any version.
pub async fn is_backup(path: &Path) -> bool {
    open_to_read(path).await.is_ok()
}

impl Database {
    /// The mailboxes of which the store keeps anything, whatever its format.
    pub async fn mailbox_names(&self) -> Result<Vec<String>> {
        let sql = "SELECT name FROM mailboxes UNION SELECT mailbox FROM lessons UNION SELECT mailbox FROM kept_verdicts \
                   UNION SELECT mailbox FROM correspondents UNION SELECT mailbox FROM decided";
        let mut connection = self.connect().await?;
        let names = sqlx::query_scalar(sql).fetch_all(&mut connection).await?;
        Ok(connection.close().await.map(|()| names)?)
    }

    /// Copies the store into an empty file. Every page or row is read, so a damaged store is an error.
    pub async fn back_up(&self, target: &Path, progress: impl Fn(u64)) -> Result<()> {
        let back_up = async {
            let mut source = match self {
                Self::File(path) => open_to_read(path).await?,
                Self::Server(..) => self.connect().await?,
            };
            let format = check_format(&mut source).await?;
            if !self.is_shared() {
                let target = std::path::absolute(target)?;
                let target = target.to_str().context("the backup's path is not UTF-8")?;
                sqlx::query("VACUUM INTO $1").bind(target).execute(&mut source).await?;
                return Ok(source.close().await?);
            }
            // The copy has the format of the original, which a backup never upgrades.
            let target = Self::File(target.into());
            target.migrate(format).await?;
            let mut file = target.connect().await?;
            // One file, which can be read from a read-only disk.
            sqlx::raw_sql("PRAGMA journal_mode = MEMORY").execute(&mut file).await?;
            let snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0";
            let (tables, mut source) =
                (tables(&mut file).await?, source.begin_with(snapshot).await?);
            let mut write = file.begin().await?;
            copy(&tables, &mut source, &mut write, &progress).await?;
            write.commit().await?;
            Ok(file.close().await?)
        };
        back_up.await.map_err(|cause| self.cannot("copy", &cause))
    }

    /// Replaces all that a PostgreSQL store holds by what an SQLite store of this version's format does.
    pub async fn load(&self, backup: &Path, progress: impl Fn(u64)) -> Result<()> {
        let load = async {
            self.migrate(FORMAT).await?;
            let (mut file, mut server) = (open_to_read(backup).await?, self.connect().await?);
            check_format(&mut server).await?;
            let mut write = server.begin_with(self.begin_write()).await?;
            let sql = "SET LOCAL idle_in_transaction_session_timeout = 0; DELETE FROM nodes";
            sqlx::raw_sql(sql).execute(&mut *write).await?;
            copy(&tables(&mut file).await?, &mut file, &mut write, &progress).await?;
            Ok(write.commit().await?)
        };
        load.await.map_err(|cause| self.cannot("load", &cause))
    }
}
