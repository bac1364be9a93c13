//! usage: attachments FILE...
//!
//! Prints a line for each file that is attached to these messages, which `benches/attachments` counts. It has
//! the message's path, and the file's kind, findings, numbers of members and of linked domains, and text.

use mailweir_message::{AttachedFile, Message, printable};

fn main() -> std::io::Result<()> {
    for path in std::env::args().skip(1) {
        for file in Message::read(&std::fs::read(&path)?).contents.files {
            let AttachedFile { kind, findings, members, domains, text, .. } = file;
            let (members, domains, text) = (members.len(), domains.len(), printable(&text));
            println!("{path}\t{kind}\t{findings:?}\t{members}\t{domains}\t{text}");
        }
    }
    Ok(())
}
