//! Looks up the records that mail-auth cannot or should not look up itself, and puts them in its types.

use std::time::{Duration, Instant};

use hickory_resolver::net::{DnsError, NetError};
use hickory_resolver::proto::op::ResponseCode;
use hickory_resolver::proto::rr::{Name, RData, RecordType};
use mail_auth::dns::DnssecStatus;
use mail_auth::{Negative, RecordSet, TxtRecord};

use super::cache::Answer;
use super::resolver::Resolver;

/// That a name has no record is kept no longer, whatever its zone says.
const MAX_ABSENCE: Duration = Duration::from_secs(3600);
const ABSENT: Negative = Negative { code: ResponseCode::NXDomain };

/// What a TXT lookup gives for a name without any.
pub fn no_text() -> TxtRecord {
    TxtRecord::Error(ABSENT.into())
}

/// A name's records of one type. There may be none.
pub struct Records {
    data: Vec<RData>,
    pub expires: Instant,
}

impl Records {
    /// The TXT records, each with its strings joined.
    pub fn texts(&self) -> Vec<Vec<u8>> {
        let text = |data: &RData| match data {
            RData::TXT(text) => Some(text.txt_data.concat()),
            _ => None,
        };
        self.data.iter().filter_map(text).collect()
    }

    /// The records that `pick` takes.
    pub fn answer<T>(&self, pick: impl Fn(&RData) -> Option<T>) -> Answer<T> {
        let records = self.data.iter().filter_map(pick).collect();
        let found = RecordSet { records, dnssec_status: DnssecStatus::Indeterminate };
        if found.records.is_empty() { Err(ABSENT) } else { Ok(found) }
    }
}

/// Whether mail-auth refuses to look a name up. SPF's macros make such names, from a local part with `+` or `=`.
pub fn is_unusual(name: &str) -> bool {
    Name::from_str_relaxed(name).is_err()
}

/// A name with any bytes in its labels, unless one is empty or too long. A backslash only quotes.
fn any_name(name: &str) -> Option<Name> {
    Name::from_str_relaxed(name).ok().or_else(|| {
        let name = name.strip_suffix('.').unwrap_or(name).replace('\\', "");
        Name::from_labels(name.split('.').map(str::as_bytes)).ok()
    })
}

impl Resolver {
    /// `None` if the lookup fails. A name that DNS cannot hold has no records.
    pub async fn records(&self, name: &str, kind: RecordType) -> Option<Records> {
        let absent = |ttl: u32| Records {
            data: Vec::new(),
            expires: Instant::now() + Duration::from_secs(ttl.into()).min(MAX_ABSENCE),
        };
        let Some(name) = any_name(name) else { return Some(absent(0)) };
        match Box::pin(self.ask(|client| client.resolver().lookup(name.clone(), kind))).await {
            Ok(found) => Some(Records {
                data: found.answers().iter().map(|record| record.data.clone()).collect(),
                expires: found.valid_until(),
            }),
            Err(NetError::Dns(DnsError::NoRecordsFound(none))) => {
                Some(absent(none.negative_ttl.unwrap_or(0)))
            }
            Err(_) => None,
        }
    }
}
