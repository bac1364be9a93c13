//! Reads the messages that paths stand for: files, mboxes, Maildirs, other folders, and standard input.
//!
//! Messages are read on all cores and handed on in order, a batch at a time, so memory does not grow
//! with their number. One that cannot be read is reported and stops no other.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use rayon::prelude::*;

use crate::lessons::{FolderNames, Role};
use crate::message::file::{self, Mbox};

/// A batch ends at this many messages,
const BATCH: usize = 256;
/// or, in an mbox, at this many bytes.
const BATCH_BYTES: usize = 8 << 20;
/// A file is looked at this far before the rest is read.
const HEAD_BYTES: u64 = 1 << 20;
/// Folders nested deeper are not entered.
const MAX_DEPTH: usize = 20;

/// The files to read. An empty path stands for standard input.
pub(super) struct Inputs {
    pub files: Vec<PathBuf>,
    /// How many files are read at once. More keeps the cores busier, if the results are small.
    pub at_once: usize,
    /// How many paths and messages could not be read.
    failures: usize,
}

/// What a file turned out to hold.
enum Content<T> {
    Messages(Vec<T>),
    /// More than is wise to read alongside other files.
    Large,
}

impl Inputs {
    /// Lists the files under these paths. Of a Maildir that is `cur` and `new`, and not its subfolders.
    /// Folders below the named ones are entered only if `enter` accepts their role.
    pub fn list(paths: &[PathBuf], enter: impl Fn(Role) -> bool) -> Result<Self> {
        let mut inputs = Self::of(Vec::new());
        if paths.is_empty() {
            anyhow::ensure!(
                !io::stdin().is_terminal(),
                "name files, Maildirs or mboxes, or send a message to standard input"
            );
            inputs.files.push(PathBuf::new());
        }
        for path in paths {
            if path == Path::new("-") {
                inputs.files.push(PathBuf::new());
            } else if path.is_dir() {
                inputs.add_folder(path, &enter, 0);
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
        super::complain(&anyhow!("cannot read {}: {cause}", name_of(path)));
        self.failures += 1;
    }

    fn add_folder(&mut self, folder: &Path, enter: &impl Fn(Role) -> bool, depth: usize) {
        let subfolders: Vec<_> = ["cur", "new"]
            .iter()
            .map(|name| folder.join(name))
            .filter(|path| path.is_dir())
            .collect();
        if !subfolders.is_empty() && depth < MAX_DEPTH {
            return subfolders
                .iter()
                .for_each(|subfolder| self.add_folder(subfolder, enter, MAX_DEPTH));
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
            if name.starts_with('.') || name.starts_with("dovecot") || name.ends_with(".msf") {
                continue;
            }
            if kind.is_file() || (kind.is_symlink() && depth < MAX_DEPTH && path.is_file()) {
                self.files.push(path);
            } else if kind.is_dir()
                && depth < MAX_DEPTH
                && enter(FolderNames::default().role(&[name]))
            {
                self.add_folder(&path, enter, depth + 1);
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
                read_small(path, |name, bytes| map(first + offset, name, bytes))
            };
            // Starting the threads would take longer than scoring one message.
            let contents: Vec<_> = match paths {
                [path] => vec![read((0, path))],
                _ => paths.par_iter().enumerate().map(read).collect(),
            };
            let mut batch = Vec::new();
            for ((number, path), content) in (first..).zip(paths).zip(contents) {
                match content {
                    Ok(Content::Messages(messages)) => batch.extend(messages),
                    Ok(Content::Large) => {
                        sink(std::mem::take(&mut batch))?;
                        self.read_large(path, |name, bytes| map(number, name, bytes), &mut sink)?;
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
        map: impl Fn(String, Vec<u8>) -> T + Sync,
        sink: &mut impl FnMut(Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let source: io::Result<Box<dyn Read>> = if path.as_os_str().is_empty() {
            Ok(Box::new(io::stdin()))
        } else {
            File::open(path).map(|file| Box::new(file) as _)
        };
        let mut messages = match source
            .and_then(|source| messages(path, BufReader::with_capacity(1 << 16, source)))
        {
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

fn name_of(path: &Path) -> String {
    if path.as_os_str().is_empty() { "-".into() } else { path.to_string_lossy().into_owned() }
}

fn read_small<T>(path: &Path, map: impl Fn(String, Vec<u8>) -> T) -> io::Result<Content<T>> {
    if path.as_os_str().is_empty() {
        return Ok(Content::Large);
    }
    let mut file = File::open(path)?;
    let found = file.metadata()?;
    if found.len() > HEAD_BYTES || !found.is_file() {
        return Ok(Content::Large);
    }
    let mut bytes = vec![0; found.len() as usize];
    file.read_exact(&mut bytes)?;
    let bytes = file::unpack(bytes)?;
    refuse_bare_returns(&bytes)?;
    if is_mbox(path, &bytes) && memchr::memmem::find(&bytes, b"\nFrom ").is_some() {
        let mapped = messages(path, Cursor::new(bytes))?
            .map(|message| message.map(|(name, bytes)| map(name, bytes)));
        return mapped.collect::<io::Result<_>>().map(Content::Messages);
    }
    Ok(Content::Messages(vec![map(name_of(path), not_empty(bytes)?)]))
}

fn not_empty(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    if bytes.trim_ascii().is_empty() {
        return Err(io::Error::other("it is empty"));
    }
    Ok(bytes)
}

/// An mbox whose lines end in CR alone would be read as one long message.
fn refuse_bare_returns(start: &[u8]) -> io::Result<()> {
    if start.starts_with(b"From ") && !start.contains(&b'\n') && start.contains(&b'\r') {
        return Err(io::Error::other(
            "it is an mbox whose lines end in CR alone; convert it with tr '\\r' '\\n'",
        ));
    }
    Ok(())
}

fn is_mbox(path: &Path, start: &[u8]) -> bool {
    let in_maildir =
        || path.parent().is_some_and(|folder| folder.ends_with("cur") || folder.ends_with("new"));
    file::is_separator(start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start())
        && !in_maildir()
}

type Messages = Box<dyn Iterator<Item = io::Result<(String, Vec<u8>)>>>;

/// A file's messages with their names: `PATH`, or `PATH:1` and so on if it has several.
fn messages(path: &Path, source: impl BufRead + 'static) -> io::Result<Messages> {
    let (name, mut source) = (name_of(path), file::unpacking(source)?);
    refuse_bare_returns(source.fill_buf()?)?;
    if !is_mbox(path, source.fill_buf()?) {
        let bytes = not_empty(file::load(&mut source, 0)?)?;
        if path.as_os_str().is_empty() {
            // Whoever writes to us must not meet a closed pipe.
            io::copy(&mut io::stdin(), &mut io::sink())?;
        }
        return Ok(Box::new(std::iter::once(Ok((name, bytes)))));
    }
    let (mut mbox, mut number, mut failed) = (Mbox::new(source).peekable(), 0, false);
    Ok(Box::new(std::iter::from_fn(move || {
        let message = mbox.next().filter(|_| !failed)?;
        (number, failed) = (number + 1, message.is_err());
        let name = if number == 1 && mbox.peek().is_none() {
            name.clone()
        } else {
            format!("{name}:{number}")
        };
        Some(message.map(|bytes| (name, bytes)))
    })))
}
