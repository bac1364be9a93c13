//! Block and allow lists on a real DNS server.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::dns::{
    FAR, SENDER, STRANGER, Symbols, letter_from, site_with_dns, with_internet,
};
use crate::support::dns_relay::Fault;
use crate::support::{Daemon, Site, wait_for};

const LISTED: &str = "203.0.113.66";
const KEY: &str = "s3cret";
const HOSTS: &str = "{ name = 'hosts', zone = 'hosts.bl.example', codes = ['127.0.0.2'] }";
const NAMES: &str = "{ name = 'names', zone = '{key}.names.bl.example', key_file = 'key', \
                     checks = ['sender', 'links'] }";
const NOBODY: &str = "a@unknown.example";

fn site_with_lists(lists: &[&str]) -> Site {
    let site = site_with_dns(&format!("lists = [{}]", lists.join(", ")));
    set_permissions(site.write("key", format!("{KEY}\n")), Permissions::from_mode(0o600)).unwrap();
    site
}

fn linking_to(host: &str) -> String {
    format!("{}See https://{host}/page\n", letter_from(NOBODY))
}

/// A list's answer can be late on a busy machine, and no symbol says so.
#[track_caller]
fn expect(daemon: &Daemon, client: &str, message: &str, lists: &[&str]) {
    wait_for(&format!("{client} to be in {lists:?}"), || {
        let found = Symbols::answered(daemon, client, NOBODY, message);
        assert!(found.listings().iter().all(|it| lists.contains(it)), "{found:?}");
        (found.listings() == lists).then_some(())
    });
}

/// All that an admin or a monitor gets to see.
fn all_output(site: &Site, daemon: &Daemon) -> String {
    let doctor = site.command().arg("doctor").output().unwrap();
    let pages = ["GET /metrics", "GET /healthz"].map(|page| daemon.http(page, &[], b"").1);
    format!("{doctor:?}{pages:?}{}{}", site.status(), daemon.log())
}

#[test]
#[ignore = "needs NSD"]
fn presets_know_their_zones_and_codes() {
    with_internet(|_| {
        let keyed = "{ name = 'spamhaus-dbl', key_file = 'key' }";
        let site = site_with_lists(&["'spamhaus-zen'", keyed, "'uribl'", "'dnswl'"]);
        let daemon = site.start(&[]);
        expect(&daemon, LISTED, &letter_from(NOBODY), &["SPAMHAUS_ZEN"]);
        expect(&daemon, FAR, &linking_to("www.bad.example"), &["DNSWL", "SPAMHAUS_DBL", "URIBL"]);
        expect(&daemon, STRANGER, &linking_to("bulk.example"), &[]);
        assert!(daemon.metric("mailweir_dns_listings_total{list=\"spamhaus-zen\"}") >= 1.0);
        wait_for("doctor to pass the lists", || {
            all_output(&site, &daemon).contains("lists that pass their tests: 4").then_some(())
        });
    });
}

#[test]
#[ignore = "needs NSD"]
fn custom_lists_name_clients_senders_and_links_and_a_listing_makes_spam() {
    with_internet(|internet| {
        let good =
            "{ name = 'good', zone = 'good.bl.example', checks = ['sender'], meaning = 'allowed' }";
        let site = site_with_lists(&[HOSTS, NAMES, good]);
        let (daemon, plain) = (site.start(&[]), letter_from(NOBODY));
        expect(&daemon, LISTED, &plain, &["HOSTS"]);
        expect(&daemon, "2001:db8::66", &plain, &["HOSTS"]);
        expect(&daemon, "203.0.113.67", &plain, &[]);
        expect(&daemon, FAR, &letter_from("a@mail.Bad.example"), &["NAMES"]);
        expect(&daemon, FAR, &format!("Reply-To: a@bad.example\n{plain}"), &["NAMES"]);
        expect(&daemon, FAR, &linking_to("bad.example"), &["NAMES"]);
        // An allow list vouches for a domain, and not for those who only use its name.
        expect(&daemon, FAR, &internet.signed_letter(), &["GOOD"]);
        expect(&daemon, FAR, &letter_from(SENDER), &[]);

        let action = |client, message: &str| {
            daemon.check(message, &[&format!("IP: {client}"), &format!("From: {NOBODY}")])["action"]
                .clone()
        };
        assert_eq!(action(FAR, &plain), "no action");
        assert_eq!(action(LISTED, &linking_to("bad.example")), "add header");
    });
}

#[test]
#[ignore = "needs NSD"]
fn a_list_that_refuses_or_fails_its_test_is_a_problem_and_names_nobody() {
    with_internet(|_| {
        let broken = ["refusing", "everything", "untested"]
            .map(|name| format!("{{ name = '{name}', zone = '{name}.bl.example' }}"));
        let site = site_with_lists(&[HOSTS, &broken.join(", ")]);
        let daemon = site.start(&[]);
        expect(&daemon, LISTED, &letter_from(NOBODY), &["HOSTS"]);
        daemon.wait_for_metric("mailweir_problems{part=\"dns_list\"}", 3.0);
        let causes = [
            "refusing is not used: it refuses our queries with 127.255.255.254",
            "everything is not used: it lists 127.0.0.1",
            "untested is not used: it lacks the test entry 127.0.0.2",
        ];
        wait_for("doctor to name the causes", || {
            let diagnosis = site.diagnosis();
            causes.iter().all(|cause| diagnosis.contains(cause)).then_some(())
        });

        // This one passes its test, and refuses a later query.
        wait_for("the refusal to be noticed", || {
            expect(&daemon, "203.0.113.68", &letter_from(NOBODY), &[]);
            daemon.has_logged(&["the list hosts works only in part"]).then_some(())
        });
        daemon.wait_for_metric("mailweir_problems{part=\"dns_list\"}", 4.0);
    });
}

#[test]
#[ignore = "needs NSD"]
fn a_list_that_stops_answering_is_left_out_and_its_key_is_shown_nowhere() {
    with_internet(|internet| {
        let site = site_with_lists(&[HOSTS, NAMES]);
        let daemon = site.start(&[]);
        expect(&daemon, LISTED, &linking_to("bad.example"), &["HOSTS", "NAMES"]);
        internet.relay.spoil("names.bl.example", Fault::Fail);
        expect(&daemon, LISTED, &linking_to("first.example"), &["HOSTS"]);
        daemon.wait_for_log("the list names is not used: it does not answer");
        expect(&daemon, LISTED, &linking_to("second.example"), &["HOSTS"]);
        assert_eq!(internet.relay.asked("second.example"), 0);
        let output = all_output(&site, &daemon);
        assert!(output.contains("the list names") && !output.contains(KEY), "{output}");

        internet.relay.mend();
        expect(&daemon, LISTED, &linking_to("bad.example"), &["HOSTS", "NAMES"]);
        site.write("key", format!("{KEY} and more"));
        let diagnosis = site.diagnosis();
        assert!(diagnosis.contains("must hold its key") && !diagnosis.contains(KEY), "{diagnosis}");
    });
}
