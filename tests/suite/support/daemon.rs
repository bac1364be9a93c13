//! The running daemon: its log, its HTTP port and its signals.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::OnceLock;

use rustix::process::{Pid, Signal};

use super::{PASSWORD, Site, message_id, wait_for};

pub struct Daemon {
    child: Child,
    log: PathBuf,
    http: OnceLock<String>,
}

/// Sends a request, and returns the status and the body.
pub fn try_http(
    address: &str,
    request: &str,
    headers: &[&str],
    body: &[u8],
) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(address)?;
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head = format!(
        "{request} HTTP/1.0\r\nHost: localhost\r\n{headers}Content-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let (head, body) = reply.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().unwrap(), body.to_owned()))
}

impl Daemon {
    /// Starts any program, with its standard error in a file.
    pub fn adopt(command: &mut Command, log: PathBuf) -> Self {
        Self {
            child: command.stderr(File::create(&log).unwrap()).spawn().unwrap(),
            log,
            http: OnceLock::new(),
        }
    }

    pub fn spawn(site: &Site, command: &mut Command, options: &[&str]) -> Self {
        let port = if options.contains(&"--http") { &[][..] } else { &["--http", "127.0.0.1:0"] };
        Self::adopt(command.arg("run").args(port).args(options), site.path("log"))
    }

    pub fn start(site: &Site, command: &mut Command, options: &[&str]) -> Self {
        let mut daemon = Self::spawn(site, command, options);
        wait_for("the daemon to listen", || {
            assert!(daemon.child.try_wait().unwrap().is_none(), "the daemon ended");
            (daemon.has_logged(&["listening on=http"]) && daemon.has_logged(&["ready"]))
                .then_some(())
        });
        daemon
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    fn line_with(&self, pieces: &[&str]) -> Option<String> {
        self.log()
            .lines()
            .find(|line| pieces.iter().all(|piece| line.contains(piece)))
            .map(str::to_owned)
    }

    pub fn has_logged(&self, pieces: &[&str]) -> bool {
        self.line_with(pieces).is_some()
    }

    #[track_caller]
    pub fn wait_for_log(&self, piece: &str) -> String {
        wait_for(piece, || self.line_with(&[piece]))
    }

    /// Waits for a line about a message.
    #[track_caller]
    pub fn wait_until(&self, event: &str, message: &str) -> String {
        wait_for(event, || self.line_with(&[event, message_id(message)]))
    }

    pub fn address(&self, listener: &str) -> String {
        self.wait_for_log(&format!("listening on={listener} "))
            .rsplit_once("address=")
            .unwrap()
            .1
            .to_owned()
    }

    pub fn http(&self, request: &str, headers: &[&str], body: &[u8]) -> (u16, String) {
        let address = self.http.get_or_init(|| self.address("http"));
        try_http(address, request, headers, body).unwrap()
    }

    /// Returns the status.
    pub fn teach_spam(&self, message: &str) -> u16 {
        self.http("POST /learnspam", &[&format!("Password: {PASSWORD}")], message.as_bytes()).0
    }

    #[track_caller]
    pub fn wait_for_metric(&self, series: &str, value: f64) {
        wait_for(series, || (self.metric(series) == value).then_some(()));
    }

    /// Waits until the log has the cause, and `/healthz` and a metric name the part.
    #[track_caller]
    pub fn wait_for_trouble(&self, part: &str, cause: &str) {
        wait_for(cause, || self.line_with(&["WARN", cause]));
        self.wait_for_metric(&format!("mailweir_problems{{part=\"{part}\"}}"), 1.0);
        assert!(self.http("GET /healthz", &[], b"").1.contains(&format!("\"{part}\"")));
    }

    #[track_caller]
    pub fn wait_for_health(&self) {
        wait_for("health", || {
            self.http("GET /healthz", &[], b"").1.contains("\"ok\"").then_some(())
        });
    }

    pub fn check(&self, message: &str, headers: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.http("POST /checkv2", headers, message.as_bytes()).1).unwrap()
    }

    pub fn metric(&self, series: &str) -> f64 {
        let page = self.http("GET /metrics", &[], b"").1;
        page.lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '))
            .expect(series)
            .parse()
            .unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stop(mut self) {
        self.signal(Signal::TERM);
        assert!(self.child.wait().unwrap().success());
    }
}

/// Dropping it is a `kill -9`.
impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "the end of the daemon's log:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(4000))..]
            );
        }
    }
}
