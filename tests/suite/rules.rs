//! The admin's lists, thresholds and actions, for the site, a domain and a mailbox.

use rustix::process::Signal;

use crate::clients::request;
use crate::support::letter::{GTUBE, TRUST, forged, real};
use crate::support::servers::Lines;
use crate::support::visitor::Visitor;
use crate::support::{Kind, Site, feed, invent, succeeded};

const ANA: &str = "ana@example.test";
const BEN: &str = "ben@example.test";

fn with_file(name: &str, content: &str) -> String {
    format!(
        "From: jo@far.example\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\n\
         See you on Monday, and say hello to everyone.\n--b\nContent-Type: application/octet-stream\n\
         Content-Disposition: attachment; filename=\"{name}\"\n\n{content}\n--b--\n"
    )
}

#[test]
fn the_narrowest_list_decides() {
    let site = Site::new();
    site.configure(&format!(
        "{TRUST}[rules]\nblock = ['pests.example', 'attachment:iso', '203.0.113.0/24']\n\
         [rules.for.'example.test']\nallow = ['jo@pests.example']\n\
         [rules.for.'{BEN}']\nblock = ['jo@pests.example']\nallow = ['attachment:iso', '203.0.113.9']"
    ));
    let daemon = site.start(&[]);
    for (message, expected) in [
        (real("kim@mail.pests.example").sends(Kind::Letter), [true, true, true]),
        (real("jo@pests.example").sends(Kind::Letter), [true, false, true]),
        (forged("jo@pests.example").sends(Kind::Letter), [true, true, true]),
        (forged("jo@far.example").sends(Kind::Letter), [true, true, false]),
        (with_file("Disk.ISO", "x"), [true, true, false]),
        (with_file("iso.txt", "x"), [false, false, false]),
    ] {
        let blocked = |to| daemon.check(&message, &[&format!("Rcpt: {to}")])["score"] == 100.0;
        assert_eq!(["cy@else.test", ANA, "Ben+x@Example.test"].map(blocked), expected, "{message}");
    }
}

#[test]
fn a_kind_of_attachment_is_blocked_under_any_name() {
    let site = Site::new();
    site.configure("[rules]\nblock = ['attachment:pdf']");
    assert_eq!(site.score(&with_file("notes.dat", "%PDF-1.4\n1 0 obj\n<<>>\nendobj"), &[]), 100.0);
}

#[test]
fn a_list_file_is_read_again_when_it_changes_and_outlives_its_faults() {
    let site = Site::trained();
    let replace =
        |text: &str| std::fs::rename(site.write("draft", text), site.path("pests")).unwrap();
    replace("one.example\n");
    site.configure("[rules]\nblock_files = ['pests']");
    let daemon = site.start(&[]);
    let blocks = |domain| daemon.tags(&real(&format!("jo@{domain}")).sends(Kind::Letter), ANA);
    assert!(blocks("one.example") && !blocks("two.example"));

    replace("# Since May\ntwo.example\nthree.example REJECT\n");
    daemon.wait_for_trouble("list_files", "line 3");
    assert!(!blocks("one.example") && blocks("two.example") && !blocks("three.example"));
    assert!(site.diagnosis().contains("line 3"));

    std::fs::remove_file(site.path("pests")).unwrap();
    daemon.wait_for_trouble("list_files", "cannot read the list");
    assert!(blocks("two.example"));
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    assert!(blocks("two.example"));

    replace("three.example");
    daemon.wait_for_health();
    assert!(blocks("three.example"));
}

#[test]
fn the_test_string_is_spam_on_a_site_without_lessons_and_from_an_allowed_host() {
    let site = Site::new();
    site.configure("[rules]\nallow = ['192.0.2.7']\nreject_score = 15");
    let daemon = site.start(&[]);
    let test = real("jo@far.example").writes("Test", GTUBE);
    assert_eq!(daemon.action(&test, ANA), "reject");
    assert!(daemon.wait_until("verdict", &test).contains("rule=\"gtube\""));
}

#[test]
fn a_message_for_several_gets_the_mildest_action_of_any() {
    let site = Site::trained();
    site.configure(
        "[rules]\nblock = ['pests.example']\nreject_score = 50\nreject_text = 'Call 100% of us'\n\
         [rules.for.'ben@example.test']\nreject_score = inf\n\
         [rules.for.'cy@example.test']\nallow = ['192.0.2.7']",
    );
    let (daemon, pest) = (site.start(&[]), real("jo@pests.example").sends(Kind::Letter));
    let refused = daemon.check(&pest, &["Rcpt: ana@example.test", "Rcpt: di@example.test"]);
    assert_eq!(refused["action"], "reject");
    assert_eq!(refused["messages"]["smtp_message"], "Call 100% of us");
    assert_eq!(daemon.action(&pest, &format!("{ANA},{BEN}")), "add header");
    assert_eq!(daemon.action(&pest, &format!("{ANA},cy@example.test,{BEN}")), "no action");
    assert_eq!(daemon.metric(r#"mailweir_actions_total{action="reject"}"#), 1.0);
}

#[test]
fn a_threshold_holds_in_the_headers_the_protocols_the_watcher_and_the_console() {
    let site = Site::trained();
    site.configure(
        "[site]\ndomains = ['example.test']\n[rules.for.'example.test']\nspam_score = 90\n\
         [rules.for.ben]\nspam_score = 4",
    );
    let maildirs = ["ana", "ben"].map(|user| site.maildir(user));
    let daemon = site.watch(&["--spamd", "127.0.0.1:0"]);
    for (to, required, is_spam) in
        [(ANA, 90.0, false), (BEN, 4.0, true), ("cy@else.test", 5.0, true)]
    {
        let offer = invent(Kind::Offer);
        let answer = daemon.check(&offer, &[&format!("Rcpt: {to}")]);
        assert_eq!(answer["required_score"], required);
        assert_eq!(answer["action"] == "add header", is_spam);

        let piped =
            succeeded(feed(site.command().args(["filter", "--mailbox", to]), offer.as_bytes()));
        assert!(piped.contains(&format!(" required={required:.1}\n")), "{piped}");
        assert_eq!(piped.contains("X-Spam-Flag"), is_spam);

        let asked =
            String::from_utf8(request(&format!("CHECK SPAMC/1.5\r\nUser: {to}"), &offer)).unwrap();
        let said =
            Lines::connect(&daemon.address("spamd")).ask(&asked, |line| line.starts_with("Spam:"));
        assert!(said.ends_with(&format!(" / {required:.1}\r\n")), "{said}");
        assert_eq!(said.contains("True"), is_spam);
    }
    let [kept, junked] =
        [maildirs[0].deliver(&daemon, Kind::Offer), maildirs[1].deliver_spam(&daemon)];
    maildirs[0].settle(&daemon);
    assert_eq!(maildirs[0].folder_of(&kept), "");
    let visitor = Visitor::sign_in(&daemon);
    for (message, class) in [(kept, "ham"), (junked, "spam")] {
        let page = visitor.get(&format!("/console/message/{}", visitor.id_of(&message)));
        assert_eq!(page.values("class=\"score ").first(), Some(&class));
    }
}

#[test]
fn one_line_says_what_happened() {
    let site = Site::trained();
    site.configure("[rules]\nblock = ['pests.example']\nreject_score = 50");
    let (daemon, pest) = (site.start(&[]), real("jo@pests.example").sends(Kind::Letter));
    let envelope = [
        "Queue-Id: 4F2A1B",
        "IP: 192.0.2.7",
        "From: <bounce@pests.example>",
        "Rcpt: ana@example.test,ben@example.test",
    ];
    let expected = "action=reject rule=\"block pests.example\" queue_id=\"4F2A1B\" client=192.0.2.7 \
        sender=\"bounce@pests.example\" recipients=\"ana@example.test,ben@example.test\"";
    daemon.check(&pest, &envelope);
    let line = daemon.wait_until("verdict", &pest);
    assert!(line.ends_with(expected), "{line}");
}

#[test]
fn rules_that_would_do_harm_or_nothing_are_refused() {
    let site = Site::new();
    for (rules, cause) in [
        ("spam_score = 0", "from 1 to 99"),
        ("spam_score = 8\nreject_score = 6", "not even spam"),
        ("reject_text = \"Two\\nlines\"", "one line"),
        ("obey_dmarc = true", "needs `resolver`"),
        ("[rules.for.'*.example.test']", "one domain or mailbox"),
        ("[rules.for.ana]\nallow = ['jo@far.example']", "authenticated"),
    ] {
        site.configure(&format!("[rules]\n{rules}"));
        assert!(site.refusal(&["status"]).contains(cause), "{rules}");
    }
}

#[test]
fn one_spamassassin_file_serves_as_both_lists_also_after_a_reload() {
    let site = Site::new();
    site.write(
        "local.cf",
        "required_score 5.0\nwhitelist_from *@partner.example\nblacklist_from jo@pests.example\n",
    );
    site.configure(&format!(
        "{TRUST}[rules]\nallow_files = ['local.cf']\nblock_files = ['local.cf']"
    ));
    let daemon = site.start(&[]);
    let score =
        |author: &str| daemon.check(&real(author).sends(Kind::Letter), &[])["score"].as_f64();
    let scores = || ["al@partner.example", "jo@pests.example"].map(score);
    assert_eq!(scores(), [Some(-100.0), Some(100.0)]);
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    assert_eq!(scores(), [Some(-100.0), Some(100.0)]);
    assert!(!daemon.has_logged(&["local.cf"]));
}
