//! The `[listen]` section of the configuration: which protocols are served, and where.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;

use super::address::Address;
use super::caller::MailServer;

/// Where the daemon listens.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Rspamd's protocol, health, metrics and the commands.
    pub http: Address,
    /// The host names under which the console may be reached, beside `localhost` and IP addresses.
    pub console_hosts: Vec<String>,
    /// Health and metrics alone, for a Prometheus on another host.
    pub metrics: Option<Address>,
    /// The milter.
    pub milter: Option<Address>,
    /// spamd's protocol.
    pub spamd: Option<Address>,
    /// More users and hosts that count as the mail server.
    pub mail_servers: Vec<MailServer>,
    /// Whether the mail server and a mailbox's owner may teach over spamd's protocol, which has no password.
    pub allow_tell: bool,
    /// The SMTP content filter.
    pub smtp: Option<Address>,
    /// Where the SMTP content filter sends mail on to.
    pub smtp_next_hop: Option<Address>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            http: Address::Tcp(SocketAddr::from((Ipv4Addr::LOCALHOST, 11380))),
            console_hosts: Vec::new(),
            metrics: None,
            milter: None,
            spamd: None,
            mail_servers: Vec::new(),
            allow_tell: false,
            smtp: None,
            smtp_next_hop: None,
        }
    }
}

impl Settings {
    /// The addresses that are set, HTTP's first.
    pub fn addresses(&self) -> impl Iterator<Item = (Protocol, &Address)> {
        let others = [&self.metrics, &self.milter, &self.spamd, &self.smtp].map(Option::as_ref);
        let all = Protocol::ALL.into_iter().zip([Some(&self.http)].into_iter().chain(others));
        all.filter_map(|(protocol, address)| Some((protocol, address?)))
    }

    /// Makes the paths of Unix sockets absolute.
    pub fn resolve_sockets(&mut self, resolve: impl Fn(&Path) -> PathBuf) {
        let others = [&mut self.metrics, &mut self.milter, &mut self.spamd, &mut self.smtp];
        for address in others.into_iter().flatten().chain([&mut self.http]) {
            if let Address::Unix(path) = address {
                *path = resolve(path).components().collect();
            }
        }
    }

    /// Returns an error if two listeners share an address, or if `smtp` has no usable next hop.
    pub fn check(&self) -> Result<()> {
        let is_fixed = |address: &Address| !address.to_string().ends_with(":0");
        for (number, (protocol, address)) in
            self.addresses().enumerate().filter(|(_, (_, address))| is_fixed(address))
        {
            if let Some((other, _)) =
                self.addresses().take(number).find(|(_, other)| *other == address)
            {
                bail!(
                    "`{}` and `{}` under [listen] are both {address}; give each its own",
                    other.name(),
                    protocol.name()
                );
            }
        }
        self.smtp.as_ref().map_or(Ok(()), |address| self.next_hop(address).map(drop))
    }

    /// The host and the port of the next hop, as one text.
    pub(super) fn next_hop(&self, after: &Address) -> Result<String> {
        match &self.smtp_next_hop {
            Some(address @ (Address::Tcp(_) | Address::Host(..))) if address != after => {
                Ok(address.to_string())
            }
            _ => bail!(
                "`smtp` under [listen] needs `smtp_next_hop`: another host and port, where the mail server takes the mail back"
            ),
        }
    }
}

/// The protocol of a listener.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Protocol {
    Http,
    Metrics,
    Milter,
    Spamd,
    Smtp,
}

impl Protocol {
    pub(super) const ALL: [Self; 5] =
        [Self::Http, Self::Metrics, Self::Milter, Self::Spamd, Self::Smtp];

    /// Its key under `[listen]`, and the name of its socket from systemd.
    pub fn name(self) -> &'static str {
        ["http", "metrics", "milter", "spamd", "smtp"][self as usize]
    }
}
