//! Picks a domain's SPF record, and holds it to the grammar of RFC 7208, 12.
//!
//! mail-auth forgives faults that the RFC makes a `permerror`: it takes the first of two records, and reads
//! `/33` as `/32`. The rules that it leaves out are here, so that we agree with other receivers.

use mail_auth::dns::TxtRecordParser;
use mail_auth::spf::SpfRecord;
use mail_auth::{DnsError, Error};

/// The SPF record among a name's TXT records.
pub(super) fn parse(texts: &[Vec<u8>]) -> mail_auth::Result<SpfRecord> {
    let is_spf = |text: &&Vec<u8>| {
        text.split(|&byte| byte == b' ').next().is_some_and(|it| it.eq_ignore_ascii_case(b"v=spf1"))
    };
    let mut records = texts.iter().filter(is_spf);
    match (records.next(), records.next()) {
        (None, _) => Err(Error::Dns(DnsError::InvalidRecordType)),
        (Some(record), None) if is_record(record) => SpfRecord::parse(record),
        _ => Err(Error::Parse),
    }
}

fn is_record(record: &[u8]) -> bool {
    let text = String::from_utf8_lossy(record).to_ascii_lowercase();
    record.iter().all(|byte| matches!(byte, b' '..=b'~'))
        && text.split_ascii_whitespace().skip(1).all(is_term)
}

fn is_term(term: &str) -> bool {
    let (name, rest) = term.split_at(term.find(['=', ':', '/']).unwrap_or(term.len()));
    if let Some(value) = rest.strip_prefix('=') {
        return name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && (!matches!(name, "redirect" | "exp") || is_domain(value));
    }
    let is_target = |rest: &str| rest.is_empty() || rest.strip_prefix(':').is_some_and(is_domain);
    match name.trim_start_matches(['+', '-', '~', '?']) {
        "a" | "mx" => without_length(rest, "//", 128)
            .and_then(|rest| without_length(rest, "/", 32))
            .is_some_and(is_target),
        "ip4" => without_length(rest, "/", 32).is_some(),
        "ip6" => without_length(rest, "/", 128).is_some(),
        _ => is_target(rest),
    }
}

/// The text before a prefix length, or all if it ends in none. `None` if that length is not allowed.
fn without_length<'a>(text: &'a str, mark: &str, most: u8) -> Option<&'a str> {
    match text.rsplit_once(mark) {
        Some((rest, digits)) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            let length: u8 = digits.parse().ok()?;
            (length <= most && length.to_string() == digits).then_some(rest)
        }
        _ => Some(text),
    }
}

/// Whether it ends in a macro, or in a label that a top-level domain could have.
fn is_domain(text: &str) -> bool {
    let is_top_label = |label: &str| {
        label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && !label.bytes().all(|byte| byte.is_ascii_digit())
            && label.trim_matches('-') == label
    };
    let name = text.strip_suffix('.').unwrap_or(text);
    ["}", "%%", "%_", "%-"].iter().any(|end| name.ends_with(end))
        || name.rsplit_once('.').is_some_and(|(_, label)| is_top_label(label))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(texts: &[&str]) -> mail_auth::Result<SpfRecord> {
        parse(&Vec::from_iter(texts.iter().map(|text| text.as_bytes().to_vec())))
    }

    #[test]
    fn a_domain_has_one_record_or_none() {
        assert!(parsed(&["other", "V=SPF1 -all", "v=spf10"]).is_ok());
        assert_eq!(parsed(&["other"]), Err(Error::Dns(DnsError::InvalidRecordType)));
        assert_eq!(parsed(&["v=spf1 -all", "v=spf1 mx -all"]), Err(Error::Parse));
    }

    #[test]
    fn a_term_outside_the_grammar_spoils_the_record() {
        let good =
            "v=spf1 a  -mx/0//128 a:h.example./24 ip6:::1/64 exists:%{i}.%{d} ptr ra=x ~all ";
        assert!(parsed(&[good]).is_ok());
        for term in
            "a/40 mx/8/48 ip4:192.0.2.0/024 ip6:::/200 include:word a:192.0.2.1 2x=y exp=no a\tmx"
                .split(' ')
        {
            assert_eq!(parsed(&[&format!("v=spf1 {term} -all")]), Err(Error::Parse), "{term}");
        }
    }
}
