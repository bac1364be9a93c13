//! Finds the objects of a PDF file by their numbers (ISO 32000, 7.5).
//!
//! Each object is parsed once, when it is first asked for. One that is missing, broken or needed for
//! its own parsing is null.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use memchr::memmem;

use super::crypt::Crypt;
use super::value::{Id, Lexer, Stream, Value};
use super::xref::{self, Place, Table};
use crate::Allowance;

/// Parsing an object can need another, such as the stream that holds it. Longer chains end in null.
const MAX_CHAIN: usize = 8;

/// A stream of objects, unpacked.
pub(super) struct Bundle {
    bytes: Vec<u8>,
    /// Where each object starts, by its number.
    pub starts: HashMap<u32, usize>,
}

pub(super) struct File<'a> {
    pub bytes: &'a [u8],
    pub allowance: &'a Allowance,
    pub table: Table,
    pub crypt: Option<Crypt>,
    /// What a search of the file finds. It is made when the table turns out to be wrong.
    searched: OnceCell<Table>,
    objects: RefCell<HashMap<u32, Value>>,
    bundles: RefCell<HashMap<u32, Option<Rc<Bundle>>>>,
    chain: Cell<usize>,
}

impl<'a> File<'a> {
    pub fn new(bytes: &'a [u8], allowance: &'a Allowance, table: Table) -> Self {
        Self {
            bytes,
            allowance,
            table,
            crypt: None,
            searched: OnceCell::new(),
            objects: RefCell::default(),
            bundles: RefCell::default(),
            chain: Cell::new(0),
        }
    }

    /// Drops the parsed objects, which is needed when the table or the key has changed.
    pub fn forget(&mut self) {
        self.objects.get_mut().clear();
    }

    /// The value itself, or the one that it refers to.
    pub fn resolve(&self, value: &Value) -> Value {
        let mut value = value.clone();
        for _ in 0..MAX_CHAIN {
            // Every walk through the objects comes by here, so none is free.
            match (self.allowance.spend(4), &value) {
                (None, _) => break,
                (_, &Value::Reference(number)) => value = self.object(number),
                _ => return value,
            }
        }
        Value::Null
    }

    /// An entry of a dictionary or a stream, resolved.
    pub fn get(&self, dictionary: &Value, key: impl AsRef<[u8]>) -> Value {
        self.resolve(&dictionary.entry(key))
    }

    /// The same for a key that an inline picture abbreviates.
    pub fn get_either(&self, dictionary: &Value, [long, short]: [&str; 2]) -> Value {
        let value = self.get(dictionary, long);
        if value.is_null() { self.get(dictionary, short) } else { value }
    }

    /// An entry that is an array of at least `N` numbers.
    pub fn numbers<const N: usize>(&self, dictionary: &Value, key: &str) -> Option<[f32; N]> {
        let (array, mut numbers) = (self.get(dictionary, key), [0.0; N]);
        for (number, item) in numbers.iter_mut().zip(array.items().get(..N)?) {
            *number = self.resolve(item).number()? as f32;
        }
        Some(numbers)
    }

    fn object(&self, number: u32) -> Value {
        if let Some(known) = self.objects.borrow().get(&number) {
            return known.clone();
        }
        let Some(&place) = self.table.places.get(&number) else { return Value::Null };
        if self.chain.get() == MAX_CHAIN || self.allowance.hold(64).is_none() {
            return Value::Null;
        }
        self.objects.borrow_mut().insert(number, Value::Null);
        self.chain.set(self.chain.get() + 1);
        let value = self.load(number, place).unwrap_or_default();
        self.chain.set(self.chain.get() - 1);
        self.objects.borrow_mut().insert(number, value.clone());
        value
    }

    fn load(&self, number: u32, place: Place) -> Option<Value> {
        let at = |offset| self.object_at(offset).filter(|(id, _)| id.0 == number);
        match place {
            Place::Free => None,
            Place::At(offset) => {
                let (_, value) = at(offset).or_else(|| {
                    let searched =
                        self.searched.get_or_init(|| xref::search(self.bytes, self.allowance));
                    match *searched.places.get(&number)? {
                        Place::At(found) if found != offset => at(found),
                        _ => None,
                    }
                })?;
                Some(value)
            }
            Place::Within(stream) => {
                let bundle = self.bundle(stream)?;
                Lexer::new(&bundle.bytes, *bundle.starts.get(&number)?, self.allowance).value()
            }
        }
    }

    /// The object whose `N G obj` stands here.
    pub fn object_at(&self, offset: usize) -> Option<(Id, Value)> {
        let mut lexer = Lexer::new(self.bytes, offset, self.allowance);
        let id = (lexer.integer()?.try_into().ok()?, lexer.integer()? as u16);
        lexer.accept("obj").then_some(())?;
        let decrypt = |bytes: &[u8]| match &self.crypt {
            Some(crypt) => crypt.string(id, bytes, self.allowance).into(),
            None => bytes.into(),
        };
        let value = Value::from_parsed(lexer.object()?, self.allowance, &decrypt)?;
        if !lexer.accept("stream") {
            return Some((id, value));
        }
        let data = lexer.rest.strip_prefix(b" ").unwrap_or(lexer.rest);
        let data = data.strip_prefix(b"\r").unwrap_or(data);
        let start = self.bytes.len() - data.strip_prefix(b"\n").unwrap_or(data).len();
        Some((id, Value::Stream(Rc::new(Stream { id, dictionary: value, start }))))
    }

    /// The objects in an object stream (7.5.7).
    pub fn bundle(&self, number: u32) -> Option<Rc<Bundle>> {
        if let Some(known) = self.bundles.borrow().get(&number) {
            return known.clone();
        }
        self.bundles.borrow_mut().insert(number, None);
        let stream = self.object(number);
        let (count, first) = (self.get(&stream, "N").size()?, self.get(&stream, "First").size()?);
        let bytes = self.data(&stream, usize::MAX)?;
        let mut lexer = Lexer::new(&bytes, 0, self.allowance);
        let pairs = std::iter::from_fn(|| {
            self.allowance.hold(40)?;
            Some((lexer.integer()? as u32, lexer.integer()?.checked_add(first)?))
        });
        let starts = pairs.take(count).collect();
        let bundle = Some(Rc::new(Bundle { bytes, starts }));
        self.bundles.borrow_mut().insert(number, bundle.clone());
        bundle
    }

    /// The data of a stream as it stands in the file. Its declared length is often wrong.
    pub fn stored(&self, stream: &Stream) -> Option<&'a [u8]> {
        let rest = &self.bytes[stream.start..];
        let ends_there = |&length: &usize| {
            let after = rest.get(length..).unwrap_or_default();
            after[..after.len().min(16)].trim_ascii_start().starts_with(b"endstream")
        };
        let length = self.get(&stream.dictionary, "Length").size().filter(ends_there);
        let length = length.or_else(|| {
            let window = &rest[..rest.len().min(16 * self.allowance.work())];
            let length = memmem::find(window, b"endstream").unwrap_or(window.len());
            self.allowance.spend(length / 16).map(|()| length)
        })?;
        Some(&rest[..length])
    }
}
