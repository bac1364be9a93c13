//! Finds the host in a link, and the registered domain in a host.
//!
//! The Public Suffix List is compiled into every crate that calls `psl`, which takes long. So only this one does.

/// The host that a browser would contact for this link, and what follows it.
pub fn host_of(link: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = link.split_at(link.bytes().take(9).position(|byte| byte == b'/')?);
    let rest = rest.strip_prefix("//").filter(|_| scheme.is_empty() || scheme.ends_with(':'))?;
    let (mut start, mut port, mut end) = (0, None, rest.len());
    for (at, byte) in rest.bytes().enumerate() {
        match byte {
            b'@' => (start, port) = (at + 1, None),
            b':' => port = port.or(Some(at)),
            b'/' | b'\\' | b'?' | b'#' => {
                end = at;
                break;
            }
            _ => {}
        }
    }
    let (host, path) = (rest[start..port.unwrap_or(end)].trim_end_matches('.'), &rest[end..]);
    (!host.is_empty()).then_some((host, path))
}

/// The part of a lower-case host name that its owner registered, such as `example.co.uk`.
pub fn registered_domain(host: &str) -> &str {
    let numeric = host.as_bytes().last().is_some_and(u8::is_ascii_digit);
    if numeric { host } else { psl::domain_str(host).unwrap_or(host) }
}

/// The ending of a lower-case host name under which anyone can register, such as `co.uk`, if it has one.
pub fn public_suffix(host: &str) -> Option<&str> {
    let suffix = psl::suffix(host.as_bytes()).filter(psl::Suffix::is_known)?;
    host.get(host.len() - suffix.as_bytes().len()..)
}

/// The registered domain of a lower-case host name, if it has a public suffix and is more than that.
pub fn known_domain(host: &str) -> Option<&str> {
    public_suffix(host).and_then(|_| psl::domain_str(host))
}

/// The registered domain of a lower-case address or host.
pub fn domain_of(address: &str) -> &str {
    registered_domain(&address[memchr::memrchr(b'@', address.as_bytes()).map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_leads_to_the_host_after_any_user_name() {
        assert_eq!(host_of("https://bank.test@evil.test:8/a?b"), Some(("evil.test", "/a?b")));
        assert_eq!(host_of(r"https://evil.test\@bank.test").unwrap().0, "evil.test");
        assert_eq!(host_of("mailto:a@b.test?body=http://c.test"), None);
    }
}
