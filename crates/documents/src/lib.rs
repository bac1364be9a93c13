//! Tells what a file is by its content, and reads documents and archives. It knows nothing of mail.
//!
//! Any bytes may be given. Reading runs no code, opens no file and reads no clock. All work and memory
//! come out of an [`Allowance`], and what was read before that ran out is kept. [`read`] opens one layer:
//! the files inside go to the caller's [`Sink`], which decides how deep to go.

mod allowance;
mod archive;
mod cursor;
mod kind;
mod name;
mod office;
mod pdf;
mod sink;
mod tnef;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use allowance::Allowance;
pub use kind::Kind;
pub use name::Name;
pub use sink::{Bitmap, Finding, Sink, links_in_code};

/// Reads a document or an archive. Returns its kind, which can be more exact than [`Kind::of`] could
/// tell, as when a zip file is a Word document. Text, pages and pictures are left to the caller.
pub fn read(kind: Kind, file: &[u8], allowance: &Allowance, sink: &mut dyn Sink) -> Kind {
    let mut exact = kind;
    let reading = || match kind {
        Kind::Pdf => pdf::read(file, allowance, sink),
        Kind::Zip => archive::zip::read(file, allowance, sink, &mut exact),
        Kind::Compound => office::compound::read(file, allowance, sink, &mut exact),
        Kind::FlatOffice => office::xml::read_flat(file, allowance, sink),
        Kind::Rtf => office::rtf::read(file, allowance, sink),
        Kind::Tnef => tnef::read(file, allowance, sink),
        Kind::Gzip | Kind::Bzip2 => archive::single::read(kind, file, allowance, sink),
        Kind::Tar => archive::tar::read(file, allowance, sink),
        Kind::SevenZip => archive::seven_zip::read(file, allowance, sink),
        Kind::Rar => archive::rar::read(file, allowance, sink),
        Kind::DiskImage => archive::iso::read(file, allowance, sink),
        _ => Some(()),
    };
    // The libraries are large and the files hostile. A panic costs the rest of this file.
    match catch_unwind(AssertUnwindSafe(reading)) {
        Ok(Some(())) => {}
        Ok(None) if allowance.was_exceeded() => {}
        _ => sink.note(Finding::Damaged),
    }
    exact
}
