//! Says what the engine knows, what it lacks, and what is going wrong.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::engine::node::metrics::Metrics;
use crate::engine::node::problems::{Part, Problem, Problems};
use crate::engine::node::shared::Node;
use crate::engine::node::state::StateDir;
use crate::engine::pipeline::outbound::{Outbound, Sent};
use crate::engine::review::suggestions::Suggestions;
use crate::engine::settings::current::{CurrentSettings, Settings};
use crate::engine::training::live_model::LiveModel;
use crate::engine::training::stored_lessons::StoredLessons;
use crate::engine::training::trainer::Trainer;
use crate::lessons::Time;
use crate::model::{Class, Model};
use crate::store::{Counter, Store};

/// The state of the filter.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    /// Where the store is.
    pub store: String,
    /// How many daemons share it, or 0 if it is not shared.
    pub nodes: u64,
    /// Whether the model knows enough to overrule another filter.
    pub ready: bool,
    /// What it lacks for that.
    pub missing: Vec<String>,
    /// The live model's number, or 0 before the first retrain.
    pub model: i64,
    /// When that was trained.
    pub trained_at: Option<Time>,
    /// Whether a rollback holds it.
    pub held: bool,
    /// How many components its mixture has.
    pub components: usize,
    /// The marks of other filters that it has found on its lessons, and ignores.
    pub marks: Vec<String>,
    /// How many ham lessons are stored.
    pub ham: u64,
    /// How many spam lessons are stored.
    pub spam: u64,
    /// How many of both are corrections.
    pub corrections: u64,
    /// The names of the mailboxes that have been watched.
    pub mailboxes: Vec<String>,
    /// How many of them have not finished their first scan.
    pub scanning: usize,
    /// Whether the daemon only says what it would move.
    pub dry_run: bool,
    /// The logins that have lately sent the most spam through this node, if outbound mail is scored.
    pub outbound: Vec<Sent>,
    /// What its history suggests. Only the `status` command asks for that, since it takes a moment.
    pub suggestions: Option<Suggestions>,
    /// What is going wrong.
    pub problems: Vec<String>,
    /// What went wrong in the last ten minutes, and has been dealt with.
    pub mended: Vec<String>,
}

impl Status {
    /// The status where there is no state yet.
    pub fn untrained() -> Self {
        Self { missing: missing([0; 2]), ..Self::default() }
    }
}

fn missing(lessons: [u32; 2]) -> Vec<String> {
    let lack = |class: Class| {
        let lacking = Model::READY_LESSONS.saturating_sub(lessons[class as usize]);
        let remedy = match class {
            Class::Ham => "read or file wanted mail, or run `mailweir learn --ham`",
            Class::Spam => "move spam to Junk, or run `mailweir learn --spam`",
        };
        (lacking > 0).then(|| format!("{lacking} more {} lessons: {remedy}", class.name()))
    };
    Class::BOTH.into_iter().filter_map(lack).collect()
}

/// Reports on the engine.
pub struct Monitor {
    store: Store,
    state: StateDir,
    metrics: Arc<Metrics>,
    problems: Arc<Problems>,
    settings: CurrentSettings,
    lessons: Arc<StoredLessons>,
    model: Arc<LiveModel>,
    trainer: Arc<Trainer>,
    outbound: Arc<Outbound>,
}

impl Monitor {
    pub fn new(
        node: &Node,
        lessons: &Arc<StoredLessons>,
        model: &Arc<LiveModel>,
        trainer: &Arc<Trainer>,
        outbound: &Arc<Outbound>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            state: node.state.clone(),
            metrics: Arc::clone(&node.metrics),
            problems: Arc::clone(&node.problems),
            settings: node.settings.clone(),
            lessons: Arc::clone(lessons),
            model: Arc::clone(model),
            trainer: Arc::clone(trainer),
            outbound: Arc::clone(outbound),
        })
    }

    /// Notes what is wrong with the store and with the state folder.
    pub fn review_health(&self) {
        self.problems.note(Part::Disk, self.state.check_room().err().as_ref());
        self.problems.note(Part::Store, self.store.trouble().as_ref());
    }

    /// Reads the list files that have changed, and notes what is wrong with them.
    pub fn review_lists(&self, settings: &Settings) {
        let faults: Vec<_> = settings.refresh_lists().iter().map(|it| format!("{it:#}")).collect();
        let cause = (!faults.is_empty()).then(|| anyhow::anyhow!(faults.join("; ")));
        self.problems.note(Part::ListFiles, cause.as_ref());
    }

    /// The state of the filter. While the store is away, the lessons are those that the model holds.
    pub async fn status(&self) -> Status {
        let stored = async {
            let (counts, mailboxes) =
                (self.store.count_lessons().await?, self.store.mailbox_list().mailboxes().await?);
            anyhow::Ok(Status {
                nodes: self.store.mailbox_list().count_nodes().await?,
                held: self.store.get(Counter::Held).await? != 0,
                ham: counts[0].iter().sum(),
                spam: counts[1].iter().sum(),
                corrections: counts[0][1] + counts[1][1],
                scanning: mailboxes.iter().filter(|mailbox| !mailbox.scanned).count(),
                mailboxes: mailboxes.into_iter().map(|mailbox| mailbox.name).collect(),
                ..Status::default()
            })
        };
        let stored = stored.await;
        self.lessons.review_unreadable().await;
        self.review_health();
        let (mended, current) = self.problems.list().into_iter().partition(Problem::is_mended);
        let texts =
            |problems: Vec<Problem>| problems.into_iter().map(|problem| problem.text).collect();
        let model = &self.model.read().model;
        let [ham, spam] = model.summary.lessons.map(u64::from);
        Status {
            store: self.store.database().to_string(),
            ready: model.is_ready(),
            missing: missing(model.summary.lessons),
            model: model.summary.version,
            trained_at: Some(model.summary.trained_at).filter(|&at| at > 0),
            components: model.components(),
            marks: model.summary.marks.clone(),
            dry_run: self.settings.get().dry_run,
            outbound: self.outbound.busiest(),
            problems: texts(current),
            mended: texts(mended),
            ..stored.unwrap_or(Status { ham, spam, ..Status::default() })
        }
    }

    /// All metrics, in Prometheus's text format.
    pub fn render_metrics(&self) -> Result<String> {
        let (metrics, problems) = (&self.metrics, self.problems.list());
        metrics.describe_model(&self.model.read().model);
        for kind in Part::KINDS {
            let count = problems.iter().filter(|problem| problem.part.kind() == kind).count();
            metrics.problems.with_label_values(&[kind]).set(count as i64);
        }
        metrics.lost_ham_budget.set(self.settings.get().model.lost_ham_percent / 100.0);
        metrics.retrain_due.set(self.trainer.is_due().into());
        metrics.trainer.set(self.trainer.has_lease().into());
        metrics.store_up.set(self.store.is_open().into());
        metrics.render()
    }
}
