//! `train`, `status`, `models`, `undo` and `erase`.

use std::io::{Write, stdout};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, bail, ensure};

use super::config::Config;
use super::session::{IfMissing, Session, unexpected};
use crate::admin::Undoing;
use crate::engine::{RejectScore, Retrained, Sent, Status, Suggestions, UntaughtKind, now};
use crate::lessons::Time;
use crate::message::printable;
use crate::model::Comparison;
use crate::server::{Reply, Request};
use crate::store::ModelEntry;

/// `status` names this many mailboxes and problems; `--json` has them all.
const LISTED: usize = 10;

#[derive(clap::Args)]
pub(super) struct StatusArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct ModelsArgs {
    /// Make this model the live one, and stop retraining until --release
    #[arg(long, value_name = "VERSION")]
    rollback: Option<i64>,
    /// End a rollback, and retrain
    #[arg(long, conflicts_with = "rollback")]
    release: bool,
}

#[derive(clap::Args)]
pub(super) struct UndoArgs {
    /// How far back to go, such as 30m, 6h or 2d
    #[arg(long, default_value = "1d", value_name = "TIME", value_parser = |text: &str| humantime::parse_duration(text).or(Err("write a length of time, such as 30m, 6h or 2d")))]
    since: Duration,
    /// Only in this mailbox
    #[arg(long, value_name = "NAME")]
    mailbox: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct EraseArgs {
    /// The mailboxes, by name or address. Their mail is not touched
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
}

fn ask(doing: &'static str, config: &Config, request: Request) -> Result<Reply> {
    let _spinner = super::progress::spinner(doing);
    Session::open(config, IfMissing::Refuse)?.ask_once(request)
}

pub(super) fn date(time: Time) -> impl std::fmt::Display {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.max(0) as u64))
}

pub(super) fn train(config: &Config) -> Result<()> {
    let line = match ask("retraining", config, Request::Train { only_if_due: false })? {
        Reply::Retrained(Retrained::Swapped(ModelEntry {
            version, lessons: [ham, spam], ..
        })) => {
            format!("model {version} is live, trained on {ham} ham and {spam} spam")
        }
        Reply::Retrained(Retrained::Worse(Comparison {
            lessons,
            live_mistakes,
            candidate_mistakes,
        })) => format!(
            "the live model stays: on the newest {lessons} lessons, the new one alone made {candidate_mistakes} mistakes and it alone {live_mistakes}"
        ),
        Reply::Retrained(Retrained::Held(version)) => {
            bail!("a rollback holds model {version}; end it with `mailweir models --release`")
        }
        Reply::Retrained(Retrained::Superseded) => {
            "another node has changed the model meanwhile, and that stands".into()
        }
        _ => return Err(unexpected()),
    };
    Ok(writeln!(stdout(), "{line}")?)
}

pub(super) fn status(args: &StatusArgs, config: &Config) -> Result<()> {
    let state = config.state();
    let (daemon, status) = if state.exists().is_ok_and(|exists| !exists) {
        (None, Status::untrained())
    } else {
        let session = Session::open(config, IfMissing::Refuse)?;
        let daemon = session.daemon().map(ToString::to_string);
        let Reply::Status(status) = session.ask_once(Request::Status)? else {
            return Err(unexpected());
        };
        (daemon, status)
    };
    let mut out = stdout().lock();
    if args.json {
        let mut json = serde_json::to_value(&status)?;
        (json["daemon"], json["state"]) = (daemon.into(), state.path().to_string_lossy().into());
        json["trained_at"] = status.trained_at.map(|at| date(at).to_string()).into();
        return Ok(writeln!(out, "{json}")?);
    }
    let Status {
        store,
        nodes,
        ready,
        missing,
        model,
        trained_at,
        held,
        components,
        marks,
        ham,
        spam,
        corrections,
        mailboxes,
        scanning,
        dry_run,
        outbound,
        suggestions,
        problems,
        mended,
    } = status;
    let mut row = |name: &str, value: String| writeln!(out, "{name:<10} {}", printable(&value));
    let absence = if state.path().try_exists().is_ok_and(|exists| !exists) {
        ", which does not exist yet"
    } else {
        ""
    };
    row("state", format!("{}{absence}", state.path().display()))?;
    if store.starts_with("postgres") {
        row("store", format!("{store}; running nodes: {nodes}"))?;
    }
    let mode = if dry_run { ", with --dry-run: it moves nothing" } else { "" };
    row(
        "daemon",
        daemon.map_or("not running".into(), |address| format!("running on {address}{mode}")),
    )?;
    row(
        "filter",
        match (ready, ham + spam > 0) {
            (true, _) => "ready",
            (false, true) => "learning; the built-in starter helps out",
            (false, false) => "not trained; it goes by the built-in starter",
        }
        .into(),
    )?;
    missing.into_iter().try_for_each(|lack| row("missing", lack))?;
    row("lessons", format!("{ham} ham, {spam} spam; {corrections} of them corrections"))?;
    let Suggestions { untaught_kinds, reject_score } = suggestions.unwrap_or_default();
    for UntaughtKind { percent, senders } in untaught_kinds {
        let senders = senders.join("; ");
        row(
            "untaught",
            format!("{percent}% of recent mail is of a kind without lessons, from: {senders}"),
        )?;
    }
    if let Some(RejectScore { points, ham, spam_percent }) = reject_score {
        row(
            "suggestion",
            format!(
                "reject_score = {points} would have refused {spam_percent}% of the spam, and none of {ham} wanted messages"
            ),
        )?;
    }
    if let Some(at) = trained_at {
        let hold = if held { "; held by a rollback" } else { "" };
        row("model", format!("{model}, trained {}, {components} components{hold}", date(at)))?;
    }
    marks.into_iter().try_for_each(|mark| row("ignoring", mark))?;
    for Sent { login, messages, spam, .. } in outbound {
        row("outbound", format!("{login}: {messages} messages, {spam} of them spam"))?;
    }
    if !mailboxes.is_empty() {
        let more = if mailboxes.len() > LISTED { ", ..." } else { "" };
        row(
            "mailboxes",
            format!(
                "{}: {}{more}",
                mailboxes.len(),
                mailboxes[..mailboxes.len().min(LISTED)].join(", ")
            ),
        )?;
    }
    if scanning > 0 {
        row("scanning", format!("{scanning} of them have not finished their first scan"))?;
    }
    mended.into_iter().try_for_each(|problem| row("mended", problem))?;
    Ok(problems.into_iter().take(LISTED).try_for_each(|problem| row("problem", problem))?)
}

pub(super) fn models(args: &ModelsArgs, config: &Config) -> Result<()> {
    if let Some(version) = args.rollback {
        ask("rolling back", config, Request::RollBack(version))?;
        return Ok(writeln!(
            stdout(),
            "model {version} is live, and stays until `mailweir models --release`"
        )?);
    }
    if args.release {
        return ask("releasing", config, Request::Release).and_then(|_| train(config));
    }
    let Reply::Models(entries, status) = ask("listing", config, Request::Models)? else {
        return Err(unexpected());
    };
    let mut out = stdout().lock();
    writeln!(
        out,
        "{:>7}  {:<20}  {:>7}  {:>7}  {:>10}",
        "version", "trained", "ham", "spam", "components"
    )?;
    for ModelEntry { version, trained_at, lessons: [ham, spam], components, .. } in entries {
        let note = if version != status.model {
            ""
        } else if status.held {
            "  live, held"
        } else {
            "  live"
        };
        writeln!(
            out,
            "{version:>7}  {}  {ham:>7}  {spam:>7}  {components:>10}{note}",
            date(trained_at)
        )?;
    }
    Ok(())
}

pub(super) fn undo(args: &UndoArgs, config: &Config) -> Result<()> {
    let since = now().saturating_sub_unsigned(args.since.as_secs());
    let request = Request::Undo { mailbox: args.mailbox.clone(), since };
    let Reply::Undone(Undoing { undone, failure }) = ask("moving mail back", config, request)?
    else {
        return Err(unexpected());
    };
    let mut out = stdout().lock();
    for entry in &undone {
        writeln!(out, "{}  {}", printable(&entry.mailbox), printable(&entry.message_id))?;
    }
    writeln!(out, "{} moved back to the Inbox", undone.len())?;
    failure.map_or(Ok(()), |cause| Err(anyhow::Error::msg(cause)))
}

pub(super) fn erase(args: &EraseArgs, config: &Config) -> Result<()> {
    let request = Request::Erase { mailboxes: args.names.clone() };
    let Reply::Erased(counts) = ask("erasing and retraining", config, request)? else {
        return Err(unexpected());
    };
    let mut unknown = Vec::new();
    for (name, lessons) in args.names.iter().zip(counts) {
        match lessons {
            Some(lessons) => {
                writeln!(stdout(), "erased {}, with its {lessons} lessons", printable(name))?
            }
            None => unknown.push(format!("{name:?}")),
        }
    }
    ensure!(
        unknown.is_empty(),
        "nothing is stored for a mailbox {}; `mailweir status` lists the mailboxes",
        unknown.join(" or ")
    );
    Ok(())
}
