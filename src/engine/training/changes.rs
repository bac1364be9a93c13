//! Works out what a batch of teachings changes in a mailbox's lessons. It touches neither the store nor the model.
//!
//! A report keeps its own label, so that it is relabelled, outranked and undone like any message. But the
//! model learns the messages that it reports, whose labels follow the report's.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::features::{Enclosures, ParsedMessage};
use crate::lessons::{Label, Source, Time};
use crate::message::Digest;
use crate::model::{Class, LessonId};
use crate::store::{MailboxName, Reported, ReportedChanges, StoredLesson};

/// A request to label a message in a mailbox, or to forget it.
#[derive(Clone, Debug)]
pub struct Teaching {
    /// Which message.
    pub digest: Digest,
    /// `None` withdraws its lesson.
    pub label: Option<Label>,
    /// The message. Without it, only a lesson that exists can change.
    pub parsed: Option<ParsedMessage>,
    /// When it came.
    pub arrived: Time,
}

impl Teaching {
    /// The messages whose lessons it is known to touch: its own, and those that it reports.
    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        let report = self.parsed.as_ref().and_then(ParsedMessage::report);
        let reported = report.into_iter().flat_map(|report| &report.messages);
        reported.map(|inner| inner.message.digest()).chain([self.digest])
    }
}

/// What became of a teaching. For a report, it is what became of the messages that it reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Learned {
    /// The message had no label.
    New,
    /// It had this label, or one that outranks it.
    Unchanged,
    /// It had another.
    Relabelled,
    /// Its lesson was withdrawn.
    Forgotten,
}

/// One message's lesson, as a batch of teachings leaves it.
pub struct Change<'a> {
    pub lesson: StoredLesson,
    pub parsed: Option<&'a ParsedMessage>,
    /// Its class before the batch.
    pub was: Option<Class>,
}

/// If someone teaches a message whose stored lesson is unreadable, this takes the label off that lesson.
/// The teaching then counts as new, and its message replaces the damaged one.
pub fn reopen_unreadable(
    stored: &mut [StoredLesson],
    teachings: &[Teaching],
    unreadable: &HashSet<LessonId>,
) {
    let is_on_purpose = |teaching: &&Teaching| {
        teaching.parsed.is_some() && teaching.label.is_some_and(|label| !label.is_weak())
    };
    for lesson in stored.iter_mut().filter(|lesson| unreadable.contains(&lesson.id)) {
        if teachings.iter().filter(is_on_purpose).any(|teaching| teaching.digest == lesson.digest) {
            lesson.label = None;
        }
    }
}

/// One mailbox's lessons, while teachings are applied to them in order.
pub struct Plan<'a> {
    mailbox: Option<&'a str>,
    /// If the mailbox takes reports, what they say of their messages.
    reports_as: Option<Class>,
    now: Time,
    stored: HashMap<Digest, StoredLesson>,
    changes: Vec<Change<'a>>,
    /// Where each changed lesson is in `changes`.
    positions: HashMap<Digest, usize>,
    reported_before: Vec<Reported>,
    reported: Vec<Reported>,
}

fn class_of(label: Option<Label>) -> Option<Class> {
    label.map(|label| label.class)
}

impl<'a> Plan<'a> {
    /// `stored` has the lessons that the teachings may touch, and `reported` all reports behind those.
    pub fn new(
        mailbox: Option<&'a str>,
        reports_as: Option<Class>,
        stored: Vec<StoredLesson>,
        reported: Vec<Reported>,
        now: Time,
    ) -> Self {
        Self {
            mailbox,
            reports_as,
            now,
            stored: stored.into_iter().map(|lesson| (lesson.digest, lesson)).collect(),
            changes: Vec::new(),
            positions: HashMap::new(),
            reported_before: reported.clone(),
            reported,
        }
    }

    /// Applies one teaching.
    pub fn teach(&mut self, teaching: &'a Teaching) -> Learned {
        let Teaching { digest, label, ref parsed, arrived } = *teaching;
        let had_class = class_of(self.label(digest)) == class_of(label);
        let outcome = self.apply(digest, label, parsed.as_ref(), arrived);
        if class_of(self.label(digest)) != class_of(label) {
            return outcome;
        }
        self.note_own_label(digest, label, outcome);
        let was_report = self.current(digest).is_some_and(|lesson| lesson.is_report);
        if was_report && !had_class {
            self.withdraw_report(digest);
        }
        // Whoever keeps or rescues a colleague's forward says nothing of what is attached to it.
        let report = parsed.as_ref().and_then(ParsedMessage::report);
        let report =
            report.filter(|_| class_of(label) == Some(Class::Spam) || self.reports_as.is_some());
        let is_report = label.is_some() && (report.is_some() || (was_report && had_class));
        if is_report != was_report {
            self.change(digest, parsed.as_ref(), arrived).is_report = is_report;
        }
        let Some(label) = label.filter(|_| is_report) else { return outcome };
        let mut outcomes = match report {
            Some(report) => self.teach_reported(digest, report, label, arrived),
            None if outcome == Learned::Unchanged => Vec::new(),
            None => {
                let rows: Vec<_> =
                    self.reported.iter().filter(|row| row.report == digest).copied().collect();
                rows.iter().map(|row| self.apply(row.message, Some(label), None, arrived)).collect()
            }
        };
        outcomes.extend((outcome == Learned::Relabelled).then_some(outcome));
        let news =
            [Learned::New, Learned::Relabelled].into_iter().find(|one| outcomes.contains(one));
        news.unwrap_or(Learned::Unchanged)
    }

    /// The lessons that have changed, and the changes to what stands behind them.
    pub fn finish(self) -> (Vec<Change<'a>>, ReportedChanges<'a>) {
        let only_in = |these: &[Reported], others: &[Reported]| {
            these.iter().filter(|row| !others.contains(row)).copied().collect()
        };
        let removed = only_in(&self.reported_before, &self.reported);
        let added = only_in(&self.reported, &self.reported_before);
        (self.changes, ReportedChanges { mailbox: self.mailbox, removed, added })
    }

    fn current(&self, digest: Digest) -> Option<&StoredLesson> {
        let changed = self.positions.get(&digest).map(|&position| &self.changes[position].lesson);
        changed.or(self.stored.get(&digest))
    }

    fn label(&self, digest: Digest) -> Option<Label> {
        self.current(digest)?.label
    }

    /// Gives a message a label, unless the one that it has outranks that.
    fn apply(
        &mut self,
        digest: Digest,
        label: Option<Label>,
        parsed: Option<&'a ParsedMessage>,
        arrived: Time,
    ) -> Learned {
        let now = self.now;
        let old =
            self.current(digest).and_then(|lesson| Some((lesson.label?, now - lesson.taught)));
        let outcome = match (label, old) {
            (Some(_), None) if parsed.is_some() => Learned::New,
            (Some(new), Some((old, age))) if new.replaces(old, age) => Learned::Relabelled,
            (None, Some(_)) => Learned::Forgotten,
            _ => return Learned::Unchanged,
        };
        let lesson = self.change(digest, parsed, arrived);
        (lesson.label, lesson.taught) = (label, now);
        outcome
    }

    /// A message's lesson, which counts as changed from now on.
    fn change(
        &mut self,
        digest: Digest,
        parsed: Option<&'a ParsedMessage>,
        arrived: Time,
    ) -> &mut StoredLesson {
        let position = *self.positions.entry(digest).or_insert_with(|| {
            let lesson = self.stored.get(&digest).cloned().unwrap_or_else(|| StoredLesson {
                id: 0,
                mailbox: self.mailbox.and_then(MailboxName::new),
                digest,
                revision: 0,
                label: None,
                arrived,
                taught: self.now,
                before: None,
                fingerprint: parsed.map_or(0, |parsed| parsed.message.fingerprint()),
                is_report: false,
            });
            self.changes.push(Change { was: class_of(lesson.taught_label()), lesson, parsed });
            self.changes.len() - 1
        });
        &mut self.changes[position].lesson
    }

    /// A message was taught by itself, and withdrawing a report of it must not undo that.
    fn note_own_label(&mut self, digest: Digest, label: Option<Label>, outcome: Learned) {
        if outcome != Learned::Unchanged
            || label.is_none_or(|label| label.source >= Source::Tidying)
        {
            return self.reported.retain(|row| row.message != digest);
        }
        for row in self.reported.iter_mut().filter(|row| row.message == digest) {
            row.own_label = row.own_label.or(label);
        }
    }

    fn teach_reported(
        &mut self,
        report: Digest,
        enclosures: &'a Enclosures,
        label: Label,
        arrived: Time,
    ) -> Vec<Learned> {
        if label.class != self.reports_as.unwrap_or(Class::Spam)
            || (label.class == Class::Spam && enclosures.denies_spam)
        {
            return Vec::new();
        }
        let teach = |inner: &'a ParsedMessage| {
            let message = inner.message.digest();
            let earlier = self.reported.iter().find(|row| row.message == message);
            let own_label = earlier.map_or(self.label(message), |row| row.own_label);
            let outcome = self.apply(message, Some(label), Some(inner), arrived);
            let row = Reported { report, message, own_label };
            if class_of(self.label(message)) == Some(label.class) && !self.reported.contains(&row) {
                self.reported.push(row);
            }
            outcome
        };
        enclosures.messages.iter().map(teach).collect()
    }

    /// Gives each message that only this report stood behind its own label back.
    fn withdraw_report(&mut self, report: Digest) {
        let rows: Vec<_> = self.reported.extract_if(.., |row| row.report == report).collect();
        for Reported { message, own_label, .. } in rows {
            if self.label(message) != own_label
                && self.reported.iter().all(|row| row.message != message)
            {
                let now = self.now;
                let lesson = self.change(message, None, now);
                (lesson.label, lesson.taught) = (own_label, now);
            }
        }
    }
}
