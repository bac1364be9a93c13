//! Asks one block or allow list (RFC 5782).
//!
//! A list that has closed, or a resolver that invents answers, lists the whole world. So an entry counts only
//! while the list also gives the right answers for its test points.

use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use mail_auth::dns::ToReverseName;
use mail_auth::{DnsError, Error};
use parking_lot::Mutex;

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
}

enum Reply {
    Absent,
    /// It is listed, and the gravest of its codes means this.
    Present(Option<ListMeaning>),
    Refused(Ipv4Addr),
    Failed,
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
        Self { settings: settings.clone(), zone, last_refusal: Mutex::default() }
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

    /// The error of a failed lookup is dropped, since it quotes the name, and so the key.
    async fn query(&self, resolver: &Resolver, name: &str) -> Reply {
        let Ok(zone) = &self.zone else { return Reply::Failed };
        let query = [name, ".", zone, "."].concat();
        let codes = match resolver.client.ipv4_lookup(query, Some(&resolver.cache.ipv4)).await {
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
    pub async fn ask(&self, resolver: &Resolver, name: &str) -> Option<ListMeaning> {
        match self.query(resolver, name).await {
            Reply::Present(Some(meaning)) => {
                Box::pin(self.test(resolver)).await.is_ok().then_some(meaning)
            }
            Reply::Refused(code) => {
                *self.last_refusal.lock() = Some((code, Instant::now()));
                None
            }
            _ => None,
        }
    }

    /// Says why its entries cannot be believed.
    async fn test(&self, resolver: &Resolver) -> Result<()> {
        self.zone.as_ref().map_err(|cause| anyhow!("{cause}"))?;
        let reversed = |last| IpAddr::from([127, 0, 0, last]).to_reverse_name();
        let (mut present, absent, shown) = match self.settings.checks.contains(&Listed::Client) {
            true => (vec![reversed(2)], reversed(1), ["127.0.0.2", "127.0.0.1"]),
            false => (vec!["test".to_owned()], "invalid".to_owned(), ["test", "invalid"]),
        };
        if let ListAnswers::Preset(preset) = self.settings.answers {
            present.extend(preset.test_domain.map(String::from));
        }
        let present =
            futures_util::future::join_all(present.iter().map(|it| self.query(resolver, it)));
        let (present, absent) = tokio::join!(present, self.query(resolver, &absent));
        for reply in present.iter().chain([&absent]) {
            if let &Reply::Refused(code) = reply {
                bail!(self.refusal(code));
            }
        }
        let is_listed = present.iter().any(|reply| matches!(reply, Reply::Present(_)));
        let has_failed = |reply: &Reply| matches!(reply, Reply::Failed);
        ensure!(
            !has_failed(&absent) && (is_listed || !present.iter().any(has_failed)),
            "it does not answer"
        );
        ensure!(is_listed, "it lacks the test entry {}; check its zone and its key", shown[0]);
        ensure!(
            matches!(absent, Reply::Absent),
            "it lists {}, and so probably everything",
            shown[1]
        );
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
        self.test(resolver).await.with_context(|| format!("the list {name} is not used"))?;
        match *self.last_refusal.lock() {
            Some((code, at)) if at.elapsed() < REFUSAL_SHOWN => {
                bail!("the list {name} works only in part: {}", self.refusal(code))
            }
            _ => Ok(()),
        }
    }

    /// Whether it has refused a query since this time.
    pub fn has_refused_since(&self, time: Instant) -> bool {
        self.last_refusal.lock().is_some_and(|(_, at)| at > time)
    }
}
