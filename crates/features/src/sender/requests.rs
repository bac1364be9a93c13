//! Notices the requests with which fraud in a familiar name begins: money, haste, secrecy or a favour.
//!
//! Honest mail has these words too. They count only when a stranger resembles someone familiar.

use mailweir_message::Message;

use crate::fold::each_word;

/// Such a request stands at the start.
const OPENING_BYTES: usize = 1500;

/// How the words begin, in English, German, French, Spanish, Portuguese, Italian, Dutch and Russian.
#[rustfmt::skip]
const STEMS: [&str; 44] = [
    " transfer", " wire ", " wired ", " pay ", " payment", " payroll", " remit", " iban ", " bank ", " banking ",
    " account number", " direct deposit", " gift card", " giftcard", " voucher", " invoice", " urgent",
    " confidential", " discreet", " favor ", " favour ", " are you available", " at your desk", " your mobile",
    " your cell", " whatsapp", " password",
    " überweis", " zahlung", " bankverbindung", " dringend", " vertraulich", " gutschein",
    " virement", " paiement", " confidentiel", " pago ", " pagamento", " bonifico", " overboek", " betaling",
    " перевод", " оплат", " срочно",
];
/// The same in Chinese and Japanese, which have no spaces.
const IDEOGRAPHS: [&str; 6] = ["汇款", "转账", "付款", "振込", "送金", "至急"];

/// Whether a message makes such a request.
pub(crate) fn makes_request(message: &Message) -> bool {
    let text = &message.text[..message.text.floor_char_boundary(OPENING_BYTES)];
    let mut words = String::from(" ");
    for part in [message.subject(), text] {
        each_word(part, |word| words.extend([word, " "]));
    }
    STEMS.iter().any(|stem| words.contains(stem))
        || IDEOGRAPHS.iter().any(|word| text.contains(word))
}
