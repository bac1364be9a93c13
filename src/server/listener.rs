//! Accepts connections on a TCP or Unix socket.

use std::io::{self, ErrorKind};
use std::net::{self, SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net as unix;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener, UnixStream};
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::address::Address;
use super::admission::{Admission, MAX_CONNECTIONS};
use super::caller::{Callers, Peer};
use super::connection::{Client, Connection};
use super::conversation::report;
use super::settings::Protocol;
use super::workers::Workers;

/// At shutdown, connections get this long to finish what they have begun.
const GRACE: Duration = Duration::from_secs(5);

/// The task that serves one connection to its end.
pub(super) type ConnectionTask = Pin<Box<dyn Future<Output = io::Result<()>> + Send>>;

pub(super) struct Listener {
    pub protocol: Protocol,
    socket: Either<TcpListener, UnixListener>,
    pub address: Address,
    /// systemd made it, and keeps it when we stop.
    is_inherited: bool,
}

impl Listener {
    /// An HTTP listener on a socket that is already open.
    pub fn inherit(socket: Either<TcpListener, UnixListener>) -> Result<Self> {
        let address = match &socket {
            Either::Left(socket) => Address::Tcp(socket.local_addr()?),
            Either::Right(socket) => Address::Unix(
                socket
                    .local_addr()?
                    .as_pathname()
                    .context("a socket from systemd has no path")?
                    .into(),
            ),
        };
        Ok(Self { protocol: Protocol::Http, socket, address, is_inherited: true })
    }

    pub fn bind(protocol: Protocol, address: &Address) -> Result<Self> {
        let name = protocol.name();
        let with_address =
            |socket: TcpListener| Ok((Address::Tcp(socket.local_addr()?), Either::Left(socket)));
        let bound = match address {
            Address::Tcp(address) => bind_tcp(*address).and_then(with_address),
            Address::Host(host, port) => bind_host(host, *port).and_then(with_address),
            Address::Unix(path) => {
                bind_unix(path).map(|socket| (address.clone(), Either::Right(socket)))
            }
        };
        let (address, socket) = bound.map_err(|cause| {
            let cause = match cause.kind() {
                ErrorKind::AddrInUse => "another program has taken that address; stop it".into(),
                _ => format!("{cause}; mend that"),
            };
            let flag = if matches!(name, "http" | "milter" | "spamd") { format!(" or with --{name}") } else { String::new() };
            anyhow!("cannot listen on {address}: {cause}, or set another address as `{name}` under [listen]{flag}")
        })?;
        Ok(Self { protocol, socket, address, is_inherited: false })
    }

    pub fn close(self) {
        if let (Address::Unix(path), false) = (&self.address, self.is_inherited) {
            let _ = std::fs::remove_file(path);
        }
    }

    /// The next connection, detached from this runtime so that a worker thread can take it.
    async fn accept(&self) -> io::Result<(Either<net::TcpStream, unix::UnixStream>, Peer)> {
        match &self.socket {
            Either::Left(socket) => {
                let (stream, theirs) = socket.accept().await?;
                if self.is_inherited {
                    stream.set_nodelay(true)?;
                }
                let peer = Peer::Tcp { theirs, ours: stream.local_addr()? };
                Ok((Either::Left(stream.into_std()?), peer))
            }
            Either::Right(socket) => {
                let stream = socket.accept().await?.0;
                let peer = Peer::Unix { uid: stream.peer_cred()?.uid() };
                Ok((Either::Right(stream.into_std()?), peer))
            }
        }
    }

    /// Gives each connection a task of its own, so that a slow or crashing one hurts no other.
    pub async fn serve(
        self,
        workers: Arc<Workers>,
        callers: Arc<Callers>,
        admission: Arc<Admission>,
        stop: CancellationToken,
        handler: Arc<impl Fn(Client, CancellationToken) -> ConnectionTask + Send + Sync + 'static>,
    ) {
        admission.report();
        info!(on = %self.protocol.name(), address = %self.address, "listening");
        let accepting = async {
            for number in 0..=u64::MAX {
                let (stream, peer) = match self.accept().await {
                    Ok(accepted) => accepted,
                    Err(cause) => {
                        warn!("cannot accept a connection on {}: {cause}", self.address);
                        tokio::time::sleep(Duration::from_millis(200)).await;
                        continue;
                    }
                };
                let connection = Connection::new(peer, Arc::clone(&callers));
                let Some(place) = admission.admit(number, &connection).await else { continue };
                let (name, handler, stop) =
                    (self.protocol.name(), Arc::clone(&handler), stop.child_token());
                workers.spawn(async move {
                    let shed = connection.shed.clone();
                    let stream = match stream {
                        Either::Left(stream) => TcpStream::from_std(stream).map(Either::Left),
                        Either::Right(stream) => UnixStream::from_std(stream).map(Either::Right),
                    };
                    let handler =
                        async { handler(Client { stream: stream?, connection }, stop).await };
                    report(name, shed.run_until_cancelled(handler).await.unwrap_or(Ok(())));
                    drop(place);
                });
            }
        };
        let watching = async {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                admission.trim_spool().await;
                admission.report();
            }
        };
        stop.run_until_cancelled(async { tokio::join!(accepting, watching) }).await;
        self.close();
        let drained = async {
            while admission.count() > 0 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let _ = tokio::time::timeout(GRACE, drained).await;
    }
}

fn bind_tcp(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted connections inherit this.
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(MAX_CONNECTIONS as u32)
}

/// Binds the first of a name's addresses that belongs to this host. IPv4 comes first, since Postfix may have nothing else.
fn bind_host(host: &str, port: u16) -> io::Result<TcpListener> {
    let mut addresses: Vec<_> = (host, port).to_socket_addrs()?.collect();
    addresses.sort_by_key(SocketAddr::is_ipv6);
    let is_ours = |bound: &io::Result<TcpListener>| {
        !bound.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::AddrNotAvailable)
    };
    let bound = addresses.into_iter().map(bind_tcp).find(is_ours);
    bound.unwrap_or_else(|| Err(io::Error::other("that is the name of another host")))
}

/// The socket is open to every local user, as a port on loopback is. Its folder can restrict that.
fn bind_unix(path: &Path) -> io::Result<UnixListener> {
    let is_socket = path.symlink_metadata().is_ok_and(|found| found.file_type().is_socket());
    if is_socket
        && unix::UnixStream::connect(path)
            .is_err_and(|cause| cause.kind() == ErrorKind::ConnectionRefused)
    {
        std::fs::remove_file(path)?;
    }
    let socket = UnixListener::bind(path)?;
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o666)).map(|()| socket)
}
