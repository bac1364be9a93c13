//! Decides from the `Authentication-Results` of trusted hosts whether a message is from whom it says.
//!
//! A sender can write any host's name into such a header. So only those count that stand where the site's
//! own hosts write, and a lower one can never overturn a higher one.

use mailweir_message::{Message, domain_of};
use serde::{Deserialize, Serialize};

use crate::dkim;
use crate::results_header::{Check, Results};

/// Whether the domain in `From` really sent a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Authenticated {
    /// No trusted host said.
    #[default]
    Unknown,
    /// DMARC passed. Or it did not fail, and SPF or DKIM passed for the sender's own domain.
    Passed,
    /// DMARC failed. Or another check failed, and none passed for the sender's own domain.
    Failed,
}

/// What the trusted hosts found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Authentication {
    /// Each result, such as `dkim=pass`.
    pub results: Vec<String>,
    /// What they add up to.
    pub outcome: Authenticated,
}

const METHODS: [&str; 5] = ["spf", "dkim", "dmarc", "arc", "iprev"];

impl Check {
    fn has_failed(&self) -> bool {
        self.result.ends_with("fail")
    }

    fn is_failed_dmarc(&self) -> bool {
        self.method == "dmarc" && self.has_failed()
    }

    /// Whether it shows that the registered domain `home` sent the message.
    fn vouches_for(&self, home: &str) -> bool {
        let properties: &[&str] = match self.method.as_str() {
            "spf" => &["smtp.mailfrom"],
            "dkim" => &["header.d", "header.i"],
            "dmarc" => &["header.from"],
            _ => &[],
        };
        let mut named = properties.iter().filter_map(|name| self.property(name));
        self.result == "pass" && !home.is_empty() && named.next().map(domain_of) == Some(home)
    }
}

/// How many `Received` headers, from the top, the site's own hosts wrote.
#[derive(Clone, Copy)]
pub(crate) struct OwnHops {
    pub count: usize,
    /// False while the mail server is still receiving the message. It may not have written its header yet,
    /// and then a sender can write one that looks the same.
    pub is_certain: bool,
}

impl Authentication {
    pub(crate) fn read(message: &Message, trusted: &[&str], own_hops: OwnHops) -> Self {
        if trusted.is_empty() {
            return Self::default();
        }
        let checks = believed_checks(message, trusted, own_hops);
        let results = checks.iter().map(|check| format!("{}={}", check.method, check.result));
        Self { results: results.collect(), outcome: outcome(&checks, message) }
    }

    /// Whether the topmost `Authentication-Results`, whoever wrote it, says that DMARC failed. No sender forges that.
    pub(crate) fn admits_failure(message: &Message) -> bool {
        let results = message.header("authentication-results").and_then(Results::parse);
        results.iter().flat_map(|results| &results.checks).any(Check::is_failed_dmarc)
    }
}

fn outcome(checks: &[Check], message: &Message) -> Authenticated {
    let sender = message.sender().map(|sender| sender.address.to_lowercase()).unwrap_or_default();
    if checks.iter().any(Check::is_failed_dmarc) {
        Authenticated::Failed
    } else if checks.iter().any(|check| check.vouches_for(domain_of(&sender))) {
        Authenticated::Passed
    } else if checks.iter().any(Check::has_failed) {
        Authenticated::Failed
    } else {
        Authenticated::Unknown
    }
}

/// Whether these results, such as those that a forwarder has sealed, authenticate a message's sender.
pub fn vouches_for_sender(results: &str, message: &Message) -> bool {
    Results::parse(results).is_some_and(|it| outcome(&it.checks, message) == Authenticated::Passed)
}

/// Whether an `Authentication-Results` header says that this host wrote it.
pub fn is_in_name_of(results: &str, host: &str) -> bool {
    Results::parse(results).is_some_and(|results| results.is_from_any(&[host]))
}

/// The checks that the trusted hosts made, each method from one header.
///
/// What stands above the `Received` header that names the client is surely ours. Below it, or if that header
/// may itself be forged, ours cannot be told from the sender's. There only the topmost
/// header is believed whole, and only if there is none further up.
fn believed_checks(message: &Message, trusted: &[&str], own_hops: OwnHops) -> Vec<Check> {
    let (mut hops, mut above, mut below) = (0, Vec::new(), Vec::new());
    for (name, value) in message.headers.iter() {
        hops += usize::from(name == "received");
        if hops > own_hops.count {
            break;
        }
        let results = (name == "authentication-results").then(|| Results::parse(value)).flatten();
        if let Some(results) = results.filter(|results| results.is_from_any(trusted)) {
            if hops < own_hops.count { &mut above } else { &mut below }.push(results.checks);
        }
    }
    let (is_sure, mut believed) = (own_hops.is_certain && !above.is_empty(), Vec::<Check>::new());
    for (rank, mut checks) in if above.is_empty() { below } else { above }.into_iter().enumerate() {
        // A lower header may be the sender's. Its failures are believed, since nobody forges those.
        // Its `dkim=pass` needs a signature of that domain in the message. The site's verifier reports
        // on every signature, so its own result would then be higher up, and would win.
        let may_be_ours = |check: &Check| {
            check.result != "pass"
                || (!believed.iter().any(Check::has_failed)
                    && dkim::signers(message).any(|signer| {
                        check.method == "dkim" && check.vouches_for(domain_of(&signer))
                    }))
        };
        checks.retain(|check| {
            METHODS.contains(&check.method.as_str())
                && believed.iter().all(|higher| higher.method != check.method)
                && (is_sure || rank == 0 || may_be_ours(check))
        });
        believed.extend(checks);
    }
    believed
}
