//! Rspamd's HTTP protocol: `/checkv2`, `/learnspam`, `/learnham`, `/stat` and `/ping`. Beside it, `/folder` for Sieve.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{Request as HttpRequest, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Serialize;
use serde_json::json;

use super::connection::Connection;
use super::http_request::{Caller, Refusal, Shared, receive};
use super::intake::Intake;
use super::service::Service;
use crate::engine::{
    Action, Addressing, Asker, Disposition, Entrance, Learned, Purpose, Recipient, Request,
};
use crate::features::{Envelope, Login};
use crate::message::{file, printable};
use crate::model::{Class, SPAM_POINTS};

/// The one symbol, which carries the whole score.
pub(super) const SYMBOL: &str = "MAILWEIR";

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/checkv2", post(check))
        .route(
            "/learnspam",
            post(|service, caller, request| learn(service, caller, request, Class::Spam)),
        )
        .route(
            "/learnham",
            post(|service, caller, request| learn(service, caller, request, Class::Ham)),
        )
        .route("/folder", post(folder))
        .route("/stat", get(stat))
        .route("/ping", get("pong\r\n"))
}

/// A request's header, if it is UTF-8.
pub fn text<'a>(headers: &'a HeaderMap, name: &'static str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

pub(super) fn envelope(headers: &HeaderMap) -> Envelope {
    Envelope {
        address: text(headers, "ip")
            .and_then(|address| address.trim_matches(['[', ']']).parse().ok()),
        host: text(headers, "hostname").unwrap_or_default().into(),
        helo: text(headers, "helo").unwrap_or_default().into(),
        sender: text(headers, "from").map(Into::into),
        login: match text(headers, "user") {
            Some(user) if !user.trim().is_empty() => Login::Confirmed,
            _ => Login::Unknown,
        },
        ..Envelope::default()
    }
}

/// The recipients of the message. The `User` header names a sender who has logged in, and no recipient.
pub(super) fn addressing(headers: &HeaderMap) -> Addressing {
    let listed =
        headers.get_all("rcpt").iter().filter_map(|list| str::from_utf8(list.as_bytes()).ok());
    Addressing {
        recipients: listed.flat_map(|list| list.split(',')).map(Recipient::new).collect(),
        ..Addressing::named(text(headers, "deliver-to"))
    }
}

pub(super) fn action(disposition: &Disposition) -> &'static str {
    match disposition.action {
        Action::Reject => "reject",
        Action::Tag => "add header",
        Action::Accept => "no action",
    }
}

/// The message, which rspamc compresses unless told not to, and what the headers say of it.
async fn translate(
    service: &Service,
    connection: &Arc<Connection>,
    request: HttpRequest,
) -> Result<Request, Refusal> {
    let (parts, body) = request.into_parts();
    let (headers, mut message) = (&parts.headers, receive(body, connection).await?);
    if text(headers, "content-encoding").or_else(|| text(headers, "compression")).is_some() {
        let inflated = Intake::new(connection).inflated(file::unpacking(message.reader()?)?)?;
        message = inflated;
    }
    Ok(Request {
        message: Arc::new(message),
        envelope: envelope(headers),
        addressing: addressing(headers),
        asker: service.asker(headers, connection).await,
        entrance: Entrance::Http,
    })
}

#[derive(Serialize)]
struct Checked<'a> {
    is_skipped: bool,
    score: f64,
    required_score: f64,
    action: &'static str,
    symbols: BTreeMap<&'static str, Symbol>,
    messages: BTreeMap<(), ()>,
    milter: Changes<'a>,
}

#[derive(Serialize)]
struct Symbol {
    name: &'static str,
    score: f64,
}

#[derive(Serialize)]
struct Changes<'a> {
    add_headers: BTreeMap<&'static str, String>,
    /// 0 stands for every header of that name. Some clients match its case.
    remove_headers: BTreeMap<&'a str, u8>,
}

async fn check(
    State(service): Shared,
    Extension(connection): Caller,
    request: HttpRequest,
) -> Result<Response, Refusal> {
    let request = translate(&service, &connection, request).await?;
    let disposition =
        connection.serve(service.engine().pipeline.process(request, Purpose::Delivery)).await?;
    let score = disposition.score.map(|score| score.points);
    let checked = Checked {
        is_skipped: score.is_none(),
        score: score.unwrap_or(0.0),
        required_score: SPAM_POINTS,
        action: action(&disposition),
        symbols: score.map(|score| (SYMBOL, Symbol { name: SYMBOL, score })).into_iter().collect(),
        messages: BTreeMap::new(),
        milter: Changes {
            add_headers: disposition.headers.added().into_iter().collect(),
            remove_headers: disposition.headers.removed.iter().map(|name| (&**name, 0)).collect(),
        },
    };
    Ok(Json(checked).into_response())
}

/// The folder's name and nothing else, as Sieve's `execute :output` takes it. Without one the body is empty.
async fn folder(
    State(service): Shared,
    Extension(connection): Caller,
    request: HttpRequest,
) -> Result<String, Refusal> {
    let request = translate(&service, &connection, request).await?;
    let disposition =
        connection.serve(service.engine().pipeline.process(request, Purpose::Filing)).await?;
    Ok(disposition.folder.as_deref().map(printable).unwrap_or_default())
}

/// Counts for the whole site, so it needs no password. The number of mailboxes is given only to trusted clients.
async fn stat(
    State(service): Shared,
    Extension(connection): Caller,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let (status, [ham, spam]) = (
        service.engine().upkeep.monitor.status().await,
        service.engine().node.metrics.verdict_counts(),
    );
    let is_trusted = service.asker(&headers, &connection).await.is_trusted();
    let users = if is_trusted { status.mailboxes.len() } else { 0 };
    let classifier = |symbol: &str, lessons: u64| json!({ "symbol": symbol, "type": "mailweir", "revision": lessons, "users": users });
    let counts = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "scanned": ham + spam, "ham_count": ham, "spam_count": spam,
        "actions": { "no action": ham, "add header": spam },
        "learned": status.ham + status.spam, "total_learns": status.ham + status.spam,
        "statfiles": [classifier("MAILWEIR_SPAM", status.spam), classifier("MAILWEIR_HAM", status.ham)],
    });
    Ok(Json(counts).into_response())
}

async fn learn(
    State(service): Shared,
    Extension(connection): Caller,
    request: HttpRequest,
    class: Class,
) -> Result<Response, Refusal> {
    let authorised = service.authorise(request.headers());
    // A client that is refused while it still sends would see only a broken connection.
    let request = translate(&service, &connection, request).await?;
    authorised?;
    if request.message.in_memory().is_some_and(|bytes| bytes.trim_ascii().is_empty()) {
        return Err(Refusal(
            StatusCode::BAD_REQUEST,
            "the request has no message; send it as the body".into(),
        ));
    }
    let requests = vec![Request { asker: Asker::Admin, ..request }];
    let learned =
        connection.serve(service.engine().pipeline.process_lessons(requests, Some(class))).await?;
    Ok(match learned[..] {
        [Learned::Unchanged] => Refusal(
            StatusCode::ALREADY_REPORTED,
            format!("the message has been learned as {} already", class.name()),
        )
        .into_response(),
        _ => Json(json!({ "success": true })).into_response(),
    })
}
