//! Connects a command to the engine. It uses the running daemon's, or else opens the state itself.

use std::fs::File;
use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow, bail};
use axum::body::Body;
use hyper_util::rt::TokioIo;
use tokio::runtime::{Builder, Runtime};

use super::config::{Config, password_from_environment};
use super::lock::lock_unless;
use crate::admin::{Admin, MailboxAccess};
use crate::engine::{Asker, Engine};
use crate::server::{Address, Reply, Request};

/// What to do if there is no state yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfMissing {
    Create,
    Refuse,
}

enum Backend {
    Daemon { address: Address, password: Option<String> },
    InProcess { admin: Admin, _lock: File },
}

pub(super) struct Session {
    backend: Backend,
    runtime: Runtime,
}

impl Session {
    pub fn open(config: &Config, if_missing: IfMissing) -> Result<Self> {
        super::log::start(tracing::Level::WARN);
        let state = config.state();
        match state.exists() {
            // The state is the service's, and private. Its port is the only way in.
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                return Self::remote(
                    config.listen.http.reached_locally(),
                    password_from_environment(),
                );
            }
            Err(cause) => bail!("cannot use the state folder {}: {cause}", state.path().display()),
            Ok(false) if if_missing == IfMissing::Refuse && state.daemon()?.is_none() => bail!(
                "there is no state in {} yet; start with `mailweir run` or `mailweir learn`, or name another folder with --state",
                state.path().display()
            ),
            Ok(_) => {}
        }
        let Some(_lock) = lock_unless(&state, || Ok(state.daemon()?.is_some()))? else {
            let daemon = state.daemon()?.context("the daemon has just stopped; try again")?;
            return Self::remote(
                daemon.address.parse().map_err(anyhow::Error::msg)?,
                Some(daemon.token),
            );
        };
        super::peer::connect_as_service_user(config)?;
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        runtime.block_on(super::backup::move_to_server(config))?;
        let engine = runtime.block_on(Engine::open(state, config.engine()))?;
        let admin =
            Admin { engine, mailbox_access: MailboxAccess::Direct(config.watch.clone().into()) };
        Ok(Self { backend: Backend::InProcess { admin, _lock }, runtime })
    }

    fn remote(address: Address, password: Option<String>) -> Result<Self> {
        Ok(Self {
            backend: Backend::Daemon { address, password },
            runtime: Builder::new_current_thread().enable_all().build()?,
        })
    }

    /// The daemon's address, if it is the daemon that answers.
    pub fn daemon(&self) -> Option<&Address> {
        match &self.backend {
            Backend::Daemon { address, .. } => Some(address),
            Backend::InProcess { .. } => None,
        }
    }

    pub fn ask(&self, request: Request) -> Result<Reply> {
        self.runtime.block_on(async {
            match &self.backend {
                Backend::InProcess { admin, .. } => {
                    // Scoring goes on without the store, so nothing else would tell of that.
                    if request.is_open() && !admin.engine.node.store.is_open() {
                        admin.engine.upkeep.monitor.review_health();
                    }
                    request.execute(admin, Asker::Admin).await
                }
                Backend::Daemon { address, password } => {
                    post(address, password.as_deref(), &request).await
                }
            }
        })
    }

    /// Says on standard error if a mailbox's name looks mistyped. Only those who may read the state are told.
    pub fn warn_if_mistyped(&self, name: Option<&str>) {
        if let Some(name) = name
            && let Ok(Reply::Nearest(Some(nearest))) =
                self.ask(Request::Nearest { mailbox: name.into() })
        {
            super::log::print_error(&anyhow!(
                "no watched mailbox is called {name:?}; the nearest is {nearest:?}"
            ));
        }
    }

    /// Sends one request, and ends the session.
    pub fn ask_once(self, request: Request) -> Result<Reply> {
        let reply = self.ask(request);
        let closed = self.close();
        reply.and_then(|reply| closed.map(|()| reply))
    }

    pub fn close(self) -> Result<()> {
        match &self.backend {
            Backend::InProcess { admin, .. } => self.runtime.block_on(admin.engine.close()),
            Backend::Daemon { .. } => Ok(()),
        }
    }
}

async fn post(address: &Address, password: Option<&str>, request: &Request) -> Result<Reply> {
    let stream = address.connect().await.map_err(|cause| {
        anyhow!("cannot reach the daemon at {address}: {cause}; start it, or run this as root or as the owner of its state folder")
    })?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let mut head = hyper::Request::post("/control")
        .header("host", "localhost")
        .header("user-agent", Request::AGENT);
    if let Some(password) = password {
        head = head.header("password", password);
    }
    let response = sender.send_request(head.body(Body::from(postcard::to_vec(request)?))?).await;
    let (parts, body) =
        response.with_context(|| format!("the daemon at {address} did not answer"))?.into_parts();
    let body = axum::body::to_bytes(Body::new(body), usize::MAX).await?;
    if parts.status.is_success() {
        return postcard::from_bytes(&body)
            .with_context(|| format!("what listens at {address} is not this version of mailweir"));
    }
    if parts.status == hyper::StatusCode::UNAUTHORIZED {
        bail!(
            "the state belongs to another user, so this needs the daemon's password in MAILWEIR_PASSWORD; or run it as root"
        );
    }
    let refusal: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    Err(refusal["error"]
        .as_str()
        .map_or_else(|| anyhow!("{address} answered {}", parts.status), |cause| anyhow!("{cause}")))
}

/// The error for a reply of the wrong kind.
pub(super) fn unexpected() -> anyhow::Error {
    anyhow!("the daemon gave an answer that does not fit the question; restart it")
}
