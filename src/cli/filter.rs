//! `filter`: a pipe that adds the verdict headers.
//!
//! If there is no verdict, for whatever reason, the message comes out as it went in. If it cannot be
//! read or written, the exit code says "try later".

use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::config::{Config, Paths};
use super::lock::lock_unless;
use super::session::{IfMissing, Session, unexpected};
use crate::engine::{Disposition, StandalonePipeline, StateDir};

use crate::message::limits::MAX_BYTES;
use crate::server::{Reply, Request};

const EX_TEMPFAIL: u8 = 75;
/// Mail is not held up longer than this by a daemon that hangs or a state that is in use.
const VERDICT_TIMEOUT: Duration = Duration::from_secs(8);
/// It waits this long for another command to let go of the state, and then scores without it.
const LOCK_WAIT: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The recipient, by name or address, whose own lessons then count
    #[arg(long, value_name = "NAME")]
    mailbox: Option<String>,
}

pub(super) fn run(args: &Args, paths: &Paths) -> ExitCode {
    match pass_on(args, paths) {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            super::log::print_error(&anyhow!("cannot pass the message on: {cause}"));
            ExitCode::from(EX_TEMPFAIL)
        }
    }
}

fn pass_on(args: &Args, paths: &Paths) -> io::Result<()> {
    let (mut input, mut output, mut start) = (io::stdin().lock(), io::stdout().lock(), Vec::new());
    input.by_ref().take(MAX_BYTES as u64).read_to_end(&mut start)?;
    let start = Arc::new(start);
    let disposition = ask(args, paths, Arc::clone(&start)).inspect_err(|cause| {
        super::log::print_error(&anyhow!("the message passes unchanged: {cause:#}"))
    });
    let (headers, replaced) = disposition.unwrap_or_default().headers.apply(&start);
    output.write_all(&headers)?;
    output.write_all(&start[replaced..])?;
    io::copy(&mut input, &mut output)?;
    output.flush()
}

/// The verdict of the model's file, which needs no lock but knows no mailbox.
fn from_file(config: &Config, message: &[u8]) -> Option<Disposition> {
    let model = config.state().mapped_model(&config.model).ok()??;
    Some(StandalonePipeline::new(model, config.engine()).process(message))
}

/// Whether another command, such as a long `learn`, has locked the state.
fn is_locked(state: &StateDir) -> bool {
    let started = Instant::now();
    let ends_wait = || Ok(state.daemon()?.is_some() || started.elapsed() > LOCK_WAIT);
    matches!(state.exists(), Ok(true))
        && matches!(lock_unless(state, ends_wait), Ok(None))
        && matches!(state.daemon(), Ok(None))
}

/// Asks on a thread of its own, so that neither a crash nor a hang can keep the message.
fn ask(args: &Args, paths: &Paths, message: Arc<Vec<u8>>) -> Result<Disposition> {
    let (mailbox, paths) = (args.mailbox.clone(), paths.clone());
    let (sender, receiver) = std::sync::mpsc::channel();
    let ask = move || {
        let config = Config::load(&paths)?;
        if is_locked(&config.state())
            && let Some(disposition) = from_file(&config, &message)
        {
            return Ok(disposition);
        }
        let request = Request::Check { mailbox, message: Request::carry(message.to_vec()) };
        match Session::open(&config, IfMissing::Refuse)?.ask_once(request)? {
            Reply::Decided(disposition) => Ok(disposition),
            _ => Err(unexpected()),
        }
    };
    std::thread::Builder::new().spawn(move || _ = sender.send(ask()))?;
    receiver.recv_timeout(VERDICT_TIMEOUT).map_err(|_| {
        anyhow!(
            "no verdict came within {} seconds; if that goes on, run `mailweir doctor`",
            VERDICT_TIMEOUT.as_secs()
        )
    })?
}
