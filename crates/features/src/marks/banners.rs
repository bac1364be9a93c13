//! Finds warnings such as "This email originated from outside the organization" around a message's text.
//!
//! A banner is a run of lines that are made almost wholly of the words below, so a sender cannot hide
//! a message in one.

use std::sync::LazyLock;

use foldhash::HashSet;

/// A banner ends within this many bytes of the text's start or end.
const MAX_BANNER_BYTES: usize = 800;
/// A line may have one other word, such as the company's name, for this many known ones.
const KNOWN_PER_OTHER: usize = 4;

/// A banner has one of these,
const SIGNS: &str = "external outside often untrusted spam phishing suspicious viruses extern externe externen \
    externer außerhalb ausserhalb extérieur externo externa fuera buiten esterno esterna";
/// and otherwise these.
const WORDS: &str = "a all an and any are as attachment attachments aware be before been believed by came can careful \
    caution cautious clean click clicking come comes company confirm contact contain content contents corresponded \
    could dangerous do don e email emails exercise expect expected expecting flagged for found from get has have \
    identified if important in information is it know learn legitimate link links mail malicious marked may message \
    network never not notice of on open opening or organisation organization originated originates our password \
    please possible previously provide received recognise recognize reply replying report respond responding safe \
    scanned sender senders sent so source sure system t take that the they think this to trust trusted unexpected \
    unknown unless use verify warning was when why with you your \
    achtung vorsicht diese nachricht stammt kommt von einem einer absender der des ihrer organisation unternehmens \
    klicken öffnen sie nicht keine auf oder und anhänge anlagen wenn den kennen inhalt sicher ist bitte es sei denn \
    attention ce cet courriel provient de l d un expéditeur ne cliquez pas sur les liens et n ouvrez pièces jointes \
    à moins que vous connaissiez le contenu sûr \
    precaución este correo electrónico mensaje proviene la organización no haga clic en enlaces ni abra archivos \
    adjuntos menos reconozca al remitente y sepa el contenido seguro \
    let op deze komt afkomstig van organisatie klik niet geen bijlagen tenzij je u afzender kent \
    attenzione questa proviene dall da mittente non cliccare aprire allegati";

static VOCABULARY: LazyLock<[HashSet<&str>; 2]> =
    LazyLock::new(|| [SIGNS, WORDS].map(|list| list.split_whitespace().collect()));

/// Nothing if the line is not a banner's. Otherwise how many words it has, and whether one is a sign.
fn weigh(line: &str) -> Option<(usize, bool)> {
    let [signs, words] = &*VOCABULARY;
    let (mut known, mut others, mut has_sign, mut lower) = (0, 0, false, String::new());
    // An address or a link counts as no word.
    let pieces = line.split_ascii_whitespace().filter(|piece| !piece.contains(['@', '/']));
    for word in pieces.flat_map(|piece| piece.split(|c: char| !c.is_alphabetic())) {
        lower.clear();
        lower.extend(word.chars().flat_map(char::to_lowercase));
        let is_sign = signs.contains(lower.as_str());
        has_sign |= is_sign;
        known += usize::from(is_sign || words.contains(lower.as_str()));
        others += usize::from(!word.is_empty() && !is_sign && !words.contains(lower.as_str()));
        if others > 2 {
            return None;
        }
    }
    let is_only_a_link = known == 0 && line.contains(['@', '/']);
    (others * KNOWN_PER_OTHER <= known && !is_only_a_link).then_some((known, has_sign))
}

/// How many bytes of these lines, from the first on, are a banner.
fn banner_length<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
    let (mut length, mut words, mut has_sign) = (0, 0, false);
    for line in lines {
        match weigh(line).filter(|_| length + line.len() <= MAX_BANNER_BYTES) {
            Some((count, is_sign)) => {
                (length, words, has_sign) = (length + line.len(), words + count, has_sign | is_sign)
            }
            None => break,
        }
    }
    if has_sign && words >= 2 { length } else { 0 }
}

/// The text without a banner at its start or its end.
pub(crate) fn removed(text: &str) -> &str {
    let text = &text[banner_length(text.split_inclusive('\n'))..];
    text[..text.len() - banner_length(text.split_inclusive('\n').rev())].trim_ascii()
}

#[cfg(test)]
mod tests {
    use super::removed;

    const LETTER: &str = "Dear Ana,\nthe choir meets on Tuesday.";

    #[test]
    fn a_banner_is_removed_above_or_below_the_text() {
        for banner in [
            "CAUTION: This email originated from outside of Acme. Do not click links or\nopen attachments unless \
             you recognize the sender and know the content is safe.",
            "You don't often get email from jo@far.example. Learn why this is important",
            "[EXTERNAL EMAIL]\n------------",
            "ACHTUNG: Diese E-Mail stammt von einem externen Absender.",
            "--\nThis message has been scanned for viruses and\ndangerous content by Acme, and is\nbelieved to be clean.",
        ] {
            assert_eq!(removed(&format!("{banner}\n{LETTER}")), LETTER);
            assert_eq!(removed(&format!("{LETTER}\n{banner}")), LETTER);
        }
    }

    #[test]
    fn a_senders_own_sentences_stay() {
        for text in [
            "CAUTION: external sender offers cheap pills and watches",
            "Please click the link to confirm your password.",
            "The sun is shining outside.",
        ] {
            assert_eq!(removed(text), text);
        }
    }
}
