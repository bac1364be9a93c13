//! How a message came.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::authentication::{Authenticated, Authentication};
use crate::evidence::earlier_filter::EarlierVerdict;
use crate::evidence::traffic::Traffic;
use crate::evidence::verification::Verification;
use crate::sender::look_alikes::Likeness;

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
    /// The addresses in `RCPT TO`.
    pub recipients: Vec<String>,
    /// Whether the client has logged in.
    pub login: Login,
    /// The name that it has logged in with.
    pub user: String,
    /// The mail server's name for the message.
    pub queue_id: String,
    /// The mail server's own name.
    pub server: String,
    /// Whether we are about to write `Authentication-Results` in that name, so that none in the message is ours.
    pub is_being_verified: bool,
}

/// What the mail server says of a client's login.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Login {
    /// Nothing.
    #[default]
    Unknown,
    /// The client has logged in.
    Confirmed,
    /// The server has accepted the message, so the newest `Received` header is its own and tells.
    InReceived,
}

/// The circumstances of a message's arrival.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    /// The first host outside our own that handled it.
    pub address: Option<IpAddr>,
    pub host: String,
    pub helo: String,
    /// Where bounces go, in lower case; empty for a bounce.
    pub sender: Option<String>,
    /// How many `Received` headers, from the top, our own hosts wrote.
    pub own_hops: usize,
    pub authentication: Authentication,
    /// Whether the mailbox had written to the sender.
    pub from_correspondent: bool,
    /// Whether `From` names the site's own domain, or that of a real recipient.
    #[serde(default)]
    pub claims_own_domain: bool,
    /// Whether it was taken out of another filter's report.
    #[serde(default)]
    pub was_wrapped: bool,
    /// Whether one of the site's users handed it in, after a login.
    #[serde(default)]
    pub has_logged_in: bool,
    /// The site's domains at which its recipient may have colleagues. It is empty unless the admin has named them.
    #[serde(default)]
    pub own_domains: Vec<String>,
    /// How the domain in `From` relates to the site's own.
    #[serde(default)]
    pub likeness: Likeness,
    /// What our own lookups found, if any were made.
    #[serde(default)]
    pub verification: Option<Box<Verification>>,
    /// What a trusted filter before us made of it.
    #[serde(default)]
    pub earlier_verdict: Option<EarlierVerdict>,
    /// What the site's recent mail said of it.
    #[serde(default)]
    pub traffic: Traffic,
    /// Whether it is on its way out. An account may be stolen, so its sender's name then earns no trust.
    #[serde(skip)]
    pub is_outbound: bool,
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

    /// Whether the names and addresses that it gives for its sender may well be someone else's.
    pub(crate) fn is_identity_doubted(&self) -> bool {
        self.is_outbound
            || self.likeness == Likeness::Imitation
            || (self.authentication.outcome == Authenticated::Failed && !self.has_logged_in)
    }
}
