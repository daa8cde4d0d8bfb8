//! Sorting one bucket of keys on one thread.

mod bitonic;
mod counting;
mod distribution;
mod quantile_map;
mod quicksort;
mod three_way;

use std::ops::RangeInclusive;

use bytemuck::{Pod, cast_slice_mut};

use crate::error::{Error, Result};
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::{Backend, Cpu, vectorized, with_simd};
use crate::runtime::parallel::take_prefix;
use crate::sort_key::{Key, find_min_max, get_bit_width};
use three_way::Source;

/// Shorter slices are sorted without first testing whether they are already in order.
const MIN_LEN_TO_TEST_ORDER: usize = 256;
/// The keys sampled to estimate a median, to within about 3% of the rank.
const MEDIAN_SAMPLE_LEN: usize = 256;
/// The lengths that [`Sorter::split_at_median`] takes, from the lanes of the widest vector.
pub(crate) const SPLIT_LENS: RangeInclusive<usize> = 16..=three_way::MAX_LEN;

/// Scratch space, kept from one bucket to the next.
#[derive(Default)]
pub(crate) struct Sorter {
    scratch: Buffer<u64>,
    tags: Buffer<u64>,
}

/// Scratch space for `len` items of any size and an alignment up to 8.
fn reserve_items<T: Pod>(buffer: &mut Buffer<u64>, len: usize) -> Result<&mut [T]> {
    let size = len * size_of::<T>();
    let bytes: &mut [u8] = cast_slice_mut(buffer.reserve_scratch(size.div_ceil(8))?);
    Ok(cast_slice_mut(&mut bytes[..size]))
}

impl Sorter {
    /// Sorts keys that have no payloads.
    #[inline]
    pub fn sort_keys<K: Key>(&mut self, cpu: Cpu, keys: &mut [K]) -> Result<()> {
        sort_keys(cpu, keys, &mut self.scratch)
    }

    /// Orders packed keys by score. Those of one score may have their labels in any order.
    #[inline]
    pub fn sort_packed<K: Key>(&mut self, cpu: Cpu, keys: &mut [K]) -> Result<()> {
        if keys.len() > MIN_LEN_TO_TEST_ORDER {
            if vectorized!(cpu, is_sorted_by(keys, |a, b| a >> 1 <= b >> 1)) {
                return Ok(());
            }
            if vectorized!(cpu, is_sorted_by(keys, |a, b| a >> 1 >= b >> 1)) {
                vectorized!(cpu, keys.reverse());
                return Ok(());
            }
        }
        self.sort_keys(cpu, keys)
    }

    /// Reorders packed keys into those below an estimate of their median, those tied with it and
    /// those above it, and returns the three lengths. Each side keeps its order.
    ///
    /// # Panics
    /// Unless the number of keys is in [`SPLIT_LENS`].
    pub fn split_at_median<K: Key>(&mut self, cpu: Cpu, keys: &mut [K]) -> Result<[usize; 3]> {
        let len = keys.len();
        let sample = &mut [K::default(); MEDIAN_SAMPLE_LEN][..MEDIAN_SAMPLE_LEN.min(len)];
        quicksort::sample_evenly(keys, sample);
        self.sort_keys(cpu, sample)?;
        let (scratch, pivot) = (
            reserve_items(&mut self.scratch, len)?,
            sample[sample.len() / 2],
        );
        let (low_len, high_len) = with_simd!(cpu, |simd| {
            three_way::partition(simd, Source::Destination, keys, scratch, pivot)
        });
        keys[len - high_len..].copy_from_slice(&scratch[..high_len]);
        Ok([low_len, len - low_len - high_len, high_len])
    }

    /// Sorts the keys and moves each payload with its key. Equal keys keep their order.
    pub fn sort_with_payloads<K: Key, P: Pod>(
        &mut self,
        cpu: Cpu,
        keys: &mut [K],
        mut payloads: &mut [P],
    ) -> Result<()> {
        if keys.len() < 2 {
            return Ok(());
        }
        u32::try_from(keys.len()).map_err(|_| Error::TooManyRows)?;
        let (min, max) = vectorized!(cpu, find_min_max(keys));
        if min == max {
            return Ok(());
        }
        let index_bits = get_bit_width(keys.len() as u64 - 1);
        let tag_bits = get_bit_width((max - min).widen()) + index_bits;
        if tag_bits <= 32 {
            return self.sort_by_tags::<u32, K, P>(cpu, keys, payloads, min, 0, index_bits);
        }
        let dropped_bits = tag_bits.saturating_sub(64);
        self.sort_by_tags::<u64, K, P>(cpu, keys, payloads, min, dropped_bits, index_bits)?;
        if dropped_bits == 0 || vectorized!(cpu, is_sorted_by(keys, |a, b| a <= b)) {
            return Ok(());
        }
        // Keys that differ only in the dropped bits are adjacent, but not yet in order.
        let get_leading_bits = |key: K| (key - min) >> dropped_bits;
        for run in keys.chunk_by_mut(|&a, &b| get_leading_bits(a) == get_leading_bits(b)) {
            self.sort_with_payloads(cpu, run, take_prefix(&mut payloads, run.len()))?;
        }
        Ok(())
    }

    /// Sorts tags that hold each key's offset from `min`, less its lowest `dropped_bits`, followed
    /// by its index. Then gathers the keys and payloads by those indices.
    fn sort_by_tags<T: Key, K: Key, P: Pod>(
        &mut self,
        cpu: Cpu,
        keys: &mut [K],
        payloads: &mut [P],
        min: K,
        dropped_bits: usize,
        index_bits: usize,
    ) -> Result<()> {
        fn gather<T: Key, V: Pod>(tags: &[T], mask: u64, values: &mut [V], copy: &mut [V]) {
            copy.copy_from_slice(values);
            for (value, tag) in values.iter_mut().zip(tags) {
                *value = copy[(tag.widen() & mask) as usize];
            }
        }
        let tags = reserve_items::<T>(&mut self.tags, keys.len())?;
        vectorized!(cpu, {
            let (min, dropped_bits, index_bits) = (min, dropped_bits, index_bits);
            for (index, (tag, &key)) in tags.iter_mut().zip(&*keys).enumerate() {
                let offset = ((key - min) >> dropped_bits).widen();
                *tag = T::truncate((offset << index_bits) + index as u64);
            }
        });
        sort_keys(cpu, tags, &mut self.scratch)?;
        let mask = (1 << index_bits) - 1;
        if dropped_bits == 0 {
            vectorized!(cpu, {
                let (min, index_bits) = (min, index_bits);
                for (key, tag) in keys.iter_mut().zip(&*tags) {
                    *key = min + K::truncate(tag.widen() >> index_bits);
                }
            });
        } else {
            gather(
                tags,
                mask,
                keys,
                reserve_items(&mut self.scratch, tags.len())?,
            );
        }
        gather(
            tags,
            mask,
            payloads,
            reserve_items(&mut self.scratch, tags.len())?,
        );
        Ok(())
    }
}

/// `slice::is_sorted_by` for at least one key, with one branch for every 64 so that it vectorizes.
#[inline(always)]
fn is_sorted_by<K: Key>(keys: &[K], is_ordered: impl Fn(K, K) -> bool) -> bool {
    for (chunk, next) in keys.chunks(64).zip(keys[1..].chunks(64)) {
        let pairs = chunk.iter().zip(next);
        if !pairs.fold(true, |all, (&a, &b)| all & is_ordered(a, b)) {
            return false;
        }
    }
    true
}

/// Dispatches to functions that are not generic, so that the networks are compiled once, in this
/// crate, and not again in each crate that calls a kernel.
#[inline]
fn sort_keys<K: Key>(cpu: Cpu, keys: &mut [K], scratch: &mut Buffer<u64>) -> Result<()> {
    #[inline(always)]
    fn sort<K: Key>(cpu: Cpu, keys: &mut [K], scratch: &mut Buffer<u64>) -> Result<()> {
        if let Backend::Scalar(_) = cpu.0 {
            // Emulated vectors are several times slower than the standard library's sort.
            keys.sort_unstable();
            return Ok(());
        }
        with_simd!(cpu, |simd| {
            let scratch_len = quicksort::get_scratch_len::<_, K>(simd, keys.len());
            quicksort::sort(simd, keys, reserve_items(scratch, scratch_len)?);
        });
        Ok(())
    }
    #[inline(never)]
    fn sort_u32(cpu: Cpu, keys: &mut [u32], scratch: &mut Buffer<u64>) -> Result<()> {
        sort(cpu, keys, scratch)
    }
    #[inline(never)]
    fn sort_u64(cpu: Cpu, keys: &mut [u64], scratch: &mut Buffer<u64>) -> Result<()> {
        sort(cpu, keys, scratch)
    }
    match K::BITS {
        _ if keys.len() < 2 => Ok(()),
        32 => sort_u32(cpu, cast_slice_mut(keys), scratch),
        _ => sort_u64(cpu, cast_slice_mut(keys), scratch),
    }
}

#[cfg(test)]
mod tests;
