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
    /// Made when first needed.
    #[serde(skip)]
    index: Option<Index>,
}

/// A block's rows by series.
#[derive(Clone, Default)]
struct Index {
    /// Each series' last row, and for each row the one of its series before it, or else itself.
    last: HashMap<u32, u32>,
    before: Vec<u32>,
    /// How many have not gone.
    live: usize,
}

impl Index {
    #[inline(always)]
    fn push(&mut self, entry: &Entry) {
        let row = self.before.len() as u32;
        self.before.push(self.last.insert(entry.series, row).unwrap_or(row));
        self.live += usize::from(entry.gone == 0);
    }
}

type Positions = SmallVec<[u32; 4]>;

impl Block {
    #[inline(always)]
    pub fn push(&mut self, entry: Entry, numbers: &[f64]) {
        self.index.iter_mut().for_each(|index| index.push(&entry));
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

    fn index(&mut self) -> &mut Index {
        self.index.get_or_insert_with(|| {
            let mut index = Index::default();
            index.last.reserve(self.entries.len().min(1 << 16));
            self.entries.iter().for_each(|entry| index.push(entry));
            index
        })
    }

    /// The rows of a series that have not gone, in order; with `issued`, only that one.
    pub fn find(&mut self, series: u32, issued: Option<i64>) -> Positions {
        self.index();
        let (Some(index), mut rows) = (&self.index, Positions::new()) else {
            return Positions::new();
        };
        let mut next = index.last.get(&series).copied();
        while let Some(row) = next {
            let entry = &self.entries[row as usize];
            if entry.gone == 0 && issued.is_none_or(|issued| entry.issued == issued) {
                rows.push(row);
            }
            next = Some(index.before[row as usize]).filter(|&before| before != row);
        }
        rows.reverse();
        rows
    }

    /// Marks a row as gone. Positions stay valid until [`Waiting::tidy`].
    pub fn remove(&mut self, row: u32) {
        self.index().live -= 1;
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
        self.index = None;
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

    pub fn open_at(&mut self, time: i64) -> &mut Block {
        self.open.entry(time).or_insert_with(|| self.spare.pop().unwrap_or_default())
    }

    /// Makes rows of the open block of `time` due. Their entries have their outcomes already,
    /// and each comes with when that is known.
    pub fn make_due(&mut self, time: i64, rows: &[(u32, i64)]) {
        let (Some(block), Some(&(_, first))) = (self.open.get_mut(&time), rows.first()) else {
            return;
        };
        let is_whole =
            rows.len() == block.entries.len() && rows.iter().all(|&(_, known)| known == first);
        if is_whole && block.entries.len() > SMALL && !self.due.contains_key(&first) {
            block.index = None;
            return self.due.extend(self.open.remove(&time).map(|block| (first, block)));
        }
        let mut space = Vector::default();
        for &(row, known) in rows {
            let due = self.due.entry(known).or_default();
            due.push(block.entries[row as usize], block.numbers(row as usize, &mut space));
            block.entries[row as usize].outcome = f64::NAN;
            block.remove(row);
        }
        self.tidy(time);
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
        let live = block.index().live;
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
