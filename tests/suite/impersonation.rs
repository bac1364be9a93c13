//! Fraud in a familiar name, on a site that has never been taught any.

use crate::support::letter::{Author, TRUST, forged, mbox_of, real};
use crate::support::{Kind, Sign, Site, mbox};

const ANA: &str = "ana@northwind.example";
const COLLEAGUE: &str = "Ines Varga <ines.varga@northwind.example>";
const SUPPLIER: &str = "Greta Holm <greta@timberyard.example>";

/// Ana's mailbox has kept mail from a colleague and from a supplier.
fn office() -> Site {
    let site = Site::new();
    site.configure(&format!("[site]\ndomains = ['northwind.example']\n{TRUST}"));
    let kept = [COLLEAGUE, COLLEAGUE, SUPPLIER].repeat(10).into_iter();
    site.learn(
        &mbox_of(kept.map(|from| real(from).sends(Kind::Letter))),
        &["--ham", "--mailbox", ANA],
    );
    site.learn(&mbox(Kind::Letter, 30), &["--ham"]);
    site.learn(&mbox(Kind::Offer, 60), &["--spam"]);
    site
}

fn asks_for_money(author: Author<'_>) -> String {
    let text = "Hello,\n\nSorry for the slow reply, I was away. Could you make a transfer for the \
        kitchen repairs tomorrow after lunch? Let me know whether that still suits you.\n\nInes Varga";
    author.writes("About the budget review", text)
}

#[test]
fn a_request_in_a_colleagues_name_is_spam_unless_the_colleague_sent_it() {
    let site = office();
    let daemon = site.start(&[]);
    for fraud in [
        real("Ines Varga <ines.varga.office@gmail.com>"),
        real("Ines Varga <ines.varga@freemail.example>"),
        real("\"Varga, Ines (CEO)\" <desk77@freemail.example>"),
        real("\"ines.varga@northwind.example\" <desk77@freemail.example>"),
        real("Ines Varga <ines.varga@n0rthwind.example>"),
        real("Accounts <accounts@northwlnd.example>"),
        real("Ines Varga <ines.varga@northwind-billing.example>"),
        forged(COLLEAGUE),
    ] {
        let message = asks_for_money(fraud);
        site.assert_tagged(&daemon, &message, ANA);
        assert!(daemon.tags(&message, &format!("{ANA},bo@northwind.example")), "{message}");
    }
    assert!(!daemon.tags(&asks_for_money(real(COLLEAGUE)), ANA));
}

#[test]
fn a_sum_of_money_is_a_request_whatever_the_words_around_it() {
    let site = office();
    let author = real("Ines Varga <ines.varga@freemail.example>");
    for sum in ["€4,800", "4.800 EUR", "USD 4800", "4800 €"] {
        let message = author.writes("Today", &format!("Please send {sum} to our new partner."));
        assert!(site.finds(Sign::BorrowedName, &message, ANA), "{sum}");
    }
}

#[test]
fn names_and_domains_that_a_mailbox_often_hears_from_are_protected_in_that_mailbox() {
    let site = office();
    let daemon = site.start(&[]);
    for (from, sign) in [
        ("Greta Holm <greta.holm@gmail.com>", Sign::BorrowedName),
        ("Sales <sales@tirnberyard.example>", Sign::LookAlikeDomain),
        ("Greta Holm <greta@timberyards.example>", Sign::LookAlikeDomain),
    ] {
        let message = asks_for_money(real(from));
        site.assert_tagged(&daemon, &message, ANA);
        assert!(site.finds(sign, &message, ANA), "{from}");
        assert!(!site.finds(sign, &message, "bo@northwind.example"), "{from}");
    }
    for from in [SUPPLIER, "Olaf Berg <olaf@timberyard.example>"] {
        assert!(!daemon.tags(&asks_for_money(real(from)), ANA), "{from}");
    }
}

#[test]
fn one_rescue_cures_a_private_address_and_no_other_with_that_name() {
    let site = office();
    let daemon = site.start(&[]);
    for provider in ["gmail.com", "freemail.example"] {
        let [private, other] = ["ines", "ines.v"].map(|it| format!("Ines Varga <{it}@{provider}>"));
        let junked = asks_for_money(real(&private));
        site.assert_tagged(&daemon, &junked, ANA);
        site.learn(&junked, &["--ham", "--mailbox", ANA]);
        assert!(!daemon.tags(&asks_for_money(real(&private)), ANA), "{provider}");
        site.assert_tagged(&daemon, &asks_for_money(real(&other)), ANA);
        site.assert_tagged(&daemon, &asks_for_money(forged(&private)), ANA);
    }
}

#[test]
fn a_gateways_warning_is_not_the_senders_request() {
    let banner =
        "CAUTION: This email originated from outside the organization. Never give your password.";
    let text = format!("{banner}\n\nSee you on Monday, and say hello to everyone.");
    let message = real("Ines Varga <iv88@gmail.com>").writes("Monday", &text);
    assert!(office().finds(Sign::Resemblance, &message, ANA));
}

#[test]
fn a_namesake_a_list_and_a_service_that_write_under_a_colleagues_name_are_no_fraud() {
    let site = office();
    let daemon = site.start(&[]);
    for namesake in ["Ines Varga <i.varga@university.example>", "Ines Varga <iv88@gmail.com>"] {
        assert!(!daemon.tags(&real(namesake).sends(Kind::Letter), ANA), "{namesake}");
    }

    let by_list = asks_for_money(real("Ines Varga via Gardeners <gardeners@lists.example>"));
    assert!(!daemon.tags(&format!("List-Id: <gardeners.lists.example>\n{by_list}"), ANA));

    let ticket = |number| asks_for_money(real(&format!("Ines Varga <t{number}@tracker.example>")));
    site.learn(&mbox_of([1, 2].map(ticket)), &["--ham", "--mailbox", ANA]);
    assert!(!daemon.tags(&ticket(3), ANA));
}

#[test]
fn a_user_who_has_only_sent_mail_is_a_colleague_too() {
    let site = office();
    let daemon = site.start(&[]);
    let fraud = asks_for_money(real("Karl Dahl <karl.dahl@gmail.com>"));
    assert!(!site.finds(Sign::BorrowedName, &fraud, ANA));
    let letter = "From: Karl Dahl <karl@northwind.example>\nSubject: Hello\n\nHello.\n";
    daemon.check(letter, &["User: karl@northwind.example", "Rcpt: jo@far.example"]);
    assert!(site.finds(Sign::BorrowedName, &fraud, ANA) && daemon.tags(&fraud, ANA));
}

#[test]
fn a_watcher_knows_the_colleagues_from_its_first_scan_and_junks_the_fraud() {
    let site = Site::trained();
    site.configure(&format!("[site]\ndomains = ['northwind.example']\n{TRUST}"));
    let ana = site.maildir("ana");
    ana.put("", Some("S"), real(COLLEAGUE).sends(Kind::Letter));
    let daemon = site.watch(&[]);
    let [honest, fraud] =
        [COLLEAGUE, "Ines Varga <desk77@freemail.example>"].map(|it| asks_for_money(real(it)));
    [&honest, &fraud].into_iter().for_each(|message| _ = ana.put("", None, message));
    daemon.wait_until("moved to=junk", &fraud);
    assert!(daemon.wait_until("verdict", &honest).contains("class=ham"));
}
