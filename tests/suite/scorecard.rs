//! `mailweir report`, alone and beside another filter.

use serde_json::{Value, json};

use crate::support::letter::GTUBE;
use crate::support::{Daemon, Kind, Maildir, Postgres, Site, invent, text, wait_for};

fn report(site: &Site) -> Value {
    serde_json::from_str(&site.run(&["report", "--json"])).unwrap()
}

/// Messages, caught, wrongly junked, missed and unconfirmed.
fn counts(counts: &Value) -> [u64; 5] {
    ["messages", "caught", "wrongly_junked", "missed", "unconfirmed"]
        .map(|key| counts[key].as_u64().unwrap())
}

#[track_caller]
fn wait_for_total(site: &Site, expected: [u64; 5]) -> Value {
    wait_for(&format!("the counts {expected:?}"), || {
        Some(report(site)).filter(|report| counts(&report["total"]) == expected)
    })
}

/// Delivers a message to a folder, and returns it with the log's line on its verdict.
fn deliver(mailbox: &Maildir, daemon: &Daemon, folder: &str, message: String) -> (String, String) {
    mailbox.put(folder, None, &message);
    let line = daemon.wait_until("verdict", &message);
    (message, line)
}

/// Spam whatever has been learned.
fn plain_spam() -> String {
    format!("{}\n{GTUBE}\n", invent(Kind::Offer))
}

fn correct(mailbox: &Maildir, daemon: &Daemon, message: &str, folder: &str) {
    mailbox.move_to(message, folder, Some("S"));
    daemon.wait_until("source=correction", message);
}

#[test]
fn a_dry_run_shows_where_the_filters_disagreed_and_with_whom_the_users_sided() {
    let site = Site::trained();
    let [ana, ben] = ["ana@a.example", "ben@b.example"].map(|name| site.maildir(name));
    ana.add_folder(".Junk");
    let daemon = site.watch(&["--dry-run"]);
    let to_ana = |folder, message| deliver(&ana, &daemon, folder, message);
    let to_ben = |message| deliver(&ben, &daemon, "", message).0;

    to_ana("", invent(Kind::Letter));
    let (_, line) = to_ana(".Junk", plain_spam());
    assert!(line.contains("class=spam") && line.contains("found_in=junk"), "{line}");
    let (rescued, _) = to_ana(".Junk", invent(Kind::Letter));
    correct(&ana, &daemon, &rescued, "");
    let (left_in_junk, line) = to_ana(".Junk", invent(Kind::Letter));
    assert!(line.contains("class=ham"), "{line}");
    daemon.wait_until("lesson class=spam", &left_in_junk);

    let [junked, kept, deleted, _unread] = [(); 4].map(|()| to_ben(plain_spam()));
    correct(&ben, &daemon, &junked, ".Junk");
    ben.move_to(&deleted, ".Trash", Some("S"));
    ben.flag(&kept, "S");
    ben.settle(&daemon);

    let report = wait_for_total(&site, [10, 2, 1, 1, 2]);
    let comparison = &report["total"]["comparison"];
    assert_eq!(
        comparison["other"],
        json!({ "caught": 2, "wrongly_junked": 1, "missed": 1, "unconfirmed": 0 })
    );
    assert_eq!(
        comparison["only_mailweir"],
        json!({ "spam": 1, "left_in_junk": 0, "wanted": 1, "undecided": 2 })
    );
    assert_eq!(
        comparison["only_other"],
        json!({ "spam": 0, "left_in_junk": 1, "wanted": 1, "undecided": 0 })
    );
    let domains = report["domains"].as_array().unwrap().iter();
    let domains: Vec<_> = domains.map(|one| (one["domain"].as_str(), counts(one))).collect();
    assert_eq!(
        domains,
        [(Some("a.example"), [4, 1, 0, 1, 0]), (Some("b.example"), [6, 1, 1, 0, 2])]
    );
    assert_eq!(report["disagreements"].as_array().unwrap().len(), 6);

    daemon.stop();
    let said = site.run(&["report", "--html", &text(&site.path("report.html"))]);
    let page = std::fs::read_to_string(site.path("report.html")).unwrap();
    for sentence in [
        "This was a dry run",
        "mailweir caught 2 spam messages, wrongly junked 1 wanted message, and missed 1 spam message.",
        "The two disagreed on 6 of 10 messages.",
        "Users sided with mailweir on 2 messages, and with the other filter on 2.",
        "b.example",
    ] {
        assert!(said.contains(sentence) && page.contains(sentence), "{sentence}\n{said}");
    }
    assert!(said.contains("ben@b.example") && !page.contains("ben@"));
}

#[test]
fn what_we_learned_from_the_other_filter_or_a_user_earns_us_nothing_on_that_message() {
    let site = Site::trained();
    site.configure("[rules]\nblock_files = ['blocked.txt']");
    site.write("blocked.txt", "");
    let [ana, ben] = ["ana", "ben"].map(|name| site.maildir(name));
    let daemon = site.watch(&["--dry-run"]);
    let from_pest =
        || invent(Kind::Letter).replacen("From: ", "From: jo@pests.example\nX-Was: ", 1);
    let (missed, _) = deliver(&ana, &daemon, "", from_pest());
    let (junked, _) = deliver(&ana, &daemon, ".Junk", from_pest());
    wait_for_total(&site, [2, 0, 0, 1, 0]);
    correct(&ana, &daemon, &missed, ".Junk");

    site.write("blocked.txt", "pests.example");
    let is_spam = |message: &str| site.score(message, &[]) >= 100.0;
    wait_for("the list", || is_spam(&junked).then_some(()));
    daemon.stop();
    let daemon = site.watch(&["--dry-run"]);
    assert!(deliver(&ben, &daemon, ".Junk", junked).1.contains("class=spam"));
    assert!(deliver(&ana, &daemon, "", missed).1.contains("class=spam"));
    assert_eq!(counts(&report(&site)["total"]), [3, 0, 0, 3, 0]);
}

fn alone_it_counts_what_users_corrected(site: &Site) {
    let (ana, daemon) = (site.maildir("ana@a.example"), site.watch(&[]));
    let [_, rescued] = [(); 2].map(|()| ana.deliver_spam(&daemon));
    let [_, missed] = [(); 2].map(|()| ana.deliver(&daemon, Kind::Letter));
    // Sieve files this one on our advice. It is one message, and no other filter's doing.
    let tagged = plain_spam();
    assert!(daemon.tags(&tagged, "ana@a.example"));
    ana.put(".Junk", None, format!("Received: by mx\nX-Spam-Flag: YES\n{tagged}"));
    ana.settle(&daemon);
    correct(&ana, &daemon, &rescued, "");
    correct(&ana, &daemon, &missed, ".Junk");

    let report = wait_for_total(site, [7, 2, 1, 1, 0]);
    assert_eq!((&report["total"]["comparison"], &report["in_dry_run"]), (&Value::Null, &json!(0)));
    assert!(!site.run(&["report"]).contains("other filter"));
    site.run(&["erase", "ana@a.example"]);
    assert!(site.run(&["report"]).contains("no verdicts"));
}

#[test]
fn alone_on_sqlite() {
    alone_it_counts_what_users_corrected(&Site::trained());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn alone_on_postgresql() {
    let postgres = Postgres::new();
    let site = postgres.join(Site::new());
    site.train();
    alone_it_counts_what_users_corrected(&site);
}

#[test]
fn in_transit_the_other_filters_headers_count_and_a_domain_stays_text() {
    let site = Site::trained();
    let daemon = site.start(&["--dry-run"]);
    let letter = invent(Kind::Letter);
    daemon.check(&format!("X-Spam: Yes\n{letter}"), &["Rcpt: ana@a.example, ben@a.example"]);
    daemon.check(&plain_spam(), &["Rcpt: ana@a.example, cy@c.example"]);
    daemon.check(&invent(Kind::Letter), &["Rcpt: jo@<script>\u{9b}2J\u{202e}.example"]);
    site.learn(&letter, &["--ham", "--mailbox", "ben@a.example"]);

    let report = report(&site);
    assert_eq!(counts(&report["total"]), [3, 0, 0, 0, 1]);
    assert_eq!(report["total"]["comparison"]["other"]["wrongly_junked"], 1);
    assert_eq!(counts(&report["domains"][0]), [1, 0, 0, 0, 1]);
    assert_eq!(report["domains"][0]["domain"], Value::Null);
    assert_eq!(report["domains"][2]["domain"], "a.example");
    let said = site.run(&["report", "--since", "30d", "--html", "page.html"]);
    let page = std::fs::read_to_string(site.path("page.html")).unwrap();
    assert!(said.contains("<script>") && page.contains("script") && !page.contains("<script"));
    assert!(![&said, &page].iter().any(|text| text.contains(['\u{9b}', '\u{202e}'])));
    assert!(said.contains("Verdicts are kept for 14 days"), "{said}");
}

#[test]
fn imported_mail_is_not_counted_and_a_site_without_verdicts_is_told_why() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let old = invent(Kind::Letter);
    let draft = site.write("mail/draft", &old);
    let last_week = std::time::SystemTime::now() - std::time::Duration::from_hours(5 * 24);
    std::fs::File::open(&draft).unwrap().set_modified(last_week).unwrap();
    std::fs::rename(draft, ana.root.join("cur/1.old:2,S")).unwrap();
    daemon.wait_until("verdict", &old);
    ana.settle(&daemon);
    wait_for_total(&site, [2, 0, 0, 0, 0]);
    site.configure("[store]\nverdict_days = 0");
    assert!(site.refusal(&["report"]).contains("raise `verdict_days`"));
}
