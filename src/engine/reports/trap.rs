//! Says which of a trap's mail must not be taught as spam.
//!
//! Anyone can write to a trap, or give its address to an honest site. So it teaches only what nothing speaks
//! for. A lesson that is left out costs little, since spam comes again.

use crate::engine::directory::addresses::Directory;
use crate::engine::rules::section::Rules;
use crate::engine::rules::verdict::Verdict;
use crate::engine::training::policy::rules_out;
use crate::features::ParsedMessage;
use crate::message::{Message, addresses};
use crate::model::Class;

/// A request to confirm an address says so in its subject or in this much of its text.
const OPENING_BYTES: usize = 1500;

/// Stems of "confirm" and "verify" in the commonest languages.
#[rustfmt::skip]
const CONFIRM: [&str; 14] = [
    "confirm", "verif", "vérif", "bestätig", "conferm", "bevestig", "bekräft", "bekræft", "potwierd", "potvr",
    "подтвер", "確認", "确认", "확인",
];
/// Stems of what is to be confirmed: a subscription, a registration or an address.
#[rustfmt::skip]
const SUBSCRIPTION: [&str; 25] = [
    "subscri", "suscri", "inscri", "iscri", "inschrijv", "abonn", "anmeld", "aanmeld", "prenumer", "subskryp",
    "regist", "signed up", "sign up", "signup", "sign-up", "opt-in", "mailing list", "your email", "your e-mail",
    "this email address", "подписк", "登録", "購読", "订阅", "구독",
];

/// Why a message in a trap teaches nothing, in the words of the log.
pub fn objection(
    parsed: &ParsedMessage,
    verdict: &Verdict,
    rules: &Rules,
    directory: &Directory,
) -> Option<&'static str> {
    let ParsedMessage { message, arrival, .. } = parsed;
    let author = message.sender().map(|sender| sender.address);
    let listed = ["to", "cc"].into_iter().flat_map(|name| message.headers.all(name));
    Some(if is_bounce(parsed) || message.is_automatic() {
        "it is a bounce or an automatic reply"
    } else if message.header("list-post").is_some() {
        "it came through a mailing list"
    } else if asks_to_confirm(message) {
        "it asks to confirm a subscription"
    } else if arrival.claims_own_domain || parsed.report().is_some() {
        "its sender has an address of the site's"
    } else if listed.flat_map(addresses).any(|to| directory.is_real_mailbox(to.address)) {
        ALSO_FOR_OTHERS
    } else if rules.policy([]).ruling(parsed).is_some_and(|ruling| ruling.allows()) {
        "its sender is allowed"
    } else if verdict.ready && rules_out(verdict.score, Class::Spam) {
        "the model is sure that it is ham"
    } else if author.is_some_and(|author| directory.correspondents.has_anyone_written(author)) {
        "a mailbox has written to its sender"
    } else {
        return None;
    })
}

/// The objection to a message that went to a real mailbox too. Its owner is the one to judge it.
pub const ALSO_FOR_OTHERS: &str = "it is also for a real mailbox";

fn is_bounce(ParsedMessage { message, arrival, .. }: &ParsedMessage) -> bool {
    let from = message.header("from").unwrap_or_default().to_lowercase();
    arrival.sender() == Some("")
        || ["mailer-daemon", "postmaster@"].iter().any(|name| from.contains(name))
        || message.header("x-failed-recipients").is_some()
}

fn asks_to_confirm(message: &Message) -> bool {
    let text = &message.text[..message.text.floor_char_boundary(OPENING_BYTES)];
    let opening = format!("{} {text}", message.subject()).to_lowercase();
    let opening = opening.replace("unsubscri", "").replace("désinscri", "").replace("désabonn", "");
    let has_any = |stems: &[&str]| stems.iter().any(|stem| opening.contains(stem));
    has_any(&CONFIRM) && has_any(&SUBSCRIPTION)
}
