//! Finds the target that a redirector carries in its own address.
//!
//! Any host can name one target and lead to another, so the redirector's domain has to be kept too.

use std::borrow::Cow;

use encodify::base64;
use mailweir_domain::host_of;
use percent_encoding::percent_decode_str;

use super::resolve::{Base, resolve, starts_with_host};

/// Only this much of a link is searched.
const MAX_LINK_BYTES: usize = 8 << 10;
/// Only this many places in it that look like a target's start are tried.
const MAX_TRIES: usize = 8;
/// A parameter with one of these names holds the target if any does, and may leave out its scheme.
const TARGET_NAMES: [&str; 20] = [
    "url",
    "u",
    "q",
    "to",
    "target",
    "dest",
    "destination",
    "link",
    "goto",
    "go",
    "out",
    "redirect",
    "redirect_url",
    "redirect_uri",
    "redirecturl",
    "redir",
    "adurl",
    "continue",
    "next",
    "r",
];
/// Caches of AMP pages put the target's host after one of these, and a `/s/` stands for `https`.
const AMP_PATHS: [&str; 5] = ["/amp/s/", "/amp/", "/c/s/", "/v/s/", "/i/s/"];

/// The link that this one carries in its host, path or query, if it carries one.
pub fn carried_target(link: &str) -> Option<String> {
    let (host, path) = host_of(link)?;
    let path = &path[..path.floor_char_boundary(MAX_LINK_BYTES)];
    let target = if let Some(name) = host.strip_suffix(".translate.goog") {
        // A hyphen stands for a dot, and two for a hyphen.
        let labels: Vec<_> = name.split("--").map(|part| part.replace('-', ".")).collect();
        format!("https://{}{path}", labels.join("-"))
    } else {
        after_amp(path).or_else(|| in_path_or_query(path))?
    };
    let target = resolve(&target, &Base::default());
    host_of(&target).is_some().then(|| target.into_owned())
}

fn after_amp(path: &str) -> Option<String> {
    let rest = AMP_PATHS.iter().find_map(|start| path.strip_prefix(start))?;
    let rest = unescaped(rest);
    starts_with_host(&rest).then(|| format!("https://{rest}"))
}

fn in_path_or_query(path: &str) -> Option<String> {
    let bytes = path.as_bytes();
    let starts = memchr::memchr3_iter(b'=', b'/', b'?', bytes).chain(memchr::memchr(b'#', bytes));
    let (mut first, mut tries) = (None, 0);
    for before in starts {
        let rest = &path[before + 1..];
        let is_named = bytes[before] == b'=' && names_a_target(&path[..before]);
        let encoding = match rest.as_bytes() {
            [b'h' | b'H', b't' | b'T', b't' | b'T', b'p' | b'P', ..]
            | [b'%', b'6' | b'4', b'8', ..] => Encoding::Percent,
            [b'a', b'H', b'R', b'0', b'c', ..] => Encoding::Base64(0),
            // Bing puts a version first.
            [b'a', b'1', b'a', b'H', b'R', b'0', ..] => Encoding::Base64(2),
            _ if is_named => Encoding::Percent,
            _ => continue,
        };
        match encoding.decode(rest, is_named) {
            Some(target) if is_named => return Some(target),
            target => first = first.or(target),
        }
        tries += 1;
        if tries == MAX_TRIES {
            break;
        }
    }
    first
}

fn names_a_target(before: &str) -> bool {
    let length = before
        .bytes()
        .rev()
        .take(13)
        .take_while(|&byte| byte.is_ascii_alphabetic() || byte == b'_')
        .count();
    let (before, name) = before.split_at(before.len() - length);
    before.ends_with(['?', '&', ';'])
        && TARGET_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known))
}

enum Encoding {
    /// Not at all, or with percent signs, once or twice.
    Percent,
    /// After this many other characters.
    Base64(usize),
}

impl Encoding {
    /// The target at the start of `rest`. Only a named one may lack its scheme.
    fn decode(self, rest: &str, is_named: bool) -> Option<String> {
        let value = &rest[..memchr::memchr(b'&', rest.as_bytes()).unwrap_or(rest.len())];
        let target = match self {
            Self::Base64(skipped) => from_base64(&unescaped(value)[skipped..])?,
            Self::Percent if has_scheme(value) => value.to_owned(),
            Self::Percent => {
                // An encoded target's own slashes are encoded too, so a plain one ends it.
                let end = value.find('/').filter(|&at| value[..at].contains('%'));
                let once = unescaped(&value[..end.unwrap_or(value.len())]);
                if has_scheme(&once) { once.into_owned() } else { unescaped(&once).into_owned() }
            }
        };
        let lacks_only_scheme = || {
            let bare = target.strip_prefix("//");
            starts_with_host(bare.unwrap_or(&target))
                && (bare.is_some() || target.starts_with("www.") || target.contains('/'))
        };
        (has_scheme(&target) || (is_named && lacks_only_scheme())).then_some(target)
    }
}

fn has_scheme(text: &str) -> bool {
    ["http:/", "https:/", "http:\\", "https:\\"].iter().any(|scheme| {
        text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    })
}

pub(super) fn unescaped(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

/// The printable text at the start of base64 in either alphabet.
pub(super) fn from_base64(symbols: &str) -> Option<String> {
    let mut bytes = Vec::new();
    base64::MIME.decode_prefix(symbols.replace('-', "+").replace('_', "/").as_bytes(), &mut bytes);
    bytes.truncate(bytes.iter().take_while(|byte| byte.is_ascii_graphic()).count());
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::carried_target;

    #[test]
    fn a_target_is_found_in_the_host_the_path_or_the_query() {
        for link in [
            "https://go.test/r?id=1&to=https%3A%2F%2Fa.test%2Fb&x=2",
            "https://go.test/r?https://a.test/b",
            "https://go.test/r#https://a.test/b",
            "https://go.test/r?p=https%253A%252F%252Fa.test%252Fb",
            "https://go.test/r?p=%68%74%74%70%73%3a%2f%2f%61.test%2fb",
            "https://go.test/r?p=HTTPS://a.test/b",
            "https://go.test/r?from=https://other.test&url=https://a.test/b",
            "https://go.test/r?url=//a.test/b",
            "https://go.test/L0/https:%2F%2Fa.test%2Fb/1/0100",
            "https://go.test/out/https:/a.test/b",
            "https://go.test/ck/a?u=a1aHR0cHM6Ly9hLnRlc3QvYg&n=1",
            "https://go.test/click/aHR0cHM6Ly9hLnRlc3QvYg==/77",
            "https://go.test/amp/s/a.test/b",
            "https://a-test.cdn.ampproject.org/c/s/a.test/b",
            "https://a-test.translate.goog/b",
        ] {
            assert_eq!(carried_target(link).as_deref(), Some("https://a.test/b"), "{link}");
        }
        assert_eq!(carried_target("https://go.test/r?u=a.test%2Fb").unwrap(), "http://a.test/b");
    }

    #[test]
    fn a_link_that_only_mentions_a_name_carries_nothing() {
        for path in [
            "http-guide?httpd=1",
            "search?q=a.test",
            "amp/story.html",
            "x?next=/inbox",
            "x?to=kim@a.test",
        ] {
            assert_eq!(carried_target(&format!("https://go.test/{path}")), None, "{path}");
        }
    }
}
