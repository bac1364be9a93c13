//! Finds the addresses of the hosts that the admin has named as the mail server.
//!
//! A container gets a new address when it is made again, so a name is looked up again and again. Only the
//! admin's names are looked up, and never a client's address, since a client may control its own reverse name.
//! A name that has no answer matches nobody.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::net::lookup_host;
use tokio::sync::Mutex;
use tokio::time::timeout;

/// An answer, or the lack of one, holds for this long.
const CACHE_TIME: Duration = Duration::from_secs(2);
/// A client waits no longer than this for the lookups.
const PATIENCE: Duration = Duration::from_secs(2);

/// Whether a text can be the name of a host or a container, and is no mistyped IP address.
pub(super) fn is_host_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let mut labels = text.strip_suffix('.').unwrap_or(text).rsplit('.');
    labels.clone().all(is_label)
        && labels.next().is_some_and(|last| last.contains(|c: char| c.is_ascii_alphabetic()))
}

pub(super) struct NamedHosts {
    names: Vec<String>,
    /// It is locked during the lookups, so that clients who come together share them.
    found: Mutex<Option<(Vec<IpAddr>, Instant)>>,
}

impl NamedHosts {
    pub fn new(names: Vec<String>) -> Self {
        Self { names, found: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Whether one of the hosts has this address now. `complain` hears of each name that has none.
    pub async fn have(&self, address: IpAddr, complain: impl Fn(String)) -> bool {
        let mut found = self.found.lock().await;
        if found.as_ref().is_none_or(|(_, at)| at.elapsed() >= CACHE_TIME) {
            let lookups =
                self.names.iter().map(|name| timeout(PATIENCE, lookup_host((&**name, 0))));
            let mut addresses = Vec::new();
            for (name, answer) in self.names.iter().zip(join_all(lookups).await) {
                match answer.unwrap_or_else(|late| Err(late.into())) {
                    Ok(all) => addresses.extend(all.map(|one| one.ip().to_canonical())),
                    Err(cause) => complain(format!(
                        "cannot look up the mail server {name}: {cause}; it counts as a stranger until its \
                         name has an address, so start it, or mend `mail_servers` under [listen]"
                    )),
                }
            }
            *found = Some((addresses, Instant::now()));
        }
        found.as_ref().is_some_and(|(addresses, _)| addresses.contains(&address))
    }
}
