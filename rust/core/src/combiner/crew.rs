//! How the rows of an issue or a turn are shared among threads.

use std::ops::Range;

use super::row::Shape;

/// The numbers in one block of rows: a few microseconds' work, which outweighs a handover.
const BLOCK: usize = 384;
/// A row costs as much as if it had this many more numbers.
const OVERHEAD: usize = 12;
/// A thread is worth calling for this many blocks.
const BLOCKS_EACH: usize = 2;

#[derive(Clone, Copy)]
pub(super) struct Crew {
    threads: usize,
    block: usize,
}

impl Crew {
    /// More than one thread may be asked for only within [`crate::threads::watched`].
    pub fn new(threads: usize, shape: Shape) -> Self {
        Self { threads, block: BLOCK.div_ceil(shape.experts * shape.width + OVERHEAD) }
    }

    #[inline(always)]
    pub fn threads_for(self, rows: usize) -> usize {
        if rows < 2 * BLOCKS_EACH * self.block {
            return 1;
        }
        self.threads.min(rows / (BLOCKS_EACH * self.block))
    }

    /// The most rows to take on between two looks at Ctrl-C.
    #[inline(always)]
    pub fn stint(self) -> usize {
        self.block * if self.threads > 1 { 128 * self.threads } else { 1 }
    }

    #[inline(always)]
    pub fn blocks(self, rows: usize) -> usize {
        if rows <= self.block { 1 } else { rows.div_ceil(self.block) }
    }

    #[inline(always)]
    pub fn block(self, rows: &Range<usize>, index: usize) -> Range<usize> {
        let start = rows.start + index * self.block;
        start..rows.end.min(start + self.block)
    }
}
