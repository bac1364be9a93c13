//! What every HTTP handler needs: the password check, reading a body, and error replies.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http_body_util::BodyExt;
use serde_json::json;

use super::connection::{Connection, IDLE};
use super::guesses::Attempt;
use super::intake::Intake;
use super::service::Service;
use crate::engine::Asker;

pub(super) type Shared = State<Arc<Service>>;
pub(super) type Caller = Extension<Arc<Connection>>;

/// An error reply, in Rspamd's format.
pub struct Refusal(pub StatusCode, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(cause: anyhow::Error) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, format!("{cause:#}"))
    }
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::InvalidData => Self(StatusCode::BAD_REQUEST, cause.to_string()),
            _ => anyhow::Error::from(cause).into(),
        }
    }
}

impl Service {
    /// Checks the `Password` header.
    pub fn authorise(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let cause = match headers.get("password").map(|given| self.attempt(given.as_bytes())) {
            Some(Attempt::Right) => return Ok(()),
            Some(Attempt::TooSoon) => {
                let cause = "too many wrong passwords were given; try again in a few seconds";
                return Err(Refusal(StatusCode::TOO_MANY_REQUESTS, cause.into()));
            }
            Some(Attempt::Wrong) => "the password is wrong",
            None => "this needs a Password header",
        };
        let remedy = "it is the daemon's MAILWEIR_PASSWORD, or else in the file `password` in its state folder";
        Err(Refusal(StatusCode::UNAUTHORIZED, format!("{cause}; {remedy}")))
    }

    /// Who sent a request. A client with the right password is the admin, whoever opened the connection.
    pub(super) async fn asker(&self, headers: &HeaderMap, connection: &Connection) -> Asker {
        if headers.contains_key("password") && self.authorise(headers).is_ok() {
            return Asker::Admin;
        }
        connection.asker().await
    }
}

/// Reads a body to its end, and keeps as much as the limits allow.
pub(super) async fn receive(
    mut body: Body,
    connection: &Arc<Connection>,
) -> Result<Intake, Refusal> {
    let mut intake = Intake::new(connection);
    let silent =
        |_| Refusal(StatusCode::REQUEST_TIMEOUT, "the request's body stopped coming".into());
    while !intake.is_endless()
        && let Some(frame) = tokio::time::timeout(IDLE, body.frame()).await.map_err(silent)?
    {
        let frame = frame.map_err(|cause| Refusal(StatusCode::BAD_REQUEST, cause.to_string()))?;
        frame.data_ref().inspect(|data| intake.push(data));
    }
    Ok(intake)
}
