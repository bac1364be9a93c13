//! What an admin reviews and corrects in the console, and the mail that follows a correction to Junk.

pub mod decisions;
pub mod near_copies;
pub mod queue;
pub mod rescoring;
pub mod suggestions;
