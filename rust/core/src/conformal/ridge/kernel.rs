//! The ridge score under a kernel of the objects themselves.
//!
//! The kernel's scale is that of the examples together with the tested object, so that object is
//! treated exactly as they are. It is nearly always the scale of a fit that is at hand.

use super::block::{Block, Point};
use super::fit::{Fit, Solved};
use super::scale::{Grade, Tally};
use crate::conformal::bag::Rank;
use crate::conformal::batch::for_each_chunk;
use crate::conformal::classifier::Examples;
use crate::error::ensure;
use crate::neighbors::{Kernel, Metric, retain};
use crate::simd::*;
use crate::{Matrix, Result, Watch};

/// A bag on the border between two scales needs the fits of both.
const KEPT_FITS: usize = 2;
/// From so many examples on, a block takes long enough to listen for a stop after each.
const SLOW: usize = 2048;

/// A row is an object's `width` values, and then any coordinates of about unit length, whose
/// products are added to the kernel.
pub struct KernelRidge {
    metric: Metric,
    distance: Kernel,
    width: usize,
    coordinates: usize,
    classes: usize,
    points: Vec<Point>,
    /// Each example's label and category.
    labels: Vec<(u32, u32)>,
    tally: Tally,
    /// Each has the first so many examples. The last was used last.
    fits: Vec<Fit>,
}

/// A tested object, with its bag's scale once that is known.
struct Test<'a> {
    row: usize,
    grade: Grade,
    ranks: &'a mut [Rank],
}

impl KernelRidge {
    pub fn new(metric: Metric, width: usize, coordinates: usize, classes: usize) -> Result<Self> {
        ensure!(width > 0 && classes > 0, "a column and a class are needed");
        ensure!(!matches!(metric, Metric::Precomputed), "the kernel needs the objects");
        metric.check(Matrix::new(&[], 0, width)?)?;
        let (distance, tally) = (Kernel::new(&metric, width), Tally::default());
        let (points, labels, fits) = Default::default();
        Ok(Self { metric, distance, width, coordinates, classes, points, labels, tally, fits })
    }

    pub fn examples(&self) -> usize {
        self.points.len()
    }

    /// Each object's rank under each label.
    pub fn rank(&mut self, tests: Examples, ranks: &mut [Rank], watch: &mut Watch) -> Result<()> {
        self.check(tests, None, ranks)?;
        let (grade, count) = (self.tally.typical(), self.examples());
        let rows = ranks.chunks_mut(self.classes).enumerate();
        let mut waiting: Vec<_> = rows.map(|(row, ranks)| Test { row, grade, ranks }).collect();
        let cost = count * (count + self.width + self.coordinates + 10 * self.classes);
        while let Some(&Test { grade, .. }) = waiting.first() {
            let fit = self.fit_for(grade, count, 0, watch)?;
            for_each_chunk(&mut waiting, WIDTH, cost, watch, |solved, block| {
                self.rank_block(&self.fits[fit], tests, block, solved);
            })?;
            waiting.retain(|test| test.grade != grade);
        }
        Ok(())
    }

    /// Finds each test's scale, and ranks those for which it is the fit's.
    fn rank_block(&self, fit: &Fit, tests: Examples, block: &mut [Test], solved: &mut Solved) {
        let points: Vec<_> = block.iter().map(|t| self.point(tests.objects.row(t.row))).collect();
        solved.block.measure(&self.distance, &points, &self.points);
        dispatch!(simd => fit.solve(simd, solved));
        for (lane, test) in block.iter_mut().enumerate() {
            let mut tally = self.tally.clone();
            tally.add(solved.block.grades(lane));
            test.grade = tally.typical();
            if test.grade == fit.grade {
                fit.meet(solved, lane);
                let categories = tests.categories(test.row);
                dispatch!(simd => fit.fitted.rank(simd, &mut solved.new, categories, test.ranks));
            }
        }
    }

    /// Learns the examples in order. Unless `ranks` is empty, each is ranked first.
    pub fn learn(
        &mut self,
        examples: Examples,
        labels: &[u32],
        ranks: &mut [Rank],
        watch: &mut Watch,
    ) -> Result<()> {
        self.check(examples, Some(labels), ranks)?;
        let (before, solved) = (self.examples(), &mut Solved::default());
        for start in (0..labels.len()).step_by(WIDTH) {
            let rows = start..labels.len().min(start + WIDTH);
            for row in rows.clone() {
                self.points.push(self.point(examples.objects.row(row)));
                self.labels.push((labels[row], examples.categories(row)[labels[row] as usize]));
            }
            solved.block.measure(&self.distance, &self.points[before + start..], &self.points);
            let mut solved_for = None;
            for (lane, row) in rows.clone().enumerate() {
                self.tally.add(solved.block.grades(lane).take(before + row));
                let Some(ranks) = ranks.get_mut(row * self.classes..(row + 1) * self.classes)
                else {
                    continue;
                };
                // A stop here would leave the block half learned.
                let fit =
                    self.fit_for(self.tally.typical(), before + row, 0, &mut Watch::none())?;
                let (fit, (label, category)) = (&mut self.fits[fit], self.labels[before + row]);
                if solved_for.replace(fit.grade) != Some(fit.grade) {
                    dispatch!(simd => fit.solve(simd, solved));
                }
                fit.meet(solved, lane);
                let categories = examples.categories(row);
                dispatch!(simd => fit.fitted.rank(simd, &mut solved.new, categories, ranks));
                dispatch!(simd => fit.absorb(simd, solved, label, category));
            }
            watch.reached(rows.end)?;
        }
        self.fit_for(self.tally.typical(), self.examples(), labels.len(), watch).map(drop)
    }

    /// Drops the examples that are not kept.
    pub fn retain(&mut self, keep: &[bool]) -> Result<()> {
        ensure!(keep.len() == self.examples(), "there must be one flag for each example");
        let leaving: Vec<_> = (0..keep.len()).rev().filter(|&index| !keep[index]).collect();
        if leaving.len() > 8 + keep.len() / 64 {
            self.fits.clear(); // fitting again is quicker
        }
        let mut block = Block::default();
        for index in leaving {
            block.measure(&self.distance, &self.points[index..=index], &self.points);
            self.tally.remove(block.grades(0));
            self.points.remove(index);
            let holders = self.fits.iter_mut().filter(|fit| index < fit.examples());
            holders.for_each(|fit| fit.remove(index));
        }
        retain(&mut self.labels, keep);
        Ok(())
    }

    /// The place of a fit at this scale to the first `count` examples. A stop reports `done`.
    fn fit_for(
        &mut self,
        grade: Grade,
        count: usize,
        done: usize,
        watch: &mut Watch,
    ) -> Result<usize> {
        let found = self.fits.iter().position(|fit| fit.grade == grade);
        let fit = found.map_or_else(|| Fit::new(grade, self.classes), |at| self.fits.remove(at));
        self.fits.drain(..self.fits.len().saturating_sub(KEPT_FITS - 1));
        self.fits.push(fit);
        let (place, solved) = (self.fits.len() - 1, &mut Solved::default());
        let fit = &mut self.fits[place];
        for start in (fit.examples()..count).step_by(WIDTH) {
            let end = count.min(start + WIDTH);
            solved.block.measure(&self.distance, &self.points[start..end], &self.points[..end]);
            dispatch!(simd => fit.solve(simd, solved));
            for (lane, &(label, category)) in self.labels[start..end].iter().enumerate() {
                fit.meet(solved, lane);
                dispatch!(simd => fit.absorb(simd, solved, label, category));
            }
            if end >= SLOW {
                watch.report(done)?;
            }
        }
        Ok(place)
    }

    fn point(&self, row: &[f64]) -> Point {
        let (object, coordinates) = row.split_at(self.width);
        Point { object: self.distance.point(object), coordinates: coordinates.to_vec() }
    }

    fn check(&self, examples: Examples, labels: Option<&[u32]>, ranks: &[Rank]) -> Result<()> {
        examples.require_shape(self.width + self.coordinates, self.classes, labels, ranks)?;
        (0..examples.objects.rows()).try_for_each(|row| {
            self.metric.check(Matrix::single_row(&examples.objects.row(row)[..self.width]))
        })
    }
}
