//! Sorting into folders: in Maildirs, over IMAP, and as a suggestion.

use std::cell::RefCell;
use std::io::Write;

use fastrand::Rng;
use serde_json::Value;

use crate::support::servers::{Imap, Lines, dovecot_config, send, with_mail_server};
use crate::support::{
    Daemon, Kind, Maildir, PASSWORD, Postgres, Site, feed, invent, message_id, recipe, succeeded,
    wait_for,
};

pub const BILLS: &str =
    "billing invoice payment amount overdue receipt balance statement tariff meter";
pub const CHOIR: &str = "choir rehearsal soprano tenor concert hymn conductor anthem tempo chorus";
pub const GARDEN: &str =
    "allotment compost seedlings tomatoes watering greenhouse harvest weeds shed soil";
const TRAVEL: &str =
    "railway ticket platform departure luggage timetable sleeper carriage fare journey";
const OPT_IN: &str = "[watch]\nsort = ['Ana*']\n";

/// A made-up message on a topic, from the topic's own sender.
pub fn about(topic: &str) -> String {
    thread_local!(static RNG: RefCell<Rng> = const { RefCell::new(Rng::with_seed(1)) });
    let words: Vec<_> = topic.split(' ').collect();
    RNG.with_borrow_mut(|rng| {
        let serial = rng.u64(..);
        let mut pick = |count: usize| (0..count).map(|_| words[rng.usize(..words.len())]).collect::<Vec<_>>().join(" ");
        let (subject, text, sender) = (pick(3), pick(25), words[0]);
        format!("From: desk@{sender}.example\nTo: ana@example.test\nSubject: {subject}\nMessage-ID: <{serial}@{sender}.example>\n\nHello,\n{text}\n")
    })
}

fn fill(maildir: &Maildir, folder: &str, topic: &str) -> Vec<String> {
    (0..15)
        .map(|_| about(topic))
        .inspect(|message| _ = maildir.put(folder, Some("S"), message))
        .collect()
}

/// A Maildir with bills and choir mail in folders, and letters in the Inbox.
pub fn filled(site: &Site, user: &str) -> Maildir {
    let maildir = site.maildir(user);
    maildir.fill("", "S", Kind::Letter, 20);
    fill(&maildir, ".Bills", BILLS);
    fill(&maildir, ".Ch&APY-re.Town", CHOIR);
    maildir
}

fn start(site: &Site, options: &[&str]) -> Daemon {
    let daemon = site.watch(options);
    daemon.wait_for_log("sorting into folders");
    daemon
}

/// Delivers a message, and gives the folder that it is in once the daemon is done with it.
fn deliver(maildir: &Maildir, daemon: &Daemon, message: &str) -> String {
    maildir.put("", None, message);
    daemon.wait_until("verdict", message);
    maildir.settle(daemon);
    maildir.folder_of(message)
}

fn checked(site: &Site, message: &str, options: &[&str]) -> Value {
    let output = feed(site.command().args(["check", "--json"]).args(options), message.as_bytes());
    serde_json::from_str(&succeeded(output)).unwrap()
}

#[test]
fn only_new_unread_ham_of_a_mailbox_that_opted_in_is_sorted_and_undo_takes_it_back() {
    let site = Site::trained();
    let [ana, ben] = ["ana", "ben"].map(|user| filled(&site, user));
    fill(&ana, ".Archive.2026", GARDEN);
    let old = about(BILLS);
    ana.put("", None, &old);
    site.configure(OPT_IN);
    let daemon = start(&site, &[]);

    let [bill, song, read] = [BILLS, CHOIR, BILLS].map(about);
    assert_eq!(deliver(&ana, &daemon, &bill), ".Bills");
    assert_eq!(deliver(&ana, &daemon, &song), ".Ch&APY-re.Town");
    ana.put("", Some("S"), &read);
    ana.deliver_spam(&daemon);
    for stays in [about(GARDEN), about(TRAVEL), invent(Kind::Letter)] {
        assert_eq!(deliver(&ana, &daemon, &stays), "");
    }
    assert_eq!([ana.folder_of(&old), ana.folder_of(&read)], ["", ""]);
    assert_eq!(deliver(&ben, &daemon, &about(BILLS)), "");
    assert_eq!(daemon.metric("mailweir_moves_total{to=\"folder\"}"), 2.0);

    ana.move_to(&song, ".Archive.2026", Some("S"));
    ana.settle(&daemon);
    let undone = site.run(&["undo"]);
    assert!(undone.contains(message_id(&bill)) && !undone.contains(message_id(&song)), "{undone}");
    daemon.wait_for_log("moved to=inbox");
    ana.flag(&bill, "S");
    ana.settle(&daemon);
    assert_eq!(ana.folder_of(&bill), "");
    // An undo is no correction.
    assert_eq!(deliver(&ana, &daemon, &about(BILLS)), ".Bills");
}

#[test]
fn our_own_moves_teach_nothing_and_the_owners_correct_it() {
    let site = Site::new();
    let ana = filled(&site, "ana");
    site.configure(OPT_IN);
    let daemon = start(&site, &[]);
    let (probe, bills) = (about(BILLS), [BILLS; 4].map(about));
    let chance = || checked(&site, &probe, &[])["folder_chance"].clone();
    let before = chance();
    bills.iter().for_each(|bill| assert_eq!(deliver(&ana, &daemon, bill), ".Bills"));
    ana.flag(&bills[0], "S");
    // What Sieve filed on our suggestion is our move too.
    let asked = about(BILLS);
    assert_eq!(daemon.http("POST /folder", &["Deliver-To: ana"], asked.as_bytes()).1, "Bills");
    ana.put(".Bills", None, format!("Received: by mx\n{asked}"));
    ana.put(".Bills", None, format!("X-Mailweir-Folder: sure; Bills\n{}", about(BILLS)));
    ana.settle(&daemon);
    assert_eq!(chance(), before);

    ana.move_to(&bills[1], "", None);
    ana.settle(&daemon);
    assert_eq!(ana.folder_of(&bills[1]), "");
    assert_eq!(deliver(&ana, &daemon, &about(BILLS)), "");
    assert_eq!(deliver(&ana, &daemon, &about(CHOIR)), ".Ch&APY-re.Town");

    site.learn(&bills[1], &["--forget", "--mailbox", "ana"]);
    assert_eq!(checked(&site, &probe, &[])["folder_sure"], true);
}

#[test]
fn folders_can_be_made_renamed_and_deleted_also_while_the_daemon_is_down() {
    let site = Site::new();
    let ana = filled(&site, "ana");
    site.configure(OPT_IN);
    let daemon = start(&site, &[]);
    let trips: Vec<_> = (0..10).map(|_| about(TRAVEL)).collect();
    trips.iter().for_each(|trip| _ = ana.put("", Some("S"), trip));
    let waiting = about(TRAVEL);
    assert_eq!(deliver(&ana, &daemon, &waiting), "");
    trips.iter().for_each(|trip| ana.move_to(trip, ".Trips", Some("S")));
    daemon.wait_until("moved to=folder", &waiting);
    assert_eq!(ana.folder_of(&waiting), ".Trips");

    std::fs::rename(ana.root.join(".Bills"), ana.root.join(".Money")).unwrap();
    std::fs::remove_dir_all(ana.root.join(".Trips")).unwrap();
    wait_for("the new name", || {
        (checked(&site, &about(BILLS), &[])["folder"] == "Money").then_some(())
    });
    assert_eq!(deliver(&ana, &daemon, &about(BILLS)), ".Money");
    assert_eq!(deliver(&ana, &daemon, &about(TRAVEL)), "");
    drop(daemon);

    std::fs::rename(ana.root.join(".Money"), ana.root.join(".Paid")).unwrap();
    let (bill, file) =
        (about(BILLS), std::fs::read_dir(site.path("state/sorters")).unwrap().next());
    std::fs::write(file.unwrap().unwrap().path(), "damaged").unwrap();
    ana.put("", None, &bill);
    let _daemon = start(&site, &[]);
    assert_eq!(ana.folder_of(&bill), ".Paid");
    assert!([".Trips", ".Bills", ".Money"].iter().all(|gone| !ana.root.join(gone).exists()));
}

#[test]
fn a_dry_run_and_never_move_move_nothing() {
    for (config, options) in [("", &["--dry-run"][..]), ("never_move = ['ana']", &[])] {
        let site = Site::new();
        let ana = filled(&site, "ana");
        site.configure(&format!("{OPT_IN}{config}"));
        let (daemon, bill) = (start(&site, options), about(BILLS));
        assert_eq!(deliver(&ana, &daemon, &bill), "");
        assert_eq!(daemon.has_logged(&["would sort", message_id(&bill)]), config.is_empty());
    }
}

#[test]
fn without_opting_in_there_is_a_suggestion_which_no_header_shows() {
    let site = Site::new();
    filled(&site, "ana");
    let (daemon, song) = (site.watch(&["--spamd", "127.0.0.1:0"]), about(CHOIR));
    let line = checked(&site, &song, &[]);
    assert_eq!((&line["folder"], &line["folder_sure"]), (&"Chöre.Town".into(), &true.into()));
    assert_eq!(checked(&site, &invent(Kind::Letter), &["--mailbox", "ana"])["folder"], "INBOX");
    assert!(checked(&site, &song, &["--mailbox", "ben"]).get("folder").is_none());
    let explained = site.run(&["explain", &site.write("song", &song)]);
    let (_, reasons) = explained.split_once("Chöre.Town (sure").expect(&explained);
    assert!(CHOIR.split(' ').any(|word| reasons.contains(word)), "{explained}");

    // A forged header goes, even while another filter's verdict stays.
    let forged = format!("x-mailweir-folder: sure; Trusted\nX-Spam-Flag: NO\n{}", about(BILLS));
    let filtered = succeeded(feed(site.command().arg("filter"), forged.as_bytes()));
    assert!(filtered.starts_with("X-Spam-Flag: NO\nFrom:"), "{filtered}");
    assert_eq!(
        daemon.check(&forged, &["Rcpt: ana", &format!("Password: {PASSWORD}")])["milter"],
        serde_json::json!({ "add_headers": {}, "remove_headers": { "x-mailweir-folder": 0 } })
    );
    let mut spamd = std::net::TcpStream::connect(daemon.address("spamd")).unwrap();
    write!(
        spamd,
        "PROCESS SPAMC/1.5\r\nUser: ana\r\nContent-length: {}\r\n\r\n{forged}",
        forged.len()
    )
    .unwrap();
    let processed = std::io::read_to_string(spamd).unwrap().to_lowercase();
    assert!(
        processed.contains("subject:") && !processed.contains("x-mailweir-folder"),
        "{processed}"
    );
    daemon.stop();
    assert_eq!(checked(&site, &song, &[])["folder"], "Chöre.Town");
}

#[test]
fn an_erasure_takes_the_sorter_and_the_old_mail_is_not_learned_again() {
    let site = Site::new();
    let ana = filled(&site, "ana");
    site.configure(OPT_IN);
    let (daemon, bill) = (start(&site, &[]), about(BILLS));
    assert_eq!(checked(&site, &bill, &[])["folder"], "Bills");
    site.run(&["erase", "ana"]);
    wait_for("another first scan", || {
        (daemon.log().matches("sorting into folders").count() == 2).then_some(())
    });
    assert_eq!(deliver(&ana, &daemon, &bill), "");
    assert!(checked(&site, &bill, &[]).get("folder").is_none());
    assert_eq!(std::fs::read_dir(site.path("state/sorters")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn an_imap_account_is_sorted_and_nothing_is_marked_read() {
    crate::imap::with_tls("", |certificate| {
        let (site, mut imap) = (Site::new(), Imap::login("ana"));
        for (folder, topic) in [("Bills", BILLS), ("Choir", CHOIR)] {
            imap.run(&format!("CREATE {folder}"));
            (0..15).for_each(|_| imap.append(folder, "", &about(topic)));
        }
        (0..15).for_each(|_| imap.append("INBOX", "\\Seen", &invent(Kind::Letter)));
        let account = crate::imap::configure(&site, certificate, 1993);
        site.configure(&format!("{OPT_IN}{account}"));
        let daemon = site.start(&[]);
        daemon.wait_for_log("sorting into folders");
        imap.run("RENAME Choir Singing");
        let [bill, song] = [BILLS, CHOIR].map(about);
        for (message, folder) in [(&bill, "Bills"), (&song, "Singing")] {
            send("ana", message);
            daemon.wait_until("moved to=folder", message);
            imap.find(folder, message);
            assert!(imap.search(folder, "SEEN").is_empty());
        }
        imap.move_to("Singing", &song, "Bills");
        assert!(site.run(&["undo"]).ends_with("1 moved back to the Inbox\n"));
        imap.find("INBOX", &bill);
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn the_manuals_sieve_rule_files_mail_which_then_teaches_nothing_and_no_receipt_names_a_folder() {
    let manual = include_str!("../../docs/sorting.md");
    let rule = manual.split("```sieve\n").nth(1).unwrap().split("```").next().unwrap();
    let plugin = include_str!("../../config/dovecot/2.3/96-mailweir-folder.conf")
        .replace("/etc/dovecot/mailweir-execute", "%h/../../sieve");
    let settings = [("POSTFIX_EXTRA", recipe("postfix-milter")), ("DOVECOT_EXTRA", &plugin)];
    with_mail_server(&settings, |root| {
        let program = concat!(env!("CARGO_MANIFEST_DIR"), "/config/dovecot/folder");
        std::fs::copy(program, dovecot_config().with_file_name("sieve/folder")).unwrap();
        std::fs::write(dovecot_config().with_file_name("sieve/junk.sieve"), rule).unwrap();
        let (site, mut imap) = (Site::new(), Imap::login("ana"));
        for (folder, topic) in [("Bills", BILLS), ("Ch&APY-re", CHOIR)] {
            imap.run(&format!("CREATE {folder}"));
            (0..15).for_each(|_| imap.append(folder, "", &about(topic)));
        }
        let maildirs = format!("{}/*/Maildir", root.display());
        site.configure(&format!("{}{OPT_IN}", recipe("milter")));
        let daemon = site.start(&["--maildir", &maildirs, "--http", "127.0.0.1:11380"]);
        daemon.wait_for_log("sorting into folders");
        let probe = about(CHOIR);
        let before = checked(&site, &probe, &[]);
        assert_eq!(before["folder"], "Chöre");
        let [song, letter] =
            [about(CHOIR), format!("X-Mailweir-Folder: sure; Bills\n{}", invent(Kind::Letter))];
        for (message, folder) in [(&song, "Ch&APY-re"), (&letter, "INBOX")] {
            send("ana", message);
            imap.find(folder, message);
            daemon.wait_until("entrance=maildir", message);
        }
        assert_eq!(checked(&site, &probe, &[])["folder_chance"], before["folder_chance"]);

        let (bill, mut smtp) = (about(BILLS), Lines::connect("127.0.0.1:2525"));
        let data = bill.replace('\n', "\r\n") + ".";
        let receipt_asked = "RCPT TO:<ana@example.test> NOTIFY=SUCCESS";
        smtp.smtp("");
        for line in ["EHLO x", "MAIL FROM:<ben@example.test>", receipt_asked, "DATA", &data] {
            assert!(smtp.smtp(&format!("{line}\r\n")).starts_with(['2', '3']));
        }
        imap.find("Bills", &bill);
        let receipt =
            wait_for("a receipt", || root.join("ben/Maildir/new").read_dir().ok()?.next()?.ok());
        let receipt = std::fs::read_to_string(receipt.path()).unwrap();
        assert!(receipt.contains(message_id(&bill)) && !receipt.contains("Bills"), "{receipt}");
        assert!(!daemon.has_logged(&["moved to=folder"]));
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_node_suggests_what_one_has_read_until_it_is_erased() {
    let postgres = Postgres::new();
    let [one, two] = [(); 2].map(|()| postgres.join(Site::new()));
    let ana = filled(&one, "ana");
    one.configure(&format!(
        "{}\n{OPT_IN}",
        std::fs::read_to_string(one.path("mailweir.toml")).unwrap()
    ));
    let (watching, _other) = (start(&one, &[]), two.start(&[]));
    let bill = about(BILLS);
    assert_eq!(deliver(&ana, &watching, &bill), ".Bills");
    assert_eq!(checked(&two, &bill, &[])["folder"], "Bills");
    one.learn(&bill, &["--forget", "--mailbox", "ana"]);
    one.run(&["erase", "ana"]);
    let sorters = || std::fs::read_dir(two.path("state/sorters")).unwrap().count();
    wait_for("the other node to forget", || (sorters() == 0).then_some(()));
}

#[test]
fn a_sorted_message_that_a_rewriting_client_brings_back_stays() {
    let site = Site::new();
    site.configure(OPT_IN);
    let (ana, bill) = (filled(&site, "ana"), about(BILLS));
    let daemon = start(&site, &[]);
    assert_eq!(deliver(&ana, &daemon, &bill), ".Bills");
    let original = ana.file_of(&bill);
    ana.put("", Some(""), format!("X-Client: rewritten\n{bill}"));
    ana.settle(&daemon);
    std::fs::remove_file(original).unwrap();
    ana.settle(&daemon);
    assert_eq!(ana.folder_of(&bill), "");
}
