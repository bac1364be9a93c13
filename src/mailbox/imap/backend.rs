//! An IMAP account as the place where a tracker reads and moves messages.

use anyhow::Result;

use super::Account;
use super::connection::Connection;
use super::fetch::Items;
use super::refusal::Refused;
use super::whole::Download;
use crate::lessons::Flags;
use crate::mailbox::backend::{MailboxBackend, Moved};
use crate::store::{Folder, FolderId, FoundFolder, MessageCopy};

pub(in crate::mailbox) struct ImapBackend(pub(super) Connection);

/// A copy is named by its UID and that UID's validity, so none is mistaken for another after a change.
pub(super) fn copy_name(validity: u32, uid: u32) -> String {
    format!("{validity}.{uid}")
}

/// The UID in a copy's name, if that has this validity.
pub(super) fn uid_of(name: &str, validity: u32) -> Option<u32> {
    let (named, uid) = name.split_once('.')?;
    uid.parse().ok().filter(|_| named.parse() == Ok(validity))
}

pub(super) fn copy(folder: FolderId, validity: u32, uid: u32, flags: Flags) -> MessageCopy {
    let Flags { seen, answered, deleted, keyword } = flags;
    let marks = [(seen, 'S'), (answered, 'R'), (deleted, 'T')]
        .into_iter()
        .filter_map(|(is_set, mark)| is_set.then_some(mark));
    MessageCopy {
        folder,
        name: copy_name(validity, uid),
        detail: marks.chain(keyword.map_or("", |class| class.name()).chars()).collect(),
        flags,
    }
}

impl ImapBackend {
    pub async fn open(account: &Account) -> Result<Self> {
        Connection::open(account).await.map(Self)
    }

    /// Opens a copy's folder, and returns its UID if that is still valid.
    async fn locate(
        &mut self,
        folder: &Folder,
        copy: &MessageCopy,
        is_writable: bool,
    ) -> Result<Option<u32>> {
        let validity = self.0.open_folder(&folder.name, is_writable).await?.validity;
        Ok(uid_of(&copy.name, validity))
    }
}

impl MailboxBackend for ImapBackend {
    type Bytes = Download;

    async fn read(&mut self, folder: &Folder, copy: &MessageCopy) -> Result<Option<Download>> {
        let fetch = async {
            let Some(uid) = self.locate(folder, copy, false).await? else {
                return anyhow::Ok(None);
            };
            match self.0.piece(uid, 0).await? {
                Some(start) => self.0.complete(uid, start).await,
                None => Ok(None),
            }
        };
        fetch.await.or_else(|cause| if cause.is::<Refused>() { Ok(None) } else { Err(cause) })
    }

    fn has_budget(&self) -> bool {
        self.0.budget.left() > 0
    }

    fn official_junk(&self) -> Option<&str> {
        self.0.official_junk.as_deref()
    }

    async fn relocate(
        &mut self,
        folder: &Folder,
        source: &MessageCopy,
        target: &Folder,
        only_unread: bool,
    ) -> Result<Moved> {
        match self.0.describe(&target.name, target.role).await {
            Ok(found) if found.identity == target.identity => {}
            Err(cause) if !cause.is::<Refused>() || self.0.shows(&target.name).await? => {
                return Err(cause);
            }
            _ => return Ok(Moved::NoTarget),
        }
        let Some(uid) = self.locate(folder, source, true).await? else { return Ok(Moved::Gone) };
        let flags = self
            .0
            .fetch(&uid.to_string(), Items::Flags)
            .await?
            .get(&uid)
            .and_then(|fetched| fetched.flags);
        let Some(flags) = flags.filter(|flags| !(flags.deleted || (only_unread && flags.seen)))
        else {
            return Ok(Moved::Gone);
        };
        let new = self.0.move_message(uid, &target.name).await?;
        Ok(Moved::Done(new.map(|(validity, uid)| copy(target.id, validity, uid, flags))))
    }

    async fn create_junk(&mut self) -> Result<FoundFolder> {
        self.0.create_junk().await
    }
}
