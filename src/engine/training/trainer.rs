//! Replaces the live model: by a retrain, by a rollback, or with the one that another node has stored.
//!
//! All three are methods of [`RetrainGuard`], so only one happens at a time. A candidate is trained from
//! the lessons as they stood at the start. It then catches up with those that came meanwhile, so none is lost.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tracing::{info, warn};

use super::candidate::Candidates;
use super::live_model::{LiveModel, SupportVectors};
use super::model_file::ModelId;
use super::policy::{Assessment, Replacement, assess, is_retrain_due};
use super::stored_lessons::StoredLessons;
use crate::engine::node::clock::now;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::memory::return_now;
use crate::engine::node::metrics::Metrics;
use crate::engine::node::problems::{Part, Problems};
use crate::engine::node::shared::Node;
use crate::engine::settings::current::CurrentSettings;
use crate::model::{Comparison, OnlineModel};
use crate::store::{Counter, Counters, ModelEntry, Store};

use crate::model;

/// How a retrain ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Retrained {
    /// This model is now live.
    Swapped(ModelEntry),
    /// The candidate did worse than the live model, which stays.
    Worse(Comparison),
    /// Nothing was trained, since a rollback to this version has not been released.
    Held(i64),
    /// Another node has stored a model, rolled back or erased meanwhile, so the candidate was dropped.
    Superseded,
}

impl Retrained {
    /// Its name in the metrics.
    fn name(&self) -> &'static str {
        match self {
            Self::Swapped(_) => "swapped",
            Self::Worse(_) => "worse",
            Self::Held(_) => "held",
            Self::Superseded => "superseded",
        }
    }
}

/// Decides which model is live.
pub struct Trainer {
    store: Store,
    metrics: Arc<Metrics>,
    problems: Arc<Problems>,
    settings: CurrentSettings,
    key: HashKey,
    model: Arc<LiveModel>,
    /// The lock behind [`RetrainGuard`]. Only its holder can train a candidate.
    candidates: tokio::sync::Mutex<Candidates>,
    /// The live model holds erased lessons, or stands in for one that is lost.
    must_retrain: AtomicBool,
    /// This node holds the lease on retraining, or is a command, which needs none.
    has_lease: AtomicBool,
}

impl Trainer {
    pub fn new(node: &Node, lessons: &Arc<StoredLessons>, model: &Arc<LiveModel>) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            metrics: Arc::clone(&node.metrics),
            problems: Arc::clone(&node.problems),
            settings: node.settings.clone(),
            key: node.key.clone(),
            model: Arc::clone(model),
            must_retrain: Default::default(),
            candidates: Candidates::new(node, lessons, model).into(),
            has_lease: true.into(),
        })
    }

    /// Waits until no retrain, rollback or erasure is under way.
    pub async fn lock(&self) -> RetrainGuard<'_> {
        RetrainGuard { candidates: self.candidates.lock().await, trainer: self }
    }

    /// The guard, unless one of those is under way.
    pub fn try_lock(&self) -> Option<RetrainGuard<'_>> {
        Some(RetrainGuard { candidates: self.candidates.try_lock().ok()?, trainer: self })
    }

    /// Whether a retrain is due, on whichever node.
    pub fn is_due(&self) -> bool {
        self.must_retrain() || is_retrain_due(&self.model.read(), now())
    }

    /// Whether a retrain is due, and this node is the one to make it.
    pub fn wants_retrain(&self) -> bool {
        self.has_lease() && self.is_due()
    }

    /// Whether the live model has to be replaced, even by a worse one.
    pub fn must_retrain(&self) -> bool {
        self.must_retrain.load(Ordering::Relaxed)
    }

    /// Whether this is the node that retrains.
    pub fn has_lease(&self) -> bool {
        self.has_lease.load(Ordering::Relaxed)
    }

    /// Notes whether this is the node that retrains. Returns whether that has changed.
    pub fn set_lease(&self, has_lease: bool) -> bool {
        self.has_lease.swap(has_lease, Ordering::Relaxed) != has_lease
    }

    /// Lets retraining resume after a rollback.
    pub async fn release(&self) -> Result<()> {
        ensure!(self.store.get(Counter::Held).await? != 0, "no rollback is being held");
        self.store.set(Counter::Held, 0).await
    }

    fn unpack(&self, packed: &[u8]) -> Result<OnlineModel> {
        let settings = self.settings.get().model.clone();
        OnlineModel::from_bytes(&zstd::decode_all(packed)?, settings)
    }

    /// Stores a model, unless another node has stored one, rolled back or erased since `generation` was read.
    async fn store_model(
        &self,
        learner: &OnlineModel,
        comparison: Comparison,
        generation: i64,
    ) -> Result<Option<ModelEntry>> {
        let model::Summary { version, trained_at, lessons, cost, .. } = learner.model.summary;
        let entry = ModelEntry {
            version,
            trained_at,
            lessons,
            components: learner.model.components(),
            cost,
            comparison,
        };
        let packed = block_in_place(|| anyhow::Ok(zstd::bulk::compress(&learner.to_bytes()?, 1)?))?;
        Ok(self.store.put_model(&entry, &packed, generation).await?.then_some(entry))
    }

    /// Has the next retrain made soon, and without comparing it with the live model.
    fn ask_for_retrain(&self) {
        self.must_retrain.store(true, Ordering::Relaxed);
        self.model.changed.notify_one();
    }
}

/// The sole right to replace the live model. An erasure holds it too, so that no retrain reads lessons that are being deleted.
pub struct RetrainGuard<'a> {
    trainer: &'a Trainer,
    candidates: tokio::sync::MutexGuard<'a, Candidates>,
}

impl RetrainGuard<'_> {
    /// Retrains from all lessons, and logs and counts the outcome.
    pub async fn retrain(&mut self) -> Result<Retrained> {
        let started = Instant::now();
        let outcome = self.replace_model().await.context("cannot retrain");
        return_now();
        self.trainer
            .metrics
            .count_retrain(outcome.as_ref().map_or("failed", Retrained::name), started.elapsed());
        self.trainer.problems.note(Part::Retrain, outcome.as_ref().err());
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

    async fn replace_model(&mut self) -> Result<Retrained> {
        let trainer @ Trainer { store, model, .. } = self.trainer;
        let counters = store.counters().await?;
        self.load_live(&counters, Lead::NotAhead).await?;
        let replacement =
            if trainer.must_retrain() { Replacement::Forced } else { Replacement::UnlessWorse };
        if counters[Counter::Held] != 0 && replacement != Replacement::Forced {
            model.lock().await.postpone_retrain();
            return Ok(Retrained::Held(counters[Counter::Live]));
        }
        let candidate = self.candidates.train().await?;
        let comparison = candidate.comparison;
        let Assessment::Accepted(mut learner) = assess(candidate, replacement, now()) else {
            model.lock().await.postpone_retrain();
            return Ok(Retrained::Worse(comparison));
        };
        learner.model.summary.version = store.next_version().await?;
        let revision = learner.model.summary.revision;
        let Some(entry) =
            trainer.store_model(&learner, comparison, counters[Counter::Generation]).await?
        else {
            self.load_live(&store.counters().await?, Lead::NotAhead).await?;
            return Ok(Retrained::Superseded);
        };
        let id =
            ModelId { version: entry.version, taught_from: 0, era: counters[Counter::Erasures] };
        self.go_live(*learner, id, SupportVectors::InMemory).await?;
        trainer.problems.note(Part::State, model.save().await.err().as_ref());
        store.prune_lessons(&trainer.settings.get().store, revision).await?;
        Ok(Retrained::Swapped(entry))
    }

    async fn go_live(
        &mut self,
        learner: OnlineModel,
        id: ModelId,
        support_vectors: SupportVectors,
    ) -> Result<()> {
        self.trainer.model.replace(learner, id, support_vectors).await?;
        self.trainer.must_retrain.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Makes a stored model the live one, and holds it until [`Trainer::release`].
    ///
    /// The lessons given since it was trained are left out, since they may be what went wrong.
    /// Those given from now on are taught to it.
    pub async fn roll_back(&mut self, version: i64) -> Result<()> {
        let trainer @ Trainer { store, model, .. } = self.trainer;
        if let Some(packed) = store.model(version).await? {
            block_in_place(|| trainer.unpack(&packed))
                .with_context(|| format!("cannot use the stored model {version}"))?;
        }
        store.hold_model(version).await?;
        self.load_live(&store.counters().await?, Lead::NotAhead).await?;
        info!(version, "rolled back");
        model.save().await
    }

    /// Loads the model that the store calls live, unless this node has it already.
    pub async fn load_live(&mut self, counters: &Counters, lead: Lead) -> Result<()> {
        let trainer @ Trainer { store, model, .. } = self.trainer;
        let (had, wanted) = (model.id(), ModelId::live(counters));
        if counters[Counter::Erasing] != 0 {
            trainer.ask_for_retrain();
        }
        if had == Some(wanted) && lead == Lead::NotAhead {
            return Ok(());
        }
        let learner = match store.model(wanted.version).await? {
            Some(packed) => block_in_place(|| trainer.unpack(&packed)),
            None if counters[Counter::Generation] == 0 => {
                Ok(OnlineModel::untrained(trainer.key.get(), trainer.settings.get().model.clone()))
            }
            None => Err(anyhow!("it is gone")),
        };
        let cause = match learner {
            Ok(mut learner) => {
                let summary = &mut learner.model.summary;
                summary.revision = summary.revision.max(wanted.taught_from);
                return self.go_live(learner, wanted, SupportVectors::InStore).await;
            }
            Err(cause) => cause,
        };
        // The present model stays until a retrain, which is quicker than teaching it all lessons one by one.
        let mut guard = model.lock().await;
        if had.is_none() || lead == Lead::Ahead {
            guard.set_revision(counters[Counter::Revision]);
        }
        guard.stand_in_for(wanted);
        trainer.ask_for_retrain();
        if let version @ 1.. = wanted.version {
            let cause = anyhow!(
                "cannot use the stored model {version}: {cause:#}; a retrain makes a new one"
            );
            trainer.problems.note(Part::Model, Some(&cause));
        }
        Ok(())
    }
}

/// How the live model's lessons compare with the store's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lead {
    /// The store has all of them.
    NotAhead,
    /// The model holds lessons that the store lacks, as after a failover to a replica that was behind.
    Ahead,
}
