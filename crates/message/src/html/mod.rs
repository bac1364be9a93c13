//! Reads HTML as a mail client would show it: visible text, hidden text, links and pictures.

mod emitter;
mod page;
mod style;
mod tag;

pub(super) use emitter::read;
pub(super) use page::looks_like;
