//! `demo`: the real watcher and engine, on a throwaway Maildir of made-up mail.

use std::fs;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::engine::{Engine, StateDir, now};
use crate::evaluate::invented::{Inventor, Kind};
use crate::features::ParsedMessage;
use crate::mailbox::{Settings, Watcher};

const MAILBOX: &str = "reader";

struct Maildir {
    root: PathBuf,
    inventor: Inventor,
    count: usize,
}

impl Maildir {
    fn put(&mut self, folder: &str, flags: &str, kind: Kind) -> Result<(PathBuf, String)> {
        self.count += 1;
        let (name, message) =
            (format!("{}.{}.demo{flags}", now(), self.count), self.inventor.message(kind));
        let (draft, path) = (self.root.join("tmp").join(&name), self.root.join(folder).join(&name));
        fs::write(&draft, &message)?;
        fs::rename(draft, &path)?;
        Ok((path, message))
    }
}

async fn wait_until(what: &str, is_done: impl AsyncFn() -> bool) -> Result<()> {
    let wait = async {
        while !is_done().await {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(Duration::from_secs(30), wait)
        .await
        .with_context(|| format!("the demo waited in vain until {what}"))
}

pub(super) fn run() -> Result<()> {
    super::log::start(tracing::Level::WARN);
    let folder = tempfile::Builder::new().prefix("mailweir-demo-").tempdir()?;
    // Dropping the runtime ends the watcher. Nothing that it would save or wait for outlasts the folder.
    let runtime = tokio::runtime::Runtime::new()?;
    runtime.block_on(super::progress::interruptible(play(folder.path())))
}

async fn play(folder: &Path) -> Result<()> {
    let mut maildir = Maildir {
        root: folder.join(MAILBOX).join("Maildir"),
        inventor: Inventor::new(1),
        count: 0,
    };
    for subfolder in ["tmp", "new", "cur", ".Junk/tmp", ".Junk/new", ".Junk/cur"] {
        fs::create_dir_all(maildir.root.join(subfolder))?;
    }
    for _ in 0..200 {
        maildir.put("cur", ":2,S", Kind::Letter)?;
        maildir.put(".Junk/cur", ":2,", Kind::Offer)?;
    }
    writeln!(stdout(), "All mail in this demo is made up, and far easier to sort than real mail.")?;
    writeln!(stdout(), "It lies in {}, which is removed at the end.\n", maildir.root.display())?;

    let engine =
        Engine::open(StateDir::new(folder.join("state"), &Default::default()), Default::default())
            .await?;
    let settings = Settings {
        maildirs: vec![maildir.root.to_string_lossy().into_owned()],
        ..Settings::default()
    };
    tokio::spawn(Watcher::start(engine.clone(), settings).await.run(CancellationToken::new()));
    tell(&engine, &mut maildir).await
}

async fn tell(engine: &std::sync::Arc<Engine>, maildir: &mut Maildir) -> Result<()> {
    let out = &mut stdout();
    wait_until("the first scan ended", async || engine.upkeep.monitor.status().await.scanning == 0)
        .await?;
    engine.training.trainer.lock().await.retrain().await?;
    let status = engine.upkeep.monitor.status().await;
    writeln!(
        out,
        "1. The first scan learns from {} read messages in the Inbox and {} in Junk.\n",
        status.ham, status.spam
    )?;

    writeln!(out, "2. New mail arrives.")?;
    deliver(engine, maildir, Kind::Letter).await?;
    deliver(engine, maildir, Kind::Offer).await?;
    let (missed, _) = deliver(engine, maildir, Kind::Campaign).await?;

    writeln!(
        out,
        "\n3. The last one is spam of a new kind. Its reader moves it to Junk, and that is the lesson.\n"
    )?;
    fs::rename(missed, maildir.root.join(".Junk/cur/moved.demo:2,S"))
        .context("the demo's new spam did not stay in the Inbox")?;
    wait_until("the move was learned", async || {
        engine.upkeep.monitor.status().await.corrections > 0
    })
    .await?;

    writeln!(out, "4. More mail arrives.")?;
    deliver(engine, maildir, Kind::Letter).await?;
    let (_, parsed) = deliver(engine, maildir, Kind::Campaign).await?;

    write!(out, "\n5. `mailweir explain` says why the last one is ")?;
    super::check::print_explanation(
        out,
        &engine.pipeline.scorer.explain(&parsed, Some(MAILBOX)),
        4,
    )?;
    Ok(writeln!(
        out,
        "\nTo try it on real mail without moving any: mailweir run --maildir ~/Maildir --dry-run"
    )?)
}

/// Delivers a message, and says where it is once the watcher has dealt with it.
async fn deliver(
    engine: &Engine,
    maildir: &mut Maildir,
    kind: Kind,
) -> Result<(PathBuf, ParsedMessage)> {
    let (path, message) = maildir.put("new", "", kind)?;
    let parsed = engine.pipeline.reader.read_stored(message.as_bytes(), MAILBOX, now());
    let score = engine.pipeline.scorer.score(&parsed, Some(MAILBOX)).score;
    let is_dealt_with = async || {
        let id = engine
            .node
            .store
            .mailbox_list()
            .mailboxes()
            .await
            .ok()
            .and_then(|mailboxes| Some(mailboxes.first()?.id))
            .unwrap_or(0);
        let is_known = engine
            .node
            .store
            .records(id)
            .messages(&[parsed.message.digest()])
            .await
            .is_ok_and(|found| !found.is_empty());
        is_known && !(score.is_spam() && path.exists())
    };
    wait_until("new mail was scored", is_dealt_with).await?;
    let place = if path.exists() { "stays in the Inbox" } else { "is moved to Junk" };
    writeln!(stdout(), "   {:>5.1}  {place:<18}  {}", score.rounded(), parsed.message.subject())?;
    Ok((path, parsed))
}
