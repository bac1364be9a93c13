//! Asks what the other mailboxes would make of each mailbox's lessons.
//!
//! Mailboxes are dealt into folds, and a small model is trained without each fold. No mailbox's lessons
//! are ever judged by a model that it has taught.

use std::collections::HashMap;

use anyhow::Result;
use mailweir_features::Key;

use crate::corpus::Blocks;
use crate::fisher::Fisher;
use crate::fit::{Census, Topics};
use crate::kernel::Kernel;
use crate::lesson::{Examples, Lesson, Owner};
use crate::model::Model;
use crate::training::Training;
use crate::trust::{MIN_MAILBOXES, Trust};
use crate::tuning::Tuning;

/// Each mailbox's trust weight.
pub(crate) fn measure_trust(blocks: &Blocks<'_>, key: Key, tuning: &Tuning) -> Result<Trust> {
    let mut trust = Trust::new(tuning.trust);
    blocks.lessons.iter().for_each(|lesson| trust.count(lesson.owner, 1));
    let folds: HashMap<Owner, usize> =
        trust.owners().zip((0..tuning.trust.folds).cycle()).collect();
    if folds.len() < MIN_MAILBOXES {
        return Ok(trust);
    }
    let fold_of = |lesson: &Lesson| lesson.owner.map(|owner| folds[&owner]);
    let sample = even_sample(&blocks.newest, tuning.trust.fold_sample);
    let without = |fold: usize| {
        let others = sample.iter().filter(|(lesson, _)| fold_of(lesson) != Some(fold));
        let shared = others.map(|(lesson, tokens)| (Lesson { owner: None, ..lesson }, tokens));
        small_model(&shared.collect(), key, tuning)
    };
    let models: Vec<_> = (0..tuning.trust.folds.min(folds.len())).map(without).collect();
    blocks.for_each(|block| {
        for (lesson, tokens) in block.iter() {
            if let Some(model) = fold_of(&lesson).and_then(|fold| models[fold].as_ref()) {
                trust.judge(&lesson, model.fisher.project(&tokens).1);
            }
        }
    })?;
    Ok(trust)
}

/// Each mailbox's newest lesson of each class, then each one's second newest, and so on up to `most` of each class.
fn even_sample(block: &Examples, most: usize) -> Examples {
    let mut taken = HashMap::new();
    let mut ranked: Vec<_> = block.iter().rev().collect();
    ranked.sort_by_cached_key(|(lesson, _)| {
        *taken.entry((lesson.owner, lesson.class)).and_modify(|n| *n += 1).or_insert(0)
    });
    let mut counts = [0; 2];
    ranked.retain(|(lesson, _)| {
        counts[lesson.class as usize] += 1;
        counts[lesson.class as usize] <= most
    });
    ranked.into_iter().collect()
}

/// A model of these lessons, unless it has too few of a class to have an opinion.
fn small_model(sample: &Examples, key: Key, tuning: &Tuning) -> Option<Model> {
    let (mut census, equals) = (Census::new(), Trust::new(tuning.trust));
    census.count(sample, &equals);
    let fisher = Fisher::fit(Kernel::OneComponent, tuning, &census, &Topics::default());
    let mut training = Training::new(Model::blank(key, fisher), &sample.lessons, &equals);
    training.set_cost(tuning.trust.fold_cost);
    training.add(sample, |_| 0.0);
    training.solve();
    Some(training.model).filter(|model| {
        model.summary.lessons.iter().all(|&count| count >= tuning.trust.min_lessons)
    })
}
