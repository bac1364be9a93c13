//! The index on disk, and changes to it.
//!
//! A change is stored whole or not at all, together with a note in which the caller records its progress.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::{IndexReader, IndexSettings, IndexWriter, ReloadPolicy, Term};

use super::Id;
use super::background::Background;
use super::document::{Document, Entry, Fields};
use super::folder::Folder;
use mailweir_message::Message;

/// Changes whenever a message would be indexed otherwise.
const FORMAT: u32 = 1;
/// New documents go to disk when they take this much memory. More would slow each small commit.
const WRITER_BYTES: usize = 16 << 20;
/// Tuples and feedback read hundreds of scattered documents, and each read unpacks a block of this size.
const BLOCK_BYTES: usize = 2 << 10;
/// A segment is written anew, without its removed messages, once they are this share of it.
const MAX_REMOVED_SHARE: f32 = 0.1;

/// The index in one folder.
pub struct Index {
    index: tantivy::Index,
    pub(super) fields: Fields,
    pub(super) reader: IndexReader,
    /// Made at the first change, since it has threads.
    writer: Mutex<Option<IndexWriter>>,
    pub(super) background: Mutex<Option<Arc<Background>>>,
}

fn version() -> String {
    format!("{FORMAT}.{}.{} ", mailweir_features::VERSION, mailweir_entities::VERSION)
}

impl Index {
    /// Opens the index in a folder, or starts one if the folder is empty. One that is damaged, or of another
    /// version, is refused.
    pub fn open(folder: &Path) -> Result<Self> {
        let (fields, schema) = Fields::new();
        let settings = IndexSettings {
            docstore_blocksize: BLOCK_BYTES,
            docstore_compress_dedicated_thread: false,
            ..Default::default()
        };
        let builder = tantivy::Index::builder().schema(schema).settings(settings);
        let index = builder.open_or_create(Folder::open(folder)?)?;
        ensure!(index.validate_checksum()?.is_empty(), "a file of it is damaged");
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        let index = Self { index, fields, reader, writer: None.into(), background: None.into() };
        index.note().map(|_| index)
    }

    /// The note of the last change, if there was any.
    pub fn note(&self) -> Result<Option<String>> {
        let Some(payload) = self.index.load_metas()?.payload else { return Ok(None) };
        let note = payload.strip_prefix(&version());
        ensure!(note.is_some(), "another version of mailweir made it");
        Ok(note.map(str::to_owned))
    }

    /// Makes a message ready to be added.
    pub fn prepare(&self, entry: Entry<'_>, message: &Message) -> Result<Document> {
        Document::new(&self.fields, entry, message)
    }

    fn write(&self, work: impl FnOnce(&mut IndexWriter) -> tantivy::Result<()>) -> Result<()> {
        let mut slot = self.writer.lock();
        let mut writer = match slot.take() {
            Some(writer) => writer,
            None => {
                let options = IndexWriterOptions::builder().memory_budget_per_thread(WRITER_BYTES);
                let writer =
                    self.index.writer_with_options(options.num_merge_threads(1).build())?;
                let mut policy = LogMergePolicy::default();
                policy.set_del_docs_ratio_before_merge(MAX_REMOVED_SHARE);
                // With the usual 10,000, each few new messages would have as many written again.
                policy.set_min_layer_size(100);
                writer.set_merge_policy(Box::new(policy));
                writer
            }
        };
        // A writer that has failed is dropped, with what it had not committed.
        work(&mut writer)?;
        *slot = Some(writer);
        Ok(())
    }

    /// Removes messages, and adds others in place of any with their numbers. It shows after [`Index::commit`].
    pub fn change(&self, removed: &[Id], added: Vec<Document>) -> Result<()> {
        self.write(|writer| {
            for id in removed.iter().copied().chain(added.iter().map(|document| document.id)) {
                writer.delete_term(Term::from_field_i64(self.fields.id, id));
            }
            added
                .into_iter()
                .try_for_each(|document| writer.add_document(document.fields).map(drop))
        })
    }

    /// Stores the changes so far, with a note.
    pub fn commit(&self, note: &str) -> Result<()> {
        self.write(|writer| {
            let mut commit = writer.prepare_commit()?;
            commit.set_payload(&(version() + note));
            commit.commit().map(drop)
        })?;
        self.reload()
    }

    /// Lets searches use the segments that have been merged meanwhile, and frees the old ones.
    pub fn reload(&self) -> Result<()> {
        Ok(self.reader.reload()?)
    }

    /// Waits until nothing more is being written.
    pub fn settle(&self) -> Result<()> {
        self.writer.lock().take().map(IndexWriter::wait_merging_threads).transpose()?;
        self.reload()
    }

    /// How many messages it has.
    pub fn size(&self) -> u64 {
        self.reader.searcher().num_docs()
    }

    /// Each message's stamp.
    pub fn contents(&self) -> Result<HashMap<Id, u64>> {
        let mut contents = HashMap::new();
        for segment in self.reader.searcher().segment_readers() {
            let columns = segment.fast_fields();
            let (ids, stamps) = (columns.i64("id")?, columns.u64("stamp")?);
            contents.extend(
                segment.doc_ids_alive().filter_map(|doc| ids.first(doc).zip(stamps.first(doc))),
            );
        }
        Ok(contents)
    }
}
