//! Upgrading the store that 0.1.0 wrote: what a crash leaves, and that its mail is known again.

use std::fs;

use mailweir::internals::message::Message;
use mailweir::internals::store::FORMAT;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use super::{CONFIG, Facts, assert_has_a_model, assert_whole, releases};
use crate::store::open;
use crate::support::{Daemon, Postgres, Site, text};

fn first_release() -> (Facts, Site) {
    let mut releases = releases().into_iter();
    releases
        .find(|(folder, ..)| folder.ends_with("0.1.0"))
        .map(|(_, facts, site)| (facts, site))
        .unwrap()
}

/// A plain connection, which upgrades nothing.
pub struct Database(tokio::runtime::Runtime, AnyConnection);

impl Database {
    fn at(url: &str) -> Self {
        sqlx::any::install_default_drivers();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let connection = runtime.block_on(AnyConnection::connect(url)).unwrap();
        Self(runtime, connection)
    }

    pub fn file(site: &Site, name: &str) -> Self {
        Self::at(&format!("sqlite://{}", text(&site.path(name))))
    }

    pub fn run(&mut self, sql: &str) -> sqlx::Result<()> {
        self.0.block_on(sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.1)).map(drop)
    }

    fn texts(&mut self, sql: &str) -> Vec<String> {
        self.0.block_on(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut self.1)).unwrap()
    }

    pub fn number(&mut self, sql: &str) -> i64 {
        self.0.block_on(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut self.1)).unwrap()
    }

    fn assert_is_of_format_1(&mut self) {
        assert_eq!(self.number("SELECT version FROM format"), 1);
        assert!(self.run("SELECT 1 FROM old_digests").is_err());
        assert!(self.run("SELECT 1 FROM _sqlx_migrations").is_err());
    }
}

/// Puts the site's store into PostgreSQL, as 0.1.0 would have it there.
fn move_unchanged(site: &Site, postgres: &Postgres) -> Database {
    let (mut file, mut server) =
        (Database::file(site, "state/store.sqlite"), Database::at(&postgres.url()));
    server.run(include_str!("../../../src/store/migrations/0001_tables.sql")).unwrap();
    server.run("CREATE TABLE format (version BIGINT NOT NULL)").unwrap();
    for table in file.texts("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rowid") {
        let literal = |column: &String| {
            format!(
                "iif(typeof({column}) = 'blob', quote('\\x' || hex({column})), quote({column}))"
            )
        };
        let columns = file.texts(&format!("SELECT name FROM pragma_table_info('{table}')"));
        let values = Vec::from_iter(columns.iter().map(literal)).join(" || ',' || ");
        for row in file.texts(&format!("SELECT {values} FROM {table}")) {
            server
                .run(&format!("INSERT INTO {table} ({}) VALUES ({row})", columns.join(",")))
                .unwrap();
        }
    }
    drop(file);
    for path in glob::glob(&text(&site.path("state/store.sqlite*"))).unwrap() {
        let _ = fs::remove_file(path.unwrap());
    }
    site.configure(&format!("{CONFIG}url = '{}'", postgres.url()));
    server
}

#[test]
fn an_upgrade_that_is_killed_leaves_the_old_store() {
    let (facts, site) = first_release();
    let mut store = Database::file(&site, "state/store.sqlite");
    // Reading this never ends, and the upgrade gets there after it has made tables and written rows.
    let endless = "ALTER TABLE readings RENAME TO aside; CREATE VIEW readings AS WITH RECURSIVE n(lesson) AS \
                   (SELECT -1 UNION ALL SELECT lesson - 1 FROM n) SELECT lesson, x'' AS reading FROM n";
    store.run(endless).unwrap();
    let daemon = Daemon::spawn(&site, &mut site.command(), &[]);
    crate::support::wait_for("progress", || {
        let is_under_way =
            |line: &str| line.contains("still upgrading") && !line.ends_with("rows=0");
        daemon.log().lines().any(is_under_way).then_some(())
    });
    drop(daemon);
    store.assert_is_of_format_1();
    store.run("DROP VIEW readings; ALTER TABLE aside RENAME TO readings").unwrap();
    assert_whole(&site, &facts);
    assert_eq!(store.number("SELECT version FROM format"), FORMAT);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgresql_an_upgrade_outlasts_the_time_limits_a_kill_and_a_second_node() {
    let ((facts, site), postgres) = (first_release(), Postgres::new());
    let mut server = move_unchanged(&site, &postgres);
    site.run(&["backup", "copy"]);
    Database::file(&site, "copy").assert_is_of_format_1();

    server.run("BEGIN; LOCK TABLE readings").unwrap();
    let daemon = Daemon::spawn(&site, &mut site.command(), &[]);
    daemon.wait_for_log("still upgrading");
    drop(daemon);
    Database::at(&postgres.url()).assert_is_of_format_1();

    let other = Site::new();
    fs::copy(site.path("mailweir.toml"), other.path("mailweir.toml")).unwrap();
    let nodes = [&site, &other].map(|node| Daemon::spawn(node, &mut node.command(), &[]));
    // The fifth report comes after the longest of the store's own limits.
    crate::support::wait_for("reports", || {
        nodes.iter().all(|node| node.log().matches("still upgrading").count() >= 5).then_some(())
    });
    server.run("COMMIT").unwrap();
    for node in nodes {
        node.wait_for_log("listening on=http");
        assert_has_a_model(&node);
        assert!(!node.has_logged(&["cannot", "the store postgres"]));
        node.stop();
    }
    assert_whole(&site, &facts);

    let restored = Site::new();
    restored.run(&["restore", &text(&site.path("copy"))]);
    assert_eq!(restored.lessons(), facts.lessons);
}

fn assert_known_again(site: &Site, facts: &Facts, store: &mut Database) {
    let lessons = "SELECT COUNT(*) + SUM(revision) FROM lessons";
    let lessons = &format!("SELECT CAST(({lessons}) AS BIGINT)");
    let before = [lessons, "SELECT COUNT(*) FROM messages"].map(|sql| store.number(sql));
    let ana = site.maildir("ana");
    let renamed = |path: &str| {
        let (folder, name) = path.rsplit_once('/').unwrap();
        ana.root.join(format!("{folder}/renamed-{name}"))
    };
    for path in facts.maildir.keys() {
        fs::rename(ana.root.join(path), renamed(path)).unwrap();
    }
    let daemon = site.watch(&[]);
    // The scan goes through each file's old name and its new one.
    assert!(
        daemon.has_logged(&["scan complete", &format!("messages={}", 2 * facts.maildir.len())])
    );
    assert_eq!([lessons, "SELECT COUNT(*) FROM messages"].map(|sql| store.number(sql)), before);
    assert!(facts.maildir.keys().all(|path| renamed(path).exists()));

    let [ham, spam, corrections] = facts.lessons;
    let (_, bill) = facts.maildir.iter().find(|(path, _)| path.starts_with(".Bills")).unwrap();
    ana.move_to(bill, ".Junk", Some("S"));
    daemon.wait_until("lesson class=spam", bill);
    assert_eq!(site.lessons()[..2], [ham - 1, spam + 1]);
    site.run(&["undo", "--since", "36500d"]);
    assert_eq!(ana.folder_of(&facts.filed), "");
    for message in &facts.taught {
        site.learn(&message.replace('\n', "\r\n"), &["--forget"]);
    }
    let [_, spam_now, corrections_now] = site.lessons();
    assert!(spam_now == spam + 1 - 3 && corrections_now < corrections);
}

#[test]
fn renamed_files_are_known_again_and_can_be_corrected_undone_and_forgotten() {
    let (facts, site) = first_release();
    assert_known_again(&site, &facts, &mut Database::file(&site, "state/store.sqlite"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgresql_renamed_files_are_known_again() {
    let ((facts, site), postgres) = (first_release(), Postgres::new());
    assert_known_again(&site, &facts, &mut move_unchanged(&site, &postgres));
}

#[tokio::test]
async fn mail_without_message_id_or_received_is_known_when_the_parser_reads_another_text() {
    let (facts, site) = first_release();
    let store =
        open(mailweir::internals::store::Database::File(site.path("state/store.sqlite"))).await;
    let is_known = async |bytes: &str, text: &str| {
        let mut message = Message::read(bytes.as_bytes());
        message.text = text.into();
        store.recognise(None, vec![(&mut message, None)]).await.unwrap();
        !store.lessons_on(None, &[message.digest()]).await.unwrap().is_empty()
    };
    let greeting = &facts.taught[2];
    let twin = greeting.replace("Xylophone", "Pauken");
    assert!(!is_known(&twin, "Schöne Pauken").await);
    assert!(is_known(greeting, "Xylophone").await);
    assert!(is_known(greeting, "whatever a later parser reads").await);
    assert!(!is_known(&twin, "Xylophone").await);
}
