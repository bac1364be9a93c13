//! How a message came: from the envelope in transit, and from our own hosts' headers on disk.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::Reading;
use super::authentication::{Authenticated, Authentication};
use super::received::Hop;
use mailweir_message::Message;

/// Whose word is taken about a message's origin.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The hosts whose `Authentication-Results` count.
    pub authentication_hosts: Vec<String>,
    /// Our own relays, beside those on loopback and private addresses.
    pub relays: Vec<Network>,
}

/// An address, or a network such as `192.0.2.0/24`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Network(IpNet);

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let network =
            text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        network
            .map(Self)
            .map_err(|_| format!("{text:?} is not an IP address, or a network like 192.0.2.0/24"))
    }
}

/// What the mail server knows of a message in transit. On disk all of it is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Envelope {
    /// The client's address.
    pub address: Option<IpAddr>,
    /// The name that the address resolved to.
    pub host: String,
    /// The name that the client gave.
    pub helo: String,
    /// The address in `MAIL FROM`.
    pub sender: Option<String>,
}

/// The circumstances of a message's arrival.
///
/// Lessons store this in order of declaration, so a change here needs a new lesson format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    /// The first host outside our own that handled it.
    pub(super) address: Option<IpAddr>,
    pub(super) host: String,
    pub(super) helo: String,
    /// Where bounces go, in lower case; empty for a bounce.
    pub(super) sender: Option<String>,
    /// How many `Received` headers, from the top, our own hosts wrote.
    pub(super) own_hops: usize,
    pub(super) authentication: Authentication,
    /// Whether the mailbox had written to the sender.
    pub from_correspondent: bool,
}

impl Arrival {
    /// The address that bounces go to, if it is known.
    pub fn sender(&self) -> Option<&str> {
        self.sender.as_deref()
    }

    /// Whether a trusted host found that the domain in `From` sent the message.
    pub fn is_authenticated(&self) -> bool {
        self.authentication.outcome == Authenticated::Passed
    }
}

impl Settings {
    /// Reads a message, and how it came.
    pub fn read(&self, bytes: &[u8], envelope: &Envelope) -> Reading {
        let message = Message::read(bytes);
        let (own_hops, client) = self.client(&message, envelope);
        let sender = envelope.sender.as_deref().or_else(|| message.header("return-path"));
        let name = |name: &str| {
            if name.contains('[') || name == "unknown" {
                String::new()
            } else {
                name.to_lowercase()
            }
        };
        let arrival = Arrival {
            address: client.address,
            host: name(client.host),
            helo: client.helo.to_lowercase(),
            sender: sender.map(|sender| sender.trim_matches(['<', '>', ' ']).to_lowercase()),
            own_hops,
            authentication: Authentication::read(&message, &self.authentication_hosts, own_hops),
            from_correspondent: false,
        };
        Reading { message, arrival }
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

    fn is_own(&self, address: IpAddr) -> bool {
        let is_private = match address {
            IpAddr::V4(address) => address.is_private() || address.is_link_local(),
            IpAddr::V6(address) => address.is_unique_local() || address.is_unicast_link_local(),
        };
        is_private
            || address.is_loopback()
            || address.is_unspecified()
            || self.relays.iter().any(|Network(relay)| relay.contains(&address))
    }
}
