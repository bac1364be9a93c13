//! A scripted IMAP server that behaves as the large providers are documented to.

mod answers;

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Daemon, Kind, Site, invent, message_id, recipe};

pub const DAY: i64 = 24 * 3600;
pub const ALL_MAIL: &str = "[Gmail]/Alle Nachrichten";
pub const GMAIL_SPAM: &str = "[Gmail]/Spam";

/// Sees each command and its usual answer, and may change that. `TAG` stands for the command's tag.
type Script = Box<dyn FnMut(&str, &mut String) + Send>;

struct Mail {
    text: String,
    arrived: i64,
    flags: String,
    modseq: u64,
}

struct Folder {
    name: String,
    attribute: &'static str,
    validity: u32,
    last_uid: u32,
    /// Each copy's UID, and its place in the account's mail.
    copies: Vec<(u32, usize)>,
}

/// What the server holds, and what it has been asked.
#[derive(Default)]
pub struct Account {
    pub greeting: &'static str,
    pub capabilities: &'static str,
    /// A FETCH answers for this many messages at most.
    pub fetch_limit: Option<usize>,
    /// A folder shows this many of its newest messages.
    pub window: Option<usize>,
    pub script: Option<Script>,
    pub commands: Vec<String>,
    /// The `Message-ID` of each message whose body was asked for.
    pub downloads: Vec<String>,
    pub bytes_sent: usize,
    folders: Vec<Folder>,
    mail: Vec<Mail>,
    modseq: u64,
}

impl Account {
    pub fn add_folder(&mut self, name: &str, attribute: &'static str) {
        let validity = self.folders.len() as u32 + 1;
        self.folders.push(Folder {
            name: name.into(),
            attribute,
            validity,
            last_uid: 0,
            copies: Vec::new(),
        });
    }

    fn folder(&mut self, name: &str) -> &mut Folder {
        self.folders.iter_mut().find(|folder| folder.name == name).expect(name)
    }

    fn index_of(&self, message: &str) -> usize {
        self.mail.iter().position(|mail| message_id(&mail.text) == message_id(message)).unwrap()
    }

    /// Takes a message out of some folders, and puts it in others.
    fn refile(&mut self, index: usize, from: &[&str], to: &[&str]) {
        from.iter().for_each(|name| self.folder(name).copies.retain(|copy| copy.1 != index));
        for name in to {
            let folder = self.folder(name);
            folder.last_uid += 1;
            folder.copies.push((folder.last_uid, index));
        }
        // Gmail shows spam under no label.
        if to == [GMAIL_SPAM] {
            let others = self.folders.iter_mut().filter(|folder| folder.name != GMAIL_SPAM);
            others.for_each(|folder| folder.copies.retain(|copy| copy.1 != index));
        }
        self.modseq += 1;
        self.mail[index].modseq = self.modseq;
    }

    /// Stores a message that came `age` seconds ago.
    pub fn put(&mut self, folders: &[&str], flags: &str, age: i64, message: &str) {
        let (text, arrived) =
            (message.replace('\n', "\r\n"), jiff::Timestamp::now().as_second() - age);
        self.mail.push(Mail { text, arrived, flags: flags.into(), modseq: 0 });
        self.refile(self.mail.len() - 1, &[], folders);
    }

    /// Stores made-up messages, a minute apart. The last is the newest, and came `days` days ago.
    pub fn fill(
        &mut self,
        folders: &[&str],
        flags: &str,
        days: i64,
        kind: Kind,
        count: i64,
    ) -> Vec<String> {
        let put = |older: i64| {
            let message = invent(kind);
            self.put(folders, flags, days * DAY + 60 * older, &message);
            message
        };
        (0..count).rev().map(put).collect()
    }

    pub fn move_to(&mut self, message: &str, from: &[&str], to: &[&str]) {
        self.refile(self.index_of(message), from, to);
    }

    pub fn set_flags(&mut self, message: &str, flags: &str) {
        let index = self.index_of(message);
        self.mail[index].flags = flags.into();
        self.refile(index, &[], &[]);
    }

    pub fn folders_of(&self, message: &str) -> Vec<&str> {
        let index = self.index_of(message);
        let holds = |folder: &&Folder| folder.copies.iter().any(|copy| copy.1 == index);
        self.folders.iter().filter(holds).map(|folder| folder.name.as_str()).collect()
    }

    pub fn times_downloaded(&self, message: &str) -> usize {
        self.downloads.iter().filter(|id| *id == message_id(message)).count()
    }
}

/// A server on loopback with one account, which has an Inbox.
pub struct Provider {
    account: Arc<Mutex<Account>>,
    port: u16,
    certificate: String,
}

impl Provider {
    pub fn new(capabilities: &'static str, junk: &str) -> Self {
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
        #[expect(deprecated, reason = "it is the provider that the daemon is built with")]
        let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
        let config =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.der().clone()], key);
        let (config, listener) =
            (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
        let mut account = Account { capabilities, greeting: "ready", ..Account::default() };
        account.add_folder("INBOX", "");
        account.add_folder(junk, if capabilities.contains("SPECIAL-USE") { "\\Junk" } else { "" });
        let (account, port) =
            (Arc::new(Mutex::new(account)), listener.local_addr().unwrap().port());
        let shared = Arc::clone(&account);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (account, tls) =
                    (Arc::clone(&shared), ServerConnection::new(Arc::clone(&config)));
                std::thread::spawn(move || serve(StreamOwned::new(tls.unwrap(), stream), &account));
            }
        });
        Self { account, port, certificate: own.cert.pem() }
    }

    /// Gmail, in German.
    pub fn gmail() -> Self {
        let provider = Self::new("CONDSTORE SPECIAL-USE X-GM-EXT-1", GMAIL_SPAM);
        for (name, attribute) in
            [("Bills", ""), (ALL_MAIL, "\\All"), ("[Gmail]/Gesendet", "\\Sent")]
        {
            provider.account().add_folder(name, attribute);
        }
        provider
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock()
    }

    pub fn script(&self, script: impl FnMut(&str, &mut String) + Send + 'static) {
        self.account().script = Some(Box::new(script));
    }

    /// Starts a daemon on the account. `more` is added to the account's settings.
    pub fn start(&self, site: &Site, more: &str) -> Daemon {
        site.write("ana.password", "secret");
        let (certificate, port) = (site.write("provider.pem", &self.certificate), self.port);
        let account = recipe("imap").replace("imap.example.org", "127.0.0.1");
        site.configure(&format!("{account}port = {port}\nca_file = '{certificate}'\n{more}"));
        site.start(&[])
    }

    pub fn watch(&self, site: &Site, more: &str) -> Daemon {
        let daemon = self.start(site, more);
        daemon.wait_for_log("scan complete");
        daemon
    }

    /// Waits until the daemon has dealt with all that has happened so far.
    pub fn settle(&self, daemon: &Daemon) {
        for _ in 0..2 {
            let message = invent(Kind::Letter);
            // Unread mail would be downloaded again after a retrain.
            self.account().put(&["INBOX"], "\\Seen", 0, &message);
            daemon.wait_until("verdict", &message);
        }
    }
}

fn serve(
    stream: StreamOwned<ServerConnection, TcpStream>,
    account: &Mutex<Account>,
) -> io::Result<()> {
    let (mut stream, mut session) = (BufReader::new(stream), answers::Session::default());
    stream.get_ref().sock.set_nodelay(true)?;
    let greeting = format!("* OK {}\r\n", account.lock().greeting);
    stream.get_mut().write_all(greeting.as_bytes())?;
    stream.get_ref().sock.set_read_timeout(Some(Duration::from_millis(50)))?;
    let mut line = String::new();
    loop {
        let answer = match stream.read_line(&mut line) {
            Ok(0) => return Ok(()),
            Ok(_) => session.answer(std::mem::take(&mut line).trim_end(), &mut account.lock()),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => session.news(&account.lock()),
            Err(cause) => return Err(cause),
        };
        stream.get_mut().write_all(answer.as_bytes())?;
    }
}
