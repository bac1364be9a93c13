//! Lists archives, and unpacks their files where the method is a common one.
//!
//! Sizes that an archive declares are never trusted: each file is unpacked only as far as the
//! allowance goes, and one at a time.

pub(crate) mod iso;
pub(crate) mod rar;
pub(crate) mod seven_zip;
pub(crate) mod single;
pub(crate) mod tar;
pub(crate) mod zip;

/// Later files of an archive are not listed.
const MAX_FILES: usize = 10_000;
/// The work of listing one file.
const LISTING_WORK: usize = 64;
