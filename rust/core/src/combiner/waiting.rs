//! The forecasts that have been issued and not yet learned, stored by column.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::abridged;
use crate::cell::Cell;
use crate::simd::*;
use crate::snapshot::packed;

/// The rows in a block whose memory does not matter.
const SMALL: usize = 1024;
/// A block keeps so many rows whole, which is quicker.
const WHOLE: usize = 256;

/// What identifies a waiting row, and its outcome once that has come.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    pub time: i64,
    /// On a clock that counts times, the row's place among those of its series and time.
    pub issued: i64,
    /// Counts the rows that were issued before it.
    pub serial: u64,
    pub outcome: f64,
    pub task: u32,
    pub series: u32,
    pub horizon: u32,
    /// Not 0 once the row has left its block.
    pub gone: u8,
    pub context: u8,
    /// Not 0 if its numbers are stored as their differences from those of its block's first row.
    pub abridged: u8,
    pub padding: u8,
}

impl Entry {
    /// Its step in the run whose first row has this serial, its series and its time.
    pub fn place(&self, first: u64) -> [i64; 3] {
        [self.serial.wrapping_sub(first) as i64, self.series.into(), self.time]
    }

    #[inline(always)]
    pub fn cell(&self) -> Cell {
        Cell {
            task: self.task as usize,
            series: self.series as usize,
            horizon: self.horizon as usize,
            context: self.context.into(),
            minute: None,
        }
    }
}

/// Rows that wait for the same moment.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Block {
    #[serde(with = "packed")]
    pub entries: Vec<Entry>,
    /// Where each row's numbers end.
    #[serde(with = "packed")]
    ends: Vec<u64>,
    #[serde(with = "packed")]
    values: Vec<f64>,
    /// The rows of each series that have not gone, and how many those are. Made when first needed.
    #[serde(skip)]
    index: Option<(HashMap<u32, Positions>, usize)>,
}

type Positions = SmallVec<[u32; 4]>;

impl Block {
    #[inline(always)]
    pub fn push(&mut self, entry: Entry, numbers: &[f64]) {
        if let Some((index, live)) = &mut self.index {
            index.entry(entry.series).or_default().push(self.entries.len() as u32);
            *live += 1;
        }
        let abridge = self.entries.len() >= WHOLE && self.ends[0] == numbers.len() as u64;
        if abridge {
            dispatch!(simd => self.append_abridged(simd, numbers));
        } else {
            self.values.extend_from_slice(numbers);
        }
        self.entries.push(entry);
        self.entries.last_mut().into_iter().for_each(|entry| entry.abridged = abridge.into());
        self.ends.push(self.values.len() as u64);
    }

    #[simd]
    fn append_abridged<S: Simd>(&mut self, simd: S, numbers: &[f64]) {
        let before = self.values.len();
        abridged::append(simd, numbers, &mut self.values);
        // Many blocks fill side by side, more than the processor can follow.
        prefetch_next(simd, &self.values, self.values.len() - before);
        prefetch_next(simd, &self.entries, 2);
        prefetch_next(simd, &self.ends, 1);
    }

    #[inline(always)]
    fn start(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |before| self.ends[before] as usize)
    }

    #[inline(always)]
    fn stored(&self, row: usize) -> &[f64] {
        &self.values[self.start(row)..self.ends[row] as usize]
    }

    /// A row's numbers, as they were pushed; none if it is damaged. `space` is working space.
    #[inline(always)]
    pub fn numbers<'a>(&'a self, row: usize, space: &'a mut Vector) -> &'a [f64] {
        if self.entries[row].abridged == 0 {
            return self.stored(row);
        }
        let (stored, len) = ((&self.values[..], self.start(row)), self.ends[0] as usize);
        dispatch!(simd => abridged::restored(simd, stored, len, space)).unwrap_or_default()
    }

    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S, row: usize) {
        prefetch(simd, &self.entries[row..=row]);
        prefetch(simd, self.stored(row));
    }

    pub fn live(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.entries.iter().enumerate().filter(|(_, entry)| entry.gone == 0)
    }

    fn index(&mut self) -> &mut (HashMap<u32, Positions>, usize) {
        let index = self.index.take().unwrap_or_else(|| {
            let mut index: HashMap<u32, Positions> = HashMap::default();
            self.live()
                .for_each(|(row, entry)| index.entry(entry.series).or_default().push(row as u32));
            (index, self.live().count())
        });
        self.index.insert(index)
    }

    /// The rows of a series; with `issued`, only that one.
    pub fn find(&mut self, series: u32, issued: Option<i64>) -> Positions {
        let mut rows = self.index().0.get(&series).cloned().unwrap_or_default();
        rows.retain(|row| issued.is_none_or(|issued| self.entries[*row as usize].issued == issued));
        rows
    }

    /// Marks a row as gone. Positions stay valid until [`Waiting::tidy`].
    pub fn remove(&mut self, row: u32) {
        let series = self.entries[row as usize].series;
        let (index, live) = self.index();
        index.entry(series).or_default().retain(|other| *other != row);
        *live -= 1;
        self.entries[row as usize].gone = 1;
    }

    fn retain(&mut self, keep: impl Fn(&Entry) -> bool) {
        let (mut kept, mut space) = (Self::default(), Vector::default());
        for (row, entry) in self.live().filter(|(_, entry)| keep(entry)) {
            kept.push(*entry, self.numbers(row, &mut space));
        }
        *self = kept;
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.entries.clear();
        self.ends.clear();
        self.values.clear();
    }

    pub fn is_valid(&self) -> bool {
        self.entries.len() == self.ends.len()
            && self.ends.is_sorted()
            && self.ends.last().is_none_or(|&end| end == self.values.len() as u64)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Waiting {
    /// Rows without an outcome, by the time that they forecast.
    pub open: BTreeMap<i64, Block>,
    /// Rows with one, by when it becomes known.
    pub due: BTreeMap<i64, Block>,
    /// Emptied blocks. Their memory is quicker to fill than new memory.
    #[serde(skip)]
    spare: Vec<Block>,
}

impl Waiting {
    #[inline(always)]
    pub fn due_at(&mut self, known: i64) -> &mut Block {
        self.due.entry(known).or_insert_with(|| self.spare.pop().unwrap_or_default())
    }

    /// Keeps learned blocks' memory for the next rows. While other rows wait, a block fills over
    /// many issues, and a large one would hold all its memory meanwhile.
    #[inline(always)]
    pub fn recycle(&mut self, blocks: &mut Vec<Block>) {
        self.spare.clear();
        while let Some(mut block) = blocks.pop() {
            if block.entries.capacity() <= SMALL || self.due.is_empty() {
                block.clear();
                self.spare.push(block);
            }
        }
    }

    /// Frees large spare blocks, at the end of a run.
    pub fn rest(&mut self) {
        self.spare.retain(|block| block.entries.capacity() <= SMALL);
    }

    /// Frees the rows that have left the open block of `time`, once they are half of it.
    pub fn tidy(&mut self, time: i64) {
        let Some(block) = self.open.get_mut(&time) else { return };
        let live = block.index().1;
        match live {
            0 => drop(self.open.remove(&time)),
            live if 2 * live <= block.entries.len() => block.retain(|_| true),
            _ => {}
        }
    }

    /// Takes back the rows of an issue that was not finished.
    pub fn withdraw_from(&mut self, serial: u64) {
        for blocks in [&mut self.open, &mut self.due] {
            blocks.values_mut().for_each(|block| block.retain(|entry| entry.serial < serial));
            blocks.retain(|_, block| !block.entries.is_empty());
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.open.values().chain(self.due.values())
    }
}
