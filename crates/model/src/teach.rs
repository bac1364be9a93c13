//! Takes lessons one at a time, between retrains.
//!
//! A lesson is one step of the SVM's solver on the new example and on a few dozen earlier ones,
//! which repair what that step broke. Each lesson's dual is kept, so any can be withdrawn.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fastrand::Rng;
use mailweir_features::{Key, Tokens};
use mailweir_learning::svm::{Example, Weights};
use serde::{Deserialize, Serialize};

use crate::class::Class;
use crate::fisher::{Fisher, Vector};
use crate::fit::{Census, Topics};
use crate::lesson::{Lesson, LessonId, Owner};
use crate::model::Model;
use crate::settings::Settings;
use crate::trust::Trust;
use crate::tuning::OnlineTuning;

/// What the weights hold of one lesson.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Held {
    pub class: Class,
    pub dual: f32,
    /// Its trust weight when it was taught.
    pub trust: f32,
    /// Whether it was inferred, and not given on purpose.
    pub weak: bool,
}

/// What a model remembers of its lessons.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Memory {
    pub held: BTreeMap<LessonId, Held>,
    pub trust: Trust,
    /// How many lessons have changed since the last retrain.
    pub changes: usize,
}

/// A model that can be taught.
pub struct OnlineModel {
    /// The model as it stands.
    pub model: Model,
    pub(crate) memory: Memory,
    pub(crate) settings: Settings,
    /// The lessons in memory: the newest, newest first, and a reserve of older support vectors.
    loaded: [VecDeque<(LessonId, Example<Vector>)>; 2],
    rng: Rng,
}

impl OnlineModel {
    /// A model that knows nothing.
    pub fn untrained(key: Key, settings: Settings) -> Self {
        let fisher =
            Fisher::fit(settings.kernel, &settings.tuning, &Census::new(), &Topics::default());
        let memory =
            Memory { held: BTreeMap::new(), trust: Trust::new(settings.tuning.trust), changes: 0 };
        Self::new(Model::blank(key, fisher), memory, settings)
    }

    pub(crate) fn new(model: Model, memory: Memory, settings: Settings) -> Self {
        let rng = Rng::with_seed(memory.held.len() as u64);
        let mut learner = Self { model, memory, settings, loaded: Default::default(), rng };
        learner.place_threshold();
        learner
    }

    fn tuning(&self) -> OnlineTuning {
        self.model.tuning().online
    }

    /// Uses other settings from now on.
    pub fn configure(&mut self, settings: Settings) {
        self.settings = settings;
        self.place_threshold();
    }

    /// Whether enough has changed to be worth a retrain.
    pub fn wants_retrain(&self) -> bool {
        let OnlineTuning { retrain_one_in, retrain_changes: [least, most], .. } = self.tuning();
        // With one class there is no contrast to fit, and only retention needs a retrain now and then.
        let has_one_class = self.model.summary.lessons.contains(&0);
        let enough = if has_one_class { most } else { self.memory.held.len() / retrain_one_in };
        self.memory.changes >= enough.clamp(least, most)
    }

    /// How many lessons have changed since the last retrain.
    pub fn changes(&self) -> usize {
        self.memory.changes
    }

    /// Starts counting changes anew, after a retrain whose candidate was turned down.
    pub fn postpone_retrain(&mut self) {
        self.memory.changes = 0;
    }

    /// Teaches a lesson, in place of any earlier one with its number.
    pub fn teach(&mut self, lesson: &Lesson, tokens: Arc<Tokens>) {
        let replaced = self.take_out(lesson.id, lesson.owner, &tokens);
        let tokens = self.model.marks.for_teaching(tokens, lesson.class);
        let (image, shared_margin) = self.model.fisher.project(&tokens);
        let (Memory { trust, changes, held }, tuning) = (&mut self.memory, self.model.tuning());
        trust.count(lesson.owner, 1);
        if replaced.is_none() {
            if self.model.summary.lessons.iter().all(|&count| count >= tuning.trust.min_lessons) {
                trust.judge(lesson, shared_margin);
            }
            *changes += 1;
        }
        let weight = trust.weight(lesson);
        self.model.summary.lessons[lesson.class as usize] += u32::from(trust.counts(weight));
        held.insert(
            lesson.id,
            Held { class: lesson.class, dual: 0.0, trust: weight, weak: lesson.weak },
        );
        let is_trusted = trust.counts(weight);
        self.count_in_history(lesson, &tokens, is_trusted, 1);
        let vector = Vector { tokens, image, owner: lesson.owner, trust: weight };
        self.keep_loaded(lesson.id, self.model.example(lesson, vector));
        self.step_on(0, 0);
        if self.loaded[0][0].1.dual > 0.0 || replaced > Some(0.0) {
            self.repair();
        }
    }

    /// Withdraws a lesson, and repairs what that breaks. Returns whether the weights held it.
    pub fn withdraw(&mut self, id: LessonId, owner: Option<Owner>, tokens: &Arc<Tokens>) -> bool {
        let Some(dual) = self.take_out(id, owner, tokens) else { return false };
        if dual > 0.0 {
            self.repair();
        }
        true
    }

    /// Takes a lesson out of the weights, and returns the dual that it had.
    ///
    /// Lessons that contradict each other have large duals, which cancel. Taking one out whole would let the
    /// other pull all mail its way, so what would recoil too far stays in until the next retrain.
    fn take_out(
        &mut self,
        id: LessonId,
        owner: Option<Owner>,
        tokens: &Arc<Tokens>,
    ) -> Option<f32> {
        let held = self.memory.held.remove(&id)?;
        let tokens = self.model.marks.for_teaching(Arc::clone(tokens), held.class);
        let lesson = Lesson { id, class: held.class, weak: held.weak, owner, before: None };
        self.count_in_history(&lesson, &tokens, self.memory.trust.counts(held.trust), -1);
        let vector = self.model.fisher.vector(tokens, owner, held.trust);
        let max_recoil = self.tuning().max_recoil;
        let (fisher, sign) = (&mut self.model.fisher, held.class.sign());
        let room = (sign * fisher.dot(&vector) + max_recoil).max(0.0) / fisher.norm(&vector);
        fisher.add(&vector, -sign * held.dual.min(room));
        self.loaded.iter_mut().for_each(|examples| examples.retain(|(kept, _)| *kept != id));
        self.model.summary.lessons[held.class as usize] -=
            u32::from(self.memory.trust.counts(held.trust));
        self.memory.trust.count(owner, -1);
        self.memory.changes += 1;
        Some(held.dual)
    }

    fn count_in_history(
        &mut self,
        lesson: &Lesson,
        tokens: &Tokens,
        is_trusted: bool,
        change: i32,
    ) {
        let history = &mut self.model.history;
        history.count(lesson, tokens, is_trusted, change);
        if !lesson.weak {
            history.correct(history.rescues(lesson.owner, &tokens.sender), lesson.class, change);
        }
    }

    /// Steps on random and recent lessons, and last on the newest.
    fn repair(&mut self) {
        let [recent, reserve] = [0, 1].map(|list| self.loaded[list].len());
        let OnlineTuning { recent_steps, reserve_steps, .. } = self.tuning();
        for _ in 0..reserve_steps.min(reserve) {
            let index = self.rng.usize(..reserve);
            self.step_on(1, index);
        }
        for _ in 0..recent_steps.min(recent) {
            let index = self.rng.usize(..recent);
            self.step_on(0, index);
        }
        for index in (0..recent_steps.min(recent)).rev() {
            self.step_on(0, index);
        }
    }

    fn step_on(&mut self, list: usize, index: usize) {
        let slack = self.tuning().slack;
        let (id, example) = &mut self.loaded[list][index];
        example.step(&mut self.model.fisher, slack);
        if let Some(held) = self.memory.held.get_mut(id) {
            held.dual = example.dual;
        }
    }

    /// Keeps a lesson as the newest. One that is no longer recent may replace one of the reserve.
    pub(crate) fn keep_loaded(&mut self, id: LessonId, example: Example<Vector>) {
        let tuning = self.tuning();
        let [recent, reserve] = &mut self.loaded;
        recent.push_front((id, example));
        if recent.len() > tuning.recent
            && let Some(old) = recent.pop_back().filter(|(_, example)| example.dual > 0.0)
        {
            if reserve.len() == tuning.reserve {
                reserve.swap_remove_back(self.rng.usize(..tuning.reserve));
            }
            reserve.push_back(old);
        }
    }

    /// The support vectors that should be in memory and are not, oldest first. A model read from its file has none.
    pub fn support_vectors_to_load(&self) -> Vec<LessonId> {
        let is_loaded = |id: &LessonId| self.loaded.iter().flatten().any(|(kept, _)| kept == id);
        let support =
            self.memory.held.iter().rev().filter(|(id, held)| held.dual > 0.0 && !is_loaded(id));
        let mut ids: Vec<_> =
            support.map(|(&id, _)| id).take(self.tuning().recent + self.tuning().reserve).collect();
        ids.reverse();
        ids
    }

    /// Loads a lesson that the weights already hold into memory, so that later lessons can adjust it.
    pub fn recall(&mut self, lesson: &Lesson, tokens: Arc<Tokens>) {
        if let Some(&held) =
            self.memory.held.get(&lesson.id).filter(|held| held.class == lesson.class)
        {
            let tokens = self.model.marks.for_teaching(tokens, lesson.class);
            let vector = self.model.fisher.vector(tokens, lesson.owner, held.trust);
            let example = self.model.example(lesson, vector);
            self.keep_loaded(lesson.id, Example { dual: held.dual, ..example });
        }
    }

    fn place_threshold(&mut self) {
        let (tuning, summary) = (self.model.tuning().threshold, &mut self.model.summary);
        summary.lost_ham_percent = self.settings.lost_ham_percent;
        summary.threshold = tuning.for_budget(summary.lost_ham_percent);
    }
}
