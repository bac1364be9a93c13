//! Reads declarations such as `color: red !important`, and keeps those that bear on visibility.

use std::ops::Range;

use cssparser::{CowRcStr, Delimiter, Parser, Token, match_ignore_ascii_case, parse_important};
use foldhash::HashMap;

use super::{Parsed, Property, Value, invalid, parser, properties, rest};
use crate::tree::Document;

#[derive(Clone, Debug)]
pub(crate) struct Declaration<'a> {
    pub setting: Setting<'a>,
    pub is_important: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Setting<'a> {
    Longhand(Property, Value),
    /// A custom property's name and value.
    Variable(CowRcStr<'a>, &'a str),
    /// A property's name, and a value that uses custom properties. It is read anew for each element.
    Pending(CowRcStr<'a>, &'a str),
    /// The value of `content`, for `::before` and `::after`.
    Content(&'a str),
}

/// The declarations of a page's rules and attributes. Each of those has a range of this list.
pub(crate) struct Declarations<'a> {
    list: Vec<Declaration<'a>>,
    /// Where the declarations of `style` attributes were put, by their text.
    known: HashMap<&'a str, Range<usize>>,
    is_quirky: bool,
    /// Whether any of them sets a custom property.
    pub has_variables: bool,
}

impl<'a> Declarations<'a> {
    pub fn for_page(document: &Document) -> Self {
        let list = Vec::with_capacity(4 * document.tags().len().min(256));
        Self {
            known: HashMap::with_capacity_and_hasher(list.capacity() / 8, Default::default()),
            list,
            is_quirky: document.is_quirky,
            has_variables: false,
        }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn get(&self, range: Range<usize>) -> &[Declaration<'a>] {
        &self.list[range]
    }

    pub fn set(&mut self, property: Property, value: Value) {
        self.list
            .push(Declaration { setting: Setting::Longhand(property, value), is_important: false });
    }

    /// Adds the declarations of a `style` attribute.
    pub fn add_list(&mut self, css: &'a str) {
        let mut rest = css;
        while !rest.is_empty() {
            let end = memchr::memchr(b';', rest.as_bytes()).map_or(rest.len(), |at| at + 1);
            let (piece, start) = (&rest[..end], self.list.len());
            // Generated mail repeats a few declarations many times.
            let length = if let Some(known) = self.known.get(piece) {
                self.list.extend_from_within(known.clone());
                end
            } else {
                let length = self.add_first(rest, piece);
                // A semicolon at the very end may be inside a string that was left open.
                if length == end && (length < rest.len() || !piece.ends_with(';')) {
                    self.known.insert(piece, start..self.list.len());
                }
                length
            };
            rest = &rest[length..];
        }
    }

    /// Adds the first declaration of a list, and returns its length. `piece` is the list up to its first semicolon.
    fn add_first(&mut self, css: &'a str, piece: &'a str) -> usize {
        // Only a string, a comment, an escape or a bracket can hold a semicolon that ends nothing.
        let is_special = |byte| matches!(byte, b'"' | b'\'' | b'/' | b'\\' | b'(' | b'[' | b'{');
        if !piece.bytes().fold(false, |found, byte| found | is_special(byte)) {
            if let Some((name, value)) = piece.trim_end_matches(';').split_once(':') {
                _ = self.add(name.trim_ascii().into(), &mut parser(value));
            }
            return piece.len();
        }
        let input = &mut parser(css);
        _ = input.parse_until_after(Delimiter::Semicolon, |input| {
            let name = input.expect_ident_cloned()?;
            input.expect_colon()?;
            self.add(name, input)
        });
        input.position().byte_index()
    }

    /// Adds an attribute of SVG that stands for the property of its name.
    pub fn add_attribute(&mut self, name: &'a str, value: &'a str) {
        let was_quirky = std::mem::replace(&mut self.is_quirky, true);
        _ = self.add(name.into(), &mut parser(value));
        self.is_quirky = was_quirky;
    }

    /// Adds the declaration whose value comes next, unless it is invalid or of no interest.
    pub(super) fn add(&mut self, name: CowRcStr<'a>, input: &mut Parser<'a>) -> Parsed<()> {
        let (start, first) = (input.state(), self.list.len());
        let as_text = |input: &mut Parser<'a>| {
            input.reset(&start);
            input.parse_until_before(Delimiter::Bang, |input| Parsed::Ok(rest(input)))
        };
        let setting = if name.starts_with("--") {
            self.has_variables = true;
            Some(Setting::Variable(name, as_text(input)?))
        } else if name.eq_ignore_ascii_case("content") {
            Some(Setting::Content(as_text(input)?))
        } else if properties::find(&name).is_none() {
            return invalid();
        } else {
            let is_quirky = self.is_quirky;
            let read = |input: &mut Parser<'a>| {
                longhands(&name, input, is_quirky, |property, value| self.set(property, value))
            };
            match input.parse_until_before(Delimiter::Bang, read) {
                Ok(()) => None,
                Err(_) => match as_text(input)? {
                    text if text.to_ascii_lowercase().contains("var(") => {
                        Some(Setting::Pending(name, text))
                    }
                    _ => return invalid(),
                },
            }
        };
        self.list.extend(setting.map(|setting| Declaration { setting, is_important: false }));
        if !input.is_exhausted() {
            if parse_important(input).is_err() || !input.is_exhausted() {
                self.list.truncate(first);
                return invalid();
            }
            self.list[first..].iter_mut().for_each(|declaration| declaration.is_important = true);
        }
        Ok(())
    }
}

/// Reads all of the input as a property's value. If it is valid, `set` gets each longhand.
pub(super) fn longhands(
    name: &str,
    input: &mut Parser<'_>,
    is_quirky: bool,
    mut set: impl FnMut(Property, Value),
) -> Parsed<()> {
    let Some((grammar, longhands)) = properties::find(name) else { return invalid() };
    let start = input.state();
    let values = input.parse_entirely(|input| grammar.parse(input, is_quirky));
    if values.is_err() {
        input.reset(&start);
    }
    let for_any = match values {
        Ok(_) => None,
        Err(_) => Some(input.parse_entirely(|input| Ok(input.expect_ident_cloned()?))?),
    };
    for (index, &property) in longhands.iter().enumerate() {
        let value = match (&values, &for_any) {
            (Ok(values), _) => values[index],
            (_, word) => match_ignore_ascii_case! { word.as_deref().unwrap_or_default(),
                "inherit" => Value::Inherit,
                "unset" if property.is_inherited() => Value::Inherit,
                "initial" | "unset" => Value::Initial,
                "revert" | "revert-layer" => Value::Revert,
                _ => return invalid(),
            },
        };
        set(property, value);
    }
    Ok(())
}

/// The text that a value of `content` makes, given the element's attributes.
pub(crate) fn generated_text<'a>(
    content: &str,
    attribute: impl Fn(&str) -> Option<&'a str>,
) -> String {
    let (input, mut text) = (&mut parser(content), String::new());
    while let Ok(token) = input.next() {
        match token {
            Token::QuotedString(piece) => text.push_str(piece),
            Token::Function(name) if name.eq_ignore_ascii_case("attr") => {
                let name =
                    input.parse_nested_block(|input| Parsed::Ok(input.expect_ident_cloned()?));
                text.extend(name.ok().and_then(|name| attribute(&name.to_ascii_lowercase())));
            }
            // What follows is for screen readers.
            Token::Delim('/') => break,
            _ => {}
        }
    }
    text
}
