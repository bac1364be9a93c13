//! The daemon as a system service: start-up, systemd, and the users around it.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Signal;

use crate::support::{BINARY, Daemon, Kind, PASSWORD, Site, feed, invent, succeeded, text};

pub const NOBODY: u32 = 65534;

#[test]
fn start_up_errors_name_the_cause_and_the_remedy() {
    let site = Site::new();
    site.maildir("ana");
    let daemon = site.start(&[]);
    let other = Site::new();
    let has = |complaint: String, pieces: &[&str]| {
        assert!(pieces.iter().all(|piece| complaint.contains(piece)), "{complaint}")
    };
    has(site.refusal(&["run", "--http", "127.0.0.1:0"]), &["already running", "--state"]);
    has(other.refusal(&["run", "--http", &daemon.address("http")]), &["taken", "--http"]);
    has(
        other.refusal(&["run", "--maildir", "nowhere"]),
        &["nowhere", "no such folder", "check the path"],
    );
    has(
        other.refusal(&["run", "--maildir", &text(&site.path("mail"))]),
        &["not a Maildir", "mail/*/Maildir"],
    );
    other.configure("[watch]\nmaildir = []");
    has(
        other.refusal(&["run"]),
        &["mailweir.toml", "line 2", "unknown field `maildir`", "`maildirs`"],
    );
}

#[test]
fn systemd_hears_of_readiness_reloads_the_watchdog_and_the_stop() {
    let site = Site::new();
    let socket = UnixDatagram::bind(site.path("notify")).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"WATCHDOG_PID=$$ exec "$@""#, "-", BINARY])
        .args(site.command().get_args());
    let daemon = Daemon::start(
        &site,
        command.env("NOTIFY_SOCKET", site.path("notify")).env("WATCHDOG_USEC", "3000000"),
        &[],
    );
    let hear = |state: &str| {
        let mut message = [0; 200];
        while !socket
            .recv(&mut message)
            .map(|length| message[..length].starts_with(state.as_bytes()))
            .unwrap()
        {}
    };
    hear("READY=1");
    hear("WATCHDOG=1");
    daemon.signal(Signal::HUP);
    hear("RELOADING=1");
    hear("READY=1");
    daemon.stop();
    hear("STOPPING=1");
}

#[test]
fn state_files_are_private() {
    let site = Site::trained();
    let _daemon = Daemon::start(&site, &mut site.command(), &[]);
    let files = site.path("state").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for path in files.chain([site.path("state")]) {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
#[ignore = "needs systemd-analyze"]
fn the_units_are_valid_and_hardened() {
    let (site, analyze) = (Site::new(), || Command::new("systemd-analyze"));
    let read = |name: &str| {
        std::fs::read_to_string(format!("{}/systemd/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let sockets =
        ["mailweir.socket", "mailweir-milter.socket"].map(|name| site.write(name, read(name)));
    let service = read("mailweir.service").replace("/usr/bin/mailweir", BINARY);
    for (drop_in, threshold) in
        [(None, 17), (Some("drop-ins/vmail.conf"), 16), (Some("drop-ins/homes.conf"), 22)]
    {
        let unit = site
            .write("mailweir.service", service.clone() + &drop_in.map(read).unwrap_or_default());
        succeeded(
            analyze()
                .args(["verify", "--recursive-errors=no", "--man=no", &unit])
                .args(&sockets)
                .output()
                .unwrap(),
        );
        succeeded(
            analyze()
                .args(["security", "--offline=true", &format!("--threshold={threshold}"), &unit])
                .output()
                .unwrap(),
        );
    }
}

#[test]
#[ignore = "needs systemd-socket-activate"]
fn sockets_from_systemd_serve_what_they_are_named_for_and_outlive_the_daemon() {
    let site = Site::trained();
    let [spamd, http] = ["spamd.sock", "http.sock"].map(|name| text(&site.path(name)));
    let mut command = Command::new("systemd-socket-activate");
    command
        .args(["-l", &spamd, "-l", &http, "--fdname=spamd:http", BINARY])
        .args(site.command().get_args());
    let daemon = Daemon::adopt(command.arg("run"), site.path("log"));
    daemon.wait_for_log("http.sock as");
    let answer =
        feed(Command::new("spamc").args(["-U", &spamd, "-R"]), invent(Kind::Offer).as_bytes());
    assert!(succeeded(answer).contains("/5.0"));
    assert_eq!(
        (daemon.address("http"), site.status()["daemon"].clone()),
        (http.clone(), http.into())
    );
    assert!(daemon.has_logged(&["class=spam", "entrance=spamd"]));
    daemon.stop();
    assert!(site.path("spamd.sock").exists());
}

/// The binary, copied to where another user can reach it, run as that user.
pub fn as_nobody(site: &Site) -> Command {
    std::fs::set_permissions(site.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    if !site.path("binary").exists() {
        // A file that this process has written can be held open by another test's child.
        succeeded(Command::new("cp").arg(BINARY).arg(site.path("binary")).output().unwrap());
    }
    let mut command = Command::new(site.path("binary"));
    command.args(site.command().get_args()).uid(NOBODY).gid(NOBODY).env_remove("MAILWEIR_PASSWORD");
    command
}

#[test]
#[ignore = "needs root"]
fn root_leaves_files_that_the_service_can_use() {
    let site = Site::new();
    std::fs::create_dir(site.path("state")).unwrap();
    std::os::unix::fs::chown(site.path("state"), Some(NOBODY), Some(NOBODY)).unwrap();
    site.learn(&invent(Kind::Offer), &["--spam"]);
    site.run(&["train"]);
    assert!(
        site.path("state").read_dir().unwrap().all(|entry| entry
            .unwrap()
            .metadata()
            .unwrap()
            .uid()
            == NOBODY)
    );
    let _daemon = Daemon::start(&site, &mut as_nobody(&site), &[]);
    assert_eq!(site.lessons(), [0, 1, 1]);
}

#[test]
#[ignore = "needs root"]
fn a_mail_user_reaches_the_services_model_and_needs_the_password_to_teach() {
    let site = Site::trained();
    let (daemon, spam) = (site.start(&[]), invent(Kind::Offer));
    site.configure(&format!("[listen]\nhttp = '{}'", daemon.address("http")));
    assert!(succeeded(feed(as_nobody(&site).arg("check"), spam.as_bytes())).starts_with("spam"));
    let refused = feed(as_nobody(&site).args(["learn", "--spam"]), spam.as_bytes());
    assert!(
        !refused.status.success()
            && String::from_utf8_lossy(&refused.stderr).contains("MAILWEIR_PASSWORD")
    );
    succeeded(feed(
        as_nobody(&site).env("MAILWEIR_PASSWORD", PASSWORD).args(["learn", "--spam"]),
        spam.as_bytes(),
    ));
    assert_eq!(site.lessons(), [60, 61, 121]);
}

#[test]
#[ignore = "needs root"]
fn an_unreadable_maildir_is_named_with_its_owner_and_the_remedy() {
    let site = Site::new();
    let ana = site.maildir("ana");
    std::fs::set_permissions(&ana.root, PermissionsExt::from_mode(0o700)).unwrap();
    let output = as_nobody(&site).args(["run", "--maildir", &text(&ana.root)]).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(
        complaint.contains("we run as nobody")
            && complaint.contains("belongs to root with mode 700"),
        "{complaint}"
    );
}
