//! A relay in front of the real DNS server. It notes each question, and spoils the answers that a test names.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::sync::Arc;
use std::thread::{sleep, spawn};
use std::time::Duration;

use hickory_resolver::proto::op::{Message, ResponseCode};
use hickory_resolver::proto::rr::{RData, Record, RecordType};
use parking_lot::Mutex;

pub const RELAY: &str = "127.0.0.1:5300";
pub const SERVER: &str = "127.0.0.1:5301";

/// What becomes of a question.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// It gets no answer.
    Hang,
    /// It gets no answer the first time.
    LoseOnce,
    /// Its answer comes late, but well within the deadline.
    Delay,
    /// It is answered only over TCP.
    Truncate,
    /// The answer is SERVFAIL.
    Fail,
    /// Every name has this address.
    Invent([u8; 4]),
    /// Noise and an answer with another ID come before the real one.
    Forge,
}

#[derive(Default)]
pub struct Relay {
    faults: Mutex<Vec<(String, Fault)>>,
    asked: Mutex<Vec<String>>,
}

/// The real server's answer.
pub fn ask_server(question: &[u8]) -> io::Result<Vec<u8>> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    socket.connect(SERVER)?;
    socket.set_read_timeout(Some(Duration::from_secs(5)))?;
    socket.send(question)?;
    let mut answer = vec![0; 4096];
    socket.recv(&mut answer).map(|length| answer[..length].to_vec())
}

impl Relay {
    pub fn start() -> Arc<Self> {
        let relay = Arc::new(Self::default());
        let (udp, tcp) = (UdpSocket::bind(RELAY).unwrap(), TcpListener::bind(RELAY).unwrap());
        let [for_udp, for_tcp] = [(); 2].map(|()| Arc::clone(&relay));
        spawn(move || for_udp.serve_udp(udp));
        spawn(move || {
            for stream in tcp.incoming().flatten() {
                let relay = Arc::clone(&for_tcp);
                spawn(move || relay.serve_tcp(stream));
            }
        });
        relay
    }

    /// Spoils the answers for all names that end like this.
    pub fn spoil(&self, ending: &str, fault: Fault) {
        self.faults.lock().push((format!("{ending}."), fault));
    }

    pub fn mend(&self) {
        self.faults.lock().clear();
    }

    /// How many questions so far had this in their name.
    pub fn asked(&self, part: &str) -> usize {
        self.asked.lock().iter().filter(|name| name.contains(part)).count()
    }

    fn serve_udp(self: Arc<Self>, socket: UdpSocket) {
        let (socket, mut buffer) = (Arc::new(socket), [0; 1500]);
        while let Ok((length, client)) = socket.recv_from(&mut buffer) {
            let (relay, socket, question) =
                (Arc::clone(&self), Arc::clone(&socket), buffer[..length].to_vec());
            spawn(move || {
                for answer in relay.answers(&question, true).unwrap_or_default() {
                    let _ = socket.send_to(&answer, client);
                }
            });
        }
    }

    fn serve_tcp(&self, mut stream: TcpStream) -> io::Result<()> {
        loop {
            let mut length = [0; 2];
            stream.read_exact(&mut length)?;
            let mut question = vec![0; u16::from_be_bytes(length).into()];
            stream.read_exact(&mut question)?;
            for answer in self.answers(&question, false)? {
                stream.write_all(&[&(answer.len() as u16).to_be_bytes(), &answer[..]].concat())?;
            }
        }
    }

    fn answers(&self, question: &[u8], is_udp: bool) -> io::Result<Vec<Vec<u8>>> {
        let mut spoiled = Message::from_vec(question).unwrap().into_response();
        let query = spoiled.queries[0].clone();
        let name = query.name().to_ascii();
        let fault = self.faults.lock().iter().find(|it| name.ends_with(&it.0)).map(|it| it.1);
        let is_new = !self.asked.lock().contains(&name);
        self.asked.lock().push(name);
        match fault {
            Some(Fault::Hang) => return Ok(Vec::new()),
            Some(Fault::LoseOnce) if is_new => return Ok(Vec::new()),
            Some(Fault::Delay) => {
                sleep(Duration::from_millis(600));
                return Ok(vec![ask_server(question)?]);
            }
            Some(Fault::Truncate) if is_udp => spoiled.metadata.truncation = true,
            Some(Fault::Fail) => spoiled.metadata.response_code = ResponseCode::ServFail,
            Some(Fault::Invent([a, b, c, d])) if query.query_type() == RecordType::A => {
                let address = RData::A(std::net::Ipv4Addr::new(a, b, c, d).into());
                spoiled.add_answer(Record::from_rdata(query.name().clone(), 300, address));
            }
            Some(Fault::Forge) if is_udp => {
                spoiled.metadata.id ^= 1;
                spoiled.metadata.response_code = ResponseCode::NXDomain;
                return Ok(vec![b"noise".into(), spoiled.to_vec().unwrap(), ask_server(question)?]);
            }
            _ => return Ok(vec![ask_server(question)?]),
        }
        Ok(vec![spoiled.to_vec().unwrap()])
    }
}
