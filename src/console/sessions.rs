//! Signing in and out. Sessions are in memory, so a restart ends them, as does a new password.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::Mutex;

use super::guard::host;
use super::page::{Failure, Fields, render};
use super::{Console, HOME, Shared};
use crate::engine::StateDir;
use crate::server::{Attempt, header_text};

const LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// One more ends the oldest.
const MAX_SESSIONS: usize = 100;

struct Session {
    /// Of its cookie. Hashes are compared in constant time.
    hash: blake3::Hash,
    /// What its forms carry, which no other site can know.
    token: String,
    password: String,
    began: Instant,
}

#[derive(Default)]
pub(super) struct Sessions(Mutex<VecDeque<Session>>);

/// Cookies know no ports, so two daemons on one host would take each other's.
fn cookie_name(headers: &HeaderMap) -> String {
    format!("mailweir{}", host(headers).and_then(|host| host.port_u16()).unwrap_or(0))
}

fn cookies(headers: &HeaderMap) -> Vec<blake3::Hash> {
    let name = cookie_name(headers);
    let lists = headers.get_all(COOKIE).iter().filter_map(|list| list.to_str().ok());
    let pairs =
        lists.flat_map(|list| list.split(';')).filter_map(|pair| pair.trim().split_once('='));
    pairs.filter(|pair| pair.0 == name).map(|(_, value)| blake3::hash(value.as_bytes())).collect()
}

/// Sends the browser on, with this cookie.
fn with_cookie(headers: &HeaderMap, value: &str, to: &str) -> Response {
    let is_secure =
        header_text(headers, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let cookie = format!(
        "{}={value}; Path={HOME}; HttpOnly; SameSite=Strict{}{}",
        cookie_name(headers),
        if is_secure { "; Secure" } else { "" },
        if value.is_empty() { "; Max-Age=0" } else { "" },
    );
    ([(SET_COOKIE, cookie)], Redirect::to(to)).into_response()
}

impl Console {
    /// The form token of the request's session, if it has one.
    pub(super) fn token(&self, headers: &HeaderMap) -> Option<String> {
        let (given, mut sessions) = (cookies(headers), self.sessions.0.lock());
        sessions.retain(|one| {
            one.began.elapsed() < LIFETIME && self.service.accepts(one.password.as_bytes())
        });
        sessions
            .iter()
            .find(|session| given.contains(&session.hash))
            .map(|session| session.token.clone())
    }
}

#[derive(Template)]
#[template(path = "sign-in.htm")]
struct SignIn<'a> {
    complaint: &'a str,
    back: &'a str,
}

/// The page that asks for the password, and then leads `back`.
pub(super) fn ask(status: StatusCode, complaint: &str, back: &str) -> Result<Response, Failure> {
    Ok((status, render(&SignIn { complaint, back })?).into_response())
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
            let complaint = "Too many wrong passwords were given. Wait a few seconds.";
            return ask(StatusCode::TOO_MANY_REQUESTS, complaint, back);
        }
    }
    let (cookie, token) = (StateDir::new_secret()?, StateDir::new_secret()?);
    let (hash, password) = (blake3::hash(cookie.as_bytes()), password.to_owned());
    let mut sessions = console.sessions.0.lock();
    sessions.truncate(MAX_SESSIONS - 1);
    sessions.push_front(Session { hash, token, password, began: Instant::now() });
    Ok(with_cookie(&headers, &cookie, back))
}

pub(super) async fn sign_out(State(console): Shared, headers: HeaderMap) -> Response {
    let given = cookies(&headers);
    console.sessions.0.lock().retain(|session| !given.contains(&session.hash));
    with_cookie(&headers, "", HOME)
}
