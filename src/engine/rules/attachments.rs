//! Names the kinds of file that a message carries, as `attachment:` entries do.

use crate::message::{Finding, Message};

/// Each kind, in lower case: the ends of the files' names, and what the files are by their content. Files
/// inside archives count too.
pub fn kinds(message: &Message) -> Vec<String> {
    let files = &message.contents.files;
    let names = message.attachments.iter().chain(files.iter().flat_map(|file| file.members.iter()));
    let mut kinds: Vec<_> = names
        .filter_map(|(_, name)| {
            Some(name.trim_end_matches(['.', ' ']).rsplit_once('.')?.1.to_lowercase())
        })
        .collect();
    for file in files {
        let by_content = file.findings.iter().filter_map(|finding| match finding {
            Finding::Program => Some("program"),
            Finding::Script => Some("script"),
            Finding::Macros => Some("macros"),
            Finding::Encrypted => Some("encrypted"),
            _ => None,
        });
        kinds.extend(by_content.map(String::from).chain([file.kind.to_lowercase()]));
    }
    kinds
}
