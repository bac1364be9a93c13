//! Small clients for every listener, which can connect as any user.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, channel};

use rustix::process::Uid;

use crate::wire::frames;

pub const MILTER_OFFER: (u8, &[u8]) = (b'O', b"\0\0\0\x06\0\0\x01\xff\0\x1f\xff\xff");

/// Does something on a thread that runs as another user, which takes root.
pub fn as_user<T: Send>(user: u32, work: impl FnOnce() -> T + Send) -> T {
    let work = || {
        rustix::thread::set_thread_res_uid(None, Uid::from_raw(user), None).unwrap();
        work()
    };
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

/// Sends these bytes to a port or a Unix socket, and returns all that comes back.
pub fn exchange(address: &str, request: &[u8]) -> String {
    match address.starts_with('/') {
        true => finish(UnixStream::connect(address).unwrap(), request),
        false => finish(TcpStream::connect(address).unwrap(), request),
    }
}

/// The same on a connection that is open.
pub fn finish(mut stream: impl Read + Write, request: &[u8]) -> String {
    let mut reply = Vec::new();
    stream.write_all(request).and_then(|()| stream.read_to_end(&mut reply)).unwrap();
    String::from_utf8_lossy(&reply).into_owned()
}

/// A request in the shape that HTTP, spamd and Exim's `variant=rspamd` share.
pub fn request(head: &str, body: &str) -> Vec<u8> {
    format!("{head}\r\nContent-length: {}\r\n\r\n{body}", body.len()).into()
}

/// What a mail server tells a milter of one message, after the negotiation.
pub fn milter_mail(envelope: &[(u8, &[u8])], message: &str) -> Vec<u8> {
    let (headers, body) = message.split_once("\n\n").unwrap();
    let headers: Vec<_> = headers.lines().map(|line| line.replacen(": ", "\0", 1) + "\0").collect();
    let mut all = envelope.to_vec();
    all.extend(headers.iter().map(|header| (b'L', header.as_bytes())));
    all.extend(body.as_bytes().chunks(60_000).map(|piece| (b'B', piece)));
    frames(&[&all[..], &[(b'E', b""), (b'Q', b"")]].concat())
}

/// A whole conversation with the milter about a message for one recipient.
pub fn milter_talk(recipient: &str, message: &str) -> Vec<u8> {
    let recipient = format!("<{recipient}>\0");
    [frames(&[MILTER_OFFER]), milter_mail(&[(b'R', recipient.as_bytes())], message)].concat()
}

/// The same with the SMTP filter.
pub fn smtp_talk(recipient: &str, message: &str) -> Vec<u8> {
    let data = message.replace('\n', "\r\n");
    format!("EHLO x\r\nMAIL FROM:<>\r\nRCPT TO:<{recipient}>\r\nDATA\r\n{data}.\r\nQUIT\r\n").into()
}

/// The address of a next hop that accepts everything, and the messages that it gets.
pub fn next_hop() -> (String, Receiver<String>) {
    let (listener, (sender, receiver)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut lines =
                BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
            let _ = stream.write_all(b"220 hop\r\n");
            while let Some(line) = lines.next() {
                if line == "DATA" {
                    let _ = stream.write_all(b"354 go\r\n");
                    let message = lines.by_ref().take_while(|line| line != ".");
                    let _ = sender.send(message.map(|line| line + "\n").collect());
                }
                let _ =
                    stream.write_all(if line == "QUIT" { b"221 bye\r\n" } else { b"250 ok\r\n" });
            }
        }
    });
    (address, receiver)
}

/// The settings that open every listener on a free port.
pub fn all_listeners(next_hop: &str) -> String {
    let ports =
        ["milter", "spamd", "smtp"].map(|name| format!("{name} = '127.0.0.1:0'\n")).concat();
    format!("[listen]\n{ports}smtp_next_hop = '{next_hop}'\n")
}
