//! Takes lessons: into the store first, then into the live model.
//!
//! A crash between the two loses nothing. Every change to the lessons has a revision, the model
//! knows the last that it holds, and it catches up when it is loaded.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::task::block_in_place;
use tracing::info;

use super::changes::{Change, Learned, Plan, Teaching, reopen_unreadable};
use super::live_model::{LiveModel, TeachingGuard};
use super::policy::{as_lesson, score_to_record};
use super::stored_lessons::StoredLessons;
use crate::engine::directory::addresses::Directory;
use crate::engine::node::clock::now;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::metrics::Metrics;
use crate::engine::node::shared::Node;
use crate::engine::settings::site::MailboxUse;
use crate::engine::sorting::sorters::Sorters;
use crate::engine::verdicts::overruled::OverruledVerdicts;
use crate::features::ParsedMessage;
use crate::lessons::{Label, Time};
use crate::message::Message;
use crate::model::Class;
use crate::store::{MailboxName, PackedMessage, Store, StoredLesson};

/// Takes lessons.
pub struct Teacher {
    store: Store,
    metrics: Arc<Metrics>,
    key: HashKey,
    directory: Arc<Directory>,
    lessons: Arc<StoredLessons>,
    model: Arc<LiveModel>,
    overruled: Arc<OverruledVerdicts>,
    sorters: Arc<Sorters>,
}

impl Teacher {
    pub fn new(
        node: &Node,
        directory: &Arc<Directory>,
        lessons: &Arc<StoredLessons>,
        model: &Arc<LiveModel>,
        overruled: &Arc<OverruledVerdicts>,
        sorters: &Arc<Sorters>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            metrics: Arc::clone(&node.metrics),
            key: node.key.clone(),
            directory: Arc::clone(directory),
            lessons: Arc::clone(lessons),
            model: Arc::clone(model),
            overruled: Arc::clone(overruled),
            sorters: Arc::clone(sorters),
        })
    }

    /// Teaches messages as corrections. Given no class, it withdraws their lessons, also from the folder sorter.
    pub async fn correct(
        self: &Arc<Self>,
        mailbox: Option<&str>,
        mut parsed_messages: Vec<ParsedMessage>,
        class: Option<Class>,
    ) -> Result<Vec<Learned>> {
        let sought = parsed_messages.iter_mut().map(|parsed| (&mut parsed.message, None));
        self.store.recognise(mailbox, sought.collect()).await?;
        let (label, arrived) = (class.map(Label::correction), now());
        let teaching = |parsed: ParsedMessage| Teaching {
            digest: parsed.message.digest(),
            label,
            parsed: Some(parsed),
            arrived,
        };
        let teachings: Vec<_> = parsed_messages.into_iter().map(teaching).collect();
        let digests: Vec<_> = teachings.iter().map(|teaching| teaching.digest).collect();
        let learned = self.learn(mailbox, teachings).await?;
        if class.is_none()
            && let Some(mailbox) = mailbox
        {
            self.sorters.withdraw_filings(mailbox, &digests).await?;
        }
        Ok(learned)
    }

    /// Learns for one mailbox, or with `None` for the whole site. When this returns the lessons are durable.
    pub async fn learn(
        self: &Arc<Self>,
        mailbox: Option<&str>,
        teachings: Vec<Teaching>,
    ) -> Result<Vec<Learned>> {
        let (teacher, mailbox) = (Arc::clone(self), mailbox.and_then(MailboxName::new));
        // This runs as a task of its own, so the model gets the lessons even if the caller hangs up once they are stored.
        let learn = async move {
            let mut guard = teacher.model.lock().await;
            guard.load_support_vectors().await?;
            loop {
                if let Some(outcomes) =
                    teacher.try_to_learn(&mut guard, mailbox.as_deref(), &teachings).await?
                {
                    return Ok(outcomes);
                }
                guard.catch_up().await?;
            }
        };
        tokio::spawn(learn).await?
    }

    /// Stores the changes, and teaches them to the model. Returns `None`, having changed nothing, if
    /// another node has just given a lesson on one of the messages.
    async fn try_to_learn(
        &self,
        guard: &mut TeachingGuard<'_>,
        mailbox: Option<&str>,
        teachings: &[Teaching],
    ) -> Result<Option<Vec<Learned>>> {
        let seen = self.model.revision();
        let mut plan = self.begin_plan(mailbox, teachings).await?;
        let outcomes: Vec<_> = teachings.iter().map(|teaching| plan.teach(teaching)).collect();
        let (changes, reported) = plan.finish();
        if changes.is_empty() && reported.added.is_empty() && reported.removed.is_empty() {
            return Ok(Some(outcomes));
        }
        // An existing lesson keeps the message as it was first stored, since the weights were made from that.
        let existing: Vec<_> =
            changes.iter().map(|change| change.lesson.id).filter(|&id| id != 0).collect();
        let kept = self.store.parsed_messages(&existing).await?;
        let prepare = |change: &Change<'_>| {
            let (mut lesson, kept) = (change.lesson.clone(), kept.get(&change.lesson.id));
            let unpacked = kept.and_then(|packed| packed.unpack().ok());
            // If the stored message is damaged and the teaching brings the message along, that replaces it.
            let brought = change.parsed.filter(|_| unpacked.is_none()).map(|parsed| {
                as_lesson(parsed, lesson.label, &self.model.read().model, self.key.get())
            });
            let packed = match &brought {
                Some(parsed) => PackedMessage::new(parsed)?,
                None => kept.context("a lesson in the store has no parsed message")?.clone(),
            };
            let parsed = unpacked.as_ref().or(brought.as_deref());
            let tokens = parsed.map(|parsed| Arc::new(parsed.tokens(self.key.get())));
            if let Some(tokens) = tokens.as_ref().filter(|_| lesson.id == 0 && !lesson.is_report) {
                let (owner, batch) =
                    (self.directory.mailboxes.owner(mailbox), teachings.len().max(changes.len()));
                lesson.before = score_to_record(&self.model.read().model, tokens, owner, batch);
            }
            let id = parsed.map_or("", |parsed| parsed.message.id()).to_owned();
            Ok(((lesson, packed), (tokens, id)))
        };
        let (mut rows, prepared): (Vec<_>, Vec<_>) =
            block_in_place(|| changes.iter().map(prepare).collect::<Result<_>>())?;
        if !self.store.put_lessons_and_reports(&mut rows, &reported, seen).await? {
            return Ok(None);
        }
        let mut taught = Vec::new();
        for (((lesson, _), (tokens, id)), change) in rows.into_iter().zip(prepared).zip(&changes) {
            self.announce(&lesson, change.was, &id);
            if lesson.label == Some(Label::correction(Class::Spam))
                && change.parsed.is_some_and(ParsedMessage::is_unverified_forward)
            {
                info!(message_id = id, "not taken for a report, since its sender was not verified");
            }
            taught.push((lesson, tokens));
        }
        let damaged = taught.iter().filter(|(_, tokens)| tokens.is_none());
        self.lessons.report_unreadable(damaged.map(|(lesson, _)| lesson.id).collect()).await;
        if taught.first().is_some_and(|(first, _)| first.revision == seen + 1) {
            guard.teach(taught);
        } else {
            // Other nodes' lessons come first. Ours are durable, whatever becomes of this.
            let _ = guard.catch_up().await;
        }
        Ok(Some(outcomes))
    }

    /// Loads the lessons that these teachings may touch, with the reports that stand behind them.
    async fn begin_plan<'a>(
        &self,
        mailbox: Option<&'a str>,
        teachings: &[Teaching],
    ) -> Result<Plan<'a>> {
        let digests: Vec<_> = teachings.iter().flat_map(Teaching::digests).collect();
        let mut stored = self.store.lessons_on(mailbox, &digests).await?;
        let reports: Vec<_> = stored.iter().filter(|one| one.is_report).map(|one| one.id).collect();
        let rows = self.store.reported_by(&reports).await?;
        let earlier: Vec<_> = rows.iter().map(|row| row.message).collect();
        stored.extend(self.store.lessons_on(mailbox, &earlier).await?);
        stored.sort_by_key(|lesson| lesson.id);
        stored.dedup_by_key(|lesson| lesson.id);
        if !stored.is_empty() {
            reopen_unreadable(&mut stored, teachings, &self.store.unreadable_lessons().await?);
        }
        let ids: Vec<_> = stored.iter().map(|lesson| lesson.id).collect();
        let reported = self.store.reports_behind(&ids).await?;
        let reports_as = match mailbox.and_then(|name| self.directory.use_of(name)) {
            Some(MailboxUse::Reports(class)) => Some(class),
            Some(MailboxUse::Trap) | None => None,
        };
        Ok(Plan::new(mailbox, reports_as, stored, reported, now()))
    }

    fn announce(&self, lesson: &StoredLesson, was: Option<Class>, message_id: &str) {
        let mailbox = lesson.mailbox.as_deref().unwrap_or_default();
        let Some(label) = lesson.label else {
            return info!(mailbox, message_id, "lesson withdrawn");
        };
        if lesson.is_report {
            return info!(class = %label.class.name(), mailbox, message_id, "report");
        }
        info!(class = %label.class.name(), source = %label.source.name(), mailbox, message_id, "lesson");
        if was != Some(label.class) {
            self.metrics.count_lesson(label);
            self.overruled.note_lesson(lesson, label);
        }
    }

    /// Learns what a mailbox's owner was seen to do. If an admin gave the same label in the console and
    /// later undoes that, the owner's correction stays.
    pub async fn learn_from_owner(
        self: &Arc<Self>,
        mailbox: &str,
        teachings: Vec<Teaching>,
    ) -> Result<()> {
        for label in Class::BOTH.map(Label::correction) {
            let given = teachings.iter().filter(|teaching| teaching.label == Some(label));
            let digests: Vec<_> = given.map(|teaching| teaching.digest).collect();
            self.store.put_owners_label(mailbox, &digests, label).await?;
        }
        self.learn(Some(mailbox), teachings).await.map(drop)
    }

    /// Makes correspondents of those whom these letters from a mailbox's Sent folder went to, and stores them.
    /// Each letter comes with the time at which it was sent.
    pub async fn learn_from_sent(&self, mailbox: &str, letters: &[(&Message, Time)]) -> Result<()> {
        letters.iter().for_each(|&(letter, sent)| self.directory.note_sent(mailbox, letter, sent));
        if letters.is_empty() { Ok(()) } else { self.directory.save(&self.store).await }
    }
}
