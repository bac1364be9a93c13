//! The options of `eval`, which its three modes share: spam and ham, folders, and labelled text.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ArgGroup;

use super::corpus::Source;
use crate::entities::labelled;
use crate::evaluate::Protocol;
use crate::evaluate::classes::Algorithm;
use crate::model::sorter::Cost;
use crate::text_file::read_start;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("held_out").conflicts_with_all(["warm_up", "mistakes_only"]))]
pub(super) struct Args {
    #[command(flatten)]
    pub source: Source,
    /// Train on the first N messages and score the rest, in place of a replay
    #[arg(long, value_name = "N", group = "held_out")]
    pub split: Option<usize>,
    /// Cross-validate in K folds, in place of a replay
    #[arg(long, value_name = "K", group = "held_out")]
    folds: Option<usize>,
    /// Teach the first N messages without counting them
    #[arg(long, value_name = "N", default_value_t = 0)]
    warm_up: usize,
    /// After the warm-up teach only mistakes, as real users do
    #[arg(long)]
    pub mistakes_only: bool,
    /// On spam and ham, also run one component, the textbook's kernel and TF-IDF; on folders, both SVM and RVM
    #[arg(long, conflicts_with = "learner")]
    pub compare: bool,
    /// What to measure in place of what the daemon serves. Two, as in svm,rvm, are compared by a paired t-test
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    pub learner: Vec<Algorithm>,
    /// An SVM's C [default: the configuration's, or 1]
    #[arg(long, value_name = "C", value_parser = |text: &str| number(text).and_then(Cost::try_from))]
    pub cost: Option<Cost>,
    /// A kernel's γ [default: 1 for mail, and one over the number of features for a LIBSVM file]
    #[arg(long, value_parser = positive)]
    pub gamma: Option<f32>,
    /// What the polynomial and sigmoid kernels add to the product [default: 0]
    #[arg(long, value_parser = number, allow_negative_numbers = true)]
    pub offset: Option<f32>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Write one HTML page with the curves and the worst mistakes, or with the confusion matrix
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Only write the vectors as a LIBSVM file, and print each class's number. With --split, the
    /// weights are fitted to the first N messages and their classes; without, to no classes
    #[arg(long, value_name = "FILE", conflicts_with_all = ["folds", "compare", "learner", "json", "report"])]
    pub export: Option<PathBuf>,
    #[command(flatten)]
    pub tagging: TaggingArgs,
}

fn number(text: &str) -> Result<f32, String> {
    text.parse().ok().filter(|number: &f32| number.is_finite()).ok_or("it is not a number".into())
}

fn positive(text: &str) -> Result<f32, String> {
    Some(number(text)?).filter(|&number| number > 0.0).ok_or("it must be above 0".into())
}

impl Args {
    pub fn protocol(&self) -> Protocol {
        let replay = Protocol::Replay { warm_up: self.warm_up, mistakes_only: self.mistakes_only };
        self.split.map(Protocol::Split).or(self.folds.map(Protocol::Folds)).unwrap_or(replay)
    }

    /// Writes the page that `render` makes from a title, if one was asked for.
    pub fn write_report(&self, render: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        std::fs::write(path, render(&self.source.title())?)
            .with_context(|| format!("cannot write the report {}", path.display()))
    }
}

#[derive(clap::Args)]
#[group(id = "tagging")]
pub(super) struct TaggingArgs {
    /// If INDEX holds `TOKEN<tab>TAG` lines: train both taggers of names on these files, and compare them on it
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "held_out")]
    pub train: Vec<PathBuf>,
    /// Write the better of the two taggers to this file, to be built in
    #[arg(long, hide = true, value_name = "FILE", requires = "train")]
    pub save: Option<PathBuf>,
}

impl TaggingArgs {
    /// The source, if it is labelled text and not mail.
    pub fn source<'a>(&self, source: Option<&'a Path>) -> Result<Option<&'a Path>> {
        // A pipe can be read only once, so it is not looked at.
        let is_labelled = |path: &Path| {
            path.is_file() && read_start(path).is_ok_and(|text| labelled::is_labelled(&text))
        };
        ensure!(
            source.is_some() || self.train.is_empty(),
            "--train needs a file of `TOKEN<tab>TAG` lines to score"
        );
        Ok(source.filter(|path| !self.train.is_empty() || is_labelled(path)))
    }
}
