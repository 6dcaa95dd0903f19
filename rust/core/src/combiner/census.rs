//! The order of a minibatch's rows, and how many of them are alike.

use crate::Result;
use crate::cell::{Cell, HorizonBatch, Minibatch, grown};
use crate::keys::{self, Key};

/// So many rows are sorted sooner by comparing them than by numbering their keys.
const FEW_ROWS: usize = 1024;

/// A row's issue, its series' rank, and its time.
pub(super) type DatedKey = (i64, u32, i64);

#[inline(always)]
pub(super) fn rank(ranks: &[u32], series: u32) -> u32 {
    ranks.get(series as usize).copied().unwrap_or(series)
}

/// Puts the rows of a minibatch with issue times in the order in which they are learned.
#[inline(always)]
pub(super) fn sort_dated<T: Copy>(rows: &mut Vec<T>, key: impl Fn(&T) -> DatedKey) -> Result<()> {
    if rows.len() <= FEW_ROWS {
        rows.sort_by_key(key);
    } else if !rows.is_sorted_by_key(&key) {
        let (issued, ranks, times): (Vec<_>, Vec<_>, Vec<_>) = rows.iter().map(key).collect();
        let (keys, mut places) =
            ([Key::Wide(&issued), Key::Narrow(&ranks), Key::Wide(&times)], vec![0; rows.len()]);
        keys::order(&keys, &mut vec![0; rows.len()], &mut places)?;
        *rows = places.into_iter().map(|place| rows[place]).collect();
    }
    Ok(())
}

#[derive(Default)]
pub(super) struct Census {
    rows: usize,
    learned: usize,
    by_horizon: Vec<usize>,
    /// For each context and horizon, its rows and how many of them have been learned.
    batches: Vec<Vec<(usize, usize)>>,
    /// For each series, its rows in the last minibatch that had any, and that minibatch's number.
    by_series: Vec<(usize, u64)>,
    minibatches: u64,
}

impl Census {
    #[inline(always)]
    pub fn take(&mut self, cells: impl Iterator<Item = Cell>) {
        (self.rows, self.learned, self.minibatches) = (0, 0, self.minibatches + 1);
        self.by_horizon.clear();
        self.batches.iter_mut().for_each(Vec::clear);
        cells.for_each(|cell| {
            self.rows += 1;
            *grown(&mut self.by_horizon, cell.horizon, || 0) += 1;
            grown(grown(&mut self.batches, cell.context, Vec::new), cell.horizon, || (0, 0)).0 += 1;
            let (rows, minibatch) = grown(&mut self.by_series, cell.series, || (0, 0));
            *rows = if *minibatch == self.minibatches { *rows + 1 } else { 1 };
            *minibatch = self.minibatches;
        });
    }

    /// The place of the next row that is learned, which is one of those that were counted.
    #[inline(always)]
    pub fn next(&mut self, cell: Cell) -> Minibatch {
        let (in_batch, done) = &mut self.batches[cell.context][cell.horizon];
        (*done, self.learned) = (*done + 1, self.learned + 1);
        Minibatch {
            rows: self.rows,
            alike: [self.by_horizon[cell.horizon], self.by_series[cell.series].0],
            last: self.learned == self.rows,
            batch: HorizonBatch { rows: *in_batch, last: done == in_batch },
        }
    }
}
