//! Builds a new model from all lessons, and says whether it is worse than the live one.
//!
//! A trial model is built without the newest lessons. They choose its `C`, and are then replayed
//! through it, scoring before teaching, beside what the live model made of them. The candidate is
//! built the same way from all lessons.

use std::collections::HashMap;

use anyhow::Result;
use fastrand::Rng;
use mailweir_features::Key;
use mailweir_learning::svm::Weights;
use serde::{Deserialize, Serialize};

use crate::class::Class;
use crate::corpus::{Blocks, Corpus};
use crate::cross_validation::measure_trust;
use crate::fisher::Fisher;
use crate::fit::{Census, Topics};
use crate::lesson::{Examples, LessonId};
use crate::marks::Marks;
use crate::model::Model;
use crate::settings::Settings;
use crate::teach::OnlineModel;
use crate::training::Training;
use crate::tuning::SvmTuning;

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
    pub learner: OnlineModel,
    /// How it compares with the live one.
    pub comparison: Comparison,
}

impl Candidate {
    /// Retrains. The corpus's tokens must be hashed with `key`. `live` are the marks that the live model ignores.
    pub fn train(corpus: &dyn Corpus, key: Key, live: &Marks, settings: &Settings) -> Result<Self> {
        let Settings { kernel, tuning, .. } = settings;
        let blocks = Blocks::new(corpus, key, &tuning.marks)?;
        let trust = measure_trust(&blocks, key, tuning)?;
        let rng = &mut Rng::with_seed(blocks.lessons.len() as u64);
        let topics = Topics::fit(*kernel, tuning, &blocks.newest.tokens, rng);
        let blank =
            |census: Census| Model::blank(key, Fisher::fit(*kernel, tuning, &census, &topics));

        let (earlier, held_out) = hold_out(&blocks.newest, &tuning.svm);
        let mut census = Census::new();
        census.count(&earlier, &trust);
        let mut training = Training::new(blank(census), &earlier.lessons, &trust);
        training.add(&earlier, |_| 0.0);
        let costs = settings.cost.map_or(tuning.svm.costs.into(), |cost| vec![cost.into()]);
        let cost = choose_cost(&mut training, &held_out, &costs);
        let learner = training.into_learner(settings);
        let trial = Trial::run(learner, &held_out);

        let mut census = Census::new();
        blocks.for_each(|block| census.count(block, &trust))?;
        let mut training = Training::new(blank(census), &blocks.lessons, &trust);
        training.set_cost(cost);
        for _ in 0..if blocks.count() > 1 { tuning.svm.passes } else { 1 } {
            blocks.for_each(|block| {
                training.add(block, |id| trial.duals.get(&id).copied().unwrap_or(0.0));
                training.solve();
                training.doubt_contradicted_lessons();
            })?;
        }

        // A live model that goes by a mark is right on every lesson, and wrong on the mail that matters.
        let is_misled = blocks.marks.has_plain_one_beyond(live, tuning.marks.plain_gap);
        let comparison = if is_misled { Comparison::default() } else { trial.comparison };
        training.model.marks = blocks.marks.clone();
        let learner = training.into_learner(settings);
        Ok(Self { learner, comparison })
    }
}

/// Splits off the newest lessons of each class. Spam and ham often come in runs, folder by folder.
fn hold_out(block: &Examples, tuning: &SvmTuning) -> (Examples, Examples) {
    let count = |class: Class| block.lessons.iter().filter(|lesson| lesson.class == class).count();
    let mut kept = Class::BOTH.map(|class| {
        count(class) - (count(class) / tuning.held_out_one_in).min(tuning.max_held_out)
    });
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
    let SvmTuning { higher_cost_preference, clear_gap, .. } = training.model.tuning().svm;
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
        let loss = disorder(&margins(Class::Ham), &margins(Class::Spam), clear_gap);
        if loss <= higher_cost_preference * best.0 {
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
fn disorder(ham: &[f32], spam: &[f32], clear_gap: f32) -> f32 {
    let mean = |margins: &[f32]| margins.iter().sum::<f32>() / margins.len().max(1) as f32;
    let width = clear_gap * (mean(spam) - mean(ham)).max(1e-6);
    let wrong = |ham: f32, spam: f32| (0.5 + (ham - spam) / (2.0 * width)).clamp(0.0, 1.0);
    ham.iter().map(|&ham| spam.iter().map(|&spam| wrong(ham, spam)).sum::<f32>()).sum()
}

/// What the model without the newest lessons made of them.
struct Trial {
    comparison: Comparison,
    /// Its duals, from which the candidate's solver starts.
    duals: HashMap<LessonId, f32>,
}

impl Trial {
    fn run(mut learner: OnlineModel, held_out: &Examples) -> Self {
        let mut comparison = Comparison::default();
        for (lesson, tokens) in held_out.iter() {
            // The live model was taught the lessons that it scored, so only those are taught here.
            if let Some(live) = lesson.before {
                let score = learner.model.score_tokens(&tokens, lesson.owner);
                let [live, trial] =
                    [live, score].map(|score| score.margin * lesson.class.sign() <= 0.0);
                comparison.lessons += 1;
                comparison.live_mistakes += u32::from(live && !trial);
                comparison.candidate_mistakes += u32::from(trial && !live);
                learner.teach(&lesson, tokens);
            }
        }
        let duals = learner.memory.held.iter().map(|(&id, held)| (id, held.dual)).collect();
        Self { comparison, duals }
    }
}
