//! Tokens and signs from what the site itself has verified or knows. A sender cannot choose these.
//!
//! What was not checked gives neither, so turning a check on does not make all new mail look unusual.

use super::signs::{Sign, Signs};
use super::verification::{DmarcPolicy, ListMeaning, Listed, Outcome};
use crate::arrival::Arrival;
use crate::authentication::Authenticated;
use crate::collector::{Collector, Namer};
use crate::field::Field;

pub(crate) fn collect(arrival: &Arrival, out: &mut Collector<'_, impl Namer>) {
    for result in &arrival.authentication.results {
        out.token(Field::Evidence, "authentication", result);
    }
    let outcome = match arrival.authentication.outcome {
        Authenticated::Passed => Some("passed"),
        Authenticated::Failed => Some("failed"),
        Authenticated::Unknown => None,
    };
    if let Some(outcome) = outcome {
        out.token(Field::Evidence, "authentication of the sender", outcome);
    }
    if arrival.from_correspondent {
        let statement = "the mailbox has written to this sender; authentication";
        out.token(Field::Evidence, statement, outcome.unwrap_or("unknown"));
    }
    for listing in arrival.verification.iter().flat_map(|found| &found.listings) {
        out.token(Field::Evidence, "listed in", &listing.list);
    }
    // These are facts, since the search for marks must see them: that filter may have filled Junk.
    for finding in arrival.earlier_verdict.iter().flat_map(|verdict| &verdict.findings) {
        out.fact("the earlier filter found", finding);
    }
}

/// The signs that do not depend on the site's lessons.
pub(crate) fn signs(arrival: &Arrival) -> Signs {
    let (mut signs, outcome) = (Signs::default(), arrival.authentication.outcome);
    let (has_passed, has_failed) =
        (outcome == Authenticated::Passed, outcome == Authenticated::Failed);
    signs.add_if(has_passed, Sign::Authenticated);
    signs.add_if(has_failed && !arrival.has_logged_in, Sign::FailedAuthentication);
    signs.add_if(has_passed && arrival.from_correspondent, Sign::Correspondent);
    if let Some(found) = &arrival.verification {
        signs.add_if(!has_passed && !has_failed && found.is_complete(), Sign::Unauthenticated);
        let is_strict = found.policy != DmarcPolicy::None;
        signs.add_if(found.fails_dmarc() && is_strict, Sign::FailedStrictDmarc);
        let is_nameless = found.reverse_dns.as_ref().is_some_and(|it| it.outcome == Outcome::Fail);
        signs.add_if(is_nameless, Sign::NoReverseDns);
        for listing in &found.listings {
            signs.add(match (listing.meaning, listing.listed) {
                (ListMeaning::Spam, Listed::Links) => Sign::ListedLink,
                (ListMeaning::Spam, _) => Sign::ListedSource,
                (ListMeaning::Suspect, _) => Sign::Suspect,
                (ListMeaning::Allowed, _) => Sign::AllowListed,
            });
        }
    }
    if let Some(sign) = arrival.earlier_verdict.as_ref().and_then(|verdict| verdict.sign()) {
        signs.add(sign);
    }
    arrival.traffic.add_signs(&mut signs);
    signs
}
