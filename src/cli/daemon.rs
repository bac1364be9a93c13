//! `run`: starts the daemon, reloads it on SIGHUP, and stops it cleanly.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::config::{Config, Paths, password_from_environment, resolve};
use super::lock::lock_unless;
use crate::admin::{Admin, MailboxAccess};
use crate::engine::{Daemon, Engine, Part, StateDir, maintain};
use crate::mailbox::Watcher;
use crate::server::{Address, Inherited, Listeners, Service};

/// The main runtime has no more threads than this, since its tasks do long work on others.
const MAX_THREADS: usize = 4;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A Maildir to watch, or a quoted pattern such as '/var/vmail/*/*/Maildir'. Replaces those in the configuration
    #[arg(long, value_name = "PATH", num_args = 1..)]
    maildir: Vec<String>,
    /// Where to serve HTTP [default: 127.0.0.1:11380]
    #[arg(long, value_name = "ADDR")]
    http: Option<Address>,
    /// Where to serve the milter protocol, for Postfix
    #[arg(long, value_name = "ADDR")]
    milter: Option<Address>,
    /// Where to serve spamd's protocol, for spamc and Exim
    #[arg(long, value_name = "ADDR")]
    spamd: Option<Address>,
    /// Learn and log as usual, but move, tag and reject no message
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    fn apply(&self, mut config: Config) -> Config {
        if !self.maildir.is_empty() {
            let resolve = |pattern: &String| {
                resolve(Path::new(""), Path::new(pattern)).to_string_lossy().into_owned()
            };
            config.watch.maildirs = self.maildir.iter().map(resolve).collect();
        }
        config.listen.http = self.http.clone().unwrap_or(config.listen.http);
        config.listen.milter = self.milter.clone().or(config.listen.milter);
        config.listen.spamd = self.spamd.clone().or(config.listen.spamd);
        let here = std::env::current_dir().unwrap_or_default();
        config.listen.resolve_sockets(|socket| resolve(&here, socket));
        config.watch.dry_run = self.dry_run;
        config
    }
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(cause) = sd_notify::notify(states) {
        warn!("cannot notify systemd: {cause}");
    }
}

pub(super) fn run(args: &Args, paths: &Paths, config: Config) -> Result<()> {
    let inherited = Inherited::take();
    super::log_queue::start()?;
    super::log::start(tracing::Level::INFO);
    let limit = rustix::process::getrlimit(Resource::Nofile);
    let _ =
        rustix::process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    crate::engine::memory::return_promptly();
    // On Linux a thread has a priority of its own, so training yields to scoring.
    // Even so it delays a thread that wakes on its core by milliseconds, so it leaves one core free.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    rayon::ThreadPoolBuilder::new()
        .num_threads(cores.saturating_sub(1).max(1))
        .thread_name(|_| "training".into())
        .start_handler(|_| _ = rustix::process::nice(19))
        .build_global()?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(cores.min(MAX_THREADS)).enable_all().build()?;
    let outcome = runtime.block_on(serve(args, paths, args.apply(config), inherited));
    // Abandoning a retrain loses nothing.
    runtime.shutdown_background();
    super::log_queue::flush();
    outcome
}

/// The passwords to accept. If the password cannot be read, mail is still scored, and only the commands can teach.
fn passwords(state: &StateDir, token: &str) -> Vec<String> {
    let password = password_from_environment().or_else(|| {
        let (password, file) = state.password().inspect_err(|cause| warn!("{cause}")).ok()?;
        info!("the password for the console and for learning over HTTP is in {}", file.display());
        Some(password)
    });
    password.into_iter().chain([token.to_owned()]).collect()
}

async fn serve(args: &Args, paths: &Paths, config: Config, inherited: Inherited) -> Result<()> {
    let mut hang_up = signal(SignalKind::hangup())?;
    Watcher::check(&config.watch)?;
    anyhow::ensure!(
        !args.dry_run || config.store.url.is_none(),
        "--dry-run would take mailboxes from the nodes that file their spam; try it on a restored backup, without `url`"
    );
    let state = config.state();
    // A start that fails must not leave a state folder, which other users would then take for theirs.
    let claim = state.path().exists().then(|| state.claim()).transpose()?;
    let listeners = Listeners::bind(&config.listen, inherited)?;
    let _claim = claim.map_or_else(|| state.claim(), Ok)?;
    let _lock = lock_unless(&state, || Ok(false))?;
    super::backup::move_to_server(&config).await?;
    let engine = Engine::open(state.clone(), config.engine()).await?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let mut tasks = tokio::task::JoinSet::new();
    tasks.spawn(maintain(Arc::clone(&engine), stop.clone()));
    let watcher = Watcher::start(Arc::clone(&engine), config.watch.clone()).await;
    let service = Service::new(Admin {
        engine: Arc::clone(&engine),
        mailbox_access: MailboxAccess::Watcher(Arc::clone(&watcher)),
    });
    let daemon = Daemon {
        pid: std::process::id(),
        address: listeners.http_address().to_string(),
        // On a read-only disk, commands still find the last daemon's.
        token: state.daemon()?.map_or_else(StateDir::new_secret, |last| Ok(last.token))?,
    };
    let token = daemon.token.clone();
    service.set_passwords(passwords(&state, &token));
    if let Err(cause) = state.publish(&daemon) {
        warn!("{cause}; until it can be written, commands may not find this daemon");
        let state = state.clone();
        tokio::spawn(async move {
            while state.publish(&daemon).is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
    }

    let console = crate::console::routes(Arc::clone(&service), config.listen.console_hosts.clone());
    if let Address::Tcp(address) = listeners.http_address() {
        info!("the console is at http://{address}/console");
    }
    tasks.spawn(listeners.serve(Arc::clone(&service), console, stop.clone()));
    tasks.spawn(Arc::clone(&watcher).run(stop.clone()));
    if config.watch.maildirs.is_empty() && config.watch.imap.is_empty() {
        info!(
            "no mailbox is watched; to learn from people's folders, add --maildir, or `maildirs` under [watch]"
        );
    }
    tokio::spawn(feed_watchdog());
    info!(version = %env!("CARGO_PKG_VERSION"), state = %state.path().display(), dry_run = args.dry_run, "ready");
    notify(&[NotifyState::Ready]);

    let reload = async || {
        let new = args.apply(Config::load(paths)?);
        Watcher::check(&new.watch)?;
        service.set_passwords(passwords(&state, &token));
        if (&new.listen, &new.state, &new.store.url, &new.store.password_file)
            != (&config.listen, &config.state, &config.store.url, &config.store.password_file)
        {
            warn!("a change to `state`, to [listen] or to where the store is takes a restart");
        }
        engine.configure(new.engine());
        watcher.configure(new.watch).await;
        anyhow::Ok(())
    };
    let outcome = loop {
        tokio::select! {
            _ = terminate.recv() => break Ok(()),
            _ = interrupt.recv() => break Ok(()),
            ended = tasks.join_next() => break Err(anyhow::anyhow!("a part of the daemon ended by itself, which is a bug: {ended:?}")),
            _ = hang_up.recv() => {
                notify(&[NotifyState::Reloading, NotifyState::monotonic_usec_now()?]);
                let outcome = reload().await.context("cannot reload, so the old configuration stays");
                engine.node.problems.note(Part::Config, outcome.inspect(|()| info!("reloaded")).err().as_ref());
                notify(&[NotifyState::Ready]);
            }
        }
    };
    notify(&[NotifyState::Stopping]);
    stop.cancel();
    while tasks.join_next().await.is_some() {}
    if let Err(cause) = engine.close().await {
        warn!("cannot save the state, so the next start catches up from the store: {cause:#}");
    }
    info!("stopped");
    outcome
}

/// Tells systemd's watchdog, if there is one, that tasks are still being run.
async fn feed_watchdog() {
    while let Some(limit) = sd_notify::watchdog_enabled() {
        notify(&[NotifyState::Watchdog]);
        tokio::time::sleep((limit / 3).max(Duration::from_millis(10))).await;
    }
}
