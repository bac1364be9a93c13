//! What is read from attached files, and what a hostile one can cost.

mod archives;
mod build;
mod hostile;
mod mime;
mod office;
mod pages;
mod pdf;

use mailweir_message::{AttachedFile, Finding, Message};

use crate::build::{LINK, WORDS, mail};

fn read(files: &[(&str, &[u8])]) -> Message {
    Message::read(mail("hello", files).as_bytes())
}

fn file(name: &str, bytes: &[u8]) -> AttachedFile {
    read(&[(name, bytes)]).contents.files.remove(0)
}

fn findings(name: &str, bytes: &[u8]) -> Vec<Finding> {
    file(name, bytes).findings
}

fn links(message: &Message) -> Vec<&str> {
    message.links.iter().map(|(link, _)| link).collect()
}

/// The file shows [`WORDS`] and leads to [`LINK`], and neither is taken for the body's.
#[track_caller]
fn assert_read(name: &str, bytes: &[u8]) {
    let message = read(&[(name, bytes)]);
    let file = &message.contents.files[0];
    assert_eq!(file.text.split_whitespace().collect::<Vec<_>>().join(" "), WORDS, "{file:?}");
    assert_eq!(links(&message), [LINK], "{file:?}");
    assert_eq!((&*message.text, message.without_files().links.len()), ("hello", 0));
}
