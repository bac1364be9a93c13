//! The latest models, kept for rolling back and for when the local file is lost.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sqlx::Row;

use super::connections::Write;
use super::value::Value;
use super::{Counter, Store};
use crate::lessons::Time;
use crate::model::Comparison;

/// Older models are dropped.
const KEPT_MODELS: i64 = 5;

/// What a stored model says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelEntry {
    /// Its number.
    pub version: i64,
    /// When it was trained.
    pub trained_at: Time,
    /// How many ham and spam lessons it was trained on.
    pub lessons: [u32; 2],
    /// How many components its mixture has.
    pub components: usize,
    /// The SVM's `C`.
    pub cost: f32,
    /// How it compared with the model before it.
    pub comparison: Comparison,
}

impl Write<'_> {
    /// Tells all nodes which model to have. A rollback gives the newest change that it leaves out.
    pub(super) async fn make_live(&mut self, version: i64, held_from: Option<i64>) -> Result<()> {
        self.set(Counter::Live, version).await?;
        self.set(Counter::LiveFrom, held_from.unwrap_or(0)).await?;
        self.set(Counter::Held, held_from.is_some().into()).await?;
        self.reserve(Counter::Generation, 1).await.map(drop)
    }
}

impl Store {
    /// A number for a new model.
    pub async fn next_version(&self) -> Result<i64> {
        let mut write = self.write().await?;
        let version = write.reserve(Counter::LastVersion, 1).await?;
        write.commit().await.map(|()| version)
    }

    /// Stores a model's file, which is compressed with zstd, and makes it the live one. Returns false,
    /// and stores nothing, if the [`Counter::Generation`] in which its training began has passed.
    pub async fn put_model(
        &self,
        entry: &ModelEntry,
        packed: &[u8],
        generation: i64,
    ) -> Result<bool> {
        let (mut write, summary) = (self.write().await?, serde_json::to_string(entry)?);
        if write.current(Counter::Generation).await? != generation {
            return Ok(false);
        }
        let row = [entry.version.into(), summary.as_str().into(), Value::Blob(packed.into())];
        write.insert("INSERT INTO models (version, summary, model) VALUES ..", &[row]).await?;
        let sql = "DELETE FROM models WHERE version NOT IN (SELECT version FROM models ORDER BY version DESC LIMIT $1)";
        write.execute(sql, &[KEPT_MODELS.into()]).await?;
        write.make_live(entry.version, None).await?;
        write.set(Counter::Erasing, 0).await?;
        write.commit().await.map(|()| true)
    }

    /// Makes a stored model the live one, without the lessons given since it was trained, and holds it.
    pub async fn hold_model(&self, version: i64) -> Result<()> {
        let mut write = self.write().await?;
        let found =
            write.select("SELECT 1 FROM models WHERE version = $1", &[version.into()]).await?;
        anyhow::ensure!(
            !found.is_empty(),
            "there is no model {version}; `mailweir models` lists those that are kept"
        );
        let revision = write.current(Counter::Revision).await?;
        write.make_live(version, Some(revision)).await?;
        write.commit().await
    }

    /// The stored models, newest first.
    pub async fn models(&self) -> Result<Vec<ModelEntry>> {
        let rows = self.select("SELECT summary FROM models ORDER BY version DESC", &[]).await?;
        rows.iter()
            .map(|row| {
                serde_json::from_str(row.try_get("summary")?).context("the store is damaged")
            })
            .collect()
    }

    /// A model's file, compressed with zstd.
    pub async fn model(&self, version: i64) -> Result<Option<Vec<u8>>> {
        let rows =
            self.select("SELECT model FROM models WHERE version = $1", &[version.into()]).await?;
        Ok(rows.first().map(|row| row.try_get("model")).transpose()?)
    }
}
