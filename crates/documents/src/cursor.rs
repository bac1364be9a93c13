//! Reads the numbers and strings of little-endian binary formats. Reading past the end gives `None`.

use encoding_rs::{UTF_16LE, WINDOWS_1252};

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn at(bytes: &'a [u8], offset: usize) -> Self {
        Self(bytes.get(offset..).unwrap_or_default())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    /// As many of these bytes as there are, since a file may be cut short.
    pub fn take_up_to(&mut self, length: usize) -> &'a [u8] {
        self.take(length.min(self.0.len())).unwrap_or_default()
    }

    /// The bytes before the next zero, which is passed.
    pub fn terminated(&mut self) -> Option<&'a [u8]> {
        let bytes = self.take(memchr::memchr(0, self.0)?);
        self.u8().and(bytes)
    }

    fn number(&mut self, bytes: usize) -> Option<usize> {
        let value = self.take(bytes)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
        value.try_into().ok()
    }

    pub fn u8(&mut self) -> Option<usize> {
        self.number(1)
    }

    pub fn u16(&mut self) -> Option<usize> {
        self.number(2)
    }

    pub fn u32(&mut self) -> Option<usize> {
        self.number(4)
    }

    pub fn u64(&mut self) -> Option<usize> {
        self.number(8)
    }
}

/// A longer string is cut, since it can triple in UTF-8.
const MAX_STRING_BYTES: usize = 256 << 10;

/// UTF-16 text, without the zeros at its end.
pub(crate) fn wide_text(bytes: &[u8]) -> String {
    let bytes = &bytes[..bytes.len().min(MAX_STRING_BYTES)];
    UTF_16LE.decode_without_bom_handling(bytes).0.trim_end_matches('\0').into()
}

/// UTF-8 text, or else Windows-1252, without the zeros at its end.
pub(crate) fn narrow_text(bytes: &[u8]) -> String {
    let bytes = &bytes[..bytes.len().min(MAX_STRING_BYTES)];
    let fallback = |_| WINDOWS_1252.decode_without_bom_handling(bytes).0;
    str::from_utf8(bytes).map_or_else(fallback, Into::into).trim_end_matches('\0').into()
}
