//! Several daemons on one PostgreSQL server.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::support::{Daemon, Kind, Postgres, Site, invent, text, wait_for};

/// Nodes of a store that knows letters from offers.
fn nodes<const N: usize>(postgres: &Postgres) -> [Site; N] {
    let sites = [(); N].map(|()| postgres.join(Site::new()));
    sites[0].train();
    sites
}

fn watch(node: &Site, mail: &Site) -> Daemon {
    let daemon = node.start(&["--maildir", &text(&mail.path("mail/*/Maildir"))]);
    daemon.wait_for_log("scan complete");
    daemon
}

fn calls_spam(daemon: &Daemon, kind: Kind) -> bool {
    daemon.check(&invent(kind), &[])["score"].as_f64().unwrap() >= 5.0
}

/// The starter gives a letter no less than −3 points, so only the site's lessons can make it plain ham.
fn knows_the_lessons(daemon: &Daemon) -> bool {
    let letter = daemon.check(&invent(Kind::Letter), &[]);
    letter["score"].as_f64().unwrap() < -3.5 && calls_spam(daemon, Kind::Offer)
}

fn agree_on_the_model(daemons: &[&Daemon], version: f64) {
    wait_for("one model", || {
        daemons
            .iter()
            .all(|daemon| daemon.metric("mailweir_model_version") == version)
            .then_some(())
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn lessons_models_rollbacks_and_erasures_reach_every_node() {
    let postgres = Postgres::new();
    let [one, two] = nodes(&postgres);
    let (first, second) = (one.start(&[]), two.start(&[]));
    let version = first.metric("mailweir_model_version");
    assert!(knows_the_lessons(&second) && !calls_spam(&second, Kind::Campaign));
    (0..3).for_each(|_| _ = one.learn(&invent(Kind::Campaign), &["--spam", "--mailbox", "ana"]));
    let lessons = r#"mailweir_model_lessons{class="spam"}"#;
    second.wait_for_metric(lessons, 63.0);
    assert!(
        second.check(&invent(Kind::Campaign), &["Rcpt: ana"])["score"].as_f64().unwrap() >= 5.0
    );

    two.run(&["train"]);
    agree_on_the_model(&[&first, &second], version + 1.0);
    one.run(&["models", "--rollback", &version.to_string()]);
    agree_on_the_model(&[&first, &second], version);
    assert_eq!(second.metric(lessons), 60.0);
    two.run(&["models", "--release"]);
    first.wait_for_metric(lessons, 63.0);

    two.run(&["erase", "ana"]);
    first.wait_for_metric(lessons, 60.0);
    assert_eq!(one.status()["nodes"], 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_message_taught_to_all_nodes_at_once_is_one_lesson() {
    let postgres = Postgres::new();
    let sites: [Site; 3] = nodes(&postgres);
    let daemons = sites.each_ref().map(|site| site.start(&[]));
    for _ in 0..20 {
        let spam = &invent(Kind::Offer);
        let mut answers = std::thread::scope(|scope| {
            daemons
                .each_ref()
                .map(|daemon| scope.spawn(|| daemon.teach_spam(spam)))
                .map(|thread| thread.join().unwrap())
        });
        answers.sort();
        assert_eq!(answers, [200, 208, 208]);
    }
    daemons
        .iter()
        .for_each(|daemon| daemon.wait_for_metric(r#"mailweir_model_lessons{class="spam"}"#, 80.0));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_nodes_that_watch_one_mailbox_move_a_message_once() {
    let (postgres, mail) = (Postgres::new(), Site::new());
    let ([one, two], ana) = (nodes(&postgres), mail.maildir("ana"));
    let (first, second) = (watch(&one, &mail), watch(&two, &mail));
    let early = ana.deliver_spam(&first);
    assert_eq!(second.metric(r#"mailweir_watcher_mailboxes{state="standby"}"#), 1.0);

    // The first is frozen until the second has its lease, and wakes with events for the same mail.
    first.signal(Signal::STOP);
    let late: Vec<_> = (0..5).map(|_| ana.deliver_spam(&second)).collect();
    first.signal(Signal::CONT);
    first.wait_for_metric(r#"mailweir_watcher_mailboxes{state="standby"}"#, 1.0);
    ana.settle(&second);
    assert!(late.iter().chain([&early]).all(|spam| ana.folder_of(spam) == ".Junk"));
    assert_eq!(
        [&first, &second].map(|daemon| daemon.log().matches("moved to=junk").count()),
        [1, 5]
    );

    // Either node can take the moves back, and none of this has taught anything.
    assert!(one.run(&["undo"]).contains("6 moved back"));
    second.stop();
    ana.settle(&first);
    assert!(late.iter().all(|spam| ana.folder_of(spam).is_empty()));
    assert_eq!(one.lessons(), [60, 60, 120]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn while_the_database_is_away_a_node_scores_and_acknowledges_nothing() {
    let postgres = Postgres::new();
    let [site] = nodes(&postgres);
    let (ana, letter) = (site.maildir("ana"), invent(Kind::Letter));
    let sender = letter.lines().find_map(|line| line.strip_prefix("From: ")).unwrap();
    ana.put(".Sent", Some("S"), format!("From: ana@example.test\nTo: {sender}\n\nHello"));
    let score =
        |daemon: &Daemon| daemon.check(&letter, &["Rcpt: ana@example.test"])["score"].clone();
    let daemon = site.watch(&[]);
    let (before, lessons) = (score(&daemon), site.lessons());

    postgres.crash();
    assert_eq!(daemon.teach_spam(&invent(Kind::Campaign)), 503);
    daemon.wait_for_trouble("store", "start the database");
    daemon.stop();
    assert!(site.score(&invent(Kind::Letter), &[]) < -3.5);
    assert!(
        site.refusal(&["learn", "--spam", &site.write("spam", invent(Kind::Offer))])
            .contains("start the database")
    );
    let daemon = site.start(&["--maildir", &text(&ana.root)]);
    assert_eq!(score(&daemon), before);
    assert_eq!(
        (daemon.teach_spam(&invent(Kind::Campaign)), daemon.metric("mailweir_store_up")),
        (503, 0.0)
    );
    let waiting = invent(Kind::Offer);
    ana.put("", None, &waiting);

    postgres.start();
    daemon.wait_until("moved to=junk", &waiting);
    assert_eq!((site.lessons(), daemon.teach_spam(&invent(Kind::Campaign))), (lessons, 200));
    daemon.wait_for_health();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_hangs_counts_as_away() {
    let postgres = Postgres::new();
    let [site] = nodes(&postgres);
    let daemon = site.start(&[]);
    postgres.signal(Signal::STOP);
    assert_eq!(daemon.teach_spam(&invent(Kind::Offer)), 503);
    daemon.wait_for_trouble("store", "has not answered");
    assert!(knows_the_lessons(&daemon));
    postgres.signal(Signal::CONT);
    daemon.wait_for_health();
    assert_eq!(daemon.teach_spam(&invent(Kind::Offer)), 200);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_new_node_that_starts_without_the_database_joins_when_it_is_back() {
    let postgres = Postgres::new();
    let [_, new] = nodes(&postgres);
    postgres.crash();
    let daemon = new.start(&[]);
    assert!(!knows_the_lessons(&daemon));
    postgres.start();
    daemon.wait_for_metric("mailweir_model_ready", 1.0);
    assert!(knows_the_lessons(&daemon));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_password_comes_from_its_file_and_is_never_shown() {
    let (postgres, site) = (Postgres::new(), Site::new());
    postgres.sql(&["ALTER USER mailweir PASSWORD 'p&ss #wörd'"]);
    std::fs::write(
        postgres.path("data/pg_hba.conf"),
        "local all admin trust\nlocal all all scram-sha-256",
    )
    .unwrap();
    postgres.crash();
    postgres.start();
    site.configure(&format!("[store]\nurl = '{}&password=s3cret'", postgres.url()));
    let complaint = site.refusal(&["train"]);
    assert!(complaint.contains("pg_hba.conf") && !complaint.contains("s3cret"), "{complaint}");
    site.configure(&format!("[store]\nurl = '{}&password=s3cret&x=1'", postgres.url()));
    assert!(!site.refusal(&["train"]).contains("s3cret"));
    site.write("secret", "\u{feff}p&ss #wörd\r\n");
    site.configure(&format!("[store]\nurl = '{}'\npassword_file = 'secret'", postgres.url()));
    let daemon = site.start(&[]);
    postgres.sql(&["ALTER USER mailweir PASSWORD 'new'"]);
    site.write("secret", "new");
    // All connections end but the first, which only watches.
    postgres.sql(&["SELECT pg_terminate_backend(pid) FROM (SELECT pid FROM pg_stat_activity WHERE usename = 'mailweir' ORDER BY backend_start OFFSET 1) AS pool"]);
    wait_for("a lesson", || (daemon.teach_spam(&invent(Kind::Offer)) == 200).then_some(()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_answers_but_cannot_commit_is_reported_and_holds_up_no_start() {
    let postgres = Postgres::new();
    let [site] = nodes(&postgres);
    let (_ana, daemon) = (site.maildir("ana"), site.start(&[]));
    postgres
        .sql(&["ALTER SYSTEM SET synchronous_standby_names = 'gone'", "SELECT pg_reload_conf()"]);
    wait_for("a refusal", || (daemon.teach_spam(&invent(Kind::Offer)) == 503).then_some(()));
    daemon.wait_for_trouble("store", "cannot use the store");
    drop(daemon);
    let daemon = site.start(&["--maildir", &text(&site.path("mail/*/Maildir"))]);
    assert!(knows_the_lessons(&daemon));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_takes_leases_and_refuses_lessons_stays_in_trouble() {
    let postgres = Postgres::new();
    let [site] = nodes(&postgres);
    let daemon = site.start(&[]);
    postgres.sql(&["ALTER TABLE readings ADD CONSTRAINT refuse CHECK (false) NOT VALID"]);
    assert_eq!(daemon.teach_spam(&invent(Kind::Offer)), 503);
    daemon.wait_for_trouble("store", "refuse");
    let renewed = || postgres.sql(&["SELECT seen FROM nodes"]);
    for before in (0..3).map(|_| renewed()) {
        wait_for("a renewal", || (renewed() != before).then_some(()));
        assert_eq!(daemon.http("GET /healthz", &[], b"").0, 503);
    }
    postgres.sql(&["ALTER TABLE readings DROP CONSTRAINT refuse"]);
    assert_eq!(daemon.teach_spam(&invent(Kind::Offer)), 200);
    daemon.wait_for_health();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn after_a_restore_no_node_keeps_a_discarded_lesson() {
    let postgres = Postgres::new();
    let ([one, two], wrong) = (nodes(&postgres), invent(Kind::Newsletter));
    one.run(&["backup", "copy"]);
    two.learn(&wrong, &["--spam"]);
    one.run(&["restore", "--replace", "copy"]);
    (0..2).for_each(|_| _ = one.learn(&invent(Kind::Letter), &["--ham"]));
    assert!(one.score(&wrong, &[]) < 5.0 && two.score(&wrong, &[]) < 5.0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_emptied_database_is_reported_and_watching_goes_on() {
    let postgres = Postgres::new();
    let [site] = nodes(&postgres);
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    postgres.run("dropdb", &["--force", "mail"]);
    postgres.run("createdb", &["--owner=mailweir", "mail"]);
    daemon.wait_for_trouble("model", "learned its 120 lessons");
    wait_for("the mailbox", || {
        (site.status()["mailboxes"][0] == "ana" && site.status()["scanning"] == 0).then_some(())
    });
    let spam = ana.deliver(&daemon, Kind::Offer);
    ana.move_to(&spam, ".Junk", Some("S"));
    daemon.wait_until("lesson class=spam", &spam);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_that_cannot_reach_a_mailbox_leaves_it_to_another() {
    let postgres = Postgres::new();
    let sites: [Site; 2] = nodes(&postgres);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let account = format!(
        "[[watch.imap]]\nhost = '127.0.0.1'\nport = {closed}\nuser = 'ana'\npassword_command = 'echo x'"
    );
    sites.iter().for_each(|site| {
        site.configure(&format!("[store]\nurl = '{}'\n{account}", postgres.url()))
    });
    assert!(sites[0].refusal(&["run", "--dry-run"]).contains("would take mailboxes"));
    let first = sites[0].start(&[]);
    first.wait_for_log("cannot watch");
    sites[1].start(&[]).wait_for_log("cannot watch");
}

/// Sets a flag when it is dropped, so that a failing test's threads end.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// With `--nocapture` it prints the figures of docs/production.md.
#[test]
#[ignore = "needs PostgreSQL"]
fn no_scan_fails_while_the_trainer_is_killed_and_the_database_restarts() {
    let postgres = Postgres::new();
    let sites: [Site; 3] = nodes(&postgres);
    let trainer = sites[0].start(&[]);
    trainer.wait_for_log("this node retrains");
    let (others, is_over) = ([sites[1].start(&[]), sites[2].start(&[])], AtomicBool::new(false));
    let is_on = |_: &usize| !is_over.load(Ordering::Relaxed);
    let scan = |daemon: &Daemon| {
        let scanned = |count: usize| {
            let (kind, started) = ([Kind::Offer, Kind::Letter][count % 2], Instant::now());
            assert_eq!(calls_spam(daemon, kind), count.is_multiple_of(2));
            started.elapsed()
        };
        (0..).take_while(is_on).map(scanned).collect::<Vec<_>>()
    };
    let teach = || {
        let offers = (0..)
            .take_while(is_on)
            .map(|count| (count, format!("X-Lesson: {count}\n{}", invent(Kind::Offer))));
        let paced = offers.inspect(|_| std::thread::sleep(Duration::from_millis(100)));
        paced.map(|(count, spam)| (others[count % 2].teach_spam(&spam), spam)).collect::<Vec<_>>()
    };
    let retrains =
        || others.iter().map(|daemon| daemon.log().matches(" retrained ").count()).sum::<usize>();
    let (mut times, lessons) = std::thread::scope(|scope| {
        let raise = Raise(&is_over);
        let scans = [0, 0, 1, 1]
            .map(|node| (scan, &others[node]))
            .map(|(scan, daemon)| scope.spawn(move || scan(daemon)));
        let lessons = scope.spawn(teach);
        trainer.wait_for_log(" retrained ");
        assert_eq!(retrains(), 0);
        drop(trainer);
        let killed = Instant::now();
        wait_for("another trainer", || (retrains() > 0).then_some(()));
        println!("another node had retrained {:.1?} after the kill", killed.elapsed());
        postgres.crash();
        others.iter().for_each(|daemon| daemon.wait_for_trouble("store", "start the database"));
        let again = sites[0].start(&[]);
        assert!(knows_the_lessons(&again));
        postgres.start();
        let (back, before) = (Instant::now(), retrains());
        others.iter().chain([&again]).for_each(Daemon::wait_for_health);
        println!("all were healthy {:.1?} after the database", back.elapsed());
        wait_for("another retrain", || {
            (retrains() > before || again.has_logged(&[" retrained "])).then_some(())
        });
        drop(raise);
        (
            scans.into_iter().flat_map(|thread| thread.join().unwrap()).collect::<Vec<_>>(),
            lessons.join().unwrap(),
        )
    });
    let (kept, refused): (Vec<_>, Vec<_>) = lessons.iter().partition(|(status, _)| *status == 200);
    assert!(!refused.is_empty() && refused.iter().all(|(status, _)| *status == 503));
    assert!(kept.iter().all(|(_, spam)| others[0].teach_spam(spam) == 208));
    let series = r#"mailweir_model_lessons{class="spam"}"#;
    let spread = (0..10).map(|_| {
        others[0].teach_spam(&invent(Kind::Offer));
        let taught = Instant::now();
        others[1].wait_for_metric(series, others[0].metric(series));
        taught.elapsed()
    });
    println!("a lesson acted on another node within {:.1?}", spread.max().unwrap());
    times.sort();
    let (scans, p99) = (times.len(), times[times.len() * 99 / 100]);
    println!(
        "{scans} scans, p99 {p99:.1?}; {} lessons acknowledged and kept, {} refused",
        kept.len(),
        refused.len()
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_command_moves_the_store_into_postgresql_once() {
    let postgres = Postgres::new();
    let site = postgres.join(Site::trained());
    assert_eq!([site.lessons(), site.lessons()], [[60, 60, 120]; 2]);
    assert!(site.path("state/store.sqlite.old").exists());
}
