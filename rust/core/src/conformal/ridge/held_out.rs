//! The examples' ridge fits, and a new example's rank among their scores.
//!
//! `f[i]` is the ridge fit (penalty 1) of one-hot labels at example i, made without example i, times
//! a weight for each class. Its score is `(other - own) / (|other| + |own| + damping)`, where `own`
//! is `f[i]` at its label and `other` is the largest of the rest. A new object changes the fit by
//! rank one, whatever its label.

use crate::conformal::bag::Rank;
use crate::conformal::panels::{Column, Panels};
use crate::simd::*;

/// Scores this close are tied. Equal examples reach theirs by different sums.
const TIE: f64 = 1e-10;
/// Below any fit, and finite: with a single class, every score is then the same.
const NO_RIVAL: f64 = -1e100;

// The columns of `Fitted`. A fit for each class follows them.
const LABEL: usize = 0;
/// One more than the category, so that no category matches the padding.
const GROUP: usize = 1;
pub(super) const LEVERAGE: usize = 2;
pub(super) const FITTED: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Scoring {
    /// Keeps two fits that are both near 0 from giving an extreme score.
    pub damping: f64,
    /// A class with n examples in the fit has the weight `1 + prior / (n + 1)`, since one that has
    /// few by chance would otherwise be fitted too low.
    pub prior: f64,
}

pub(super) struct Fitted {
    /// A row for each example, under the fit to all of them.
    pub table: Panels,
    scoring: Scoring,
    counts: Vec<usize>,
    /// Each class's weight with one example less, as it is, and with one more.
    weights: Vec<[f64; 3]>,
}

/// What the fit makes of one object. `K` is the examples' kernel and `k` the object's with them.
#[derive(Default)]
pub(super) struct Newcomer {
    /// `(K + I)^-1 k`.
    pub overlaps: Vec<Column>,
    /// Its kernel with itself, less `k * overlaps`.
    pub novelty: f64,
    pub predicted: Vec<f64>,
    /// Working space: a panel's leave-one-out fits.
    held_out: Vec<Column>,
}

impl Fitted {
    pub fn new(classes: usize, scoring: Scoring) -> Self {
        let (table, weights) = (Panels::new(FITTED + classes), vec![[0.0; 3]; classes]);
        let mut fitted = Self { table, scoring, counts: vec![0; classes], weights };
        (0..classes).for_each(|class| fitted.recount(class, 0));
        fitted
    }

    fn recount(&mut self, class: usize, count: usize) {
        self.counts[class] = count;
        self.weights[class] =
            [count.max(1), count + 1, count + 2].map(|n| 1.0 + self.scoring.prior / n as f64);
    }

    fn label(&self, row: usize) -> usize {
        self.table.row(row).nth(LABEL).unwrap_or_default() as usize
    }

    #[simd]
    pub fn absorb<S: Simd>(&mut self, simd: S, new: &Newcomer, label: usize, category: u32) {
        let shrink = 1.0 / (1.0 + new.novelty);
        let error = |class: usize| f64::from(class == label) - new.predicted[class];
        for (overlap, fits) in new.overlaps.iter().zip(self.table.panels_mut()) {
            let overlap = overlap.load(simd);
            let pull = overlap * shrink;
            let leverage = fits[LEVERAGE].load(simd) - overlap * pull;
            fits[LEVERAGE].store(leverage);
            for (class, fitted) in fits[FITTED..].iter_mut().enumerate() {
                fitted.store(pull.mul_add(error(class), fitted.load(simd)));
            }
        }
        let leverage = new.novelty * shrink;
        let fitted = (0..new.predicted.len()).map(|c| new.predicted[c] + leverage * error(c));
        self.table
            .push([label as f64, f64::from(category) + 1.0, leverage].into_iter().chain(fitted));
        self.recount(label, self.counts[label] + 1);
    }

    /// Drops an example, whose going takes `part * part'` from `(K + I)^-1`.
    pub fn remove(&mut self, index: usize, part: &[f64]) {
        let mut changes = vec![0.0; self.table.width()];
        for (row, share) in part.iter().enumerate() {
            changes[FITTED + self.label(row)] += share;
        }
        self.recount(self.label(index), self.counts[self.label(index)] - 1);
        let mut kept = Panels::new(self.table.width());
        for (row, &share) in part.iter().enumerate().filter(|&(row, _)| row != index) {
            changes[LEVERAGE] = share;
            kept.push(self.table.row(row).zip(&changes).map(|(old, change)| old + share * change));
        }
        self.table = kept;
    }

    #[simd]
    pub fn rank<S: Simd>(
        &self,
        simd: S,
        new: &mut Newcomer,
        categories: &[u32],
        ranks: &mut [Rank],
    ) {
        let shrink = 1.0 / (1.0 + new.novelty);
        let (zero, none) = (splat(simd, 0.0), splat(simd, NO_RIVAL));
        self.start_ranks(&new.predicted, ranks);
        new.held_out.resize(ranks.len(), Column::default());
        for (overlap, fits) in new.overlaps.iter().zip(self.table.panels()) {
            let (labels, groups) = (fits[LABEL].load(simd), fits[GROUP].load(simd));
            let overlap = overlap.load(simd);
            let pull = overlap * shrink;
            let leverage = fits[LEVERAGE].load(simd) - overlap * pull;
            let stretch = splat(simd, 1.0) / (splat(simd, 1.0) - leverage);
            // The fits if the newcomer's label were all zeros. Its label then adds `lift` to one.
            let (lift, mut own, mut first, mut second) = (pull * stretch, zero, none, none);
            for (class, held_out) in new.held_out.iter_mut().enumerate() {
                let is_own = labels.simd_eq(splat(simd, class as f64));
                let fitted = fits[FITTED + class].load(simd) - pull * new.predicted[class];
                let fit = (fitted - is_own.select(leverage, zero)) * stretch;
                held_out.store(fit);
                let [less, weight, _] = self.weights[class];
                own = is_own.select(fit * less, own);
                let rival = is_own.select(none, fit * weight);
                (first, second) = (first.max(rival), second.max(first.min(rival)));
            }
            for (class, [counts @ .., score]) in ranks.iter_mut().enumerate() {
                let is_own = labels.simd_eq(splat(simd, class as f64));
                let fit = new.held_out[class].load(simd);
                let [_, weight, more] = self.weights[class];
                let rest = (fit * weight).simd_eq(first).select(second, first);
                let other = is_own.select(first, rest.max((fit + lift) * more));
                let own = is_own.select((fit + lift) * weight, own);
                let size = other.abs() + own.abs() + self.scoring.damping;
                let excess = other - own - size * *score;
                let peers =
                    groups.simd_eq(splat(simd, f64::from(categories[class]) + 1.0)).to_bitmask();
                let higher = peers & excess.simd_gt(size * TIE).to_bitmask();
                let tied = peers & excess.abs().simd_le(size * TIE).to_bitmask();
                for (count, lanes) in counts.iter_mut().zip([higher, tied, peers]) {
                    *count += f64::from(lanes.count_ones());
                }
            }
        }
    }

    /// The newcomer's ranks among no others.
    fn start_ranks(&self, predicted: &[f64], ranks: &mut [Rank]) {
        let fits = || predicted.iter().zip(&self.weights).map(|(fit, weights)| fit * weights[1]);
        let (mut first, mut second) = (NO_RIVAL, NO_RIVAL);
        for fit in fits() {
            (first, second) = (first.max(fit), second.max(first.min(fit)));
        }
        for (rank, own) in ranks.iter_mut().zip(fits()) {
            let other = if own == first { second } else { first };
            let size = other.abs() + own.abs() + self.scoring.damping;
            *rank = [0.0, 1.0, 1.0, (other - own) / size];
        }
    }
}
