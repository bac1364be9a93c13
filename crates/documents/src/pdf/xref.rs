//! Builds the table that says where each object of a PDF file is: from its cross-references
//! (ISO 32000, 7.5.4 to 7.5.8), or by a search of the file, as a viewer does when those are broken.

use foldhash::HashMap;
use memchr::memmem;

use super::file::File;
use super::value::{Lexer, Token, Value, is_blank};
use crate::Allowance;

/// Older sections of the cross-references are not read.
const MAX_SECTIONS: usize = 64;
/// The memory of one entry in a table, with the room that the table keeps free.
const ENTRY_BYTES: usize = 48;

#[derive(Clone, Copy)]
pub(super) enum Place {
    Free,
    /// At this offset in the file.
    At(usize),
    /// In the object stream with this number.
    Within(u32),
}

#[derive(Default)]
pub(super) struct Table {
    pub places: HashMap<u32, Place>,
    pub trailer: Value,
}

impl Table {
    /// Sections are read from the newest, so the first entry for a number holds.
    fn add(&mut self, number: usize, place: Place, allowance: &Allowance) -> Option<()> {
        allowance.spend(8).and(allowance.hold(ENTRY_BYTES))?;
        self.places.entry(number as u32).or_insert(place);
        Some(())
    }
}

/// The table that the file declares, as far as it can be read.
pub(super) fn declared(bytes: &[u8], allowance: &Allowance) -> Table {
    let (file, mut table) = (File::new(bytes, allowance, Table::default()), Table::default());
    let last = memmem::rfind(bytes, b"startxref");
    let mut offsets =
        Vec::from_iter(last.and_then(|at| Lexer::new(bytes, at + 9, allowance).integer()));
    let mut seen = Vec::new();
    while let Some(offset) = offsets.pop()
        && allowance.within(seen.len() < MAX_SECTIONS).is_some()
    {
        if seen.contains(&offset) {
            continue;
        }
        seen.push(offset);
        let mut lexer = Lexer::new(bytes, offset, allowance);
        let trailer = match lexer.accept("xref") {
            true => read_lines(lexer, &mut table, allowance),
            false => read_stream(&file, offset, &mut table),
        };
        let Some(trailer) = trailer else { return Table::default() };
        offsets.extend(["Prev", "XRefStm"].into_iter().filter_map(|key| trailer.entry(key).size()));
        if table.trailer.entry("Root").is_null() {
            table.trailer = trailer;
        }
    }
    table
}

fn read_lines(mut lexer: Lexer<'_, '_>, table: &mut Table, allowance: &Allowance) -> Option<Value> {
    let mut free = Vec::new();
    while !lexer.accept("trailer") {
        let (first, count) = (lexer.integer()?, lexer.integer()?);
        for number in first..first.checked_add(count)? {
            let (offset, _generation) = (lexer.integer()?, lexer.integer()?);
            match lexer.next()? {
                Token::Word(b"n") => table.add(number, Place::At(offset), allowance)?,
                _ => free.extend(allowance.hold(16).map(|()| number)),
            }
        }
    }
    let trailer = lexer.value()?;
    // A hybrid file calls the objects free that only its stream of cross-references has.
    if trailer.entry("XRefStm").is_null() {
        free.into_iter().try_for_each(|number| table.add(number, Place::Free, allowance))?;
    }
    Some(trailer)
}

fn read_stream(file: &File<'_>, offset: usize, table: &mut Table) -> Option<Value> {
    let stream = file.object_at(offset)?.1;
    let widths = file.numbers::<3>(&stream, "W")?.map(|width| (width as usize).min(8));
    let row_bytes = Some(widths.iter().sum::<usize>()).filter(|&bytes| bytes > 0)?;
    let (data, index) = (file.data(&stream, usize::MAX)?, stream.entry("Index"));
    let whole = [Value::Number(0.0), stream.entry("Size")];
    let ranges = if index.is_null() { &whole } else { index.items() }.as_chunks().0.iter();
    let numbers = ranges.flat_map(|[first, count]| {
        let first = first.size().unwrap_or(0);
        first..first.saturating_add(count.size().unwrap_or(0))
    });
    for (number, mut row) in numbers.zip(data.chunks_exact(row_bytes)) {
        let [kind, place, _] = widths.map(|width| {
            let field = row.split_off(..width).unwrap_or_default();
            field.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte))
        });
        let place = match if widths[0] == 0 { 1 } else { kind } {
            1 => Place::At(place),
            2 => Place::Within(place as u32),
            _ => Place::Free,
        };
        table.add(number, place, file.allowance)?;
    }
    file.allowance.release(data);
    Some(stream)
}

/// Every `N G obj` in the file, of which the last for each number holds, and the last trailer.
pub(super) fn search(bytes: &[u8], allowance: &Allowance) -> Table {
    let mut table = Table::default();
    if allowance.spend(bytes.len() / 8).is_none() {
        return table;
    }
    for at in memmem::rfind_iter(bytes, b"obj") {
        // Going backwards: blanks, the generation, blanks, and the number.
        let mut start = at;
        for is_digits in [false, true, false, true] {
            let is_next =
                |byte: &&u8| if is_digits { byte.is_ascii_digit() } else { is_blank(**byte) };
            start -= bytes[..start].iter().rev().take(20).take_while(is_next).count();
        }
        let number = Lexer::new(&bytes[..at], start, allowance).integer();
        if number.is_some_and(|number| table.add(number, Place::At(start), allowance).is_none()) {
            break;
        }
    }
    let trailers = memmem::rfind_iter(bytes, b"trailer").take(MAX_SECTIONS);
    let mut trailers = trailers.filter_map(|at| Lexer::new(bytes, at + 7, allowance).value());
    table.trailer = trailers.find(|trailer| !trailer.entry("Root").is_null()).unwrap_or_default();
    table
}

/// The objects of a searched file whose type is one of these, from the last in the file to the first.
pub(super) fn of_type(file: &File<'_>, types: &[&[u8]]) -> Vec<(u32, Value)> {
    let offset = |place: &Place| if let Place::At(offset) = *place { offset } else { 0 };
    let mut numbers: Vec<_> =
        file.table.places.iter().map(|(&n, place)| (offset(place), n)).collect();
    numbers.sort_unstable();
    let objects = numbers.into_iter().rev().map(|(_, n)| (n, file.resolve(&Value::Reference(n))));
    objects.filter(|(_, object)| types.contains(&object.entry("Type").bytes())).collect()
}

/// Adds the objects in the object streams of a searched file, which needs its key.
pub(super) fn add_bundled(file: &mut File<'_>) -> Option<()> {
    for (stream, _) in of_type(file, &[b"ObjStm"]) {
        let Some(bundle) = file.bundle(stream) else { continue };
        let mut numbers = Vec::from_iter(bundle.starts.keys());
        numbers.sort_unstable();
        for &number in numbers {
            file.table.add(number as usize, Place::Within(stream), file.allowance)?;
        }
    }
    Some(())
}
