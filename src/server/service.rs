//! What all connections share: the engine, and the passwords that give admin access to it.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use subtle::ConstantTimeEq;

use super::guesses::{Attempt, Guesses};
use crate::admin::Admin;
use crate::engine::Engine;

/// What all connections share.
pub struct Service {
    /// What those who have a password may do.
    pub admin: Admin,
    /// Any of these opens what is behind the password.
    passwords: RwLock<Vec<String>>,
    guesses: Mutex<Guesses>,
}

impl Service {
    /// A service that no password opens yet.
    pub fn new(admin: Admin) -> Arc<Self> {
        Arc::new(Self { admin, passwords: RwLock::default(), guesses: Mutex::default() })
    }

    /// Sets the passwords, in place of the earlier ones.
    pub fn set_passwords(&self, passwords: Vec<String>) {
        *self.passwords.write() = passwords;
    }

    /// Checks a password that a client has given.
    pub fn attempt(&self, given: &[u8]) -> Attempt {
        self.guesses.lock().judge(given, self.accepts(given), std::time::Instant::now())
    }

    /// Whether this is a password. What a client gives goes through [`Service::attempt`].
    pub fn accepts(&self, given: &[u8]) -> bool {
        self.passwords.read().iter().any(|password| password.as_bytes().ct_eq(given).into())
    }

    /// The engine.
    pub fn engine(&self) -> &Arc<Engine> {
        &self.admin.engine
    }
}
