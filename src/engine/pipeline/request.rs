//! What an entrance hands to the pipeline.

use std::io;
use std::sync::Arc;

use crate::engine::node::entrance::Entrance;
use crate::features::Envelope;

/// An entrance notes no more recipients than this. Postfix accepts no more by default.
pub const MAX_RECIPIENTS: usize = 1000;

/// A message, with all that its entrance knows about it.
pub struct Request {
    /// Its bytes.
    pub message: Arc<dyn RawMessage>,
    /// Who handed it over.
    pub envelope: Envelope,
    /// Whom it is for.
    pub addressing: Addressing,
    /// Who asks.
    pub asker: Asker,
    /// The way by which it came.
    pub entrance: Entrance,
}

/// A message's bytes, in memory or on disk.
pub trait RawMessage: Send + Sync {
    /// How many of them are read.
    fn size(&self) -> usize;
    /// The bytes, if they are in memory.
    fn in_memory(&self) -> Option<&[u8]>;
    /// A copy of the bytes.
    fn load(&self) -> io::Result<Vec<u8>>;
}

impl RawMessage for Vec<u8> {
    fn size(&self) -> usize {
        self.len()
    }

    fn in_memory(&self) -> Option<&[u8]> {
        Some(self)
    }

    fn load(&self) -> io::Result<Vec<u8>> {
        Ok(self.clone())
    }
}

/// Whom a message is for.
#[derive(Clone, Debug, Default)]
pub struct Addressing {
    /// The mailbox that the client names, by its name or an address. It outranks the recipients.
    pub mailbox: Option<String>,
    /// The envelope's recipients.
    pub recipients: Vec<Recipient>,
}

impl Addressing {
    /// For the mailbox with this name or address, or for none.
    pub fn named(mailbox: Option<&str>) -> Self {
        let mailbox = mailbox.filter(|name| !name.trim().is_empty());
        Self { mailbox: mailbox.map(Into::into), recipients: Vec::new() }
    }

    /// The recipients' addresses, and then the mailbox that is named.
    pub fn addresses(&self) -> Vec<String> {
        self.recipients.iter().map(|it| &it.address).chain(&self.mailbox).cloned().collect()
    }
}

/// An address in `RCPT TO`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipient {
    /// The address, without angle brackets.
    pub address: String,
    /// The mail server has said that it delivers this address to a mailbox, and does not relay it.
    pub is_local: bool,
}

impl Recipient {
    /// A recipient of whom only the address is known.
    pub fn new(address: &str) -> Self {
        Self { address: address.trim_matches(['<', '>', ' ']).into(), is_local: false }
    }
}

/// Who asks, as far as that could be verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Asker {
    /// Someone who has given the password, or who has the state folder open.
    Admin,
    /// The mail server.
    MailServer,
    /// Another user of this host.
    User {
        /// Their number.
        uid: u32,
        /// Their login name, if they are a person and not a service.
        login: Option<String>,
    },
    /// Anyone else, and anyone who could not be identified.
    Unknown,
}

impl Asker {
    /// Whether they may act for every mailbox.
    pub fn is_trusted(&self) -> bool {
        matches!(self, Self::Admin | Self::MailServer)
    }
}

/// What a verdict is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The message is on its way to a mailbox, and the verdict is recorded.
    Delivery,
    /// Someone only wants to know. It leaves no trace.
    Query,
    /// A Sieve rule is about to file the message, and wants a folder for it.
    Filing,
}
