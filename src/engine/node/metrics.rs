//! The metrics. No label holds anything from mail or names a mailbox.
//!
//! Every series exists from the start, so that a rate or an alert sees its first event.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use prometheus::core::Collector;
use prometheus::{
    Gauge, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, TextEncoder,
};

use super::entrance::Entrance;
use super::process_metrics::ProcessMetrics;
use crate::engine::rules::verdict::Action;
use crate::lessons::{Label, Source};
use crate::model::{Class, Model, Score};

const SCORES: [f64; 12] = [-8.0, -6.0, -4.0, -2.0, 0.0, 2.0, 4.0, 5.0, 6.0, 8.0, 10.0, 14.0];
const CHECK_SECONDS: [f64; 11] =
    [2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 0.01, 0.05, 0.25, 1.0];
const DELAY_SECONDS: [f64; 5] = [1.0, 10.0, 60.0, 600.0, 3600.0];
const RETRAIN_SECONDS: [f64; 7] = [0.1, 0.5, 2.0, 10.0, 30.0, 120.0, 600.0];
/// The labels of corrections, in the order of the classes.
const DIRECTIONS: [&str; 2] = ["to_ham", "to_spam"];

/// The log belongs to the process, and starts before any engine.
pub static DROPPED_LOG_LINES: LazyLock<IntCounter> = LazyLock::new(|| {
    let help = "Lines of the log that were dropped, because its reader stalled or left.";
    IntCounter::with_opts(options("log_lines_dropped_total", help)).expect("the name is valid")
});

/// The counters and gauges.
pub struct Metrics {
    registry: Registry,
    /// By entrance and class, looked up once.
    verdicts: [[IntCounter; 2]; Entrance::ALL.len()],
    /// By action, looked up once.
    actions: [IntCounter; Action::ALL.len()],
    /// Messages whose lookups were all answered, and the others.
    lookups: [IntCounter; 2],
    listings: IntCounterVec,
    /// Messages from users who have logged in, by `class`.
    pub outbound: IntCounterVec,
    scores: Histogram,
    check_seconds: Histogram,
    lessons: IntCounterVec,
    corrections: IntCounterVec,
    retrains: IntCounterVec,
    retrain_seconds: Histogram,
    model_trained: IntGauge,
    model_lessons: IntGaugeVec,
    model_components: IntGauge,
    model_ready: IntGauge,
    model_version: IntGauge,
    pub model_held: IntGauge,
    pub lost_ham_budget: Gauge,
    pub retrain_due: IntGauge,
    pub trainer: IntGauge,
    pub store_up: IntGauge,
    pub store_bytes: IntGauge,
    pub problems: IntGaugeVec,
    /// Seconds from a message's delivery to a watched mailbox until its verdict.
    pub delay: Histogram,
    /// Messages that we moved, by `to`: `junk`, `folder` or `inbox`.
    pub moves: IntCounterVec,
    /// Watched mailboxes by `state`.
    pub mailboxes: IntGaugeVec,
    /// Messages that scans have listed and not yet read.
    pub backlog: IntGauge,
    /// Times that file events were lost, and every mailbox was looked at again.
    pub overflows: IntCounter,
    /// Verdicts that came too fast to be kept for the console.
    pub unkept_verdicts: IntCounter,
    /// Open connections, by `listener`.
    pub connections: IntGaugeVec,
    /// 1 while a `listener` is full.
    pub saturated: IntGaugeVec,
    /// Connections that were closed to make room, by `listener`.
    pub shed_connections: IntCounterVec,
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("mailweir")
}

impl Metrics {
    pub fn new() -> Result<Self> {
        fn registered<C: Collector + Clone + 'static>(
            registry: &Registry,
            made: prometheus::Result<C>,
        ) -> Result<C> {
            let collector = made?;
            registry.register(Box::new(collector.clone()))?;
            Ok(collector)
        }
        let registry = Registry::new();
        registry.register(Box::new(ProcessMetrics::new()?))?;
        registry.register(Box::new(DROPPED_LOG_LINES.clone()))?;
        let counters = |name, help, labels: &[&str]| {
            registered(&registry, IntCounterVec::new(options(name, help), labels))
        };
        let gauges = |name, help, label| {
            registered(&registry, IntGaugeVec::new(options(name, help), &[label]))
        };
        let gauge = |name, help| registered(&registry, IntGauge::with_opts(options(name, help)));
        let fraction = |name, help| registered(&registry, Gauge::with_opts(options(name, help)));
        let histogram = |name, help, buckets: &[f64]| {
            registered(
                &registry,
                Histogram::with_opts(
                    HistogramOpts::from(options(name, help)).buckets(buckets.into()),
                ),
            )
        };
        gauges("build_info", "Always 1.", "version")?
            .with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1);
        let verdicts = counters("verdicts_total", "Messages scored.", &["entrance", "class"])?;
        let actions =
            counters("actions_total", "What the mail server was told to do.", &["action"])?;
        let lookups = counters("dns_checks_total", "Messages looked up in DNS.", &["outcome"])?;
        let metrics = Self {
            actions: Action::ALL.map(|action| actions.with_label_values(&[action.name()])),
            lookups: ["complete", "partial"].map(|outcome| lookups.with_label_values(&[outcome])),
            listings: counters("dns_listings_total", "Entries found in DNS lists.", &["list"])?,
            outbound: counters(
                "outbound_total",
                "Scored messages from users who logged in.",
                &["class"],
            )?,
            verdicts: Entrance::ALL.map(|entrance| {
                Class::BOTH
                    .map(|class| verdicts.with_label_values(&[entrance.name(), class.name()]))
            }),
            scores: histogram("score_points", "Scores in points; 5 and above is spam.", &SCORES)?,
            check_seconds: histogram(
                "check_duration_seconds",
                "Time to read and score one message.",
                &CHECK_SECONDS,
            )?,
            lessons: counters(
                "lessons_total",
                "Messages that got a label, or the other one.",
                &["class", "source"],
            )?,
            corrections: counters(
                "corrections_total",
                "Verdicts that someone overruled, by moving or teaching the message.",
                &["direction"],
            )?,
            retrains: counters("retrains_total", "Retrains, by how they ended.", &["outcome"])?,
            retrain_seconds: histogram(
                "retrain_duration_seconds",
                "Time that a retrain took.",
                &RETRAIN_SECONDS,
            )?,
            model_trained: gauge(
                "model_trained_timestamp_seconds",
                "When the live model was retrained, or 0 if never.",
            )?,
            model_lessons: gauges("model_lessons", "Lessons that the live model holds.", "class")?,
            model_components: gauge("model_components", "Components of the live model's mixture.")?,
            model_ready: gauge("model_ready", "1 if the model knows enough of both classes.")?,
            model_version: gauge("model_version", "The live model's number.")?,
            model_held: gauge("model_held", "1 while a rollback holds the live model.")?,
            lost_ham_budget: fraction(
                "lost_ham_budget_ratio",
                "The share of ham that may be lost.",
            )?,
            retrain_due: gauge("retrain_due", "1 while a retrain is due or under way.")?,
            trainer: gauge("trainer", "1 on the node that retrains.")?,
            store_up: gauge("store_up", "1 if the store can be reached.")?,
            store_bytes: gauge("store_size_bytes", "The size of the store.")?,
            problems: gauges("problems", "Current problems; the log says what they are.", "part")?,
            delay: histogram(
                "watcher_delay_seconds",
                "Time from delivery to a watched mailbox until the verdict.",
                &DELAY_SECONDS,
            )?,
            moves: counters("moves_total", "Messages that mailweir moved.", &["to"])?,
            mailboxes: gauges("watcher_mailboxes", "Watched mailboxes.", "state")?,
            backlog: gauge(
                "watcher_backlog_messages",
                "Messages that scans have listed and not yet read.",
            )?,
            connections: gauges("listener_connections", "Open connections.", "listener")?,
            saturated: gauges("listener_saturated", "1 while a listener is full.", "listener")?,
            shed_connections: counters(
                "listener_shed_total",
                "Silent connections that were closed to make room.",
                &["listener"],
            )?,
            unkept_verdicts: registered(
                &registry,
                IntCounter::with_opts(options(
                    "verdicts_unkept_total",
                    "Verdicts that came too fast to be kept for the console and search.",
                )),
            )?,
            overflows: registered(
                &registry,
                IntCounter::with_opts(options(
                    "watcher_overflows_total",
                    "Times that file events were lost.",
                )),
            )?,
            registry,
        };
        for (class, source) in
            Class::BOTH.into_iter().flat_map(|class| Source::ALL.map(|source| (class, source)))
        {
            metrics.lessons.with_label_values(&[class.name(), source.name()]);
        }
        let start = |counters: &IntCounterVec, labels: &[&str]| {
            labels.iter().for_each(|label| _ = counters.with_label_values(&[label]))
        };
        start(&metrics.outbound, &Class::BOTH.map(Class::name));
        start(&metrics.corrections, &DIRECTIONS);
        start(&metrics.retrains, &["swapped", "worse", "held", "superseded", "failed"]);
        start(&metrics.moves, &["junk", "folder", "inbox"]);
        for state in ["scanning", "watching", "polling", "standby", "failed"] {
            metrics.mailboxes.with_label_values(&[state]);
        }
        Ok(metrics)
    }

    pub fn count_verdict(&self, entrance: Entrance, score: Score, took: Duration) {
        self.verdicts[entrance as usize][score.class() as usize].inc();
        self.scores.observe(score.points);
        self.check_seconds.observe(took.as_secs_f64());
    }

    pub fn count_action(&self, action: Action) {
        self.actions[action as usize].inc();
    }

    /// Counts a message's lookups, and the lists that had an entry.
    pub fn count_lookups<'a>(&self, is_partial: bool, lists: impl Iterator<Item = &'a str>) {
        self.lookups[usize::from(is_partial)].inc();
        lists.for_each(|list| self.listings.with_label_values(&[list]).inc());
    }

    /// Starts the series of these DNS lists.
    pub fn describe_lists<'a>(&self, lists: impl Iterator<Item = &'a str>) {
        lists.for_each(|list| _ = self.listings.with_label_values(&[list]));
    }

    /// How many messages have been called ham, and how many spam, since the start.
    pub fn verdict_counts(&self) -> [u64; 2] {
        [0, 1].map(|class| self.verdicts.iter().map(|counters| counters[class].get()).sum())
    }

    pub fn count_lesson(&self, label: Label) {
        self.lessons.with_label_values(&[label.class.name(), label.source.name()]).inc();
    }

    pub fn count_correction(&self, to: Class) {
        self.corrections.with_label_values(&[DIRECTIONS[to as usize]]).inc();
    }

    pub fn count_retrain(&self, outcome: &str, took: Duration) {
        self.retrains.with_label_values(&[outcome]).inc();
        if outcome != "held" {
            self.retrain_seconds.observe(took.as_secs_f64());
        }
    }

    pub fn describe_model(&self, model: &Model) {
        let summary = &model.summary;
        self.model_trained.set(summary.trained_at);
        for class in Class::BOTH {
            self.model_lessons
                .with_label_values(&[class.name()])
                .set(summary.lessons[class as usize].into());
        }
        self.model_version.set(summary.version);
        self.model_components.set(model.components() as i64);
        self.model_ready.set(model.is_ready().into());
    }

    pub fn render(&self) -> Result<String> {
        Ok(TextEncoder::new().encode_to_string(&self.registry.gather())?)
    }
}
