//! One self-contained HTML page about a run: no script, and nothing loaded from anywhere.

use anyhow::Result;
use askama::Template;

use super::measures::sorted_points;
use super::{Measures, Outcome, Sample};
use crate::model::{Class, Kernel, SPAM_POINTS};

/// The size of a chart's plotting area.
const WIDTH: f64 = 400.0;
const HEIGHT: f64 = 260.0;
const MISTAKES: usize = 15;
/// A curve has about this many points at most.
const POINTS: usize = 400;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    title: &'a str,
    runs: Vec<(&'static str, Measures)>,
    charts: [Chart; 3],
    mistakes: [(&'static str, Vec<(f64, &'a Sample)>); 2],
}

struct Chart {
    title: &'static str,
    axes: [Axis; 2],
    /// Each curve's name and SVG points.
    curves: Vec<(&'static str, String)>,
    /// Where to draw the threshold of 5.0 points.
    mark: Option<f64>,
}

struct Axis {
    title: &'static str,
    ticks: Vec<f64>,
    is_log: bool,
    length: f64,
}

impl Axis {
    fn percent(title: &'static str, length: f64) -> Self {
        Self { title, ticks: vec![0.01, 0.1, 1.0, 10.0, 100.0], is_log: true, length }
    }

    /// From `low` to at least `high`, in round steps.
    fn linear(title: &'static str, low: f64, high: f64, length: f64) -> Self {
        let mut steps =
            (0..12).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
        let step = steps.find(|step| step * 6.0 >= high - low).unwrap_or(1.0);
        let ticks = (low / step).floor() as i64..=((high / step).ceil() as i64).max(1);
        Self { title, ticks: ticks.map(|tick| tick as f64 * step).collect(), is_log: false, length }
    }

    fn place(&self, value: &f64) -> f64 {
        let scaled = |value: f64| if self.is_log { value.ln() } else { value };
        let (low, high) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        let share = (scaled(value.clamp(low, high)) - scaled(low)) / (scaled(high) - scaled(low));
        (share * self.length * 10.0).round() / 10.0
    }
}

impl Chart {
    fn new(
        title: &'static str,
        axes: [Axis; 2],
        curves: Vec<(&'static str, Vec<(f64, f64)>)>,
    ) -> Self {
        let svg = |points: Vec<(f64, f64)>| {
            let mut placed: Vec<_> =
                points.iter().map(|(x, y)| (axes[0].place(x), HEIGHT - axes[1].place(y))).collect();
            placed.dedup_by(|next, last| (next.0 - last.0).abs() + (next.1 - last.1).abs() < 0.5);
            placed.iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect()
        };
        let curves = curves.into_iter().map(|(name, points)| (name, svg(points))).collect();
        Self { title, axes, curves, mark: None }
    }
}

fn roc(runs: &[(Kernel, Vec<Outcome>)]) -> Chart {
    let curve = |outcomes: &[Outcome]| {
        let [ham, spam] = sorted_points(outcomes);
        let corners = ham.iter().rev().enumerate().flat_map(|(lost, &line)| {
            let missed =
                100.0 * spam.partition_point(|&points| points <= line) as f64 / spam.len() as f64;
            [lost, lost + 1].map(|lost| (100.0 * lost as f64 / ham.len() as f64, missed))
        });
        corners.collect()
    };
    let axes = [Axis::percent("ham lost, %", WIDTH), Axis::percent("spam missed, %", HEIGHT)];
    Chart::new(
        "ROC curve",
        axes,
        runs.iter().map(|(kernel, outcomes)| (kernel.name(), curve(outcomes))).collect(),
    )
}

fn learning_curve(runs: &[(Kernel, Vec<Outcome>)]) -> Chart {
    let curve = |outcomes: &[Outcome]| {
        let ends = (1..=60).map(|step| outcomes.len() * step / 60);
        ends.filter_map(|end| Some((end as f64, Measures::of(&outcomes[..end])?.roca.value)))
            .collect()
    };
    let axes = [
        Axis::linear("messages scored", 0.0, runs[0].1.len() as f64, WIDTH),
        Axis::percent("1-ROCA so far, %", HEIGHT),
    ];
    Chart::new(
        "Learning curve",
        axes,
        runs.iter().map(|(kernel, outcomes)| (kernel.name(), curve(outcomes))).collect(),
    )
}

fn distribution(outcomes: &[Outcome]) -> Chart {
    let classes = sorted_points(outcomes);
    let all = || classes.iter().flatten().copied();
    let (low, high) = (all().fold(0.0, f64::min).floor(), all().fold(SPAM_POINTS, f64::max).ceil());
    let histogram = |points: &Vec<f64>| {
        let bars =
            (0..=((high - low) * 2.0) as usize).take(POINTS).map(|bar| low + bar as f64 / 2.0);
        let below = |edge: f64| {
            100.0 * points.partition_point(|&points| points < edge) as f64 / points.len() as f64
        };
        bars.flat_map(|edge| [edge, edge + 0.5].map(|x| (x, below(edge + 0.5) - below(edge))))
            .collect()
    };
    let axes =
        [Axis::linear("score", low, high, WIDTH), Axis::percent("share of the class, %", HEIGHT)];
    let mark = Some(axes[0].place(&SPAM_POINTS));
    Chart {
        mark,
        ..Chart::new(
            "Scores",
            axes,
            Class::BOTH
                .iter()
                .map(|class| class.name())
                .zip(classes.iter().map(histogram))
                .collect(),
        )
    }
}

/// The page for runs of one or more kernels over these samples. The first run is shown in full.
pub fn report(title: &str, samples: &[Sample], runs: &[(Kernel, Vec<Outcome>)]) -> Result<String> {
    let outcomes = &runs.first().ok_or_else(|| anyhow::anyhow!("there is no run to report"))?.1;
    let worst = |class: Class| {
        let mut wrong: Vec<_> = outcomes
            .iter()
            .filter(|outcome| outcome.class == class && outcome.score.class() != class)
            .collect();
        wrong.sort_by(|a, b| {
            (b.score.points - SPAM_POINTS).abs().total_cmp(&(a.score.points - SPAM_POINTS).abs())
        });
        wrong
            .iter()
            .take(MISTAKES)
            .map(|outcome| (outcome.score.rounded(), &samples[outcome.index]))
            .collect()
    };
    let page = Page {
        title,
        runs: runs
            .iter()
            .filter_map(|(kernel, outcomes)| Some((kernel.name(), Measures::of(outcomes)?)))
            .collect(),
        charts: [roc(runs), learning_curve(runs), distribution(outcomes)],
        mistakes: [
            ("Lost ham, worst first", worst(Class::Ham)),
            ("Missed spam, worst first", worst(Class::Spam)),
        ],
    };
    Ok(page.render()?)
}
