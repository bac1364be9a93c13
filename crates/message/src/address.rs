//! Finds addresses and hosts in text that need not follow any grammar.

/// One mailbox of an address header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    /// The display name, or nothing.
    pub name: &'a str,
    /// `local@domain`, as written.
    pub address: &'a str,
}

impl<'a> Address<'a> {
    /// The part after the `@`.
    pub fn domain(&self) -> &'a str {
        self.address.rsplit_once('@').map_or("", |(_, domain)| domain)
    }
}

/// The addresses in a decoded header. An address in angle brackets outranks one in the name.
///
/// mailparse's own parser refuses a whole header for one flaw, and spam is full of them.
pub fn addresses(header: &str) -> impl Iterator<Item = Address<'_>> {
    let mut rest = header;
    std::iter::from_fn(move || {
        while !rest.is_empty() {
            let (entry, later) = rest.split_at(entry_length(rest.as_bytes()));
            rest = later;
            if let Some(address) = parse(entry) {
                return Some(address);
            }
        }
        None
    })
}

/// An entry ends at the first unquoted comma after an `@`, since decoded names hold bare commas.
fn entry_length(list: &[u8]) -> usize {
    let (mut quoted, mut has_address) = (false, false);
    let end = list.iter().position(|&byte| {
        quoted ^= byte == b'"';
        has_address |= byte == b'@' && !quoted;
        has_address && !quoted && (byte == b',' || byte == b';')
    });
    end.map_or(list.len(), |end| end + 1)
}

fn parse(entry: &str) -> Option<Address<'_>> {
    let is_around = |c: char| matches!(c, ' ' | '"' | '\'' | ',' | ';' | '(' | ')' | '<' | '>');
    if let Some((name, inside)) = entry.rsplit_once('<')
        && let Some(address) = inside.split('>').next().filter(|inside| inside.contains('@'))
    {
        return Some(Address { name: name.trim_matches(is_around), address: address.trim() });
    }
    let address = entry.split([' ', ':']).find(|word| word.contains('@'))?.trim_matches(is_around);
    let name = entry.split_once('(').map_or("", |(_, comment)| comment.trim_matches(is_around));
    Some(Address { name, address })
}

/// The host that a browser would contact for this link, and what follows it.
pub fn host_of(link: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = link.split_once("//")?;
    if !scheme.is_empty() && (!scheme.ends_with(':') || scheme.len() > 8) {
        return None;
    }
    let end = rest.bytes().position(|byte| matches!(byte, b'/' | b'\\' | b'?' | b'#'));
    let (authority, path) = rest.split_at(end.unwrap_or(rest.len()));
    let host = authority.rsplit('@').next()?.split(':').next()?.trim_end_matches('.');
    (!host.is_empty()).then_some((host, path))
}

/// The part of a lower-case host name that its owner registered, such as `example.co.uk`.
pub fn registered_domain(host: &str) -> &str {
    let numeric = host.as_bytes().last().is_some_and(u8::is_ascii_digit);
    if numeric { host } else { psl::domain_str(host).unwrap_or(host) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_address_of_an_untidy_list() {
        let list =
            r#"Doe, Jo <jo@a.test>, "boss@bank.test, CEO" <x@b.test>; bare@c.test (Bare), none"#;
        let found: Vec<_> = addresses(list).map(|a| (a.name, a.address)).collect();
        let expected = [
            ("Doe, Jo", "jo@a.test"),
            ("boss@bank.test, CEO", "x@b.test"),
            ("Bare", "bare@c.test"),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_link_leads_to_the_host_after_any_user_name() {
        assert_eq!(host_of("https://bank.test@evil.test:8/a?b"), Some(("evil.test", "/a?b")));
        assert_eq!(host_of(r"https://evil.test\@bank.test").unwrap().0, "evil.test");
        assert_eq!(host_of("mailto:a@b.test?body=http://c.test"), None);
    }
}
