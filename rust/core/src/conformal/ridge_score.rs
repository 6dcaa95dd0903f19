//! The full conformal classifier for leave-one-out ridge scores, in closed form.
//!
//! `f[i]` is the ridge fit (penalty 1) of one-hot labels at example i, made without example i. Its
//! score is `(other - own) / (|other| + |own| + 0.3)`, where `own` is `f[i]` at its label and `other`
//! is the largest of the rest. A new object changes the fit by rank one, whatever its label.

use super::bag::Rank;
use super::batch::for_each_row;
use super::classifier::Examples;
use super::panels::{Column, Panels, products};
use crate::error::ensure;
use crate::simd::*;
use crate::{Result, Watch};

/// Keeps two fits that are both near 0 from giving an extreme score.
const DAMPING: f64 = 0.3;
/// Scores this close are tied. Equal examples reach theirs by different sums.
const TIE: f64 = 1e-10;

// The columns of `fits`. A fit for each class follows them.
const LABEL: usize = 0;
/// One more than the category, so that no category matches the padding.
const GROUP: usize = 1;
const LEVERAGE: usize = 2;
const FITTED: usize = 3;

pub struct RidgeClassifier {
    /// The rows of `(Z'Z + I)^-1`.
    inverse: Vec<Vector>,
    /// The coefficients of each class.
    weights: Vec<Vector>,
    objects: Panels,
    fits: Panels,
    /// Whether the leverages and fits are behind.
    stale: bool,
}

/// What the model makes of one object.
#[derive(Default)]
struct Newcomer {
    object: Vector,
    /// `inverse * object`.
    direction: Vector,
    /// `object * direction`.
    novelty: f64,
    predicted: Vec<f64>,
    /// Its score under each label.
    scores: Vec<f64>,
    /// Working space: a panel's leave-one-out fits.
    held_out: Vec<Column>,
}

impl RidgeClassifier {
    /// Objects have `width` coordinates, and lengths of about 1.
    pub fn new(width: usize, classes: usize) -> Result<Self> {
        ensure!(width > 0 && classes > 0, "a column and a class are needed");
        let mut inverse = vec![Vector::zeros(width); width];
        for (index, row) in inverse.iter_mut().enumerate() {
            row[index] = 1.0;
        }
        Ok(Self {
            inverse,
            weights: vec![Vector::zeros(width); classes],
            objects: Panels::new(width),
            fits: Panels::new(FITTED + classes),
            stale: false,
        })
    }

    pub fn examples(&self) -> usize {
        self.objects.rows()
    }

    /// Each object's rank under each label.
    pub fn rank(&mut self, tests: Examples, ranks: &mut [Rank], watch: &mut Watch) -> Result<()> {
        self.check(tests, ranks.len())?;
        self.refresh();
        let (width, classes) = (self.inverse.len(), self.weights.len());
        let cost = (width + self.examples()) * (width + 10 * classes);
        for_each_row(tests.objects.rows(), cost, ranks, watch, |new, row, ranks| {
            dispatch!(simd => meet(simd, self, tests.objects.row(row), new));
            dispatch!(simd => rank(simd, self, new, tests.categories(row), ranks));
        })
    }

    /// Learns the examples in order. Unless `ranks` is empty, each is ranked first.
    pub fn learn(
        &mut self,
        examples: Examples,
        labels: &[u32],
        ranks: &mut [Rank],
        watch: &mut Watch,
    ) -> Result<()> {
        let classes = self.weights.len();
        self.check(examples, if ranks.is_empty() { labels.len() * classes } else { ranks.len() })?;
        ensure!(
            labels.len() == examples.objects.rows()
                && labels.iter().all(|&y| (y as usize) < classes),
            "the labels do not fit the examples"
        );
        if !ranks.is_empty() {
            self.refresh();
        } else if labels.len() > self.inverse.len() {
            self.stale = true; // one refresh is cheaper than so many updates
        }
        let new = &mut Newcomer::default();
        for (row, &label) in labels.iter().enumerate() {
            let (label, categories) = (label as usize, examples.categories(row));
            dispatch!(simd => meet(simd, self, examples.objects.row(row), new));
            if let Some(ranks) = ranks.get_mut(row * classes..(row + 1) * classes) {
                dispatch!(simd => rank(simd, self, new, categories, ranks));
            }
            dispatch!(simd => absorb(simd, self, new, label, categories[label]));
            watch.reached(row + 1)?;
        }
        Ok(())
    }

    fn check(&self, examples: Examples, ranks: usize) -> Result<()> {
        let rows = examples.objects.rows();
        ensure!(
            examples.objects.columns() == self.inverse.len()
                && examples.labels() == self.weights.len()
                && [1, rows].contains(&examples.categories.rows())
                && ranks == rows * self.weights.len(),
            "the objects or their categories do not fit the model"
        );
        Ok(())
    }

    fn refresh(&mut self) {
        if std::mem::take(&mut self.stale) {
            dispatch!(simd => refit(simd, self));
        }
    }
}

#[simd]
fn refit<S: Simd>(simd: S, model: &mut RidgeClassifier) {
    for (panel, fits) in model.objects.panels().zip(model.fits.panels_mut()) {
        let mut leverage = splat(simd, 0.0);
        for (column, row) in panel.iter().zip(&model.inverse) {
            leverage = column.load(simd).mul_add(products(simd, panel, row), leverage);
        }
        fits[LEVERAGE].store(leverage);
        for (fitted, weights) in fits[FITTED..].iter_mut().zip(&model.weights) {
            fitted.store(products(simd, panel, weights));
        }
    }
}

#[simd]
fn meet<S: Simd>(simd: S, model: &RidgeClassifier, object: &[f64], new: &mut Newcomer) {
    new.object.fit(object.len());
    new.object.copy_from_slice(object);
    new.direction.fit(object.len());
    new.direction.combine(simd, &model.inverse, object);
    new.novelty = dot(simd, &new.object, &new.direction);
    new.predicted.clear();
    for weights in &model.weights {
        new.predicted.push(dot(simd, weights, &new.object));
    }
}

#[simd]
fn absorb<S: Simd>(
    simd: S,
    model: &mut RidgeClassifier,
    new: &Newcomer,
    label: usize,
    category: u32,
) {
    let shrink = 1.0 / (1.0 + new.novelty);
    let error = |class: usize| f64::from(class == label) - new.predicted[class];
    if !model.stale {
        for (panel, fits) in model.objects.panels().zip(model.fits.panels_mut()) {
            let overlap = products(simd, panel, &new.direction);
            let pull = overlap * shrink;
            let leverage = fits[LEVERAGE].load(simd) - overlap * pull;
            fits[LEVERAGE].store(leverage);
            for (class, fitted) in fits[FITTED..].iter_mut().enumerate() {
                fitted.store(pull.mul_add(error(class), fitted.load(simd)));
            }
        }
    }
    for (index, row) in model.inverse.iter_mut().enumerate() {
        add_multiple(simd, row, &new.direction, -shrink * new.direction[index]);
    }
    for (class, weights) in model.weights.iter_mut().enumerate() {
        add_multiple(simd, weights, &new.direction, shrink * error(class));
    }
    let leverage = new.novelty * shrink;
    let fitted = (0..new.predicted.len()).map(|c| new.predicted[c] + leverage * error(c));
    model.fits.push([label as f64, f64::from(category) + 1.0, leverage].into_iter().chain(fitted));
    model.objects.push(new.object.iter().copied());
}

#[inline(always)]
fn add_multiple<S: Simd>(simd: S, sum: &mut Vector, part: &Vector, times: f64) {
    for chunk in sum.chunks() {
        sum.set(chunk, part.get(simd, chunk).mul_add(times, sum.get(simd, chunk)));
    }
}

impl Newcomer {
    /// `no_rival` stands for the largest of no fits.
    fn score(&mut self, no_rival: f64) {
        let (mut first, mut second) = (no_rival, no_rival);
        for &fit in &self.predicted {
            (first, second) = (first.max(fit), second.max(first.min(fit)));
        }
        self.scores.clear();
        self.scores.extend(self.predicted.iter().map(|&own| {
            let other = if own == first { second } else { first };
            (other - own) / (other.abs() + own.abs() + DAMPING)
        }));
    }
}

#[simd]
fn rank<S: Simd>(
    simd: S,
    model: &RidgeClassifier,
    new: &mut Newcomer,
    categories: &[u32],
    ranks: &mut [Rank],
) {
    let shrink = 1.0 / (1.0 + new.novelty);
    // Below any fit, and finite: with a single class, every score is then the same.
    let no_rival = -1e100;
    let (zero, none) = (splat(simd, 0.0), splat(simd, no_rival));
    new.score(no_rival);
    new.held_out.resize(ranks.len(), Column::default());
    ranks.fill([0.0, 1.0, 1.0]);
    for (panel, fits) in model.objects.panels().zip(model.fits.panels()) {
        let (labels, groups) = (fits[LABEL].load(simd), fits[GROUP].load(simd));
        let overlap = products(simd, panel, &new.direction);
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
            own = is_own.select(fit, own);
            let rival = is_own.select(none, fit);
            (first, second) = (first.max(rival), second.max(first.min(rival)));
        }
        for (class, rank) in ranks.iter_mut().enumerate() {
            let is_own = labels.simd_eq(splat(simd, class as f64));
            let fit = new.held_out[class].load(simd);
            let rest = fit.simd_eq(first).select(second, first);
            let other = is_own.select(first, rest.max(fit + lift));
            let own = is_own.select(own + lift, own);
            let size = other.abs() + own.abs() + DAMPING;
            let excess = other - own - size * new.scores[class];
            let peers =
                groups.simd_eq(splat(simd, f64::from(categories[class]) + 1.0)).to_bitmask();
            let higher = peers & excess.simd_gt(size * TIE).to_bitmask();
            let tied = peers & excess.abs().simd_le(size * TIE).to_bitmask();
            for (count, lanes) in rank.iter_mut().zip([higher, tied, peers]) {
                *count += f64::from(lanes.count_ones());
            }
        }
    }
}
