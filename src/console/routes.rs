//! The console's URLs, and the guards that stand before each.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::response::Redirect;
use axum::routing::{get, post};

use super::page::HOME;
use super::sessions::Sessions;
use super::state::Console;
use super::{deciding, decision, guard, message, pages, search, sign_in};
use crate::server::Service;

const SIGN_IN: &str = "/console/sign-in";
/// A larger form is refused. One that names the most messages allowed fits well within it.
const MAX_FORM_BYTES: usize = 64 << 10;

/// The console's routes. `hosts` are the names under which it may be reached.
pub fn routes(service: Arc<Service>, hosts: Vec<String>) -> Router {
    let console = Arc::new(Console { service, sessions: Sessions::default(), hosts });
    let asset = |kind: &'static str, text: &'static str| get(([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route(HOME, get(pages::overview))
        .route("/console/verdicts", get(pages::verdicts))
        .route("/console/review", get(pages::review))
        .route("/console/message/{id}", get(message::show))
        .route("/console/search", get(search::show).post(search::rank))
        .route("/console/decision/{id}", get(decision::show))
        .route("/console/models", get(pages::models).post(pages::change_model))
        .route("/console/decide", post(deciding::decide))
        .route("/console/undo", post(deciding::undo))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route_layer(from_fn_with_state(Arc::clone(&console), guard::require_password))
        .route(SIGN_IN, get(Redirect::to(HOME)).post(sign_in::sign_in))
        .route("/console/style.css", asset("text/css; charset=utf-8", include_str!("style.css")))
        .route("/console/keys.js", asset("text/javascript; charset=utf-8", include_str!("keys.js")))
        .route("/console/", get(Redirect::to(HOME)))
        .route("/", get(Redirect::to(HOME)))
        .route_layer(from_fn_with_state(Arc::clone(&console), guard::keep_others_out))
        .route_layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .with_state(console)
}
