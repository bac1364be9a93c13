//! `eval` on folders and LIBSVM files, and with learners other than the filter.

use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::config::Config;
use super::eval_args::Args;
use crate::evaluate::Protocol;
use crate::evaluate::classes::{
    self, Algorithm, Choice, Dataset, Figures, PairedTest, Rows, libsvm,
};
use crate::learning::classifier::Method;
use crate::message::printable;

/// How many folds are made where a replay is not possible and nothing else is asked for.
pub(super) const FOLDS: usize = 5;

fn learners(args: &Args, config: &Config) -> Result<Vec<Algorithm>> {
    let sorters = match config.model.sorting.learner {
        Method::Svm => [Algorithm::Svm, Algorithm::Rvm],
        Method::Rvm => [Algorithm::Rvm, Algorithm::Svm],
    };
    let learners = match &args.learner[..] {
        [] => sorters[..1 + usize::from(args.compare)].to_vec(),
        named => named.to_vec(),
    };
    ensure!(
        learners.len() <= 2,
        "name one learner, or two to compare; `mailweir tune` ranks all kernels"
    );
    let has_gamma = |learner: &Algorithm| {
        matches!(learner, Algorithm::Polynomial | Algorithm::Rbf | Algorithm::Sigmoid)
    };
    ensure!(
        (args.gamma.is_none() && args.offset.is_none()) || learners.iter().any(has_gamma),
        "--gamma and --offset need --learner polynomial, rbf or sigmoid"
    );
    Ok(learners)
}

pub(super) fn run(args: &Args, data: &Dataset, config: &Config) -> Result<()> {
    ensure!(
        !args.mistakes_only,
        "--mistakes-only is for the spam filter; the sorter's replay teaches what it did not move right"
    );
    let learners = learners(args, config)?;
    let can_replay = matches!(data.rows, Rows::Mail { .. })
        && learners.iter().all(|learner| learner.method().is_some());
    let protocol = match args.protocol() {
        Protocol::Replay { warm_up: 0, .. } if !can_replay => Protocol::Folds(FOLDS),
        asked => asked,
    };
    let bar = super::progress::bar("sorting", learners.len() * protocol.steps(data.classes.len()));
    let (gamma, offset) = (args.gamma.unwrap_or(data.default_gamma()), args.offset.unwrap_or(0.0));
    let measure = |learner: Algorithm| {
        Choice { learner, cost: args.cost, gamma, offset }.run(
            data,
            protocol,
            &config.model,
            |rows| bar.inc(rows as u64),
        )
    };
    let runs = learners.into_iter().map(measure).collect::<Result<Vec<_>>>()?;
    drop(bar);
    for run in runs.iter().filter(|run| !run.converged) {
        eprintln!(
            "mailweir: {} did not converge; a lower --cost or --gamma will",
            run.learner.name()
        );
    }
    let figures: Vec<_> = runs.iter().map(|run| Figures::of(run, &data.names)).collect();
    let test = runs.get(1).and_then(|second| PairedTest::of(&runs[0], second));
    let written = args.write_report(|title| classes::report(title, &figures, test));
    let printed = if args.json {
        let mut json = json!(figures[0]);
        json["protocol"] = json!(protocol);
        if figures.len() > 1 {
            (json["compared"], json["t_test"]) = (json!(figures[1..]), json!(test));
        }
        writeln!(stdout(), "{json}")
    } else {
        print_table(&figures, test)
    };
    written.and(printed.map_err(Into::into))
}

fn print_table(runs: &[Figures], test: Option<PairedTest>) -> std::io::Result<()> {
    let (mut out, first) = (stdout().lock(), &runs[0]);
    writeln!(
        out,
        "{} sorted into {} classes. Shares are in percent.\n",
        first.messages,
        first.classes.len()
    )?;
    for cells in [first.headings()].into_iter().chain(runs.iter().map(Figures::cells)) {
        write!(out, "{:<10}", cells[0])?;
        cells[1..].iter().try_for_each(|cell| write!(out, "{cell:>13}"))?;
        writeln!(out)?;
    }
    test.map_or(Ok(()), |test| writeln!(out, "\n{test}"))
}

/// Writes the vectors as a LIBSVM file, and says which number each class has there.
pub(super) fn export(data: &Dataset, first: Option<usize>, path: &Path) -> Result<()> {
    let size = data.classes.len();
    anyhow::ensure!(
        first.is_none_or(|first| (1..size).contains(&first)),
        "cannot split {size} messages after {}",
        first.unwrap_or(0)
    );
    // All the time goes into making the text, so until then an earlier file stays whole.
    let mut text = Vec::new();
    libsvm::write(&mut text, data, &data.exported(first))?;
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    for (label, name) in libsvm::labels(data).iter().zip(&data.names) {
        writeln!(stdout(), "{label} {}", printable(name))?;
    }
    Ok(())
}
