//! Reads the store's lessons in the form that a model learns from, and reports those that cannot be read.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use tokio::task::block_in_place;

use crate::engine::directory::addresses::Directory;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::problems::{Part, Problems};
use crate::engine::node::shared::Node;
use crate::features::{ParsedMessage, Tokens};
use crate::model::{Lesson, LessonId, OnlineModel};
use crate::store::{PackedMessage, Store, StoredLesson, unreadable_problem};

/// A lesson's tokens, or nothing if it is unreadable.
pub type LessonTokens = Option<Arc<Tokens>>;

/// The lessons in the store.
pub struct StoredLessons {
    store: Store,
    problems: Arc<Problems>,
    key: HashKey,
    directory: Arc<Directory>,
}

impl StoredLessons {
    pub fn new(node: &Node, directory: &Arc<Directory>) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            problems: Arc::clone(&node.problems),
            key: node.key.clone(),
            directory: Arc::clone(directory),
        })
    }

    /// The tokens of stored lessons.
    pub async fn tokens_of(&self, ids: &[LessonId]) -> Result<Vec<LessonTokens>> {
        let parsed_messages = self.store.parsed_messages(ids).await?;
        let tokens = block_in_place(|| self.tokenise(ids, &parsed_messages));
        let lacking = ids.iter().zip(&tokens).filter(|(_, tokens)| tokens.is_none());
        self.report_unreadable(lacking.map(|(&id, _)| id).collect()).await;
        Ok(tokens)
    }

    pub fn tokenise(
        &self,
        ids: &[LessonId],
        parsed_messages: &HashMap<LessonId, PackedMessage>,
    ) -> Vec<LessonTokens> {
        let tokens = |id: &LessonId| {
            Some(Arc::new(parsed_messages.get(id)?.unpack().ok()?.tokens(self.key.get())))
        };
        // A few are done on this thread, and do not wait for a retrain to free one of the training threads.
        ids.par_iter().with_min_len(128).map(tokens).collect()
    }

    /// Notes in the store and among the problems that these lessons are unreadable.
    /// If that fails, the store reports its own problem.
    pub async fn report_unreadable(&self, ids: Vec<LessonId>) {
        if !ids.is_empty() && self.store.note_unreadable(&ids).await.is_ok() {
            self.review_unreadable().await;
        }
    }

    /// Brings the problem of unreadable lessons up to date with the store.
    pub async fn review_unreadable(&self) {
        if let Ok(unreadable) = self.store.unreadable_lessons().await {
            self.problems.note(Part::Lessons, unreadable_problem(unreadable.len()).as_ref());
        }
    }

    /// The lesson as the model takes it, unless it was withdrawn or is a report.
    pub fn lesson(&self, stored: &StoredLesson) -> Option<Lesson> {
        let label = stored.taught_label()?;
        Some(Lesson {
            id: stored.id,
            class: label.class,
            weak: label.is_weak(),
            owner: self.directory.mailboxes.owner(stored.mailbox.as_deref()),
            before: stored.before,
        })
    }

    /// Brings a model up to date with one change.
    pub fn apply(&self, learner: &mut OnlineModel, stored: &StoredLesson, tokens: LessonTokens) {
        match (self.lesson(stored), tokens) {
            (Some(lesson), Some(tokens)) => learner.teach(&lesson, tokens),
            // What an unreadable lesson has added to the weights stays there until the next retrain.
            (_, tokens) => {
                let tokens = tokens
                    .unwrap_or_else(|| Arc::new(ParsedMessage::default().tokens(self.key.get())));
                learner.withdraw(
                    stored.id,
                    self.directory.mailboxes.owner(stored.mailbox.as_deref()),
                    &tokens,
                );
            }
        }
        learner.model.summary.revision = stored.revision;
    }

    /// The next page of the changes after a revision.
    pub async fn changes_after(&self, revision: i64) -> Result<Vec<(StoredLesson, LessonTokens)>> {
        let changes = self.store.lessons_after(revision).await?;
        let ids: Vec<_> = changes.iter().map(|lesson| lesson.id).collect();
        Ok(changes.into_iter().zip(self.tokens_of(&ids).await?).collect())
    }

    /// Teaches a model the next page of the changes that it lacks. Returns how many there were.
    pub async fn catch_up(&self, learner: &mut OnlineModel) -> Result<usize> {
        let changes = self.changes_after(learner.model.summary.revision).await?;
        let count = changes.len();
        block_in_place(|| {
            changes.into_iter().for_each(|(change, tokens)| self.apply(learner, &change, tokens))
        });
        Ok(count)
    }
}
