//! PDF's objects (ISO 32000, 7.3), and the tokens of its content streams.
//!
//! hayro-syntax parses each object. It is given a window of the bytes and no file, so it follows no
//! reference and unpacks no stream, and what it did is charged to the allowance.

use std::rc::Rc;

use hayro_syntax::object::{MaybeRef, Object};
use hayro_syntax::reader::{Reader, ReaderContext, ReaderExt};

use crate::Allowance;

/// A longer object is not read. The data of a stream does not count.
const MAX_OBJECT_BYTES: usize = 256 << 10;
/// What is nested deeper within one object is null.
const MAX_NESTING: usize = 16;

#[derive(Clone, Debug, Default)]
pub(super) enum Value {
    #[default]
    Null,
    Boolean(bool),
    Number(f64),
    Name(Rc<[u8]>),
    String(Rc<[u8]>),
    Array(Rc<[Value]>),
    /// Sorted by key.
    Dictionary(Rc<[(Box<[u8]>, Value)]>),
    Stream(Rc<Stream>),
    Reference(u32),
}

/// An object's number and generation.
pub(super) type Id = (u32, u16);

#[derive(Debug)]
pub(super) struct Stream {
    pub id: Id,
    pub dictionary: Value,
    /// Where its data starts in the file.
    pub start: usize,
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Boolean(true))
    }

    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = *self { Some(number) } else { None }
    }

    pub fn size(&self) -> Option<usize> {
        self.number().filter(|&number| number >= 0.0).map(|number| number as usize)
    }

    /// The bytes of a name or a string, and none of anything else.
    pub fn bytes(&self) -> &[u8] {
        if let Self::Name(bytes) | Self::String(bytes) = self { bytes } else { &[] }
    }

    /// The items of an array. Where PDF takes an array, it mostly takes a single item too.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::Array(items) => items,
            Self::Null => &[],
            single => std::slice::from_ref(single),
        }
    }

    /// The entries of a dictionary, or of a stream's.
    pub fn entries(&self) -> &[(Box<[u8]>, Value)] {
        match self {
            Self::Dictionary(entries) => entries,
            Self::Stream(stream) => stream.dictionary.entries(),
            _ => &[],
        }
    }

    /// An entry as it is written, which may be a reference.
    pub fn entry(&self, key: impl AsRef<[u8]>) -> Value {
        let entries = self.entries();
        let found = entries.binary_search_by(|(own, _)| (**own).cmp(key.as_ref()));
        found.map_or(Self::Null, |at| entries[at].1.clone())
    }

    /// A copy of what the parser returned, in which each string has passed through `decrypt`.
    pub fn from_parsed(
        parsed: MaybeRef<Object<'_>>,
        allowance: &Allowance,
        decrypt: &dyn Fn(&[u8]) -> Rc<[u8]>,
    ) -> Option<Self> {
        Self::copy(parsed, allowance, decrypt, 0)
    }

    fn copy(
        parsed: MaybeRef<Object<'_>>,
        allowance: &Allowance,
        decrypt: &dyn Fn(&[u8]) -> Rc<[u8]>,
        depth: usize,
    ) -> Option<Self> {
        let charge = |bytes: usize| allowance.spend(bytes).and(allowance.hold(bytes));
        let inner = |parsed| Self::copy(parsed, allowance, decrypt, depth + 1);
        charge(size_of::<Self>())?;
        let object = match parsed {
            MaybeRef::Ref(to) => return Some(Self::Reference(to.obj_number)),
            MaybeRef::NotRef(_) if depth > MAX_NESTING => return Some(Self::Null),
            MaybeRef::NotRef(object) => object,
        };
        Some(match object {
            Object::Boolean(value) => Self::Boolean(value),
            Object::Number(number) => Self::Number(number.as_f64()),
            Object::Name(name) => charge(32 + name.len()).map(|()| Self::Name((*name).into()))?,
            Object::String(text) => {
                charge(32 + text.len()).map(|()| Self::String(decrypt(&text)))?
            }
            // The parser is lazy, and passes over a container's bytes again for each level.
            Object::Array(array) => {
                allowance.spend(array.data().len())?;
                Self::Array(array.raw_iter().map(inner).collect::<Option<_>>()?)
            }
            Object::Dict(dictionary) => {
                allowance.spend(dictionary.data().len())?;
                let entries = dictionary.entries().map(|(key, value)| {
                    charge(48 + key.len())?;
                    Some(((*key).into(), inner(value)?))
                });
                Self::Dictionary(entries.collect::<Option<_>>()?)
            }
            Object::Null(_) | Object::Stream(_) => Self::Null,
        })
    }
}

pub(super) enum Token<'a> {
    Object(Object<'a>),
    /// An operator, or a keyword such as `obj`.
    Word(&'a [u8]),
}

/// Splits bytes into objects and words. It ends with the bytes or with the allowance.
pub(super) struct Lexer<'a, 'b> {
    pub rest: &'a [u8],
    allowance: &'b Allowance,
}

pub(super) fn is_blank(byte: u8) -> bool {
    matches!(byte, 0 | b'\t' | b'\n' | 0x0c | b'\r' | b' ')
}

fn is_regular(byte: u8) -> bool {
    !is_blank(byte) && !matches!(byte, b'(' | b')' | b'<' | b'>' | b'[' | b']' | b'/' | b'%')
}

impl<'a, 'b> Lexer<'a, 'b> {
    pub fn new(bytes: &'a [u8], offset: usize, allowance: &'b Allowance) -> Self {
        Self { rest: bytes.get(offset..).unwrap_or_default(), allowance }
    }

    pub fn advance(&mut self, bytes: usize) -> Option<&'a [u8]> {
        self.allowance.spend(bytes)?;
        self.rest.split_off(..bytes)
    }

    pub fn skip_blanks(&mut self) -> Option<()> {
        let mut reader = Reader::new(&self.rest[..self.rest.len().min(self.allowance.work() + 1)]);
        reader.skip_white_spaces_and_comments();
        let length = reader.offset();
        // All the work goes if it is not enough, so that the same blanks are not passed again for free.
        self.advance(length).or_else(|| self.allowance.spend(length - 1).and(None)).map(|_| ())
    }

    /// Passes the next word if it is this one.
    pub fn accept(&mut self, word: &str) -> bool {
        self.skip_blanks().is_some()
            && self.rest.starts_with(word.as_bytes())
            && self.advance(word.len()).is_some()
    }

    pub fn integer(&mut self) -> Option<usize> {
        self.skip_blanks()?;
        let length = self.rest.iter().take(20).take_while(|byte| byte.is_ascii_digit()).count();
        str::from_utf8(self.advance(length)?).ok()?.parse().ok()
    }

    /// The next object of a file, where it may be a reference.
    pub fn object(&mut self) -> Option<MaybeRef<Object<'a>>> {
        self.skip_blanks()?;
        self.parse(|reader| reader.read(&ReaderContext::dummy()))
    }

    /// The same, as a value that is not encrypted.
    pub fn value(&mut self) -> Option<Value> {
        Value::from_parsed(self.object()?, self.allowance, &|bytes| bytes.into())
    }

    fn parse<T>(&mut self, read: impl FnOnce(&mut Reader<'a>) -> Option<T>) -> Option<T> {
        let window = &self.rest[..self.rest.len().min(MAX_OBJECT_BYTES).min(self.allowance.work())];
        let mut reader = Reader::new(window);
        let parsed = read(&mut reader);
        if parsed.is_some() {
            self.advance(reader.offset())?;
        } else if matches!(self.rest.first(), Some(b'(' | b'<' | b'[')) {
            // The parser may have searched the whole window for the end.
            self.allowance.within(window.len() == self.rest.len());
            self.allowance.spend(window.len());
        }
        parsed
    }
}

impl<'a> Iterator for Lexer<'a, '_> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        self.skip_blanks()?;
        if matches!(
            self.rest.first()?,
            b'0'..=b'9' | b'+' | b'-' | b'.' | b'/' | b'(' | b'<' | b'['
        ) && let Some(object) = self.parse(|reader| reader.read_without_context())
        {
            return self.allowance.spend(1).map(|()| Token::Object(object));
        }
        let word = self.rest.iter().take(self.allowance.work()).take_while(|&&b| is_regular(b));
        self.advance(word.count().max(1)).map(Token::Word)
    }
}
