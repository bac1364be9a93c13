//! `doctor`: checks an installation, and says how to mend what is wrong.
//!
//! If the daemon runs, it is asked to look at the mailboxes itself, since only it has the service's
//! user, capabilities and sandbox.

use std::io::{ErrorKind, Write, stdout};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::config::{Config, Paths};
use super::session::{IfMissing, Session, unexpected};
use crate::admin::Examination;
use crate::dns::{Health, Verifier};
use crate::engine::{StateDir, Status, local_model};
use crate::mailbox::Checkup;
use crate::message::printable;
use crate::server::{Address, Protocol, Reply, Request};

/// Of one topic's faults this many are shown, since a large server has the same in every mailbox.
const LISTED: usize = 5;
/// Debian's Postfix runs its SMTP server with this as its root.
const POSTFIX_ROOT: &str = "/var/spool/postfix";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Grade {
    Ok,
    /// It works, but not as well as it could.
    Warn,
    Fail,
}

#[derive(Default)]
struct Report(Vec<(Grade, &'static str, String)>);

impl Report {
    fn say(&mut self, grade: Grade, topic: &'static str, text: impl Into<String>) {
        self.0.push((grade, topic, text.into()));
    }

    /// Reports `fine`, unless a fault has been reported for the topic.
    fn otherwise(&mut self, topic: &'static str, fine: impl Into<String>) {
        if self.0.iter().all(|(_, other, _)| *other != topic) {
            self.say(Grade::Ok, topic, fine);
        }
    }

    fn fail_each(&mut self, topic: &'static str, mut faults: Vec<String>) {
        faults.retain(|fault| self.0.iter().all(|(.., text)| text != fault));
        let more = faults.len().saturating_sub(LISTED);
        faults.into_iter().take(LISTED).for_each(|fault| self.say(Grade::Fail, topic, fault));
        if more > 0 {
            self.say(Grade::Fail, topic, format!("and {more} more"));
        }
    }
}

/// Exits 1 if something fails.
pub(super) fn run(paths: &Paths) -> Result<ExitCode> {
    print_report(paths, |_| false)
}

/// The same, except that it is no fault if no mail has come yet.
pub(super) fn run_after_setup(paths: &Paths) -> Result<ExitCode> {
    print_report(paths, |fault| fault.starts_with("no Maildir matches"))
}

fn print_report(paths: &Paths, is_excused: fn(&str) -> bool) -> Result<ExitCode> {
    let (mut report, mut out) = (Report::default(), stdout().lock());
    super::log::start(tracing::Level::ERROR);
    match Config::load(paths) {
        Ok(config) => examine(&config, paths, &mut report)?,
        Err(cause) => report.say(Grade::Fail, "config", format!("{cause:#}")),
    }
    for (grade, topic, text) in &mut report.0 {
        if is_excused(text) {
            *grade = Grade::Warn;
        }
        let text: Vec<_> = text.lines().map(printable).collect();
        let grade = ["ok", "warn", "FAIL"][*grade as usize];
        writeln!(out, "{grade:<5}{topic:<11}{}", text.join(&format!("\n{:16}", "")))?;
    }
    Ok(ExitCode::from(u8::from(report.0.iter().any(|(grade, ..)| *grade == Grade::Fail))))
}

fn examine(config: &Config, paths: &Paths, report: &mut Report) -> Result<()> {
    let (state, runtime) = (config.state(), tokio::runtime::Runtime::new()?);
    check_config(config, paths.config_file(), report);
    let has_store = check_state(&state, config, report);
    let ask = || {
        let session = Session::open(config, IfMissing::Refuse)?;
        let is_running = session.daemon().is_some();
        match session.ask_once(Request::Examine)? {
            Reply::Examined(Examination { status, checkup, damage }) => {
                Ok((is_running, status, checkup, damage))
            }
            _ => Err(unexpected()),
        }
    };
    let answer = has_store.then(ask).transpose();
    if answer.is_err() && state.exists().is_err() {
        // All that follows would be about this user, and not about the service.
        report.say(Grade::Fail, "daemon", "this user may not ask it; run `sudo mailweir doctor`");
        return Ok(());
    }
    let answer = answer.inspect_err(|cause| report.say(Grade::Fail, "store", format!("{cause:#}")));
    let (is_running, status, checkup, damage) = answer.ok().flatten().unwrap_or_else(|| {
        (false, Status::untrained(), runtime.block_on(Checkup::of(&config.watch, true)), None)
    });
    report.fail_each("store", damage.into_iter().collect());
    if config.store.url.is_some() && state.store_file().exists() {
        let file = state.store_file();
        let text = format!(
            "{} has not been moved into PostgreSQL yet; restart the daemon",
            file.display()
        );
        report.say(Grade::Warn, "store", text);
    }
    report.otherwise(
        "store",
        if has_store { &status.store } else { "it is made at the first start" },
    );
    check_mailboxes(checkup, is_running, report);
    let faults = config.engine().refresh_lists().iter().map(|fault| format!("{fault:#}")).collect();
    report.fail_each("rules", faults);
    runtime.block_on(check_dns(config, report));
    runtime.block_on(check_listeners(config, is_running, report));
    if is_running {
        report.fail_each("daemon", status.problems);
        status
            .mended
            .into_iter()
            .for_each(|problem| report.say(Grade::Warn, "daemon", format!("mended: {problem}")));
        if status.dry_run {
            report.say(Grade::Warn, "daemon", "it runs with --dry-run, and so moves nothing");
        }
        report.otherwise("daemon", "it is running");
    } else {
        report.say(
            Grade::Warn,
            "daemon",
            "it is not running; start it with `systemctl start mailweir` or `mailweir run`",
        );
    }
    for lack in status.missing {
        report.say(
            Grade::Warn,
            "model",
            format!("it leans on the built-in starter until it has {lack}"),
        );
    }
    if status.held {
        report.say(
            Grade::Warn,
            "model",
            "a rollback stops retraining; end it with `mailweir models --release`",
        );
    }
    report.otherwise(
        "model",
        format!("it knows enough: {} ham and {} spam", status.ham, status.spam),
    );
    Ok(())
}

fn is_open_to_all(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.mode() & 0o004 != 0)
}

fn check_config(config: &Config, file: &Path, report: &mut Report) {
    if config.store.url.as_ref().is_some_and(|url| url.has_password()) && is_open_to_all(file) {
        let text = format!(
            "every user can read the store's password in {}; move it to a `password_file`",
            file.display()
        );
        report.say(Grade::Warn, "config", text);
    }
    let accounts = config.watch.imap.iter().map(|account| &account.password_file);
    let keys = config.dns.lists.iter().map(|list| &list.key_file);
    for secret in accounts
        .chain(keys)
        .chain([&config.store.password_file])
        .flatten()
        .filter(|file| is_open_to_all(file))
    {
        report.say(
            Grade::Warn,
            "config",
            format!("every user can read a password; run `chmod o= {}`", secret.display()),
        );
    }
    report.otherwise(
        "config",
        if file.exists() { file.display().to_string() } else { "the defaults".into() },
    );
}

/// Returns whether there is a store to ask about.
fn check_state(state: &StateDir, config: &Config, report: &mut Report) -> bool {
    let path = state.path().display();
    let files = match state.path().read_dir() {
        Ok(files) => files,
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            report.say(Grade::Ok, "state", format!("{path} is made at the first start"));
            return config.store.url.is_some();
        }
        Err(cause) => {
            report.say(
                Grade::Warn,
                "state",
                format!("cannot look into {path}: {cause}; run doctor as root"),
            );
            return true;
        }
    };
    let owner = state.path().metadata().map_or(0, |folder| folder.uid());
    let files: Vec<_> = files.flatten().filter_map(|file| file.metadata().ok()).collect();
    if files.iter().any(|file| file.uid() != owner) {
        let text =
            format!("not all files in {path} belong to its owner; run `chown -R {owner} {path}`");
        report.say(Grade::Fail, "state", text);
    }
    if files.iter().any(|file| file.mode() & 0o077 != 0) {
        report.say(
            Grade::Warn,
            "state",
            format!("other users may read mail in {path}; run `chmod -R go= {path}`"),
        );
    }
    report.fail_each(
        "state",
        state.check_room().err().map(|cause| format!("{cause:#}")).into_iter().collect(),
    );
    if let Err(cause) = local_model(state, &config.model) {
        report.say(
            Grade::Warn,
            "state",
            format!("{cause:#}; restart the daemon, which rebuilds it"),
        );
    }
    report.otherwise("state", path.to_string());
    state.exists().unwrap_or(true)
}

fn check_mailboxes(checkup: Checkup, is_running: bool, report: &mut Report) {
    let Checkup { maildirs, accounts, watches, without_junk, polled, faults } = checkup;
    report.fail_each("mailboxes", faults);
    let who = if is_running {
        "the daemon"
    } else {
        "this user (start the daemon to check as the service)"
    };
    report.otherwise(
        "mailboxes",
        match maildirs + accounts {
            0 => "none are watched; set `maildirs` under [watch] to learn from people's folders"
                .into(),
            _ => format!("Maildirs: {maildirs}, open to {who}; IMAP accounts: {accounts}"),
        },
    );
    if without_junk > 0 {
        let text = format!(
            "mailboxes without Junk: {without_junk}; it is made for the first spam; if yours has another name, add it under [watch.folders]"
        );
        report.say(Grade::Ok, "folders", text);
    }
    if polled > 0 {
        let text = format!(
            "Maildirs on a network filesystem, which are polled: {polled}; run mailweir on its server to file at once"
        );
        report.say(Grade::Warn, "watches", text);
    }
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
    if let Some(limit) =
        limit.ok().and_then(|limit| limit.trim().parse::<usize>().ok()).filter(|_| maildirs > 0)
    {
        let taken = format!("the Maildirs take {watches} of {limit} inotify watches");
        // The limit is for each user, so under one vmail user Dovecot's count too.
        if watches > limit / 5 * 4 {
            let remedy = format!(
                "put fs.inotify.max_user_watches={} in /etc/sysctl.d, and run `sysctl --system`",
                2 * watches
            );
            report.say(
                Grade::Warn,
                "watches",
                format!("{taken}, and past that are polled; {remedy}"),
            );
        }
        report.otherwise("watches", taken);
    }
}

async fn check_dns(config: &Config, report: &mut Report) {
    let Some(address) = config.dns.resolver else {
        let text = "nothing is looked up; to verify senders and ask block lists, set `resolver` under [dns]";
        return report.say(Grade::Ok, "dns", text);
    };
    let faults = match Verifier::new(address, &config.dns) {
        Ok(verifier) => {
            let Health { resolver, lists } = verifier.review().await;
            let outcomes = lists.into_iter().map(|(_, outcome)| outcome).chain([resolver]);
            outcomes.filter_map(Result::err).collect()
        }
        Err(cause) => vec![cause],
    };
    report.fail_each("dns", faults.iter().map(|fault| format!("{fault:#}")).collect());
    let lists = config.dns.lists.len();
    report.otherwise(
        "dns",
        format!("the resolver {address} answers; lists that pass their tests: {lists}"),
    );
}

async fn check_listeners(config: &Config, is_running: bool, report: &mut Report) {
    let mut fine = Vec::new();
    report.fail_each(
        "listeners",
        config.listen.check().err().map(|cause| cause.to_string()).into_iter().collect(),
    );
    let published =
        config.state().daemon().ok().flatten().and_then(|daemon| daemon.address.parse().ok());
    for (protocol, configured) in config.listen.addresses() {
        // The daemon may have been given another with --http. It publishes `0.0.0.0` as loopback.
        let is_other = |it: &&Address| **it != configured.reached_locally();
        let other = published.as_ref().filter(|it| protocol == Protocol::Http && is_other(it));
        let address = other.unwrap_or(configured);
        let name = protocol.name();
        let fault = match is_running {
            true => address.reached_locally().connect().await.err().map(|cause| {
                format!("the daemon does not answer as {name} on {address}: {cause}; restart it")
            }),
            false => {
                crate::server::try_to_bind(protocol, address).err().map(|cause| cause.to_string())
            }
        };
        report.fail_each("listeners", fault.into_iter().collect());
        fine.push(format!("{name} on {address}"));
        match address {
            _ if address.may_be_public() && protocol != Protocol::Metrics => {
                let text = format!(
                    "{name} on {address} is open to other hosts, without TLS; let a firewall admit only your own"
                );
                report.say(Grade::Warn, "listeners", text);
            }
            Address::Unix(path)
                if protocol == Protocol::Milter
                    && !path.starts_with(POSTFIX_ROOT)
                    && Path::new(POSTFIX_ROOT).join("etc").exists() =>
            {
                let text = format!(
                    "a chrooted Postfix cannot reach {address}; use mailweir-milter.socket, or a port"
                );
                report.say(Grade::Warn, "listeners", text);
            }
            _ => {}
        }
    }
    report.otherwise("listeners", fine.join(", "));
}
