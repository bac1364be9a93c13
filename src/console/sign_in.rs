//! Signing in and out.

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::page::{Failure, Fields, HOME, render};
use super::sessions::with_cookie;
use super::state::Shared;
use crate::server::Attempt;

#[derive(Template)]
#[template(path = "sign-in.htm")]
struct SignIn<'a> {
    error: &'a str,
    back: &'a str,
}

/// The page that asks for the password, and then leads `back`.
pub(super) fn ask(status: StatusCode, error: &str, back: &str) -> Result<Response, Failure> {
    Ok((status, render(&SignIn { error, back })?).into_response())
}

pub(super) async fn sign_in(
    State(console): Shared,
    Extension(fields): Extension<Fields>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    // The password's file ends in a line break, which is easily copied with it.
    let (password, back) = (fields.get("password").trim(), fields.back());
    match console.service.attempt(password.as_bytes()) {
        Attempt::Right => {}
        Attempt::Wrong => return ask(StatusCode::UNAUTHORIZED, "The password is wrong.", back),
        Attempt::TooSoon => {
            let error = "Too many wrong passwords were given. Wait a few seconds.";
            return ask(StatusCode::TOO_MANY_REQUESTS, error, back);
        }
    }
    Ok(with_cookie(&headers, &console.sessions.start(password)?, back))
}

pub(super) async fn sign_out(State(console): Shared, headers: HeaderMap) -> Response {
    console.sessions.end(&headers);
    with_cookie(&headers, "", HOME)
}
