//! Folders inside the state, for files that a library writes. They are as private as the rest.

use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;

use anyhow::Result;
use rustix::fs::{CWD, Dir, Mode, OFlags, openat};

use super::state::StateDir;

/// Root may be working in a folder that another user controls, so no link is followed.
const PLAINLY: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

impl StateDir {
    fn open_folder(&self, name: &str) -> io::Result<File> {
        Ok(openat(CWD, self.path().join(name), PLAINLY | OFlags::DIRECTORY, Mode::empty())?.into())
    }

    /// The folder with this name, which is made if it is missing.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.path().join(name);
        let make = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            self.give_to_owner(&self.open_folder(name)?)
        };
        make().map_err(|cause| self.cannot("make", name, cause)).map(|()| path)
    }

    /// Gives a folder's files to the state's owner alone.
    pub fn make_private(&self, name: &str) -> Result<()> {
        let work = || {
            let folder = self.open_folder(name)?;
            for entry in Dir::read_from(&folder)? {
                // The library may have removed it meanwhile.
                let Ok(file) = openat(&folder, entry?.file_name(), PLAINLY, Mode::empty()) else {
                    continue;
                };
                let file = File::from(file);
                let found = file.metadata()?;
                if found.is_file() && found.nlink() == 1 {
                    if found.mode() & 0o077 != 0 {
                        file.set_permissions(Permissions::from_mode(0o600))?;
                    }
                    self.give_to_owner(&file)?;
                }
            }
            Ok(())
        };
        work().map_err(|cause| self.cannot("write", name, cause))
    }
}
