//! Runs SPF, DKIM, DMARC, ARC and reverse DNS side by side, and puts their results together.

use futures_util::future::OptionFuture;
use mail_auth::{AuthenticatedMessage, DkimOutput, DkimResult, Error, SpfResult};

use super::checks::{Checks, checked, signature_outcome};
use super::dmarc::Dmarc;
use super::signed::{MAX_SIGNATURES, Signed};
use super::verifier::Client;
use crate::features::{Checked, DmarcPolicy, Outcome, Verification};
use crate::message::Message;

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

/// All checks on one message but those of the lists.
pub(super) struct Authentication<'a> {
    checks: Checks<'a>,
    client: Option<&'a Client>,
    message: &'a Message,
    hashed: Option<AuthenticatedMessage<'a>>,
    is_too_large: bool,
    dmarc: Option<Dmarc<'a>>,
}

impl<'a> Authentication<'a> {
    pub fn new(
        checks: Checks<'a>,
        client: Option<&'a Client>,
        signed: &'a Signed,
        message: &'a Message,
    ) -> Self {
        let hashed = if let Signed::Hashed(it) = signed { Some(it.message()) } else { None };
        let signatures = hashed.iter().flat_map(|it| it.dkim_signatures()).take(MAX_SIGNATURES);
        let signers = signatures.map(|signature| signature.header.d.as_str());
        let others = client.map(Client::spf_domain).into_iter().chain(signers);
        let dmarc = message.sender().map(|sender| Dmarc::new(checks, sender.domain(), others));
        let is_too_large = matches!(signed, Signed::TooLarge);
        Self { checks, client, message, hashed, is_too_large, dmarc }
    }

    /// How many lookups it makes at once, at most.
    pub fn lookups(&self) -> usize {
        let keys =
            self.hashed.iter().flat_map(|it| [it.dkim_signatures().len(), it.arc_seals().len()]);
        let keys: usize = keys.map(|count| count.min(MAX_SIGNATURES)).sum();
        Client::LOOKUPS + keys + self.dmarc.as_ref().map_or(0, Dmarc::lookups)
    }

    /// `sealers` are the domains whose ARC seals are believed.
    pub async fn results(&self, sealers: &[String]) -> Verification {
        let &Self { checks, client, message, .. } = self;
        let hashed = self.hashed.as_ref();
        let (dkim, arc, spf, reverse_dns, _) = tokio::join!(
            OptionFuture::from(hashed.map(|it| checks.dkim(it))),
            OptionFuture::from(hashed.map(|it| checks.arc(it, message, sealers))),
            OptionFuture::from(client.map(|it| checks.spf(it))),
            OptionFuture::from(client.map(|it| checks.reverse_dns(it.address))),
            OptionFuture::from(self.dmarc.as_ref().map(Dmarc::fetch_records)),
        );
        let mut dkim = dkim.unwrap_or_default();
        // With a second `From` on top, the signed one is not the one that the reader is shown.
        if message.headers.all("from").nth(1).is_some() {
            dkim.fill(DkimResult::PermError(Error::Parse).into());
        }
        let spf_domain = client.map_or("", Client::spf_domain);
        let (dmarc, policy) = match &self.dmarc {
            Some(dmarc) => dmarc.result(&dkim, spf_domain, spf.unwrap_or(SpfResult::None)).await,
            None => (Outcome::None, DmarcPolicy::None),
        };
        // DMARC fails only if both of its methods were tried.
        let is_partial = self.is_too_large || client.is_none_or(|it| it.sender.is_none());
        let author = message.sender().map_or("", |sender| sender.domain());
        let (arc, is_vouched_for) = arc.unwrap_or_else(|| (checked(Outcome::None, ""), false));
        Verification {
            spf: spf.map(|spf| checked(spf_outcome(spf), spf_domain)),
            dkim: self.signature_results(&dkim),
            dmarc: (!is_partial || dmarc != Outcome::Fail).then(|| checked(dmarc, author)),
            policy,
            arc: (!self.is_too_large).then_some(arc),
            is_vouched_for,
            reverse_dns,
            listings: Vec::new(),
        }
    }

    /// The best come first. All signatures that cannot be parsed share one result.
    fn signature_results(&self, outputs: &[DkimOutput<'_>]) -> Vec<Checked> {
        let result = |it: &DkimOutput<'_>| {
            checked(signature_outcome(it.result()), it.signature().map_or("", |it| &it.d))
        };
        let mut results: Vec<_> = outputs.iter().map(result).collect();
        if self.hashed.as_ref().is_some_and(AuthenticatedMessage::has_dkim_errors) {
            results.push(checked(Outcome::PermError, ""));
        } else if results.is_empty() && !self.is_too_large {
            results.push(checked(Outcome::None, ""));
        }
        results.sort_by_key(|it| it.outcome);
        results
    }
}
