//! The `[dns]` section of the configuration.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::presets::{PRESETS, Preset};
use crate::features::{ListMeaning, Listed};

/// Each list adds lookups to every message.
const MAX_LISTS: usize = 20;

/// What is looked up, and where.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Without one, nothing is looked up.
    pub resolver: Option<ResolverAddress>,
    pub lists: Vec<ListSettings>,
}

impl Settings {
    /// Says what is contradictory.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.lists.is_empty() || self.resolver.is_some(),
            "`lists` under [dns] needs a `resolver`, such as \"system\" or \"127.0.0.1:53\""
        );
        ensure!(self.lists.len() <= MAX_LISTS, "[dns] names more than {MAX_LISTS} lists");
        for (at, list) in self.lists.iter().enumerate() {
            let is_first = self.lists[..at].iter().all(|other| other.name != list.name);
            ensure!(is_first, "the list {} is named twice under [dns]", list.name);
        }
        Ok(())
    }

    pub fn resolve_files(&mut self, resolve: impl Fn(&Path) -> PathBuf) {
        for file in self.lists.iter_mut().flat_map(|list| &mut list.key_file) {
            *file = resolve(file);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum ResolverAddress {
    /// Those in `/etc/resolv.conf`.
    System,
    At(SocketAddr),
}

impl TryFrom<String> for ResolverAddress {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain = text.trim().to_lowercase().replace("localhost", "127.0.0.1");
        let on_usual_port =
            || plain.trim_matches(['[', ']']).parse().map(|at: IpAddr| (at, 53).into());
        match plain.parse().or_else(|_| on_usual_port()) {
            Ok(address) => Ok(Self::At(address)),
            Err(_) if plain == "system" => Ok(Self::System),
            Err(_) => {
                Err(format!("{text:?} is neither \"system\" nor an address like \"127.0.0.1:53\""))
            }
        }
    }
}

impl fmt::Display for ResolverAddress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::System => out.write_str("in /etc/resolv.conf"),
            Self::At(address) => write!(out, "at {address}"),
        }
    }
}

/// One block or allow list.
#[derive(Clone, Debug, PartialEq)]
pub struct ListSettings {
    /// What logs, metrics and explanations call it. They never show the zone, which may hold a key.
    pub name: String,
    /// `{key}` in it stands for the text of `key_file`.
    pub zone: String,
    pub key_file: Option<PathBuf>,
    pub checks: Vec<Listed>,
    pub answers: ListAnswers,
}

/// What a list's answers mean.
#[derive(Clone, Debug, PartialEq)]
pub enum ListAnswers {
    Preset(&'static Preset),
    /// Any of these codes, or with none any code at all, has this meaning.
    Custom(Vec<Ipv4Addr>, ListMeaning),
}

/// A list as the admin writes it.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    zone: Option<String>,
    key_file: Option<PathBuf>,
    checks: Option<Vec<Listed>>,
    meaning: Option<ListMeaning>,
    codes: Option<Vec<Ipv4Addr>>,
}

impl TryFrom<Written> for ListSettings {
    type Error = anyhow::Error;

    fn try_from(Written { name, zone, key_file, checks, meaning, codes }: Written) -> Result<Self> {
        let name = name.trim().to_lowercase();
        let preset = PRESETS.iter().find(|preset| preset.name == name);
        let is_plain = |text: &str, others: &str| {
            !text.is_empty()
                && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        ensure!(
            preset.is_some() || zone.is_some(),
            "a list must be one of {}, or a table like {{ name = \"ours\", zone = \"bl.example.org\" }}",
            PRESETS.iter().map(|preset| preset.name).collect::<Vec<_>>().join(", ")
        );
        ensure!(
            is_plain(&name, "-_."),
            "a list's name may have only letters, digits, `-`, `_` and `.`"
        );
        let usual = preset.and_then(|it| {
            if key_file.is_some() { it.keyed_zone.or(it.zone) } else { it.zone.or(it.keyed_zone) }
        });
        let zone =
            zone.as_deref().or(usual).unwrap_or_default().trim().trim_matches('.').to_lowercase();
        let is_zone =
            zone.replace("{key}", "key").split('.').all(|it| is_plain(it, "-_") && it.len() < 64);
        ensure!(is_zone, "the zone of the list {name} is not a domain like bl.example.org");
        match (zone.contains("{key}"), &key_file) {
            (true, None) => anyhow::bail!("the list {name} needs a `key_file`"),
            (false, Some(_)) => {
                anyhow::bail!("the list {name} has a `key_file`, so its zone needs `{{key}}`")
            }
            _ => {}
        }
        let checks =
            checks.unwrap_or_else(|| preset.map_or(&[Listed::Client][..], |it| it.checks).into());
        ensure!(!checks.is_empty(), "the list {name} checks nothing");
        ensure!(
            meaning != Some(ListMeaning::Allowed)
                || checks.iter().all(|it| matches!(it, Listed::Client | Listed::Sender)),
            "the allow list {name} can check only the client and the sender, since anyone can choose a greeting or a link"
        );
        let answers = match preset {
            Some(preset) if meaning.is_none() && codes.is_none() => ListAnswers::Preset(preset),
            Some(_) => anyhow::bail!(
                "{name} has its own `meaning` and `codes`; for others, choose another name and give the zone"
            ),
            None => {
                ListAnswers::Custom(codes.unwrap_or_default(), meaning.unwrap_or(ListMeaning::Spam))
            }
        };
        Ok(Self { name, zone, key_file, checks, answers })
    }
}

impl<'de> Deserialize<'de> for ListSettings {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        struct NameOrTable;

        impl<'de> Visitor<'de> for NameOrTable {
            type Value = Written;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a list's name, or a table")
            }

            fn visit_str<E>(self, name: &str) -> Result<Written, E> {
                Ok(Written { name: name.into(), ..Written::default() })
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Written, A::Error> {
                Written::deserialize(MapAccessDeserializer::new(table))
            }
        }

        source.deserialize_any(NameOrTable)?.try_into().map_err(D::Error::custom)
    }
}
