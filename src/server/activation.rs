//! Takes the sockets that systemd has opened for the daemon (sd_listen_fds(3)).
//!
//! They stay open while it restarts, and can be in places where it could not create them, such as Postfix's chroot.

use anyhow::{Context, Result, bail};
use listenfd::ListenFd;
use tokio::net::{TcpListener, UnixListener};
use tokio_util::either::Either;

use super::listener::Listener;
use super::settings::{Protocol, Settings};

/// The sockets that this process was started with.
pub struct Inherited {
    sockets: ListenFd,
    names: String,
}

impl Inherited {
    /// Takes them out of the environment, so call it before starting threads.
    pub fn take() -> Self {
        Self {
            names: std::env::var("LISTEN_FDNAMES").unwrap_or_default(),
            sockets: ListenFd::from_env(),
        }
    }

    /// A socket serves the protocol that its name gives, or else the protocol that the settings put at
    /// its address. If neither applies and it is the only socket, it serves HTTP.
    pub(super) fn listeners(mut self, settings: &Settings) -> Result<Vec<Listener>> {
        let (mut listeners, count) = (Vec::new(), self.sockets.len());
        for index in 0..count {
            let name = self.names.split(':').nth(index).unwrap_or_default();
            let socket = match self.sockets.take_tcp_listener(index) {
                Ok(Some(socket)) => {
                    socket.set_nonblocking(true)?;
                    Either::Left(TcpListener::from_std(socket)?)
                }
                _ => {
                    let socket = self.sockets.take_unix_listener(index).ok().flatten();
                    let socket = socket.with_context(|| {
                        format!("the socket {name:?} from systemd is not a ListenStream")
                    })?;
                    socket.set_nonblocking(true)?;
                    Either::Right(UnixListener::from_std(socket)?)
                }
            };
            let mut listener = Listener::inherit(socket)?;
            let named = Protocol::ALL.into_iter().find(|protocol| protocol.name() == name);
            let placed = settings.addresses().find(|(_, address)| **address == listener.address);
            match named.or(placed.map(|(protocol, _)| protocol)) {
                Some(protocol) => listener.protocol = protocol,
                None if count == 1 => {}
                None => bail!(
                    "cannot tell what to serve on {}; set FileDescriptorName= in its socket unit to one of {}",
                    listener.address,
                    Protocol::ALL.map(Protocol::name).join(", ")
                ),
            }
            listeners.push(listener);
        }
        Ok(listeners)
    }
}
