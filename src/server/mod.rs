//! The listeners through which mail servers, commands and Prometheus reach the engine.
//!
//! Each bounds its connections, the memory of messages in flight, and how long a client may be silent.

mod activation;
mod admission;
mod caller;
mod connection;
mod control;
mod conversation;
mod guesses;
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
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::{Mutex, RwLock};
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use activation::Inherited;
pub use control::{Control, Keeper, Reply, Request};
pub use guesses::Attempt;
pub use listener::Address;
pub use rspamd::text as header_text;

use crate::engine::Engine;
use admission::Admission;
use caller::{Callers, MailServer};
use connection::Client;
use listener::{Listener, Talk};
use workers::Workers;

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
    /// Where that hands mail on.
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

    /// Makes the paths of Unix sockets whole.
    pub fn resolve_sockets(&mut self, resolve: impl Fn(&Path) -> PathBuf) {
        let others = [&mut self.metrics, &mut self.milter, &mut self.spamd, &mut self.smtp];
        for address in others.into_iter().flatten().chain([&mut self.http]) {
            if let Address::Unix(path) = address {
                *path = resolve(path).components().collect();
            }
        }
    }

    /// Says whether these settings can be used.
    pub fn check(&self) -> Result<()> {
        let is_fixed =
            |address: &Address| !matches!(address, Address::Tcp(port) if port.port() == 0);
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

    fn next_hop(&self, after: &Address) -> Result<SocketAddr> {
        match &self.smtp_next_hop {
            Some(address @ Address::Tcp(port)) if address != after => Ok(*port),
            _ => bail!(
                "`smtp` under [listen] needs `smtp_next_hop`: another IP address and port, where the mail server takes the mail back"
            ),
        }
    }
}

/// What a listener speaks.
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
    const ALL: [Self; 5] = [Self::Http, Self::Metrics, Self::Milter, Self::Spamd, Self::Smtp];

    /// Its key under `[listen]`, and the name of its socket from systemd.
    pub fn name(self) -> &'static str {
        ["http", "metrics", "milter", "spamd", "smtp"][self as usize]
    }

    /// Says why it could not be served at an address.
    pub fn try_to_bind(self, address: &Address) -> Result<()> {
        Listener::bind(self, address).map(Listener::close)
    }
}

/// What all connections share.
pub struct Service {
    control: Control,
    /// Any of these opens what is behind the password.
    passwords: RwLock<Vec<String>>,
    guesses: Mutex<guesses::Guesses>,
}

impl Service {
    /// A service that no password opens yet.
    pub fn new(control: Control) -> Arc<Self> {
        Arc::new(Self { control, passwords: RwLock::default(), guesses: Mutex::default() })
    }

    /// Sets the passwords, in place of the earlier ones.
    pub fn set_passwords(&self, passwords: Vec<String>) {
        *self.passwords.write() = passwords;
    }

    /// Checks a password that a client has given.
    pub fn attempt(&self, given: &[u8]) -> Attempt {
        self.guesses.lock().judge(given, self.accepts(given), std::time::Instant::now())
    }

    /// Whether this is a password. What a client gives goes through [`Service::attempt`].
    pub fn accepts(&self, given: &[u8]) -> bool {
        self.passwords.read().iter().any(|password| password.as_bytes().ct_eq(given).into())
    }

    /// The engine.
    pub fn engine(&self) -> &Arc<Engine> {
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
    /// Takes the inherited sockets, and binds every other address in the settings.
    pub fn bind(settings: &Settings, inherited: Inherited) -> Result<Self> {
        settings.check()?;
        let mut listeners = inherited.listeners(settings)?;
        for (protocol, address) in settings.addresses() {
            let is_default = protocol == Protocol::Http && *address == Settings::default().http;
            let serves_it = |other: &Listener| {
                other.protocol == protocol && (is_default || other.address == *address)
            };
            if !listeners.iter().any(serves_it) {
                listeners.push(Listener::bind(protocol, address)?);
            }
        }
        listeners.sort_by_key(|listener| listener.protocol as usize);
        for listener in listeners.iter().filter(|listener| listener.protocol == Protocol::Smtp) {
            settings.next_hop(&listener.address)?;
        }
        Ok(Self { listeners, settings: settings.clone(), workers: Workers::start()? })
    }

    /// The address at which this host reaches the HTTP listener.
    pub fn http_address(&self) -> Address {
        self.listeners[0].address.reached_locally()
    }

    /// Serves until it is stopped, and lets the requests that have begun finish.
    pub async fn serve(
        self,
        service: Arc<Service>,
        console: axum::Router,
        stop: CancellationToken,
    ) {
        let [routes, monitoring] = [http::routes(), http::monitoring()]
            .map(|router| router.with_state(Arc::clone(&service)));
        let routes = routes.merge(console);
        let (allow_tell, workers) = (self.settings.allow_tell, Arc::new(self.workers));
        let callers = Arc::new(Callers::new(self.settings.mail_servers.clone()));
        let capacity = admission::capacity(self.listeners.len());
        let mut tasks = JoinSet::new();
        for listener in self.listeners {
            let (protocol, next_hop) =
                (listener.protocol, self.settings.next_hop(&listener.address).ok());
            let admission = Admission::new(protocol.name(), capacity, Arc::clone(service.engine()));
            let (service, routes, monitoring) =
                (service.clone(), routes.clone(), monitoring.clone());
            let talk = move |client: Client, stop| -> Talk {
                match (protocol, next_hop) {
                    (Protocol::Http, _) => {
                        Box::pin(http::serve_either(client, service.clone(), routes.clone(), stop))
                    }
                    (Protocol::Metrics, _) => Box::pin(http::serve(
                        client.connection.clone(),
                        client,
                        monitoring.clone(),
                        stop,
                    )),
                    (Protocol::Milter, _) => Box::pin(milter::serve(client, service.clone(), stop)),
                    (Protocol::Spamd, _) => Box::pin(spamd::serve(
                        client.connection.clone(),
                        client,
                        service.clone(),
                        allow_tell,
                    )),
                    (Protocol::Smtp, Some(next_hop)) => {
                        Box::pin(smtp::serve(client, service.clone(), next_hop, stop))
                    }
                    (Protocol::Smtp, None) => unreachable!("binding checks the next hop"),
                }
            };
            tasks.spawn(listener.serve(
                Arc::clone(&workers),
                Arc::clone(&callers),
                admission,
                stop.clone(),
                Arc::new(talk),
            ));
        }
        tasks.join_all().await;
    }
}
