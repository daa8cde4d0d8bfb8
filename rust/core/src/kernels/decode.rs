//! Copying checked rows into plain arrays.

use crate::count::Count;
use crate::error::{Error, Result};
use crate::input::payload::Payload;
use crate::input::rows::Rows;
use crate::runtime::cpu::vectorized;
use crate::sort_key::Key;
use crate::tuning::Tuning;

/// Writes the rows to the front of three arrays, less those left out, and returns how many it
/// wrote. `payloads` may be empty when `P` has no size.
pub fn decode_rows<K: Key, P: Payload>(
    rows: &Rows,
    labels: &mut [u8],
    scores: &mut [K::Score],
    payloads: &mut [P],
    tuning: &Tuning,
) -> Result<usize> {
    let mut len = 0;
    let result = rows.scan::<K, P>(tuning.cpu, 0..rows.len(), |block| {
        let range = len..len + block.keys.len();
        len = range.end;
        let make_error = || Error::LengthMismatch;
        let labels = labels.get_mut(range.clone()).ok_or_else(make_error)?;
        labels.copy_from_slice(block.labels);
        if !P::Count::IS_INTEGER {
            let payloads = payloads.get_mut(range.clone()).ok_or_else(make_error)?;
            payloads.copy_from_slice(block.payloads);
        }
        let scores = scores.get_mut(range).ok_or_else(make_error)?;
        vectorized!(tuning.cpu, {
            for (score, key) in scores.iter_mut().zip(block.keys) {
                *score = key.to_score();
            }
        });
        Ok(())
    });
    rows.diagnose_invalid_rows(tuning.cpu, result).map(|()| len)
}
