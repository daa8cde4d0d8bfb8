//! The distinct tables of cell counts among unweighted clusters.
//!
//! Small clusters have few distinct tables, so a sum over clusters is a short sum over these.

use crate::error::Result;
use crate::input::identifier::mix_hash;
use crate::runtime::buffer::Buffer;

/// The kinds of row: 1 is added for a negative, 2 if the first model flags it, 4 if the second
/// does.
pub const CELLS: usize = 8;

const MAX_SLOTS: usize = 1 << 14;

/// A cluster's count in each cell, and the number of clusters that have these counts.
pub type Pattern = ([f64; CELLS], f64);

/// None if a cluster has over 255 rows in one cell, or if there are too many distinct tables.
#[inline(always)]
pub fn count_patterns(
    codes: &[u32],
    cluster_count: usize,
    get_cell: impl Fn(usize) -> usize,
) -> Result<Option<Vec<Pattern>>> {
    if codes.len() / 256 > cluster_count {
        return Ok(None);
    }
    // Each cell's count is one byte of its cluster's word.
    let mut words = Buffer::<u64>::zeroed(cluster_count)?;
    let words = &mut words[..];
    for (row, &code) in codes.iter().enumerate() {
        let word = &mut words[code as usize];
        *word = word.wrapping_add(1 << (8 * get_cell(row)));
    }
    // A hash table with linear probing, at most half full. A slot with a count of 0 is empty.
    let slot_count = (2 * cluster_count).next_power_of_two().min(MAX_SLOTS);
    let (mut slots, mut used) = (vec![(0u64, 0usize); slot_count], Vec::new());
    for &word in &*words {
        let mut index = mix_hash(word) as usize & (slot_count - 1);
        while slots[index].0 != word && slots[index].1 > 0 {
            index = (index + 1) & (slot_count - 1);
        }
        if slots[index].1 == 0 {
            if used.len() == MAX_SLOTS / 2 {
                return Ok(None);
            }
            used.push(index);
        }
        slots[index] = (word, slots[index].1 + 1);
    }
    let patterns = used.iter().map(|&index| {
        let (word, count) = slots[index];
        (word.to_le_bytes().map(f64::from), count as f64)
    });
    // A byte that overflows lowers the total.
    let rows = (patterns.clone()).map(|(table, count)| table.iter().sum::<f64>() * count);
    Ok((rows.sum::<f64>() == codes.len() as f64).then(|| patterns.collect()))
}
