//! Tables that wait to be merged.

use std::sync::Arc;

use rand::RngExt;
use seuil_core::*;

use crate::cases::{Row, for_cases, get_rows, get_tunings, get_view_rows};

fn rows(table: &AnyTable) -> Vec<Row> {
    with_table!(table, |table| get_rows(table))
}

#[test]
fn merge_queue_matches_the_sweep_and_does_not_mutate_shared_tables() {
    for_cases!(200, |case, K| {
        let (len, weighted) = (case.labels.len(), case.rng.random_bool(0.3));
        let (mut merge_queue, mut shared, mut start) = (MergeQueue::default(), Vec::new(), 0);
        assert!(merge_queue.merge_all(&case.tuning).unwrap().is_none());
        let step = [2 + len / 400, 2 + len / 5][case.rng.random_range(0..2)];
        loop {
            let end = len.min(start + case.rng.random_range(0..step));
            let (batch, tuning) = (case.some_rows(start..end, weighted), case.tuning);
            let table = Arc::new(with_types!(K::BITS == 32, weighted, |W, P| {
                AnyTable::from(sweep::<W, P>(&batch, &tuning).unwrap())
            }));
            if case.rng.random_bool(0.2) {
                shared.push((rows(&table), table.clone()));
            }
            merge_queue.push(table);
            merge_queue.compact_if_needed(&tuning).unwrap();
            if end == len
                || case
                    .rng
                    .random_bool(0.002 + 0.1 * step as f64 / (2 + len) as f64)
            {
                let merged = merge_queue.merge_all(&tuning).unwrap().unwrap();
                assert_eq!(rows(&merged), case.make_table(weighted, |row| row < end));
            }
            if end == len {
                break;
            }
            start = end;
        }
        assert!(shared.iter().all(|(before, table)| *before == rows(table)));
    });
}

#[test]
fn tables_with_different_part_counts_merge_by_part() {
    for_cases!(150, |case, K| {
        let (len, weighted) = (case.labels.len(), case.rng.random_bool(0.2));
        // Later rows have more groups, as when keys first appear in later batches.
        let codes: Vec<u32> = (0..len)
            .map(|row| case.rng.random_range(0..1 + 12 * row / len) as u32)
            .collect();
        let (mut merge_queue, mut shared, mut start) = (MergeQueue::default(), Vec::new(), 0);
        while start < len {
            let end = len.min(start + case.rng.random_range(1..2 + len / 4));
            let group_count = 1 + *codes[..end].iter().max().unwrap() as usize;
            let batch = case
                .some_rows(start..end, weighted)
                .with_groups(&codes[start..end], group_count)
                .unwrap();
            let table = Arc::new(with_types!(K::BITS == 32, weighted, |W, P| {
                AnyTable::from(sweep::<W, P>(&batch, &case.tuning).unwrap())
            }));
            if case.rng.random_bool(0.2) {
                shared.push((rows(&table), table.clone()));
            }
            merge_queue.push(table);
            merge_queue.compact_if_needed(&case.tuning).unwrap();
            if end == len || case.rng.random_bool(0.2) {
                let merged = merge_queue.merge_all(&case.tuning).unwrap().unwrap();
                let expected = (0..group_count as u32)
                    .map(|group| case.make_table(weighted, |row| row < end && codes[row] == group));
                let actual = with_table!(&*merged, |table| {
                    (0..table.part_count())
                        .map(|part| get_view_rows(table.get_part(part)))
                        .collect::<Vec<_>>()
                });
                assert_eq!(actual, expected.collect::<Vec<_>>());
            }
            start = end;
        }
        assert!(shared.iter().all(|(before, table)| *before == rows(table)));
    });
}

#[test]
fn steps_decode_to_the_same_table() {
    for_cases!(200, |case, K| {
        let codes: Vec<u32> = (0..case.labels.len())
            .map(|row| (row % 5).min(2) as u32)
            .collect();
        let grouped = case.rows(false).with_groups(&codes, 4).unwrap();
        let table = sweep::<K, ()>(&grouped, &case.tuning).unwrap();
        let (steps, large_steps) = encode_steps(&table, &case.tuning).unwrap();
        let decode = |large_steps| {
            decode_steps::<K>(
                table.as_view().thresholds,
                &steps,
                large_steps,
                &case.tuning,
            )
        };
        let decoded = decode(&large_steps).unwrap();
        assert_eq!(
            (get_rows(&decoded), decoded.part_count()),
            (get_rows(&table), 4)
        );
        assert!(decode(&[&large_steps[..], &[300]].concat()).is_err());
    });
}

fn make_table(scores: impl Iterator<Item = u32>, tuning: &Tuning) -> Arc<AnyTable> {
    let (labels, scores): (Vec<_>, Vec<_>) = scores.map(|s| (s % 3 == 0, f64::from(s))).unzip();
    let rows = Rows::new(Labels::binary(labels[..].into()), scores[..].into(), None).unwrap();
    Arc::new(sweep::<u64, ()>(&rows, tuning).unwrap().into())
}

#[test]
fn mapped_tables_shrink_and_grow_in_a_staged_merge() {
    let tuning = Tuning {
        max_unstaged_cuts: 1000,
        ..Tuning::new(2, *Cpu::detect_supported().last().unwrap())
    };
    let mut merge_queue = MergeQueue::default();
    for first in 0..3 {
        merge_queue.push(make_table((first..600_000).step_by(3), &tuning));
    }
    let merged = merge_queue.merge_all(&tuning).unwrap().unwrap();
    assert!(rows(&merged) == rows(&make_table(0..600_000, &tuning)));
}

#[test]
fn compaction_merges_repeated_scores_and_skips_distinct_ones() {
    let tuning = get_tunings().next().unwrap();
    let (mut repeated, mut distinct) = (MergeQueue::default(), MergeQueue::default());
    for batch in 1..=40 {
        repeated.push(make_table(0..100, &tuning));
        distinct.push(make_table(100 * batch..100 * batch + 100, &tuning));
        repeated.compact_if_needed(&tuning).unwrap();
        distinct.compact_if_needed(&tuning).unwrap();
        assert!(repeated.len() <= 3 * 101);
        assert_eq!(distinct.len(), 101 * batch as usize);
    }
}
