//! The connection to the resolver, its cache, and whether it is alive.
//!
//! Any sender can make the lookups for their own domain hang. So lookups that fail never make the resolver
//! count as dead. Only a query for the root zone that gets no answer at all does.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig, ResolverOpts};
use hickory_resolver::net::NetError;
use hickory_resolver::proto::rr::{Name, RecordType};
use hickory_resolver::system_conf::read_system_conf;
use mail_auth::{MessageAuthenticator, Parameters};
use tokio::time::{sleep, timeout};

use super::cache::Cache;
use super::settings::ResolverAddress;

/// A message waits no longer than this for all of its lookups.
pub const DEADLINE: Duration = Duration::from_secs(3);
/// A resolver that is silent for this long is dead.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// A lookup that has had no answer for this long is made again.
const SECOND_TRY: Duration = Duration::from_secs(1);
/// Further queries on one connection to the resolver fail at once.
const MAX_QUERIES: usize = 16_384;

pub struct Resolver {
    pub address: ResolverAddress,
    client: MessageAuthenticator,
    /// It makes second tries. The first client would merge them with the queries that still wait.
    spare_client: MessageAuthenticator,
    pub cache: Cache,
    is_dead: AtomicBool,
    /// It is held during a probe.
    probing: tokio::sync::Mutex<()>,
}

impl Resolver {
    pub fn new(address: ResolverAddress) -> Result<Self> {
        let servers = match address {
            ResolverAddress::System => {
                let (system, _) = read_system_conf().context("cannot use /etc/resolv.conf")?;
                system.name_servers().to_vec()
            }
            ResolverAddress::At(address) => {
                let mut server = NameServerConfig::udp_and_tcp(address.ip());
                server.connections.iter_mut().for_each(|it| it.port = address.port());
                vec![server]
            }
        };
        let mut options = ResolverOpts::default();
        (options.timeout, options.attempts, options.cache_size) = (DEADLINE, 1, 0);
        (options.use_hosts_file, options.max_active_requests) = (ResolveHosts::Never, MAX_QUERIES);
        let config = ResolverConfig::from_name_servers(servers);
        let spare_client = MessageAuthenticator::new(config.clone(), options.clone())?;
        let client = MessageAuthenticator::new(config, options)?;
        let (cache, is_dead, probing) = Default::default();
        Ok(Self { address, client, spare_client, cache, is_dead, probing })
    }

    /// Runs a lookup or a check, and if that takes long, runs it a second time beside the first.
    ///
    /// hickory repeats lost queries too, but waits longer after each answer that a name does not exist. Lists
    /// give so many of those that it would wait past the deadline.
    pub async fn ask<'a, F: Future>(
        &'a self,
        lookup: impl Fn(&'a MessageAuthenticator) -> F,
    ) -> F::Output {
        let second_try = async {
            sleep(SECOND_TRY).await;
            Box::pin(lookup(&self.spare_client)).await
        };
        tokio::select! {
            biased;
            answer = lookup(&self.client) => answer,
            answer = second_try => answer,
        }
    }

    /// The input of one of the client's checks, with our cache.
    pub fn cached<T>(&self, input: T) -> Parameters<'_, T, Cache> {
        Parameters::new(input).with_cache(&self.cache)
    }

    pub fn is_dead(&self) -> bool {
        self.is_dead.load(Ordering::Relaxed)
    }

    /// Finds out whether it is alive. If a probe is under way, this waits for that one.
    pub async fn probe(&self) {
        let Ok(_probing) = self.probing.try_lock() else {
            return drop(self.probing.lock().await);
        };
        let query = self.ask(|client| client.resolver().lookup(Name::root(), RecordType::SOA));
        // A refusal or an empty answer shows as well as any that it is there.
        let has_answered =
            matches!(timeout(PROBE_TIMEOUT, query).await, Ok(Ok(_) | Err(NetError::Dns(_))));
        self.is_dead.store(!has_answered, Ordering::Relaxed);
    }
}
