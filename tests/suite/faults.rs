//! When the machine lets the daemon down, mail keeps flowing, and the log, `/healthz` and a metric say why.

mod unreadable;

use std::os::unix::fs::FileExt;
use std::process::Command;

use rustix::process::Signal;
use sqlx::Connection;

use crate::support::servers::again_under;
use crate::support::{Daemon, Kind, Site, feed, invent, succeeded, text};

/// Both over HTTP and through the pipe, spam is still called spam.
#[track_caller]
fn still_filters(site: &Site, daemon: &Daemon) {
    let spam = invent(Kind::Offer);
    assert!(daemon.check(&spam, &[])["score"].as_f64().unwrap() >= 5.0);
    let passed = succeeded(feed(site.command().arg("filter"), spam.as_bytes()));
    assert!(passed.starts_with("X-Spam-Flag: YES") && passed.ends_with(&spam), "{passed}");
}

/// Runs the test again with mounts of its own, on a trained site whose state has a disk of 100 MiB.
fn on_a_small_disk(test: impl FnOnce(&Site, &dyn Fn(&[&str]))) {
    if std::env::var_os("OWN_MOUNTS").is_none() {
        return again_under(Command::new("unshare").arg("--mount").env("OWN_MOUNTS", "1"));
    }
    let site = Site::new();
    std::fs::create_dir(site.path("state")).unwrap();
    let on_state = |program: &str, options: &[&str]| {
        _ = succeeded(Command::new(program).args(options).arg(site.path("state")).output().unwrap())
    };
    on_state("mount", &["-t", "tmpfs", "-o", "size=100m,mode=700", "none"]);
    site.train();
    test(&site, &|options| on_state("mount", options));
    on_state("umount", &["--lazy"]);
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_stops_only_what_has_to_be_kept() {
    on_a_small_disk(|site, _| {
        let (ana, waiting) = (site.maildir("ana"), invent(Kind::Offer));
        let daemon = site.watch(&[]);
        let mut filler = std::fs::File::create(site.path("state/filler")).unwrap();
        std::io::copy(&mut std::io::repeat(1), &mut filler).unwrap_err();
        daemon.wait_for_trouble("disk", "is full");
        // The store's log may have a little room of its own.
        let kept = (0..).take_while(|_| daemon.teach_spam(&invent(Kind::Offer)) == 200).count();
        ana.put("", None, &waiting);
        still_filters(site, &daemon);
        daemon.stop();
        std::io::copy(&mut std::io::repeat(1), &mut filler).unwrap_err();
        let daemon = site.start(&["--maildir", &text(&ana.root)]);
        daemon.wait_for_trouble("disk", "is full");
        still_filters(site, &daemon);

        filler.set_len(0).unwrap();
        daemon.wait_for_health();
        ana.settle(&daemon);
        daemon.wait_until("moved to=junk", &waiting);
        assert_eq!(site.lessons()[1], 60 + kept as u64);
    });
}

#[test]
#[ignore = "needs root"]
fn a_daemon_starts_on_a_read_only_state_folder() {
    on_a_small_disk(|site, mount| {
        let (ana, waiting) = (site.maildir("ana"), invent(Kind::Offer));
        let daemon = site.watch(&[]);
        let address = daemon.address("http");
        daemon.stop();
        mount(&["-o", "remount,ro"]);
        let daemon = site.start(&["--http", &address, "--maildir", &text(&ana.root)]);
        daemon.wait_for_trouble("disk", "is read-only");
        ana.put("", None, &waiting);
        still_filters(site, &daemon);
        assert_eq!(daemon.teach_spam(&invent(Kind::Offer)), 503);
        assert!(site.diagnosis().contains("is read-only"));

        mount(&["-o", "remount,rw"]);
        daemon.wait_until("moved to=junk", &waiting);
        assert_eq!(daemon.teach_spam(&invent(Kind::Offer)), 200);
        daemon.wait_for_health();
    });
}

pub fn change_store(site: &Site, sql: &'static str) {
    sqlx::any::install_default_drivers();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let url = format!("sqlite://{}", text(&site.path("state/store.sqlite")));
        let mut store = sqlx::AnyConnection::connect(&url).await.unwrap();
        sqlx::raw_sql(sql).execute(&mut store).await.unwrap();
        store.close().await.unwrap();
    });
}

fn damage(site: &Site, name: &str, offset: u64) {
    let file = std::fs::File::options().write(true).open(site.path(name)).unwrap();
    file.write_all_at(&[0x55; 4000], offset).unwrap();
}

#[test]
fn a_damaged_model_is_rebuilt_from_the_stored_one_or_else_from_the_lessons() {
    let site = Site::trained();
    for sql in ["SELECT 1", "UPDATE models SET model = x'00'"] {
        damage(&site, "state/model", 100_000);
        change_store(&site, sql);
        let daemon = site.start(&[]);
        daemon.wait_for_trouble("model", "checksum is wrong");
        assert_eq!(daemon.http("GET /healthz", &[], b"").0, 200);
        still_filters(&site, &daemon);
        daemon.stop();
        site.start(&[]).wait_for_health();
    }
}

#[test]
fn a_store_from_a_newer_version_is_left_as_it_is() {
    let site = Site::trained();
    change_store(&site, "UPDATE format SET version = 99");
    let contents = || {
        ["state/store.sqlite", "state/model"].map(|name| std::fs::read(site.path(name)).unwrap())
    };
    let (before, daemon) = (contents(), site.start(&[]));
    daemon.wait_for_trouble("store", "format 99");
    still_filters(&site, &daemon);
    assert_eq!(daemon.teach_spam(&invent(Kind::Offer)), 503);
    daemon.stop();
    assert!(site.refusal(&["train"]).contains("upgrade mailweir") && contents() == before);
}

#[test]
fn a_damaged_store_is_named_and_a_backup_takes_its_place() {
    let site = Site::trained();
    site.run(&["backup", "copy"]);
    damage(&site, "state/store.sqlite", 0);
    let daemon = site.start(&[]);
    daemon.wait_for_trouble("store", "mailweir restore --replace");
    still_filters(&site, &daemon);
    daemon.stop();
    site.run(&["restore", "--replace", "copy"]);
    assert_eq!(site.lessons(), [60, 60, 120]);
}

#[test]
fn mail_whose_events_were_lost_is_still_filed() {
    let site = Site::trained();
    let (ana, spam) = (site.maildir("ana"), invent(Kind::Offer));
    let daemon = site.watch(&[]);
    daemon.signal(Signal::STOP);
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    let names = ["new/.one", "new/.other"].map(|name| ana.root.join(name));
    std::fs::write(&names[0], "").unwrap();
    for turn in 0..limit.trim().parse().unwrap() {
        std::fs::rename(&names[turn % 2usize], &names[(turn + 1) % 2]).unwrap();
    }
    ana.put("", None, &spam);
    daemon.signal(Signal::CONT);
    daemon.wait_for_trouble("events", "fs.inotify.max_queued_events");
    daemon.wait_until("moved to=junk", &spam);
}
