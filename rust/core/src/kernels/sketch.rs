//! A summary of rows that does not depend on how they are ordered or divided, for a cluster to
//! plan its passes with and to check that each pass saw the same data.

use crate::count::Count;
use crate::error::Result;
use crate::input::payload::Payload;
use crate::input::rows::Rows;
use crate::runtime::cpu::vectorized;
use crate::sort_key::Key;
use crate::tuning::BLOCK_LEN;
use crate::tuning::Tuning;

/// The result of [`sketch_partition`].
#[derive(Debug, PartialEq)]
pub struct PartitionSketch {
    /// The wrapping sum of a hash of each row.
    pub fingerprint: u64,
    /// The distinct scores with the lowest hashes: a uniform sample. The sample of several
    /// samples together is the sample of all their rows.
    pub sample: Vec<f64>,
}

/// A bijective hash in which every input bit affects every output bit.
#[inline(always)]
fn mix_hash(bits: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let round = |bits: u64| (bits ^ (bits >> 31)).wrapping_mul(ODD);
    round(round(round(bits.wrapping_add(ODD))))
}

/// Fingerprints the rows, and samples up to `size` of their distinct scores.
pub fn sketch_partition<K: Key, P: Payload>(
    rows: &Rows,
    size: usize,
    tuning: &Tuning,
) -> Result<PartitionSketch> {
    let (mut fingerprint, mut limit) = (0u64, if size == 0 { 0 } else { u64::MAX });
    let mut candidates: Vec<(u64, K)> = Vec::new();
    candidates.try_reserve_exact(2 * size + BLOCK_LEN)?;
    let prune = |candidates: &mut Vec<(u64, K)>| {
        candidates.sort_unstable();
        candidates.dedup();
        candidates.truncate(size);
    };
    let mut hashes = [0; BLOCK_LEN];
    let scanned = rows.scan::<K, P>(tuning.cpu, 0..rows.len(), |block| {
        vectorized!(tuning.cpu, {
            let rows = block.keys.iter().zip(block.labels).zip(block.payloads);
            for (hash, ((key, &label), payload)) in hashes.iter_mut().zip(rows) {
                *hash = mix_hash(key.to_score().into().to_bits());
                let rest = payload.weight().to_f64().to_bits() << 1 | u64::from(label);
                fingerprint = fingerprint.wrapping_add(mix_hash(*hash ^ rest));
            }
        });
        let low = hashes
            .iter()
            .zip(block.keys)
            .filter(|&(&hash, _)| hash < limit);
        candidates.extend(low.map(|(&hash, &key)| (hash, key)));
        if candidates.len() > 2 * size {
            prune(&mut candidates);
            if candidates.len() == size {
                limit = candidates[size - 1].0;
            }
        }
        Ok(())
    });
    rows.diagnose_invalid_rows(tuning.cpu, scanned)?;
    prune(&mut candidates);
    let sample = candidates
        .iter()
        .map(|(_, key)| key.to_score().into())
        .collect();
    Ok(PartitionSketch {
        fingerprint,
        sample,
    })
}
