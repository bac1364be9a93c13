//! Takes lessons: into the store first, then into the live model.
//!
//! A crash between the two loses nothing. Every change to the lessons has a revision, the model
//! knows the last that it holds, and it catches up when it is loaded.

mod unreadable;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tracing::info;

use self::unreadable::Tokens;
use super::{Engine, Event, now};
use crate::features::ParsedMessage;
use crate::lessons::{Label, Time};
use crate::message::Digest;
use crate::model::{Class, Lesson, LessonId, OnlineModel};
use crate::store::{PackedMessage, StoredLesson};

/// More lessons than this at once come folder by folder. What the live model makes of them then says
/// nothing of how it does on mail as it arrives, and is not recorded.
const BULK: usize = 30;

/// A request to label a message in a mailbox, or to forget it.
#[derive(Clone, Debug)]
pub struct Teaching {
    /// Which message.
    pub digest: Digest,
    /// Nothing withdraws its lesson.
    pub label: Option<Label>,
    /// The message. Without it, only a lesson that exists can change.
    pub parsed: Option<ParsedMessage>,
    /// When it came.
    pub arrived: Time,
}

/// What became of a teaching.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Learned {
    /// The message had no label.
    New,
    /// It had this label, or one that outranks it.
    Unchanged,
    /// It had another.
    Relabelled,
    /// Its lesson was withdrawn.
    Forgotten,
}

/// One message's lesson, as a batch of teachings leaves it.
struct Change<'a> {
    lesson: StoredLesson,
    parsed: Option<&'a ParsedMessage>,
    /// Its class before the batch.
    was: Option<Class>,
}

impl Engine {
    /// Teaches messages on purpose. With no class it withdraws their lessons, from the sorter too.
    pub async fn correct(
        self: &Arc<Self>,
        mailbox: &str,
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
        if class.is_none() && !mailbox.is_empty() {
            self.withdraw_filings(mailbox, &digests).await?;
        }
        Ok(learned)
    }

    /// Learns in a mailbox, or in none if its name is empty. When this returns the lessons are durable.
    pub async fn learn(
        self: &Arc<Self>,
        mailbox: &str,
        teachings: Vec<Teaching>,
    ) -> Result<Vec<Learned>> {
        let (engine, mailbox) = (Arc::clone(self), mailbox.to_owned());
        // A task of its own goes on to the model even if the caller goes away after the store's write.
        let learn = async move {
            engine.warm_up().await?;
            let _turn = engine.teaching.lock().await;
            loop {
                if let Some(outcomes) = engine.try_to_learn(&mailbox, &teachings).await? {
                    return Ok(outcomes);
                }
                engine.catch_up_live().await?;
            }
        };
        tokio::spawn(learn).await?
    }

    /// Returns nothing if another node has just given a lesson on one of the messages.
    async fn try_to_learn(
        &self,
        mailbox: &str,
        teachings: &[Teaching],
    ) -> Result<Option<Vec<Learned>>> {
        let seen = self.learner.read().model.summary.revision;
        let digests: Vec<_> = teachings.iter().map(|teaching| teaching.digest).collect();
        let mut stored = self.store.lessons_on(mailbox, &digests).await?;
        if !stored.is_empty() {
            reopen(&mut stored, teachings, &self.store.unreadable_lessons().await?);
        }
        let (outcomes, changes) = decide(mailbox, teachings, stored, now());
        if changes.is_empty() {
            return Ok(Some(outcomes));
        }
        // A lesson that exists keeps its first parsed message, since that is what the weights hold.
        let existing: Vec<_> =
            changes.iter().map(|change| change.lesson.id).filter(|&id| id != 0).collect();
        let kept = self.store.parsed_messages(&existing).await?;
        let prepare = |change: &Change<'_>| {
            let (mut lesson, kept) = (change.lesson.clone(), kept.get(&change.lesson.id));
            let unpacked = kept.and_then(|packed| packed.unpack().ok());
            // A damaged parsed message gives way to the message, if that is at hand.
            let packed = match (&unpacked, change.parsed) {
                (None, Some(parsed)) => PackedMessage::new(parsed)?,
                _ => kept.context("a lesson in the store has no reading")?.clone(),
            };
            let parsed = unpacked.as_ref().or(change.parsed);
            let tokens = parsed.map(|parsed| Arc::new(parsed.tokens(self.key())));
            if let Some(tokens) =
                tokens.as_ref().filter(|_| lesson.id == 0 && teachings.len() <= BULK)
            {
                lesson.before =
                    Some(self.learner.read().model.score_tokens(tokens, self.owner(mailbox)));
            }
            let id = parsed.map_or("", |parsed| parsed.message.id()).to_owned();
            Ok(((lesson, packed), (tokens, id)))
        };
        let (mut rows, prepared): (Vec<_>, Vec<_>) =
            block_in_place(|| changes.iter().map(prepare).collect::<Result<_>>())?;
        if !self.store.put_lessons(&mut rows, seen).await? {
            return Ok(None);
        }
        let mut taught = Vec::new();
        for (((lesson, _), (tokens, id)), change) in rows.into_iter().zip(prepared).zip(&changes) {
            self.report(&lesson, change.was, &id);
            taught.push((lesson, tokens));
        }
        let damaged = taught.iter().filter(|(_, tokens)| tokens.is_none());
        self.report_unreadable(damaged.map(|(lesson, _)| lesson.id).collect()).await;
        if taught[0].0.revision == seen + 1 {
            self.teach_live(taught);
        } else {
            // Other nodes' lessons come first. Ours are durable, whatever becomes of this.
            let _ = self.catch_up_live().await;
        }
        Ok(Some(outcomes))
    }

    /// Teaches the live model changes that the store has. The caller holds `teaching`.
    fn teach_live(&self, changes: Vec<(StoredLesson, Tokens)>) {
        let mut corrected = BTreeMap::<_, Vec<_>>::new();
        block_in_place(|| {
            for (lesson, tokens) in changes {
                self.apply(&mut self.learner.write(), &lesson, tokens);
                if lesson.label == Some(Label::correction(Class::Spam)) {
                    corrected.entry(lesson.mailbox).or_default().push(lesson.digest);
                }
            }
        });
        self.unsaved.store(true, Ordering::Relaxed);
        self.taught.notify_one();
        for (mailbox, digests) in corrected {
            let _ = self.events.send(Event::Corrected(mailbox, digests));
        }
    }

    fn report(&self, lesson: &StoredLesson, was: Option<Class>, message_id: &str) {
        let mailbox = lesson.mailbox.as_str();
        let Some(label) = lesson.label else {
            return info!(mailbox, message_id, "lesson withdrawn");
        };
        info!(class = %label.class.name(), source = %label.source.name(), mailbox, message_id, "lesson");
        if was != Some(label.class) {
            self.metrics.count_lesson(label);
            self.note_lesson(mailbox, lesson.fingerprint, label);
        }
    }

    pub(super) fn lesson(&self, stored: &StoredLesson) -> Option<Lesson> {
        let label = stored.label?;
        Some(Lesson {
            id: stored.id,
            class: label.class,
            weak: label.is_weak(),
            owner: self.owner(&stored.mailbox),
            before: stored.before,
        })
    }

    /// Brings a model up to date with one change.
    pub(super) fn apply(&self, learner: &mut OnlineModel, stored: &StoredLesson, tokens: Tokens) {
        match (self.lesson(stored), tokens) {
            (Some(lesson), Some(tokens)) => learner.teach(&lesson, tokens),
            // What an unreadable lesson has added to the weights stays there until the next retrain.
            (_, tokens) => {
                let tokens =
                    tokens.unwrap_or_else(|| Arc::new(ParsedMessage::default().tokens(self.key())));
                learner.withdraw(stored.id, self.owner(&stored.mailbox), &tokens);
            }
        }
        learner.model.summary.revision = stored.revision;
    }

    /// The next page of the changes after a revision.
    async fn changes_after(&self, revision: i64) -> Result<Vec<(StoredLesson, Tokens)>> {
        let changes = self.store.lessons_after(revision).await?;
        let ids: Vec<_> = changes.iter().map(|lesson| lesson.id).collect();
        Ok(changes.into_iter().zip(self.tokens_of(&ids).await?).collect())
    }

    /// Teaches a model the next page of the changes that it lacks. Returns how many there were.
    pub(super) async fn catch_up(&self, learner: &mut OnlineModel) -> Result<usize> {
        let changes = self.changes_after(learner.model.summary.revision).await?;
        let count = changes.len();
        block_in_place(|| {
            changes.into_iter().for_each(|(change, tokens)| self.apply(learner, &change, tokens))
        });
        Ok(count)
    }

    /// Teaches the live model all that it lacks. The caller holds `teaching`.
    pub(super) async fn catch_up_live(&self) -> Result<()> {
        loop {
            let revision = self.learner.read().model.summary.revision;
            match self.changes_after(revision).await? {
                changes if changes.is_empty() => return Ok(()),
                changes => self.teach_live(changes),
            }
        }
    }
}

/// Takes the label off each unreadable lesson whose message is taught on purpose, so that it is learned anew.
fn reopen(stored: &mut [StoredLesson], teachings: &[Teaching], unreadable: &HashSet<LessonId>) {
    let is_on_purpose = |teaching: &&Teaching| {
        teaching.parsed.is_some() && teaching.label.is_some_and(|label| !label.is_weak())
    };
    for lesson in stored.iter_mut().filter(|lesson| unreadable.contains(&lesson.id)) {
        if teachings.iter().filter(is_on_purpose).any(|teaching| teaching.digest == lesson.digest) {
            lesson.label = None;
        }
    }
}

/// Applies teachings in order to the stored lessons. Returns each one's outcome, and what changed.
fn decide<'a>(
    mailbox: &str,
    teachings: &'a [Teaching],
    stored: Vec<StoredLesson>,
    now: Time,
) -> (Vec<Learned>, Vec<Change<'a>>) {
    let stored: HashMap<Digest, StoredLesson> =
        stored.into_iter().map(|lesson| (lesson.digest, lesson)).collect();
    let (mut changes, mut positions) = (Vec::<Change<'a>>::new(), HashMap::new());
    let outcomes = teachings.iter().map(|Teaching { digest, label, parsed, arrived }| {
        let current = positions
            .get(digest)
            .map(|&position: &usize| &changes[position].lesson)
            .or(stored.get(digest));
        let outcome =
            match (*label, current.and_then(|lesson| Some((lesson.label?, now - lesson.taught)))) {
                (Some(_), None) if parsed.is_some() => Learned::New,
                (Some(new), Some((old, age))) if new.replaces(old, age) => Learned::Relabelled,
                (None, Some(_)) => Learned::Forgotten,
                _ => return Learned::Unchanged,
            };
        let position = *positions.entry(*digest).or_insert_with(|| {
            let lesson = stored.get(digest).cloned().unwrap_or_else(|| StoredLesson {
                id: 0,
                mailbox: mailbox.to_owned(),
                digest: *digest,
                revision: 0,
                label: None,
                arrived: *arrived,
                taught: now,
                before: None,
                fingerprint: parsed.as_ref().map_or(0, |parsed| parsed.message.fingerprint()),
            });
            changes.push(Change {
                was: lesson.label.map(|label| label.class),
                lesson,
                parsed: parsed.as_ref(),
            });
            changes.len() - 1
        });
        (changes[position].lesson.label, changes[position].lesson.taught) = (*label, now);
        outcome
    });
    (outcomes.collect(), changes)
}
