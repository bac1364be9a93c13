//! Tokens and facts from what a message's attached files are and hold. One without files gets none.
//!
//! A file's words are words of the message, so what plain mail has taught holds for them too. They are
//! also tokens of a field of their own, with all else about the file. That field takes much of a lesson's
//! weight, so a lesson about a file is hardly a lesson about the note that came with it.

use mailweir_message::{AttachedFile, Finding};

use super::Field;
use super::collector::{Collector, Namer, Words};
use super::reach::Reach;

/// `body_bytes` is the length of the message's own text. Files give the runs of characters that it leaves.
pub(super) fn collect(
    files: &[AttachedFile],
    body_bytes: usize,
    reach: Reach,
    out: &mut Collector<'_, impl Namer>,
) {
    let with_text = files.iter().filter(|file| !file.text.is_empty()).count();
    for file in files {
        let text = &file.text[..file.text.floor_char_boundary(reach.text)];
        let disguise = out.words(Words::prose(Field::Words, "").paired(Field::Pairs), text);
        out.fact_if(disguise.look_alikes, "letters were disguised");
        out.grams(
            Field::Grams,
            text,
            reach.text_grams.saturating_sub(body_bytes) / with_text.max(1),
        );
        out.words(Words::prose(Field::Files, ""), text);
        out.numbered_token(Field::Files, [u64::MAX, file.hash], || {
            format!("this very file (hash {:016x})", file.hash)
        });
        for word in file.markup.split_ascii_whitespace() {
            out.token(Field::Files, "markup", word);
        }
        for domain in &file.domains {
            out.token(Field::Files, "link", domain);
        }
        for (_, name) in file.members.iter() {
            out.words(Words::machine(Field::Files, "name inside"), name);
        }
        facts(file, out);
    }
}

fn facts(file: &AttachedFile, out: &mut Collector<'_, impl Namer>) {
    let mut state = |statement: &str, detail: &str| {
        out.fact(statement, detail);
        // Among a file's own tokens a fact is not outnumbered by those about the message.
        out.token(Field::Files, statement, detail);
    };
    state("an attachment's content", &file.kind);
    for (kind, name) in file.members.iter() {
        if !kind.is_empty() {
            state("a file inside an attachment", kind);
        }
        if let Some((_, extension)) = name.rsplit_once('.') {
            state("a file inside an attachment ends in", &extension.to_lowercase());
        }
    }
    for &finding in &file.findings {
        state(statement(finding), "");
    }
    let words = match file.text.split_whitespace().take(200).count() {
        0 => "none",
        1..50 => "under 50",
        50..200 => "under 200",
        _ => "200 or more",
    };
    let domains = ["none", "1", "2"].get(file.domains.len()).unwrap_or(&"3 or more");
    state("words in an attachment", words);
    state("linked domains in an attachment", domains);
}

fn statement(finding: Finding) -> &'static str {
    match finding {
        Finding::Program => "an attachment is or holds a program or script",
        Finding::Script => "an attached page or document runs a script",
        Finding::Macros => "an attachment has macros",
        Finding::Encrypted => "an attachment is encrypted",
        Finding::Restricted => "an attachment is locked with an empty key",
        Finding::PasswordForm => "an attachment has a form that asks for a password",
        Finding::MisleadingName => "an attachment's name belies its content",
        Finding::HiddenText => "an attachment hides text",
        Finding::RemoteContent => "an attachment loads something from a server",
        Finding::PastLimit => "an attachment is past a limit, and too large to read whole",
        Finding::Damaged => "an attachment is damaged",
    }
}
