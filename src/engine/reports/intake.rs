//! Turns the mail of report mailboxes and traps into lessons, which belong to those mailboxes.
//!
//! A message that is seen both in transit and in its mailbox teaches once. Mail in transit waits in memory
//! for up to a second, so that no verdict waits for the store, and a crash in that time loses its lesson.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::task::block_in_place;
use tracing::info;

use super::trap;
use crate::engine::directory::addresses::Directory;
use crate::engine::node::clock::now;
use crate::engine::node::shared::Node;
use crate::engine::pipeline::scorer::Scorer;
use crate::engine::settings::current::CurrentSettings;
use crate::engine::settings::site::MailboxUse;
use crate::engine::training::changes::Teaching;
use crate::engine::training::teacher::Teacher;
use crate::engine::verdicts::advice::{Advice, AdviceLog};
use crate::features::ParsedMessage;
use crate::lessons::{DAY, Label, Source, Time};
use crate::message::Digest;
use crate::model::Class;
use crate::store::{MailboxName, Store};

/// All traps together give this many lessons in 24 hours. Further mail teaches nothing.
const TRAP_LESSONS_PER_DAY: usize = 200;
/// All traps together hold this many lessons. A further one takes the place of the oldest.
const MAX_TRAP_LESSONS: usize = 2000;
/// While this many messages in transit wait for one mailbox, further ones teach nothing.
const MAX_WAITING: usize = 200;

/// A message that a report mailbox or a trap has received.
#[derive(Clone)]
pub struct Received {
    pub parsed: ParsedMessage,
    pub arrived: Time,
}

/// Where a message in transit goes, as far as that concerns report mailboxes and traps.
#[derive(Default)]
pub struct Destinations {
    reports: Vec<MailboxName>,
    /// One of the traps. A message that goes to several is one lesson.
    trap: Option<MailboxName>,
    /// It goes to a mailbox that is neither.
    has_others: bool,
    /// Nothing says where the message came from, so it may only seem to have begun inside the site.
    is_untraceable: bool,
}

impl Destinations {
    /// Whether the message must be delivered whatever it scores. A stranger gains nothing by adding a trap
    /// or a report address to a real one.
    pub fn must_reach(&self, parsed: &ParsedMessage) -> bool {
        let is_only_for_them =
            !self.has_others && (self.trap.is_some() || !self.reports.is_empty());
        is_only_for_them
            || (!self.reports.is_empty() && !self.is_untraceable && parsed.report().is_some())
    }

    pub fn distrust_reports(&mut self) {
        self.is_untraceable = true;
    }

    pub fn without_traps(self) -> Self {
        Self { trap: None, ..self }
    }
}

/// Which copy of a message is at hand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen {
    InTransit,
    InMailbox,
}

/// Learns from the mail of report mailboxes and traps.
pub struct ReportsAndTraps {
    store: Store,
    settings: CurrentSettings,
    directory: Arc<Directory>,
    advice: Arc<AdviceLog>,
    teacher: Arc<Teacher>,
    scorer: Arc<Scorer>,
    waiting: Mutex<BTreeMap<MailboxName, Vec<Received>>>,
    /// Held while lessons are chosen and taught, so that none is counted or taught twice.
    turn: tokio::sync::Mutex<()>,
}

fn skip(mailbox: &str, parsed: &ParsedMessage, reason: &str) {
    info!(mailbox, message_id = parsed.message.id(), reason, "not taught");
}

fn withdrawal(digest: Digest) -> Teaching {
    Teaching { digest, label: None, parsed: None, arrived: 0 }
}

impl ReportsAndTraps {
    pub fn new(
        node: &Node,
        directory: &Arc<Directory>,
        advice: &Arc<AdviceLog>,
        teacher: &Arc<Teacher>,
        scorer: &Arc<Scorer>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            settings: node.settings.clone(),
            directory: Arc::clone(directory),
            advice: Arc::clone(advice),
            teacher: Arc::clone(teacher),
            scorer: Arc::clone(scorer),
            waiting: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        })
    }

    /// Sorts out a message's recipients, which are addresses or the names of mailboxes.
    pub fn destinations<'a>(&self, recipients: impl IntoIterator<Item = &'a str>) -> Destinations {
        let mut found = Destinations::default();
        if self.settings.get().site.uses().next().is_none() {
            return found;
        }
        for mailbox in recipients.into_iter().filter_map(|to| self.directory.mailbox_for(to)) {
            match self.directory.use_of(&mailbox) {
                Some(MailboxUse::Reports(_)) if found.reports.contains(&mailbox) => {}
                Some(MailboxUse::Reports(_)) => found.reports.push(mailbox),
                Some(MailboxUse::Trap) => _ = found.trap.get_or_insert(mailbox),
                None => found.has_others = true,
            }
        }
        found
    }

    /// Keeps a message in transit for [`ReportsAndTraps::teach_waiting`], if it may teach.
    pub fn note_in_transit(&self, destinations: &Destinations, parsed: &ParsedMessage) {
        for mailbox in &destinations.reports {
            match destinations.is_untraceable {
                true => skip(mailbox, parsed, "the mail server did not say where it came from"),
                false => self.keep(mailbox, parsed),
            }
        }
        let Some(trap) = &destinations.trap else { return };
        if destinations.has_others || !destinations.reports.is_empty() {
            self.advice.note(parsed.message.fingerprint(), Advice::NotOnlyTrapped);
            skip(trap, parsed, trap::ALSO_FOR_OTHERS);
        } else {
            self.keep(trap, parsed);
        }
    }

    fn keep(&self, mailbox: &MailboxName, parsed: &ParsedMessage) {
        // A flood from strangers must not take the room that a user's report needs.
        if self.directory.use_of(mailbox) != Some(MailboxUse::Trap)
            && !is_usable_report(mailbox, parsed)
        {
            return;
        }
        let mut waiting = self.waiting.lock();
        let received = waiting.entry(mailbox.clone()).or_default();
        if received.len() < MAX_WAITING {
            received.push(Received { parsed: parsed.clone(), arrived: now() });
        } else {
            skip(mailbox, parsed, "too many messages wait for the store");
        }
    }

    /// Learns from the mail that has passed in transit. It stays in memory until the store has its lessons.
    pub async fn teach_waiting(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        let waiting = self.waiting.lock().clone();
        for (mailbox, received) in waiting.iter().filter(|(_, received)| !received.is_empty()) {
            self.teach(mailbox, received, Seen::InTransit).await?;
            if let Some(left) = self.waiting.lock().get_mut(mailbox) {
                left.drain(..received.len());
            }
        }
        Ok(())
    }

    /// Learns from the new mail in a watched mailbox. When this returns the lessons are durable.
    pub async fn teach_delivered(&self, mailbox: &str, received: &[Received]) -> Result<()> {
        if received.is_empty() {
            return Ok(());
        }
        let _turn = self.turn.lock().await;
        self.teach(mailbox, received, Seen::InMailbox).await
    }

    async fn teach(&self, mailbox: &str, received: &[Received], seen: Seen) -> Result<()> {
        let Some(used) = self.directory.use_of(mailbox) else { return Ok(()) };
        let (label, mut usable) = match used {
            MailboxUse::Reports(class) => {
                let usable = received.iter().filter(|one| is_usable_report(mailbox, &one.parsed));
                (Label::correction(class), usable.collect())
            }
            MailboxUse::Trap => (
                Label { class: Class::Spam, source: Source::Folder },
                self.trapped(mailbox, received).await?,
            ),
        };
        let mut fingerprints = HashSet::new();
        usable.retain(|one| fingerprints.insert(one.parsed.message.fingerprint()));
        let earlier =
            self.store.lessons_by_fingerprint(mailbox, &Vec::from_iter(fingerprints)).await?;
        let (mut new, mut teachings) = (Vec::new(), Vec::new());
        for Received { parsed, arrived } in usable {
            let digest = parsed.message.digest();
            let teaching = Teaching {
                digest,
                label: Some(label),
                parsed: Some(parsed.clone()),
                arrived: *arrived,
            };
            let copies: Vec<_> = earlier
                .iter()
                .filter(|lesson| lesson.fingerprint == parsed.message.fingerprint())
                .collect();
            match copies[..] {
                [] => new.push(teaching),
                // The file takes the place of the copy in transit, since the console and `learn` go by the file.
                [copy]
                    if seen == Seen::InMailbox
                        && copy.digest != digest
                        && copy.label == Some(label) =>
                {
                    teachings.extend([teaching, withdrawal(copy.digest)])
                }
                _ => {}
            }
        }
        if !teachings.is_empty() {
            self.teacher.learn(Some(mailbox), teachings).await?;
        }
        if used == MailboxUse::Trap && !new.is_empty() {
            self.make_room(mailbox, &mut new).await?;
        }
        if !new.is_empty() {
            self.teacher.learn(Some(mailbox), new).await?;
        }
        Ok(())
    }

    /// Those of a trap's messages that may be taught as spam.
    async fn trapped<'a>(
        &self,
        mailbox: &str,
        received: &'a [Received],
    ) -> Result<Vec<&'a Received>> {
        let asked =
            received.iter().map(|one| (one.parsed.message.fingerprint(), Advice::NotOnlyTrapped));
        let are_shared = self.advice.were_given(&asked.collect::<Vec<_>>()).await?;
        let settings = self.settings.get();
        let may_teach = |(Received { parsed, .. }, is_shared): &(&Received, bool)| {
            let verdict = self.scorer.score(parsed, None);
            let objection = trap::objection(parsed, &verdict, &settings.rules, &self.directory);
            let objection = objection.or(is_shared.then_some(trap::ALSO_FOR_OTHERS));
            objection.inspect(|reason| skip(mailbox, parsed, reason)).is_none()
        };
        let all = received.iter().zip(are_shared);
        Ok(block_in_place(|| all.filter(may_teach).map(|(one, _)| one).collect()))
    }

    /// Keeps the traps within their limits: drops the new lessons beyond the day's, and withdraws the oldest.
    async fn make_room(&self, mailbox: &str, new: &mut Vec<Teaching>) -> Result<()> {
        let settings = self.settings.get();
        let named = settings.site.uses().filter(|&(_, used)| used == MailboxUse::Trap);
        let names: Vec<_> =
            named.filter_map(|(name, _)| self.directory.mailbox_for(name)).collect();
        let mut traps: Vec<_> = names.iter().map(|name| &**name).chain([mailbox]).collect();
        traps.sort_unstable();
        traps.dedup();
        let held = self.store.trap_lessons(&traps).await?;
        let today = held.iter().filter(|(taught, ..)| *taught > now() - DAY).count();
        let room = TRAP_LESSONS_PER_DAY.saturating_sub(today).min(new.len());
        for parsed in new.drain(room..).filter_map(|teaching| teaching.parsed) {
            skip(mailbox, &parsed, "the traps have given their lessons for today");
        }
        let excess = (held.len() + room).saturating_sub(MAX_TRAP_LESSONS);
        for oldest in held[..excess].chunk_by(|a, b| a.1 == b.1) {
            let withdrawals = oldest.iter().map(|&(.., digest)| withdrawal(digest)).collect();
            self.teacher.learn(Some(&oldest[0].1), withdrawals).await?;
        }
        Ok(())
    }
}

/// Whether a message to a report mailbox has anything to teach. If not, the log says why.
fn is_usable_report(mailbox: &str, parsed: &ParsedMessage) -> bool {
    let reason = match parsed.report() {
        Some(report) if !report.messages.is_empty() => return true,
        None if parsed.enclosures.is_some() => {
            "it was not verified to come from one of the site's users"
        }
        _ => "no message was forwarded as an attachment",
    };
    skip(mailbox, parsed, reason);
    false
}
