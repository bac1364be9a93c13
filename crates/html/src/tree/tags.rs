//! The distinct start tags of a page.
//!
//! Generated mail repeats a few tags many times. Each is kept once, so whatever depends only on a tag's
//! name and attributes is worked out once.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use html5ever::LocalName;

/// A tag's number within its page. They count from 0, in order of appearance.
pub(crate) type TagId = u32;

/// A tag while it is read: its name, then each attribute's name and value, end to end.
#[derive(Default, Hash)]
pub(super) struct RawTag {
    pub bytes: Vec<u8>,
    /// Where each attribute's name starts and ends.
    pub names: Vec<[u32; 2]>,
}

impl RawTag {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.names.clear();
    }

    pub fn name(&self) -> &[u8] {
        &self.bytes[..self.names.first().map_or(self.bytes.len(), |&[start, _]| start as usize)]
    }

    pub fn start_attribute(&mut self) {
        self.names.push([self.bytes.len() as u32; 2]);
    }

    pub fn extend_attribute_name(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if let Some([_, end]) = self.names.last_mut() {
            *end = self.bytes.len() as u32;
        }
    }

    pub fn local_name(&self) -> LocalName {
        str::from_utf8(self.name()).unwrap_or_default().into()
    }
}

#[derive(Debug)]
struct Entry {
    name: LocalName,
    attributes: Range<u32>,
    is_written: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Tags {
    text: String,
    /// Where in the text each attribute's name starts, where its value starts, and where that ends.
    attributes: Vec<[u32; 3]>,
    tags: Vec<Entry>,
    by_hash: HashMap<u64, TagId>,
}

impl Tags {
    pub(super) fn for_page(bytes: usize) -> Self {
        let tags = (bytes / 128).min(512);
        Self {
            text: String::with_capacity(bytes / 2),
            attributes: Vec::with_capacity(4 * tags),
            tags: Vec::with_capacity(tags),
            by_hash: HashMap::with_capacity_and_hasher(tags, Default::default()),
        }
    }

    /// Adds a tag unless it is there, and returns its number.
    pub(super) fn intern(&mut self, raw: &RawTag) -> TagId {
        let id = self.intern_implied(raw);
        self.tags[id as usize].is_written = true;
        id
    }

    /// The same for a tag that the page has left out, such as `tbody`.
    pub(super) fn intern_implied(&mut self, raw: &RawTag) -> TagId {
        let hash = self.by_hash.hasher().hash_one(raw);
        *self.by_hash.entry(hash).or_insert_with(|| {
            let (offset, first) = (self.text.len() as u32, self.attributes.len() as u32);
            // The page is UTF-8, and the tokenizer cuts it only at ASCII characters.
            if let Ok(text) = simdutf8::basic::from_utf8(&raw.bytes) {
                self.text.push_str(text);
                let ends = raw.names.iter().skip(1).map(|&[start, _]| start);
                let bounds = raw.names.iter().zip(ends.chain([text.len() as u32]));
                self.attributes.extend(
                    bounds
                        .map(|(&[start, middle], end)| [start, middle, end].map(|at| offset + at)),
                );
            }
            let attributes = first..self.attributes.len() as u32;
            self.tags.push(Entry { name: raw.local_name(), attributes, is_written: false });
            self.tags.len() as TagId - 1
        })
    }

    /// Adds a tag with the attributes of both, of which the first's count.
    pub(super) fn merge(&mut self, first: TagId, second: TagId) -> TagId {
        let start = self.attributes.len() as u32;
        for id in [first, second] {
            let range = &self.tags[id as usize].attributes;
            self.attributes.extend_from_within(range.start as usize..range.end as usize);
        }
        let (name, attributes) =
            (self.tags[first as usize].name.clone(), start..self.attributes.len() as u32);
        self.tags.push(Entry { name, attributes, is_written: false });
        self.tags.len() as TagId - 1
    }

    #[inline]
    pub fn get(&self, id: TagId) -> Tag<'_> {
        let Entry { name, attributes: range, is_written } = &self.tags[id as usize];
        let attributes = &self.attributes[range.start as usize..range.end as usize];
        Tag { name, text: &self.text, attributes, is_written: *is_written }
    }

    pub fn len(&self) -> usize {
        self.tags.len()
    }
}

/// A start tag.
#[derive(Clone, Copy, Debug)]
pub struct Tag<'a> {
    pub(crate) name: &'a LocalName,
    text: &'a str,
    attributes: &'a [[u32; 3]],
    /// Whether it stands in the page, and is not only implied.
    pub is_written: bool,
}

impl<'a> Tag<'a> {
    /// Its name, in lower case.
    pub fn name(self) -> &'a str {
        self.name
    }

    /// Each attribute's name, in lower case, and its value.
    #[inline]
    pub fn attributes(self) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> {
        self.attributes.iter().map(move |bounds| {
            let [start, middle, end] = bounds.map(|at| at as usize);
            (&self.text[start..middle], &self.text[middle..end])
        })
    }

    /// How many bytes its attributes have.
    pub fn length(self) -> usize {
        self.attributes.iter().map(|&[start, _, end]| (end - start) as usize).sum()
    }

    /// The value of the first attribute with this name.
    #[inline]
    pub fn get(self, name: &str) -> Option<&'a str> {
        let is_named = |&&[start, middle, _]: &&[u32; 3]| {
            (middle - start) as usize == name.len()
                && self.text.as_bytes()[start as usize..middle as usize] == *name.as_bytes()
        };
        let &[_, middle, end] = self.attributes.iter().find(is_named)?;
        Some(&self.text[middle as usize..end as usize])
    }
}
