//! Folders' names, identities and subscriptions.

use std::fs;

use crate::imap::{configure, with_tls};
use crate::support::servers::{Imap, doveadm, send, with_mail_server};
use crate::support::{Kind, Site, invent, text};

const NO_JUNK: &str = "namespace inbox {\n  mailbox Junk {\n    auto = no\n  }\n}";

#[test]
fn a_junk_folder_that_we_make_is_added_to_the_subscriptions() {
    let site = Site::trained();
    let cases = [
        ("none", "subscriptions", None, "Junk\n"),
        ("new", "subscriptions", Some("V\t2\n\nSent\n"), "V\t2\n\nSent\nJunk\n"),
        ("unended", "subscriptions", Some("Old.Junk"), "Old.Junk\nJunk\n"),
        ("listed", "subscriptions", Some("Junk\nSent\n"), "Junk\nSent\n"),
        ("courier", "courierimapsubscribed", Some("INBOX\n"), "INBOX\nINBOX.Junk\n"),
    ];
    let maildirs = cases.map(|(user, file, before, _)| {
        let maildir = site.maildir(user);
        before.inspect(|before| fs::write(maildir.root.join(file), before).unwrap());
        maildir
    });
    let (linked, outside) = (site.maildir("linked"), site.write("outside", "private\n"));
    std::os::unix::fs::symlink(&outside, linked.root.join("subscriptions")).unwrap();
    let daemon = site.watch(&[]);
    for (maildir, (_, file, _, after)) in maildirs.iter().zip(cases) {
        maildir.deliver_spam(&daemon);
        assert_eq!(fs::read_to_string(maildir.root.join(file)).unwrap(), after);
    }
    linked.deliver_spam(&daemon);
    assert!(daemon.has_logged(&["cannot subscribe to Junk", &text(&linked.root)]));
    assert!(
        linked.root.join("subscriptions").is_symlink()
            && !linked.root.join("subscriptions.lock").exists()
    );
    assert_eq!(fs::read_to_string(outside).unwrap(), "private\n");
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn dovecot_shows_the_junk_that_we_make_in_a_maildir_as_subscribed() {
    with_mail_server(&[("DOVECOT_EXTRA", NO_JUNK)], |root| {
        let (site, mut imap, spam) = (Site::trained(), Imap::login("ana"), invent(Kind::Offer));
        ["CREATE Plans", "SUBSCRIBE Plans"].iter().for_each(|command| _ = imap.run(command));
        let daemon = site.start(&["--maildir", &text(&root.join("*/Maildir"))]);
        daemon.wait_for_log("scan complete");
        send("ana", &spam);
        daemon.wait_until("moved to=junk", &spam);
        let mut imap = Imap::login("ana");
        let listed = imap.run(r#"LSUB "" *"#);
        assert!(listed.contains(" Junk\r\n") && listed.contains(" Plans\r\n"), "{listed}");
        imap.run("UNSUBSCRIBE Junk");
        assert!(!imap.run(r#"LSUB "" *"#).contains("Junk"));
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn dovecot_shows_the_junk_that_we_make_over_imap_as_subscribed() {
    with_tls(NO_JUNK, |certificate| {
        let (site, spam) = (Site::trained(), invent(Kind::Offer));
        configure(&site, certificate, 1993);
        let daemon = site.start(&[]);
        daemon.wait_for_log("scan complete");
        send("ana", &spam);
        daemon.wait_until("moved to=junk", &spam);
        assert!(Imap::login("ana").run(r#"LSUB "" *"#).contains(" Junk\r\n"));
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn folders_with_quotes_and_backslashes_in_their_names_are_watched() {
    with_tls("", |certificate| {
        let (site, mut imap) = (Site::new(), Imap::login("ana"));
        for name in [r#""The \"big\" one""#, r#""In\\out""#, r#""\\\"\\\"\\\" 100%""#] {
            imap.run(&format!("CREATE {name}"));
            imap.append(name, "", &invent(Kind::Letter));
        }
        configure(&site, certificate, 1993);
        let daemon = site.start(&[]);
        daemon.wait_for_log("scan complete");
        assert_eq!(site.lessons(), [3, 0, 0]);
        assert!(!daemon.has_logged(&["WARN"]));
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn folders_that_share_a_uid_validity_keep_their_messages_through_renames() {
    with_tls(NO_JUNK, |certificate| {
        let (site, mut imap) = (Site::new(), Imap::login("ana"));
        let create = |imap: &mut Imap, name: &str| {
            imap.run(&format!("CREATE {name}"));
            doveadm(&["mailbox", "update", "-u", "ana@example.test", "--uid-validity", "7", name]);
        };
        let folders = [("Junk", Kind::Offer), ("Bills", Kind::Letter), ("Plans", Kind::Letter)];
        let [_, bill, plan] = folders.map(|(name, kind)| {
            create(&mut imap, name);
            let message = invent(kind);
            imap.append(name, "\\Seen", &message);
            message
        });
        configure(&site, certificate, 1993);
        let watch = || {
            let daemon = site.start(&[]);
            daemon.wait_for_log("scan complete");
            daemon
        };
        watch().stop();
        // Junk is put aside for a new one, and the other two swap their names.
        for names in ["Junk Leftovers", "Bills Swap", "Plans Bills", "Swap Plans"] {
            imap.run(&format!("RENAME {names}"));
        }
        create(&mut imap, "Junk");
        let daemon = watch();
        assert_eq!(site.lessons(), [2, 1, 0]);
        assert!(daemon.has_logged(&["scan complete", "messages=0"]));

        imap.run("SELECT Plans");
        imap.run("UID STORE 1 +FLAGS ($Junk)");
        imap.append("INBOX", "", &invent(Kind::Letter));
        daemon.wait_until("lesson class=spam source=keyword", &bill);
        let known = site.learn(&plan, &["--spam", "--mailbox", "ana@example.test"]);
        assert_eq!(site.lessons()[..2], [0, 3], "{known}");
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn dovecots_limit_on_connections_is_waited_out() {
    with_tls("mail_max_userip_connections = 1", |certificate| {
        let (site, mut other) = (Site::new(), Imap::login("ana"));
        configure(&site, certificate, 1993);
        let daemon = site.start(&[]);
        daemon.wait_for_log("has too many connections");
        other.run("LOGOUT");
        daemon.wait_for_log("working again");
    });
}
