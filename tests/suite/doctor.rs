//! `doctor` finds each fault, and names its remedy.

use std::os::unix::fs::PermissionsExt;

use crate::service::as_nobody;
use crate::support::{Daemon, Site, text};

#[track_caller]
fn has_line(report: &str, pieces: &[&str]) {
    assert!(
        report.lines().any(|line| pieces.iter().all(|piece| line.contains(piece))),
        "{pieces:?} in\n{report}"
    );
}

#[test]
fn a_sound_site_has_nothing_to_mend() {
    let site = Site::trained();
    site.maildir("ana").add_folder(".Junk");
    let _daemon = site.watch(&[]);
    let report = site.run(&["doctor"]);
    assert!(report.lines().all(|line| line.starts_with("ok")), "{report}");
    has_line(&report, &["Maildirs: 1", "the daemon"]);
    has_line(&report, &["take 6 of", "inotify"]);
}

#[test]
fn before_the_first_start_it_makes_no_state_and_says_what_is_missing() {
    let site = Site::new();
    site.configure("[listen]\nhttp = '127.0.0.1:0'");
    let report = site.run(&["doctor"]);
    has_line(&report, &["warn", "50 more spam lessons", "learn --spam"]);
    has_line(&report, &["warn", "not running", "systemctl start"]);
    assert!(!site.path("state").exists());
}

#[test]
fn each_fault_comes_with_its_remedy() {
    let (site, taken) = (Site::trained(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    site.configure("[watch]\nmaildir = []");
    has_line(&site.diagnosis(), &["unknown field `maildir`"]);
    site.maildir("ana");
    let settings = format!(
        "[watch]\nmaildirs = ['mail']\n[listen]\nhttp = '{}'\nmilter = '0.0.0.0:0'\nsmtp = '127.0.0.1:0'",
        taken.local_addr().unwrap()
    );
    site.configure(&settings);
    site.write("state/model", "rubbish");
    std::fs::set_permissions(site.path("state/store.sqlite"), PermissionsExt::from_mode(0o644))
        .unwrap();
    let report = site.diagnosis();
    has_line(&report, &["FAIL", "not a Maildir", "mail/*/Maildir"]);
    has_line(&report, &["FAIL", "another program has taken", "under [listen]"]);
    has_line(&report, &["FAIL", "smtp_next_hop"]);
    has_line(&report, &["warn", "milter", "other hosts", "firewall"]);
    has_line(&report, &["warn", "model file", "rebuilds"]);
    has_line(&report, &["warn", "chmod -R go="]);
}

#[test]
#[ignore = "needs root"]
fn root_is_told_what_the_daemon_may_not_do() {
    let site = Site::new();
    std::fs::create_dir(site.path("state")).unwrap();
    std::os::unix::fs::chown(site.path("state"), Some(65534), None).unwrap();
    let ana = site.maildir("ana");
    let _daemon = Daemon::start(&site, &mut as_nobody(&site), &["--maildir", &text(&ana.root)]);
    has_line(&site.diagnosis(), &["FAIL", "cannot move messages in", "as nobody", "homes.conf"]);
    for folder in ["", "new", "cur"] {
        std::fs::set_permissions(ana.root.join(folder), PermissionsExt::from_mode(0o777)).unwrap();
    }
    has_line(&site.diagnosis(), &["FAIL", "cannot give a new Junk folder", "homes.conf"]);
}
