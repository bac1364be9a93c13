//! Reads the configuration file, and decides where the state is. An unknown key is an error.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use crate::engine::{self, StateDir};
use crate::text_file::{quoted, read_text};
use crate::{dns, features, mailbox, model, server, store};

pub(super) const SYSTEM_CONFIG: &str = "/etc/mailweir/mailweir.toml";
const SYSTEM_STATE: &str = "/var/lib/mailweir";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Config {
    pub state: Option<PathBuf>,
    pub site: engine::Site,
    pub watch: mailbox::Settings,
    pub listen: server::Settings,
    pub model: model::Settings,
    pub trust: features::Settings,
    pub store: store::Settings,
    pub rules: engine::Rules,
    pub dns: dns::Settings,
    pub outbound: engine::OutboundSettings,
}

/// The parser's error, with the faulty line. A line with a URL or a zone is left out, since it may hold a password or a key.
fn explained(cause: &toml::de::Error, text: &str) -> anyhow::Error {
    let before = &text[..cause.span().map_or(0, |span| span.start)];
    let (number, said) = (before.matches('\n').count(), quoted(cause.message().trim()));
    let line = text.lines().nth(number).unwrap_or_default().trim();
    let remedy = match said {
        _ if said.ends_with("expected a sequence") => {
            "; write a list in brackets, like [\"one\", \"two\"]"
        }
        _ if said.ends_with("expected a string") => {
            "; write text in quotes, and an address like \"127.0.0.1:11332\""
        }
        _ if line.contains('\\') => "; text with a backslash goes in 'single quotes'",
        _ => "",
    };
    let shown = if line.contains("://") || line.contains("zone") {
        String::new()
    } else {
        format!("\n  {}", quoted(line))
    };
    anyhow!("line {}: {said}{remedy}{shown}", number + 1)
}

/// Where the configuration and the state are.
#[derive(Clone, clap::Args)]
pub(super) struct Paths {
    /// The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder for the store and the model [default: the system service's, or else your own]
    #[arg(long, global = true, value_name = "DIR")]
    state: Option<PathBuf>,
}

impl Paths {
    pub fn config_file(&self) -> &Path {
        // Root never takes a user's file, which can name commands to run, even if sudo keeps HOME.
        static DEFAULT: LazyLock<PathBuf> = LazyLock::new(|| {
            let own = own_config().filter(|_| !rustix::process::geteuid().is_root());
            own.filter(|file| file.exists()).unwrap_or_else(|| SYSTEM_CONFIG.into())
        });
        self.config.as_deref().unwrap_or_else(|| &DEFAULT)
    }

    pub fn names_config(&self) -> bool {
        self.config.is_some()
    }

    pub fn with_config(&self, file: PathBuf) -> Self {
        Self { config: Some(file), ..self.clone() }
    }

    pub fn state(&self) -> Option<&Path> {
        self.state.as_deref()
    }
}

/// A folder of the XDG Base Directory Specification.
fn own_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|base| base.is_absolute());
    named.or_else(|| Some(std::env::home_dir()?.join(in_home)))
}

pub(super) fn own_config_folder() -> Option<PathBuf> {
    own_folder("XDG_CONFIG_HOME", ".config")
}

pub(super) fn own_config() -> Option<PathBuf> {
    Some(own_config_folder()?.join("mailweir/mailweir.toml"))
}

pub(super) fn own_state() -> Option<PathBuf> {
    Some(own_folder("XDG_STATE_HOME", ".local/state")?.join("mailweir"))
}

impl Config {
    pub fn load(paths: &Paths) -> Result<Self> {
        let path = paths.config_file();
        let mut config = match read_text(path) {
            Ok(text) => Self::parse(&text, path)
                .with_context(|| format!("cannot use the configuration {}", path.display()))?,
            Err(cause) if cause.kind() == ErrorKind::NotFound && paths.config.is_none() => {
                Self::default()
            }
            Err(cause) => {
                return Err(anyhow!("cannot read the configuration {}: {cause}", path.display()));
            }
        };
        config.state = paths.state.clone().or(config.state);
        Ok(config)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let mut config: Self = toml::from_str(text).map_err(|cause| explained(&cause, text))?;
        let budget = config.model.lost_ham_percent;
        ensure!(
            (0.001..=5.0).contains(&budget),
            "lost_ham_percent is {budget}, and must be from 0.001 to 5"
        );
        config.trust.domains = config.site.domains.iter().map(|domain| domain.0.clone()).collect();
        config.site.check()?;
        config.dns.check()?;
        config.outbound.check()?;
        ensure!(
            config.dns.resolver.is_some() || !config.rules.needs_dns(),
            "obey_dmarc needs `resolver` under [dns]"
        );
        // The daemon and the commands run in different folders, and must mean the same paths.
        let base = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        let can_authenticate = config.engine().can_authenticate();
        config.rules.prepare(&config.trust, can_authenticate, &|file| resolve(&base, file))?;
        config.dns.resolve_files(|file| resolve(&base, file));
        config.state = config.state.map(|state| resolve(&base, &state));
        config.store.password_file = config.store.password_file.map(|file| resolve(&base, &file));
        config.store.url.iter_mut().for_each(|url| url.resolve_files(|file| resolve(&base, file)));
        config.listen.resolve_sockets(|socket| resolve(&base, socket));
        for pattern in &mut config.watch.maildirs {
            *pattern = resolve(&base, Path::new(pattern)).to_string_lossy().into_owned();
        }
        for account in &mut config.watch.imap {
            for path in [&mut account.password_file, &mut account.ca_file].into_iter().flatten() {
                *path = resolve(&base, path);
            }
        }
        Ok(config)
    }

    /// The state folder. If a system service is installed, its folder is the default for every user, so that
    /// nobody creates a second one by mistake.
    pub fn state(&self) -> StateDir {
        let is_system = || {
            rustix::process::geteuid().is_root()
                || [SYSTEM_STATE, SYSTEM_CONFIG].iter().any(|path| Path::new(path).exists())
        };
        let default = || if is_system() { None } else { own_state() };
        StateDir::new(
            self.state.clone().or_else(default).unwrap_or_else(|| SYSTEM_STATE.into()),
            &self.store,
        )
    }

    pub fn engine(&self) -> engine::Settings {
        engine::Settings {
            trust: self.trust.clone(),
            model: self.model.clone(),
            store: self.store.clone(),
            rules: self.rules.clone(),
            dns: self.dns.clone(),
            outbound: self.outbound.clone(),
            site: self.site.clone(),
            dry_run: self.watch.dry_run,
        }
    }
}

/// A path that may start with `~`, which no shell has expanded in a file or in quotes.
pub(super) fn resolve(base: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    }
}

/// The password that the environment sets, if it does.
pub(super) fn password_from_environment() -> Option<String> {
    let password = std::env::var("MAILWEIR_PASSWORD").ok()?;
    Some(password.trim().to_owned()).filter(|password| !password.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXAMPLE: &str = include_str!("../../config/mailweir.toml");

    #[test]
    fn the_example_changes_nothing_as_it_stands() {
        assert_eq!(Config::parse(EXAMPLE, Path::new("/x")).unwrap(), Config::default());
    }

    #[test]
    fn every_setting_in_the_example_is_valid() {
        let uncommented: String = EXAMPLE
            .lines()
            .map(|line| {
                line.strip_prefix('#')
                    .filter(|rest| !rest.is_empty() && !rest.starts_with(' '))
                    .unwrap_or(line)
                    .to_owned()
                    + "\n"
            })
            .collect();
        let config = Config::parse(&uncommented, Path::new("/x")).unwrap();
        assert_eq!(model::Settings { cost: None, ..config.model }, Default::default());
        assert_eq!(config.store.lessons_per_class, store::Settings::default().lessons_per_class);
        assert_ne!(config.watch, mailbox::Settings::default());
    }
}
