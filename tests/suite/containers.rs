//! Host names as addresses, and who counts as the mail server across a network, as between containers.

use std::process::Command;

use crate::clients::{exchange, next_hop, smtp_talk};
use crate::support::servers::again_under;
use crate::support::{Daemon, Kind, Site, feed, invent, succeeded, text, wait_for};

/// We are 192.0.2.1. The namespace `others` has two hosts. Names come only from the test's own `hosts` file.
const NETWORK: &str = "
    mount -t tmpfs tmpfs /run
    echo 'hosts: files' >/run/nsswitch.conf && mount --bind /run/nsswitch.conf /etc/nsswitch.conf
    touch /run/hosts && mount --bind /run/hosts /etc/hosts
    ip link set lo up
    ip netns add others
    ip link add ours type veth peer theirs netns others
    ip address add 192.0.2.1/24 dev ours && ip link set ours up
    for host in 2 3; do ip -n others address add 192.0.2.$host/24 dev theirs; done
    ip -n others link set theirs up
    HAS_OWN_NETWORK=1 exec \"$@\"";

fn with_own_network(test: impl FnOnce()) {
    if std::env::var_os("HAS_OWN_NETWORK").is_some() {
        return test();
    }
    again_under(Command::new("unshare").args(["--net", "--mount", "sh", "-ec", NETWORK, "sh"]));
}

fn set_hosts(others: &str) {
    std::fs::write("/run/hosts", format!("127.0.0.1 localhost\n192.0.2.1 filter\n{others}\n"))
        .unwrap();
}

/// Whether a client at this address gets Ana's verdict, under her own threshold.
fn is_trusted(daemon: &Daemon, client: &str) -> bool {
    let url = format!("http://{}/checkv2", daemon.address("http"));
    let mut curl = Command::new("ip");
    curl.args(["netns", "exec", "others", "curl", "--silent", "--show-error", "--noproxy", "*"]);
    curl.args(["--interface", client, "-H", "Rcpt: ana", "--data-binary", "@-", &url]);
    succeeded(feed(&mut curl, invent(Kind::Letter).as_bytes())).contains("\"required_score\":9.0")
}

#[test]
#[ignore = "needs root"]
fn only_the_named_host_is_the_mail_server_wherever_it_moves() {
    with_own_network(|| {
        set_hosts("");
        let site = Site::new();
        site.configure(
            "[listen]\nmail_servers = ['host:postfix']\n[rules.for.ana]\nspam_score = 9",
        );
        let daemon = site.start(&["--http", "filter:11380"]);
        assert_eq!(daemon.address("http"), "192.0.2.1:11380");
        assert!(!is_trusted(&daemon, "192.0.2.2"));
        daemon.wait_for_log("cannot look up the mail server postfix");

        for (postfix, neighbour) in [("192.0.2.2", "192.0.2.3"), ("192.0.2.3", "192.0.2.2")] {
            set_hosts(&format!("{postfix} postfix\n{neighbour} webmail"));
            wait_for("the new address to count", || is_trusted(&daemon, postfix).then_some(()));
            assert!(!is_trusted(&daemon, neighbour));
        }
        set_hosts("");
        wait_for("the old address to lapse", || (!is_trusted(&daemon, "192.0.2.3")).then_some(()));
    });
}

#[test]
#[ignore = "needs root"]
fn the_next_hop_is_looked_up_for_each_connection_and_mail_waits_while_it_is_unknown() {
    with_own_network(|| {
        set_hosts("192.0.2.2 elsewhere");
        let (site, (hop, handed_on)) = (Site::new(), next_hop());
        let hop = hop.replace("127.0.0.1", "postfix");
        site.configure(&format!("[listen]\nsmtp = 'filter:10025'\nsmtp_next_hop = '{hop}'"));
        let refusal = site.refusal(&["run", "--http", "elsewhere:11380"]);
        assert!(refusal.contains("the name of another host"), "{refusal}");

        let (daemon, letter) = (site.start(&[]), invent(Kind::Letter));
        let answer = exchange(&daemon.address("smtp"), b"EHLO mx.example\r\n");
        assert!(answer.contains("421 4.4.1"), "{answer}");
        set_hosts("127.0.0.1 postfix");
        exchange(&daemon.address("smtp"), &smtp_talk("ana", &letter));
        assert!(handed_on.recv().unwrap().ends_with(&letter));
    });
}

#[test]
fn a_mail_server_that_any_local_user_could_pose_as_or_that_is_mistyped_is_refused() {
    let site = Site::new();
    for (entry, remedy) in [
        ("host:localhost", "name the mail server's user"),
        ("mx.example.org", "\"host:mx.example.org\""),
        ("host:192.0.2", "is not a user's name"),
    ] {
        site.configure(&format!("[listen]\nmail_servers = ['{entry}']"));
        assert!(site.refusal(&["status"]).contains(remedy), "{entry}");
    }
}

#[test]
fn the_examples_configuration_is_valid() {
    let site = Site::new();
    site.configure(include_str!("../../config/containers/mailweir.toml"));
    assert_eq!(site.status()["state"], text(&site.path("state")));
}
