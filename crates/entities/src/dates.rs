//! Dates, in digits or with an English month. Impossible dates, such as 30 February, are skipped.

use regex::Captures;

use super::Kind;
use super::pattern::Pattern;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// `may` and `march` are verbs, so those two need a capital.
const MONTH: &str = r"
    (?<month> (?i-u: jan(?:uary)? | feb(?:ruary)? | apr(?:il)? | june? | july? | aug(?:ust)? | sep(?:t|tember)?
                   | oct(?:ober)? | nov(?:ember)? | dec(?:ember)? ) | M (?i-u: ay | ar(?:ch)? ) )";
const DAY: &str = r"(?<day> \d\d? ) (?i-u: st | nd | rd | th )?";
const YEAR: &str = r"(?<year> (?: 19 | 20 ) \d\d )";

pub(super) fn patterns() -> [Pattern; 7] {
    let sources = [
        format!(r"\b {MONTH} \.? ~ {DAY} (?: (?: ,~? | ~ ) {YEAR} )? \b"),
        format!(r"\b {DAY} \.? ~ (?: of~ )? {MONTH} (?: \.? ,? ~ {YEAR} )? \b"),
        format!(r"\b {MONTH} \.? ,? ~ (?: of~ )? {YEAR} \b"),
        format!(r"\b {DAY} - {MONTH} - (?<year> \d{{4}} | \d\d ) \b"),
        format!(r"\b (?<only> {YEAR} [-/.] (?<month> \d\d? ) [-/.] (?<day> \d\d? ) ) (?: \b | T )"),
        // With full stops the year must have four digits, or else it could be a version number.
        format!(r"\b (?<day> \d\d? ) \. (?<month> \d\d? ) \. {YEAR} \b"),
        r"\b (?<month> \d\d? ) [-/] (?<day> \d\d? ) [-/] (?<year> (?: 19 | 20 )? \d\d ) \b".into(),
    ];
    sources.map(|source| Pattern::new(Kind::Date, &source, normal_form))
}

fn normal_form(captures: &Captures<'_>) -> Option<String> {
    let number = |name: &str| captures.name(name)?.as_str().parse::<i16>().ok();
    let named = || {
        let start = captures["month"].get(..3)?;
        (1..).zip(MONTHS).find(|(_, month)| month.eq_ignore_ascii_case(start)).map(|(at, _)| at)
    };
    // As in POSIX, 69 is 1969 and 68 is 2068.
    let year = number("year").map(|year| match year {
        ..69 => 2000 + year,
        69..100 => 1900 + year,
        _ => year,
    });
    let (month, day) = match (number("month").or_else(named)?, number("day")) {
        (day @ 13.., Some(month)) => (month, Some(day)),
        as_written => as_written,
    };
    const LEAP_YEAR: i16 = 2000;
    jiff::civil::Date::new(year.unwrap_or(LEAP_YEAR), month as i8, day.unwrap_or(1) as i8).ok()?;
    let year = year.map_or("-".into(), |year| year.to_string());
    Some(format!("{year}-{month:02}{}", day.map(|day| format!("-{day:02}")).unwrap_or_default()))
}
