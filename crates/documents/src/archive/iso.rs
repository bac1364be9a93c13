//! Reads the files of a CD image (ECMA-119), which Windows opens like a folder.

use super::{LISTING_WORK, MAX_FILES};
use crate::cursor::{Cursor, narrow_text};
use crate::{Allowance, Sink};

const SECTOR: usize = 2048;
const FIRST_DESCRIPTOR: usize = 16;
/// A descriptor of this type has Joliet's names, which are in UTF-16.
const SUPPLEMENTARY: u8 = 2;

pub(crate) fn read(file: &[u8], allowance: &Allowance, sink: &mut dyn Sink) -> Option<()> {
    let descriptors = file.as_chunks::<SECTOR>().0.iter().skip(FIRST_DESCRIPTOR).take(8);
    let volumes = descriptors.filter(|sector| matches!(&sector[..6], b"\x01CD001" | b"\x02CD001"));
    // Other kinds of disk image are not opened.
    let Some(volume) = volumes.max_by_key(|sector| sector[0]) else { return Some(()) };
    let extent = |record: &[u8]| {
        let (sector, length) = (Cursor::at(record, 2).u32()?, Cursor::at(record, 10).u32()?);
        Some(Cursor::at(file, sector.checked_mul(SECTOR)?).take_up_to(length))
    };
    let (mut folders, mut listed) = (vec![extent(&volume[156..])?], 0);
    while let Some(folder) = folders.pop() {
        allowance.spend(folder.len() / 16)?;
        for mut rest in folder.chunks(SECTOR).map(Cursor) {
            while let Some(&length @ 34..) = rest.0.first() {
                let record = rest.take(length.into())?;
                listed += 1;
                allowance.spend(LISTING_WORK).and(allowance.within(listed <= MAX_FILES))?;
                let name = Cursor::at(record, 33).take(record[32].into())?;
                if record[25] & 2 != 0 {
                    // These two names stand for the folder itself and its parent.
                    folders.extend(extent(record).filter(|_| !matches!(name, [0 | 1])));
                    continue;
                }
                let name = match volume[0] {
                    SUPPLEMENTARY => encoding_rs::UTF_16BE.decode(name).0.into_owned(),
                    _ => narrow_text(name),
                };
                allowance.part(|| sink.file(name.trim_end_matches(";1"), extent(record)));
            }
        }
    }
    Some(())
}
