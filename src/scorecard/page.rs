//! The report as one HTML page. It has no script, loads nothing, and names no mailbox and no message.

use askama::Template;
use indicatif::HumanCount;

use super::Scorecard;
use super::counts::Results;

/// One filter's bar in a chart.
struct Bar {
    filter: &'static str,
    count: HumanCount,
    /// Its length, in percent of the longest in its chart.
    percent: u64,
}

struct Chart {
    title: &'static str,
    meaning: &'static str,
    bars: Vec<Bar>,
}

#[derive(Template)]
#[template(path = "scorecard.html")]
struct Page<'a> {
    card: &'a Scorecard,
    charts: [Chart; 3],
    rows: Vec<(String, Vec<String>)>,
}

impl Scorecard {
    pub fn page(&self) -> askama::Result<String> {
        let filters = match self.total.comparison {
            Some(both) => vec![("mailweir", both.mailweir), ("The other filter", both.other)],
            None => vec![("mailweir", self.total.results)],
        };
        let chart = |title, meaning, count: fn(&Results) -> u64| {
            let most = filters.iter().map(|(_, results)| count(results)).fold(1, u64::max);
            let bar = |&(filter, ref results): &(&'static str, Results)| Bar {
                filter,
                count: HumanCount(count(results)),
                percent: 100 * count(results) / most,
            };
            Chart { title, meaning, bars: filters.iter().map(bar).collect() }
        };
        let charts = [
            chart("Spam caught", "More is better", |results| results.caught),
            chart("Wanted mail junked", "Less is better", |results| results.wrongly_junked),
            chart("Spam missed", "Less is better", |results| results.missed),
        ];
        Page { card: self, charts, rows: self.rows() }.render()
    }
}
