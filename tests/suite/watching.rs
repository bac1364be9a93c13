//! The daemon on Maildirs.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;

use crate::support::{Kind, Maildir, Site, invent, message_id, text, wait_for};

#[test]
fn it_trains_on_a_maildir_files_new_spam_and_leaves_old_mail_alone() {
    let site = Site::new();
    let ana = site.maildir("ana");
    ana.fill("", "S", Kind::Letter, 40);
    ana.fill(".Projects", "", Kind::Letter, 20);
    ana.fill(".Ind&AOk-sirables", "", Kind::Offer, 60);
    ana.fill(".Corbeille", "S", Kind::Offer, 5);
    ana.fill(".Sent", "S", Kind::Letter, 5);
    let unread = invent(Kind::Offer);
    ana.put("", None, &unread);
    let daemon = site.watch(&[]);
    assert_eq!(site.lessons(), [60, 60, 0]);

    let (letter, spam) = (ana.deliver(&daemon, Kind::Letter), ana.deliver_spam(&daemon));
    assert_eq!(
        [&letter, &spam, &unread].map(|message| ana.folder_of(message)),
        ["", ".Ind&AOk-sirables", ""]
    );
    assert_eq!(fs::read_to_string(ana.file_of(&spam)).unwrap(), spam);
    ana.settle(&daemon);
    assert_eq!(site.lessons(), [60, 60, 0]);
}

#[test]
fn after_one_correction_the_unread_near_copies_follow_it_to_junk() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let [first, waiting, read] = [(); 3].map(|()| ana.deliver(&daemon, Kind::Campaign));
    ana.flag(&read, "S");
    ana.settle(&daemon);
    assert_eq!(ana.folder_of(&waiting), "");
    ana.move_to(&first, ".Junk", Some("S"));
    daemon.wait_until("moved to=junk", &waiting);
    daemon.wait_until("moved to=junk", &ana.deliver(&daemon, Kind::Campaign));
    assert_eq!(ana.folder_of(&read), "");
    daemon.wait_for_metric(r#"mailweir_corrections_total{direction="to_spam"}"#, 1.0);
}

#[test]
fn the_latest_correction_wins() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let spam = ana.deliver_spam(&daemon);
    ana.move_to(&spam, "", None);
    daemon.wait_until("lesson class=ham", &spam);
    assert_eq!(site.lessons(), [61, 60, 121]);
    ana.move_to(&spam, ".Junk.Old", None);
    daemon.wait_until("lesson class=spam", &spam);
    assert_eq!(site.lessons(), [60, 61, 121]);
}

#[test]
fn a_message_that_its_client_rewrites_on_the_way_is_still_a_rescue() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let spam = ana.deliver_spam(&daemon);
    let original = ana.file_of(&spam);
    ana.put("", Some(""), format!("X-Client: rewritten\n{spam}\n-- \nsaved by a client\n"));
    fs::remove_file(original).unwrap();
    daemon.wait_until("lesson class=ham source=correction", &spam);
    assert_eq!(ana.folder_of(&spam), "");
}

#[test]
fn sending_spam_twice_does_not_pass_for_a_rescue() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let spam = ana.deliver_spam(&daemon);
    ana.put("", None, format!("Received: by mx.example.test id 2\n{spam}"));
    wait_for("both in Junk", || {
        ana.find(&spam).iter().filter(|file| file.starts_with(".Junk")).nth(1).map(drop)
    });
    assert_eq!(site.lessons(), [60, 60, 120]);
}

#[test]
fn sending_spam_again_after_junk_was_emptied_does_not_pass_for_a_rescue() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let spam = ana.deliver_spam(&daemon);
    daemon.stop();
    fs::remove_file(ana.file_of(&spam)).unwrap();
    ana.put("", None, format!("Received: by mx.example.test id 2\n{spam}"));
    site.watch(&[]).wait_until("moved to=junk", &spam);
    assert_eq!(site.lessons(), [60, 60, 120]);
}

#[test]
fn moves_in_bulk_are_weak() {
    let site = Site::trained();
    let ana = site.maildir("ana");
    let unread = ana.fill("", "", Kind::Newsletter, 30);
    let daemon = site.watch(&[]);
    unread.iter().for_each(|message| ana.move_to(message, ".Junk", Some("")));
    unread
        .iter()
        .for_each(|message| _ = daemon.wait_until("lesson class=spam source=tidying", message));
    assert_eq!(site.lessons(), [60, 90, 120]);
}

#[test]
fn emptying_junk_and_deleting_folders_teach_nothing() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let [deleted, trashed, _] = [(); 3].map(|()| ana.deliver_spam(&daemon));
    fs::remove_file(ana.file_of(&deleted)).unwrap();
    ana.move_to(&trashed, ".Deleted Items", Some("S"));
    fs::rename(ana.root.join(".Junk"), ana.root.join("..DOVECOT-TRASHED")).unwrap();
    fs::remove_dir_all(ana.root.join("..DOVECOT-TRASHED")).unwrap();
    assert_eq!(ana.folder_of(&ana.deliver_spam(&daemon)), ".Junk");
    daemon.stop();
    let _daemon = site.watch(&[]);
    assert_eq!(site.lessons(), [60, 60, 120]);
}

#[test]
fn old_mail_that_was_just_imported_is_not_moved() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let (dated, copied) = (
        invent(Kind::Offer),
        format!("Date: Mon, 1 Jan 2018 10:00:00 +0000\n{}", invent(Kind::Offer)),
    );
    let draft = site.write("mail/ana/Maildir/tmp/import", &dated);
    File::open(&draft)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(40 * 86_400))
        .unwrap();
    fs::rename(draft, ana.root.join("new/import")).unwrap();
    ana.put("", Some(""), &copied);
    for message in [&dated, &copied] {
        daemon.wait_until("verdict class=spam", message);
    }
    ana.settle(&daemon);
    assert!(!daemon.has_logged(&["moved"]));
}

#[test]
fn mail_that_we_tagged_in_transit_is_no_lesson_in_junk_but_other_mail_is() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let (ours, theirs, misfiled) = (invent(Kind::Offer), invent(Kind::Offer), invent(Kind::Letter));
    assert_eq!(daemon.check(&ours, &["Rcpt: ana@example.test"])["action"], "add header");
    for message in [&ours, &misfiled, &theirs] {
        ana.put(
            ".Junk",
            None,
            format!("X-Spam-Flag: YES\nReceived: by mx.example.test\n{message}"),
        );
    }
    daemon.wait_until("lesson class=spam source=folder", &theirs);
    ana.settle(&daemon);
    assert_eq!(site.lessons(), [60, 61, 120]);
    ana.move_to(&ours, "", None);
    daemon.wait_until("lesson class=ham source=correction mailbox=\"ana\"", &ours);
}

#[test]
fn a_dry_run_moves_nothing() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&["--dry-run"]));
    let spam = ana.deliver(&daemon, Kind::Offer);
    daemon.wait_until("would move", &spam);
    daemon.stop();
    assert_eq!(ana.folder_of(&spam), "");
    assert!(!ana.root.join(".Junk").exists());
}

#[test]
fn a_mailbox_can_be_left_out_of_moving_or_learning_and_a_reload_ends_that() {
    let site = Site::trained();
    site.configure("[watch]\nnever_move = ['A*']\nnever_learn = ['ben']");
    let (ana, ben) = (site.maildir("ana"), site.maildir("ben"));
    ben.fill(".Junk", "", Kind::Offer, 3);
    let daemon = site.watch(&[]);
    let spam = ana.deliver(&daemon, Kind::Offer);
    ben.deliver_spam(&daemon);
    ana.settle(&daemon);
    assert_eq!((ana.folder_of(&spam).as_str(), site.lessons()), ("", [60, 60, 120]));

    site.configure("[watch]\nnever_mov = []");
    daemon.signal(Signal::HUP);
    assert!(daemon.wait_for_log("the old configuration stays").contains("never_mov"));
    site.configure("");
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    ana.deliver_spam(&daemon);
}

#[test]
fn the_nested_layout_gets_a_nested_junk() {
    let site = Site::trained();
    let ana = Maildir { root: site.path("mail/ana/Maildir") };
    ana.fill("INBOX", "S", Kind::Letter, 1);
    ana.fill("Work/2026", "S", Kind::Letter, 1);
    let daemon = site.watch(&[]);
    let spam = invent(Kind::Offer);
    ana.put("INBOX", None, &spam);
    daemon.wait_until("moved", &spam);
    assert_eq!((ana.folder_of(&spam).as_str(), site.lessons()), ("Junk", [62, 60, 120]));
    ana.move_to(&spam, "Work/2027/Spring", Some("S"));
    daemon.wait_until("lesson class=ham", &spam);
}

#[test]
fn a_maildir_that_is_made_later_is_watched() {
    let site = Site::trained();
    let (_ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    site.maildir("ben").deliver_spam(&daemon);
    assert_eq!(site.status()["mailboxes"], serde_json::json!(["ana", "ben"]));
}

#[test]
fn undo_takes_moves_back_for_good_with_or_without_the_daemon() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let first = ana.deliver_spam(&daemon);
    assert!(site.run(&["undo"]).contains(message_id(&first)));
    let second = ana.deliver_spam(&daemon);
    daemon.stop();
    assert!(
        site.run(&["undo", "--mailbox", "ana", "--since", "1h"])
            .ends_with("1 moved back to the Inbox\n")
    );
    assert_eq!(site.run(&["undo"]), "0 moved back to the Inbox\n");
    let daemon = site.watch(&[]);
    ana.settle(&daemon);
    assert_eq!([&first, &second].map(|spam| ana.folder_of(spam)), ["", ""]);
    assert_eq!(site.lessons(), [60, 60, 120]);
}

#[test]
fn an_erased_mailbox_leaves_no_trace_and_is_not_learned_again() {
    let site = Site::trained();
    let ana = site.maildir("ana");
    ana.fill(".Junk", "", Kind::Campaign, 20);
    let daemon = site.watch(&[]);
    assert!(site.score(&invent(Kind::Campaign), &[]) >= 5.0);
    assert_eq!(site.run(&["erase", "ana"]), "erased ana, with its 20 lessons\n");
    wait_for("the new scan", || (site.status()["scanning"] == 0).then_some(()));
    assert!(site.score(&invent(Kind::Campaign), &["--mailbox", "ana"]) < 5.0);
    assert_eq!((site.lessons(), site.run(&["models"]).lines().count()), ([60, 60, 120], 2));
    ana.deliver_spam(&daemon);
}

#[test]
fn symlinks_and_pipes_in_a_mailbox_are_not_followed_or_read() {
    let site = Site::trained();
    let (ana, outside) = (site.maildir("ana"), Maildir::create(site.path("outside")));
    let secret = outside.put("", Some("S"), invent(Kind::Letter));
    symlink(&secret, ana.root.join("cur/link:2,S")).unwrap();
    symlink(&outside.root, ana.root.join(".Junk")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, ana.root.join("cur/pipe:2,S"), rustix::fs::Mode::RWXU)
        .unwrap();
    let daemon = site.watch(&[]);
    symlink(&secret, ana.root.join("new/link2")).unwrap();
    let spam = ana.deliver(&daemon, Kind::Offer);
    daemon.wait_for_log("cannot make a Junk folder");
    assert!(outside.find(&spam).is_empty());
    assert_eq!((site.lessons(), daemon.log().matches("verdict").count()), ([60, 60, 120], 1));
}

#[test]
fn an_encrypted_mailbox_is_named_with_the_remedy_and_stops_no_other() {
    let site = Site::trained();
    let (ana, ben) = (site.maildir("ana"), site.maildir("ben"));
    ana.put("", Some("S"), b"CRYPTED\x03\x07\x02 and so on");
    let daemon = site.watch(&[]);
    let line = daemon.wait_for_log("encrypted");
    assert!(line.contains(&text(&ana.root)) && line.contains("IMAP"), "{line}");
    let heading = "Dovecot without watching";
    assert!(line.contains(heading) && line.contains("docs/mail-servers.md"), "{line}");
    assert!(include_str!("../../docs/mail-servers.md").contains(&format!("## {heading}\n")));
    assert_eq!(
        daemon.http("GET /healthz", &[], b""),
        (200, r#"{"problems":["mailbox"],"status":"degraded"}"#.into())
    );
    ben.deliver_spam(&daemon);
    ana.deliver_spam(&daemon);
}

#[test]
fn a_sender_that_the_mailbox_has_written_to_is_a_fact() {
    let site = Site::trained();
    let ana = site.maildir("ana");
    let letter = |to: &str, extra: &str| {
        format!("From: ana@example.test\nTo: {to}\n{extra}Subject: Hello\n\nHello.\n")
    };
    ana.put(".Sent", Some("S"), letter("Friend@far.example, ana@example.test", ""));
    ana.put(".Sent", Some("S"), letter("robot@far.example", "Auto-Submitted: auto-replied\n"));
    let _daemon = site.watch(&[]);
    for (sender, is_known) in
        [("friend@far.example", true), ("ana@example.test", false), ("robot@far.example", false)]
    {
        let file = site
            .write("reply.eml", format!("From: {sender}\nSubject: Re: Hello\n\nHello again.\n"));
        site.run(&["learn", "--spam", "--mailbox", "ana", &file]);
        assert_eq!(
            site.run(&["explain", "--json", "--mailbox", "ana", &file])
                .contains("has written to this sender"),
            is_known,
            "{sender}"
        );
    }
}

#[test]
#[ignore = "needs a user namespace, to lower the inotify limit"]
fn without_watches_it_polls() {
    let site = Site::trained();
    let ana = site.maildir("ana");
    let mut command = std::process::Command::new("unshare");
    command.args([
        "--user",
        "--map-root-user",
        "sh",
        "-c",
        r#"echo 1 >/proc/sys/user/max_inotify_watches && exec "$@""#,
        "-",
    ]);
    command.arg(site.command().get_program()).args(site.command().get_args());
    let daemon =
        crate::support::Daemon::start(&site, &mut command, &["--maildir", &text(&ana.root)]);
    assert!(daemon.wait_for_log("raise fs.inotify.max_user_watches").contains("polling meanwhile"));
    daemon.wait_for_log("scan complete");
    let spam = ana.deliver_spam(&daemon);
    ana.move_to(&spam, "", None);
    daemon.wait_until("lesson class=ham", &spam);
    assert_eq!(daemon.metric(r#"mailweir_watcher_mailboxes{state="polling"}"#), 1.0);
}
