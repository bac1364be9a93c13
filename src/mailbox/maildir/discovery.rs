//! Finds the Maildirs that paths and patterns stand for, and gives each its mailbox.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::disk::Maildir;
use super::names::{self, mailbox_name};
use super::shelf::cannot;
use crate::engine::{Engine, now_nanos};
use crate::lessons::{FolderNames, Sighting};
use crate::model::Class;
use crate::store::Mailbox;

/// A Maildir that appears with no more messages than this was made by their delivery.
const NEWBORN_MESSAGES: usize = 10;

/// The Maildirs that were found, and what could not be looked at.
#[derive(Default)]
pub(super) struct Found {
    pub maildirs: Vec<Maildir>,
    /// Trouble with a path that was named outright.
    pub faults: Vec<anyhow::Error>,
    /// Trouble with one of the many that a pattern matches.
    pub troubles: Vec<anyhow::Error>,
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

pub(super) fn find(patterns: &[String]) -> Found {
    let mut found = Found::default();
    for pattern in patterns {
        let path: PathBuf =
            std::path::absolute(pattern).unwrap_or_else(|_| pattern.into()).components().collect();
        if has_wildcard(pattern) && !path.exists() {
            find_matching(&path, &mut found);
        } else {
            match named(&path) {
                Ok(maildir) => found.maildirs.push(maildir),
                Err(fault) => found.faults.push(fault),
            }
        }
    }
    // An alias is often a symlink to another mailbox, whose own name should win.
    found
        .maildirs
        .sort_by_cached_key(|maildir| maildir.path.ancestors().take(3).any(Path::is_symlink));
    let mut seen = HashSet::new();
    found.maildirs.retain(|maildir| seen.insert(maildir.identity));
    found
}

fn named(path: &Path) -> Result<Maildir> {
    if let Some(maildir) = Maildir::at(path).map_err(|cause| cannot("read", path, &cause))? {
        return Ok(maildir);
    }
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
    Err(anyhow!("cannot use {}: {cause}", path.display()))
}

fn find_matching(pattern: &Path, found: &mut Found) {
    let fixed: PathBuf =
        pattern.iter().take_while(|part| !has_wildcard(&part.to_string_lossy())).collect();
    if let Err(cause) = std::fs::read_dir(&fixed) {
        return found.faults.push(cannot("look for Maildirs in", &fixed, &cause));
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

/// Each Maildir's mailbox, stored if it is new. `looked_at` is when they were last seen not to exist.
pub(super) async fn register(
    engine: &Engine,
    maildirs: &[Maildir],
    looked_at: Option<i64>,
) -> Result<Vec<Mailbox>> {
    let stored = engine.store.mailboxes().await?;
    let by_location: HashMap<&str, &Mailbox> =
        stored.iter().map(|mailbox| (mailbox.location.as_str(), mailbox)).collect();
    let mut by_name: HashMap<String, Mailbox> =
        stored.iter().map(|mailbox| (mailbox.name.clone(), mailbox.clone())).collect();
    let mut mailboxes = Vec::new();
    for maildir in maildirs {
        let location = maildir.path.to_string_lossy().into_owned();
        let name = mailbox_name(&maildir.path);
        let since = looked_at.filter(|_| is_newborn(maildir)).unwrap_or_else(now_nanos);
        let new = |name: String| Mailbox {
            id: 0,
            name,
            location: location.clone(),
            since,
            scanned: false,
            active_at: 0,
        };
        let has_moved = |old: &Mailbox| {
            Maildir::at(Path::new(&old.location))
                .is_ok_and(|old| old.is_none_or(|old| old.identity == maildir.identity))
        };
        let mailbox = match (by_location.get(location.as_str()), by_name.get(&name)) {
            (Some(&known), _) => known.clone(),
            (None, Some(old)) if has_moved(old) => {
                Mailbox { location: location.clone(), ..old.clone() }
            }
            // Two Maildirs would have one name, so the second goes by its path.
            (None, Some(_)) => new(location.clone()),
            (None, None) => new(name),
        };
        engine.know_mailbox(&mailbox.name);
        by_name.insert(mailbox.name.clone(), mailbox.clone());
        mailboxes.push(mailbox);
    }
    engine.store.put_mailboxes(&mut mailboxes).await.context("cannot store the mailboxes")?;
    Ok(mailboxes)
}

/// The files of a Maildir that a first scan could learn from, with what each would teach.
pub fn labelled_files(path: &Path, folder_names: &FolderNames) -> Result<Vec<(PathBuf, Class)>> {
    let maildir = named(path)?;
    let list = || {
        let mut files = Vec::new();
        for directory in maildir.directories()?.0 {
            let Some(open) = maildir.folder(&directory.name)? else { continue };
            let (role, keywords) =
                (folder_names.role(&names::folder_path(&directory.name)), open.keywords());
            for (name, detail) in open.list()? {
                let (subfolder, file) = names::join(&name, &detail);
                let label = Sighting::first_lesson(role, keywords.flags(names::letters(&detail)));
                files.extend(label.map(|label| {
                    (path.join(&directory.name).join(subfolder).join(file), label.class)
                }));
            }
        }
        Ok(files)
    };
    list().map_err(|cause| cannot("read", path, &cause))
}

fn is_newborn(maildir: &Maildir) -> bool {
    let count = |name: &str| {
        maildir
            .folder(name)
            .ok()
            .flatten()
            .and_then(|open| open.list().ok())
            .map_or(0, |list| list.len())
    };
    maildir.directories().is_ok_and(|(found, _)| {
        found.iter().map(|directory| count(&directory.name)).sum::<usize>() <= NEWBORN_MESSAGES
    })
}
