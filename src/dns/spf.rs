//! Checks SPF (RFC 7208).
//!
//! mail-auth evaluates the records that have been gathered. Where it stops for want of one, that is fetched
//! and it starts again. So no explanation (`exp=`) is ever fetched, and no name is too odd to look up.

use hickory_resolver::proto::rr::{RData, RecordType};
use mail_auth::spf::verify::SpfParameters;
use mail_auth::{Mx, Parameters, ResolverCache, SpfResult};

use super::cache::Answer;
use super::gathered::{Gathered, OfType};
use super::records::is_unusual;
use super::resolver::Resolver;
use super::spf_syntax;
use super::verifier::Client;

/// It ends by itself, since mail-auth allows ten lookups and each round adds one answer.
pub(super) async fn check(resolver: &Resolver, client: &Client) -> SpfResult {
    let Client { address, helo, server, .. } = client;
    let question = match client.sender.as_deref() {
        Some("") | None => SpfParameters::helo(*address, helo, server),
        Some(sender) => SpfParameters::mail_from(*address, helo, server, sender),
    };
    let gathered = Gathered::new(&resolver.cache, &resolver.cache.spf);
    loop {
        let answer =
            resolver.ask(|it| it.verify_spf(Parameters::new(question).with_cache(&gathered)));
        let result = answer.await.result();
        if result != SpfResult::TempError
            || Box::pin(fetch_missed(resolver, &gathered)).await.is_none()
        {
            return result;
        }
    }
}

/// Fetches the answer that an evaluation has stopped for. `None` if a lookup has really failed.
async fn fetch_missed(resolver: &Resolver, gathered: &Gathered<'_>) -> Option<()> {
    if let Some(name) = gathered.txt.take_missed() {
        let found = resolver.records(&name, RecordType::TXT).await?;
        let record = spf_syntax::parse(&found.texts());
        gathered.txt.insert(name.into(), record.into(), found.expires);
        return Some(());
    }
    let mx = fetch_unusual(resolver, &gathered.mx, RecordType::MX, |data| match data {
        RData::MX(mx) => {
            let exchanges = [mx.exchange.to_lowercase().to_ascii().into()].into();
            Some(Mx { exchanges, preference: mx.preference })
        }
        _ => None,
    });
    let ipv4 = fetch_unusual(resolver, &gathered.ipv4, RecordType::A, |data| match data {
        RData::A(address) => Some(address.0),
        _ => None,
    });
    let ipv6 = fetch_unusual(resolver, &gathered.ipv6, RecordType::AAAA, |data| match data {
        RData::AAAA(address) => Some(address.0),
        _ => None,
    });
    let (mx, ipv4, ipv6) = tokio::join!(mx, ipv4, ipv6);
    mx.or(ipv4).or(ipv6)
}

async fn fetch_unusual<T: Clone>(
    resolver: &Resolver,
    answers: &OfType<'_, Answer<T>>,
    kind: RecordType,
    pick: fn(&RData) -> Option<T>,
) -> Option<()> {
    let name = answers.take_missed().filter(|name| is_unusual(name))?;
    let found = resolver.records(&name, kind).await?;
    answers.insert(name.into(), found.answer(pick), found.expires);
    Some(())
}
