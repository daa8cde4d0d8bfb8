//! The computations that read input rows.

pub(crate) mod aggregated;
pub(crate) mod area;
pub(crate) mod branch_and_bound;
pub(crate) mod columns;
pub(crate) mod confusion;
pub(crate) mod decode;
pub(crate) mod elementwise;
mod filtered_sweep;
mod groups;
mod low_cardinality;
pub(crate) mod rank;
pub(crate) mod sketch;
mod sorted_sweep;
mod sparse_positives;
pub(crate) mod sweep;
