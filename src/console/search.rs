//! Search, with relevance feedback. All that the admin has judged is in the page's link.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};

use super::page::{Fields, Frame, Page, render};
use super::pages::ROWS;
use super::show;
use super::state::Shared;
use crate::engine::{Listed, Results};
use crate::search::BadQuery;
use crate::store::{MailId, Spared};

/// While the index is being built, a search waits this long, and then answers from what there is.
const INDEX_WAIT: Duration = Duration::from_secs(5);
/// No later page is served.
const MAX_PAGE: usize = 200;

/// A list of messages under a heading.
struct Section<'a> {
    heading: String,
    messages: Vec<&'a Listed>,
}

#[derive(Template)]
#[template(path = "search.htm")]
struct SearchPage<'a> {
    frame: Frame,
    query: &'a str,
    error: &'a str,
    results: Option<&'a Results>,
    /// Each message is in one of them at most.
    sections: Vec<Section<'a>>,
    /// The messages that junking a campaign leaves alone.
    spared: HashMap<MailId, Spared>,
    /// The link to the next page.
    more: Option<String>,
    /// The link to the same judgements without the query.
    everywhere: String,
}

impl SearchPage<'_> {
    /// Whether a message was judged relevant, if it was judged.
    fn judgement(&self, listed: &Listed) -> Option<bool> {
        let [relevant, others] = &self.results?.judged;
        if has(relevant, listed) { Some(true) } else { has(others, listed).then_some(false) }
    }

    fn campaign(&self, results: &Results) -> String {
        let ticked = || {
            let relevant = results.judged[0].iter().chain(&results.relevant);
            relevant.filter(|listed| !self.spared.contains_key(&listed.mail.id))
        };
        let is_cut = results.relevant.len() == crate::search::CANDIDATES;
        let more = if is_cut {
            " There may be more: junk these, and search again with is:ham."
        } else {
            ""
        };
        format!("Ticked as relevant: {}.{more}", show::spread(ticked()))
    }

    /// Whether it is proposed as one of the campaign.
    fn is_ticked(&self, listed: &Listed) -> bool {
        !self.spared.contains_key(&listed.mail.id)
            && self.results.is_some_and(|results| {
                has(&results.judged[0], listed) || has(&results.relevant, listed)
            })
    }

    /// The numbers of the page's messages that it ticks, or of those that it does not.
    fn numbers(&self, ticked: bool) -> String {
        let all = self.sections.iter().flat_map(|section| &section.messages);
        let some = all.filter(|listed| self.is_ticked(listed) == ticked);
        show::numbers(&Vec::from_iter(some.map(|listed| listed.mail.id)))
    }
}

fn has(messages: &[Listed], listed: &Listed) -> bool {
    messages.iter().any(|other| other.mail.id == listed.mail.id)
}

/// The query, with a term for each field such as `12=like`.
fn with_judgements(fields: &Fields) -> String {
    let mut query = fields.get("q").to_owned();
    for judgement in ["like", "unlike"] {
        for id in fields.judged(judgement) {
            let _ = write!(query, " {judgement}:{id}");
        }
    }
    query
}

fn sections(results: &Results) -> Vec<Section<'_>> {
    let Results { total, messages, judged: [like, unlike], relevant, to_judge, .. } = results;
    let mut lists = vec![
        ("Judge these next".to_owned(), to_judge.iter().collect::<Vec<_>>()),
        ("Judged".to_owned(), like.iter().chain(unlike).collect()),
        ("Look relevant".to_owned(), relevant.iter().collect()),
    ];
    let rest =
        if like.is_empty() { show::count(total, "message") } else { "Less alike".to_owned() };
    lists.push((rest, messages.iter().collect()));
    let mut seen = std::collections::HashSet::new();
    let section = |(heading, mut messages): (String, Vec<_>)| {
        messages.retain(|listed: &&Listed| seen.insert(listed.mail.id));
        (!messages.is_empty()).then_some(Section { heading, messages })
    };
    lists.into_iter().filter_map(section).collect()
}

pub(super) async fn show(
    State(console): Shared,
    Extension(frame): Extension<Frame>,
    Extension(fields): Extension<Fields>,
) -> Page {
    let (query, text) = (fields.get("q"), with_judgements(&fields));
    let everywhere = fields.link("/console/search", "q");
    let mut page = SearchPage {
        frame,
        query,
        error: "",
        results: None,
        sections: Vec::new(),
        spared: HashMap::new(),
        more: None,
        everywhere,
    };
    if text.trim().is_empty() {
        return render(&page);
    }
    let number = fields.number("page").unwrap_or(1).clamp(1, MAX_PAGE as i64) as usize;
    let results = match console
        .admin()
        .search(&text, (number - 1) * ROWS..number * ROWS, Some(INDEX_WAIT))
        .await
    {
        Ok(results) => results,
        Err(cause) => {
            let BadQuery(error) = &cause.downcast()?;
            return Ok(
                (StatusCode::BAD_REQUEST, render(&SearchPage { error, ..page })?).into_response()
            );
        }
    };
    page.more = (number * ROWS < results.total && number < MAX_PAGE)
        .then(|| format!("{}page={}", fields.link("/console/search", "page"), number + 1));
    let sections = sections(&results);
    let shown = sections.iter().flat_map(|section| &section.messages).map(|listed| &listed.mail);
    let relevant: Vec<_> = results.judged[0].iter().map(|listed| listed.mail.id).collect();
    let spared = console.engine().review.decisions.spared(shown.collect(), &relevant).await?;
    render(&SearchPage { results: Some(&results), sections, spared, ..page })
}

/// Leads to the page for a form's query and judgements. They share a form with the ticks, so that junking
/// knows of a "Not" that was never ranked by, and that form's token must not get into a link.
pub(super) async fn rank(Extension(Fields(mut fields)): Extension<Fields>) -> Redirect {
    fields.retain(|(name, _)| name == "q" || name.parse::<MailId>().is_ok());
    Redirect::to(Fields(fields).link("/console/search", "page").trim_end_matches(['?', '&']))
}
