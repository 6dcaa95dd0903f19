//! The ridge score on a few coordinates, at a cost linear in the number of examples.

use super::held_out::{FITTED, Fitted, LEVERAGE, Newcomer, Scoring};
use crate::conformal::bag::Rank;
use crate::conformal::batch::for_each_row;
use crate::conformal::classifier::Examples;
use crate::conformal::panels::{Column, Panels, products};
use crate::error::ensure;
use crate::simd::*;
use crate::{Result, Watch};

/// Saved models rest on these.
const SCORING: Scoring = Scoring { damping: 0.3, prior: 0.0 };

pub struct RidgeClassifier {
    /// The rows of `(Z'Z + I)^-1`.
    inverse: Vec<Vector>,
    /// The coefficients of each class.
    weights: Vec<Vector>,
    objects: Panels,
    fitted: Fitted,
    /// Whether the leverages and fits are behind.
    stale: bool,
}

#[derive(Default)]
struct Scratch {
    object: Vector,
    /// `inverse * object`.
    direction: Vector,
    new: Newcomer,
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
            fitted: Fitted::new(classes, SCORING),
            stale: false,
        })
    }

    pub fn examples(&self) -> usize {
        self.objects.rows()
    }

    /// Each object's rank under each label.
    pub fn rank(&mut self, tests: Examples, ranks: &mut [Rank], watch: &mut Watch) -> Result<()> {
        let (width, classes) = (self.inverse.len(), self.weights.len());
        tests.require_shape(width, classes, None, ranks)?;
        self.refresh();
        let cost = (width + self.examples()) * (width + 10 * classes);
        for_each_row(tests.objects.rows(), cost, ranks, watch, |scratch, row, ranks| {
            dispatch!(simd => meet(simd, self, tests.objects.row(row), scratch));
            dispatch!(simd => self.fitted.rank(simd, &mut scratch.new, tests.categories(row), ranks));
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
        examples.require_shape(self.inverse.len(), classes, Some(labels), ranks)?;
        if !ranks.is_empty() {
            self.refresh();
        } else if labels.len() > self.inverse.len() {
            self.stale = true; // one refresh is cheaper than so many updates
        }
        let scratch = &mut Scratch::default();
        for (row, &label) in labels.iter().enumerate() {
            let (label, categories) = (label as usize, examples.categories(row));
            dispatch!(simd => meet(simd, self, examples.objects.row(row), scratch));
            if let Some(ranks) = ranks.get_mut(row * classes..(row + 1) * classes) {
                dispatch!(simd => self.fitted.rank(simd, &mut scratch.new, categories, ranks));
            }
            dispatch!(simd => absorb(simd, self, scratch, label, categories[label]));
            watch.reached(row + 1)?;
        }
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
    for (panel, fits) in model.objects.panels().zip(model.fitted.table.panels_mut()) {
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
fn meet<S: Simd>(simd: S, model: &RidgeClassifier, values: &[f64], scratch: &mut Scratch) {
    let Scratch { object, direction, new } = scratch;
    object.fit(values.len());
    object.copy_from_slice(values);
    direction.fit(values.len());
    direction.combine(simd, &model.inverse, values);
    new.novelty = dot(simd, object, direction);
    new.predicted.clear();
    for weights in &model.weights {
        new.predicted.push(dot(simd, weights, object));
    }
    new.overlaps.clear();
    if !model.stale {
        for panel in model.objects.panels() {
            new.overlaps.push(Column(products(simd, panel, direction).to_array()));
        }
    }
}

#[simd]
fn absorb<S: Simd>(
    simd: S,
    model: &mut RidgeClassifier,
    scratch: &Scratch,
    label: usize,
    category: u32,
) {
    let Scratch { object, direction, new } = scratch;
    let shrink = 1.0 / (1.0 + new.novelty);
    for (index, row) in model.inverse.iter_mut().enumerate() {
        add_multiple(simd, row, direction, -shrink * direction[index]);
    }
    for (class, weights) in model.weights.iter_mut().enumerate() {
        let error = f64::from(class == label) - new.predicted[class];
        add_multiple(simd, weights, direction, shrink * error);
    }
    model.fitted.absorb(simd, new, label, category);
    model.objects.push(object.iter().copied());
}

#[inline(always)]
fn add_multiple<S: Simd>(simd: S, sum: &mut Vector, part: &Vector, times: f64) {
    for chunk in sum.chunks() {
        sum.set(chunk, part.get(simd, chunk).mul_add(times, sum.get(simd, chunk)));
    }
}
