//! Corrections, of one message or of a campaign, and their undoing.

use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};

use super::page::{Failure, Fields, Frame, Page, render};
use super::{Console, Shared, show};
use crate::engine::Listed;
use crate::model::Class;
use crate::store::{DecisionId, MailId};

/// One decision is about at most this many messages.
const MAX_MESSAGES: usize = 2000;
/// The answer waits this long for the moves, so that it can say how they went.
const MOVE_TIME: Duration = Duration::from_secs(2);

#[derive(Template)]
#[template(path = "confirm.htm")]
struct Confirm {
    frame: Frame,
    class: Class,
    messages: Vec<Listed>,
}

fn refusal(cause: impl Into<String>) -> Failure {
    Failure(StatusCode::BAD_REQUEST, cause.into())
}

fn gone() -> Failure {
    Failure(StatusCode::NOT_FOUND, "That mail has expired, or its owner has deleted it.".into())
}

/// Teaches the messages `id` as a `class` if that is `confirmed`, and otherwise asks.
pub(super) async fn decide(
    State(console): Shared,
    Extension(frame): Extension<Frame>,
    Extension(fields): Extension<Fields>,
) -> Page {
    let class = fields.class().ok_or_else(|| refusal("The form says neither spam nor ham."))?;
    let ids: Result<Vec<MailId>, _> = fields.all("id").map(str::parse).collect();
    let ids = ids.map_err(|_| refusal("A message's number is no number."))?;
    if !(1..=MAX_MESSAGES).contains(&ids.len()) {
        return Err(refusal(format!("Tick at least one message, and at most {MAX_MESSAGES}.")));
    }
    if fields.get("confirmed").is_empty() {
        let messages = console.engine().listed(&ids).await?;
        return if messages.is_empty() {
            Err(gone())
        } else {
            render(&Confirm { frame, class, messages })
        };
    }
    let decision = console.engine().decide(class, &ids).await?.ok_or_else(gone)?;
    console.report(decision, &fields).await
}

pub(super) async fn undo(State(console): Shared, Extension(fields): Extension<Fields>) -> Page {
    let decision = console.engine().decision(fields.number("decision").unwrap_or(0)).await?;
    let decision = decision
        .ok_or_else(|| Failure(StatusCode::NOT_FOUND, "That decision has expired.".into()))?;
    console.engine().undo_decision(&decision).await?;
    console.report(decision.id, &fields).await
}

impl Console {
    /// Leads back to the page that the form was on, which then says what was done.
    async fn report(&self, id: DecisionId, fields: &Fields) -> Page {
        let moved = async {
            while self
                .engine()
                .decision(id)
                .await
                .is_ok_and(|found| found.is_some_and(|one| one.waiting > 0))
            {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let _ = tokio::time::timeout(MOVE_TIME, moved).await;
        let back = fields.back().trim_end_matches(['?', '&']);
        let joint = if back.contains('?') { '&' } else { '?' };
        Ok(Redirect::to(&format!("{back}{joint}done={id}")).into_response())
    }
}
