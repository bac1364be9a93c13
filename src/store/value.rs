//! Values for SQL statements, and how they are bound to statements and read from rows.

use anyhow::{Context, Result};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AssertSqlSafe, Row, SqlSafeStr};

use super::blob::{self, Blob};
use crate::message::Digest;
use crate::model::Class;

/// SQLite finds a numbered parameter by searching, so very long statements are slower.
const PARAMETERS: usize = 256;

/// What stands for no mailbox in a column of mailbox names. A unique key would not work with NULL.
pub(super) const NO_MAILBOX: &str = "";

/// A value for a statement. A NULL has a type too.
#[derive(Clone)]
pub(super) enum Value<'a> {
    Integer(Option<i64>),
    Float(Option<f64>),
    Text(&'a str),
    Blob(std::borrow::Cow<'a, [u8]>),
    NullText,
    NullBlob,
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Self::Integer(Some(value))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(value: &'a str) -> Self {
        Self::Text(value)
    }
}

impl<'a> From<&'a Digest> for Value<'a> {
    fn from(value: &'a Digest) -> Self {
        Self::Blob(value.0[..].into())
    }
}

impl<'a> Value<'a> {
    /// What a column of mailbox names holds for this mailbox, or for none.
    pub fn mailbox(name: Option<&'a str>) -> Self {
        Self::Text(name.unwrap_or(NO_MAILBOX))
    }

    pub fn encoded(value: &impl Blob) -> Result<Self> {
        Ok(Self::Blob(blob::encode(value)?.into()))
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Integer(_) | Self::Float(_) | Self::NullText | Self::NullBlob => 8,
            Self::Text(text) => text.len(),
            Self::Blob(bytes) => bytes.len(),
        }
    }

    /// How many rows of this many columns one statement takes.
    pub fn rows_at_once(columns: usize) -> usize {
        PARAMETERS / columns
    }
}

/// The value that [`Value::encoded`] put in a column.
pub(super) fn decoded<T: Blob>(row: &AnyRow, column: &str) -> Result<T> {
    blob::decode(row.try_get(column)?).context("the store is damaged")
}

pub(super) fn digest_in(row: &AnyRow, column: &str) -> Result<Digest> {
    Ok(Digest(row.try_get::<&[u8], _>(column)?.try_into().context("the store is damaged")?))
}

pub(super) fn bound<'a, 'q>(
    sql: impl SqlSafeStr,
    values: impl IntoIterator<Item = &'a Value<'a>>,
) -> Query<'q, Any, AnyArguments> {
    values.into_iter().fold(sqlx::query(sql), |query, value| match value {
        Value::Integer(value) => query.bind(*value),
        Value::Float(value) => query.bind(*value),
        // PostgreSQL's text cannot hold a NUL, and mail can.
        Value::Text(value) if value.contains('\0') => query.bind(value.replace('\0', "\u{fffd}")),
        Value::Text(value) => query.bind(*value),
        Value::Blob(value) => query.bind(&**value),
        Value::NullText => query.bind(None::<String>),
        Value::NullBlob => query.bind(None::<Vec<u8>>),
    })
}

/// `$first, $first+1, ...`
fn placeholders(first: usize, count: usize) -> String {
    (first..first + count).map(|number| format!("${number}")).collect::<Vec<_>>().join(",")
}

/// The statements that run `sql` for all of `list`, which stands in for its `..`.
pub(super) fn over_list<'a>(
    sql: &'static str,
    fixed: &'a [Value<'a>],
    list: &'a [Value<'a>],
) -> Vec<Query<'a, Any, AnyArguments>> {
    let statement = |chunk: &'a [Value<'a>]| {
        let sql = sql.replace("..", &placeholders(fixed.len() + 1, chunk.len()));
        bound(AssertSqlSafe(sql), fixed.iter().chain(chunk))
    };
    list.chunks(PARAMETERS).map(statement).collect()
}

/// The statement that runs `sql` with these values, in rows of `columns`, for its `..`.
pub(super) fn insertion<'a, 'q>(
    sql: &str,
    columns: usize,
    values: &'a [Value<'a>],
) -> Query<'q, Any, AnyArguments> {
    let tuple = |row: usize| format!("({})", placeholders(row * columns + 1, columns));
    let tuples: Vec<_> = (0..values.len() / columns).map(tuple).collect();
    bound(AssertSqlSafe(sql.replace("..", &tuples.join(","))), values)
}

/// The column `digest` of each row.
pub(super) fn digests(rows: &[AnyRow]) -> Result<Vec<Digest>> {
    rows.iter().map(|row| digest_in(row, "digest")).collect()
}

/// The class that is stored in a column.
pub(super) fn class_of(row: &AnyRow, column: &str) -> Result<Class> {
    let class = Class::BOTH.get(row.try_get::<i64, _>(column)? as usize);
    class.copied().context("the store is damaged")
}
