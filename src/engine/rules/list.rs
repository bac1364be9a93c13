//! An allow or block list, in a form that answers as quickly for a million entries as for ten.

use std::net::IpAddr;

use foldhash::HashSet;
use serde::Deserialize;

use super::entry::{Entry, widening};
use crate::features::Network;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct List {
    senders: HashSet<Box<str>>,
    /// In order, and none inside another.
    networks: Vec<Network>,
    attachments: HashSet<Box<str>>,
}

impl FromIterator<Entry> for List {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut list = Self::default();
        for entry in entries {
            match entry {
                Entry::Sender(sender) => _ = list.senders.insert(sender.into()),
                Entry::Client(network) => list.networks.push(network),
                Entry::Attachment(kind) => _ = list.attachments.insert(kind.into()),
            }
        }
        list.networks.sort_by_cached_key(|it| (it.ends()[0], std::cmp::Reverse(it.ends()[1])));
        list.networks.dedup_by(|later, earlier| earlier.contains(later.ends()[0]));
        list
    }
}

impl TryFrom<Vec<String>> for List {
    type Error = String;

    fn try_from(entries: Vec<String>) -> Result<Self, String> {
        entries.iter().map(|entry| entry.parse::<Entry>()).collect()
    }
}

impl List {
    pub fn is_empty(&self) -> bool {
        !self.has_senders() && self.networks.is_empty() && self.attachments.is_empty()
    }

    pub fn has_senders(&self) -> bool {
        !self.senders.is_empty()
    }

    pub fn networks(&self) -> &[Network] {
        &self.networks
    }

    /// The entry for a plain address, or for its domain.
    pub fn sender_entry(&self, address: &str) -> Option<String> {
        widening(address).find(|name| self.senders.contains(*name)).map(Into::into)
    }

    /// The network that holds a client.
    pub fn client_entry(&self, client: IpAddr) -> Option<String> {
        let after = self.networks.partition_point(|network| network.ends()[0] <= client);
        self.networks[..after].last().filter(|it| it.contains(client)).map(ToString::to_string)
    }

    pub fn has_attachment(&self, kind: &str) -> bool {
        self.attachments.contains(kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_is_found_in_any_mix_of_nested_networks() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let network = |_| format!("192.0.{}.{}/{}", rng.u8(..4), rng.u8(..), rng.u8(23..=32));
            let mut written: Vec<_> = (0..20).map(network).collect();
            written.push("2001:db8::/32".into());
            let networks: Vec<Network> = written.iter().map(|it| it.parse().unwrap()).collect();
            let list = List::try_from(written).unwrap();
            for client in (0..1280u32).map(|n| IpAddr::from((0xc000_0000 + n).to_be_bytes())) {
                let expected = networks.iter().any(|network| network.contains(client));
                assert_eq!(list.client_entry(client).is_some(), expected, "{client}");
            }
            assert!(list.client_entry("2001:db8::1".parse().unwrap()).is_some());
        }
    }
}
