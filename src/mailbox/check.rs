//! Finds out whether the mailboxes can be watched and filed in, with this process's permissions.
//! It changes nothing.

use anyhow::Result;
use tokio::task::block_in_place;
use tracing::warn;

use super::imap::ImapBackend;
use super::maildir::{self, Found};
use super::{Checkup, Settings, Watcher};

impl Watcher {
    /// Says whether these settings can be used.
    pub fn check(settings: &Settings) -> Result<()> {
        let Found { maildirs, faults, troubles } = maildir::find(&settings.maildirs);
        if maildirs.is_empty()
            && faults.is_empty()
            && troubles.is_empty()
            && !settings.maildirs.is_empty()
        {
            warn!(
                "no Maildir matches {} yet; any that is made later will be watched",
                settings.maildirs.join(" or ")
            );
        }
        for (index, account) in settings.imap.iter().enumerate() {
            account.check()?;
            let is_repeated = settings.imap[..index]
                .iter()
                .any(|earlier| earlier.location() == account.location());
            anyhow::ensure!(
                !is_repeated,
                "the IMAP account {} is listed twice",
                account.location()
            );
        }
        faults.into_iter().next().map_or(Ok(()), Err)
    }
}

impl Checkup {
    /// Looks at the mailboxes. Accounts are logged in to only with `log_in`: a daemon knows how they fare.
    pub async fn of(settings: &Settings, log_in: bool) -> Self {
        let mut checkup = Self { accounts: settings.imap.len(), ..Self::default() };
        block_in_place(|| maildir::examine_all(settings, &mut checkup));
        for account in settings.imap.iter().filter(|_| log_in) {
            let open = async { ImapBackend::open(account.check().map(|()| account)?).await };
            if let Err(cause) = open.await {
                checkup.faults.push(format!("cannot watch {}: {cause:#}", account.location()));
            }
        }
        checkup
    }
}
