//! `learn`.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_bytes::ByteBuf;

use super::config::Config;
use super::inputs::Inputs;
use super::progress;
use super::session::{IfMissing, Session, unexpected};
use crate::engine::Learned;
use crate::model::Class;
use crate::server::{Reply, Request};

/// A request holds no further message once it is this long.
const REQUEST_BYTES: usize = 8 << 20;

/// The model is saved this often, so that after Ctrl-C the next command has little to catch up on.
const SAVE_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    verb: Verb,
    /// The mailbox whose opinion this is, by name or address [default: everyone's]
    #[arg(long, value_name = "NAME")]
    mailbox: Option<String>,
    /// Files, Maildirs, other folders or mboxes [default: standard input]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Verb {
    /// The messages are spam
    #[arg(long)]
    spam: bool,
    /// The messages are wanted
    #[arg(long)]
    ham: bool,
    /// Withdraw the lessons on these messages
    #[arg(long)]
    forget: bool,
}

/// Splits named messages into the names and the messages of requests that are not too long.
pub(super) fn requests(batch: Vec<(String, Vec<u8>)>) -> Vec<(Vec<String>, Vec<ByteBuf>)> {
    let (mut requests, mut size) = (Vec::<(Vec<_>, Vec<_>)>::new(), usize::MAX);
    for (name, bytes) in batch {
        if size.saturating_add(bytes.len()) > REQUEST_BYTES {
            requests.push(Default::default());
            size = 0;
        }
        size += bytes.len();
        if let Some((names, messages)) = requests.last_mut() {
            names.push(name);
            messages.push(Request::carry(bytes));
        }
    }
    requests
}

pub(super) fn run(args: &Args, config: &Config) -> Result<()> {
    let Verb { spam, ham, forget } = args.verb;
    let class = (spam || ham).then_some(if spam { Class::Spam } else { Class::Ham });
    let inputs = match class {
        Some(class) => Inputs::list_as(&args.paths, class, &config.watch.folders),
        None => Inputs::list(&args.paths),
    }?;
    let session =
        Session::open(config, if forget { IfMissing::Refuse } else { IfMissing::Create })?;
    session.warn_if_mistyped(args.mailbox.as_deref());
    let (bar, mut counts) =
        (progress::counter("messages learned"), HashMap::<Learned, usize>::new());
    let mut saved = Instant::now();
    let mut outcome = inputs.read(
        |_, path, bytes| (path, bytes),
        |batch| {
            for (_, messages) in requests(batch) {
                let request = Request::Learn { mailbox: args.mailbox.clone(), class, messages };
                let Reply::Learned(outcomes) = session.ask(request)? else {
                    return Err(unexpected());
                };
                bar.inc(outcomes.len() as u64);
                outcomes.into_iter().for_each(|outcome| *counts.entry(outcome).or_default() += 1);
            }
            if session.daemon().is_none() && saved.elapsed() > SAVE_EVERY {
                session.ask(Request::Save)?;
                saved = Instant::now();
            }
            Ok(())
        },
    );
    if session.daemon().is_none() {
        bar.set_message("retraining; messages learned");
        outcome = session.ask(Request::Train { only_if_due: true }).and(outcome);
    }
    drop(bar);
    let outcome = session.close().and(outcome);
    let count = |outcome: Learned| counts.get(&outcome).copied().unwrap_or(0);
    let unchanged = count(Learned::Unchanged);
    let summary = match class {
        _ if counts.is_empty() => {
            return outcome.and(Err(anyhow::anyhow!("no message was found there")));
        }
        Some(class) => format!(
            "{}: {} new, {} relabelled, {unchanged} known already",
            class.name(),
            count(Learned::New),
            count(Learned::Relabelled)
        ),
        None if unchanged > 0 => format!(
            "{} forgotten; {unchanged} had no lesson{}",
            count(Learned::Forgotten),
            if args.mailbox.is_none() {
                " (one from a mailbox needs --mailbox)"
            } else {
                " in this mailbox"
            }
        ),
        None => format!("{} forgotten", count(Learned::Forgotten)),
    };
    let limit = config.store.lessons_per_class.get() as usize;
    if count(Learned::New) > limit {
        super::log::print_error(&anyhow::anyhow!(
            "only {limit} of them are kept; `lessons_per_class` under [store] sets that"
        ));
    }
    writeln!(std::io::stdout(), "{summary}")?;
    outcome
}
