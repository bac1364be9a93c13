//! Shows one decision: every message that it has taught or moved, and what became of each.

use std::collections::HashMap;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use axum::http::StatusCode;

use super::page::{Failure, Fields, Frame, Notice, Page, render};
use super::show;
use super::state::{Console, Shared};
use crate::engine::Listed;
use crate::model::Class;
use crate::store::{Decided, Decision, DecisionId, Involvement, Outcome};

/// A decision's page lists this many messages, and links to the next.
const ROWS: usize = 500;
/// A notice names this many near-copies, and links to the page.
const NAMED_IN_NOTICE: usize = 50;

struct Row {
    message: Decided,
    /// `None` if it may no longer be shown.
    listed: Option<Listed>,
}

impl Row {
    fn is_alike(&self, other: &Self) -> bool {
        self.message.involvement == other.message.involvement
    }

    fn heading(&self) -> String {
        match self.message.involvement {
            Involvement::NearCopy => "Near-copies that followed, and taught nothing".into(),
            _ => format!("Taught as {}", self.message.class.name()),
        }
    }

    fn state(&self) -> &'static str {
        let Decided { is_return, is_waiting, outcome, class, .. } = self.message;
        match outcome {
            _ if is_return => "waiting to be moved back",
            _ if is_waiting => "waiting to be moved",
            Outcome::Moved if class == Class::Spam => "moved to Junk",
            Outcome::Moved => "moved to the Inbox",
            Outcome::Returned => "moved back",
            Outcome::Failed => "could not be moved",
            Outcome::Left => "not moved",
        }
    }
}

#[derive(Template)]
#[template(path = "decision.htm")]
struct DecisionPage {
    frame: Frame,
    decision: Decision,
    rows: Vec<Row>,
    /// The link to the next page.
    more: Option<String>,
}

pub(super) fn expired() -> Failure {
    Failure(StatusCode::NOT_FOUND, "That decision has expired.".into())
}

/// Whether it is a near-copy, and not one that turned out to be read or gone.
fn has_followed(message: &Decided) -> bool {
    message.involvement == Involvement::NearCopy
        && (message.is_waiting || message.outcome != Outcome::Left)
}

/// What a page says of a decision that has just been made or undone, unless that has expired.
pub(super) async fn notice(
    console: &Console,
    id: DecisionId,
    is_repeat: bool,
) -> anyhow::Result<Option<Notice>> {
    let engine = console.engine();
    let Some(decision) = engine.review.decisions.decision(id).await? else { return Ok(None) };
    let followed = engine.review.decisions.messages(id).await?.into_iter().filter(has_followed);
    let ids: Vec<_> = followed.filter_map(|message| message.mail).take(NAMED_IN_NOTICE).collect();
    Ok(Some(Notice {
        decision,
        is_repeat,
        near_copies: engine.search.listings.listed(&ids).await?,
    }))
}

pub(super) async fn show(
    State(console): Shared,
    Extension(frame): Extension<Frame>,
    Extension(fields): Extension<Fields>,
    Path(id): Path<DecisionId>,
) -> Page {
    let engine = console.engine();
    let decision = engine.review.decisions.decision(id).await?.ok_or_else(expired)?;
    let mut messages = engine.review.decisions.messages(id).await?;
    messages.retain(|message| message.involvement == Involvement::Chosen || has_followed(message));
    messages.sort_by_key(|message| message.involvement as u8);
    let start = fields.get("from").parse().unwrap_or(0).min(messages.len());
    let more = (start + ROWS < messages.len())
        .then(|| format!("/console/decision/{id}?from={}", start + ROWS));
    let messages: Vec<_> = messages.into_iter().skip(start).take(ROWS).collect();
    let ids: Vec<_> = messages.iter().filter_map(|message| message.mail).collect();
    let mut shown: HashMap<_, _> = engine
        .search
        .listings
        .listed(&ids)
        .await?
        .into_iter()
        .map(|listed| (listed.mail.id, listed))
        .collect();
    let row =
        |message: Decided| Row { listed: message.mail.and_then(|id| shown.remove(&id)), message };
    render(&DecisionPage { frame, decision, rows: messages.into_iter().map(row).collect(), more })
}
