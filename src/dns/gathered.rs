//! The answers that one check has gathered. They stay until it ends, whatever their TTL.
//!
//! mail-auth reads them as its cache. It is told that any other TXT lookup has failed, so that the check
//! chooses which of those are made, and how they are parsed.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Instant;

use mail_auth::{DnsCache, DnsError, Error, Mx, ResolverCache, TxtRecord};
use parking_lot::Mutex;

use super::cache::{Answer, Answers, Cache};

/// What mail-auth takes for a TXT lookup that has failed.
pub fn failed_lookup() -> TxtRecord {
    TxtRecord::Error(Error::Dns(DnsError::Resolver(String::new())))
}

/// The text of a name. mail-auth lets a cache do nothing with a name but hash and compare it.
fn spelling(name: &(impl Hash + ?Sized)) -> String {
    struct Letters(Vec<u8>);

    impl Hasher for Letters {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            0
        }
    }

    let mut letters = Letters(Vec::new());
    name.hash(&mut letters);
    // The mark that ends a string is no UTF-8.
    letters.0.utf8_chunks().map(|chunk| chunk.valid()).collect()
}

/// The answers for one type of record.
pub struct OfType<'a, V> {
    shared: &'a Answers<Box<str>, V>,
    own: Mutex<Vec<(Box<str>, V)>>,
    /// What stands for an answer that is not here. With `None`, mail-auth asks the resolver.
    stand_in: fn() -> Option<V>,
    last_missed: Mutex<Option<String>>,
}

impl<'a, V> OfType<'a, V> {
    fn new(shared: &'a Answers<Box<str>, V>, stand_in: fn() -> Option<V>) -> Self {
        Self { shared, own: Mutex::default(), stand_in, last_missed: Mutex::default() }
    }

    /// Keeps an answer for this check alone.
    pub fn keep(&self, name: Box<str>, answer: V) {
        self.own.lock().push((name, answer));
    }

    /// The last name for which there was no answer, if there was one since the last call.
    pub fn take_missed(&self) -> Option<String> {
        self.last_missed.lock().take()
    }
}

impl<V: Clone> ResolverCache<Box<str>, V> for OfType<'_, V> {
    fn get<Q: Hash + Eq + ?Sized>(&self, name: &Q) -> Option<V>
    where
        Box<str>: Borrow<Q>,
    {
        let is_it = |(kept, _): &&(Box<str>, V)| Borrow::<Q>::borrow(kept) == name;
        let own = self.own.lock().iter().find(is_it).map(|(_, answer)| answer.clone());
        own.or_else(|| self.shared.get(name)).or_else(|| {
            *self.last_missed.lock() = Some(spelling(name));
            (self.stand_in)()
        })
    }

    fn remove<Q: Hash + Eq + ?Sized>(&self, name: &Q) -> Option<V>
    where
        Box<str>: Borrow<Q>,
    {
        self.shared.remove(name)
    }

    fn insert(&self, name: Box<str>, answer: V, expires: Instant) {
        self.keep(name.clone(), answer.clone());
        self.shared.insert(name, answer, expires);
    }
}

/// The answers for all types.
pub struct Gathered<'a> {
    pub txt: OfType<'a, TxtRecord>,
    pub mx: OfType<'a, Answer<Mx>>,
    pub ipv4: OfType<'a, Answer<Ipv4Addr>>,
    pub ipv6: OfType<'a, Answer<Ipv6Addr>>,
    cache: &'a Cache,
}

impl<'a> Gathered<'a> {
    /// `txt` is the part of the cache that holds this check's kind of TXT record.
    pub fn new(cache: &'a Cache, txt: &'a Answers<Box<str>, TxtRecord>) -> Self {
        Self {
            txt: OfType::new(txt, || Some(failed_lookup())),
            mx: OfType::new(&cache.mx, || None),
            ipv4: OfType::new(&cache.ipv4, || None),
            ipv6: OfType::new(&cache.ipv6, || None),
            cache,
        }
    }
}

impl<'a> DnsCache for Gathered<'a> {
    type Txt = OfType<'a, TxtRecord>;
    type Mx = OfType<'a, Answer<Mx>>;
    type Ipv4 = OfType<'a, Answer<Ipv4Addr>>;
    type Ipv6 = OfType<'a, Answer<Ipv6Addr>>;
    type Ptr = Answers<IpAddr, Answer<Box<str>>>;

    fn txt(&self) -> Option<&Self::Txt> {
        Some(&self.txt)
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
        self.cache.ptr()
    }
}
