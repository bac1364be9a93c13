//! Says which text of an HTML or SVG page a browser shows.
//!
//! The page is parsed by the HTML standard's rules, and its style sheets are applied for a desktop screen.
//! Nothing is fetched, no script is run, and no lines are laid out. The work is bounded by the page's length.

mod cascade;
mod css;
mod defaults;
mod overflow;
mod render;
mod tree;
mod visibility;
mod work;

pub use render::{Event, Layout};
pub use tree::{Document, Element, Syntax, Tag};
pub use visibility::Sight;
