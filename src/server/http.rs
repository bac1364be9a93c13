//! The HTTP listener: serves a connection, and answers `/metrics`, `/healthz` and `/control`.

use std::io;
use std::sync::Arc;

use axum::extract::{Request as HttpRequest, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::connection::{Client, Connection, IDLE};
use super::control::Request;
use super::http_request::{Caller, Refusal, Shared, receive};
use super::rspamd;
use super::service::Service;
use crate::engine::{Problem, RawMessage};

/// Limits the memory of commands' requests that are loaded from a spool file to that of one message.
/// The mail server and the admin have their own semaphore, so that other clients cannot block them.
static COMMAND_BYTES: [Semaphore; 2] =
    [const { Semaphore::const_new(crate::message::limits::MAX_BYTES) }; 2];

pub(super) fn monitoring() -> Router<Arc<Service>> {
    Router::new().route("/metrics", get(metrics)).route("/healthz", get(health))
}

pub(super) fn routes() -> Router<Arc<Service>> {
    monitoring().merge(rspamd::routes()).route("/control", post(control))
}

/// Exim's `variant=rspamd` comes to the same port and is not HTTP. It is recognised by its verb, `CHECK`.
pub(super) async fn serve_either(
    client: Client,
    service: Arc<Service>,
    router: Router,
    stop: CancellationToken,
) -> io::Result<()> {
    let connection = Arc::clone(&client.connection);
    let mut stream = BufReader::with_capacity(512, client);
    match stop.run_until_cancelled(tokio::time::timeout(IDLE, stream.fill_buf())).await {
        Some(Ok(Ok([b'C', ..]))) => super::spamd::serve(connection, stream, service, false).await,
        Some(Ok(Ok(_))) => serve(connection, stream, router, stop).await,
        _ => Ok(()),
    }
}

pub(super) async fn serve(
    caller: Arc<Connection>,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    stop: CancellationToken,
) -> io::Result<()> {
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .max_buf_size(128 << 10)
        .half_close(true)
        .auto_date_header(false);
    let routes = TowerToHyperService::new(router);
    let routes = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(Arc::clone(&caller));
        routes.call(request)
    });
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), routes));
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
    Ok(())
}

async fn metrics(State(service): Shared) -> Result<Response, Refusal> {
    Ok((
        [(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)],
        service.engine().upkeep.monitor.render_metrics()?,
    )
        .into_response())
}

/// Lists only the parts that have a problem, since this needs no password and the details name mailboxes.
///
/// Trouble in a mailbox leaves the rest working, so it does not fail the check.
async fn health(State(service): Shared) -> Response {
    let problems = service.engine().node.problems.list();
    let mut kinds: Vec<_> = problems.iter().map(|problem| problem.part.kind()).collect();
    kinds.dedup();
    let (code, status) = match &problems[..] {
        [] => (StatusCode::OK, "ok"),
        _ if problems.iter().any(Problem::is_failure) => {
            (StatusCode::SERVICE_UNAVAILABLE, "failing")
        }
        _ => (StatusCode::OK, "degraded"),
    };
    (code, Json(json!({ "status": status, "problems": kinds }))).into_response()
}

/// Serves a command. This is private to one version of mailweir, and no interface for other programs.
async fn control(
    State(service): Shared,
    Extension(connection): Caller,
    request: HttpRequest,
) -> Result<Vec<u8>, Refusal> {
    let (parts, body) = request.into_parts();
    let bad = |cause: String| Refusal(StatusCode::BAD_REQUEST, cause);
    if parts.headers.get(header::USER_AGENT).is_none_or(|agent| agent != Request::AGENT) {
        return Err(bad(format!(
            "the daemon is {}, and this command is not; restart the daemon",
            Request::AGENT
        )));
    }
    let body = receive(body, &connection).await?;
    let work = async {
        let is_spooled = body.in_memory().is_none();
        let asker = service.asker(&parts.headers, &connection).await;
        let queue = &COMMAND_BYTES[usize::from(asker.is_trusted())];
        let memory = queue.acquire_many(if is_spooled { body.size() as u32 } else { 0 });
        let mut memory = memory.await.ok();
        let request = postcard::from_bytes::<Request>(&body.load()?);
        drop(body);
        if !request.as_ref().is_ok_and(Request::is_open) {
            service.authorise(&parts.headers)?;
            // This request may wait for the store, and must not hold memory that a verdict is waiting for.
            memory = None;
        }
        let request = request.map_err(|cause| bad(cause.to_string()))?;
        // The work goes on to its end even if the command is interrupted.
        let reply = tokio::spawn(async move {
            let _memory = memory;
            request.execute(&service.admin, asker).await
        });
        let reply = reply.await.map_err(anyhow::Error::from)??;
        Ok(postcard::to_vec(&reply).map_err(anyhow::Error::from)?)
    };
    connection.serve(work).await
}
