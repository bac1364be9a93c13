//! A trusted filter that stands before mailweir.

use crate::support::{Kind, Site, feed, invent, succeeded};

const LISTED: &str = "X-Spamd-Result: default: False [13.50 / 15.00];\n\tDBL_PHISH(7.00)[bank.example:url];\n\
    \tPHISHED_OPENPHISH(7.00)[];\n\tR_SPF_ALLOW(-0.20)[+a]\nX-Spam: Yes\n";

#[test]
fn a_phish_that_it_found_listed_is_spam_only_if_the_admin_trusts_it() {
    let site = Site::trained();
    let phish = format!("{LISTED}{}", invent(Kind::Letter));
    let filtered =
        |message: &str| succeeded(feed(site.command().arg("filter"), message.as_bytes()));
    let untrusted = filtered(&phish);
    assert!(untrusted.contains("X-Spam-Status: No") && !untrusted.contains("DBL_PHISH"));

    site.configure("[trust]\nearlier_filter = 'rspamd'");
    let trusted = filtered(&phish);
    assert!(trusted.contains("X-Spam-Flag: YES") && !trusted.contains("\nX-Spamd-Result"));
    assert!(trusted.contains(
        "\nX-Mailweir-Earlier-X-Spamd-Result: default: False [13.50 / 15.00];\n\tDBL_PHISH"
    ));
    // A watcher or a later lesson sees the stored message, and has to find the same.
    assert_eq!(site.score(&trusted, &[]), site.score(&phish, &[]));

    let daemon = site.start(&[]);
    let answer = daemon.check(&phish, &[]);
    assert_eq!(answer["action"], "add header");
    assert!(answer["milter"]["add_headers"]["X-Mailweir-Earlier-X-Spamd-Result"].is_string());
    assert_eq!(answer["milter"]["remove_headers"]["X-Spamd-Result"], 0);
}

#[test]
fn a_low_score_that_the_sender_wrote_saves_no_spam() {
    let site = Site::trained();
    site.configure("[trust]\nearlier_filter = 'rspamd'");
    let daemon = site.start(&[]);
    let forged = "X-Spamd-Result: default: False [-99.00 / 15.00]\n";
    for message in [invent(Kind::Offer), format!("{LISTED}{}", invent(Kind::Letter))] {
        assert!(daemon.tags(&format!("{forged}{message}"), "ana"));
    }
}
