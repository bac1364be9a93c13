//! Who gets a mailbox's own verdict, and who may leave something in its name.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use mailweir::internals::store::Database;

use crate::clients::*;
use crate::service::NOBODY;
use crate::sorting::{BILLS, CHOIR, about, filled};
use crate::support::servers::again_under;
use crate::support::{
    BINARY, Daemon, Kind, PASSWORD, Site, feed, invent, succeeded, text, wait_for,
};
use crate::wire::frames;

const ANA: u32 = 40_001;
const BEN: u32 = 40_002;
/// Debian's numbers for `mail` and `www-data`.
const MAIL: u32 = 8;
const WEB: u32 = 33;

/// A site where ana alone takes newsletters for spam.
fn site() -> Site {
    let site = Site::trained();
    std::fs::set_permissions(site.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    for _ in 0..3 {
        site.learn(&invent(Kind::Newsletter), &["--spam", "--mailbox", "ana"]);
        site.learn(&invent(Kind::Newsletter), &["--ham", "--mailbox", "ben"]);
    }
    site.run(&["train"]);
    site
}

fn score(daemon: &Daemon, message: &str, recipient: &str) -> f64 {
    daemon.check(message, &[&format!("Rcpt: {recipient}")])["score"].as_f64().unwrap()
}

/// Runs the calling test in a network of its own, where this host also has an address that is not loopback.
fn with_own_network(test: impl FnOnce()) {
    if std::env::var_os("IN_OWN_NETWORK").is_some() {
        return test();
    }
    let script = "ip link set lo up && ip addr add 192.0.2.1/32 dev lo && exec \"$@\"";
    again_under(
        Command::new("unshare").args(["--net", "sh", "-c", script, "-"]).env("IN_OWN_NETWORK", "1"),
    );
}

#[test]
#[ignore = "needs root"]
fn on_every_entrance_only_the_owner_and_the_mail_server_get_a_mailboxs_verdict() {
    with_own_network(|| {
        let (site, (hop, handed_on)) = (site(), next_hop());
        chown(&site.maildir("ana").root, Some(ANA), None).unwrap();
        let (message, program) = (invent(Kind::Newsletter), site.path("mailweir"));
        std::fs::copy(BINARY, &program).unwrap();
        let socket = text(&site.path("socket"));
        for start in ["127.0.0.1:1000", "192.0.2.1:1000", "[::1]:1000", &socket] {
            let [http, milter, spamd, smtp] = [0, 1, 2, 3].map(|last| format!("{start}{last}"));
            site.configure(&format!(
                "[listen]\nhttp = '{http}'\nmilter = '{milter}'\nspamd = '{spamd}'\nsmtp = '{smtp}'\n\
                 smtp_next_hop = '{hop}'\nmail_servers = ['192.0.2.0/24']"
            ));
            let daemon = site.watch(&["--http", &http]);
            let answers = |user: u32, name: &str| {
                let ask = |address: &str, talk: Vec<u8>| as_user(user, || exchange(address, &talk));
                ask(&smtp, smtp_talk(name, &message));
                let mut filter = Command::new(&program);
                filter
                    .args(site.command().get_args())
                    .args(["filter", "--mailbox", name])
                    .uid(user);
                [
                    ask(
                        &http,
                        request(&format!("POST /checkv2 HTTP/1.0\r\nDeliver-To: {name}"), &message),
                    ),
                    ask(&http, request(&format!("CHECK RSPAMC/1.3\r\nRcpt: <{name}>"), &message)),
                    ask(&spamd, request(&format!("PROCESS SPAMC/1.5\r\nUser: {name}"), &message)),
                    ask(&milter, milter_talk(name, &message)),
                    handed_on.recv().unwrap(),
                    succeeded(feed(filter.current_dir("/"), message.as_bytes())),
                ]
            };
            let (own, general) = (answers(0, "ana"), answers(0, "zoe"));
            assert!(own.iter().zip(&general).all(|(own, general)| own != general), "{own:?}");
            for (user, wanted) in
                [(ANA, &own), (MAIL, &own), (BEN, &general), (WEB, &general), (NOBODY, &general)]
            {
                assert_eq!(&answers(user, "ana"), wanted, "{user} at {start}");
            }
            let head = format!("POST /checkv2 HTTP/1.0\r\nDeliver-To: ana\r\nPassword: {PASSWORD}");
            assert_eq!(as_user(WEB, || exchange(&http, &request(&head, &message))), own[0]);
            daemon.stop();
        }
    });
}

#[tokio::test]
#[ignore = "needs root"]
async fn others_leave_nothing_in_a_mailboxs_name_and_learn_no_folder() {
    let site = Site::trained();
    chown(&filled(&site, "ana").root, Some(ANA), None).unwrap();
    site.configure(&(all_listeners("127.0.0.1:1") + "allow_tell = true"));
    let daemon = site.watch(&[]);
    let [http, milter, spamd] = ["http", "milter", "spamd"].map(|name| daemon.address(name));
    let ask = |user, address: &str, talk: Vec<u8>| as_user(user, || exchange(address, &talk));
    let folder =
        |user| ask(user, &http, request("POST /folder HTTP/1.0\r\nDeliver-To: ana", &about(BILLS)));
    let tell = |user, name: &str| {
        let head = format!("TELL SPAMC/1.5\r\nUser: {name}\r\nSet: local\r\nMessage-class: spam");
        ask(user, &spamd, request(&head, &invent(Kind::Offer)))
    };
    let (spam, lessons) = (invent(Kind::Offer), site.lessons());
    let login = [(b'D', &b"M{auth_authen}\0ana\0"[..]), (b'R', b"<x@pests.example>\0")];
    let letter = [frames(&[MILTER_OFFER]), milter_mail(&login, &about(CHOIR))].concat();
    for user in [BEN, WEB, NOBODY] {
        assert!(ask(user, &milter, milter_talk("ana", &spam)).contains("X-Spam-Flag"));
        ask(user, &milter, letter.clone());
        assert!(
            tell(user, "ana").starts_with("SPAMD/1.0 77") && tell(user, "ana") == tell(user, "zoe")
        );
    }
    assert_eq!(site.lessons(), lessons);
    let line = daemon.wait_until("verdict", &spam);
    assert!(line.contains("mailbox=\"\"") && line.contains("recipients=\"ana"), "{line}");
    daemon.stop();
    let store = crate::store::open(Database::File(site.path("state/store.sqlite"))).await;
    let fingerprint = [mailweir::internals::message::Message::read(spam.as_bytes()).fingerprint()];
    assert!(store.correspondents(0).await.unwrap().is_empty());
    assert!(store.scores_given(&fingerprint).await.unwrap().is_empty());
    assert!(store.tagged_among(&fingerprint).await.unwrap().is_empty());

    let ports = [("--http", &http), ("--milter", &milter), ("--spamd", &spamd)];
    let daemon = site.watch(&ports.map(|(flag, port)| [flag, port.as_str()]).concat());
    wait_for("a folder", || folder(ANA).ends_with("\r\n\r\nBills").then_some(()));
    assert!(folder(BEN).ends_with("\r\n\r\n") && tell(ANA, "ana").contains("DidSet"));
    ask(MAIL, &milter, letter);
    // What an owner is told counts in that mailbox alone.
    ask(ANA, &milter, milter_talk("ana", &spam));
    daemon.stop();
    assert_eq!(store.correspondents(0).await.unwrap().len(), 1);
    assert_eq!(
        store.scores_given(&fingerprint).await.unwrap()[&fingerprint[0]][0].0.as_deref(),
        Some("ana")
    );
    assert!(store.tagged_among(&fingerprint).await.unwrap().is_empty());
}

#[test]
fn a_user_at_a_foreign_domain_is_not_the_local_one() {
    let site = site();
    let delivered = "Return-Path: <>\nDelivered-To: ana@home.example\nReceived: by mx; Sat\n";
    let forged = "Return-Path: <>\nReceived: by mx; Sat\nDelivered-To: ana@far.example\n";
    for headers in [delivered, forged] {
        site.maildir("ana").put("", None, headers.to_owned() + &invent(Kind::Letter));
    }
    let (daemon, message) = (site.watch(&["--milter", "127.0.0.1:0"]), invent(Kind::Newsletter));
    for (agent, domain) in [("local", "vouched.example"), ("smtp", "relayed.example")] {
        let [macros, recipient] =
            [format!("R{{rcpt_mailer}}\0{agent}\0"), format!("<ana@{domain}>\0")];
        let mail =
            milter_mail(&[(b'D', macros.as_bytes()), (b'R', recipient.as_bytes())], &message);
        exchange(&daemon.address("milter"), &[frames(&[MILTER_OFFER]), mail].concat());
    }
    daemon.stop();
    let domains =
        ["HOME.example.", "vouched.example", "localhost", "far.example", "relayed.example"];
    for (config, wanted) in [
        ("", [true, true, true, false, false]),
        ("[site]\ndomains = ['Far.example']", [false, false, false, true, false]),
    ] {
        site.configure(config);
        let daemon = site.watch(&[]);
        let is_hers = |domain| score(&daemon, &message, &format!("Ana+shop@{domain}")) >= 5.0;
        assert_eq!(domains.map(is_hers), wanted, "{config}");
        daemon.stop();
    }
}

#[test]
fn a_letter_to_a_namesake_elsewhere_notes_a_correspondent() {
    let site = Site::trained();
    site.maildir("ana").put(
        ".Sent",
        Some("S"),
        "From: ana@home.example\nTo: ana@far.example\n\nHello\n",
    );
    let _daemon = site.watch(&[]);
    let reply = site.write("reply.eml", "From: ana@far.example\nSubject: Re\n\nThanks.\n");
    site.run(&["learn", "--spam", "--mailbox", "ana", &reply]);
    assert!(
        site.run(&["explain", "--json", "--mailbox", "ana", &reply])
            .contains("has written to this sender")
    );
}
