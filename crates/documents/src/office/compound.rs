//! Opens Microsoft's compound files (MS-CFB): the older Office formats, encrypted documents of the
//! newer ones, Outlook's saved messages, embedded objects and installers.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use cfb::CompoundFile;

use super::{binary, rtf};
use crate::cursor::{Cursor, narrow_text, wide_text};
use crate::{Allowance, Finding, Kind, Sink, tnef};

/// A file whose tables and directory are longer is not opened, since the library keeps them in memory.
const MAX_TABLE_BYTES: usize = 1 << 20;
/// Later streams and storages are not looked at.
const MAX_ENTRIES: usize = 1000;
/// The class of a Windows Installer package.
const INSTALLER: u128 = 0x000c1084_0000_0000_c000_000000000046;
/// Shorter streams are kept in pieces of 64 bytes.
const MINI_STREAM_BYTES: u64 = 4096;

/// A file of which only so many more bytes may be read.
struct Rationed<'a> {
    file: io::Cursor<&'a [u8]>,
    left: &'a Cell<usize>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.left.get().checked_sub(buffer.len());
        self.left.set(left.unwrap_or(0));
        left.ok_or(io::ErrorKind::QuotaExceeded)?;
        self.file.read(buffer)
    }
}

impl Seek for Rationed<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

struct Streams<'a> {
    file: CompoundFile<Rationed<'a>>,
    sectors: usize,
    allowance: &'a Allowance,
}

pub(crate) fn read(
    file: &[u8],
    allowance: &Allowance,
    sink: &mut dyn Sink,
    kind: &mut Kind,
) -> Option<()> {
    allowance.spend(file.len().min(MAX_TABLE_BYTES) * 2)?;
    let left = Cell::new(MAX_TABLE_BYTES);
    let opened = CompoundFile::open(Rationed { file: io::Cursor::new(file), left: &left });
    allowance.within(left.get() > 0)?;
    allowance.hold(2 * (MAX_TABLE_BYTES - left.replace(usize::MAX)))?;
    let mut streams = Streams { file: opened.ok()?, sectors: file.len() / 512, allowance };
    if streams.file.root_entry().clsid().as_u128() == INSTALLER {
        *kind = Kind::Program;
        return Some(());
    }
    let entries: Vec<_> = streams.file.walk().take(MAX_ENTRIES).collect();
    allowance.within(entries.len() < MAX_ENTRIES);
    for entry in entries {
        let name = entry.name().to_ascii_lowercase();
        match &*name {
            "vba" | "_vba_project" | "_vba_project_cur" | "macros" => sink.note(Finding::Macros),
            "encryptedpackage" | "encryptedsummary" => {
                *kind = Kind::Office;
                sink.note(Finding::Encrypted);
            }
            "worddocument" | "workbook" | "book" | "powerpoint document" => *kind = Kind::Office,
            "__properties_version1.0" => *kind = Kind::Message,
            _ => {}
        }
        if entry.is_stream() && is_wanted(&name) {
            allowance.part(|| streams.read(&name, entry.path(), sink));
        }
    }
    Some(())
}

fn is_wanted(name: &str) -> bool {
    let property = name.strip_prefix("__substg1.0_").and_then(|tag| tag.get(..4));
    matches!(property, Some("0037" | "1000" | "1009" | "1013" | "3701"))
        || matches!(name, "worddocument" | "workbook" | "book" | "powerpoint document")
        || matches!(name, "\u{1}ole10native" | "package" | "contents")
}

impl Streams<'_> {
    fn bytes(&mut self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        // Finding a stream can pass the whole directory.
        self.allowance.spend(self.sectors.min(MAX_TABLE_BYTES / 128))?;
        let stream = self.file.open_stream(path).ok()?;
        // The library follows a chain of sectors anew for each piece that it reads.
        let length = stream.len().min(self.allowance.room() as u64);
        let pieces = if length < MINI_STREAM_BYTES { length / 64 } else { length >> 16 };
        Some(self.allowance.unpack((pieces as usize + 1) * self.sectors / 4, stream, usize::MAX))
    }

    fn read(&mut self, name: &str, path: &Path, sink: &mut dyn Sink) -> Option<()> {
        let (bytes, allowance) = (self.bytes(path)?, self.allowance);
        let beside = |name: &str| -> PathBuf { path.with_file_name(name) };
        match name.strip_prefix("__substg1.0_").unwrap_or(name) {
            "worddocument" => {
                let table = self.bytes(beside(binary::word_table(&bytes)?)).unwrap_or_default();
                binary::read_word(&bytes, &table, sink)?;
            }
            "workbook" | "book" => binary::read_excel(&bytes, sink),
            "powerpoint document" => binary::read_powerpoint(&bytes, sink),
            "\u{1}ole10native" => read_packaged(Cursor::at(&bytes, 4), sink)?,
            "package" | "contents" => sink.file("", Some(&bytes)),
            // The properties of a saved message (MS-OXMSG, 2.1.3), by identifier and type.
            "0037001f" | "1000001f" => sink.text(&wide_text(&bytes)),
            "0037001e" | "1000001e" => sink.text(&narrow_text(&bytes)),
            "10130102" => sink.page(&bytes),
            "10090102" => rtf::read(&tnef::unpack_rtf(&bytes, allowance)?, allowance, sink)?,
            "37010102" => {
                let wide = self.bytes(beside("__substg1.0_3707001F")).map(|name| wide_text(&name));
                let narrow = || Some(narrow_text(&self.bytes(beside("__substg1.0_3707001E"))?));
                sink.file(&wide.or_else(narrow).unwrap_or_default(), Some(&bytes));
            }
            _ => {}
        }
        Some(())
    }
}

/// Reads a file that was dropped into a document, which Windows wraps with its name and paths.
pub(super) fn read_packaged(mut rest: Cursor<'_>, sink: &mut dyn Sink) -> Option<()> {
    let (_kind, _label, path, _flags) =
        (rest.u16()?, rest.terminated()?, rest.terminated()?, rest.u32()?);
    let length = rest.u32()?;
    let (_temporary_path, size) = (rest.take(length)?, rest.u32()?);
    sink.file(&narrow_text(path), Some(rest.take_up_to(size)));
    Some(())
}
