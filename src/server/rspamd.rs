//! Rspamd's HTTP protocol: `/checkv2`, `/learnspam`, `/learnham`, `/stat` and `/ping`. Beside it, `/folder` for Sieve.

use std::borrow::Cow;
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
use super::symbols;
use crate::engine::{
    Action, Addressing, Asker, Disposition, Entrance, Learned, MAX_RECIPIENTS, Purpose, RESULTS,
    Recipient, Request,
};
use crate::features::{Envelope, Login};
use crate::message::{file, printable};
use crate::model::{Class, SPAM_POINTS};

/// The symbol that carries the whole score. The others have none.
const SYMBOL: &str = "MAILWEIR";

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
    let user = text(headers, "user").unwrap_or_default().trim();
    Envelope {
        address: text(headers, "ip")
            .and_then(|address| address.trim_matches(['[', ']']).parse().ok()),
        host: text(headers, "hostname").unwrap_or_default().into(),
        helo: text(headers, "helo").unwrap_or_default().into(),
        sender: text(headers, "from").map(Into::into),
        login: if user.is_empty() { Login::Unknown } else { Login::Confirmed },
        user: user.into(),
        queue_id: text(headers, "queue-id").unwrap_or_default().into(),
        server: text(headers, "mta-name").unwrap_or_default().into(),
        ..Envelope::default()
    }
}

/// The recipients of the message. The `User` header names a sender who has logged in, and no recipient.
pub(super) fn addressing(headers: &HeaderMap) -> Addressing {
    let listed =
        headers.get_all("rcpt").iter().filter_map(|list| str::from_utf8(list.as_bytes()).ok());
    Addressing {
        recipients: listed
            .flat_map(|list| list.split(','))
            .take(MAX_RECIPIENTS)
            .map(Recipient::new)
            .collect(),
        ..Addressing::named(text(headers, "deliver-to"))
    }
}

pub(super) fn action(disposition: &Disposition) -> &'static str {
    match disposition.action {
        Action::Reject => "reject",
        Action::Defer => "soft reject",
        Action::Tag | Action::Hold => "add header",
        Action::Accept => "no action",
    }
}

/// The names of a disposition's symbols. One may come twice.
pub(super) fn symbol_names(disposition: &Disposition) -> impl Iterator<Item = Cow<'static, str>> {
    let found = disposition.verification.iter();
    let results = found.clone().flat_map(symbols::symbols).map(Cow::from);
    disposition
        .score
        .map(|_| SYMBOL.into())
        .into_iter()
        .chain(results)
        .chain(found.flat_map(symbols::listings).map(Cow::from))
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
    symbols: BTreeMap<Cow<'static, str>, Symbol>,
    messages: BTreeMap<&'static str, &'a str>,
    milter: Changes<'a>,
}

#[derive(Serialize)]
struct Symbol {
    name: Cow<'static, str>,
    score: f64,
}

#[derive(Serialize)]
struct Changes<'a> {
    add_headers: BTreeMap<&'a str, &'a str>,
    /// Which header of that name goes, counted from 1; 0 stands for all. Some clients match its case.
    remove_headers: BTreeMap<&'a str, u32>,
}

/// OpenSMTPD's filter-rspamd gives no name of its own, so it is known by the headers that it always sends.
fn is_filter_rspamd(headers: &HeaderMap) -> bool {
    text(headers, "user-agent").is_some_and(|agent| agent.starts_with("Go-http-client/"))
        && text(headers, "pass") == Some("All")
        && headers.contains_key("mta-name")
}

async fn check(
    State(service): Shared,
    Extension(connection): Caller,
    request: HttpRequest,
) -> Result<Response, Refusal> {
    let is_opensmtpd = is_filter_rspamd(request.headers());
    let request = translate(&service, &connection, request).await?;
    let disposition =
        connection.serve(service.engine().pipeline.process(request, Purpose::Delivery)).await?;
    let Disposition { score, reply, headers, .. } = &disposition;
    let symbol = |name: Cow<'static, str>| {
        let score = score.filter(|_| name == SYMBOL).map_or(0.0, |score| score.points);
        (name.clone(), Symbol { name, score })
    };
    // One number cannot name several headers, so then those of other hosts go too.
    let forged = match headers.removed_results[..] {
        [] => None,
        [only @ ..=100] => Some((RESULTS, only)),
        _ => Some((RESULTS, 0)),
    };
    let is_stopped = matches!(disposition.action, Action::Reject | Action::Defer);
    let mut checked = Checked {
        is_skipped: score.is_none() && !is_stopped,
        score: score.map_or(0.0, |score| score.points),
        required_score: score.map_or(SPAM_POINTS, |score| score.required),
        action: action(&disposition),
        symbols: symbol_names(&disposition).map(symbol).collect(),
        messages: is_stopped.then_some(("smtp_message", reply.as_str())).into_iter().collect(),
        milter: Changes {
            add_headers: headers
                .added
                .iter()
                .rev()
                .map(|(name, value)| (&**name, &**value))
                .collect(),
            remove_headers: headers.removed.iter().map(|name| (&**name, 0)).chain(forged).collect(),
        },
    };
    // On spam it writes an `X-Spam` of its own, and a second `X-Spam-Status` if there are symbols.
    if is_opensmtpd && checked.action == "add header" {
        checked.milter.add_headers.remove("X-Spam");
        checked.symbols.clear();
    }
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
