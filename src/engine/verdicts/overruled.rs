//! Counts the verdicts that people overrule.
//!
//! A lesson is compared with the verdict that was given, and not with what the model says now. When someone
//! rescues several alike messages, the first already changes the model, and the others would not be counted.
//! The comparing is done in the background, so that no lesson waits for it.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::advice::AdviceLog;
use super::log::VerdictLog;
use crate::engine::node::metrics::Metrics;
use crate::engine::node::shared::Node;
use crate::lessons::{Label, Source};
use crate::model::Class;
use crate::store::{MailboxName, Store, StoredLesson};

/// More lessons than this in one second are bulk training, and those past the limit are not compared.
const MAX_WAITING: usize = 2000;

/// A message that someone has moved or taught.
struct Taught {
    mailbox: Option<MailboxName>,
    fingerprint: i64,
    class: Class,
}

/// Counts overruled verdicts for the metrics.
pub struct OverruledVerdicts {
    store: Store,
    metrics: Arc<Metrics>,
    verdicts: Arc<VerdictLog>,
    advice: Arc<AdviceLog>,
    /// The lessons that have yet to be compared with their verdicts.
    taught: Mutex<Vec<Taught>>,
}

impl OverruledVerdicts {
    pub fn new(node: &Node, verdicts: &Arc<VerdictLog>, advice: &Arc<AdviceLog>) -> Arc<Self> {
        Arc::new(Self {
            store: node.store.clone(),
            metrics: Arc::clone(&node.metrics),
            verdicts: Arc::clone(verdicts),
            advice: Arc::clone(advice),
            taught: Default::default(),
        })
    }

    pub fn note_lesson(&self, lesson: &StoredLesson, label: Label) {
        let mut taught = self.taught.lock();
        if label.source >= Source::Tidying && taught.len() < MAX_WAITING {
            taught.push(Taught {
                mailbox: lesson.mailbox.clone(),
                fingerprint: lesson.fingerprint,
                class: label.class,
            });
        }
    }

    pub async fn count(&self) -> Result<()> {
        let taught = std::mem::take(&mut *self.taught.lock());
        if taught.is_empty() {
            return Ok(());
        }
        self.verdicts.save().await?;
        let fingerprints: Vec<_> = taught.iter().map(|one| one.fingerprint).collect();
        let (given, tagged) = (
            self.store.scores_given(&fingerprints).await?,
            self.advice.tagged(&fingerprints).await?,
        );
        for Taught { mailbox, fingerprint, class } in taught {
            let on_it = given.get(&fingerprint).into_iter().flatten();
            let own = on_it
                .filter(|(other, _)| *other == mailbox || other.is_none() || mailbox.is_none());
            let was_spam = own.map(|(_, score)| score.is_spam()).max();
            if was_spam.or(tagged.contains(&fingerprint).then_some(true))
                == Some(class == Class::Ham)
            {
                self.metrics.count_correction(class);
            }
        }
        Ok(())
    }
}
