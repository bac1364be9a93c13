//! Sendmail's milter protocol, as Postfix speaks it: versions 2 to 6.
//!
//! A frame is a 32-bit length, a command letter and its data. Wherever the server allows it we ask not
//! to reply, so a message costs one round trip and not one for each header.

use std::collections::BTreeMap;
use std::io;

use tokio_util::bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

use super::{malformed, text};
use crate::engine::{HeaderChanges, MAX_RECIPIENTS, RESULTS, Recipient};
use crate::features::{Envelope, Login};
use crate::message::verdict_headers::is_verdict;

/// A longer frame ends the connection. Servers send 64 KiB of body, or one header, at a time.
const MAX_FRAME_BYTES: usize = 2 << 20;
/// Past this many kinds of verdict header, only those that we write ourselves are still stripped.
const MAX_VERDICT_NAMES: usize = 100;

/// The transports, as `{rcpt_mailer}` names them, that end in a mailbox and do not relay.
const DELIVERY_AGENTS: [&[u8]; 7] =
    [b"local", b"virtual", b"lmtp", b"dovecot", b"maildrop", b"procmail", b"cyrus"];

/// `SMFIF_ADDHDRS` and `SMFIF_CHGHDRS`.
const ACTIONS: u32 = 0x01 | 0x10;
/// `SMFIF_QUARANTINE`, without which mail is tagged and not held.
const QUARANTINE: u32 = 0x20;
/// `SMFIP_HDR_LEADSPC`: a header's value comes and goes with the space after its colon. DKIM's simple
/// canonicalisation needs that.
const LEADING_SPACE: u32 = 0x10_0000;
/// `SMFIP_NOEOH`, `SMFIP_NOUNKNOWN` and `SMFIP_NODATA`: events that we have no use for.
const SKIPPED: u32 = 0x40 | 0x100 | 0x200;
/// Each event that expects a reply, with the `SMFIP_NR_*` flag that waives it.
const WAIVERS: [(u8, u32); 9] = [
    (b'L', 0x80),
    (b'C', 0x1000),
    (b'H', 0x2000),
    (b'M', 0x4000),
    (b'R', 0x8000),
    (b'T', 0x1_0000),
    (b'U', 0x2_0000),
    (b'N', 0x4_0000),
    (b'B', 0x8_0000),
];

/// What is known of a message at its end, beside its bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mail {
    /// Who handed it over.
    pub envelope: Envelope,
    /// Whom it is for.
    pub recipients: Vec<Recipient>,
    /// How many headers of each name carry a verdict.
    pub verdict_headers: BTreeMap<String, u32>,
}

/// What the server has to do next.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Send this.
    Reply(Vec<u8>),
    /// A client has named a sender.
    Envelope(Box<Envelope>),
    /// More of the message.
    Data(Bytes),
    /// The message is complete, and the mail server waits for our decision.
    End(Box<Mail>),
    /// Forget the message so far.
    Abort,
    /// Close the connection.
    Quit,
}

/// One connection's state.
#[derive(Default)]
pub struct Milter {
    /// Whether the server is to wait for a reply to `MAIL FROM`. Postfix holds back the events that need none
    /// until `DATA`, and lookups could not begin before.
    pub wants_sender_early: bool,
    /// The protocol flags that both sides agreed on.
    flags: u32,
    /// What both sides agreed that we may do.
    actions: u32,
    mail: Mail,
    in_body: bool,
    /// The macros have said that the next recipient is delivered to a mailbox.
    is_next_local: bool,
    /// An event that follows the one just returned.
    next: Option<Event>,
}

fn frame(command: u8, pieces: &[&[u8]]) -> Vec<u8> {
    let data = pieces.concat();
    [&(data.len() as u32 + 1).to_be_bytes()[..], &[command], &data].concat()
}

/// The reply that lets a message pass.
pub fn accept() -> Vec<u8> {
    frame(b'c', &[])
}

/// The reply that refuses a message for good.
pub fn reject(text: &str) -> Vec<u8> {
    frame(b'y', &[b"550 5.7.1 ", text.replace('%', "%%").as_bytes(), b"\0"])
}

/// The reply that asks the sender to try again.
pub fn defer(text: &str) -> Vec<u8> {
    frame(b'y', &[b"451 4.7.1 ", text.replace('%', "%%").as_bytes(), b"\0"])
}

impl Milter {
    /// What goes between a header's colon and its value as the server gives it, unless the value has that.
    fn space(&self) -> &'static [u8] {
        if self.flags & LEADING_SPACE == 0 { b" " } else { b"" }
    }

    /// The request to keep a message in the queue, if the server allows that.
    pub fn hold(&self, reason: &str) -> Vec<u8> {
        if self.actions & QUARANTINE == 0 {
            Vec::new()
        } else {
            frame(b'q', &[reason.as_bytes(), b"\0"])
        }
    }

    /// The requests that make these changes to a message's headers.
    pub fn restamp(&self, mail: &Mail, changes: &HeaderChanges) -> Vec<u8> {
        let is_removed =
            |name: &str| changes.removed.iter().any(|it| it.eq_ignore_ascii_case(name));
        let verdicts = mail.verdict_headers.iter().filter(|(name, _)| is_removed(name));
        let verdicts = verdicts
            .flat_map(|(name, &count)| (1..=count).map(move |index| (name.as_str(), index)));
        // Changes apply one by one and count from 1 for each name, so the last goes first.
        let removed =
            verdicts.chain(changes.removed_results.iter().map(|&index| (RESULTS, index))).rev();
        let deletions = removed
            .map(|(name, index)| frame(b'm', &[&index.to_be_bytes(), name.as_bytes(), b"\0\0"]));
        let space: &[u8] = if self.space().is_empty() { b" " } else { b"" };
        let insertions = changes.added.iter().rev().map(|(name, value)| {
            frame(b'i', &[&[0; 4], name.as_bytes(), b"\0", space, value.as_bytes(), b"\0"])
        });
        deletions.chain(insertions).flatten().collect()
    }

    fn negotiate(&mut self, mut offer: Bytes) -> io::Result<Event> {
        let mut number =
            || offer.try_get_u32().map_err(|_| malformed("the milter negotiation is cut short"));
        let (version, actions, flags) = (number()?, number()?, number()?);
        if version < 2 || actions & ACTIONS != ACTIONS {
            return Err(malformed(
                "the mail server does not let milters change headers; set milter_protocol = 6",
            ));
        }
        self.actions = actions & (ACTIONS | QUARANTINE);
        let waived = WAIVERS.iter().filter(|(event, _)| *event != b'M' || !self.wants_sender_early);
        self.flags =
            flags & waived.fold(SKIPPED | LEADING_SPACE, |wanted, (_, flag)| wanted | flag);
        Ok(Event::Reply(frame(
            b'O',
            &[
                &version.min(6).to_be_bytes(),
                &self.actions.to_be_bytes(),
                &self.flags.to_be_bytes(),
            ],
        )))
    }

    /// Starts another message from the same client, and returns the one so far.
    fn reset(&mut self) -> Mail {
        let Envelope { address, host, helo, server, .. } = self.mail.envelope.clone();
        let envelope = Envelope { address, host, helo, server, ..Envelope::default() };
        self.in_body = false;
        std::mem::replace(&mut self.mail, Mail { envelope, ..Mail::default() })
    }

    fn on_header(&mut self, name: &[u8], value: &[u8]) -> Event {
        if name.first().is_some_and(|first| first.eq_ignore_ascii_case(&b'x')) {
            let (name, found) = (text(name).to_ascii_lowercase(), &mut self.mail.verdict_headers);
            let is_ours = matches!(
                name.as_str(),
                "x-spam" | "x-spam-flag" | "x-spam-status" | "x-spam-level" | "x-mailweir-folder"
            );
            if is_verdict(&name)
                && (is_ours || found.len() < MAX_VERDICT_NAMES || found.contains_key(&name))
            {
                *found.entry(name).or_default() += 1;
            }
        }
        Event::Data([name, b":", self.space(), value, b"\n"].concat().into())
    }

    fn on_body(&mut self, chunk: Bytes) -> Event {
        Event::Data(if std::mem::replace(&mut self.in_body, true) {
            chunk
        } else {
            [b"\n", &chunk[..]].concat().into()
        })
    }

    fn on_frame(&mut self, command: u8, data: Bytes) -> io::Result<Option<Event>> {
        let mut strings = data.split(|&byte| byte == 0);
        let mut string = || strings.next().unwrap_or_default();
        let mut event = None;
        match command {
            b'O' => return self.negotiate(data).map(Some),
            b'D' => {
                let macros: Vec<_> =
                    data.get(1..).unwrap_or_default().split(|&byte| byte == 0).collect();
                let value = |name: &[u8]| {
                    let mut pairs = macros.as_chunks::<2>().0.iter();
                    pairs.find(|pair| pair[0] == name && !pair[1].is_empty()).map(|pair| pair[1])
                };
                let envelope = &mut self.mail.envelope;
                if let Some(user) = value(b"{auth_authen}") {
                    (envelope.login, envelope.user) = (Login::Confirmed, text(user));
                }
                for (name, field) in [(b"i", &mut envelope.queue_id), (b"j", &mut envelope.server)]
                {
                    value(name).into_iter().for_each(|value| *field = text(value));
                }
                self.is_next_local =
                    value(b"{rcpt_mailer}").is_some_and(|agent| DELIVERY_AGENTS.contains(&agent));
            }
            b'C' => {
                // The host, a letter for the family, a 16-bit port, and the address.
                let host = string();
                let address = text(data.get(host.len() + 4..).unwrap_or_default());
                let address =
                    address.trim_end_matches('\0').trim_start_matches("IPv6:").parse().ok();
                let server = std::mem::take(&mut self.mail.envelope.server);
                self.mail.envelope =
                    Envelope { address, host: text(host), server, ..Envelope::default() };
            }
            b'H' => self.mail.envelope.helo = text(string()),
            b'M' => {
                self.mail.envelope.sender = Some(text(string()));
                event = Some(Event::Envelope(self.mail.envelope.clone().into()));
            }
            b'R' if self.mail.recipients.len() < MAX_RECIPIENTS => {
                let is_local = std::mem::take(&mut self.is_next_local);
                self.mail.recipients.push(Recipient { is_local, ..Recipient::new(&text(string())) })
            }
            b'L' => event = Some(self.on_header(string(), string())),
            b'B' => event = Some(self.on_body(data)),
            b'E' => {
                let last = self.on_body(data);
                self.next = Some(Event::End(Box::new(self.reset())));
                return Ok(Some(last));
            }
            b'A' | b'K' => {
                self.reset();
                event = Some(Event::Abort);
            }
            b'Q' => event = Some(Event::Quit),
            b'R' | b'T' | b'U' | b'N' => {}
            _ => return Err(malformed("this is not the milter protocol")),
        }
        if WAIVERS.iter().any(|&(waived, flag)| waived == command && self.flags & flag == 0) {
            self.next = Some(Event::Reply(accept()));
        }
        Ok(event.or_else(|| self.next.take()))
    }
}

impl Decoder for Milter {
    type Item = Event;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Event>> {
        while self.next.is_none() {
            let Some(length) =
                input.first_chunk().map(|length| u32::from_be_bytes(*length) as usize)
            else {
                break;
            };
            if !(1..=MAX_FRAME_BYTES).contains(&length) {
                return Err(malformed(
                    "this is not the milter protocol: a frame has an impossible length",
                ));
            }
            if input.len() < 4 + length {
                break;
            }
            let whole = input.split_to(4 + length).freeze();
            if let Some(event) = self.on_frame(whole[4], whole.slice(5..))? {
                return Ok(Some(event));
            }
        }
        Ok(self.next.take())
    }
}
