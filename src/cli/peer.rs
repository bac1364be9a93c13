//! Lets root's commands reach a PostgreSQL that knows the service by its Unix user.

use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use rustix::process::{Uid, geteuid};
use rustix::thread::{CapabilitySets, capabilities, set_capabilities, set_thread_res_uid};

use super::config::Config;

/// Switches this thread, and those that it starts, to the service's Unix user, so that PostgreSQL's peer
/// authentication accepts them. They keep root's access to files.
///
/// It does nothing unless we are root, the store is on a local socket, and its user owns the state folder.
pub(super) fn connect_as_service_user(config: &Config) -> Result<()> {
    let user =
        config.store.url.as_ref().and_then(|url| url.local_user()).filter(|_| geteuid().is_root());
    let Some(user) = user.and_then(uzers::get_user_by_name) else { return Ok(()) };
    if config.state().path().metadata().is_ok_and(|state| state.uid() == user.uid()) {
        let change = || {
            set_thread_res_uid(None, Uid::from_raw(user.uid()), None)?;
            let held = capabilities(None)?;
            set_capabilities(None, CapabilitySets { effective: held.permitted, ..held })
        };
        change().with_context(|| {
            format!("cannot reach the store as the user {}", user.name().display())
        })?;
    }
    Ok(())
}
