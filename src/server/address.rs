//! The address of a TCP or Unix socket, as the configuration writes it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use tokio::net::{TcpStream, UnixStream};
use tokio_util::either::Either;

use super::connection::Stream;
use super::hosts::is_host_name;

/// Where to listen or to connect: `127.0.0.1:11380`, `[::1]:11380`, `mailweir:11380`, or the path of a Unix socket.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Address {
    /// A TCP port.
    Tcp(SocketAddr),
    /// A TCP port of a host, whose name is looked up at each use.
    Host(String, u16),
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
        let plain = text.strip_prefix("inet:").unwrap_or(text);
        let named = || match plain.rsplit_once(':')? {
            ("localhost", port) => {
                Some(Self::Tcp((Ipv4Addr::LOCALHOST, port.parse().ok()?).into()))
            }
            (host, port) if is_host_name(host) => Some(Self::Host(host.into(), port.parse().ok()?)),
            _ => None,
        };
        plain.parse().ok().map(Self::Tcp).or_else(named).ok_or_else(|| {
            format!(
                "{text:?} is not an address; write an IP address or a host name and a port, like 127.0.0.1:11380, or a socket's path"
            )
        })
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
            Self::Host(host, port) => write!(out, "{host}:{port}"),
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

    /// Whether other hosts may be able to reach a listener with this address.
    pub fn may_be_public(&self) -> bool {
        match self {
            Self::Tcp(address) => !address.ip().is_loopback(),
            Self::Host(..) => true,
            Self::Unix(_) => false,
        }
    }

    /// Connects to it.
    pub async fn connect(&self) -> io::Result<Stream> {
        let stream = match self {
            Self::Tcp(address) => TcpStream::connect(address).await?,
            Self::Host(host, port) => TcpStream::connect((&**host, *port)).await?,
            Self::Unix(path) => return UnixStream::connect(path).await.map(Either::Right),
        };
        stream.set_nodelay(true).map(|()| Either::Left(stream))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_name_is_an_address_and_a_mistyped_ip_address_is_not() {
        for (text, shown) in [
            ("inet:mail_postfix-1:10026", "mail_postfix-1:10026"),
            ("localhost:25", "127.0.0.1:25"),
            ("notlocalhost:25", "notlocalhost:25"),
            ("[::1]:25", "[::1]:25"),
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), shown);
        }
        for text in ["127.0.1:25", "postfix", "postfix:smtp", ":25", "http://postfix:25", "::1:25"]
        {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
