//! The HTTP listener.

use std::io::Write;

use crate::support::{Daemon, Kind, PASSWORD, Site, feed, invent, succeeded};

#[test]
fn checkv2_answers_as_rspamd_does_and_agrees_with_check() {
    let site = Site::trained();
    let daemon = site.start(&[]);
    for (kind, action) in [(Kind::Offer, "add header"), (Kind::Letter, "no action")] {
        let message = invent(kind);
        let reply = daemon.check(&message, &[]);
        assert_eq!((&reply["action"], &reply["required_score"]), (&action.into(), &5.0.into()));
        assert_eq!(reply["symbols"]["MAILWEIR"]["score"], reply["score"]);
        assert_eq!(reply["score"], site.score(&message, &[]));
        daemon.wait_until("entrance=http", &message);
    }
    assert_eq!(daemon.http("GET /ping", &[], b""), (200, "pong\r\n".into()));
    assert_eq!(daemon.metric(r#"mailweir_verdicts_total{class="spam",entrance="http"}"#), 1.0);
}

#[test]
fn learning_needs_the_password_and_a_repeat_changes_nothing() {
    let site = Site::trained();
    let (daemon, spam, password) =
        (site.start(&[]), invent(Kind::Campaign), format!("Password: {PASSWORD}"));
    let learn = |path: &str, headers: &[&str]| {
        daemon.http(&format!("POST {path}"), headers, spam.as_bytes())
    };
    assert_eq!(
        [learn("/learnspam", &[]).0, learn("/learnspam", &["Password: guess"]).0],
        [401, 401]
    );
    assert!(site.score(&spam, &[]) < 5.0);
    assert_eq!(learn("/learnspam", &[&password]), (200, r#"{"success":true}"#.into()));
    assert_eq!(learn("/learnspam", &[&password]).0, 208);
    assert!(site.score(&spam, &[]) >= 5.0);
    assert_eq!(learn("/learnham", &[&password]).0, 200);
    assert_eq!(site.lessons(), [61, 60, 121]);
}

#[test]
fn a_password_is_made_at_first_start() {
    let site = Site::new();
    let daemon = Daemon::start(&site, &mut site.command(), &[]);
    let password = std::fs::read_to_string(site.path("state/password")).unwrap();
    assert!(password.len() > 20 && !daemon.log().contains(password.trim()));
    let header = format!("Password: {}", password.trim());
    assert_eq!(daemon.http("POST /learnham", &[&header], invent(Kind::Letter).as_bytes()).0, 200);
}

#[test]
fn an_acknowledged_lesson_survives_a_kill() {
    let site = Site::trained();
    let (daemon, spam) = (site.start(&[]), invent(Kind::Campaign));
    assert_eq!(
        daemon.http("POST /learnspam", &[&format!("Password: {PASSWORD}")], spam.as_bytes()).0,
        200
    );
    drop(daemon);
    assert!(site.score(&spam, &[]) >= 5.0);
    assert_eq!(site.start(&[]).check(&spam, &[])["action"], "add header");
}

#[test]
fn a_huge_message_gets_a_verdict_and_a_stalled_client_holds_up_nobody() {
    let site = Site::trained();
    let daemon = site.start(&[]);
    let mut stalled = std::net::TcpStream::connect(daemon.address("http")).unwrap();
    stalled
        .write_all(b"POST /checkv2 HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\nSubject: ")
        .unwrap();
    let huge = invent(Kind::Offer) + &" ".repeat(100 << 20);
    assert_eq!(daemon.check(&huge, &[])["action"], "add header");
}

#[test]
fn text_from_mail_cannot_forge_a_log_line() {
    let site = Site::new();
    let daemon = site.start(&[]);
    daemon.check(
        "Message-ID: =?utf-8?q?<a>=0AINFO_forged=1B[2J=E2=80=AE?=\n\nhello",
        &["Deliver-To: a\"b"],
    );
    let line = daemon.wait_for_log("forged");
    assert!(line.contains("verdict") && line.is_ascii() && !line.contains('\x1b'), "{line}");
}

#[test]
fn the_metrics_listener_serves_nothing_else() {
    let site = Site::new();
    site.configure("[listen]\nmetrics = 'localhost:0'");
    let daemon = site.start(&[]);
    for (path, status) in [("/metrics", "200"), ("/healthz", "200"), ("/checkv2", "404")] {
        let mut client = crate::support::servers::Lines::connect(&daemon.address("metrics"));
        assert!(
            client.ask(&format!("GET {path} HTTP/1.0\r\n\r\n"), |_| true).contains(status),
            "{path}"
        );
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    let site = Site::trained();
    let page = site.start(&[]).http("GET /metrics", &[], b"").1;
    assert!(page.lines().all(|line| line.starts_with('#') || line.starts_with("mailweir_")));
    succeeded(feed(
        std::process::Command::new("promtool").args(["check", "metrics"]),
        page.as_bytes(),
    ));
}
