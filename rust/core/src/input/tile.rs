//! Copying some rows of a row-major matrix so that each column's items are contiguous.
//!
//! In the matrix, adjacent items of a column are a cache line or more apart.

use std::ops::Range;

use super::column::{Chunk, Column};
use crate::error::Result;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::prefetch;

/// The rows copied from every column before the next ones. Their cache lines stay in the L1 cache.
const STEP: usize = 8;
/// How many rows ahead memory is requested.
const PREFETCH_DISTANCE: usize = 24;

/// The buffer for a copy.
#[derive(Default)]
pub(crate) struct Tile(Buffer<u8>);

impl Tile {
    /// Some rows of each column: copies if the columns all have a large stride, and otherwise
    /// borrowed.
    pub fn load_columns<'t>(
        &'t mut self,
        columns: &[&Column<'t>],
        rows: Range<usize>,
    ) -> Result<Vec<Column<'t>>> {
        let windows: Vec<_> = columns.iter().map(|c| c.slice(rows.clone())).collect();
        let Some(element) = windows.first().map(Column::element) else {
            return Ok(windows);
        };
        let (size, len) = (element.size(), rows.len());
        let strided = |window: &Column<'t>| {
            let chunk = window
                .get_only_chunk()
                .filter(|_| window.element() == element)?;
            (size > 0 && chunk.step.unsigned_abs() > 2 * size).then_some(chunk)
        };
        let Some(chunks) = windows.iter().map(strided).collect::<Option<Vec<_>>>() else {
            return Ok(windows);
        };
        // An odd number of cache lines, so that the columns do not compete for the same sets.
        let pitch = ((len * size).div_ceil(64) | 1) * 64;
        let bytes = self.0.reserve_scratch(pitch * chunks.len())?;
        // SAFETY: each chunk has `len` items of `size` bytes.
        unsafe {
            match size {
                1 => copy::<1>(&chunks, len, bytes, pitch),
                2 => copy::<2>(&chunks, len, bytes, pitch),
                4 => copy::<4>(&chunks, len, bytes, pitch),
                _ => copy::<8>(&chunks, len, bytes, pitch),
            }
        }
        let column = |bytes: &'t [u8]| {
            // SAFETY: these bytes hold `len` items, and are borrowed for as long as the column is.
            Column::new(
                element,
                [unsafe { Chunk::new(bytes.as_ptr(), len, size as isize) }],
            )
        };
        Ok(bytes.chunks(pitch).map(column).collect())
    }
}

/// Copies each chunk's items to the front of its own `pitch` bytes.
///
/// # Safety
/// Each chunk must have `len` items of `SIZE` bytes.
unsafe fn copy<const SIZE: usize>(chunks: &[Chunk], len: usize, bytes: &mut [u8], pitch: usize) {
    let item = |chunk: &Chunk, row: usize| chunk.data.wrapping_offset(row as isize * chunk.step);
    for start in (0..len).step_by(STEP) {
        for chunk in chunks.iter().step_by(64 / SIZE).chain(chunks.last()) {
            (0..STEP).for_each(|row| prefetch(item(chunk, start + row + PREFETCH_DISTANCE)));
        }
        let count = STEP.min(len - start);
        for (chunk, bytes) in chunks.iter().zip(bytes.chunks_exact_mut(pitch)) {
            // SAFETY: the row is one of the chunk's, as the caller guarantees; bytes need no
            // alignment.
            let read = |row: usize| unsafe { item(chunk, start + row).cast::<[u8; SIZE]>().read() };
            let to = &mut bytes.as_chunks_mut().0[start..start + count];
            match <&mut [_; STEP]>::try_from(&mut *to) {
                Ok(chunk_items) => *chunk_items = std::array::from_fn(read),
                Err(_) => (0..count).for_each(|row| to[row] = read(row)),
            }
        }
    }
}
