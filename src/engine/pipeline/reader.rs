//! The first two steps: read a message, and gather the evidence that its bytes do not hold.
//!
//! Neither uses the store. What they find is kept in the [`ParsedMessage`], so a retrain needs no clock and no network.

use std::sync::Arc;

use crate::engine::directory::addresses::Directory;
use crate::engine::directory::traffic::Noting;
use crate::engine::node::hash_key::HashKey;
use crate::engine::settings::current::{CurrentSettings, Settings};
use crate::features::{Envelope, Key, ParsedMessage};
use crate::lessons::Time;

/// Reads messages.
pub struct Reader {
    settings: CurrentSettings,
    /// The source of evidence on mailboxes and their correspondents.
    pub directory: Arc<Directory>,
}

impl Reader {
    pub fn new(settings: &CurrentSettings, directory: &Arc<Directory>) -> Arc<Self> {
        Arc::new(Self { settings: settings.clone(), directory: Arc::clone(directory) })
    }

    /// A reader that needs no engine. It knows of no mailbox until its directory is told.
    pub fn standalone(settings: Settings, key: Key) -> Arc<Self> {
        let settings = CurrentSettings::new(settings);
        Self::new(&settings, &Directory::new(&settings, &HashKey::new(key)))
    }

    /// Parses a message, and works out from its headers and its envelope where it came from.
    pub fn read(&self, bytes: &[u8], envelope: &Envelope) -> ParsedMessage {
        self.settings.get().trust.read(bytes, envelope)
    }

    /// Adds what was known of a message when it arrived for this mailbox, or for none.
    pub fn gather_evidence(
        &self,
        parsed: &mut ParsedMessage,
        mailbox: Option<&str>,
        arrived: Time,
    ) {
        if let Some((mailbox, sender)) = mailbox.zip(parsed.message.sender()) {
            let correspondents = &self.directory.correspondents;
            parsed.arrival.from_correspondent =
                correspondents.had_written(mailbox, sender.address, arrived);
        }
        let report = parsed.enclosures.as_mut().filter(|enclosures| enclosures.is_report);
        for reported in report.into_iter().flat_map(|report| &mut report.messages) {
            self.gather_evidence(reported, mailbox, arrived);
        }
    }

    /// Adds what the site's recent mail says of a message that arrived for these mailboxes.
    pub fn gather_traffic(
        &self,
        parsed: &mut ParsedMessage,
        mailboxes: &[&str],
        arrived: Time,
        noting: Noting,
    ) {
        let traffic = &self.directory.traffic;
        parsed.arrival.traffic =
            traffic.observe(&traffic.trace(parsed), mailboxes, arrived, noting);
    }

    /// Both steps, for a message that lies in a mailbox and so has lost its envelope.
    pub fn read_stored(&self, bytes: &[u8], mailbox: &str, arrived: Time) -> ParsedMessage {
        let mut parsed =
            self.read(bytes, &Envelope { recipients: vec![mailbox.into()], ..Envelope::default() });
        self.directory.note_delivery(mailbox, &parsed.message);
        self.gather_evidence(&mut parsed, Some(mailbox), arrived);
        self.gather_traffic(&mut parsed, &[mailbox], arrived, Noting::Yes);
        parsed
    }
}
