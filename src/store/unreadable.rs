//! Lessons whose parsed message is damaged. They stay in the store, but are neither trained on nor counted.

use std::collections::HashSet;

use anyhow::{Result, anyhow};
use sqlx::Row;

use super::Store;
use crate::model::LessonId;

/// Lessons are checked this many at a time.
const PAGE: usize = 1000;

/// What to tell the admin of this many unreadable lessons, if there are any.
pub fn unreadable_problem(count: usize) -> Option<anyhow::Error> {
    (count > 0).then(|| {
        anyhow!(
            "damaged lessons in the store are left out of training: {count}; teach or forget their \
             messages with `mailweir learn`, or load a backup with `mailweir restore --replace`"
        )
    })
}

impl Store {
    async fn lesson_ids(&self, sql: &'static str) -> Result<Vec<LessonId>> {
        self.select(sql, &[]).await?.iter().map(|row| Ok(row.try_get("id")?)).collect()
    }

    /// The lessons that were found to be unreadable, and are not withdrawn.
    pub async fn unreadable_lessons(&self) -> Result<HashSet<LessonId>> {
        let sql = "SELECT id FROM lessons \
                   WHERE id IN (SELECT lesson FROM unreadable_lessons) AND class IS NOT NULL";
        Ok(self.lesson_ids(sql).await?.into_iter().collect())
    }

    /// Notes that these lessons are unreadable.
    pub async fn note_unreadable(&self, ids: &[LessonId]) -> Result<()> {
        let sql = "INSERT INTO unreadable_lessons (lesson) SELECT id FROM lessons WHERE id IN (..) \
                   ON CONFLICT DO NOTHING";
        self.execute_for_lessons(sql, ids).await
    }

    async fn execute_for_lessons(&self, sql: &'static str, ids: &[LessonId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let mut write = self.write().await?;
        write.execute_in(sql, &[], &Vec::from_iter(ids.iter().map(|&id| id.into()))).await?;
        write.commit().await
    }

    /// Reads every lesson, notes which are unreadable and which no longer are, and returns the unreadable ones.
    pub async fn check_lessons(&self) -> Result<HashSet<LessonId>> {
        let noted = self.unreadable_lessons().await?;
        let all = self.lesson_ids("SELECT id FROM lessons WHERE class IS NOT NULL").await?;
        let (mut damaged, mut mended) = (Vec::new(), Vec::new());
        for page in all.chunks(PAGE) {
            let parsed_messages = self.parsed_messages(page).await?;
            for id in page {
                let is_readable =
                    parsed_messages.get(id).is_some_and(|packed| packed.unpack().is_ok());
                match (is_readable, noted.contains(id)) {
                    (false, false) => damaged.push(*id),
                    (true, true) => mended.push(*id),
                    _ => {}
                }
            }
        }
        self.note_unreadable(&damaged).await?;
        let sql = "DELETE FROM unreadable_lessons WHERE lesson IN (..)";
        self.execute_for_lessons(sql, &mended).await?;
        self.unreadable_lessons().await
    }
}
