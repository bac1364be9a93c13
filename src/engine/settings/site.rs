//! The `[site]` section of the configuration.

use anyhow::Result;
use serde::Deserialize;

/// What the admin says of the site.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    /// The site's own domains.
    pub domains: Vec<Domain>,
}

/// A domain, in lower case.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Domain(pub String);

impl TryFrom<String> for Domain {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim().trim_end_matches('.').to_lowercase();
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        match name.split('.').all(is_label) {
            true => Ok(Self(name)),
            false => Err(format!("{text:?} is not a domain like example.org")),
        }
    }
}
