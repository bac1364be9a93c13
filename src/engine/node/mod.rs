//! What all parts share: the state folder, the clock, the key, metrics, problems and events.

pub mod clock;
pub mod entrance;
pub mod events;
pub mod hash_key;
pub mod memory;
pub mod metrics;
pub mod problems;
mod process_metrics;
pub mod rate_limiter;
pub mod shared;
pub mod state;
pub mod subfolders;
