//! Finds out who is at the other end of a connection, where a protocol has no password.
//!
//! The kernel knows the user behind every socket of this host, whichever address it has chosen. A client
//! on another host is known only by its address. Whoever cannot be identified is [`Asker::Unknown`].

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::Result;
use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage, TCP_LISTEN};
use netlink_sys::Socket;
use parking_lot::Mutex;
use rustix::process::geteuid;
use serde::Deserialize;
use tracing::warn;

use super::hosts::{NamedHosts, is_host_name};
use crate::engine::Asker;

/// The users that Postfix, Exim, OpenSMTPD, Sendmail, Courier, Dovecot and Cyrus run or deliver as, and
/// those that call spamc for them.
#[rustfmt::skip]
const MAIL_USERS: [&str; 16] = [
    "postfix", "Debian-exim", "exim", "opensmtpd", "_smtpd", "smtpd", "smmta", "smmsp", "courier",
    "dovecot", "vmail", "mail", "cyrus", "debian-spamd", "spamd", "spamass-milter",
];
/// User ids from this one up belong to people (`UID_MIN` in login.defs), except `nobody` and
/// systemd's dynamic users.
const FIRST_PERSON: u32 = 1000;
const NO_PERSONS: std::ops::RangeInclusive<u32> = 61184..=65535;
/// A user's name is looked up again after this long.
const NAME_CACHE_TIME: Duration = Duration::from_secs(60);
/// The log names at most this many clients that do not count as the mail server.
const MAX_MENTIONED: usize = 20;

/// A client that the admin counts as the mail server.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum MailServer {
    /// A user of this host, by name or number.
    User(String),
    /// Other hosts.
    Network(ipnet::IpNet),
    /// Another host or container, written as `host:NAME`, since `postfix` alone is a user.
    Host(String),
}

impl TryFrom<String> for MailServer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let everyone = || {
            format!(
                "every user of this host can connect from {text}; name the mail server's user instead"
            )
        };
        match text.strip_prefix("host:") {
            Some("localhost") => return Err(everyone()),
            Some(name) if is_host_name(name) => return Ok(Self::Host(name.into())),
            _ => {}
        }
        match text.parse().or_else(|_| text.parse::<IpAddr>().map(ipnet::IpNet::from)) {
            Ok(network) if network.addr().is_loopback() => Err(everyone()),
            Ok(network) => Ok(Self::Network(network)),
            Err(_) if !text.is_empty() && text.chars().all(is_name) => Ok(Self::User(text)),
            Err(_) => Err(format!(
                "{text:?} is not a user's name, an IP address, a network like 192.0.2.0/24, or a host's name like \"host:mx.example.org\""
            )),
        }
    }
}

/// The other end of a connection.
#[derive(Clone, Copy, Debug)]
pub(super) enum Peer {
    Unix { uid: u32 },
    Tcp { theirs: SocketAddr, ours: SocketAddr },
}

pub(super) struct Callers {
    mail_servers: Vec<MailServer>,
    hosts: NamedHosts,
    own_uid: u32,
    kernel: Mutex<Option<Socket>>,
    /// One name is looked up at a time, since the user database may be on the network.
    users: tokio::sync::Mutex<HashMap<u32, (Asker, Instant)>>,
    mentioned: Mutex<HashSet<String>>,
}

impl Callers {
    pub fn new(mail_servers: Vec<MailServer>) -> Self {
        let names = mail_servers.iter().filter_map(|server| match server {
            MailServer::Host(name) => Some(name.clone()),
            _ => None,
        });
        Self {
            hosts: NamedHosts::new(names.collect()),
            mail_servers,
            own_uid: geteuid().as_raw(),
            kernel: Mutex::default(),
            users: Default::default(),
            mentioned: Mutex::default(),
        }
    }

    pub async fn identify(&self, peer: Peer) -> Asker {
        let (theirs, ours) = match peer {
            Peer::Unix { uid } => return self.user(uid).await,
            Peer::Tcp { theirs, ours } => (theirs, ours),
        };
        let address = theirs.ip().to_canonical();
        let is_listed = |server: &MailServer| matches!(server, MailServer::Network(network) if network.contains(&address));
        let is_listed = self.mail_servers.iter().any(is_listed);
        if (is_listed || !self.hosts.is_empty())
            && is_another_hosts(theirs)
            && (is_listed || self.hosts.have(address, |text| self.warn_once(text)).await)
        {
            return Asker::MailServer;
        }
        match self.ask_kernel(theirs, ours) {
            Ok(Some(uid)) => self.user(uid).await,
            Ok(None) => Asker::Unknown,
            Err(cause) => {
                self.warn_once(format!(
                    "cannot ask the kernel who the clients on TCP are ({cause}), so all get the verdict for no \
                     mailbox; add RestrictAddressFamilies=AF_NETLINK to the service, or use Unix sockets"
                ));
                Asker::Unknown
            }
        }
    }

    async fn user(&self, uid: u32) -> Asker {
        // These two can read the state folder anyway.
        if uid == 0 || uid == self.own_uid {
            return Asker::MailServer;
        }
        let mut users = self.users.lock().await;
        if let Some((asker, _)) = users.get(&uid).filter(|(_, at)| at.elapsed() < NAME_CACHE_TIME) {
            return asker.clone();
        }
        let look_up = move || uzers::get_user_by_uid(uid)?.name().to_str().map(str::to_owned);
        let name = tokio::task::spawn_blocking(look_up).await.ok().flatten();
        let is_named = |user: &str| name.as_deref() == Some(user) || user.parse() == Ok(uid);
        let is_listed =
            |server: &MailServer| matches!(server, MailServer::User(user) if is_named(user));
        let asker =
            if MAIL_USERS.into_iter().any(is_named) || self.mail_servers.iter().any(is_listed) {
                Asker::MailServer
            } else {
                let is_person = uid >= FIRST_PERSON && !NO_PERSONS.contains(&uid);
                Asker::User { uid, login: name.filter(|_| is_person) }
            };
        users.retain(|_, (_, at)| at.elapsed() < NAME_CACHE_TIME);
        users.insert(uid, (asker.clone(), Instant::now()));
        asker
    }

    /// Logs a service or a host that asks for verdicts and does not count as the mail server, in case
    /// the admin has forgotten to list it.
    pub fn mention(&self, peer: Peer, asker: &Asker) {
        let client = match (asker, peer) {
            (Asker::User { uid, login: None }, _) => format!("the user with the number {uid}"),
            (Asker::Unknown, Peer::Tcp { theirs, .. }) if !theirs.ip().is_loopback() => {
                format!("the client at {}", theirs.ip().to_canonical())
            }
            _ => return,
        };
        self.warn_once(format!(
            "{client} is not known as the mail server, so it gets the verdict for no mailbox and none is \
             kept; if it is the mail server, add it to `mail_servers` under [listen]"
        ));
    }

    fn warn_once(&self, text: String) {
        let mut mentioned = self.mentioned.lock();
        if mentioned.len() < MAX_MENTIONED && mentioned.insert(text.clone()) {
            warn!("{text}");
        }
    }

    fn ask_kernel(&self, theirs: SocketAddr, ours: SocketAddr) -> Result<Option<u32>> {
        let mut kernel = self.kernel.lock();
        // After a failure the socket is dropped, so that a late answer cannot be taken for the next one.
        let socket = kernel.take().map_or_else(|| Socket::new(libc::NETLINK_SOCK_DIAG), Ok)?;
        let owner = owner_of_socket(theirs, ours, &socket)?;
        *kernel = Some(socket);
        Ok(owner)
    }
}

/// Whether no user of this host could connect from this address. Nothing is sent.
fn is_another_hosts(address: SocketAddr) -> bool {
    let mut own = address;
    own.set_port(0);
    // With `ip_nonlocal_bind` any address can be bound, but there is no route from a foreign one.
    UdpSocket::bind(own).and_then(|socket| socket.connect(address)).is_err_and(|cause| {
        matches!(cause.kind(), io::ErrorKind::AddrNotAvailable | io::ErrorKind::NetworkUnreachable)
    })
}

/// The user who has the client's socket open, by sock_diag(7). Reading `/proc/net/tcp` would walk all of
/// the host's sockets.
fn owner_of_socket(theirs: SocketAddr, ours: SocketAddr, kernel: &Socket) -> Result<Option<u32>> {
    let socket_id = SocketId {
        source_address: theirs.ip().to_canonical(),
        source_port: theirs.port(),
        destination_address: ours.ip().to_canonical(),
        destination_port: ours.port(),
        interface_id: 0,
        // INET_DIAG_NOCOOKIE
        cookie: [0xff; 8],
    };
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family: if socket_id.source_address.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id,
    }));
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);

    // The kernel has answered by the time that `send` returns.
    let mut reply = [0; 1024];
    kernel.send(&bytes, 0)?;
    let length = kernel.recv(&mut reply, libc::MSG_DONTWAIT)?;
    Ok(match NetlinkMessage::<SockDiagMessage>::deserialize(&reply[..length])?.payload {
        // A socket that its program has closed has no inode, and may be shown as root's. In place of one
        // that is gone, the kernel gives any that listens on its port.
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found))
            if found.header.inode != 0 && found.header.state != TCP_LISTEN =>
        {
            Some(found.header.uid)
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use std::net::{Shutdown, TcpListener, TcpStream};

    use super::*;

    #[tokio::test]
    async fn a_client_is_known_while_it_waits_for_its_answer_and_not_once_it_has_left() {
        let (callers, listener) =
            (Callers::new(Vec::new()), TcpListener::bind("127.0.0.1:0").unwrap());
        let ours = listener.local_addr().unwrap();
        let client = TcpStream::connect(ours).unwrap();
        let (_accepted, theirs) = listener.accept().unwrap();
        let started = Instant::now();
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(callers.identify(Peer::Tcp { theirs, ours }).await, Asker::MailServer);
        drop(client);
        while callers.identify(Peer::Tcp { theirs, ours }).await != Asker::Unknown {
            // Another test's child process may share the socket for a moment.
            assert!(started.elapsed() < Duration::from_secs(60), "a closed socket has an owner");
        }
        // A listener on the client's port is not the client.
        let theirs = ours;
        assert_eq!(callers.identify(Peer::Tcp { theirs, ours }).await, Asker::Unknown);
        assert!(!is_another_hosts(ours));
    }
}
