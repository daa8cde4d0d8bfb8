//! Memory whose allocation can fail without aborting the process.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::mmap_cache::{HUGE_PAGE, Mapping};
use crate::error::{Error, Result};

/// Smaller buffers come from the heap. The allocator would unmap larger ones when they are freed.
const MIN_MAPPED_BYTES: usize = 1 << 17;
const MIN_MAPPED_SCRATCH_BYTES: usize = 1 << 14;
const MIN_HUGE_PAGE_BYTES: usize = HUGE_PAGE / 2;

/// A fixed-size array. Large ones are mapped on huge-page boundaries.
pub struct Buffer<T>(Allocation<T>);

enum Allocation<T> {
    Heap(Vec<T>),
    Mapped {
        map: Mapping,
        start: usize,
        end: usize,
    },
}

impl<T: Pod> Buffer<T> {
    /// `len` zeros.
    pub fn zeroed(len: usize) -> Result<Self> {
        if len.saturating_mul(size_of::<T>()) < 4 * HUGE_PAGE {
            let mut buffer = Self::allocate_reused(len)?;
            if matches!(buffer.0, Allocation::Mapped { .. }) {
                bytemuck::fill_zeroes(&mut buffer);
            }
            return Ok(buffer);
        }
        Self::new(len, Mapping::allocate_zeroed)
    }

    /// Faults the pages in now, each on one thread. Threads that first
    /// write to the same new page at once would each have to wait for it to be cleared.
    pub(crate) fn prefault_pages(&mut self, threads: usize) -> Result<()>
    where
        T: Send,
    {
        if threads < 2 || size_of_val(&self[..]) < 4 * HUGE_PAGE {
            return Ok(());
        }
        let pages = self.chunks_mut(HUGE_PAGE / size_of::<T>());
        super::parallel::map(threads, pages, |page| {
            page[0] = T::zeroed();
            Ok(())
        })
        .map(drop)
    }

    /// The items of an iterator.
    pub fn collect(items: impl ExactSizeIterator<Item = T>) -> Result<Self> {
        let mut buffer = Self::allocate_reused(items.len())?;
        buffer
            .iter_mut()
            .zip(items)
            .for_each(|(to, from)| *to = from);
        Ok(buffer)
    }

    /// `len` items that are about to be overwritten: zeros, or what a dropped buffer held.
    pub fn allocate_reused(len: usize) -> Result<Self> {
        Self::new(len, Mapping::allocate_reused)
    }

    fn new(len: usize, mapping: fn(usize) -> Result<Mapping>) -> Result<Self> {
        let layout = std::alloc::Layout::array::<T>(len).map_err(|_| Error::OutOfMemory)?;
        let bytes = layout.size();
        if bytes < MIN_MAPPED_BYTES {
            let items = bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory)?;
            return Ok(Self(Allocation::Heap(items)));
        }
        // A huge page is resident as a whole, so the last one must be mostly in use.
        let capacity = match bytes.next_multiple_of(HUGE_PAGE) {
            whole_pages if whole_pages - bytes <= bytes / 16 => whole_pages,
            _ => bytes.next_multiple_of(MIN_MAPPED_BYTES),
        };
        let map = mapping(capacity)?;
        let start = map.start;
        let end = start + bytes;
        Ok(Self(Allocation::Mapped { map, start, end }))
    }

    /// The first `len` items, with the memory of the others released.
    pub fn truncated(mut self, len: usize) -> Result<Self> {
        let bytes = len * size_of::<T>();
        match &mut self.0 {
            Allocation::Heap(items) => {
                items.truncate(len);
                items.shrink_to_fit();
            }
            // Nearly all of it is still in use.
            Allocation::Mapped { start, end, .. } if bytes >= (*end - *start) / 8 * 7 => {
                *end = *start + bytes
            }
            #[cfg(target_os = "linux")]
            Allocation::Mapped { map, start, end } if bytes >= MIN_HUGE_PAGE_BYTES => {
                *end = *start + bytes;
                let tail = map.len().min(*start + bytes.next_multiple_of(HUGE_PAGE));
                let advice = memmap2::UncheckedAdvice::DontNeed;
                // SAFETY: nothing borrows the map, and the discarded pages lie past `end`.
                let _ = unsafe { map.unchecked_advise_range(advice, tail, map.len() - tail) };
            }
            Allocation::Mapped { .. } => return Self::collect(self[..len].iter().copied()),
        }
        Ok(self)
    }

    /// Keeps the first `len` items where they are. On Linux the rest are unmapped.
    pub(crate) fn shrink(&mut self, len: usize) {
        match &mut self.0 {
            Allocation::Heap(items) => items.truncate(len),
            Allocation::Mapped { map, start, end } => {
                *end = (*end).min(*start + len * size_of::<T>());
                map.resize(map.len().min((*end + 1).next_multiple_of(1 << 16)));
            }
        }
    }

    /// Adds items at the end. On Linux a large buffer grows without a second copy of itself.
    pub(crate) fn extend(&mut self, items: &[T], threads: usize) -> Result<()>
    where
        T: Send + Sync,
    {
        let copy = |to: &mut [T], from: &[T]| {
            super::parallel::fill(threads, to, |range, to| {
                to.copy_from_slice(&from[range]);
                Ok(())
            })
        };
        let (len, bytes) = (self.len(), size_of_val(items));
        if let Allocation::Mapped { map, end, .. } = &mut self.0
            && map.resize((*end + bytes).next_multiple_of(HUGE_PAGE))
        {
            *end += bytes;
        } else {
            let mut longer = Self::allocate_reused(len + items.len())?;
            copy(&mut longer[..len], self)?;
            *self = longer;
        }
        copy(&mut self[len..], items)
    }

    /// The same bytes as another type of the same size and alignment.
    pub(crate) fn cast<U: Pod>(self) -> Buffer<U> {
        Buffer(match self.0 {
            Allocation::Heap(items) => Allocation::Heap(bytemuck::cast_vec(items)),
            Allocation::Mapped { map, start, end } => Allocation::Mapped { map, start, end },
        })
    }

    /// `len` items of scratch space with any contents, growing the buffer if it must.
    pub(crate) fn reserve_scratch(&mut self, len: usize) -> Result<&mut [T]> {
        if self.len() < len {
            *self = Self::default();
            // Few distinct sizes let the mapping cache serve most calls, and spare zeroing.
            let capacity = match len.saturating_mul(size_of::<T>()) {
                bytes @ MIN_MAPPED_SCRATCH_BYTES..MIN_HUGE_PAGE_BYTES => bytes
                    .next_power_of_two()
                    .max(MIN_MAPPED_BYTES)
                    .div_ceil(size_of::<T>()),
                _ => len + len / 4,
            };
            *self = Self::allocate_reused(capacity)?;
        }
        Ok(&mut self[..len])
    }
}

impl<T: Pod, const N: usize> Buffer<[T; N]> {
    /// The items of all the arrays, one after another.
    pub fn flattened(self) -> Buffer<T> {
        Buffer(match self.0 {
            Allocation::Heap(items) => Allocation::Heap(items.into_flattened()),
            Allocation::Mapped { map, start, end } => Allocation::Mapped { map, start, end },
        })
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self(Allocation::Heap(Vec::new()))
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Allocation::Heap(items) => items,
            Allocation::Mapped { map, start, end } => bytemuck::cast_slice(&map[*start..*end]),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Allocation::Heap(items) => items,
            Allocation::Mapped { map, start, end } => {
                bytemuck::cast_slice_mut(&mut map[*start..*end])
            }
        }
    }
}

/// `Vec::push` for vectors that grow with the input.
pub fn try_push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    items.try_reserve(1)?;
    items.push(item);
    Ok(())
}
