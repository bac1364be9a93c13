//! Keeps a listener open to new clients, however many connections stay silent.
//!
//! A full listener closes the connection that has been silent longest. Other clients' connections are closed
//! first. A connection of the mail server is never closed to make room for another client.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;

use super::connection::Connection;
use crate::engine::{Engine, Part};

/// A listener with this many connections is full.
pub(super) const MAX_CONNECTIONS: usize = 2000;
/// Other clients can open this many connections even to a listener that the mail server has filled.
const RESERVED_CONNECTIONS: usize = 50;
/// Once a listener's messages take this much disk, stalled uploads are dropped.
const MAX_SPOOLED_BYTES: u64 = 1 << 30;
/// The mail server's upload has stalled once it has been silent for this long.
const STALLED: Duration = Duration::from_secs(30);

/// How many connections each listener can have, given the limit on open files.
pub(super) fn capacity(listeners: usize) -> usize {
    // A connection may take three files: its socket, a spool file and a socket to the next hop. A fourth
    // for each is left for the rest of the daemon.
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    let each = files.unwrap_or(u64::MAX) / 4 / listeners.max(1) as u64;
    each.clamp(16, MAX_CONNECTIONS as u64) as usize
}

/// One listener's open connections.
pub(super) struct Admission {
    listener: &'static str,
    capacity: usize,
    engine: Arc<Engine>,
    /// By number, in order of arrival.
    open: Mutex<BTreeMap<u64, Arc<Connection>>>,
}

/// A connection's slot in its listener. Dropping it frees the slot.
pub(super) struct Slot(Arc<Admission>, u64);

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.open.lock().remove(&self.1);
    }
}

impl Admission {
    pub fn new(listener: &'static str, capacity: usize, engine: Arc<Engine>) -> Arc<Self> {
        Arc::new(Self { listener, capacity, engine, open: Mutex::default() })
    }

    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    /// Gives a new connection a slot, or refuses it. Connections are numbered in order of arrival.
    pub async fn admit(self: &Arc<Self>, number: u64, new: &Arc<Connection>) -> Option<Slot> {
        while self.count() >= self.capacity {
            self.identify_all().await;
            let is_mail_server = new.identify().await.is_trusted();
            let others = self.open.lock().values().filter(|one| !one.is_mail_server()).count();
            // A small listener reserves no more than an eighth of its slots.
            if !is_mail_server && others < RESERVED_CONNECTIONS.min(self.capacity / 8) {
                break;
            }
            match self.longest_silent(number, is_mail_server) {
                Some(silent) => {
                    self.shed(silent);
                    break;
                }
                // All are the mail server's and are being served, so one will soon be free.
                None if is_mail_server => tokio::time::sleep(Duration::from_millis(20)).await,
                None => return None,
            }
        }
        self.open.lock().insert(number, Arc::clone(new));
        if self.count() >= self.capacity {
            self.report();
        }
        Some(Slot(Arc::clone(self), number))
    }

    async fn identify_all(&self) {
        let open: Vec<_> =
            self.open.lock().values().filter(|one| !one.is_identified()).cloned().collect();
        for connection in open {
            connection.identify().await;
        }
    }

    /// The connection that has to make room for the one with this number.
    fn longest_silent(&self, newest: u64, is_for_mail_server: bool) -> Option<u64> {
        let open = self.open.lock();
        let candidates = open.iter().filter(|(_, one)| match one.is_mail_server() {
            true => is_for_mail_server && one.silent_since().is_some(),
            false => is_for_mail_server || one.silent_since().is_some(),
        });
        let rank = |&(&number, one): &(&u64, &Arc<Connection>)| {
            // A milter connection is silent while its sender is slow. One that never sent anything is closed first,
            // unless it is among the newest eighth, which may not have had time to.
            let is_unused = !one.has_spoken() && newest - number > self.capacity as u64 / 8;
            (one.is_mail_server(), !is_unused, one.silent_since().unwrap_or(u64::MAX))
        };
        candidates.min_by_key(rank).map(|(&number, _)| number)
    }

    fn shed(&self, number: u64) {
        if let Some(connection) = self.open.lock().remove(&number) {
            connection.shed.cancel();
            self.engine.node.metrics.shed_connections.with_label_values(&[self.listener]).inc();
        }
    }

    /// Drops uploads while they take too much disk, starting with the one that has been silent longest.
    /// An upload from the mail server is dropped only if it has stalled.
    pub async fn trim_spool(&self) {
        let size = |connection: &Arc<Connection>| connection.spooled.load(Ordering::Relaxed);
        if self.open.lock().values().map(size).sum::<u64>() <= MAX_SPOOLED_BYTES {
            return;
        }
        self.identify_all().await;
        let mut uploads: Vec<_> = self.open.lock().clone().into_iter().collect();
        let mut total: u64 = uploads.iter().map(|(_, one)| size(one)).sum();
        uploads.retain(|(_, one)| {
            let patience = if one.is_mail_server() { STALLED } else { Duration::ZERO };
            size(one) > 0 && one.has_been_silent_for(patience)
        });
        uploads.sort_by_cached_key(|(_, one)| (one.is_mail_server(), one.silent_since()));
        for (number, connection) in uploads {
            if total > MAX_SPOOLED_BYTES {
                total = total.saturating_sub(size(&connection));
                self.shed(number);
            }
        }
    }

    /// Tells the metrics and `/healthz` how full the listener is.
    pub fn report(&self) {
        let (count, name, metrics) = (self.count(), self.listener, &self.engine.node.metrics);
        metrics.connections.with_label_values(&[name]).set(count as i64);
        metrics.shed_connections.with_label_values(&[name]);
        let saturated = metrics.saturated.with_label_values(&[name]);
        // It stays saturated until a tenth is free, so that the state does not flap with each connection.
        let limit = if saturated.get() == 1 { self.capacity * 9 / 10 } else { self.capacity };
        if i64::from(count >= limit) != saturated.get() {
            let cause = anyhow::anyhow!(
                "the {name} listener has its {} connections, so the longest silent ones are closed; \
                 `ss -p` shows whose they are",
                self.capacity
            );
            self.engine
                .node
                .problems
                .note(Part::Listener(name), (count >= limit).then_some(&cause));
            saturated.set((count >= limit).into());
        }
    }
}
