//! Reads and changes the numbers that the store keeps by name.

use std::collections::HashMap;
use std::ops::Index;

use anyhow::Result;
use sqlx::Row;

use super::connections::Write;
use super::{Counter, Store};

/// All of the numbers, as they stood at one instant.
#[derive(Clone, Debug, Default)]
pub struct Counters(HashMap<String, i64>);

impl Index<Counter> for Counters {
    type Output = i64;

    fn index(&self, counter: Counter) -> &i64 {
        self.0.get(counter.name()).unwrap_or(&0)
    }
}

impl Write<'_> {
    /// Raises a counter by `count`, and returns the first of the new numbers.
    pub(super) async fn reserve(&mut self, counter: Counter, count: usize) -> Result<i64> {
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2) \
                   ON CONFLICT (name) DO UPDATE SET value = settings.value + $2 RETURNING value";
        let rows = self.select(sql, &[counter.name().into(), (count as i64).into()]).await?;
        Ok(rows[0].try_get::<i64, _>("value")? - count as i64 + 1)
    }

    pub(super) async fn current(&mut self, counter: Counter) -> Result<i64> {
        Ok(self.reserve(counter, 0).await? - 1)
    }

    pub(super) async fn set(&mut self, counter: Counter, value: i64) -> Result<()> {
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.execute(sql, &[counter.name().into(), value.into()]).await.map(drop)
    }
}

impl Store {
    /// All of the numbers.
    pub async fn counters(&self) -> Result<Counters> {
        let rows = self.select("SELECT name, value FROM settings", &[]).await?;
        let pairs = rows.iter().map(|row| Ok((row.try_get("name")?, row.try_get("value")?)));
        pairs.collect::<Result<_>>().map(Counters)
    }

    /// One number.
    pub async fn get(&self, counter: Counter) -> Result<i64> {
        Ok(self.counters().await?[counter])
    }

    /// Sets a number.
    pub async fn set(&self, counter: Counter, value: i64) -> Result<()> {
        let mut write = self.write().await?;
        write.set(counter, value).await?;
        write.commit().await
    }
}
