//! Runs all of a message's lookups side by side, within the deadline and within a bound on their number.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use futures_util::future::join_all;
use mail_auth::dns::ToReverseName;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout_at};

use super::authentication::{Checks, unanswered};
use super::lists::List;
use super::resolver::{DEADLINE, Resolver};
use super::settings::{ResolverAddress, Settings};
use super::signed::Signed;
use crate::features::{Listed, Listing, Outcome, Verification};
use crate::message::{Message, addresses, host_of, registered_domain};

/// A message whose lookups take longer than this has the resolver probed. So a dead one is known by the deadline.
const SLOW: Duration = Duration::from_millis(500);
/// This many messages from the mail server are looked up at once, and this many from other clients. More
/// wait for their turn, and that counts toward their deadline.
const MAX_MESSAGES: [usize; 2] = [1000, 100];
/// Lookups are started early for this many connections at once.
const MAX_EARLY: usize = 500;
/// The domains of later links are not looked up.
const MAX_LINKED_DOMAINS: usize = 20;

/// The host that handed a message to the site, and what it said.
#[derive(Clone, Debug)]
pub struct Client {
    pub address: IpAddr,
    pub helo: String,
    /// The envelope sender, which is empty for a bounce.
    pub sender: Option<String>,
    /// The name of our own mail server.
    pub server: String,
}

impl Client {
    /// The domain whose SPF record counts.
    pub(super) fn spf_domain(&self) -> &str {
        self.sender
            .as_deref()
            .and_then(|it| it.rsplit_once('@'))
            .map_or(&self.helo, |(_, domain)| domain)
    }
}

/// Whose turn a message waits for.
#[derive(Clone, Copy)]
pub enum Priority {
    MailServer,
    Other,
}

/// What is wrong now.
pub struct Health {
    pub resolver: Result<()>,
    /// By the lists' names. It is empty while the resolver is dead.
    pub lists: Vec<(String, Result<()>)>,
}

/// Looks messages up.
pub struct Verifier {
    resolver: Resolver,
    lists: Vec<List>,
    turns: [Semaphore; 2],
    early_turns: Arc<Semaphore>,
}

/// The registered domain of a host, in the form that DNS uses. Lists of domains refuse an IP address.
fn listable(host: &str) -> Option<String> {
    let host = host.trim_end_matches('.');
    let host = if host.is_ascii() {
        host.to_ascii_lowercase()
    } else {
        idna::domain_to_ascii(host).ok()?
    };
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    let domain = registered_domain(&host);
    let is_name = domain.contains('.') && !domain.ends_with(|c: char| c.is_ascii_digit());
    (is_name && domain.split('.').all(is_label)).then(|| domain.into())
}

fn distinct<'a>(hosts: impl Iterator<Item = &'a str>, most: usize) -> Vec<String> {
    let (mut domains, mut last) = (Vec::new(), "");
    for domain in
        hosts.filter(|&host| std::mem::replace(&mut last, host) != host).filter_map(listable)
    {
        if domains.len() < most && !domains.contains(&domain) {
            domains.push(domain);
        }
    }
    domains
}

/// The names that lists are asked about, in the order of [`Listed`]. The domain in `From` is the first sender.
fn names(client: Option<&Client>, message: Option<&Message>) -> [Vec<String>; 4] {
    let headers =
        message.into_iter().flat_map(|it| ["from", "reply-to"].map(|name| it.header(name)));
    let authors = headers.flatten().filter_map(|header| Some(addresses(header).next()?.domain()));
    let bounces_to = client.and_then(|it| Some(it.sender.as_deref()?.rsplit_once('@')?.1));
    let links = message.into_iter().flat_map(|message| {
        let targets = message.links.iter().filter_map(|(link, _)| Some(host_of(link)?.0));
        targets.chain(message.redirectors.iter().map(String::as_str))
    });
    [
        client.map(|it| it.address.to_reverse_name()).into_iter().collect(),
        distinct(client.map(|it| it.helo.as_str()).into_iter(), 1),
        distinct(authors.chain(bounces_to), 3),
        distinct(links, MAX_LINKED_DOMAINS),
    ]
}

impl Verifier {
    pub fn new(address: ResolverAddress, settings: &Settings) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            resolver: Resolver::new(address)?,
            lists: settings.lists.iter().map(List::new).collect(),
            turns: MAX_MESSAGES.map(Semaphore::new),
            early_turns: Arc::new(Semaphore::new(MAX_EARLY)),
        }))
    }

    /// Makes all checks on a message. `sealers` are the domains whose ARC seals are believed.
    pub async fn verify(
        &self,
        client: Option<&Client>,
        signed: &Signed,
        message: &Message,
        sealers: &[String],
        priority: Priority,
    ) -> Verification {
        if self.resolver.is_dead() {
            return unanswered(client, signed, message);
        }
        let checks = Checks { resolver: &self.resolver, deadline: Instant::now() + DEADLINE };
        let Ok(_turn) = timeout_at(checks.deadline, self.turns[priority as usize].acquire()).await
        else {
            return unanswered(client, signed, message);
        };
        let lookups = async {
            let listings = self.listings(client, Some(message), checks.deadline);
            tokio::join!(checks.all(client, signed, message, sealers), listings)
        };
        let watch = async {
            sleep(SLOW).await;
            Box::pin(self.resolver.probe()).await;
            std::future::pending().await
        };
        let (mut found, listings): (Verification, _) = tokio::select! {
            biased;
            found = Box::pin(lookups) => found,
            never = watch => never,
        };
        // Anyone can write an allowed domain into `From`.
        let is_proven = found.dmarc.as_ref().is_some_and(|it| it.outcome == Outcome::Pass);
        let counts = |(list, listing): &(&List, Listing)| {
            !list.allows() || listing.listed == Listed::Client || is_proven
        };
        found.listings = listings.into_iter().filter(counts).map(|(_, listing)| listing).collect();
        found.listings.dedup();
        found
    }

    async fn listings(
        &self,
        client: Option<&Client>,
        message: Option<&Message>,
        deadline: Instant,
    ) -> Vec<(&List, Listing)> {
        if self.lists.is_empty() {
            return Vec::new();
        }
        let (names, mut asked) = (names(client, message), Vec::new());
        for list in &self.lists {
            for &listed in &list.settings.checks {
                let most = if list.allows() { 1 } else { usize::MAX };
                asked.extend(names[listed as usize].iter().take(most).map(|name| async move {
                    let meaning =
                        timeout_at(deadline, list.ask(&self.resolver, name)).await.ok()??;
                    Some((list, Listing { list: list.settings.name.clone(), listed, meaning }))
                }));
            }
        }
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// Starts the lookups for which a client's connection or envelope is enough, so that their answers are
    /// in the cache when its message has come.
    pub fn begin(self: &Arc<Self>, client: Client) {
        let Ok(turn) = Arc::clone(&self.early_turns).try_acquire_owned() else { return };
        let verifier = Arc::clone(self);
        let mut lookups = Box::pin(async move {
            let checks =
                Checks { resolver: &verifier.resolver, deadline: Instant::now() + DEADLINE };
            let spf = async { Some(checks.spf(client.sender.as_ref().map(|_| &client)?).await) };
            let listings = verifier.listings(Some(&client), None, checks.deadline);
            tokio::join!(spf, checks.reverse_dns(client.address), listings);
            drop(turn);
        });
        // With all answers cached, it needs no task.
        if !self.resolver.is_dead() && lookups.as_mut().now_or_never().is_none() {
            tokio::spawn(lookups);
        }
    }

    /// Whether something has gone wrong since this time, so that a review is due.
    pub fn has_trouble_since(&self, time: std::time::Instant) -> bool {
        self.resolver.is_dead() || self.lists.iter().any(|list| list.has_refused_since(time))
    }

    /// Probes the resolver, and tests each list.
    pub async fn review(&self) -> Health {
        self.resolver.probe().await;
        if self.resolver.is_dead() {
            let cause = anyhow!(
                "the DNS resolver {} does not answer; until it does, mail is scored without lookups",
                self.resolver.address
            );
            return Health { resolver: Err(cause), lists: Vec::new() };
        }
        let reviews = join_all(self.lists.iter().map(|list| list.review(&self.resolver))).await;
        let names = self.lists.iter().map(|list| list.settings.name.clone());
        Health { resolver: Ok(()), lists: names.zip(reviews).collect() }
    }
}
