//! Keeps other sites, and whoever lacks the password, from reading the console or posting to it.
//!
//! | Threat | Guard |
//! |---|---|
//! | A name that is rebound to our address | The `Host` must be `localhost`, an address or a name that the admin gave. |
//! | A form or script on another site, or on another port of this host | The origin that the browser reports, and a token in each form. |
//! | Framing, or loading a page as a script or picture | Policies in each response. |
//! | Markup in mail | Escaping, and a policy that allows no inline code and no other host. |

use std::net::IpAddr;
use std::time::Duration;

use axum::Form;
use axum::body::Body;
use axum::extract::{FromRequest, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::page::{Failure, Fields, Frame, HOME};
use super::sessions::host;
use super::state::{Console, Shared};
use super::{decision, sign_in};
use crate::server::header_text;

/// A form that takes longer than this to come is refused.
const FORM_TIME: Duration = Duration::from_secs(30);

const POLICIES: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    // With `no-referrer`, browsers would not name our own origin in our own forms.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

impl Console {
    fn is_named(&self, host: &Authority) -> bool {
        self.hosts
            .iter()
            .any(|name| name.trim().eq_ignore_ascii_case(host.host().trim_end_matches('.')))
    }

    fn check_origin(&self, method: &Method, headers: &HeaderMap) -> Result<(), &'static str> {
        let is_ours = |host: &Authority| {
            host.host().eq_ignore_ascii_case("localhost")
                || host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.is_named(host)
        };
        let Some(host) = host(headers).filter(is_ours) else {
            return Err(
                "The console answers only as localhost or an IP address. To reach it under this name, \
                        add the name to console_hosts under [listen], and restart mailweir.",
            );
        };
        let text = |name| header_text(headers, name);
        // Browsers send `Sec-Fetch-Site` only to loopback and over TLS, and `Origin` with every post.
        let is_own = match (text("sec-fetch-site"), text("origin")) {
            (Some(site), _) => matches!(site, "same-origin" | "none"),
            (None, Some(origin)) => origin
                .split_once("://")
                .and_then(|(_, origin)| origin.parse().ok())
                .is_some_and(|origin: Authority| {
                    origin == host || (origin.port().is_none() && self.is_named(&origin))
                }),
            (None, None) => true,
        };
        let follows_link = method == Method::GET && text("sec-fetch-dest") == Some("document");
        if is_own || follows_link { Ok(()) } else { Err("Another site may not use the console.") }
    }
}

/// Refuses what comes from another site, reads the form, and sets the policies.
pub(super) async fn keep_others_out(
    State(console): Shared,
    request: Request,
    next: Next,
) -> Response {
    let serve = async {
        let (mut parts, body) = request.into_parts();
        let refusal = |cause| (StatusCode::FORBIDDEN, cause).into_response();
        console.check_origin(&parts.method, &parts.headers).map_err(refusal)?;
        let form = Form::from_request(Request::from_parts(parts.clone(), body), &());
        let form = tokio::time::timeout(FORM_TIME, form).await;
        let form = form.map_err(|_| StatusCode::REQUEST_TIMEOUT.into_response())?;
        parts.extensions.insert(Fields(form.map_err(IntoResponse::into_response)?.0));
        Ok(next.run(Request::from_parts(parts, Body::empty())).await)
    };
    let mut response: Response = serve.await.unwrap_or_else(|refusal| refusal);
    for (name, value) in POLICIES {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Lets a request through if it has a session, or gives the password in a header as other clients do.
pub(super) async fn require_password(
    State(console): Shared,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let fields = request.extensions().get::<Fields>().cloned().unwrap_or_default();
    let is_post = request.method() == Method::POST;
    let token = if request.headers().contains_key("password") {
        // No other site can make a browser send that header, so it needs no token.
        if let Err(refusal) = console.service.authorise(request.headers()) {
            return Ok(refusal.into_response());
        }
        String::new()
    } else if let Some(token) = console.sessions.token(request.headers(), &console.service) {
        if is_post && !bool::from(token.as_bytes().ct_eq(fields.get("token").as_bytes())) {
            let cause =
                "This form is from an earlier session, or from another site. Load the page again.";
            return Err(Failure(StatusCode::FORBIDDEN, cause.into()));
        }
        token
    } else {
        let here = request.uri().path_and_query().map_or(HOME, |here| here.as_str());
        return sign_in::ask(
            StatusCode::UNAUTHORIZED,
            "",
            if is_post { fields.back() } else { here },
        );
    };
    let here =
        if is_post { fields.back().to_owned() } else { fields.link(request.uri().path(), "done") };
    let done = match fields.number("done") {
        Some(id) => decision::notice(&console, id, fields.all("again").next().is_some()).await?,
        None => None,
    };
    request.extensions_mut().insert(Frame { token, here, serial: fastrand::u64(..), done });
    if !is_post {
        return Ok(next.run(request).await);
    }
    // A change goes on to its end even if the browser goes away.
    Ok(tokio::spawn(next.run(request)).await.map_err(anyhow::Error::from)?)
}
