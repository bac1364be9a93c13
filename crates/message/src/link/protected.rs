//! Restores links that a mail gateway has rewritten to lead through its own scanner.
//!
//! Only the services' own hosts count. Any other host could name a harmless target and lead elsewhere.

use mailweir_domain::host_of;

use super::carried::{self, from_base64};

/// A link that has passed through more gateways than this stays as the last of them left it.
const MAX_LAYERS: usize = 4;

/// Where a service keeps the original link.
#[derive(Clone, Copy)]
enum Format {
    /// Percent-encoded, in the query parameter with this name.
    Parameter(&'static str),
    /// In base64, in the query parameter with this name.
    Base64(&'static str),
    /// Only its domain is given, in the query parameter with this name.
    Domain(&'static str),
    /// Percent-encoded, as the last part of the path.
    LastSegment,
    /// In the path between runs of underscores, or in the older `u` parameter.
    UrlDefense,
}

/// Each service's domain. Its subdomains count too.
const SERVICES: [(&str, Format); 14] = [
    ("safelinks.protection.outlook.com", Format::Parameter("url")),
    ("safelinks.protection.office365.us", Format::Parameter("url")),
    ("linkprotect.cudasvc.com", Format::Parameter("a")),
    ("trendmicro.com", Format::Parameter("url")),
    ("clicktime.symantec.com", Format::Parameter("u")),
    ("protect2.fireeye.com", Format::Parameter("u")),
    ("protection.sophos.com", Format::Base64("u")),
    ("mimecast.com", Format::Domain("domain")),
    ("mimecastprotect.com", Format::Domain("domain")),
    ("secure-web.cisco.com", Format::LastSegment),
    ("urldefense.com", Format::UrlDefense),
    ("urldefense.proofpoint.com", Format::UrlDefense),
    ("protect.checkpoint.com", Format::UrlDefense),
    ("url.avanan.click", Format::UrlDefense),
];

/// The link that the sender wrote, if a known service has rewritten this one.
pub(crate) fn original(link: &str) -> Option<String> {
    std::iter::successors(unwrap_once(link), |link| unwrap_once(link)).take(MAX_LAYERS).last()
}

fn unwrap_once(link: &str) -> Option<String> {
    let (host, path) = host_of(link)?;
    let serves = |domain: &str| {
        let split = host.len().checked_sub(domain.len()).and_then(|at| host.split_at_checked(at));
        split.is_some_and(|(before, end)| {
            end.eq_ignore_ascii_case(domain) && (before.is_empty() || before.ends_with('.'))
        })
    };
    let &(_, format) = SERVICES.iter().find(|(domain, _)| serves(domain))?;
    let unescaped = |text: &str| carried::unescaped(text).into_owned();
    let parameter = |name: &str| {
        let query = path.split_once('?')?.1.split('#').next()?;
        query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    };
    let target = match format {
        Format::Parameter(name) => unescaped(parameter(name)?),
        Format::Base64(name) => from_base64(&unescaped(parameter(name)?))?,
        Format::Domain(name) => format!("https://{}", parameter(name)?),
        Format::LastSegment => unescaped(path.rsplit('/').next()?),
        Format::UrlDefense => match path.split_once("/__") {
            Some((_, rest)) => {
                let end = rest.rfind("__;").or_else(|| rest.rfind("___."))?;
                rest[..end].trim_start_matches('_').to_owned()
            }
            None if path.starts_with("/v2/") => {
                unescaped(&parameter("u")?.replace('-', "%").replace('_', "/"))
            }
            None => unescaped(parameter("u")?),
        },
    };
    host_of(&target).is_some().then_some(target)
}

#[cfg(test)]
mod tests {
    use super::original;

    #[test]
    fn each_service_s_link_gives_back_the_one_that_was_sent() {
        for link in [
            "https://eur01.safelinks.protection.outlook.com/?url=https%3A%2F%2Fa.test%2Fb&data=05",
            "https://urldefense.com/v3/__https://a.test/b__;!!AbC!dEf$",
            "https://urldefense.proofpoint.com/v2/url?u=https-3A__a.test_b&d=DwM",
            "https://protect.checkpoint.com/v2/___https://a.test/b___.YzJ1Ong",
            "https://secure-web.cisco.com/1xYz/https%3A%2F%2Fa.test%2Fb",
            "https://eu-west-1.protection.sophos.com?d=a.test&u=aHR0cHM6Ly9hLnRlc3QvYg==&i=N",
            "https://linkprotect.cudasvc.com/url?a=https%3a%2f%2furldefense.com%2fv3%2f__https%3a%2f%2fa.test%2fb__%3b!&c=E",
        ] {
            assert_eq!(original(link).as_deref(), Some("https://a.test/b"), "{link}");
        }
    }

    #[test]
    fn another_host_cannot_pose_as_a_service() {
        for host in [
            "evil.test",
            "noturldefense.com",
            "urldefense.com.evil.test",
            "urldefense.com@evil.test",
        ] {
            assert_eq!(original(&format!("https://{host}/v3/__https://a.test/b__;!")), None);
        }
    }
}
