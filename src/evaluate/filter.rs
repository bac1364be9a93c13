//! The filter as the daemon runs it, with its lessons in memory and its retrains made on the spot.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::{Sample, key};
use crate::learning::counts::Bags;
use crate::lessons::Label;
use crate::model::{Candidate, Lesson, LessonId, Model, OnlineModel, Owner, Score, Settings};

/// A model and its lessons.
pub struct Filter {
    learner: OnlineModel,
    lessons: BTreeMap<LessonId, (Lesson, Arc<Bags>)>,
    settings: Settings,
}

impl Filter {
    /// A filter that knows nothing.
    pub fn new(settings: &Settings) -> Self {
        Self {
            learner: OnlineModel::untrained(key(), settings.clone()),
            lessons: BTreeMap::new(),
            settings: settings.clone(),
        }
    }

    /// A filter trained on these samples, as after `learn` and `train`.
    pub fn trained<'a>(
        settings: &Settings,
        samples: impl Iterator<Item = &'a Sample>,
    ) -> Result<Self> {
        let mut filter = Self::new(settings);
        for (id, sample) in (0..).zip(samples) {
            let lesson = Lesson { id, class: sample.class, weak: false, owner: None, before: None };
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
        self.learner.model.score_tokens(&sample.tokens, owner)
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
        let before = self
            .lessons
            .remove(&id)
            .map_or_else(|| Some(self.score(sample, owner)), |(lesson, _)| lesson.before);
        if let Some(label) = label {
            let lesson = Lesson { id, class: label.class, weak: label.is_weak(), owner, before };
            self.learner.teach(&lesson, Arc::clone(&tokens));
            self.lessons.insert(id, (lesson, tokens));
        } else {
            self.learner.withdraw(id, owner, &tokens);
        }
        if self.learner.wants_retrain() { self.retrain() } else { Ok(()) }
    }

    /// Retrains, and takes the candidate unless it is worse.
    pub fn retrain(&mut self) -> Result<()> {
        let corpus: crate::model::Examples = self.lessons.values().cloned().collect();
        let Candidate { learner, comparison } =
            Candidate::train(&corpus, key(), &self.learner.model.marks, &self.settings)?;
        if comparison.candidate_is_worse() {
            self.learner.postpone_retrain();
        } else {
            self.learner = learner;
        }
        Ok(())
    }
}
