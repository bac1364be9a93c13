//! The limits of parsing. A message that exceeds one is scored on the part that was parsed.

pub mod budget;

/// Later bytes of a message, after decompression, are not read.
pub const MAX_BYTES: usize = 40 << 20;
/// Receiving stops at this size. A longer message cannot be passed on, and in an mbox it ends the file.
pub const MAX_WHOLE_BYTES: u64 = 2 << 30;
/// Parts nested deeper are not opened.
pub const MAX_DEPTH: usize = 30;
/// Later parts are not read.
pub const MAX_PARTS: usize = 500;
/// Later headers of a message or part are skipped, except those that say how to read it.
pub const MAX_HEADERS: usize = 500;
/// The rest of a header's value is dropped.
pub const MAX_HEADER_BYTES: usize = 2 << 10;
/// `From` is read this far, so that padding cannot hide its address. A longer one names no sender.
pub const MAX_FROM_BYTES: usize = 128 << 10;
/// Once the kept headers are this long, only the essential ones are added.
pub const MAX_ALL_HEADER_BYTES: usize = 32 << 10;
/// Text and HTML parts are decoded until they add up to this.
pub const MAX_DECODED_BYTES: usize = 2 << 20;
/// Later visible text is dropped.
pub const MAX_TEXT_BYTES: usize = 32 << 10;
/// Later hidden, alternative or calendar text, and later markup, is dropped.
pub const MAX_SECONDARY_TEXT_BYTES: usize = 4 << 10;
/// Later pictures and attachments are dropped. So are later links, but for as many again that lead to new hosts.
pub const MAX_ITEMS: usize = 100;
/// The rest of a link's address or text, or of a file name, is dropped.
pub const MAX_ITEM_BYTES: usize = 160;
/// Later pictures inside a message are not looked at. Repeats and spacers do not count.
pub const MAX_PICTURES: usize = 8;
/// Pictures' files are read until they add up to this.
pub const MAX_PICTURE_BYTES: usize = 6 << 20;
/// A picture that would take a message's pictures past this is not decoded. A page of A4 at 300 dpi fits.
pub const MAX_PICTURE_PIXELS: u64 = 10_000_000;
/// A link that passes through more redirectors is taken to end at the next one.
pub const MAX_REDIRECTS: usize = 8;
