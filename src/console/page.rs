//! What every page has: the fields that it was sent, its frame, and a way to fail.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use super::show::in_url;
use crate::engine::Listed;
use crate::model::Class;
use crate::store::{Decision, MailId};

pub(super) const HOME: &str = "/console";

/// The fields of a form or of a query string, in order.
#[derive(Clone, Default)]
pub(super) struct Fields(pub Vec<(String, String)>);

impl Fields {
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |field| field.0 == name).map(|field| field.1.as_str())
    }

    /// The first field with this name, or an empty string.
    pub fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.get(name).parse().ok()
    }

    pub fn class(&self) -> Option<Class> {
        Class::named(self.get("class"))
    }

    /// The messages that have this judgement, in fields such as `12=like`.
    pub fn judged(&self, judgement: &str) -> Vec<MailId> {
        let given = self.0.iter().filter(|(_, value)| value == judgement);
        given.filter_map(|(name, _)| name.parse().ok()).collect()
    }

    /// Where to go afterwards, which is always within the console.
    pub fn back(&self) -> &str {
        let back = self.get("back");
        let is_ours = back.starts_with(HOME) && back.bytes().all(|byte| byte.is_ascii_graphic());
        if is_ours { back } else { HOME }
    }

    /// A link to a path with these fields, except one. It ends in `?` or `&`, so that another can follow.
    pub fn link(&self, path: &str, without: &str) -> String {
        let kept =
            self.0.iter().filter(|(name, _)| ![without, "done", "again"].contains(&name.as_str()));
        kept.fold(format!("{path}?"), |link, (name, value)| {
            format!("{link}{}={}&", in_url(name), in_url(value))
        })
    }
}

/// What every page needs for a user who is signed in.
#[derive(Clone)]
pub(super) struct Frame {
    /// The token against cross-site requests, which each form must carry.
    pub token: String,
    /// The page's own link, to come back to.
    pub here: String,
    /// Differs for each page that is served, so that a form that is sent twice is known.
    pub serial: u64,
    /// What has just been done.
    pub done: Option<Notice>,
}

/// Tells of a decision that has just been made or undone.
#[derive(Clone)]
pub(super) struct Notice {
    pub decision: Decision,
    /// The request had been carried out before, so it changed nothing.
    pub is_repeat: bool,
    /// The first of the near-copies that followed it.
    pub near_copies: Vec<Listed>,
}

/// An error, shown in place of a page.
pub(super) struct Failure(pub StatusCode, pub String);

impl From<anyhow::Error> for Failure {
    fn from(cause: anyhow::Error) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, format!("{cause:#}"))
    }
}

#[derive(Template)]
#[template(path = "failure.htm")]
struct FailurePage<'a> {
    title: &'a str,
    cause: &'a str,
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let page =
            FailurePage { title: self.0.canonical_reason().unwrap_or_default(), cause: &self.1 };
        (self.0, Html(page.render().unwrap_or_default())).into_response()
    }
}

pub(super) type Page = Result<Response, Failure>;

pub(super) fn render(page: &impl Template) -> Page {
    Ok(Html(page.render().map_err(anyhow::Error::from)?).into_response())
}
