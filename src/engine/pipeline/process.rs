//! Takes a message through all the steps, with the live model.
//!
//! An entrance only translates between its protocol and a [`Request`] and a [`Disposition`]. Whose
//! mailbox counts, what is recorded and what a dry run holds back are all settled here. No verdict
//! waits for the store. Only a folder suggestion does, and for two seconds at most.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::info;

use super::disposition::{Action, Disposition, HeaderChanges};
use super::privacy::Access;
use super::reader::Reader;
use super::request::{Asker, Purpose, Request};
use super::scorer::Scorer;
use super::threads::on_suitable_thread;
use crate::engine::node::clock::now;
use crate::engine::node::entrance::Entrance;
use crate::engine::node::shared::Node;
use crate::engine::reports::intake::{Destinations, ReportsAndTraps};
use crate::engine::settings::current::CurrentSettings;
use crate::engine::settings::rules::Verdict;
use crate::engine::sorting::sorters::Sorters;
use crate::engine::training::changes::Learned;
use crate::engine::training::teacher::Teacher;
use crate::engine::verdicts::advice::{Advice, AdviceLog};
use crate::engine::verdicts::log::{Delivered, Given, VerdictLog};
use crate::features::{Login, ParsedMessage};
use crate::model::{Class, Explanation, Score};

/// A folder suggestion waits this long to be stored. A watcher on another node needs it, to know that
/// the owner did not file the message.
const STORE_PATIENCE: Duration = Duration::from_secs(2);

/// A message that has been read, with its evidence.
struct Prepared {
    parsed: ParsedMessage,
    /// The names of the verdict headers that it came with.
    verdict_names: BTreeSet<String>,
    access: Access,
    /// The report mailboxes and traps that it goes to.
    destinations: Destinations,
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
    /// The mail server has already filed the message as spam. The verdict is only kept, for the console.
    AlreadyFiled,
}

/// Takes each message through all the steps.
pub struct Pipeline {
    settings: CurrentSettings,
    /// The steps that read a message.
    pub reader: Arc<Reader>,
    /// The steps that score it.
    pub scorer: Arc<Scorer>,
    verdicts: Arc<VerdictLog>,
    advice: Arc<AdviceLog>,
    sorters: Arc<Sorters>,
    teacher: Arc<Teacher>,
    reports: Arc<ReportsAndTraps>,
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
        Arc::new(Self {
            settings: node.settings.clone(),
            reader: Arc::clone(reader),
            scorer: Arc::clone(scorer),
            verdicts: Arc::clone(verdicts),
            advice: Arc::clone(advice),
            sorters: Arc::clone(sorters),
            teacher: Arc::clone(teacher),
            reports: Arc::clone(reports),
        })
    }

    /// Decides what becomes of a message. It fails only if that was spooled and cannot be read back.
    pub async fn process(&self, request: Request, purpose: Purpose) -> io::Result<Disposition> {
        let started = Instant::now();
        let mut message = self.prepare(request).await?;

        let mut verdict = self.scorer.score(&message.parsed, message.access.mailbox());
        let score = verdict.score;
        if purpose == Purpose::Delivery && message.destinations.must_reach(&message.parsed) {
            // Some mail servers act on the points themselves, whatever action we name.
            let score = Score { points: score.points.min(0.0), ..score };
            verdict = Verdict { score, ready: true, reject: false };
        }
        let found = std::mem::take(&mut message.verdict_names);
        let mut disposition = Disposition::new(&verdict, message.entrance, found);
        match purpose {
            Purpose::Query => return Ok(disposition),
            Purpose::Delivery => {
                self.record_delivery(&message, score, &disposition, started);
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
        if let Occasion::Acting(started) = occasion {
            self.verdicts.announce(given, started);
        }
        self.verdicts.keep(given);
    }

    /// Says why a message scores as it does.
    pub async fn process_for_explanation(&self, request: Request) -> io::Result<Explanation> {
        let Prepared { parsed, access, .. } = self.prepare(request).await?;
        Ok(self.scorer.explain(&parsed, access.mailbox()))
    }

    /// Teaches messages as a class. Given no class, it withdraws their lessons. It fails with [`NotAllowed`]
    /// if an asker may not do that.
    pub async fn process_lessons(
        &self,
        requests: Vec<Request>,
        class: Option<Class>,
    ) -> Result<Vec<Learned>> {
        let mut batches: Vec<(Access, Vec<ParsedMessage>)> = Vec::new();
        for mut request in requests {
            // A client that teaches names its own user there, and not who sent the message.
            request.envelope.login = Login::Unknown;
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
            outcomes.extend(self.teacher.correct(access.mailbox(), parsed_messages, class).await?);
        }
        Ok(outcomes)
    }

    /// Takes a letter that a user who logged in is sending. It gets no verdict, and its recipients become
    /// correspondents of the mailbox that the request names. If it goes to a report mailbox, it teaches.
    pub async fn process_outgoing(&self, request: Request) -> io::Result<Disposition> {
        if let Some(login) = &request.addressing.mailbox
            && request.asker.is_trusted()
        {
            self.reader.directory.note_local_address(login);
        }
        let listed = request.addressing.recipients.iter();
        let recipients: Vec<_> = listed.map(|recipient| recipient.address.clone()).collect();
        let destinations = self.reports.destinations(recipients.iter().map(String::as_str));
        let Prepared { parsed, access, asker, .. } = self.prepare(request).await?;
        if asker.is_trusted() {
            self.reports.note_in_transit(&destinations.without_traps(), &parsed);
        }
        if let Some(mailbox) = access.mailbox() {
            self.reader.directory.note_letter(mailbox, &parsed.message, &recipients, now());
        }
        Ok(Disposition::default())
    }

    /// The steps up to the tokens.
    async fn prepare(&self, request: Request) -> io::Result<Prepared> {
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
        }
        let is_traceable = envelope.address.is_some() || envelope.login == Login::Confirmed;
        let reader = Arc::clone(&self.reader);
        let read = move |bytes: &[u8]| {
            (reader.read(bytes, &envelope), HeaderChanges::verdict_names(bytes))
        };
        let (mut parsed, verdict_names) = on_suitable_thread(message, &asker, read).await?;
        self.reader.gather_evidence(&mut parsed, access.mailbox(), now());
        if !is_traceable && parsed.arrival.own_hops == 0 {
            destinations.distrust_reports();
        }
        Ok(Prepared { parsed, verdict_names, access, destinations, asker, entrance })
    }

    /// Every verdict is logged and counted. Only one for an asker with access is kept.
    fn record_delivery(
        &self,
        message: &Prepared,
        score: Score,
        disposition: &Disposition,
        started: Instant,
    ) {
        let Prepared { parsed, access, asker, entrance, .. } = message;
        let given = Given {
            parsed,
            mailbox: access.mailbox(),
            score,
            entrance: *entrance,
            delivered: None,
        };
        self.verdicts.announce(given, started);
        if *access != Access::Denied {
            self.verdicts.keep(given);
        }
        if self.settings.get().dry_run {
            let (mailbox, message_id) = (access.mailbox().unwrap_or_default(), parsed.message.id());
            match disposition.action {
                Action::Reject => info!(mailbox, message_id, "would reject"),
                Action::Tag => info!(mailbox, message_id, "would tag as spam"),
                Action::Accept if disposition.headers.is_empty() => {}
                Action::Accept => info!(mailbox, message_id, "would tag as ham"),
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
