//! The part of CSS that decides whether text can be seen. cssparser and selectors have the grammar.

mod colour;
mod conditions;
mod declarations;
mod effects;
mod keys;
mod length;
mod matching;
mod properties;
mod rules;
mod selector;
mod sheet;
mod value;
mod variables;

pub(crate) use colour::Colour;
pub(crate) use declarations::{Declarations, Setting, generated_text};
pub(crate) use keys::KeyFilter;
pub(crate) use length::{Length, SCREEN};
pub(crate) use rules::Rules;
pub(crate) use selector::Generated;
pub(crate) use sheet::read_sheets;
pub(crate) use value::{Display, Position, Property, Value};
pub(crate) use variables::Variables;

/// Blocks and functions that are nested deeper are errors, and are skipped.
const MAX_NESTING: u8 = 16;

type Parsed<T> = Result<T, cssparser::ParseError<()>>;

fn invalid<T>() -> Parsed<T> {
    Err(cssparser::ParseError::unexpected_token())
}

fn parser(css: &str) -> cssparser::Parser<'_> {
    let mut parser = cssparser::Parser::new(css);
    parser.set_nested_block_limit(MAX_NESTING);
    parser
}

/// Skips what is left of the input, and returns it.
fn rest<'i>(input: &mut cssparser::Parser<'i>) -> &'i str {
    let start = input.position();
    while input.next().is_ok() {}
    input.slice_from(start)
}
