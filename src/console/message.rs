//! One message, with the words and facts behind its score.

use std::collections::HashSet;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use axum::http::StatusCode;

use super::page::{Failure, Frame, Page, render};
use super::show;
use super::state::Shared;
use crate::engine::Case;
use crate::entities::{self, Kind};
use crate::lessons::Role;
use crate::message::{Message, Pairs};
use crate::model::{Class, Reason};
use crate::search::{Highlighter, Piece};
use crate::store::MailId;

/// This many reasons are listed for each class.
const REASONS: usize = 10;
/// The words among this many reasons are marked in the text.
const MARKED: usize = 25;
/// Weaker reasons are neither listed nor marked.
const LEAST_POINTS: f64 = 0.015;
/// No more entities are listed.
const MAX_ENTITIES: usize = 40;

#[derive(Template)]
#[template(path = "message.htm")]
struct MessagePage<'a> {
    frame: Frame,
    case: &'a Case,
    /// The class that each marked word speaks for.
    classes: Vec<Class>,
    lines: Vec<Vec<Piece>>,
    reasons: [(Class, Vec<&'a Reason>); 2],
    /// The points of the strongest reason, whose bar is full.
    strongest: f64,
    entities: Vec<(Kind, String)>,
}

impl MessagePage<'_> {
    /// The width of a reason's bar, in percent.
    fn width(&self, reason: &Reason) -> f64 {
        (reason.points.abs() / self.strongest * 100.0).round()
    }

    fn places(&self) -> String {
        let name = |role: &Role| match role {
            Role::Inbox => "the Inbox",
            Role::Kept => "a kept folder",
            Role::Junk => "Junk",
            Role::Sent => "Sent",
            Role::Trash => "Trash",
        };
        self.case.places.iter().map(name).collect::<Vec<_>>().join(" and ")
    }

    /// Its links and files, by their heading.
    fn lists(&self) -> Vec<(&str, &Pairs)> {
        let Message { links, attachments, images, .. } = &self.case.parsed.message;
        let lists = [("Links", links), ("Attachments", attachments), ("Linked pictures", images)];
        lists.into_iter().filter(|(_, pairs)| !pairs.is_empty()).collect()
    }

    /// The text that a mail client does not show, by its heading.
    fn asides(&self) -> Vec<(&str, &str)> {
        let message = &self.case.parsed.message;
        let asides = [
            ("Hidden text", message.hidden.as_str()),
            ("Plain-text version", &message.alternative),
            ("Calendar", &message.calendar),
        ];
        let files =
            message.contents.files.iter().map(|file| ("Text in an attachment", &*file.text));
        asides.into_iter().chain(files).filter(|(_, text)| !text.is_empty()).collect()
    }
}

pub(super) async fn show(
    State(console): Shared,
    Extension(frame): Extension<Frame>,
    Path(id): Path<MailId>,
) -> Page {
    let Some(case) = &console.engine().review.verdicts.case(id).await? else {
        let cause =
            "There is no such message. It may have expired, or its owner may have deleted it.";
        return Err(Failure(StatusCode::NOT_FOUND, cause.into()));
    };
    tokio::task::block_in_place(|| render(&page(frame, case)))
}

fn page(frame: Frame, case: &Case) -> MessagePage<'_> {
    let (text, explanation) = (&case.parsed.message.text, &case.explanation);
    let toward = |most| {
        [Class::Spam, Class::Ham].map(|class| {
            let reasons = explanation.toward(class, most).into_iter();
            (
                class,
                reasons.filter(|reason| reason.points.abs() >= LEAST_POINTS).collect::<Vec<_>>(),
            )
        })
    };
    let (mut classes, mut words) = (Vec::new(), Vec::new());
    for (class, reasons) in toward(MARKED) {
        words.extend(reasons.iter().filter(|one| one.place == "text").map(|one| one.text.as_str()));
        classes.resize(words.len(), class);
    }
    let (words, mut seen) = (Highlighter::of_words(words.into_iter()), HashSet::new());
    let entities = entities::find(text).into_iter().filter(|entity| entity.kind != Kind::Link);
    let entities = entities.filter(|entity| seen.insert(entity.normal.clone())).take(MAX_ENTITIES);
    MessagePage {
        frame,
        case,
        classes,
        lines: text.lines().map(|line| words.mark(line)).collect(),
        reasons: toward(REASONS),
        strongest: explanation.reasons.iter().map(|reason| reason.points.abs()).fold(0.0, f64::max),
        entities: entities
            .map(|entity| (entity.kind, text[entity.range].replace('\n', " ")))
            .collect(),
    }
}
