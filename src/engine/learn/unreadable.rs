//! Turns stored lessons into tokens, and reports those that cannot be read.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use tokio::task::block_in_place;

use crate::engine::{Engine, Part};
use crate::learning::counts::Bags;
use crate::model::LessonId;
use crate::store::{PackedMessage, unreadable_problem};

/// A lesson's tokens, or nothing if it is unreadable.
pub(in crate::engine) type Tokens = Option<Arc<Bags>>;

impl Engine {
    /// The tokens of stored lessons.
    pub(in crate::engine) async fn tokens_of(&self, ids: &[LessonId]) -> Result<Vec<Tokens>> {
        let parsed_messages = self.store.parsed_messages(ids).await?;
        let tokens = block_in_place(|| self.tokenise(ids, &parsed_messages));
        let lacking = ids.iter().zip(&tokens).filter(|(_, tokens)| tokens.is_none());
        self.report_unreadable(lacking.map(|(&id, _)| id).collect()).await;
        Ok(tokens)
    }

    pub(in crate::engine) fn tokenise(
        &self,
        ids: &[LessonId],
        parsed_messages: &HashMap<LessonId, PackedMessage>,
    ) -> Vec<Tokens> {
        let tokens = |id: &LessonId| {
            Some(Arc::new(parsed_messages.get(id)?.unpack().ok()?.tokens(self.key())))
        };
        // A few are done on this thread, and do not wait for a retrain to free one of the training threads.
        ids.par_iter().with_min_len(128).map(tokens).collect()
    }

    /// Notes in the store and among the problems that these lessons are unreadable.
    /// A failure is the store's, which tells of it itself.
    pub(in crate::engine) async fn report_unreadable(&self, ids: Vec<LessonId>) {
        if !ids.is_empty() && self.store.note_unreadable(&ids).await.is_ok() {
            self.review_lessons().await;
        }
    }

    /// Brings the problem of unreadable lessons up to date with the store.
    pub(in crate::engine) async fn review_lessons(&self) {
        if let Ok(unreadable) = self.store.unreadable_lessons().await {
            self.problems.note(Part::Lessons, unreadable_problem(unreadable.len()).as_ref());
        }
    }
}
