//! Says what the engine knows, what it lacks, and what is going wrong.

use std::collections::BTreeMap;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::{Engine, now};
use crate::lessons::Time;
use crate::model::{Class, Model};
use crate::store::Setting;

/// What is going wrong now, by part. Each trouble is logged when it starts and when it ends.
#[derive(Default)]
pub(super) struct Problems(Mutex<BTreeMap<String, String>>);

impl Problems {
    pub fn note(&self, part: &str, problem: Option<&anyhow::Error>) {
        let mut problems = self.0.lock();
        match problem.map(|problem| crate::message::printable(&format!("{problem:#}"))) {
            Some(problem) if problems.get(part) != Some(&problem) => {
                warn!("{problem}");
                problems.insert(part.to_owned(), problem);
            }
            None if problems.remove(part).is_some() => info!(part, "working again"),
            _ => {}
        }
    }
}

/// The state of the filter.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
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
    /// What is going wrong.
    pub problems: Vec<String>,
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

impl Engine {
    /// Notes that a part has a problem, or no longer has.
    pub fn note_problem(&self, part: &str, problem: Option<&anyhow::Error>) {
        self.problems.note(part, problem);
    }

    /// Notes that a part no longer exists.
    pub fn forget_problem(&self, part: &str) {
        self.problems.0.lock().remove(part);
    }

    /// The parts that have a problem.
    pub fn troubled_parts(&self) -> Vec<String> {
        self.problems.0.lock().keys().cloned().collect()
    }

    /// The state of the filter.
    pub async fn status(&self) -> Result<Status> {
        let (counts, mailboxes) =
            (self.store.count_lessons().await?, self.store.mailboxes().await?);
        let held = self.store.get(Setting::Held).await? != 0;
        let model = &self.learner.read().model;
        Ok(Status {
            ready: model.is_ready(),
            missing: missing(model.summary.lessons),
            model: model.summary.version,
            trained_at: Some(model.summary.trained_at).filter(|&at| at > 0),
            held,
            components: model.components(),
            ham: counts[0].iter().sum(),
            spam: counts[1].iter().sum(),
            corrections: counts[0][1] + counts[1][1],
            scanning: mailboxes.iter().filter(|mailbox| !mailbox.scanned).count(),
            mailboxes: mailboxes.into_iter().map(|mailbox| mailbox.name).collect(),
            problems: self.problems.0.lock().values().cloned().collect(),
        })
    }

    /// All metrics, in Prometheus's text format.
    pub fn render_metrics(&self) -> Result<String> {
        self.metrics.describe_model(&self.learner.read().model, now());
        self.metrics.problems.set(self.problems.0.lock().len() as i64);
        self.metrics.render()
    }
}
