//! DNS that is slow, dead, truncating or lying.

use crate::support::dns::{
    FAR, SENDER, STRANGER, Symbols, letter_from, site_with_dns, with_internet,
};
use crate::support::dns_relay::Fault;
use crate::support::wait_for;

const LIST: &str = "lists = [{ name = 'hosts', zone = 'hosts.bl.example' }]";
const ALL_PASS: &str = "R_SPF_ALLOW R_DKIM_ALLOW DMARC_POLICY_ALLOW";
const ALL_FAIL: &str = "R_SPF_DNSFAIL R_DKIM_TEMPFAIL DMARC_DNSFAIL RDNS_DNSFAIL";

#[test]
#[ignore = "needs NSD"]
fn late_truncated_and_forged_answers_change_no_result() {
    with_internet(|internet| {
        let (site, signed) = (site_with_dns(LIST), internet.signed_letter());
        for fault in [Fault::Delay, Fault::Truncate, Fault::Forge] {
            internet.relay.mend();
            internet.relay.spoil("", fault);
            let daemon = site.start(&[]);
            let found = Symbols::answered(&daemon, FAR, SENDER, &signed);
            assert!(found.has(ALL_PASS) && !found.has("RDNS_NONE"), "{found:?}");
            daemon.stop();
        }
    });
}

#[test]
#[ignore = "needs NSD"]
fn a_lost_query_is_repeated_even_after_many_names_that_do_not_exist() {
    with_internet(|internet| {
        internet.relay.spoil("lossy.example", Fault::LoseOnce);
        let site = site_with_dns("");
        let (daemon, mut numbers) = (site.start(&[]), 0..);
        let mut has_results = |domain| {
            let sender = format!("a@host{}.{domain}", numbers.next().unwrap());
            Symbols::of(&daemon, STRANGER, &sender, &letter_from(&sender)).has("R_SPF_NA DMARC_NA")
        };
        wait_for("results in spite of lost queries", || {
            ((0..30).all(|_| has_results("unknown.example")) && has_results("lossy.example"))
                .then_some(())
        });
    });
}

#[test]
#[ignore = "needs NSD"]
fn a_resolver_that_invents_addresses_lists_nobody() {
    with_internet(|internet| {
        let site = site_with_dns(LIST);
        for (address, cause) in
            [([203, 0, 113, 99], "invent answers"), ([127, 0, 0, 2], "probably everything")]
        {
            internet.relay.mend();
            internet.relay.spoil("", Fault::Invent(address));
            let daemon = site.start(&[]);
            assert_eq!(
                Symbols::answered(&daemon, FAR, SENDER, &letter_from(SENDER)).listings(),
                [""; 0]
            );
            daemon.wait_for_trouble("dns_list", cause);
            daemon.stop();
        }
    });
}

#[test]
#[ignore = "needs NSD"]
fn failed_lookups_are_no_evidence() {
    with_internet(|internet| {
        internet.relay.spoil("", Fault::Fail);
        let site = site_with_dns("[rules]\nobey_dmarc = true");
        let (daemon, signed) = (site.start(&[]), internet.signed_letter());
        Symbols::of(&daemon, STRANGER, SENDER, &signed).assert(ALL_FAIL);
        let envelope = [&format!("IP: {STRANGER}") as &str, &format!("From: {SENDER}")];
        assert_eq!(daemon.check(&letter_from(SENDER), &envelope)["action"], "no action");
        assert_eq!(daemon.metric("mailweir_dns_checks_total{outcome=\"partial\"}"), 2.0);
    });
}

#[test]
#[ignore = "needs NSD"]
fn a_dead_resolver_is_not_asked_about_mail_until_it_is_back() {
    with_internet(|internet| {
        let (site, signed) = (site_with_dns(LIST), internet.signed_letter());
        let daemon = site.start(&[]);
        Symbols::answered(&daemon, STRANGER, "a@list.example", &letter_from("a@list.example"));
        internet.relay.spoil("", Fault::Hang);
        Symbols::of(&daemon, FAR, SENDER, &signed).assert(ALL_FAIL);
        daemon.wait_for_trouble("dns", "does not answer");
        let later = "a@later.example";
        Symbols::of(&daemon, FAR, later, &letter_from(later)).assert("R_SPF_DNSFAIL DMARC_DNSFAIL");
        assert_eq!(internet.relay.asked("later.example"), 0);
        assert!(site.diagnosis().contains("the DNS resolver at 127.0.0.1:5300 does not answer"));

        internet.relay.mend();
        Symbols::answered(&daemon, FAR, SENDER, &signed).assert(ALL_PASS);
        daemon.wait_for_metric("mailweir_problems{part=\"dns\"}", 0.0);
    });
}

#[test]
#[ignore = "needs NSD"]
fn a_zone_that_hangs_spoils_only_its_own_results() {
    with_internet(|internet| {
        for ending in ["slow.example", "in-addr.arpa"] {
            internet.relay.spoil(ending, Fault::Hang);
        }
        internet.relay.spoil("_dmarc.example", Fault::Fail);
        let site = site_with_dns("");
        let daemon = site.start(&[]);
        let with_slow_key =
            |message: &str| internet.sign(message, "slow.example", "rsa", "relaxed");
        let slow = "a@slow.example";
        let cases = [
            (slow, letter_from(slow), "R_SPF_DNSFAIL DMARC_DNSFAIL"),
            (
                slow,
                with_slow_key(&internet.signed_letter()),
                "R_DKIM_TEMPFAIL R_DKIM_ALLOW DMARC_POLICY_ALLOW",
            ),
            (
                "a@bounces.far.example",
                with_slow_key(&letter_from(SENDER)),
                "R_SPF_ALLOW DMARC_POLICY_ALLOW",
            ),
            // A forger does not escape the policy by making their own lookups hang.
            (slow, with_slow_key(&letter_from("a@unknown.far.example")), "DMARC_POLICY_REJECT"),
            (slow, letter_from("a@trial.example"), "DMARC_POLICY_QUARANTINE"),
            ("a@macros.example", letter_from(SENDER), "R_SPF_FAIL RDNS_DNSFAIL"),
        ];
        std::thread::scope(|scope| {
            for (sender, message, symbols) in &cases {
                let has_them =
                    || Symbols::of(&daemon, FAR, sender, message).has(symbols).then_some(());
                scope.spawn(move || wait_for(symbols, has_them));
            }
        });
        // The resolver still counts as alive, so mail that follows at once has its results.
        wait_for("results after lookups that hung", || {
            Symbols::of(&daemon, FAR, slow, &cases[0].1);
            let found = Symbols::of(&daemon, "2001:db8::7", SENDER, &letter_from(SENDER));
            found.has("R_SPF_ALLOW").then_some(())
        });
    });
}
