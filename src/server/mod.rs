//! The listeners through which mail servers, commands and Prometheus reach the engine.
//!
//! Each bounds its connections, the memory of messages in flight, and how long a client may be silent.

mod control;
mod conversation;
mod http;
mod intake;
mod listener;
mod milter;
mod rspamd;
mod smtp;
mod spamd;
pub mod wire;
mod workers;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::RwLock;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use control::{Control, Keeper, Reply, Request};
pub use listener::Address;

use crate::engine::Engine;
use intake::Budget;
use listener::{Listener, Talk};
use workers::Workers;

/// Where the daemon listens.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Rspamd's protocol, health, metrics and the commands.
    pub http: Address,
    /// Health and metrics alone, for a Prometheus on another host.
    pub metrics: Option<Address>,
    /// The milter.
    pub milter: Option<Address>,
    /// spamd's protocol.
    pub spamd: Option<Address>,
    /// Whether spamd's clients may teach, which takes no password.
    pub allow_tell: bool,
    /// The SMTP content filter.
    pub smtp: Option<Address>,
    /// Where that hands mail on.
    pub smtp_next_hop: Option<Address>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            http: Address::Tcp(SocketAddr::from((Ipv4Addr::LOCALHOST, 11380))),
            metrics: None,
            milter: None,
            spamd: None,
            allow_tell: false,
            smtp: None,
            smtp_next_hop: None,
        }
    }
}

/// What all connections share.
pub struct Service {
    control: Control,
    /// Any of these opens what is behind the password.
    passwords: RwLock<Vec<String>>,
    budget: Budget,
}

impl Service {
    /// A service that no password opens yet.
    pub fn new(control: Control) -> Arc<Self> {
        Arc::new(Self { control, passwords: RwLock::default(), budget: Budget::default() })
    }

    /// Sets the passwords, in place of the earlier ones.
    pub fn set_passwords(&self, passwords: Vec<String>) {
        *self.passwords.write() = passwords;
    }

    fn accepts(&self, given: &[u8]) -> bool {
        self.passwords.read().iter().any(|password| password.as_bytes().ct_eq(given).into())
    }

    fn engine(&self) -> &Arc<Engine> {
        &self.control.engine
    }
}

/// The bound sockets.
pub struct Listeners {
    listeners: Vec<Listener>,
    settings: Settings,
    workers: Workers,
}

impl Listeners {
    /// Binds every address in the settings.
    pub fn bind(settings: &Settings) -> Result<Self> {
        let Settings { http, metrics, milter, spamd, smtp, smtp_next_hop, .. } = settings.clone();
        ensure!(
            smtp.is_none()
                || (matches!(smtp_next_hop, Some(Address::Tcp(_))) && smtp_next_hop != smtp),
            "`smtp` under [listen] needs `smtp_next_hop`: another IP address and port, where the mail server takes the mail back"
        );
        let named = [
            ("http", Some(http)),
            ("metrics", metrics),
            ("milter", milter),
            ("spamd", spamd),
            ("smtp", smtp),
        ];
        let listeners =
            named.into_iter().filter_map(|(name, address)| Some(Listener::bind(name, &address?)));
        Ok(Self {
            listeners: listeners.collect::<Result<_>>()?,
            settings: settings.clone(),
            workers: Workers::start()?,
        })
    }

    /// The address at which this host reaches the HTTP listener.
    pub fn http_address(&self) -> Address {
        self.listeners[0].address.from_this_host()
    }

    /// Serves until it is stopped, and lets the requests that have begun finish.
    pub async fn serve(self, service: Arc<Service>, stop: CancellationToken) {
        let [routes, monitoring] = [http::routes(), http::monitoring()]
            .map(|router| router.with_state(Arc::clone(&service)));
        let (Settings { allow_tell, smtp_next_hop, .. }, workers) =
            (self.settings, Arc::new(self.workers));
        let mut tasks = JoinSet::new();
        for listener in self.listeners {
            let (name, service, routes, monitoring, next_hop) = (
                listener.name,
                service.clone(),
                routes.clone(),
                monitoring.clone(),
                smtp_next_hop.clone(),
            );
            let talk = move |stream, stop| -> Talk {
                match (name, &next_hop) {
                    ("http", _) => {
                        Box::pin(http::serve_either(stream, service.clone(), routes.clone(), stop))
                    }
                    ("milter", _) => Box::pin(milter::serve(stream, service.clone(), stop)),
                    ("spamd", _) => Box::pin(spamd::serve(stream, service.clone(), allow_tell)),
                    ("smtp", Some(Address::Tcp(next_hop))) => {
                        Box::pin(smtp::serve(stream, service.clone(), *next_hop, stop))
                    }
                    _ => Box::pin(http::serve(stream, monitoring.clone(), stop)),
                }
            };
            tasks.spawn(listener.serve(Arc::clone(&workers), stop.clone(), Arc::new(talk)));
        }
        tasks.join_all().await;
    }
}
