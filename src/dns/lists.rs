//! Asks one block or allow list (RFC 5782).
//!
//! A list that has closed, or a resolver that invents answers, lists the whole world. So an entry counts only
//! while the list also gives the right answers for its test points.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::join_all;
use mail_auth::{DnsError, Error, ResolverCache};
use parking_lot::Mutex;

use super::checks::Checks;
use super::presets::Code;
use super::resolver::Resolver;
use super::settings::{ListAnswers, ListSettings};
use crate::features::{ListMeaning, Listed};
use crate::text_file::read_text;

/// A refusal stays a problem for this long, even if the test points are answered.
const REFUSAL_SHOWN: Duration = Duration::from_secs(300);

pub struct List {
    pub settings: ListSettings,
    /// The zone with its key, or why the key cannot be had.
    zone: Result<String, String>,
    last_refusal: Mutex<Option<(Ipv4Addr, Instant)>>,
    /// When a query last had no answer.
    last_failure: Mutex<Option<Instant>>,
    /// Whether its test points had no answer at the last review.
    is_silent: AtomicBool,
}

#[derive(PartialEq)]
enum Reply {
    Absent,
    /// It is listed, and the gravest of its codes means this.
    Present(Option<ListMeaning>),
    Refused(Ipv4Addr),
    Failed,
}

/// The replies for a list's test points.
struct TestReplies {
    absent: Reply,
    present: Vec<Reply>,
}

impl TestReplies {
    fn has_entry(&self) -> bool {
        self.present.iter().any(|reply| matches!(reply, Reply::Present(_)))
    }

    fn have_failed(&self) -> bool {
        self.absent == Reply::Failed || (!self.has_entry() && self.present.contains(&Reply::Failed))
    }
}

fn keyed_zone(settings: &ListSettings) -> Result<String> {
    let Some(file) = &settings.key_file else { return Ok(settings.zone.clone()) };
    let text = read_text(file)
        .with_context(|| format!("its key cannot be read from {}", file.display()))?;
    let key = text.trim();
    ensure!(
        (1..64).contains(&key.len())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
        "{} must hold its key and nothing else",
        file.display()
    );
    Ok(settings.zone.replace("{key}", key))
}

impl List {
    pub fn new(settings: &ListSettings) -> Self {
        let zone = keyed_zone(settings).map_err(|cause| format!("{cause:#}"));
        let (last_refusal, last_failure, is_silent) = Default::default();
        Self { settings: settings.clone(), zone, last_refusal, last_failure, is_silent }
    }

    /// Whether it lists only senders of wanted mail.
    pub fn allows(&self) -> bool {
        matches!(self.settings.answers, ListAnswers::Custom(_, ListMeaning::Allowed))
    }

    fn read(&self, code: Ipv4Addr) -> Code {
        match (code.octets(), &self.settings.answers) {
            // Lists refuse with the first two. An address outside 127/8 is a resolver's invention.
            ([127, 255, 255, _] | [127, 0, 0, 1 | 255] | [..127 | 128.., ..], _) => Code::Refusal,
            (_, ListAnswers::Preset(preset)) => (preset.read)(code),
            (_, ListAnswers::Custom(codes, meaning))
                if codes.is_empty() || codes.contains(&code) =>
            {
                Code::Entry(*meaning)
            }
            _ => Code::Ignored,
        }
    }

    fn in_zone(&self, name: &str) -> Option<String> {
        Some([name, ".", self.zone.as_ref().ok()?, "."].concat())
    }

    /// The error of a failed lookup is dropped, since it quotes the name, and so the key.
    async fn query(&self, resolver: &Resolver, name: &str) -> Reply {
        let Some(query) = self.in_zone(name) else { return Reply::Failed };
        let answer = resolver.ask(|client| client.ipv4_lookup(&query, Some(&resolver.cache.ipv4)));
        let codes = match answer.await {
            Ok(found) if !found.records.is_empty() => found.records,
            Ok(_) | Err(Error::Dns(DnsError::RecordNotFound(_)) | Error::Parse) => {
                return Reply::Absent;
            }
            Err(_) => return Reply::Failed,
        };
        if let Some(&refusal) = codes.iter().find(|&&code| self.read(code) == Code::Refusal) {
            return Reply::Refused(refusal);
        }
        let meaning =
            |&code| if let Code::Entry(meaning) = self.read(code) { Some(meaning) } else { None };
        Reply::Present(codes.iter().filter_map(meaning).min())
    }

    /// What it says of a domain, or of an address in reverse order.
    pub async fn ask(&self, checks: Checks<'_>, name: &str) -> Option<ListMeaning> {
        match checks.in_time(self.query(checks.resolver, name)).await.unwrap_or(Reply::Failed) {
            Reply::Present(Some(meaning)) => {
                let replies = checks.in_time(Box::pin(self.test(checks.resolver))).await?;
                return self.judge(&replies).is_ok().then_some(meaning);
            }
            Reply::Refused(code) => *self.last_refusal.lock() = Some((code, Instant::now())),
            Reply::Failed => *self.last_failure.lock() = Some(Instant::now()),
            Reply::Present(None) | Reply::Absent => {}
        }
        None
    }

    fn is_of_addresses(&self) -> bool {
        self.settings.checks.contains(&Listed::Client)
    }

    /// A name that it must not list, and then those of which it must list one (RFC 5782, 5).
    fn test_points(&self) -> Vec<&'static str> {
        let usual =
            if self.is_of_addresses() { ["1.0.0.127", "2.0.0.127"] } else { ["invalid", "test"] };
        let own = match self.settings.answers {
            ListAnswers::Preset(preset) => preset.test_domain,
            ListAnswers::Custom(..) => None,
        };
        usual.into_iter().chain(own).collect()
    }

    async fn test(&self, resolver: &Resolver) -> TestReplies {
        let mut queries = Vec::new();
        for name in self.test_points() {
            queries.push(self.query(resolver, name));
        }
        let mut present = join_all(queries).await;
        TestReplies { absent: present.remove(0), present }
    }

    /// Says why its entries cannot be believed.
    fn judge(&self, replies: &TestReplies) -> Result<()> {
        self.zone.as_ref().map_err(|cause| anyhow!("{cause}"))?;
        for reply in replies.present.iter().chain([&replies.absent]) {
            if let &Reply::Refused(code) = reply {
                bail!(self.refusal(code));
            }
        }
        let [present, absent] =
            if self.is_of_addresses() { ["127.0.0.2", "127.0.0.1"] } else { ["test", "invalid"] };
        ensure!(!replies.have_failed(), "it does not answer");
        ensure!(
            replies.has_entry(),
            "it lacks the test entry {present}; check its zone and its key"
        );
        ensure!(replies.absent == Reply::Absent, "it lists {absent}, and so probably everything");
        Ok(())
    }

    fn refusal(&self, code: Ipv4Addr) -> String {
        let terms = match self.settings.answers {
            ListAnswers::Preset(preset) => format!("; its terms are at {}", preset.terms),
            ListAnswers::Custom(..) => String::new(),
        };
        match code.is_loopback() {
            true => format!(
                "it refuses our queries with {code}; most lists refuse public resolvers and busy sites, \
                 so run a resolver of your own or get a key{terms}"
            ),
            false => format!(
                "the answer {code} is no list's code; use a resolver that does not invent answers"
            ),
        }
    }

    /// Says what is wrong with it now.
    pub async fn review(&self, resolver: &Resolver) -> Result<()> {
        let name = &self.settings.name;
        for point in self.test_points().into_iter().filter_map(|point| self.in_zone(point)) {
            resolver.cache.ipv4.remove(point.as_str());
        }
        let replies = self.test(resolver).await;
        self.is_silent.store(replies.have_failed(), Ordering::Relaxed);
        self.judge(&replies).with_context(|| format!("the list {name} is not used"))?;
        match *self.last_refusal.lock() {
            Some((code, at)) if at.elapsed() < REFUSAL_SHOWN => {
                bail!("the list {name} works only in part: {}", self.refusal(code))
            }
            _ => Ok(()),
        }
    }

    pub fn is_silent(&self) -> bool {
        self.is_silent.load(Ordering::Relaxed)
    }

    /// Whether it has refused a query since this time, or has not answered one.
    pub fn has_trouble_since(&self, time: Instant) -> bool {
        self.last_refusal.lock().is_some_and(|(_, at)| at > time)
            || self.last_failure.lock().is_some_and(|at| at > time)
    }
}
