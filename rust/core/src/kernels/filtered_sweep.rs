//! Sweeping only some of the rows, once a cheaper pass has shown that the others do not matter.

use std::ops::Range;

use super::sweep::sweep;
use crate::error::Result;
use crate::input::column::Column;
use crate::input::labels::Labels;
use crate::input::reader::Block;
use crate::input::rows::Rows;
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::vectorized;
use crate::runtime::filter::{find_flagged, retain_flagged};
use crate::runtime::parallel::{self, take_prefix};
use crate::sort_key::Key;
use crate::table::Table;
use crate::tuning::{BLOCK_LEN, Tuning};

/// Up to this many selected rows of a block are gathered by index.
const MAX_GATHERED_ROWS: u16 = 48;

/// The rows that one task reads, the most that it may select, and what it needs to select them.
pub(super) struct FilterTask<S> {
    pub rows: Range<usize>,
    pub max_selected: usize,
    pub state: S,
}

/// The unweighted table of the rows for which `select` writes a flag of 1 and not 0, or `None` if
/// some task selects more than it may.
pub(super) fn sweep_selected_rows<K: Key, S: Send>(
    rows: &Rows,
    tasks: &mut [FilterTask<S>],
    tuning: &Tuning,
    select: impl Fn(&mut S, &Block<K, ()>, &mut [u8]) + Sync,
) -> Result<Option<Table<K, i64>>> {
    let (cpu, threads) = (tuning.cpu, tuning.count_sort_threads(rows.len()));
    // A block is copied whole before it is filtered, so each task needs that much more capacity.
    let get_capacity = |task: &FilterTask<S>| task.max_selected + BLOCK_LEN.min(task.rows.len());
    let capacity = tasks.iter().map(get_capacity).sum();
    let mut keys = Buffer::<K>::allocate_reused(capacity)?;
    let mut labels = Buffer::<u8>::allocate_reused(capacity)?;
    let (mut keys_rest, mut labels_rest) = (&mut keys[..], &mut labels[..]);
    let tasks = tasks.iter_mut().map(|task| {
        let keys = take_prefix(&mut keys_rest, get_capacity(task));
        (
            keys,
            take_prefix(&mut labels_rest, get_capacity(task)),
            task,
        )
    });
    let sizes = parallel::map(threads, tasks, |(keys, labels, task)| {
        let (mut flags, mut indices, mut len) = ([0; BLOCK_LEN], [0; BLOCK_LEN], 0);
        let is_complete = rows.scan_while::<K, ()>(cpu, task.rows.clone(), |block| {
            let (keys, labels, block_len) =
                (&mut keys[len..], &mut labels[len..], block.keys.len());
            select(&mut task.state, &block, &mut flags[..block_len]);
            flags[block_len..].fill(0);
            let count: u16 = vectorized!(cpu, flags.iter().map(|&flag| u16::from(flag)).sum());
            if count > MAX_GATHERED_ROWS {
                keys[..block_len].copy_from_slice(block.keys);
                labels[..block_len].copy_from_slice(block.labels);
                retain_flagged(cpu, &flags, &mut keys[..block_len]);
                retain_flagged(cpu, &flags, &mut labels[..block_len]);
            } else if count > 0 {
                let outputs = keys.iter_mut().zip(labels);
                for ((key, label), &row) in outputs.zip(find_flagged(cpu, &flags, &mut indices)) {
                    (*key, *label) = (block.keys[usize::from(row)], block.labels[usize::from(row)]);
                }
            }
            len += usize::from(count);
            Ok(len <= task.max_selected)
        })?;
        vectorized!(cpu, {
            for key in &mut keys[..len] {
                *key = bytemuck::cast(key.to_score());
            }
        });
        Ok(is_complete.then_some((keys.len(), len)))
    })?;
    let Some(sizes) = sizes.into_iter().collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    parallel::close_gaps(&mut keys, sizes.iter().copied());
    parallel::close_gaps(&mut labels, sizes.iter().copied());
    let len = sizes.iter().map(|(_, len)| len).sum();
    let scores = Column::from_scores(&keys[..len]);
    let selected = Rows::new(Labels::binary(labels[..len].into()), scores, None)?;
    sweep::<K, ()>(&selected, tuning).map(Some)
}
