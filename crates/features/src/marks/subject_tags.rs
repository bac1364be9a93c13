//! Finds tags such as `***SPAM***` and `[EXTERNAL]` in a subject.
//!
//! A tag may hold only the words below and numbers, so a sender cannot hide a message in one.

use std::borrow::Cow;
use std::ops::Range;

/// A longer stretch is no tag.
const MAX_TAG_BYTES: usize = 60;

/// A tag has one of these,
#[rustfmt::skip]
const VERDICTS: &[&str] = &[
    "spam", "junk", "bulk", "uce", "phish", "phishing", "virus", "malware", "suspicious", "fraud", "spoofed", "graymail",
    "greymail", "unchecked", "unverified", "blacklisted", "blocklisted", "quarantine", "quarantined", "external",
    "ext", "extern", "externe", "externo", "esterno", "spamverdacht", "werbung", "pourriel", "indésirable", "спам",
    "垃圾邮件", "迷惑メール", "外部",
];
/// and may have these.
#[rustfmt::skip]
const QUALIFIERS: &[&str] = &[
    "possible", "possibly", "probable", "probably", "likely", "suspected", "suspect", "potential", "maybe", "may", "be",
    "definite", "definitely", "high", "med", "medium", "low", "score", "level", "points", "req", "detected", "alert",
    "warning", "caution", "mail", "email", "e", "message", "sender", "verdacht", "möglicher", "posible", "возможно",
];

fn is_tag(inside: &str) -> bool {
    let inside = inside.to_lowercase();
    let mut words = inside.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.clone().any(|word| VERDICTS.contains(&word))
        && words.all(|word| VERDICTS.contains(&word) || QUALIFIERS.contains(&word))
}

/// The length of the tag that `text` starts with. `SPAM:` counts only at the start of the subject.
fn tag_length(text: &str, is_first: bool) -> Option<usize> {
    let text = &text[..text.floor_char_boundary(MAX_TAG_BYTES)];
    let close = match text.chars().next()? {
        '[' => ']',
        '{' => '}',
        '(' => ')',
        '<' => '>',
        '【' => '】',
        mark @ ('*' | '#' | '!' | '+' | '=' | '~') => mark,
        first if is_first && first.is_uppercase() => ':',
        _ => return None,
    };
    let start = text.find(char::is_alphanumeric)?;
    let end = start + text[start..].find(close)?;
    let is_shouted = close != ':' || !text[..end].contains(char::is_lowercase);
    (is_shouted && is_tag(&text[start..end]))
        .then(|| text.len() - text[end..].trim_start_matches(close).len())
}

/// The length of the score, such as ` (7.3/5.0)`, that `text` starts with.
fn score_length(text: &str) -> usize {
    let Some(rest) = text.trim_start().strip_prefix(['(', '[']) else { return 0 };
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || " ./-".contains(c));
    rest.strip_prefix([')', ']']).map_or(0, |rest| text.len() - rest.len())
}

/// Where the tags are. Replies carry them on, so they may stand anywhere.
pub(crate) fn find(subject: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let mut starts = subject[at..].char_indices().map(|(offset, _)| at + offset);
        let (start, length) =
            starts.find_map(|start| Some((start, tag_length(&subject[start..], start == 0)?)))?;
        at = start + length + score_length(&subject[start + length..]);
        Some(start..at)
    })
}

/// The subject as it was sent.
pub(crate) fn removed(subject: &str) -> Cow<'_, str> {
    let (mut kept, mut from) = (String::new(), 0);
    for tag in find(subject) {
        kept.push_str(&subject[from..tag.start]);
        from = subject.len() - subject[tag.end..].trim_start_matches([' ', ':']).len();
    }
    if from == 0 { subject.into() } else { (kept + &subject[from..]).trim().to_owned().into() }
}

#[cfg(test)]
mod tests {
    use super::removed;

    #[test]
    fn tags_are_removed_in_any_usual_form() {
        for tagged in [
            "***SPAM*** Re: Lunch",
            "*****SPAM***** (7.3/5.0) Re: Lunch",
            "*** Possible Spam *** Re: Lunch",
            "[SPAM 12.1][EXTERNAL] Re: Lunch",
            "{Spam?} Re: Lunch",
            "SPAM-LOW: Re: Lunch",
            "Re: [EXT]: Lunch",
            "Re: Lunch [Спам]",
        ] {
            assert_eq!(removed(tagged), "Re: Lunch");
        }
    }

    #[test]
    fn the_senders_own_words_stay() {
        for subject in
            ["[spam-list] Rules", "[SPAM cheap pills]", "Spam: a history", "(no spam)", "***"]
        {
            assert_eq!(removed(subject), subject);
        }
    }
}
