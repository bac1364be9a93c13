//! What each release stored and named, which every later version must still open and know.
//!
//! A folder in `tests/releases` is never changed. `UPDATE=1 cargo test releases` writes the one for this
//! version, if it is missing. All of its mail is made up.

pub mod upgrade;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::visitor::Visitor;
use crate::support::{Daemon, Kind, Postgres, Site, invent, text};
use crate::{pictures, sorting};

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/releases");
/// The state's files, which are kept compressed.
const FILES: [&str; 2] = ["store.sqlite", "model"];
/// The stored verdicts must not expire, however late the test runs.
const CONFIG: &str = "[watch]\nsort = ['ana']\n[store]\nverdict_days = 65535\n";

/// What the release had, and what it said of it.
#[derive(Serialize, Deserialize)]
struct Facts {
    /// The files of ana's Maildir, by their paths in it.
    maildir: BTreeMap<String, String>,
    /// Messages that were taught as spam, for no mailbox.
    taught: Vec<String>,
    /// One that it had moved to Junk.
    filed: String,
    lessons: [u64; 3],
    model: i64,
    /// Messages that it had not seen, with their scores for no mailbox and for ana.
    scores: Vec<(String, [f64; 2])>,
    metrics: Vec<String>,
}

fn scores(site: &Site, message: &str) -> [f64; 2] {
    [site.score(message, &[]), site.score(message, &["--mailbox", "ana"])]
}

/// Each metric's name and type.
fn metrics(daemon: &Daemon) -> Vec<String> {
    let page = daemon.http("GET /metrics", &[], b"").1;
    page.lines().filter_map(|line| line.strip_prefix("# TYPE ")).map(str::to_owned).collect()
}

fn write_release(folder: &Path) {
    let site = Site::trained();
    site.configure(CONFIG);
    let taught = vec![
        include_str!("../mail/phishing.eml").to_owned(),
        pictures::mail(&[pictures::plain_code(image::ImageFormat::Png)]),
        "Subject: =?iso-8859-1?q?Gr=FC=DFe?=\nContent-Type: text/plain; charset=iso-8859-1\n\
         Content-Transfer-Encoding: quoted-printable\n\nSch=F6ne Xylophone\n"
            .to_owned(),
    ];
    taught.iter().for_each(|message| _ = site.learn(message, &["--spam"]));
    let ana = site.maildir("ana");
    for (folder, topic) in [(".Bills", sorting::BILLS), (".Choir", sorting::CHOIR)] {
        (0..8).for_each(|_| _ = ana.put(folder, Some("S"), sorting::about(topic)));
    }
    ana.put(
        ".Sent",
        Some("S"),
        "From: ana@example.test\nTo: desk@choir.example\nSubject: Yes\n\nI will come.\n",
    );
    let daemon = site.watch(&[]);
    let [filed, missed, decided] = [
        ana.deliver_spam(&daemon),
        ana.deliver(&daemon, Kind::Campaign),
        ana.deliver(&daemon, Kind::Newsletter),
    ];
    ana.move_to(&missed, ".Junk", Some("S"));
    daemon.wait_until("source=correction", &missed);
    Visitor::sign_in(&daemon).decide("ham", &[&decided]);
    daemon.check(&invent(Kind::Offer), &[]);
    site.run(&["train"]);
    let metrics = metrics(&daemon);
    daemon.stop();

    let unseen = [invent(Kind::Letter), invent(Kind::Offer), sorting::about(sorting::CHOIR)];
    let files = glob::glob(&format!("{}/**/[nc][eu][wr]/*", ana.root.display())).unwrap().flatten();
    let file = |path: PathBuf| {
        (text(path.strip_prefix(&ana.root).unwrap()), fs::read_to_string(&path).unwrap())
    };
    let facts = Facts {
        maildir: files.map(file).collect(),
        taught,
        filed,
        lessons: site.lessons(),
        model: site.status()["model"].as_i64().unwrap(),
        scores: unseen.map(|message| (message.clone(), scores(&site, &message))).into(),
        metrics,
    };
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("facts.json"), serde_json::to_string_pretty(&facts).unwrap()).unwrap();
    for name in FILES {
        let packed = zstd::encode_all(fs::File::open(site.path("state").join(name)).unwrap(), 19);
        fs::write(folder.join(format!("{name}.zst")), packed.unwrap()).unwrap();
    }
    let is_setting = |line: &&str| line.starts_with(|c: char| c == '[' || c.is_ascii_lowercase());
    let example =
        include_str!("../../config/mailweir.toml").lines().map(|line| line.trim_start_matches('#'));
    fs::write(
        folder.join("every-setting.toml"),
        example.filter(is_setting).map(|line| format!("{line}\n")).collect::<String>(),
    )
    .unwrap();
}

/// Each release's folder and facts, and a site that has its state and its Maildir.
fn releases() -> Vec<(PathBuf, Facts, Site)> {
    let open = |entry: std::io::Result<fs::DirEntry>| {
        let (folder, site) = (entry.unwrap().path(), Site::new());
        let facts: Facts =
            serde_json::from_slice(&fs::read(folder.join("facts.json")).unwrap()).unwrap();
        site.configure(CONFIG);
        for name in FILES {
            let packed = fs::File::open(folder.join(format!("{name}.zst"))).unwrap();
            site.write(&format!("state/{name}"), zstd::decode_all(packed).unwrap());
        }
        let ana = site.maildir("ana");
        for (path, message) in &facts.maildir {
            ana.add_folder(path.rsplitn(3, '/').nth(2).unwrap_or_default());
            fs::write(ana.root.join(path), message).unwrap();
        }
        (folder, facts, site)
    };
    let releases: Vec<_> = fs::read_dir(RELEASES).unwrap().map(open).collect();
    assert!(!releases.is_empty());
    releases
}

/// A model of an old format is retrained, and then only its verdicts have to stay.
fn assert_scores(site: &Site, facts: &Facts) {
    let is_same_model = site.status()["model"] == facts.model;
    for (message, then) in &facts.scores {
        for (now, then) in scores(site, message).into_iter().zip(then) {
            assert_eq!(now >= 5.0, *then >= 5.0);
            assert!(!is_same_model || (now - then).abs() < 1e-3, "{now} was {then}");
        }
    }
}

/// A node takes no mail before it has replaced a model of an old format.
fn assert_has_a_model(daemon: &Daemon) {
    let log = daemon.log();
    let before_listening = log.split("listening on=http").next().unwrap();
    assert!(!log.contains("retrained") || before_listening.contains("retrained"), "{log}");
    assert_eq!(daemon.http("GET /healthz", &[], b"").0, 200);
}

fn assert_whole(site: &Site, facts: &Facts) {
    let daemon = site.watch(&[]);
    assert_has_a_model(&daemon);
    assert!(daemon.has_logged(&["scan complete", "messages=0"]));
    assert_eq!(site.lessons(), facts.lessons);
    assert_scores(site, facts);
    for message in &facts.taught {
        assert!(site.learn(message, &["--spam"]).contains("1 known already"), "{message}");
    }
    assert!(site.run(&["search", "xylophone"]).contains("Grüße"));
    assert!(site.run(&["models"]).contains("live"));
    let song = site.write("song", sorting::about(sorting::CHOIR));
    assert!(site.run(&["explain", "--mailbox", "ana", &song]).contains("Choir"));

    site.maildir("ana").move_to(&facts.filed, "", Some("S"));
    daemon.wait_until("lesson class=ham", &facts.filed);
    site.run(&["train"]);
    assert!(!daemon.has_logged(&["damaged"]));
    let now = metrics(&daemon);
    facts.metrics.iter().for_each(|metric| assert!(now.contains(metric), "{metric}"));
}

#[test]
fn the_state_and_the_settings_of_every_release_still_work() {
    let current = Path::new(RELEASES).join(env!("CARGO_PKG_VERSION"));
    if std::env::var_os("UPDATE").is_some() && !current.exists() {
        std::thread::scope(|scope| _ = scope.spawn(|| write_release(&current)));
    }
    for (folder, facts, site) in releases() {
        assert_whole(&site, &facts);
        fs::copy(folder.join("every-setting.toml"), site.path("mailweir.toml")).unwrap();
        // It reads the configuration, and reaches no store.
        let complaint = site.refusal(&["eval", "absent"]);
        assert!(complaint.starts_with("mailweir: cannot use absent"), "{complaint}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_store_of_every_release_loads_into_postgresql() {
    for (_, facts, site) in releases() {
        let postgres = Postgres::new();
        site.configure(&format!("{CONFIG}url = '{}'", postgres.url()));
        site.run(&["restore", "state/store.sqlite"]);
        assert_whole(&site, &facts);
    }
}
