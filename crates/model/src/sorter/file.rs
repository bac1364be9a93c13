//! A sorter's file: a header, three large tables that are memory-mapped, and the small remaining data.
//!
//! It is only a cache. One that is damaged or of another version is made again from the store.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable};

use super::{FolderSorter, Sorter, Weights};
use crate::tables::Source;
use mailweir_learning::columns::Columns;

/// Changes with the layout, and whenever a message would give other terms or weights.
const FORMAT: u32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    /// The versions of this format and of the tokenizer.
    versions: [u32; 2],
    /// Where each table ends. The small part follows the last.
    ends: [u64; 3],
    /// The checksum of the small part.
    checksum: [u8; 32],
}

impl FolderSorter {
    /// The sorter as a file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Sorter { weights, classifier, indexes, slack } = &self.sorter;
        let small = postcard::to_vec(&(&self.legend, weights.scales, classifier, slack))?;
        let mut bytes = vec![0; size_of::<Header>()];
        let ends = [&weights.table, &indexes[0], &indexes[1]].map(|index| {
            bytes.extend_from_slice(bytemuck::cast_slice(index.table()));
            bytes.len() as u64
        });
        let header = Header {
            versions: [FORMAT, mailweir_features::VERSION],
            ends,
            checksum: blake3::hash(&small).into(),
        };
        bytes[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
        bytes.extend(small);
        Ok(bytes)
    }

    /// Opens a sorter's file.
    pub fn map(file: &File) -> Result<Self> {
        let mut header = Header::zeroed();
        file.read_exact_at(bytemuck::bytes_of_mut(&mut header), 0)?;
        ensure!(
            header.versions == [FORMAT, mailweir_features::VERSION],
            "it is of another version"
        );
        let [first, second, third] = header.ends.map(|end| end as usize);
        let bounds = [size_of::<Header>(), first, second, third];
        ensure!(bounds.is_sorted() && bounds.iter().all(|bound| bound % 4 == 0), "it is damaged");
        let length =
            file.metadata()?.len().checked_sub(header.ends[2]).context("it is cut short")?;
        let mut small = vec![0; length as usize];
        file.read_exact_at(&mut small, header.ends[2])?;
        ensure!(blake3::hash(&small) == header.checksum, "it is damaged");
        let (legend, scales, classifier, slack) = postcard::from_bytes(&small)?;
        let table = |at: usize| file.table(bounds[at]..bounds[at + 1]).map(Columns::from_table);
        let (weights, indexes) = (Weights { scales, table: table(0)? }, [table(1)?, table(2)?]);
        Ok(Self { legend, sorter: Sorter { weights, classifier, indexes, slack } })
    }
}
