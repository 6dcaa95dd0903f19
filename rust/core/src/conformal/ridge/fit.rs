//! A kernel ridge fit at one scale, which examples join and leave in quadratic time.
//!
//! It keeps the lower triangle `W` for which `W'W = (K + I)^-1`. A new example adds a row, and one
//! that leaves is rotated out, so `W` does not drift as an updated inverse does.

use super::block::Block;
use super::held_out::{Fitted, Newcomer, Scoring};
use super::scale::Grade;
use crate::conformal::panels::Column;
use crate::simd::*;

const SCORING: Scoring = Scoring { damping: 0.4, prior: 10.0 };
/// The rows of `W` that are stored and used together.
const BAND: usize = 4;

pub(super) struct Fit {
    pub grade: Grade,
    pub fitted: Fitted,
    classes: usize,
    labels: Vec<usize>,
    /// `W[i][j]` is `bands[i / BAND][j][i % BAND]`. What lies outside the triangle is 0.
    bands: Vec<Vec<[f64; BAND]>>,
}

/// A block of objects, and what a fit makes of them.
#[derive(Default)]
pub(super) struct Solved {
    pub block: Block,
    /// `(K + I)^-1` times the block's kernel.
    overlaps: Vec<Column>,
    pub new: Newcomer,
}

impl Fit {
    pub fn new(grade: Grade, classes: usize) -> Self {
        Self {
            grade,
            fitted: Fitted::new(classes, SCORING),
            classes,
            labels: vec![],
            bands: vec![],
        }
    }

    pub fn examples(&self) -> usize {
        self.labels.len()
    }

    /// The block must have been measured against at least this fit's examples.
    #[simd]
    pub fn solve<S: Simd>(&self, simd: S, solved: &mut Solved) {
        let Solved { block, overlaps, .. } = solved;
        block.rescale(simd, self.grade);
        overlaps.clear();
        overlaps.resize(block.kernel.len(), Column::default());
        for band in &self.bands {
            let mut sums = [splat(simd, 0.0); BAND];
            for (entries, kernel) in band.iter().zip(&block.kernel) {
                for row in 0..BAND {
                    sums[row] = kernel.load(simd).mul_add(entries[row], sums[row]);
                }
            }
            for (entries, overlap) in band.iter().zip(overlaps.iter_mut()) {
                let mut total = overlap.load(simd);
                for row in 0..BAND {
                    total = sums[row].mul_add(entries[row], total);
                }
                overlap.store(total);
            }
        }
    }

    /// Makes the object in `lane` the newcomer.
    pub fn meet(&self, solved: &mut Solved, lane: usize) {
        let Solved { block, overlaps, new } = solved;
        new.overlaps.clear();
        new.overlaps.resize(self.examples().div_ceil(WIDTH), Column::default());
        new.predicted.clear();
        new.predicted.resize(self.classes, 0.0);
        let mut explained = 0.0;
        for (row, &label) in self.labels.iter().enumerate() {
            let overlap = overlaps[row].0[lane];
            new.overlaps[row / WIDTH].0[row % WIDTH] = overlap;
            new.predicted[label] += overlap;
            explained += overlap * block.kernel[row].0[lane];
        }
        new.novelty = block.own.0[lane] - explained;
    }

    /// Takes in the newcomer, and keeps the rest of its block solved. The block must have been
    /// measured against the newcomer too.
    #[simd]
    pub fn absorb<S: Simd>(&mut self, simd: S, solved: &mut Solved, label: u32, category: u32) {
        let (Solved { block, overlaps, new }, row) = (solved, self.examples());
        self.fitted.absorb(simd, new, label as usize, category);
        self.labels.push(label as usize);
        if row.is_multiple_of(BAND) {
            self.bands.push(vec![[0.0; BAND]; row + BAND]);
        }
        let (band, place) = (&mut self.bands[row / BAND][..=row], row % BAND);
        let diagonal = (1.0 + new.novelty).sqrt().recip();
        for column in 0..row {
            band[column][place] = -diagonal * new.overlaps[column / WIDTH].0[column % WIDTH];
        }
        band[row][place] = diagonal;
        let mut sum = splat(simd, 0.0);
        for (entries, kernel) in band.iter().zip(&block.kernel) {
            sum = kernel.load(simd).mul_add(entries[place], sum);
        }
        for (entries, overlap) in band.iter().zip(overlaps) {
            overlap.store(sum.mul_add(entries[place], overlap.load(simd)));
        }
    }

    /// Rotates the example's column into its own row, which is then dropped.
    pub fn remove(&mut self, index: usize) {
        let count = self.examples();
        let mut leaving = vec![0.0; count];
        self.take_row(index, &mut leaving[..=index]);
        let mut row = vec![0.0; count];
        for later in index + 1..count {
            self.take_row(later, &mut row[..=later]);
            let length = leaving[index].hypot(row[index]);
            let (cos, sin) = (leaving[index] / length, row[index] / length);
            for (gone, kept) in leaving.iter_mut().zip(&mut row[..=later]) {
                (*gone, *kept) = (cos * *gone + sin * *kept, cos * *kept - sin * *gone);
            }
            row.copy_within(index + 1..=later, index);
            for (entries, &value) in self.bands[(later - 1) / BAND].iter_mut().zip(&row[..later]) {
                entries[(later - 1) % BAND] = value;
            }
        }
        self.bands.truncate((count - 1).div_ceil(BAND));
        self.labels.remove(index);
        self.fitted.remove(index, &leaving);
    }

    /// Moves a row of `W` into `values`, and leaves zeros.
    fn take_row(&mut self, row: usize, values: &mut [f64]) {
        for (value, entries) in values.iter_mut().zip(&mut self.bands[row / BAND]) {
            *value = std::mem::take(&mut entries[row % BAND]);
        }
    }
}
