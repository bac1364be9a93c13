//! A real PostgreSQL server of a test's own, on a Unix socket.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, Signal};

use super::{Site, succeeded, text};

pub struct Postgres(tempfile::TempDir);

impl Postgres {
    /// It has a database `mail`, whose owner `mailweir` needs no password.
    pub fn new() -> Self {
        let server = Self(tempfile::tempdir().unwrap());
        std::fs::set_permissions(server.0.path(), PermissionsExt::from_mode(0o777)).unwrap();
        server.run("initdb", &["--no-sync", "--auth=trust", "--username=admin", "--encoding=UTF8"]);
        server.start();
        server.run("createuser", &["mailweir"]);
        server.run("createdb", &["--owner=mailweir", "mail"]);
        server
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: &str) -> Command {
        let found = glob::glob(&format!("/usr/lib/postgresql/*/bin/{program}")).unwrap().flatten();
        let mut command = Command::new("setpriv");
        if rustix::process::geteuid().is_root() {
            command.args(["--reuid=postgres", "--regid=postgres", "--clear-groups"]);
        }
        command.arg(found.last().expect("Debian's postgresql")).current_dir(self.0.path());
        command
            .env("PGDATA", self.path("data"))
            .env("PGHOST", self.0.path())
            .env("PGUSER", "admin");
        command
    }

    #[track_caller]
    pub fn run(&self, program: &str, arguments: &[&str]) -> String {
        succeeded(self.command(program).args(arguments).output().unwrap())
    }

    #[track_caller]
    pub fn sql(&self, statements: &[&str]) -> String {
        statements.iter().map(|statement| self.run("psql", &["mail", "-c", statement])).collect()
    }

    pub fn start(&self) {
        let options = format!("-k {} -c listen_addresses=", text(self.0.path()));
        self.run("pg_ctl", &["start", "--log", &text(&self.path("log")), "-o", &options]);
    }

    /// Stops it as a crash would.
    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }

    /// Signals all of its processes.
    pub fn signal(&self, signal: Signal) {
        let file = std::fs::read_to_string(self.path("data/postmaster.pid")).unwrap();
        let parent = file.lines().next().unwrap();
        let send = |pid: &str| {
            _ = rustix::process::kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), signal)
        };
        send(parent);
        let children = Command::new("pgrep").args(["-P", parent]).output().unwrap();
        succeeded(children).lines().for_each(send);
    }

    pub fn url(&self) -> String {
        format!("postgres:///mail?host={}&user=mailweir", text(self.0.path()))
    }

    /// Makes a site one of the nodes.
    pub fn join(&self, site: Site) -> Site {
        site.configure(&format!("[store]\nurl = '{}'", self.url()));
        site
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if self.path("data/postmaster.pid").exists() {
            self.signal(Signal::CONT);
            let _ = self.command("pg_ctl").args(["stop", "--mode=immediate"]).output();
        }
    }
}
