//! Takes a message through all the steps, with the live model.
//!
//! An entrance only translates between its protocol and a [`Request`] and a [`Disposition`]. Whose
//! mailbox counts, what is recorded and what a dry run holds back are all settled here. No verdict
//! waits for the store. Only a folder suggestion does, and for two seconds at most.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::info;

use super::disposition::Disposition;
use super::lookups::Lookups;
use super::outbound::Outbound;
use super::prepare::{Arriving, Prepared, Preparer};
use super::privacy::Access;
use super::reader::Reader;
use super::request::{Purpose, Request};
use super::scorer::Scorer;
use crate::engine::node::entrance::Entrance;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::engine::reports::intake::ReportsAndTraps;
use crate::engine::rules::verdict::{Action, Verdict};
use crate::engine::settings::current::CurrentSettings;
use crate::engine::sorting::sorters::Sorters;
use crate::engine::training::teacher::Teacher;
use crate::engine::verdicts::advice::{Advice, AdviceLog};
use crate::engine::verdicts::log::{Delivered, Filed, Given, InTransit, VerdictLog};
use crate::features::{Login, ParsedMessage};
use crate::model::{Explanation, Score};

/// A folder suggestion waits this long to be stored. A watcher on another node needs it, to know that
/// the owner did not file the message.
const STORE_PATIENCE: Duration = Duration::from_secs(2);

/// A message that lies in a watched mailbox.
#[derive(Clone, Copy)]
pub struct StoredMessage<'a> {
    /// As [`Reader::read_stored`] gave it.
    pub parsed: &'a ParsedMessage,
    pub mailbox: &'a str,
    pub entrance: Entrance,
    pub delivered: Delivered,
}

/// Why a stored message gets a verdict.
#[derive(Clone, Copy)]
pub enum Occasion {
    /// The watcher acts on the verdict, which is logged, counted and kept. Its work began at this time.
    Acting(Instant),
    /// The mail server has already filed the message as spam. The verdict is kept, and it is logged
    /// and counted if that was another filter's doing.
    AlreadyFiled(Instant),
}

/// Takes each message through all the steps.
pub struct Pipeline {
    pub(super) settings: CurrentSettings,
    pub(super) key: HashKey,
    /// The steps that read a message.
    pub reader: Arc<Reader>,
    /// The evidence from DNS.
    pub lookups: Arc<Lookups>,
    /// The steps that score it.
    pub scorer: Arc<Scorer>,
    /// The counts of what each login sends.
    pub outbound: Arc<Outbound>,
    pub(super) preparer: Preparer,
    pub(super) verdicts: Arc<VerdictLog>,
    advice: Arc<AdviceLog>,
    sorters: Arc<Sorters>,
    pub(super) teacher: Arc<Teacher>,
    pub(super) reports: Arc<ReportsAndTraps>,
}

impl Pipeline {
    pub fn new(
        node: &Node,
        reader: &Arc<Reader>,
        scorer: &Arc<Scorer>,
        (verdicts, advice): (&Arc<VerdictLog>, &Arc<AdviceLog>),
        sorters: &Arc<Sorters>,
        teacher: &Arc<Teacher>,
        reports: &Arc<ReportsAndTraps>,
    ) -> Arc<Self> {
        let lookups = Lookups::new(node, verdicts);
        Arc::new(Self {
            settings: node.settings.clone(),
            key: node.key.clone(),
            reader: Arc::clone(reader),
            scorer: Arc::clone(scorer),
            outbound: Outbound::new(node, &reader.directory),
            preparer: Preparer {
                settings: node.settings.clone(),
                reader: Arc::clone(reader),
                lookups: Arc::clone(&lookups),
                reports: Arc::clone(reports),
            },
            lookups,
            verdicts: Arc::clone(verdicts),
            advice: Arc::clone(advice),
            sorters: Arc::clone(sorters),
            teacher: Arc::clone(teacher),
            reports: Arc::clone(reports),
        })
    }

    /// Decides what becomes of a message. It fails only if that was spooled and cannot be read back.
    pub async fn process(&self, request: Request, purpose: Purpose) -> io::Result<Disposition> {
        let (started, is_delivery) = (Instant::now(), purpose == Purpose::Delivery);
        if is_delivery && request.envelope.login == Login::Confirmed {
            return Box::pin(self.process_outbound(request, started)).await;
        }
        let arriving = if is_delivery { Arriving::Yes } else { Arriving::No };
        // The envelope will not have the recipients that an asker without access names, but the log does.
        let named = (!request.asker.is_trusted()).then(|| request.addressing.addresses());
        let mut message = self.preparer.prepare(request, arriving).await?;

        let mut verdict =
            self.scorer.score_for(&message.parsed, message.access.mailbox(), &message.recipients());
        let score = verdict.score;
        if is_delivery {
            verdict = self.as_far_as_possible(verdict, &message);
        }
        let found = std::mem::take(&mut message.found_headers);
        let mut disposition = Disposition::new(&verdict, message.results(), found);
        disposition.verification = message.verification.take();
        match purpose {
            Purpose::Query => return Ok(disposition),
            Purpose::Delivery => {
                let recipients = named.as_ref().unwrap_or(&message.envelope.recipients);
                self.record_delivery(&message, recipients, score, &verdict, &disposition, started);
                self.reports.note_in_transit(&message.destinations, &message.parsed);
            }
            Purpose::Filing if disposition.is_spam() => {}
            Purpose::Filing => disposition.folder = self.choose_folder(&message).await,
        }
        Ok(if self.settings.get().dry_run { Disposition::default() } else { disposition })
    }

    /// Gives and records the verdict on a message in a watched mailbox.
    pub fn process_stored(&self, message: StoredMessage<'_>, occasion: Occasion) -> Score {
        let score = self.scorer.score(message.parsed, Some(message.mailbox)).score;
        self.record_stored(message, score, occasion);
        score
    }

    /// Only records it, for a watcher that scores many messages and then acts on a few.
    pub fn record_stored(&self, message: StoredMessage<'_>, score: Score, occasion: Occasion) {
        let StoredMessage { parsed, mailbox, entrance, delivered } = message;
        let given =
            Given { parsed, mailbox: Some(mailbox), score, entrance, delivered: Some(delivered) };
        match occasion {
            Occasion::AlreadyFiled(_) if delivered.filed != Filed::InJunk => {}
            Occasion::Acting(started) | Occasion::AlreadyFiled(started) => {
                self.verdicts.announce(given, None, started);
            }
        }
        self.verdicts.keep(given, &[mailbox]);
    }

    /// Says why a message scores as it does.
    pub async fn process_for_explanation(&self, request: Request) -> io::Result<Explanation> {
        let mut message = self.preparer.prepare(request, Arriving::No).await?;
        // While the store is away, it is explained without its lookups.
        let _ = self.lookups.restore(message.access.mailbox(), &mut [&mut message.parsed]).await;
        self.preparer.gather_traffic(&mut message, Arriving::No);
        Ok(self.scorer.explain(&message.parsed, message.access.mailbox()))
    }

    /// Every verdict is logged and counted. Only one for an asker with access is kept.
    fn record_delivery(
        &self,
        message: &Prepared,
        recipients: &[String],
        score: Score,
        verdict: &Verdict,
        disposition: &Disposition,
        started: Instant,
    ) {
        let Prepared { parsed, envelope, access, asker, entrance, .. } = message;
        let given = Given {
            parsed,
            mailbox: access.mailbox(),
            score,
            entrance: *entrance,
            delivered: None,
        };
        let transit =
            InTransit { action: verdict.action, rule: &verdict.rule, envelope, recipients };
        self.verdicts.announce(given, Some(transit), started);
        let is_dry_run = self.settings.get().dry_run;
        // Deferred mail gets its verdict when it comes again.
        if verdict.action == Action::Defer && !is_dry_run {
            return;
        }
        if *access != Access::Denied {
            self.verdicts.keep(given, &message.recipients());
        }
        if is_dry_run {
            let (mailbox, message_id) = (access.mailbox().unwrap_or_default(), parsed.message.id());
            match verdict.action {
                Action::Tag => info!(mailbox, message_id, "would tag as spam"),
                Action::Accept if disposition.headers.is_empty() => {}
                Action::Accept => info!(mailbox, message_id, "would tag as ham"),
                action => info!(mailbox, message_id, "would {}", action.name()),
            }
        } else if disposition.is_spam() {
            let fingerprint = parsed.message.fingerprint();
            // The mail server's tag holds for every mailbox, and an owner's only for their own.
            match access.mailbox() {
                _ if asker.is_trusted() => self.advice.note(fingerprint, Advice::Spam),
                Some(mailbox) => self.advice.note(fingerprint, Advice::SpamIn(mailbox)),
                None => {}
            }
        }
    }

    /// The folder of which the mailbox's sorter is sure. It is recorded, so that the message teaches
    /// nothing when it turns up there.
    async fn choose_folder(&self, message: &Prepared) -> Option<String> {
        let (parsed, mailbox) = (&message.parsed, message.access.mailbox()?);
        let folder = self.sorters.sure_folder(parsed, mailbox)?.folder;
        if self.settings.get().dry_run {
            info!(mailbox, folder, message_id = parsed.message.id(), "would suggest");
        } else {
            self.advice
                .note(parsed.message.fingerprint(), Advice::Folder { mailbox, folder: &folder });
            // If that fails, the advice waits in memory.
            let _ = tokio::time::timeout(STORE_PATIENCE, self.advice.save()).await;
        }
        Some(folder)
    }
}
