//! The end of every set-up: a test message, and `doctor`.

use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use lettre::address::Envelope;
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Tokio1Executor};

use super::dialog::Dialog;
use crate::cli::check::Scorer;
use crate::cli::config::{Config, Paths};
use crate::cli::doctor;
use crate::cli::session::{IfMissing, Session, unexpected};
use crate::engine::Status;
use crate::mailbox::{labelled_files, named_maildirs};
use crate::model::{Class, Score};
use crate::server::{Reply, Request};
use crate::text_file::read_start;

/// Every spam filter takes a message with this line for spam.
pub(super) const GTUBE: &str =
    "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X";
/// How long to wait for the first scan, and then for the message.
const PATIENCE: Duration = Duration::from_secs(90);

/// The address for a test message. It has to be the site's own, since the mail server would relay any other.
pub(super) fn recipient(name: &str, domains: &[String]) -> Result<Address> {
    let (user, domain) = name.rsplit_once('@').unwrap_or((name, "localhost"));
    ensure!(
        domain == "localhost" || domains.contains(&domain.to_lowercase()),
        "cannot send a test to {name:?}: the mail server does not list that domain as its own; name a local user"
    );
    Address::new(user, domain).with_context(|| format!("cannot send a test to {name:?}"))
}

fn message(id: &str) -> String {
    let date = jiff::fmt::rfc2822::DateTimePrinter::new();
    let date = date.timestamp_to_string(&jiff::Timestamp::now()).unwrap_or_default();
    format!(
        "From: mailweir setup <setup@mailweir.invalid>\r\nSubject: A test of the spam filter\r\n\
         Date: {date}\r\nMessage-ID: {id}\r\n\r\n\
         This test belongs in Junk, and can be deleted.\r\n\r\n{GTUBE}\r\n"
    )
}

pub(super) fn status(config: &Config) -> Result<Status> {
    match Session::open(config, IfMissing::Refuse)?.ask_once(Request::Status)? {
        Reply::Status(status) => Ok(status),
        _ => Err(unexpected()),
    }
}

/// Scores a message, which leaves no trace.
fn score(config: &Config, message: &str) -> Result<Score> {
    match Scorer::open(config, None)? {
        Scorer::File(pipeline) => Ok(pipeline.score(&pipeline.read(message.as_bytes())).score),
        Scorer::Engine(session) => {
            let messages = vec![Request::carry(message.into())];
            match session.ask_once(Request::Score { mailbox: None, messages })? {
                Reply::Scores(scores) => scores.into_iter().next().ok_or_else(unexpected),
                _ => Err(unexpected()),
            }
        }
    }
}

fn wait_for<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
    let started = Instant::now();
    loop {
        match attempt()? {
            None if started.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(500)),
            outcome => return Ok(outcome),
        }
    }
}

/// Hands a message to this host's mail server. It has no envelope sender, so it cannot bounce.
fn send(to: &Address, message: &str) -> Result<()> {
    let envelope = Envelope::new(None, vec![to.clone()])?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let sent = runtime.block_on(async {
        let smtp = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous("127.0.0.1").build();
        let sending = smtp.send_raw(&envelope, message.as_bytes());
        anyhow::Ok(tokio::time::timeout(PATIENCE, sending).await??)
    });
    sent.map(drop).with_context(|| format!("the mail server on 127.0.0.1:25 took no mail for {to}"))
}

/// The recipient's Junk folder, if a file that came there since `sent` has this Message-ID.
fn find(config: &Config, to: &Address, id: &str, sent: SystemTime) -> Option<String> {
    let names = [to.to_string(), to.user().to_owned()].map(|name| name.to_lowercase());
    let maildirs = named_maildirs(&config.watch.maildirs);
    maildirs.iter().filter(|(name, _)| names.contains(name)).find_map(|(name, path)| {
        let files = labelled_files(path, &config.watch.folders).ok()?.files;
        let (.., folder) = files.iter().find(|(file, class, _)| {
            let time = || file.symlink_metadata().and_then(|found| found.modified());
            *class == Class::Spam
                && time().is_ok_and(|time| time + PATIENCE > sent)
                && read_start(file).is_ok_and(|text| text.contains(id))
        })?;
        Some(format!("{name}'s folder {folder}"))
    })
}

fn deliver(config: &Config, to: &Address, id: &str) -> Result<String> {
    ensure!(
        config.state().daemon()?.is_some(),
        "nothing was sent, since the daemon is not running; start it, and run setup again"
    );
    // Mail that comes before a mailbox's first scan is never moved.
    match wait_for(|| status(config).map(|status| (status.scanning == 0).then_some(status)))? {
        None => {
            return Ok("nothing was sent, since the first scan still runs; try again later".into());
        }
        Some(status) if status.dry_run => {
            return Ok("nothing was sent, since a trial files no mail".into());
        }
        Some(_) => {}
    }
    let sent = SystemTime::now();
    send(to, &message(id))?;
    if config.watch.maildirs.is_empty() {
        return Ok(format!("a test spam was sent to {to}; look for it in Junk"));
    }
    match wait_for(|| Ok(find(config, to, id, sent)))? {
        Some(place) => Ok(format!("a test spam to {to} was filed in {place}")),
        None => bail!(
            "a test spam to {to} has not reached Junk in a watched Maildir of that name; see where it went in the mail server's log"
        ),
    }
}

fn test(config: &Config, to: Option<Address>) -> Result<String> {
    let id = format!("<{:032x}@mailweir.invalid>", fastrand::u128(..));
    if let Some(to) = to {
        return deliver(config, &to, &id);
    }
    let score = score(config, &message(&id))?;
    ensure!(score.is_spam(), "a test spam scores only {:.1}; lower spam_score", score.rounded());
    Ok(format!("a test spam scores {:.1}, and so is spam", score.rounded()))
}

/// Sends the test message to `to`, or else only scores it. It goes first, since it may create the first Maildir.
pub(super) fn finish(paths: &Paths, to: Option<Address>, dialog: &Dialog) -> Result<ExitCode> {
    dialog.heading("Checks");
    let outcome = test(&Config::load(paths)?, to);
    let code = doctor::run_after_setup(paths)?;
    match outcome {
        Ok(text) => dialog.say(&format!("{:<5}{:<11}{text}", "ok", "test")),
        Err(ref cause) => {
            dialog.say(&format!("{:<5}{:<11}{cause:#}", "FAIL", "test"));
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(code)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_test_goes_only_to_the_sites_own_users() {
        let recipient = |name| super::recipient(name, &["example.org".into()]).ok();
        assert_eq!(recipient("ana").unwrap().to_string(), "ana@localhost");
        assert!(recipient("ana@Example.org").is_some());
        for name in ["ana@far.example", "ana@far.example@localhost", "a\r\nDATA", ""] {
            assert_eq!(recipient(name), None, "{name}");
        }
    }
}
