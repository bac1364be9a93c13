//! The numbers that the store keeps by name: counters, and which model is live.

use std::collections::HashMap;
use std::ops::Index;

use anyhow::Result;
use sqlx::Row;

use super::{Store, Write};

/// A number that the store keeps under a name. It is 0 until it is set.
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    /// The seed of the key that tokens are hashed with.
    Seed,
    /// The version of the model that every node should have.
    Live,
    /// After a rollback, the newest change to the lessons that the live model leaves out.
    LiveFrom,
    /// 1 while a rollback holds the live model.
    Held,
    /// 1 while the live model may hold lessons that were erased.
    Erasing,
    /// Rises with every new model, rollback and erasure. A candidate from before one is turned down.
    Generation,
    /// The newest change to the lessons.
    Revision,
    /// The newest change to the correspondents.
    Letters,
    /// Rises when a mailbox is added.
    Mailboxes,
    /// Changes with every erasure, restore and renamed mailbox, after which all that was copied from the store is void.
    Erasures,
    /// Rises when the console asks for moves.
    PendingMoves,
    /// Rises when a lease is given up, lapses or is taken.
    Vacancies,
    /// The highest number given to a lesson, verdict, decision, mailbox or folder.
    LastId,
    /// The highest number given to a model.
    LastVersion,
    /// Written only to see whether writing works.
    Probe,
}

impl Counter {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Seed => "seed",
            Self::Live => "live",
            Self::LiveFrom => "live_from",
            Self::Held => "held",
            Self::Erasing => "erasing",
            Self::Generation => "generation",
            Self::Revision => "revision",
            Self::Letters => "letters",
            Self::Mailboxes => "mailboxes",
            Self::Erasures => "erasures",
            Self::PendingMoves => "errands",
            Self::Vacancies => "vacancies",
            Self::LastId => "last_id",
            Self::LastVersion => "last_version",
            Self::Probe => "probe",
        }
    }
}

/// All of the numbers, as they stood at one instant.
#[derive(Clone, Debug, Default)]
pub struct Counters(HashMap<String, i64>);

impl Index<Counter> for Counters {
    type Output = i64;

    fn index(&self, setting: Counter) -> &i64 {
        self.0.get(setting.name()).unwrap_or(&0)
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

    pub(super) async fn set(&mut self, setting: Counter, value: i64) -> Result<()> {
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.execute(sql, &[setting.name().into(), value.into()]).await.map(drop)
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
    pub async fn get(&self, setting: Counter) -> Result<i64> {
        Ok(self.counters().await?[setting])
    }

    /// Sets a number.
    pub async fn set(&self, setting: Counter, value: i64) -> Result<()> {
        let mut write = self.write().await?;
        write.set(setting, value).await?;
        write.commit().await
    }
}
