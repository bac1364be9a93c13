//! `setup`: looks at this machine or at an IMAP account, and writes the configuration.
//!
//! It adds only settings that are unset, so a second run changes nothing and an admin's own values stay.
//! It turns on DNS lookups, edits Postfix's configuration or sends mail only if it is told to.

mod account;
mod config_file;
mod dialog;
mod dovecot;
mod exim;
mod files;
mod machine;
mod mail;
mod postfix;
mod programs;
mod providers;
mod server;
mod systemd;
mod test_message;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::config::Paths;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Show what was found and what would be changed, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    server: ServerArgs,
    /// Set up this IMAP account, and not this machine. Without a terminal, the password is read from standard input
    #[arg(long, value_name = "ADDRESS", conflicts_with = "ServerArgs")]
    imap: Option<String>,
    #[command(flatten)]
    account: AccountArgs,
}

#[derive(clap::Args)]
struct ServerArgs {
    /// A Maildir to watch, or a quoted pattern, in place of those that setup finds
    #[arg(long, value_name = "PATH", num_args = 1..)]
    maildir: Vec<PathBuf>,
    /// Verify senders in DNS
    #[arg(long)]
    dns: bool,
    /// Add mailweir to the milters in Postfix's main.cf
    #[arg(long)]
    edit_postfix: bool,
    /// Have the service learn and log, but change no mail [default: only in a first set-up beside another filter]
    #[arg(long)]
    trial: bool,
    /// End a trial, or do without one
    #[arg(long, conflicts_with = "trial")]
    no_trial: bool,
    /// Send a test spam to this local user or address, and see whether it is filed
    #[arg(long, value_name = "ADDRESS")]
    test_to: Option<String>,
}

#[derive(clap::Args)]
#[group(requires = "imap")]
struct AccountArgs {
    /// With --imap: the server, unless the address is at a large provider
    #[arg(long, value_name = "HOST[:PORT]")]
    host: Option<String>,
    /// With --imap: the certificate to trust in place of the system's authorities
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// With --imap: a shell command that prints an OAuth 2 access token, in place of a password
    #[arg(long, value_name = "COMMAND")]
    token_command: Option<String>,
    /// With --imap: run mailweir as a systemd service of this user
    #[arg(long)]
    user_service: bool,
}

/// Exits 1 if `doctor` finds a fault, or if the test message is not taken for spam.
pub(super) fn run(args: &Args, paths: &Paths) -> Result<ExitCode> {
    super::log::start(tracing::Level::ERROR);
    let dialog = dialog::Dialog::new(args.dry_run);
    match &args.imap {
        Some(address) => account::set_up(address, &args.account, paths, &dialog),
        None => server::set_up(&args.server, paths, &dialog),
    }
}
