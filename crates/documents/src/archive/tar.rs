//! Reads tar files (POSIX ustar, with GNU's long names).

use super::{LISTING_WORK, MAX_FILES};
use crate::cursor::{Cursor, narrow_text};
use crate::{Allowance, Sink};

const BLOCK: usize = 512;

pub(crate) fn read(file: &[u8], allowance: &Allowance, sink: &mut dyn Sink) -> Option<()> {
    let (mut rest, mut long_name) = (Cursor(file), None);
    for _ in 0..MAX_FILES {
        let Some(header) = rest.take(BLOCK).filter(|header| header[0] != 0) else {
            return Some(());
        };
        allowance.spend(LISTING_WORK)?;
        let digits = str::from_utf8(&header[124..136]).ok()?.trim_matches([' ', '\0']);
        let size = usize::from_str_radix(digits, 8).ok()?;
        let bytes = rest.take_up_to(size);
        rest.take_up_to(size.wrapping_neg() % BLOCK);
        match header[156] {
            b'L' => long_name = Some(bytes),
            b'0' | 0 => {
                let name = narrow_text(long_name.take().unwrap_or(&header[..100]));
                allowance.part(|| sink.file(&name, Some(bytes)));
            }
            _ => long_name = None,
        }
    }
    allowance.within(false)
}
