//! Which of a mailbox's messages teach the sorter, and what.

use std::collections::HashMap;
use std::hash::Hash;

use super::role::is_gmail;
use super::{Flags, Record, Role, shown_name};
use crate::model::Class;

/// A mailbox's sorter learns from at most this many messages.
pub const MAX_FILINGS: usize = 5000;
/// Each folder's newest messages, up to this many, come before all others.
const FOLDER_SHARE: usize = 30;
/// Of more folders than this, those in which mail was filed longest ago are left out.
const MAX_FOLDERS: usize = 300;

#[rustfmt::skip]
const ARCHIVES: &[&str] = &[
    "archive", "archives", "archived", "archiv", "archivo", "archivado", "archivio", "archief", "arquivo", "arquivo morto",
    "arkiv", "arkisto", "archiwum", "archív", "arhivă", "arşiv", "αρχείο", "архив", "архів", "归档", "存档", "封存", "アーカイブ", "보관함",
];

/// Where mail like some message belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination<F> {
    /// In the Inbox.
    Stays,
    /// In this folder.
    Folder(F),
}

/// An archive holds what its owner is done with, whatever it is about. New mail must not go there unseen.
pub fn is_archive(name: &str) -> bool {
    let name = shown_name(name).to_lowercase();
    let top = name.split(['.', '/']).find(|&part| part != "inbox").unwrap_or_default();
    // Of Gmail's own folders, only All Mail holds kept mail.
    is_gmail(top) || ARCHIVES.contains(&top.trim_end_matches(|c: char| !c.is_alphabetic()))
}

/// What a message teaches the sorter, given the folder, its name, its role and the flags of each copy.
pub fn destination<'a, F: PartialEq>(
    record: &Record,
    copies: impl Iterator<Item = (F, &'a str, Role, Flags)>,
) -> Option<Destination<F>> {
    let (mut filed, mut stays) = (None, false);
    for (folder, name, role, flags) in copies.filter(|(.., flags)| !flags.deleted) {
        match role {
            _ if role == Role::Junk || flags.keyword == Some(Class::Spam) => return None,
            // The copy that it came from may not have gone yet.
            Role::Inbox if record.was_brought_back() => return Some(Destination::Stays),
            // Until nothing more is due, its owner may yet file it.
            Role::Inbox => stays |= flags.seen && record.due.is_none(),
            Role::Kept if is_archive(name) => stays = true,
            Role::Kept if filed.as_ref().is_some_and(|other| *other != folder) => return None,
            Role::Kept => filed = Some(folder),
            _ => {}
        }
    }
    let taught = filed.map(Destination::Folder).or(stays.then_some(Destination::Stays));
    taught.filter(|_| !record.is_where_we_put_it())
}

/// Of filed messages, oldest first, those that the sorter learns from: the newest, and some of each folder.
pub fn choose_filings<T, F: Eq + Hash>(filings: Vec<T>, folder_of: impl Fn(&T) -> F) -> Vec<T> {
    let (mut taken, mut ranked) = (HashMap::new(), Vec::new());
    for (age, filing) in filings.into_iter().rev().enumerate() {
        let folder = folder_of(&filing);
        if taken.len() < MAX_FOLDERS || taken.contains_key(&folder) {
            let newer = *taken.entry(folder).and_modify(|count| *count += 1).or_insert(0);
            ranked.push((newer.min(FOLDER_SHARE), age, filing));
        }
    }
    ranked.sort_by_key(|&(rank, age, _)| (rank, age));
    ranked.truncate(MAX_FILINGS);
    ranked.sort_by_key(|&(_, age, _)| std::cmp::Reverse(age));
    ranked.into_iter().map(|(.., filing)| filing).collect()
}
