//! `eval`.

use std::io::{Write, stdout};

use anyhow::{Context, Result};
use serde_json::json;

use super::config::Config;
use super::corpus::Corpus;
use super::eval_args::Args;
use super::{eval_classes, tagging};
use crate::evaluate::{self, Estimate, Measures, Protocol, Sample};
use crate::model::{Kernel, Settings};

pub(super) fn run(args: &Args, config: &Config) -> Result<()> {
    let real = |path: &Option<std::path::PathBuf>| path.as_ref()?.canonicalize().ok();
    anyhow::ensure!(
        real(&args.source.path)
            .is_none_or(|source| ![real(&args.export), real(&args.report)].contains(&Some(source))),
        "that would overwrite what is being measured; name another file"
    );
    let is_plain = args.learner.is_empty() && args.gamma.or(args.offset).is_none();
    if let Some(text) = args.tagging.source(args.source.path.as_deref())? {
        let writes = args.report.is_some() || args.export.is_some();
        return tagging::run(text, args, writes || !is_plain || args.cost.is_some());
    }
    match (args.source.open(config)?, &args.export) {
        (corpus, Some(path)) => {
            eval_classes::export(&corpus.into_dataset(config)?, args.split, path)
        }
        (Corpus::Mail(listing), _) if is_plain && listing.is_spam_and_ham() => {
            run_filter(args, &listing.samples(config)?, config)
        }
        (corpus, _) => eval_classes::run(args, &corpus.into_dataset(config)?, config),
    }
}

fn run_filter(args: &Args, samples: &[Sample], config: &Config) -> Result<()> {
    let (protocol, cost) = (args.protocol(), args.cost.or(config.model.cost));
    let kernels = &Kernel::ALL[..if args.compare { Kernel::ALL.len() } else { 1 }];
    let bar = super::progress::bar("scoring", kernels.len() * protocol.steps(samples.len()));
    let (mut runs, mut measures) = (Vec::new(), Vec::new());
    for &kernel in kernels {
        let outcomes =
            protocol
                .run(samples, &Settings { kernel, cost, ..config.model.clone() }, || bar.inc(1))?;
        measures.push((
            kernel,
            Measures::of(&outcomes)
                .context("the messages that were scored are not of both classes")?,
        ));
        runs.push((kernel, outcomes));
    }
    drop(bar);
    let opening = samples.iter().take_while(|sample| sample.class == samples[0].class).count();
    let alike = samples.iter().filter(|sample| sample.class == samples[0].class).count();
    if matches!(protocol, Protocol::Replay { .. }) && 4 * opening > alike {
        let class = samples[0].class.name();
        eprintln!(
            "mailweir: the oldest {opening} messages are all {class}, so the replay scores them knowing only {class}; \
             for figures that do not depend on the order, add --folds 5"
        );
    }
    // Printing may meet a closed pipe, so it comes last. A report that fails must not cost the figures.
    let written = args.write_report(|title| evaluate::report(title, samples, &runs));
    let printed = if args.json { print_json(protocol, &measures) } else { print_table(&measures) };
    written.and(printed.map_err(Into::into))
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
