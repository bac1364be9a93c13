//! Makes a stranger send doubtful mail twice. Real mail servers try again, and the lists have meanwhile had time to learn of a campaign.

use std::net::IpAddr;

use crate::engine::directory::recent::Recent;
use crate::features::{Arrival, Key, Outcome};
use crate::lessons::{DAY, MINUTE, Time};
use crate::message::registered_domain;

/// A retry passes after this long. Postfix and Exim wait five minutes or more.
const DELAY: Time = 4 * MINUTE;
/// A sender that has passed is not delayed again, unless it is silent for this long.
const REMEMBERED: Time = 35 * DAY;

/// Notes an attempt to deliver a message, and says whether it has to wait.
///
/// Large senders try again from another host. So a sender is known by its domain if SPF passed, and else by its network.
pub fn must_wait(recent: &Recent, key: Key, arrival: &Arrival, client: IpAddr, now: Time) -> bool {
    let spf = arrival.verification.as_ref().and_then(|found| found.spf.as_ref());
    let domain =
        arrival.sender().and_then(|it| it.rsplit_once('@')).map_or("", |(_, domain)| domain);
    let network = match client {
        _ if !domain.is_empty() && spf.is_some_and(|it| it.outcome == Outcome::Pass) => 0,
        IpAddr::V4(address) => key.hash(0, &address.octets()[..3]),
        IpAddr::V6(address) => key.hash(0, &address.octets()[..8]),
    };
    let subject = key.hash(key.hash(network, b"greylist"), registered_domain(domain).as_bytes());
    recent.note(subject, None, now, |_| REMEMBERED);
    recent.since(subject, now).is_some_and(|since| now - since < DELAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_passes_from_the_same_network_once_the_delay_is_over() {
        let (recent, arrival) = (
            Recent::default(),
            Arrival { sender: Some("a@b.example".into()), ..Arrival::default() },
        );
        let waits = |client: &str, now| {
            must_wait(&recent, Key::from_seed(1), &arrival, client.parse().unwrap(), now)
        };
        assert!(waits("192.0.2.1", 0) && waits("192.0.2.1", DELAY - 1));
        assert!(!waits("192.0.2.9", DELAY) && waits("198.51.100.1", DELAY));
        assert!(!waits("192.0.2.1", 30 * DAY) && !waits("192.0.2.1", 60 * DAY));
        assert!(waits("192.0.2.1", 100 * DAY));
    }
}
