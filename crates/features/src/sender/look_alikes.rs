//! Says whether one domain imitates another.

use mailweir_message::registered_domain;
use serde::{Deserialize, Serialize};
use unicode_normalization::char::is_combining_mark;

/// Many honest names are one letter away from a shorter name than this.
pub const MIN_LETTERS_FOR_TYPO: usize = 6;

/// How a sender's domain relates to the site's own. The closer kinds come later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Likeness {
    /// It is unlike them.
    #[default]
    Unrelated,
    /// It has the same name under another ending, or with a word added.
    Related,
    /// It differs by letters that look alike, or by one letter.
    Imitation,
    /// It is one of them, or a subdomain of one.
    Same,
}

/// The part of a registered domain that its owner chose.
pub(crate) fn label(domain: &str) -> &str {
    domain.split('.').next().unwrap_or(domain)
}

/// One spelling for all labels that a reader could mistake for each other.
pub(crate) fn skeleton(label: &str) -> String {
    let plain: String = if label.is_ascii() && !label.starts_with("xn--") {
        label.into()
    } else {
        let unicode = idna::domain_to_unicode(label).0;
        unicode_security::skeleton(&unicode).filter(|&c| !is_combining_mark(c)).collect()
    };
    let mut skeleton = String::with_capacity(plain.len());
    for c in plain.chars().flat_map(char::to_lowercase).filter(|&c| c != '-') {
        let (replaced, like) = match (skeleton.chars().last(), c) {
            (Some('r'), 'n') => (true, 'm'),
            (Some('v'), 'v') => (true, 'w'),
            (_, '0') => (false, 'o'),
            (_, '1' | 'i') => (false, 'l'),
            _ => (false, c),
        };
        if replaced {
            skeleton.pop();
        }
        skeleton.push(like);
    }
    skeleton
}

/// How a lower-case host relates to one of the site's domains.
pub(crate) fn likeness(host: &str, own: &str) -> Likeness {
    let (theirs, ours) = (registered_domain(host), registered_domain(own));
    if host.strip_suffix(own).is_some_and(|before| before.is_empty() || before.ends_with('.')) {
        return Likeness::Same;
    } else if theirs == ours {
        // The site is one department of a larger whole.
        return Likeness::Unrelated;
    }
    let (their_label, our_label) = (label(theirs), label(ours));
    let (their_shape, our_shape) = (skeleton(their_label), skeleton(our_label));
    let is_typo = our_label.len() >= MIN_LETTERS_FOR_TYPO
        && their_shape.len().abs_diff(our_shape.len()) <= 1
        && (strsim::osa_distance(&their_shape, &our_shape) <= 1
            || strsim::osa_distance(their_label, our_label) <= 1);
    let is_embedded = [format!("{ours}."), ours.replace('.', "-")].iter().any(|whole| {
        host.match_indices(whole).any(|(at, _)| at == 0 || host[..at].ends_with(['.', '-']))
    });
    if is_embedded || (their_label != our_label && (their_shape == our_shape || is_typo)) {
        Likeness::Imitation
    } else if their_label == our_label
        || (our_label.len() >= 4 && their_label.split('-').any(|word| word == our_label))
        || (our_label.len() >= MIN_LETTERS_FOR_TYPO && their_shape.contains(&our_shape))
    {
        Likeness::Related
    } else {
        Likeness::Unrelated
    }
}

/// Whether `test` accepts any label that is one letter, or one swap of neighbours, away from this one.
pub fn any_typo_of(label: &str, mut test: impl FnMut(&[u8]) -> bool) -> bool {
    let (label, mut typo) = (label.as_bytes(), Vec::new());
    let mut edit = |at: usize, removed: usize, added: &[u8]| {
        typo.clear();
        typo.extend(
            [&label[..at], added, label.get(at + removed..).unwrap_or_default()]
                .into_iter()
                .flatten(),
        );
        typo.len() >= MIN_LETTERS_FOR_TYPO && typo != label && test(&typo)
    };
    (0..=label.len()).any(|at| {
        edit(at, 1, &[])
            || label.get(at + 1).is_some_and(|&next| edit(at, 2, &[next, label[at]]))
            || (b'a'..=b'z').any(|letter| edit(at, 0, &[letter]) || edit(at, 1, &[letter]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn domains_are_graded_by_how_easily_they_pass_for_ours() {
        for (expected, hosts) in [
            (Likeness::Same, &["northwind.org", "mail.northwind.org"][..]),
            (
                Likeness::Imitation,
                &[
                    "n0rthwind.org",
                    "northvvind.org",
                    "nortwhind.com",
                    "north-wind.org",
                    "northwinds.org",
                    "xn--nrthwind-nbh.org",
                    "northwind.org.mail.net",
                    "northwind-org.com",
                ],
            ),
            (Likeness::Related, &["northwind.com", "northwind-billing.net"]),
            (Likeness::Unrelated, &["southwind.org", "north.org", "northwind.helpdesk.com"]),
        ] {
            for host in hosts {
                assert_eq!(likeness(host, "northwind.org"), expected, "{host}");
            }
        }
        assert_eq!(likeness("acne.com", "acme.com"), Likeness::Unrelated);
        assert_eq!(likeness("acrne.com", "acme.com"), Likeness::Imitation);
    }

    #[test]
    fn every_single_slip_is_a_typo_and_two_are_not() {
        let finds = |label| any_typo_of(label, |typo| typo == b"supplier");
        assert!(["suplier", "supplierr", "suppleir", "sopplier"].into_iter().all(finds));
        assert!(!["supplier", "soplier"].into_iter().any(finds));
    }
}
