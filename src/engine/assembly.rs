//! Builds the parts of the engine, and closes them again. It has no logic of its own for mail.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::directory::addresses::Directory;
use super::node::clock::Clock;
use super::node::events::Events;
use super::node::hash_key::HashKey;
use super::node::metrics::Metrics;
use super::node::problems::{Part, Problems};
use super::node::services::Services;
use super::node::state::StateDir;
use super::pipeline::process::Pipeline;
use super::pipeline::reader::Reader;
use super::pipeline::scorer::Scorer;
use super::review::decisions::Decisions;
use super::review::queue::Review;
use super::review::rescoring::Rescoring;
use super::search::indexer::Indexer;
use super::search::listing::Listings;
use super::search::searcher::Searcher;
use super::settings::current::{CurrentSettings, Settings};
use super::sorting::sorters::Sorters;
use super::training::live_model::LiveModel;
use super::training::model_file::{ModelId, local_model};
use super::training::stored_lessons::StoredLessons;
use super::training::teacher::Teacher;
use super::training::trainer::Trainer;
use super::upkeep::eraser::Eraser;
use super::upkeep::follower::Follower;
use super::upkeep::monitor::Monitor;
use super::upkeep::renamer::Renamer;
use super::verdicts::advice::AdviceLog;
use super::verdicts::log::VerdictLog;
use super::verdicts::overruled::OverruledVerdicts;
use crate::features::Key;
use crate::model::OnlineModel;
use crate::store::Store;

/// The parts, each of which owns its state. A part uses only those listed before it.
pub struct Engine {
    state: StateDir,
    pub store: Store,
    pub metrics: Arc<Metrics>,
    pub problems: Arc<Problems>,
    pub settings: CurrentSettings,
    pub key: HashKey,
    pub events: Events,
    pub clock: Arc<Clock>,
    pub directory: Arc<Directory>,
    pub(super) model: Arc<LiveModel>,
    pub trainer: Arc<Trainer>,
    pub(super) verdicts: Arc<VerdictLog>,
    pub advice: Arc<AdviceLog>,
    pub(super) overruled: Arc<OverruledVerdicts>,
    pub sorters: Arc<Sorters>,
    pub teacher: Arc<Teacher>,
    pub reader: Arc<Reader>,
    pub scorer: Arc<Scorer>,
    pub pipeline: Arc<Pipeline>,
    pub listings: Arc<Listings>,
    pub indexer: Arc<Indexer>,
    pub searcher: Arc<Searcher>,
    pub review: Arc<Review>,
    pub rescoring: Arc<Rescoring>,
    pub decisions: Arc<Decisions>,
    pub follower: Arc<Follower>,
    pub eraser: Arc<Eraser>,
    pub renamer: Arc<Renamer>,
    pub monitor: Arc<Monitor>,
}

impl Engine {
    /// Opens the store and the model in a state folder, which the caller has locked.
    ///
    /// It opens even if the store cannot be reached. Then it scores with the model's file, and all else
    /// fails with the reason until the store is back.
    pub async fn open(state: StateDir, settings: Settings) -> Result<Arc<Self>> {
        let (learner, id, failure) = match local_model(&state, &settings.model) {
            Ok(Some((learner, id))) => (learner, Some(id), None),
            other => (
                OnlineModel::untrained(Key::from_seed(0), settings.model.clone()),
                None,
                other.err(),
            ),
        };
        state.prepare();
        let services = Services::new(state, settings, learner.model.summary.key)?;
        if let Some(cause) = failure {
            let cause = anyhow!("{cause:#}; the store has what it takes to rebuild it");
            services.problems.note(Part::Model, Some(&cause));
        }
        let engine = Self::assemble(services, learner, id);
        if engine.follower.reach().await.is_err() || engine.follower.follow().await.is_err() {
            engine.directory.load_copy(&engine.state);
        } else if engine.trainer.must_retrain() && !engine.store.is_shared() {
            // A failure is noted among the problems.
            let _ = engine.trainer.lock().await.retrain().await;
        }
        Ok(Arc::new(engine))
    }

    fn assemble(services: Services, learner: OnlineModel, id: Option<ModelId>) -> Self {
        let directory = Directory::new(&services.settings, &services.key);
        let lessons = StoredLessons::new(&services, &directory);
        let model = LiveModel::new(&services, &lessons, learner, id);
        let trainer = Trainer::new(&services, &lessons, &model);
        let verdicts = VerdictLog::new(&services);
        let advice = AdviceLog::new(&services);
        let overruled = OverruledVerdicts::new(&services, &verdicts, &advice);
        let sorters = Sorters::new(&services, &directory);
        let teacher = Teacher::new(&services, &directory, &lessons, &model, &overruled, &sorters);
        let reader = Reader::new(&services.settings, &directory);
        let scorer = Scorer::new(&services, &directory, &model);
        let pipeline =
            Pipeline::new(&services, &reader, &scorer, &verdicts, &advice, &sorters, &teacher);
        let listings = Listings::new(&services);
        let indexer = Indexer::new(&services, &verdicts, &lessons);
        let searcher = Searcher::new(&services, &directory, &indexer, &listings);
        let review = Review::new(&services, &verdicts, &listings, &scorer);
        let rescoring = Rescoring::new(&services, &verdicts, &listings, &scorer);
        let decisions = Decisions::new(&services, &teacher, &listings, &rescoring);
        let follower = Follower::new(&services, &directory, &lessons, &model, &trainer, &sorters);
        let eraser =
            Eraser::new(&services, &directory, &verdicts, &model, &trainer, &indexer, &follower);
        let renamer = Renamer::new(&services, &directory, &verdicts, &model, &teacher, &sorters);
        let monitor = Monitor::new(&services, &lessons, &model, &trainer);
        let Services { store, state, metrics, problems, settings, key, events, clock } = services;
        Self {
            state,
            store,
            metrics,
            problems,
            settings,
            key,
            events,
            clock,
            directory,
            model,
            trainer,
            verdicts,
            advice,
            overruled,
            sorters,
            teacher,
            reader,
            scorer,
            pipeline,
            listings,
            indexer,
            searcher,
            review,
            rescoring,
            decisions,
            follower,
            eraser,
            renamer,
            monitor,
        }
    }

    /// Uses other settings from now on. The store stays where it is.
    pub fn configure(&self, settings: Settings) {
        self.settings.replace(settings);
        self.model.apply_settings();
        self.sorters.recheck_all();
    }

    /// Stores the correspondents and the advice that are only in memory.
    pub(super) async fn save_waiting(&self) -> Result<()> {
        self.directory.correspondents.save(&self.store).await?;
        self.advice.save().await
    }

    /// Writes out what is only in memory, and closes the store.
    pub async fn close(&self) -> Result<()> {
        self.problems.note(Part::Search, self.indexer.close().err().as_ref());
        if !self.store.is_open() {
            return self.follower.save_copies().await;
        }
        self.verdicts.close().await;
        let saved = self.save_waiting().await.and(self.follower.save_copies().await);
        self.store.close().await;
        saved.and_then(|()| self.state.mark_open(false))
    }
}
