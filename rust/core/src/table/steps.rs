//! Integer counts as the rows that each cut adds, which is how they are stored and sent.

use super::Table;
use super::builder::TableBuilder;
use crate::count::ClassCounts;
use crate::error::{Error, Result};
use crate::runtime::buffer::{Buffer, try_push};
use crate::sort_key::Key;
use crate::tuning::Tuning;

/// Stands for a step that is at least this large, whose value is in a list of its own.
const LARGE_STEP: u8 = u8::MAX;

/// For each cut, the positives and then the negatives that it adds; and the large steps, in order.
/// A cut whose threshold is infinity starts a part, and adds nothing.
pub fn encode_steps<K: Key>(
    table: &Table<K, i64>,
    tuning: &Tuning,
) -> Result<(Buffer<u8>, Vec<i64>)> {
    let (view, mut before) = (table.as_view(), ClassCounts::<i64>::default());
    let mut steps = Buffer::<u8>::allocate_reused(2 * view.thresholds.len())?;
    let (mut large_steps, mut result) = (Vec::new(), Result::Ok(()));
    view.counts.for_each_block(tuning.cpu, &mut |first, cuts| {
        let outputs = &mut steps.as_chunks_mut::<2>().0[first..];
        for (output, counts) in outputs.iter_mut().zip(cuts.iter()) {
            // The counts fall only at the start of a part, where they are 0.
            let step = [counts.tp - before.tp, counts.fp - before.fp].map(|step| step.max(0));
            (*output, before) = (step.map(|step| step.min(LARGE_STEP.into()) as u8), counts);
            if output.contains(&LARGE_STEP) {
                for step in step.into_iter().filter(|&step| step >= LARGE_STEP.into()) {
                    result = result.clone().and(try_push(&mut large_steps, step));
                }
            }
        }
    });
    result.map(|()| (steps, large_steps))
}

/// The inverse of [`encode_steps`]. The caller checks that the thresholds descend.
pub fn decode_steps<K: Key>(
    thresholds: &[K::Score],
    steps: &[u8],
    large_steps: &[i64],
    tuning: &Tuning,
) -> Result<Table<K, i64>> {
    let infinity = K::round(f64::INFINITY);
    if steps.len() != 2 * thresholds.len() || thresholds.first() != Some(&infinity) {
        return Err(Error::LengthMismatch);
    }
    let mut builder = TableBuilder::with_capacity(thresholds.len())?;
    let mut out = builder.as_writer().take_segment(thresholds.len());
    let (mut counts, mut large_steps) = (ClassCounts::default(), large_steps.iter().copied());
    let mut decode_step = |step: u8| match step {
        LARGE_STEP => large_steps
            .next()
            .filter(|&step| step >= LARGE_STEP.into())
            .ok_or(Error::LengthMismatch),
        _ => Ok(step.into()),
    };
    for (&threshold, &[tp, fp]) in thresholds.iter().zip(steps.as_chunks::<2>().0) {
        if threshold == infinity {
            counts = ClassCounts::default();
            out.start_part()?;
        } else {
            counts = counts.checked_add(ClassCounts {
                tp: decode_step(tp)?,
                fp: decode_step(fp)?,
            })?;
            out.push(threshold, counts)?;
        }
    }
    if large_steps.next().is_some() {
        return Err(Error::LengthMismatch);
    }
    let segments = vec![out.metadata];
    builder.finish(segments, tuning)
}
