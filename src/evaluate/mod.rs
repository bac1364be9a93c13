//! Measures the filter on labelled mail, with the daemon's own pipeline and retrain policy, and without its store.

pub mod classes;
mod filter;
pub mod invented;
mod measures;
mod protocol;
mod report;
mod sample;

pub use filter::Filter;
pub use measures::{Estimate, Measures};
pub use protocol::{Outcome, Protocol};
use protocol::{Part, by_class};
pub use report::report;
pub use sample::{Sample, key};
