//! Turns an address as it was written into the one that a browser would open (the WHATWG URL standard).

use std::borrow::Cow;

use url::Url;

/// A longer host name loses its first labels, so that its domain is still there when the link is cut.
const MAX_HOST_BYTES: usize = 100;
/// The rest of a user name is dropped, for the same reason.
const MAX_USER_BYTES: usize = 32;
/// A longer `base` is used without its path, since each relative link would repeat that.
const MAX_BASE_BYTES: usize = 1 << 10;
/// A name with one of these endings is a file's, though some are also top-level domains.
const FILE_ENDINGS: [&str; 24] = [
    "htm", "html", "shtml", "xhtml", "php", "asp", "aspx", "jsp", "cfm", "cgi", "gif", "jpg",
    "jpeg", "png", "bmp", "svg", "webp", "css", "js", "pdf", "txt", "xml", "doc", "exe",
];

/// What relative addresses start from.
#[derive(Default)]
pub(crate) struct Base(Option<Url>);

impl Base {
    pub fn new(address: &str) -> Self {
        let base = Url::parse(&resolve(address, &Self(None))).ok().filter(Url::has_host);
        Self(base.and_then(|base| match base.as_str().len() > MAX_BASE_BYTES {
            true => base.join("/").ok(),
            false => Some(base),
        }))
    }
}

/// The absolute address. One that leads to no host, such as a `mailto:` one, stays as it is.
///
/// Mail has no address of its own to start from, so clients open `www.example.org/x` as if it had a scheme.
pub(crate) fn resolve<'a>(address: &'a str, base: &Base) -> Cow<'a, str> {
    let address = address.trim_matches(|c| c <= ' ');
    if is_plain(address) {
        address.into()
    } else {
        parse(address, base).map_or(address.into(), Cow::Owned)
    }
}

/// Whether parsing would change nothing that matters. That is true of nearly all links, and saves much time.
fn is_plain(address: &str) -> bool {
    let Some(rest) = address.strip_prefix("https://").or(address.strip_prefix("http://")) else {
        return false;
    };
    let length = rest
        .bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b".-".contains(byte))
        .count();
    let (host, path) = rest.split_at(length);
    matches!(path.as_bytes(), [] | [b'/' | b'?' | b'#', ..])
        && host.len() <= MAX_HOST_BYTES
        && host
            .rsplit('.')
            .next()
            .is_some_and(|last| last.starts_with(|c: char| c.is_ascii_alphabetic()))
        && memchr::memchr3(b'\n', b'\t', b'\r', path.as_bytes()).is_none()
}

fn parse(address: &str, base: &Base) -> Option<String> {
    let has_no_host =
        |scheme: &str| address.get(..scheme.len()).is_some_and(|s| s.eq_ignore_ascii_case(scheme));
    if ["data:", "cid:", "mailto:", "#"].into_iter().any(has_no_host) {
        return None;
    }
    let mut url = match Url::options().base_url(base.0.as_ref()).parse(address) {
        Ok(url) if url.has_host() => url,
        _ if address.starts_with(['/', '\\']) && address[1..].starts_with(['/', '\\']) => {
            Url::parse(&format!("https:{address}")).ok()?
        }
        _ if starts_with_host(address) => Url::parse(&format!("http://{address}")).ok()?,
        _ => return None,
    };
    if url.password().is_some() || url.username().len() > MAX_USER_BYTES {
        let user = url.username()[..url.username().len().min(MAX_USER_BYTES)].to_owned();
        url.set_password(None).ok()?;
        url.set_username(if user.is_empty() { "user" } else { &user }).ok()?;
    }
    if let Some(host) = url.domain().filter(|host| host.len() > MAX_HOST_BYTES) {
        let end = host[host.len() - MAX_HOST_BYTES..].split_once('.')?.1.to_owned();
        url.set_host(Some(&end)).ok()?;
    }
    Some(url.into())
}

/// Whether an address without a scheme starts with a host's name, and not with a file's or a folder's.
pub(super) fn starts_with_host(address: &str) -> bool {
    let authority = address.split(['/', '\\', '?', '#']).next().unwrap_or_default();
    let host = match authority.split_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => authority,
    };
    let Some((name, ending)) = host.rsplit_once('.') else { return false };
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == '-');
    name.split('.').all(is_label)
        && ending.len() > 1
        && (ending.chars().all(char::is_alphabetic) || ending.starts_with("xn--"))
        && !FILE_ENDINGS.iter().any(|file| ending.eq_ignore_ascii_case(file))
}

#[cfg(test)]
mod tests {
    use mailweir_domain::host_of;

    use super::*;

    #[test]
    fn an_address_that_is_taken_as_plain_has_the_host_that_parsing_gives() {
        let pieces =
            ["a", "B", "0", "0x7f", ".", ".", "-", "/", "?", "#", "\\", "@", ":", "%41", "\n", "é"];
        let (mut random, mut compared) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let address = (0..random.usize(1..8)).fold("https://".to_owned(), |address, _| {
                address + pieces[random.usize(..pieces.len())]
            });
            if is_plain(&address) {
                let parsed = parse(&address, &Base::default()).unwrap();
                assert_eq!(
                    host_of(&address).unwrap().0.to_lowercase(),
                    host_of(&parsed).unwrap().0
                );
                compared += 1;
            }
        }
        assert!(compared > 500);
    }
}
