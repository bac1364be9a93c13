//! Says which user of this host owns a mailbox.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::store::Location;

/// A Maildir's owner is looked up again after this long.
const FRESH_FOR: Duration = Duration::from_secs(2);
/// If the file system does not answer within this time, the mailbox counts as having no owner.
const PATIENCE: Duration = Duration::from_secs(5);

struct Watched {
    /// Nothing for a mailbox that is not on this host.
    maildir: Option<PathBuf>,
    owner: Option<u32>,
    checked: Option<Instant>,
}

/// Where each watched mailbox is, and whose it is.
#[derive(Default)]
pub struct Owners(Mutex<HashMap<String, Watched>>);

impl Owners {
    /// Notes where a watched mailbox is.
    pub fn locate(&self, mailbox: &str, location: &Location) {
        let maildir = location.maildir().map(PathBuf::from);
        self.0.lock().insert(mailbox.into(), Watched { maildir, owner: None, checked: None });
    }

    /// The user who owns the Maildir of a watched mailbox.
    pub async fn of(&self, mailbox: &str) -> Option<u32> {
        let maildir = match self.0.lock().get(mailbox)? {
            known if known.checked.is_some_and(|at| at.elapsed() < FRESH_FOR) => {
                return known.owner;
            }
            known => known.maildir.clone()?,
        };
        let found = tokio::task::spawn_blocking(move || maildir.metadata());
        let found = tokio::time::timeout(PATIENCE, found).await;
        let owner = found.ok().and_then(|found| Some(found.ok()?.ok()?.uid()));
        if let Some(known) = self.0.lock().get_mut(mailbox) {
            (known.owner, known.checked) = (owner, Some(Instant::now()));
        }
        owner
    }
}
