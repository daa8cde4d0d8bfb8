//! A borrowed column: chunks of strided, possibly unaligned memory.

use std::marker::PhantomData;
use std::ops::Range;

use super::element::{Element, Item, Number, decode_half};
use crate::runtime::cpu::{Cpu, prefetch, vectorized};
use crate::sort_key::Key;
use crate::tuning::BLOCK_LEN;

/// How far ahead of its use memory is requested, in bytes.
const PREFETCH_DISTANCE: isize = 4096;

/// `range` in consecutive blocks of up to [`BLOCK_LEN`] rows.
pub(crate) fn split_into_blocks(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range
        .step_by(BLOCK_LEN)
        .map(move |start| start..end.min(start + BLOCK_LEN))
}

/// A run of items. The memory is only ever copied from, once per use, so a concurrent writer
/// can corrupt the values but cannot get one past a check.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub(super) data: *const u8,
    len: usize,
    /// The bytes from one item to the next or, for bits, the first item's bit offset.
    pub(super) step: isize,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: a chunk is a shared, read-only borrow of plain numbers.
unsafe impl Send for Chunk<'_> {}
// SAFETY: as above.
unsafe impl Sync for Chunk<'_> {}

impl Chunk<'_> {
    /// `len` items, `step` bytes apart; or `len` bits, starting `step` bits after `data`.
    ///
    /// # Safety
    /// Every item, of the type of the column that the chunk is put in, must stay readable for
    /// the chunk's lifetime.
    pub unsafe fn new(data: *const u8, len: usize, step: isize) -> Self {
        Self {
            data,
            len,
            step,
            borrow: PhantomData,
        }
    }

    /// # Safety
    /// The items must be `R`s, and `start + out.len()` at most the chunk's length.
    #[inline(always)]
    unsafe fn read<R: Copy, T>(&self, start: usize, out: &mut [T], convert: impl Fn(R) -> T) {
        let first = self.data.wrapping_offset(start as isize * self.step);
        let size = size_of::<R>() as isize;
        macro_rules! copy {
            ($step:expr) => {
                for (index, output) in out.iter_mut().enumerate() {
                    // SAFETY: item `start + index` is in the chunk, as the caller guarantees.
                    let item = unsafe { first.offset(index as isize * $step).cast::<R>() };
                    // SAFETY: as above; any bit pattern is a valid number.
                    *output = convert(unsafe { item.read_unaligned() });
                }
            };
        }
        // A constant step lets the compiler vectorize. Twice the size is `proba[:, 1]`.
        if self.step == size {
            copy!(size);
        } else if self.step == 2 * size {
            copy!(2 * size);
        } else {
            return copy!(self.step);
        }
        for line in (0..out.len() as isize * self.step).step_by(64) {
            prefetch(first.wrapping_offset(line + PREFETCH_DISTANCE));
        }
    }

    /// # Safety
    /// The items must be bits, and `start + out.len()` at most the chunk's length.
    #[inline(always)]
    unsafe fn read_bits<T>(&self, start: usize, out: &mut [T], convert: impl Fn(u8) -> T) {
        const RUN: usize = 512;
        let mut bit = start + self.step as usize;
        let mut expanded = [0u64; RUN / 8 + 1];
        for run in out.chunks_mut(RUN) {
            let bytes = (bit % 8 + run.len()).div_ceil(8);
            for (index, word) in expanded[..bytes].iter_mut().enumerate() {
                // SAFETY: this byte holds a bit of the run, which the caller put in the chunk.
                let byte = unsafe { self.data.add(bit / 8 + index).read() };
                let copies = u64::from(byte) * 0x0101_0101_0101_0101;
                *word = (copies & 0x8040_2010_0804_0201).to_le();
            }
            let flags: &[u8] = &bytemuck::cast_slice(&expanded)[bit % 8..];
            for (output, &flag) in run.iter_mut().zip(flags) {
                *output = convert((flag != 0).into());
            }
            bit += RUN;
        }
    }
}

/// The values of one argument.
#[derive(Clone)]
pub struct Column<'a> {
    element: Element,
    /// Each chunk with the row that it ends before.
    chunks: Vec<(usize, Chunk<'a>)>,
}

/// Fills `$out` from row `$start` with `$convert` of each `$item`, whatever the element type.
macro_rules! decode {
    ($column:expr, $cpu:expr, $start:expr, $out:expr, |$item:ident| $convert:expr) => {
        $column.for_each_chunk($start, $out, |chunk, start, out| {
            macro_rules! from {
                ($read:ident, $raw:ty, $decode:expr) => {
                    vectorized!($cpu, {
                        let convert = move |raw: $raw| {
                            let $item = $decode(raw);
                            $convert
                        };
                        // SAFETY: the element type was just matched, and `for_each_chunk` keeps
                        // the range inside the chunk.
                        unsafe { chunk.$read(start, out, convert) }
                    })
                };
            }
            use std::convert::identity;
            match $column.element {
                Element::Bit => from!(read_bits, u8, identity),
                Element::Bool => from!(read, u8, |byte: u8| byte.min(1)),
                Element::I8 => from!(read, i8, identity),
                Element::I16 => from!(read, i16, identity),
                Element::I32 => from!(read, i32, identity),
                Element::I64 => from!(read, i64, identity),
                Element::U8 => from!(read, u8, identity),
                Element::U16 => from!(read, u16, identity),
                Element::U32 => from!(read, u32, identity),
                Element::U64 => from!(read, u64, identity),
                Element::F16 => from!(read, u16, decode_half),
                Element::BF16 => from!(read, u16, |bits| f32::from_bits(u32::from(bits) << 16)),
                Element::F32 => from!(read, f32, identity),
                Element::F64 => from!(read, f64, identity),
            }
        })
    };
}

/// What [`Column::read_labels`] gives a value that is neither label.
pub(crate) const INVALID_LABEL: u8 = 2;

impl<'a> Column<'a> {
    /// The chunks, one after another.
    pub fn new(element: Element, chunks: impl IntoIterator<Item = Chunk<'a>>) -> Self {
        let mut end = 0;
        let with_end = |chunk: Chunk<'a>| {
            end += chunk.len;
            (end, chunk)
        };
        let chunks = chunks.into_iter().map(with_end).collect();
        Self { element, chunks }
    }

    /// Scores whose bits are stored in a buffer of keys.
    pub(crate) fn from_scores<K: Key>(scores: &'a [K]) -> Self {
        match K::BITS {
            32 => bytemuck::cast_slice::<_, f32>(scores).into(),
            _ => bytemuck::cast_slice::<_, f64>(scores).into(),
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.chunks.last().map_or(0, |&(end, _)| end)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How the items are stored.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Those of some rows that the column has.
    pub(super) fn slice(&self, rows: Range<usize>) -> Self {
        let later = &self.chunks[self.chunks.partition_point(|&(end, _)| end <= rows.start)..];
        let parts = later.iter().map_while(|&(end, mut chunk)| {
            let start = end - chunk.len;
            let skipped = rows.start.saturating_sub(start);
            chunk.len = end.min(rows.end).checked_sub(start + skipped)?;
            match self.element {
                Element::Bit => chunk.step += skipped as isize,
                _ => chunk.data = chunk.data.wrapping_offset(skipped as isize * chunk.step),
            }
            Some(chunk)
        });
        Self::new(self.element, parts)
    }

    pub(super) fn get_only_chunk(&self) -> Option<Chunk<'a>> {
        (self.chunks.len() == 1).then(|| self.chunks[0].1)
    }

    /// Calls `read` for each chunk that overlaps the rows of `out`, with a range inside it.
    #[inline(always)]
    fn for_each_chunk<T>(
        &self,
        mut row: usize,
        mut out: &mut [T],
        read: impl Fn(&Chunk<'a>, usize, &mut [T]),
    ) {
        let mut index = self.chunks.partition_point(|&(end, _)| end <= row);
        while !out.is_empty() {
            let (end, chunk) = &self.chunks[index];
            let (part, rest) = out.split_at_mut(out.len().min(end - row));
            read(chunk, row - (end - chunk.len), part);
            (row, out, index) = (*end, rest, index + 1);
        }
    }

    /// Scores as keys. An integer with no exact float gets the key of NaN.
    pub(crate) fn read_keys<K: Key>(&self, cpu: Cpu, start: usize, out: &mut [K]) {
        decode!(self, cpu, start, out, |item| K::from_score(K::round(
            item.to_exact_f64()
        )));
    }

    /// Scores as the floats of `K`'s width. An integer with no exact float gives NaN.
    pub(crate) fn read_scores<K: Key>(&self, cpu: Cpu, start: usize, out: &mut [K::Score]) {
        decode!(self, cpu, start, out, |item| K::round(item.to_exact_f64()));
    }

    /// Values as the nearest floats.
    pub(crate) fn read_floats(&self, cpu: Cpu, start: usize, out: &mut [f64]) {
        decode!(self, cpu, start, out, |item| item.to_nearest_f64());
    }

    /// Integers as they are, and floats as the bits of an `f64`: equal where the values are.
    ///
    /// # Panics
    /// If the rows run past the end.
    pub fn read_identities(&self, cpu: Cpu, start: usize, out: &mut [i64]) {
        decode!(self, cpu, start, out, |item| item.identity());
    }

    /// The class given for each of two values, and [`INVALID_LABEL`] for any other.
    pub(crate) fn read_labels(
        &self,
        cpu: Cpu,
        classes: [(Number, bool); 2],
        start: usize,
        out: &mut [u8],
    ) {
        #[inline(always)]
        fn class<I: Item>(item: I, [first, second]: [(Number, bool); 2]) -> u8 {
            let class = |(value, positive): (Number, bool), otherwise| {
                if item == I::from_number(value) {
                    u8::from(positive)
                } else {
                    otherwise
                }
            };
            class(first, class(second, INVALID_LABEL))
        }
        decode!(self, cpu, start, out, |item| class(item, classes));
    }
}

macro_rules! from_slices {
    ($($item:ty => $element:ident),*) => {$(
        impl<'a> From<&'a [$item]> for Column<'a> {
            fn from(items: &'a [$item]) -> Self {
                let step = size_of::<$item>() as isize;
                // SAFETY: the slice holds that many items of this type, and is borrowed for 'a.
                let chunk = unsafe { Chunk::new(items.as_ptr().cast(), items.len(), step) };
                Self::new(Element::$element, [chunk])
            }
        }
    )*};
}
from_slices!(bool => Bool, u8 => U8, u32 => U32, i64 => I64, f32 => F32, f64 => F64);
