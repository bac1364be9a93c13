//! Subscribes a mailbox's owner to a folder that we make. Thunderbird shows no other folders.
//!
//! The list is replaced as Dovecot does it: the new one is written to the lock file, which then takes its name.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;

use rustix::fs::{self, AtFlags, Mode};

use super::open::{lock, open_regular, optional};

/// A longer list is not one that a mail server wrote, and is left alone.
const MAX_BYTES: u64 = 4 << 20;

/// Adds a top-level folder to the subscriptions of the Maildir in this directory.
pub(super) fn subscribe(root: &File, folder: &str) -> io::Result<()> {
    let has =
        |name| optional(fs::statat(root, name, AtFlags::SYMLINK_NOFOLLOW)).map(|it| it.is_some());
    // Both versions of Dovecot's format have a top-level folder's bare name on a line.
    let is_courier =
        (has("courierimapsubscribed")? || has("courierimapuiddb")?) && !has("dovecot-uidlist")?;
    let (list, line) = match is_courier {
        true => ("courierimapsubscribed", format!("INBOX.{folder}")),
        false => ("subscriptions", folder.to_owned()),
    };
    let lock_name = format!("{list}.lock");
    let draft = lock(root, &lock_name)?;
    let replace = || {
        let mut text = Vec::new();
        match open_regular(root, list)? {
            Some((old, stat)) if stat.st_size as u64 <= MAX_BYTES && stat.st_nlink == 1 => {
                old.take(MAX_BYTES).read_to_end(&mut text)?;
            }
            None if !has(list)? => {}
            _ => return Err(io::Error::other(format!("its file {list} is a link, or is no list"))),
        }
        if text.last().is_some_and(|&last| last != b'\n') {
            text.push(b'\n');
        }
        if !text.split(|&byte| byte == b'\n').any(|known| known == line.as_bytes()) {
            writeln!(text, "{line}")?;
        }
        write_for_owner(&draft, &text, root)?;
        Ok(fs::renameat(root, &lock_name, root, list)?)
    };
    replace().inspect_err(|_| _ = fs::unlinkat(root, &lock_name, AtFlags::empty()))
}

fn write_for_owner(mut file: &File, text: &[u8], directory: &File) -> io::Result<()> {
    let like = directory.metadata()?;
    file.write_all(text)?;
    fs::fchmod(file, Mode::from_raw_mode(like.mode() & 0o666))?;
    if std::os::unix::fs::fchown(file, Some(like.uid()), Some(like.gid())).is_err() {
        // If it has to stay ours, its owner can still read and replace it. The folder keeps others out.
        fs::fchmod(file, Mode::from_raw_mode(0o644 | like.mode() & 0o660))?;
    }
    file.sync_all()
}
