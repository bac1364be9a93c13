//! Runs the built-in tagger over a text, and makes entities of the names that it finds.

use std::ops::Range;

use super::{Entity, Kind, Name, Tagger, words};

/// Anything longer is a run of capitals or an identifier, and no name.
const MAX_NAME_BYTES: usize = 100;

/// Words at the end of a company's name that say only what kind of company it is.
const LEGAL_FORMS: [&str; 9] =
    ["inc", "corp", "corporation", "ltd", "llc", "llp", "plc", "gmbh", "pty"];
/// More of them, which are also other words and so make no company by themselves.
const WEAK_FORMS: [&str; 6] = ["incorporated", "limited", "co", "lp", "ag", "&"];
/// A company is looked for among this many words before its legal form.
const MAX_COMPANY_WORDS: usize = 4;

/// The names, in order.
pub(super) fn find(text: &str) -> Vec<Entity> {
    let mut entities = Vec::new();
    words::sentences(text, |ranges| {
        let words: Vec<_> = ranges.iter().map(|word| &text[word.clone()]).collect();
        let mut names = Tagger::built_in().names(words.iter().copied());
        (1..words.len()).for_each(|at| mark_company(&words[..=at], &mut names));
        entities
            .extend(names.into_iter().filter_map(|(kind, name)| entity(text, kind, &ranges[name])));
    });
    entities
}

fn is_among(forms: &[&str], word: &str) -> bool {
    let letters =
        || word.bytes().filter(|&byte| byte != b'.').map(|byte| byte.to_ascii_lowercase());
    forms.iter().any(|form| form.bytes().eq(letters()))
}

/// If the last word is a legal form, makes it and the capitalised words before it one organisation.
/// Invoices are full of such names, and the tagger's training text has few.
fn mark_company(words: &[&str], names: &mut Vec<Name>) {
    let has_capital = |word: &&&str| word.starts_with(char::is_uppercase);
    let Some((_, before)) =
        words.split_last().filter(|(last, _)| has_capital(last) && is_among(&LEGAL_FORMS, last))
    else {
        return;
    };
    let before = before.strip_suffix(&[","]).unwrap_or(before);
    let run = before.iter().rev().take(MAX_COMPANY_WORDS).take_while(has_capital).count();
    let (mut start, mut end) = (before.len() - run, words.len());
    // Any word has a capital at the start of a sentence.
    start += usize::from(
        start == 0
            && (run > 1 || words[0].len() < 4)
            && Tagger::built_in().is_common_word(words[0]),
    );
    if start < before.len() {
        let first = names.partition_point(|(_, name)| name.end <= start);
        let after = names.partition_point(|(_, name)| name.start < end);
        for (_, name) in names.drain(first..after) {
            (start, end) = (start.min(name.start), end.max(name.end));
        }
        names.insert(first, (Kind::Organisation, start..end));
    }
}

fn entity(text: &str, kind: Kind, words: &[Range<usize>]) -> Option<Entity> {
    let is_word = |word: &&Range<usize>| text[word.start..].starts_with(char::is_alphanumeric);
    let range = words.iter().find(is_word)?.start..words.iter().rfind(is_word)?.end;
    let written = &text[range.clone()];
    // The tagger knows nothing of scripts without capitals.
    let has_case = written.contains(|c: char| c.is_uppercase() || c.is_lowercase());
    (has_case && (2..=MAX_NAME_BYTES).contains(&written.len())).then(|| Entity {
        kind,
        range,
        normal: normal(kind, written),
    })
}

fn normal(kind: Kind, written: &str) -> String {
    // A wrapped name in quoted mail holds the next line's marks.
    let whole = words::normalised(&written.replace('>', " ").replace('’', "'"));
    let mut name = whole.strip_prefix("the ").unwrap_or(&whole);
    while let Some((rest, last)) = name.rsplit_once(' ')
        && kind == Kind::Organisation
        && (is_among(&LEGAL_FORMS, last) || is_among(&WEAK_FORMS, last))
    {
        name = rest;
    }
    name.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_legal_form_makes_a_company_of_the_capitals_before_it() {
        let text = "Send it to Zorbex Tools Pty Ltd.\nAsk Quill, Inc. first. An LLC pays no tax, nor a small Ltd.";
        let found = find(text).into_iter().filter(|entity| entity.kind == Kind::Organisation);
        assert_eq!(
            found.map(|entity| entity.normal).collect::<Vec<_>>(),
            ["zorbex tools", "quill"]
        );
    }

    #[test]
    fn spellings_of_one_company_share_a_form() {
        for written in ["Acme", "ACME Corp.", "The Acme & Co., Ltd", "Acme,\n> L.L.C."] {
            assert_eq!(normal(Kind::Organisation, written), "acme");
        }
        assert_eq!(normal(Kind::Place, "Cook Co."), "cook co");
    }
}
