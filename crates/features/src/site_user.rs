//! Decides whether one of the site's own users sent a message.
//!
//! `From` alone is never enough, since anyone can write it. The site's own hosts must have seen where
//! the message came from, and whatever they cannot show is taken for a stranger's.

use mailweir_message::{Message, addresses, domain_of};

use crate::arrival::{Arrival, Envelope, Login};
use crate::authentication::Authenticated;
use crate::origin::Settings;
use crate::received::Hop;

impl Settings {
    /// Whether `From` names the site, and the message began inside it, was handed in after a login, or
    /// was authenticated for one of the domains that the admin has named.
    pub(crate) fn is_from_user(&self, message: &Message, arrival: &Arrival) -> bool {
        let mut authors = message.headers.all("from").flat_map(addresses);
        let (Some(author), None) = (authors.next(), authors.next()) else { return false };
        let author = author.address.to_lowercase();
        let is_home = |address: &str| domain_of(&address.to_lowercase()) == domain_of(&author);
        // A file that is taught by itself may have nothing but `To` to say what the site is called.
        let mut recipients = message.headers.all("to").flat_map(addresses);
        let names_site = arrival.claims_own_domain
            || (self.domains.is_empty() && recipients.any(|to| is_home(to.address)));
        // A recipient's domain will not do here: all customers of a large provider share it.
        let is_named = |domain: &String| author.rsplit('@').next() == Some(domain);
        names_site
            && (arrival.has_logged_in
                || (arrival.address.is_none()
                    && arrival.authentication.outcome != Authenticated::Failed)
                || (arrival.is_authenticated() && self.domains.iter().any(is_named)))
    }

    pub(crate) fn has_logged_in(
        &self,
        message: &Message,
        own_hops: usize,
        envelope: &Envelope,
    ) -> bool {
        let is_receiving = envelope.address.is_some_and(|at| !self.is_own(at.to_canonical()));
        match envelope.login {
            Login::Confirmed => true,
            // The server may not have written its header yet, and a sender can write one like it.
            Login::Unknown if is_receiving => false,
            Login::Unknown | Login::InReceived => {
                let Some(above) = own_hops.checked_sub(1) else { return false };
                let mut hops = message.headers.all("received").skip(above);
                let is_outside =
                    |hop: &str| Hop::parse(hop).address.is_some_and(|at| !self.is_own(at));
                // A gateway may log in too, but what it passes on has come from somewhere else.
                hops.next().is_some_and(records_login) && !hops.any(is_outside)
            }
        }
    }
}

/// Whether a `Received` header names a protocol that ends in `A`, for "authenticated" (RFC 3848, 6531).
///
/// A client's own words appear as the first name, in comments and after `for`, so only the `with` that
/// directly follows our host's name counts.
fn records_login(header: &str) -> bool {
    let mut depth = 0usize;
    let outside_comments = |c: char| {
        let is_comment = depth > 0 || c == '(';
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if is_comment || c == ';' { ' ' } else { c.to_ascii_lowercase() }
    };
    let clauses: String = header.chars().map(outside_comments).collect();
    let words: Vec<_> = clauses.split_ascii_whitespace().take(6).collect();
    matches!(
        words[..],
        ["from", _, "by", _, "with", "esmtpa" | "esmtpsa" | "utf8smtpa" | "utf8smtpsa"]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_hosts_own_words_record_a_login() {
        for header in [
            "from [10.0.0.2] (a.test [192.0.2.7]) (using TLSv1.3 with cipher X (256/256 bits)) \
             (Authenticated sender: ben) by mx.test (Postfix) with ESMTPSA id 1",
            "from [192.0.2.7] (helo=laptop) by mx.test with esmtpa (Exim 4.96) id 1",
        ] {
            assert!(records_login(header), "{header}");
        }
        for header in [
            "from a.test (a.test [192.0.2.7]) by mx.test (Postfix) with ESMTPS id 1",
            "from a.test ([192.0.2.7]) (Client CN \"by x with ESMTPSA\") by mx.test with ESMTPS",
            "from a.test ([192.0.2.7]) by mx.test with ESMTP for <\"a by x with ESMTPSA \"@b.test>",
        ] {
            assert!(!records_login(header), "{header}");
        }
    }
}
