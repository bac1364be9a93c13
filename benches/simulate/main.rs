//! Puts the filter through what `replay` does not: months of real habits, and hostile lessons.
//!
//! usage: cargo bench --bench simulate -- months|robustness|wrong-labels INDEX

#[path = "../harness/index.rs"]
mod index;
mod months;
mod robustness;
mod wrong_labels;

use anyhow::Result;
use index::{Mail, load};

fn main() -> Result<()> {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["months", index] => months::run(load(index.as_ref())?),
        ["robustness", index] => robustness::run(&load(index.as_ref())?),
        ["wrong-labels", index] => wrong_labels::run(&load(index.as_ref())?),
        _ => anyhow::bail!(
            "usage: cargo bench --bench simulate -- months|robustness|wrong-labels INDEX"
        ),
    }
}
