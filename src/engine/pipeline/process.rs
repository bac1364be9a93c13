//! Takes a message through all the steps, with the live model.
//!
//! An entrance only translates between its protocol and a [`Request`] and a [`Disposition`]. Whose
//! mailbox counts, what is recorded and what a dry run holds back are all settled here. No verdict
//! waits for the store. Only a folder suggestion does, and for two seconds at most.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::info;

use super::disposition::Disposition;
use super::greylist;
use super::lookups::Lookups;
use super::outbound::Outbound;
use super::prepare::{Arriving, Prepared, Preparer};
use super::privacy::Access;
use super::reader::Reader;
use super::request::{MAX_RECIPIENTS, Purpose, Request};
use super::scorer::Scorer;
use crate::engine::node::clock::now;
use crate::engine::node::entrance::Entrance;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::engine::reports::intake::ReportsAndTraps;
use crate::engine::rules::policy::{Action, Verdict};
use crate::engine::settings::current::CurrentSettings;
use crate::engine::settings::outbound::OutboundAction;
use crate::engine::sorting::sorters::Sorters;
use crate::engine::training::changes::Learned;
use crate::engine::training::teacher::Teacher;
use crate::engine::verdicts::advice::{Advice, AdviceLog};
use crate::engine::verdicts::log::{Delivered, Given, InTransit, VerdictLog};
use crate::features::{Login, ParsedMessage};
use crate::model::{Class, Explanation, Score};

/// A folder suggestion waits this long to be stored. A watcher on another node needs it, to know that
/// the owner did not file the message.
const STORE_PATIENCE: Duration = Duration::from_secs(2);
const GREYLIST_TEXT: &str = "Please try again in a few minutes";
const HOLD_TEXT: &str = "mailweir takes this for spam";
const STOLEN_TEXT: &str = "This account has sent too much spam; ask your administrator";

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
    key: HashKey,
    /// The steps that read a message.
    pub reader: Arc<Reader>,
    /// The evidence from DNS.
    pub lookups: Arc<Lookups>,
    /// The steps that score it.
    pub scorer: Arc<Scorer>,
    /// The counts of what each login sends.
    pub outbound: Arc<Outbound>,
    preparer: Preparer,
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
                self.record_delivery(&message, score, &verdict, &disposition, started);
                self.reports.note_in_transit(&message.destinations, &message.parsed);
            }
            Purpose::Filing if disposition.is_spam() => {}
            Purpose::Filing => disposition.folder = self.choose_folder(&message).await,
        }
        Ok(if self.settings.get().dry_run { Disposition::default() } else { disposition })
    }

    /// What can be done of a verdict, given where the message is and whom it is for.
    fn as_far_as_possible(&self, verdict: Verdict, message: &Prepared) -> Verdict {
        let Prepared { parsed, envelope, entrance, .. } = message;
        if message.destinations.must_reach(parsed) {
            // Some mail servers act on the points themselves, whatever action we name.
            let score = Score { points: verdict.score.points.min(0.0), ..verdict.score };
            return Verdict::plain(score, true, "report mailbox or trap");
        }
        // Past the limit there may be recipients whose rules we do not know.
        let can_stop = entrance.can_reject() && envelope.recipients.len() < MAX_RECIPIENTS;
        // To delay one of our own relays would prove nothing.
        let client = parsed
            .arrival
            .address
            .filter(|&it| Some(it) == envelope.address.map(|it| it.to_canonical()));
        let must_wait = |client| {
            greylist::must_wait(
                &self.reader.directory.traffic.recent,
                self.key.get(),
                &parsed.arrival,
                client,
                now(),
            )
        };
        match verdict.action {
            Action::Reject if can_stop => verdict,
            Action::Hold if can_stop && entrance.can_hold() => {
                Verdict { reply: HOLD_TEXT.into(), ..verdict }
            }
            Action::Reject | Action::Hold => Verdict { action: Action::Tag, ..verdict },
            _ if verdict.greylist
                && can_stop
                && message.asker.is_trusted()
                && client.is_some_and(must_wait) =>
            {
                Verdict {
                    action: Action::Defer,
                    rule: "greylist".into(),
                    reply: GREYLIST_TEXT.into(),
                    ..verdict
                }
            }
            _ => verdict,
        }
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
            self.verdicts.announce(given, None, started);
        }
        self.verdicts.keep(given);
    }

    /// Says why a message scores as it does.
    pub async fn process_for_explanation(&self, request: Request) -> io::Result<Explanation> {
        let mut message = self.preparer.prepare(request, Arriving::No).await?;
        // While the store is away, it is explained without its lookups.
        let _ = self.lookups.restore(message.access.mailbox(), &mut [&mut message.parsed]).await;
        self.preparer.gather_traffic(&mut message, Arriving::No);
        Ok(self.scorer.explain(&message.parsed, message.access.mailbox()))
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
            let Prepared { parsed, access, .. } =
                self.preparer.prepare(request, Arriving::No).await?;
            match batches.last_mut() {
                _ if access == Access::Denied => return Err(NotAllowed.into()),
                Some((same, parsed_messages)) if *same == access => parsed_messages.push(parsed),
                _ => batches.push((access, vec![parsed])),
            }
            tokio::task::coop::consume_budget().await;
        }
        let mut outcomes = Vec::new();
        for (access, mut parsed_messages) in batches {
            self.lookups
                .restore(access.mailbox(), &mut Vec::from_iter(&mut parsed_messages))
                .await?;
            outcomes.extend(self.teacher.correct(access.mailbox(), parsed_messages, class).await?);
        }
        Ok(outcomes)
    }

    /// Takes a letter that a user who logged in is sending. It gets no headers, and its recipients become
    /// correspondents of that user's mailbox. If it goes to a report mailbox, it teaches.
    async fn process_outbound(
        &self,
        mut request: Request,
        started: Instant,
    ) -> io::Result<Disposition> {
        let (login, is_trusted) = (request.envelope.user.clone(), request.asker.is_trusted());
        if is_trusted {
            self.reader.directory.note_local_address(&login);
        }
        let listed =
            request.addressing.recipients.iter().map(|recipient| recipient.address.clone());
        let recipients: Vec<_> =
            listed.chain(request.addressing.mailbox.replace(login.clone())).collect();
        let destinations = self.reports.destinations(recipients.iter().map(String::as_str));
        let mut message = self.preparer.prepare(request, Arriving::No).await?;
        let (mut disposition, mut is_spam) =
            (Disposition { is_outbound: true, ..Disposition::default() }, false);
        let settings = self.settings.get();
        // A user who reports spam is no spammer.
        if let Some(action) = settings
            .outbound
            .action
            .filter(|_| is_trusted && !destinations.must_reach(&message.parsed))
        {
            message.parsed.arrival.is_outbound = true;
            let score = self.scorer.score_outbound(&message.parsed);
            (message.parsed.arrival.is_outbound, is_spam) = (false, score.is_spam());
            if self.outbound.count(&login, score.class(), now()) && action == OutboundAction::Hold {
                disposition.action =
                    if message.entrance.can_hold() { Action::Hold } else { Action::Defer };
                disposition.reply = STOLEN_TEXT.into();
            }
            let (Prepared { parsed, envelope, entrance, .. }, action) =
                (&message, disposition.action);
            let given = Given {
                parsed,
                mailbox: message.access.mailbox(),
                score,
                entrance: *entrance,
                delivered: None,
            };
            let transit = InTransit { action, rule: "outbound", envelope, recipients: &recipients };
            self.verdicts.announce(given, Some(transit), started);
        }
        if is_trusted {
            self.reports.note_in_transit(&destinations.without_traps(), &message.parsed);
        }
        if let Some(mailbox) =
            message.access.mailbox().filter(|_| !is_spam && disposition.action == Action::Accept)
        {
            self.reader.directory.note_letter(mailbox, &message.parsed.message, &recipients, now());
        }
        Ok(if settings.dry_run { Disposition::default() } else { disposition })
    }

    /// Every verdict is logged and counted. Only one for an asker with access is kept.
    fn record_delivery(
        &self,
        message: &Prepared,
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
        let transit = InTransit {
            action: verdict.action,
            rule: &verdict.rule,
            envelope,
            recipients: &envelope.recipients,
        };
        self.verdicts.announce(given, Some(transit), started);
        let is_dry_run = self.settings.get().dry_run;
        // Deferred mail gets its verdict when it comes again.
        if verdict.action == Action::Defer && !is_dry_run {
            return;
        }
        if *access != Access::Denied {
            self.verdicts.keep(given);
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
