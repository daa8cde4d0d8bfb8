//! The table of counts at every distinct score, by whichever kernel suits the rows.

use super::groups::sweep_many_groups;
use super::low_cardinality::{Plan, count_or_plan_sort};
use super::sorted_sweep::sweep_by_sorting;
use crate::count::Count;
use crate::error::Result;
use crate::input::payload::Payload;
use crate::input::rows::Rows;
use crate::sort_key::Key;
use crate::table::Table;
use crate::tuning::Tuning;

/// The table of the rows, with a part for each group. `P` is `f64` to use their weights, and `()`
/// to count them.
pub fn sweep<K: Key, P: Payload>(rows: &Rows, tuning: &Tuning) -> Result<Table<K, P::Count>> {
    if let Some(codes) = rows.groups
        && rows.group_count > tuning.max_unpartitioned_groups
    {
        let table = sweep_many_groups::<K, P>(rows, codes, tuning);
        return rows.diagnose_invalid_rows(tuning.cpu, table);
    }
    if !P::Count::IS_INTEGER {
        return sweep_by_sorting::<K, P>(rows, tuning);
    }
    match count_or_plan_sort(rows, tuning)? {
        Plan::Counted(table) => Ok(table),
        Plan::Sort(tuning) => sweep_by_sorting::<K, P>(rows, &tuning),
    }
}
