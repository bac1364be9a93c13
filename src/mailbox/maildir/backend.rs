//! A Maildir as the place where a tracker reads and moves messages.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::task::block_in_place;
use tokio::time::Instant;
use tracing::warn;

use super::disk::{Maildir, OpenFolder};
use super::names;
use super::subscriptions::subscribe;
use crate::engine::user_name;
use crate::lessons::Role;
use crate::mailbox::backend::{MailboxBackend, Moved};
use crate::store::{Folder, FoundFolder, MessageCopy};

/// Dovecot goes on showing a message that was renamed out of `new` until `cur` changes, and notices
/// a change only if it is this much later than the last that it saw.
const TOUCH_DELAY: Duration = Duration::from_millis(2100);

/// How the service gets the permissions that it lacks.
pub(super) const DROP_IN: &str = "give the service one drop-in from /usr/share/mailweir: vmail.conf if the user vmail \
    owns all mail, and otherwise homes.conf in its place";

pub(in crate::mailbox) struct MaildirBackend {
    pub maildir: Maildir,
    /// Folders in which Dovecot may still show a message that we have moved out, each with the first
    /// and the last time at which its `cur` is to be touched.
    stale_in_dovecot: BTreeMap<String, [Instant; 2]>,
}

/// The action, the object, the cause and, for the usual cause, the remedy.
pub(super) fn cannot(action: &str, path: &Path, cause: &io::Error) -> anyhow::Error {
    if cause.kind() == ErrorKind::ReadOnlyFilesystem {
        return anyhow!(
            "cannot {action} {}: it is read-only to us; under systemd, add it to ReadWritePaths= with `systemctl edit mailweir`",
            path.display()
        );
    }
    if cause.kind() != ErrorKind::PermissionDenied {
        return anyhow!("cannot {action} {}: {cause}", path.display());
    }
    let nearest = path.ancestors().find_map(|part| Some((part, part.metadata().ok()?)));
    let whose = nearest.map_or(String::new(), |(part, found)| {
        format!(
            " and {} belongs to {} with mode {:o}",
            part.display(),
            user_name(found.uid()),
            found.mode() & 0o7777
        )
    });
    anyhow!(
        "cannot {action} {}: permission denied; we run as {}{whose}; run mailweir as the user who owns the mail, \
         or {DROP_IN}",
        path.display(),
        user_name(rustix::process::geteuid().as_raw())
    )
}

impl MaildirBackend {
    pub fn new(maildir: Maildir) -> Self {
        Self { maildir, stale_in_dovecot: BTreeMap::new() }
    }

    pub fn cannot(&self, action: &str, below: &str, cause: &io::Error) -> anyhow::Error {
        cannot(
            action,
            &self.maildir.path.join(below).components().collect::<std::path::PathBuf>(),
            cause,
        )
    }

    pub fn next_touch(&self) -> Option<Instant> {
        self.stale_in_dovecot.values().map(|&[first, _]| first).min()
    }

    /// Touches the folders whose time has come.
    pub fn touch(&mut self) {
        self.stale_in_dovecot.retain(|folder, [first, last]| {
            let now = Instant::now();
            if *first <= now {
                if let Ok(Some(open)) = self.maildir.folder(folder) {
                    let _ = open.touch();
                }
                *first = (*last).max(now + TOUCH_DELAY);
            }
            *last > now
        });
    }

    /// Waits until every folder has been touched, so that Dovecot shows no message that has left.
    pub async fn settle(&mut self) {
        while let Some(at) = self.next_touch() {
            tokio::time::sleep_until(at).await;
            self.touch();
        }
    }

    /// Junk is made in the layout that the mailbox uses.
    fn make_junk(&self) -> io::Result<FoundFolder> {
        let directories = self.maildir.directories()?.0;
        let folders = || {
            directories
                .iter()
                .filter(|found| !found.subfolders.is_empty() && !found.name.is_empty())
        };
        let is_nested =
            folders().next().is_some() && folders().all(|found| !found.name.starts_with('.'));
        let name = if is_nested { "Junk" } else { ".Junk" };
        // This comes first, so that no crash leaves a Junk that is not subscribed to.
        if let Err(cause) = subscribe(&self.maildir.root()?, "Junk") {
            let cause = self.cannot("subscribe to Junk in", "", &cause);
            warn!("{cause}; subscribe to it in the mail client");
        }
        self.maildir.create_folder(name)?;
        let identity = self.maildir.folder(name)?.ok_or(ErrorKind::NotFound)?.identity()?;
        Ok(FoundFolder { name: name.into(), role: Role::Junk, identity, stamp: None })
    }

    fn move_copy(
        &mut self,
        folder: &Folder,
        copy: &MessageCopy,
        target: &Folder,
        only_unread: bool,
    ) -> io::Result<Moved> {
        let Some(source) = self.maildir.folder(&folder.name)? else { return Ok(Moved::Gone) };
        let is_target = |open: &OpenFolder| {
            open.is_whole() && open.identity().is_ok_and(|found| found == target.identity)
        };
        let Some(open) = self.maildir.folder(&target.name)?.filter(is_target) else {
            return Ok(Moved::NoTarget);
        };
        let (name, mut detail) = (names::renamed(&copy.name), copy.detail.clone());
        // A client that has the Inbox open renames new mail just as we do.
        for _ in 0..3 {
            let letters = names::letters(&detail);
            if only_unread && letters.contains(['S', 'T']) {
                break;
            }
            let before = source.keywords();
            let keywords = open.keywords_including(&before.named(letters).collect::<Vec<_>>())?;
            let letters = before.translate(letters, &keywords);
            let new_detail = if letters.is_empty() && detail.starts_with("new") {
                "new".into()
            } else {
                format!("cur:2,{letters}")
            };
            if source.move_to([&copy.name, &detail], &open, [&name, &new_detail])? {
                if detail.starts_with("new") {
                    let at = Instant::now() + TOUCH_DELAY;
                    self.stale_in_dovecot.entry(folder.name.clone()).or_insert([at; 2])[1] = at;
                }
                return Ok(Moved::Done(Some(MessageCopy {
                    folder: target.id,
                    name,
                    detail: new_detail,
                    flags: keywords.flags(&letters),
                })));
            }
            let Some((_, current)) =
                source.list()?.into_iter().rfind(|(name, _)| *name == copy.name)
            else {
                break;
            };
            detail = current;
        }
        Ok(Moved::Gone)
    }
}

impl MailboxBackend for MaildirBackend {
    type Bytes = Vec<u8>;

    async fn read(&mut self, folder: &Folder, copy: &MessageCopy) -> Result<Option<Vec<u8>>> {
        let read = || {
            self.maildir
                .folder(&folder.name)?
                .map_or(Ok(None), |open| open.read(&copy.name, &copy.detail))
        };
        Ok(block_in_place(read).unwrap_or_default())
    }

    async fn relocate(
        &mut self,
        folder: &Folder,
        copy: &MessageCopy,
        target: &Folder,
        only_unread: bool,
    ) -> Result<Moved> {
        block_in_place(|| self.move_copy(folder, copy, target, only_unread))
            .map_err(|cause| self.cannot("move a message to", &target.name, &cause))
    }

    async fn create_junk(&mut self) -> Result<FoundFolder> {
        block_in_place(|| self.make_junk())
            .map_err(|cause| self.cannot("make a Junk folder in", "", &cause))
    }
}
