//! Who is signed in, and their cookies. Sessions are in memory, so a restart ends them, as does a new password.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::http::HeaderMap;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::uri::Authority;
use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::Mutex;

use super::page::HOME;
use crate::engine::StateDir;
use crate::server::{Service, header_text};

const LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// Beyond this many sessions, the oldest is ended.
const MAX_SESSIONS: usize = 100;

struct Session {
    /// The hash of its cookie. Hashes are compared in constant time.
    hash: blake3::Hash,
    /// What its forms carry, which no other site can know.
    token: String,
    password: String,
    began: Instant,
}

#[derive(Default)]
pub(super) struct Sessions(Mutex<VecDeque<Session>>);

pub(super) fn host(headers: &HeaderMap) -> Option<Authority> {
    header_text(headers, "host")?.parse().ok()
}

/// The name includes the port. Browsers share cookies between ports, so two daemons on one host would
/// otherwise overwrite each other's.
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

/// Redirects the browser, and sets this cookie.
pub(super) fn with_cookie(headers: &HeaderMap, value: &str, to: &str) -> Response {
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

impl Sessions {
    /// Starts a session for someone who gave this password, and returns the value of its cookie.
    pub fn start(&self, password: &str) -> Result<String> {
        let (cookie, token) = (StateDir::new_secret()?, StateDir::new_secret()?);
        let (hash, password) = (blake3::hash(cookie.as_bytes()), password.to_owned());
        let mut sessions = self.0.lock();
        sessions.truncate(MAX_SESSIONS - 1);
        sessions.push_front(Session { hash, token, password, began: Instant::now() });
        Ok(cookie)
    }

    /// Ends the request's session.
    pub fn end(&self, headers: &HeaderMap) {
        let given = cookies(headers);
        self.0.lock().retain(|session| !given.contains(&session.hash));
    }

    /// The form token of the request's session, if it has one.
    pub fn token(&self, headers: &HeaderMap, service: &Service) -> Option<String> {
        let (given, mut sessions) = (cookies(headers), self.0.lock());
        sessions.retain(|one| {
            one.began.elapsed() < LIFETIME && service.accepts(one.password.as_bytes())
        });
        sessions
            .iter()
            .find(|session| given.contains(&session.hash))
            .map(|session| session.token.clone())
    }
}
