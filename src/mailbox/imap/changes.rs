//! Compares one folder with the store, and says how each new copy came to be there.

use anyhow::Result;

use super::backend::{copy, uid_of};
use super::fetch::{By, Fetched, Items};
use super::listing::Listing;
use super::refusal::Refused;
use super::worker::{Round, SKEW, Worker};
use crate::lessons::{Origin, Role, Time};
use crate::mailbox::backend::Observed;
use crate::store::{Folder, MessageCopy};

/// A look for new mail in the middle of other work takes this many messages. The next round takes the rest.
const MAX_NEW_MAIL: usize = 200;

/// A copy that the store does not know.
#[derive(Clone)]
pub(super) struct NewCopy {
    pub copy: MessageCopy,
    pub uid: u32,
    /// The server's date for it.
    pub arrived: Option<Time>,
    pub size: u32,
    pub origin: Origin,
    /// Its folder has a new UID validity, so it may be a message that is known under another name.
    pub is_renumbered: bool,
}

impl NewCopy {
    /// Whether it is old mail that we are meeting for the first time.
    pub fn is_backlog(&self) -> bool {
        matches!(self.origin, Origin::FirstScan { .. }) && !self.is_renumbered
    }
}

impl Worker {
    /// Notes in `known` what has left a folder or has other flags, and returns what is new in it.
    pub(super) async fn differences(
        &mut self,
        folder: &Folder,
        known: &mut Observed,
        round: &mut Round,
    ) -> Result<Vec<NewCopy>> {
        let (connection, agreed) = (&mut self.backend.0, self.agreed.remove(&folder.id));
        let opened = connection.reopen_folder(&folder.name).await?;
        let validity = opened.validity;
        let Listing { on_server, mut stored, snapshot, seen_from, gap } =
            connection.list(&self.tracker.records, folder, opened, agreed).await?;
        let newest = (folder.role == Role::Inbox && gap.is_none()).then_some(snapshot.newest);
        self.agreed.insert(folder.id, snapshot);
        round.note(folder, gap);
        let mut new = Vec::new();
        for Fetched { uid, flags, .. } in on_server.into_values() {
            let copy = copy(folder.id, validity, uid, flags.unwrap_or_default());
            match stored.remove(&copy.name) {
                Some((detail, digest)) if detail != copy.detail => {
                    known.reflagged.push((digest, copy))
                }
                Some(_) => {}
                None => new.push(uid),
            }
        }
        let answers = connection.fetch_each(By::Uid, &new, Items::Summary).await?;
        round.note(folder, answers.refusal);
        if answers.found.len() < new.len() {
            // One that is not stored would hide an expunge from the count.
            self.agreed.remove(&folder.id);
        }
        let mut new_copies = self.new_copies(folder, validity, answers.found.into_values());
        self.newest = newest.or(self.newest);
        // Under a new UID validity every copy looks new, though none has moved.
        let is_renumbered = stored.keys().any(|name| uid_of(name, validity).is_none());
        for new_copy in new_copies.iter_mut().filter(|it| it.origin == Origin::Placed) {
            if is_renumbered || seen_from.is_some_and(|lowest| new_copy.uid < lowest) {
                new_copy.origin = Origin::FirstScan { chosen: false };
                new_copy.is_renumbered = is_renumbered;
            }
        }
        known.left.extend(stored.into_iter().map(|(name, (_, digest))| (digest, folder.id, name)));
        Ok(new_copies)
    }

    fn new_copies(
        &self,
        folder: &Folder,
        validity: u32,
        found: impl Iterator<Item = Fetched>,
    ) -> Vec<NewCopy> {
        let since = self.tracker.first_scan_at() / 1_000_000_000;
        let is_first = folder.stamp.is_none()
            && (!self.tracker.mailbox.scanned || self.is_all_mail(folder.id));
        let is_listed = |uid| folder.role != Role::Inbox || self.newest.is_none_or(|it| uid <= it);
        let new_copy = |Fetched { uid, flags, arrived, size, .. }| {
            let origin = match arrived.unwrap_or(0) {
                // While the first scan lists a folder, all that is in it is old, unless it is plainly newer.
                arrived if is_first && is_listed(uid) && arrived < since + SKEW => {
                    Origin::FirstScan { chosen: false }
                }
                arrived if arrived < self.horizon => Origin::Placed,
                _ => Origin::Delivered,
            };
            let copy = copy(folder.id, validity, uid, flags.unwrap_or_default());
            NewCopy { copy, uid, arrived, size: size.unwrap_or(0), origin, is_renumbered: false }
        };
        found.map(new_copy).collect()
    }

    /// The Inbox's highest UID, unless the server will not say.
    pub(super) async fn newest_in_inbox(&mut self) -> Result<Option<u32>> {
        let (inbox, connection) = (self.inbox()?, &mut self.backend.0);
        connection.open_folder(&inbox.name, false).await?;
        match connection.newest_uid().await {
            Err(cause) if cause.is::<Refused>() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// What has been delivered to the Inbox since it was listed, so that a long scan does not hold it up.
    pub(super) async fn new_mail(&mut self) -> Result<Vec<NewCopy>> {
        let (inbox, Some(listed)) = (self.inbox()?, self.newest) else { return Ok(Vec::new()) };
        let connection = &mut self.backend.0;
        let fetch = async {
            let opened = connection.reopen_folder(&inbox.name).await?;
            if opened.exists == 0 || i64::from(opened.validity) != inbox.identity {
                return anyhow::Ok(None);
            }
            let found = connection
                .fetch(&format!("{}:*", listed.saturating_add(1)), Items::Summary)
                .await?;
            Ok(Some((opened.validity, found)))
        };
        let (validity, found) = match fetch.await {
            Ok(Some(answer)) => answer,
            Err(cause) if !cause.is::<Refused>() => return Err(cause),
            _ => return Ok(Vec::new()),
        };
        let found = found.into_values().filter(|it| it.uid > listed).take(MAX_NEW_MAIL);
        let mut new = self.new_copies(&inbox, validity, found);
        self.newest = new.last().map(|it| it.uid).or(self.newest);
        // What a person has moved there waits for the next round, which also sees where it left.
        new.retain(|new_copy| new_copy.origin == Origin::Delivered);
        Ok(new)
    }
}
