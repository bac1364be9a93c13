//! Keeps DNS answers for their TTL, already parsed, and within a fixed number.

use std::borrow::Borrow;
use std::hash::Hash;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::{Duration, Instant};

use mail_auth::{DnsCache, Mx, Negative, RecordSet, ResolverCache, TxtRecord};

/// Each type of record keeps this many answers. Those that are seldom used go first.
const MAX_ANSWERS: usize = 20_000;
/// No answer is kept longer, whatever its TTL.
const MAX_AGE: Duration = Duration::from_secs(6 * 3600);

pub type Answer<T> = Result<RecordSet<T>, Negative>;

/// The answers for one type of record.
pub struct Answers<K, V>(quick_cache::sync::Cache<K, (V, Instant)>);

impl<K: Hash + Eq, V: Clone> Default for Answers<K, V> {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::new(MAX_ANSWERS))
    }
}

impl<K: Hash + Eq, V: Clone> ResolverCache<K, V> for Answers<K, V> {
    fn get<Q: Hash + Eq + ?Sized>(&self, name: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (answer, expires) = self.0.get(name)?;
        (Instant::now() < expires).then_some(answer)
    }

    fn remove<Q: Hash + Eq + ?Sized>(&self, name: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.0.remove(name).map(|(_, (answer, _))| answer)
    }

    fn insert(&self, name: K, answer: V, expires: Instant) {
        self.0.insert(name, (answer, expires.min(Instant::now() + MAX_AGE)));
    }
}

/// The answers for all types.
#[derive(Default)]
pub struct Cache {
    // TXT records are kept apart by their use, since a sender can have any name parsed as SPF.
    pub keys: Answers<Box<str>, TxtRecord>,
    pub spf: Answers<Box<str>, TxtRecord>,
    pub dmarc: Answers<Box<str>, TxtRecord>,
    pub mx: Answers<Box<str>, Answer<Mx>>,
    pub ipv4: Answers<Box<str>, Answer<Ipv4Addr>>,
    pub ipv6: Answers<Box<str>, Answer<Ipv6Addr>>,
    ptr: Answers<IpAddr, Answer<Box<str>>>,
}

impl DnsCache for Cache {
    type Txt = Answers<Box<str>, TxtRecord>;
    type Mx = Answers<Box<str>, Answer<Mx>>;
    type Ipv4 = Answers<Box<str>, Answer<Ipv4Addr>>;
    type Ipv6 = Answers<Box<str>, Answer<Ipv6Addr>>;
    type Ptr = Answers<IpAddr, Answer<Box<str>>>;

    fn txt(&self) -> Option<&Self::Txt> {
        Some(&self.keys)
    }

    fn mx(&self) -> Option<&Self::Mx> {
        Some(&self.mx)
    }

    fn ipv4(&self) -> Option<&Self::Ipv4> {
        Some(&self.ipv4)
    }

    fn ipv6(&self) -> Option<&Self::Ipv6> {
        Some(&self.ipv6)
    }

    fn ptr(&self) -> Option<&Self::Ptr> {
        Some(&self.ptr)
    }
}
