//! Tells the mail server from a person on this host, where a protocol has no password.

use std::io;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::inet::{
    ExtensionFlags, InetRequest, InetResponseHeader, SocketId, StateFlags,
};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage, TCP_ESTABLISHED};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_SOCK_DIAG;
use rustix::process::geteuid;
use tokio::net::TcpStream;
use tokio_util::either::Either;

use super::listener::Stream;

/// `UID_MIN` of login.defs: lower numbers belong to root and to services.
const FIRST_PERSON: u32 = 1000;

/// A Postfix that was built from source may have any number.
static POSTFIX: LazyLock<Option<u32>> =
    LazyLock::new(|| uzers::get_user_by_name("postfix").map(|user| user.uid()));

fn is_service(user: u32) -> bool {
    user < FIRST_PERSON || user == geteuid().as_raw() || Some(user) == *POSTFIX
}

/// Whether the client runs as a service or as our own user, or has come by a network that the admin has opened.
/// It fails if we may not ask.
pub(super) fn is_mail_server(stream: &Stream) -> io::Result<bool> {
    let stream = match stream {
        Either::Left(stream) => stream,
        Either::Right(stream) => return Ok(is_service(stream.peer_cred()?.uid())),
    };
    // A client can choose any of this host's addresses as its own, so ours decides.
    if !stream.local_addr()?.ip().to_canonical().is_loopback() {
        return Ok(true);
    }
    // A socket that is closing may be shown as root's.
    Ok(other_end(stream, &Socket::new(NETLINK_SOCK_DIAG)?)
        .is_ok_and(|socket| socket.state == TCP_ESTABLISHED && is_service(socket.uid)))
}

/// Looks up the client's socket, by sock_diag(7). Reading `/proc/net/tcp` would walk all of the host's.
fn other_end(stream: &TcpStream, kernel: &Socket) -> Result<InetResponseHeader> {
    let (source, destination) = (stream.peer_addr()?, stream.local_addr()?);
    let socket_id = SocketId {
        source_address: source.ip().to_canonical(),
        source_port: source.port(),
        destination_address: destination.ip().to_canonical(),
        destination_port: destination.port(),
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
    let mut reply = Vec::with_capacity(1024);
    kernel.send(&bytes, 0)?;
    kernel.recv(&mut reply, libc::MSG_DONTWAIT)?;
    match NetlinkMessage::<SockDiagMessage>::deserialize(&reply)?.payload {
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) => Ok(found.header),
        _ => bail!("it is gone"),
    }
}
