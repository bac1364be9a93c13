//! Notices the requests with which fraud in a familiar name begins: money, haste, secrecy or a favour.
//!
//! Honest mail has these words too. They count only when a stranger resembles someone familiar.

use crate::fold::each_word;

/// How the words begin, in English, German, French, Spanish, Portuguese, Italian, Dutch and Russian.
#[rustfmt::skip]
const STEMS: [&str; 50] = [
    " transfer", " wire ", " wired ", " pay ", " payment", " payroll", " remit", " iban ", " bank ", " banking ",
    " account number", " direct deposit", " gift card", " giftcard", " voucher", " invoice", " urgent",
    " confidential", " discreet", " favor ", " favour ", " are you available", " at your desk", " your mobile",
    " your cell", " whatsapp", " password",
    " quick task", " are you around", " are you free", " are you in the office", " have a moment", " got a moment",
    " überweis", " zahlung", " bankverbindung", " dringend", " vertraulich", " gutschein",
    " virement", " paiement", " confidentiel", " pago ", " pagamento", " bonifico", " overboek", " betaling",
    " перевод", " оплат", " срочно",
];
/// The same in Chinese and Japanese, which have no spaces.
const IDEOGRAPHS: [&str; 6] = ["汇款", "转账", "付款", "振込", "送金", "至急"];

/// How a sum of money is marked, before or after its number.
const CURRENCIES: [&str; 10] = ["$", "€", "£", "¥", "USD", "EUR", "GBP", "CHF", "dollars", "euro"];
/// Fraud asks for no less than a number with this many digits.
const SUM_DIGITS: usize = 3;

/// Whether these characters begin with a number that is large enough, after any spaces.
fn begins_with_sum(characters: impl Iterator<Item = char>) -> bool {
    let number = characters.skip_while(|c| c.is_whitespace());
    let number = number.take_while(|&c| c.is_ascii_digit() || ",.'".contains(c));
    number.filter(char::is_ascii_digit).count() >= SUM_DIGITS
}

fn names_sum(text: &str) -> bool {
    CURRENCIES.iter().flat_map(|currency| text.match_indices(currency)).any(|(at, currency)| {
        begins_with_sum(text[..at].chars().rev())
            || begins_with_sum(text[at + currency.len()..].chars())
    })
}

/// Whether a message's subject or the start of its text makes such a request.
pub(crate) fn makes_request(subject: &str, text: &str) -> bool {
    let mut words = String::from(" ");
    for part in [subject, text] {
        each_word(part, |word| words.extend([word, " "]));
    }
    STEMS.iter().any(|stem| words.contains(stem))
        || IDEOGRAPHS.iter().any(|word| text.contains(word))
        || names_sum(text)
}
