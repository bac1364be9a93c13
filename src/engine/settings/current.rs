//! The settings of the engine, which a reload replaces while the daemon runs.

use std::sync::Arc;

use parking_lot::RwLock;

use super::outbound::OutboundSettings;
use super::site::Site;
use crate::engine::rules::section::Rules;
use crate::{dns, features, model, store};

/// The settings of the parts that the engine drives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Whose word is taken about a message's origin.
    pub trust: features::Settings,
    /// What is looked up.
    pub dns: dns::Settings,
    /// What is done with the mail of users who have logged in.
    pub outbound: OutboundSettings,
    /// How the filter is trained.
    pub model: model::Settings,
    /// How much is kept.
    pub store: store::Settings,
    /// The admin's own rules.
    pub rules: Rules,
    /// The site's own domains.
    pub site: Site,
    /// Decide and log, but change no mail and tell the mail server nothing.
    pub dry_run: bool,
}

impl Settings {
    /// Whether any sender can be authenticated.
    pub fn can_authenticate(&self) -> bool {
        self.dns.resolver.is_some() || !self.trust.authentication_hosts.is_empty()
    }

    /// Reads the list files that have changed, and says what is wrong with any.
    pub fn refresh_lists(&self) -> Vec<anyhow::Error> {
        self.rules.refresh_files(self.can_authenticate())
    }
}

/// The settings that are in force. All clones see the same ones.
#[derive(Clone)]
pub struct CurrentSettings(Arc<RwLock<Arc<Settings>>>);

impl CurrentSettings {
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(settings))))
    }

    /// The settings as they are now. A later reload does not change what this returns.
    pub fn get(&self) -> Arc<Settings> {
        Arc::clone(&self.0.read())
    }

    pub fn replace(&self, settings: Settings) {
        *self.0.write() = Arc::new(settings);
    }
}
