//! Knows the providers at which anyone can have an address. Their domains say nothing of one sender.

/// These have a domain in many countries.
const IN_MANY_COUNTRIES: [&str; 7] =
    ["gmx", "hotmail", "live", "outlook", "yahoo", "yandex", "aol"];

#[rustfmt::skip]
const DOMAINS: [&str; 48] = [
    "126.com", "163.com", "att.net", "bk.ru", "bol.com.br", "btinternet.com", "comcast.net", "daum.net",
    "email.com", "fastmail.com", "foxmail.com", "free.fr", "freenet.de", "gmail.com", "googlemail.com", "hey.com",
    "icloud.com", "inbox.lv", "inbox.ru", "interia.pl", "laposte.net", "libero.it", "list.ru", "mac.com",
    "mail.com", "mail.ru", "mailbox.org", "me.com", "msn.com", "naver.com", "onet.pl", "orange.fr", "pm.me",
    "posteo.de", "proton.me", "protonmail.com", "qq.com", "rambler.ru", "rediffmail.com", "seznam.cz",
    "sina.com", "t-online.de", "tuta.com", "tutanota.com", "web.de", "wp.pl", "ymail.com", "zoho.com",
];

/// Whether a registered domain is a free-mail provider's.
pub(crate) fn is_free_mail(domain: &str) -> bool {
    DOMAINS.binary_search(&domain).is_ok()
        || domain.split_once('.').is_some_and(|(label, _)| IN_MANY_COUNTRIES.contains(&label))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_provider_is_found() {
        assert!(DOMAINS.into_iter().chain(["yahoo.co.uk"]).all(is_free_mail));
        assert!(!is_free_mail("example.org"));
    }
}
