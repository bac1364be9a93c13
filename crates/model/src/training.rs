//! Trains the SVM on one block of lessons after another.
//!
//! Only support vectors are carried from one block to the next (Chang and Roth, "Selective block
//! minimization", 2011). The other lessons keep their duals, and take no more steps until they are read again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use fastrand::Rng;
use mailweir_features::Tokens;
use mailweir_learning::svm::{self, Example, Weights};
use rayon::prelude::*;

use crate::class::Class;
use crate::fisher::Vector;
use crate::history::Rescues;
use crate::lesson::{Examples, Lesson, LessonId};
use crate::model::Model;
use crate::settings::Settings;
use crate::teach::{Held, Memory, OnlineModel};
use crate::trust::Trust;
use crate::tuning::SvmTuning;

/// No more support vectors than this are carried to the next block.
const MAX_CARRIED: usize = 12_000;

/// An SVM in training.
pub(crate) struct Training<'a> {
    pub model: Model,
    trust: &'a Trust,
    /// The lessons that still take steps, and their examples.
    active: (Vec<Lesson>, Vec<Example<Vector>>),
    /// What the weights hold of the others.
    settled: BTreeMap<LessonId, Held>,
    /// The corrections that have been added, which the history takes last and in order.
    corrections: HashMap<LessonId, Rescues>,
    lessons: &'a [Lesson],
    rng: Rng,
}

fn held(lesson: &Lesson, example: &Example<Vector>) -> Held {
    Held { class: lesson.class, dual: example.dual, trust: example.x.trust, weak: lesson.weak }
}

impl<'a> Training<'a> {
    /// Starts from a model whose weights are zero. `lessons` are all that it is going to be given.
    pub fn new(mut model: Model, lessons: &'a [Lesson], trust: &'a Trust) -> Self {
        model.summary.lessons = Class::BOTH.map(|class| {
            lessons.iter().filter(|one| one.class == class && trust.believes(one)).count() as u32
        });
        let (active, settled, corrections) = Default::default();
        Self { model, trust, active, settled, corrections, lessons, rng: Rng::with_seed(1) }
    }

    /// Adds lessons. One that was not added before starts from the dual that `start` gives it.
    pub fn add(&mut self, block: &Examples, start: impl Fn(LessonId) -> f32) {
        self.keep_only_support_vectors(&block.lessons.iter().map(|lesson| lesson.id).collect());
        let example = |(lesson, tokens): (&Lesson, &Arc<Tokens>)| {
            let trust = self.trust.weight(lesson);
            self.model
                .example(lesson, self.model.fisher.vector(Arc::clone(tokens), lesson.owner, trust))
        };
        let mut examples: Vec<_> =
            block.lessons.par_iter().zip(&block.tokens).map(example).collect();
        for (lesson, example) in block.lessons.iter().zip(&mut examples) {
            match self.settled.remove(&lesson.id) {
                Some(held) => example.dual = held.dual,
                None => {
                    let (history, tokens) = (&mut self.model.history, &example.x.tokens);
                    history.count(lesson, tokens, self.trust.believes(lesson), 1);
                    if !lesson.weak && lesson.owner.is_some() {
                        let rescues = history.rescues(lesson.owner, &tokens.sender);
                        self.corrections.insert(lesson.id, rescues);
                    }
                    example.set_dual(&mut self.model.fisher, start(lesson.id).min(example.cost))
                }
            }
        }
        self.active.0.extend(&block.lessons);
        self.active.1.extend(examples);
    }

    /// Settles all other lessons, the oldest support vectors past the limit, and those that are `coming` again.
    fn keep_only_support_vectors(&mut self, coming: &HashSet<LessonId>) {
        let (lessons, examples) = std::mem::take(&mut self.active);
        let is_support = |example: &Example<Vector>| example.dual > 0.0;
        let mut surplus =
            examples.iter().filter(|one| is_support(one)).count().saturating_sub(MAX_CARRIED);
        for (lesson, example) in lessons.into_iter().zip(examples) {
            if is_support(&example) && surplus == 0 && !coming.contains(&lesson.id) {
                self.active.0.push(lesson);
                self.active.1.push(example);
            } else {
                surplus = surplus.saturating_sub(is_support(&example).into());
                self.settled.insert(lesson.id, held(&lesson, &example));
            }
        }
    }

    pub fn solve(&mut self) {
        let tolerance = self.model.tuning().svm.tolerance;
        svm::solve(&mut self.model.fisher, &mut self.active.1, tolerance, &mut self.rng);
    }

    /// Bounds what a wrong label can do, as a ramp loss does (Collobert, Sinz, Weston and Bottou, 2006).
    ///
    /// A weak lesson that the others plainly contradict, such as spam that was left in the Inbox, keeps only a part
    /// of its dual. A correction contradicts them by nature, and has to hold.
    pub fn doubt_contradicted_lessons(&mut self) {
        let SvmTuning { doubted_margin, doubted_share, .. } = self.model.tuning().svm;
        let (fisher, (lessons, examples)) = (&self.model.fisher, &mut self.active);
        let mut has_doubts = false;
        for (_, it) in
            lessons.iter().zip(examples).filter(|(lesson, it)| lesson.weak && it.dual > 0.0)
        {
            let margin_by_others = it.sign * fisher.dot(&it.x) - it.dual * fisher.norm(&it.x);
            if margin_by_others < -doubted_margin {
                (it.cost, has_doubts) = (it.dual * doubted_share, true);
            }
        }
        if has_doubts {
            self.solve();
        }
    }

    pub fn set_cost(&mut self, cost: f32) {
        let factor = cost / std::mem::replace(&mut self.model.summary.cost, cost);
        self.active.1.iter_mut().for_each(|example| example.cost *= factor);
    }

    pub fn into_learner(mut self, settings: &Settings) -> OnlineModel {
        for lesson in self.lessons {
            if let Some(&rescues) = self.corrections.get(&lesson.id) {
                self.model.history.correct(rescues, lesson.class, 1);
            }
        }
        let ((lessons, examples), mut all) = (self.active, self.settled);
        all.extend(
            lessons.iter().zip(&examples).map(|(one, example)| (one.id, held(one, example))),
        );
        let memory = Memory { held: all, trust: self.trust.clone(), changes: 0 };
        let mut learner = OnlineModel::new(self.model, memory, settings.clone());
        for (lesson, example) in lessons.iter().zip(examples) {
            learner.keep_loaded(lesson.id, example);
        }
        learner
    }
}
