//! Learns from mail that is brought into a watched mailbox, as a first scan would have.
//!
//! A migration fills one folder after another, so nothing is chosen until it pauses. If it goes on, the
//! choice is made again over all that it has brought, and lessons that no longer fit are withdrawn.

use anyhow::Result;
use tokio::time::Instant;

use super::backend::MailboxBackend;
use super::batch::Batch;
use super::tracker::Tracker;
use crate::engine::Teaching;
use crate::lessons::{Action, Label, Role, Side, Source, choose_first_lessons};
use crate::message::Digest;
use crate::model::Class;
use crate::store::Imported;

/// Lessons are read this many at a time, so that new mail does not wait for them.
const PAGE: usize = 100;

impl Tracker {
    /// Chooses up to `limit` lessons of each class among the imported mail, and teaches some of them.
    /// If there are more, it is due again at once.
    pub(super) async fn learn_imported(
        &mut self,
        backend: &mut impl MailboxBackend,
        limit: usize,
    ) -> Result<()> {
        let imported = self.records.imported().await?;
        let candidates: Vec<_> =
            imported.iter().map(|one| (Some(one.class), one.arrived)).collect();
        let limit = if self.learns_from_folders() { limit } else { 0 };
        let (mut chosen, mut others) = (Vec::new(), Vec::new());
        for (one, is_chosen) in imported.into_iter().zip(choose_first_lessons(&candidates, limit)) {
            match is_chosen {
                true if one.is_taught => {}
                true => chosen.push(one),
                false => others.push(one),
            }
        }
        let has_more = chosen.len() > PAGE;
        chosen.truncate(PAGE);
        if !chosen.is_empty() || !others.is_empty() {
            let mut batch = self.read_imported(backend, &chosen).await?;
            batch.teachings.extend(self.withdrawals(&others).await?);
            self.commit(backend, batch).await?;
            let [chosen, others] =
                [chosen, others].map(|list| Vec::from_iter(list.iter().map(|one| one.digest)));
            self.records.decide_imported(&chosen, &others).await?;
        }
        self.imports.due = has_more.then(Instant::now);
        Ok(())
    }

    /// The lessons of those messages that are still on the side where the import put them.
    async fn read_imported(
        &self,
        backend: &mut impl MailboxBackend,
        chosen: &[Imported],
    ) -> Result<Batch> {
        let digests: Vec<_> = chosen.iter().map(|one| one.digest).collect();
        let (known, mut batch) = (self.begin(&digests).await?.known, Batch::default());
        let mut lessons = Vec::new();
        for one in chosen {
            let label = Label { class: one.class, source: Source::Folder };
            let side = if one.class == Class::Spam { Side::Junk } else { Side::Kept };
            let known = known
                .get(&one.digest)
                .filter(|known| known.record.where_we_filed_it() != Some(Role::Junk));
            let fits = |role: Role| role.side() == Some(side);
            lessons.extend(
                known.and_then(|known| self.copy_in(known, fits)).map(|copy| (copy, label, one)),
            );
        }
        // An IMAP account has one folder open at a time.
        lessons.sort_by_key(|(copy, ..)| copy.folder);
        for (copy, label, one) in lessons {
            if let Some(parsed) = self.reread(backend, copy, one.arrived).await? {
                batch.act(Some(Action::Teach(label)), one.digest, parsed, one.arrived);
            }
        }
        Ok(batch)
    }

    /// Withdraws what these messages have taught, unless someone has confirmed or corrected it since.
    async fn withdrawals(&self, messages: &[Imported]) -> Result<Vec<Teaching>> {
        let digests: Vec<Digest> =
            messages.iter().filter(|one| one.is_taught).map(|one| one.digest).collect();
        let mut lessons = self.filter.lessons_on(&digests).await?;
        lessons.retain(|lesson| lesson.label.is_some_and(|label| label.source == Source::Folder));
        Ok(lessons
            .iter()
            .map(|lesson| Teaching {
                digest: lesson.digest,
                label: None,
                parsed: None,
                arrived: lesson.arrived,
            })
            .collect())
    }
}
