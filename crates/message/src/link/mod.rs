//! Finds links, and where each one leads. Nothing is fetched.

mod bare;
mod carried;
mod list;
mod protected;
mod resolve;

pub(crate) use bare::bare_links;
pub use carried::carried_target;
pub(crate) use list::LinkList;
pub(crate) use protected::original;
pub(crate) use resolve::Base;
