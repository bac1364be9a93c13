//! `report`: how the filter did, also beside another one.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::config::Config;
use super::session::{IfMissing, Session, unexpected};
use crate::engine::now;
use crate::scorecard::{Period, Scorecard};
use crate::server::{Reply, Request};

#[derive(clap::Args)]
pub(super) struct Args {
    /// How far back to go, such as 12h or 7d
    #[arg(long, default_value = "7d", value_name = "TIME", value_parser = |text: &str| humantime::parse_duration(text).or(Err("write a length of time, such as 12h or 7d")))]
    since: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write one HTML page, which names no mailbox and no message
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub(super) fn run(args: &Args, config: &Config) -> Result<()> {
    ensure!(
        config.store.verdict_days > 0,
        "cannot make a report, because no verdicts are kept; raise `verdict_days` under [store]"
    );
    let until = now();
    let period = Period {
        since: until.saturating_sub_unsigned(args.since.as_secs()).max(0),
        until,
        verdict_days: config.store.verdict_days,
        has_earlier_filter: config.trust.earlier_filter.is_some(),
    };
    let reply = {
        let _spinner = super::progress::spinner("counting");
        let request = Request::Outcomes { since: period.since };
        Session::open(config, IfMissing::Refuse)?.ask_once(request)?
    };
    let Reply::Outcomes(outcomes) = reply else { return Err(unexpected()) };
    let card = Scorecard::new(period, outcomes);
    if let Some(path) = &args.html {
        std::fs::write(path, card.page()?)
            .with_context(|| format!("cannot write the page {}", path.display()))?;
    }
    match args.json {
        true => Ok(writeln!(stdout(), "{}", card.json())?),
        false => Ok(write!(stdout().lock(), "{card}")?),
    }
}
