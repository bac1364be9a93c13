//! Trains a candidate for the live model from all stored lessons, on threads that yield to scoring.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::live_model::LiveModel;
use super::stored_lessons::StoredLessons;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::engine::settings::current::CurrentSettings;
use crate::features::Tokens;
use crate::model::{Candidate, Class, Corpus, Lesson, LessonId};
use crate::store::Store;

/// Training met a lesson that cannot be read, and was not known to be so.
#[derive(Debug)]
struct UnreadableLesson;

impl std::fmt::Display for UnreadableLesson {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("a lesson in the store is damaged")
    }
}

/// The stored lessons, read as the trainer asks for them.
struct StoredCorpus {
    store: Store,
    stored: Arc<StoredLessons>,
    runtime: Handle,
    lessons: Vec<Lesson>,
}

impl Corpus for StoredCorpus {
    fn lessons(&self) -> &[Lesson] {
        &self.lessons
    }

    fn tokens(&self, positions: &[usize]) -> Result<Vec<Arc<Tokens>>> {
        let mut tokens = Vec::with_capacity(positions.len());
        for page in positions.chunks(1024) {
            let ids: Vec<_> = page.iter().map(|&position| self.lessons[position].id).collect();
            let parsed_messages = self.runtime.block_on(self.store.parsed_messages(&ids))?;
            for found in self.stored.tokenise(&ids, &parsed_messages) {
                tokens.push(found.context(UnreadableLesson)?);
            }
        }
        Ok(tokens)
    }
}

/// Trains candidates.
pub struct Candidates {
    store: Store,
    settings: CurrentSettings,
    key: HashKey,
    lessons: Arc<StoredLessons>,
    model: Arc<LiveModel>,
}

impl Candidates {
    pub fn new(node: &Node, lessons: &Arc<StoredLessons>, model: &Arc<LiveModel>) -> Self {
        Self {
            store: node.store.clone(),
            settings: node.settings.clone(),
            key: node.key.clone(),
            lessons: Arc::clone(lessons),
            model: Arc::clone(model),
        }
    }

    /// Trains a candidate from the lessons that can be read.
    pub async fn train(&self) -> Result<Candidate> {
        // Damage is rare, so all lessons are checked first only once some has been found.
        if self.store.unreadable_lessons().await?.is_empty() {
            match self.train_without(&HashSet::new()).await {
                Err(cause) if cause.is::<UnreadableLesson>() => {}
                outcome => return outcome,
            }
        }
        let unreadable = self.store.check_lessons().await?;
        self.lessons.review_unreadable().await;
        self.train_without(&unreadable).await
    }

    async fn train_without(&self, unreadable: &HashSet<LessonId>) -> Result<Candidate> {
        let (mut lessons, mut revision) = (BTreeMap::new(), 0);
        while let page @ [.., last] = &self.store.lessons_after(revision).await?[..] {
            revision = last.revision;
            lessons.extend(page.iter().map(|stored| {
                (stored.id, self.lessons.lesson(stored).map(|lesson| (stored.arrived, lesson)))
            }));
        }
        lessons.retain(|id, _| !unreadable.contains(id));
        let mut lessons: Vec<_> = lessons.into_values().flatten().collect();
        lessons.sort_by_key(|&(arrived, _)| arrived);
        let lessons: Vec<_> = lessons.into_iter().map(|(_, lesson)| lesson).collect();
        let sample = mark_sample(&lessons);
        let live = self.model.read().model.marks.clone();
        let corpus = StoredCorpus {
            store: self.store.clone(),
            stored: Arc::clone(&self.lessons),
            runtime: Handle::current(),
            lessons,
        };
        let (key, settings) = (self.key.get(), self.settings.get().model.clone());
        let (sender, receiver) = tokio::sync::oneshot::channel();
        rayon::spawn(move || {
            let train =
                std::panic::AssertUnwindSafe(|| Candidate::train(&corpus, key, &live, &settings));
            let _ = sender.send(std::panic::catch_unwind(train));
        });
        let Ok(candidate) = receiver.await? else {
            bail!("the trainer crashed, which is a bug; the log has its message")
        };
        let mut candidate = candidate?;
        candidate.learner.model.summary.revision = revision;
        let parsed_messages =
            self.store.parsed_messages(&Vec::from_iter(sample.iter().map(|one| one.id))).await?;
        let read = |one: &Lesson| Some((one.class, parsed_messages.get(&one.id)?.unpack().ok()?));
        block_in_place(|| {
            candidate.learner.model.name_marks(&Vec::from_iter(sample.iter().filter_map(read)))
        });
        Ok(candidate)
    }
}

/// An even sample of each class. The model knows the marks of other filters only as hashes, and these
/// lessons' messages are read to find their words for `status`.
fn mark_sample(lessons: &[Lesson]) -> Vec<Lesson> {
    const PER_CLASS: usize = 60;
    let of_class = |class: Class| {
        let all = lessons.iter().rev().filter(move |lesson| lesson.class == class);
        all.clone().step_by(all.count().div_ceil(PER_CLASS).max(1))
    };
    Class::BOTH.into_iter().flat_map(of_class).copied().collect()
}
