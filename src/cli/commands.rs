//! Parses the command line, and runs the command that it names.

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use super::config::{Config, Paths};
use super::log::print_error;
use super::{
    admin, backup, check, daemon, demo, doctor, eval, eval_args, filter, learn, report, search,
    setup, tune,
};

/// A spam filter that learns from where people file their mail.
#[derive(Parser)]
#[command(name = "mailweir", version)]
pub(super) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    paths: Paths,
}

#[derive(Subcommand)]
enum Command {
    /// Show the whole loop on a throwaway Maildir of made-up mail
    Demo,
    /// Look at this machine or an IMAP account, write the configuration, and test the result
    Setup(setup::Args),
    /// Run the daemon: watch Maildirs, file spam, learn from corrections, and serve mail servers
    Run(daemon::Args),
    /// Score messages, and print a line for each
    Check(check::Args),
    /// Show the words and facts behind a message's score
    Explain(check::ExplainArgs),
    /// Teach messages as spam or ham, or withdraw their lessons
    Learn(learn::Args),
    /// Copy a message from standard input to standard output, with verdict headers
    Filter(filter::Args),
    /// Measure the filter or the folder sorter on labelled mail, without touching its state
    Eval(eval_args::Args),
    /// Find mail by words, fields, dates and entities, or by its likeness to other mail
    Search(search::Args),
    /// Search kernels and their settings on labelled mail, and print the best for the configuration
    Tune(tune::Args),
    /// Retrain from all lessons now
    Train,
    /// Say what the filter knows, what it lacks and what is wrong
    Status(admin::StatusArgs),
    /// Count the spam that was caught and missed and the mail that was wrongly junked, also beside another filter
    Report(report::Args),
    /// Check the configuration, permissions, store, listeners and model, and say how to mend each
    Doctor,
    /// List the stored models, or roll back to one
    Models(admin::ModelsArgs),
    /// Move what mailweir filed in Junk or sorted into folders back to the Inbox
    Undo(admin::UndoArgs),
    /// Delete all that is stored of some mailboxes, and retrain without them
    Erase(admin::EraseArgs),
    /// Copy the store to a file, also while the daemon runs
    Backup(backup::BackupArgs),
    /// Load a backup into the store, whether that is SQLite or PostgreSQL
    Restore(backup::RestoreArgs),
}

fn run(Cli { command, paths }: Cli) -> Result<ExitCode> {
    let config = || Config::load(&paths);
    let outcome = match command {
        Command::Filter(args) => return Ok(filter::run(&args, &paths)),
        Command::Doctor => return doctor::run(&paths),
        Command::Setup(args) => return setup::run(&args, &paths),
        Command::Demo => demo::run(),
        Command::Run(args) => daemon::run(&args, &paths, config()?),
        Command::Check(args) => check::run(&args, &config()?),
        Command::Explain(args) => check::explain(&args, &config()?),
        Command::Learn(args) => learn::run(&args, &config()?),
        Command::Eval(args) => eval::run(&args, &config()?),
        Command::Search(args) => search::run(&args, &config()?),
        Command::Tune(args) => tune::run(&args, &config()?),
        Command::Train => admin::train(&config()?),
        Command::Status(args) => admin::status(&args, &config()?),
        Command::Report(args) => report::run(&args, &config()?),
        Command::Models(args) => admin::models(&args, &config()?),
        Command::Undo(args) => admin::undo(&args, &config()?),
        Command::Erase(args) => admin::erase(&args, &config()?),
        Command::Backup(args) => backup::backup(&args, &config()?),
        Command::Restore(args) => backup::restore(&args, &config()?),
    };
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(code) => code,
        // Whoever reads our output has all that they wanted.
        Err(cause)
            if cause
                .downcast_ref::<std::io::Error>()
                .is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(cause) => {
            print_error(&cause);
            ExitCode::FAILURE
        }
    }
}
