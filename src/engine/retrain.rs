//! Retrains in the background, and swaps the candidate in unless it is worse.
//!
//! The candidate is built from the lessons as they stood at the start. It catches up with those that
//! came meanwhile, the last few with teaching held, so none is lost in the swap.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::task::block_in_place;
use tracing::{info, warn};

use super::{Engine, Part, now};
use crate::learning::counts::Bags;
use crate::lessons::{DAY, Time};
use crate::model::{Candidate, Class, Comparison, Corpus, Lesson, LessonId};
use crate::store::{Counter, ModelEntry};

/// A model with any change at all is retrained after this long.
const MAX_AGE: Time = DAY;

/// How a retrain ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Retrained {
    /// This model is now live.
    Swapped(ModelEntry),
    /// The candidate did worse than the live model, which stays.
    Worse(Comparison),
    /// A rollback holds this version.
    Held(i64),
    /// Another node has stored a model, rolled back or erased meanwhile, and that stands.
    Superseded,
}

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
    engine: Arc<Engine>,
    runtime: Handle,
    lessons: Vec<Lesson>,
}

impl Corpus for StoredCorpus {
    fn lessons(&self) -> &[Lesson] {
        &self.lessons
    }

    fn tokens(&self, positions: &[usize]) -> Result<Vec<Arc<Bags>>> {
        let mut tokens = Vec::with_capacity(positions.len());
        for page in positions.chunks(1024) {
            let ids: Vec<_> = page.iter().map(|&position| self.lessons[position].id).collect();
            let parsed_messages = self.runtime.block_on(self.engine.store.parsed_messages(&ids))?;
            for found in self.engine.tokenise(&ids, &parsed_messages) {
                tokens.push(found.context(UnreadableLesson)?);
            }
        }
        Ok(tokens)
    }
}

impl Engine {
    /// Whether a retrain is due, and ours to make.
    pub fn wants_retrain(&self) -> bool {
        self.is_trainer.load(Ordering::Relaxed) && self.is_retrain_due()
    }

    /// Whether enough lessons have changed, or enough time has passed, for a retrain.
    pub(super) fn is_retrain_due(&self) -> bool {
        let learner = self.learner.read();
        let trained_at = learner.model.summary.trained_at;
        self.must_retrain.load(Ordering::Relaxed)
            || learner.wants_retrain()
            || (learner.changes() > 0 && trained_at > 0 && now() - trained_at > MAX_AGE)
    }

    /// Retrains from all lessons.
    pub async fn retrain(self: &Arc<Self>) -> Result<Retrained> {
        let _turn = self.retraining.lock().await;
        self.retrain_in_turn().await
    }

    pub(super) async fn retrain_in_turn(self: &Arc<Self>) -> Result<Retrained> {
        let started = Instant::now();
        let outcome = self.replace_model().await.context("cannot retrain");
        super::memory::return_now();
        self.metrics.count_retrain(outcome.as_ref().ok(), started.elapsed());
        self.problems.note(Part::Retrain, outcome.as_ref().err());
        match &outcome {
            Ok(Retrained::Swapped(ModelEntry {
                version,
                lessons: [ham, spam],
                components,
                ..
            })) => {
                info!(
                    version,
                    ham,
                    spam,
                    components,
                    milliseconds = started.elapsed().as_millis() as u64,
                    "retrained"
                );
            }
            Ok(Retrained::Worse(Comparison { lessons, live_mistakes, candidate_mistakes })) => {
                warn!(
                    lessons,
                    live_mistakes,
                    candidate_mistakes,
                    "the retrained model was worse, so the live one stays"
                );
            }
            Ok(Retrained::Held(_) | Retrained::Superseded) | Err(_) => {}
        }
        outcome
    }

    async fn replace_model(self: &Arc<Self>) -> Result<Retrained> {
        let counters = self.store.counters().await?;
        self.follow_model(&counters, false).await?;
        let must = self.must_retrain.load(Ordering::Relaxed);
        if counters[Counter::Held] != 0 && !must {
            self.learner.write().postpone_retrain();
            return Ok(Retrained::Held(counters[Counter::Live]));
        }
        let Candidate { mut learner, comparison } = self.train().await?;
        if comparison.candidate_is_worse() && !must {
            self.learner.write().postpone_retrain();
            return Ok(Retrained::Worse(comparison));
        }
        let summary = &mut learner.model.summary;
        (summary.version, summary.trained_at) = (self.store.next_version().await?, now());
        let revision = summary.revision;
        let Some(entry) =
            self.store_model(&learner, comparison, counters[Counter::Generation]).await?
        else {
            self.follow_model(&self.store.counters().await?, false).await?;
            return Ok(Retrained::Superseded);
        };
        self.go_live(learner, [entry.version, 0, counters[Counter::Erasures]]).await?;
        self.problems.note(Part::State, self.save_model().await.err().as_ref());
        let settings = Arc::clone(&self.settings.read());
        self.store.prune_lessons(&settings.store, revision).await?;
        Ok(Retrained::Swapped(entry))
    }

    /// Builds a candidate on the training threads, which yield to scoring.
    async fn train(self: &Arc<Self>) -> Result<Candidate> {
        // Damage is rare, so all lessons are checked first only once some has been found.
        if self.store.unreadable_lessons().await?.is_empty() {
            match self.train_without(&HashSet::new()).await {
                Err(cause) if cause.is::<UnreadableLesson>() => {}
                outcome => return outcome,
            }
        }
        let unreadable = self.store.check_lessons().await?;
        self.review_lessons().await;
        self.train_without(&unreadable).await
    }

    async fn train_without(self: &Arc<Self>, unreadable: &HashSet<LessonId>) -> Result<Candidate> {
        let (mut lessons, mut revision) = (BTreeMap::new(), 0);
        while let page @ [.., last] = &self.store.lessons_after(revision).await?[..] {
            revision = last.revision;
            lessons.extend(page.iter().map(|stored| {
                (stored.id, self.lesson(stored).map(|lesson| (stored.arrived, lesson)))
            }));
        }
        lessons.retain(|id, _| !unreadable.contains(id));
        let mut lessons: Vec<_> = lessons.into_values().flatten().collect();
        lessons.sort_by_key(|&(arrived, _)| arrived);
        let lessons: Vec<_> = lessons.into_iter().map(|(_, lesson)| lesson).collect();
        let sample = mark_sample(&lessons);
        let live = self.learner.read().model.marks.clone();
        let corpus = StoredCorpus { engine: Arc::clone(self), runtime: Handle::current(), lessons };
        let (key, settings) = (self.key(), self.settings.read().model.clone());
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

/// The lessons, spread evenly over each class, that are read to put the marks of other filters into words.
fn mark_sample(lessons: &[Lesson]) -> Vec<Lesson> {
    const PER_CLASS: usize = 60;
    let of_class = |class: Class| {
        let all = lessons.iter().rev().filter(move |lesson| lesson.class == class);
        all.clone().step_by(all.count().div_ceil(PER_CLASS).max(1))
    };
    Class::BOTH.into_iter().flat_map(of_class).copied().collect()
}
