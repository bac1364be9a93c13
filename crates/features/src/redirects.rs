//! Follows a link that carries its target, as redirectors and link scanners do. Nothing is fetched.

use std::borrow::Cow;

use mailweir_message::host_of;
use memchr::memmem;
use percent_encoding::percent_decode_str;

/// The link that this one carries in its path or query, if it carries one.
pub(crate) fn target(link: &str) -> Option<Cow<'_, str>> {
    let (_, path) = host_of(link)?;
    memmem::find_iter(path.as_bytes(), b"http").find_map(|start| {
        let rest = &path[start..];
        let after_scheme = rest["http".len()..].trim_start_matches('s');
        let carried = if after_scheme.starts_with("://") {
            Cow::Borrowed(rest.split('&').next()?)
        } else if after_scheme.starts_with(['%', ':']) {
            percent_decode_str(rest.split(['&', '/']).next()?).decode_utf8_lossy()
        } else {
            return None;
        };
        host_of(&carried).is_some().then_some(carried)
    })
}

/// A text with the target in place of each link that carries one percent-encoded.
pub(crate) fn followed(text: &str) -> Cow<'_, str> {
    let is_slashes =
        |at: usize| text[at..].starts_with("%2F%2F") || text[at..].starts_with("%2f%2f");
    if !memchr::memchr_iter(b'%', text.as_bytes()).any(is_slashes) {
        return text.into();
    }
    let mut followed = String::with_capacity(text.len());
    for piece in text.split_inclusive([' ', '\n', '>', '"']) {
        let (before, rest) = piece.split_at(piece.find("http").unwrap_or(0));
        let link = rest.trim_end_matches([' ', '\n', '>', '"']);
        followed.extend([before, &target(link).unwrap_or(link.into()), &rest[link.len()..]]);
    }
    followed.into()
}

#[cfg(test)]
mod tests {
    use super::target;

    #[test]
    fn a_target_is_found_in_the_query_or_the_path() {
        for link in [
            "https://go.test/r?id=1&to=https%3A%2F%2Fa.test%2Fb&x=2",
            "https://go.test/r?https://a.test/b",
            "https://go.test/L0/https:%2F%2Fa.test%2Fb/1/0100",
        ] {
            assert_eq!(target(link).as_deref(), Some("https://a.test/b"), "{link}");
        }
        assert_eq!(target("https://a.test/http-guide?httpd=1"), None);
    }
}
