//! From columns to a table of rows.

use rayon::prelude::*;

use crate::error::ensure;
use crate::{Result, Watch, threads};

/// So many rows stay in the cache until every column has been written to them.
const TILE: usize = 64;
/// The numbers that one thread writes at a time: a huge page, which it is the first to touch.
const PART: usize = 1 << 18;

/// Writes columns of one length into a C-ordered table that has just those.
pub fn fill_rows(table: &mut [f64], columns: &[&[f64]]) -> Result<()> {
    let width = columns.len().max(1);
    ensure!(
        columns.iter().all(|column| column.len() * width == table.len()),
        "the columns do not fit the table"
    );
    let rows_at_once = PART.div_ceil(width);
    let fill = |(part, table): (usize, &mut [f64])| {
        for (tile, rows) in table.chunks_mut(TILE * width).enumerate() {
            for (place, column) in columns.iter().enumerate() {
                let pairs =
                    rows.chunks_exact_mut(width).zip(&column[part * rows_at_once + tile * TILE..]);
                pairs.for_each(|(row, &value)| row[place] = value);
            }
        }
    };
    if table.len() <= rows_at_once * width {
        fill((0, table));
        return Ok(());
    }
    threads::watched(&mut Watch::none(), |_| {
        table.par_chunks_mut(rows_at_once * width).enumerate().for_each(fill);
        Ok(())
    })
}
