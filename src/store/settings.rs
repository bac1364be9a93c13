//! The `[store]` section of the configuration.

use std::path::PathBuf;

use serde::Deserialize;

use super::ServerUrl;

/// Where the store is, and how much it keeps.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A PostgreSQL database, in place of SQLite in the state folder.
    pub url: Option<ServerUrl>,
    /// A file that holds that database's password.
    pub password_file: Option<PathBuf>,
    /// Past this many lessons of a class, the oldest go: weak ones first, corrections last.
    pub lessons_per_class: std::num::NonZeroU32,
    /// Verdicts are kept with their messages, for the console and search, for this many days.
    pub verdict_days: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            url: None,
            password_file: None,
            lessons_per_class: const { std::num::NonZeroU32::new(100_000).unwrap() },
            verdict_days: 14,
        }
    }
}
