//! Turns a PDF's pictures into pixels (ISO 32000, 8.9), or hands them on if they are JPEG files.
//!
//! Samples are read row by row, and a large picture keeps only every second or third pixel each way,
//! so its memory is small whatever its size. JPEG 2000 and JBIG2 are not decoded.

use std::io::Read;

use hayro_ccitt::{DecodeSettings, EncodingMode};

use super::file::File;
use super::filters::Encoded;
use super::value::Value;
use crate::{Bitmap, Sink};

/// A smaller picture is a rule or a bullet. No QR code fits in it.
const MIN_SIDE: usize = 21;
/// A picture with a longer side is not read.
const MAX_SIDE: usize = 20_000;
/// A larger picture is thinned until it fits.
const MAX_BITMAP_BYTES: usize = 9 << 20;
/// Unpacking samples is this many times cheaper than parsing as many bytes.
const SAMPLE_BYTES_PER_WORK: usize = 4;

/// How the samples of a picture become colours.
struct Layout {
    width: usize,
    height: usize,
    bits: usize,
    components: usize,
    /// For a picture of one component: the colour of each value.
    palette: Vec<[u8; 3]>,
}

/// A picture's width and height, unless it is too small to be worth a look.
pub(super) fn size(file: &File<'_>, picture: &Value) -> Option<(usize, usize)> {
    let [width, height] =
        [["Width", "W"], ["Height", "H"]].map(|key| file.get_either(picture, key).size());
    width.zip(height).filter(|&(width, height)| width.min(height) >= MIN_SIDE)
}

pub(super) fn read(file: &File<'_>, picture: &Value, is_partial: bool, sink: &mut dyn Sink) {
    file.allowance.part(|| read_encoded(file, picture, &file.encoded(picture)?, is_partial, sink));
}

pub(super) fn read_encoded(
    file: &File<'_>,
    picture: &Value,
    encoded: &Encoded<'_>,
    is_partial: bool,
    sink: &mut dyn Sink,
) -> Option<()> {
    if matches!(encoded.filter.bytes(), b"DCTDecode" | b"DCT") {
        file.allowance.spend(encoded.bytes.len() / 16)?;
        sink.picture(&encoded.bytes);
        return Some(());
    }
    let layout = Layout::of(file, picture)?;
    let is_grey = layout.components == 1 && layout.palette.iter().all(|[r, g, b]| r == g && g == b);
    let channels = if is_grey { 1 } else { 3 };
    let most = MAX_BITMAP_BYTES.min(file.allowance.memory());
    let size = |step: usize| [layout.width, layout.height].map(|side| side.div_ceil(step));
    let step = (1..64).find(|&step| size(step)[0] * size(step)[1] * channels <= most);
    file.allowance.within(step.is_some())?;
    let (step, [width, height]) = (step?, size(step?));
    let length = width * height * channels;
    let work = (layout.row_bytes() * layout.height + length) / SAMPLE_BYTES_PER_WORK;
    file.allowance.spend(work + encoded.bytes.len()).and(file.allowance.hold(length))?;
    let mut bitmap =
        Bitmap { width, height, channels, bytes: Vec::with_capacity(length), is_partial };
    if matches!(encoded.filter.bytes(), b"CCITTFaxDecode" | b"CCF") {
        Fax { layout: &layout, bitmap: &mut bitmap, step, rows: 0, ink: 0 }.decode(file, encoded);
    } else {
        let (mut samples, mut row) = (file.decoder(encoded)?, vec![0; layout.row_bytes()]);
        for y in 0..layout.height {
            if samples.read_exact(&mut row).is_err() {
                break;
            }
            if y.is_multiple_of(step) {
                layout.add_row(&row, step, &mut bitmap);
            }
        }
    }
    bitmap.bytes.resize(length, 255);
    sink.bitmap(bitmap);
    Some(())
}

impl Layout {
    fn of(file: &File<'_>, picture: &Value) -> Option<Self> {
        let (width, height) = size(file, picture)?;
        file.allowance.within(width.max(height) <= MAX_SIDE)?;
        let bits = file.get_either(picture, ["BitsPerComponent", "BPC"]).size().unwrap_or(1);
        let space = file.get_either(picture, ["ColorSpace", "CS"]);
        let part = |at: usize| file.resolve(space.items().get(at).unwrap_or(&Value::Null));
        let mut layout =
            Self { width, height, bits, components: components(file, &space), palette: Vec::new() };
        matches!((bits, layout.components), (1 | 2 | 4 | 8 | 16, 1 | 3 | 4)).then_some(())?;
        let last = (1usize << bits.min(8)) - 1;
        layout.palette = (0..=last).map(|value| [(value * 255 / last) as u8; 3]).collect();
        if matches!(part(0).bytes(), b"Indexed" | b"I") {
            let table = file.data(&part(3), 4 << 10).unwrap_or_else(|| part(3).bytes().into());
            let colours = table.chunks_exact(components(file, &part(1)).max(1)).map(colour_of);
            layout.palette.iter_mut().zip(colours).for_each(|(slot, colour)| *slot = colour);
        }
        // A separation's value is the amount of ink.
        let is_reversed =
            file.get_either(picture, ["Decode", "D"]).items().first().and_then(Value::size)
                == Some(1);
        if is_reversed != (part(0).bytes() == b"Separation") {
            layout.palette.reverse();
        }
        Some(layout)
    }

    fn row_bytes(&self) -> usize {
        (self.width * self.components * self.bits).div_ceil(8)
    }

    fn add_row(&self, row: &[u8], step: usize, bitmap: &mut Bitmap) {
        if (self.bits, self.components, step) == (8, 3, 1) {
            return bitmap.bytes.extend_from_slice(row);
        }
        // Of 16 bits only the upper eight count.
        let bits = self.bits.min(8);
        let sample = |at: usize| (row[at * self.bits / 8] << (at * self.bits % 8)) >> (8 - bits);
        for x in (0..self.width).step_by(step) {
            let colour = if self.components == 1 {
                self.palette[usize::from(sample(x))]
            } else {
                let part = |at: usize| sample(x * self.components + at.min(self.components - 1));
                colour_of(
                    &[0, 1, 2, 3].map(|at| part(at) * (255 / (255 >> (8 - bits))))
                        [..self.components],
                )
            };
            if bitmap.channels == 1 {
                bitmap.bytes.push(colour[0])
            } else {
                bitmap.bytes.extend(colour)
            }
        }
    }
}

/// How many numbers make a colour in a colour space (8.6).
fn components(file: &File<'_>, space: &Value) -> usize {
    let part = |at: usize| file.resolve(space.items().get(at).unwrap_or(&Value::Null));
    match part(0).bytes() {
        b"DeviceRGB" | b"RGB" | b"CalRGB" | b"Lab" => 3,
        b"DeviceCMYK" | b"CMYK" => 4,
        b"ICCBased" => file.get(&part(1), "N").size().unwrap_or(3),
        b"DeviceN" => part(1).items().len(),
        _ => 1,
    }
}

fn colour_of(parts: &[u8]) -> [u8; 3] {
    match *parts {
        [red, green, blue] => [red, green, blue],
        [cyan, magenta, yellow, black] => {
            [cyan, magenta, yellow].map(|ink| !ink.saturating_add(black))
        }
        _ => [parts[0]; 3],
    }
}

/// Takes the rows of a picture in the coding of fax machines, which scanners use.
struct Fax<'a> {
    layout: &'a Layout,
    bitmap: &'a mut Bitmap,
    step: usize,
    rows: usize,
    /// The sample that a black pixel has.
    ink: usize,
}

impl Fax<'_> {
    fn decode(mut self, file: &File<'_>, encoded: &Encoded<'_>) {
        let get = |key: &str| file.get(&encoded.parameters, key);
        self.ink = get("BlackIs1").is_true().into();
        let settings = DecodeSettings {
            columns: get("Columns").size().unwrap_or(1728).clamp(1, MAX_SIDE) as u32,
            rows: self.layout.height as u32,
            end_of_block: !matches!(get("EndOfBlock"), Value::Boolean(false)),
            end_of_line: get("EndOfLine").is_true(),
            rows_are_byte_aligned: get("EncodedByteAlign").is_true(),
            encoding: match get("K").number().unwrap_or(0.0) {
                ..0.0 => EncodingMode::Group4,
                0.0 => EncodingMode::Group3_1D,
                _ => EncodingMode::Group3_2D,
            },
            strict: false,
            cancel: None,
        };
        // One bit can be a change of colour, or a whole row.
        if file.allowance.spend(8 * encoded.bytes.len()).is_some() {
            let _ = hayro_ccitt::decode(&encoded.bytes, &mut self, &settings);
        }
    }
}

impl hayro_ccitt::Decoder for Fax<'_> {
    fn push_row(&mut self, changes: &[u32]) {
        if self.rows.is_multiple_of(self.step) && self.rows < self.layout.height {
            let mut passed = 0;
            for x in (0..self.layout.width).step_by(self.step) {
                passed += changes[passed..].iter().take_while(|&&at| at as usize <= x).count();
                let colour = self.layout.palette[self.ink ^ (1 - passed % 2)];
                self.bitmap.bytes.extend(&colour[..self.bitmap.channels]);
            }
        }
        self.rows += 1;
    }
}
