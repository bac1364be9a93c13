//! `eval`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ArgGroup;
use serde_json::json;

use super::config::Config;
use crate::evaluate::{self, Estimate, Measures, Protocol};
use crate::model::{Kernel, Settings};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("held_out").conflicts_with_all(["warm_up", "mistakes_only"]))]
pub(super) struct Args {
    /// An index of `spam PATH` and `ham PATH` lines in order of arrival, or a Maildir with its Junk
    #[arg(value_name = "INDEX", required_unless_present = "ham", conflicts_with_all = ["ham", "spam"])]
    source: Option<PathBuf>,
    /// Files, folders or mboxes of wanted mail, in place of an index
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "spam")]
    ham: Vec<PathBuf>,
    /// Files, folders or mboxes of spam, in place of an index
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "ham")]
    spam: Vec<PathBuf>,
    /// Train on the first N messages and score the rest, in place of a replay
    #[arg(long, value_name = "N", group = "held_out")]
    split: Option<usize>,
    /// Cross-validate in K folds, in place of a replay
    #[arg(long, value_name = "K", group = "held_out")]
    folds: Option<usize>,
    /// Teach the first N messages without counting them
    #[arg(long, value_name = "N", default_value_t = 0)]
    warm_up: usize,
    /// After the warm-up teach only mistakes, as real users do
    #[arg(long)]
    mistakes_only: bool,
    /// Also run the other kernels on the same tokens: one component, the textbook's, and TF-IDF
    #[arg(long)]
    compare: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write one HTML page with the curves and the worst mistakes
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub(super) fn run(args: &Args, config: &Config) -> Result<()> {
    let samples = super::corpus::load(args.source.as_deref(), [&args.ham, &args.spam], config)?;
    let replay = Protocol::Replay { warm_up: args.warm_up, mistakes_only: args.mistakes_only };
    let protocol =
        args.split.map(Protocol::Split).or(args.folds.map(Protocol::Folds)).unwrap_or(replay);
    let kernels = &Kernel::ALL[..if args.compare { Kernel::ALL.len() } else { 1 }];
    let bar =
        super::learn::progress("scoring", Some(kernels.len() * protocol.steps(samples.len())));
    let (mut runs, mut measures) = (Vec::new(), Vec::new());
    for &kernel in kernels {
        let outcomes =
            protocol.run(&samples, &Settings { kernel, ..config.model.clone() }, || bar.inc(1))?;
        measures.push((
            kernel,
            Measures::of(&outcomes)
                .context("the messages that were scored are not of both classes")?,
        ));
        runs.push((kernel, outcomes));
    }
    drop(bar);
    if args.json { print_json(protocol, &measures) } else { print_table(&measures) }?;
    if let Some(path) = &args.report {
        let title = args
            .source
            .as_ref()
            .map_or("your folders".into(), |source| source.display().to_string());
        std::fs::write(path, evaluate::report(&title, &samples, &runs)?)
            .with_context(|| format!("cannot write the report {}", path.display()))?;
    }
    Ok(())
}

fn print_json(protocol: Protocol, runs: &[(Kernel, Measures)]) -> std::io::Result<()> {
    let object = |(kernel, run): &(Kernel, Measures)| {
        let interval = |figure: Estimate| [figure.low, figure.high];
        json!({
            "kernel": kernel, "messages": run.messages, "spam": run.spam,
            "1-roca": run.roca.value, "1-roca_interval": interval(run.roca),
            "ham_lost": run.ham_lost.value, "ham_lost_interval": interval(run.ham_lost),
            "spam_missed": run.spam_missed.value, "spam_missed_interval": interval(run.spam_missed),
            "precision": run.precision, "recall": run.recall, "micro_f": run.micro_f, "macro_f": run.macro_f,
        })
    };
    let mut json = object(&runs[0]);
    json["protocol"] = json!(protocol);
    if runs.len() > 1 {
        json["compared"] = runs[1..].iter().map(object).collect();
    }
    writeln!(stdout(), "{json}")
}

fn print_table(runs: &[(Kernel, Measures)]) -> std::io::Result<()> {
    let mut out = stdout().lock();
    let Measures { messages, spam, .. } = runs[0].1;
    writeln!(
        out,
        "{messages} messages scored, {spam} of them spam. Figures are in percent, with 95% intervals.\n"
    )?;
    writeln!(
        out,
        "{:<14} {:<24} {:<20} {:<22} {:>9} {:>7}",
        "kernel", "1-ROCA", "ham lost", "spam missed", "precision", "recall"
    )?;
    for (kernel, run) in runs {
        let cell = |Estimate { value, low, high }: Estimate, digits: usize| {
            format!("{value:.digits$} ({low:.digits$}-{high:.digits$})")
        };
        let (roca, lost, missed) =
            (cell(run.roca, 4), cell(run.ham_lost, 2), cell(run.spam_missed, 2));
        writeln!(
            out,
            "{:<14} {roca:<24} {lost:<20} {missed:<22} {:>9.2} {:>7.2}",
            kernel.name(),
            run.precision,
            run.recall
        )?;
    }
    Ok(())
}
