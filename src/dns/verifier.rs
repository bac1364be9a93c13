//! Runs all of a message's lookups side by side, within the deadline and within a bound on their number.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::authentication::{Authentication, unanswered};
use super::checks::Checks;
use super::lists::List;
use super::questions::{Question, questions};
use super::resolver::{DEADLINE, Resolver};
use super::settings::{ResolverAddress, Settings};
use super::signed::Signed;
use crate::features::{Listed, Listing, Outcome, Verification};
use crate::message::Message;

/// A message whose lookups take longer than this has the resolver probed. So a dead one is known by the deadline.
const SLOW: Duration = Duration::from_millis(500);
/// This many lookups are made at once for the mail server, and this many for other clients. Each takes a
/// socket, or several if it hangs. A further message waits for its turn, and that counts toward its deadline.
const MAX_LOOKUPS: [usize; 2] = [10_000, 6_000];
/// This many are made at once for messages that have not come yet. Further ones wait for their message.
const MAX_EARLY_LOOKUPS: usize = 2_000;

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
    /// SPF and reverse DNS each make one lookup at a time.
    pub(super) const LOOKUPS: usize = 2;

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
    early_turns: Semaphore,
}

/// The entries that the lists have, each with its list.
async fn listings<'a>(checks: Checks<'_>, questions: &[Question<'a>]) -> Vec<(&'a List, Listing)> {
    let ask = async |&Question { list, listed, ref name }: &Question<'a>| {
        let meaning = list.ask(checks, name).await?;
        Some((list, Listing { list: list.settings.name.clone(), listed, meaning }))
    };
    let mut asked = Vec::with_capacity(questions.len());
    for question in questions {
        asked.push(ask(question));
    }
    join_all(asked).await.into_iter().flatten().collect()
}

impl Verifier {
    pub fn new(address: ResolverAddress, settings: &Settings) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            resolver: Resolver::new(address)?,
            lists: settings.lists.iter().map(List::new).collect(),
            turns: MAX_LOOKUPS.map(Semaphore::new),
            early_turns: Semaphore::new(MAX_EARLY_LOOKUPS),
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
        let authentication = Authentication::new(checks, client, signed, message);
        let questions = questions(&self.lists, client, Some(message));
        let turn = self.turns[priority as usize]
            .acquire_many((authentication.lookups() + questions.len()) as u32);
        let Some(_turn) = checks.in_time(turn).await else {
            return unanswered(client, signed, message);
        };
        let lookups =
            async { tokio::join!(authentication.results(sealers), listings(checks, &questions)) };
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

    /// Starts the lookups for which the envelope is enough, so that their answers are in the cache when the
    /// message has come.
    pub fn begin(self: &Arc<Self>, client: Client) {
        let verifier = Arc::clone(self);
        let mut lookups = Box::pin(async move {
            let Self { resolver, lists, early_turns, .. } = &*verifier;
            let checks = Checks { resolver, deadline: Instant::now() + DEADLINE };
            let questions = questions(lists, Some(&client), None);
            if let Ok(_turn) =
                early_turns.try_acquire_many((Client::LOOKUPS + questions.len()) as u32)
            {
                let listings = listings(checks, &questions);
                tokio::join!(checks.spf(&client), checks.reverse_dns(client.address), listings);
            }
        });
        // With all answers cached, it needs no task.
        if !self.resolver.is_dead() && lookups.as_mut().now_or_never().is_none() {
            tokio::spawn(lookups);
        }
    }

    /// Whether something has gone wrong since this time, so that a review is due.
    pub fn has_trouble_since(&self, time: std::time::Instant) -> bool {
        self.resolver.is_dead() || self.lists.iter().any(|list| list.has_trouble_since(time))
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
