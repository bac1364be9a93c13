//! Writes files so that a reader sees the old content or the new, and can put the old back.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use tempfile::NamedTempFile;

/// A file, and the content that it is to have.
pub(super) struct Change {
    pub path: PathBuf,
    pub text: String,
    before: Option<Vec<u8>>,
}

impl Change {
    /// There is none if the file already has that content.
    pub fn of(path: &Path, text: String) -> Result<Option<Self>> {
        let before = match fs::read(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            read => Some(read.with_context(|| format!("cannot read {}", path.display()))?),
        };
        let is_same = before.as_deref() == Some(text.as_bytes());
        Ok((!is_same).then(|| Self { path: path.into(), text, before }))
    }

    pub fn make(&self) -> Result<()> {
        replace(&self.path, self.text.as_bytes()).map_err(|cause| cannot_write(&self.path, &cause))
    }

    pub fn undo(&self) -> Result<()> {
        let undone = match &self.before {
            Some(bytes) => replace(&self.path, bytes),
            None => fs::remove_file(&self.path),
        };
        undone.map_err(|cause| cannot_write(&self.path, &cause))
    }
}

pub(super) fn cannot_write(path: &Path, cause: &io::Error) -> anyhow::Error {
    let is_denied = cause.kind() == ErrorKind::PermissionDenied;
    let remedy = if is_denied { "; run setup as root" } else { "" };
    anyhow!("cannot write {}: {cause}{remedy}", path.display())
}

/// A file that only this user can read, in the folder of `path`. It is deleted unless it is persisted.
pub(super) fn draft(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        DirBuilder::new().mode(0o700).create(folder)?;
        // The service has to read what root writes, whatever root's umask.
        if rustix::process::geteuid().is_root() {
            fs::set_permissions(folder, Permissions::from_mode(0o755))?;
        }
    }
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// A file keeps its owner and mode, and a symlink stays one.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let file = draft(&path, content)?;
    let mut mode = Permissions::from_mode(0o644);
    if let Ok(old) = path.metadata() {
        fchown(file.as_file(), Some(old.uid()), Some(old.gid()))?;
        mode = old.permissions();
    }
    file.as_file().set_permissions(mode)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_keeps_the_mode_and_the_symlink_and_can_be_undone() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link, new] = ["file", "link", "a/new"].map(|name| folder.path().join(name));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        assert!(Change::of(&link, "old".into()).unwrap().is_none());

        let changes = [&link, &new].map(|path| Change::of(path, "new".into()).unwrap().unwrap());
        changes.iter().for_each(|change| change.make().unwrap());
        assert_eq!([&file, &new].map(|path| fs::read(path).unwrap()), [b"new", b"new"]);
        assert!(link.is_symlink() && file.metadata().unwrap().mode() & 0o777 == 0o640);

        changes.iter().for_each(|change| change.undo().unwrap());
        assert!(fs::read(&file).unwrap() == b"old" && !new.exists());
    }
}
