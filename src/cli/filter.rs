//! `filter`: a pipe that adds the verdict headers.
//!
//! If there is no verdict, for whatever reason, the message comes out as it went in. If it cannot be
//! read or written, the exit code says "try later".

use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::Places;
use super::config::Config;
use super::session::{IfMissing, Session, unexpected};
use crate::engine::Verdict;
use crate::message::limits::MAX_BYTES;
use crate::message::verdict_headers;
use crate::server::{Reply, Request};

const EX_TEMPFAIL: u8 = 75;
/// Mail is not held up longer than this by a daemon that hangs or a state that is in use.
const PATIENCE: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The recipient, by name or address, whose own lessons then count
    #[arg(long, value_name = "NAME")]
    mailbox: Option<String>,
}

pub(super) fn run(args: &Args, places: &Places) -> ExitCode {
    match pass_on(args, places) {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            super::complain(&anyhow!("cannot pass the message on: {cause}"));
            ExitCode::from(EX_TEMPFAIL)
        }
    }
}

fn pass_on(args: &Args, places: &Places) -> io::Result<()> {
    let (mut input, mut output, mut start) = (io::stdin().lock(), io::stdout().lock(), Vec::new());
    input.by_ref().take(MAX_BYTES as u64).read_to_end(&mut start)?;
    let start = Arc::new(start);
    let verdict = ask(args, places, Arc::clone(&start))
        .inspect_err(|cause| super::complain(&anyhow!("the message passes unchanged: {cause:#}")));
    let (headers, replaced) =
        verdict_headers::stamp(&start, |has_verdict| Some(verdict.ok()?.headers(has_verdict)));
    output.write_all(&headers)?;
    output.write_all(&start[replaced..])?;
    io::copy(&mut input, &mut output)?;
    output.flush()
}

/// Asks on a thread of its own, so that neither a crash nor a hang can keep the message.
fn ask(args: &Args, places: &Places, message: Arc<Vec<u8>>) -> Result<Verdict> {
    let (mailbox, places) = (args.mailbox.clone().unwrap_or_default(), places.clone());
    let (sender, receiver) = std::sync::mpsc::channel();
    let ask = move || {
        let session = Session::open(&Config::load(&places)?, IfMissing::Refuse)?;
        match session
            .ask_once(Request::Check { mailbox, message: Request::carry(message.to_vec()) })?
        {
            Reply::Verdict(verdict) => Ok(verdict),
            _ => Err(unexpected()),
        }
    };
    std::thread::Builder::new().spawn(move || sender.send(ask()))?;
    receiver.recv_timeout(PATIENCE).map_err(|_| {
        anyhow!(
            "no verdict came within {} seconds; if that goes on, run `mailweir doctor`",
            PATIENCE.as_secs()
        )
    })?
}
