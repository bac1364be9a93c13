//! Undoes the encryption and the filters of a PDF's streams (ISO 32000, 7.4).
//!
//! Each filter's output is taken from the allowance before the next one sees it, so a chain of them
//! cannot multiply a small file's work.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};

use flate2::bufread::DeflateDecoder;
use weezl::{BitOrder, LzwStatus, decode};

use super::file::File;
use super::value::{Value, is_blank};

/// A stream with more filters is not read.
const MAX_FILTERS: usize = 8;
/// Nor is one whose predictor has longer rows.
const MAX_ROW_BYTES: usize = 256 << 10;

/// A stream of which all filters are undone but the last.
pub(super) struct Encoded<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub filter: Value,
    pub parameters: Value,
}

impl<'a> File<'a> {
    /// The first `most` bytes of a stream's data. They stay held, unless they are released.
    pub fn data(&self, stream: &Value, most: usize) -> Option<Vec<u8>> {
        let encoded = self.encoded(stream)?;
        Some(self.allowance.unpack(encoded.bytes.len(), self.decoder(&encoded)?, most))
    }

    pub fn encoded(&self, stream: &Value) -> Option<Encoded<'a>> {
        let Value::Stream(stream) = stream else { return None };
        let stored = self.stored(stream)?;
        let bytes = match &self.crypt {
            Some(crypt) => crypt.stream(stream.id, stored, self.allowance)?,
            None => stored.into(),
        };
        self.undo_outer_filters(&stream.dictionary, bytes)
    }

    pub fn undo_outer_filters<'b>(&self, of: &Value, bytes: Cow<'b, [u8]>) -> Option<Encoded<'b>> {
        let filters = self.get_either(of, ["Filter", "F"]);
        let parameters = self.get_either(of, ["DecodeParms", "DP"]);
        self.allowance.within(filters.items().len() <= MAX_FILTERS)?;
        let mut encoded = Encoded { bytes, filter: Value::Null, parameters: Value::Null };
        for (at, filter) in filters.items().iter().enumerate() {
            if at > 0 {
                let (length, decoder) = (encoded.bytes.len(), self.decoder(&encoded)?);
                encoded.bytes = self.allowance.unpack(length, decoder, usize::MAX).into();
            }
            encoded.filter = self.resolve(filter);
            encoded.parameters = self.resolve(parameters.items().get(at).unwrap_or(&Value::Null));
        }
        Some(encoded)
    }

    /// Reads what the last filter gives, unless that is one for pictures.
    pub fn decoder<'b>(&self, encoded: &'b Encoded<'_>) -> Option<Box<dyn Read + 'b>> {
        let number = |key: &str| self.get(&encoded.parameters, key).size();
        let bytes = &*encoded.bytes;
        let unpacked: Box<dyn Read + 'b> = match encoded.filter.bytes() {
            b"" | b"Crypt" => return Some(Box::new(bytes)),
            b"ASCIIHexDecode" | b"AHx" => return Some(Box::new(Bytes(from_hex(bytes)))),
            b"ASCII85Decode" | b"A85" => return Some(Box::new(Bytes(from_base85(bytes)))),
            b"RunLengthDecode" | b"RL" => return Some(Box::new(Bytes(from_runs(bytes)))),
            // Viewers check neither zlib's header nor its checksum.
            b"FlateDecode" | b"Fl" => Box::new(DeflateDecoder::new(bytes.get(2..)?)),
            b"LZWDecode" | b"LZW" => Box::new(Lzw(
                bytes,
                match number("EarlyChange") {
                    Some(0) => decode::Decoder::new(BitOrder::Msb, 8),
                    _ => decode::Decoder::with_tiff_size_switch(BitOrder::Msb, 8),
                },
            )),
            _ => return None,
        };
        let Some(predictor @ 2..) = number("Predictor") else { return Some(unpacked) };
        let bits =
            number("Colors").unwrap_or(1).checked_mul(number("BitsPerComponent").unwrap_or(8))?;
        let length = bits.checked_mul(number("Columns").unwrap_or(1))?.div_ceil(8);
        self.allowance.within((1..=MAX_ROW_BYTES).contains(&length))?;
        self.allowance.spend(length)?;
        let mut row = Cursor::new(vec![0; length]);
        row.set_position(length as u64);
        let (above, step) = (vec![0; length], bits.div_ceil(8));
        Some(Box::new(Predicted { from: unpacked, is_png: predictor >= 10, step, row, above }))
    }
}

struct Bytes<I>(I);

impl<I: Iterator<Item = u8>> Read for Bytes<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(buffer.iter_mut().zip(&mut self.0).map(|(slot, byte)| *slot = byte).count())
    }
}

fn from_hex(text: &[u8]) -> impl Iterator<Item = u8> {
    let text = text.iter().take_while(|&&byte| byte != b'>');
    let mut digits = text.filter_map(|&byte| char::from(byte).to_digit(16));
    std::iter::from_fn(move || Some((digits.next()? << 4 | digits.next().unwrap_or(0)) as u8))
        .fuse()
}

fn from_base85(text: &[u8]) -> impl Iterator<Item = u8> {
    let text = text.strip_prefix(b"<~").unwrap_or(text).iter().copied();
    let mut symbols = text.take_while(|&byte| byte != b'~').filter(|&byte| !is_blank(byte));
    let groups = std::iter::from_fn(move || {
        let (mut group, mut length) = ([symbols.next()?, b'u', b'u', b'u', b'u'], 0);
        if group[0] == b'z' {
            return Some([0; 4].into_iter().take(4));
        }
        for (slot, symbol) in group[1..].iter_mut().zip(&mut symbols) {
            (*slot, length) = (symbol, length + 1);
        }
        let value =
            group.iter().fold(0, |sum, symbol| sum * 85 + u64::from(symbol.wrapping_sub(b'!')));
        Some((value as u32).to_be_bytes().into_iter().take(length))
    });
    groups.flatten()
}

fn from_runs(mut rest: &[u8]) -> impl Iterator<Item = u8> {
    let runs = std::iter::from_fn(move || {
        let (taken, given) = match usize::from(*rest.split_off_first()?) {
            128 => return None,
            length @ ..128 => (length + 1, length + 1),
            length => (1, 257 - length),
        };
        Some(rest.split_off(..taken)?.iter().copied().cycle().take(given))
    });
    runs.flatten()
}

struct Lzw<'a>(&'a [u8], decode::Decoder);

impl Read for Lzw<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let step = self.1.decode_bytes(self.0, buffer);
            self.0 = &self.0[step.consumed_in..];
            if step.consumed_out > 0
                || !matches!(step.status, Ok(LzwStatus::Ok))
                || buffer.is_empty()
            {
                return Ok(step.consumed_out);
            }
        }
    }
}

/// Undoes the predictors of PNG, and that of TIFF for samples of a byte.
struct Predicted<'a> {
    from: Box<dyn Read + 'a>,
    is_png: bool,
    /// The bytes of a pixel.
    step: usize,
    row: Cursor<Vec<u8>>,
    above: Vec<u8>,
}

impl Read for Predicted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.row.position() == self.above.len() as u64 {
            let (row, mut method) = (self.row.get_mut(), [1]);
            std::mem::swap(row, &mut self.above);
            self.from.read_exact(&mut method[..self.is_png.into()])?;
            self.from.read_exact(row)?;
            predict(method[0], row, &self.above, self.step);
            self.row.set_position(0);
        }
        self.row.read(buffer)
    }
}

fn predict(method: u8, row: &mut [u8], above: &[u8], step: usize) {
    match method {
        0 => return,
        2 => return row.iter_mut().zip(above).for_each(|(own, up)| *own = own.wrapping_add(*up)),
        _ => {}
    }
    for at in 0..row.len() {
        let (left, corner) = at.checked_sub(step).map_or((0, 0), |at| (row[at], above[at]));
        let [left, up, corner] = [left, above[at], corner].map(i16::from);
        let nearer = |a: i16, b: i16| {
            let guess = left + up - corner;
            if (guess - b).abs() < (guess - a).abs() { b } else { a }
        };
        let guess = match method {
            1 => left,
            3 => (left + up) / 2,
            _ => nearer(nearer(left, up), corner),
        };
        row[at] = row[at].wrapping_add(guess as u8);
    }
}
