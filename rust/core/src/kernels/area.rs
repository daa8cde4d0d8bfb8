//! An area straight from the rows: each bucket is sorted and summed while it is in cache.

use super::low_cardinality::{Plan, count_or_plan_sort};
use super::sparse_positives::try_compute_sparse_area;
use super::sweep::sweep;
use crate::count::ClassCounts;
use crate::error::Result;
use crate::input::rows::Rows;
use crate::metrics::area::{Area, AreaSum};
use crate::partition::buckets::{BATCHES_PER_THREAD, iter_ranges, split_into_batches};
use crate::partition::partitioner::Partition;
use crate::runtime::cpu::vectorized;
use crate::runtime::parallel::{self, take_prefix};
use crate::sort_key::Key;
use crate::table::block_encoding::decode_offsets;
use crate::table::count_columns::CountColumns;
use crate::table::scanner::RUN_LEN;
use crate::table::worker::Worker;
use crate::tuning::Tuning;

/// The area that the rows' table would give, to the last bit.
pub fn compute_area<K: Key>(rows: &Rows, area: Area, tuning: &Tuning) -> Result<f64> {
    if rows.is_weighted() {
        return area.compute(sweep::<K, f64>(rows, tuning)?.as_view().counts, tuning);
    }
    let tuning = &match count_or_plan_sort::<K, i64>(rows, tuning)? {
        Plan::Counted(table) => return area.compute(table.as_view().counts, tuning),
        Plan::Sort(tuning) => tuning,
    };
    let result = match try_compute_sparse_area::<K>(rows, area, tuning).transpose() {
        Some(result) => result,
        None => compute_by_sorting::<K>(rows, area, tuning),
    };
    rows.diagnose_invalid_rows(tuning.cpu, result)
}

fn compute_by_sorting<K: Key>(rows: &Rows, area: Area, tuning: &Tuning) -> Result<f64> {
    let mut partition = Partition::<K, ()>::new(rows, tuning)?;
    let (cpu, threads, buckets) = (
        tuning.cpu,
        partition.count_threads(tuning),
        &partition.buckets,
    );
    let total = buckets
        .iter()
        .fold(ClassCounts::default(), |sum, bucket| sum + bucket.counts);
    let mut keys = &mut partition.keys[..];
    let batches = split_into_batches(buckets, threads, BATCHES_PER_THREAD);
    let tasks = batches.map(|batch| (take_prefix(&mut keys, batch.capacity), batch));
    let sums = parallel::map_with(threads, tasks, |worker: &mut Worker<K>, (keys, batch)| {
        let (mut sum, mut above) = (AreaSum::default(), batch.above);
        let (mut tp, mut fp) = ([0; RUN_LEN], [0; RUN_LEN]);
        for (bucket, range) in iter_ranges(batch.buckets) {
            let keys = &mut keys[range];
            if !bucket.is_tie {
                worker.sorter.sort_packed(cpu, keys)?;
            }
            worker.scanner.start_bucket(above);
            while let Some(cuts) = worker.scanner.scan_next(cpu, keys) {
                vectorized!(
                    cpu,
                    decode_offsets(cuts.base, cuts.offsets, &mut tp, &mut fp)
                );
                let columns = CountColumns::new(&tp, &fp)?.slice(0..cuts.offsets.len());
                sum = sum + area.sum_columns(cpu, above, columns, total);
                above = columns.last().unwrap_or(above);
            }
        }
        Ok(sum)
    })?;
    Ok(area.finish(sums, total))
}
