//! Takes a few of a Maildir's messages, by which it can be recognised under another path.

use std::io;

use super::disk::Maildir;

/// A sample has up to this many messages.
const SIZE: usize = 24;

/// One message of a sample.
pub(in crate::mailbox) struct Sampled<T> {
    pub folder: String,
    pub name: String,
    /// What was made of its bytes.
    pub content: T,
}

impl Maildir {
    /// What its Inbox keeps when it is renamed.
    pub fn inbox_identity(&self) -> Option<i64> {
        let folders =
            ["INBOX", "Inbox", ""].into_iter().filter_map(|name| self.folder(name).ok()?);
        folders.filter(|folder| folder.is_whole()).find_map(|folder| folder.identity().ok())
    }

    /// How many messages it has, and a sample of them. Names begin with a time, and the sample is spread over
    /// the older half, since newer mail may have come while nobody was watching.
    pub fn sample<T>(&self, read: impl Fn(&[u8]) -> T) -> io::Result<(usize, Vec<Sampled<T>>)> {
        let (directories, mut files) = (self.directories()?.0, Vec::new());
        for directory in &directories {
            let listed = self.folder(&directory.name)?.map(|open| open.list()).transpose()?;
            files.extend(
                listed.into_iter().flatten().map(|(name, detail)| (name, detail, &directory.name)),
            );
        }
        files.sort_unstable();
        let (count, mut sample) = (files.len(), Vec::new());
        files.truncate(SIZE.max(count / 2));
        for (name, detail, folder) in files.into_iter().step_by((count / 2).div_ceil(SIZE).max(1)) {
            let bytes = self.folder(folder)?.and_then(|open| open.read(&name, &detail).ok()?);
            sample.extend(bytes.map(|bytes| Sampled {
                folder: folder.clone(),
                name,
                content: read(&bytes),
            }));
        }
        Ok((count, sample))
    }
}
