//! Lists rar files of versions 4 and 5. Only a file that is stored without compression is opened.

use super::{LISTING_WORK, MAX_FILES};
use crate::cursor::{Cursor, narrow_text};
use crate::{Allowance, Finding, Sink};

/// What one block of an archive says.
enum Block<'a> {
    File {
        name: &'a [u8],
        stored: Option<&'a [u8]>,
        is_encrypted: bool,
    },
    /// The rest is encrypted, names and all.
    Locked,
    End,
    Other,
}

pub(crate) fn read(file: &[u8], allowance: &Allowance, sink: &mut dyn Sink) -> Option<()> {
    let is_version_5 = file.get(6) == Some(&1);
    let mut rest = Cursor::at(file, 7 + usize::from(is_version_5));
    for _ in 0..MAX_FILES {
        if rest.is_empty() {
            return Some(());
        }
        allowance.spend(LISTING_WORK)?;
        match if is_version_5 { block_5(&mut rest)? } else { block_4(&mut rest)? } {
            Block::File { name, stored, is_encrypted } => {
                if is_encrypted {
                    sink.note(Finding::Encrypted);
                }
                allowance.part(|| sink.file(&narrow_text(name), stored.filter(|_| !is_encrypted)));
            }
            Block::Locked => {
                sink.note(Finding::Encrypted);
                return Some(());
            }
            Block::End => return Some(()),
            Block::Other => {}
        }
    }
    allowance.within(false)
}

fn block_4<'a>(rest: &mut Cursor<'a>) -> Option<Block<'a>> {
    const FOLDER: usize = 0xe0;
    let (_checksum, kind, flags, size) = (rest.u16()?, rest.u8()?, rest.u16()?, rest.u16()?);
    let header = rest.take(size.checked_sub(7)?)?;
    let has_data = flags & 0x8000 != 0 || kind == 0x74;
    let data = rest.take_up_to(if has_data { Cursor(header).u32()? } else { 0 });
    Some(match kind {
        0x73 if flags & 0x80 != 0 => Block::Locked,
        0x74 if flags & FOLDER != FOLDER => {
            let mut fields = Cursor::at(header, 18);
            let (method, length) = (fields.u8()?, fields.u16()?);
            // The attributes, and the upper halves of both sizes if the file is large.
            fields.take(if flags & 0x100 != 0 { 12 } else { 4 })?;
            // After a zero comes the same name in a packed form of Unicode.
            let name = fields.take(length)?.split(|&byte| byte == 0).next()?;
            Block::File {
                name,
                stored: (method == 0x30).then_some(data),
                is_encrypted: flags & 4 != 0,
            }
        }
        0x7b => Block::End,
        _ => Block::Other,
    })
}

fn block_5<'a>(rest: &mut Cursor<'a>) -> Option<Block<'a>> {
    let (_checksum, size) = (rest.u32()?, number(rest)?);
    let header = &mut Cursor(rest.take(size)?);
    let (kind, flags) = (number(header)?, number(header)?);
    let extra_size = if flags & 1 != 0 { number(header)? } else { 0 };
    let data = rest.take_up_to(if flags & 2 != 0 { number(header)? } else { 0 });
    let extra = &mut Cursor::at(header.0, header.0.len().checked_sub(extra_size)?);
    Some(match kind {
        2 => {
            let (flags, _size, _attributes) = (number(header)?, number(header)?, number(header)?);
            // The time and the checksum, if they are there.
            header.take(4 * (flags & 6).count_ones() as usize)?;
            let (compression, _system, length) =
                (number(header)?, number(header)?, number(header)?);
            let mut is_encrypted = false;
            while let Some(record) = number(extra).and_then(|size| extra.take(size)) {
                is_encrypted |= record.first() == Some(&1);
            }
            let (name, stored) =
                (header.take(length)?, (compression >> 7 & 7 == 0).then_some(data));
            if flags & 1 != 0 { Block::Other } else { Block::File { name, stored, is_encrypted } }
        }
        4 => Block::Locked,
        5 => Block::End,
        _ => Block::Other,
    })
}

/// Seven bits in each byte, the lowest first. The eighth says that more follow.
fn number(rest: &mut Cursor<'_>) -> Option<usize> {
    let mut value = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = rest.u8()?;
        value |= (byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
