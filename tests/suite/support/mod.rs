//! A throwaway site: a state folder, Maildirs, and the real binary.

pub mod browser;
mod daemon;
pub mod dns;
pub mod dns_relay;
pub mod letter;
mod maildir;
mod postgres;
pub mod provider;
pub mod servers;
pub mod varied;
pub mod visitor;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub use daemon::{Daemon, try_http};
pub use maildir::Maildir;
use mailweir::internals::evaluate::invented::Inventor;
pub use mailweir::internals::evaluate::invented::Kind;
pub use mailweir::internals::features::Sign;
pub use postgres::Postgres;
use proptest::prelude::*;
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mailweir");
pub const PASSWORD: &str = "sesame";

/// A made-up message that no other call returns.
pub fn invent(kind: Kind) -> String {
    thread_local!(static SEED: AtomicU64 = const { AtomicU64::new(100) });
    Inventor::new(SEED.with(|seed| seed.fetch_add(1, Ordering::Relaxed))).message(kind)
}

pub fn message_id(message: &str) -> &str {
    message.lines().find_map(|line| line.strip_prefix("Message-ID: ")).unwrap()
}

/// Waits for something that must happen. The limit only keeps a failing test from hanging.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(120), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Runs a command with this on its standard input.
pub fn feed(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

pub struct Site(tempfile::TempDir);

impl Site {
    pub fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        site.configure("");
        site
    }

    /// A site whose model knows letters from offers.
    pub fn trained() -> Self {
        let site = Self::new();
        site.train();
        site
    }

    pub fn train(&self) {
        for (flag, kind) in [("--ham", Kind::Letter), ("--spam", Kind::Offer)] {
            self.learn(&mbox(kind, 60), &[flag]);
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        text(&path)
    }

    pub fn configure(&self, toml: &str) {
        self.write("mailweir.toml", toml);
    }

    pub fn maildir(&self, user: &str) -> Maildir {
        Maildir::create(self.path(&format!("mail/{user}/Maildir")))
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(BINARY);
        command
            .arg("--state")
            .arg(self.path("state"))
            .arg("--config")
            .arg(self.path("mailweir.toml"));
        command
            .current_dir(self.0.path())
            .env_remove("MAILWEIR_PASSWORD")
            .env_remove("NOTIFY_SOCKET");
        command
    }

    /// The same with a clock that is off by this much, such as `+5m`. Files keep their true times.
    pub fn command_with_clock(&self, offset: &str) -> Command {
        let library = glob::glob("/usr/lib/*/faketime/libfaketimeMT.so.1").unwrap().next().unwrap();
        let mut command = self.command();
        command
            .env("LD_PRELOAD", library.unwrap())
            .env("FAKETIME", offset)
            .env("DONT_FAKE_MONOTONIC", "1");
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        succeeded(self.command().args(arguments).output().unwrap())
    }

    /// Runs a command that must fail, and returns its complaint.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let output = self.command().args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// What `doctor` says, which must find a fault.
    #[track_caller]
    pub fn diagnosis(&self) -> String {
        let output = self.command().arg("doctor").output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.run(&["status", "--json"])).unwrap()
    }

    /// How many ham lessons, spam lessons and corrections are stored.
    pub fn lessons(&self) -> [u64; 3] {
        let status = self.status();
        ["ham", "spam", "corrections"].map(|key| status[key].as_u64().unwrap())
    }

    pub fn score(&self, message: &str, options: &[&str]) -> f64 {
        let line = succeeded(feed(
            self.command().args(["check", "--json"]).args(options),
            message.as_bytes(),
        ));
        serde_json::from_str::<Value>(&line).unwrap()["score"].as_f64().unwrap()
    }

    pub fn learn(&self, message: &str, options: &[&str]) -> String {
        succeeded(feed(self.command().arg("learn").args(options), message.as_bytes()))
    }

    pub fn start(&self, options: &[&str]) -> Daemon {
        Daemon::start(self, self.command().env("MAILWEIR_PASSWORD", PASSWORD), options)
    }

    /// Starts the daemon on all of the site's Maildirs, and waits for their scans.
    pub fn watch(&self, options: &[&str]) -> Daemon {
        std::fs::create_dir_all(self.path("mail")).unwrap();
        let daemon =
            self.start(&[&["--maildir", &text(&self.path("mail/*/Maildir"))], options].concat());
        daemon.wait_for_log("scan complete");
        daemon
    }
}

/// The lines of a named block in the manual, so that what it tells admins to write is what is tested.
pub fn recipe(name: &str) -> &'static str {
    let manual = concat!(
        include_str!("../../../docs/mail-servers.md"),
        include_str!("../../../docs/imap.md")
    );
    let mut blocks =
        manual.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    blocks.find(|(title, _)| title.split(' ').nth(1) == Some(name)).expect(name).1
}

/// A sample with up to `edits` stretches replaced by pieces of syntax or by noise.
pub fn mutated(sample: Vec<u8>, edits: usize) -> impl Strategy<Value = Vec<u8>> {
    let syntax = "\n|\n\n|\r|\r\n|\0|.|\t|--inner\n|=?|?=|<|>|\"|&#x|é|漢|\u{200b}|İ|;|:|@|=| |Received: from |(|[";
    let syntax: Vec<Vec<u8>> = syntax.split('|').map(Into::into).collect();
    let piece = prop_oneof![prop::sample::select(syntax), prop::collection::vec(any::<u8>(), 0..6)];
    prop::collection::vec((0..sample.len(), 0..6usize, piece), 0..=edits).prop_map(move |edits| {
        let mut bytes = sample.clone();
        for (at, length, piece) in edits {
            bytes.splice(at.min(bytes.len())..(at + length).min(bytes.len()), piece);
        }
        bytes
    })
}

pub fn text(path: &Path) -> String {
    path.to_str().unwrap().to_owned()
}

pub fn mbox(kind: Kind, count: usize) -> String {
    (0..count)
        .map(|_| format!("From someone@example.test Sat Jan  2 10:00:00 2027\n{}\n", invent(kind)))
        .collect()
}
