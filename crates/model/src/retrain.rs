//! Builds a new model from all lessons, and says whether it is worse than the live one.
//!
//! A trial model is built without the newest lessons. They choose its `C`, and are then replayed
//! through it, scoring before teaching, beside what the live model made of them. The candidate is
//! built the same way from all lessons.
//!
//! Lessons are read a block at a time, and only support vectors are carried to the next block
//! (Chang and Roth, "Selective block minimization", 2011), so memory does not grow with them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use fastrand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::fisher::{Fisher, Vector};
use super::fit::{Census, Topics};
use super::line::HamMargins;
use super::standing::{Standings, is_heard};
use super::teach::{Held, Memory};
use super::{Class, Learner, Lesson, LessonId, Model, Score, Settings, Summary, jury};
use mailweir_features::Key;
use mailweir_learning::counts::Bags;
use mailweir_learning::svm::{self, Example, Weights};

/// How many lessons are read at a time.
const BLOCK: usize = 12_000;
/// Older support vectors than this many keep their duals, and take no more steps.
const MAX_CARRIED: usize = 12_000;
/// At most this many of the newest lessons of each class are held out of the trial.
const MAX_HELD_OUT: usize = 600;

/// The values of `C` to choose from, in rising order.
const COSTS: [f32; 3] = [1.0, 3.0, 10.0];
/// Solving more exactly than this ranks mail no better.
const TOLERANCE: f32 = 0.15;

/// The lessons to retrain from.
pub trait Corpus {
    /// All of them, oldest first.
    fn lessons(&self) -> &[Lesson];
    /// The tokens of some.
    fn tokens(&self, range: Range<usize>) -> Result<Vec<Arc<Bags>>>;
}

/// A corpus that is all in memory.
#[derive(Clone, Default)]
pub struct Examples {
    /// The lessons, oldest first.
    pub lessons: Vec<Lesson>,
    /// Each one's tokens.
    pub tokens: Vec<Arc<Bags>>,
}

impl Corpus for Examples {
    fn lessons(&self) -> &[Lesson] {
        &self.lessons
    }

    fn tokens(&self, range: Range<usize>) -> Result<Vec<Arc<Bags>>> {
        Ok(self.tokens[range].to_vec())
    }
}

impl FromIterator<(Lesson, Arc<Bags>)> for Examples {
    fn from_iter<I: IntoIterator<Item = (Lesson, Arc<Bags>)>>(pairs: I) -> Self {
        let (lessons, tokens) = pairs.into_iter().unzip();
        Self { lessons, tokens }
    }
}

impl Examples {
    pub(super) fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (Lesson, Arc<Bags>)> + ExactSizeIterator {
        self.lessons.iter().copied().zip(self.tokens.iter().cloned())
    }
}

/// Mistakes on the newest lessons, which neither model had been taught when it scored them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    /// How many lessons both scored.
    pub lessons: u32,
    /// How many only the live model got wrong.
    pub live_mistakes: u32,
    /// How many only the candidate got wrong.
    pub candidate_mistakes: u32,
}

impl Comparison {
    /// Whether the candidate is worse by more than chance (McNemar's test, at two sigma).
    pub fn candidate_is_worse(self) -> bool {
        let (live, candidate) = (f64::from(self.live_mistakes), f64::from(self.candidate_mistakes));
        candidate - live > 2.0 * (candidate + live).sqrt()
    }
}

/// The result of a retrain.
pub struct Candidate {
    /// The new model.
    pub learner: Learner,
    /// How it compares with the live one.
    pub comparison: Comparison,
}

/// A corpus whose newest block stays in memory, since everything reads that one.
pub(super) struct Blocks<'a> {
    corpus: &'a dyn Corpus,
    pub newest: Examples,
}

impl<'a> Blocks<'a> {
    fn new(corpus: &'a dyn Corpus) -> Result<Self> {
        let end = corpus.lessons().len();
        Ok(Self { corpus, newest: Self::read(corpus, end.saturating_sub(BLOCK)..end)? })
    }

    fn read(corpus: &dyn Corpus, range: Range<usize>) -> Result<Examples> {
        Ok(Examples {
            lessons: corpus.lessons()[range.clone()].to_vec(),
            tokens: corpus.tokens(range)?,
        })
    }

    /// Visits the blocks, oldest first.
    pub fn for_each(&self, mut visit: impl FnMut(&Examples)) -> Result<()> {
        let older = self.corpus.lessons().len() - self.newest.lessons.len();
        for start in (0..older).step_by(BLOCK) {
            visit(&Self::read(self.corpus, start..older.min(start + BLOCK))?);
        }
        visit(&self.newest);
        Ok(())
    }
}

/// An SVM in training.
pub(super) struct Training<'a> {
    pub model: Model,
    standings: &'a Standings,
    /// The lessons that still take steps, and their examples.
    active: (Vec<Lesson>, Vec<Example<Vector>>),
    settled: Memory,
    rng: Rng,
}

impl<'a> Training<'a> {
    pub fn new(model: Model, standings: &'a Standings) -> Self {
        Self {
            model,
            standings,
            active: Default::default(),
            settled: Memory::default(),
            rng: Rng::with_seed(1),
        }
    }

    /// Adds lessons, each starting from the dual that `start` gives it.
    pub fn add(&mut self, block: &Examples, start: impl Fn(LessonId) -> f32 + Sync) {
        let (lessons, examples) = std::mem::take(&mut self.active);
        let mut surplus = examples
            .iter()
            .filter(|example| example.dual > 0.0)
            .count()
            .saturating_sub(MAX_CARRIED);
        for (lesson, example) in lessons.into_iter().zip(examples) {
            if example.dual > 0.0 && surplus == 0 {
                self.active.0.push(lesson);
                self.active.1.push(example);
            } else {
                surplus -= usize::from(example.dual > 0.0);
                self.settled.held.insert(lesson.id, held(&lesson, &example));
            }
        }
        let Model { summary, fisher } = &mut self.model;
        let example = |(lesson, tokens): (&Lesson, &Arc<Bags>)| {
            let say = self.standings.say(lesson.owner, lesson.class);
            lesson.example(fisher.vector(Arc::clone(tokens), lesson.owner, say), summary)
        };
        let mut examples: Vec<_> =
            block.lessons.par_iter().zip(&block.tokens).map(example).collect();
        for (lesson, example) in block.lessons.iter().zip(&mut examples) {
            example.set_dual(fisher, start(lesson.id).min(example.cost));
        }
        self.active.0.extend(&block.lessons);
        self.active.1.extend(examples);
    }

    pub fn solve(&mut self) {
        svm::solve(&mut self.model.fisher, &mut self.active.1, TOLERANCE, &mut self.rng);
    }

    fn set_cost(&mut self, cost: f32) {
        let factor = cost / std::mem::replace(&mut self.model.summary.cost, cost);
        self.active.1.iter_mut().for_each(|example| example.cost *= factor);
    }

    fn into_learner(self, ham_margins: HamMargins, settings: &Settings) -> Learner {
        let (lessons, examples) = self.active;
        let mut memory = Memory { standings: self.standings.clone(), ham_margins, ..self.settled };
        memory.held.extend(
            lessons
                .iter()
                .zip(&examples)
                .map(|(lesson, example)| (lesson.id, held(lesson, example))),
        );
        let mut learner = Learner::new(self.model, memory, settings.clone());
        lessons
            .iter()
            .zip(examples)
            .for_each(|(lesson, example)| learner.keep_at_hand(lesson.id, example));
        learner
    }
}

fn held(lesson: &Lesson, example: &Example<Vector>) -> Held {
    Held { class: lesson.class, dual: example.dual, say: example.x.say }
}

impl Census {
    pub(super) fn count(&mut self, block: &Examples, standings: &Standings) {
        let pairs = block.lessons.iter().zip(&block.tokens);
        self.add(pairs.map(|(lesson, tokens)| {
            (&**tokens, lesson.class, standings.say(lesson.owner, lesson.class))
        }));
    }
}

impl Model {
    /// A model for these lessons, with its weights still zero.
    pub(super) fn blank(
        key: Key,
        fisher: Fisher,
        lessons: &[Lesson],
        standings: &Standings,
    ) -> Self {
        let heard =
            || lessons.iter().filter(|lesson| is_heard(standings.say(lesson.owner, lesson.class)));
        let lessons =
            Class::BOTH.map(|class| heard().filter(|lesson| lesson.class == class).count() as u32);
        Self { summary: Summary { lessons, ..Summary::untrained(key) }, fisher }
    }
}

impl Candidate {
    /// Retrains. The corpus's tokens must be hashed with `key`.
    pub fn train(corpus: &dyn Corpus, key: Key, settings: &Settings) -> Result<Self> {
        let blocks = Blocks::new(corpus)?;
        let standings = jury::standings(&blocks, corpus.lessons(), key)?;
        let topics = Topics::fit(
            settings.kernel,
            &blocks.newest.tokens,
            &mut Rng::with_seed(corpus.lessons().len() as u64),
        );

        let (earlier, held_out) = hold_out(&blocks.newest);
        let mut census = Census::new();
        census.count(&earlier, &standings);
        let blank = Model::blank(
            key,
            Fisher::fit(settings.kernel, &census, &topics),
            &earlier.lessons,
            &standings,
        );
        let mut training = Training::new(blank, &standings);
        training.add(&earlier, |_| 0.0);
        let costs = settings.cost.map_or(COSTS.into(), |cost| vec![cost.into()]);
        let cost = choose_cost(&mut training, &held_out, &costs);
        let trial = Trial::run(training.into_learner(HamMargins::default(), settings), &held_out);

        census.count(&held_out, &standings);
        blocks.for_each(|block| {
            if !std::ptr::eq(block, &blocks.newest) {
                census.count(block, &standings);
            }
        })?;
        let mut blank = Model::blank(
            key,
            Fisher::fit(settings.kernel, &census, &topics),
            corpus.lessons(),
            &standings,
        );
        drop(census);
        blank.summary.cost = cost;
        let mut training = Training::new(blank, &standings);
        blocks.for_each(|block| {
            training.add(block, |id| trial.duals.get(&id).copied().unwrap_or(0.0));
            training.solve();
        })?;

        let mut ham_margins = HamMargins::default();
        let trusted = |lesson: &&Lesson| {
            lesson.class == Class::Ham && is_heard(standings.say(lesson.owner, Class::Ham))
        };
        for lesson in corpus.lessons().iter().filter(trusted) {
            if let Some(score) = lesson.before.or(trial.scores.get(&lesson.id).copied()) {
                ham_margins.record(score);
            }
        }
        Ok(Self {
            learner: training.into_learner(ham_margins, settings),
            comparison: trial.comparison,
        })
    }
}

/// Splits off the newest fifth of each class. Spam and ham often come in runs, folder by folder.
fn hold_out(block: &Examples) -> (Examples, Examples) {
    let count = |class: Class| block.lessons.iter().filter(|lesson| lesson.class == class).count();
    let mut kept = Class::BOTH.map(|class| count(class) - (count(class) / 5).min(MAX_HELD_OUT));
    let (earlier, newest): (Vec<_>, Vec<_>) = block.iter().partition(|(lesson, _)| {
        let left = &mut kept[lesson.class as usize];
        std::mem::replace(left, left.saturating_sub(1)) > 0
    });
    (earlier.into_iter().collect(), newest.into_iter().collect())
}

/// Solves for rising values of `C`, each from the last solution, and returns the one that ranks the
/// held-out lessons best.
fn choose_cost(training: &mut Training<'_>, held_out: &Examples, costs: &[f32]) -> f32 {
    let vectors = held_out.iter().map(|(lesson, tokens)| {
        (lesson.class, training.model.fisher.vector(tokens, lesson.owner, 1.0))
    });
    let vectors: Vec<_> = vectors.collect();
    let mut best = (f32::INFINITY, 0.0);
    for &cost in costs {
        training.set_cost(cost);
        training.solve();
        let margins = |class: Class| {
            vectors
                .iter()
                .filter(|(of, _)| *of == class)
                .map(|(_, x)| training.model.fisher.dot(x))
                .collect::<Vec<_>>()
        };
        let loss = disorder(&margins(Class::Ham), &margins(Class::Spam));
        // A lower cost also makes a correction count for less, so it has to win clearly.
        if loss <= 1.1 * best.0 {
            best = (loss, cost);
        }
    }
    if best.1 != training.model.summary.cost {
        training.set_cost(best.1);
        training.solve();
    }
    best.1
}

/// A smooth count of the pairs in which spam does not score clearly above ham.
fn disorder(ham: &[f32], spam: &[f32]) -> f32 {
    let mean = |margins: &[f32]| margins.iter().sum::<f32>() / margins.len().max(1) as f32;
    let width = 0.25 * (mean(spam) - mean(ham)).max(1e-6);
    let wrong = |ham: f32, spam: f32| (0.5 + (ham - spam) / (2.0 * width)).clamp(0.0, 1.0);
    ham.iter().map(|&ham| spam.iter().map(|&spam| wrong(ham, spam)).sum::<f32>()).sum()
}

/// What the model without the newest lessons made of them.
struct Trial {
    scores: HashMap<LessonId, Score>,
    comparison: Comparison,
    /// Its duals, from which the candidate's solver starts.
    duals: HashMap<LessonId, f32>,
}

impl Trial {
    fn run(mut learner: Learner, held_out: &Examples) -> Self {
        let (mut scores, mut comparison) = (HashMap::new(), Comparison::default());
        for (lesson, tokens) in held_out.iter() {
            let score = learner.model.score_tokens(&tokens, lesson.owner);
            scores.insert(lesson.id, score);
            // The live model was taught the lessons that it scored, so only those are taught here.
            if let Some(live) = lesson.before {
                let [live, trial] =
                    [live, score].map(|score| score.margin * lesson.class.sign() <= 0.0);
                comparison.lessons += 1;
                comparison.live_mistakes += u32::from(live && !trial);
                comparison.candidate_mistakes += u32::from(trial && !live);
                learner.teach(&lesson, tokens);
            }
        }
        let duals = learner.memory.held.iter().map(|(&id, held)| (id, held.dual)).collect();
        Self { scores, comparison, duals }
    }
}
