//! Reads the pictures inside a message: their visual words, and the text of their QR codes.
//!
//! The limits count pixels and bytes and never time, so a message parses the same on a busy machine.
//! `docs/pictures.md` has the method and the figures.

mod allowance;
mod decode;
mod qr;
mod reduce;
mod visual;

use std::panic::{AssertUnwindSafe, catch_unwind};

use mailweir_documents::Bitmap;
use serde::{Deserialize, Serialize};

pub use visual::VisualWord;

use self::allowance::PixelAllowance;
use self::decode::Pixels;
use super::Digest;
use super::decode::Transfer;
use super::limits::{MAX_FILE_BYTES, MAX_ITEMS, MAX_PICTURES, budget};

/// A smaller picture is a spacer or a bullet, and is passed over. No QR code fits in it.
const MIN_SIDE: u32 = 21;
/// This much of a file is hashed, for the token that recognises it.
const HASHED_BYTES: usize = 32 << 10;
/// Counting visual words costs as much as this many pixels, whatever the picture's size.
const WORDS_COST: u64 = 30_000;
/// The memory for a longer file is reserved before its transfer encoding is undone.
const MAX_SMALL_FILE_BYTES: usize = 1 << 20;

/// What is kept of a picture: no pixels, and under 500 bytes.
///
/// Lessons store this in order of declaration, so a change here needs a new lesson format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    /// A hash of the start of its file.
    pub hash: u64,
    /// Its format's usual extension, whatever the message calls it.
    pub format: String,
    /// Its width and height, or zeros if its header is unreadable.
    pub size: [u32; 2],
    /// Why it was not read whole, if it was not.
    pub flaw: Option<Flaw>,
    /// Whether it shows a QR code.
    pub has_code: bool,
    /// For each visual word, the number of binary digits in its count. Empty if it was not decoded.
    #[serde(with = "serde_bytes")]
    levels: Vec<u8>,
}

/// Why a picture was not read whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flaw {
    /// It needs more than was left of the message's pixels, or more memory than there is.
    TooLarge,
    /// Its decoder gave up.
    Damaged,
}

impl Picture {
    /// Each visual word that occurs, with the number of binary digits in its count.
    pub fn words(&self) -> impl Iterator<Item = (VisualWord, u8)> {
        VisualWord::all().zip(self.levels.iter().copied()).filter(|&(_, level)| level > 0)
    }
}

/// A message's pictures, and what is left of its limits.
#[derive(Default)]
pub(super) struct PictureReader {
    /// Those of the message itself, and those inside attached files.
    kept: [Vec<Picture>; 2],
    /// The digest of each file that was read.
    seen: Vec<Digest>,
    pixels: PixelAllowance,
    codes: usize,
    /// While an attached file is read: the memory that it leaves for a picture.
    memory_in_file: Option<usize>,
    /// Whether a picture that was too large to look at is not among those that are kept.
    pub has_dropped_unread: bool,
}

impl PictureReader {
    /// An attached file always leaves this much memory for a picture.
    pub const MIN_MEMORY: usize = 10 << 20;

    /// Later pictures are inside an attached file, which leaves this much memory for each.
    pub fn enter_file(&mut self, memory: usize) {
        self.memory_in_file = Some(memory);
    }

    /// Later pictures are the message's own.
    pub fn leave_file(&mut self) {
        self.memory_in_file = None;
    }

    /// Adds a file if it is a picture, and a new one. Returns what its QR codes say.
    pub fn add(&mut self, transfer: Transfer, encoded: &[u8]) -> Vec<String> {
        // The start of a file says what it is, so other files are never decoded. Even a picture's
        // header can be costly to read.
        let format = decode::format(&transfer.undo(encoded.trim_ascii_start(), 64));
        let Some(format) = format.filter(|_| budget::allows_costly_work()) else {
            return Vec::new();
        };
        let _memory =
            (encoded.len() > MAX_SMALL_FILE_BYTES).then(|| budget::reserve(budget::MAX_PART_BYTES));
        let file = transfer.undo(encoded, MAX_FILE_BYTES);
        if !self.is_new(&file) {
            return Vec::new();
        }
        let mut picture = Picture {
            hash: hash(&file),
            format: format.extensions_str()[0].into(),
            flaw: Some(Flaw::Damaged),
            ..Picture::default()
        };
        // The decoders are large, and the files hostile. A panic leaves the picture as damaged.
        let codes = catch_unwind(AssertUnwindSafe(|| self.read(&file, &mut picture)));
        if !picture.size.iter().any(|side| (1..MIN_SIDE).contains(side)) {
            self.keep(picture);
        }
        codes.ok().flatten().unwrap_or_default()
    }

    /// Adds the pixels of a picture in a document. Returns what its QR codes say.
    pub fn add_bitmap(&mut self, bitmap: Bitmap) -> Vec<String> {
        let Bitmap { width, height, channels, bytes, is_partial } = bitmap;
        let size = [width, height].map(|side| side as u32);
        if size.iter().any(|&side| side < MIN_SIDE) {
            return Vec::new();
        }
        let mut picture = Picture { format: "raw".into(), size, ..Picture::default() };
        let Some(class) = self.pixels.take((width * height) as u64 + WORDS_COST) else {
            self.keep(Picture { flaw: Some(Flaw::TooLarge), ..picture });
            return Vec::new();
        };
        // The first rows of a page are blank, so the hash is of bytes from all over it.
        let sample = bytes.iter().step_by((bytes.len() / HASHED_BYTES) | 1);
        picture.hash = hash(&Vec::from_iter(sample.copied()));
        let codes = self.look(&Pixels::new(bytes, channels, width, height), class, &mut picture);
        if !is_partial || picture.has_code {
            self.keep(picture);
        }
        codes
    }

    fn is_new(&mut self, file: &[u8]) -> bool {
        let digest = Digest::of([file]);
        let is_new = !self.seen.contains(&digest);
        // Later repeats are decoded again, which their pixels pay for.
        self.seen.extend((is_new && self.seen.len() < MAX_ITEMS).then_some(digest));
        is_new
    }

    fn read(&mut self, file: &[u8], picture: &mut Picture) -> Option<Vec<String>> {
        let opened = decode::open(file)?;
        picture.size = opened.size;
        if picture.size.iter().any(|&side| side < MIN_SIDE) {
            return None;
        }
        let memory = self.memory_in_file.unwrap_or(budget::MAX_PART_BYTES - file.len());
        picture.flaw = Some(Flaw::TooLarge);
        let plan = opened.plan(memory as u64)?;
        let class = self.pixels.take(opened.cost.saturating_add(WORDS_COST))?;
        picture.flaw = Some(Flaw::Damaged);
        let _memory = budget::reserve(file.len() + plan.bytes as usize)?;
        let (pixels, is_whole) = opened.decode(plan)?;
        picture.flaw = (!is_whole).then_some(Flaw::Damaged);
        Some(self.look(&pixels, class, picture))
    }

    fn look(&mut self, pixels: &Pixels, class: usize, picture: &mut Picture) -> Vec<String> {
        picture.levels = visual::levels(pixels);
        let (mut codes, work) = qr::read(pixels);
        self.pixels.charge(class, work as u64);
        picture.has_code = !codes.is_empty();
        codes.truncate(MAX_ITEMS - self.codes);
        self.codes += codes.len();
        codes
    }

    /// Keeps a picture, in place of the least telling one if there is no room.
    fn keep(&mut self, picture: Picture) {
        let is_in_file = self.memory_in_file.is_some();
        let kept = &mut self.kept[usize::from(is_in_file)];
        kept.push(picture);
        if kept.len() > if is_in_file { MAX_PICTURES / 2 } else { MAX_PICTURES } {
            let worth = |&at: &usize| {
                let Picture { has_code, levels, size: [width, height], .. } = &kept[at];
                (*has_code, !levels.is_empty(), u64::from(*width) * u64::from(*height))
            };
            let least = (0..kept.len()).rev().min_by_key(worth).unwrap_or(0);
            self.has_dropped_unread |= kept.remove(least).flaw == Some(Flaw::TooLarge);
        }
    }

    /// How many of the pictures are from inside attached files.
    pub fn count_from_files(&self) -> usize {
        self.kept[1].len()
    }

    /// The message's own pictures, and then those from inside attached files.
    pub fn finish(self) -> Vec<Picture> {
        let [mut own, from_files] = self.kept;
        own.extend(from_files);
        own
    }
}

/// Line ends are left out, since a mailing list's footer may follow the data.
fn hash(file: &[u8]) -> u64 {
    let mut start = file[..file.len().min(HASHED_BYTES)].to_vec();
    start.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    Digest::of([start]).short() as u64
}
