//! The tokens that say a message is a reply. At many sites most ham has them, but no filter adds them.

use crate::arrival::Envelope;
use crate::collector::Key;
use crate::field::Field;
use crate::origin::Settings;

/// The tokens that `Re:` and the headers of a thread give.
pub fn signs_of_reply(key: Key) -> Vec<(Field, u32)> {
    let tokens_of = |headers: &str| {
        let bags = Settings::default().read(headers.as_bytes(), &Envelope::default()).tokens(key);
        let in_field =
            |field| bags.get(field as usize).tokens.iter().map(move |&token| (field, token));
        Vec::from_iter(Field::ALL.into_iter().flat_map(in_field))
    };
    let letter = tokens_of("Subject: Hi!\n\n");
    let replies = ["Subject: Re:\n\n", "Subject: Re:\nIn-Reply-To: <>\nReferences: <>\n\n"];
    replies.into_iter().flat_map(tokens_of).filter(|token| !letter.contains(token)).collect()
}
