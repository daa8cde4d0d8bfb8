//! Reading columns, and rejecting bad rows.

use rand::RngExt;
use seuil_core::*;

use crate::cases::{for_cases, get_rows, get_tunings};

/// The items that start `first` bytes into `bytes`, in two chunks.
fn column(element: Element, bytes: &[u8], first: usize, len: usize, step: isize) -> Column<'_> {
    let chunk = |from: usize, len| {
        // SAFETY: each caller's items lie inside `bytes`.
        unsafe {
            match element {
                Element::Bit => Chunk::new(bytes.as_ptr(), len, (first + from) as isize),
                _ => Chunk::new(
                    bytes.as_ptr().add(first).offset(from as isize * step),
                    len,
                    step,
                ),
            }
        }
    };
    Column::new(
        element,
        [
            chunk(0, len / 3),
            chunk(0, 0),
            chunk(len / 3, len - len / 3),
        ],
    )
}

fn scores_of(scores: Column, tuning: &Tuning) -> Result<Vec<f64>> {
    let (mut labels, mut out) = (vec![0; scores.len()], vec![0.0; scores.len()]);
    let given = vec![false; scores.len()];
    let rows = Rows::new(Labels::binary(given[..].into()), scores, None)?;
    decode_rows::<u64, ()>(&rows, &mut labels, &mut out, &mut [], tuning)?;
    Ok(out)
}

#[test]
fn every_layout() {
    let values: Vec<f64> = (0..2100).map(|row| f64::from(row % 101)).collect();
    for tuning in get_tunings() {
        macro_rules! check {
            ($($element:ident $type:ty),*) => {$({
                let items = values.iter().flat_map(|&value| (value as $type).to_ne_bytes());
                let bytes: Vec<u8> = [0].into_iter().chain(items).collect();
                let size = size_of::<$type>();
                for every in 1..=3 {
                    let step = (every * size) as isize;
                    let actual = column(Element::$element, &bytes, 1, values.len() / every, step);
                    let expected: Vec<_> = values.iter().copied().step_by(every).collect();
                    assert_eq!(scores_of(actual, &tuning), Ok(expected));
                }
                let last = bytes.len() - size;
                let reversed = column(Element::$element, &bytes, last, values.len(), -(size as isize));
                assert!(scores_of(reversed, &tuning).unwrap().iter().eq(values.iter().rev()));
            })*};
        }
        check!(I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64);
        let bytes: Vec<u8> = (0..250u8).map(|byte| byte.wrapping_mul(37)).collect();
        let bits = (5..2000)
            .map(|bit| f64::from(bytes[bit / 8] >> (bit % 8) & 1))
            .collect();
        assert_eq!(
            scores_of(column(Element::Bit, &bytes, 5, 1995, 0), &tuning),
            Ok(bits)
        );
        let flags = scores_of(column(Element::Bool, &bytes, 0, 3, 1), &tuning);
        assert_eq!(flags, Ok(vec![0.0, 1.0, 1.0]));
    }
}

#[test]
fn short_floats_and_long_integers() {
    let tuning = get_tunings().next().unwrap();
    let read = |element: Element, bits: u16| {
        assert!(element.is_f32());
        scores_of(column(element, &bits.to_ne_bytes(), 0, 1, 2), &tuning)
            .ok()
            .map(|v| v[0])
    };
    let halves = [0x3c00, 0xc100, 0x0003, 0x0400, 0x7bff, 0x7c00, 0xfe00]
        .map(|bits| read(Element::F16, bits));
    let tiny = 2f64.powi(-24);
    assert_eq!(
        halves,
        [
            Some(1.0),
            Some(-2.5),
            Some(3.0 * tiny),
            Some(1024.0 * tiny),
            Some(65504.0),
            None,
            None
        ]
    );
    assert_eq!(read(Element::BF16, 0xc020), Some(-2.5));
    let exact = |value: i64| scores_of([value][..].into(), &tuning).is_ok();
    assert!([0, -7, (1 << 53) - 1, (1 << 53) + 2, i64::MIN].map(exact) == [true; 5]);
    assert!([(1 << 53) + 1, -(1 << 54) - 2, i64::MAX].map(exact) == [false; 3]);
}

#[test]
fn bad_rows_are_found_and_counted() {
    let faults = [
        (Field::Label, 2.0),
        (Field::Label, f64::NAN),
        (Field::Score, f64::NAN),
        (Field::Score, f64::INFINITY),
        (Field::Score, f64::NEG_INFINITY),
        (Field::Weight, -1e-300),
        (Field::Weight, f64::INFINITY),
    ];
    for (tuning, (field, value)) in get_tunings().flat_map(|t| faults.map(|fault| (t, fault))) {
        let mut columns = [[1.0; 1200]; 3];
        (columns[field as usize][700], columns[field as usize][1199]) = (value, value);
        let [labels, scores, weights] = columns.each_ref().map(|column| column[..].into());
        let rows = Rows::new(Labels::binary(labels), scores, Some(weights)).unwrap();
        let expected = Some(Error::BadRows {
            field,
            first: 700,
            count: 2,
        });
        assert_eq!(sweep::<u64, f64>(&rows, &tuning).err(), expected);
        assert_eq!(
            count_at_thresholds::<u64, f64>(&rows, &[0.5], &tuning).err(),
            expected
        );
    }
}

#[test]
fn lengths_and_totals_are_checked() {
    let (two, three, huge) = ([1.0, 0.0], [1.0; 3], [f64::MAX; 2]);
    let rows = |a: &[f64], b: &[f64]| {
        Rows::new(Labels::binary(a.into()), two[..].into(), Some(b.into())).err()
    };
    assert_eq!(rows(&three, &two), Some(Error::LengthMismatch));
    assert_eq!(rows(&two, &three), Some(Error::LengthMismatch));
    let rows = Rows::new(
        Labels::binary(two[..].into()),
        two[..].into(),
        Some(huge[..].into()),
    )
    .unwrap();
    assert!(!rows.is_empty() && !rows.is_f32() && rows.is_weighted());
    let none = Rows::new(Labels::binary(two[..0].into()), [0f32][..0].into(), None).unwrap();
    assert!(none.is_empty() && none.is_f32() && !none.is_weighted());
    assert_eq!(
        rows.clone().with_groups(&[0], 1).err(),
        Some(Error::LengthMismatch)
    );
    for tuning in get_tunings() {
        assert_eq!(
            sweep::<u64, f64>(&rows, &tuning).err(),
            Some(Error::Overflow)
        );
        assert_eq!(
            count_at_thresholds::<u64, f64>(&rows, &[], &tuning).err(),
            Some(Error::Overflow)
        );
    }
}

#[test]
fn any_two_labels() {
    let (mut labels, scores) = ([7i64; 900], [0.5; 900]);
    labels[600] = -3;
    for tuning in get_tunings() {
        let actual = Labels::find_first_two(labels[..].into(), None, tuning.cpu);
        assert!(
            actual
                .iter()
                .map(|(row, value)| (*row, value.integer))
                .eq([(0, 7), (600, -3)])
        );
        assert_eq!(
            Labels::find_first_two(labels[..600].into(), None, tuning.cpu).len(),
            1
        );
        assert_eq!(
            Labels::find_first_two(labels[..0].into(), None, tuning.cpu).len(),
            0
        );
        assert_eq!(
            Labels::find_first_two(scores[..].into(), None, tuning.cpu)[0]
                .1
                .float,
            0.5
        );
        let classes = [(actual[0].1, false), (actual[1].1, true)];
        let labels = Labels {
            column: labels[..].into(),
            classes,
        };
        let table = sweep::<u64, ()>(
            &Rows::new(labels, scores[..].into(), None).unwrap(),
            &tuning,
        );
        assert_eq!(get_rows(&table.unwrap())[1], (0.5, 1.0, 899.0));
    }
}

#[test]
fn factors() {
    for_cases!(60, |case, _K| {
        let (count, scale) = (
            case.rng.random_range(1..9),
            [1, 5, 1 << 40][case.rng.random_range(0..3)],
        );
        let values: Vec<i64> = case
            .labels
            .iter()
            .map(|_| case.rng.random_range(-2..count) * scale)
            .collect();
        let floats: Vec<f64> = values
            .iter()
            .zip(&case.labels)
            .map(|(&v, &minus)| match v {
                0 if minus => -0.0,
                _ => v as f64,
            })
            .collect();
        let mut first_rows: Vec<usize> = Vec::new();
        let code = |(row, value): (usize, &i64)| {
            first_rows
                .iter()
                .position(|&first| values[first] == *value)
                .unwrap_or_else(|| {
                    first_rows.push(row);
                    first_rows.len() - 1
                }) as u32
        };
        let codes: Vec<u32> = values.iter().enumerate().map(code).collect();
        for actual in [
            Factors::from_values(values.len(), values.iter()),
            Factors::from_parts(
                values.len(),
                |rows| values[rows.start..].iter(),
                &case.tuning,
            ),
            Factors::from_column(&values[..].into(), &case.tuning),
            Factors::from_column(&floats[..].into(), &case.tuning),
        ] {
            let actual = actual.unwrap();
            assert_eq!(
                (&actual.codes[..], &actual.first_rows),
                (&codes[..], &first_rows)
            );
        }
    });
}
