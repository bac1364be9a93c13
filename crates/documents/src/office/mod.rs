//! Reads the documents of office programs: their text, links, pictures, macros and embedded files.

mod binary;
pub(crate) mod compound;
pub(crate) mod package;
pub(crate) mod rtf;
pub(crate) mod xml;
