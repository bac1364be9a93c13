//! Works out how a message came: from the envelope in transit, and from our own hosts' headers on disk.

use std::net::IpAddr;

use mailweir_message::{Message, addresses, domain_of};
use serde::Deserialize;

use crate::arrival::{Arrival, Envelope};
use crate::authentication::{Authenticated, Authentication, OwnHops};
use crate::enclosures::Allowance;
use crate::evidence::earlier_filter::EarlierFilter;
use crate::network::Network;
use crate::parsed::ParsedMessage;
use crate::received::Hop;
use crate::sender::look_alikes::{Likeness, likeness};

/// A sender is compared with this many of the site's domains: the recipients' own, and then the first.
const COMPARED_DOMAINS: usize = 8;

/// Whose word is taken about a message's origin.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The hosts whose `Authentication-Results` count.
    pub authentication_hosts: Vec<String>,
    /// Our own relays, beside those on loopback and private addresses.
    pub relays: Vec<Network>,
    /// The forwarders and mailing lists whose ARC seals are believed, by their domains.
    pub arc_sealers: Vec<String>,
    /// A filter before us whose score and findings count.
    pub earlier_filter: Option<EarlierFilter>,
    /// The site's own domains.
    #[serde(skip)]
    pub domains: Vec<String>,
}

impl Settings {
    /// Reads a message, and how it came. The report of one of the site's own filters is read as the message
    /// that it wraps.
    pub fn read(&self, bytes: &[u8], envelope: &Envelope) -> ParsedMessage {
        self.read_within(bytes, envelope, &mut Allowance::default())
    }

    /// Reads a message, and none that is attached to it by itself.
    pub(crate) fn read_alone(&self, bytes: &[u8], envelope: &Envelope) -> ParsedMessage {
        let message = Message::read(bytes);
        let arrival = self.arrival(&message, envelope);
        ParsedMessage { message, arrival, attached: None, enclosures: None }
    }

    pub(crate) fn arrival(&self, message: &Message, envelope: &Envelope) -> Arrival {
        let (own_hops, client) = self.client(message, envelope);
        let sender = envelope.sender.as_deref().or_else(|| message.header("return-path"));
        let is_unnamed = client.host.contains('[') || client.host == "unknown";
        let is_connected = envelope.address.is_some_and(|at| !self.is_own(at.to_canonical()));
        let hops = OwnHops { count: own_hops, is_certain: !is_connected };
        let is_ours = |host: &&str| {
            envelope.is_being_verified
                && host.trim().trim_end_matches('.').eq_ignore_ascii_case(&envelope.server)
        };
        let trusted = self.authentication_hosts.iter().map(String::as_str);
        let trusted: Vec<_> = trusted.filter(|host| !is_ours(host)).collect();
        let mut authentication = Authentication::read(message, &trusted, hops);
        let own_domains = self.compared_domains(envelope);
        let likeness = self.likeness(message, &own_domains);
        if (likeness, authentication.outcome) == (Likeness::Same, Authenticated::Unknown)
            && Authentication::admits_failure(message)
        {
            authentication.outcome = Authenticated::Failed;
        }
        Arrival {
            address: client.address,
            host: if is_unnamed { String::new() } else { client.host.to_lowercase() },
            helo: client.helo.to_lowercase(),
            sender: sender.map(|sender| sender.trim_matches(['<', '>', ' ']).to_lowercase()),
            own_hops,
            authentication,
            claims_own_domain: self.claims_own_domain(message, envelope, own_hops),
            has_logged_in: self.has_logged_in(message, own_hops, envelope),
            own_domains,
            likeness,
            earlier_verdict: self.earlier_filter.and_then(|filter| filter.verdict(message)),
            ..Arrival::default()
        }
    }

    fn compared_domains(&self, envelope: &Envelope) -> Vec<String> {
        let is_recipients = |domain: &&String| {
            let mut hosts = envelope.recipients.iter().filter_map(|to| to.rsplit_once('@'));
            hosts.any(|(_, host)| host.trim_end_matches('>').eq_ignore_ascii_case(domain))
        };
        let others = self.domains.iter().filter(|domain| !is_recipients(domain));
        self.domains
            .iter()
            .filter(is_recipients)
            .chain(others)
            .take(COMPARED_DOMAINS)
            .cloned()
            .collect()
    }

    fn likeness(&self, message: &Message, compared: &[String]) -> Likeness {
        let Some(sender) = message.sender().filter(|_| !compared.is_empty()) else {
            return Likeness::Unrelated;
        };
        let host = sender.domain().trim_end_matches('.').to_lowercase();
        if self.domains.contains(&host) {
            return Likeness::Same;
        }
        compared.iter().map(|own| likeness(&host, own)).max().unwrap_or_default()
    }

    /// Whether `From` names the site's domain or a real recipient's. `To` is the sender's to choose, so on
    /// disk the recipients are those that our own hosts have written into the headers.
    fn claims_own_domain(&self, message: &Message, envelope: &Envelope, own_hops: usize) -> bool {
        let Some(sender) = message.sender().map(|sender| sender.address.to_lowercase()) else {
            return false;
        };
        let mut hops = 0;
        let ours = message.headers.iter().take_while(|&(name, _)| {
            let is_ours = hops < own_hops;
            hops += usize::from(name == "received");
            is_ours
        });
        let delivered = ours.filter_map(|(name, value)| match name {
            "delivered-to" | "x-original-to" | "envelope-to" => addresses(value).next(),
            "received" => addresses(value.rsplit_once(" for ")?.1).next(),
            _ => None,
        });
        let given = envelope.recipients.iter().filter(|recipient| recipient.contains('@'));
        let named = self.domains.iter().chain(given).map(|name| name.trim_matches(['<', '>']));
        let (home, mut own) = (domain_of(&sender), named.chain(delivered.map(|to| to.address)));
        own.any(|own| domain_of(&own.to_lowercase()) == home)
    }

    /// The first outside client, and the number of `Received` headers down to the one that names it.
    fn client<'a>(&self, message: &'a Message, envelope: &'a Envelope) -> (usize, Hop<'a>) {
        let mut hops = message.headers.all("received").map(Hop::parse);
        let is_outside = |hop: &Hop<'_>| hop.address.is_some_and(|address| !self.is_own(address));
        let address = envelope.address.map(|address| address.to_canonical());
        let connected = Hop { helo: &envelope.helo, host: &envelope.host, address };
        if is_outside(&connected) {
            // A milter runs before the server writes its own header, and other filters after.
            let written = hops.next().is_some_and(|hop| hop.address == address);
            return (usize::from(written), connected);
        }
        let mut count = 0;
        let client = hops.inspect(|_| count += 1).find(is_outside);
        (count, client.unwrap_or_default())
    }

    /// Whether an address is one of the site's own hosts, and so is never a message's client.
    pub fn is_own(&self, address: IpAddr) -> bool {
        let is_private = match address {
            IpAddr::V4(address) => address.is_private() || address.is_link_local(),
            IpAddr::V6(address) => address.is_unique_local() || address.is_unicast_link_local(),
        };
        is_private
            || is_inside_microsoft(address)
            || address.is_loopback()
            || address.is_unspecified()
            || self.relays.iter().any(|relay| relay.contains(address))
    }
}

/// Whether an address is in 2603:10x6::/32, from which Microsoft 365 passes mail on among its own hosts.
/// Mail that leaves it, also for another of its customers, comes from other addresses.
fn is_inside_microsoft(address: IpAddr) -> bool {
    let IpAddr::V6(address) = address else { return false };
    matches!(address.segments(), [0x2603, region, ..] if region & 0xff0f == 0x1006)
}
