//! Reads the mail that an index lists, for the benchmarks that are written in Rust.

use std::path::Path;

use anyhow::{Context, Result};
use mailweir::internals::features::{Envelope, ParsedMessage, Settings};
use mailweir::internals::model::Class;

pub type Mail = Vec<(ParsedMessage, Class)>;

pub fn load(index: &Path) -> Result<Mail> {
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
