//! A bounded memory of hashes that expire. All nodes share it through the store, and nobody waits for that.
//!
//! It holds single subjects, each with the time since which it has been seen, and groups of members that
//! have been seen within the last hour. When it is full, what would expire soonest goes.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

use crate::engine::node::clock::now;
use crate::engine::settings::outbound::MAX_SPAM_PER_HOUR;
use crate::lessons::Time;
use crate::store::{MailboxName, Seen, Store};

/// Of single subjects this many are kept, and as many members of groups.
const MAX_KEPT: usize = 250_000;
/// A group is counted up to this size.
const MAX_MEMBERS: usize = MAX_SPAM_PER_HOUR;
/// A member counts for this long.
const HOUR: Time = 3600;
/// While this many changes wait for the store, further ones are only kept in memory.
const MAX_UNSAVED: usize = 50_000;

#[derive(Clone, Copy)]
struct Span {
    since: Time,
    expires: Time,
}

#[derive(Default)]
struct Groups {
    /// Each member, and when it expires.
    members: HashMap<i64, Vec<(i64, Time)>>,
    total: usize,
}

#[derive(Default)]
pub struct Recent {
    singles: RwLock<HashMap<i64, Span>>,
    groups: Mutex<Groups>,
    /// By subject and member.
    unsaved: Mutex<HashMap<(i64, i64), Seen>>,
    /// Whether other nodes use the store. If none does, groups are not worth storing.
    is_shared: AtomicBool,
}

/// Drops the quarter of a map that expires soonest.
fn make_room<V>(map: &mut HashMap<i64, V>, expires: impl Fn(&V) -> Time) {
    let mut ends: Vec<_> = map.iter().map(|(&subject, value)| (expires(value), subject)).collect();
    let quarter = ends.len() / 4;
    let last = *ends.select_nth_unstable(quarter).1;
    map.retain(|&subject, value| (expires(value), subject) > last);
}

impl Groups {
    /// Adds a member. Returns whether that is news worth storing.
    fn join(&mut self, group: i64, member: i64, expires: Time) -> bool {
        if self.total >= MAX_KEPT {
            make_room(&mut self.members, |members| {
                members.iter().map(|it| it.1).max().unwrap_or(0)
            });
            self.total = self.members.values().map(Vec::len).sum();
        }
        let members = self.members.entry(group).or_insert_with(|| Vec::with_capacity(1));
        let is_full = members.len() >= MAX_MEMBERS;
        let slot = members.iter().position(|&(known, _)| known == member);
        match slot
            .or_else(|| (0..members.len()).min_by_key(|&at| members[at].1).filter(|_| is_full))
        {
            Some(at) if expires <= members[at].1 + HOUR / 60 => return false,
            Some(at) => members[at] = (member, expires),
            None => {
                members.push((member, expires));
                self.total += 1;
            }
        }
        true
    }
}

impl Recent {
    /// Since when a subject has been seen, as far as that was known at a time.
    pub fn since(&self, subject: u64, at: Time) -> Option<Time> {
        let span = *self.singles.read().get(&(subject as i64))?;
        (span.since..=span.expires).contains(&at).then_some(span.since)
    }

    /// Notes that a subject was seen at a time. `lifetime` is told for how long it has been known.
    pub fn note(
        &self,
        subject: u64,
        mailbox: Option<&str>,
        at: Time,
        lifetime: impl Fn(Time) -> Time,
    ) {
        let subject = subject as i64;
        let known = self.singles.read().get(&subject).copied().filter(|known| at <= known.expires);
        let since = known.map_or(at, |known| known.since.min(at));
        let lifetime = lifetime(at - since);
        // A subject that is seen all the time is written seldom.
        if known.is_some_and(|known| {
            known.since == since && at + lifetime - lifetime / 8 <= known.expires
        }) {
            return;
        }
        let expires = known.map_or(0, |known| known.expires).max(at + lifetime);
        let seen = Seen {
            subject,
            member: 0,
            mailbox: mailbox.and_then(MailboxName::new),
            since,
            expires,
        };
        self.take_in(&seen);
        self.queue(seen);
    }

    /// Notes that a member was seen in a group at a time.
    pub fn join(&self, group: u64, member: u64, at: Time) {
        let (subject, member, expires) = (group as i64, member as i64 | 1, at + HOUR);
        if self.groups.lock().join(subject, member, expires)
            && self.is_shared.load(Ordering::Relaxed)
        {
            self.queue(Seen { subject, member, mailbox: None, since: at, expires });
        }
    }

    /// How many members were seen in a group in the hour up to a time. Nodes' clocks may differ by a minute.
    pub fn count(&self, group: u64, at: Time) -> usize {
        let groups = self.groups.lock();
        let members = groups.members.get(&(group as i64)).into_iter().flatten();
        members.filter(|(_, expires)| (at..=at + HOUR + HOUR / 60).contains(expires)).count()
    }

    fn take_in(&self, &Seen { subject, member, since, expires, .. }: &Seen) {
        if member != 0 {
            self.groups.lock().join(subject, member, expires);
            return;
        }
        let mut singles = self.singles.write();
        if singles.len() >= MAX_KEPT {
            make_room(&mut singles, |span| span.expires);
        }
        let span = singles.entry(subject).or_insert(Span { since, expires });
        let since = if span.expires < since { since } else { span.since.min(since) };
        *span = Span { since, expires: span.expires.max(expires) };
    }

    fn queue(&self, seen: Seen) {
        let mut unsaved = self.unsaved.lock();
        if unsaved.len() < MAX_UNSAVED {
            unsaved.insert((seen.subject, seen.member), seen);
        }
    }

    pub fn clear(&self) {
        self.unsaved.lock().clear();
        self.singles.write().clear();
    }

    /// Adds what was stored after a revision, or with none starts anew from all that is stored.
    pub async fn load(&self, store: &Store, after: Option<i64>) -> Result<()> {
        self.is_shared.store(store.is_shared(), Ordering::Relaxed);
        if after.is_none() || store.is_shared() {
            let stored = store.traffic(after.unwrap_or(0)).await?;
            if after.is_none() {
                self.singles.write().clear();
                self.unsaved.lock().values().for_each(|seen| self.take_in(seen));
            }
            stored.iter().for_each(|seen| self.take_in(seen));
        }
        Ok(())
    }

    /// Stores what is new. If that fails, it waits for the next attempt.
    pub async fn save(&self, store: &Store) -> Result<()> {
        let (unsaved, now) = (std::mem::take(&mut *self.unsaved.lock()), now());
        let rows: Vec<_> = unsaved.into_values().filter(|seen| seen.expires > now).collect();
        if rows.is_empty() {
            return Ok(());
        }
        let saved = store.put_traffic(&rows).await;
        rows.into_iter().filter(|_| saved.is_err()).for_each(|seen| self.queue(seen));
        saved
    }

    /// Drops what has expired, here and in the store.
    pub async fn expire(&self, store: &Store, now: Time) -> Result<()> {
        self.singles.write().retain(|_, span| span.expires >= now);
        {
            let Groups { members, total } = &mut *self.groups.lock();
            members.retain(|_, members| members.iter().any(|&(_, expires)| expires >= now));
            *total = members.values().map(Vec::len).sum();
        }
        store.prune_traffic(now, 2 * MAX_KEPT).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_is_known_from_its_first_sight_until_it_is_long_unseen() {
        let recent = Recent::default();
        for at in [500, 100, 550] {
            recent.note(1, None, at, |_| 100);
        }
        assert_eq!(
            [99, 100, 650, 651].map(|at| recent.since(1, at)),
            [None, Some(100), Some(100), None]
        );
        recent.note(1, None, 1000, |_| 100);
        assert_eq!(recent.since(1, 1000), Some(1000));
    }

    #[test]
    fn a_group_counts_each_member_once_and_for_an_hour() {
        let recent = Recent::default();
        for (member, at) in [(2, 0), (4, 100), (2, 200), (6, 3000)] {
            recent.join(1, member, at);
        }
        assert_eq!([3000, 3750, 3900, 7000].map(|at| recent.count(1, at)), [3, 2, 1, 0]);
    }

    #[test]
    fn a_flood_stays_within_the_bound_and_spares_what_is_long_known() {
        let recent = Recent::default();
        recent.note(0, None, 0, |_| 1000);
        for subject in 1..=MAX_KEPT as u64 + 10 {
            recent.note(subject, None, 1, |_| 10);
            recent.join(subject, 1, 1);
        }
        assert!(recent.singles.read().len().max(recent.groups.lock().total) <= MAX_KEPT);
        assert_eq!(recent.since(0, 5), Some(0));
    }
}
