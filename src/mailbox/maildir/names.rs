//! What the names in a Maildir say: of a message's flags, a folder's place, and a mailbox's owner.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::engine::now_nanos;
use crate::lessons::{Time, decoded_name};

/// The two folders that hold a Maildir folder's messages.
pub(super) const SUBFOLDERS: [&str; 2] = ["new", "cur"];

/// Splits a file into the name that it keeps, and a detail such as `cur:2,S` that changes with its flags.
pub(super) fn split(subfolder: &str, file: &str) -> (String, String) {
    let (name, info) = file.split_at(file.find(':').unwrap_or(file.len()));
    (name.to_owned(), format!("{subfolder}{info}"))
}

/// The subfolder and the file that [`split`] was given.
pub(super) fn join<'a>(name: &str, detail: &'a str) -> (&'a str, String) {
    let (subfolder, info) = detail.split_at_checked(3).unwrap_or((detail, ""));
    (subfolder, format!("{name}{info}"))
}

/// The flag letters in a detail.
pub(super) fn letters(detail: &str) -> &str {
    detail.split_once(":2,").map_or("", |(_, letters)| letters.split(',').next().unwrap_or(letters))
}

/// A new name for a message that changes folders.
///
/// Dovecot must not meet a name that it has expunged, and mbsync's `U=` belongs to the old folder.
/// The sizes stay, since Dovecot trusts them.
pub(super) fn renamed(name: &str) -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let (micros, count) = (now_nanos() / 1000, COUNT.fetch_add(1, Ordering::Relaxed));
    let unique = format!(
        "{}.M{}P{}Q{count}.mailweir",
        micros / 1_000_000,
        micros % 1_000_000,
        std::process::id()
    );
    let sizes =
        name.split(',').skip(1).filter(|field| field.starts_with("S=") || field.starts_with("W="));
    sizes.fold(unique, |name, size| format!("{name},{size}"))
}

/// Whether [`renamed`] made this name.
pub(in crate::mailbox) fn is_our_name(name: &str) -> bool {
    name.split(',').next().is_some_and(|unique| unique.ends_with(".mailweir"))
}

/// Whether mbsync or offlineimap has put the server's UID in this name.
pub(super) fn is_sync_name(name: &str) -> bool {
    name.contains(",U=")
}

/// When a name was given, if it begins with the time as is usual.
pub(super) fn given_at(name: &str) -> Option<Time> {
    name.split(['.', '_']).next()?.parse().ok().filter(|time| (1 << 29..1 << 33).contains(time))
}

/// The folder names, outermost first, of a directory such as `.A.B` (Maildir++) or `A/B`.
pub(super) fn folder_path(directory: &str) -> Vec<String> {
    let parts = directory.split('/').flat_map(|part| match part.strip_prefix('.') {
        Some(dotted) => dotted.split('.').collect(),
        // Sync tools flatten a server's `INBOX.Junk` into one directory.
        None if part.starts_with("INBOX.") || part.starts_with('[') => part.split('.').collect(),
        None => vec![part],
    });

    parts.filter(|part| !part.is_empty()).map(decoded_name).collect()
}

/// `ana@example.org` for `/var/vmail/example.org/ana/Maildir`, and `ana` for `/home/ana/Maildir`.
pub(in crate::mailbox) fn mailbox_name(path: &Path) -> String {
    let is_container = |part: &str| {
        matches!(part.trim_start_matches('.').to_lowercase().as_str(), "maildir" | "mail")
    };
    let mut parts =
        path.iter().rev().map(|part| part.to_string_lossy()).skip_while(|part| is_container(part));
    let user =
        parts.next().filter(|user| user != "/").map_or("mail".into(), |user| user.to_lowercase());
    let is_domain = |part: &str| {
        let is_plain =
            part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'));
        is_plain
            && part.trim_matches('.').contains('.')
            && part.ends_with(|c: char| c.is_ascii_alphabetic())
    };
    match parts.next() {
        Some(domain) if !user.contains('@') && is_domain(&domain) => format!("{user}@{domain}"),
        _ => user,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mailboxes_are_named_like_their_addresses() {
        for (path, name) in [
            ("/var/vmail/example.org/Ana/Maildir", "ana@example.org"),
            ("/srv/mail/example.org/ana", "ana@example.org"),
            ("/var/vmail/example.org/ana@example.org/mail", "ana@example.org"),
            ("/home/ana/.maildir", "ana"),
        ] {
            assert_eq!(mailbox_name(Path::new(path)), name);
        }
    }

    #[test]
    fn both_layouts_give_the_same_folder() {
        for directory in [".Ind&AOk-sirables.Old", "Ind&AOk-sirables/Old", "Indésirables/Old"] {
            assert_eq!(folder_path(directory), ["Indésirables", "Old"]);
        }
    }

    #[test]
    fn a_move_keeps_sizes() {
        let name = renamed("1.M2.host,S=10,U=7,W=12");
        assert!(name.ends_with(".mailweir,S=10,W=12") && is_our_name(&name));
    }
}
