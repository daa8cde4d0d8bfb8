//! The value that moves with each key through the sort.

use bytemuck::Pod;

use super::column::Column;
use crate::count::Count;
use crate::runtime::cpu::Cpu;

/// `()` for nothing, `f64` for the row's weight, or `u32` for its index.
pub trait Payload: Pod + Default + Send + Sync {
    /// The type that the rows are counted in.
    type Count: Count;

    /// How much the row counts for.
    fn weight(self) -> Self::Count;

    /// Fills `out` for the rows from `start`.
    fn read(weights: Option<&Column>, cpu: Cpu, start: usize, out: &mut [Self]);
}

impl Payload for () {
    type Count = i64;

    #[inline(always)]
    fn weight(self) -> i64 {
        1
    }

    fn read(_: Option<&Column>, _: Cpu, _: usize, _: &mut [()]) {}
}

impl Payload for u32 {
    type Count = i64;

    #[inline(always)]
    fn weight(self) -> i64 {
        1
    }

    fn read(_: Option<&Column>, _: Cpu, start: usize, out: &mut [u32]) {
        for (row, index) in (start..).zip(out) {
            *index = row as u32;
        }
    }
}

impl Payload for f64 {
    type Count = f64;

    #[inline(always)]
    fn weight(self) -> f64 {
        self
    }

    fn read(weights: Option<&Column>, cpu: Cpu, start: usize, out: &mut [f64]) {
        match weights {
            Some(weights) => weights.read_floats(cpu, start, out),
            None => out.fill(1.0),
        }
    }
}

/// Whether a weight is finite and not negative.
#[inline(always)]
pub(crate) fn is_valid_weight(weight: f64) -> bool {
    (0.0..f64::INFINITY).contains(&weight)
}
