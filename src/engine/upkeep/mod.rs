//! Work on the engine as a whole: following the store, erasing and renaming mailboxes, and reporting.

pub mod eraser;
pub mod follower;
pub mod monitor;
pub mod renamer;
pub mod store_copies;
