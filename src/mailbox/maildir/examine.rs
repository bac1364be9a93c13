//! Says what would keep this process from reading the Maildirs or filing in them.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, ensure};
use rustix::fs::{Access, AtFlags, CWD};

use super::backend::{DROP_IN, cannot};
use super::discovery::{Found, find};
use super::disk::Maildir;
use super::names;
use crate::lessons::Role;
use crate::mailbox::settings::is_listed;
use crate::mailbox::{Checkup, Settings};

pub(in crate::mailbox) fn examine_all(settings: &Settings, checkup: &mut Checkup) {
    let Found { maildirs, faults, troubles } = find(&settings.maildirs);
    if maildirs.is_empty()
        && faults.is_empty()
        && troubles.is_empty()
        && !settings.maildirs.is_empty()
    {
        checkup.faults.push(format!(
            "no Maildir matches {}; mend `maildirs` under [watch], unless no mail has come yet",
            settings.maildirs.join(" or ")
        ));
    }
    checkup.maildirs = maildirs.len();
    let others: Vec<_> = maildirs
        .iter()
        .filter_map(|maildir| examine_one(maildir, settings, checkup).err())
        .collect();
    checkup
        .faults
        .extend(faults.iter().chain(&troubles).chain(&others).map(|cause| format!("{cause:#}")));
}

fn may(action: &str, path: &Path, access: Access) -> Result<()> {
    rustix::fs::accessat(CWD, path, access | Access::EXEC_OK, AtFlags::EACCESS)
        .map_err(|cause| cannot(action, path, &io::Error::from(cause)))
}

/// CAP_CHOWN is bit 0 of the effective set (capabilities(7)).
fn may_give_away() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let set = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    set.and_then(|set| u64::from_str_radix(set.trim(), 16).ok()).is_some_and(|set| set & 1 == 1)
}

fn examine_one(maildir: &Maildir, settings: &Settings, checkup: &mut Checkup) -> Result<()> {
    let root = &maildir.path;
    let (directories, unread) =
        maildir.directories().map_err(|cause| cannot("read", root, &cause))?;
    checkup.watches += directories.iter().map(|found| 1 + found.subfolders.len()).sum::<usize>();
    checkup.polled += usize::from(maildir.is_shared());
    if let Some((name, cause)) = unread {
        return Err(cannot("read", &root.join(name), &cause));
    }
    let moves = !settings.dry_run && !is_listed(&settings.never_move, &names::mailbox_name(root));
    let mut has_junk = false;
    for (directory, role) in maildir.with_roles(directories, &settings.folders) {
        for (subfolder, _) in &directory.subfolders {
            let path = root.join(&directory.name).join(subfolder);
            may("read", &path, Access::READ_OK)?;
            if moves && matches!(role, Role::Inbox | Role::Junk) {
                may("move messages in", &path, Access::WRITE_OK)?;
            }
            has_junk |= role == Role::Junk;
        }
    }
    if moves && !has_junk {
        may("make a Junk folder in", root, Access::WRITE_OK)?;
        let like = root.metadata()?;
        let groups = rustix::process::getgroups()?.into_iter().chain([rustix::process::getegid()]);
        let is_ours = like.uid() == rustix::process::geteuid().as_raw()
            || (like.mode() & 0o2070 == 0o2070
                && groups.map(|group| group.as_raw()).any(|group| group == like.gid()));
        ensure!(
            is_ours || may_give_away(),
            "cannot give a new Junk folder in {} to its owner; make that folder, or {DROP_IN}",
            root.display()
        );
        checkup.without_junk += 1;
    }
    Ok(())
}
