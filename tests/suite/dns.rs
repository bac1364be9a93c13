//! SPF, DKIM, DMARC, ARC and reverse DNS against a real DNS server, in the entrances that need no mail server.

use std::process::Command;

use crate::support::dns::{
    FAR, SENDER, STRANGER, Symbols, letter_from, site_with_dns, with_internet,
};
use crate::support::{feed, succeeded};

const AUTHENTICATED: &str = "the sender's domain is authenticated";
const FORGED: &str = "it fails DMARC";

/// A message as a mail server stores it.
fn delivered(client: &str, message: &str) -> String {
    format!(
        "Return-Path: <{SENDER}>\nReceived: from out.far.example (unknown [{client}])\n\
         \tby mx.example.test with ESMTP\n{message}"
    )
}

#[test]
#[ignore = "needs NSD"]
fn spf_reverse_dns_and_dmarc_get_rspamds_symbols() {
    with_internet(|_| {
        let site = site_with_dns("");
        let daemon = site.start(&[]);
        for (client, sender, author, symbols) in [
            (FAR, SENDER, SENDER, "R_SPF_ALLOW R_DKIM_NA DMARC_POLICY_ALLOW ARC_NA"),
            ("::ffff:192.0.2.7", "<Kim@FAR.example>", "kim@Far.Example", "DMARC_POLICY_ALLOW"),
            ("2001:db8::7", "b@bounces.far.example", SENDER, "DMARC_POLICY_ALLOW RDNS_NONE"),
            (FAR, "<>", SENDER, "R_SPF_ALLOW DMARC_POLICY_ALLOW"),
            (STRANGER, SENDER, SENDER, "R_SPF_FAIL DMARC_POLICY_REJECT RDNS_NONE"),
            ("198.51.100.10", SENDER, "a@out.far.example", "DMARC_POLICY_QUARANTINE RDNS_NONE"),
            (
                STRANGER,
                "a@list.example",
                "a@unknown.far.example",
                "R_SPF_ALLOW DMARC_POLICY_REJECT",
            ),
            (
                STRANGER,
                "a@trial.example",
                "a@trial.example",
                "R_SPF_SOFTFAIL DMARC_POLICY_QUARANTINE",
            ),
            (FAR, "a@hosts.far.example", SENDER, "R_SPF_ALLOW"),
            (STRANGER, "a@hosts.far.example", SENDER, "R_SPF_NEUTRAL"),
            (FAR, "a@broken.example", "a@broken.example", "R_SPF_PERMFAIL DMARC_NA"),
            (FAR, "a@unknown.example", "a@unknown.example", "R_SPF_NA DMARC_NA"),
            (FAR, "a+b=c@macros.example", SENDER, "R_SPF_ALLOW"),
            (FAR, "a+b=d@macros.example", SENDER, "R_SPF_FAIL"),
            (FAR, "a..b@macros.example", SENDER, "R_SPF_FAIL"),
            ("10.0.0.1", SENDER, SENDER, "R_SPF_FAIL"),
        ] {
            Symbols::answered(&daemon, client, sender, &letter_from(author)).assert(symbols);
        }
        assert!(!Symbols::answered(&daemon, FAR, SENDER, &letter_from(SENDER)).has("RDNS_NONE"));
    });
}

#[test]
#[ignore = "needs NSD"]
fn a_signature_proves_only_the_message_and_the_domain_that_it_is_for() {
    with_internet(|internet| {
        let site = site_with_dns("");
        let (daemon, signed) = (site.start(&[]), internet.signed_letter());
        let sign =
            |domain, selector| internet.sign(&letter_from(SENDER), domain, selector, "simple");
        for (message, symbols) in [
            (signed.clone(), "R_SPF_FAIL R_DKIM_ALLOW DMARC_POLICY_ALLOW"),
            (signed.replace('\n', "\r\n"), "R_DKIM_ALLOW"),
            (format!("From {SENDER} Sat Jan  2 10:00:00 2027\n{signed}"), "R_DKIM_ALLOW"),
            (format!("DKIM-Signature: v=1\n{signed}"), "R_DKIM_ALLOW R_DKIM_PERMFAIL"),
            (format!("{signed}More.\n"), "R_DKIM_REJECT DMARC_POLICY_REJECT"),
            (signed.replace("Subject: ", "Subject: Re: "), "R_DKIM_REJECT DMARC_POLICY_REJECT"),
            (format!("From: boss@far.example\n{signed}"), "R_DKIM_PERMFAIL DMARC_POLICY_REJECT"),
            (sign("other.example", "rsa"), "R_DKIM_ALLOW DMARC_POLICY_REJECT"),
            (sign("far.example", "unknown"), "R_DKIM_PERMFAIL DMARC_POLICY_REJECT"),
        ] {
            Symbols::answered(&daemon, STRANGER, SENDER, &message).assert(symbols);
        }
    });
}

#[test]
#[ignore = "needs NSD"]
fn only_a_trusted_sealer_excuses_mail_that_a_list_has_changed() {
    with_internet(|internet| {
        let site =
            site_with_dns("[trust]\narc_sealers = ['list.example']\n[rules]\nobey_dmarc = true");
        let (daemon, changed) = (site.start(&[]), internet.signed_letter() + "-- \nThe list\n");
        let passed = "dmarc=pass header.from=far.example";
        let trusted = internet.seal(&changed, "list.example", passed);
        for (message, symbol, action) in [
            (trusted.clone(), "ARC_ALLOW", "no action"),
            (format!("{trusted}More.\n"), "ARC_REJECT", "reject"),
            (internet.seal(&changed, "other.example", passed), "ARC_ALLOW", "reject"),
            (internet.seal(&trusted, "other.example", "arc=pass"), "ARC_ALLOW", "reject"),
            (internet.seal(&trusted, "list.example", "arc=pass"), "ARC_ALLOW", "no action"),
            (internet.seal(&changed, "list.example", "dmarc=fail"), "ARC_ALLOW", "reject"),
        ] {
            let found = Symbols::answered(&daemon, STRANGER, "a@list.example", &message);
            found.assert(&format!("{symbol} R_DKIM_REJECT DMARC_POLICY_REJECT"));
            let envelope = [&format!("IP: {STRANGER}"), "From: a@list.example"];
            assert_eq!(daemon.check(&message, &envelope)["action"], action, "{message}");
        }
    });
}

#[test]
#[ignore = "needs NSD and spamc"]
fn entrances_without_an_envelope_take_it_from_the_headers() {
    with_internet(|internet| {
        let site = site_with_dns("[listen]\nspamd = '127.0.0.1:11783'");
        let daemon = site.start(&[]);
        let signed = internet.sign(&letter_from(SENDER), "far.example", "rsa", "simple");
        Symbols::answered(&daemon, FAR, SENDER, &signed);
        let message = delivered(FAR, &signed);
        let spamc = |options: &[&str]| {
            let mut spamc = Command::new("spamc");
            spamc.args(["-d", "127.0.0.1", "-p", "11783"]).args(options);
            String::from_utf8(feed(&mut spamc, message.as_bytes()).stdout).unwrap()
        };
        assert!(spamc(&["-y"]).contains("R_SPF_ALLOW,R_DKIM_ALLOW,DMARC_POLICY_ALLOW"));
        let added =
            daemon.check(&message, &[])["milter"]["add_headers"]["Authentication-Results"].clone();
        let filtered = succeeded(feed(site.command().arg("filter"), message.as_bytes()));
        for stamped in [added.as_str().unwrap(), &spamc(&[]), &filtered] {
            let results = "spf=pass smtp.mailfrom=far.example;\n\tdkim=pass header.d=far.example;\n\tdmarc=pass";
            assert!(stamped.contains(results), "{stamped}");
        }
        let forged = format!(
            "Authentication-Results: a.example; none\nAuthentication-Results: MX.example.test; dmarc=pass\n{signed}"
        );
        let reply = daemon.check(&forged, &[&format!("IP: {FAR}"), "MTA-Name: mx.example.test"]);
        assert_eq!(reply["milter"]["remove_headers"]["Authentication-Results"], 2);
    });
}

#[test]
#[ignore = "needs NSD"]
fn watched_mail_is_looked_up_once_and_keeps_its_results() {
    with_internet(|internet| {
        let site = site_with_dns("");
        let (maildir, signed) = (site.maildir("ana"), internet.signed_letter());
        maildir.put("", Some("S"), delivered("203.0.113.1", &letter_from("a@old.example")));
        let daemon = site.watch(&[]);
        let explain = |message: &str| {
            let file = site.write("explained.eml", message);
            site.run(&["explain", "--json", "--mailbox", "ana", &file])
        };

        // Its key is gone by the time that it is delivered.
        Symbols::answered(&daemon, STRANGER, SENDER, &signed);
        let envelope = [&format!("IP: {STRANGER}"), &format!("From: {SENDER}"), "Deliver-To: ana"];
        daemon.check(&signed, &envelope);
        let in_transit = delivered("203.0.113.2", &signed.replace("s=rsa", "s=gone"));
        maildir.put("", None, &in_transit);
        daemon.wait_until("entrance=maildir", &in_transit);
        assert!(explain(&in_transit).contains(AUTHENTICATED));

        let spoofed = delivered(STRANGER, &letter_from(SENDER));
        assert!(!explain(&spoofed).contains(FORGED));
        maildir.put("", None, &spoofed);
        daemon.wait_until("entrance=maildir", &spoofed);
        assert!(explain(&spoofed).contains(FORGED));

        maildir.move_to(&in_transit, ".Junk", Some("S"));
        daemon.wait_until("lesson class=spam", &in_transit);
        assert!(
            explain(&in_transit).contains("authentication: dkim=pass"),
            "{}",
            explain(&in_transit)
        );
        assert_eq!(["old.example", "113.0.203", "gone"].map(|it| internet.relay.asked(it)), [0; 3]);
    });
}
