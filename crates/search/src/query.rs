//! The query language. A query that could be meant in two ways is refused with the cause.

use std::ops::Range;

use jiff::Span;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Id;
use super::words::stems;
use mailweir_entities::Kind;
use mailweir_model::Class;

/// A query with more words than this is refused.
const MAX_WORDS: usize = 64;
/// A query with more entity types than this is refused.
pub(super) const MAX_KINDS: usize = 4;
/// A query with more judged messages than this is refused.
const MAX_JUDGED: usize = 500;

const FIELDS: [&str; 13] = [
    "from", "to", "subject", "link", "file", "mailbox", "id", "is", "after", "before", "on",
    "like", "unlike",
];
/// What opens and closes a phrase.
pub const QUOTES: [char; 4] = ['"', '“', '”', '„'];

/// Why a query cannot be answered.
#[derive(Debug, PartialEq, Eq)]
pub struct BadQuery(pub String);

impl std::fmt::Display for BadQuery {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for BadQuery {}

fn bad<T>(cause: impl Into<String>) -> Result<T, BadQuery> {
    Err(BadQuery(cause.into()))
}

/// Where in a message words are looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Anywhere,
    From,
    To,
    Subject,
    Link,
    File,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Condition {
    /// These stems, one after another.
    Words(Part, Vec<String>),
    Mailbox(String),
    MessageId(String),
    Class(Class),
    Period(Range<i64>),
}

/// An entity of a kind, which has these stems among its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub kind: Kind,
    pub stems: Vec<String>,
}

/// What is asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// A message must meet one condition of each list.
    pub(super) required: Vec<Vec<Condition>>,
    /// A message must meet none of these.
    pub(super) excluded: Vec<Condition>,
    pub(super) slots: Vec<Slot>,
    /// Messages that were judged relevant.
    pub like: Vec<Id>,
    /// Messages that were judged not relevant.
    pub unlike: Vec<Id>,
}

/// One stretch of a query: `-name:"value"`, with all but the value optional.
struct Term<'a> {
    is_negated: bool,
    name: Option<&'a str>,
    value: &'a str,
    is_quoted: bool,
}

impl<'a> Term<'a> {
    /// Takes the next term from the start of `rest`.
    fn take(rest: &mut &'a str) -> Result<Self, BadQuery> {
        let unsigned = rest.strip_prefix('-').filter(|after| after.starts_with(|c| c > ' '));
        let (is_negated, mut text, mut name) = (unsigned.is_some(), unsigned.unwrap_or(rest), None);
        let is_name = |name: &str| {
            let letters = name.strip_prefix('#').unwrap_or(name);
            !letters.is_empty() && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
        };
        // `Re: hello` and `https://example.org` name no field, and `from: ana` does.
        if let Some((before, after)) = text.split_once(':').filter(|(name, _)| is_name(name))
            && !after.starts_with("//")
            && (after.starts_with(|c: char| !c.is_whitespace()) || is_field(before))
        {
            (name, text) = (Some(before), after.trim_start());
        }
        let quoted = text.strip_prefix(QUOTES);
        let value;
        (value, *rest) = match quoted.map(|inside| inside.split_once(QUOTES)) {
            Some(Some(halves)) => halves,
            Some(None) => return bad(format!("the quotation mark in {text} is not closed")),
            None => text.split_once(char::is_whitespace).unwrap_or((text, "")),
        };
        Ok(Self { is_negated, name, value, is_quoted: quoted.is_some() })
    }

    fn is(&self, operator: &str) -> bool {
        !self.is_negated && !self.is_quoted && self.name.is_none() && self.value == operator
    }

    /// The kind's name and the words of `#org` or `#org:acme`. `#4711` is a number.
    fn slot(&self) -> Option<(&'a str, &'a str)> {
        let (name, words) = self.name.map_or((self.value, ""), |name| (name, self.value));
        let name = name.strip_prefix('#').filter(|_| self.name.is_some() || !self.is_quoted)?;
        (!name.contains(|c: char| c.is_ascii_digit()))
            .then_some((name.trim_end_matches(','), words))
    }

    /// The condition for this term, or `None` if it is only punctuation.
    fn condition(&self, context: &Context<'_>) -> Result<Option<Condition>, BadQuery> {
        let (name, value) = (self.name.unwrap_or_default().to_ascii_lowercase(), self.value);
        let part = match name.as_str() {
            "" if value.contains("://") => Part::Link,
            "" => Part::Anywhere,
            "from" => Part::From,
            "to" => Part::To,
            "subject" => Part::Subject,
            "link" => Part::Link,
            "file" => Part::File,
            _ => return context.exact(&name, value).map(Some),
        };
        let is_cut = |c: char| c.is_alphanumeric();
        if !self.is_quoted && value.strip_suffix('*').is_some_and(|start| start.ends_with(is_cut)) {
            return bad(format!(
                "{value}: there are no wildcards; a word also finds its other English endings"
            ));
        }
        match stems(value) {
            stems if !stems.is_empty() => Ok(Some(Condition::Words(part, stems))),
            _ if name.is_empty() => Ok(None),
            _ => bad(format!("{name}: needs a word after it")),
        }
    }
}

fn is_field(name: &str) -> bool {
    FIELDS.iter().any(|field| field.eq_ignore_ascii_case(name))
}

struct Context<'a> {
    now: i64,
    mailbox_for: &'a dyn Fn(&str) -> String,
}

impl Context<'_> {
    /// A condition on a field whose value is not made of words.
    fn exact(&self, name: &str, value: &str) -> Result<Condition, BadQuery> {
        Ok(match name {
            _ if !is_field(name) => {
                return bad(format!(
                    "there is no field {name}; the fields are {}. To look for the text, quote it",
                    FIELDS.join(", ")
                ));
            }
            _ if value.is_empty() => return bad(format!("{name}: needs a value after it")),
            "mailbox" => Condition::Mailbox((self.mailbox_for)(value)),
            "id" => Condition::MessageId(value.to_owned()),
            "is" => Class::named(value)
                .map_or_else(|| bad(format!("is: takes spam or ham, not {value}")), Ok)
                .map(Condition::Class)?,
            _ => {
                let ago = humantime::parse_duration(value).ok().filter(|_| name != "on");
                let moment = ago.map(|ago| self.now.saturating_sub_unsigned(ago.as_secs()));
                let Some(period) = period(value).or(moment.map(|moment| moment..moment)) else {
                    return bad(format!(
                        "{name}:{value} is no date; write 2026-03-05, 2026-03 or 2026, or after:7d for the last seven days"
                    ));
                };
                Condition::Period(match name {
                    "after" => period.start..i64::MAX,
                    "before" => i64::MIN..period.start,
                    _ => period,
                })
            }
        })
    }
}

/// A year, month or day in UTC. The year comes first, since 03/05 is two different days.
fn period(text: &str) -> Option<Range<i64>> {
    let mut parts = text.split(['-', '/', '.']);
    let year = parts.next().filter(|year| year.len() == 4)?.parse().ok()?;
    let (month, day, span) = match parts.map(str::parse).collect::<Result<Vec<i8>, _>>().ok()?[..] {
        [] => (1, 1, Span::new().years(1)),
        [month] => (month, 1, Span::new().months(1)),
        [month, day] => (month, day, Span::new().days(1)),
        _ => return None,
    };
    let start = Date::new(year, month, day).ok()?;
    let seconds =
        |date: Date| Some(date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp().as_second());
    Some(seconds(start)?..seconds(start.checked_add(span).ok()?)?)
}

impl Query {
    /// Reads a query. `mailbox_for` gives the mailbox that a name or an address stands for.
    pub fn parse(
        text: &str,
        now: i64,
        mailbox_for: &dyn Fn(&str) -> String,
    ) -> Result<Self, BadQuery> {
        let (mut query, context) = (Self::default(), Context { now, mailbox_for });
        let mut rest = text.trim_start_matches('\u{feff}').trim();
        let (mut has_or, mut has_brackets, mut can_join) = (false, false, false);
        while !rest.is_empty() {
            let mut next = || Term::take(&mut rest).inspect(|_| rest = rest.trim_start());
            let mut term = next()?;
            let is_joined = term.is("OR");
            if is_joined || term.is("AND") {
                term = next()?;
            }
            if term.is("NOT") {
                term = Term { is_negated: true, ..next()? };
            }
            has_or |= is_joined;
            has_brackets |= !term.is_quoted && term.value.contains(['(', ')']);
            let is_special = query.add_special(&term)?;
            let condition = if is_special { None } else { term.condition(&context)? };
            let could_join =
                std::mem::replace(&mut can_join, condition.is_some() && !term.is_negated);
            match (condition, query.required.last_mut()) {
                (Some(condition), Some(others)) if is_joined && could_join && can_join => {
                    others.push(condition);
                }
                _ if is_joined => {
                    return bad("OR must stand between two words or fields that are not excluded");
                }
                (Some(condition), _) if term.is_negated => query.excluded.push(condition),
                (Some(condition), _) => query.required.push(vec![condition]),
                (None, _) => {}
            }
        }
        if has_or && has_brackets {
            return bad(
                "brackets do not group; OR joins the two terms beside it, as in: bill OR invoice overdue",
            );
        }
        query.check().map(|()| query)
    }

    /// Adds a term that is no condition, and returns whether it was one.
    fn add_special(&mut self, term: &Term<'_>) -> Result<bool, BadQuery> {
        if let Some((name, words)) = term.slot() {
            let Some(kind) = Kind::named(name) else {
                let kinds = Kind::ALL.map(Kind::name).join(", #");
                return bad(format!("there is no entity type #{name}; the types are #{kinds}"));
            };
            self.slots.push(Slot { kind, stems: stems(words) });
        } else {
            let judged = match term.name.map(str::to_ascii_lowercase).as_deref() {
                Some("like") => &mut self.like,
                Some("unlike") => &mut self.unlike,
                _ => return Ok(false),
            };
            for number in term.value.trim_end_matches(',').split(',') {
                let Ok(id) = number.parse() else {
                    return bad("like: and unlike: take the numbers of results, as in like:12,15");
                };
                judged.push(id);
            }
        }
        if term.is_negated {
            return bad("entity types, like: and unlike: cannot be excluded with - or NOT");
        }
        Ok(true)
    }

    fn check(&mut self) -> Result<(), BadQuery> {
        for judged in [&mut self.like, &mut self.unlike] {
            judged.sort_unstable();
            judged.dedup();
        }
        let length = |condition: &Condition| match condition {
            Condition::Words(_, stems) => stems.len(),
            _ => 1,
        };
        let conditions = self.required.iter().flatten().chain(&self.excluded).map(length);
        let words: usize = conditions.chain(self.slots.iter().map(|slot| slot.stems.len())).sum();
        if *self == Self::default() {
            bad("the query has no word to look for")
        } else if words > MAX_WORDS {
            bad(format!("a query may have {MAX_WORDS} words, and this has {words}"))
        } else if self.slots.len() > MAX_KINDS {
            bad(format!("a query may have {MAX_KINDS} entity types"))
        } else if self.like.len() + self.unlike.len() > MAX_JUDGED {
            bad(format!("a query may have {MAX_JUDGED} judged messages"))
        } else if let Some(id) = self.like.iter().find(|id| self.unlike.contains(id)) {
            bad(format!("message {id} is under both like: and unlike:"))
        } else {
            Ok(())
        }
    }

    /// The stems that are looked for in the text or the subject.
    pub(super) fn keywords(&self) -> Vec<&str> {
        let mut keywords = Vec::new();
        for condition in self.required.iter().flatten() {
            if let Condition::Words(Part::Anywhere | Part::Subject, stems) = condition {
                keywords.extend(stems.iter().map(String::as_str));
            }
        }
        keywords.sort_unstable();
        keywords.dedup();
        keywords
    }

    /// Whether a message of this class can match.
    pub fn allows(&self, class: Class) -> bool {
        let is_other = |one: &Condition| matches!(one, Condition::Class(other) if *other != class);
        !self.excluded.contains(&Condition::Class(class))
            && !self.required.iter().any(|choices| choices.iter().all(is_other))
    }

    /// The entity types that are asked for, in order.
    pub fn kinds(&self) -> Vec<Kind> {
        self.slots.iter().map(|slot| slot.kind).collect()
    }
}
