//! The outcome of measuring one algorithm, and the replay of mail through the folder sorter.

use std::time::Instant;

use super::algorithm::Algorithm;
use crate::learning::sparse::Sparse;
use crate::lessons::choose_filings;
use crate::model::sorter::{self, Sorter};

/// What the sorter would have moved in a replay.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moves {
    /// How many messages.
    pub made: usize,
    /// How many of them to the right folder.
    pub right: usize,
}

/// What a learner made of the rows that it had not been taught.
#[derive(Clone, Debug)]
pub struct Run {
    /// Which learner.
    pub learner: Algorithm,
    /// For each part that was held out, each row's class and the guess, if there was one.
    pub parts: Vec<Vec<(usize, Option<usize>)>>,
    /// How long one training took: the mean over the parts, or the last of a replay.
    pub seconds: f64,
    /// How many support or relevance vectors it kept, likewise; 0 for the filter, which keeps weights.
    pub vectors: usize,
    /// Whether the solver met its tolerance every time.
    pub converged: bool,
    /// The moves of a replay.
    pub moves: Option<Moves>,
}

impl Run {
    /// The owner files what the sorter leaves, and corrects its wrong moves. Its right ones teach nothing.
    pub(super) fn replay<'a>(
        &mut self,
        messages: impl Iterator<Item = (&'a Sparse, usize)>,
        stays: Option<usize>,
        settings: sorter::Settings,
        warm_up: usize,
        step: impl Fn(usize),
    ) {
        let (mut lessons, mut sorter) = (Vec::new(), Sorter::train(&[], settings));
        let (mut outcomes, mut moves) = (Vec::new(), Moves::default());
        for (number, (terms, class)) in messages.enumerate() {
            step(1);
            if number >= warm_up {
                let guess = sorter.guess(terms);
                outcomes.push((class, guess.map(|guess| guess.class)));
                let moved = guess.filter(|guess| guess.is_confident()).map(|guess| guess.class);
                let moved = moved.filter(|&class| Some(class) != stays);
                moves.made += usize::from(moved.is_some());
                if moved == Some(class) {
                    moves.right += 1;
                    continue;
                }
            }
            lessons.push((terms, class));
            if sorter.is_outgrown_by(1) {
                let started = Instant::now();
                lessons = choose_filings(lessons, |&(_, class)| class);
                sorter = Sorter::train(&lessons, settings);
                self.seconds = started.elapsed().as_secs_f64();
            } else {
                sorter.teach(terms, class);
            }
        }
        (self.parts, self.vectors, self.moves) = (vec![outcomes], sorter.vectors(), Some(moves));
    }
}
