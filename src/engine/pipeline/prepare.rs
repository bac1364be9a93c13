//! Takes a request through the steps before the tokens: who asks, reading, and gathering evidence.

use std::io;
use std::sync::Arc;

use super::header_changes::FoundHeaders;
use super::lookups::Lookups;
use super::privacy::Access;
use super::reader::Reader;
use super::request::{Asker, Request};
use super::threads::on_suitable_thread;
use crate::dns::{Priority, Signed, authentication_results};
use crate::engine::directory::host_names::host_name;
use crate::engine::directory::traffic::Noting;
use crate::engine::node::clock::now;
use crate::engine::node::entrance::Entrance;
use crate::engine::reports::intake::{Destinations, ReportsAndTraps};
use crate::engine::settings::current::CurrentSettings;
use crate::features::{Envelope, Login, ParsedMessage, Verification};

/// A message that has been read, with its evidence.
pub(super) struct Prepared {
    pub parsed: ParsedMessage,
    /// Its envelope. That has the recipients only if the asker has access.
    pub envelope: Arc<Envelope>,
    pub found_headers: FoundHeaders,
    /// What its lookups found.
    pub verification: Option<Verification>,
    pub access: Access,
    /// The report mailboxes and traps that it goes to.
    pub destinations: Destinations,
    pub asker: Asker,
    pub entrance: Entrance,
}

impl Prepared {
    /// Our `Authentication-Results`, if the lookups count as evidence.
    pub fn results(&self) -> Option<String> {
        let arrival = &self.parsed.arrival;
        Some(authentication_results(&self.envelope.server, arrival.verification.as_ref()?, arrival))
    }

    /// Whom it is for. A mailbox that the request names outranks the envelope.
    pub fn recipients(&self) -> Vec<&str> {
        let all = &self.envelope.recipients;
        let first = if self.access.mailbox().is_some() { all.len().saturating_sub(1) } else { 0 };
        all[first..].iter().map(String::as_str).collect()
    }
}

/// Whether a message is arriving from outside now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arriving {
    /// It is looked up in DNS, and noted in the traffic.
    Yes,
    No,
}

/// The parts that prepare a message.
pub(super) struct Preparer {
    pub settings: CurrentSettings,
    pub reader: Arc<Reader>,
    pub lookups: Arc<Lookups>,
    pub reports: Arc<ReportsAndTraps>,
}

impl Preparer {
    pub async fn prepare(&self, request: Request, arriving: Arriving) -> io::Result<Prepared> {
        let Request { message, mut envelope, addressing, asker, entrance } = request;
        let access = Access::of(&self.reader.directory, &addressing, &asker).await;
        let mut destinations = Destinations::default();
        if access != Access::Denied {
            let listed = addressing.recipients.iter().map(|recipient| recipient.address.as_str());
            destinations = match access.mailbox() {
                Some(mailbox) => self.reports.destinations([mailbox]),
                None => self.reports.destinations(listed),
            };
            let listed = addressing.recipients.into_iter().map(|recipient| recipient.address);
            envelope.recipients = listed.chain(addressing.mailbox).collect();
            if envelope.recipients.is_empty() {
                envelope.recipients.extend(access.mailbox().map(String::from));
            }
        }
        envelope.is_being_verified = arriving == Arriving::Yes && self.lookups.is_on();
        if envelope.is_being_verified && envelope.server.is_empty() {
            envelope.server = host_name().into();
        }
        let envelope = Arc::new(envelope);
        let (reader, given) = (Arc::clone(&self.reader), Arc::clone(&envelope));
        let keeps_earlier = self.settings.get().trust.earlier_filter.is_some();
        let read = move |bytes: &[u8]| {
            let server = given.is_being_verified.then_some(given.server.as_str());
            let found = FoundHeaders::of(bytes, server, keeps_earlier);
            (reader.read(bytes, &given), found, server.map(|_| Signed::of(bytes)))
        };
        let (mut parsed, found_headers, signed) = on_suitable_thread(message, &asker, read).await?;
        let mut verification = None;
        if let Some(signed) = signed {
            let priority = if asker.is_trusted() { Priority::MailServer } else { Priority::Other };
            verification =
                Box::pin(self.lookups.verify(&mut parsed, &signed, &envelope, priority)).await;
        }
        let is_traceable = envelope.address.is_some() || envelope.login == Login::Confirmed;
        if !is_traceable && parsed.arrival.own_hops == 0 {
            destinations.distrust_reports();
        }
        self.reader.gather_evidence(&mut parsed, access.mailbox(), now());
        let mut prepared = Prepared {
            parsed,
            envelope,
            found_headers,
            verification,
            access,
            destinations,
            asker,
            entrance,
        };
        self.gather_traffic(&mut prepared, arriving);
        Ok(prepared)
    }

    /// Only the mail server's word makes a message count as having arrived.
    pub fn gather_traffic(&self, message: &mut Prepared, arriving: Arriving) {
        let directory = &self.reader.directory;
        let mailboxes: Vec<_> =
            message.recipients().into_iter().filter_map(|it| directory.mailbox_for(it)).collect();
        let mailboxes: Vec<&str> = mailboxes.iter().map(|name| &**name).collect();
        let noting = if arriving == Arriving::Yes && message.asker.is_trusted() {
            Noting::Yes
        } else {
            Noting::No
        };
        self.reader.gather_traffic(&mut message.parsed, &mailboxes, now(), noting);
    }
}
