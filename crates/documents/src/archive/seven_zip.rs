//! Lists 7z files, and unpacks the blocks that are stored or compressed by LZMA or LZMA2 alone.
//!
//! lzma-rust2 decompresses. The header is parsed here, since sevenz-rust2 allocates a record for as
//! many files as a header claims, and a few hundred bytes can claim millions.

use lzma_rust2::{Lzma2Reader, LzmaReader};

use super::single::SLOW_METHOD;
use super::{LISTING_WORK, MAX_FILES};
use crate::cursor::{Cursor, wide_text};
use crate::{Allowance, Finding, Sink};

/// Offsets count from the end of the signature header.
const START: usize = 32;
/// The rest of a longer header is not unpacked.
const MAX_HEADER_BYTES: usize = 2 << 20;
const AES: &[u8] = b"\x06\xf1\x07\x01";

/// Files that were compressed together. 7-Zip calls this a folder.
#[derive(Default)]
struct Block<'a> {
    /// Each coder's identifier and properties.
    coders: Vec<(&'a [u8], &'a [u8])>,
    inputs: usize,
    outputs: usize,
    packed: &'a [u8],
    size: usize,
    has_checksum: bool,
    file_sizes: Vec<usize>,
}

struct Header<'a, 'b> {
    rest: Cursor<'a>,
    file: &'a [u8],
    allowance: &'b Allowance,
}

pub(crate) fn read(file: &[u8], allowance: &Allowance, sink: &mut dyn Sink) -> Option<()> {
    let mut start = Cursor::at(file, 12);
    let (offset, size) = (start.u64()?, start.u64()?);
    let (rest, unpacked);
    let stored = Cursor::at(file, offset.checked_add(START)?).take(size)?;
    if let [0x17, streams @ ..] = stored {
        let blocks = Header { rest: Cursor(streams), file, allowance }.streams()?;
        if blocks.first()?.is_encrypted() {
            sink.note(Finding::Encrypted);
            return Some(());
        }
        unpacked = blocks.first()?.unpack(allowance, MAX_HEADER_BYTES)?;
        rest = Cursor::at(&unpacked, 1);
    } else {
        rest = Cursor::at(stored, 1);
    }
    let mut header = Header { rest, file, allowance };
    let blocks = if header.accept(0x04) { header.streams()? } else { Vec::new() };
    let names = if header.accept(0x05) { header.names()? } else { Vec::new() };
    let mut names = names.iter().map(|name| wide_text(name));
    for block in blocks {
        if block.is_encrypted() {
            sink.note(Finding::Encrypted);
        }
        allowance.part(|| {
            let bytes = block.unpack(allowance, usize::MAX).unwrap_or_default();
            let mut rest = Cursor(&bytes);
            for (&size, name) in block.file_sizes.iter().zip(&mut names) {
                let bytes = Some(rest.take_up_to(size)).filter(|bytes| !bytes.is_empty());
                allowance.part(|| sink.file(&name, bytes));
            }
        });
    }
    Some(())
}

impl Block<'_> {
    fn is_encrypted(&self) -> bool {
        self.coders.iter().any(|&(id, _)| id == AES)
    }

    fn unpack(&self, allowance: &Allowance, most: usize) -> Option<Vec<u8>> {
        let most = most.min(allowance.room() / 2).min(allowance.work() / (2 * SLOW_METHOD));
        // No match reaches further back than the start, whatever window the file asks for.
        let window = (self.size.min(most) + 4096).try_into().ok()?;
        let cost = SLOW_METHOD * self.packed.len().min(most) + window as usize / 16;
        let bytes = match self.coders[..] {
            [([0], _)] => allowance.unpack(0, self.packed, most),
            [([0x21], _)] => {
                allowance.unpack(cost, Lzma2Reader::new(self.packed, window, None), most)
            }
            // The first property sets the size of the tables, which can be 6 MiB.
            [([3, 1, 1], &[shape, ..])] if shape % 9 + shape / 9 % 5 <= 8 => {
                let size = self.size as u64;
                let decoder = LzmaReader::new_with_props(self.packed, size, shape, window, None);
                allowance.unpack(cost + (64 << (shape % 9 + shape / 9 % 5)), decoder.ok()?, most)
            }
            _ => return None,
        };
        allowance.spend((SLOW_METHOD - 1) * bytes.len());
        Some(bytes)
    }
}

impl<'a> Header<'a, '_> {
    /// Passes the next byte if it is this one.
    fn accept(&mut self, id: u8) -> bool {
        self.rest.0.first() == Some(&id) && self.rest.u8().is_some()
    }

    /// The ones at the top of the first byte count the bytes that follow.
    fn number(&mut self) -> Option<usize> {
        let first = self.rest.u8()? as u8;
        let more = self.rest.take(first.leading_ones() as usize)?;
        let top = u64::from(first) & (0x7f >> more.len());
        more.iter().rfold(top, |sum, &byte| sum << 8 | u64::from(byte)).try_into().ok()
    }

    /// A number of things, each of which will be stored.
    fn count(&mut self) -> Option<usize> {
        let count = self.number()?;
        self.allowance.within(count <= MAX_FILES)?;
        self.allowance.spend(count * LISTING_WORK).and(self.allowance.hold(count * 128))?;
        Some(count)
    }

    /// Passes a list of checksums, and says which of them are there.
    fn checksums(&mut self, count: usize) -> Option<Vec<bool>> {
        let bits = if self.rest.u8()? == 0 { self.rest.take(count.div_ceil(8))? } else { &[] };
        let present: Vec<_> = (0..count).map(|at| bits.is_empty() || is_set(bits, at)).collect();
        self.rest.take(4 * present.iter().filter(|&&present| present).count())?;
        Some(present)
    }

    fn streams(&mut self) -> Option<Vec<Block<'a>>> {
        let (mut packed, mut blocks) = (Vec::new(), Vec::new());
        if self.accept(0x06) {
            let mut data = Cursor::at(self.file, self.number()?.checked_add(START)?);
            let count = self.count()?;
            if self.accept(0x09) {
                for _ in 0..count {
                    packed.push(data.take_up_to(self.number()?));
                }
            }
            if self.accept(0x0a) {
                self.checksums(count)?;
            }
            self.accept(0).then_some(())?;
        }
        if self.accept(0x07) && self.accept(0x0b) {
            let (count, _external) = (self.count()?, self.rest.u8()?);
            blocks = (0..count).map(|_| self.block()).collect::<Option<_>>()?;
            self.accept(0x0c).then_some(())?;
            let mut next_input = 0;
            for block in &mut blocks {
                block.packed = packed.get(next_input)?;
                next_input += block.inputs;
                for _ in 0..block.outputs {
                    block.size = block.size.max(self.number()?);
                }
                block.file_sizes = vec![block.size];
            }
            if self.accept(0x0a) {
                let present = self.checksums(count)?;
                blocks.iter_mut().zip(present).for_each(|(block, has)| block.has_checksum = has);
            }
            self.accept(0).then_some(())?;
        }
        if self.accept(0x08) {
            self.file_sizes(&mut blocks)?;
        }
        self.accept(0).then_some(blocks)
    }

    fn block(&mut self) -> Option<Block<'a>> {
        let mut block = Block::default();
        for _ in 0..self.count()? {
            let flags = self.rest.u8()?;
            let id = self.rest.take(flags & 0x0f)?;
            let is_complex = flags & 0x10 != 0;
            block.inputs += if is_complex { self.count()? } else { 1 };
            block.outputs += if is_complex { self.count()? } else { 1 };
            let length = if flags & 0x20 != 0 { self.number()? } else { 0 };
            block.coders.push((id, self.rest.take(length)?));
        }
        // Each output but the last feeds an input. The other inputs are packed streams.
        let bonds = block.outputs.checked_sub(1)?;
        block.inputs = block.inputs.checked_sub(bonds)?;
        for _ in 0..2 * bonds + if block.inputs > 1 { block.inputs } else { 0 } {
            self.number()?;
        }
        Some(block)
    }

    fn file_sizes(&mut self, blocks: &mut [Block<'a>]) -> Option<()> {
        if self.accept(0x0d) {
            for block in &mut *blocks {
                block.file_sizes = vec![block.size; self.count()?];
            }
        }
        if self.accept(0x09) {
            // The last file of a block has what is left of it.
            for (_, others) in blocks.iter_mut().filter_map(|b| b.file_sizes.split_last_mut()) {
                for size in others {
                    *size = self.number()?;
                }
            }
        }
        if self.accept(0x0a) {
            let lacking = blocks.iter().filter(|b| !(b.has_checksum && b.file_sizes.len() == 1));
            self.checksums(lacking.map(|block| block.file_sizes.len()).sum())?;
        }
        self.accept(0).then_some(())
    }

    /// The names of the files that have any bytes, in the order of the blocks.
    fn names(&mut self) -> Option<Vec<&'a [u8]>> {
        let (count, mut empty, mut names) = (self.count()?, &[][..], &[][..]);
        while let id @ 1.. = self.rest.u8()? {
            let length = self.number()?;
            match (id, self.rest.take(length)?) {
                (0x0e, bits) => empty = bits,
                (0x11, [_external, all @ ..]) => names = all,
                _ => {}
            }
        }
        let names = names.as_chunks::<2>().0.split(|unit| *unit == [0, 0]).take(count);
        let kept = names.enumerate().filter(|&(at, _)| !is_set(empty, at));
        Some(kept.map(|(_, name)| name.as_flattened()).collect())
    }
}

fn is_set(bits: &[u8], at: usize) -> bool {
    bits.get(at / 8).is_some_and(|byte| byte << (at % 8) & 0x80 != 0)
}
