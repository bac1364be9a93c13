//! Lists a folder beside what the store knows of it: all of it, or only what has changed.
//!
//! Where the server keeps mod-sequences, new mail costs the same in a folder of any size. They do not
//! tell what was expunged, so if the counts do not add up the whole folder is listed.

use std::collections::HashMap;

use anyhow::Result;

use super::backend::copy_name;
use super::connection::{Connection, Fetched, Opened};
use crate::message::Digest;
use crate::store::{FolderId, MailboxRecords};

/// The same part of a folder, as the server and as the store have it.
pub(super) struct Listing {
    pub on_server: HashMap<u32, Fetched>,
    /// Each copy's detail and digest, by its name.
    pub stored: HashMap<String, (String, Digest)>,
}

impl Connection {
    /// Lists the folder that has just been opened. `agreed` is how it was when it last agreed with the store.
    pub async fn list(
        &mut self,
        store: &MailboxRecords,
        folder: FolderId,
        opened: &Opened,
        agreed: Option<&Opened>,
    ) -> Result<Listing> {
        if opened.exists == 0 {
            return Ok(Listing {
                on_server: HashMap::new(),
                stored: store.copies(folder, None).await?,
            });
        }
        let is_comparable =
            |agreed: &&Opened| agreed.validity == opened.validity && agreed.modseq <= opened.modseq;
        if let Some(since) = agreed
            .filter(is_comparable)
            .and_then(|agreed| agreed.modseq)
            .filter(|_| self.can("CONDSTORE"))
            && let Some(on_server) = self.fetch_changed(since).await?
        {
            let names: Vec<_> =
                on_server.keys().map(|&uid| copy_name(opened.validity, uid)).collect();
            let stored = store
                .copies(folder, Some(&Vec::from_iter(names.iter().map(String::as_str))))
                .await?;
            if store.count_copies(folder).await? + on_server.len() - stored.len()
                == opened.exists as usize
            {
                return Ok(Listing { on_server, stored });
            }
        }
        let stored = store.copies(folder, None).await?;
        Ok(Listing { on_server: self.fetch("1:*", "FLAGS").await?, stored })
    }
}
