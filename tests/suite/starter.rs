//! What the built-in starter does for a site that has no lessons, or none on some kind of mail.

use crate::support::letter::{mbox_of, real};
use crate::support::{Kind, Site, feed, invent, mbox, message_id, succeeded, wait_for};

const PHISH: &str = "From: \"Mailbox Security Team\" <kq83hd7@gmail.com>\n\
    Reply-To: desk4471@outlook.com\nTo: undisclosed-recipients:;\n\
    Subject: URGENT: your mailbox will be suspended!\nContent-Type: text/html\n\n\
    <p>Dear user, your password expires today. Verify your account immediately, \
    or your mailbox will be permanently suspended.</p>\
    <a href=\"http://203.0.113.9/owa/login.php\">https://mail.example.org/verify</a>\n";

/// Wanted mail of kinds that none of the made-up lessons has.
const UNFAMILIAR: [&str; 4] = [
    "From: reports@mx.provider.example\nTo: dmarc@example.test\n\
     Subject: Report Domain: example.test Submitter: provider.example Report-ID: 88412\n\
     Message-ID: <88412@provider.example>\n\nThis is an aggregate DMARC report for example.test.\n",
    "From: Cron Daemon <root@nas.example.test>\nTo: root@example.test\n\
     Subject: Cron <root@nas> /usr/local/bin/rotate\nAuto-Submitted: auto-generated\n\
     Message-ID: <77@nas.example.test>\n\nrotate: cannot open /var/log/app.log: No such file or directory\n",
    "From: Harbour Books <orders@harbourbooks.example>\nTo: ana@example.test\n\
     Subject: Your order 20417 has shipped\nMessage-ID: <20417@harbourbooks.example>\n\n\
     Hello Ana,\n\nThank you for your order. It left our warehouse today.\n\n\
     1 x Tide tables  12.50\nShipping  3.00\nTotal  15.50\n",
    "From: Jonas Weber <jonas@tischlerei.example>\nTo: ana@example.test\nSubject: Termin am Donnerstag\n\
     Message-ID: <a1@tischlerei.example>\n\nHallo Ana,\n\nich komme am Donnerstag gegen zehn Uhr \
     vorbei und bringe die Muster mit.\n\nViele Grüße\nJonas\n",
];

fn assert_sorts_unfamiliar_mail(site: &Site) {
    assert!(site.score(PHISH, &[]) >= 5.0, "{}", site.score(PHISH, &[]));
    for message in UNFAMILIAR {
        assert!(site.score(message, &[]) < 5.0, "{message}");
    }
}

#[test]
fn without_lessons_plain_phishing_is_spam_and_wanted_mail_is_not() {
    assert_sorts_unfamiliar_mail(&Site::new());
}

#[test]
fn lessons_of_one_class_or_of_other_kinds_lose_no_unfamiliar_mail() {
    for (kind, class) in [(Kind::Letter, "--ham"), (Kind::Offer, "--spam")] {
        let site = Site::new();
        site.learn(&mbox(kind, 60), &[class]);
        site.run(&["train"]);
        assert_sorts_unfamiliar_mail(&site);
    }
    assert_sorts_unfamiliar_mail(&Site::trained());
}

#[test]
fn the_starter_alone_refuses_nothing_and_leaves_another_filters_verdict() {
    let site = Site::new();
    site.configure("[rules]\nreject_score = 5.0\n");
    assert_eq!(site.start(&[]).action(PHISH, "ana@example.test"), "add header");
    let marked = format!("X-Spam-Flag: YES\n{}", UNFAMILIAR[2]);
    let filtered = feed(site.command().arg("filter"), marked.as_bytes());
    assert!(succeeded(filtered).contains("X-Spam-Flag: YES"));
}

#[test]
fn the_sites_lessons_outweigh_the_starter() {
    let site = Site::trained();
    site.learn(PHISH, &["--ham"]);
    site.learn(UNFAMILIAR[2], &["--spam"]);
    site.run(&["train"]);
    assert!(site.score(PHISH, &[]) < 5.0);
    assert!(site.score(UNFAMILIAR[2], &[]) >= 5.0);
}

#[test]
fn a_stranger_cannot_pad_spam_into_ham_with_the_sites_own_mail() {
    let site = Site::trained();
    let text_of = |kind| invent(kind).split_once("\n\n").unwrap().1.to_owned();
    let padding: String = (0..30).map(|_| text_of(Kind::Letter)).collect();
    let spam = invent(Kind::Offer);
    let (head, text) = spam.split_once("\n\n").unwrap();
    for padded in [format!("{spam}\n{padding}"), format!("{head}\n\n{padding}\n{text}")] {
        assert!(site.score(&padded, &[]) >= 5.0, "{}", site.score(&padded, &[]));
    }
}

#[test]
fn status_names_a_kind_of_mail_without_lessons_until_one_is_taught() {
    let site = Site::trained();
    let daemon = site.start(&[]);
    let alert = |number: usize| {
        let head = "Auto-Submitted: auto-generated\nX-Mailer: Diskwatch 4\nX-Priority: 1\n";
        let text =
            format!("Disk {number} is full. See https://watch.storage.example/disks/{number}");
        head.to_owned() + &real("Diskwatch <alerts@storage.example>").writes("Disk full", &text)
    };
    (0..40).for_each(|number| drop(daemon.check(&alert(number), &["Rcpt: ana@example.test"])));
    let untaught =
        || site.run(&["status"]).lines().find(|it| it.starts_with("untaught")).map(String::from);
    let line = wait_for("the kind is named", untaught);
    assert!(line.ends_with("from: Diskwatch <alerts@storage.example>"), "{line}");
    site.learn(&mbox_of((40..43).map(alert)), &["--ham"]);
    assert_eq!(untaught(), None);
}

#[test]
fn taught_ham_that_differs_from_spam_only_in_its_text_is_not_taken_for_padding() {
    let site = Site::trained();
    // A web form sends both, each time from another address.
    let from_form = |kind| {
        let message = invent(kind);
        let (serial, text) = (&message_id(&message)[1..9], message.split_once("\n\n").unwrap().1);
        format!(
            "From: Web Form <form@host{serial}.example>\nX-Mailer: Formbot\nSubject: A message\n\n{text}"
        )
    };
    site.learn(&mbox_of((0..100).map(|_| from_form(Kind::Offer))), &["--spam"]);
    site.learn(&mbox_of((0..5).map(|_| from_form(Kind::Letter))), &["--ham"]);
    site.run(&["train"]);
    (0..5).for_each(|_| assert!(site.score(&from_form(Kind::Letter), &[]) < 5.0));
}
