//! Checks DMARC (RFC 9989) for the domain that the reader is shown.
//!
//! Every record that the result can depend on is fetched once, while SPF and DKIM wait for theirs. So the
//! result needs no more time when one of those has used up the deadline.

use futures_util::future::join_all;
use hickory_resolver::proto::rr::RecordType;
use mail_auth::dmarc::verify::DmarcParameters;
use mail_auth::dmarc::{DmarcRecord, Policy};
use mail_auth::dns::TxtRecordParser;
use mail_auth::{
    AuthenticatedMessage, DkimOutput, DmarcResult, Parameters, ResolverCache, SpfOutput, SpfResult,
    TxtRecord,
};

use super::checks::Checks;
use super::gathered::{Gathered, failed_lookup};
use super::records::no_text;
use crate::features::{DmarcPolicy, Outcome};
use crate::message::registered_domain;

/// The records of later names are not fetched, and count as failed lookups.
const MAX_NAMES: usize = 20;
/// Above a domain, the search goes on at its last labels, this many (RFC 9989, 4.10).
const MAX_PARENT_LABELS: usize = 7;

/// The check on one message.
pub(super) struct Dmarc<'a> {
    checks: Checks<'a>,
    /// The domain in `From`, as DNS spells it.
    domain: String,
    /// The domains whose records may count.
    names: Vec<String>,
    gathered: Gathered<'a>,
}

fn in_ascii(domain: &str) -> String {
    let domain = domain.trim_end_matches('.');
    let encoded = (!domain.is_ascii()).then(|| idna::domain_to_ascii(domain).ok());
    encoded.flatten().unwrap_or_else(|| domain.to_ascii_lowercase())
}

fn with_parents(domain: &str) -> impl Iterator<Item = &str> {
    let parents = domain.rmatch_indices('.').map(|(at, _)| &domain[at + 1..]);
    [domain].into_iter().chain(parents.take(MAX_PARENT_LABELS))
}

/// RFC 9989 has replaced `pct` with `t=y`, but domains still use it while they try a policy out.
fn parse(texts: &[Vec<u8>]) -> TxtRecord {
    let is_trial = |text: &Vec<u8>| {
        let text = String::from_utf8_lossy(text).to_lowercase().replace([' ', '\t'], "");
        let mut shares = text.split(';').filter_map(|tag| tag.strip_prefix("pct=")?.parse().ok());
        text.starts_with("v=dmarc1") && shares.any(|share: u8| share < 100)
    };
    let record = DmarcRecord::parse_records(texts).map(|mut record| {
        record.t |= texts.iter().any(is_trial);
        record
    });
    record.into()
}

impl<'a> Dmarc<'a> {
    /// `others` are the domains that SPF and DKIM check.
    pub fn new<'b>(
        checks: Checks<'a>,
        domain: &str,
        others: impl Iterator<Item = &'b str>,
    ) -> Self {
        let (domain, cache) = (in_ascii(domain), &checks.resolver.cache);
        let home = registered_domain(&domain);
        let mut names: Vec<String> = with_parents(&domain).map(Into::into).collect();
        for other in others.filter(|&other| other != domain).map(in_ascii) {
            for name in with_parents(&other).filter(|_| registered_domain(&other) == home) {
                if names.len() < MAX_NAMES && names.iter().all(|known| known != name) {
                    names.push(name.into());
                }
            }
        }
        Self { checks, domain, names, gathered: Gathered::new(cache, &cache.dmarc) }
    }

    /// How many lookups it makes at once, at most.
    pub fn lookups(&self) -> usize {
        self.names.len()
    }

    pub async fn fetch_records(&self) {
        if self.domain.contains('.') {
            join_all(self.names.iter().map(|domain| self.fetch(domain))).await;
        }
    }

    async fn fetch(&self, domain: &str) {
        let (name, resolver) = (["_dmarc.", domain, "."].concat(), self.checks.resolver);
        let record = match resolver.cache.dmarc.get(name.as_str()) {
            Some(record) => record,
            None => match self.checks.in_time(resolver.records(&name, RecordType::TXT)).await {
                Some(Some(found)) => {
                    let record = parse(&found.texts());
                    resolver.cache.dmarc.insert(
                        name.as_str().into(),
                        record.clone(),
                        found.expires,
                    );
                    record
                }
                // Hardly any public suffix has a record, so its failure does not hide the domain's own.
                _ if domain.len() < registered_domain(&self.domain).len() => no_text(),
                _ => failed_lookup(),
            },
        };
        // This parent has another policy for names that do not exist.
        if domain != self.domain && matches!(&record, TxtRecord::Dmarc(it) if it.np != it.sp) {
            let exists = resolver.ask(|it| it.ipv4_lookup(&self.domain, Some(&self.gathered.ipv4)));
            self.checks.in_time(Box::pin(exists)).await;
        }
        self.gathered.txt.keep(name.into(), record);
    }

    /// The result and the policy, once the records are fetched.
    pub async fn result(
        &self,
        dkim: &[DkimOutput<'_>],
        spf_domain: &str,
        spf: SpfResult,
    ) -> (Outcome, DmarcPolicy) {
        let from = ["From: <a@", &self.domain, ">\r\n\r\n"].concat();
        let Some(from) = AuthenticatedMessage::parse(from.as_bytes()) else {
            return (Outcome::None, DmarcPolicy::None);
        };
        let spf = SpfOutput::new(String::new()).with_result(spf);
        let answer = self.checks.in_time(self.checks.resolver.ask(|client| {
            let question =
                DmarcParameters::new(&from, dkim, spf_domain.trim_end_matches('.'), &spf);
            client.verify_dmarc(Parameters::new(question).with_cache(&self.gathered))
        }));
        let Some(answer) = answer.await else { return (Outcome::TempError, DmarcPolicy::None) };
        let outcome = match answer.result() {
            DmarcResult::Pass => Outcome::Pass,
            DmarcResult::Fail(_) => Outcome::Fail,
            DmarcResult::TempError(_) => Outcome::TempError,
            DmarcResult::PermError(_) => Outcome::PermError,
            DmarcResult::None => Outcome::None,
        };
        let policy = match answer.policy() {
            Policy::Reject => DmarcPolicy::Reject,
            Policy::Quarantine => DmarcPolicy::Quarantine,
            _ => DmarcPolicy::None,
        };
        (outcome, policy)
    }
}
