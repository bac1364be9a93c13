//! Names the results of the lookups as Rspamd does, for the clients that act on its symbols.

use crate::features::{DmarcPolicy, Outcome, Verification};

/// The symbols for these results. One may come twice.
pub(super) fn symbols(found: &Verification) -> impl Iterator<Item = &'static str> {
    found.results().filter_map(|(method, checked)| {
        Some(match (method, checked.outcome) {
            ("spf", Outcome::Pass) => "R_SPF_ALLOW",
            ("spf", Outcome::Fail) => "R_SPF_FAIL",
            ("spf", Outcome::SoftFail) => "R_SPF_SOFTFAIL",
            ("spf", Outcome::Neutral) => "R_SPF_NEUTRAL",
            ("spf", Outcome::TempError) => "R_SPF_DNSFAIL",
            ("spf", Outcome::PermError) => "R_SPF_PERMFAIL",
            ("spf", Outcome::None) => "R_SPF_NA",
            ("dkim", Outcome::Pass) => "R_DKIM_ALLOW",
            ("dkim", Outcome::Fail) => "R_DKIM_REJECT",
            ("dkim", Outcome::TempError) => "R_DKIM_TEMPFAIL",
            ("dkim", Outcome::None) => "R_DKIM_NA",
            ("dkim", _) => "R_DKIM_PERMFAIL",
            ("dmarc", Outcome::Pass) => "DMARC_POLICY_ALLOW",
            ("dmarc", Outcome::Fail) => match found.policy {
                DmarcPolicy::Reject => "DMARC_POLICY_REJECT",
                DmarcPolicy::Quarantine => "DMARC_POLICY_QUARANTINE",
                DmarcPolicy::None => "DMARC_POLICY_SOFTFAIL",
            },
            ("dmarc", Outcome::TempError) => "DMARC_DNSFAIL",
            ("dmarc", Outcome::PermError) => "DMARC_BAD_POLICY",
            ("dmarc", _) => "DMARC_NA",
            ("arc", Outcome::Pass) => "ARC_ALLOW",
            ("arc", Outcome::Fail) => "ARC_REJECT",
            ("arc", Outcome::TempError) => "ARC_DNSFAIL",
            ("arc", Outcome::None) => "ARC_NA",
            ("arc", _) => "ARC_INVALID",
            ("iprev", Outcome::Fail) => "RDNS_NONE",
            ("iprev", Outcome::TempError) => "RDNS_DNSFAIL",
            _ => return None,
        })
    })
}

/// A symbol for each list that names the message, such as `LISTED_SPAMHAUS_ZEN`.
pub(super) fn listings(found: &Verification) -> impl Iterator<Item = String> {
    let symbol = |list: &str| format!("LISTED_{}", list.to_uppercase().replace(['-', '.'], "_"));
    found.listings.iter().map(move |listing| symbol(&listing.list))
}
