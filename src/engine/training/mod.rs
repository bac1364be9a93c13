//! Everything that changes the model: lessons, retrains and rollbacks.

pub mod candidate;
pub mod changes;
pub mod live_model;
pub mod model_file;
pub mod policy;
pub mod stored_lessons;
pub mod teacher;
pub mod trainer;
