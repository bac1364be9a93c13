//! What all of the console's handlers share.

use std::sync::Arc;

use super::sessions::Sessions;
use crate::admin::Admin;
use crate::engine::Engine;
use crate::server::Service;

pub(super) struct Console {
    pub service: Arc<Service>,
    pub sessions: Sessions,
    /// The host names under which it may be reached, beside `localhost` and IP addresses.
    pub hosts: Vec<String>,
}

pub(super) type Shared = axum::extract::State<Arc<Console>>;

impl Console {
    pub fn admin(&self) -> &Admin {
        &self.service.admin
    }

    pub fn engine(&self) -> &Arc<Engine> {
        self.service.engine()
    }
}
