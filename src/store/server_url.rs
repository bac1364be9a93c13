//! The URL of a PostgreSQL database. What sqlx would take more loosely than psql does is tightened or refused.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use sqlx::any::AnyConnectOptions;

/// sqlx passes over any other in silence, and a misspelt `sslmode` would go without TLS.
const PARAMETERS: [&str; 12] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "options",
    "application_name",
];

/// Those that name a file.
const FILES: [&str; 3] = ["sslrootcert", "sslcert", "sslkey"];
const MODES: [&str; 5] = ["disable", "allow", "prefer", "require", "verify-full"];

/// A PostgreSQL database. It is shown without its password.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct ServerUrl {
    /// Without its parameters.
    base: AnyConnectOptions,
    parameters: Vec<(String, String)>,
}

impl TryFrom<String> for ServerUrl {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        const SHAPE: &str = "write it like postgres://mailweir@db.example.org/mailweir";
        let Ok(mut base) = text.trim().parse::<AnyConnectOptions>() else {
            bail!("the store's url is not a URL; {SHAPE}")
        };
        ensure!(
            matches!(base.database_url.scheme(), "postgres" | "postgresql"),
            "the store's url is not PostgreSQL's; {SHAPE}, or leave it out for SQLite"
        );
        let parameters: Vec<_> = base.database_url.query_pairs().into_owned().collect();
        if let Some((name, _)) = parameters.iter().find(|(name, _)| !PARAMETERS.contains(&&**name))
        {
            bail!(
                "the store's url has a parameter {name:?}; it may have {}",
                PARAMETERS.join(", ")
            );
        }
        base.database_url.set_query(None);
        let mut url = Self { base, parameters };
        let mode = url.get("sslmode").unwrap_or("prefer");
        // sqlx trusts the system's authorities beside `sslrootcert`, so without the host's name any public
        // certificate would do.
        ensure!(
            MODES.contains(&mode),
            "the store's url has sslmode={mode}; write verify-full, or one of {}",
            MODES[..4].join(", ")
        );
        if url.get("sslrootcert").is_some() && mode != "disable" {
            url.parameters.retain(|(name, value)| {
                name != "sslmode" && (name != "sslrootcert" || value != "system")
            });
            url.parameters.push(("sslmode".into(), "verify-full".into()));
        }
        Ok(url)
    }
}

impl ServerUrl {
    fn get(&self, name: &str) -> Option<&str> {
        self.parameters.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Whether a password is written in it.
    pub fn has_password(&self) -> bool {
        self.base.database_url.password().or(self.get("password")).is_some()
    }

    /// Its user, if it leads to a Unix socket.
    pub fn local_user(&self) -> Option<&str> {
        let url = &self.base.database_url;
        let host = self.get("host").or(url.host_str()).unwrap_or("/");
        (host.starts_with('/') || host.starts_with("%2"))
            .then(|| self.get("user").unwrap_or(url.username()))
    }

    /// Makes the paths of its certificates and its key whole.
    pub fn resolve_files(&mut self, resolve: impl Fn(&Path) -> PathBuf) {
        for (_, path) in self.parameters.iter_mut().filter(|(name, _)| FILES.contains(&&**name)) {
            *path = resolve(Path::new(path)).to_string_lossy().into_owned();
        }
    }

    /// How to connect. sqlx would not say which file it cannot read.
    pub(super) fn options(&self) -> Result<AnyConnectOptions> {
        for (name, path) in self.parameters.iter().filter(|(name, _)| FILES.contains(&&**name)) {
            std::fs::File::open(path).with_context(|| format!("cannot read its {name} {path}"))?;
        }
        let mut options = self.base.clone();
        options.database_url.query_pairs_mut().extend_pairs(&self.parameters);
        Ok(options)
    }
}

impl PartialEq for ServerUrl {
    fn eq(&self, other: &Self) -> bool {
        (&self.base.database_url, &self.parameters) == (&other.base.database_url, &other.parameters)
    }
}

impl fmt::Debug for ServerUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut url = self.base.database_url.clone();
        let _ = url.set_password(None);
        write!(out, "{url}")?;
        let shown = self.parameters.iter().filter(|(name, _)| name != "password");
        shown.enumerate().try_for_each(|(number, (name, value))| {
            write!(out, "{}{name}={value}", if number == 0 { '?' } else { '&' })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_its_password() {
        for (whole, shown) in [
            ("postgres://ana:s3cret@db/mail", "postgres://ana@db/mail"),
            ("postgres://db/mail?password=s3cret&port=1", "postgres://db/mail?port=1"),
            (" POSTGRESQL:///mail?password=s3cret", "postgresql:///mail"),
        ] {
            let url = ServerUrl::try_from(whole.to_owned()).unwrap();
            assert_eq!((format!("{url:?}").as_str(), url.has_password()), (shown, true));
        }
    }

    #[test]
    fn a_url_that_would_be_misread_is_refused() {
        for (url, cause) in [
            ("host=db user=ana", "not a URL"),
            ("postgres://db/mail?sslmode=verify-ca", "write verify-full"),
            ("mysql://db/mail", "not PostgreSQL's"),
            ("postgres://db/mail?sslmod=require", "\"sslmod\""),
        ] {
            assert!(ServerUrl::try_from(url.to_owned()).unwrap_err().to_string().contains(cause));
        }
    }
}
