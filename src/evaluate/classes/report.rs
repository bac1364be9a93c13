//! One self-contained HTML page about runs on many classes.

use anyhow::Result;
use askama::Template;

use super::{Figures, PairedTest};

#[derive(Template)]
#[template(path = "classes/report.html")]
struct Page<'a> {
    title: &'a str,
    runs: &'a [Figures],
    test: Option<PairedTest>,
    headings: Vec<String>,
}

/// How dark a cell of the confusion matrix is, from 0 to 1. The root lets rare mistakes show.
fn shade(count: &usize, of: &usize) -> String {
    format!("{:.2}", 0.7 * (*count as f64 / *of.max(&1) as f64).sqrt())
}

/// The page for one or more runs.
pub fn report(title: &str, runs: &[Figures], test: Option<PairedTest>) -> Result<String> {
    Ok(Page {
        title,
        runs,
        test,
        headings: runs.iter().take(1).flat_map(Figures::headings).collect(),
    }
    .render()?)
}
