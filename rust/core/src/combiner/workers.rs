//! How the rows of an issue or a minibatch are shared among threads.

use std::ops::Range;

use super::row::Shape;
use crate::threads::Loop;

/// The least and the most numbers in a block of rows. The least is a few microseconds' work, which
/// outweighs a handover; the most stays in cache.
const BLOCK: (usize, usize) = (384, 3072);
/// A row costs as much as if it had this many more numbers.
const OVERHEAD: usize = 12;
/// The blocks that it takes to call a thread, and those that keep it from idling for long while
/// the first is prepared and the last is finished.
const BLOCKS_EACH: (usize, usize) = (2, 3);

/// For each value in a forecast. Part of every row is learned in order, so more would only wait.
const MOST_LEARNING: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Workers {
    threads: usize,
    /// In rows.
    least: usize,
    most: usize,
}

/// Rows in blocks of about one size.
pub(super) struct Shares {
    pub threads: usize,
    pub blocks: usize,
    rows: Range<usize>,
    size: usize,
}

impl Workers {
    /// More than one thread may be asked for only within [`crate::threads::watched`].
    pub fn new(threads: usize, shape: Shape) -> Self {
        let row = shape.experts * shape.width + OVERHEAD;
        Self { threads, least: BLOCK.0.div_ceil(row), most: BLOCK.1.div_ceil(row) }
    }

    pub fn threads(self) -> usize {
        self.threads
    }

    /// Those that are of use where rows are learned.
    #[inline(always)]
    pub fn learning(self, shape: Shape) -> Self {
        Self { threads: self.threads.min(MOST_LEARNING * shape.width), ..self }
    }

    /// The rows to take on between two looks at Ctrl-C.
    #[inline(always)]
    pub fn stints(self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let most = if self.threads > 1 { 64 * self.threads * self.most } else { self.least };
        rows.clone().step_by(most).map(move |start| start..rows.end.min(start + most))
    }

    #[inline(always)]
    pub fn share(self, rows: Range<usize>) -> Shares {
        let count = rows.len();
        if count <= self.least {
            return Shares { threads: 1, blocks: 1, rows, size: count };
        }
        let useful = self.threads.min(count / (BLOCKS_EACH.0 * self.least));
        let threads = if useful > 1 { useful.min(Loop::share_of(self.threads)) } else { 1 };
        let size = match threads {
            1 => self.least,
            _ => count.div_ceil(BLOCKS_EACH.1 * threads).clamp(self.least, self.most),
        };
        Shares { threads, blocks: count.div_ceil(size), rows, size }
    }
}

impl Shares {
    #[inline(always)]
    pub fn block(&self, index: usize) -> Range<usize> {
        let start = self.rows.start + index * self.size;
        start..self.rows.end.min(start + self.size)
    }
}
