//! Reads the pictures inside a message: their visual words, and the text of their QR codes.
//!
//! The limits count pixels and bytes and never time, so a message parses the same on a busy machine.
//! `docs/pictures.md` has the method and the figures.

mod decode;
mod qr;
mod visual;

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

pub use visual::VisualWord;

use super::decode::Transfer;
use super::limits::{MAX_PICTURE_BYTES, MAX_PICTURE_PIXELS, MAX_PICTURES, budget};

/// A smaller picture is a spacer or a bullet, and is passed over. No QR code fits in it.
const MIN_SIDE: u32 = 21;
/// This much of a file is hashed, to recognise repeats.
const HASHED_BYTES: usize = 32 << 10;
/// The memory for each pixel of a picture's cost: four bytes, and half as much for the decoder's copies.
const BYTES_PER_PIXEL: usize = 6;
const _: () = assert!(BYTES_PER_PIXEL * MAX_PICTURE_PIXELS as usize <= budget::MAX_PART_BYTES);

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
    /// It needs more than was left of the message's pixels.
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
pub(super) struct PictureReader {
    pub pictures: Vec<Picture>,
    bytes_left: usize,
    pixels_left: u64,
}

impl Default for PictureReader {
    fn default() -> Self {
        Self {
            pictures: Vec::new(),
            bytes_left: MAX_PICTURE_BYTES,
            pixels_left: MAX_PICTURE_PIXELS,
        }
    }
}

impl PictureReader {
    /// Adds a file if it is a picture, and a new one. Returns what its QR codes say.
    pub fn add(&mut self, transfer: Transfer, encoded: &[u8]) -> Vec<String> {
        // The start of a file says what it is, so other attachments are never decoded.
        let format = decode::format(&transfer.undo(encoded.trim_ascii_start(), 64));
        let Some(format) =
            format.filter(|_| self.pictures.len() < MAX_PICTURES && self.bytes_left > 0)
        else {
            return Vec::new();
        };
        // Even a picture's header can be costly to read.
        if !budget::allows_costly_work() {
            return Vec::new();
        }
        let file = transfer.undo(encoded, self.bytes_left);
        self.bytes_left -= file.len();
        let hash = hash(&file);
        if self.pictures.iter().any(|picture| picture.hash == hash) {
            return Vec::new();
        }
        let mut picture = Picture {
            hash,
            format: format.extensions_str()[0].into(),
            flaw: Some(Flaw::Damaged),
            ..Picture::default()
        };
        // The decoders are large, and the files hostile. A panic leaves the picture as damaged.
        let codes = catch_unwind(AssertUnwindSafe(|| self.read(&file, &mut picture)));
        if !picture.size.iter().any(|side| (1..MIN_SIDE).contains(side)) {
            self.pictures.push(picture);
        }
        codes.ok().flatten().unwrap_or_default()
    }

    fn read(&mut self, file: &[u8], picture: &mut Picture) -> Option<Vec<String>> {
        let opened = decode::open(file)?;
        picture.size = opened.size;
        if picture.size.iter().any(|&side| side < MIN_SIDE) {
            return None;
        }
        let Some(left) = self.pixels_left.checked_sub(opened.cost) else {
            picture.flaw = Some(Flaw::TooLarge);
            return None;
        };
        self.pixels_left = left;
        let _memory = budget::reserve(BYTES_PER_PIXEL * opened.cost as usize)?;
        let (pixels, is_whole) = opened.decode();
        picture.flaw = (!is_whole).then_some(Flaw::Damaged);
        let pixels = pixels?;
        picture.levels = visual::levels(&pixels);
        let codes = qr::read(&pixels);
        picture.has_code = !codes.is_empty();
        Some(codes)
    }
}

/// Line ends are left out, since a mailing list's footer may follow the data.
fn hash(file: &[u8]) -> u64 {
    let mut start = file[..file.len().min(HASHED_BYTES)].to_vec();
    start.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    super::Digest::of([start]).short() as u64
}
