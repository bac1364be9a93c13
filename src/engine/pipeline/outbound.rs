//! Counts the spam that each login sends, so that a stolen account is named and can be stopped.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::anyhow;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::engine::directory::addresses::Directory;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::metrics::Metrics;
use crate::engine::node::problems::{Part, Problems};
use crate::engine::node::shared::Node;
use crate::engine::settings::current::CurrentSettings;
use crate::lessons::{DAY, Time};
use crate::model::Class;

/// Further logins are still checked, but `status` does not list them.
const MAX_LOGINS: usize = 100_000;
/// `status` lists this many, those with the most spam first.
const LISTED: usize = 20;

/// What one login has sent through this node, since it was last silent for a day.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sent {
    pub login: String,
    pub messages: u64,
    pub spam: u64,
    /// When it last sent any.
    pub last: Time,
}

pub struct Outbound {
    settings: CurrentSettings,
    key: HashKey,
    metrics: Arc<Metrics>,
    problems: Arc<Problems>,
    directory: Arc<Directory>,
    sent: Mutex<HashMap<String, Sent>>,
}

impl Outbound {
    pub fn new(node: &Node, directory: &Arc<Directory>) -> Arc<Self> {
        Arc::new(Self {
            settings: node.settings.clone(),
            key: node.key.clone(),
            metrics: Arc::clone(&node.metrics),
            problems: Arc::clone(&node.problems),
            directory: Arc::clone(directory),
            sent: Mutex::default(),
        })
    }

    fn group(&self, login: &str) -> u64 {
        self.key.get().hash(u64::MAX, login.as_bytes())
    }

    /// Whether a login has sent too much spam in the last hour, through all nodes.
    fn is_over_limit(&self, login: &str, now: Time) -> bool {
        let limit = self.settings.get().outbound.spam_per_hour;
        self.directory.traffic.recent.count(self.group(login), now) >= limit
    }

    /// Counts a message, and says whether its login is now over the limit.
    pub fn count(&self, login: &str, class: Class, now: Time) -> bool {
        let login = login.trim().to_lowercase();
        self.metrics.outbound.with_label_values(&[class.name()]).inc();
        if class == Class::Spam {
            self.directory.traffic.recent.join(self.group(&login), fastrand::u64(..), now);
        }
        let is_over_limit = self.is_over_limit(&login, now);
        if is_over_limit {
            let limit = self.settings.get().outbound.spam_per_hour;
            let cause = anyhow!(
                "the login {login} has sent {limit} or more spams within an hour, and may be stolen; change its password"
            );
            self.problems.note(Part::Outbound(login.clone()), Some(&cause));
        }
        let mut all = self.sent.lock();
        if is_over_limit || all.len() < MAX_LOGINS || all.contains_key(&login) {
            let sent =
                all.entry(login.clone()).or_insert_with(|| Sent { login, ..Sent::default() });
            (sent.messages, sent.spam, sent.last) =
                (sent.messages + 1, sent.spam + class as u64, now);
        }
        is_over_limit
    }

    /// Ends the problems of logins that are under the limit again, and forgets those that are silent.
    pub fn review(&self, now: Time) {
        for problem in self.problems.list() {
            if matches!(&problem.part, Part::Outbound(login) if !self.is_over_limit(login, now)) {
                self.problems.mend(&problem.part);
            }
        }
        self.sent.lock().retain(|_, sent| now - sent.last < DAY);
    }

    /// The logins that have sent the most spam, and then the most mail.
    pub fn busiest(&self) -> Vec<Sent> {
        let mut all: Vec<_> = self.sent.lock().values().cloned().collect();
        all.sort_by(|a, b| (b.spam, b.messages, &a.login).cmp(&(a.spam, a.messages, &b.login)));
        all.truncate(LISTED);
        all
    }
}
