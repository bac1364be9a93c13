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
/// All pictures are looked at, and this many are kept: those with a QR code, and then the largest. Half as
/// many again are kept of those inside attached files.
pub const MAX_PICTURES: usize = 8;
/// A link that passes through more redirectors is taken to end at the next one.
pub const MAX_REDIRECTS: usize = 8;
/// The classes of pictures' sizes: the most pixels of one, and of all in a message. A picture that finds
/// no room in its class or a later one is not decoded.
pub const PICTURE_PIXELS: [(u64, u64); 4] = [
    (400_000, 20_000_000),
    (3_000_000, 20_000_000),
    (16_000_000, 40_000_000),
    (120_000_000, 120_000_000),
];
/// The rest of an attached file or a picture is not read.
pub const MAX_FILE_BYTES: usize = 30 << 20;
/// Later attached files add only their findings, links and pictures.
pub const MAX_FILES: usize = 32;
/// A file inside more files than this is listed, and not opened.
pub const MAX_FILE_DEPTH: usize = 4;
/// What is unpacked from one attached file may take this much memory at a time. The rest is not read.
pub const MAX_UNPACKED_BYTES: usize = 20 << 20;
/// The work that each attached file may take, in bytes parsed or unpacked. The rest is not read.
pub const OWN_FILE_WORK: usize = 128 << 10;
/// It gets this much more for each of its bytes,
pub const WORK_PER_FILE_BYTE: usize = 2;
/// and half of what the message's earlier files have left of this.
pub const SHARED_FILE_WORK: usize = 64 << 20;
/// The attached files' texts share this much. The longest ones are cut.
pub const MAX_FILE_TEXT_BYTES: usize = 8 << 10;
