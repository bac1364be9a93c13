//! Who a message is from, and what the admin's rules make of that.

use mailweir::internals::features::{Envelope, Settings};

use crate::support::Site;

const OURS: &str = "Received: from out (out.far.example [192.0.2.7]) by mx.example.test\n";
const SENT: &str = "From: Jo <jo@far.example>\nSubject: Hello\n\nHello.\n";
const SIGNED: &str = "DKIM-Signature: v=1; d=far.example; s=one\n";

fn is_authenticated(headers: &[&str]) -> bool {
    let trust =
        Settings { authentication_hosts: vec!["mx.example.test".into()], ..Settings::default() };
    // In a milter there is no `Received` header yet.
    let address = "192.0.2.7".parse().ok().filter(|_| !headers.contains(&OURS));
    let message = headers.concat() + SENT;
    trust
        .read(message.as_bytes(), &Envelope { address, ..Envelope::default() })
        .arrival
        .is_authenticated()
}

fn results(value: &str) -> String {
    format!("Authentication-Results: mx.example.test; {value}\n")
}

#[test]
fn every_valid_form_of_authentication_results_is_read() {
    for value in [
        r#"mx.example.test; dkim=pass header.d="far.example""#,
        r#""mx.example.test"; dkim=pass header.d=far.example"#,
        "mx.example.test 1; dkim/1 = pass header . d = far.example",
        "mx.example.test/4F2A1B; dkim=pass (2048-bit key; secure) header.d=far.example header.b=Ab/c=",
        "(by) MX.Example.Test (v) 1 ;\n\tDKIM (one) / 1 (two) = (three) PASS header.i=@mail.far.example",
        r#"mx.example.test; spf=pass reason="a; b=c" smtp.mailfrom="jo; x"@far.example;"#,
        "mx.example.test; spf=pass smtp.mailfrom=SRS0=ab=cd@far.example",
        "mx.example.test; spf=fail; dkim=fail header.d=list.example; dmarc=pass header.from=far.example",
    ] {
        assert!(
            is_authenticated(&[&format!("Authentication-Results: {value}\n"), OURS]),
            "{value}"
        );
    }
}

#[test]
fn text_that_a_sender_got_into_our_own_header_proves_nothing() {
    for value in [
        r#"spf=none smtp.mailfrom="; dkim=pass header.d=far.example "@evil.example"#,
        r#"spf=pass reason="x smtp.mailfrom=far.example" smtp.mailfrom=evil.example"#,
        r#"spf=pass smtp.mailfrom="jo@far.example"@evil.example"#,
        r"spf=none (a \) ; dkim=pass header.d=far.example )",
        "dkim=pass header.d=evil.example header.from=far.example",
        "spf=none smtp.mailfrom==?utf-8?q?a=3B_dkim=3Dpass_header.d=3Dfar.example_?=@evil.example",
    ] {
        assert!(!is_authenticated(&[&results(value), OURS]), "{value}");
    }
}

#[test]
fn a_senders_own_header_never_overturns_ours() {
    let [dkim, spf] = ["dkim=pass header.d", "spf=pass smtp.mailfrom"]
        .map(|check| results(&format!("{check}=far.example")));
    let [failed, none] =
        ["fail", "none"].map(|result| results(&format!("dmarc={result} header.from=far.example")));
    for forged in [&dkim, &spf] {
        assert!(!is_authenticated(&[&failed, OURS, forged, SIGNED]));
        assert!(!is_authenticated(&[OURS, &failed, forged, SIGNED]));
        assert!(!is_authenticated(&[&failed, forged, SIGNED]));
        assert!(!is_authenticated(&[forged, &failed, OURS]));
        assert!(!is_authenticated(&[&none, OURS, forged, SIGNED]));
        assert!(!is_authenticated(&[&none, forged]));
    }
    // OpenDMARC and OpenDKIM each write a header, above the `Received` or below it.
    assert!(is_authenticated(&[&none, &dkim, OURS, SIGNED]));
    assert!(is_authenticated(&[OURS, &none, &dkim, SIGNED]));
    assert!(is_authenticated(&[&none, &dkim, SIGNED]));
}

#[test]
fn a_result_that_is_cut_at_the_limit_proves_nothing() {
    for padding in 1960..2040 {
        let padding = "x".repeat(padding);
        let value = format!("spf=none ({padding}); dkim=pass header.d=far.example.evil.example");
        assert!(!is_authenticated(&[&results(&value), OURS]), "{}", padding.len());
    }
}

#[test]
fn a_senders_own_received_header_does_not_make_his_results_ours() {
    let forged = OURS.replace("out.far", "other.far");
    let [ours, his] = ["dkim=none", "dmarc=pass header.from=far.example"].map(results);
    assert!(!is_authenticated(&[&ours, &his, &forged]));
    assert!(is_authenticated(&[&his, &forged]));
}

#[test]
fn padding_does_not_hide_the_senders_address() {
    let padding = "padding ".repeat(1000);
    let long = "x".repeat(5000);
    for from in [
        format!("(<kim@example.org> {padding}) <x@pests.example>"),
        format!("\"<kim@example.org> {padding}\" <x@pests.example>"),
        format!("{padding} x@pests.example"),
        format!("<\"kim@example.org>{long}\"@pests.example>"),
    ] {
        let message = format!("From: {from}\n\nHello.\n");
        let parsed = Settings::default().read(message.as_bytes(), &Envelope::default());
        assert_eq!(parsed.message.sender().unwrap().domain(), "pests.example");
    }
}

#[test]
fn the_recipients_domain_is_never_taken_from_to() {
    let claims = |message: &str, recipient: &[&str], domains: &[&str]| {
        let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
        let envelope = Envelope { recipients: owned(recipient), ..Envelope::default() };
        let trust = Settings { domains: owned(domains), ..Settings::default() };
        trust.read(message.as_bytes(), &envelope).arrival.claims_own_domain
    };
    let [named, hidden] =
        ["ana@far.example", "all@else.example"].map(|to| format!("{OURS}To: {to}\n{SENT}"));
    assert!(!claims(&named, &[], &[]) && !claims(&named, &["ana@example.test"], &["example.test"]));
    assert!(claims(&hidden, &["Ana@Far.example"], &[]) && claims(&hidden, &[], &["far.example"]));
    assert!(claims(&format!("Delivered-To: ana@far.example\n{hidden}"), &[], &[]));
    assert!(!claims(&format!("{OURS}Delivered-To: ana@far.example\n{SENT}"), &[], &[]));
}

#[test]
fn a_block_holds_however_the_sender_is_written() {
    let site = Site::new();
    site.configure("[rules]\nblock = ['pests.example', 'jo@Bücher.example']");
    for from in [
        "<x@pests.example> (Kim <kim@example.org>)",
        "=?utf-8?Q?Kim_=3Ckim=40example.org=3E=2C?= <x@pests.example>",
        "Kim <x(kim@example.org)@Mail.Pests.example.>",
        "<kim@example.org> <x@pests.example>",
        "=?utf-8?Q?x=40pests.example?=",
        "\"jo\"@xn--bcher-kva.example",
    ] {
        assert_eq!(site.score(&format!("From: {from}\n\nHello.\n"), &[]), 100.0, "{from}");
    }
    assert!(site.score("From: \"x@pests.example\" <kim@nopests.example>\n\nHello.\n", &[]) < 5.0);
}

#[test]
fn a_rule_can_name_the_sending_host_and_one_that_could_never_apply_is_refused() {
    let site = Site::new();
    site.configure("[rules]\nblock = ['203.0.113.9', '2001:db8::/32']\nallow = ['192.0.2.0/24']");
    let from = |address: &str| format!("Received: from out (out [{address}]) by mx.example.test\n");
    let score = |headers: String| site.score(&(headers + SENT), &[]);
    assert_eq!(
        ["203.0.113.9", "IPv6:2001:db8::1", "192.0.2.7"].map(|address| score(from(address))),
        [100.0, 100.0, -100.0]
    );
    // What stands below our own header is the sender's to write.
    assert!(score(from("203.0.113.90") + OURS).abs() < 5.0);
    assert_eq!(site.start(&[]).check(SENT, &["IP: 203.0.113.9"])["score"], 100.0);
    for (entry, cause) in [
        ("203.0.113", "is not an address"),
        ("203.0.113.*", "is not an address"),
        ("10.0.0.5", "private"),
    ] {
        site.configure(&format!("[rules]\nblock = ['{entry}']"));
        assert!(site.refusal(&["status"]).contains(cause), "{entry}");
    }
}
