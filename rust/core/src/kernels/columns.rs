//! The tables of many columns of scores, each built on one thread.

use crate::count::{ClassCounts, Count};
use crate::error::{Error, Result};
use crate::input::column::split_into_blocks;
use crate::input::payload::Payload;
use crate::input::reader::Reader;
use crate::input::rows::Rows;
use crate::input::tile::Tile;
use crate::partition::signs::SignPartitioner;
use crate::runtime::parallel;
use crate::sort_key::Key;
use crate::table::Table;
use crate::table::builder::{SegmentWriter, TableBuilder};
use crate::table::worker::Worker;
use crate::tuning::Tuning;

/// Adjacent columns of a row-major matrix share cache lines, so this many are read together.
const PANEL_WIDTH: usize = 64;
/// The rows of a panel that are read at a time.
const TILE_ROWS: usize = 1024;

/// A table with a part for each of some columns of one length. Invalid rows give
/// [`Error::InputChanged`]; any kernel run on that column alone gives the cause.
pub fn sweep_columns<K: Key, P: Payload>(
    columns: &[Rows],
    tuning: &Tuning,
) -> Result<Table<K, P::Count>> {
    let len = columns.first().ok_or(Error::LengthMismatch)?.len();
    if columns.iter().any(|column| column.len() != len) {
        return Err(Error::LengthMismatch);
    }
    let capacity = columns
        .len()
        .checked_mul(len + 1)
        .ok_or(Error::OutOfMemory)?;
    let threads = tuning.count_sort_threads(capacity);
    // Panels of equal width, and as many for each thread.
    let panel_count = columns
        .len()
        .div_ceil(PANEL_WIDTH)
        .next_multiple_of(threads);
    let mut builder = TableBuilder::<K, P::Count>::with_capacity(capacity)?;
    let mut writer = builder.as_writer();
    let panels = columns.chunks(columns.len().div_ceil(panel_count));
    let tasks = panels.map(|panel| (writer.take_segment(panel.len() * (len + 1)), panel));
    let segments = parallel::map_with(
        threads,
        tasks,
        |worker: &mut Worker<K>, (mut out, panel)| {
            for partitioner in read_panel::<K, P>(panel, &mut out, tuning)? {
                out.start_part()?;
                let mut above = ClassCounts::default();
                for (range, is_negative) in partitioner.get_ranges().into_iter().zip([false, true])
                {
                    above = worker.write_bucket(tuning.cpu, &mut out, range, is_negative, above)?;
                }
            }
            Ok(out.metadata)
        },
    )?;
    builder.finish(segments, tuning)
}

/// Writes each column's packed keys and weights to `out`, partitioned by sign, after a spare row.
fn read_panel<K: Key, P: Payload>(
    panel: &[Rows],
    out: &mut SegmentWriter<K, P::Count>,
    tuning: &Tuning,
) -> Result<Vec<SignPartitioner>> {
    let (cpu, len) = (tuning.cpu, panel[0].len());
    let starts = (0..panel.len()).map(|column| column * (len + 1) + 1);
    let mut partitioners: Vec<_> = starts
        .map(|start| SignPartitioner::new(start, len))
        .collect();
    let mut no_payloads = vec![
        P::default();
        if P::Count::IS_INTEGER {
            out.keys.len()
        } else {
            0
        }
    ];
    let payloads: &mut [P] = match P::Count::IS_INTEGER {
        true => &mut no_payloads,
        false => bytemuck::cast_slice_mut(out.tp),
    };
    let (mut reader, mut tiles) = (Reader::<K, P>::new(), <[Tile; 3]>::default());
    let mut scratch = None;
    for start in (0..len).step_by(TILE_ROWS) {
        let tile_rows = Rows::load_tiles(panel, start..len.min(start + TILE_ROWS), &mut tiles)?;
        for (rows, partitioner) in tile_rows.iter().zip(&mut partitioners) {
            for range in split_into_blocks(0..rows.len()) {
                let block = reader.read(rows, cpu, range)?;
                partitioner.push_block(cpu, &block, (out.keys, payloads), &mut scratch);
            }
        }
    }
    Ok(partitioners)
}
