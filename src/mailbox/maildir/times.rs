//! What the file system says of a file's past.

use std::fs::File;

use rustix::fs::{self, AtFlags, FileType, StatxFlags, StatxTimestamp};
use rustix::io::{Errno, Result};

/// A second, in nanoseconds.
pub(super) const NANOS: i64 = 1_000_000_000;

/// A file's times in nanoseconds, its type and its identity.
#[derive(Clone, Copy, Debug)]
pub(super) struct Times {
    /// When it was written. A copy may be given its original's.
    pub written: i64,
    /// When it was last linked or renamed.
    pub changed: i64,
    /// When it was made, if the file system says.
    pub born: Option<i64>,
    pub kind: FileType,
    /// How many names it has.
    pub links: usize,
    inode: u64,
}

fn nanos(seconds: i64, nanos: i64) -> i64 {
    seconds.saturating_mul(NANOS).saturating_add(nanos)
}

impl Times {
    /// Those of a name in a directory, or with an empty name of the directory. A symlink is not followed.
    pub fn of(directory: &File, name: &str) -> Result<Self> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
        let time = |at: StatxTimestamp| nanos(at.tv_sec, at.tv_nsec.into());
        match fs::statx(directory, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME) {
            Ok(found) => Ok(Self {
                written: time(found.stx_mtime),
                changed: time(found.stx_ctime),
                born: (found.stx_mask & StatxFlags::BTIME.bits() != 0)
                    .then(|| time(found.stx_btime)),
                kind: FileType::from_raw_mode(found.stx_mode.into()),
                links: found.stx_nlink as usize,
                inode: found.stx_ino,
            }),
            Err(Errno::NOSYS) => fs::statat(directory, name, flags).map(|found| Self {
                written: nanos(found.st_mtime, found.st_mtime_nsec as i64),
                changed: nanos(found.st_ctime, found.st_ctime_nsec as i64),
                born: None,
                kind: FileType::from_raw_mode(found.st_mode),
                links: found.st_nlink as usize,
                inode: found.st_ino,
            }),
            Err(cause) => Err(cause),
        }
    }

    /// What it keeps when it is renamed or linked. An inode's number is used again at once, but not
    /// with the same time of birth.
    pub fn identity(self) -> i64 {
        self.inode as i64 ^ self.born.unwrap_or(0).rotate_left(32)
    }

    /// For how many seconds its content existed before the file did, which shows a copy that kept its times.
    pub fn age_at_birth(self) -> i64 {
        self.born.map_or(0, |born| born.saturating_sub(self.written) / NANOS)
    }
}
