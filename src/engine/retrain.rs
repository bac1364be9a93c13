//! Retrains in the background, and swaps the candidate in unless it is worse.
//!
//! The candidate is built from the lessons as they stood at the start. It catches up with those that
//! came meanwhile, the last few with teaching held, so none is lost in the swap.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::{Engine, Event, now};
use crate::learning::counts::Bags;
use crate::lessons::{DAY, Time};
use crate::model::{Candidate, Comparison, Corpus, Lesson};
use crate::store::{ModelEntry, Setting};

/// A model with any change at all is retrained after this long.
const MAX_AGE: Time = DAY;
/// After a failed retrain, the next waits this long.
const BACK_OFF: Duration = Duration::from_secs(60);
/// The model's file is at most this far behind. A restart catches up from the store in any case.
const SAVE_EVERY: Duration = Duration::from_secs(60);

/// How a retrain ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Retrained {
    /// This model is now live.
    Swapped(ModelEntry),
    /// The candidate did worse than the live model, which stays.
    Worse(Comparison),
    /// A rollback holds this version.
    Held(i64),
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

    fn tokens(&self, range: Range<usize>) -> Result<Vec<Arc<Bags>>> {
        let mut tokens = Vec::with_capacity(range.len());
        for page in self.lessons[range].chunks(1024) {
            let ids: Vec<_> = page.iter().map(|lesson| lesson.id).collect();
            let readings = self.runtime.block_on(self.engine.store.readings(&ids))?;
            tokens.extend(self.engine.tokenise(&ids, &readings));
        }
        Ok(tokens)
    }
}

impl Engine {
    /// Whether enough lessons have changed, or enough time has passed, for a retrain.
    pub fn wants_retrain(&self) -> bool {
        let learner = self.learner.read();
        let trained_at = learner.model.summary.trained_at;
        learner.wants_retrain()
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
        self.problems.note("retrain", outcome.as_ref().err());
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
            Ok(Retrained::Held(_)) | Err(_) => {}
        }
        outcome
    }

    async fn replace_model(self: &Arc<Self>) -> Result<Retrained> {
        if let held @ 1.. = self.store.get(Setting::Held).await? {
            self.learner.write().postpone_retrain();
            return Ok(Retrained::Held(held));
        }
        let is_erasure = self.store.get(Setting::Erasing).await? != 0;
        let Candidate { mut learner, comparison } = self.train().await?;
        if comparison.candidate_is_worse() && !is_erasure {
            self.learner.write().postpone_retrain();
            return Ok(Retrained::Worse(comparison));
        }
        let summary = &mut learner.model.summary;
        (summary.version, summary.trained_at) = (self.store.next_version().await?, now());
        let (revision, lessons) = (summary.revision, summary.lessons);
        let entry = self.store_model(&learner, comparison).await?;
        let is_news = self.learner.read().changes() * 3 > (lessons[0] + lessons[1]) as usize;
        self.swap_in(learner).await?;
        if is_news {
            let _ = self.events.send(Event::Retrained);
        }
        self.save_model().await?;
        let settings = Arc::clone(&self.settings.read());
        let _turn = self.teaching.lock().await;
        self.store.prune_lessons(&settings.store, revision).await?;
        Ok(Retrained::Swapped(entry))
    }

    /// Builds a candidate on the training threads, which yield to scoring.
    async fn train(self: &Arc<Self>) -> Result<Candidate> {
        let (mut lessons, mut revision) = (BTreeMap::new(), 0);
        while let page @ [.., last] = &self.store.lessons_after(revision).await?[..] {
            revision = last.revision;
            lessons.extend(page.iter().map(|stored| {
                (stored.id, self.lesson(stored).map(|lesson| (stored.arrived, lesson)))
            }));
        }
        let mut lessons: Vec<_> = lessons.into_values().flatten().collect();
        lessons.sort_by_key(|&(arrived, _)| arrived);
        let lessons = lessons.into_iter().map(|(_, lesson)| lesson).collect();
        let corpus = StoredCorpus { engine: Arc::clone(self), runtime: Handle::current(), lessons };
        let (key, settings) = (self.key, self.settings.read().model.clone());
        let (sender, receiver) = tokio::sync::oneshot::channel();
        rayon::spawn(move || {
            let train = std::panic::AssertUnwindSafe(|| Candidate::train(&corpus, key, &settings));
            let _ = sender.send(std::panic::catch_unwind(train));
        });
        let Ok(candidate) = receiver.await? else {
            bail!("the trainer crashed, which is a bug; the log has its message")
        };
        let mut candidate = candidate?;
        candidate.learner.model.summary.revision = revision;
        Ok(candidate)
    }

    /// Retrains and saves when it is time, and drops what has expired, until it is stopped.
    pub async fn maintain(self: Arc<Self>, stop: CancellationToken) {
        let work = async { tokio::join!(self.keep_retraining(), self.keep_saving()) };
        stop.run_until_cancelled(work).await;
    }

    async fn keep_retraining(self: &Arc<Self>) {
        loop {
            if !self.wants_retrain() {
                let _ = timeout(Duration::from_secs(600), self.taught.notified()).await;
                continue;
            }
            let started = Instant::now();
            match self.retrain().await {
                // While lessons pour in, a rest keeps long retrains from taking a whole core.
                Ok(_) => sleep(started.elapsed().saturating_sub(Duration::from_secs(1))).await,
                Err(_) => sleep(BACK_OFF).await,
            }
        }
    }

    async fn keep_saving(&self) {
        let (mut saved, mut expired) = (Instant::now(), None::<Instant>);
        loop {
            sleep(Duration::from_secs(1)).await;
            let mut outcome = self.save_transit().await;
            if saved.elapsed() >= SAVE_EVERY {
                saved = Instant::now();
                outcome = outcome.and(self.save_model().await);
            } else if outcome.is_ok() && expired.is_some_and(|at| at.elapsed().as_secs() < 3600) {
                continue;
            } else if outcome.is_ok() {
                expired = Some(Instant::now());
                outcome = self.store.expire(now()).await.and(self.store.prune_verdicts().await);
            }
            self.problems.note("state", outcome.as_ref().err());
        }
    }
}
