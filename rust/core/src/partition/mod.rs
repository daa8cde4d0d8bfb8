//! Dividing rows into buckets of adjacent scores, each of which is then sorted in cache.

pub(crate) mod bin_filter;
pub(crate) mod bins;
pub(crate) mod buckets;
mod counters;
pub(crate) mod histogram;
pub(crate) mod partitioner;
mod scatter;
pub(crate) mod signs;
