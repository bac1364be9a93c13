//! Finds the Maildirs that paths and patterns stand for.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::backend::cannot;
use super::disk::Maildir;
use super::names::{self};
use crate::lessons::{FolderNames, Role, Sighting, shown_name};
use crate::model::Class;

/// A Maildir that appears with no more messages than this was made by their delivery.
const NEWBORN_MESSAGES: usize = 10;

/// The Maildirs that were found, and what could not be looked at.
#[derive(Default)]
pub(in crate::mailbox) struct Found {
    pub maildirs: Vec<Maildir>,
    /// Trouble with a path that was named outright.
    pub faults: Vec<anyhow::Error>,
    /// Trouble with one of several patterns, or of the many Maildirs that one matches.
    pub troubles: Vec<anyhow::Error>,
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

pub(in crate::mailbox) fn find(patterns: &[String]) -> Found {
    let mut found = Found::default();
    for pattern in patterns {
        let path: PathBuf =
            std::path::absolute(pattern).unwrap_or_else(|_| pattern.into()).components().collect();
        if has_wildcard(pattern) && !path.exists() {
            find_matching(&path, patterns.len() == 1, &mut found);
        } else {
            match Maildir::named(&path) {
                Ok(_) if is_subfolder(&path) => found.faults.push(anyhow!(
                    "cannot use {}: it is one folder of a Maildir; name the whole",
                    path.display()
                )),
                Ok(maildir) => found.maildirs.push(maildir),
                Err(fault) => found.faults.push(fault),
            }
        }
    }
    // A mail alias's Maildir is often a symlink to another mailbox, whose own name should win.
    found
        .maildirs
        .sort_by_cached_key(|maildir| maildir.path.ancestors().take(3).any(Path::is_symlink));
    let mut seen = HashSet::new();
    found.maildirs.retain(|maildir| seen.insert(maildir.identity));
    found
}

/// The name and the path of each Maildir that these patterns stand for.
pub fn named_maildirs(patterns: &[String]) -> Vec<(String, PathBuf)> {
    let maildirs = find(patterns).maildirs.into_iter();
    maildirs.map(|maildir| (names::mailbox_name(&maildir.path), maildir.path)).collect()
}

fn is_subfolder(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        && path.with_file_name("cur").is_dir()
}

fn not_a_maildir(path: &Path) -> anyhow::Error {
    let cause = if !path.exists() {
        "there is no such folder; check the path, or use a pattern with * for Maildirs that come later".into()
    } else if !path.is_dir() {
        "it is a file; an mbox cannot be watched, but `mailweir learn` and `mailweir check` read it"
            .into()
    } else {
        let inside = |pattern: &&str| {
            glob::glob(&format!("{}/{pattern}/cur", glob::Pattern::escape(&path.to_string_lossy())))
                .is_ok_and(|mut found| found.next().is_some())
        };
        let guess = ["Maildir", "*/Maildir", "*/*/Maildir", "*", "*/*"].into_iter().find(inside);
        let remedy = guess.map_or("name the folder that has".into(), |guess| {
            format!("try '{}/{guess}'", path.display())
        });
        format!("it is not a Maildir, since it has no cur or new folder; {remedy}")
    };
    anyhow!("cannot use {}: {cause}", path.display())
}

fn find_matching(pattern: &Path, is_alone: bool, found: &mut Found) {
    let fixed: PathBuf =
        pattern.iter().take_while(|part| !has_wildcard(&part.to_string_lossy())).collect();
    match std::fs::read_dir(&fixed) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            let fault = anyhow!(
                "there is no folder {}; mend the pattern {}, or remove it",
                fixed.display(),
                pattern.display()
            );
            // It must not stop the Maildirs of the other patterns from being watched.
            return if is_alone { &mut found.faults } else { &mut found.troubles }.push(fault);
        }
        Err(cause) => return found.faults.push(cannot("look for Maildirs in", &fixed, &cause)),
        Ok(_) => {}
    }
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = match glob::glob_with(&pattern.to_string_lossy(), options) {
        Ok(matches) => matches,
        Err(cause) => {
            return found.faults.push(anyhow!(
                "cannot use the pattern {}: {}",
                pattern.display(),
                cause.msg
            ));
        }
    };
    for matched in matches {
        let maildir =
            matched.map_err(|cause| cannot("read", cause.path(), cause.error())).and_then(|path| {
                let maildir = Maildir::at(&path).map_err(|cause| cannot("read", &path, &cause))?;
                Ok(maildir.filter(|maildir| is_reached_fairly(maildir, &fixed)))
            });
        match maildir {
            Ok(maildir) => found.maildirs.extend(maildir),
            Err(trouble) => found.troubles.push(trouble),
        }
    }
}

/// Below the pattern's fixed part, users make the names. A symlink there counts only if root made it,
/// or the owner of the Maildir that it leads to.
fn is_reached_fairly(maildir: &Maildir, fixed: &Path) -> bool {
    let Ok(target) = maildir.path.metadata() else { return false };
    let is_fair = |part: &Path| {
        part.symlink_metadata()
            .is_ok_and(|found| !found.is_symlink() || [0, target.uid()].contains(&found.uid()))
    };
    (target.dev(), target.ino()) == maildir.identity
        && maildir.path.ancestors().take_while(|part| *part != fixed).all(is_fair)
}

/// The mail in a Maildir that a first scan could learn from.
pub struct MaildirMail {
    /// The name that its mailbox would have.
    pub mailbox: String,
    /// Each file that would be a lesson, with its class and its folder.
    pub files: Vec<(PathBuf, Class, String)>,
    /// The files in its Sent folder.
    pub sent: Vec<PathBuf>,
}

/// Lists the mail in the Maildir at this path.
pub fn labelled_files(path: &Path, folder_names: &FolderNames) -> Result<MaildirMail> {
    let maildir = Maildir::named(path)?;
    let list = || {
        let (mut files, mut sent) = (Vec::new(), Vec::new());
        for (directory, role) in maildir.with_roles(maildir.directories()?.0, folder_names) {
            let Some(open) = maildir.folder(&directory.name)? else { continue };
            let keywords = open.keywords();
            for (name, detail) in open.list()? {
                let (subfolder, file) = names::join(&name, &detail);
                let label = Sighting::first_lesson(role, keywords.flags(names::letters(&detail)));
                let file = path.join(&directory.name).join(subfolder).join(file);
                match label {
                    Some(label) => files.push((file, label.class, shown_name(&directory.name))),
                    None if role == Role::Sent => sent.push(file),
                    None => {}
                }
            }
        }
        Ok(MaildirMail { mailbox: names::mailbox_name(&maildir.path), files, sent })
    };
    list().map_err(|cause| cannot("read", path, &cause))
}

impl Maildir {
    /// The Maildir at a path that was named outright, or why there is none.
    pub fn named(path: &Path) -> Result<Self> {
        Self::at(path)
            .map_err(|cause| cannot("read", path, &cause))?
            .ok_or_else(|| not_a_maildir(path))
    }

    /// Whether it holds so few messages that their delivery must have created it.
    pub fn is_just_made(&self) -> bool {
        let count = |name: &str| {
            self.folder(name)
                .ok()
                .flatten()
                .and_then(|open| open.list().ok())
                .map_or(0, |list| list.len())
        };
        self.directories().is_ok_and(|(found, _)| {
            found.iter().map(|directory| count(&directory.name)).sum::<usize>() <= NEWBORN_MESSAGES
        })
    }
}
