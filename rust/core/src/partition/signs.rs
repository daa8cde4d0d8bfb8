//! Partitioning rows by the sign of their score, in one pass with no histogram.

use std::ops::Range;

use crate::input::payload::Payload;
use crate::input::reader::Block;
use crate::runtime::cpu::{Cpu, vectorized};
use crate::runtime::filter::partition_flagged;
use crate::sort_key::Key;
use crate::tuning::BLOCK_LEN;

/// The negative rows of one block.
pub(crate) type SignScratch<K, P> = ([K; BLOCK_LEN], [P; BLOCK_LEN]);

/// Writes scores from zero up to the front of a range of indices, and negative ones to its back.
pub(crate) struct SignPartitioner {
    range: Range<usize>,
    /// The indices that are not written yet.
    free: Range<usize>,
}

impl SignPartitioner {
    pub fn new(start: usize, len: usize) -> Self {
        Self {
            range: start..start + len,
            free: start..start + len,
        }
    }

    /// The indices of the rows from zero up, and those of the negative ones.
    pub fn get_ranges(&self) -> [Range<usize>; 2] {
        [
            self.range.start..self.free.start,
            self.free.end..self.range.end,
        ]
    }

    /// Adds the packed keys and the payloads of a block. `scratch` is made when it is first needed.
    pub fn push_block<K: Key, P: Payload>(
        &mut self,
        cpu: Cpu,
        block: &Block<K, P>,
        (keys, payloads): (&mut [K], &mut [P]),
        scratch: &mut Option<SignScratch<K, P>>,
    ) {
        let len = block.keys.len();
        let front = self.free.start..self.free.start + len;
        let (front_keys, front_payloads) = (&mut keys[front.clone()], &mut payloads[front]);
        front_payloads.copy_from_slice(block.payloads);
        let all_bits = vectorized!(cpu, {
            block.pack_into(front_keys);
            block
                .keys
                .iter()
                .fold(K::default(), |bits, &key| bits | key)
        });
        if !all_bits.is_negative() {
            self.free.start += len;
            return;
        }
        let is_front = &mut [0; BLOCK_LEN];
        vectorized!(cpu, {
            for (is_front, key) in is_front.iter_mut().zip(block.keys) {
                *is_front = (!*key >> (K::BITS - 1)).label();
            }
        });
        let (back_keys, back_payloads) =
            scratch.get_or_insert_with(|| ([K::default(); _], [P::default(); _]));
        partition_flagged(cpu, is_front, front_payloads, back_payloads);
        let back_len = len - partition_flagged(cpu, is_front, front_keys, back_keys);
        self.free = self.free.start + len - back_len..self.free.end - back_len;
        keys[self.free.end..][..back_len].copy_from_slice(&back_keys[..back_len]);
        payloads[self.free.end..][..back_len].copy_from_slice(&back_payloads[..back_len]);
    }
}
