//! A store behind a real PgBouncer.

use std::process::Command;

use crate::support::{Daemon, Kind, Postgres, Site, invent, text};

/// The lines that the manual tells admins to put in `pgbouncer.ini`.
fn recipe() -> &'static str {
    let manual = include_str!("../../docs/nodes.md");
    manual.split_once("```ini pgbouncer\n").unwrap().1.split_once("```").unwrap().0
}

/// Starts it on a Unix socket beside the server's, and gives a site whose store is behind it.
fn behind_pgbouncer(postgres: &Postgres, port: u16, settings: &str) -> (Site, Daemon) {
    let (site, folder) = (Site::new(), text(&postgres.path("")));
    let config = postgres.path(&format!("{port}.ini"));
    let lines = format!(
        "[databases]\nmail = host={folder} user=mailweir\n\
         [pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = {port}\nauth_type = any\n{settings}"
    );
    std::fs::write(&config, lines).unwrap();
    let mut command = Command::new("/usr/sbin/pgbouncer");
    if rustix::process::geteuid().is_root() {
        command.arg("--user=postgres");
    }
    let pooler = Daemon::adopt(command.arg(config), site.path("pgbouncer.log"));
    pooler.wait_for_log("process up");
    site.configure(&format!("[store]\nurl = '{}&port={port}'", postgres.url()));
    (site, pooler)
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_refusal_names_the_line_to_add_and_with_that_line_all_works() {
    let postgres = Postgres::new();
    let (site, _stock) = behind_pgbouncer(&postgres, 6432, "");
    let letter = site.write("letter.eml", invent(Kind::Letter));
    let refusal = site.refusal(&["learn", "--ham", &letter]);
    assert!(refusal.contains(recipe().lines().next().unwrap()), "{refusal}");

    let (site, _mended) = behind_pgbouncer(&postgres, 6433, recipe());
    site.train();
    let (ana, daemon) = (site.maildir("ana"), site.watch(&[]));
    let spam = ana.deliver_spam(&daemon);
    ana.move_to(&spam, "", Some("S"));
    daemon.wait_until("lesson class=ham", &spam);
    site.run(&["backup", &text(&site.path("backup"))]);
    assert!(site.run(&["report"]).contains("wrongly junked 1 wanted message"));
    assert!(!daemon.has_logged(&["WARN", "store"]), "{}", daemon.log());
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn transaction_mode_is_named_as_the_cause() {
    let postgres = Postgres::new();
    let settings = recipe().replace("= session", "= transaction\ndefault_pool_size = 1");
    let (site, _pooler) = behind_pgbouncer(&postgres, 6432, &settings);
    let letter = site.write("letter.eml", invent(Kind::Letter));
    let refusal = site.refusal(&["learn", "--ham", &letter]);
    assert!(refusal.contains("`pool_mode` to `session`"), "{refusal}");
}
