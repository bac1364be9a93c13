//! The ways of Gmail, Microsoft 365 and Yahoo, on a scripted server and in a synced Maildir.

use mailweir::internals::features::{Envelope, Settings};

use crate::support::provider::{ALL_MAIL, DAY, GMAIL_SPAM, Provider};
use crate::support::{Kind, Site, invent, message_id, wait_for};

const SEEN: &str = "\\Seen";

fn stub(number: u32) -> String {
    format!(
        "From: Microsoft Exchange Server\nMessage-ID: <stub{number}@example.org>\n\
         Subject: Retrieval using the IMAP4 protocol failed for the following message: {number}\n\n\
         The server couldn't retrieve the following message.\n"
    )
}

fn microsoft() -> Provider {
    let provider = Provider::new("", "Junk Email");
    let mut account = provider.account();
    account.greeting = "The Microsoft Exchange IMAP4 service is ready.";
    account.fill(&["INBOX"], SEEN, 1, Kind::Letter, 300);
    account.fill(&["Junk Email"], "", 1, Kind::Offer, 30);
    drop(account);
    provider
}

#[test]
fn gmails_archive_teaches_and_no_message_is_downloaded_twice() {
    let (provider, site) = (Provider::gmail(), Site::new());
    let mut account = provider.account();
    account.fill(&[ALL_MAIL], SEEN, 2, Kind::Letter, 60);
    account.fill(&[ALL_MAIL], "", 2, Kind::Offer, 7);
    account.fill(&[ALL_MAIL, "[Gmail]/Gesendet"], SEEN, 2, Kind::Letter, 9);
    let labelled = account.fill(&[ALL_MAIL, "Bills", "INBOX"], SEEN, 1, Kind::Letter, 5);
    account.fill(&[GMAIL_SPAM], "", 1, Kind::Offer, 20);
    drop(account);
    let daemon = provider.watch(&site, "");
    assert_eq!((site.lessons(), provider.account().downloads.len()), ([65, 20, 0], 85));

    provider.account().move_to(&labelled[0], &["INBOX", "Bills"], &[]);
    provider.settle(&daemon);
    assert_eq!(
        (site.lessons(), provider.account().times_downloaded(&labelled[0])),
        ([65, 20, 0], 2)
    );
    provider.account().move_to(&labelled[0], &[], &[GMAIL_SPAM]);
    daemon.wait_until("lesson class=spam source=correction", &labelled[0]);
}

#[test]
fn an_archive_that_comes_to_light_later_is_scanned_and_not_imported() {
    let (provider, site) =
        (Provider::new("CONDSTORE SPECIAL-USE X-GM-EXT-1", GMAIL_SPAM), Site::new());
    let daemon = provider.watch(&site, "");
    let mut account = provider.account();
    account.add_folder(ALL_MAIL, "\\All");
    account.fill(&[ALL_MAIL], SEEN, 2, Kind::Letter, 6);
    account.fill(&[ALL_MAIL], "", 2, Kind::Offer, 30);
    drop(account);
    provider.settle(&daemon);
    assert_eq!((site.lessons(), provider.account().downloads.len()), ([6, 0, 0], 6 + 2));
}

#[test]
fn spam_that_gmail_delivers_under_a_label_is_filed_and_can_be_rescued() {
    let (provider, site, spam) = (Provider::gmail(), Site::trained(), invent(Kind::Offer));
    let daemon = provider.watch(&site, "");
    provider.account().put(&["Bills", ALL_MAIL, "INBOX"], "", 0, &spam);
    daemon.wait_until("moved to=junk", &spam);
    provider.settle(&daemon);
    assert_eq!(provider.account().folders_of(&spam), [GMAIL_SPAM]);
    assert_eq!(site.lessons(), [60, 60, 120]);
    provider.account().move_to(&spam, &[GMAIL_SPAM], &["Bills", ALL_MAIL, "INBOX"]);
    daemon.wait_until("lesson class=ham source=correction", &spam);
    provider.settle(&daemon);
    assert_eq!(provider.account().folders_of(&spam), ["INBOX", "Bills", ALL_MAIL]);
}

#[test]
fn throttling_stops_all_commands_and_does_not_end_the_first_scan() {
    let words = "Request is throttled. Suggested Backoff Time: 299910 milliseconds";
    for refusal in [format!("TAG NO {words}\r\n"), format!("* BYE {words}\r\nTAG BAD gone\r\n")] {
        let (provider, site) = (microsoft(), Site::new());
        provider.script(move |command, answer| {
            if command.contains("BODY.PEEK[]") {
                answer.clone_from(&refusal);
            }
        });
        let daemon = provider.start(&site, "");
        daemon.wait_for_trouble("mailbox", "waiting 300 s");
        assert_eq!(daemon.metric(r#"mailweir_watcher_mailboxes{state="scanning"}"#), 1.0);
        assert!(!daemon.has_logged(&["scan complete"]));
        let commands = &provider.account().commands;
        assert_eq!(
            commands.iter().position(|it| it.contains("BODY.PEEK[]")),
            Some(commands.len() - 1)
        );
    }
}

#[test]
fn after_each_wait_the_first_scan_goes_on_where_it_was() {
    let (provider, site, mut fetches) = (microsoft(), Site::new(), 0);
    provider.script(move |command, answer| {
        fetches += usize::from(command.contains("BODY.PEEK"));
        if command.contains("BODY.PEEK") && [2, 6].contains(&fetches) {
            *answer =
                "TAG BAD Request is throttled. Suggested Backoff Time: 20 milliseconds\r\n".into();
        }
    });
    let daemon = provider.watch(&site, "");
    assert_eq!(site.lessons(), [300, 30, 0]);
    assert_eq!(provider.account().commands.iter().filter(|it| it.starts_with("LOGIN")).count(), 3);
    daemon.wait_for_health();
}

#[test]
fn a_server_that_refuses_every_fetch_is_not_hammered_and_one_damaged_message_stops_no_other() {
    let (provider, site, damaged) = (microsoft(), Site::new(), invent(Kind::Letter));
    provider.account().put(&["INBOX"], SEEN, DAY, &damaged);
    provider.script(|command, answer| {
        if command.contains("BODY.PEEK[]") {
            *answer = "TAG NO Server Unavailable. 15\r\n".into();
        }
    });
    let daemon = provider.watch(&site, "");
    daemon.wait_for_trouble("mailbox", "Server Unavailable");
    let account = provider.account();
    let rounds = account.commands.iter().filter(|it| it.starts_with("LIST")).count();
    assert!(account.commands.iter().filter(|it| it.contains("BODY.PEEK[]")).count() <= 15 * rounds);
    drop(account);

    provider.script(move |command, answer| {
        if command.contains("BODY.PEEK[]") && answer.contains(message_id(&damaged)) {
            *answer = "TAG NO Some of the messages cannot be read\r\n".into();
        }
    });
    provider.settle(&daemon);
    wait_for("the lessons", || (site.lessons() == [300, 30, 0]).then_some(()));
}

#[test]
fn microsofts_calendar_and_its_stubs_teach_nothing() {
    let (provider, site) = (microsoft(), Site::new());
    let mut account = provider.account();
    ["Calendar", "Calendar/Birthdays", "Termine"]
        .iter()
        .for_each(|name| account.add_folder(name, ""));
    account.fill(&["Calendar/Birthdays"], SEEN, 1, Kind::Letter, 5);
    (0..5).for_each(|number| account.put(&["Termine"], SEEN, DAY, &stub(number)));
    drop(account);
    let daemon = provider.watch(&site, "");
    provider.account().move_to(&stub(0), &["Termine"], &["Junk Email"]);
    let forged = format!("Received: from out.example ([192.0.2.7]) by mx.example\n{}", stub(8));
    provider.account().put(&["INBOX"], "", 0, &stub(7));
    provider.account().put(&["INBOX"], "", 0, &forged);
    daemon.wait_until("verdict", &forged);
    provider.settle(&daemon);
    assert_eq!(site.lessons(), [300, 30, 0]);
    assert!(!daemon.has_logged(&["stub7"]));
}

#[test]
fn microsofts_own_hops_are_not_the_client() {
    let client = |edge: &str| {
        let message = format!(
            "Received: from AM9PR01MB1.eurprd01.prod.outlook.com (2603:10a6:20b:2d9::7) by AS8PR01MB2.eurprd01.prod.outlook.com with HTTPS\n\
             Received: from DB5PEPF01.eurprd02.prod.outlook.com (2603:10b6:10:1:cafe::3c) by DB9PR01CA3.outlook.office365.com (2603:10a6:10:1::1)\n\
             Received: from out.example ({edge}) by DB5PEPF01.mail.protection.outlook.com (10.167.8.1)\n\
             Received: from forged.example (198.51.100.1) by out.example\n\nHello\n"
        );
        Settings::default().read(message.as_bytes(), &Envelope::default()).arrival.address
    };
    // The last two are another customer's mail, and a machine that someone rents from Microsoft.
    for edge in ["192.0.2.7", "2a01:111:f403:2009::601", "2603:1030:20e:3::23c"] {
        assert_eq!(client(edge), edge.parse().ok());
    }
}

#[test]
fn too_many_connections_is_no_wrong_password_and_is_tried_again() {
    let (provider, site, mut logins) = (Provider::gmail(), Site::new(), 0);
    provider.script(move |command, answer| {
        logins += usize::from(command.starts_with("LOGIN"));
        if logins == 1 {
            *answer = "TAG NO [ALERT] Too many simultaneous connections. (Failure)\r\n".into();
        }
    });
    let daemon = provider.start(&site, "");
    assert!(!daemon.wait_for_log("has too many connections").contains("password"));
    daemon.wait_for_log("working again");
}

#[test]
fn a_partial_answer_is_completed_whether_or_not_the_server_announces_its_limit() {
    for capabilities in ["MESSAGELIMIT=25", ""] {
        let (provider, site) = (Provider::new(capabilities, "Bulk"), Site::new());
        provider.account().fetch_limit = Some(25);
        provider.account().fill(&["INBOX"], SEEN, 1, Kind::Letter, 120);
        provider.account().fill(&["Bulk"], "", 1, Kind::Offer, 60);
        let daemon = provider.watch(&site, "");
        assert_eq!(site.lessons(), [120, 60, 0]);
        assert!(!daemon.has_logged(&["WARN"]));
    }
}

#[test]
fn mail_that_passes_in_and_out_of_yahoos_sight_has_not_moved() {
    let (provider, site) = (Provider::new("MESSAGELIMIT=20", "Bulk"), Site::trained());
    provider.account().window = Some(20);
    let letters = provider.account().fill(&["INBOX"], SEEN, 1, Kind::Letter, 30);
    let daemon = provider.watch(&site, "");
    letters[22..].iter().for_each(|letter| provider.account().move_to(letter, &["INBOX"], &[]));
    provider.settle(&daemon);
    assert!(letters[..10].iter().all(|letter| provider.account().times_downloaded(letter) == 0));

    // The console and search leave out what its owner has deleted.
    let hidden = format!("{}quincunx\n", invent(Kind::Letter));
    provider.account().put(&["INBOX"], "", 0, &hidden);
    let is_found = || site.run(&["search", "quincunx"]).contains("About");
    wait_for("the index", || is_found().then_some(()));
    (0..10).for_each(|_| provider.settle(&daemon));
    assert!(is_found());
}

#[test]
fn malformed_lines_cost_only_what_they_say() {
    let (provider, site, spam) = (Provider::new("", "Junk"), Site::trained(), invent(Kind::Offer));
    provider.account().fill(&["INBOX"], "\\Seen 100% \"odd\"", 1, Kind::Letter, 5);
    provider.script(|command, answer| {
        if command.starts_with("EXAMINE") || command.contains("FETCH") {
            answer.insert_str(0, "* FLAGS (\\Seen a(b)\r\n* XSURPRISE {6}\r\nA9 OK\n\r\n");
        }
    });
    let daemon = provider.watch(&site, "");
    assert_eq!(site.lessons()[0], 65);
    assert!(!daemon.has_logged(&["WARN"]));

    provider.script(|command, answer| {
        if command.starts_with("FETCH") {
            *answer = answer.replace("* 2 FETCH (UID 2", "* 2 FETCH ((UID 2");
        }
    });
    provider.account().put(&["INBOX"], "", 0, &spam);
    daemon.wait_until("moved to=junk", &spam);
    daemon.wait_for_trouble("mailbox", "cannot read all of the folder \"INBOX\"");
    provider.script(|_, _| ());
    provider.settle(&daemon);
    daemon.wait_for_health();
    let account = provider.account();
    assert_eq!(account.downloads.len() - account.times_downloaded(&spam), 5 + 2);
}

#[test]
fn a_folder_that_the_server_will_not_describe_is_named() {
    let (provider, site) = (Provider::new("", "Junk"), Site::new());
    provider.account().add_folder("Locked", "");
    provider.script(|command, answer| {
        if command.starts_with("STATUS \"Locked") {
            *answer = "TAG NO [NOPERM] Permission denied\r\n".into();
        }
    });
    let daemon = provider.watch(&site, "");
    daemon.wait_for_trouble("mailbox", "the folder \"Locked\"");
    provider.settle(&daemon);
}

#[test]
fn in_a_synced_maildir_bulk_is_junk_and_gmails_views_teach_nothing() {
    let site = Site::new();
    let (yahoo, gmail, own) = (site.maildir("yahoo"), site.maildir("gmail"), site.maildir("own"));
    yahoo.fill("Bulk", "", Kind::Offer, 3);
    for view in ["[Gmail]/Alle Nachrichten", ".[Google Mail].Wichtig", "Tous les messages"] {
        gmail.fill(view, "", Kind::Offer, 5);
    }
    std::fs::write(own.root.join("dovecot-uidlist"), "").unwrap();
    own.fill(".Bulk", "S", Kind::Newsletter, 7);
    site.watch(&[]).stop();
    assert_eq!(site.lessons(), [7, 3, 0]);

    // A copy under All Mail is no deletion, so it keeps no spam from being filed or rescued.
    site.train();
    let (daemon, spam) = (site.watch(&[]), invent(Kind::Offer));
    gmail.put("[Gmail]/Alle Nachrichten", None, &spam);
    gmail.settle(&daemon);
    gmail.put("", None, &spam);
    daemon.wait_until("moved to=junk", &spam);
    assert_eq!(yahoo.folder_of(&yahoo.deliver_spam(&daemon)), "Bulk");
}
