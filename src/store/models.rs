//! The latest models, kept for rolling back and for when the local file is lost.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sqlx::Row;

use super::rows::Value;
use super::{Setting, Store};
use crate::lessons::Time;
use crate::model::Comparison;

/// Older models are dropped, except one that a rollback holds.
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

impl Store {
    /// A number for a new model.
    pub async fn next_version(&self) -> Result<i64> {
        let mut write = self.write().await?;
        let version = write.reserve(Setting::LastVersion, 1).await?;
        write.commit().await.map(|()| version)
    }

    /// Stores a model's file, which is compressed with zstd.
    pub async fn put_model(&self, entry: &ModelEntry, packed: &[u8]) -> Result<()> {
        let (mut write, summary) = (self.write().await?, serde_json::to_string(entry)?);
        let row = [entry.version.into(), summary.as_str().into(), Value::Blob(packed.into())];
        write.insert("INSERT INTO models VALUES ..", &[row]).await?;
        let sql = "DELETE FROM models WHERE version NOT IN (SELECT version FROM models ORDER BY version DESC LIMIT $1) \
                   AND version NOT IN (SELECT value FROM settings WHERE name = $2)";
        write.execute(sql, &[KEPT_MODELS.into(), Setting::Held.name().into()]).await?;
        write.set(Setting::Erasing, 0).await?;
        write.commit().await
    }

    /// The stored models, newest first.
    pub async fn models(&self) -> Result<Vec<ModelEntry>> {
        let rows = self.select("SELECT summary FROM models ORDER BY version DESC", &[]).await?;
        rows.iter()
            .map(|row| serde_json::from_str(row.try_get(0)?).context("the store is damaged"))
            .collect()
    }

    /// A model's file, compressed with zstd.
    pub async fn model(&self, version: i64) -> Result<Option<Vec<u8>>> {
        let rows =
            self.select("SELECT model FROM models WHERE version = $1", &[version.into()]).await?;
        Ok(rows.first().map(|row| row.try_get(0)).transpose()?)
    }
}
