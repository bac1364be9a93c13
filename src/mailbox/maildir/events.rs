//! Turns file events into hints of where each mailbox should look.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::{Mutex, RwLock};

use super::names::{self, SUBFOLDERS};
use crate::engine::Part;
use crate::mailbox::hints::HintQueue;
use crate::mailbox::services::Services;

/// With more files than this waiting, listing the folders is quicker.
const MAX_FILE_HINTS: usize = 20_000;

impl HintQueue {
    fn on_event(&self, below: &Path) {
        let parts: Vec<_> = below.iter().map(|part| part.to_string_lossy()).collect();
        match &parts[..] {
            [folder @ .., subfolder, file] if SUBFOLDERS.contains(&subfolder.as_ref()) => {
                let (name, detail) = names::split(subfolder, file);
                self.hint(|hints| {
                    if hints.files.len() >= MAX_FILE_HINTS {
                        hints.everything = true;
                    } else if !name.starts_with('.') {
                        hints.files.entry((folder.join("/"), name)).or_default().push(detail);
                    }
                });
            }
            // Servers and sync tools rewrite their own files beside the folders all the time.
            [.., last]
                if [
                    "dovecot",
                    "maildir",
                    "subscriptions",
                    "courier",
                    ".mbsync",
                    ".uidvalidity",
                ]
                .iter()
                .any(|own| last.starts_with(own)) => {}
            _ => self.hint(|hints| hints.everything = true),
        }
    }
}

type Routes = Arc<RwLock<HashMap<PathBuf, Arc<HintQueue>>>>;

/// The one watcher that all mailboxes share.
pub(in crate::mailbox) struct Events {
    watcher: Result<Mutex<RecommendedWatcher>, String>,
    routes: Routes,
}

impl Events {
    pub fn new(services: Services) -> Self {
        let routes = Routes::default();
        let shared = Arc::clone(&routes);
        let on_event = move |event: notify::Result<notify::Event>| {
            let routes = shared.read();
            let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
                services.metrics().overflows.inc();
                let cause = anyhow!(
                    "file events were lost, so every mailbox is compared with the store; raise fs.inotify.max_queued_events if this recurs"
                );
                services.problems().note(Part::Events, Some(&cause));
                services.problems().mend(&Part::Events);
                return routes
                    .values()
                    .for_each(|queue| queue.hint(|hints| hints.everything = true));
            };
            for path in &event.paths {
                if let Some((root, queue)) =
                    path.ancestors().find_map(|root| routes.get_key_value(root))
                {
                    queue.on_event(path.strip_prefix(root).unwrap_or(path));
                }
            }
        };
        let kinds = EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME;
        let config = notify::Config::default().with_follow_symlinks(false).with_event_kinds(kinds);
        let watcher = RecommendedWatcher::new(on_event, config);
        Self {
            watcher: watcher
                .map(Mutex::new)
                .map_err(|cause| format!("{cause}; raise fs.inotify.max_user_instances")),
            routes,
        }
    }

    pub fn route(&self, root: &Path, queue: Option<Arc<HintQueue>>) {
        match queue {
            Some(queue) => self.routes.write().insert(root.to_owned(), queue),
            None => self.routes.write().remove(root),
        };
    }

    /// Makes `watched` equal to `wanted`, as far as it can. A directory is its path and its identity,
    /// since a watch stays with a directory that is renamed, and another may take its path.
    pub fn update(
        &self,
        watched: &mut HashSet<(PathBuf, i64)>,
        wanted: HashSet<(PathBuf, i64)>,
    ) -> Result<()> {
        if *watched == wanted {
            return Ok(());
        }
        let failed = |path: &Path, cause: &str| {
            anyhow!("cannot watch {}: {cause} (polling meanwhile)", path.display())
        };
        let mut watcher = match (&self.watcher, wanted.iter().next()) {
            (Ok(watcher), _) => watcher.lock(),
            (Err(cause), first) => {
                return first.map_or(Ok(()), |(path, _)| Err(failed(path, cause)));
            }
        };
        for (path, _) in watched.extract_if(|entry| !wanted.contains(entry)) {
            let _ = watcher.unwatch(&path);
        }
        for entry in wanted {
            if !watched.contains(&entry) {
                match watcher
                    .watch(&entry.0, RecursiveMode::NonRecursive)
                    .map_err(|cause| cause.kind)
                {
                    Ok(()) => _ = watched.insert(entry),
                    Err(notify::ErrorKind::PathNotFound) => {}
                    Err(notify::ErrorKind::MaxFilesWatch) => {
                        return Err(failed(
                            &entry.0,
                            "inotify watch limit reached; raise fs.inotify.max_user_watches",
                        ));
                    }
                    Err(kind) => {
                        return Err(failed(&entry.0, &notify::Error::new(kind).to_string()));
                    }
                }
            }
        }
        Ok(())
    }
}
