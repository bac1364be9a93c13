//! Rejecting, holding and greylisting through the milter, beside real Postfix.

use std::path::PathBuf;

use crate::support::letter::{TRUST, real};
use crate::support::servers::{Imap, submit, with_mail_server};
use crate::support::{Daemon, Kind, Sign, Site, invent, recipe, wait_for};

const OUTSIDE: &str = "ADDR=192.0.2.7 NAME=out.far.example";
const ANA: &str = "ana@example.test";
const BEN: &str = "ben@example.test";

fn with_milter(test: impl FnOnce(&Site)) {
    with_mail_server(&[("POSTFIX_EXTRA", recipe("postfix-milter"))], |_| test(&Site::trained()));
}

fn configure(site: &Site, config: &str) {
    site.configure(&format!("{}{config}", recipe("milter")));
}

/// The queue ID of a message that Postfix has accepted.
#[track_caller]
fn queued(answer: String) -> String {
    answer.split_once("queued as ").expect(&answer).1.trim().into()
}

/// The file of a message in Postfix's hold queue.
fn held(queue_id: &str) -> Option<String> {
    let root = PathBuf::from(std::env::var_os("MAIL_ROOT").unwrap());
    let file = std::fs::read(root.with_file_name("queue").join("hold").join(queue_id)).ok()?;
    Some(String::from_utf8_lossy(&file).into())
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn mail_is_refused_with_the_admins_text_or_held_and_a_recipient_who_opts_out_gets_it() {
    with_milter(|site| {
        configure(
            site,
            "[rules]\nblock = ['shore.example']\nreject_score = 50\nreject_text = '100% spam; call %s'\n\
             [rules.for.'ben@example.test']\nreject_score = inf\nhold_score = 50",
        );
        let daemon = site.start(&[]);
        let send = |recipients: &[&str]| {
            let message = invent(Kind::Newsletter);
            (submit(2525, OUTSIDE, "a@b.example", recipients, &message), message)
        };
        let (answer, refused) = send(&[ANA]);
        assert_eq!(answer, "550 5.7.1 100% spam; call %s\r\n");
        assert!(daemon.wait_until("verdict", &refused).contains("action=reject"));

        let (answer, message) = send(&[ANA, BEN]);
        let queue_id = queued(answer);
        assert!(wait_for("the hold", || held(&queue_id)).contains("X-Spam-Flag: YES"));
        let expected = format!(
            "action=hold rule=\"block shore.example\" queue_id=\"{queue_id}\" client=192.0.2.7 \
             sender=\"a@b.example\" recipients=\"{ANA},{BEN}\""
        );
        let line = daemon.wait_until("verdict", &message);
        assert!(line.ends_with(&expected), "{line}");

        daemon.stop();
        configure(
            site,
            "[rules]\nblock = ['shore.example']\nreject_score = 50\n[rules.for.'ben@example.test']\nreject_score = inf",
        );
        let _daemon = site.start(&[]);
        let (_, message) = send(&[ANA, BEN]);
        ["ana", "ben"].into_iter().for_each(|user| _ = Imap::login(user).find("Junk", &message));
    });
}

#[test]
#[ignore = "needs Postfix, Dovecot and libfaketime"]
fn doubtful_mail_waits_for_a_retry_unless_its_sender_is_known() {
    with_milter(|site| {
        let send = |domain: &str, message: &str| {
            submit(2525, OUTSIDE, &format!("jo@{domain}"), &[ANA], message)
        };
        // Each message is made doubtful by a threshold just above its score.
        let start_near = |message: &str, offset: &str| {
            configure(site, TRUST);
            let points = site.score(message, &["--mailbox", ANA]);
            let rules =
                format!("[rules]\ngreylist = true\nspam_score = {}", (points + 1.0).max(1.0));
            configure(site, &format!("{TRUST}{rules}"));
            Daemon::start(site, &mut site.command_with_clock(offset), &[])
        };
        let doubtful = real("jo@far.example").sends(Kind::Offer);
        let daemon = start_near(&doubtful, "+0");
        for _ in 0..2 {
            assert!(send("far.example", &doubtful).starts_with("451 4.7.1"));
        }
        assert!(daemon.wait_until("verdict", &doubtful).contains("action=defer rule=\"greylist\""));
        queued(send("plain.example", &invent(Kind::Letter)));
        daemon.stop();

        let daemon = start_near(&doubtful, "+5m");
        assert!(send("other.example", &doubtful).starts_with("451"));
        queued(send("far.example", &doubtful));
        Imap::login("ana").find("INBOX", &doubtful);
        daemon.check(&invent(Kind::Letter), &[&format!("User: {ANA}"), "Rcpt: jo@known.example"]);
        daemon.stop();

        let from_correspondent = real("jo@known.example").sends(Kind::Offer);
        let _daemon = start_near(&from_correspondent, "+6m");
        queued(send("known.example", &from_correspondent));
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn the_mail_of_a_stolen_login_is_held_and_that_of_others_is_not() {
    with_milter(|site| {
        configure(site, "[outbound]\naction = 'hold'\nspam_per_hour = 2");
        let daemon = site.start(&[]);
        let send = |login: &str, kind| {
            let message = invent(kind);
            (queued(submit(2525, &format!("LOGIN={login}"), login, &[BEN], &message)), message)
        };
        let (_, first) = send(ANA, Kind::Offer);
        for kind in [Kind::Offer, Kind::Letter] {
            let (queue_id, _) = send(ANA, kind);
            assert!(!wait_for("the hold", || held(&queue_id)).contains("X-Spam"));
        }
        daemon.wait_for_trouble("outbound", "the login ana@example.test");
        for message in [first, send(BEN, Kind::Letter).1] {
            Imap::login("ben").find("INBOX", &message);
        }
    });
}

#[test]
#[ignore = "needs Postfix and Dovecot"]
fn postfixs_bounce_of_a_users_letter_is_recognised() {
    let settings = format!("{}smtpd_reject_unlisted_recipient = no", recipe("postfix-milter"));
    with_mail_server(&[("POSTFIX_EXTRA", &settings)], |_| {
        let site = Site::trained();
        configure(&site, "");
        let (_daemon, letter) = (site.start(&[]), invent(Kind::Letter));
        queued(submit(2525, &format!("LOGIN={ANA}"), ANA, &["gone@example.test"], &letter));
        let inbox = PathBuf::from(std::env::var_os("MAIL_ROOT").unwrap()).join("ana/Maildir/new");
        let file = wait_for("the bounce", || Some(inbox.read_dir().ok()?.next()?.ok()?.path()));
        let bounce = std::fs::read_to_string(file).unwrap();
        assert!(site.finds(Sign::BounceOfOwnMail, &bounce, ANA), "{bounce}");
        assert!(!site.finds(Sign::BounceOfOwnMail, &bounce, BEN));
    });
}
