//! Splits text into sentences of words, as the tagger's training data is split.

use std::ops::Range;

/// A longer sentence is cut here, which bounds the tagger's memory.
const MAX_WORDS: usize = 200;
/// A line of this many bytes was probably wrapped, and its sentence goes on.
const WRAPPED: Range<usize> = 56..82;

const ABBREVIATIONS: [&str; 20] = [
    "mr", "mrs", "ms", "dr", "prof", "rev", "sen", "rep", "gov", "gen", "jr", "sr", "st", "mt",
    "ft", "inc", "corp", "co", "ltd", "vs",
];

/// Lower case, with one space between words and no full stop or comma at their ends.
pub(super) fn normalised(text: &str) -> String {
    let words = text.split_whitespace().map(|word| word.trim_matches(['.', ',']));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Calls `each` with the words of every sentence, as ranges of bytes.
pub(super) fn sentences(text: &str, mut each: impl FnMut(&[Range<usize>])) {
    let (mut words, mut line_start) = (Vec::new(), 0);
    let mut close = |words: &mut Vec<Range<usize>>| {
        words.chunks(MAX_WORDS).for_each(&mut each);
        words.clear();
    };
    for line in text.split_inclusive('\n') {
        // The marks of quoted mail are no part of a sentence.
        let said = line.trim_start_matches(['>', ' ']);
        let mut at = line_start + line.len() - said.len();
        for piece in said.split_inclusive(char::is_whitespace) {
            let (end, before) = (at + piece.trim_end().len(), words.len());
            while at < end {
                let length = word_length(&text[at..end]);
                words.push(at..at + length);
                at += length;
            }
            at += piece.len() - piece.trim_end().len();
            let mut added = words[before..].iter().rev().map(|word| &text[word.clone()]);
            let last = added.find(|word| !word.starts_with(['"', ')', '”']));
            if last.is_some_and(|word| word.starts_with(['.', '!', '?', '|', '•'])) {
                close(&mut words);
            }
        }
        line_start += line.len();
        if !WRAPPED.contains(&line.trim_end().len()) {
            close(&mut words);
        }
    }
    close(&mut words);
}

/// The bytes of the first word of `piece`, which is not empty and holds no white space.
fn word_length(piece: &str) -> usize {
    let first = piece.chars().next().unwrap_or_default();
    if let Some(length) = clitic(piece) {
        return length;
    }
    if !first.is_alphanumeric() {
        return piece.len() - piece.trim_start_matches(first).len();
    }
    let (mut end, mut last) = (0, first);
    let mut rest = piece.chars();
    while let Some(c) = rest.next() {
        let next = || rest.clone().next().unwrap_or_default();
        let goes_on = match c {
            'n' | 'N' => clitic(&piece[end..]).is_none(),
            _ if c.is_alphanumeric() => true,
            ':' if rest.as_str().starts_with("//") => {
                return piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '/').len();
            }
            '.' | '&' | '@' | '_' => next().is_alphanumeric(),
            ',' | ':' | '/' | '-' => last.is_ascii_digit() && next().is_ascii_digit(),
            '\'' | '’' => next().is_alphabetic() && clitic(&piece[end..]).is_none(),
            // Combining accents.
            _ => matches!(c, '\u{300}'..='\u{36f}'),
        };
        if !goes_on {
            break;
        }
        (end, last) = (end + c.len_utf8(), c);
    }
    end + usize::from(piece[end..].starts_with('.') && is_abbreviation(&piece[..end]))
}

/// The bytes of the `'s`, `n't` or the like with which `piece` starts.
fn clitic(piece: &str) -> Option<usize> {
    let after = piece.strip_prefix(['n', 'N']).unwrap_or(piece).strip_prefix(['\'', '’'])?;
    let endings: &[&str] =
        if piece.starts_with(['n', 'N']) { &["t"] } else { &["s", "m", "d", "ll", "re", "ve"] };
    let letters =
        after.chars().take(3).take_while(|c| c.is_alphanumeric()).map(char::len_utf8).sum();
    let is_known = endings.iter().any(|ending| ending.eq_ignore_ascii_case(&after[..letters]));
    is_known.then_some(piece.len() - after.len() + letters)
}

fn is_abbreviation(word: &str) -> bool {
    match word.as_bytes() {
        [initial] => initial.is_ascii_uppercase() && *initial != b'I',
        [.., b'.', last] => last.is_ascii_alphabetic(),
        _ => ABBREVIATIONS.iter().any(|known| known.eq_ignore_ascii_case(word)),
    }
}

#[cfg(test)]
mod tests {
    fn split(text: &str) -> Vec<String> {
        let mut all = Vec::new();
        super::sentences(text, |words| {
            all.push(words.iter().map(|word| &text[word.clone()]).collect::<Vec<_>>().join(" "));
        });
        all
    }

    #[test]
    fn punctuation_and_clitics_are_words_but_abbreviations_keep_their_stop() {
        assert_eq!(
            split("Dr. O'Neil’s U.S. firm (AT&T) didn't pay $1,200.50... See http://a.test/b-c."),
            [
                "Dr. O'Neil ’s U.S. firm ( AT&T ) did n't pay $ 1,200.50 ...",
                "See http://a.test/b-c ."
            ]
        );
    }

    #[test]
    fn a_sentence_runs_on_over_a_wrapped_line_but_not_a_short_one() {
        let wrapped =
            "> We are glad to say that the meeting will be held in New\r\n> York\nAna\nRuiz";
        let sentence = "We are glad to say that the meeting will be held in New York";
        assert_eq!(split(wrapped), [sentence, "Ana", "Ruiz"]);
    }
}
