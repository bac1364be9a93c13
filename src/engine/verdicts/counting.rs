//! Says what `mailweir report` counts of a verdict: its domain, and what another filter made of the message.
//!
//! This is settled when the verdict is given, since the message may be moved or learned afterwards.

use super::log::{Filed, Given};
use crate::engine::directory::addresses::Directory;
use crate::engine::settings::current::Settings;
use crate::message::Message;
use crate::message::verdict_headers::original_name;
use crate::model::Class;
use crate::store::Counted;

/// A longer domain counts as none (RFC 1035, 2.3.4).
const MAX_DOMAIN_BYTES: usize = 255;

/// Whether a header of Rspamd's or SpamAssassin's calls the message spam.
fn has_spam_header(message: &Message) -> bool {
    message.headers.iter().any(|(name, value)| match original_name(name) {
        "x-spam" | "x-spam-flag" | "x-spam-status" => {
            value.trim_start().get(..3).is_some_and(|word| word.eq_ignore_ascii_case("yes"))
        }
        "x-rspamd-action" => matches!(value.trim(), "add header" | "rewrite subject"),
        _ => false,
    })
}

/// Whether it has an `X-Spam-Status` in the form that we write.
fn has_our_header(message: &Message) -> bool {
    message.headers.all("x-spam-status").any(|value| {
        let words: Vec<_> = value.split_whitespace().collect();
        matches!(words[..], [_, _, last] if last.starts_with("required="))
    })
}

/// What the rest of the mail system called a message. Once we have replaced the verdict headers, neither
/// they nor the folder can tell that.
fn other_class(verdict: Given<'_>, settings: &Settings) -> Option<Class> {
    let Given { parsed, delivered, .. } = verdict;
    let filed = delivered.map(|delivered| delivered.filed);
    let is_untouched = match filed {
        None => settings.dry_run,
        Some(Filed::OnOurAdvice) => false,
        Some(_) => settings.dry_run || !has_our_header(&parsed.message),
    };
    let earlier = parsed.arrival.earlier_verdict.as_ref().map(|earlier| earlier.percent >= 100);
    let is_spam = match is_untouched {
        true => {
            filed == Some(Filed::InJunk)
                || earlier == Some(true)
                || has_spam_header(&parsed.message)
        }
        false => earlier?,
    };
    Some(if is_spam { Class::Spam } else { Class::Ham })
}

/// The domain that all these recipients have, each given by an address or by a mailbox's name.
fn common_domain(recipients: &[&str], message: &Message, directory: &Directory) -> Option<String> {
    let mut domains = recipients.iter().map(|recipient| {
        let address = directory.names_of(recipient, message).pop()?;
        Some(address.rsplit_once('@')?.1.to_owned())
    });
    let first = domains.next()?.filter(|domain| domain.len() <= MAX_DOMAIN_BYTES)?;
    domains.all(|domain| domain.as_ref() == Some(&first)).then_some(first)
}

/// What is counted of a verdict. Imported mail is not, and nor is that of report mailboxes and traps.
pub(super) fn counted(
    verdict: Given<'_>,
    recipients: &[&str],
    directory: &Directory,
    settings: &Settings,
) -> Option<Counted> {
    let Given { parsed, mailbox, score, delivered, .. } = verdict;
    let filed = delivered.map(|delivered| delivered.filed);
    if filed == Some(Filed::Imported) || mailbox.is_some_and(|it| directory.use_of(it).is_some()) {
        return None;
    }
    Some(Counted {
        domain: common_domain(recipients, &parsed.message, directory).unwrap_or_default(),
        ours: if filed == Some(Filed::OnOurAdvice) { Class::Spam } else { score.class() },
        other: other_class(verdict, settings),
        is_dry_run: settings.dry_run,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_verdict_of_spam_counts_and_not_a_filters_name_or_report() {
        let calls_spam =
            |headers| has_spam_header(&Message::read(format!("{headers}\n\n").as_bytes()));
        for headers in ["X-Spam: Yes", "x-spam-flag: YES", "X-Rspamd-Action: add header"] {
            assert!(calls_spam(headers), "{headers}");
        }
        assert!(!calls_spam(
            "X-Spam-Checker-Version: SpamAssassin 4.0.0\nX-Spam-Report: Spam detection software\n\
             X-Spam-Status: No, score=-1.9 required=5.0 tests=BAYES_00\nX-Rspamd-Action: no action"
        ));
    }
}
