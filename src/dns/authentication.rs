//! Checks SPF, DKIM, DMARC, ARC and reverse DNS with mail-auth, and puts its results in our terms.

use std::net::IpAddr;

use futures_util::future::join_all;
use mail_auth::arc::ArcError;
use mail_auth::dkim::{DkimError, DomainKey, VerifySignature};
use mail_auth::dmarc::verify::DmarcParameters;
use mail_auth::dmarc::{DmarcRecord, Policy};
use mail_auth::spf::verify::SpfParameters;
use mail_auth::{
    AuthenticatedMessage, DkimOutput, DkimResult, DmarcResult, DnsError, Error, IprevResult,
    SpfOutput, SpfResult,
};
use tokio::time::{Instant, timeout_at};

use super::resolver::Resolver;
use super::signed::{MAX_SIGNATURES, Signed};
use super::verifier::Client;
use crate::features::{Checked, DmarcPolicy, Outcome, Verification, vouches_for_sender};
use crate::message::{Message, registered_domain};

/// The checks on one message. Each ends at the deadline.
#[derive(Clone, Copy)]
pub(super) struct Checks<'a> {
    pub resolver: &'a Resolver,
    pub deadline: Instant,
}

fn checked(outcome: Outcome, domain: &str) -> Checked {
    Checked { outcome, domain: domain.trim_end_matches('.').to_lowercase() }
}

fn signature_outcome(result: &DkimResult) -> Outcome {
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

fn spf_outcome(result: SpfResult) -> Outcome {
    match result {
        SpfResult::Pass => Outcome::Pass,
        SpfResult::Fail => Outcome::Fail,
        SpfResult::SoftFail => Outcome::SoftFail,
        SpfResult::Neutral => Outcome::Neutral,
        SpfResult::TempError => Outcome::TempError,
        SpfResult::PermError => Outcome::PermError,
        SpfResult::None => Outcome::None,
    }
}

/// The results for a message on which nothing could be looked up.
pub(super) fn unanswered(
    client: Option<&Client>,
    signed: &Signed,
    message: &Message,
) -> Verification {
    let failed = |domain| checked(Outcome::TempError, domain);
    Verification {
        spf: client.map(|client| failed(client.spf_domain())),
        dkim: vec![if matches!(signed, Signed::Not) {
            checked(Outcome::None, "")
        } else {
            failed("")
        }],
        dmarc: message.sender().map(|sender| failed(sender.domain())),
        reverse_dns: client.map(|_| failed("")),
        ..Verification::default()
    }
}

impl Checks<'_> {
    async fn in_time<T>(self, check: impl Future<Output = T>) -> Option<T> {
        timeout_at(self.deadline, check).await.ok()
    }

    pub async fn spf(self, client: &Client) -> SpfOutput {
        let Client { address, helo, server, .. } = client;
        let question = match client.sender.as_deref() {
            Some("") | None => SpfParameters::helo(*address, helo, server),
            Some(sender) => SpfParameters::mail_from(*address, helo, server, sender),
        };
        let answer = self.in_time(self.resolver.client.verify_spf(self.resolver.cached(question)));
        answer
            .await
            .unwrap_or_else(|| SpfOutput::new(String::new()).with_result(SpfResult::TempError))
    }

    pub async fn reverse_dns(self, address: IpAddr) -> Checked {
        let answer = self.in_time(self.resolver.client.verify_iprev(self.resolver.cached(address)));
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

    /// Fetches all keys side by side, since mail-auth would ask for one after the other.
    async fn fetch_keys(self, signed: &AuthenticatedMessage<'_>) {
        let dkim = signed.dkim_signatures().iter().map(|it| it.header.domain_key());
        let seals = signed.arc_seals().iter().take(MAX_SIGNATURES).map(|it| it.header.domain_key());
        let (names, Resolver { client, cache, .. }) =
            (Vec::from_iter(dkim.chain(seals)), self.resolver);
        if names.len() > 1 {
            let fetch = |name| client.txt_lookup::<DomainKey>(name, Some(&cache.txt));
            self.in_time(join_all(names.iter().map(fetch))).await;
        }
    }

    /// The signatures' results.
    async fn dkim<'a>(self, signed: &'a AuthenticatedMessage<'a>) -> Vec<DkimOutput<'a>>
    where
        Self: 'a,
    {
        let answer = self.in_time(self.resolver.client.verify_dkim(self.resolver.cached(signed)));
        answer.await.unwrap_or_else(|| {
            let late = DkimResult::TempError(Error::Dns(DnsError::Resolver(String::new())));
            let signatures = signed.dkim_signatures().iter();
            signatures.map(|it| DkimOutput::from(late.clone()).with_signature(&it.header)).collect()
        })
    }

    /// The chain's result, and whether one of the trusted sealers at its end found the sender authenticated.
    async fn arc(
        self,
        signed: &AuthenticatedMessage<'_>,
        message: &Message,
        sealers: &[String],
    ) -> (Checked, bool) {
        let sealer = signed.arc_seals().last().map_or("", |seal| &seal.header.d);
        if signed.arc_seals().len() > MAX_SIGNATURES {
            return (checked(Outcome::PermError, sealer), false);
        }
        let answer = self.in_time(self.resolver.client.verify_arc(self.resolver.cached(signed)));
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

    /// DMARC for the domain that the reader is shown.
    async fn dmarc(
        self,
        domain: &str,
        dkim: &[DkimOutput<'_>],
        spf_domain: &str,
        spf: &SpfOutput,
    ) -> (Checked, DmarcPolicy) {
        let from = format!("From: <a@{domain}>\r\n\r\n");
        let Some(from) = AuthenticatedMessage::parse(from.as_bytes()) else {
            return (checked(Outcome::None, domain), DmarcPolicy::None);
        };
        let question = self.resolver.cached(DmarcParameters::new(&from, dkim, spf_domain, spf));
        let Some(answer) = self.in_time(self.resolver.client.verify_dmarc(question)).await else {
            return (checked(Outcome::TempError, domain), DmarcPolicy::None);
        };
        let outcome = match answer.result() {
            DmarcResult::Pass => Outcome::Pass,
            DmarcResult::Fail(_) => Outcome::Fail,
            DmarcResult::TempError(_) => Outcome::TempError,
            DmarcResult::PermError(_) => Outcome::PermError,
            DmarcResult::None => Outcome::None,
        };
        let is_strict = matches!(answer.policy(), Policy::Reject | Policy::Quarantine);
        let is_trial =
            outcome == Outcome::Fail && is_strict && Box::pin(self.is_trial(domain)).await;
        let policy = match (answer.policy(), is_trial) {
            (Policy::Reject, false) => DmarcPolicy::Reject,
            (Policy::Reject, true) | (Policy::Quarantine, false) => DmarcPolicy::Quarantine,
            _ => DmarcPolicy::None,
        };
        (checked(outcome, domain), policy)
    }

    /// Whether a domain applies its policy to only some of its mail. RFC 9989 has dropped `pct`, and so
    /// has mail-auth, but domains still use it while they try a policy out.
    async fn is_trial(self, domain: &str) -> bool {
        for name in [domain, registered_domain(domain)] {
            let record =
                self.in_time(self.resolver.client.txt_raw_lookup(format!("_dmarc.{name}.")));
            if let Some(Ok(record)) = record.await {
                let record = String::from_utf8_lossy(&record).to_lowercase().replace(' ', "");
                return record.split(';').any(|tag| tag.starts_with("pct=") && tag != "pct=100");
            }
        }
        false
    }

    /// All results but those of the lists.
    pub async fn all(
        self,
        client: Option<&Client>,
        signed: &Signed,
        message: &Message,
        sealers: &[String],
    ) -> Verification {
        let mut hashed =
            if let Signed::Hashed(hashed) = signed { Some(hashed.message()) } else { None };
        let mut room = MAX_SIGNATURES;
        hashed.iter_mut().for_each(|hashed| {
            hashed.retain_dkim_signatures(|_| {
                room = room.checked_sub(1).ok_or(DkimError::UnsupportedVersion)?;
                Ok(())
            })
        });
        let domain =
            message.sender().map(|sender| sender.domain().trim_end_matches('.').to_lowercase());
        let signatures = async {
            let Some(hashed) = &hashed else {
                return (Vec::new(), (checked(Outcome::None, ""), false));
            };
            self.fetch_keys(hashed).await;
            tokio::join!(self.dkim(hashed), self.arc(hashed, message, sealers))
        };
        let of_client = async {
            let client = client?;
            Some(tokio::join!(self.spf(client), self.reverse_dns(client.address)))
        };
        let no_spf = SpfOutput::new(String::new()).with_result(SpfResult::None);
        let policy = async { self.fetch_policy(domain.as_deref()?).await };
        let ((mut dkim, (arc, is_vouched_for)), of_client, _) =
            tokio::join!(signatures, of_client, policy);

        // With a second `From` on top, the signed one is not the one that the reader is shown.
        if message.headers.all("from").nth(1).is_some() {
            dkim.iter_mut().for_each(|it| *it = DkimResult::PermError(Error::Parse).into());
        }
        let (spf, reverse_dns) = of_client.unzip();
        let spf_domain = client.map_or("", Client::spf_domain);
        let (dmarc, policy) = match &domain {
            Some(domain) => {
                self.dmarc(domain, &dkim, spf_domain, spf.as_ref().unwrap_or(&no_spf)).await
            }
            None => (checked(Outcome::None, ""), DmarcPolicy::None),
        };
        // DMARC fails only if both of its methods were tried.
        let is_partial =
            matches!(signed, Signed::TooLarge) || client.is_none_or(|it| it.sender.is_none());
        let signature = |it: &DkimOutput<'_>| {
            checked(
                signature_outcome(it.result()),
                it.signature().map_or("", |signature| &signature.d),
            )
        };
        let mut dkim: Vec<_> = dkim.iter().map(signature).collect();
        dkim.sort_by_key(|it| it.outcome);
        dkim.truncate(MAX_SIGNATURES);
        if dkim.is_empty() && !matches!(signed, Signed::TooLarge) {
            dkim.push(checked(Outcome::None, ""));
        }
        Verification {
            spf: spf.map(|spf| checked(spf_outcome(spf.result()), spf_domain)),
            dkim,
            dmarc: Some(dmarc).filter(|it| !is_partial || it.outcome != Outcome::Fail),
            policy,
            arc: Some(arc),
            is_vouched_for,
            reverse_dns,
            listings: Vec::new(),
        }
    }

    /// Fetches the DMARC records of a domain and of its parents, while the other checks wait for theirs.
    async fn fetch_policy(self, domain: &str) -> Option<()> {
        let Resolver { client, cache, .. } = self.resolver;
        let mut names: Vec<_> =
            domain.match_indices('.').map(|(at, _)| &domain[at + 1..]).collect();
        names.drain(..names.len().saturating_sub(3));
        let fetch = |name| {
            client.txt_lookup::<DmarcRecord>(["_dmarc.", name, "."].concat(), Some(&cache.txt))
        };
        self.in_time(join_all([domain].into_iter().chain(names).map(fetch))).await.map(drop)
    }
}
