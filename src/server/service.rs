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
    /// Any of these is accepted as the password.
    passwords: RwLock<Vec<String>>,
    guesses: Mutex<Guesses>,
}

impl Service {
    /// A service that accepts no password until [`Service::set_passwords`] is called.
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

    /// Whether this is a valid password. For a client's input use [`Service::attempt`], which limits guessing.
    pub fn accepts(&self, given: &[u8]) -> bool {
        self.passwords.read().iter().any(|password| password.as_bytes().ct_eq(given).into())
    }

    /// The engine.
    pub fn engine(&self) -> &Arc<Engine> {
        &self.admin.engine
    }
}
