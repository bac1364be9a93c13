//! What admins do to Maildirs teaches nothing, and what people do in them still does.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Daemon, Kind, Maildir, Site, invent, message_id, succeeded, wait_for};

pub fn shell(folder: &Path, script: &str) {
    succeeded(Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap());
}

/// Moves a message as mutt does: one rename, which keeps the name.
fn rename_to(maildir: &Maildir, message: &str, folder: &str) {
    let source = maildir.file_of(message);
    let target = maildir.root.join(folder).join("new").join(source.file_name().unwrap());
    fs::rename(source, target).unwrap();
}

/// Everything is compared with the store at a start, and so has been dealt with when this returns.
fn restart(site: &Site, daemon: Option<Daemon>, maildir: &Maildir) -> Daemon {
    if let Some(daemon) = daemon {
        maildir.settle(&daemon);
        daemon.stop();
    }
    site.watch(&[])
}

/// After the backup, the owner rescues one message and junks one, and we file one. Then `restore` runs.
fn survives(restore: &str) {
    for is_running in [true, false] {
        let site = Site::trained();
        let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
        let [rescued, stays] = [(); 2].map(|()| ana.deliver_spam(&daemon));
        let junked = ana.deliver(&daemon, Kind::Newsletter);
        daemon.stop();
        let filed = invent(Kind::Offer);
        ana.put("", None, &filed);
        shell(&site.path(""), "cp -a mail/ana/Maildir backup");
        let daemon = site.watch(&[]);
        daemon.wait_until("moved to=junk", &filed);
        ana.move_to(&rescued, "", Some("S"));
        daemon.wait_until("lesson class=ham", &rescued);
        ana.move_to(&junked, ".Junk", Some("S"));
        daemon.wait_until("lesson class=spam", &junked);

        let mut daemon = Some(daemon);
        if let Some(daemon) = daemon.take_if(|_| !is_running) {
            daemon.stop();
        }
        shell(&site.path(""), &format!("m=mail/ana/Maildir; {restore}"));
        let daemon = restart(&site, daemon, &ana);
        assert_eq!(site.lessons(), [61, 61, 122], "running: {is_running}");
        assert!(ana.find(&filed).iter().any(|file| file.starts_with("new")));
        assert!(site.run(&["undo"]).contains(message_id(&stays)), "running: {is_running}");

        // Making each move again changes nothing, so the labels are as they were.
        for (message, from, to, class) in
            [(&junked, "new", ".Junk", "spam"), (&rescued, ".Junk", "", "ham")]
        {
            let copy = ana.find(message).into_iter().find(|file| file.starts_with(from)).unwrap();
            fs::rename(ana.root.join(copy), ana.root.join(to).join("new/again")).unwrap();
            ana.settle(&daemon);
            assert!(!daemon.has_logged(&["lesson", message_id(message)]), "it was not {class}");
        }
        fs::rename(ana.root.join(".Junk/new/again"), ana.root.join("new/back")).unwrap();
        daemon.wait_until("lesson class=ham", &junked);
    }
}

#[test]
fn a_backup_copied_over_the_maildir_teaches_nothing() {
    survives("cp -a backup/. $m");
}

#[test]
fn a_copy_with_fresh_times_teaches_nothing() {
    survives("cp -r backup/. $m");
}

#[test]
fn an_archive_unpacked_in_place_of_the_folders_teaches_nothing() {
    survives("rm -r $m/cur $m/new $m/.Junk; tar -C backup -cf - . | tar -C $m -xf -");
}

#[test]
fn a_backup_put_in_place_of_the_maildir_teaches_nothing() {
    survives("rm -r $m; mv backup $m");
}

#[test]
#[ignore = "needs rsync"]
fn rsync_teaches_nothing() {
    survives("rsync -a backup/ $m/");
}

#[test]
#[ignore = "needs rsync"]
fn rsync_that_deletes_teaches_nothing() {
    survives("rsync -a --delete backup/ $m/");
}

#[test]
fn moves_that_keep_the_name_teach_back_and_forth() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    ana.add_folder(".Junk");
    let letter = ana.deliver(&daemon, Kind::Newsletter);
    for (folder, lessons) in [(".Junk", [60, 61, 121]), ("", [61, 60, 121])].repeat(2) {
        rename_to(&ana, &letter, folder);
        wait_for("the correction", || (site.lessons() == lessons).then_some(()));
        // A file that is back within an instant has only been between two names.
        std::thread::sleep(std::time::Duration::from_secs(1));
        ana.settle(&daemon);
    }
}

#[test]
fn a_move_that_removes_its_original_late_teaches_and_is_not_taken_back() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let (spam, letter) = (ana.deliver_spam(&daemon), ana.deliver(&daemon, Kind::Newsletter));
    let originals = [&spam, &letter].map(|message| ana.file_of(message));
    fs::write(ana.root.join("tmp/draft"), &spam).unwrap();
    fs::rename(ana.root.join("tmp/draft"), ana.root.join("new/1800000000.1_1.test,U=7")).unwrap();
    ana.put(".Junk", None, &letter);
    // A copy that looks like new mail waits three seconds for the other half of its move.
    std::thread::sleep(std::time::Duration::from_secs(5));
    let daemon = restart(&site, Some(daemon), &ana);
    assert_eq!(site.lessons(), [60, 60, 120]);
    originals.iter().for_each(|file| fs::remove_file(file).unwrap());
    daemon.wait_until("lesson class=ham source=correction", &spam);
    daemon.wait_until("lesson class=spam source=correction", &letter);
    assert_eq!([&spam, &letter].map(|message| ana.folder_of(message)), ["", ".Junk"]);
}

#[test]
fn mail_that_was_copied_to_junk_and_expunged_later_can_be_moved_back() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    ana.add_folder(".Junk");
    let letter = ana.deliver(&daemon, Kind::Newsletter);
    ana.flag(&letter, "S");
    let daemon = restart(&site, Some(daemon), &ana);
    shell(&ana.root, "ln cur/* .Junk/cur");
    daemon.wait_until("lesson class=spam", &letter);
    shell(&ana.root, "for file in cur/*; do mv $file ${file}T; done");
    ana.settle(&daemon);
    shell(&ana.root, "rm cur/*");
    let daemon = restart(&site, Some(daemon), &ana);
    shell(&ana.root, "mv .Junk/cur/* cur");
    daemon.wait_until("lesson class=ham", &letter);
}

#[test]
fn a_restored_keyword_teaches_nothing() {
    for is_running in [true, false] {
        let site = Site::trained();
        let ana = site.maildir("ana");
        site.write("mail/ana/Maildir/dovecot-keywords", "0 Junk\n1 NonJunk\n");
        let daemon = site.watch(&[]);
        let letter = ana.deliver(&daemon, Kind::Newsletter);
        ana.flag(&letter, "Sa");
        daemon.wait_until("lesson class=spam", &letter);
        shell(&site.path(""), "cp -a mail/ana/Maildir backup");
        ana.flag(&letter, "Sb");
        daemon.wait_until("lesson class=ham", &letter);
        let mut daemon = Some(daemon);
        if let Some(daemon) = daemon.take_if(|_| !is_running) {
            daemon.stop();
        }
        shell(&site.path(""), "m=mail/ana/Maildir; cp -a backup/cur/. $m/cur; rm $m/cur/*,Sb");
        let daemon = restart(&site, daemon, &ana);
        ana.flag(&letter, "FSa");
        ana.settle(&daemon);
        assert_eq!(site.lessons(), [61, 60, 120], "running: {is_running}");
    }
}

#[test]
fn a_maildir_that_is_empty_for_a_while_loses_nothing_and_teaches_nothing() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let spam = [(); 3].map(|()| ana.deliver_spam(&daemon));
    fs::rename(&ana.root, site.path("away")).unwrap();
    site.maildir("ana").settle(&daemon);
    shell(&site.path(""), "rm -r mail/ana/Maildir; mv away mail/ana/Maildir");
    let daemon = restart(&site, Some(daemon), &ana);
    assert_eq!(site.lessons(), [60, 60, 120]);
    ana.move_to(&spam[0], "", None);
    daemon.wait_until("lesson class=ham", &spam[0]);
    assert!(site.run(&["undo"]).ends_with("2 moved back to the Inbox\n"));
}

#[test]
fn the_same_spam_delivered_again_is_filed_too_until_its_owner_wants_it() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let in_junk =
        |spam: &str| ana.find(spam).iter().filter(|file| file.starts_with(".Junk")).count();
    let [spam, rescued] = [(); 2].map(|()| ana.deliver_spam(&daemon));
    ana.move_to(&rescued, "", None);
    daemon.wait_until("lesson class=ham", &rescued);
    // The rescue must not be what keeps it in the Inbox.
    site.learn(&rescued, &["--forget", "--mailbox", "ana"]);
    ana.put("", None, &rescued);
    (0..20).for_each(|_| _ = ana.put("", None, &spam));
    wait_for("all in Junk", || (in_junk(&spam) == 21).then_some(()));
    assert_eq!((in_junk(&rescued), site.lessons()), (0, [60, 60, 120]));
    assert!(site.run(&["undo"]).ends_with("21 moved back to the Inbox\n"));
    ana.put("", None, &spam);
    restart(&site, Some(daemon), &ana);
    assert_eq!((in_junk(&spam), site.lessons()), (0, [60, 60, 120]));
}

#[test]
fn learning_all_that_is_in_a_folder_passes_over_the_servers_files() {
    let site = Site::new();
    let ana = site.maildir("ana");
    ana.fill(".Junk", "S", Kind::Offer, 2);
    let own = "dovecot-uidlist dovecot.index.log maildirfolder subscriptions courierimapuiddb \
               courierimapkeywords/:list .mbsyncstate tmp/unfinished";
    for name in own.split(' ') {
        site.write(&format!("mail/ana/Maildir/.Junk/{name}"), format!("3 V1 N2\nName: {name}\n"));
    }
    let paths = fs::read_dir(ana.root.join(".Junk")).unwrap().map(|entry| entry.unwrap().path());
    succeeded(site.command().args(["learn", "--spam"]).args(paths).output().unwrap());
    assert_eq!(site.lessons(), [0, 2, 2]);
}
