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
    let mut rows: Vec<_> = outputs.chunks_mut(outputs.len() / rows).enumerate().collect();
    for_each_chunk(&mut rows, 1, cost, watch, |scratch, row| answer(scratch, row[0].0, row[0].1))
}

/// Gives `answer` the jobs `size` at a time. `cost` is that of one job.
pub(super) fn for_each_chunk<Job: Send, Scratch: Default>(
    jobs: &mut [Job],
    size: usize,
    cost: usize,
    watch: &mut Watch,
    answer: impl Fn(&mut Scratch, &mut [Job]) + Sync,
) -> Result<()> {
    if jobs.len() <= size || jobs.len().saturating_mul(cost) < WORTH_THREADS {
        let mut scratch = Scratch::default();
        jobs.chunks_mut(size).for_each(|chunk| answer(&mut scratch, chunk));
        return Ok(());
    }
    threads::watched(watch, |progress| {
        jobs.par_chunks_mut(size).try_for_each_init(Scratch::default, |scratch, chunk| {
            answer(scratch, chunk);
            progress.advance(chunk.len())
        })
    })
}
