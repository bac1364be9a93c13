//! The listeners through which mail servers, commands and Prometheus reach the engine.
//!
//! Each bounds its connections, the memory of messages in flight, and how long a client may be silent.

mod control;
mod http;
mod intake;
mod listener;
mod rspamd;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::RwLock;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

pub use control::{Control, Reply, Request};
pub use listener::Address;

use crate::engine::Engine;
use intake::Budget;
use listener::Listener;

/// Where the daemon listens.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Rspamd's protocol, health, metrics and the commands.
    pub http: Address,
    /// Health and metrics alone, for a Prometheus on another host.
    pub metrics: Option<Address>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { http: Address::Tcp(SocketAddr::from((Ipv4Addr::LOCALHOST, 11380))), metrics: None }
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
    http: Listener,
    metrics: Option<Listener>,
}

impl Listeners {
    /// Binds every address in the settings.
    pub async fn bind(settings: &Settings) -> Result<Self> {
        let metrics = settings
            .metrics
            .as_ref()
            .map(|address| Listener::bind("metrics", address))
            .transpose()?;
        Ok(Self { http: Listener::bind("http", &settings.http)?, metrics })
    }

    /// The address at which this host reaches the HTTP listener.
    pub fn http_address(&self) -> Address {
        self.http.address.from_this_host()
    }

    /// Serves until it is stopped, and lets the requests that have begun finish.
    pub async fn serve(self, service: Arc<Service>, stop: CancellationToken) {
        let serve = |listener: Listener, router: axum::Router| {
            listener
                .serve(stop.clone(), move |stream, stop| http::serve(stream, router.clone(), stop))
        };
        let metrics = async {
            if let Some(listener) = self.metrics {
                serve(listener, http::monitoring().with_state(Arc::clone(&service))).await;
            }
        };
        tokio::join!(serve(self.http, http::routes().with_state(Arc::clone(&service))), metrics);
    }
}
