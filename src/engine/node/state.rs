//! The state folder: its files, who owns them, and who may write.
//!
//! Every file is private to the folder's owner, also when root made it. One process at a time writes:
//! the daemon, or else one command.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::model::{self, Model};
use crate::store::{self, Database};

const STORE: &str = "store.sqlite";
const MODEL: &str = "model";
const CORRESPONDENTS: &str = "correspondents";
/// The subfolder for the search index.
pub const SEARCH: &str = "search";
/// The subfolder for the folder sorters.
pub const SORTERS: &str = "sorters";
const PASSWORD: &str = "password";
/// Locked by the daemon for its life; it holds a [`Daemon`].
const DAEMON: &str = "daemon";
/// Locked by whichever process has the engine open. It is emptied once that process has saved the model
/// and closed, so a file that is not empty and not locked shows a crash.
const LOCK: &str = "lock";

/// With less room than this, the disk counts as full.
const MIN_FREE_BYTES: u64 = 1 << 20;

/// How a command reaches the running daemon.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Daemon {
    /// Its process.
    pub pid: u32,
    /// Its HTTP listener.
    pub address: String,
    /// A password that is good until it stops.
    pub token: String,
}

/// What an error calls the user with this number.
pub fn user_name(uid: u32) -> String {
    uzers::get_user_by_uid(uid)
        .map_or(format!("user {uid}"), |user| user.name().to_string_lossy().into_owned())
}

/// The folder that holds the store and the model.
#[derive(Clone, Debug)]
pub struct StateDir {
    path: PathBuf,
    /// The store is elsewhere, and other nodes change it.
    is_shared: bool,
}

impl StateDir {
    /// The state folder at this path, which need not exist yet.
    pub fn new(path: PathBuf, store: &store::Settings) -> Self {
        Self { path, is_shared: store.url.is_some() }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it has a store. It is an error if we may not look.
    pub fn exists(&self) -> io::Result<bool> {
        // Opening the store itself would drop the locks that SQLite holds on it in this process.
        match rustix::fs::access(self.path.join(STORE), rustix::fs::Access::READ_OK)
            .map_err(io::Error::from)
        {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(self.is_shared),
            outcome => outcome.map(|()| true),
        }
    }

    /// A random password.
    pub fn new_secret() -> Result<String> {
        let mut bytes = [0; 18];
        getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
        Ok(encodify::base64::URL_SAFE_NO_PAD.encode(bytes))
    }

    /// The error for a failed file operation. If permission was denied, it says which user we run as and
    /// who owns the folder, since that is nearly always the cause.
    pub fn cannot(&self, action: &str, name: &str, cause: io::Error) -> anyhow::Error {
        let path = self.path.join(name);
        if cause.kind() != ErrorKind::PermissionDenied {
            return anyhow!("cannot {action} {}: {cause}", path.display());
        }
        let nearest = self
            .path
            .ancestors()
            .find_map(|folder| Some((folder, fs::metadata(folder).ok()?.uid())));
        let (folder, owner) = nearest.unwrap_or((&self.path, 0));
        let [me, owner] = [rustix::process::geteuid().as_raw(), owner].map(user_name);
        anyhow!(
            "cannot {action} {}: permission denied; we run as {me} and {} belongs to {owner}; \
             run as that user, or name another folder with --state",
            path.display(),
            folder.display()
        )
    }

    pub fn give_to_owner(&self, file: &File) -> io::Result<()> {
        let folder = fs::metadata(&self.path)?;
        if rustix::process::geteuid().is_root() && file.metadata()?.uid() != folder.uid() {
            std::os::unix::fs::fchown(file, Some(folder.uid()), Some(folder.gid()))?;
        }
        Ok(())
    }

    fn create(&self, name: &str) -> Result<File> {
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
            let mut options = File::options();
            options
                .read(true)
                .write(true)
                .create(true)
                .mode(0o600)
                .custom_flags(OFlags::NOFOLLOW.bits() as i32);
            let file = options.open(self.path.join(name))?;
            self.give_to_owner(&file).map(|()| file)
        };
        create().map_err(|cause| self.cannot("write", name, cause))
    }

    /// Replaces a file, so that a reader or a crash finds the old one or the new one, whole.
    pub fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.replace_with(name, &[bytes])
    }

    fn replace_with(&self, name: &str, pieces: &[&[u8]]) -> Result<()> {
        let draft = format!("{name}.new");
        let mut file = self.create(&draft)?;
        let mut write = || {
            file.set_len(0)?;
            pieces.iter().try_for_each(|piece| file.write_all(piece))?;
            file.sync_data()?;
            fs::rename(self.path.join(&draft), self.path.join(name))
        };
        write().map_err(|cause| {
            let _ = fs::remove_file(self.path.join(&draft));
            self.cannot("write", name, cause)
        })
    }

    pub fn open(&self, name: &str) -> Result<Option<File>> {
        match File::open(self.path.join(name)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            outcome => outcome.map(Some).map_err(|cause| self.cannot("read", name, cause)),
        }
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(mut file) = self.open(name)? else { return Ok(None) };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|cause| self.cannot("read", name, cause))?;
        Ok(Some(bytes))
    }

    /// Opens a file to lock it, which works on a read-only disk too.
    fn lockable(&self, name: &str) -> Result<File> {
        self.create(name).or_else(|cause| self.open(name).ok().flatten().ok_or(cause))
    }

    /// The SQLite store's file.
    pub fn store_file(&self) -> PathBuf {
        self.path.join(STORE)
    }

    /// Where the store is.
    pub fn database(&self, settings: &store::Settings) -> Database {
        match &settings.url {
            Some(url) => Database::Server(url.clone(), settings.password_file.clone()),
            None => Database::File(self.store_file()),
        }
    }

    /// Readies the folder for the engine. If it cannot be written to, [`StateDir::check_room`] says so.
    pub fn prepare(&self) {
        if !self.is_shared {
            let _ = self.create(STORE);
        }
        let _ = self.mark_open(true);
    }

    /// Says why nothing can be written here, if that is so.
    pub fn check_room(&self) -> Result<()> {
        let (path, write) = (self.path.display(), rustix::fs::Access::WRITE_OK);
        if let Err(cause) =
            rustix::fs::accessat(rustix::fs::CWD, &self.path, write, rustix::fs::AtFlags::EACCESS)
        {
            bail!("the state folder {path} is read-only ({cause}); make it writable for this user");
        }
        let disk = rustix::fs::statvfs(&self.path)?;
        let free = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
        if disk.f_blocks > 0 && free.saturating_mul(disk.f_frsize) < MIN_FREE_BYTES {
            bail!("the disk that holds {path} is full; make room on it");
        }
        Ok(())
    }

    /// An empty file, in which to build a store that [`StateDir::replace_store`] puts in place.
    pub fn draft_store(&self) -> Result<PathBuf> {
        let draft = format!("{STORE}.new");
        self.remove_draft_journals()?;
        self.create(&draft)?.set_len(0)?;
        Ok(self.path.join(draft))
    }

    /// Removes what SQLite leaves beside the draft.
    pub fn remove_draft_journals(&self) -> Result<()> {
        ["wal", "shm", "journal"]
            .iter()
            .try_for_each(|kind| self.remove(&[&format!("{STORE}.new-{kind}")]))
    }

    /// Gives the SQLite store, which is no longer used, a name that says so, and returns its path.
    pub fn retire_store(&self) -> Result<PathBuf> {
        for ending in ["-wal", "-shm", ""] {
            let [old, new] = ["", ".old"].map(|mark| format!("{STORE}{mark}{ending}"));
            match fs::rename(self.path.join(&old), self.path.join(new)) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(self.cannot("rename", &old, cause));
                }
                _ => {}
            }
        }
        Ok(self.path.join(format!("{STORE}.old")))
    }

    /// Makes the draft the store.
    pub fn replace_store(&self, draft: &Path) -> Result<()> {
        File::open(draft)?.sync_all()?;
        self.remove(&[&format!("{STORE}-wal"), &format!("{STORE}-shm")])?;
        fs::rename(draft, self.store_file()).map_err(|cause| self.cannot("write", STORE, cause))?;
        Ok(File::open(&self.path)?.sync_all()?)
    }

    /// Removes the files that are made from the store: the model, the search index, the sorters and the correspondents.
    pub fn remove_copies(&self) -> Result<()> {
        self.remove_folder(SEARCH)?;
        self.remove_folder(SORTERS)?;
        self.remove(&[MODEL, CORRESPONDENTS])
    }

    pub fn remove(&self, names: &[&str]) -> Result<()> {
        names.iter().try_for_each(|name| match fs::remove_file(self.path.join(name)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(self.cannot("remove", name, cause))
            }
            _ => Ok(()),
        })
    }

    pub fn read_correspondents(&self) -> Result<Option<Vec<u8>>> {
        self.read(CORRESPONDENTS)
    }

    pub fn write_correspondents(&self, bytes: &[u8]) -> Result<()> {
        self.replace(CORRESPONDENTS, bytes)
    }

    /// The live model's file, if there is one.
    pub fn model_file(&self) -> Result<Option<File>> {
        self.open(MODEL)
    }

    /// The live model, mapped, unless its file is unusable or its threshold was placed for another `lost_ham_percent`.
    pub fn mapped_model(&self, settings: &model::Settings) -> Result<Option<Model>> {
        let model = self.model_file()?.and_then(|file| Model::map(&file).ok());
        Ok(model.filter(|model| model.summary.lost_ham_percent == settings.lost_ham_percent))
    }

    pub fn write_model(&self, pieces: &[&[u8]]) -> Result<()> {
        self.replace_with(MODEL, pieces)
    }

    /// The password for learning over HTTP, which is made at the first call, and its file.
    pub fn password(&self) -> Result<(String, PathBuf)> {
        let bytes = self.read(PASSWORD)?.unwrap_or_default();
        let mut password = store::password_in(&bytes).unwrap_or_default().trim().to_owned();
        if password.is_empty() {
            password = Self::new_secret()?;
            self.replace(PASSWORD, format!("{password}\n").as_bytes())?;
        }
        Ok((password, self.path.join(PASSWORD)))
    }

    /// Takes the right to open the engine, if it is free. It lasts until the file is dropped.
    pub fn try_lock(&self) -> Result<Option<File>> {
        let file = self.lockable(LOCK)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(self.cannot("lock", LOCK, cause)),
        }
    }

    /// Notes that the engine is open, or that it was closed with its model saved.
    pub fn mark_open(&self, is_open: bool) -> Result<()> {
        self.create(LOCK)?
            .set_len(is_open.into())
            .map_err(|cause| self.cannot("write", LOCK, cause))
    }

    /// Whether the model's file may lack lessons and no daemon is here to save it: a process died with
    /// the engine open, or other nodes may have learned.
    pub fn is_model_behind(&self) -> Result<bool> {
        if self.is_shared {
            return Ok(self.daemon()?.is_none());
        }
        Ok(self.open(LOCK)?.is_some_and(|file| {
            file.metadata().is_ok_and(|found| found.len() > 0) && file.try_lock_shared().is_ok()
        }))
    }

    /// Claims the folder for a daemon, until the file is dropped.
    pub fn claim(&self) -> Result<File> {
        let file = self.lockable(DAEMON)?;
        // A command that asks for the daemon holds this lock for an instant.
        let is_free = (0..20).any(|_| {
            file.try_lock()
                .inspect_err(|_| std::thread::sleep(std::time::Duration::from_millis(10)))
                .is_ok()
        });
        if !is_free {
            let process =
                self.daemon()?.map_or(String::new(), |daemon| format!(" (process {})", daemon.pid));
            bail!(
                "another mailweir{process} is already running on {}; stop it, or name another folder with --state",
                self.path.display()
            );
        }
        let _ = self.write_claim("");
        Ok(file)
    }

    /// Writes the daemon's file in place and at a fixed length, so that it needs no new room on a full disk.
    fn write_claim(&self, text: &str) -> Result<()> {
        let written = self.create(DAEMON)?.write_all_at(format!("{text:<511}\n").as_bytes(), 0);
        written.map_err(|cause| self.cannot("write", DAEMON, cause))
    }

    /// Says in the claimed folder how to reach its daemon.
    pub fn publish(&self, daemon: &Daemon) -> Result<()> {
        self.write_claim(&serde_json::to_string(daemon)?)
    }

    /// The daemon that runs on this folder and is ready, if any.
    pub fn daemon(&self) -> Result<Option<Daemon>> {
        let Some(mut file) = self.open(DAEMON)?.filter(|file| file.try_lock_shared().is_err())
        else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(serde_json::from_slice(&bytes).ok())
    }

    /// Deletes a folder, if it is there.
    pub fn remove_folder(&self, name: &str) -> Result<()> {
        match fs::remove_dir_all(self.path().join(name)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(self.cannot("delete", name, cause))
            }
            _ => Ok(()),
        }
    }
}
