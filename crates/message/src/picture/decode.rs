//! Turns a picture's file into pixels, and says beforehand what that will cost.

use std::io::Cursor;

use image::{ImageDecoder, ImageFormat, ImageReader, Limits};
use memchr::memmem::{find, find_iter};

use super::reduce;

/// What a decoder may allocate beside the pixels and a few copies of the file, as for a colour profile.
/// Each of hundreds of spacers could unpack this much, so it is small.
const SPARE_BYTES: u64 = 256 << 10;
/// Those copies take no more than this.
const MAX_HEADER_BYTES: u64 = 4 << 20;
/// The rows that a decoder works on take this much for each pixel of the width.
const BYTES_PER_COLUMN: u64 = 256;

/// The format of a file, if it is one that mail clients show.
pub(super) fn format(file: &[u8]) -> Option<ImageFormat> {
    image::guess_format(file).ok().filter(ImageFormat::reading_enabled)
}

/// A picture of which only the header has been read.
pub(super) struct Opened<'a, D> {
    pub size: [u32; 2],
    /// The work of decoding it, in pixels of a plain picture.
    pub cost: u64,
    file: &'a [u8],
    format: ImageFormat,
    decoder: D,
}

/// How a picture is to be decoded.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// By how much its sides shrink.
    factor: usize,
    /// The memory that it takes.
    pub bytes: u64,
}

pub(super) fn open(file: &[u8]) -> Option<Opened<'_, impl ImageDecoder>> {
    let format = format(file)?;
    let mut reader = ImageReader::with_format(Cursor::new(file), format);
    reader.limits(allowing(SPARE_BYTES + (4 * file.len() as u64).min(MAX_HEADER_BYTES)));
    let decoder = reader.into_decoder().ok()?;
    let (width, height) = decoder.dimensions();
    let pixels = (u64::from(width) * u64::from(height)).max(decoder.total_bytes() / 4);
    let cost = match format {
        // Each scan is a pass over all blocks. A usual progressive file has ten, and a phone's photograph
        // has one for itself and one for each of its previews.
        ImageFormat::Jpeg => pixels.saturating_mul(5 + count_scans(file)) / 9,
        ImageFormat::WebP => webp_cost(file, pixels),
        _ => pixels,
    };
    Some(Opened { size: [width, height], cost: cost.max(pixels), file, format, decoder })
}

/// A scan's header says how long it is and how many components it has (ITU T.81, B.2.3).
fn count_scans(file: &[u8]) -> u64 {
    let is_scan = |at: &usize| matches!(file.get(at + 2..at + 5), Some(&[0, length, count @ ..=4]) if length == 6 + 2 * count);
    find_iter(file, b"\xff\xda").filter(is_scan).count() as u64
}

/// The memory for a JPEG's coefficients. They are all kept, unless the first scan is the only one.
fn coefficient_bytes(file: &[u8], pixels: u64) -> u64 {
    let (mut at, mut frame) = (2, None);
    while let Some(&[0xff, marker, high, low]) = file.get(at..at + 4) {
        let length = usize::from(u16::from_be_bytes([high, low]));
        let segment = file.get(at + 4..at + 2 + length).unwrap_or_default();
        match (marker, frame) {
            (0xc0..=0xc2, None) => frame = segment.get(6..).map(|components| (marker, components)),
            (0xda, Some((kind, components))) => {
                let components = components.as_chunks::<3>().0;
                if kind != 0xc2 && segment.first() == Some(&(components.len() as u8)) {
                    return 0;
                }
                let samples =
                    components.iter().map(|part| u64::from((part[1] >> 4) * (part[1] & 15)));
                return 2 * pixels * samples.clone().sum::<u64>() / samples.fold(1, u64::max);
            }
            (0xc4 | 0xdb | 0xdd | 0xe0..=0xfe, _) => {}
            _ => break,
        }
        at += 2 + length;
    }
    // Anything unusual is taken for the worst: four whole components of two bytes.
    8 * pixels
}

fn allowing(bytes: u64) -> Limits {
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(bytes);
    limits
}

/// WebP's decoder heeds no limit. It decodes a lossy frame at the size that the frame claims (RFC 6386,
/// 9.1) before it compares that with the header's, and six bytes of lossless data can make a table of 4 KiB.
fn webp_cost(file: &[u8], pixels: u64) -> u64 {
    let claimed = find_iter(file, b"VP8 ").filter_map(|at| match *file.get(at + 11..at + 18)? {
        [0x9d, 0x01, 0x2a, w0, w1, h0, h1] => {
            let side = |bytes| u64::from(u16::from_le_bytes(bytes) & 0x3fff);
            Some(side([w0, w1]) * side([h0, h1]))
        }
        _ => None,
    });
    let is_lossless = find(file, b"VP8L").or_else(|| find(file, b"ALPH")).is_some();
    claimed.fold(pixels, u64::max).saturating_mul(3).saturating_add(if is_lossless {
        100 * file.len() as u64
    } else {
        0
    })
}

impl<D: ImageDecoder> Opened<'_, D> {
    /// How to decode it in this much memory: whole if that fits, and else smaller.
    pub fn plan(&self, memory: u64) -> Option<Plan> {
        let [width, height] = self.size.map(u64::from);
        let (pixels, length) = (width.checked_mul(height)?, self.decoder.total_bytes());
        let colours = self.decoder.color_type();
        (self.cost < 1 << 40).then_some(())?;
        let coefficients =
            if self.format == ImageFormat::Jpeg { coefficient_bytes(self.file, pixels) } else { 0 };
        let beside = match self.format {
            // The decoder has a copy of the file.
            ImageFormat::Jpeg => coefficients + self.file.len() as u64,
            ImageFormat::Png if colours.bytes_per_pixel() == colours.channel_count() => 0,
            ImageFormat::Gif => length + pixels,
            ImageFormat::WebP => (6 * self.cost).saturating_sub(length),
            _ => length / 2,
        };
        let bytes = length + beside + BYTES_PER_COLUMN * width + SPARE_BYTES;
        if bytes <= memory {
            return Some(Plan { factor: 1, bytes });
        }
        let (factor, bytes) =
            reduce::factor(self.format, self.size, memory.checked_sub(coefficients)?)?;
        Some(Plan { factor, bytes: bytes + coefficients })
    }

    /// Its pixels, and whether those are all. Mail clients show the part of a file before a fault.
    pub fn decode(mut self, plan: Plan) -> Option<(Pixels, bool)> {
        if plan.factor > 1 {
            drop(self.decoder);
            return reduce::decode(self.file, self.format, self.size, plan.factor);
        }
        let (colours, length) = (self.decoder.color_type(), self.decoder.total_bytes());
        let mut bytes = vec![0; length as usize];
        // A GIF's frame is decoded apart from its screen.
        let limited = self.decoder.set_limits(allowing(length + SPARE_BYTES));
        let is_whole = limited.and_then(|()| self.decoder.read_image(&mut bytes)).is_ok();
        if !is_whole && bytes.iter().all(|&byte| byte == 0) {
            return None;
        }
        if colours.bytes_per_pixel() > colours.channel_count() {
            bytes = bytes
                .as_chunks()
                .0
                .iter()
                .map(|&wide| (u16::from_ne_bytes(wide) >> 8) as u8)
                .collect();
        }
        let [width, height] = self.size.map(|side| side as usize);
        Some((Pixels::new(bytes, colours.channel_count().into(), width, height), is_whole))
    }
}

/// A picture as it looks on a white page.
pub(super) struct Pixels {
    pub width: usize,
    pub height: usize,
    bytes: Vec<u8>,
    /// Grey, or red, green and blue. An even number has opacity last.
    channels: usize,
}

#[inline]
fn colour_of(pixel: &[u8]) -> [u8; 3] {
    let on_white =
        |value: u8, opacity: u8| !((u16::from(!value) * (u16::from(opacity) + 1)) >> 8) as u8;
    match *pixel {
        [red, green, blue] => [red, green, blue],
        [red, green, blue, opacity] => [red, green, blue].map(|value| on_white(value, opacity)),
        [grey, opacity] => [on_white(grey, opacity); 3],
        _ => [pixel[0]; 3],
    }
}

#[inline]
fn brightness_of([red, green, blue]: [u8; 3]) -> u8 {
    ((5 * u16::from(red) + 9 * u16::from(green) + 2 * u16::from(blue)) >> 4) as u8
}

impl Pixels {
    pub fn new(bytes: Vec<u8>, channels: usize, width: usize, height: usize) -> Self {
        Self { width, height, bytes, channels }
    }

    #[inline]
    pub fn colour(&self, x: usize, y: usize) -> [u8; 3] {
        colour_of(&self.bytes[(y * self.width + x) * self.channels..][..self.channels])
    }

    #[inline]
    pub fn brightness(&self, x: usize, y: usize) -> u8 {
        brightness_of(self.colour(x, y))
    }

    /// Writes the brightness of the pixels from this one to the right, until `out` is full.
    #[inline]
    pub fn stretch(&self, x: usize, y: usize, out: &mut [u8]) {
        fn convert<const N: usize>(bytes: &[u8], out: &mut [u8]) {
            for (out, pixel) in out.iter_mut().zip(bytes.as_chunks::<N>().0) {
                *out = brightness_of(colour_of(pixel));
            }
        }
        let bytes = &self.bytes[(y * self.width + x) * self.channels..];
        match self.channels {
            1 => convert::<1>(bytes, out),
            2 => convert::<2>(bytes, out),
            3 => convert::<3>(bytes, out),
            _ => convert::<4>(bytes, out),
        }
    }
}
