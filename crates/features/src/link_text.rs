//! Reads the domain that a link's text names, as its reader would.

use std::borrow::Cow;

use mailweir_message::{carried_target, known_domain, registered_domain};
use unicode_normalization::UnicodeNormalization;

use super::fold::is_invisible;

/// Whether a link's text names a domain that is not that of the host at which the link ends.
pub(super) fn names_other_than(text: &str, host: &str) -> bool {
    if text.is_ascii() && !text.contains('.') {
        return false;
    }
    // Text that shows a redirector's address is honest about all of its way.
    let shown = std::iter::successors(carried_target(text), |link| carried_target(link)).last();
    let text = as_read(shown.as_deref().unwrap_or(text));
    named_host(&text).is_some_and(|named| {
        let named = idna::domain_to_ascii(&named).unwrap_or(named);
        registered_domain(&named) != registered_domain(&host.to_ascii_lowercase())
    })
}

/// Text without invisible characters, with wide and styled letters made plain, and look-alike dots made dots.
fn as_read(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let dot = |c| {
        if matches!(c, '\u{660}' | '\u{6f0}' | '\u{701}' | '\u{702}' | '\u{a4f8}' | '\u{a60e}') {
            '.'
        } else {
            c
        }
    };
    text.nfkc().filter(|&c| !is_invisible(c)).map(dot).collect()
}

/// The first host name in a text, in lower case. One that only looks like a Latin name gives that name.
fn named_host(text: &str) -> Option<String> {
    // A Han character next to a host's name is not part of it.
    let is_part = |c: char| matches!(c, '.' | '-') || (c.is_alphanumeric() && c < '\u{2e80}');
    let word = text
        .split(|c| !is_part(c))
        .map(|word| word.trim_matches('.'))
        .find(|word| word.contains('.'))?;
    let host = word
        .chars()
        .map(latin_look_alike)
        .collect::<Option<String>>()
        .unwrap_or_else(|| word.to_lowercase());
    let is_written_as_link = host.starts_with("www.") || text.contains(&format!("://{word}"));
    (is_written_as_link || known_domain(&host).is_some()).then_some(host)
}

/// The ASCII character, in lower case, that this one is or cannot be told from (Unicode's standard 39).
fn latin_look_alike(c: char) -> Option<char> {
    if c.is_ascii() {
        return Some(c.to_ascii_lowercase());
    }
    let mut buffer = [0; 4];
    let mut skeleton = unicode_security::skeleton(c.encode_utf8(&mut buffer));
    skeleton
        .next()
        .filter(|like| like.is_ascii() && skeleton.next().is_none())
        .map(|like| like.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::names_other_than;

    #[test]
    fn a_domain_is_read_through_any_disguise() {
        for text in [
            "https://www.example.org/a",
            "Sign in at EXAMPLE.ORG now",
            "https://www.\u{435}\u{445}\u{430}m\u{440}l\u{435}.\u{43e}rg/a",
            "\u{435}xample.\u{43e}rg",
            "\u{ff45}xample\u{ff0e}org",
            "exam\u{200b}ple\u{2024}o\u{ad}rg",
            "\u{1d41e}xample.org",
        ] {
            assert!(names_other_than(text, "bad.test"), "{text}");
            assert!(!names_other_than(text, "login.Example.org"), "{text}");
        }
        assert!(names_other_than("https://bank.test/a", "bad.test"));
    }

    #[test]
    fn a_look_alike_domain_is_not_the_one_that_it_imitates() {
        assert!(names_other_than("\u{435}xample.org", "xn--xample-2of.org"));
    }

    #[test]
    fn honest_text_names_no_other_domain() {
        for (text, host) in [
            ("m\u{fc}nchen.de", "www.xn--mnchen-3ya.de"),
            ("Read report.docx", "files.test"),
            ("Version 1.2", "files.test"),
            ("https://go.test/r?url=https%3A%2F%2Fa.test%2F", "a.test"),
        ] {
            assert!(!names_other_than(text, host), "{text}");
        }
    }
}
