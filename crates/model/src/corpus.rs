//! Reads the lessons for a retrain, a block at a time, so that memory does not grow with them.
//!
//! Lessons are often given folder by folder. So every block gets an even share of each class and of each
//! period, and the result does not depend on which class was taught first.

use std::sync::Arc;

use anyhow::Result;
use mailweir_features::{Key, Tokens};

use crate::class::Class;
use crate::lesson::{Examples, Lesson};
use crate::mark_search::find_marks;
use crate::marks::Marks;
use crate::tuning::MarkTuning;

/// How many lessons are read at a time.
const BLOCK: usize = 12_000;
/// This many corrections of one class in a row are someone teaching a folder.
const BULK_RUN: usize = 100;

/// The lessons to retrain from.
pub trait Corpus {
    /// All of them, oldest first.
    fn lessons(&self) -> &[Lesson];
    /// The tokens of those at these positions, in the same order.
    fn tokens(&self, positions: &[usize]) -> Result<Vec<Arc<Tokens>>>;
}

impl Corpus for Examples {
    fn lessons(&self) -> &[Lesson] {
        &self.lessons
    }

    fn tokens(&self, positions: &[usize]) -> Result<Vec<Arc<Tokens>>> {
        Ok(positions.iter().map(|&position| Arc::clone(&self.tokens[position])).collect())
    }
}

/// A corpus, without the marks of other filters.
pub(crate) struct Blocks<'a> {
    corpus: &'a dyn Corpus,
    /// All lessons, oldest first.
    pub lessons: Vec<Lesson>,
    /// The newest lessons of both classes, as many as fit a block.
    pub newest: Examples,
    pub marks: Marks,
}

impl<'a> Blocks<'a> {
    pub fn new(corpus: &'a dyn Corpus, key: Key, tuning: &MarkTuning) -> Result<Self> {
        let mut lessons = corpus.lessons().to_vec();
        // A model that has just been taught a long run of one class expects more of it. Its scores say
        // nothing of how it does on mail as it arrives.
        for run in lessons.chunk_by_mut(|a, b| a.class == b.class && !a.weak && !b.weak) {
            if run.len() >= BULK_RUN {
                run.iter_mut().for_each(|lesson| lesson.before = None);
            }
        }
        let positions = newest_positions(&lessons);
        let (newest, marks) = Default::default();
        let blocks = Self { corpus, lessons, newest, marks };
        let mut newest = blocks.read(&positions)?;
        let marks = find_marks(&newest, key, tuning);
        for (lesson, tokens) in newest.lessons.iter().zip(&mut newest.tokens) {
            *tokens = marks.for_teaching(Arc::clone(tokens), lesson.class);
        }
        Ok(Self { newest, marks, ..blocks })
    }

    fn read(&self, positions: &[usize]) -> Result<Examples> {
        let lessons = positions.iter().map(|&position| self.lessons[position]);
        let tokens = self.corpus.tokens(positions)?.into_iter();
        let taught =
            |(lesson, tokens): (Lesson, _)| (lesson, self.marks.for_teaching(tokens, lesson.class));
        Ok(lessons.zip(tokens).map(taught).collect())
    }

    /// How many blocks there are.
    pub fn count(&self) -> usize {
        self.lessons.len().div_ceil(BLOCK)
    }

    /// Visits every block. Each is in the order of time.
    pub fn for_each(&self, mut visit: impl FnMut(&Examples)) -> Result<()> {
        if self.count() <= 1 {
            visit(&self.newest);
            return Ok(());
        }
        let (mut blocks, mut dealt) = (vec![Vec::new(); self.count()], [0; 2]);
        for (position, lesson) in self.lessons.iter().enumerate() {
            let turn = &mut dealt[lesson.class as usize];
            blocks[*turn % self.count()].push(position);
            *turn += 1;
        }
        blocks.iter().try_for_each(|positions| self.read(positions).map(|block| visit(&block)))
    }
}

/// The positions of the newest lessons, in order. Each class has half a block, and whatever the other leaves.
fn newest_positions(lessons: &[Lesson]) -> Vec<usize> {
    let size = |class: Class| lessons.iter().filter(|lesson| lesson.class == class).count();
    let mut room = Class::BOTH.map(|class| BLOCK - size(class.other()).min(BLOCK / 2));
    let fits = |&position: &usize| {
        let room = &mut room[lessons[position].class as usize];
        std::mem::replace(room, room.saturating_sub(1)) > 0
    };
    let mut positions: Vec<_> = (0..lessons.len()).rev().filter(fits).collect();
    positions.reverse();
    positions
}
