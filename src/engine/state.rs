//! The state folder: its files, who owns them, and who may write.
//!
//! Every file is private to the folder's owner, also when root made it. One process at a time writes:
//! the daemon, or else one command.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

const STORE: &str = "store.sqlite";
const MODEL: &str = "model";
const PASSWORD: &str = "password";
/// Locked by the daemon for its life; it holds a [`Daemon`].
const DAEMON: &str = "daemon";
/// Locked by whichever process has the engine open, and not empty until that has saved the model.
const LOCK: &str = "lock";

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

/// The folder that holds the store and the model.
#[derive(Clone, Debug)]
pub struct StateDir(PathBuf);

impl StateDir {
    /// The state folder at this path, which need not exist yet.
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether it has a store. It is an error if we may not look.
    pub fn exists(&self) -> io::Result<bool> {
        // Opening the store itself would drop the locks that SQLite holds on it in this process.
        match rustix::fs::access(self.0.join(STORE), rustix::fs::Access::READ_OK)
            .map_err(io::Error::from)
        {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// A random password.
    pub fn new_secret() -> Result<String> {
        let mut bytes = [0; 18];
        getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
        Ok(encodify::base64::URL_SAFE_NO_PAD.encode(bytes))
    }

    /// Says who we are and whose folder it is, since that is nearly always the cause.
    fn cannot(&self, action: &str, name: &str, cause: io::Error) -> anyhow::Error {
        let path = self.0.join(name);
        if cause.kind() != ErrorKind::PermissionDenied {
            return anyhow!("cannot {action} {}: {cause}", path.display());
        }
        let nearest =
            self.0.ancestors().find_map(|folder| Some((folder, fs::metadata(folder).ok()?.uid())));
        let (folder, owner) = nearest.unwrap_or((&self.0, 0));
        let me = rustix::process::geteuid().as_raw();
        anyhow!(
            "cannot {action} {}: permission denied; we run as user {me} and {} belongs to user {owner}; \
             run as that user, or name another folder with --state",
            path.display(),
            folder.display()
        )
    }

    fn give_to_owner(&self, file: &File) -> io::Result<()> {
        let folder = fs::metadata(&self.0)?;
        if rustix::process::geteuid().is_root() && file.metadata()?.uid() != folder.uid() {
            std::os::unix::fs::fchown(file, Some(folder.uid()), Some(folder.gid()))?;
        }
        Ok(())
    }

    fn create(&self, name: &str) -> Result<File> {
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let mut options = File::options();
            options
                .read(true)
                .write(true)
                .create(true)
                .mode(0o600)
                .custom_flags(OFlags::NOFOLLOW.bits() as i32);
            let file = options.open(self.0.join(name))?;
            self.give_to_owner(&file).map(|()| file)
        };
        create().map_err(|cause| self.cannot("write", name, cause))
    }

    /// Replaces a file, so that a reader or a crash finds the old one or the new one, whole.
    fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let draft = format!("{name}.new");
        let mut file = self.create(&draft)?;
        let mut write = || {
            file.set_len(0)?;
            file.write_all(bytes)?;
            file.sync_data()?;
            fs::rename(self.0.join(&draft), self.0.join(name))
        };
        write().map_err(|cause| {
            let _ = fs::remove_file(self.0.join(&draft));
            self.cannot("write", name, cause)
        })
    }

    fn open(&self, name: &str) -> Result<Option<File>> {
        match File::open(self.0.join(name)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            outcome => outcome.map(Some).map_err(|cause| self.cannot("read", name, cause)),
        }
    }

    pub(super) fn store_file(&self) -> Result<PathBuf> {
        self.create(STORE).map(|_| self.0.join(STORE))
    }

    /// The live model's file, if there is one.
    pub fn model_file(&self) -> Result<Option<File>> {
        self.open(MODEL)
    }

    pub(super) fn write_model(&self, bytes: &[u8]) -> Result<()> {
        self.replace(MODEL, bytes)
    }

    /// The password for learning over HTTP, which is made at the first call, and its file.
    pub fn password(&self) -> Result<(String, PathBuf)> {
        let mut password = String::new();
        if let Some(mut file) = self.open(PASSWORD)? {
            file.read_to_string(&mut password)
                .map_err(|cause| self.cannot("read", PASSWORD, cause))?;
        }
        password = password.trim_start_matches('\u{feff}').trim().to_owned();
        if password.is_empty() {
            password = Self::new_secret()?;
            self.replace(PASSWORD, format!("{password}\n").as_bytes())?;
        }
        Ok((password, self.0.join(PASSWORD)))
    }

    /// Takes the right to open the engine, if it is free. It lasts until the file is dropped.
    pub fn try_lock(&self) -> Result<Option<File>> {
        let file = self.create(LOCK)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(self.cannot("lock", LOCK, cause)),
        }
    }

    /// Notes that the engine is open, or that it was closed with its model saved.
    pub(super) fn mark_open(&self, is_open: bool) -> Result<()> {
        self.create(LOCK)?
            .set_len(is_open.into())
            .map_err(|cause| self.cannot("write", LOCK, cause))
    }

    /// Whether a process died with the engine open, so that the model's file may lack lessons.
    pub fn was_left_open(&self) -> Result<bool> {
        Ok(self.open(LOCK)?.is_some_and(|file| {
            file.metadata().is_ok_and(|found| found.len() > 0) && file.try_lock_shared().is_ok()
        }))
    }

    /// Claims the folder for a daemon, until the file is dropped.
    pub fn claim(&self) -> Result<File> {
        let file = self.create(DAEMON)?;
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
                self.0.display()
            );
        }
        file.set_len(0)?;
        Ok(file)
    }

    /// Says in a claim's file how to reach its daemon.
    pub fn publish(&self, mut claim: &File, daemon: &Daemon) -> Result<()> {
        claim
            .write_all(&serde_json::to_vec(daemon)?)
            .with_context(|| format!("cannot write to {}", self.0.display()))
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
}
