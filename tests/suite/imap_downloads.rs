//! What is downloaded from an IMAP account, and what is not.

use crate::support::provider::{DAY, Provider};
use crate::support::{Kind, Site, invent, wait_for};

const SEEN: &str = "\\Seen";

/// An account whose first scan takes 200 hams and 20 spams. Returns it with 50 older hams, oldest first.
fn with_old_mail() -> (Provider, Vec<String>) {
    let provider = Provider::new("CONDSTORE", "Junk");
    let mut account = provider.account();
    account.add_folder("Kept", "");
    let old = account.fill(&["INBOX"], SEEN, 400, Kind::Letter, 50);
    account.fill(&["INBOX"], SEEN, 1, Kind::Letter, 200);
    account.fill(&["Junk"], "", 1, Kind::Offer, 20);
    drop(account);
    (provider, old)
}

fn padded(kind: Kind, bytes: usize) -> String {
    invent(kind) + &format!("{}\n", "-".repeat(98)).repeat(bytes / 100)
}

#[test]
fn a_first_scan_downloads_its_lessons_and_a_restart_nothing() {
    let ((provider, _), site) = (with_old_mail(), Site::new());
    let mut account = provider.account();
    ["Trash", "Sent"].iter().for_each(|name| account.add_folder(name, ""));
    account.fill(&["Trash"], SEEN, 1, Kind::Letter, 10);
    account.fill(&["INBOX"], "", 100, Kind::Letter, 10);
    let letter =
        "From: ana@example.org\nTo: pen@pal.example\nMessage-ID: <1@example.org>\n\nHello\n";
    account.put(&["Sent"], SEEN, DAY, letter);
    drop(account);
    provider.watch(&site, "").stop();
    assert_eq!((site.lessons(), provider.account().downloads.len()), ([200, 20, 0], 220));
    let reply = site.write("reply.eml", "From: pen@pal.example\nSubject: Re: Hi\n\nHi again.\n");
    site.run(&["learn", "--ham", "--mailbox", "ana@example.org", &reply]);
    let explained = site.run(&["explain", "--json", "--mailbox", "ana@example.org", &reply]);
    assert!(explained.contains("has written to"), "{explained}");
    provider.watch(&site, "");
    assert_eq!(provider.account().downloads.len(), 220);
}

#[test]
fn mail_that_was_not_downloaded_teaches_when_it_is_junked_or_marked_but_not_when_it_is_refiled() {
    let ((provider, old), site) = (with_old_mail(), Site::new());
    let daemon = provider.watch(&site, "");
    old[..40].iter().for_each(|message| provider.account().move_to(message, &["INBOX"], &["Kept"]));
    provider.settle(&daemon);
    assert!(old.iter().all(|message| provider.account().times_downloaded(message) == 0));

    provider.account().move_to(&old[0], &["Kept"], &["Junk"]);
    daemon.wait_until("lesson class=spam source=tidying", &old[0]);
    provider.account().set_flags(&old[1], "\\Seen $Junk");
    daemon.wait_until("lesson class=spam source=keyword", &old[1]);
    assert_eq!(site.lessons()[..2], [200, 22]);
    // Both are now known by their bytes, so later lessons replace these.
    provider.account().move_to(&old[0], &["Junk"], &["INBOX"]);
    daemon.wait_until("lesson class=ham source=tidying", &old[0]);
    site.learn(&old[1], &["--ham", "--mailbox", "ana@example.org"]);
    assert_eq!(site.lessons()[..2], [202, 20]);
}

#[test]
fn old_spam_that_a_client_uploads_to_the_inbox_is_a_rescue_and_one_that_is_sent_again_is_not() {
    let (provider, site) = (Provider::new("", "Junk"), Site::trained());
    let delivered = |message: &str, days: i64| {
        let at = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(days * DAY);
        format!("Received: by mx.example.org; {}\n{message}", at.strftime("%d %b %Y %T +0000"))
    };
    let (rescued, repeated) = (delivered(&invent(Kind::Offer), 500), invent(Kind::Offer));
    let mut account = provider.account();
    account.put(&["Junk"], "", 500 * DAY, &rescued);
    account.put(&["Junk"], "", 500 * DAY, &delivered(&repeated, 500));
    account.fill(&["Junk"], "", 400, Kind::Offer, 200);
    account.fill(&["INBOX"], SEEN, 1, Kind::Letter, 1);
    drop(account);
    let daemon = provider.watch(&site, "");
    let mut account = provider.account();
    assert_eq!(account.downloads.len(), 201);
    [&rescued, &repeated].iter().for_each(|message| account.move_to(message, &["Junk"], &[]));
    account.put(&["INBOX"], SEEN, 0, &rescued);
    account.put(&["INBOX"], "", 0, &delivered(&repeated, 0));
    drop(account);
    daemon.wait_until("lesson class=ham", &rescued);
    daemon.wait_until("moved to=junk", &repeated);
    assert_eq!(site.lessons()[..2], [60 + 2, 60 + 200]);
}

#[test]
fn past_the_budget_old_mail_waits_through_a_restart_while_new_mail_and_corrections_go_on() {
    let (provider, site) = (Provider::new("CONDSTORE", "Junk"), Site::trained());
    let old: Vec<_> = (0..30).map(|_| padded(Kind::Letter, 100_000)).collect();
    for (age, message) in (1..).zip(&old) {
        provider.account().put(&["INBOX"], SEEN, age * 3600, message);
    }
    let daemon = provider.watch(&site, "daily_download_mb = 1");
    daemon.wait_for_log("daily_download_mb is used up");
    assert_eq!(site.lessons()[0], 60 + 10);
    assert!(provider.account().bytes_sent < 1_110_000);
    assert_eq!(provider.account().times_downloaded(&old[0]), 1);
    daemon.stop();

    let (daemon, spam) = (provider.watch(&site, "daily_download_mb = 1"), invent(Kind::Offer));
    provider.account().put(&["INBOX"], "", 0, &spam);
    daemon.wait_until("moved to=junk", &spam);
    provider.account().move_to(&old[29], &["INBOX"], &["Junk"]);
    daemon.wait_until("lesson class=spam source=correction", &old[29]);
    assert_eq!(provider.account().downloads.len(), 10 + 2);
    provider.settle(&daemon);
    daemon.stop();

    let _daemon = provider.watch(&site, "daily_download_mb = 5");
    assert_eq!(site.lessons()[..2], [60 + 29, 60 + 1]);
    assert!(old.iter().all(|message| provider.account().times_downloaded(message) == 1));
}

#[test]
fn an_import_keeps_to_the_budget_and_is_learned_when_there_is_more() {
    let (provider, site) = (Provider::new("CONDSTORE", "Junk"), Site::trained());
    let daemon = provider.watch(&site, "daily_download_mb = 1");
    let mut account = provider.account();
    (1..=40)
        .for_each(|age| account.put(&["INBOX"], SEEN, age * 3600, &padded(Kind::Letter, 50_000)));
    drop(account);
    daemon.wait_for_log("daily_download_mb is used up");
    assert!(provider.account().bytes_sent < 1_110_000);
    daemon.stop();
    let _daemon = provider.watch(&site, "daily_download_mb = 10");
    wait_for("the lessons", || (site.lessons()[0] == 60 + 40).then_some(()));
}

#[test]
fn a_flood_of_large_mail_is_scored_by_its_beginning() {
    let (provider, site) = (Provider::new("CONDSTORE", "Junk"), Site::trained());
    let daemon = provider.watch(&site, "daily_download_mb = 1");
    let sent = [(); 2].map(|()| {
        let (message, before) = (padded(Kind::Letter, 3_000_000), provider.account().bytes_sent);
        provider.account().put(&["INBOX"], SEEN, 0, &message);
        daemon.wait_until("verdict", &message);
        (provider.account().bytes_sent - before) / 1_000_000
    });
    assert_eq!(sent, [3, 1]);
}

#[test]
fn a_change_in_a_large_folder_lists_only_its_newest_end() {
    for capabilities in ["", "CONDSTORE"] {
        let (provider, site) = (Provider::new(capabilities, "Junk"), Site::new());
        let kept = provider.account().fill(&["INBOX"], "", 100, Kind::Letter, 1500);
        let daemon = provider.watch(&site, "");
        let lists_oldest =
            || provider.account().commands.iter().any(|it| it.starts_with("FETCH 1:"));
        provider.account().commands.clear();
        provider.account().move_to(&kept[1400], &["INBOX"], &[]);
        provider.settle(&daemon);
        assert!(!lists_oldest());
        provider.account().move_to(&kept[0], &["INBOX"], &[]);
        provider.settle(&daemon);
        assert!(lists_oldest());
    }
}
