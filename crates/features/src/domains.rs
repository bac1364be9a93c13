//! Sorts domains into the kinds that say something of a sender on any site.

/// Endings that cost next to nothing, and are mostly registered to be thrown away.
#[rustfmt::skip]
const CHEAP_ENDINGS: &[&str] = &[
    "autos", "bar", "beauty", "best", "bid", "biz", "biz.id", "boats", "bond", "buzz", "cam", "casa", "cfd",
    "cf", "click", "club", "cyou", "date", "digital", "fit", "fun", "ga", "gq", "hair", "help", "homes", "icu",
    "info", "lat", "life", "link", "live", "loan", "lol", "makeup", "men", "ml", "mom", "monster", "my",
    "my.id", "one", "online", "pics", "pro", "pw", "quest", "rest", "ru.com", "sa.com", "sbs", "shop", "site",
    "skin", "space", "store", "stream", "tk", "top", "vip", "web.id", "website", "work", "world", "xyz", "za.com",
];

/// Hosts at which anyone can put a page or a short link, without a domain of their own.
#[rustfmt::skip]
const OPEN_HOSTS: &[&str] = &[
    "000webhostapp.com", "appspot.com", "azurewebsites.net", "backblazeb2.com", "bit.ly", "blob.core.windows.net",
    "blogspot.com", "cloudflare-ipfs.com", "cloudfunctions.net", "cutt.ly", "digitaloceanspaces.com",
    "duckdns.org", "dweb.link", "firebaseapp.com", "firebasestorage.googleapis.com", "glitch.me", "herokuapp.com",
    "ipfs.io", "is.gd", "linodeobjects.com", "myftp.org", "netlify.app", "ngrok.io", "notion.site", "onrender.com",
    "ow.ly", "page.link", "pages.dev", "qrco.de", "r2.dev", "rb.gy", "rebrand.ly", "replit.app", "run.app",
    "s.id", "s3.amazonaws.com", "script.google.com", "shorturl.at", "sites.google.com", "square.site",
    "storage.googleapis.com", "t.ly", "telegra.ph", "tiny.cc", "tinyurl.com", "vercel.app", "web.app",
    "web.core.windows.net", "webflow.io", "weebly.com", "wixsite.com", "workers.dev",
];

/// For each letter, those that seldom follow it in the words of any language that is written in Latin letters.
#[rustfmt::skip]
const RARE_FOLLOWERS: [&str; 26] = [
    "", "fgkpqvwxz", "fgjvwx", "qx", "", "bcdghjkmnpqvwxz", "cjkpqvxz", "fgjkqvxz", "", "bcfghjlmpqrtvwxyz",
    "cdfgjqxz", "qx", "gjqvxz", "x", "", "bgjkqvwxz", "bcdefghjklmnopqrstvwxyz", "x", "x", "qx", "",
    "bcdfghjkmnpqtvwxz", "bcdfgjkmpqtvxz", "bdgjkmnqrvwxz", "fhjkqxy", "bcdfghjkpqrsvx",
];

/// Whether a registered domain has such an ending.
pub(crate) fn has_cheap_ending(domain: &str) -> bool {
    domain.split_once('.').is_some_and(|(_, ending)| CHEAP_ENDINGS.contains(&ending))
}

pub(crate) fn is_open_host(host: &str) -> bool {
    let is_under = |open: &&str| {
        host.strip_suffix(open).is_some_and(|before| before.is_empty() || before.ends_with('.'))
    };
    OPEN_HOSTS.iter().any(is_under)
}

/// Whether any label of a lower-case name looks as if a program had drawn its letters at random.
pub(crate) fn looks_random(name: &str) -> bool {
    name.split(|c: char| !c.is_ascii_lowercase()).any(|label| {
        let is_rare = |&&[first, second]: &&[u8; 2]| {
            RARE_FOLLOWERS[usize::from(first - b'a')].as_bytes().contains(&second)
        };
        let rare = label.as_bytes().array_windows().filter(is_rare).count();
        label.len() >= 6 && rare >= 2 && 6 * rare >= label.len()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_of_many_languages_are_not_random() {
        for name in [
            "wirtschaftsdienst",
            "szczecin",
            "rijksoverheid",
            "quickbooks",
            "xiaohongshu",
            "mail.hsbc",
        ] {
            assert!(!looks_random(name), "{name}");
        }
        assert!(looks_random("news.qzkvbxjw") && looks_random("fjwpqlmzt"));
    }

    #[test]
    fn a_host_is_open_only_under_a_whole_name() {
        assert!(is_open_host("a.pages.dev") && is_open_host("bit.ly") && !is_open_host("orbit.ly"));
    }
}
