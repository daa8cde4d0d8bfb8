//! The functions of a table: rates, areas, threshold selection and the convex hull.

pub(crate) mod area;
pub(crate) mod hull;
pub(crate) mod limits;
pub(crate) mod rate;
pub(crate) mod rule;
