//! Puts the filter through what `replay` does not: months of real habits, and hostile lessons.
//!
//! usage: cargo bench --bench simulate -- months|robustness INDEX

mod months;
mod robustness;

use std::path::Path;

use anyhow::{Context, Result};
use mailweir::internals::features::{Envelope, ParsedMessage, Settings};
use mailweir::internals::model::Class;

type Mail = Vec<(ParsedMessage, Class)>;

fn load(index: &Path) -> Result<Mail> {
    let entry = |line: &str| {
        let (label, path) =
            line.split_once(' ').context("an index line is `spam PATH` or `ham PATH`")?;
        let bytes = std::fs::read(index.with_file_name(path)).with_context(|| path.to_owned())?;
        Ok((
            Settings::default().read(&bytes, &Envelope::default()),
            if label == "spam" { Class::Spam } else { Class::Ham },
        ))
    };
    std::fs::read_to_string(index)?.lines().map(entry).collect()
}

fn main() -> Result<()> {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["months", index] => months::run(load(index.as_ref())?),
        ["robustness", index] => robustness::run(&load(index.as_ref())?),
        _ => anyhow::bail!("usage: cargo bench --bench simulate -- months|robustness INDEX"),
    }
}
