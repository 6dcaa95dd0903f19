//! Independent answers for many objects, on threads where that pays.

use rayon::prelude::*;

use crate::error::ensure;
use crate::{Result, Watch, threads};

/// Waking the pool costs about as much as this many multiplications.
const WORTH_THREADS: usize = 2_000_000;

/// Has `answer(scratch, row, its outputs)` fill an equal share of `outputs` for each row. `cost` is
/// the rough number of multiplications for one row.
pub(super) fn for_each_row<T: Send, Scratch: Default>(
    rows: usize,
    cost: usize,
    outputs: &mut [T],
    watch: &mut Watch,
    answer: impl Fn(&mut Scratch, usize, &mut [T]) + Sync,
) -> Result<()> {
    if outputs.is_empty() {
        return Ok(());
    }
    ensure!(outputs.len().is_multiple_of(rows), "the results do not fit {rows} rows");
    let width = outputs.len() / rows;
    if rows == 1 || rows.saturating_mul(cost) < WORTH_THREADS {
        let mut scratch = Scratch::default();
        for (row, output) in outputs.chunks_mut(width).enumerate() {
            answer(&mut scratch, row, output);
        }
        return Ok(());
    }
    threads::watched(watch, |progress| {
        let parts = outputs.par_chunks_mut(width).enumerate();
        parts.try_for_each_init(Scratch::default, |scratch, (row, output)| {
            answer(scratch, row, output);
            progress.advance(1)
        })
    })
}
