//! Tokens from what a message says, shown or not, and from how it is built.

use super::Field;
use super::collector::{Collector, Namer, Words};
use super::files;
use super::reach::Reach;
use super::redirects;
use super::starter::Place;
use mailweir_message::{Message, Oddity};

/// `subject` and `text` are the message's, without the marks of other filters.
pub(super) fn collect(
    message: &Message,
    subject: &str,
    text: &str,
    reach: Reach,
    out: &mut Collector<'_, impl Namer>,
) {
    let prose = Words::prose(Field::Words, "").paired(Field::Pairs).for_starter(Place::Text);
    let text = &*redirects::followed(text);
    let (length, text) = (text.len(), &text[..text.floor_char_boundary(reach.text)]);
    out.words(prose, subject);
    out.words(prose, &message.calendar);
    let disguise = out.words(prose, text);
    out.fact_if(disguise.look_alikes, "letters were disguised");
    out.fact_if(disguise.invisibles, "invisible characters split a word");
    out.grams(Field::Grams, subject, reach.subject_grams);
    out.grams(
        Field::Grams,
        if text.is_empty() { &message.calendar } else { text },
        reach.text_grams,
    );

    files::collect(&message.contents.files, text.len(), reach, out);

    for word in message.markup.split_ascii_whitespace() {
        out.token(Field::Markup, "", word);
    }
    let hidden = &message.hidden[..message.hidden.floor_char_boundary(reach.hidden_text)];
    out.words(Words::prose(Field::Markup, "hidden"), hidden);
    out.amount("hundreds of bytes in a plain version", message.alternative.len().div_ceil(100));
    out.amount("hundreds of bytes of text", length / 100);
    out.amount(
        "hundreds of letters of hidden text",
        message.hidden.bytes().filter(u8::is_ascii_alphabetic).count().div_ceil(100),
    );
    out.fact_if(!message.calendar.is_empty(), "holds a calendar invitation");

    out.amount("attachments", message.attachments.len());
    for (kind, name) in message.attachments.iter() {
        attachment(kind, name, out);
    }
    for oddity in &message.oddities {
        out.fact(
            match oddity {
                Oddity::PastLimit => "too large to read whole",
                Oddity::BrokenHeaders => "headers are broken",
                Oddity::MissingBoundary => "a MIME boundary is missing",
                Oddity::SplitWord => "markup splits a word",
                Oddity::TwoTypes => "a part has two content types",
            },
            "",
        );
    }
}

fn attachment(kind: &str, name: &str, out: &mut Collector<'_, impl Namer>) {
    out.fact("attachment type", kind);
    out.words(Words::machine(Field::Markup, "attachment"), name);
    if let Some((stem, extension)) = name.to_lowercase().rsplit_once('.') {
        out.fact("attachment ends in", extension);
        let looks_like_extension =
            |inner: &str| inner.len() == 3 && inner.bytes().all(|b| b.is_ascii_alphabetic());
        let doubled =
            stem.trim_end().rsplit_once('.').is_some_and(|(_, inner)| looks_like_extension(inner));
        out.fact_if(doubled, "an attachment has two extensions");
    }
}
