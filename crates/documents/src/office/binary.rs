//! Takes the text and links out of the streams of Word, Excel and PowerPoint 97 to 2003.

use super::xml::read_fields;
use crate::cursor::{Cursor, narrow_text, wide_text};
use crate::sink::ENOUGH_TEXT_BYTES;
use crate::{Finding, Sink, links_in_code};

/// Where the flags are in Word's header, and where it says where the table of pieces is (MS-DOC, 2.5).
const WORD_FLAGS: usize = 0x0a;
const WORD_PIECES: usize = 0x1a2;

/// The stream that holds this Word document's tables.
pub(super) fn word_table(document: &[u8]) -> Option<&'static str> {
    Some(if Cursor::at(document, WORD_FLAGS).u16()? & 0x200 == 0 { "0Table" } else { "1Table" })
}

/// MS-DOC, 2.4.1.
pub(super) fn read_word(document: &[u8], table: &[u8], sink: &mut dyn Sink) -> Option<()> {
    if Cursor::at(document, WORD_FLAGS).u16()? & 0x100 != 0 {
        sink.note(Finding::Encrypted);
        return Some(());
    }
    let mut rest = Cursor::at(table, Cursor::at(document, WORD_PIECES).u32()?);
    while rest.u8()? == 1 {
        let length = rest.u16()?;
        rest.take(length)?;
    }
    let count = rest.u32()?.checked_sub(4)? / 12;
    let (mut ends, mut all) = (Cursor(rest.take(4 * (count + 1))?), String::new());
    let mut start = ends.u32()?;
    while let (Some(end), Some(piece)) = (ends.u32(), rest.take(8))
        && start < 2 * ENOUGH_TEXT_BYTES
    {
        let length = end.checked_sub(start)?.min(2 * ENOUGH_TEXT_BYTES);
        let place = Cursor::at(piece, 2).u32()?;
        let offset = place & 0x3fff_ffff;
        all += &match place == offset {
            true => wide_text(Cursor::at(document, offset).take_up_to(2 * length)),
            false => narrow_text(Cursor::at(document, offset / 2).take_up_to(length)),
        };
        start = end;
    }
    // A field is its instruction after 0x13, its result after 0x14, and then 0x15.
    let (mut text, mut code, mut in_code) = (String::new(), String::new(), false);
    for c in all.chars() {
        in_code = c == '\u{13}' || (in_code && !matches!(c, '\u{14}' | '\u{15}'));
        if in_code { &mut code } else { &mut text }.push(c.max(' '));
    }
    sink.text(&text);
    read_fields(&code, sink);
    Some(())
}

/// MS-XLS, 2.1.4.
pub(super) fn read_excel(workbook: &[u8], sink: &mut dyn Sink) {
    const PASSWORD: usize = 0x2f;
    const SHEET: usize = 0x85;
    const STRINGS: usize = 0xfc;
    const LINK: usize = 0x1b8;
    let (mut rest, mut text) = (Cursor(workbook), String::new());
    while let (Some(kind), Some(length)) = (rest.u16(), rest.u16()) {
        let record = rest.take_up_to(length);
        match kind {
            PASSWORD => return sink.note(Finding::Encrypted),
            // A sheet of Excel 4.0 macros, or a Visual Basic module.
            SHEET if matches!(record.get(5), Some(1 | 6)) => sink.note(Finding::Macros),
            // The first record of strings has up to 8 kB. Those that continue it are not read.
            STRINGS if text.is_empty() => {
                let mut strings = Cursor::at(record, 8);
                text.extend(std::iter::from_fn(|| Some(excel_string(&mut strings)? + "\n")));
            }
            LINK => [0, 1].into_iter().for_each(|shift| {
                let text = wide_text(record.get(shift..).unwrap_or_default());
                links_in_code(&text).last().inspect(|link| sink.link(link));
            }),
            _ => {}
        }
    }
    sink.text(&text);
}

/// MS-XLS, 2.5.293.
fn excel_string(rest: &mut Cursor<'_>) -> Option<String> {
    let (length, flags) = (rest.u16()?, rest.u8()?);
    let runs = if flags & 8 != 0 { rest.u16()? } else { 0 };
    let phonetic = if flags & 4 != 0 { rest.u32()? } else { 0 };
    let text = match flags & 1 {
        0 => narrow_text(rest.take_up_to(length)),
        _ => wide_text(rest.take_up_to(2 * length)),
    };
    rest.take_up_to(phonetic.saturating_add(4 * runs));
    Some(text)
}

/// MS-PPT, 2.3.1.
pub(super) fn read_powerpoint(document: &[u8], sink: &mut dyn Sink) {
    const MASTER: usize = 0x03f8;
    const WIDE_TEXT: usize = 0x0fa0;
    const NARROW_TEXT: usize = 0x0fa8;
    const STRING: usize = 0x0fba;
    let (mut rest, mut text) = (Cursor(document), String::new());
    while let (Some(version), Some(kind), Some(length)) = (rest.u16(), rest.u16(), rest.u32()) {
        // A container's records follow its header, so it needs no recursion.
        if version & 15 == 15 && kind != MASTER {
            continue;
        }
        let (record, wants_text) = (rest.take_up_to(length), text.len() < ENOUGH_TEXT_BYTES);
        match kind {
            WIDE_TEXT if wants_text => text += &(wide_text(record) + "\n"),
            NARROW_TEXT if wants_text => text += &(narrow_text(record) + "\n"),
            STRING => links_in_code(&wide_text(record)).for_each(|link| sink.link(link)),
            _ => {}
        }
    }
    sink.text(&text);
}
