//! The last step of the pipeline: what is recorded of a verdict.

pub mod advice;
mod counting;
pub mod log;
pub mod overruled;
