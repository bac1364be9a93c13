//! An IP address or network, as an admin writes it.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use serde::Deserialize;

/// An address, or a network such as `192.0.2.0/24`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Network(IpNet);

impl Network {
    /// Whether an address is in it.
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.contains(&address)
    }

    /// Its lowest and its highest address.
    pub fn ends(&self) -> [IpAddr; 2] {
        [self.0.network(), self.0.broadcast()]
    }
}

impl std::fmt::Display for Network {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Logs and Postfix's tables put an address in brackets.
        let plain = text.trim().replace(['[', ']'], "");
        let address = || plain.parse().map(|address: IpAddr| address.to_canonical().into());
        let network = plain.parse().or_else(|_| address());
        network
            .map(Self)
            .map_err(|_| format!("{text:?} is not an IP address, or a network like 192.0.2.0/24"))
    }
}

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
