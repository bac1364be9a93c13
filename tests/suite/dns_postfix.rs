//! The lookups behind real Postfix, in the milter and in the content filter.

use crate::support::dns::{FAR, Internet, SENDER, STRANGER, Symbols, letter_from, site_with_dns};
use crate::support::servers::{Imap, Lines, submit, with_mail_server};
use crate::support::{Daemon, recipe, wait_for};

const ANA: &str = "ana@example.test";
const LIST: &str = "lists = [{ name = 'hosts', zone = 'hosts.bl.example' }]\n";
const ODD_HEADERS: &str = "X-Odd:   wide \t gaps \n\t and\n  folds\nX-Bare:no space\nX-Empty:\n";
const ODD_BODY: &str = ".\n..dots\nGrüße \t \n\n\n";

fn with_milter(config: &str, test: impl FnOnce(&Internet, &Daemon)) {
    with_mail_server(&[("POSTFIX_EXTRA", recipe("postfix-milter"))], |_| {
        let site = site_with_dns(&format!("{LIST}{}{config}", recipe("milter")));
        test(&Internet::start(), &site.start(&[]));
    });
}

/// Hands a message to Postfix, and returns the answer. With the cache filled, a busy machine changes no result.
fn send(daemon: &Daemon, client: &str, sender: &str, message: &str) -> String {
    Symbols::answered(daemon, client, sender, message);
    submit(2525, &format!("ADDR={client}"), sender, &[ANA], message)
}

/// The values of a message's `Authentication-Results`, each on one line.
fn results(message: &str) -> Vec<String> {
    let headers = message.split("\r\n\r\n").next().unwrap().replace("\r\n\t", " ").to_lowercase();
    let values = headers.lines().filter_map(|line| line.strip_prefix("authentication-results: "));
    values.map(Into::into).collect()
}

fn verifies_and_stamps(internet: &Internet, daemon: &Daemon) {
    let mut imap = Imap::login("ana");
    let mut deliver = |client, message: &str, folder| {
        assert!(send(daemon, client, SENDER, message).starts_with("250"));
        results(&imap.fetch(folder, message))
    };
    let mut signed = format!("{ODD_HEADERS}{}{ODD_BODY}", letter_from(SENDER));
    for (selector, form) in
        [("rsa", "simple"), ("rsa", "relaxed"), ("ed", "simple"), ("ed", "relaxed")]
    {
        signed = internet.sign(&signed, "far.example", selector, form);
    }
    let others = "Authentication-Results: mx.example.test; dkim=pass\n\
                  Authentication-Results: far.example; spf=none\n\
                  authentication-results: (ours)\n\tMX.Example.Test 1; dmarc=pass\n";
    let ours = format!(
        "mx.example.test; spf=pass smtp.mailfrom=far.example; {}dmarc=pass header.from=far.example \
         policy.dmarc=reject; arc=none; iprev=pass policy.iprev={FAR}",
        "dkim=pass header.d=far.example; ".repeat(4)
    );
    assert_eq!(
        deliver(FAR, &format!("{others}{signed}"), "INBOX"),
        [&ours, "far.example; spf=none"]
    );

    for (client, message, folder, expected) in [
        (STRANGER, internet.signed_letter(), "INBOX", ["spf=fail", "dkim=pass", "dmarc=pass"]),
        (
            FAR,
            internet.signed_letter() + "More.\n",
            "INBOX",
            ["spf=pass", "dkim=fail", "dmarc=pass"],
        ),
        ("203.0.113.66", letter_from(SENDER), "Junk", ["dkim=none", "dmarc=fail", "iprev=fail"]),
    ] {
        let found = deliver(client, &message, folder);
        assert!(found.len() == 1 && expected.iter().all(|it| found[0].contains(it)), "{found:?}");
    }
}

#[test]
#[ignore = "needs Postfix, Dovecot and NSD"]
fn the_milter_verifies_mail_and_replaces_results_in_our_name() {
    with_milter("", verifies_and_stamps);
}

#[test]
#[ignore = "needs Postfix, Dovecot and NSD"]
fn the_content_filter_verifies_mail_and_replaces_results_in_our_name() {
    let settings = [
        ("POSTFIX_EXTRA", recipe("postfix-filter")),
        ("MASTER_EXTRA", recipe("postfix-filter-master")),
    ];
    with_mail_server(&settings, |_| {
        let site = site_with_dns(&format!("{LIST}{}", recipe("smtp")));
        verifies_and_stamps(&Internet::start(), &site.start(&[]));
    });
}

#[test]
#[ignore = "needs Postfix, Dovecot and NSD"]
fn lookups_begin_before_data_and_never_for_a_user_who_has_logged_in() {
    with_milter("", |internet, daemon| {
        let letter = letter_from(ANA);
        let user = format!("ADDR=203.0.113.66 LOGIN={ANA}");
        assert!(submit(2525, &user, ANA, &["ben@example.test"], &letter).starts_with("250"));
        assert_eq!(results(&Imap::login("ben").fetch("INBOX", &letter)), [""; 0]);
        let reply =
            daemon.check(&letter, &["IP: 203.0.113.66", &format!("From: {ANA}"), "User: ana"]);
        assert_eq!(reply["symbols"], serde_json::json!({}));

        Symbols::answered(daemon, STRANGER, "a@list.example", &letter_from("a@list.example"));
        let mut smtp = Lines::connect("127.0.0.1:2525");
        let (pose, from) = (format!("XCLIENT ADDR={FAR}\r\n"), format!("MAIL FROM:<{SENDER}>\r\n"));
        for line in ["", &pose, "EHLO out.far.example\r\n", &from, &format!("RCPT TO:<{ANA}>\r\n")]
        {
            assert!(smtp.smtp(line).starts_with('2'));
        }
        for name in ["hosts.far.example", "7.2.0.192.in-addr.arpa", "7.2.0.192.hosts.bl.example"] {
            wait_for(name, || (internet.relay.asked(name) > 0).then_some(()));
        }
        assert_eq!(["113.0.203", "example.test"].map(|it| internet.relay.asked(it)), [0; 2]);
    });
}

#[test]
#[ignore = "needs Postfix, Dovecot and NSD"]
fn obeying_dmarc_refuses_only_what_the_domain_asks_to_refuse() {
    with_milter("[rules]\nobey_dmarc = true", |internet, daemon| {
        let refusal = send(daemon, STRANGER, SENDER, &letter_from(SENDER));
        assert!(refusal.starts_with("550 5.7.1") && refusal.contains("DMARC"), "{refusal}");
        let on_trial = letter_from("a@trial.example");
        for message in [internet.signed_letter(), letter_from("a@out.far.example"), on_trial] {
            assert!(send(daemon, STRANGER, SENDER, &message).starts_with("250"), "{message}");
        }
    });
}
