//! A large table that is either freshly zeroed memory or a private view of a file.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

const HUGE_PAGE: usize = 2 << 20;

/// A fixed-length table. Pages that are never written cost no memory.
pub struct Slab<T> {
    pages: MmapMut,
    bytes: usize,
    of: PhantomData<T>,
}

impl<T: Pod> Slab<T> {
    /// A table of zeros.
    pub fn zeroed(length: usize) -> Self {
        let bytes = length * size_of::<T>();
        let pages = MmapMut::map_anon(if bytes < HUGE_PAGE / 2 {
            bytes.max(1)
        } else {
            bytes.next_multiple_of(HUGE_PAGE)
        })
        .expect("out of memory");
        // Lookups are random, so address translation is much of their cost. This is only advice.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Self { pages, bytes, of: PhantomData }
    }

    /// A table with these entries.
    pub fn copied(entries: &[T]) -> Self {
        let mut table = Self::zeroed(entries.len());
        table.copy_from_slice(entries);
        table
    }

    /// The table in these pages, which start at a multiple of `T`'s alignment.
    pub fn from_pages(pages: MmapMut) -> Self {
        Self { bytes: pages.len() - pages.len() % size_of::<T>(), pages, of: PhantomData }
    }
}

impl<T: Pod> Deref for Slab<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.pages[..self.bytes])
    }
}

impl<T: Pod> DerefMut for Slab<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.pages[..self.bytes])
    }
}
