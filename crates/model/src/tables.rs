//! Gets a model's large tables out of its file, by mapping them or by copying them.

use std::fs::File;
use std::io;

use bytemuck::Pod;
use mailweir_learning::slab::Slab;
use memmap2::MmapOptions;

/// Where the tables come from.
pub(crate) trait Source {
    fn table<T: Pod>(&self, range: std::ops::Range<usize>) -> io::Result<Slab<T>>;
}

impl Source for File {
    fn table<T: Pod>(&self, range: std::ops::Range<usize>) -> io::Result<Slab<T>> {
        if range.is_empty() {
            return Ok(Slab::zeroed(0));
        }
        // SAFETY: a model file is never changed in place; a new one is renamed over it.
        #[allow(unsafe_code)]
        let pages = unsafe {
            MmapOptions::new().offset(range.start as u64).len(range.len()).map_copy(self)
        };
        pages.map(Slab::from_pages)
    }
}

impl Source for [u8] {
    fn table<T: Pod>(&self, range: std::ops::Range<usize>) -> io::Result<Slab<T>> {
        let mut table = Slab::<T>::zeroed(range.len() / size_of::<T>());
        let room: &mut [u8] = bytemuck::cast_slice_mut(&mut table);
        room.copy_from_slice(&self[range][..room.len()]);
        Ok(table)
    }
}
