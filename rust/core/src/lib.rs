//! Exact confusion counts at every threshold of a binary classifier.
//!
//! [`Rows`] borrows and validates the input. [`sweep`] sorts it into a [`Table`], of which every
//! [`Rate`], [`Area`] and [`Rule`] is a function. The other kernels compute one such result with
//! less work than the full table takes.

mod count;
mod error;
mod input;
mod kernels;
mod metrics;
mod partition;
mod runtime;
mod sort;
mod sort_key;
pub mod stats;
mod table;
mod tuning;

pub use count::{ClassCounts, Count};
pub use error::{Error, Field, Result};
pub use input::column::{Chunk, Column};
pub use input::element::{Element, Number};
pub use input::factorize::{Factors, compute_offsets, remap_codes};
pub use input::identifier;
pub use input::labels::Labels;
pub use input::payload::Payload;
pub use input::rows::Rows;
pub use kernels::aggregated::sweep_aggregated;
pub use kernels::area::compute_area;
pub use kernels::branch_and_bound::select_threshold;
pub use kernels::columns::sweep_columns;
pub use kernels::confusion::{count_at_thresholds, count_groups_at_threshold};
pub use kernels::decode::decode_rows;
pub use kernels::elementwise::{
    Operand, are_within, compute_net_benefits, compute_predictive_values, count_reached_thresholds,
};
pub use kernels::rank::rank_rows;
pub use kernels::sketch::{PartitionSketch, sketch_partition};
pub use kernels::sweep::sweep;
pub use metrics::area::{Area, AreaSum, compute_equal_error_rate, compute_partial_roc_auc};
pub use metrics::hull::{RowFilter, compute_hull, drop_intermediate};
pub use metrics::limits::Limits;
pub use metrics::rate::{Confusion, Rate};
pub use metrics::rule::{Best, CostRatio, Objective, Rule};
pub use runtime::buffer::{Buffer, try_push};
pub use runtime::cpu::Cpu;
pub use sort_key::Key;
pub use table::count_columns::CountColumns;
pub use table::counts::Counts;
pub use table::dynamic::AnyTable;
pub use table::merge::merge_tables;
pub use table::merge_queue::MergeQueue;
pub use table::steps::{decode_steps, encode_steps};
pub use table::{Table, View};
pub use tuning::Tuning;
