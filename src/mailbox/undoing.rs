//! Takes back our own moves, in Maildirs and IMAP accounts alike.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::maildir::{self, Maildir, MaildirBackend};
use super::renames::{find_renames, has_vanished};
use super::services::Services;
use super::tracker::Tracker;
use super::{Settings, Undone, imap};
use crate::engine::Engine;
use crate::lessons::Time;
use crate::store::{Mailbox, MailboxId, Move};

/// The moves made since a time, in one mailbox or in all, by mailbox.
pub async fn moves_to_undo(
    engine: &Arc<Engine>,
    mailbox: Option<&str>,
    since: Time,
) -> Result<Vec<(Mailbox, Vec<Move>)>> {
    let list = Services::new(engine).list;
    let mut moves: BTreeMap<MailboxId, Vec<Move>> = BTreeMap::new();
    for (id, made) in list.moves(since).await? {
        moves.entry(id).or_default().push(made);
    }
    let mut mailboxes = list.mailboxes().await?;
    mailboxes.retain(|stored| mailbox.is_none_or(|name| stored.name == name));
    if let Some(name) = mailbox.filter(|_| mailboxes.is_empty()) {
        bail!("no mailbox is named {name:?}; `mailweir status` lists the mailboxes");
    }
    Ok(mailboxes
        .into_iter()
        .filter_map(|stored| moves.remove(&stored.id).map(|made| (stored, made)))
        .collect())
}

/// Takes back moves. No task may be watching their mailboxes.
///
/// A mailbox in which that fails does not stop the others; the first failure is returned beside them.
pub async fn undo(
    engine: &Arc<Engine>,
    settings: Arc<Settings>,
    moves: Vec<(Mailbox, Vec<Move>)>,
) -> (Vec<Undone>, Option<anyhow::Error>) {
    let services = &Services::new(engine);
    let (mut undone, mut failure, mut backends) = (Vec::new(), None, Vec::new());
    for (stored, moves) in moves {
        let stored = match follow_rename(services, &settings, &stored).await {
            Ok(moved) => moved.unwrap_or(stored),
            Err(cause) => {
                failure.get_or_insert(cause);
                continue;
            }
        };
        let tracker = Tracker::new(services, Arc::clone(&settings), stored);
        match undo_in(tracker, moves, &mut backends).await {
            Ok(more) => undone.extend(more),
            Err(cause) => _ = failure.get_or_insert(cause),
        }
    }
    for mut backend in backends {
        backend.settle().await;
    }
    (undone, failure)
}

/// The mailbox under its new name, if it was moved while no daemon was running.
async fn follow_rename(
    services: &Services,
    settings: &Settings,
    stored: &Mailbox,
) -> Result<Option<Mailbox>> {
    if !has_vanished(stored) {
        return Ok(None);
    }
    let found = maildir::find(&settings.maildirs).maildirs;
    let renames = find_renames(services, &Vec::from_iter(&found), |_| false).await?;
    let Some(rename) =
        renames.iter().find(|rename| rename.mailbox.id == stored.id && rename.copy.is_none())
    else {
        return Ok(None);
    };
    rename.apply(services).await?;
    Ok(services.list.mailboxes().await?.into_iter().find(|mailbox| mailbox.id == stored.id))
}

/// A Maildir's backend is left in `backends`, so that the wait for Dovecot to notice the moves is made only once.
async fn undo_in(
    mut tracker: Tracker,
    moves: Vec<Move>,
    backends: &mut Vec<MaildirBackend>,
) -> Result<Vec<Undone>> {
    let location = tracker.mailbox.location.clone();
    let Some(path) = location.maildir() else {
        let account = tracker.settings.imap.iter().find(|account| account.location() == location);
        let account = account
            .with_context(|| format!("the account {location} is not in the configuration"))?;
        let backend = imap::ImapBackend::open(account)
            .await
            .with_context(|| format!("cannot reach {location}"))?;
        tracker.take_over().await?;
        let mut worker = imap::Worker::new(tracker, backend);
        worker.find_folders().await?;
        return worker.tracker.undo(&mut worker.backend, moves).await;
    };
    let backend = MaildirBackend::new(Maildir::named(path)?);
    tracker.take_over().await?;
    let mut worker = maildir::Worker::new(tracker, backend);
    worker.find_folders().await?;
    let outcome = worker.tracker.undo(&mut worker.backend, moves).await;
    backends.push(worker.backend);
    outcome
}
