//! The filter as the daemon runs it, with its lessons in memory and its retrains made on the spot.
//!
//! It has no rules of its own. The pipeline scores, and [`policy`] says when to retrain and which model to keep.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::sample::{Sample, key};
use crate::engine::policy::{self, Assessment, Replacement};
use crate::features::{Key, Tokens};
use crate::lessons::{Label, Time};
use crate::model::{Candidate, Lesson, LessonId, Model, OnlineModel, Owner, Score, Settings};

/// A model and its lessons.
pub struct Filter {
    learner: OnlineModel,
    lessons: BTreeMap<LessonId, (Lesson, Arc<Tokens>)>,
    /// That of the lessons' tokens.
    key: Key,
    settings: Settings,
    /// The time of the current message. Without times no retrain is due by age.
    now: Option<Time>,
}

impl Filter {
    /// A filter that knows nothing.
    pub fn new(settings: &Settings) -> Self {
        Self {
            learner: OnlineModel::untrained(key(), settings.clone()),
            lessons: BTreeMap::new(),
            key: key(),
            settings: settings.clone(),
            now: None,
        }
    }

    /// A filter trained on these samples, as after `learn` and `train`.
    pub fn trained<'a>(
        settings: &Settings,
        samples: impl Iterator<Item = &'a Sample>,
    ) -> Result<Self> {
        let mut filter = Self::new(settings);
        for (id, sample) in (0..).zip(samples) {
            let lesson =
                Lesson { id, class: sample.class, weak: false, owner: sample.owner, before: None };
            filter.key = sample.key;
            filter.lessons.insert(id, (lesson, Arc::clone(&sample.tokens)));
        }
        filter.retrain().map(|()| filter)
    }

    /// The live model.
    pub fn model(&self) -> &Model {
        &self.learner.model
    }

    /// Scores a sample.
    pub fn score(&self, sample: &Sample, owner: Option<Owner>) -> Score {
        let score = self.model().score_tokens(&sample.tokens, owner);
        sample.ruling.as_ref().map_or(score, |ruling| ruling.apply(score))
    }

    /// Sets the clock, and retrains if that is due by now.
    pub fn set_time(&mut self, now: Time) -> Result<()> {
        self.now = Some(now);
        self.retrain_if_due()
    }

    /// Gives the message with this number a label, or takes it away, and retrains if that is due.
    pub fn teach(
        &mut self,
        number: usize,
        sample: &Sample,
        label: Option<Label>,
        owner: Option<Owner>,
    ) -> Result<()> {
        let (id, tokens) = (number as LessonId, Arc::clone(&sample.tokens));
        let before = self.lessons.remove(&id).map_or_else(
            || policy::score_to_record(&self.learner.model, &tokens, owner, 1),
            |(lesson, _)| lesson.before,
        );
        if let Some(label) = label {
            let lesson = Lesson { id, class: label.class, weak: label.is_weak(), owner, before };
            self.key = sample.key;
            self.learner.teach(&lesson, Arc::clone(&tokens));
            self.lessons.insert(id, (lesson, tokens));
        } else {
            self.learner.withdraw(id, owner, &tokens);
        }
        self.retrain_if_due()
    }

    fn retrain_if_due(&mut self) -> Result<()> {
        if policy::is_retrain_due(&self.learner, self.now.unwrap_or_default()) {
            self.retrain()
        } else {
            Ok(())
        }
    }

    /// Retrains, and takes the candidate unless it is worse.
    pub fn retrain(&mut self) -> Result<()> {
        let corpus: crate::model::Examples = self.lessons.values().cloned().collect();
        let candidate =
            Candidate::train(&corpus, self.key, &self.learner.model.marks, &self.settings)?;
        match policy::assess(candidate, Replacement::UnlessWorse, self.now.unwrap_or_default()) {
            Assessment::Accepted(learner) => self.learner = *learner,
            Assessment::Worse => self.learner.postpone_retrain(),
        }
        Ok(())
    }
}
