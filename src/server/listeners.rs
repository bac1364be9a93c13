//! Binds every configured socket, and serves each one with its protocol.

use std::sync::Arc;

use anyhow::Result;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::activation::Inherited;
use super::address::Address;
use super::admission::{self, Admission};
use super::caller::Callers;
use super::connection::Client;
use super::listener::{ConnectionTask, Listener};
use super::service::Service;
use super::settings::{Protocol, Settings};
use super::workers::Workers;
use super::{http, milter, smtp, spamd};

/// Binds an address and closes it again, to find out whether the daemon could listen there.
pub fn try_to_bind(protocol: Protocol, address: &Address) -> Result<()> {
    Listener::bind(protocol, address).map(Listener::close)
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
            let handler = move |client: Client, stop| -> ConnectionTask {
                match (protocol, &next_hop) {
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
                        Box::pin(smtp::serve(client, service.clone(), next_hop.clone(), stop))
                    }
                    (Protocol::Smtp, None) => unreachable!("binding checks the next hop"),
                }
            };
            tasks.spawn(listener.serve(
                Arc::clone(&workers),
                Arc::clone(&callers),
                admission,
                stop.clone(),
                Arc::new(handler),
            ));
        }
        tasks.join_all().await;
    }
}
