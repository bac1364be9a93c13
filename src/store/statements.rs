//! Runs statements. Those for many rows are sent in batches, since each is a round trip.

use anyhow::Result;
use sqlx::any::AnyRow;

use super::Store;
use super::connections::Write;
use super::value::{Value, bound, insertion, over_list};

impl Store {
    /// Runs one statement as a write of its own, and returns how many rows it changed.
    pub(super) async fn execute(&self, sql: &'static str, values: &[Value<'_>]) -> Result<u64> {
        let mut write = self.write().await?;
        let changed = write.execute(sql, values).await?;
        write.commit().await.map(|()| changed)
    }

    pub(super) async fn select(
        &self,
        sql: &'static str,
        values: &[Value<'_>],
    ) -> Result<Vec<AnyRow>> {
        self.run_statement(bound(sql, values).fetch_all(&self.pool()?)).await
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
            rows.extend(self.run_statement(query.fetch_all(&self.pool()?)).await?);
        }
        Ok(rows)
    }
}

impl Write<'_> {
    pub(super) async fn execute(&mut self, sql: &'static str, values: &[Value<'_>]) -> Result<u64> {
        let done =
            self.store.run_statement(bound(sql, values).execute(&mut *self.transaction)).await?;
        Ok(done.rows_affected())
    }

    pub(super) async fn select(
        &mut self,
        sql: &'static str,
        values: &[Value<'_>],
    ) -> Result<Vec<AnyRow>> {
        self.store.run_statement(bound(sql, values).fetch_all(&mut *self.transaction)).await
    }

    /// Runs a statement that has `IN (..)`, after the `fixed` parameters, for all of `list`.
    pub(super) async fn execute_in(
        &mut self,
        sql: &'static str,
        fixed: &[Value<'_>],
        list: &[Value<'_>],
    ) -> Result<()> {
        for query in over_list(sql, fixed, list) {
            self.store.run_statement(query.execute(&mut *self.transaction)).await?;
        }
        Ok(())
    }

    /// Runs a statement that has `VALUES ..` for all of `rows`.
    pub(super) async fn insert<const N: usize>(
        &mut self,
        sql: &'static str,
        rows: &[[Value<'_>; N]],
    ) -> Result<()> {
        self.has_blob |= rows.as_flattened().iter().any(|value| matches!(value, Value::Blob(_)));
        for chunk in rows.chunks(Value::rows_at_once(N)) {
            let query = insertion(sql, N, chunk.as_flattened());
            self.store.run_statement(query.execute(&mut *self.transaction)).await?;
        }
        Ok(())
    }
}
