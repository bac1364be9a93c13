//! Opens files and directories without following symlinks, since a Maildir's owner controls its names.

use std::fs::File;
use std::io;
use std::time::Duration;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;

/// Dovecot holds a lock for moments. After this many looks at it, 20 ms apart, we give up.
const LOCK_TRIES: usize = 100;

/// A missing name, a symlink and a file where a directory should be are all "not there".
pub(super) fn optional<T>(outcome: rustix::io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(Errno::NOENT | Errno::LOOP | Errno::NOTDIR | Errno::NXIO | Errno::NAMETOOLONG) => {
            Ok(None)
        }
        other => Ok(Some(other?)),
    }
}

pub(super) fn open_directory(parent: &File, name: &str) -> io::Result<Option<File>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(optional(fs::openat(parent, name, flags, Mode::empty()))?.map(File::from))
}

pub(super) fn open_regular(parent: &File, name: &str) -> io::Result<Option<(File, fs::Stat)>> {
    // Without NONBLOCK, opening a named pipe would wait for ever.
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let Some(file) = optional(fs::openat(parent, name, flags, Mode::empty()))? else {
        return Ok(None);
    };
    let stat = fs::fstat(&file)?;
    Ok(FileType::from_raw_mode(stat.st_mode).is_file().then(|| (file.into(), stat)))
}

/// Makes a file that does not exist yet.
pub(super) fn create(directory: &File, name: &str) -> Result<File, Errno> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    fs::openat(directory, name, flags, Mode::RUSR | Mode::WUSR).map(File::from)
}

/// Takes one of Dovecot's locks by making its file. If a crash leaves that behind, Dovecot breaks it in time.
pub(super) fn lock(directory: &File, name: &str) -> io::Result<File> {
    for _ in 0..LOCK_TRIES {
        match create(directory, name) {
            Err(Errno::EXIST) => std::thread::sleep(Duration::from_millis(20)),
            outcome => return Ok(outcome?),
        }
    }
    Err(io::Error::other(format!("its {name} stays taken")))
}
