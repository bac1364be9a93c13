//! Reads what a `Received` header says of the host that handed a message over.

use std::net::IpAddr;

/// The `from` clause of one hop (RFC 5321, 4.4).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Hop<'a> {
    /// The name that the client gave.
    pub helo: &'a str,
    /// The name that its address resolved to.
    pub host: &'a str,
    pub address: Option<IpAddr>,
}

impl<'a> Hop<'a> {
    /// Reads `from HELO (HOST [ADDRESS])`, and Exim's and qmail's variations on it.
    pub fn parse(header: &'a str) -> Self {
        let mut hop = Self::default();
        let mut words = header.split_ascii_whitespace();
        if !words.next().is_some_and(|word| word.eq_ignore_ascii_case("from")) {
            return hop;
        }
        // The first word is the client's to choose, so an address there counts only if it is alone.
        let first = words.next().unwrap_or_default();
        let (mut named_helo, mut helo_is_next) = (None, false);
        for word in words.take_while(|word| !word.eq_ignore_ascii_case("by")).take(8) {
            let word = word.trim_matches(['(', ')']);
            if std::mem::take(&mut helo_is_next) {
                named_helo = Some(word);
            } else if let Some(helo) = word.strip_prefix("helo=") {
                named_helo = Some(helo);
            } else if word == "HELO" || word == "EHLO" {
                helo_is_next = true;
            } else if hop.address.is_none() {
                hop.address = address_in(word);
                if hop.address.is_none() && word.contains('.') {
                    hop.host = word.rsplit('@').next().unwrap_or(word);
                }
            }
        }
        hop.address = hop.address.or_else(|| address_in(first));
        hop.helo = named_helo.unwrap_or(first);
        if named_helo.is_some() && first.contains('.') && !first.starts_with('[') {
            hop.host = first;
        }
        hop
    }
}

fn address_in(word: &str) -> Option<IpAddr> {
    let inside =
        word.split_once('[').map_or(word, |(_, rest)| rest.split(']').next().unwrap_or(rest));
    let address: IpAddr = inside.strip_prefix("IPv6:").unwrap_or(inside).parse().ok()?;
    Some(address.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_forms_of_postfix_exim_and_qmail() {
        let expected =
            Hop { helo: "helo.test", host: "host.test", address: "192.0.2.7".parse().ok() };
        for header in [
            "from helo.test (host.test [192.0.2.7]) by mx.test (Postfix) with ESMTP id 1",
            "from host.test ([192.0.2.7]:4711 helo=helo.test) by mx.test with esmtp",
            "from host.test (HELO helo.test) (192.0.2.7) by mx.test with SMTP",
        ] {
            assert_eq!(Hop::parse(header), expected, "{header}");
        }
    }

    #[test]
    fn an_address_given_as_helo_does_not_pass_for_the_client() {
        for header in [
            "from [127.0.0.1] (unknown [192.0.2.7]) by mx.test",
            "from [192.0.2.7] (helo=[127.0.0.1]) by mx.test",
        ] {
            assert_eq!(Hop::parse(header).address, "192.0.2.7".parse().ok(), "{header}");
        }
    }
}
