//! Mailboxes that are renamed, moved or filled from elsewhere, and clocks that are wrong.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::restores::shell;
use crate::support::{Daemon, Kind, Maildir, Site, invent, message_id, succeeded, text, wait_for};

const DAY: Duration = Duration::from_secs(86_400);

#[track_caller]
fn wait_for_lessons(site: &Site, lessons: [u64; 3]) {
    wait_for(&format!("{lessons:?} lessons"), || (site.lessons() == lessons).then_some(()));
}

/// A site on which Ana has lessons, a correspondent, and a message that we have filed.
fn with_ana() -> (Site, Daemon, String) {
    let site = Site::trained();
    let ana = site.maildir("ana");
    ana.fill("", "S", Kind::Letter, 8);
    ana.fill(".Junk", "S", Kind::Newsletter, 8);
    ana.put(
        ".Sent",
        Some("S"),
        "From: ana@example.test\nTo: friend@far.example\nSubject: Hi\n\nHi.\n",
    );
    let daemon = site.watch(&[]);
    let spam = ana.deliver_spam(&daemon);
    site.run(&["train"]);
    (site, daemon, spam)
}

fn personal(site: &Site, mailbox: &str, message: &str) -> f64 {
    site.score(message, &["--mailbox", mailbox]) - site.score(message, &[])
}

#[test]
fn a_first_scan_is_not_complete_before_it_has_learned_mail_that_was_just_unpacked() {
    let site = Site::new();
    let ana = site.maildir("ana");
    ana.fill("", "S", Kind::Letter, 8);
    ana.fill(".Junk", "S", Kind::Offer, 8);
    // An archive keeps times in whole seconds.
    shell(&ana.root, "touch dovecot-uidlist; touch -d '3 days ago 12:00' cur/* .Junk/cur/*");
    let _daemon = site.watch(&[]);
    assert_eq!(site.lessons()[..2], [8, 8]);
}

#[test]
fn a_renamed_mailbox_keeps_all_and_the_next_to_get_its_name_nothing() {
    for is_running in [true, false] {
        let (site, daemon, spam) = with_ana();
        let probe = invent(Kind::Newsletter);
        let own = personal(&site, "ana", &probe);
        assert!(own.abs() > 0.01);
        let mut daemon = Some(daemon);
        if let Some(daemon) = daemon.take_if(|_| !is_running) {
            daemon.stop();
        }
        shell(&site.path("mail"), "mv ana anna");
        let newcomer = site.maildir("ana");
        let daemon = daemon.unwrap_or_else(|| site.watch(&[]));
        newcomer.settle(&daemon);
        assert_eq!(
            (site.status()["mailboxes"].clone(), site.lessons()),
            (json!(["ana", "anna"]), [68, 68, 120])
        );
        assert!((personal(&site, "anna", &probe) - own).abs() < 0.01);
        assert!(personal(&site, "ana", &probe).abs() < 0.001);
        assert!(site.run(&["undo", "--mailbox", "anna"]).contains(message_id(&spam)));

        let reply =
            site.write("reply.eml", "From: friend@far.example\nSubject: Re: Hi\n\nHi again.\n");
        site.run(&["learn", "--spam", "--mailbox", "anna", &reply]);
        let knows = |mailbox| {
            site.run(&["explain", "--json", "--mailbox", mailbox, &reply])
                .contains("has written to")
        };
        assert_eq!(["anna", "ana"].map(knows), [true, false]);
    }
}

#[test]
fn undo_finds_a_mailbox_that_was_moved_while_the_daemon_was_stopped() {
    let (site, daemon, spam) = with_ana();
    daemon.stop();
    site.configure("[watch]\nmaildirs = ['mail/*/Maildir']");
    shell(&site.path("mail"), "cp -r ana anna; rm -r ana");
    assert!(site.run(&["undo"]).contains(message_id(&spam)));
    assert_eq!(site.status()["mailboxes"], json!(["anna"]));
}

#[test]
fn undo_finds_a_moved_mailbox_although_a_delivery_has_made_its_old_path_again() {
    let (site, daemon, spam) = with_ana();
    daemon.stop();
    site.configure("[watch]\nmaildirs = ['mail/*/Maildir']");
    shell(&site.path("mail"), "mv ana anna");
    site.maildir("ana").put("", None, invent(Kind::Letter));
    assert!(site.run(&["undo"]).contains(message_id(&spam)));
    let _daemon = site.watch(&[]);
    assert_eq!(
        (site.status()["mailboxes"].clone(), site.lessons()),
        (json!(["ana", "anna"]), [68, 68, 120])
    );
}

#[test]
fn a_copy_becomes_the_mailbox_when_the_original_is_deleted() {
    let (site, daemon, spam) = with_ana();
    shell(&site.path(""), "cp -a mail/ana anna; mv anna mail");
    wait_for("the copy's scan", || (site.lessons()[0] == 76).then_some(()));
    let later = site.maildir("anna").deliver_spam(&daemon);
    shell(&site.path("mail"), "rm -r ana");
    daemon.wait_for_log("mailbox moved");
    site.maildir("anna").settle(&daemon);
    daemon.stop();
    let _daemon = site.watch(&[]);
    assert_eq!(
        (site.status()["mailboxes"].clone(), site.lessons()),
        (json!(["anna"]), [68, 68, 120])
    );
    let undone = site.run(&["undo"]);
    assert!(undone.contains(message_id(&spam)) && undone.contains(message_id(&later)), "{undone}");
}

#[test]
fn two_people_who_get_the_same_mail_stay_two_and_two_who_swap_names_keep_their_own() {
    let (site, daemon, spam) = with_ana();
    daemon.stop();
    let ben = site.maildir("ben");
    for file in glob::glob(&text(&site.path("mail/ana/Maildir/cur/*"))).unwrap() {
        ben.put("", Some("S"), fs::read(file.unwrap()).unwrap());
    }
    shell(&site.path(""), "mv mail/ana away");
    site.watch(&[]).stop();
    assert_eq!(
        (site.status()["mailboxes"].clone(), site.lessons()),
        (json!(["ana", "ben"]), [76, 68, 120])
    );
    shell(&site.path(""), "mv mail/ben mail/ana; mv away mail/ben");
    let _daemon = site.watch(&[]);
    assert_eq!(
        (site.status()["mailboxes"].clone(), site.lessons()),
        (json!(["ana", "ben"]), [76, 68, 120])
    );
    assert!(site.run(&["undo", "--mailbox", "ben"]).contains(message_id(&spam)));
}

/// Puts a message of a kind in a folder for each of these ages in days.
fn fill_aged(maildir: &Maildir, folder: &str, kind: Kind, days: impl Iterator<Item = u32>) {
    for age in days {
        let file = File::open(maildir.put(folder, Some("S"), invent(kind))).unwrap();
        file.set_modified(SystemTime::now() - DAY * age - DAY / 2).unwrap();
    }
}

#[test]
fn an_import_teaches_both_classes_from_matched_periods_however_slowly_it_comes() {
    let site = Site::new();
    let (_ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let old = Maildir::create(site.path("old"));
    fill_aged(&old, "", Kind::Letter, 0..230);
    fill_aged(&old, ".Junk", Kind::Offer, 0..30);
    shell(&site.path(""), "cp -a old/cur mail/ana/Maildir");
    wait_for_lessons(&site, [230, 0, 0]);
    shell(&site.path(""), "cp -a old/.Junk mail/ana/Maildir");
    wait_for_lessons(&site, [200, 30, 0]);
    assert!(!daemon.has_logged(&["moved"]));
}

#[test]
fn a_plain_copy_of_recent_mail_is_an_import_too() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let old = Maildir::create(site.path("old"));
    old.fill("", "S", Kind::Letter, 30);
    old.fill(".Junk", "", Kind::Offer, 30);
    daemon.stop();
    shell(&site.path(""), "cp -r old/. mail/ana/Maildir");
    let daemon = site.watch(&[]);
    wait_for_lessons(&site, [90, 90, 120]);
    ana.deliver_spam(&daemon);
}

fn dsync(site: &Site, from: &str, to: &str) {
    let config = site.write("dovecot.conf", "ssl = no\nmail_uid = nobody\nmail_gid = nogroup\n");
    shell(&site.path(""), &format!("chmod a+rwx .; mkdir -p {to}; chown -R nobody {from} {to}"));
    let [from, to] = [from, to].map(|path| format!("maildir:{}", text(&site.path(path))));
    let mut command = Command::new("doveadm");
    command.args(["-c", &config, "-o", &format!("mail_location={from}"), "sync", "-1", &to]);
    succeeded(command.env("USER", "nobody").env("HOME", site.path("")).output().unwrap());
}

#[test]
#[ignore = "needs Dovecot"]
fn dsync_teaches_when_it_imports_and_not_when_it_restores() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let old = Maildir::create(site.path("old"));
    fill_aged(&old, "", Kind::Letter, 0..40);
    fill_aged(&old, ".Junk", Kind::Offer, 0..40);
    let unread = invent(Kind::Offer);
    File::open(old.put("", None, &unread)).unwrap().set_modified(SystemTime::now() - DAY).unwrap();
    dsync(&site, "old", "mail/ana/Maildir");
    wait_for_lessons(&site, [100, 100, 120]);
    assert_eq!(ana.folder_of(&unread), "");

    let [rescued, filed] = [(); 2].map(|()| ana.deliver_spam(&daemon));
    dsync(&site, "mail/ana/Maildir", "backup");
    // dsync dates files in whole seconds, and a restore comes later than that.
    std::thread::sleep(Duration::from_secs(1));
    ana.move_to(&rescued, "", Some("S"));
    wait_for_lessons(&site, [101, 100, 121]);
    shell(&site.path("mail/ana/Maildir"), "rm -r cur/* dovecot* .Junk");
    dsync(&site, "backup", "mail/ana/Maildir");
    ana.settle(&daemon);
    daemon.stop();
    let _daemon = site.watch(&[]);
    assert_eq!((ana.folder_of(&rescued).as_str(), site.lessons()), (".Junk", [101, 100, 121]));
    assert!(site.run(&["undo"]).contains(message_id(&filed)));
}

/// Starts the daemon with a clock that is off by this much.
fn watch_with_clock(site: &Site, offset: &str) -> Daemon {
    let mut command = site.command_with_clock(offset);
    let daemon =
        Daemon::start(site, &mut command, &["--maildir", &text(&site.path("mail/*/Maildir"))]);
    daemon.wait_for_log("scan complete");
    daemon
}

#[test]
#[ignore = "needs libfaketime"]
fn a_wrong_clock_neither_stops_filtering_nor_ages_anything() {
    let site = Site::trained();
    let ana = site.maildir("ana");
    watch_with_clock(&site, "+400d").stop();
    let missed = invent(Kind::Offer);
    ana.put("", None, &missed);
    let daemon = site.watch(&[]);
    daemon.wait_until("moved to=junk", &missed);
    let letter = ana.deliver(&daemon, Kind::Letter);
    ana.flag(&letter, "RS");
    ana.settle(&daemon);
    daemon.stop();
    for offset in ["+40d", "-400d", "+0"] {
        let daemon = watch_with_clock(&site, offset);
        ana.deliver_spam(&daemon);
        // Expiry runs a second after the start.
        std::thread::sleep(Duration::from_secs(3));
        daemon.stop();
    }
    assert_eq!(site.lessons(), [60, 60, 120]);
    assert!(site.run(&["undo"]).contains(message_id(&missed)));
}
