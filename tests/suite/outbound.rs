//! The mail of users who have logged in, as Rspamd's `User` header names them.

use crate::support::letter::GTUBE;
use crate::support::{Daemon, Kind, Postgres, Site, invent, wait_for};

/// The action for a message from a login. It never gets a score or a header.
fn send(daemon: &Daemon, login: &str, message: &str) -> String {
    let answer = daemon.check(message, &[&format!("User: {login}"), "Rcpt: jo@far.example"]);
    assert!(answer["score"] == 0.0 && answer["milter"]["add_headers"] == serde_json::json!({}));
    answer["action"].as_str().unwrap().into()
}

#[test]
fn it_is_not_scored_unless_the_admin_asks_for_that() {
    let site = Site::trained();
    let daemon = site.start(&[]);
    assert_eq!(send(&daemon, "ana", &invent(Kind::Offer)), "no action");
    assert_eq!(daemon.metric(r#"mailweir_outbound_total{class="spam"}"#), 0.0);
}

#[test]
fn a_login_that_sends_spam_is_counted_and_named_and_an_alert_stops_nothing() {
    let site = Site::trained();
    site.configure("[outbound]\naction = 'alert'\nspam_per_hour = 3");
    let daemon = site.start(&[]);
    for (login, kind) in
        [("ana", Kind::Offer), ("ben", Kind::Offer), ("Ana", Kind::Offer), ("ana", Kind::Letter)]
    {
        assert_eq!(send(&daemon, login, &invent(kind)), "no action");
    }
    assert_eq!(daemon.metric(r#"mailweir_problems{part="outbound"}"#), 0.0);
    let test = invent(Kind::Letter) + GTUBE;
    assert_eq!(send(&daemon, "ana", &test), "no action");
    daemon.wait_for_trouble("outbound", "the login ana has sent 3 or more spams");
    assert!(daemon.wait_until("verdict", &test).contains("login=\"ana\""));
    assert!(site.run(&["status"]).contains("ana: 4 messages, 3 of them spam"));
    assert_eq!(daemon.metric(r#"mailweir_outbound_total{class="spam"}"#), 4.0);
    assert!(!daemon.http("GET /metrics", &[], b"").1.contains("\"ana\""));
}

#[test]
fn where_mail_cannot_be_held_a_stolen_login_is_deferred_and_no_other() {
    let site = Site::trained();
    site.configure("[site]\nspam_reports = ['spam@example.test']\n[outbound]\naction = 'hold'\nspam_per_hour = 2");
    let daemon = site.start(&[]);
    let actions =
        [Kind::Offer, Kind::Offer, Kind::Letter].map(|it| send(&daemon, "ana", &invent(it)));
    assert_eq!(actions, ["no action", "soft reject", "soft reject"]);
    for _ in 0..3 {
        daemon.check(&invent(Kind::Offer), &["User: ben", "Rcpt: spam@example.test"]);
    }
    assert_eq!(send(&daemon, "ben", &invent(Kind::Letter)), "no action");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nodes_add_up_the_spam_of_a_login() {
    let postgres = Postgres::new();
    let sites = [(); 2].map(|()| Site::new());
    let settings = "[outbound]\naction = 'hold'\nspam_per_hour = 2";
    for site in &sites {
        site.configure(&format!("{settings}\n[store]\nurl = '{}'", postgres.url()));
    }
    sites[0].train();
    let daemons = sites.each_ref().map(|site| site.start(&[]));
    daemons.iter().for_each(|daemon| _ = send(daemon, "ana", &(invent(Kind::Letter) + GTUBE)));
    for daemon in &daemons {
        let is_stopped = || send(daemon, "ana", &invent(Kind::Letter)) == "soft reject";
        wait_for("the other node's count", || is_stopped().then_some(()));
    }
}
