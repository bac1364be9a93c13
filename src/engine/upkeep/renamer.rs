//! Carries what a mailbox has taught over to its new name.
//!
//! Its weights in the model and its correspondents are stored under hashes of its name, which cannot be
//! converted. So the mailbox goes on being hashed under its old name. No retrain is needed, and older models stay right.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use tracing::info;

use crate::engine::directory::addresses::Directory;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::engine::node::state::StateDir;
use crate::engine::sorting::sorters::Sorters;
use crate::engine::training::changes::Teaching;
use crate::engine::training::live_model::LiveModel;
use crate::engine::training::teacher::Teacher;
use crate::engine::verdicts::log::VerdictLog;
use crate::lessons::Source;
use crate::store::{Mailbox, Store};

/// Lessons are carried over this many at a time.
const PAGE: usize = 500;

/// Renames mailboxes.
pub struct Renamer {
    store: Store,
    state: StateDir,
    key: HashKey,
    directory: Arc<Directory>,
    verdicts: Arc<VerdictLog>,
    model: Arc<LiveModel>,
    teacher: Arc<Teacher>,
    sorters: Arc<Sorters>,
}

impl Renamer {
    pub fn new(
        node: &Node,
        directory: &Arc<Directory>,
        verdicts: &Arc<VerdictLog>,
        model: &Arc<LiveModel>,
        teacher: &Arc<Teacher>,
        sorters: &Arc<Sorters>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            state: node.state.clone(),
            key: node.key.clone(),
            directory: Arc::clone(directory),
            verdicts: Arc::clone(verdicts),
            model: Arc::clone(model),
            teacher: Arc::clone(teacher),
            sorters: Arc::clone(sorters),
        })
    }

    /// Gives a mailbox a new name and location. If the new location has meanwhile been watched as a
    /// mailbox of its own, that is `copy`, and it is merged into this one.
    pub async fn rename(
        &self,
        mailbox: &Mailbox,
        name: &str,
        location: &str,
        copy: Option<&Mailbox>,
    ) -> Result<()> {
        if let Some(copy) = copy {
            self.take_lessons(mailbox, copy).await?;
        }
        self.directory.save(&self.store).await?;
        self.verdicts.save().await?;
        {
            let _no_lessons_meanwhile = self.model.lock().await;
            let (copy, hash) = (copy.map(|copy| copy.id), |name: &str| self.key.mailbox_hash(name));
            self.store.rename_mailbox(mailbox.id, [name, location], copy, hash).await?;
            self.directory.mailboxes.load(&self.store).await?;
        }
        info!(mailbox = name, was = mailbox.name, location, "mailbox moved");
        self.state.remove_sorter(self.key.mailbox_hash(&mailbox.name))?;
        [name, &mailbox.name].into_iter().for_each(|name| self.sorters.note_refiled(name));
        Ok(())
    }

    /// Withdraws a copy's lessons, after giving the original its corrections and those on mail that
    /// only the copy has had. After a crash it is safe to run this again.
    async fn take_lessons(&self, original: &Mailbox, copy: &Mailbox) -> Result<()> {
        let own = HashSet::<_>::from_iter(
            self.store.records(copy.id).messages_unknown_to(original.id).await?,
        );
        for digests in self.store.messages_taught(copy).await?.chunks(PAGE) {
            let lessons = self.store.lessons_on(Some(&copy.name), digests).await?;
            let ids: Vec<_> = lessons.iter().map(|lesson| lesson.id).collect();
            let parsed_messages = self.store.parsed_messages(&ids).await?;
            let (mut given, mut withdrawn) = (Vec::new(), Vec::new());
            for lesson in lessons {
                let withdrawal = Teaching {
                    digest: lesson.digest,
                    label: None,
                    parsed: None,
                    arrived: lesson.arrived,
                };
                let is_deliberate =
                    lesson.label.is_some_and(|label| label.source >= Source::Tidying);
                if is_deliberate || own.contains(&lesson.digest) {
                    let parsed =
                        parsed_messages.get(&lesson.id).and_then(|packed| packed.unpack().ok());
                    given.push(Teaching { label: lesson.label, parsed, ..withdrawal.clone() });
                }
                withdrawn.push(withdrawal);
            }
            self.teacher.learn(Some(&original.name), given).await?;
            self.teacher.learn(Some(&copy.name), withdrawn).await?;
        }
        Ok(())
    }
}
