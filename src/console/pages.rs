//! The overview, recent verdicts, the review queue and the models.

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};

use super::page::{Failure, Fields, Frame, Page, render};
use super::show;
use super::state::Shared;
use crate::engine::{Listed, Retrained, Status, now};
use crate::lessons::Time;
use crate::message::printable;
use crate::store::{Decision, ModelEntry, Selection};

/// A page lists this many messages.
pub(super) const ROWS: usize = 50;
const HOUR: Time = 3600;

/// One hour of the chart, with heights in percent.
struct Bar {
    start: Time,
    counts: [u64; 2],
    heights: [u64; 2],
}

#[derive(Template)]
#[template(path = "overview.htm")]
struct Overview {
    frame: Frame,
    status: Status,
    bars: Vec<Bar>,
    totals: [u64; 2],
    unkept: u64,
    decisions: Vec<Decision>,
    latest: Vec<Listed>,
}

pub(super) async fn overview(State(console): Shared, Extension(frame): Extension<Frame>) -> Page {
    let (engine, start) = (console.engine(), (now() / HOUR - 23) * HOUR);
    let latest = engine.review.verdicts.recent(&Selection::default(), 6).await?;
    let hours = engine.review.verdicts.verdicts_over_time(start, HOUR, 24).await?;
    let most = hours.iter().map(|[ham, spam]| ham + spam).fold(1, u64::max);
    let bar = |(&counts, hour): (&[u64; 2], Time)| Bar {
        start: start + hour * HOUR,
        counts,
        heights: counts.map(|count| (count * 98).div_ceil(most)),
    };
    render(&Overview {
        frame,
        status: console.admin().status().await,
        bars: hours.iter().zip(0..).map(bar).collect(),
        totals: [0, 1].map(|class| hours.iter().map(|counts| counts[class]).sum()),
        unkept: engine.node.metrics.unkept_verdicts.get(),
        decisions: engine.review.decisions.latest(20).await?,
        latest,
    })
}

#[derive(Template)]
#[template(path = "verdicts.htm")]
struct Verdicts {
    frame: Frame,
    fields: Fields,
    verdicts: Vec<Listed>,
    /// The link to the next page.
    older: Option<String>,
}

pub(super) async fn verdicts(
    State(console): Shared,
    Extension(frame): Extension<Frame>,
    Extension(fields): Extension<Fields>,
) -> Page {
    let mailbox = console.engine().directory.mailbox_for(&printable(fields.get("mailbox")));
    let selection = Selection { mailbox, class: fields.class(), before: fields.number("before") };
    let mut verdicts = console.engine().review.verdicts.recent(&selection, ROWS + 1).await?;
    let older = verdicts.get(ROWS).map(|next| {
        format!("{}before={}", fields.link("/console/verdicts", "before"), next.mail.id + 1)
    });
    verdicts.truncate(ROWS);
    render(&Verdicts { frame, fields, verdicts, older })
}

#[derive(Template)]
#[template(path = "review.htm")]
struct Review {
    frame: Frame,
    queue: Vec<Listed>,
}

pub(super) async fn review(State(console): Shared, Extension(frame): Extension<Frame>) -> Page {
    let mut queue = console.engine().review.verdicts.queue().await?;
    queue.truncate(ROWS);
    render(&Review { frame, queue })
}

#[derive(Template)]
#[template(path = "models.htm")]
struct Models {
    frame: Frame,
    status: Status,
    models: Vec<ModelEntry>,
    /// The last retrain's model was worse.
    was_worse: bool,
}

pub(super) async fn models(
    State(console): Shared,
    Extension(frame): Extension<Frame>,
    Extension(fields): Extension<Fields>,
) -> Page {
    let (status, models) = (console.admin().status().await, console.admin().models().await?);
    render(&Models { frame, status, models, was_worse: fields.all("worse").next().is_some() })
}

/// Rolls back to a `version`, or else retrains, after ending a rollback if asked to `release`.
pub(super) async fn change_model(
    State(console): Shared,
    Extension(fields): Extension<Fields>,
) -> Page {
    let (admin, mut next) = (console.admin(), "/console/models");
    match (fields.number("version"), fields.get("do")) {
        (Some(version), _) => admin.roll_back(version).await?,
        (None, action @ ("release" | "retrain")) => {
            if action == "release" {
                admin.release().await?;
            }
            if matches!(admin.train().await?, Retrained::Worse(_)) {
                next = "/console/models?worse";
            }
        }
        _ => return Err(Failure(StatusCode::BAD_REQUEST, "The form names no model.".into())),
    }
    Ok(Redirect::to(next).into_response())
}
