//! The copy of the live model in the state folder, with which a node can score while its store is away.

use anyhow::{Context, Result};
use std::io::Read;

use crate::engine::node::state::StateDir;
use crate::model;
use crate::model::OnlineModel;
use crate::store::{Counter, Counters};

/// Names one of the store's models. The model's file ends in these three numbers, so a node can tell
/// whether its file is still the live model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModelId {
    /// Its number among the stored models.
    pub version: i64,
    /// A model that was rolled back to skips the lessons up to this revision. Otherwise this is 0.
    pub taught_from: i64,
    /// Changes with each erasure and each restore.
    pub era: i64,
}

impl ModelId {
    /// The model that the store calls live.
    pub fn live(counters: &Counters) -> Self {
        Self {
            version: counters[Counter::Live],
            taught_from: counters[Counter::LiveFrom],
            era: counters[Counter::Erasures],
        }
    }

    /// The bytes at the end of the file.
    pub fn to_bytes(self) -> [u8; 24] {
        bytemuck::cast([self.version, self.taught_from, self.era])
    }

    fn from_bytes(bytes: [u8; 24]) -> Self {
        let [version, taught_from, era] = bytemuck::cast::<_, [i64; 3]>(bytes);
        Self { version, taught_from, era }
    }
}

/// The model in the state folder, if there is one.
pub fn local_model(
    state: &StateDir,
    settings: &model::Settings,
) -> Result<Option<(OnlineModel, ModelId)>> {
    let Some(mut file) = state.model_file()? else { return Ok(None) };
    let mut read = || {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let learner = OnlineModel::from_bytes(&bytes, settings.clone())?;
        anyhow::Ok(Some((
            learner,
            ModelId::from_bytes(*bytes.last_chunk().context("it is too short")?),
        )))
    };
    read().with_context(|| format!("cannot use the model file in {}", state.path().display()))
}
