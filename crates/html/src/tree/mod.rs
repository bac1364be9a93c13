//! The tree of a page. html5gum splits the page into tokens, and html5ever decides how they nest.

mod document;
mod nodes;
mod sink;
mod tags;
mod tokens;

pub use document::{Document, Element, Syntax};
pub(crate) use nodes::{Content, NodeId};
pub use tags::Tag;
