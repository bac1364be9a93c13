//! Decodes a picture that is too large for memory at a fraction of its size.
//!
//! JPEG is decoded at a half, a quarter or an eighth. PNG and GIF are read row by row, and only every
//! second, third or further pixel each way is kept.

use std::io::Cursor;

use image::ImageFormat;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::decode::Pixels;

/// For each pixel that it gives, the decoder of JPEG keeps two bytes of each of up to four components.
const JPEG_BYTES_PER_PIXEL: u64 = 3 + 2 * 4;
/// The rows that a decoder keeps of a picture of the greatest width.
const ROW_BYTES: u64 = 4 << 20;
/// A picture with a longer side is not reduced.
const MAX_SIDE: u32 = u16::MAX as u32;

/// The first column and row of each pass over an interlaced picture, and the steps between them.
type Pass = ([usize; 2], [usize; 2]);
const PLAIN: [Pass; 1] = [([0, 0], [1, 1])];
const GIF_PASSES: [Pass; 4] =
    [([0, 0], [1, 8]), ([0, 4], [1, 8]), ([0, 2], [1, 4]), ([0, 1], [1, 2])];
const PNG_PASSES: [Pass; 7] = [
    ([0, 0], [8, 8]),
    ([4, 0], [8, 8]),
    ([0, 4], [4, 8]),
    ([2, 0], [4, 4]),
    ([0, 2], [2, 4]),
    ([1, 0], [2, 2]),
    ([0, 1], [1, 2]),
];

/// The least factor by which a picture's sides must shrink to fit in this many bytes, and the bytes then.
pub(super) fn factor(format: ImageFormat, size: [u32; 2], memory: u64) -> Option<(usize, u64)> {
    let (factors, per_pixel): (&[u32], u64) = match format {
        _ if size.iter().any(|&side| side > MAX_SIDE) => return None,
        ImageFormat::Jpeg => (&[2, 4, 8], JPEG_BYTES_PER_PIXEL),
        ImageFormat::Png | ImageFormat::Gif => (&[2, 3, 4, 6, 8], 4),
        _ => return None,
    };
    let mut choices = factors.iter().map(|&factor| {
        let [width, height] = size.map(|side| u64::from(side.div_ceil(factor)));
        (factor as usize, ROW_BYTES + width * height * per_pixel)
    });
    choices.find(|&(_, bytes)| bytes <= memory)
}

/// The pixels of a picture of this size, and whether those are all.
pub(super) fn decode(
    file: &[u8],
    format: ImageFormat,
    size: [u32; 2],
    factor: usize,
) -> Option<(Pixels, bool)> {
    let size = size.map(|side| side as usize);
    match format {
        ImageFormat::Jpeg => jpeg(file, size, factor),
        ImageFormat::Png => png(file, size, factor),
        _ => gif(file, size, factor),
    }
}

fn jpeg(file: &[u8], size: [usize; 2], factor: usize) -> Option<(Pixels, bool)> {
    let options =
        DecoderOptions::default().set_strict_mode(false).jpeg_set_out_colorspace(ColorSpace::RGB);
    let options = options.set_max_width(size[0]).set_max_height(size[1]);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    let scale = match factor {
        2 => JpegScale::Half,
        4 => JpegScale::Quarter,
        _ => JpegScale::Eighth,
    };
    decoder.decode_headers().ok()?;
    let (width, height) = decoder.scaled_dimensions(scale)?;
    let mut bytes = vec![0; decoder.scaled_output_buffer_size(scale)?];
    decoder.decode_scaled_into(scale, &mut bytes).ok()?;
    let channels = bytes.len() / (width * height);
    Some((Pixels::new(bytes, channels, width, height), true))
}

/// The pixels that are kept. Those that no row reaches stay transparent or black.
struct Canvas {
    bytes: Vec<u8>,
    channels: usize,
    size: [usize; 2],
    factor: usize,
}

impl Canvas {
    fn new(full_size: [usize; 2], channels: usize, factor: usize) -> Self {
        let size = full_size.map(|side| side.div_ceil(factor));
        Self { bytes: vec![0; size[0] * size[1] * channels], channels, size, factor }
    }

    /// Takes pixels that start at `[left, y]` of the whole picture, and stand `step` apart.
    fn add_row(&mut self, [left, y]: [usize; 2], step: usize, row: &[u8]) {
        if !y.is_multiple_of(self.factor) || y / self.factor >= self.size[1] {
            return;
        }
        let kept = &mut self.bytes[y / self.factor * self.size[0] * self.channels..];
        for (x, pixel) in
            (0..self.size[0]).map(|x| x * self.factor).zip(kept.chunks_exact_mut(self.channels))
        {
            let offset = x.checked_sub(left).filter(|offset| offset.is_multiple_of(step));
            let own = offset
                .and_then(|offset| row.get(offset / step * self.channels..)?.get(..self.channels));
            if let Some(own) = own {
                pixel.copy_from_slice(own);
            }
        }
    }

    fn finish(self, is_whole: bool) -> Option<(Pixels, bool)> {
        Some((Pixels::new(self.bytes, self.channels, self.size[0], self.size[1]), is_whole))
    }
}

/// Where each row starts, in the order of the file, and how far apart its pixels are.
fn rows(passes: &[Pass], height: usize) -> impl Iterator<Item = ([usize; 2], usize)> {
    passes.iter().flat_map(move |&([left, top], [across, down])| {
        (top..height).step_by(down).map(move |y| ([left, y], across))
    })
}

fn png(file: &[u8], size: [usize; 2], factor: usize) -> Option<(Pixels, bool)> {
    let limits = png::Limits { bytes: ROW_BYTES as usize };
    let mut decoder = png::Decoder::new_with_limits(Cursor::new(file), limits);
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info().ok()?;
    let mut canvas = Canvas::new(size, reader.output_color_type().0.samples(), factor);
    let passes: &[Pass] = if reader.info().interlaced { &PNG_PASSES } else { &PLAIN };
    let is_whole = rows(passes, size[1]).all(|(start, step)| {
        reader
            .next_row()
            .ok()
            .flatten()
            .map(|row| canvas.add_row(start, step, row.data()))
            .is_some()
    });
    canvas.finish(is_whole)
}

fn gif(file: &[u8], size: [usize; 2], factor: usize) -> Option<(Pixels, bool)> {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    // The frame's size is then within the screen's, by which the work was counted.
    options.check_frame_consistency(true);
    let mut reader = options.read_info(file).ok()?;
    let frame = reader.next_frame_info().ok()??;
    let [left, top, width, height] =
        [frame.left, frame.top, frame.width, frame.height].map(usize::from);
    let passes: &[Pass] = if frame.interlaced { &GIF_PASSES } else { &PLAIN };
    let (mut canvas, mut row) = (Canvas::new(size, 4, factor), vec![0; 4 * width]);
    let is_whole = rows(passes, height).all(|([_, y], _)| {
        let is_read = reader.fill_buffer(&mut row).unwrap_or(false);
        if is_read {
            canvas.add_row([left, top + y], 1, &row);
        }
        is_read
    });
    canvas.finish(is_whole)
}
