//! Reads mail files, also those that Dovecot has compressed or an editor has saved.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use memchr::memchr;

use super::entity::is_surely_header;
use super::limits::MAX_BYTES;

/// UTF-8's byte-order mark.
pub(super) const BOM: &[u8] = b"\xef\xbb\xbf";
const DOVECOT_LZ4: &[u8] = b"Dovecot-LZ4\x0d\x2a\x9b\xc5";
const DOVECOT_CRYPT: &[u8] = b"CRYPTED\x03\x07";

/// Reads one message, up to the size limit, undoing Dovecot's compression.
///
/// `size` is a guess at its length. An encrypted file is an error of kind `Unsupported`.
pub fn load(source: impl Read, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size.min(MAX_BYTES as u64) as usize + 1);
    source.take(MAX_BYTES as u64).read_to_end(&mut bytes)?;
    unpack(bytes)
}

/// Undoes Dovecot's compression. A damaged or cut stream gives what came before the damage.
pub fn unpack(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    if bytes.starts_with(DOVECOT_CRYPT) {
        let reason = "it is encrypted by Dovecot's mail_crypt plugin, so it cannot be read from disk; \
                      let Dovecot report moves instead, as \"Dovecot without watching\" in \
                      docs/mail-servers.md shows, or watch the account over IMAP";
        return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
    }
    let mut plain = Vec::new();
    let outcome = if let Some(frame) = bytes.strip_prefix(DOVECOT_LZ4) {
        inflate_lz4(frame, &mut plain)
    } else if is_packed(&bytes) {
        unpacking(&bytes[..])?.take(MAX_BYTES as u64).read_to_end(&mut plain)
    } else {
        return Ok(bytes);
    };
    match outcome {
        Err(cause) if plain.is_empty() => {
            Err(io::Error::other(format!("its compression is damaged: {cause}")))
        }
        _ => Ok(plain),
    }
}

enum Packing {
    Gzip,
    Zstd,
    Bzip2,
}

impl Packing {
    fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => Some(Self::Bzip2),
            _ => None,
        }
    }
}

/// Whether a file that starts like this is one that [`unpacking`] decompresses.
pub fn is_packed(start: &[u8]) -> bool {
    Packing::of(start).is_some()
}

/// A stream of any length, decompressed if it is gzip, zstd or bzip2.
pub fn unpacking<'a>(mut source: impl BufRead + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    Ok(match Packing::of(source.fill_buf()?) {
        Some(Packing::Gzip) => {
            Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(source)))
        }
        Some(Packing::Zstd) => Box::new(BufReader::new(zstd::Decoder::with_buffer(source)?)),
        Some(Packing::Bzip2) => {
            Box::new(BufReader::new(bzip2::bufread::MultiBzDecoder::new(source)))
        }
        None => Box::new(source),
    })
}

/// Dovecot's frame: the largest block's plain size, then blocks, each after its packed size.
fn inflate_lz4(frame: &[u8], plain: &mut Vec<u8>) -> io::Result<usize> {
    let cut_short = || io::Error::from(io::ErrorKind::UnexpectedEof);
    let (largest, mut rest) = frame.split_first_chunk().ok_or_else(cut_short)?;
    let mut block = vec![0; MAX_BYTES.min(u32::from_be_bytes(*largest) as usize)];
    while let Some((size, blocks)) = rest.split_first_chunk()
        && plain.len() < MAX_BYTES
    {
        let (packed, later) =
            blocks.split_at_checked(u32::from_be_bytes(*size) as usize).ok_or_else(cut_short)?;
        let length =
            lz4_flex::block::decompress_into(packed, &mut block).map_err(io::Error::other)?;
        plain.extend_from_slice(&block[..length.min(MAX_BYTES - plain.len())]);
        rest = later;
    }
    Ok(plain.len())
}

/// Undoes what saving a message may do to it: a byte-order mark, bare CRs, an mbox `From ` line.
pub(super) fn as_transmitted(bytes: &[u8]) -> Cow<'_, [u8]> {
    let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
    let start = &bytes[..bytes.len().min(8 << 10)];
    let converted: Vec<u8> = if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(bytes) {
        encoding.decode(bytes).0.into_owned().into()
    } else if memchr(b'\n', start).is_none() && memchr(b'\r', start).is_some() {
        bytes.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect()
    } else {
        return Cow::Borrowed(skip_preamble(bytes));
    };
    Cow::Owned(skip_preamble(&converted).to_vec())
}

/// Skips blank lines and an mbox `From ` line before the first header.
pub(super) fn skip_preamble(bytes: &[u8]) -> &[u8] {
    let mut rest = bytes.trim_ascii_start();
    if is_separator(rest.strip_prefix(b">").unwrap_or(rest)) {
        rest = memchr(b'\n', rest).map_or(&[], |end| &rest[end + 1..]);
        return rest;
    }
    if is_surely_header(rest) { rest } else { bytes }
}

/// Whether a line starts a message in an mbox. Its time of day tells it from a sentence.
pub fn is_separator(line: &[u8]) -> bool {
    line.strip_prefix(b"From ").is_some_and(|rest| {
        let rest = &rest[..memchr(b'\n', rest).unwrap_or(rest.len())];
        let is_time = |w: &[u8]| w[0].is_ascii_digit() && w[1] == b':' && w[2].is_ascii_digit();
        !rest.starts_with(b":")
            && (rest.windows(3).any(is_time) || !rest.trim_ascii().contains(&b' '))
    })
}
