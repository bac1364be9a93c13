//! Takes lessons: into the store first, then into the live model.
//!
//! A crash between the two loses nothing. Every change to the lessons has a revision, the model
//! knows the last that it holds, and it catches up when it is loaded.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tracing::info;

use super::{Engine, Event, now};
use crate::features::Reading;
use crate::learning::counts::Bags;
use crate::lessons::{Label, Time};
use crate::message::Digest;
use crate::model::{Class, Learner, Lesson, LessonId};
use crate::store::{PackedReading, StoredLesson};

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
    pub reading: Option<Reading>,
    /// When it came.
    pub arrived: Time,
}

impl Teaching {
    /// A deliberate lesson on a message, or its withdrawal.
    pub fn correction(reading: Reading, class: Option<Class>) -> Self {
        let label = class.map(Label::correction);
        Self { digest: reading.message.digest(), label, reading: Some(reading), arrived: now() }
    }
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
    reading: Option<&'a Reading>,
    /// Its class before the batch.
    was: Option<Class>,
}

impl Engine {
    /// Learns in a mailbox, or in none if its name is empty. When this returns the lessons are durable.
    pub async fn learn(
        self: &Arc<Self>,
        mailbox: &str,
        teachings: Vec<Teaching>,
    ) -> Result<Vec<Learned>> {
        let (engine, mailbox) = (Arc::clone(self), mailbox.to_owned());
        // A task of its own goes on to the model even if the caller goes away after the store's write.
        let outcome =
            tokio::spawn(async move { engine.learn_now(&mailbox, teachings).await }).await?;
        self.problems.note("store", outcome.as_ref().err());
        outcome
    }

    async fn learn_now(&self, mailbox: &str, teachings: Vec<Teaching>) -> Result<Vec<Learned>> {
        self.warm_up().await?;
        let _turn = self.teaching.lock().await;
        let digests: Vec<_> = teachings.iter().map(|teaching| teaching.digest).collect();
        let stored =
            self.store.lessons_on(mailbox, &digests).await.context("cannot read the lessons")?;
        let (outcomes, changes) = decide(mailbox, &teachings, stored, now());
        if changes.is_empty() {
            return Ok(outcomes);
        }
        // A lesson that exists keeps its first reading, since that is what the weights hold.
        let existing: Vec<_> =
            changes.iter().map(|change| change.lesson.id).filter(|&id| id != 0).collect();
        let kept = self.store.readings(&existing).await?;
        let prepare = |change: &Change<'_>| {
            let (mut lesson, unpacked) = (
                change.lesson.clone(),
                kept.get(&change.lesson.id).map(PackedReading::unpack).transpose()?,
            );
            let reading = unpacked
                .as_ref()
                .or(change.reading)
                .context("a lesson in the store has no reading")?;
            let tokens = Arc::new(reading.tokens(self.key));
            if lesson.id == 0 && teachings.len() <= BULK {
                lesson.before =
                    Some(self.learner.read().model.score_tokens(&tokens, self.owner(mailbox)));
            }
            let packed = unpacked.is_none().then(|| PackedReading::new(reading)).transpose()?;
            Ok(((lesson, packed), (tokens, reading.message.id().to_owned())))
        };
        let (mut rows, prepared): (Vec<_>, Vec<_>) =
            block_in_place(|| changes.iter().map(prepare).collect::<Result<_>>())?;
        self.store.put_lessons(&mut rows).await.context("cannot store the lesson")?;
        block_in_place(|| {
            for (((lesson, _), (tokens, id)), change) in rows.iter().zip(prepared).zip(&changes) {
                self.apply(&mut self.learner.write(), lesson, tokens);
                self.report(lesson, change.was, &id);
            }
        });
        self.unsaved.store(true, Ordering::Relaxed);
        self.taught.notify_one();
        let correction = Some(Label::correction(Class::Spam));
        if rows.iter().any(|(lesson, _)| lesson.label == correction) {
            let _ = self.events.send(Event::Corrected(mailbox.to_owned()));
        }
        Ok(outcomes)
    }

    fn report(&self, lesson: &StoredLesson, was: Option<Class>, id: &str) {
        let mailbox = lesson.mailbox.as_str();
        let Some(label) = lesson.label else { return info!(mailbox, id, "lesson withdrawn") };
        info!(class = %label.class.name(), source = %label.source.name(), mailbox, id, "lesson");
        if was != Some(label.class) {
            self.metrics.count_lesson(label);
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
    pub(super) fn apply(&self, learner: &mut Learner, stored: &StoredLesson, tokens: Arc<Bags>) {
        match self.lesson(stored) {
            Some(lesson) => learner.teach(&lesson, tokens),
            None => _ = learner.withdraw(stored.id, self.owner(&stored.mailbox), &tokens),
        }
        learner.model.summary.revision = stored.revision;
    }

    /// The tokens of stored lessons. A damaged one has none, so that it cannot stop every retrain.
    pub(super) async fn tokens_of(&self, ids: &[LessonId]) -> Result<Vec<Arc<Bags>>> {
        let readings = self.store.readings(ids).await?;
        Ok(block_in_place(|| self.tokenise(ids, &readings)))
    }

    pub(super) fn tokenise(
        &self,
        ids: &[LessonId],
        readings: &HashMap<LessonId, PackedReading>,
    ) -> Vec<Arc<Bags>> {
        let tokens = |id: &LessonId| {
            let reading = readings.get(id).and_then(|packed| {
                packed.unpack().inspect_err(|cause| tracing::warn!(lesson = id, "{cause}")).ok()
            });
            Arc::new(reading.unwrap_or_default().tokens(self.key))
        };
        ids.par_iter().map(tokens).collect()
    }

    /// Teaches a model the next page of the changes that it lacks. Returns how many there were.
    pub(super) async fn catch_up(&self, learner: &mut Learner) -> Result<usize> {
        let changes = self.store.lessons_after(learner.model.summary.revision).await?;
        let ids: Vec<_> = changes.iter().map(|lesson| lesson.id).collect();
        let tokens = self.tokens_of(&ids).await?;
        block_in_place(|| {
            changes
                .iter()
                .zip(tokens)
                .for_each(|(change, tokens)| self.apply(learner, change, tokens))
        });
        Ok(changes.len())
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
    let outcomes = teachings.iter().map(|Teaching { digest, label, reading, arrived }| {
        let current = positions
            .get(digest)
            .map(|&position: &usize| &changes[position].lesson)
            .or(stored.get(digest));
        let outcome =
            match (*label, current.and_then(|lesson| Some((lesson.label?, now - lesson.taught)))) {
                (Some(_), None) if reading.is_some() => Learned::New,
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
            });
            changes.push(Change {
                was: lesson.label.map(|label| label.class),
                lesson,
                reading: reading.as_ref(),
            });
            changes.len() - 1
        });
        (changes[position].lesson.label, changes[position].lesson.taught) = (*label, now);
        outcome
    });
    (outcomes.collect(), changes)
}
