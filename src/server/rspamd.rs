//! Rspamd's HTTP protocol: `/checkv2`, `/learnspam`, `/learnham`, `/stat` and `/ping`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;
use serde_json::json;

use super::Service;
use super::http::{Refusal, Shared};
use super::intake::Intake;
use crate::engine::{Engine, Entrance, Learned, Verdict, now};
use crate::features::Envelope;
use crate::message::{file, verdict_headers};
use crate::model::{Class, SPAM_POINTS};

/// The one symbol, which carries the whole score.
pub(super) const SYMBOL: &str = "MAILWEIR";

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/checkv2", post(check))
        .route("/learnspam", post(|service, request| learn(service, request, Class::Spam)))
        .route("/learnham", post(|service, request| learn(service, request, Class::Ham)))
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
    }
}

/// The one mailbox that the message is for, or nothing. `User` names the sender, so it is not asked.
pub(super) fn mailbox(engine: &Engine, headers: &HeaderMap) -> String {
    let listed =
        headers.get_all("rcpt").iter().filter_map(|list| str::from_utf8(list.as_bytes()).ok());
    match text(headers, "deliver-to") {
        Some(recipient) => engine.mailbox_for(recipient),
        None => engine.mailbox_among(&listed.flat_map(|list| list.split(',')).collect::<Vec<_>>()),
    }
}

pub(super) fn action(verdict: &Verdict) -> &'static str {
    match (verdict.reject, verdict.score.is_spam()) {
        (true, _) => "reject",
        (false, true) => "add header",
        (false, false) => "no action",
    }
}

/// The message, which rspamc compresses unless told not to.
async fn message<'a>(
    service: &'a Service,
    headers: &HeaderMap,
    body: Body,
) -> Result<Intake<'a>, Refusal> {
    let received = service.receive(body).await?;
    if text(headers, "content-encoding").or_else(|| text(headers, "compression")).is_none() {
        return Ok(received);
    }
    let inflated = file::unpacking(received.bytes())
        .and_then(|source| service.budget.intake(0).inflated(source));
    inflated.map_err(|cause| Refusal(StatusCode::BAD_REQUEST, cause.to_string()))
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

async fn check(State(service): Shared, request: Request) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let (engine, message) = (service.engine(), message(&service, &parts.headers, body).await?);
    let (envelope, mailbox) = (envelope(&parts.headers), mailbox(engine, &parts.headers));
    // A folder's name is personal, and this entrance is open.
    let suggest_for =
        if parts.headers.contains_key("password") && service.authorise(&parts.headers).is_ok() {
            &mailbox
        } else {
            ""
        };
    let verdict =
        message.work(|bytes| engine.check(bytes, &envelope, &mailbox, Entrance::Http, suggest_for));
    let mut remove_headers: BTreeMap<_, _> =
        verdict_headers::names_in(message.bytes()).map(|name| (name, 0)).collect();
    let headers = verdict.headers(!remove_headers.is_empty());
    remove_headers.retain(|name, _| verdict_headers::is_replaced(name, &headers));
    let milter = Changes { add_headers: headers.into_iter().collect(), remove_headers };
    let score = verdict.score.points;
    let checked = Checked {
        is_skipped: false,
        score,
        required_score: SPAM_POINTS,
        action: action(&verdict),
        symbols: [(SYMBOL, Symbol { name: SYMBOL, score })].into(),
        messages: BTreeMap::new(),
        milter,
    };
    Ok(Json(checked).into_response())
}

/// Counts only, so it needs no password.
async fn stat(State(service): Shared) -> Result<Response, Refusal> {
    let (status, [ham, spam]) =
        (service.engine().status().await, service.engine().metrics.verdict_counts());
    let classifier = |symbol: &str, lessons: u64| json!({ "symbol": symbol, "type": "mailweir", "revision": lessons, "users": status.mailboxes.len() });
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
    request: Request,
    class: Class,
) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let (engine, message) = (service.engine(), message(&service, &parts.headers, body).await?);
    service.authorise(&parts.headers)?;
    if message.bytes().trim_ascii().is_empty() {
        return Err(Refusal(
            StatusCode::BAD_REQUEST,
            "the request has no message; send it as the body".into(),
        ));
    }
    let (envelope, mailbox) = (envelope(&parts.headers), mailbox(engine, &parts.headers));
    let reading = message.work(|bytes| engine.read(bytes, &envelope, &mailbox, now()));
    Ok(match engine.correct(&mailbox, vec![reading], Some(class)).await?[..] {
        [Learned::Unchanged] => Refusal(
            StatusCode::ALREADY_REPORTED,
            format!("the message has been learned as {} already", class.name()),
        )
        .into_response(),
        _ => Json(json!({ "success": true })).into_response(),
    })
}
