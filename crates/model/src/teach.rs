//! Takes lessons one at a time, between retrains.
//!
//! A lesson is one step of the SVM's solver on the new example and on a few dozen earlier ones,
//! which repair what that step broke. Each lesson's dual is kept, so any can be withdrawn.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::fisher::{Fisher, Vector};
use super::fit::{Census, Topics};
use super::line::HamMargins;
use super::standing::{MIN_LESSONS, Standings, is_heard};
use super::{Class, Model, Owner, Score, Settings, Summary};
use mailweir_features::Key;
use mailweir_learning::counts::Bags;
use mailweir_learning::svm::{Example, Weights};

/// How many of the newest lessons stay at hand.
const RECENT: usize = 64;
/// How many older support vectors stay at hand.
const RESERVE: usize = 768;
/// A lesson steps on this many of the reserve,
const RANDOM_STEPS: usize = 20;
/// and on this many of the newest lessons and as many other recent ones.
const RECENT_STEPS: usize = 8;
/// `C`, until a retrain has chosen it.
const FIRST_COST: f32 = 10.0;
/// However many lessons there are, this many changes call for a retrain.
const MAX_CHANGES: usize = 20_000;
/// Gradients smaller than this are not worth a step.
const SLACK: f32 = 0.02;

/// A withdrawal takes its message no further than this margin into the other class.
const MAX_RECOIL: f32 = 1.25;

/// A lesson's number in the store.
pub type LessonId = i64;

/// That a message is of a class, for one mailbox or for all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lesson {
    /// Which lesson it is. A relabelled lesson keeps its number.
    pub id: LessonId,
    /// What the message is.
    pub class: Class,
    /// Whether it was inferred, and not given on purpose.
    pub weak: bool,
    /// Whose opinion it is.
    pub owner: Option<Owner>,
    /// What the live model made of the message before it was taught.
    pub before: Option<Score>,
}

/// What the weights hold of one lesson.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Held {
    pub class: Class,
    pub dual: f32,
    pub say: f32,
}

/// What a model remembers of its lessons.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    pub held: BTreeMap<LessonId, Held>,
    pub standings: Standings,
    pub ham_margins: HamMargins,
    /// How many lessons have changed since the last retrain.
    pub changes: usize,
}

/// A model that can be taught.
pub struct Learner {
    /// The model as it stands.
    pub model: Model,
    pub(super) memory: Memory,
    pub(super) settings: Settings,
    /// The newest lessons, newest first, and a sample of older support vectors.
    at_hand: [VecDeque<(LessonId, Example<Vector>)>; 2],
    rng: Rng,
}

impl Lesson {
    /// The example for the solver, with a dual of zero.
    pub(super) fn example(&self, x: Vector, summary: &Summary) -> Example<Vector> {
        let [own, all] = [summary.lessons[self.class as usize], summary.lessons.iter().sum()]
            .map(|n| n as f32 + 2.0);
        let balance = (all / (2.0 * own)).sqrt();
        let cost = summary.cost * balance * x.say * if self.weak { 0.5 } else { 1.0 };
        Example { x, sign: self.class.sign(), cost, dual: 0.0 }
    }
}

impl Learner {
    /// A model that knows nothing.
    pub fn untrained(key: Key, settings: Settings) -> Self {
        let fisher = Fisher::fit(settings.kernel, &Census::new(), &Topics::default());
        Self::new(Model { summary: Summary::untrained(key), fisher }, Memory::default(), settings)
    }

    pub(super) fn new(model: Model, memory: Memory, settings: Settings) -> Self {
        let rng = Rng::with_seed(memory.held.len() as u64);
        let mut learner = Self { model, memory, settings, at_hand: Default::default(), rng };
        learner.place_line();
        learner
    }

    /// Uses other settings from now on.
    pub fn configure(&mut self, settings: Settings) {
        self.settings = settings;
        self.place_line();
    }

    /// Whether enough has changed to be worth a retrain.
    pub fn wants_retrain(&self) -> bool {
        self.memory.changes
            >= match self.model.summary.line {
                // With one class there is no contrast to fit, and only retention needs a retrain now and then.
                None => MAX_CHANGES,
                Some(_) => (self.memory.held.len() / 7).clamp(5, MAX_CHANGES),
            }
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
    pub fn teach(&mut self, lesson: &Lesson, tokens: Arc<Bags>) {
        let replaced = self.take_out(lesson.id, lesson.owner, &tokens);
        let (image, common_margin) = self.model.fisher.project(&tokens);
        let standings = &mut self.memory.standings;
        standings.count(lesson.owner, 1);
        if replaced.is_none() {
            if self.model.summary.lessons.iter().all(|&count| count >= MIN_LESSONS) {
                standings.judge(lesson.owner, lesson.class, common_margin);
            }
            self.memory.changes += 1;
        }
        let say = standings.say(lesson.owner, lesson.class);
        if let (Class::Ham, Some(score), true) = (lesson.class, lesson.before, is_heard(say)) {
            self.memory.ham_margins.record(score);
        }
        self.model.summary.lessons[lesson.class as usize] += u32::from(is_heard(say));
        self.memory.held.insert(lesson.id, Held { class: lesson.class, dual: 0.0, say });
        let vector = Vector { tokens, image, owner: lesson.owner, say };
        self.keep_at_hand(lesson.id, lesson.example(vector, &self.model.summary));
        self.step_on(0, 0);
        if self.at_hand[0][0].1.dual > 0.0 || replaced > Some(0.0) {
            self.repair();
        }
        self.place_line();
    }

    /// Withdraws a lesson, and repairs what that breaks. Returns whether the weights held it.
    pub fn withdraw(&mut self, id: LessonId, owner: Option<Owner>, tokens: &Arc<Bags>) -> bool {
        let Some(dual) = self.take_out(id, owner, tokens) else { return false };
        if dual > 0.0 {
            self.repair();
        }
        self.place_line();
        true
    }

    /// Takes a lesson out of the weights, and returns the dual that it had.
    ///
    /// Lessons that contradict each other have large duals, which cancel. Taking one out whole would let the
    /// other pull all mail its way, so what would recoil too far stays in until the next retrain.
    fn take_out(&mut self, id: LessonId, owner: Option<Owner>, tokens: &Arc<Bags>) -> Option<f32> {
        let held = self.memory.held.remove(&id)?;
        let vector = self.model.fisher.vector(Arc::clone(tokens), owner, held.say);
        let (fisher, sign) = (&mut self.model.fisher, held.class.sign());
        let room = (sign * fisher.dot(&vector) + MAX_RECOIL).max(0.0) / fisher.norm(&vector);
        fisher.add(&vector, -sign * held.dual.min(room));
        self.at_hand.iter_mut().for_each(|examples| examples.retain(|(kept, _)| *kept != id));
        self.model.summary.lessons[held.class as usize] -= u32::from(is_heard(held.say));
        self.memory.standings.count(owner, -1);
        self.memory.changes += 1;
        Some(held.dual)
    }

    /// Steps on random and recent lessons, and last on the newest.
    fn repair(&mut self) {
        let [recent, reserve] = [0, 1].map(|list| self.at_hand[list].len());
        for _ in 0..RANDOM_STEPS.min(reserve) {
            let index = self.rng.usize(..reserve);
            self.step_on(1, index);
        }
        for _ in 0..RECENT_STEPS.min(recent) {
            let index = self.rng.usize(..recent);
            self.step_on(0, index);
        }
        for index in (0..RECENT_STEPS.min(recent)).rev() {
            self.step_on(0, index);
        }
    }

    fn step_on(&mut self, list: usize, index: usize) {
        let (id, example) = &mut self.at_hand[list][index];
        example.step(&mut self.model.fisher, SLACK);
        if let Some(held) = self.memory.held.get_mut(id) {
            held.dual = example.dual;
        }
    }

    /// Keeps a lesson as the newest. One that is no longer recent may replace one of the reserve.
    pub(super) fn keep_at_hand(&mut self, id: LessonId, example: Example<Vector>) {
        let [recent, reserve] = &mut self.at_hand;
        recent.push_front((id, example));
        if recent.len() > RECENT
            && let Some(old) = recent.pop_back().filter(|(_, example)| example.dual > 0.0)
        {
            if reserve.len() == RESERVE {
                reserve.swap_remove_back(self.rng.usize(..RESERVE));
            }
            reserve.push_back(old);
        }
    }

    /// The lessons that a model just loaded would like at hand, oldest first.
    pub fn wanted_at_hand(&self) -> Vec<LessonId> {
        let at_hand = |id: &LessonId| self.at_hand.iter().flatten().any(|(kept, _)| kept == id);
        let support =
            self.memory.held.iter().rev().filter(|(id, held)| held.dual > 0.0 && !at_hand(id));
        let mut ids: Vec<_> = support.map(|(&id, _)| id).take(RECENT + RESERVE).collect();
        ids.reverse();
        ids
    }

    /// Puts a lesson that the weights already hold at hand for later steps.
    pub fn recall(&mut self, lesson: &Lesson, tokens: Arc<Bags>) {
        if let Some(&held) =
            self.memory.held.get(&lesson.id).filter(|held| held.class == lesson.class)
        {
            let example = lesson.example(
                self.model.fisher.vector(tokens, lesson.owner, held.say),
                &self.model.summary,
            );
            self.keep_at_hand(lesson.id, Example { dual: held.dual, ..example });
        }
    }

    fn place_line(&mut self) {
        let summary = &mut self.model.summary;
        summary.lost_ham_percent = self.settings.lost_ham_percent;
        summary.line = self.memory.ham_margins.line(summary.lost_ham_percent, summary.lessons);
    }
}

impl Summary {
    pub(super) fn untrained(key: Key) -> Self {
        Self {
            key,
            version: 0,
            trained_at: 0,
            revision: 0,
            lessons: [0; 2],
            cost: FIRST_COST,
            line: None,
            lost_ham_percent: 0.0,
        }
    }
}
