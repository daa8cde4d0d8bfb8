//! Borrowed columns of any layout, decoded and validated one cache-sized block at a time.

pub(crate) mod column;
pub(crate) mod element;
pub(crate) mod factorize;
pub mod identifier;
pub(crate) mod labels;
pub(crate) mod payload;
pub(crate) mod reader;
pub(crate) mod rows;
pub(crate) mod tile;
