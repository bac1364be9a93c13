//! Asks what the other mailboxes would make of each mailbox's lessons.
//!
//! Mailboxes are dealt into groups, and a small model is trained without each group. No mailbox's
//! lessons are ever judged by a model that it has taught.

use std::collections::HashMap;

use anyhow::Result;

use super::fisher::Fisher;
use super::fit::{Census, Topics};
use super::retrain::{Blocks, Examples, Training};
use super::standing::{MIN_LESSONS, MIN_MAILBOXES, Standings};
use super::{Kernel, Lesson, Model, Owner};
use mailweir_features::Key;

const GROUPS: usize = 4;
/// About this many lessons of each class train a juror, in equal parts from the mailboxes.
const SAMPLE: usize = 600;

pub(super) fn standings(blocks: &Blocks<'_>, lessons: &[Lesson], key: Key) -> Result<Standings> {
    let mut standings = Standings::default();
    lessons.iter().for_each(|lesson| standings.count(lesson.owner, 1));
    let groups: HashMap<Owner, usize> = standings.owners().zip((0..GROUPS).cycle()).collect();
    if groups.len() < MIN_MAILBOXES {
        return Ok(standings);
    }
    let group_of = |lesson: &Lesson| lesson.owner.map(|owner| groups[&owner]);
    let sample = even_sample(&blocks.newest);
    let jurors: Vec<_> = (0..GROUPS.min(groups.len()))
        .map(|group| {
            let others = sample.iter().filter(|(lesson, _)| group_of(lesson) != Some(group));
            juror(
                &others
                    .map(|(lesson, tokens)| (Lesson { owner: None, ..lesson }, tokens))
                    .collect(),
                key,
            )
        })
        .collect();
    blocks.for_each(|block| {
        for (lesson, tokens) in block.iter() {
            if let Some(juror) = group_of(&lesson).and_then(|group| jurors[group].as_ref()) {
                standings.judge(
                    lesson.owner,
                    lesson.class,
                    juror.score_tokens(&tokens, None).margin,
                );
            }
        }
    })?;
    Ok(standings)
}

/// Each mailbox's newest lesson of each class, then each one's second newest, and so on.
fn even_sample(block: &Examples) -> Examples {
    let mut taken = HashMap::new();
    let mut ranked: Vec<_> = block.iter().rev().collect();
    ranked.sort_by_cached_key(|(lesson, _)| {
        *taken.entry((lesson.owner, lesson.class)).and_modify(|n| *n += 1).or_insert(0)
    });
    let mut counts = [0; 2];
    ranked.retain(|(lesson, _)| {
        counts[lesson.class as usize] += 1;
        counts[lesson.class as usize] <= SAMPLE
    });
    ranked.into_iter().collect()
}

fn juror(sample: &Examples, key: Key) -> Option<Model> {
    let (mut census, equals) = (Census::new(), Standings::default());
    census.count(sample, &equals);
    let mut blank = Model::blank(
        key,
        Fisher::fit(Kernel::OneComponent, &census, &Topics::default()),
        &sample.lessons,
        &equals,
    );
    // A low cost keeps the juror from fitting the lessons of a mailbox that is itself wrong.
    blank.summary.cost = 1.0;
    let mut training = Training::new(blank, &equals);
    training.add(sample, |_| 0.0);
    training.solve();
    Some(training.model)
        .filter(|model| model.summary.lessons.iter().all(|&count| count >= MIN_LESSONS))
}
