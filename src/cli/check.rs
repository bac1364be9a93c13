//! `check` and `explain`.

use std::io::{BufWriter, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_bytes::ByteBuf;

use super::config::Config;
use super::inputs::Inputs;
use super::session::{IfMissing, Session, unexpected};
use crate::engine::{Reader, StandalonePipeline};
use crate::features::{Envelope, Key};
use crate::message::printable;
use crate::model::sorter::{FolderSorter, Suggestion};
use crate::model::{Class, Explanation, OnlineModel, Reason, Score};
use crate::server::{Reply, Request};

/// `explain` shows this many reasons in each direction.
const REASONS: usize = 12;

/// For more files than this, reading the model pays for itself.
const MANY_FILES: usize = 1000;

/// From this many messages at once, a terminal shows a count.
const MANY_LINES: usize = 100;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print a JSON object for each message, with `path`, `score` and `spam`, and a `folder` for ham
    #[arg(long)]
    json: bool,
    /// Score as for this mailbox, with what it alone has taught
    #[arg(long, value_name = "NAME")]
    mailbox: Option<String>,
    /// Files, Maildirs, other folders or mboxes [default: standard input]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct ExplainArgs {
    /// Print every reason, as JSON
    #[arg(long)]
    json: bool,
    /// Score as for this mailbox, with what it alone has taught
    #[arg(long, value_name = "NAME")]
    mailbox: Option<String>,
    /// One message, or - for standard input
    path: PathBuf,
}

#[derive(Serialize)]
struct Line<'a> {
    path: &'a str,
    score: f64,
    spam: bool,
    #[serde(flatten)]
    suggestion: Option<Suggestion>,
}

#[derive(Serialize)]
struct Explained<'a> {
    score: f64,
    spam: bool,
    reasons: &'a [Reason],
    baseline: f64,
    personal: f64,
    #[serde(flatten)]
    suggestion: &'a Option<Suggestion>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    folder_reasons: &'a [String],
}

/// The sorter of the named mailbox, or of the only one. There is none for a user who may not read the state.
fn open_sorter(config: &Config, mailbox: Option<&str>) -> Option<FolderSorter> {
    let state = config.state();
    if mailbox.is_none() && !state.has_sorters() && state.daemon().ok()?.is_none() {
        return None;
    }
    let request = Request::Sorter { mailbox: mailbox.map(Into::into) };
    let session = state.exists().ok()?.then(|| Session::open(config, IfMissing::Refuse))?.ok()?;
    let Reply::Sorter(Some(id)) = session.ask_once(request).ok()? else { return None };
    state.sorter(id)
}

/// What scores messages for a command.
pub(super) enum Scorer {
    /// The model's file, which opens at once and is shared by all threads.
    File(Box<StandalonePipeline>),
    /// The engine: for one mailbox's verdict, or when the file is private, damaged or behind.
    Engine(Session),
}

impl Scorer {
    pub fn open(config: &Config, mailbox: Option<&str>) -> Result<Self> {
        let state = config.state();
        let with = |model| Self::File(Box::new(StandalonePipeline::new(model, config.engine())));
        match state.exists() {
            Ok(false) => {
                return Ok(with(
                    OnlineModel::untrained(Key::from_seed(0), config.model.clone()).model,
                ));
            }
            Ok(true) if mailbox.is_none() && !state.is_model_behind()? => {
                if state.daemon()?.is_some() {
                    // A daemon that cannot answer still has a file, at most a minute old.
                    let _ = Session::open(config, IfMissing::Refuse)
                        .and_then(|session| session.ask_once(Request::Save));
                }
                if let Some(model) = state.mapped_model(&config.model)? {
                    return Ok(with(model));
                }
            }
            Err(cause) if cause.kind() != ErrorKind::PermissionDenied => {
                bail!("cannot use the state folder {}: {cause}", state.path().display())
            }
            _ => {}
        }
        Session::open(config, IfMissing::Refuse)
            .inspect(|session| session.warn_if_mistyped(mailbox))
            .map(Self::Engine)
    }
}

pub(super) fn run(args: &Args, config: &Config) -> Result<()> {
    let (mut inputs, mut out) =
        (Inputs::list(&args.paths)?, BufWriter::new(std::io::stdout().lock()));
    let sorter = args.json.then(|| open_sorter(config, args.mailbox.as_deref())).flatten();

    // On a terminal the lines themselves show the progress.
    let is_silent = !std::io::stdout().is_terminal();
    let mut counter = None;
    let mut print = |scores: Vec<(String, Score, Option<Suggestion>)>| {
        if is_silent && (scores.len() >= MANY_LINES || counter.is_some()) {
            counter
                .get_or_insert_with(|| super::progress::counter("messages scored"))
                .inc(scores.len() as u64);
        }
        for (path, score, suggestion) in scores {
            if args.json {
                let suggestion = suggestion.filter(|_| !score.is_spam());
                let line =
                    Line { path: &path, score: score.points, spam: score.is_spam(), suggestion };
                serde_json::to_writer(&mut out, &line).map_err(std::io::Error::from)?;
                writeln!(out)?;
            } else {
                writeln!(
                    out,
                    "{:<4} {:>5.1}  {}",
                    score.class().name(),
                    score.rounded(),
                    printable(&path)
                )?;
            }
        }
        Ok(out.flush()?)
    };
    match Scorer::open(config, args.mailbox.as_deref())? {
        Scorer::File(mut pipeline) => {
            if inputs.files.len() > MANY_FILES {
                pipeline.model.load();
                inputs.at_once = 4 * MANY_FILES;
            }
            if pipeline.model.summary.lessons == [0; 2] {
                let state = config.state();
                eprintln!(
                    "mailweir: {} has no lessons, so only the built-in starter scores",
                    state.path().display()
                );
            }
            inputs.read(
                |_, path, bytes| {
                    let parsed = pipeline.read(&bytes);
                    let score = pipeline.score(&parsed).score;
                    (path, score, sorter.as_ref().and_then(|sorter| sorter.suggest(&parsed)))
                },
                print,
            )
        }
        Scorer::Engine(session) => {
            let reader = Reader::standalone(config.engine(), Key::from_seed(0));
            let read = |bytes: &[u8]| reader.read(bytes, &Envelope::default());
            let outcome = inputs.read(
                |_, path, bytes| (path, bytes),
                |batch| {
                    for (paths, messages) in super::learn::requests(batch) {
                        let suggest = |bytes: &ByteBuf| sorter.as_ref()?.suggest(&read(bytes));
                        let suggestions: Vec<_> = messages.iter().map(suggest).collect();
                        let request = Request::Score { mailbox: args.mailbox.clone(), messages };
                        let Reply::Scores(scores) = session.ask(request)? else {
                            return Err(unexpected());
                        };
                        let lines = paths.into_iter().zip(scores).zip(suggestions);
                        print(
                            lines.map(|((path, score), folder)| (path, score, folder)).collect(),
                        )?;
                    }
                    Ok(())
                },
            );
            session.close().and(outcome)
        }
    }
}

pub(super) fn explain(args: &ExplainArgs, config: &Config) -> Result<()> {
    let mut message = None;
    Inputs::list(std::slice::from_ref(&args.path))?.read(
        |_, _, bytes| bytes,
        |batch| match batch.into_iter().any(|bytes| message.replace(bytes).is_some()) {
            true => bail!("{} holds several messages, and explain takes one", args.path.display()),
            false => Ok(()),
        },
    )?;
    let Some(message) = message else { bail!("{} holds no message", args.path.display()) };
    let parsed =
        Reader::standalone(config.engine(), Key::from_seed(0)).read(&message, &Envelope::default());
    let explanation = match Scorer::open(config, args.mailbox.as_deref())? {
        Scorer::File(pipeline) => pipeline.explain(&pipeline.read(&message)),
        Scorer::Engine(session) => {
            let request = Request::Explain {
                mailbox: args.mailbox.clone(),
                message: Request::carry(message),
            };
            let Reply::Explained(explanation) = session.ask_once(request)? else {
                return Err(unexpected());
            };
            explanation
        }
    };
    let mut out = std::io::stdout().lock();
    let sorter =
        open_sorter(config, args.mailbox.as_deref()).filter(|_| !explanation.score.is_spam());
    let suggestion = sorter.as_ref().and_then(|sorter| sorter.suggest(&parsed));
    let folder_reasons = &sorter.map(|sorter| sorter.reasons(&parsed)).unwrap_or_default();
    if args.json {
        let Explanation { score, ref reasons, baseline, personal } = explanation;
        let (score, spam, suggestion) = (score.points, score.is_spam(), &suggestion);
        let explained =
            Explained { score, spam, reasons, baseline, personal, suggestion, folder_reasons };
        return Ok(writeln!(out, "{}", serde_json::to_string(&explained)?)?);
    }
    print_explanation(&mut out, &explanation, REASONS)?;
    if let Some(Suggestion { folder, folder_chance, folder_sure, .. }) = suggestion {
        let (percent, sure) =
            (100.0 * folder_chance, if folder_sure { "sure" } else { "not sure" });
        writeln!(out, "\nFolder\n  {} ({sure}, {percent:.0}%)", printable(&folder))?;
        if !folder_reasons.is_empty() {
            writeln!(out, "  because of {}", printable(&folder_reasons.join(", ")))?;
        }
    }
    Ok(())
}

pub(super) fn print_explanation(
    out: &mut impl Write,
    explanation: &Explanation,
    most: usize,
) -> std::io::Result<()> {
    let Explanation { score, personal, .. } = explanation;
    writeln!(
        out,
        "{}, score {:.1} (spam from {:.1})",
        score.class().name(),
        score.rounded(),
        score.required
    )?;
    for (heading, class) in [("Toward spam", Class::Spam), ("Toward ham", Class::Ham)] {
        let reasons = explanation.toward(class, most);
        if !reasons.is_empty() {
            writeln!(out, "\n{heading}")?;
        }
        for Reason { place, text, points } in reasons {
            writeln!(
                out,
                "  {points:+6.2}  {place:<8} {}",
                printable(&text[..text.floor_char_boundary(100)])
            )?;
        }
    }
    writeln!(out, "\nIn all")?;
    for (place, points) in explanation.by_place() {
        writeln!(out, "  {points:+6.2}  {place}")?;
    }
    if *personal != 0.0 {
        writeln!(out, "\n{personal:+.2} of that was taught by this mailbox alone.")?;
    }
    Ok(())
}
