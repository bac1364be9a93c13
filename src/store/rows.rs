//! Statements over many rows, since each statement is a round trip.

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AssertSqlSafe, Row, SqlSafeStr};

use super::{Store, Write};
use crate::message::Digest;

/// What has to be escaped in a file's path to make it a URL.
pub(super) const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.');
/// SQLite finds a numbered parameter by searching, so very long statements are slower.
const PARAMETERS: usize = 256;

/// A value for a statement. A NULL has a type too.
#[derive(Clone)]
pub(super) enum Value<'a> {
    Integer(Option<i64>),
    Float(Option<f64>),
    Text(&'a str),
    Blob(std::borrow::Cow<'a, [u8]>),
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

impl Value<'_> {
    pub fn encoded(value: &impl serde::Serialize) -> Result<Self> {
        Ok(Self::Blob(postcard::to_stdvec(value)?.into()))
    }
}

pub(super) fn decoded<T: serde::de::DeserializeOwned>(row: &AnyRow, column: usize) -> Result<T> {
    postcard::from_bytes(row.try_get(column)?).context("the store is damaged")
}

fn bound<'a, 'q>(
    sql: impl SqlSafeStr,
    values: impl IntoIterator<Item = &'a Value<'a>>,
) -> Query<'q, Any, AnyArguments> {
    values.into_iter().fold(sqlx::query(sql), |query, value| match value {
        Value::Integer(value) => query.bind(*value),
        Value::Float(value) => query.bind(*value),
        Value::Text(value) => query.bind(*value),
        Value::Blob(value) => query.bind(&**value),
    })
}

/// `$first, $first+1, ...`
fn placeholders(first: usize, count: usize) -> String {
    (first..first + count).map(|number| format!("${number}")).collect::<Vec<_>>().join(",")
}

/// The statements that run `sql` for all of `list`, which stands in for its `..`.
fn over_list<'a>(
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

impl Store {
    pub(super) async fn select(
        &self,
        sql: &'static str,
        values: &[Value<'_>],
    ) -> Result<Vec<AnyRow>> {
        Ok(bound(sql, values).fetch_all(&self.pool).await?)
    }

    /// Runs a query that has `IN (..)`, after the `fixed` parameters, for all of `list`.
    pub(super) async fn select_in(
        &self,
        sql: &'static str,
        fixed: &[Value<'_>],
        list: &[Value<'_>],
    ) -> Result<Vec<AnyRow>> {
        let mut rows = Vec::new();
        for query in over_list(sql, fixed, list) {
            rows.extend(query.fetch_all(&self.pool).await?);
        }
        Ok(rows)
    }
}

impl Write<'_> {
    pub(super) async fn execute(&mut self, sql: &'static str, values: &[Value<'_>]) -> Result<u64> {
        Ok(bound(sql, values).execute(&mut *self.transaction).await?.rows_affected())
    }

    /// Runs a statement that has `IN (..)`, after the `fixed` parameters, for all of `list`.
    pub(super) async fn execute_in(
        &mut self,
        sql: &'static str,
        fixed: &[Value<'_>],
        list: &[Value<'_>],
    ) -> Result<()> {
        for query in over_list(sql, fixed, list) {
            query.execute(&mut *self.transaction).await?;
        }
        Ok(())
    }

    /// Runs a statement that has `VALUES ..` for all of `rows`.
    pub(super) async fn insert<const N: usize>(
        &mut self,
        sql: &'static str,
        rows: &[[Value<'_>; N]],
    ) -> Result<()> {
        for chunk in rows.chunks(PARAMETERS / N) {
            let tuples: Vec<_> =
                (0..chunk.len()).map(|row| format!("({})", placeholders(row * N + 1, N))).collect();
            let sql = AssertSqlSafe(sql.replace("..", &tuples.join(",")));
            bound(sql, chunk.as_flattened()).execute(&mut *self.transaction).await?;
        }
        Ok(())
    }
}
