//! Someone who uses the console without a browser, and so can send what no browser would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Daemon, PASSWORD};

pub struct Answer {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(':'));
        headers.find(|header| header.0.eq_ignore_ascii_case(name)).map(|header| header.1.trim())
    }

    /// What stands between each `before` and the next quotation mark.
    pub fn values(&self, before: &str) -> Vec<&str> {
        self.body.split(before).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
    }

    /// The first sentence of its notice.
    #[track_caller]
    pub fn notice(&self) -> &str {
        self.body.split_once("role=\"status\"><div>").unwrap().1.split(" <a").next().unwrap()
    }

    /// The fields that its form for junking ticked messages would send, if nobody changed anything.
    pub fn ticks(&self) -> Vec<(String, String)> {
        let form = self.body.split_once("action=\"/console/decide\"").unwrap().1;
        let inputs = form.split("<input ").skip(1).map(|rest| rest.split('>').next().unwrap());
        let sent = inputs.filter(|input| input.contains("hidden") || input.ends_with("checked"));
        let attribute = |input: &str, name: &str| {
            let value = input.split_once(name).unwrap().1.split('"').next().unwrap();
            value.replace("&#38;", "&")
        };
        sent.map(|input| (attribute(input, "name=\""), attribute(input, "value=\""))).collect()
    }

    /// The numbers of the messages that it links to, in order.
    pub fn ids(&self) -> Vec<String> {
        self.values("href=\"/console/message/").into_iter().map(str::to_owned).collect()
    }
}

/// Sends one request. Its `Host` is the address, unless the headers have one.
pub fn exchange(address: &str, request: &str, headers: &[&str], body: &str) -> Answer {
    let host = format!("Host: {address}");
    let host = headers.iter().all(|header| !header.starts_with("Host:")).then_some(host.as_str());
    let lines: String = headers.iter().chain(&host).map(|header| format!("{header}\r\n")).collect();
    let mut stream = BufReader::new(TcpStream::connect(address).unwrap());
    let request =
        format!("{request} HTTP/1.1\r\n{lines}Content-Length: {}\r\n\r\n{body}", body.len());
    stream.get_mut().write_all(request.as_bytes()).unwrap();
    let mut head = String::new();
    while stream.read_line(&mut head).unwrap() > 2 {}
    let mut answer = Answer { status: head[9..12].parse().unwrap(), head, body: String::new() };
    let length = answer.header("content-length").unwrap().parse().unwrap();
    stream.take(length).read_to_string(&mut answer.body).unwrap();
    answer
}

pub fn encoded(fields: &[(&str, &str)]) -> String {
    let field = |(name, value): &(&str, &str)| {
        format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
    };
    fields.iter().map(field).collect::<Vec<_>>().join("&")
}

pub const FORM: &str = "Content-Type: application/x-www-form-urlencoded";

pub struct Visitor {
    pub address: String,
    /// The whole header.
    pub cookie: String,
    pub token: String,
}

impl Visitor {
    pub fn sign_in(daemon: &Daemon) -> Self {
        let (address, form) = (daemon.address("http"), encoded(&[("password", PASSWORD)]));
        let answer = exchange(&address, "POST /console/sign-in", &[FORM], &form);
        let cookie =
            format!("Cookie: {}", answer.header("set-cookie").unwrap().split(';').next().unwrap());
        let mut visitor = Self { address, cookie, token: String::new() };
        visitor.token =
            visitor.get("/console/search").values("name=\"token\" value=\"")[0].to_owned();
        visitor
    }

    pub fn get(&self, link: &str) -> Answer {
        exchange(&self.address, &format!("GET {link}"), &[&self.cookie], "")
    }

    pub fn search(&self, query: &str) -> Answer {
        let link = format!("/console/search?{}", encoded(&[("q", query)]));
        super::wait_for("the index", || {
            Some(self.get(&link)).filter(|page| !page.body.contains("still being built"))
        })
    }

    /// The number of the one message with this one's `Message-ID`.
    #[track_caller]
    pub fn id_of(&self, message: &str) -> String {
        let mut ids = self.search(&format!("id:{}", super::message_id(message))).ids();
        assert_eq!(ids.len(), 1, "{ids:?}");
        ids.remove(0)
    }

    /// Sends a form, and follows where the answer leads.
    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        let form = encoded(&[fields, &[("token", &self.token)]].concat());
        let answer = exchange(&self.address, &format!("POST {path}"), &[&self.cookie, FORM], &form);
        answer.header("location").map(|link| self.get(link)).unwrap_or(answer)
    }

    /// Teaches messages as a class, and returns the decision's number.
    #[track_caller]
    pub fn decide(&self, class: &str, messages: &[&String]) -> String {
        let ids: Vec<_> = messages.iter().map(|message| self.id_of(message)).collect();
        let mut fields: Vec<_> = ids.iter().map(|id| ("id", id.as_str())).collect();
        fields.extend([("class", class), ("confirmed", "yes")]);
        let decision = self.post("/console/decide", &fields).values("name=\"decision\" value=\"")
            [0]
        .to_owned();
        self.wait_for_moves();
        decision
    }

    pub fn undo(&self, decision: &str) {
        assert_eq!(self.post("/console/undo", &[("decision", decision)]).status, 200);
        self.wait_for_moves();
    }

    pub fn wait_for_moves(&self) {
        super::wait_for("the moves", || {
            (!self.get("/console").body.contains("Not finished yet")).then_some(())
        });
    }
}
