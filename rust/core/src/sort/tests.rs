//! The sort against the standard library's, on every instruction set.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

const SHAPE_COUNT: usize = 14;

/// Keys of each distribution that selects another algorithm, or is a worst case of one.
fn make_keys<K: Key>(shape: usize, len: usize) -> Vec<K> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64((len * SHAPE_COUNT + shape) as u64);
    let make_key = |index: usize| {
        let random: u64 = rng.random();
        K::truncate(match shape {
            0 => random,
            1 => random >> rng.random_range(0..64),
            2 => [0, 1, u64::MAX - 1, u64::MAX][random as usize % 4],
            3 => (1 << 31) - 100 + random % 700,
            4 => ((random % 300) << 13) + (random >> 63),
            // Uniform but for one narrow cluster, which overflows a bin.
            5 if index % 30 == 1 => 5_000_000 + random % 900,
            5 => random % 10_000_000,
            6 if !index.is_multiple_of(3) => 1 << 20,
            6 => random % (1 << 21),
            7 => index.min(len - index) as u64 * 12_347,
            8 => index as u64 * 3,
            9 => (len - index) as u64 * 3,
            // Frequent values among rare ones, so that many bins spill, some of them often.
            10 if index.is_multiple_of(3) => (1_000_000 / (1 + random % 1_000)) * 977,
            10 => random % 1_000_000_000,
            // A skewed body, with outliers on both sides that most samples miss.
            11 if index % 997 == 3 => random << (index % 2 * 48),
            11 => (1 << 30) + (random % 4_000) * (random % 3_001),
            // Blocks of one cluster, so that whole groups of keys go to one bin.
            12 if (index / 100).is_multiple_of(12) => 7_000_000 + random % 50,
            12 => random % (1 << 24),
            // A value grid that one key, which no sample includes, does not fit.
            _ if index == 0 => 2,
            _ => (random % 200) << 16,
        })
    };
    (0..len).map(make_key).collect()
}

fn check_sort<K: Key>(cpu: Cpu, keys: &[K]) {
    let (mut sorter, mut expected) = (Sorter::default(), Vec::from_iter(keys.iter().zip(0u32..)));
    expected.sort();
    let (expected, expected_indices): (Vec<K>, Vec<u32>) = expected.into_iter().unzip();

    let mut actual = keys.to_vec();
    sorter.sort_keys(cpu, &mut actual).unwrap();
    assert!(actual == expected, "sort_keys");

    let (mut actual, mut indices) = (keys.to_vec(), Vec::from_iter(0..keys.len() as u32));
    sorter
        .sort_with_payloads(cpu, &mut actual, &mut indices)
        .unwrap();
    assert!(
        actual == expected && indices == expected_indices,
        "sort_with_payloads"
    );

    let mut actual = keys.to_vec();
    sorter.sort_packed(cpu, &mut actual).unwrap();
    actual
        .chunk_by_mut(|a, b| a.is_tied_with(*b))
        .for_each(<[K]>::sort);
    assert!(actual == expected, "sort_packed");
}

#[test]
fn sorts_match_the_standard_library() {
    let lens = (0..=270).chain([511, 513, 1000, 2049, 5000, 14_001, 60_000]);
    for (len, shape) in lens.flat_map(|len| (0..SHAPE_COUNT).map(move |shape| (len, shape))) {
        let (narrow, wide) = (make_keys::<u32>(shape, len), make_keys::<u64>(shape, len));
        for cpu in Cpu::detect_supported() {
            println!("{len} keys of shape {shape} on {}", cpu.name());
            check_sort(cpu, &narrow);
            check_sort(cpu, &wide);
        }
    }
}

#[test]
fn quicksort_is_correct_at_its_depth_limit() {
    for (cpu, max_depth) in Cpu::detect_supported()
        .into_iter()
        .flat_map(|c| [(c, 0), (c, 2)])
    {
        let mut keys = make_keys::<u64>(0, 3000);
        let (mut expected, mut scratch) = (keys.clone(), keys.clone());
        expected.sort();
        let buffers = (&mut keys[..], &mut scratch[..]);
        with_simd!(cpu, |simd| quicksort::sort_run(
            simd,
            Source::Destination,
            buffers,
            &mut [],
            max_depth
        ));
        assert!(keys == expected, "max_depth {max_depth} on {}", cpu.name());
    }
}

/// The number of keys in each of 100 bins, after checking that the map is monotonic.
fn count_keys_by_bin<K: Key>(cpu: Cpu, mut keys: Vec<K>) -> [usize; 100] {
    let (mut sample, mut counts) = ([K::default(); 256], [0; _]);
    keys.sort();
    quicksort::sample_evenly(&keys, &mut sample);
    let map = quantile_map::QuantileMap::fit(&mut sample, |_| Some(counts.len())).unwrap();
    let mut all_bins = Vec::new();
    for block in keys.chunks(61) {
        let mut bins = [0; 64];
        with_simd!(cpu, |simd| map.map_keys(simd, block, &mut bins));
        all_bins.extend_from_slice(&bins[..block.len()]);
    }
    assert!(all_bins.is_sorted());
    all_bins.iter().for_each(|&bin| counts[bin as usize] += 1);
    counts
}

#[test]
fn quantile_map_is_monotonic_and_fills_bins_evenly() {
    for (cpu, shape) in Cpu::detect_supported()
        .into_iter()
        .flat_map(|c| [(c, 0), (c, 11)])
    {
        let narrow = count_keys_by_bin(cpu, make_keys::<u32>(shape, 25_600));
        let wide = count_keys_by_bin(cpu, make_keys::<u64>(shape, 25_600));
        for counts in [narrow, wide] {
            let are_even = counts.iter().all(|count| (50..512).contains(count));
            assert!(are_even, "shape {shape} on {}: {counts:?}", cpu.name());
        }
    }
}

#[test]
fn median_split_is_stable_and_balanced() {
    for cpu in Cpu::detect_supported() {
        for (shape, len) in (0..SHAPE_COUNT).flat_map(|s| [(s, 16), (s, 37), (s, 4001)]) {
            let keys = make_keys::<u32>(shape, len);
            let mut actual = keys.clone();
            let [low_len, tie_len, high_len] =
                Sorter::default().split_at_median(cpu, &mut actual).unwrap();
            let pivot = actual[low_len] >> 1;
            let lows = keys.iter().filter(|&&key| key >> 1 < pivot);
            let highs = keys.iter().filter(|&&key| key >> 1 > pivot);
            assert!(lows.eq(&actual[..low_len]) && highs.eq(&actual[low_len + tie_len..]));
            let sum_keys = |keys: &[u32]| keys.iter().map(|&key| u64::from(key)).sum::<u64>();
            assert_eq!(sum_keys(&actual), sum_keys(&keys));
            assert!(shape > 0 || low_len.max(high_len) < len * 6 / 10);
        }
    }
}

#[test]
fn skewed_keys_are_distributed_and_heavy_ties_partitioned() {
    for (shape, expected) in [(0, true), (11, true), (2, false), (6, false)] {
        let (keys, mut sample) = (make_keys::<u64>(shape, 10_000), [0; 256]);
        quicksort::sample_evenly(&keys, &mut sample);
        sample.sort();
        for cpu in Cpu::detect_supported() {
            fn is_distributed<S: fearless_simd::Simd>(
                _: S,
                sample: &mut [u64],
                len: usize,
            ) -> bool {
                let bins = vec![0u64; distribution::get_bins_len::<S, u64>(len)];
                distribution::accepts_len::<S, u64>(len, &bins)
                    && distribution::fit_map::<S, u64>(sample, len).is_some()
            }
            let actual = with_simd!(cpu, |simd| is_distributed(
                simd,
                &mut sample.clone(),
                keys.len()
            ));
            assert_eq!(actual, expected, "shape {shape} on {}", cpu.name());
        }
    }
}
