//! What mailweir's own lookups found out about a message. The daemon makes them, and this crate only reads the results.

use mailweir_message::domain_of;
use serde::{Deserialize, Serialize};

use crate::authentication::{Authenticated, Authentication};
use crate::parsed::ParsedMessage;

/// A result of RFC 8601.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Outcome {
    Pass,
    Fail,
    SoftFail,
    Neutral,
    TempError,
    PermError,
    None,
}

impl Outcome {
    /// Its name in `Authentication-Results`.
    pub fn name(self) -> &'static str {
        ["pass", "fail", "softfail", "neutral", "temperror", "permerror", "none"][self as usize]
    }
}

/// The result of checking one domain or host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checked {
    /// What was found.
    pub outcome: Outcome,
    /// In lower case. It is empty if there was none to check.
    pub domain: String,
}

/// What a domain asks receivers to do with mail that fails DMARC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum DmarcPolicy {
    #[default]
    None,
    Quarantine,
    Reject,
}

/// What a DNS list was asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Listed {
    /// The sending host's address.
    Client,
    /// The name in its greeting.
    Greeting,
    /// The domains in `From`, `Reply-To` and the envelope.
    Sender,
    /// The domains of the links.
    Links,
}

/// What an entry of a DNS list means. The graver ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ListMeaning {
    /// It sends or hosts spam.
    Spam,
    /// It may.
    Suspect,
    /// It is known to send wanted mail.
    Allowed,
}

/// An entry of a DNS list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// The list's name, which never holds its key.
    pub list: String,
    /// What it names.
    pub listed: Listed,
    /// What it says of that.
    pub meaning: ListMeaning,
}

/// The results of all lookups for one message. A check that could not be made is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verification {
    /// SPF, for the envelope sender's domain or else the greeting.
    pub spf: Option<Checked>,
    /// Each DKIM signature. An unsigned message has one result of `none`.
    pub dkim: Vec<Checked>,
    /// DMARC, for the domain in `From`.
    pub dmarc: Option<Checked>,
    /// That domain's policy.
    pub policy: DmarcPolicy,
    /// The ARC chain, with its last sealer.
    pub arc: Option<Checked>,
    /// Whether a trusted sealer found the message authenticated before it was forwarded.
    pub is_vouched_for: bool,
    /// Forward-confirmed reverse DNS, with the host's name.
    pub reverse_dns: Option<Checked>,
    /// The entries that the lists have.
    pub listings: Vec<Listing>,
}

impl Verification {
    /// Each result with the name of its method.
    pub fn results(&self) -> impl Iterator<Item = (&'static str, &Checked)> {
        let methods = [
            ("spf", self.spf.as_slice()),
            ("dkim", &self.dkim[..]),
            ("dmarc", self.dmarc.as_slice()),
            ("arc", self.arc.as_slice()),
            ("iprev", self.reverse_dns.as_slice()),
        ];
        methods.into_iter().flat_map(|(method, all)| all.iter().map(move |one| (method, one)))
    }

    /// Whether DMARC failed, and no trusted sealer explains why.
    pub fn fails_dmarc(&self) -> bool {
        !self.is_vouched_for && self.dmarc.as_ref().is_some_and(|it| it.outcome == Outcome::Fail)
    }

    /// Whether every check that could authenticate the sender was made and answered.
    pub(crate) fn is_complete(&self) -> bool {
        let mut all = self.spf.iter().chain(&self.dkim).chain(&self.dmarc);
        self.spf.is_some()
            && !self.dkim.is_empty()
            && all.all(|checked| checked.outcome != Outcome::TempError)
    }

    fn authenticates(&self, home: &str) -> Authenticated {
        let own = || self.spf.iter().chain(&self.dkim).filter(|it| domain_of(&it.domain) == home);
        let mut vouchers =
            own().chain(self.dmarc.iter().filter(|it| domain_of(&it.domain) == home));
        if self.fails_dmarc() {
            Authenticated::Failed
        } else if home.is_empty() {
            Authenticated::Unknown
        } else if self.is_vouched_for || vouchers.any(|it| it.outcome == Outcome::Pass) {
            Authenticated::Passed
        } else if self.is_complete()
            && own().any(|it| matches!(it.outcome, Outcome::Fail | Outcome::SoftFail))
        {
            Authenticated::Failed
        } else {
            Authenticated::Unknown
        }
    }
}

impl ParsedMessage {
    /// Takes in the results of our own lookups.
    ///
    /// A trusted host stands before us and may have changed the message. So its pass holds against our failure.
    pub fn set_verification(&mut self, mut verification: Verification) {
        let earlier = std::mem::take(&mut self.arrival.authentication);
        verification.is_vouched_for |= earlier.outcome == Authenticated::Passed;
        let sender = self.message.sender().map(|sender| sender.address.to_lowercase());
        let outcome = verification.authenticates(domain_of(&sender.unwrap_or_default()));
        let is_excused = |it: &Checked| {
            verification.is_vouched_for && matches!(it.outcome, Outcome::Fail | Outcome::SoftFail)
        };
        let answered = verification
            .results()
            .filter(|(_, it)| it.outcome != Outcome::TempError && !is_excused(it));
        let results: Vec<_> =
            answered.map(|(method, it)| [method, "=", it.outcome.name()].concat()).collect();
        self.arrival.authentication = Authentication {
            outcome: if outcome == Authenticated::Unknown { earlier.outcome } else { outcome },
            results: if results.is_empty() { earlier.results } else { results },
        };
        self.arrival.verification = Some(Box::new(verification));
    }
}
