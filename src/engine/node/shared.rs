//! The basic things that the parts of the engine are built from.

use std::sync::Arc;

use anyhow::Result;

use super::clock::Clock;
use super::events::Events;
use super::hash_key::HashKey;
use super::metrics::Metrics;
use super::problems::Problems;
use super::state::StateDir;
use crate::engine::settings::current::{CurrentSettings, Settings};
use crate::features::Key;
use crate::store::Store;

/// What a node has before any part is built. Each part's constructor takes from this what the part needs. No part keeps all of it.
pub struct Node {
    pub store: Store,
    pub state: StateDir,
    pub metrics: Arc<Metrics>,
    pub problems: Arc<Problems>,
    pub settings: CurrentSettings,
    pub key: HashKey,
    pub events: Events,
    pub clock: Arc<Clock>,
}

impl Node {
    /// The node that runs on a state folder. The store is not connected yet.
    pub fn new(state: StateDir, settings: Settings, key: Key) -> Result<Self> {
        Ok(Self {
            store: Store::new(state.database(&settings.store))?,
            metrics: Arc::new(Metrics::new()?),
            problems: Arc::default(),
            settings: CurrentSettings::new(settings),
            key: HashKey::new(key),
            events: Events::default(),
            clock: Arc::new(Clock::new(state.clone())),
            state,
        })
    }
}
