//! Takes back our own moves, in Maildirs and IMAP accounts alike.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::maildir::{self, Maildir, MaildirBackend};
use super::renames::find_renames;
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
    let ids = moves.iter().map(|(stored, _)| stored.id).collect();
    let mut renamed = match follow_renames(services, &settings, &ids).await {
        Ok(renamed) => renamed,
        Err(cause) => return (undone, Some(cause)),
    };
    for (stored, moves) in moves {
        let stored = renamed.remove(&stored.id).unwrap_or(stored);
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

/// Renames those of these mailboxes that were moved while no daemon was running, and returns all as they are now.
///
/// That a mailbox's old path exists proves nothing, since a delivery makes it again.
async fn follow_renames(
    services: &Services,
    settings: &Settings,
    ids: &BTreeSet<MailboxId>,
) -> Result<BTreeMap<MailboxId, Mailbox>> {
    let found = maildir::find(&settings.maildirs).maildirs;
    for rename in find_renames(services, &Vec::from_iter(&found), |_| false).await? {
        if ids.contains(&rename.mailbox.id) && rename.copy.is_none() {
            rename.apply(services).await?;
        }
    }
    let mailboxes = services.list.mailboxes().await?;
    Ok(mailboxes.into_iter().map(|mailbox| (mailbox.id, mailbox)).collect())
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
