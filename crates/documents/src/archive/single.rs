//! Unpacks the formats that compress one file: gzip and bzip2.

use bzip2::bufread::BzDecoder;
use flate2::bufread::MultiGzDecoder;

use crate::cursor::narrow_text;
use crate::{Allowance, Kind, Sink};

/// bzip2 works on a whole block of 900 kB before it gives any byte, in a table of four times that.
const BZIP2_BLOCK_WORK: usize = 4 << 20;
/// A byte of bzip2 or LZMA takes this many times as long to unpack as one of deflate.
pub(super) const SLOW_METHOD: usize = 4;

pub(crate) fn read(
    kind: Kind,
    file: &[u8],
    allowance: &Allowance,
    sink: &mut dyn Sink,
) -> Option<()> {
    let (name, bytes) = if kind == Kind::Gzip {
        let decoder = MultiGzDecoder::new(file);
        let name = narrow_text(decoder.header()?.filename().unwrap_or_default());
        (name, allowance.unpack(file.len(), decoder, usize::MAX))
    } else {
        (String::new(), unpack_bzip2(file, allowance, usize::MAX)?)
    };
    sink.file(&name, Some(&bytes[..]).filter(|bytes| !bytes.is_empty()));
    Some(())
}

pub(super) fn unpack_bzip2(packed: &[u8], allowance: &Allowance, most: usize) -> Option<Vec<u8>> {
    allowance.spend(BZIP2_BLOCK_WORK)?;
    let most = most.min(allowance.work() / (2 * SLOW_METHOD));
    let bytes = allowance.unpack(SLOW_METHOD * packed.len(), BzDecoder::new(packed), most);
    allowance.spend((SLOW_METHOD - 1) * bytes.len());
    Some(bytes)
}
