//! Finds the links in plain text that a mail client would make clickable.

use std::ops::Range;

use linkify::{LinkFinder, LinkKind};
use memchr::memchr2_iter;

use super::resolve::starts_with_host;

/// Where the links are: those with a scheme, those that start with `www.`, and host names with a path.
pub(crate) fn bare_links(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    // Only words with a slash or the end of a `www.` are looked at closely.
    let is_sign =
        |&at: &usize| bytes[at] == b'/' || matches!(bytes[..at], [.., b'w' | b'W', b'w' | b'W']);
    let signs = memchr2_iter(b'/', b'.', bytes).filter(is_sign);
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Url]);
    let (mut links, mut end) = (Vec::new(), 0);
    for sign in signs {
        if sign < end {
            continue;
        }
        let start = bytes[end..sign]
            .iter()
            .rposition(u8::is_ascii_whitespace)
            .map_or(end, |at| end + at + 1);
        end = memchr::memchr3(b' ', b'\n', b'\t', &bytes[sign..])
            .map_or(text.len(), |length| sign + length);
        let word = &text[start..end];
        let has_scheme = word.contains("://");
        for link in finder.url_must_have_scheme(has_scheme).links(word) {
            let is_address = word[..link.start()].ends_with('@');
            if has_scheme || (!is_address && is_meant_as_link(link.as_str())) {
                links.push(start + link.start()..start + link.end());
            }
        }
    }
    links
}

/// A bare `example.org` is more often a name, or a full stop without its space.
fn is_meant_as_link(word: &str) -> bool {
    let has_path = || {
        word.split_once('/').is_some_and(|(host, _)| {
            host.rsplit('.').next().is_some_and(|ending| !ending.starts_with(char::is_uppercase))
                || !host.contains(char::is_lowercase)
        })
    };
    starts_with_host(word)
        && (word.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("www.")) || has_path())
}

#[cfg(test)]
mod tests {
    use super::bare_links;

    fn found(text: &str) -> Vec<&str> {
        bare_links(text).into_iter().map(|link| &text[link]).collect()
    }

    #[test]
    fn links_are_found_with_and_without_a_scheme() {
        assert_eq!(
            found(
                "See <https://a.test/x>, (www.b.test), WWW.C.TEST/Y. Or d.test/z!\r\nhttp://e.test\r\n"
            ),
            ["https://a.test/x", "www.b.test", "WWW.C.TEST/Y", "d.test/z", "http://e.test"]
        );
    }

    #[test]
    fn paths_dates_and_addresses_are_no_links() {
        let text =
            "and/or 1.5/2 index.html/x /usr/lib/a.so kim@www.a.test done.Yes/no a.test 12/05/2026";
        assert_eq!(found(text), [""; 0]);
    }
}
