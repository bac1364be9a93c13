//! A Maildir, handled as a mail server and its clients would.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Daemon, Kind, invent, message_id, wait_for};

pub struct Maildir {
    pub root: PathBuf,
}

fn unique() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("1800000000.M{}.test", COUNT.fetch_add(1, Ordering::Relaxed))
}

impl Maildir {
    pub fn create(root: PathBuf) -> Self {
        let maildir = Self { root };
        maildir.add_folder("");
        maildir
    }

    pub fn add_folder(&self, folder: &str) {
        ["tmp", "new", "cur"]
            .iter()
            .for_each(|name| fs::create_dir_all(self.root.join(folder).join(name)).unwrap());
    }

    /// A new path in a folder: in `new` without flags, and in `cur` with them.
    fn place(&self, folder: &str, flags: Option<&str>) -> PathBuf {
        self.add_folder(folder);
        self.root.join(folder).join(
            flags
                .map_or(format!("new/{}", unique()), |flags| format!("cur/{}:2,{flags}", unique())),
        )
    }

    pub fn put(&self, folder: &str, flags: Option<&str>, message: impl AsRef<[u8]>) -> PathBuf {
        let (path, draft) =
            (self.place(folder, flags), self.root.join(folder).join("tmp").join(unique()));
        fs::write(&draft, message).unwrap();
        fs::rename(draft, &path).unwrap();
        path
    }

    pub fn fill(&self, folder: &str, flags: &str, kind: Kind, count: usize) -> Vec<String> {
        (0..count)
            .map(|_| invent(kind))
            .inspect(|message| _ = self.put(folder, Some(flags), message))
            .collect()
    }

    /// Delivers a new message to the Inbox, and waits for its verdict.
    pub fn deliver(&self, daemon: &Daemon, kind: Kind) -> String {
        let message = invent(kind);
        self.put("", None, &message);
        daemon.wait_until("verdict", &message);
        message
    }

    /// Delivers spam, and waits until it is filed.
    pub fn deliver_spam(&self, daemon: &Daemon) -> String {
        let spam = self.deliver(daemon, Kind::Offer);
        daemon.wait_until("moved to=junk", &spam);
        spam
    }

    /// Waits until the daemon has dealt with all that happened so far: it handles events in order.
    pub fn settle(&self, daemon: &Daemon) {
        self.deliver(daemon, Kind::Letter);
        self.deliver(daemon, Kind::Letter);
    }

    /// The files that hold a message, relative to the root.
    pub fn find(&self, message: &str) -> Vec<String> {
        let files =
            glob::glob(&format!("{}/**/[nc][eu][wr]/*", self.root.display())).unwrap().flatten();
        let holds = |path: &PathBuf| {
            path.is_file()
                && fs::read_to_string(path).is_ok_and(|text| text.contains(message_id(message)))
        };
        files
            .filter(holds)
            .map(|path| super::text(path.strip_prefix(&self.root).unwrap()))
            .collect()
    }

    /// The folder of a message's only copy.
    #[track_caller]
    pub fn folder_of(&self, message: &str) -> String {
        let found = self.find(message);
        assert_eq!(found.len(), 1, "{found:?}");
        found[0].rsplitn(3, '/').nth(2).unwrap_or_default().to_owned()
    }

    pub fn file_of(&self, message: &str) -> PathBuf {
        self.root.join(wait_for("the message's file", || self.find(message).pop()))
    }

    /// Moves a message as Dovecot does: a link under a new name, and then an unlink.
    pub fn move_to(&self, message: &str, folder: &str, flags: Option<&str>) {
        let source = self.file_of(message);
        fs::hard_link(&source, self.place(folder, flags)).unwrap();
        fs::remove_file(source).unwrap();
    }

    pub fn flag(&self, message: &str, flags: &str) {
        let source = self.file_of(message);
        let name = source.file_name().unwrap().to_str().unwrap().split(':').next().unwrap();
        fs::rename(
            &source,
            source.parent().unwrap().with_file_name(format!("cur/{name}:2,{flags}")),
        )
        .unwrap();
    }
}
