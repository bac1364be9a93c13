//! Reads a MIME message that came as a file: a saved page (MHTML, RFC 2557), or mail in an archive.

use super::Label;
use super::reader::Reader;
use crate::entity::{self, Entity};
use crate::limits::{MAX_DEPTH, MAX_PARTS};
use mailweir_documents::Sink;

/// The work of splitting a part's headers, beside that for its bytes.
const PART_WORK: usize = 2 << 10;

pub(super) fn read(reader: &mut Reader<'_>, bytes: &[u8]) {
    let top = Entity::split(bytes.trim_ascii_start());
    reader.text(&top.value("subject"));
    read_entity(reader, &top, 0);
}

fn read_entity(reader: &mut Reader<'_>, entity: &Entity<'_>, depth: usize) -> Option<()> {
    let allowance = reader.allowance;
    allowance.within(depth <= MAX_DEPTH)?;
    let header_bytes: usize = entity.headers.iter().map(|(_, value)| 16 + value.len()).sum();
    allowance.spend(PART_WORK + header_bytes + entity.body.len() / 4)?;
    let kind = entity.content_type();
    let parts =
        kind.params.get("boundary").map(|boundary| entity::parts(entity.body, boundary, MAX_PARTS));
    if let Some(parts) = parts.filter(|parts| !parts.is_empty()) {
        allowance.within(parts.len() < MAX_PARTS);
        for part in parts {
            allowance.part(|| read_entity(reader, &Entity::split(part), depth + 1));
        }
        return Some(());
    }
    if kind.mimetype == "text/css" {
        return Some(());
    }
    let most = allowance.memory() / 2;
    let bytes = entity.transfer().undo(entity.body, most);
    allowance.within(bytes.len() < most);
    allowance.hold(bytes.len())?;
    match entity.file_name() {
        Some(name) => reader.file(&name, Some(&bytes)),
        None => {
            _ = reader.nested(
                Label { name: "", mime_type: &kind.mimetype, charset: &kind.charset },
                &bytes,
            )
        }
    }
    Some(())
}
