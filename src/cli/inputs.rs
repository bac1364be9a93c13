//! Reads the messages that paths stand for: files, mboxes, Maildirs, other folders, and standard input.
//!
//! Messages are read on all cores and handed on in order, a batch at a time, so memory does not grow
//! with their number. One that cannot be read is reported and stops no other.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use rayon::prelude::*;

use super::mail_file::{self, Content, is_maildir, name_of};
use crate::lessons::FolderNames;
use crate::model::Class;

/// A batch ends at this many messages.
const BATCH: usize = 256;
/// In an mbox, a batch also ends at this many bytes.
const BATCH_BYTES: usize = 8 << 20;
/// Folders nested deeper are not entered.
const MAX_DEPTH: usize = 20;

/// What mail programs keep beside their mail, by the start or the end of its name.
const SIDECAR_STARTS: [&str; 5] =
    [".", "dovecot", "courierimap", "Info.plist", "table_of_contents"];
const SIDECAR_ENDS: [&str; 4] = [".msf", ".cmeta", "msgFilterRules.dat", "popstate.dat"];
/// In a Maildir, all messages are in these.
const SUBFOLDERS: [&str; 2] = ["cur", "new"];
/// What servers keep in a Maildir, by the start of its name. Sync tools' files begin with a dot.
const MAILDIR_STARTS: [&str; 8] =
    [".", "dovecot", "courier", "maildir", "subscriptions", "bincimap", "shared-maildirs", "sieve"];
/// What follows a folder's name in that of its mbox, or of the directory for its subfolders.
const FOLDER_ENDS: [&str; 6] = [".gz", ".zst", ".bz2", ".mbox", ".mbx", ".sbd"];

fn is_index(name: &str) -> bool {
    SIDECAR_ENDS.iter().any(|end| name.ends_with(end))
}

/// Whether a path that was named is a mail program's own file, or the unfinished mail in `tmp`.
fn is_bookkeeping(path: &Path) -> bool {
    let Ok(path) = std::path::absolute(path) else { return false };
    let (Some(name), Some(parent)) = (path.file_name(), path.parent()) else { return false };
    let name = name.to_string_lossy();
    let is_own = name == "tmp" || MAILDIR_STARTS.iter().any(|start| name.starts_with(start));
    let is_in_own_folder = || {
        let is_own = |name: &std::ffi::OsStr| name == "tmp" || name == "courierimapkeywords";
        parent.file_name().is_some_and(is_own) && parent.parent().is_some_and(is_maildir)
    };
    is_index(&name) || (is_own && is_maildir(parent) && !is_maildir(&path)) || is_in_own_folder()
}

/// The files to read. An empty path stands for standard input.
pub(super) struct Inputs {
    pub files: Vec<PathBuf>,
    /// How many files are read at once. More keeps the cores busier, if the results are small.
    pub at_once: usize,
    /// How many paths and messages could not be read.
    failures: usize,
}

impl Inputs {
    /// Lists the files under these paths. Of a Maildir that is `cur` and `new`, and not its subfolders.
    pub fn list(paths: &[PathBuf]) -> Result<Self> {
        Self::list_if(paths, &|_| true)
    }

    /// The same, but without the folders and mboxes further down whose names do not fit the class.
    pub fn list_as(paths: &[PathBuf], class: Class, names: &FolderNames) -> Result<Self> {
        Self::list_if(paths, &|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let folder =
                FOLDER_ENDS.iter().fold(&*name, |name, end| name.strip_suffix(end).unwrap_or(name));
            let may_be_junk = class == Class::Ham && crate::lessons::is_bulk(&[folder]);
            let fits = names.role(&[folder]).may_hold(class) && !may_be_junk;
            if !fits {
                let (path, class) = (path.display(), class.name());
                super::log::print_error(&anyhow!(
                    "passing over {path}, which by its name is not {class}; to include it, name it"
                ));
            }
            fits
        })
    }

    fn list_if(paths: &[PathBuf], is_wanted: &dyn Fn(&Path) -> bool) -> Result<Self> {
        let mut inputs = Self::of(Vec::new());
        if paths.is_empty() {
            anyhow::ensure!(
                !io::stdin().is_terminal(),
                "name files, Maildirs or mboxes, or send a message to standard input"
            );
            inputs.files.push(PathBuf::new());
        }
        // A shell's `*` also names what a server keeps beside its mail.
        for path in paths.iter().filter(|path| paths.len() == 1 || !is_bookkeeping(path)) {
            if path == Path::new("-") {
                inputs.files.push(PathBuf::new());
            } else if path.is_dir() {
                inputs.add_folder(path, is_wanted, 0);
            } else {
                inputs.files.push(path.clone());
            }
        }
        Ok(inputs)
    }

    /// These files, in this order.
    pub fn of(files: Vec<PathBuf>) -> Self {
        Self { files, at_once: BATCH, failures: 0 }
    }

    fn fail(&mut self, path: &Path, cause: &io::Error) {
        super::log::print_error(&anyhow!("cannot read {}: {cause}", name_of(path)));
        self.failures += 1;
    }

    fn add_folder(&mut self, folder: &Path, is_wanted: &dyn Fn(&Path) -> bool, depth: usize) {
        if depth < MAX_DEPTH && is_maildir(folder) {
            let subfolders =
                SUBFOLDERS.map(|name| folder.join(name)).into_iter().filter(|path| path.is_dir());
            return subfolders
                .for_each(|subfolder| self.add_folder(&subfolder, &|_| true, MAX_DEPTH));
        }
        let entry = |entry: io::Result<std::fs::DirEntry>| {
            entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))
        };
        let mut entries = match folder
            .read_dir()
            .and_then(|entries| entries.map(entry).collect::<io::Result<Vec<_>>>())
        {
            Ok(entries) => entries,
            Err(cause) => return self.fail(folder, &cause),
        };
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (name, kind) in entries {
            let (path, name) = (folder.join(&name), name.to_string_lossy());
            if SIDECAR_STARTS.iter().any(|start| name.starts_with(start)) || is_index(&name) {
                continue;
            }
            let is_file =
                kind.is_file() || (kind.is_symlink() && depth < MAX_DEPTH && path.is_file());
            if is_file && is_wanted(&path) {
                self.files.push(path);
            } else if kind.is_dir() && depth < MAX_DEPTH && is_wanted(&path) {
                self.add_folder(&path, is_wanted, depth + 1);
            }
        }
    }

    /// Calls `map` with each message's file number, name and bytes, and `sink` with the results in order.
    pub fn read<T: Send>(
        mut self,
        map: impl Fn(usize, String, Vec<u8>) -> T + Sync,
        mut sink: impl FnMut(Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let files = std::mem::take(&mut self.files);
        for (first, paths) in (0..).step_by(self.at_once).zip(files.chunks(self.at_once)) {
            let read = |(offset, path): (usize, &PathBuf)| {
                mail_file::read_small(path, |(name, bytes)| map(first + offset, name, bytes))
            };
            // Starting the threads would take longer than scoring one message.
            let contents: Vec<_> = match paths {
                [path] => vec![read((0, path))],
                _ => paths.par_iter().enumerate().map(read).collect(),
            };
            let mut batch = Vec::new();
            for ((number, path), content) in (first..).zip(paths).zip(contents) {
                match content {
                    Ok(Content::Small(messages)) => batch.extend(messages),
                    Ok(Content::Large(opened)) => {
                        sink(std::mem::take(&mut batch))?;
                        self.read_large(
                            path,
                            opened,
                            |name, bytes| map(number, name, bytes),
                            &mut sink,
                        )?;
                    }
                    Err(cause) => self.fail(path, &cause),
                }
            }
            sink(batch)?;
        }
        if self.failures > 0 {
            bail!("{} of the inputs could not be read", self.failures);
        }
        Ok(())
    }

    fn read_large<T: Send>(
        &mut self,
        path: &Path,
        opened: Option<File>,
        map: impl Fn(String, Vec<u8>) -> T + Sync,
        sink: &mut impl FnMut(Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let messages = match path.as_os_str().is_empty() {
            true => mail_file::messages(path, io::stdin()),
            false => opened
                .map_or_else(|| File::open(path), Ok)
                .and_then(|file| mail_file::messages(path, file)),
        };
        let mut messages = match messages {
            Ok(messages) => messages.peekable(),
            Err(cause) => {
                self.fail(path, &cause);
                return Ok(());
            }
        };
        while messages.peek().is_some() {
            let (mut batch, mut size) = (Vec::new(), 0);
            while let Some(message) =
                messages.next_if(|_| batch.len() < BATCH && size < BATCH_BYTES)
            {
                match message {
                    Ok((name, bytes)) => {
                        size += bytes.len();
                        batch.push((name, bytes));
                    }
                    Err(cause) => self.fail(path, &cause),
                }
            }
            let map = |(name, bytes)| map(name, bytes);
            sink(if batch.len() > 1 {
                batch.into_par_iter().map(map).collect()
            } else {
                batch.into_iter().map(map).collect()
            })?;
        }
        Ok(())
    }
}
