//! Carries what a mailbox has taught over to its new name.
//!
//! Its block in the model and its correspondents go by a hash that cannot be recomputed, so the new
//! name inherits what the old one was hashed as. No retrain is needed, and older models stay right.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use tracing::info;

use super::{Engine, Teaching};
use crate::lessons::Source;
use crate::store::Mailbox;

/// Lessons are carried over this many at a time.
const PAGE: usize = 500;

impl Engine {
    /// What is hashed for a mailbox: its name, unless a rename has touched that.
    pub(super) fn hashed_name(&self, mailbox: &str) -> String {
        let keys = self.correspondents.keys.read();
        keys.get(&self.mailbox_hash(mailbox)).map_or(mailbox, String::as_str).to_owned()
    }

    /// Gives a mailbox a new name and location. `copy` has been watched there meanwhile, and becomes part of it.
    pub async fn rename_mailbox(
        self: &Arc<Self>,
        mailbox: &Mailbox,
        [name, location]: [&str; 2],
        copy: Option<&Mailbox>,
    ) -> Result<()> {
        if let Some(copy) = copy {
            self.take_lessons(mailbox, copy).await?;
        }
        self.correspondents.save(&self.store).await?;
        self.save_journal().await?;
        {
            let _turn = self.teaching.lock().await;
            let (copy, hash) = (copy.map(|copy| copy.id), |name: &str| self.mailbox_hash(name));
            self.store.rename_mailbox(mailbox.id, [name, location], copy, hash).await?;
            self.correspondents.load_mailboxes(&self.store).await?;
        }
        info!(mailbox = name, was = mailbox.name, location, "mailbox moved");
        self.state.remove_sorter(self.mailbox_hash(&mailbox.name))?;
        [name, &mailbox.name].into_iter().for_each(|name| self.note_refiled(name));
        Ok(())
    }

    /// Withdraws a copy's lessons, after giving the original its corrections and those on mail that
    /// only the copy has had. A crash in between repeats harmlessly.
    async fn take_lessons(self: &Arc<Self>, original: &Mailbox, copy: &Mailbox) -> Result<()> {
        let own =
            HashSet::<_>::from_iter(self.store.messages_unknown_to(copy.id, original.id).await?);
        for digests in self.store.messages_taught(copy).await?.chunks(PAGE) {
            let lessons = self.store.lessons_on(&copy.name, digests).await?;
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
            self.learn(&original.name, given).await?;
            self.learn(&copy.name, withdrawn).await?;
        }
        Ok(())
    }
}
