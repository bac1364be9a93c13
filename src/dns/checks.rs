//! The checks that stand alone: SPF, reverse DNS, each DKIM signature, and ARC. Each ends at the deadline
//! without holding up another.

use std::net::IpAddr;

use futures_util::future::join_all;
use mail_auth::arc::ArcError;
use mail_auth::dkim::{DkimError, DomainKey, VerifySignature};
use mail_auth::{
    AuthenticatedMessage, DkimOutput, DkimResult, DnsError, Error, IprevResult, SpfResult,
};
use tokio::time::{Instant, timeout_at};

use super::resolver::Resolver;
use super::signed::MAX_SIGNATURES;
use super::spf;
use super::verifier::Client;
use crate::features::{Checked, Outcome, vouches_for_sender};
use crate::message::Message;

/// The checks on one message.
#[derive(Clone, Copy)]
pub(super) struct Checks<'a> {
    pub resolver: &'a Resolver,
    pub deadline: Instant,
}

pub(super) fn checked(outcome: Outcome, domain: &str) -> Checked {
    Checked { outcome, domain: domain.trim_end_matches('.').to_lowercase() }
}

pub(super) fn signature_outcome(result: &DkimResult) -> Outcome {
    match result {
        DkimResult::Pass => Outcome::Pass,
        // RFC 6376, 6.1.3, makes an altered body a failure.
        DkimResult::Fail(_)
        | DkimResult::Neutral(Error::Dkim(DkimError::BodyHashMismatch))
        | DkimResult::Neutral(Error::Arc(ArcError::BodyHashMismatch)) => Outcome::Fail,
        DkimResult::Neutral(_) | DkimResult::PermError(_) => Outcome::PermError,
        DkimResult::TempError(_) => Outcome::TempError,
        DkimResult::None => Outcome::None,
    }
}

impl Checks<'_> {
    /// A check that needs no further answer has its result even after the deadline.
    pub async fn in_time<T>(self, check: impl Future<Output = T>) -> Option<T> {
        timeout_at(self.deadline, check).await.ok()
    }

    pub async fn spf(self, client: &Client) -> SpfResult {
        self.in_time(spf::check(self.resolver, client)).await.unwrap_or(SpfResult::TempError)
    }

    pub async fn reverse_dns(self, address: IpAddr) -> Checked {
        let resolver = self.resolver;
        let answer = self.in_time(resolver.ask(|it| it.verify_iprev(resolver.cached(address))));
        let Some(answer) = answer.await else { return checked(Outcome::TempError, "") };
        let outcome = match answer.result {
            IprevResult::Pass => Outcome::Pass,
            IprevResult::TempError(_) => Outcome::TempError,
            _ => Outcome::Fail,
        };
        checked(
            outcome,
            answer.ptr.as_ref().and_then(|names| names.first()).map_or("", |name| name),
        )
    }

    /// The result of the last signature in a message.
    async fn last_signature(self, signed: &AuthenticatedMessage<'_>) -> DkimResult {
        let resolver = self.resolver;
        let answer = self.in_time(resolver.ask(|it| it.verify_dkim(resolver.cached(signed))));
        let result = answer.await.and_then(|all| Some(all.last()?.result().clone()));
        result.unwrap_or(DkimResult::TempError(Error::Dns(DnsError::Resolver(String::new()))))
    }

    /// The results of the signatures that can be parsed. mail-auth would fetch one key after the other, so it
    /// is given each signature by itself.
    pub async fn dkim<'a>(self, signed: &'a AuthenticatedMessage<'_>) -> Vec<DkimOutput<'a>> {
        let signatures = signed.dkim_signatures();
        let check = |place: usize| async move {
            let result = if signatures.len() == 1 {
                self.last_signature(signed).await
            } else {
                let (mut alone, mut places) = (signed.clone(), 0..);
                alone.retain_dkim_signatures(|_| match places.next() == Some(place) {
                    true => Ok(()),
                    false => Err(DkimError::UnsupportedVersion),
                });
                self.last_signature(&alone).await
            };
            DkimOutput::from(result).with_signature(&signatures[place].header)
        };
        join_all((0..signatures.len().min(MAX_SIGNATURES)).map(check)).await
    }

    /// The chain's result, and whether one of the trusted sealers at its end found the sender authenticated.
    pub async fn arc(
        self,
        signed: &AuthenticatedMessage<'_>,
        message: &Message,
        sealers: &[String],
    ) -> (Checked, bool) {
        let (seals, resolver) = (signed.arc_seals(), self.resolver);
        let sealer = seals.last().map_or("", |seal| &seal.header.d);
        if seals.len() > MAX_SIGNATURES {
            return (checked(Outcome::PermError, sealer), false);
        }
        let answer = self.in_time(resolver.ask(|client| async move {
            // mail-auth would fetch the keys one by one.
            let names = Vec::from_iter(seals.iter().map(|seal| seal.header.domain_key()));
            if names.len() > 1 {
                let fetch = |name| client.txt_lookup::<DomainKey>(name, Some(&resolver.cache.keys));
                join_all(names.into_iter().map(fetch)).await;
            }
            client.verify_arc(resolver.cached(signed)).await
        }));
        let Some(answer) = answer.await else {
            return (checked(Outcome::TempError, sealer), false);
        };
        let is_trusted = |domain: &str| {
            sealers.iter().any(|it| it.trim().trim_end_matches('.').eq_ignore_ascii_case(domain))
        };
        // Any later sealer could have replaced the whole text.
        let mut trusted =
            answer.chain().iter().rev().take_while(|set| is_trusted(&set.seal.header.d));
        let vouches = trusted.any(|set| {
            let results = String::from_utf8_lossy(set.results.value).replace(['\r', '\n'], " ");
            // The instance comes first, as in `i=1; host; dmarc=pass`.
            results.split_once(';').is_some_and(|(_, results)| vouches_for_sender(results, message))
        });
        let outcome = signature_outcome(answer.result());
        (checked(outcome, sealer), vouches && outcome == Outcome::Pass)
    }
}
