//! Parses a message: its headers, text, links, attachments and pictures.
//!
//! Parsing never fails: whatever the bytes, the result holds what a person would have seen, as far
//! as the [`limits`] allow. It does not depend on line ends, transfer encoding or charset.

mod address;
mod armour;
mod attached;
mod attachment;
mod body;
mod calendar;
mod decode;
mod entity;
pub mod file;
pub mod folder_header;
mod html;
mod identity;
pub mod limits;
mod link;
pub mod mbox;
mod message;
mod oddity;
mod old_identity;
mod pairs;
mod parameters;
mod parse;
mod picture;
mod text;
pub mod verdict_headers;

pub use address::{Address, addresses};
pub use attached::Attached;
pub use attachment::{AttachedFile, Contents};
pub use identity::{Digest, Identity};
pub use link::carried_target;
pub use mailweir_documents::Finding;
pub use mailweir_domain::{domain_of, host_of, known_domain, public_suffix, registered_domain};
pub use message::Message;
pub use oddity::Oddity;
pub use old_identity::OldIdentity;
pub use pairs::Pairs;
pub use picture::{Flaw, Picture};
pub use text::{in_reading_order, printable};
