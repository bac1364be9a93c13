//! Reads zip files, and hands those that are office documents on.
//!
//! Unpackers differ in what they make of a file without a directory, or of two that were joined. So
//! a member counts if the directory names it, and also if it only has a local header.

use std::borrow::Cow;
use std::ops::Range;

use deflate64::Deflate64Decoder;
use flate2::bufread::DeflateDecoder;
use memchr::memmem;
use rawzip::ZipArchive;

use super::single::unpack_bzip2;
use super::{LISTING_WORK, MAX_FILES};
use crate::cursor::{Cursor, narrow_text};
use crate::office::package;
use crate::{Allowance, Finding, Kind, Sink};

const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
/// A longer name keeps its end.
const MAX_NAME_BYTES: usize = 256;

/// A file in a zip file.
pub(crate) struct Member<'a> {
    pub name: String,
    method: usize,
    is_encrypted: bool,
    packed: &'a [u8],
    /// What it claims to unpack to.
    size: u64,
}

impl<'a> Member<'a> {
    fn name_of(raw: &[u8]) -> String {
        narrow_text(&raw[raw.len().saturating_sub(MAX_NAME_BYTES)..])
    }

    /// Its first `most` bytes, unless it is encrypted or its method is a rare one.
    pub fn unpack(&self, allowance: &Allowance, most: usize) -> Option<Cow<'a, [u8]>> {
        let packed = &self.packed[..self.packed.len().min(most).min(allowance.room())];
        allowance.within(self.method == 0 || packed.len() == self.packed.len());
        let bytes = match self.method {
            _ if self.is_encrypted => return None,
            0 => return Some(self.packed[..self.packed.len().min(most)].into()),
            8 => allowance.unpack(packed.len(), DeflateDecoder::new(packed), most),
            9 => allowance.unpack(packed.len(), Deflate64Decoder::with_buffer(packed), most),
            12 => unpack_bzip2(packed, allowance, most)?,
            _ => return None,
        };
        (!bytes.is_empty()).then_some(bytes.into())
    }

    /// Hands it to the sink as a file of its own.
    pub fn hand_over(&self, allowance: &Allowance, sink: &mut dyn Sink) {
        allowance.part(|| sink.file(&self.name, self.unpack(allowance, usize::MAX).as_deref()));
    }
}

pub(crate) fn read(
    file: &[u8],
    allowance: &Allowance,
    sink: &mut dyn Sink,
    kind: &mut Kind,
) -> Option<()> {
    allowance.spend(file.len() / 16)?;
    let (mut members, mut covered) = (Vec::new(), Vec::new());
    let has_directory = list_directory(file, allowance, &mut members, &mut covered).is_some();
    list_others(file, allowance, &mut members, covered);
    members.retain(|member| !member.name.ends_with(['/', '\\']));
    if members.iter().any(|member| member.is_encrypted) {
        sink.note(Finding::Encrypted);
    }
    // The small ones come first, so that a large one cannot use up their work.
    members.sort_by_key(|member| member.size.max(member.packed.len() as u64));
    let has = |name: &str| members.iter().any(|member| member.name.eq_ignore_ascii_case(name));
    if has("[Content_Types].xml") {
        *kind = Kind::Office;
    } else if has("content.xml") && (has("mimetype") || has("META-INF/manifest.xml")) {
        *kind = Kind::OpenDocument;
    } else if has("META-INF/MANIFEST.MF") || has("AndroidManifest.xml") {
        *kind = Kind::Program;
    }
    match kind {
        Kind::Office | Kind::OpenDocument => package::read(&members, allowance, sink),
        _ => members.iter().for_each(|member| member.hand_over(allowance, sink)),
    }
    has_directory.then_some(())
}

fn admit<'a>(
    members: &mut Vec<Member<'a>>,
    member: Member<'a>,
    allowance: &Allowance,
) -> Option<()> {
    allowance.within(members.len() < MAX_FILES)?;
    allowance.spend(LISTING_WORK + member.name.len())?;
    allowance.hold(size_of::<Member<'_>>() + member.name.len())?;
    members.push(member);
    Some(())
}

/// Adds the members that the directory names, and the stretches of the file that they take up.
fn list_directory<'a>(
    file: &'a [u8],
    allowance: &Allowance,
    members: &mut Vec<Member<'a>>,
    covered: &mut Vec<Range<usize>>,
) -> Option<()> {
    let archive = ZipArchive::from_slice(file).ok()?;
    let mut entries = archive.entries();
    while let Some(entry) = entries.next_entry().ok()? {
        let range = archive.get_entry(entry.wayfinder()).map(|data| data.compressed_data_range());
        let (start, end) = range.map_or((0, 0), |(start, end)| (start as usize, end as usize));
        let member = Member {
            name: Member::name_of(entry.file_path().as_bytes()),
            method: entry.compression_method().as_u16().into(),
            is_encrypted: entry.flags().is_encrypted(),
            packed: file.get(start..end).unwrap_or_default(),
            size: entry.uncompressed_size_hint(),
        };
        admit(members, member, allowance)?;
        covered.push(entry.local_header_offset() as usize..end);
    }
    Some(())
}

/// Adds the members whose local headers (APPNOTE, 4.3.7) lie outside the stretches that are covered.
fn list_others<'a>(
    file: &'a [u8],
    allowance: &Allowance,
    members: &mut Vec<Member<'a>>,
    mut covered: Vec<Range<usize>>,
) -> Option<()> {
    covered.sort_by_key(|range| std::cmp::Reverse(range.start));
    let mut passed = 0;
    for at in memmem::find_iter(file, LOCAL_HEADER) {
        while let Some(range) = covered.pop_if(|range| range.start <= at) {
            passed = passed.max(range.end);
        }
        if at < passed {
            continue;
        }
        let mut rest = Cursor::at(file, at + 6);
        let (flags, method, _time_and_checksum) = (rest.u16()?, rest.u16()?, rest.take(8)?);
        let (packed_size, size, name, extra) = (rest.u32()?, rest.u32()?, rest.u16()?, rest.u16()?);
        let (name, _extra) = (Member::name_of(rest.take(name)?), rest.take(extra)?);
        // With bit 3 the size follows the data, which then runs up to the next header.
        let length = match flags & 8 {
            0 => packed_size,
            _ => memmem::find(rest.0, LOCAL_HEADER).unwrap_or(usize::MAX),
        };
        let packed = rest.take_up_to(length);
        passed = file.len() - rest.0.len();
        let member =
            Member { name, method, is_encrypted: flags & 1 != 0, packed, size: size as u64 };
        admit(members, member, allowance)?;
    }
    Some(())
}
