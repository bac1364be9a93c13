//! The address of a TCP or Unix socket, as the configuration writes it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use tokio::net::{TcpStream, UnixStream};
use tokio_util::either::Either;

use super::connection::Stream;

/// Where to listen: `127.0.0.1:11380`, `[::1]:11380`, `localhost:11380`, or the path of a Unix socket.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Address {
    /// A TCP port.
    Tcp(SocketAddr),
    /// A Unix socket.
    Unix(PathBuf),
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some(path) =
            text.strip_prefix("unix:").or(Some(text).filter(|text| text.starts_with(['/', '.'])))
        {
            return Ok(Self::Unix(path.into()));
        }
        let numeric =
            text.strip_prefix("inet:").unwrap_or(text).replacen("localhost:", "127.0.0.1:", 1);
        let complaint = |_| {
            format!(
                "{text:?} is not an address; write an IP address and a port, like 127.0.0.1:11380, or a socket's path"
            )
        };
        numeric.parse().map(Self::Tcp).map_err(complaint)
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(out),
            Self::Unix(path) => path.display().fmt(out),
        }
    }
}

impl Address {
    /// Where a client on this host connects to reach a listener with this address.
    pub fn reached_locally(&self) -> Self {
        match self {
            Self::Tcp(address) if address.ip().is_unspecified() => {
                let loopback: IpAddr = if address.is_ipv4() {
                    Ipv4Addr::LOCALHOST.into()
                } else {
                    Ipv6Addr::LOCALHOST.into()
                };
                Self::Tcp((loopback, address.port()).into())
            }
            other => other.clone(),
        }
    }

    /// Connects to it.
    pub async fn connect(&self) -> io::Result<Stream> {
        match self {
            Self::Tcp(address) => {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true).map(|()| Either::Left(stream))
            }
            Self::Unix(path) => UnixStream::connect(path).await.map(Either::Right),
        }
    }
}
