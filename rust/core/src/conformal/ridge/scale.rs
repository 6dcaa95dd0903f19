//! The kernel's scale: a typical gap between the objects of a bag.
//!
//! A gap's *grade* is `4 log2(gap)`, rounded. The scale's is the rounded mean of the middle half of
//! the grades of all pairs that differ. Being made of whole numbers, it is exactly the same whichever
//! object came last, and it seldom changes, so a fit can be kept.

use crate::simd::*;

pub(super) type Grade = usize;

const PER_DOUBLING: f64 = 4.0;
/// Smaller gaps count as none.
const LEAST: f64 = 1e-300;
/// The grade of a gap of 1, which leaves all others positive.
const UNIT: Grade = 4100;

/// Each lane's grade plus a fraction, or 0 where there is no gap.
#[inline(always)]
pub(super) fn grades<S: Simd>(simd: S, gaps: Lanes<S>) -> Lanes<S> {
    let logarithms = ln(gaps.max(LEAST).min(1.0 / LEAST));
    let grades = logarithms.mul_add(PER_DOUBLING * std::f64::consts::LOG2_E, UNIT as f64 + 0.5);
    gaps.simd_lt(splat(simd, LEAST)).select(splat(simd, 0.0), grades)
}

pub(super) fn scale_of(grade: Grade) -> f64 {
    ((grade as f64 - UNIT as f64) / PER_DOUBLING).exp2()
}

/// How many pairs have each grade, from `first` on.
#[derive(Clone, Default)]
pub(super) struct Tally {
    first: Grade,
    counts: Vec<usize>,
}

impl Tally {
    pub fn add(&mut self, grades: impl Iterator<Item = Grade>) {
        for grade in grades.filter(|&grade| grade > 0) {
            if grade.wrapping_sub(self.first) >= self.counts.len() {
                self.widen(grade);
            }
            self.counts[grade - self.first] += 1;
        }
    }

    #[cold]
    fn widen(&mut self, grade: Grade) {
        let old = if self.counts.is_empty() { grade } else { self.first };
        self.first = old.min(grade);
        self.counts.splice(..0, std::iter::repeat_n(0, old - self.first));
        self.counts.resize(self.counts.len().max(grade + 1 - self.first), 0);
    }

    pub fn remove(&mut self, grades: impl Iterator<Item = Grade>) {
        for grade in grades {
            // A change of instruction set can round a gap into another grade.
            if let Some(count) = self.counts.get_mut(grade.wrapping_sub(self.first)) {
                *count = count.saturating_sub(1);
            }
        }
    }

    pub fn typical(&self) -> Grade {
        let pairs: usize = self.counts.iter().sum();
        let (from, to) = (pairs / 4, pairs - pairs / 4);
        let (mut below, mut sum) = (0, 0);
        for (grade, count) in (self.first..).zip(&self.counts) {
            sum += grade * ((below + count).clamp(from, to) - below.clamp(from, to));
            below += count;
        }
        (2 * sum + to - from).checked_div(2 * (to - from)).unwrap_or(UNIT)
    }
}
