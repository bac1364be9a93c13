//! Shortcuts to the narrow views, for callers that have the whole store.

use std::collections::HashMap;

use anyhow::Result;

use super::{Folder, Known, Mailbox, MailboxId, Store};
use crate::message::Digest;

#[allow(missing_docs)]
impl Store {
    pub async fn mailboxes(&self) -> Result<Vec<Mailbox>> {
        self.mailbox_list().mailboxes().await
    }

    pub async fn mailbox_named(&self, name: &str) -> Result<Option<Mailbox>> {
        self.mailbox_list().mailbox_named(name).await
    }

    pub async fn count_nodes(&self) -> Result<u64> {
        self.mailbox_list().count_nodes().await
    }

    pub async fn folders(&self, id: MailboxId) -> Result<Vec<Folder>> {
        self.records(id).folders().await
    }

    pub async fn messages(
        &self,
        id: MailboxId,
        digests: &[Digest],
    ) -> Result<HashMap<Digest, Known>> {
        self.records(id).messages(digests).await
    }

    pub async fn messages_unknown_to(
        &self,
        id: MailboxId,
        other: MailboxId,
    ) -> Result<Vec<Digest>> {
        self.records(id).messages_unknown_to(other).await
    }
}
