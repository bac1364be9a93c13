//! The watcher beside real Postfix and Dovecot.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::support::servers::{Imap, send, with_mail_server};
use crate::support::{Daemon, Kind, Site, invent, message_id, text, wait_for};

fn watch(site: &Site, root: &Path) -> Daemon {
    let daemon = site.start(&["--maildir", &text(&root.join("*/Maildir"))]);
    daemon.wait_for_log("scan complete");
    daemon
}

/// A trained site that watches ana's mailbox, and her mail client.
fn set_up(root: &Path) -> (Site, Daemon, Imap) {
    let (site, mut imap) = (Site::trained(), Imap::login("ana"));
    imap.run("SELECT INBOX");
    let daemon = watch(&site, root);
    (site, daemon, imap)
}

fn deliver(daemon: &Daemon, kind: Kind) -> String {
    let message = invent(kind);
    send("ana", &message);
    daemon.wait_until(if kind == Kind::Offer { "moved to=junk" } else { "verdict" }, &message);
    message
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn spam_sent_by_smtp_lands_in_junk_and_leaves_no_ghost() {
    with_mail_server(&[], |root| {
        let site = Site::trained();
        // The Maildir and its Junk do not exist until mail comes.
        let daemon = site.start(&["--maildir", &text(&root.join("*/Maildir"))]);
        let spam = [(); 3].map(|()| deliver(&daemon, Kind::Offer));
        let [maildir, junk] = ["ana/Maildir", "ana/Maildir/.Junk/new"]
            .map(|path| root.join(path).metadata().unwrap());
        assert_eq!(
            (junk.uid(), junk.gid(), junk.mode()),
            (maildir.uid(), maildir.gid(), maildir.mode())
        );

        let mut imap = Imap::login("ana");
        imap.run("SELECT INBOX");
        let (letter, last) = (deliver(&daemon, Kind::Letter), deliver(&daemon, Kind::Offer));
        spam.iter()
            .chain([&last])
            .for_each(|spam| assert!(imap.fetch("Junk", spam).contains(message_id(spam))));
        let letter = imap.find("INBOX", &letter);
        wait_for("the Inbox to hold only the letter", || {
            (imap.search("INBOX", "ALL") == [letter]).then_some(())
        });
        assert_eq!(imap.search("Junk", "UNSEEN").len(), 4);
        assert_eq!(site.lessons(), [60, 60, 120]);
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn a_move_a_copy_with_expunge_and_an_append_each_teach() {
    with_mail_server(&[], |root| {
        let (_site, daemon, mut imap) = set_up(&root);
        let spam = [(); 3].map(|()| deliver(&daemon, Kind::Offer));
        let letters = [(); 3].map(|()| deliver(&daemon, Kind::Letter));
        for (from, to, class, [moved, copied, appended]) in
            [("INBOX", "Junk", "spam", &letters), ("Junk", "INBOX", "ham", &spam)]
        {
            imap.move_to(from, moved, to);
            let uid = imap.find(from, copied);
            imap.run(&format!("UID COPY {uid} {to}"));
            imap.delete(from, copied);
            let bytes = imap.fetch(from, appended);
            imap.append(to, "\\Seen", &bytes);
            imap.delete(from, appended);
            for message in [moved, copied, appended] {
                daemon.wait_until(&format!("lesson class={class} source=correction"), message);
            }
        }
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn a_rescued_message_stays_rescued() {
    with_mail_server(&[], |root| {
        let (site, daemon, mut imap) = set_up(&root);
        let rescued = deliver(&daemon, Kind::Offer);
        imap.move_to("Junk", &rescued, "INBOX");
        daemon.wait_until("lesson class=ham", &rescued);
        // Even a model that is taught the opposite, and rescans, leaves it there.
        let bytes = imap.fetch("INBOX", &rescued);
        site.learn(&bytes, &["--spam", "--mailbox", "ana"]);
        daemon.stop();
        let daemon = watch(&site, &root);
        site.learn(&invent(Kind::Offer), &["--spam", "--mailbox", "ana"]);
        deliver(&daemon, Kind::Offer);
        imap.find("INBOX", &rescued);
        assert!(!daemon.has_logged(&[message_id(&rescued)]));
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn junk_to_trash_and_a_renamed_junk_teach_nothing() {
    with_mail_server(&[], |root| {
        let (site, daemon, mut imap) = set_up(&root);
        let [trashed, kept] = [(); 2].map(|()| deliver(&daemon, Kind::Offer));
        imap.move_to("Junk", &trashed, "Trash");
        imap.run("SELECT INBOX");
        imap.run("RENAME Junk Leftovers");
        imap.find("Leftovers", &kept);
        let later = deliver(&daemon, Kind::Offer);
        imap.find("Junk", &later);
        daemon.stop();
        imap.run("SELECT INBOX");
        imap.run("RENAME Junk More");
        let daemon = watch(&site, &root);
        deliver(&daemon, Kind::Letter);
        assert_eq!(site.lessons(), [60, 60, 120]);
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn moves_made_while_the_daemon_was_down_are_learned() {
    with_mail_server(&[], |root| {
        let (site, daemon, mut imap) = set_up(&root);
        let (letter, spam) = (deliver(&daemon, Kind::Letter), deliver(&daemon, Kind::Offer));
        daemon.stop();
        imap.move_to("INBOX", &letter, "Junk");
        imap.move_to("Junk", &spam, "Archive");
        let daemon = watch(&site, &root);
        daemon.wait_until("lesson class=spam source=correction", &letter);
        daemon.wait_until("lesson class=ham source=correction", &spam);
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn a_junk_keyword_is_a_weak_lesson() {
    with_mail_server(&[], |root| {
        let (_site, daemon, mut imap) = set_up(&root);
        let letter = deliver(&daemon, Kind::Letter);
        let uid = imap.find("INBOX", &letter);
        imap.run(&format!("UID STORE {uid} +FLAGS (Work $Junk)"));
        daemon.wait_until("lesson class=spam source=keyword", &letter);
    });
}

fn compressed_mail_is_read(format: &str) {
    let settings = format!("mail_plugins = zlib\nplugin {{\n  zlib_save = {format}\n}}");
    with_mail_server(&[("DOVECOT_EXTRA", &settings)], |root| {
        let (_site, daemon, mut imap) = set_up(&root);
        let spam = deliver(&daemon, Kind::Offer);
        let file =
            root.join("ana/Maildir/.Junk/new").read_dir().unwrap().next().unwrap().unwrap().path();
        assert!(!std::fs::read(file).unwrap().starts_with(b"Return-Path"));
        assert!(imap.fetch("Junk", &spam).contains(message_id(&spam)));
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn mail_that_dovecot_compressed_with_lz4_is_read() {
    compressed_mail_is_read("lz4");
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn mail_that_dovecot_compressed_with_zstd_is_read() {
    compressed_mail_is_read("zstd");
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn mail_that_dovecot_compressed_with_bzip2_is_read() {
    compressed_mail_is_read("bz2");
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn a_filed_message_keeps_keywords_that_junk_has_never_had() {
    with_mail_server(&[], |root| {
        let (site, daemon, mut imap) = set_up(&root);
        let [first, second] = [(); 2].map(|()| deliver(&daemon, Kind::Campaign));
        for (message, keywords) in [(&first, "Old"), (&second, "Bees $label1")] {
            let uid = imap.find("INBOX", message);
            imap.run(&format!("UID STORE {uid} +FLAGS ({keywords})"));
        }
        imap.move_to("INBOX", &first, "Junk");
        daemon.wait_until("moved to=junk", &second);
        let uid = imap.find("Junk", &second);
        let flags = imap.run(&format!("UID FETCH {uid} FLAGS"));
        let flags = flags.lines().find(|line| line.contains("FETCH")).unwrap();
        assert!(
            flags.contains("Bees") && flags.contains("$label1") && !flags.contains("Old"),
            "{flags}"
        );
        imap.run(&format!("UID STORE {uid} +FLAGS (Later)"));
        assert_eq!(imap.search("Junk", "KEYWORD Later KEYWORD Bees"), [uid]);
        assert_eq!(site.lessons(), [60, 61, 121]);
    });
}
