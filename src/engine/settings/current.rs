//! The settings of the engine, which a reload replaces while the daemon runs.

use std::sync::Arc;

use parking_lot::RwLock;

use super::rules::Rules;
use super::site::Site;

use crate::{features, model, store};

/// The settings of the parts that the engine drives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Whose word is taken about a message's origin.
    pub trust: features::Settings,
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
