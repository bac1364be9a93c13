//! How the filter did in some period, also beside another one. `mailweir report` prints this.
//!
//! Nothing here reads a store or a clock. `docs/report.md` defines the counts for admins.

mod counts;
mod page;
mod words;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use self::counts::Counts;
use crate::lessons::{DAY, Time};
use crate::model::Class;
use crate::store::{Disagreement, Outcomes};

/// What was asked for, and the settings that limit the answer.
#[derive(Clone, Copy)]
pub struct Period {
    pub since: Time,
    pub until: Time,
    /// For how long verdicts are kept.
    pub verdict_days: u16,
    /// Whether another filter's score counts in ours.
    pub has_earlier_filter: bool,
}

/// The counts of a period.
pub struct Scorecard {
    period: Period,
    /// When the oldest counted message came.
    first: Option<Time>,
    /// How many messages were scored in a dry run.
    in_dry_run: u64,
    total: Counts,
    /// Mail without one domain is under the empty text.
    domains: BTreeMap<String, Counts>,
    disagreements: Vec<Disagreement>,
}

fn timestamp(time: Time) -> jiff::Timestamp {
    jiff::Timestamp::from_second(time).unwrap_or_default()
}

impl Scorecard {
    pub fn new(period: Period, Outcomes { groups, mut disagreements }: Outcomes) -> Self {
        // Where nothing else ever calls mail spam, there is no other filter.
        let has_other = groups.iter().any(|group| group.opinions.other == Some(Class::Spam));
        disagreements.retain(|_| has_other);
        let mut card = Self {
            period,
            first: groups.iter().map(|group| group.first).min(),
            in_dry_run: 0,
            total: Counts::default(),
            domains: BTreeMap::new(),
            disagreements,
        };
        for mut group in groups {
            group.opinions.other.take_if(|_| !has_other);
            card.in_dry_run += if group.opinions.is_dry_run { group.messages } else { 0 };
            card.total.add(group.opinions, group.messages);
            card.domains.entry(group.domain).or_default().add(group.opinions, group.messages);
        }
        card
    }

    /// What a reader must know to judge the counts.
    fn notes(&self) -> Vec<String> {
        let Period { since, until, verdict_days, has_earlier_filter } = self.period;
        let mut notes = Vec::new();
        if until - since > Time::from(verdict_days) * DAY {
            notes.push(format!(
                "Verdicts are kept for {}, so older mail is not counted. To keep them longer, raise `verdict_days` under [store].",
                words::counted(verdict_days.into(), "day")
            ));
        }
        if has_earlier_filter && self.total.comparison.is_some() {
            notes.push(
                "mailweir counts the other filter's score in its own, so the two are not independent. \
                 For a fair trial, remove `earlier_filter` under [trust]."
                    .into(),
            );
        }
        notes
    }

    pub fn json(&self) -> Value {
        let date = |time| timestamp(time).to_string();
        let domains = self.domains.iter().map(|(domain, counts)| {
            let mut entry = json!(counts);
            entry["domain"] = json!(Some(domain).filter(|domain| !domain.is_empty()));
            entry
        });
        let disagreements = self.disagreements.iter().map(|one| {
            json!({
                "id": one.id,
                "arrived": date(one.arrived),
                "mailbox": one.mailbox,
                "mailweir": one.opinions.ours.name(),
                "other": one.opinions.other.map(Class::name),
                "users": one.opinions.users.map(Class::name),
            })
        });
        json!({
            "since": date(self.period.since),
            "until": date(self.period.until),
            "first": self.first.map(date),
            "in_dry_run": self.in_dry_run,
            "total": self.total,
            "domains": Value::from_iter(domains),
            "disagreements": Value::from_iter(disagreements),
            "notes": self.notes(),
        })
    }
}
