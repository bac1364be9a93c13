//! Opens files and directories without following symlinks, since a Maildir's owner controls its names.

use std::fs::File;
use std::io;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;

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
