//! The counts in plain sentences and in a table. The terminal and the page both show these.

use std::fmt::{self, Display, Formatter};

use indicatif::HumanCount;

use super::counts::{Comparison, Counts, Judged, Results};
use super::{Scorecard, timestamp};
use crate::lessons::Time;
use crate::message::printable;
use crate::model::Class;

/// The headings of [`Scorecard::rows`]. The last three are there only beside another filter.
const HEADINGS: [&str; 8] = [
    "Messages",
    "Caught",
    "Wrongly junked",
    "Missed",
    "Unconfirmed",
    "Disagreed",
    "Users for mailweir",
    "Users for the other",
];

/// `1 message`, `1,200 messages`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

fn minute(time: Time) -> String {
    timestamp(time).strftime("%Y-%m-%d %H:%M").to_string()
}

impl Results {
    fn sentence(&self, subject: &str) -> String {
        format!(
            "{subject} caught {}, wrongly junked {}, and missed {}.",
            counted(self.caught, "spam message"),
            counted(self.wrongly_junked, "wanted message"),
            counted(self.missed, "spam message")
        )
    }
}

impl Judged {
    fn sentence(&self, filter: &str) -> Option<String> {
        let parts = [
            (self.spam, "that users marked as spam"),
            (self.left_in_junk, "that users left in Junk"),
            (self.wanted, "that users wanted"),
            (self.undecided, "that nobody has judged"),
        ];
        let parts = parts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> =
            parts.map(|(count, words)| format!("{} {words}", HumanCount(*count))).collect();
        let all = counted(self.total(), "message");
        (!parts.is_empty())
            .then(|| format!("Only {filter} called {all} spam: {}.", parts.join(", ")))
    }
}

impl Comparison {
    /// Where the two disagreed, and with whom the users sided.
    pub(super) fn disagreement_sentences(&self) -> Vec<String> {
        let all = counted(self.messages, "message");
        let mut sentences = vec![match self.disagreements() {
            0 => return vec![format!("The two agreed on {all}, and disagreed on none.")],
            count => format!("The two disagreed on {} of {all}.", HumanCount(count)),
        }];
        sentences.extend(self.only_mailweir.sentence("mailweir"));
        sentences.extend(self.only_other.sentence("the other filter"));
        sentences.push(match self.sides() {
            [0, 0] => "No user has taken a side yet.".into(),
            [ours, theirs] => format!(
                "Users sided with mailweir on {}, and with the other filter on {}.",
                counted(ours, "message"),
                HumanCount(theirs)
            ),
        });
        sentences
    }
}

impl Scorecard {
    /// Which mail is counted.
    pub(super) fn introduction(&self) -> Vec<String> {
        let Some(first) = self.first else {
            return vec![format!(
                "mailweir has no verdicts since {} UTC.",
                minute(self.period.since)
            )];
        };
        let mut sentences = vec![format!(
            "From {} to {} UTC, mailweir scored {}.",
            minute(first),
            minute(self.period.until),
            counted(self.total.messages, "message")
        )];
        match self.in_dry_run {
            0 => {}
            count if count == self.total.messages => sentences
                .push("This was a dry run, so the counts say what it would have done.".into()),
            count => sentences.push(format!(
                "For {} of them it was in a dry run, so those counts say what it would have done.",
                HumanCount(count)
            )),
        }
        sentences
    }

    /// How each filter did.
    pub(super) fn result_sentences(&self) -> Vec<String> {
        let Counts { messages, results, comparison } = self.total;
        let mut sentences = vec![results.sentence("mailweir")];
        if results.unconfirmed > 0 {
            sentences.push(format!(
                "It also called {} spam that no user has junked or kept.",
                counted(results.unconfirmed, "message")
            ));
        }
        if let Some(comparison) = comparison {
            if comparison.messages < messages {
                let known = counted(comparison.messages, "message");
                let subject =
                    format!("The other filter's verdict is known for {known}. There, mailweir");
                sentences.push(comparison.mailweir.sentence(&subject));
            }
            sentences.push(comparison.other.sentence("The other filter"));
        }
        sentences
    }

    pub(super) fn headings(&self) -> &'static [&'static str] {
        &HEADINGS[..HEADINGS.len() - if self.total.comparison.is_some() { 0 } else { 3 }]
    }

    /// Each domain with its counts, those with most mail first. There are none if no domain is known.
    pub(super) fn rows(&self) -> Vec<(String, Vec<String>)> {
        if self.domains.keys().all(String::is_empty) {
            return Vec::new();
        }
        let mut domains = Vec::from_iter(&self.domains);
        domains.sort_by_key(|(name, counts)| (name.is_empty(), std::cmp::Reverse(counts.messages)));
        let row = |(name, counts): (&String, &Counts)| {
            let Results { caught, wrongly_junked, missed, unconfirmed } = counts.results;
            let comparison = counts.comparison.unwrap_or_default();
            let own = [counts.messages, caught, wrongly_junked, missed, unconfirmed];
            let cells =
                own.into_iter().chain([comparison.disagreements()]).chain(comparison.sides());
            let cells =
                cells.take(self.headings().len()).map(|count| HumanCount(count).to_string());
            let name =
                if name.is_empty() { "(several or unknown)".into() } else { printable(name) };
            (name, cells.collect())
        };
        domains.into_iter().map(row).collect()
    }

    fn write_table(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let rows = self.rows();
        let Some(width) = rows.iter().map(|(name, _)| name.chars().count().max(6)).max() else {
            return Ok(());
        };
        let head = ("Domain".into(), self.headings().iter().map(ToString::to_string).collect());
        writeln!(out)?;
        for (name, cells) in [head].into_iter().chain(rows) {
            write!(out, "{name:<width$}")?;
            for (cell, heading) in cells.iter().zip(HEADINGS) {
                write!(out, "  {cell:>0$}", heading.len().max(7))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn write_disagreements(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if !self.disagreements.is_empty() {
            writeln!(out, "\nThe newest disagreements, with their pages in the console:")?;
            writeln!(out, "Arrived           mailweir  Other  Users  Page and mailbox")?;
        }
        for one in &self.disagreements {
            let [ours, other, users] =
                [Some(one.opinions.ours), one.opinions.other, one.opinions.users]
                    .map(|class| class.map_or("-", Class::name));
            let mailbox = printable(one.mailbox.as_deref().unwrap_or("-"));
            let (time, id) = (minute(one.arrived), one.id);
            writeln!(
                out,
                "{time}  {ours:<8}  {other:<5}  {users:<5}  /console/message/{id}  {mailbox}"
            )?;
        }
        Ok(())
    }
}

/// The text for a terminal.
impl Display for Scorecard {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.introduction().join("\n"))?;
        if self.first.is_some() {
            writeln!(out, "\n{}", self.result_sentences().join("\n"))?;
        }
        if let Some(comparison) = self.total.comparison {
            writeln!(out, "\n{}", comparison.disagreement_sentences().join("\n"))?;
        }
        self.write_table(out)?;
        self.write_disagreements(out)?;
        self.notes().iter().try_for_each(|note| writeln!(out, "\n{note}"))
    }
}
