//! A table whose kind of scores and of counts is known only at run time.

use std::any::Any;

use super::Table;
use super::merge::merge_by_part;
use crate::count::Count;
use crate::error::Result;
use crate::input::payload::Payload;
use crate::sort_key::Key;
use crate::tuning::Tuning;

/// Evaluates `$body` with `$name` standing for the first type if `$condition`, else the second.
#[macro_export]
macro_rules! either {
    ($name:ident = if $condition:expr => $first:ty, $second:ty; $body:expr) => {
        if $condition {
            type $name = $first;
            $body
        } else {
            type $name = $second;
            $body
        }
    };
}

/// Evaluates `$body` with `$K` the key type of scores that are `f32` or not, and `$P` the payload
/// type of rows that are weighted or not.
#[macro_export]
macro_rules! with_types {
    ($is_f32:expr, |$K:ident| $body:expr) => {
        $crate::either!($K = if $is_f32 => u32, u64; $body)
    };
    ($is_f32:expr, $is_weighted:expr, |$K:ident, $P:ident| $body:expr) => {
        $crate::with_types!($is_f32, |$K| $crate::either!($P = if $is_weighted => f64, (); $body))
    };
}

/// Evaluates `$body` with `$table` the [`Table`] inside an [`AnyTable`].
#[macro_export]
macro_rules! with_table {
    ($any:expr, |$table:ident| $body:expr) => {
        match $any {
            $crate::AnyTable::F32($table) => $body,
            $crate::AnyTable::F64($table) => $body,
            $crate::AnyTable::WeightedF32($table) => $body,
            $crate::AnyTable::WeightedF64($table) => $body,
        }
    };
}

macro_rules! kinds {
    ($($name:ident($key:ty, $count:ty)),*) => {
        /// A table of `f32` or `f64` scores, with integer counts or with weights.
        #[allow(missing_docs)]
        pub enum AnyTable {
            $($name(Table<$key, $count>)),*
        }

        $(impl From<Table<$key, $count>> for AnyTable {
            fn from(table: Table<$key, $count>) -> Self {
                Self::$name(table)
            }
        })*
    };
}
kinds!(
    F32(u32, i64),
    F64(u64, i64),
    WeightedF32(u32, f64),
    WeightedF64(u64, f64)
);

impl AnyTable {
    /// Whether the thresholds are `f32`.
    pub fn is_f32(&self) -> bool {
        matches!(self, Self::F32(_) | Self::WeightedF32(_))
    }

    /// Whether the counts are weights.
    pub fn is_weighted(&self) -> bool {
        matches!(self, Self::WeightedF32(_) | Self::WeightedF64(_))
    }

    /// The rows of all parts.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        with_table!(self, |table| table.thresholds.len())
    }

    /// The number of parts.
    pub fn part_count(&self) -> usize {
        with_table!(self, |table| table.part_count())
    }

    /// The table, if it is of this kind.
    pub(crate) fn downcast_ref<K: Key, C: Count>(&self) -> Option<&Table<K, C>> {
        with_table!(self, |table| (table as &dyn Any).downcast_ref())
    }

    pub(crate) fn downcast_mut<K: Key, C: Count>(&mut self) -> Option<&mut Table<K, C>> {
        with_table!(self, |table| (table as &mut dyn Any).downcast_mut())
    }

    /// Merges tables part by part. One with fewer parts has no rows in the last ones.
    pub fn merge(tables: &[&Self], tuning: &Tuning) -> Result<Self> {
        let part_count = tables.iter().map(|table| table.part_count()).max();
        let get_sources = |part| {
            let indices = (0..tables.len()).filter(move |&index| part < tables[index].part_count());
            indices.map(move |index| (index, part))
        };
        Self::merge_parts(tables, part_count.unwrap_or(0), get_sources, tuning)
    }

    /// A table of `part_count` parts. `get_sources` yields the table index and the part index of
    /// each input of one part. Narrower scores are widened, and beside weights a row weighs 1.
    pub fn merge_parts<I: Iterator<Item = (usize, usize)>>(
        tables: &[&Self],
        part_count: usize,
        get_sources: impl Fn(usize) -> I,
        tuning: &Tuning,
    ) -> Result<Self> {
        let is_f32 = tables.iter().all(|table| table.is_f32());
        let is_weighted = tables.iter().any(|table| table.is_weighted());
        with_types!(is_f32, is_weighted, |K, P| {
            let widened = tables
                .iter()
                .map(|table| table.widen::<K, <P as Payload>::Count>(tuning));
            let widened = widened.collect::<Result<Vec<_>>>()?;
            let get_view = |(index, part): (usize, usize)| {
                let table = widened[index].as_ref().or(tables[index].downcast_ref());
                table.map(|table| table.get_part(part))
            };
            let get_views = |part| get_sources(part).filter_map(get_view);
            merge_by_part(part_count, get_views, tuning).map(Self::from)
        })
    }

    /// A copy of this kind, or `None` if the table is of this kind already.
    fn widen<K: Key, C: Count>(&self, tuning: &Tuning) -> Result<Option<Table<K, C>>> {
        if self.downcast_ref::<K, C>().is_some() {
            return Ok(None);
        }
        with_table!(self, |table| {
            let rows: Vec<_> = table.later_parts.iter().map(|start| start.row).collect();
            table
                .as_view()
                .to_table(tuning)?
                .split_parts(&rows)
                .map(Some)
        })
    }
}
