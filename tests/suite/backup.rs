//! `backup` and `restore`, as an admin uses them.

mod erasure;

use std::os::unix::fs::MetadataExt;

use crate::support::servers::self_signed;
use crate::support::{Kind, Postgres, Site, invent, text};

#[test]
fn a_backup_of_a_running_daemon_restores_to_the_same_verdicts() {
    let (site, other, message) = (Site::trained(), Site::new(), invent(Kind::Campaign));
    let (_daemon, copy) = (site.start(&[]), text(&site.path("copy")));
    site.run(&["backup", &copy]);
    let score = site.score(&message, &[]);
    site.learn(&message, &["--spam"]);
    assert_eq!(site.path("copy").metadata().unwrap().mode() & 0o077, 0);
    assert!(other.run(&["restore", &copy]).contains("120 lessons"));
    assert_eq!((other.lessons(), other.score(&message, &[])), ([60, 60, 120], score));

    site.run(&["backup", &copy]);
    assert!(site.refusal(&["restore", "--replace", &copy]).contains("stop it first"));
    assert!(other.refusal(&["restore", &copy]).contains("--replace"));
    other.run(&["restore", "--replace", &copy]);
    assert!(other.score(&message, &[]) > score);
}

#[test]
fn neither_command_harms_a_file_that_is_named_by_mistake() {
    let site = Site::trained();
    site.run(&["backup", "copy"]);
    let whole = std::fs::read(site.path("copy")).unwrap();
    site.write("cut", &whole[..whole.len() / 2]);
    site.write("notes", "Buy milk");
    for (arguments, cause) in [
        (&["backup", "notes"][..], "not a backup"),
        (&["backup", "state/store.sqlite"], "the store itself"),
        (&["backup", "nowhere/copy"], "not found"),
        (&["restore", "--replace", "notes"], "not a backup"),
        (&["restore", "--replace", "cut"], "damaged"),
        (&["restore", "--replace", "nowhere"], "No such file"),
    ] {
        let complaint = site.refusal(arguments);
        assert!(complaint.contains(cause), "{arguments:?}: {complaint}");
    }
    assert_eq!(
        (std::fs::read(site.path("notes")).unwrap(), site.lessons()),
        (b"Buy milk".into(), [60, 60, 120])
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_site_moves_to_postgresql_and_back_without_reading_its_mail_again() {
    let (postgres, site, message) = (Postgres::new(), Site::trained(), invent(Kind::Campaign));
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let (spam, score) = (ana.deliver_spam(&daemon), site.score(&message, &[]));
    daemon.stop();

    let site = postgres.join(site);
    postgres.crash();
    assert!(site.refusal(&["run", "--http", "127.0.0.1:0"]).contains("cannot move"));
    postgres.start();
    let daemon = site.watch(&[]);
    assert!(!site.path("state/store.sqlite").exists());
    assert!(daemon.has_logged(&["scan complete", "messages=0"]));
    assert_eq!(site.score(&message, &[]), score);
    ana.move_to(&spam, "", Some("S"));
    daemon.wait_until("source=correction", &spam);
    site.run(&["backup", "copy"]);
    let copy = text(&site.path("copy"));
    assert!(
        postgres
            .join(Site::new())
            .refusal(&["restore", "--replace", &copy])
            .contains("stop them first")
    );
    daemon.stop();

    site.run(&["restore", "--replace", "state/store.sqlite.old"]);
    assert_eq!(site.lessons(), [60, 60, 120]);

    site.configure("");
    site.run(&["restore", "copy"]);
    assert_eq!(site.lessons(), [61, 60, 121]);

    let site = postgres.join(site);
    assert!(site.refusal(&["status"]).contains("its 121 lessons"));
    site.run(&["restore", "--replace", "state/store.sqlite"]);
    assert_eq!(site.lessons(), [61, 60, 121]);
}

#[test]
fn spam_that_was_filed_after_the_backup_is_no_lesson_after_a_restore() {
    let site = Site::trained();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    site.run(&["backup", "copy"]);
    ana.deliver_spam(&daemon);
    daemon.stop();
    site.run(&["restore", "--replace", "copy"]);
    let _daemon = site.watch(&[]);
    assert_eq!(site.lessons(), [60, 60, 120]);
}

#[test]
#[ignore = "needs PostgreSQL and root"]
fn root_reaches_a_local_postgresql_that_knows_only_the_services_user() {
    let (postgres, site) = (Postgres::new(), Site::new());
    postgres.run("createuser", &["nobody"]);
    postgres.run("createdb", &["--owner=nobody", "own"]);
    std::fs::write(postgres.path("data/pg_hba.conf"), "local all all peer\n").unwrap();
    postgres.run("pg_ctl", &["restart", "--silent", "--log=/dev/null"]);
    site.configure(&format!(
        "[store]\nurl = '{}'",
        postgres.url().replace("mail?", "own?").replace("=mailweir", "=nobody")
    ));
    std::fs::create_dir(site.path("state")).unwrap();
    std::os::unix::fs::chown(site.path("state"), Some(65534), None).unwrap();
    site.train();
    site.run(&["backup", "copy"]);
    assert!(site.run(&["restore", "--replace", "copy"]).contains("120 lessons"));
}

#[test]
#[ignore = "needs PostgreSQL and root"]
fn a_named_root_certificate_is_checked_whatever_the_sslmode() {
    let (postgres, site) = (Postgres::new(), Site::new());
    let [files, _] =
        ["own", "other"].map(|name| self_signed(&site, name, "-addext basicConstraints=CA:FALSE"));
    for (file, name) in files.iter().zip(["data/server.crt", "data/server.key"]) {
        std::fs::copy(file, postgres.path(name)).unwrap();
        std::os::unix::fs::chown(
            postgres.path(name),
            Some(postgres.path("data").metadata().unwrap().uid()),
            None,
        )
        .unwrap();
    }
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let options = format!(
        "-k {} -c listen_addresses=127.0.0.1 -p {port} -c ssl=on",
        text(&postgres.path(""))
    );
    postgres.run("pg_ctl", &["restart", "--silent", "--log=/dev/null", "-o", &options]);
    let trust = |file: &str| {
        site.configure(&format!("[store]\nurl = 'postgres://mailweir@127.0.0.1:{port}/mail?sslmode=require&sslrootcert={file}'"))
    };
    for (file, remedy) in
        [("other.pem", "for a private authority"), ("none.pem", "cannot read its sslrootcert")]
    {
        trust(file);
        let complaint = site.refusal(&["train"]);
        assert!(complaint.contains(remedy), "{complaint}");
    }
    trust("own.pem");
    site.train();
}
