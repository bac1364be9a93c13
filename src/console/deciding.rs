//! Corrections, of one message or of a campaign, and their undoing.

use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};

use super::decision::expired;
use super::page::{Failure, Fields, Frame, Page, render};
use super::show;
use super::state::{Console, Shared};
use crate::engine::{Choice, Listed};
use crate::model::Class;
use crate::store::{DecisionId, MailId, Recorded, Spared};

/// One decision is about at most this many messages.
const MAX_MESSAGES: usize = 2000;
/// The answer waits this long for the moves, so that it can say how they went.
const MOVE_TIME: Duration = Duration::from_secs(2);

#[derive(Template)]
#[template(path = "confirm.htm")]
struct Confirm {
    frame: Frame,
    choice: Choice,
    messages: Vec<Listed>,
    /// Ticked messages that will not be taken.
    spared: Vec<(Listed, Spared)>,
}

fn refusal(cause: impl Into<String>) -> Failure {
    Failure(StatusCode::BAD_REQUEST, cause.into())
}

fn gone() -> Failure {
    Failure(StatusCode::NOT_FOUND, "That mail has expired, or its owner has deleted it.".into())
}

/// The numbers in all fields of this name, each of which may hold several with spaces between them.
fn numbers(fields: &Fields, name: &str) -> Result<Vec<MailId>, Failure> {
    let numbers = fields.all(name).flat_map(str::split_whitespace).map(str::parse);
    numbers.collect::<Result<_, _>>().map_err(|_| refusal("A message's number is no number."))
}

/// Reads a form: `id` is ticked now, `proposed` was ticked when the page was served, and `listed` was not.
fn choice(fields: &Fields) -> Result<Choice, Failure> {
    let class = fields.class().ok_or_else(|| refusal("The form says neither spam nor ham."))?;
    let ticked = numbers(fields, "id")?;
    if !(1..=MAX_MESSAGES).contains(&ticked.len()) {
        return Err(refusal(format!("Tick at least one message, and at most {MAX_MESSAGES}.")));
    }
    let mut refused = numbers(fields, "proposed")?;
    refused.retain(|id| !ticked.contains(id));
    refused.extend(fields.judged("unlike"));
    // One page has many forms, and one form may be sent with other ticks.
    let form = fields.all("serial").next().map(|serial| {
        let hash = blake3::hash(format!("{serial} {} {ticked:?}", class.name()).as_bytes());
        bytemuck::pod_read_unaligned(&hash.as_bytes()[..size_of::<i64>()])
    });
    let (listed, relevant) = (numbers(fields, "listed")?, fields.judged("like"));
    let is_from_search = fields.all("listed").next().is_some();
    Ok(Choice { class, ticked, refused, listed, relevant, is_from_search, form })
}

/// Carries out a choice that is `confirmed`. Otherwise it asks, or says why it would take nothing.
pub(super) async fn decide(
    State(console): Shared,
    Extension(frame): Extension<Frame>,
    Extension(fields): Extension<Fields>,
) -> Page {
    let (engine, choice) = (console.engine(), choice(&fields)?);
    if !fields.get("confirmed").is_empty() {
        match engine.review.decisions.decide(&choice).await? {
            Some(Recorded::New(id)) => return console.report(id, false, &fields).await,
            Some(Recorded::Repeat(id)) => return console.report(id, true, &fields).await,
            None => {}
        }
    }
    let left_alone = engine.review.decisions.left_alone(&choice).await?;
    let (mut messages, mut spared) = (Vec::new(), Vec::new());
    for listed in engine.search.listings.listed(&choice.ticked).await? {
        match left_alone.get(&listed.mail.id) {
            Some(&reason) => spared.push((listed, reason)),
            None => messages.push(listed),
        }
    }
    if messages.is_empty() && spared.is_empty() {
        return Err(gone());
    }
    render(&Confirm { frame, choice, messages, spared })
}

pub(super) async fn undo(State(console): Shared, Extension(fields): Extension<Fields>) -> Page {
    let decision =
        console.engine().review.decisions.decision(fields.number("decision").unwrap_or(0)).await?;
    let decision = decision.ok_or_else(expired)?;
    let has_acted = console.engine().review.decisions.undo(&decision).await?;
    console.report(decision.id, !has_acted, &fields).await
}

impl Console {
    /// Leads back to the page that the form was on, which then says what was done.
    async fn report(&self, id: DecisionId, is_repeat: bool, fields: &Fields) -> Page {
        let moved = async {
            while self
                .engine()
                .review
                .decisions
                .decision(id)
                .await
                .is_ok_and(|found| found.is_some_and(|one| !one.is_finished()))
            {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let _ = tokio::time::timeout(MOVE_TIME, moved).await;
        let back = fields.back().trim_end_matches(['?', '&']);
        let joint = if back.contains('?') { '&' } else { '?' };
        let again = if is_repeat { "&again" } else { "" };
        Ok(Redirect::to(&format!("{back}{joint}done={id}{again}")).into_response())
    }
}
