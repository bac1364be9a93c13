//! Real Postfix and Dovecot, and clients for them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use super::{Site, message_id, succeeded, text, wait_for};

/// Runs the calling test beside fresh servers, by starting it again under `with-mail-server`.
/// `settings` are that script's variables.
pub fn with_mail_server(settings: &[(&str, &str)], test: impl FnOnce(PathBuf)) {
    if let Some(root) = std::env::var_os("MAIL_ROOT") {
        return test(root.into());
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/with-mail-server");
    again_under(Command::new(script).envs(settings.iter().copied()));
}

/// Runs the calling test again, as the arguments of a command.
pub fn again_under(command: &mut Command) {
    let output = command
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "--ignored", "--nocapture", std::thread::current().name().unwrap()])
        .output()
        .unwrap();
    let [out, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success() && out.contains("1 passed"), "{out}\n{errors}");
}

/// The files of a new certificate for 127.0.0.1 and of its key. `options` are for `openssl req`.
pub fn self_signed(site: &Site, name: &str, options: &str) -> [String; 2] {
    let [certificate, key] = ["pem", "key"].map(|kind| text(&site.path(&format!("{name}.{kind}"))));
    let make = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
         -addext subjectAltName=IP:127.0.0.1 -out {certificate} -keyout {key} {options}"
    );
    succeeded(Command::new("openssl").args(make.split_whitespace()).output().unwrap());
    [certificate, key]
}

fn crlf(message: &str) -> String {
    message.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// Runs `doveadm` on the test's Dovecot.
pub fn doveadm(arguments: &[&str]) -> String {
    succeeded(
        Command::new("doveadm").arg("-c").arg(dovecot_config()).args(arguments).output().unwrap(),
    )
}

pub fn dovecot_config() -> PathBuf {
    PathBuf::from(std::env::var_os("MAIL_ROOT").unwrap()).with_file_name("dovecot.conf")
}

/// One side of a conversation in lines.
pub struct Lines(BufReader<TcpStream>);

impl Lines {
    pub fn connect(address: &str) -> Self {
        Self(BufReader::new(TcpStream::connect(address).unwrap()))
    }

    /// Sends text, and reads up to and including the line that ends the answer.
    pub fn ask(&mut self, text: &str, is_last: impl Fn(&str) -> bool) -> String {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
        let mut answer = String::new();
        loop {
            let start = answer.len();
            assert!(
                self.0.read_line(&mut answer).unwrap() > 0,
                "the server hung up after {answer:?}"
            );
            if is_last(&answer[start..]) {
                return answer;
            }
        }
    }

    pub fn smtp(&mut self, text: &str) -> String {
        self.ask(text, |line| line.as_bytes().get(3) != Some(&b'-'))
    }
}

/// Hands a message to an SMTP server, and returns its last answer. `client` is whom to pose as, by XCLIENT.
pub fn submit(port: u16, client: &str, sender: &str, recipients: &[&str], message: &str) -> String {
    let mut smtp = Lines::connect(&format!("127.0.0.1:{port}"));
    let pose = (!client.is_empty()).then(|| format!("XCLIENT {client}\r\n"));
    for line in [String::new()]
        .into_iter()
        .chain(pose)
        .chain(["EHLO client.example\r\n".into(), format!("MAIL FROM:<{sender}>\r\n")])
    {
        let answer = smtp.smtp(&line);
        if !answer.starts_with('2') {
            return answer;
        }
    }
    recipients.iter().for_each(|recipient| _ = smtp.smtp(&format!("RCPT TO:<{recipient}>\r\n")));
    let answer = smtp.smtp("DATA\r\n");
    if answer.starts_with("354") {
        smtp.smtp(&format!("{}.\r\n", crlf(message).replace("\n.", "\n..")))
    } else {
        answer
    }
}

/// Sends a message to a user through Postfix.
pub fn send(user: &str, message: &str) {
    let answer =
        submit(2525, "", "sender@client.example", &[&format!("{user}@example.test")], message);
    assert!(answer.starts_with("250"), "{answer}");
}

/// A mail client.
pub struct Imap(Lines);

impl Imap {
    pub fn login(user: &str) -> Self {
        let mut imap = Self(Lines::connect("127.0.0.1:1143"));
        imap.run(&format!("LOGIN {user}@example.test secret"));
        imap
    }

    #[track_caller]
    pub fn run(&mut self, command: &str) -> String {
        let answer = self.0.ask(&format!("tag {command}\r\n"), |line| line.starts_with("tag "));
        assert!(answer.contains("tag OK"), "{command}: {answer}");
        answer
    }

    /// Selects a folder, and returns the UIDs that match.
    pub fn search(&mut self, folder: &str, criteria: &str) -> Vec<u32> {
        self.run(&format!("SELECT {folder}"));
        let answer = self.run(&format!("UID SEARCH {criteria}"));
        answer
            .lines()
            .find_map(|line| line.strip_prefix("* SEARCH"))
            .unwrap()
            .split_whitespace()
            .map(|uid| uid.parse().unwrap())
            .collect()
    }

    /// Waits for a message to be in a folder, which stays selected, and returns its UID.
    #[track_caller]
    pub fn find(&mut self, folder: &str, message: &str) -> u32 {
        wait_for(&format!("a message in {folder}"), || {
            self.search(folder, &format!("HEADER Message-ID {}", message_id(message))).pop()
        })
    }

    pub fn fetch(&mut self, folder: &str, message: &str) -> String {
        let uid = self.find(folder, message);
        let answer = self.run(&format!("UID FETCH {uid} BODY.PEEK[]"));
        let (head, rest) = answer.split_once("}\r\n").unwrap();
        rest[..head.rsplit_once('{').unwrap().1.parse().unwrap()].to_owned()
    }

    pub fn move_to(&mut self, from: &str, message: &str, to: &str) {
        let uid = self.find(from, message);
        self.run(&format!("UID MOVE {uid} {to}"));
    }

    pub fn append(&mut self, folder: &str, flags: &str, message: &str) {
        self.run(&format!(
            "APPEND {folder} ({flags}) {{{}+}}\r\n{}",
            crlf(message).len(),
            crlf(message)
        ));
    }

    pub fn delete(&mut self, folder: &str, message: &str) {
        let uid = self.find(folder, message);
        self.run(&format!("UID STORE {uid} +FLAGS (\\Deleted)"));
        self.run("EXPUNGE");
    }
}
