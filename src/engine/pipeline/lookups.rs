//! Gathers the evidence from DNS, and reports on the resolver and the lists.
//!
//! A message is looked up once, when it arrives. Keys and listings change, so whoever reads it later gets
//! those results back from its kept verdict, or none at all.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::join_all;
use parking_lot::RwLock;

use crate::dns::{Client, Health, Priority, Signed, Verifier};
use crate::engine::directory::host_names::host_name;
use crate::engine::node::metrics::Metrics;
use crate::engine::node::problems::{Part, Problems};
use crate::engine::node::shared::Node;
use crate::engine::settings::current::CurrentSettings;
use crate::engine::verdicts::log::VerdictLog;
use crate::features::{Envelope, Login, Outcome, ParsedMessage, Verification};
use crate::store::Store;

/// The resolver and the lists are tested this often while all is well, and this often while a list fails.
const REVIEW_EVERY: [Duration; 2] = [Duration::from_secs(300), Duration::from_secs(10)];

pub struct Lookups {
    store: Store,
    settings: CurrentSettings,
    metrics: Arc<Metrics>,
    problems: Arc<Problems>,
    verdicts: Arc<VerdictLog>,
    /// `None` unless the admin has named a resolver.
    verifier: RwLock<Option<Arc<Verifier>>>,
}

impl Lookups {
    pub fn new(node: &Node, verdicts: &Arc<VerdictLog>) -> Arc<Self> {
        let lookups = Self {
            store: node.store.clone(),
            settings: node.settings.clone(),
            metrics: Arc::clone(&node.metrics),
            problems: Arc::clone(&node.problems),
            verdicts: Arc::clone(verdicts),
            verifier: RwLock::default(),
        };
        lookups.apply_settings();
        Arc::new(lookups)
    }

    /// Starts anew with the current settings and keys, and with an empty cache.
    pub fn apply_settings(&self) {
        let settings = self.settings.get();
        let verifier = settings.dns.resolver.map(|at| Verifier::new(at, &settings.dns)).transpose();
        self.problems.forget_all(|part| matches!(part, Part::DnsList(_)));
        self.problems.note(Part::Dns, verifier.as_ref().err());
        self.metrics.describe_lists(settings.dns.lists.iter().map(|list| list.name.as_str()));
        *self.verifier.write() = verifier.ok().flatten();
    }

    fn verifier(&self) -> Option<Arc<Verifier>> {
        self.verifier.read().clone()
    }

    pub fn is_on(&self) -> bool {
        self.verifier.read().is_some()
    }

    /// Starts the lookups that need only the envelope. Before `MAIL FROM` a client may still log in.
    pub fn begin(&self, envelope: &Envelope) {
        let is_outside = |address: &_| {
            envelope.login != Login::Confirmed && !self.settings.get().trust.is_own(*address)
        };
        if let Some(verifier) = self.verifier()
            && let Some(address) = envelope.address.map(|it| it.to_canonical()).filter(is_outside)
        {
            let sender =
                envelope.sender.as_ref().map(|it| it.trim_matches(['<', '>', ' ']).to_lowercase());
            verifier.begin(Client {
                address,
                helo: envelope.helo.to_lowercase(),
                sender,
                server: envelope.server.clone(),
            });
        }
    }

    /// Looks up a message that has just arrived, and gives it the results. The site's own users are not looked up.
    ///
    /// A client with a private address has nothing to prove, so its results are only returned.
    pub async fn verify(
        &self,
        parsed: &mut ParsedMessage,
        signed: &Signed,
        envelope: &Envelope,
        priority: Priority,
    ) -> Option<Verification> {
        let (ParsedMessage { message, arrival, .. }, settings) = (&*parsed, self.settings.get());
        let verifier =
            self.verifier().filter(|_| !arrival.has_logged_in && !arrival.was_wrapped)?;
        let private = envelope
            .address
            .filter(|it| arrival.address.is_none() && !it.to_canonical().is_loopback());
        let client = arrival.address.or(private).map(|address| Client {
            address: address.to_canonical(),
            helo: if private.is_some() {
                envelope.helo.to_lowercase()
            } else {
                arrival.helo.clone()
            },
            sender: arrival.sender.clone(),
            server: if envelope.server.is_empty() { host_name() } else { &envelope.server }.into(),
        });
        let found = verifier
            .verify(client.as_ref(), signed, message, &settings.trust.arc_sealers, priority)
            .await;
        let is_partial = found.results().any(|(_, it)| it.outcome == Outcome::TempError);
        self.metrics.count_lookups(is_partial, found.listings.iter().map(|it| it.list.as_str()));
        if private.is_none() {
            parsed.set_verification(found.clone());
        }
        Some(found)
    }

    /// Gives messages the results that they got on arrival in a mailbox, or in any, if their verdicts are still kept.
    pub async fn restore(
        &self,
        mailbox: Option<&str>,
        messages: &mut [&mut ParsedMessage],
    ) -> Result<()> {
        if !self.is_on() || messages.is_empty() {
            return Ok(());
        }
        self.verdicts.try_to_save().await;
        let fingerprints: Vec<_> = messages.iter().map(|it| it.message.fingerprint()).collect();
        let kept = self.store.newest_scored(mailbox, &fingerprints).await?;
        for parsed in messages {
            let scored =
                kept.get(&parsed.message.fingerprint()).and_then(|packed| packed.unpack().ok());
            // A sender can copy another message's fingerprint, but gains nothing by copying all that it says.
            let is_same = |it: &ParsedMessage| {
                let [theirs, ours] = [&it.message, &parsed.message];
                (&theirs.text, &theirs.links, &theirs.contents, theirs.header("reply-to"))
                    == (&ours.text, &ours.links, &ours.contents, ours.header("reply-to"))
            };
            if let Some(found) = scored.filter(is_same).and_then(|it| it.arrival.verification) {
                parsed.set_verification(*found);
            }
        }
        Ok(())
    }

    /// The same for messages in a watched mailbox. Those that come with their signatures have just been
    /// delivered, and are looked up now if that was not done in transit.
    pub async fn restore_or_verify(
        &self,
        mailbox: &str,
        mut messages: Vec<(&mut ParsedMessage, Option<Signed>)>,
    ) -> Result<()> {
        self.restore(Some(mailbox), &mut Vec::from_iter(messages.iter_mut().map(|it| &mut *it.0)))
            .await?;
        let (envelope, mut lookups) = (Envelope::default(), Vec::new());
        for (parsed, signed) in messages.iter_mut().filter(|it| it.0.arrival.verification.is_none())
        {
            if let Some(signed) = signed {
                lookups.push(self.verify(parsed, signed, &envelope, Priority::MailServer));
            }
        }
        join_all(lookups).await;
        Ok(())
    }

    /// Tests the resolver and the lists, and notes their problems. Returns whether all is well.
    pub async fn review(&self) -> bool {
        let Some(verifier) = self.verifier() else { return true };
        let Health { resolver, lists } = verifier.review().await;
        // A reload meanwhile has made these results obsolete.
        if self.verifier().is_some_and(|current| Arc::ptr_eq(&current, &verifier)) {
            self.problems.note(Part::Dns, resolver.as_ref().err());
            for (name, outcome) in &lists {
                self.problems.note(Part::DnsList(name.clone()), outcome.as_ref().err());
            }
        }
        resolver.is_ok() && lists.iter().all(|(_, outcome)| outcome.is_ok())
    }

    /// Reviews now and then, and each second while the resolver is dead.
    pub async fn keep_reviewing(self: Arc<Self>) {
        loop {
            let (reviewed, started) = (self.verifier(), Instant::now());
            let pause = REVIEW_EVERY[usize::from(!self.review().await)];
            let is_due = || match (self.verifier(), &reviewed) {
                (Some(current), Some(reviewed)) if Arc::ptr_eq(&current, reviewed) => {
                    current.has_trouble_since(started) || started.elapsed() > pause
                }
                (current, _) => current.is_some(),
            };
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                if is_due() {
                    break;
                }
            }
        }
    }
}
