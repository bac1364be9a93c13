//! The one path for a message: read, gather evidence, tokens, score, decide, record.
//!
//! An entrance only translates between its protocol and a [`Request`] and a [`Decision`]. Whose
//! mailbox counts, what is recorded and what a dry run holds back are all settled here. No verdict
//! waits for the store.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::info;

use super::decision::{Action, Decision, HeaderChanges};
use super::marks::Mark;
use super::privacy::Access;
use super::request::{Asker, Entrance, Purpose, Request};
use super::{Engine, Learned, STAYS, now, readers};
use crate::features::ParsedMessage;
use crate::model::{Class, Explanation};

/// A suggested folder waits this long for the store to have it, which other nodes' watchers ask.
const STORE_PATIENCE: Duration = Duration::from_secs(2);

/// A message that has been read, with its evidence.
struct Prepared {
    parsed: ParsedMessage,
    /// The names of the verdict headers that it came with.
    verdict_names: BTreeSet<String>,
    access: Access,
    asker: Asker,
    entrance: Entrance,
}

/// Someone has tried to teach a mailbox that is not theirs. It does not say whether that exists.
#[derive(Debug)]
pub struct NotAllowed;

impl std::fmt::Display for NotAllowed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("only a mailbox's owner and the mail server may teach without the password")
    }
}

impl std::error::Error for NotAllowed {}

impl Engine {
    /// Decides what becomes of a message. It fails only if that was spooled and cannot be read back.
    pub async fn process(&self, request: Request, purpose: Purpose) -> io::Result<Decision> {
        let started = Instant::now();
        let mut message = self.prepare(request).await?;
        let tokens = message.parsed.tokens(self.key());
        let verdict = self.score_tokens(&message.parsed, &tokens, message.access.mailbox());
        let found = std::mem::take(&mut message.verdict_names);
        let mut decision = Decision::new(&verdict, message.entrance, found);
        match purpose {
            Purpose::Query => return Ok(decision),
            Purpose::Delivery => self.record_delivery(&message, &decision, started),
            Purpose::Filing if decision.is_spam() => {}
            Purpose::Filing => decision.folder = self.choose_folder(&message).await,
        }
        Ok(if self.is_dry_run() { Decision::default() } else { decision })
    }

    /// Says why a message scores as it does.
    pub async fn process_for_explanation(&self, request: Request) -> io::Result<Explanation> {
        let Prepared { parsed, access, .. } = self.prepare(request).await?;
        Ok(self.explain(&parsed, access.mailbox().unwrap_or_default()))
    }

    /// Teaches messages as a class, or with none withdraws their lessons. It fails with [`NotAllowed`]
    /// if an asker may not do that.
    pub async fn process_lessons(
        self: &Arc<Self>,
        requests: Vec<Request>,
        class: Option<Class>,
    ) -> Result<Vec<Learned>> {
        let mut batches: Vec<(Access, Vec<ParsedMessage>)> = Vec::new();
        for request in requests {
            let Prepared { parsed, access, .. } = self.prepare(request).await?;
            match batches.last_mut() {
                _ if access == Access::Denied => return Err(NotAllowed.into()),
                Some((same, parsed_messages)) if *same == access => parsed_messages.push(parsed),
                _ => batches.push((access, vec![parsed])),
            }
            tokio::task::coop::consume_budget().await;
        }
        let mut outcomes = Vec::new();
        for (access, parsed_messages) in batches {
            let mailbox = access.mailbox().unwrap_or_default();
            outcomes.extend(self.correct(mailbox, parsed_messages, class).await?);
        }
        Ok(outcomes)
    }

    /// Takes a letter that a user who logged in is sending. It gets no verdict, and its recipients become
    /// correspondents of the mailbox that the request names.
    pub async fn process_outgoing(&self, request: Request) -> io::Result<Decision> {
        if let Some(login) = &request.addressing.mailbox {
            self.note_local_address(login, &request.asker);
        }
        let listed = request.addressing.recipients.iter();
        let recipients: Vec<_> = listed.map(|recipient| recipient.address.clone()).collect();
        let Prepared { parsed, access, .. } = self.prepare(request).await?;
        if let Some(mailbox) = access.mailbox() {
            self.note_letter(mailbox, &parsed.message, &recipients, now());
        }
        Ok(Decision::default())
    }

    /// The steps up to the tokens.
    async fn prepare(&self, request: Request) -> io::Result<Prepared> {
        let Request { message, mut envelope, addressing, asker, entrance } = request;
        let access = self.access(&addressing, &asker).await;
        if access != Access::Denied {
            let listed = addressing.recipients.into_iter().map(|recipient| recipient.address);
            envelope.recipients = listed.chain(addressing.mailbox).collect();
        }
        let settings = Arc::clone(&self.settings.read());
        let read = move |bytes: &[u8]| {
            (settings.trust.read(bytes, &envelope), HeaderChanges::verdict_names(bytes))
        };
        let (mut parsed, verdict_names) = readers::read(message, &asker, read).await?;
        self.gather_evidence(&mut parsed, &access).await;
        Ok(Prepared { parsed, verdict_names, access, asker, entrance })
    }

    /// Adds what the message's bytes cannot say. No lock is held here, so a source of evidence may wait.
    async fn gather_evidence(&self, parsed: &mut ParsedMessage, access: &Access) {
        if let Some(mailbox) = access.mailbox() {
            self.recognise(parsed, mailbox, now());
        }
    }

    /// Every verdict is logged and counted. Only one for an asker with access is kept.
    fn record_delivery(&self, message: &Prepared, decision: &Decision, started: Instant) {
        let Prepared { parsed, access, asker, entrance, .. } = message;
        let Some(score) = decision.score else { return };
        let mailbox = access.mailbox().unwrap_or_default();
        self.announce(parsed, mailbox, score, *entrance, started);
        if *access != Access::Denied {
            self.keep(parsed, mailbox, score, *entrance, None);
        }
        if self.is_dry_run() {
            let message_id = parsed.message.id();
            match decision.action {
                Action::Reject => info!(mailbox, message_id, "would reject"),
                Action::Tag => info!(mailbox, message_id, "would tag as spam"),
                Action::Accept if decision.headers.is_empty() => {}
                Action::Accept => info!(mailbox, message_id, "would tag as ham"),
            }
        } else if decision.is_spam() {
            let fingerprint = parsed.message.fingerprint();
            match access.mailbox() {
                _ if asker.is_trusted() => self.mark(fingerprint, Mark::Tagged),
                Some(mailbox) => self.mark(fingerprint, Mark::TaggedIn(mailbox)),
                None => {}
            }
        }
    }

    /// The folder of which the mailbox's sorter is sure. It is recorded, so that the message teaches
    /// nothing when it turns up there.
    async fn choose_folder(&self, message: &Prepared) -> Option<String> {
        let (parsed, mailbox) = (&message.parsed, message.access.mailbox()?);
        let suggestion = self.suggest(parsed, mailbox)?;
        let folder =
            (suggestion.folder_sure && suggestion.id != STAYS).then_some(suggestion.folder)?;
        if self.is_dry_run() {
            info!(mailbox, folder, message_id = parsed.message.id(), "would suggest");
        } else {
            self.mark(parsed.message.fingerprint(), Mark::Suggested { mailbox, folder: &folder });
            // If that fails, the mark waits in memory.
            let _ = tokio::time::timeout(STORE_PATIENCE, self.save_marks()).await;
        }
        Some(folder)
    }
}
