//! CPU dispatch, memory and threads. Nothing here knows about scores or labels.

pub(crate) mod buffer;
pub(crate) mod cpu;
pub(crate) mod filter;
pub(crate) mod mmap_cache;
pub(crate) mod parallel;
mod thread_pool;
