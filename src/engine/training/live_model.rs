//! The model that scores mail, and the lock under which it is changed.
//!
//! Anyone may read it. Its weights can be changed only through a [`TeachingGuard`], of which there is one
//! at a time. The guard takes the write lock for one lesson at a time, so scoring never waits long.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::Notify;
use tokio::task::block_in_place;

use super::model_file::ModelId;
use super::stored_lessons::{LessonTokens, StoredLessons};
use crate::engine::node::events::{Event, Events};
use crate::engine::node::problems::{Part, Problems};
use crate::engine::node::shared::Node;
use crate::engine::node::state::StateDir;
use crate::engine::settings::current::CurrentSettings;
use crate::lessons::Label;
use crate::model::{Class, OnlineModel};
use crate::store::{Store, StoredLesson};

/// A new model catches up with the lessons before teaching is stopped for the swap, until no more than this many are left.
const LAST_STRETCH: usize = 50;

/// Whether a model has its support vectors in memory. A new lesson adjusts their weights.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum SupportVectors {
    /// It has, as after training.
    InMemory,
    /// It was loaded from its file or from the store, and they have to be read before the first lesson.
    #[default]
    InStore,
}

/// The live model.
pub struct LiveModel {
    store: Store,
    state: StateDir,
    problems: Arc<Problems>,
    settings: CurrentSettings,
    events: Events,
    lessons: Arc<StoredLessons>,
    learner: RwLock<OnlineModel>,
    /// Which stored model it is. `None` for the blank one that stands in until the store is reached.
    id: Mutex<Option<ModelId>>,
    /// The lock behind [`TeachingGuard`].
    teaching: tokio::sync::Mutex<SupportVectors>,
    /// It has changed since it was written to its file.
    is_unsaved: AtomicBool,
    /// Notified when a retrain may have become due.
    pub changed: Notify,
    /// Notified when its file should be written without waiting for the next regular save.
    save_soon: Notify,
}

impl LiveModel {
    pub fn new(
        node: &Node,
        lessons: &Arc<StoredLessons>,
        learner: OnlineModel,
        id: Option<ModelId>,
    ) -> Arc<Self> {
        let mapped = node.state.mapped_model(&node.settings.get().model);
        let is_unsaved = mapped.is_ok_and(|model| model.is_none());
        Arc::new(Self {
            store: node.store.clone(),
            state: node.state.clone(),
            problems: Arc::clone(&node.problems),
            settings: node.settings.clone(),
            events: node.events.clone(),
            lessons: Arc::clone(lessons),
            teaching: Default::default(),
            changed: Default::default(),
            save_soon: Default::default(),
            learner: RwLock::new(learner),
            id: Mutex::new(id),
            is_unsaved: is_unsaved.into(),
        })
    }

    /// The model, for scoring. Lessons wait while this is held.
    pub fn read(&self) -> RwLockReadGuard<'_, OnlineModel> {
        self.learner.read()
    }

    pub fn id(&self) -> Option<ModelId> {
        *self.id.lock()
    }

    /// The newest change to the lessons that it holds.
    pub fn revision(&self) -> i64 {
        self.read().model.summary.revision
    }

    /// Places the threshold by the current settings. No weight changes, so a reload need not wait for teaching.
    pub fn apply_settings(&self) {
        self.learner.write().configure(self.settings.get().model.clone());
        self.is_unsaved.store(true, Ordering::Relaxed);
    }

    /// Waits until nobody else is changing the model.
    pub async fn lock(&self) -> TeachingGuard<'_> {
        TeachingGuard { support_vectors: self.teaching.lock().await, live: self }
    }

    /// Makes a model the live one, once it has caught up with the lessons.
    pub(super) async fn replace(
        &self,
        mut learner: OnlineModel,
        id: ModelId,
        support_vectors: SupportVectors,
    ) -> Result<()> {
        let lessons: u32 = learner.model.summary.lessons.iter().sum();
        for _ in 0..3 {
            if self.lessons.catch_up(&mut learner).await? <= LAST_STRETCH {
                break;
            }
        }
        let mut guard = self.lock().await;
        while self.lessons.catch_up(&mut learner).await? > 0 {}
        learner.configure(self.settings.get().model.clone());
        let old = guard.swap(learner, Some(id));
        if support_vectors == SupportVectors::InStore {
            *guard.support_vectors = support_vectors;
            // A node that starts while the store is away has only its file.
            self.save_soon.notify_one();
        }
        self.is_unsaved.store(true, Ordering::Relaxed);
        self.problems.mend(&Part::Model);
        if old.changes() * 3 > lessons as usize {
            self.events.send(Event::Retrained);
        }
        Ok(())
    }

    /// Writes the model to its file, if that is behind.
    pub async fn save(&self) -> Result<()> {
        // With a lesson waiting for the write lock, scoring would queue behind the copying.
        let _guard = self.lock().await;
        // A blank model must not replace the file, which a newer mailweir may have written.
        let Some(id) = self.id() else { return Ok(()) };
        if self.is_unsaved.swap(false, Ordering::Relaxed) {
            let write = || {
                let bytes = self.read().to_bytes()?;
                self.state.write_model(&[&bytes, &id.to_bytes()])
            };
            block_in_place(write)
                .inspect_err(|_| self.is_unsaved.store(true, Ordering::Relaxed))?;
        }
        Ok(())
    }

    /// Waits until the file should be written ahead of its regular time.
    pub async fn until_save_is_urgent(&self) {
        self.save_soon.notified().await;
    }
}

/// The sole right to change the live model. While it exists, this node stores no other lesson.
pub struct TeachingGuard<'a> {
    live: &'a LiveModel,
    support_vectors: tokio::sync::MutexGuard<'a, SupportVectors>,
}

impl TeachingGuard<'_> {
    /// Loads the support vectors into memory if they are not there, so that later lessons can adjust them.
    pub async fn load_support_vectors(&mut self) -> Result<()> {
        if *self.support_vectors == SupportVectors::InMemory {
            return Ok(());
        }
        let LiveModel { store, lessons, learner, .. } = self.live;
        let ids = learner.read().support_vectors_to_load();
        let stored = store.lessons_numbered(&ids).await?;
        let ids: Vec<_> = stored.iter().map(|lesson| lesson.id).collect();
        for (stored, tokens) in stored.iter().zip(lessons.tokens_of(&ids).await?) {
            if let Some((lesson, tokens)) = lessons.lesson(stored).zip(tokens) {
                learner.write().recall(&lesson, tokens);
            }
        }
        *self.support_vectors = SupportVectors::InMemory;
        Ok(())
    }

    /// Teaches the model changes to the lessons that the store already has.
    pub fn teach(&mut self, changes: Vec<(StoredLesson, LessonTokens)>) {
        let (live, mut corrected) = (self.live, BTreeMap::<_, Vec<_>>::new());
        block_in_place(|| {
            for (lesson, tokens) in changes {
                live.lessons.apply(&mut live.learner.write(), &lesson, tokens);
                if lesson.taught_label() == Some(Label::correction(Class::Spam))
                    && let Some(mailbox) = lesson.mailbox
                {
                    corrected.entry(mailbox).or_default().push(lesson.digest);
                }
            }
        });
        live.is_unsaved.store(true, Ordering::Relaxed);
        live.changed.notify_one();
        for (mailbox, digests) in corrected {
            live.events.send(Event::Corrected(mailbox, digests));
        }
    }

    /// Teaches the model all the stored lessons that it lacks.
    pub async fn catch_up(&mut self) -> Result<()> {
        loop {
            match self.live.lessons.changes_after(self.live.revision()).await? {
                changes if changes.is_empty() => return Ok(()),
                changes => self.teach(changes),
            }
        }
    }

    /// Counts the model as holding all changes up to this revision, without teaching it any.
    pub fn set_revision(&mut self, revision: i64) {
        self.live.learner.write().model.summary.revision = revision;
    }

    /// Lets the model stand in for a stored one that cannot be loaded.
    pub fn stand_in_for(&mut self, id: ModelId) {
        *self.live.id.lock() = Some(id);
    }

    /// Starts counting the changes toward the next retrain anew.
    pub fn postpone_retrain(&mut self) {
        self.live.learner.write().postpone_retrain();
    }

    /// Puts another model in its place, and returns the old one.
    pub fn swap(&mut self, learner: OnlineModel, id: Option<ModelId>) -> OnlineModel {
        *self.live.id.lock() = id;
        std::mem::replace(&mut *self.live.learner.write(), learner)
    }
}
