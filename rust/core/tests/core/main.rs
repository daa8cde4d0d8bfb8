//! The core against naive code, on every instruction set and at every size of cut-off.
//!
//! Cases are seeded. `SEUIL_FUZZ_CASES=100000 cargo test` tries that many, from `SEUIL_FUZZ_SEED`.

mod aggregated;
mod cases;
mod input;
mod kernels;
mod large_inputs;
mod merge;
mod merge_queue;
mod modules;
mod stats;
mod tables;
