//! The last step of the pipeline: what is recorded of a verdict.

pub mod advice;
pub mod log;
pub mod overruled;
