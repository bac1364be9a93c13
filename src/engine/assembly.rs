//! Builds the parts of the engine, and closes them again. It has no logic of its own for mail.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::directory::addresses::Directory;
use super::node::problems::Part;
use super::node::shared::Node;
use super::node::state::StateDir;
use super::pipeline::process::Pipeline;
use super::pipeline::reader::Reader;
use super::pipeline::scorer::Scorer;
use super::reports::intake::ReportsAndTraps;
use super::review::decisions::Decisions;
use super::review::queue::Review;
use super::review::rescoring::Rescoring;
use super::review::suggestions::Suggester;
use super::search::indexer::Indexer;
use super::search::listing::Listings;
use super::search::searcher::Searcher;
use super::settings::current::Settings;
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

/// The parts, by the folder that they are in. Each owns its state.
pub struct Engine {
    pub node: Node,
    pub directory: Arc<Directory>,
    pub verdicts: VerdictParts,
    pub sorters: Arc<Sorters>,
    pub training: TrainingParts,
    pub reports: Arc<ReportsAndTraps>,
    pub pipeline: Arc<Pipeline>,
    pub search: SearchParts,
    pub review: ReviewParts,
    pub upkeep: UpkeepParts,
}

/// The parts that record verdicts.
pub struct VerdictParts {
    pub log: Arc<VerdictLog>,
    pub advice: Arc<AdviceLog>,
    pub(super) overruled: Arc<OverruledVerdicts>,
}

/// The parts that change the model.
pub struct TrainingParts {
    pub(super) model: Arc<LiveModel>,
    pub trainer: Arc<Trainer>,
    pub teacher: Arc<Teacher>,
}

/// The parts that find and list stored mail.
pub struct SearchParts {
    pub listings: Arc<Listings>,
    pub indexer: Arc<Indexer>,
    pub searcher: Arc<Searcher>,
}

/// The parts behind the console's lists and corrections.
pub struct ReviewParts {
    pub verdicts: Arc<Review>,
    pub rescoring: Arc<Rescoring>,
    pub decisions: Arc<Decisions>,
    pub suggester: Arc<Suggester>,
}

/// The parts that work on the engine as a whole.
pub struct UpkeepParts {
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
        let node = Node::new(state, settings, learner.model.summary.key)?;
        if let Some(cause) = failure {
            let cause = anyhow!("{cause:#}; the store has what it takes to rebuild it");
            node.problems.note(Part::Model, Some(&cause));
        }
        let engine = Self::assemble(node, learner, id);
        engine.upkeep.monitor.review_lists(&engine.node.settings.get());
        if engine.upkeep.follower.reach().await.is_err()
            || engine.upkeep.follower.follow().await.is_err()
        {
            engine.directory.load_copy(&engine.node.state);
        } else if engine.training.trainer.must_retrain() && !engine.can_wait_for_retrain() {
            // A failure is noted among the problems.
            let _ = engine.training.trainer.lock().await.retrain().await;
        }
        Ok(Arc::new(engine))
    }

    /// Whether this node can score while the cluster retrains. After an upgrade no node has a model, and
    /// each would have only the starter.
    fn can_wait_for_retrain(&self) -> bool {
        self.node.store.is_shared() && self.training.model.read().model.is_ready()
    }

    fn assemble(node: Node, learner: OnlineModel, id: Option<ModelId>) -> Self {
        let directory = Directory::new(&node.settings, &node.key);
        let lessons = StoredLessons::new(&node, &directory);
        let model = LiveModel::new(&node, &lessons, learner, id);
        let trainer = Trainer::new(&node, &lessons, &model);
        let verdicts = VerdictLog::new(&node, &directory);
        let advice = AdviceLog::new(&node);
        let overruled = OverruledVerdicts::new(&node, &verdicts, &advice);
        let sorters = Sorters::new(&node, &directory);
        let teacher = Teacher::new(&node, &directory, &lessons, &model, &overruled, &sorters);
        let reader = Reader::new(&node.settings, &directory);
        let scorer = Scorer::new(&node, &directory, &model);
        let reports = ReportsAndTraps::new(&node, &directory, &advice, &teacher, &scorer);
        let logs = (&verdicts, &advice);
        let pipeline = Pipeline::new(&node, &reader, &scorer, logs, &sorters, &teacher, &reports);
        let listings = Listings::new(&node);
        let indexer = Indexer::new(&node, &verdicts, &lessons);
        let searcher = Searcher::new(&node, &directory, &indexer, &listings);
        let review = Review::new(&node, &verdicts, &listings, &scorer);
        let rescoring = Rescoring::new(&node, &verdicts, &listings, &scorer);
        let decisions = Decisions::new(&node, &teacher, &listings, &rescoring);
        let suggester = Suggester::new(&node, &listings);
        let follower = Follower::new(&node, &directory, &lessons, &model, &trainer, &sorters);
        let eraser =
            Eraser::new(&node, &directory, &verdicts, &model, &trainer, &indexer, &follower);
        let renamer = Renamer::new(&node, &directory, &verdicts, &model, &teacher, &sorters);
        let monitor = Monitor::new(&node, &lessons, &model, &trainer, &pipeline.outbound);
        Self {
            node,
            directory,
            verdicts: VerdictParts { log: verdicts, advice, overruled },
            sorters,
            training: TrainingParts { model, trainer, teacher },
            reports,
            pipeline,
            search: SearchParts { listings, indexer, searcher },
            review: ReviewParts { verdicts: review, rescoring, decisions, suggester },
            upkeep: UpkeepParts { follower, eraser, renamer, monitor },
        }
    }

    /// Uses other settings from now on. The store stays where it is.
    pub fn configure(&self, mut settings: Settings) {
        settings.rules.keep_entries_of(&self.node.settings.get().rules);
        self.upkeep.monitor.review_lists(&settings);
        self.node.settings.replace(settings);
        self.pipeline.lookups.apply_settings();
        self.training.model.apply_settings();
        self.sorters.recheck_all();
    }

    /// Stores the correspondents, the traffic, the advice, and the mail for report mailboxes and traps that are only in memory.
    pub(super) async fn save_waiting(&self) -> Result<()> {
        self.directory.save(&self.node.store).await?;
        self.verdicts.advice.save().await?;
        self.reports.teach_waiting().await
    }

    /// Writes out what is only in memory, and closes the store.
    pub async fn close(&self) -> Result<()> {
        self.node.problems.note(Part::Search, self.search.indexer.close().err().as_ref());
        if !self.node.store.is_open() {
            return self.upkeep.follower.save_copies().await;
        }
        self.verdicts.log.close().await;
        let saved = self.save_waiting().await.and(self.upkeep.follower.save_copies().await);
        self.node.store.close().await;
        saved.and_then(|()| self.node.state.mark_open(false))
    }
}
