//! Rspamd's HTTP protocol: `/checkv2`, `/learnspam`, `/learnham` and `/ping`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;

use super::Service;
use super::http::{Refusal, Shared};
use crate::engine::{Engine, Entrance, Learned, Teaching, now};
use crate::features::Envelope;
use crate::model::{Class, SPAM_POINTS};

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/checkv2", post(check))
        .route("/learnspam", post(|service, request| learn(service, request, Class::Spam)))
        .route("/learnham", post(|service, request| learn(service, request, Class::Ham)))
        .route("/ping", get("pong\r\n"))
}

fn text<'a>(headers: &'a HeaderMap, name: &'static str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

fn envelope(headers: &HeaderMap) -> Envelope {
    Envelope {
        address: text(headers, "ip")
            .and_then(|address| address.trim_matches(['[', ']']).parse().ok()),
        host: text(headers, "hostname").unwrap_or_default().into(),
        helo: text(headers, "helo").unwrap_or_default().into(),
        sender: text(headers, "from").map(Into::into),
    }
}

/// The one mailbox that the message is for, or nothing. `User` names the sender, so it is not asked.
fn mailbox(engine: &Engine, headers: &HeaderMap) -> String {
    let only_recipient = || {
        text(headers, "rcpt")
            .filter(|list| !list.contains(',') && headers.get_all("rcpt").iter().count() == 1)
    };
    text(headers, "deliver-to")
        .or_else(only_recipient)
        .map(|recipient| engine.mailbox_for(recipient))
        .unwrap_or_default()
}

async fn check(State(service): Shared, request: Request) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let (engine, message) = (service.engine(), service.receive(body).await?);
    let (envelope, mailbox) = (envelope(&parts.headers), mailbox(engine, &parts.headers));
    let score =
        message.work(|bytes| engine.check(bytes, &envelope, &mailbox, Entrance::Http)).score;
    let (points, action) = (score.points, if score.is_spam() { "add header" } else { "no action" });
    let reply = format!(
        r#"{{"is_skipped":false,"score":{points:?},"required_score":{SPAM_POINTS:?},"action":"{action}","symbols":{{"MAILWEIR":{{"name":"MAILWEIR","score":{points:?}}}}},"messages":{{}}}}"#
    );
    Ok(([(header::CONTENT_TYPE, "application/json")], reply).into_response())
}

async fn learn(
    State(service): Shared,
    request: Request,
    class: Class,
) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let (engine, message) = (service.engine(), service.receive(body).await?);
    service.authorise(&parts.headers)?;
    if message.bytes().trim_ascii().is_empty() {
        return Err(Refusal(
            StatusCode::BAD_REQUEST,
            "the request has no message; send it as the body".into(),
        ));
    }
    let (envelope, mailbox) = (envelope(&parts.headers), mailbox(engine, &parts.headers));
    let teaching = message.work(|bytes| {
        Teaching::correction(engine.read(bytes, &envelope, &mailbox, now()), Some(class))
    });
    Ok(match engine.learn(&mailbox, vec![teaching]).await?[..] {
        [Learned::Unchanged] => Refusal(
            StatusCode::ALREADY_REPORTED,
            format!("the message has been learned as {} already", class.name()),
        )
        .into_response(),
        _ => Json(json!({ "success": true })).into_response(),
    })
}
