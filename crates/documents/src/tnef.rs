//! Reads Outlook's `winmail.dat` (MS-OXTNEF): its body and the files in it.

use crate::cursor::{Cursor, narrow_text, wide_text};
use crate::office::rtf;
use crate::{Allowance, Sink};

const BODY: usize = 0x800c;
const ATTACHMENT_DATA: usize = 0x800f;
const ATTACHMENT_TITLE: usize = 0x8010;
/// Each attachment opens with this attribute.
const ATTACHMENT_START: usize = 0x9002;
const MESSAGE_PROPERTIES: usize = 0x9003;
const ATTACHMENT_PROPERTIES: usize = 0x9005;

const OBJECT: usize = 0x0d;
const WIDE_STRING: usize = 0x1f;
const MULTIPLE: usize = 0x1000;

/// What the compressor's window holds at the start (MS-OXRTFCP, 2.1.2.1).
const RTF_PRELUDE: &[u8; 207] =
    b"{\\rtf1\\ansi\\mac\\deff0\\deftab720{\\fonttbl;}{\\f0\\fnil \\froman \
    \\fswiss \\fmodern \\fscript \\fdecor MS Sans SerifSymbolArialTimes New RomanCourier{\\colortbl\
    \\red0\\green0\\blue0\r\n\\par \\pard\\plain\\f0\\fs20\\b\\i\\u\\tab\\tx";
const RTF_WINDOW: usize = 4096;

#[derive(Default)]
struct Contents<'a> {
    plain: String,
    html: Option<&'a [u8]>,
    rtf: Option<&'a [u8]>,
    name: String,
    data: Option<&'a [u8]>,
}

pub(crate) fn read(file: &[u8], allowance: &Allowance, sink: &mut dyn Sink) -> Option<()> {
    let mut contents = Contents::default();
    let outcome = contents.read_attributes(Cursor::at(file, 6), allowance, sink);
    contents.hand_over_file(allowance, sink);
    // Outlook shows the richest version of the body.
    if let Some(html) = contents.html {
        sink.page(html);
    } else if let Some(rtf) = contents.rtf.and_then(|packed| unpack_rtf(packed, allowance)) {
        rtf::read(&rtf, allowance, sink);
    } else {
        sink.text(&contents.plain);
    }
    outcome
}

impl<'a> Contents<'a> {
    fn read_attributes(
        &mut self,
        mut rest: Cursor<'a>,
        allowance: &Allowance,
        sink: &mut dyn Sink,
    ) -> Option<()> {
        // A few stray bytes at the end are usual.
        while rest.0.len() > 8 {
            let (_level, id, _type, length) = (rest.u8()?, rest.u16()?, rest.u16()?, rest.u32()?);
            let value = rest.take_up_to(length);
            allowance.spend(16 + value.len() / 4)?;
            match id {
                BODY => self.plain = narrow_text(value),
                ATTACHMENT_START => self.hand_over_file(allowance, sink),
                ATTACHMENT_TITLE => self.name = narrow_text(value),
                ATTACHMENT_DATA => {
                    if self.data.is_some() {
                        self.hand_over_file(allowance, sink);
                    }
                    self.data = Some(value);
                }
                MESSAGE_PROPERTIES | ATTACHMENT_PROPERTIES => {
                    self.read_properties(Cursor(value));
                }
                _ => {}
            }
            let _checksum = rest.u16()?;
        }
        Some(())
    }

    fn hand_over_file(&mut self, allowance: &Allowance, sink: &mut dyn Sink) {
        let (name, data) = (std::mem::take(&mut self.name), self.data.take());
        if data.is_some() || !name.is_empty() {
            allowance.part(|| sink.file(&name, data));
        }
    }

    /// MS-OXTNEF, 2.1.3.4.
    fn read_properties(&mut self, mut rest: Cursor<'a>) -> Option<()> {
        let sized = |rest: &mut Cursor<'a>| {
            let length = rest.u32()?;
            let value = rest.take(length)?;
            rest.take_up_to(length.wrapping_neg() % 4);
            Some(value)
        };
        for _ in 0..rest.u32()? {
            let (kind, id) = (rest.u16()?, rest.u16()?);
            if id >= 0x8000 {
                let _guid = rest.take(16)?;
                if rest.u32()? == 0 {
                    rest.take(4)?
                } else {
                    sized(&mut rest)?
                };
            }
            let width = match kind & !MULTIPLE {
                0x01..=0x04 | 0x0a | 0x0b => Some(4),
                0x05..=0x07 | 0x14 | 0x40 => Some(8),
                0x48 => Some(16),
                OBJECT | 0x1e | WIDE_STRING | 0x102 => None,
                _ => return None,
            };
            let count = if kind & MULTIPLE != 0 || width.is_none() { rest.u32()? } else { 1 };
            for _ in 0..count {
                let value = match width {
                    Some(width) => rest.take(width)?,
                    None => sized(&mut rest)?,
                };
                self.keep(id, kind, value);
            }
        }
        Some(())
    }

    fn keep(&mut self, id: usize, kind: usize, value: &'a [u8]) {
        let text = || if kind == WIDE_STRING { wide_text(value) } else { narrow_text(value) };
        match id {
            0x1000 => self.plain = text(),
            0x1009 => self.rtf = Some(value),
            0x1013 => self.html = Some(value),
            0x3701 if kind == OBJECT => self.data = value.get(16..),
            0x3701 => self.data = Some(value),
            0x3707 => self.name = text(),
            _ => {}
        }
    }
}

/// Undoes the compression of a message's RTF (MS-OXRTFCP, 2.2).
pub(crate) fn unpack_rtf(packed: &[u8], allowance: &Allowance) -> Option<Vec<u8>> {
    let mut rest = Cursor::at(packed, 16);
    let most = allowance.room();
    let mut bytes = RTF_PRELUDE.to_vec();
    if packed.get(8..12)? == b"MELA" {
        bytes.extend(rest.take_up_to(most));
    }
    'runs: while let Some(flags) = rest.u8() {
        for bit in 0..8 {
            let (Some(first), Some(())) = (rest.u8(), allowance.within(bytes.len() < most)) else {
                break 'runs;
            };
            if flags >> bit & 1 == 0 {
                bytes.push(first as u8);
                continue;
            }
            let reference = first << 8 | rest.u8().unwrap_or(0);
            let distance = bytes.len().wrapping_sub(reference >> 4) % RTF_WINDOW;
            if distance == 0 {
                break 'runs;
            }
            for _ in 0..(reference & 15) + 2 {
                bytes.push(bytes.len().checked_sub(distance).map_or(0, |from| bytes[from]));
            }
        }
    }
    allowance.spend(bytes.len()).and(allowance.hold(bytes.len()))?;
    bytes.drain(..RTF_PRELUDE.len());
    Some(bytes)
}
