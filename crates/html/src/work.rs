//! Counts the steps that a page takes, since a few bytes of HTML or CSS can ask for very many.

use std::cell::Cell;

/// Every page may take this many steps, of a few nanoseconds each,
const BASE_STEPS: usize = 1_000_000;
/// and this many more for each of its bytes.
const STEPS_PER_BYTE: usize = 16;

/// The steps that are left. Building the tree has one such allowance, and applying the style sheets another.
#[derive(Debug)]
pub(crate) struct Work(Cell<usize>);

impl Work {
    pub fn for_page(bytes: usize) -> Self {
        Self(Cell::new(BASE_STEPS + STEPS_PER_BYTE * bytes))
    }

    /// Takes these steps, and says whether any are left.
    #[inline]
    pub fn spend(&self, steps: usize) -> bool {
        self.0.set(self.0.get().saturating_sub(steps));
        !self.is_spent()
    }

    #[inline]
    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}
