//! The jobs that read rows.

use rand::RngExt;
use seuil_core::*;

use crate::cases::{Case, columns, for_cases, get_rows, get_tunings, get_view_rows};
use crate::tables::make_random_rule;

#[test]
fn sweeps() {
    for_cases!(400, |case, K| {
        let counted = sweep::<K, ()>(&case.rows(false), &case.tuning).unwrap();
        assert_eq!(get_rows(&counted), case.table(false));
        let weighted = sweep::<K, f64>(&case.rows(true), &case.tuning).unwrap();
        assert_eq!(get_rows(&weighted), case.table(true));
    });
}

#[test]
fn tables_that_outgrow_the_heap_and_then_shrink() {
    let labels: Vec<bool> = (0..280_000).map(|row| row % 2 == 0).collect();
    for distinct in [7, 140_000, 280_000] {
        let scores: Vec<f64> = (0..labels.len())
            .map(|row| (row * 11 % distinct) as f64)
            .collect();
        let rows = Rows::new(Labels::binary(labels[..].into()), scores[..].into(), None).unwrap();
        let tuning = Tuning::new(2, *Cpu::detect_supported().last().unwrap());
        let table = sweep::<u64, ()>(&rows, &tuning).unwrap();
        assert!(
            table.as_view().thresholds[1..]
                .iter()
                .copied()
                .eq((0..distinct).rev().map(|s| s as f64))
        );
        assert_eq!(
            table.as_view().counts.total(),
            ClassCounts {
                tp: 140_000,
                fp: 140_000
            }
        );
    }
    assert_eq!(
        Buffer::<u64>::zeroed(1 << 58).err(),
        Some(Error::OutOfMemory)
    );
}

#[test]
fn groups() {
    for_cases!(100, |case, K| {
        let count = [1, 2, 3, 4, 5, 300][case.rng.random_range(0..6)];
        let mut codes: Vec<u32> = case
            .labels
            .iter()
            .map(|_| case.rng.random_range(0..count))
            .collect();
        if case.rng.random_bool(0.3) {
            codes.sort();
        }
        let rows = case.rows(true).with_groups(&codes, count as usize).unwrap();
        let weighted = sweep::<K, f64>(&rows, &case.tuning).unwrap();
        let rows = case
            .rows(false)
            .with_groups(&codes, count as usize)
            .unwrap();
        let counted = sweep::<K, ()>(&rows, &case.tuning).unwrap();
        assert_eq!(
            [weighted.part_count(), counted.part_count()],
            [count as usize; 2]
        );
        for group in 0..count {
            let expected = |weighted| case.make_table(weighted, |row| codes[row] == group);
            assert_eq!(
                get_view_rows(weighted.get_part(group as usize)),
                expected(true)
            );
            assert_eq!(
                get_view_rows(counted.get_part(group as usize)),
                expected(false)
            );
        }
    });
}

#[test]
fn masked_rows_are_absent_and_unchecked() {
    for_cases!(150, |case, K| {
        let fraction = [0.0, 0.1, 0.7, 1.0][case.rng.random_range(0..4)];
        let mask: Vec<bool> = (0..case.labels.len())
            .map(|_| case.rng.random_bool(fraction))
            .collect();
        let expected = [false, true].map(|weighted| case.make_table(weighted, |row| mask[row]));
        for row in (0..mask.len()).filter(|&row| !mask[row]) {
            (case.scores[row], case.weights[row]) = (f64::NAN, -1.0);
            if let Some(score) = case.single.get_mut(row) {
                *score = f32::INFINITY;
            }
        }
        let (rule, tuning) = (make_random_rule(&mut case.rng), &case.tuning);
        let rows = |weighted| case.rows(weighted).with_mask(mask[..].into()).unwrap();
        let counted = sweep::<K, ()>(&rows(false), tuning).unwrap();
        assert_eq!(get_rows(&counted), expected[0]);
        assert_eq!(
            get_rows(&sweep::<K, f64>(&rows(true), tuning).unwrap()),
            expected[1]
        );
        let (view, bits) = (counted.as_view(), |area: Result<f64>| {
            area.map(f64::to_bits)
        });
        for kind in [Area::Roc, Area::Precision] {
            let actual = compute_area::<K>(&rows(false), kind, tuning);
            assert_eq!(bits(actual), bits(kind.compute(view.counts, tuning)));
        }
        let chosen = rule.choose(view, view.counts.total(), tuning.cpu);
        assert_eq!(select_threshold::<K>(&rows(false), rule, tuning), chosen);
    });
}

#[test]
fn columns_are_swept_as_each_is_alone() {
    for_cases!(100, |case, K| {
        let count = [1, 2, 5, 70][case.rng.random_range(0..4)];
        let len = case.labels.len() / count;
        let of = |weighted| -> Vec<_> {
            let column = |index| case.some_rows(index * len..(index + 1) * len, weighted);
            (0..count).map(column).collect()
        };
        let counted = sweep_columns::<K, ()>(&of(false), &case.tuning).unwrap();
        let weighted = sweep_columns::<K, f64>(&of(true), &case.tuning).unwrap();
        for index in 0..count {
            let is_member = |row| (index * len..(index + 1) * len).contains(&row);
            assert_eq!(
                get_view_rows(counted.get_part(index)),
                case.make_table(false, is_member)
            );
            assert_eq!(
                get_view_rows(weighted.get_part(index)),
                case.make_table(true, is_member)
            );
        }
    });
}

#[test]
fn ranks() {
    for_cases!(100, |case, K| {
        let (table, ranks) = rank_rows::<K>(&case.rows(false), &case.tuning).unwrap();
        let table = get_rows(&table);
        assert_eq!(table, case.table(false));
        assert!(
            ranks
                .iter()
                .map(|&rank| table[rank as usize].0)
                .eq(case.scores)
        );
    });
}

#[test]
fn areas_equal_the_tables() {
    for_cases!(100, |case, K| for kind in [Area::Roc, Area::Precision] {
        let (plain, weighted, tuning) = (case.rows(false), case.rows(true), &case.tuning);
        let expected = kind.compute(
            sweep::<K, ()>(&plain, tuning).unwrap().as_view().counts,
            tuning,
        );
        assert_eq!(
            compute_area::<K>(&plain, kind, tuning).map(f64::to_bits),
            expected.map(f64::to_bits)
        );
        let expected = kind.compute(
            sweep::<K, f64>(&weighted, tuning).unwrap().as_view().counts,
            tuning,
        );
        assert_eq!(
            compute_area::<K>(&weighted, kind, tuning).map(f64::to_bits),
            expected.map(f64::to_bits)
        );
    });
}

#[test]
fn the_best_threshold_is_that_of_the_table() {
    for_cases!(600, |case, K| {
        let (rule, tuning) = (make_random_rule(&mut case.rng), &case.tuning);
        let table = sweep::<K, ()>(&case.rows(false), tuning).unwrap();
        let view = table.as_view();
        let expected = rule.choose(view, view.counts.total(), tuning.cpu);
        assert_eq!(
            select_threshold::<K>(&case.rows(false), rule, tuning),
            expected,
            "{rule:?}"
        );
    });
}

fn check_confusion<K: Key, P: Payload>(case: &Case, weighted: bool, thresholds: &[f64]) {
    let [tp, fp] =
        count_at_thresholds::<K, P>(&case.rows(weighted), thresholds, &case.tuning).unwrap();
    let table = case.table(weighted);
    let swept = sweep::<K, P>(&case.rows(weighted), &case.tuning).unwrap();
    assert_eq!(tp.len(), thresholds.len() + 1);
    for (index, &threshold) in thresholds.iter().chain(&[f64::NEG_INFINITY]).enumerate() {
        let row = table
            .iter()
            .rposition(|row| row.0 >= K::round(threshold).into())
            .unwrap();
        assert_eq!(
            (tp[index].to_f64(), fp[index].to_f64()),
            (table[row].1, table[row].2)
        );
        assert_eq!(swept.as_view().locate(threshold), row);
    }
}

#[test]
fn confusions() {
    for_cases!(200, |case, K| {
        let special = [
            0.0,
            -0.0,
            0.1,
            -1.5,
            f64::INFINITY,
            f64::NEG_INFINITY,
            1e300,
        ];
        let pool: Vec<f64> = case
            .scores
            .iter()
            .copied()
            .take(40)
            .chain(special)
            .collect();
        let count = [0, 1, 2, 4, 5, 60][case.rng.random_range(0..6)];
        let thresholds: Vec<_> = (0..count)
            .map(|_| pool[case.rng.random_range(0..pool.len())])
            .collect();
        check_confusion::<K, ()>(&case, false, &thresholds);
        check_confusion::<K, f64>(&case, true, &thresholds);
    });
}

#[test]
fn decoding_leaves_out_rows_of_no_weight() {
    for_cases!(30, |case, K| {
        let len = case.labels.len();
        let (mut labels, mut scores, mut weights) =
            (vec![9; len], vec![K::round(9.0); len], vec![9.0; len]);
        let rows = case.rows(true);
        let count =
            decode_rows::<K, f64>(&rows, &mut labels, &mut scores, &mut weights, &case.tuning);
        let actual = (0..count.unwrap()).map(|row| (labels[row] == 1, scores[row], weights[row]));
        let all = (0..len).map(|row| {
            (
                case.labels[row],
                K::round(case.scores[row]),
                case.weights[row],
            )
        });
        assert!(actual.eq(all.filter(|row| row.2 > 0.0)));
    });
}

#[test]
fn tiny_weights_are_not_lost_beside_a_large_one() {
    let (labels, mut scores, mut weights) = ([true; 4097], [0.5; 4097], [1.0; 4097]);
    (scores[0], weights[0]) = (0.5001, 2f64.powi(54));
    let rows = Rows::new(
        Labels::binary(labels[..].into()),
        scores[..].into(),
        Some(weights[..].into()),
    );
    for tuning in get_tunings() {
        let table = sweep::<u64, f64>(rows.as_ref().unwrap(), &tuning).unwrap();
        assert_eq!(table.as_view().counts.total().tp, weights[0] + 4096.0);
    }
}

#[test]
fn distribution_sort_is_correct_with_and_without_bin_overflow() {
    for (tuning, tie_len) in
        get_tunings().flat_map(|tuning| [(tuning, 0), (tuning, 150), (tuning, 900)])
    {
        let score = |row: u32| {
            1.0 + f64::from(if row < tie_len {
                7
            } else {
                row * 7919 % 20_011
            }) / 32_768.0
        };
        let mut case = Case::new(0);
        (case.labels, case.scores) = (0..20_000).map(|row| (row % 3 == 0, score(row))).unzip();
        case.single.clear();
        assert_eq!(
            get_rows(&sweep::<u64, ()>(&case.rows(false), &tuning).unwrap()),
            case.table(false)
        );
        case.single = case.scores.iter().map(|&score| score as f32).collect();
        assert_eq!(
            get_rows(&sweep::<u32, ()>(&case.rows(false), &tuning).unwrap()),
            case.table(false)
        );
    }
}

#[test]
fn recycled_memory_leaves_no_trace() {
    let (labels, tuning) = (
        vec![true; 140_000],
        Tuning::new(2, *Cpu::detect_supported().last().unwrap()),
    );
    let scores: Vec<f64> = (0..140_000).map(f64::from).collect();
    let rows = Rows::new(Labels::binary(labels[..].into()), scores[..].into(), None).unwrap();
    for _ in 0..2 {
        let table = sweep::<u64, ()>(&rows, &tuning).unwrap();
        let [mut tp, mut fp] = columns(table.as_view().counts, &tuning);
        assert!(tp.iter().copied().eq(0..=140_000) && fp.iter().all(|&fp| fp == 0));
        tp.fill(-1);
        fp.fill(-1);
    }
    assert!(
        Buffer::<i64>::zeroed(140_001)
            .unwrap()
            .iter()
            .all(|&item| item == 0)
    );
}

#[test]
fn sketches_do_not_depend_on_the_partitioning() {
    for_cases!(60, |case, K| {
        let (len, size) = (case.labels.len(), case.rng.random_range(0..30));
        let of = |rows| {
            sketch_partition::<K, f64>(&case.some_rows(rows, true), size, &case.tuning).unwrap()
        };
        let (whole, head, tail) = (of(0..len), of(0..len / 3), of(len / 3..len));
        assert_eq!(
            whole.fingerprint,
            head.fingerprint.wrapping_add(tail.fingerprint)
        );
        assert_eq!(whole.sample.len(), size.min(case.table(true).len() - 1));
        let both = [head.sample, tail.sample].concat();
        let labels = vec![false; both.len()];
        let rows = Rows::new(Labels::binary(labels[..].into()), both[..].into(), None).unwrap();
        assert_eq!(
            sketch_partition::<u64, ()>(&rows, size, &case.tuning)
                .unwrap()
                .sample,
            whole.sample
        );
        if let Some(row) = case.weights.iter().position(|&weight| weight > 0.0) {
            case.labels[row] ^= true;
            let flipped = sketch_partition::<K, f64>(&case.rows(true), 0, &case.tuning).unwrap();
            assert_ne!(flipped.fingerprint, whole.fingerprint);
        }
    });
}
