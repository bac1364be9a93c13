//! Reads a Maildir, and moves messages between its folders.
//!
//! Its owner controls every name in it. So each step is opened from the one before without following
//! a symlink, and only regular files are read. A message is in exactly one folder at every instant,
//! also after a crash, and is never written to.

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::keywords::Keywords;
use super::names::{self, SUBFOLDERS};
use super::open::{open_directory, open_regular, optional};
use super::times::Times;
use super::uidlist::synced_names;
use crate::engine::now_nanos;
use crate::message::file;

/// Folders nested deeper are not watched.
const MAX_DEPTH: usize = 10;
/// A mailbox's later directories are not watched.
const MAX_DIRECTORIES: usize = 10_000;
/// A directory that changed this recently may change again without its time showing it.
const UNSETTLED_NANOS: i64 = 2_000_000_000;
/// Filesystems that send no events for what other hosts do: NFS, SMB, CIFS, FUSE, Ceph, 9P, OCFS2 and GFS2.
const SHARED_FILESYSTEMS: [u32; 9] = [
    0x6969,
    0x517b,
    0xfe53_4d42,
    0xff53_4d42,
    0x6573_5546,
    0x00c3_6400,
    0x0102_1997,
    0x7461_636f,
    0x0116_1970,
];

/// A Maildir as it was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::mailbox) struct Maildir {
    pub path: PathBuf,
    /// Its device and inode. If the path comes to lead elsewhere, it is not followed.
    pub identity: (u64, u64),
}

/// A directory that is a folder, or may hold some.
pub(in crate::mailbox) struct Directory {
    /// Its path below the Maildir, which is empty for the Maildir itself.
    pub name: String,
    pub identity: i64,
    /// Which of `new` and `cur` it has, each with its identity. With neither it is no folder.
    pub subfolders: Vec<(&'static str, i64)>,
    /// Changes when a message comes, goes or is renamed. There is none if the last change was too
    /// recent to be sure that the next will show.
    pub stamp: Option<i64>,
}

/// The name of the first directory that could not be read, and why.
type Unread = Option<(String, io::Error)>;

/// The names in a directory that may be of a type.
fn entries(directory: &File, wanted: FileType) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::Dir::read_from(directory)? {
        let entry = entry?;
        if entry.file_type() == wanted || entry.file_type() == FileType::Unknown {
            names.extend(entry.file_name().to_str().ok().map(str::to_owned));
        }
    }
    Ok(names)
}

impl Maildir {
    /// The Maildir at a path, if that has `cur` or `new`, or an `INBOX` that has.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        let Some(root) = optional(fs::open(
            path,
            OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        ))?
        else {
            return Ok(None);
        };
        let stat = fs::fstat(&root)?;
        // Dovecot 2.4 uses `.INBOX` if `mail_inbox_path` is set to nothing.
        for sign in ["cur", "new", "INBOX/cur", "Inbox/cur", ".INBOX/cur"] {
            if optional(fs::statat(&root, sign, AtFlags::SYMLINK_NOFOLLOW))?.is_some() {
                return Ok(Some(Self {
                    path: path.to_owned(),
                    identity: (stat.st_dev, stat.st_ino),
                }));
            }
        }
        Ok(None)
    }

    pub(super) fn root(&self) -> io::Result<File> {
        let root = File::from(fs::open(
            &self.path,
            OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )?);
        let found = root.metadata()?;
        if (found.dev(), found.ino()) == self.identity {
            Ok(root)
        } else {
            Err(ErrorKind::NotFound.into())
        }
    }

    pub fn is_shared(&self) -> bool {
        self.root().is_ok_and(|root| {
            fs::fstatfs(root).is_ok_and(|found| SHARED_FILESYSTEMS.contains(&(found.f_type as u32)))
        })
    }

    /// Its directories, in either layout, and the first that could not be read.
    pub fn directories(&self) -> io::Result<(Vec<Directory>, Unread)> {
        let (mut found, mut unread) = (Vec::new(), None);
        walk(&self.root()?, String::new(), &mut found, &mut unread)?;
        Ok((found, unread))
    }

    /// Opens a folder, if it is there.
    pub fn folder(&self, name: &str) -> io::Result<Option<OpenFolder>> {
        let mut directory = self.root()?;
        for part in name.split('/').filter(|part| !part.is_empty()) {
            let Some(inner) = open_directory(&directory, part)? else { return Ok(None) };
            directory = inner;
        }
        let subfolders = [
            open_directory(&directory, SUBFOLDERS[0])?,
            open_directory(&directory, SUBFOLDERS[1])?,
        ];
        Ok(Some(OpenFolder { directory, subfolders, synced: OnceLock::new() }))
    }

    /// Whether Dovecot or Courier keeps its own files in it.
    pub fn is_served(&self) -> bool {
        let names = ["dovecot-uidlist", "dovecot-uidvalidity", "courierimapuiddb"];
        self.root().is_ok_and(|root| names.iter().any(|name| Times::of(&root, name).is_ok()))
    }

    /// Makes a top-level folder, or what it lacks, with the Maildir's owner and mode.
    pub fn create_folder(&self, name: &str) -> io::Result<()> {
        let root = self.root()?;
        let like = root.metadata()?;
        let folder = create_directory(&root, name, &like)?;
        ["tmp", "new", "cur"]
            .into_iter()
            .try_for_each(|subfolder| create_directory(&folder, subfolder, &like).map(drop))
    }
}

fn identity(directory: &File) -> io::Result<i64> {
    Ok(Times::of(directory, "")?.identity())
}

fn walk(
    directory: &File,
    name: String,
    found: &mut Vec<Directory>,
    unread: &mut Unread,
) -> io::Result<()> {
    let (mut subfolders, mut stamp, mut settled) = (Vec::new(), 0i64, true);
    for subfolder in SUBFOLDERS {
        let times = optional(Times::of(directory, subfolder))?;
        if let Some(times) = times.filter(|times| times.kind.is_dir()) {
            let changed = times.changed;
            (stamp, settled) = (
                stamp.rotate_left(29) ^ changed,
                settled && (now_nanos() - changed).abs() > UNSETTLED_NANOS,
            );
            subfolders.push((subfolder, times.identity()));
        }
    }
    let identity = identity(directory)?;
    let is_leaf = name.starts_with('.') || name.matches('/').count() >= MAX_DEPTH;
    let prefix = if name.is_empty() { String::new() } else { format!("{name}/") };
    found.push(Directory { name, identity, subfolders, stamp: settled.then_some(stamp) });
    for child in if is_leaf { Vec::new() } else { entries(directory, FileType::Directory)? } {
        // `..DOVECOT-TRASHED` is a folder on its way out.
        if matches!(child.as_str(), "." | "cur" | "new" | "tmp")
            || child.starts_with("..")
            || found.len() >= MAX_DIRECTORIES
        {
            continue;
        }
        let name = format!("{prefix}{child}");
        let inner = open_directory(directory, &child);
        if let Err(cause) = inner.and_then(|inner| {
            inner.map_or(Ok(()), |inner| walk(&inner, name.clone(), found, unread))
        }) {
            unread.get_or_insert((name, cause));
        }
    }
    Ok(())
}

/// A directory that its owner cannot write to would stop deliveries, so it appears finished or not at all.
fn create_directory(parent: &File, name: &str, like: &Metadata) -> io::Result<File> {
    if let Some(existing) = open_directory(parent, name)? {
        return Ok(existing);
    }
    if fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)
        .is_ok_and(|found| !FileType::from_raw_mode(found.st_mode).is_dir())
    {
        return Err(io::Error::other(format!(
            "{name} is a symlink or a file, which is not followed; make it a real folder"
        )));
    }
    let draft = format!("..{}", names::renamed(""));
    fs::mkdirat(parent, &draft, Mode::RWXU)?;
    let finish = || {
        let made = open_directory(parent, &draft)?.ok_or(ErrorKind::NotFound)?;
        fs::fchmod(&made, Mode::from_raw_mode(like.mode() & 0o7777))?;
        let (owned, group_may_write) = (made.metadata()?, like.mode() & 0o2070 == 0o2070);
        if (owned.uid(), owned.gid()) != (like.uid(), like.gid()) {
            // In a setgid tree that the group may write to, the owner loses nothing if it stays ours.
            std::os::unix::fs::fchown(&made, Some(like.uid()), Some(like.gid())).or_else(
                |cause| {
                    if owned.uid() == like.uid() || group_may_write { Ok(()) } else { Err(cause) }
                },
            )?;
        }
        rename(parent, &draft, parent, name).map_err(io::Error::from)
    };
    let outcome = finish().inspect_err(|_| _ = fs::unlinkat(parent, &draft, AtFlags::REMOVEDIR));
    open_directory(parent, name)?.ok_or_else(|| outcome.err().unwrap_or(ErrorKind::NotFound.into()))
}

/// Renames without replacing. NFS cannot promise that, and there the new name's uniqueness does.
fn rename(from: impl AsFd, old: &str, to: impl AsFd, new: &str) -> rustix::io::Result<()> {
    match fs::renameat_with(&from, old, &to, new, RenameFlags::NOREPLACE) {
        Err(Errno::INVAL | Errno::NOSYS) => fs::renameat(from, old, to, new),
        outcome => outcome,
    }
}

/// One folder, held open so that it cannot be swapped for a symlink.
pub(in crate::mailbox) struct OpenFolder {
    directory: File,
    subfolders: [Option<File>; 2],
    /// The names that dsync has given, once they are asked for.
    synced: OnceLock<HashSet<String>>,
}

impl OpenFolder {
    pub fn identity(&self) -> io::Result<i64> {
        identity(&self.directory)
    }

    /// Whether it has both `new` and `cur`.
    pub fn is_whole(&self) -> bool {
        self.subfolders.iter().all(Option::is_some)
    }

    fn subfolder(&self, name: &str) -> Option<&File> {
        self.subfolders[usize::from(name == SUBFOLDERS[1])].as_ref()
    }

    /// Each message's name and detail. `cur` is listed last, so a message on its way there is not missed.
    pub fn list(&self) -> io::Result<Vec<(String, String)>> {
        let mut messages = self.list_in("new")?;
        messages.extend(self.list_in("cur")?);
        Ok(messages)
    }

    pub fn list_in(&self, subfolder: &str) -> io::Result<Vec<(String, String)>> {
        let files = self
            .subfolder(subfolder)
            .map(|open| entries(open, FileType::RegularFile))
            .transpose()?;
        Ok(files
            .iter()
            .flatten()
            .filter(|file| !file.starts_with('.'))
            .map(|file| names::split(subfolder, file))
            .collect())
    }

    /// A message's times, if it is there with this detail.
    pub(super) fn times(&self, name: &str, detail: &str) -> io::Result<Option<Times>> {
        let (subfolder, file) = names::join(name, detail);
        let Some(subfolder) = self.subfolder(subfolder) else { return Ok(None) };
        Ok(optional(Times::of(subfolder, &file))?.filter(|times| times.kind.is_file()))
    }

    /// Whether Dovecot's list says that this file stands for a message that had another name.
    pub(super) fn is_synced(&self, name: &str) -> bool {
        let read = || synced_names(open_regular(&self.directory, "dovecot-uidlist").ok()??.0).ok();
        self.synced.get_or_init(|| read().unwrap_or_default()).contains(name)
    }

    /// Whether Dovecot keeps a list of its messages, or is about to write one.
    pub(super) fn has_uidlist(&self) -> bool {
        let names = ["dovecot-uidlist", "dovecot-uidlist.lock"];
        names.iter().any(|name| Times::of(&self.directory, name).is_ok())
    }

    /// When its `cur` was made.
    pub(super) fn made_at(&self) -> Option<i64> {
        Times::of(&self.directory, "cur").ok()?.born
    }

    /// When Dovecot's or Courier's list of its messages was copied here, if the server has not written to it since.
    pub(super) fn index_copied_at(&self) -> Option<i64> {
        let lists = ["dovecot-uidlist", "courierimapuiddb"].into_iter();
        let mut lists = lists.filter_map(|name| Times::of(&self.directory, name).ok());
        lists.find(|times| times.age_at_birth() > 1)?.born
    }

    /// A message, if it is there with this detail.
    pub fn read(&self, name: &str, detail: &str) -> io::Result<Option<Vec<u8>>> {
        let (subfolder, file) = names::join(name, detail);
        let opened = self
            .subfolder(subfolder)
            .map(|subfolder| open_regular(subfolder, &file))
            .transpose()?;
        opened.flatten().map(|(file, stat)| file::load(file, stat.st_size as u64)).transpose()
    }

    pub(super) fn keywords(&self) -> Keywords {
        Keywords::of(&self.directory)
    }

    /// Its keywords, once they include these.
    pub(super) fn keywords_including(&self, wanted: &[&str]) -> io::Result<Keywords> {
        Keywords::including(&self.directory, wanted)
    }

    /// Moves a message to another folder. Returns false if it is not there with this detail.
    pub fn move_to(
        &self,
        [name, detail]: [&str; 2],
        target: &Self,
        [new_name, new_detail]: [&str; 2],
    ) -> io::Result<bool> {
        let ((from, old), (to, new)) =
            (names::join(name, detail), names::join(new_name, new_detail));
        let to = target
            .subfolder(to)
            .ok_or_else(|| io::Error::other(format!("the folder has no {to} directory")))?;
        let moved =
            self.subfolder(from).map(|from| optional(rename(from, &old, to, &new))).transpose()?;
        Ok(moved.flatten().is_some())
    }

    /// Sets the time of `cur` to now, which makes Dovecot look at the folder again.
    pub fn touch(&self) -> io::Result<()> {
        let now = fs::Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW };
        let times = fs::Timestamps { last_access: now, last_modification: now };
        Ok(self.subfolder("cur").map_or(Ok(()), |cur| fs::futimens(cur, &times))?)
    }
}
