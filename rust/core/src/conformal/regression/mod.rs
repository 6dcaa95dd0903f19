//! Full conformal ridge regression.
//!
//! Let a new object have the prediction p and the novelty `g = x' (X'X + aI)^-1 x`. With the label v
//! its residual is `t = (v - p) / (1 + g)`, and example i's goes from `e[i]` to `e[i] - c[i] t`, where
//! `c[i] = x[i]' (X'X + aI)^-1 x`. So one pass over the examples finds where each pair crosses.

mod crossings;
mod factor;
mod passes;

use crossings::Crossings;
pub use crossings::Level;
use factor::Factor;
use passes::{Newcomer, find_crossings, fresh_leverages, lower_leverages};

use super::batch::for_each_row;
use super::panels::{Column, Panels};
use crate::error::ensure;
use crate::simd::{WIDTH, dispatch};
use crate::{Matrix, Result, Watch};

/// Leverages are worked out afresh after this many updates.
const ANCHOR_EVERY: usize = 128;
/// The share of the labels' spread that rounding may move a crossing by.
const SLACK: f64 = 1e-13;

/// An example's prediction, the ends of its interval, and how many residuals are below and above it.
pub type Step = [f64; 5];

/// Every result depends on the examples and their order alone, and not on what was asked between.
#[derive(Clone)]
pub struct Regressor {
    intercept: bool,
    penalties: Vec<f64>,
    /// A 1 for the intercept, the object, and the label.
    examples: Panels,
    /// With an intercept, the first example. Measuring from it keeps large offsets harmless.
    origin: Vec<f64>,
    label_spread: f64,
    factor: Factor,
    /// An earlier `factor`, from which the leverages are updated.
    anchor: Factor,
    leverages: Vec<Column>,
    /// The factor that `leverages` belong to.
    levered: Option<Factor>,
}

#[derive(Default)]
struct Scratch {
    direction: Vec<f64>,
    crossings: Crossings,
}

impl Regressor {
    pub fn new(columns: usize, penalty: f64, intercept: bool) -> Result<Self> {
        ensure!(columns > 0, "the objects have no columns");
        ensure!(columns <= 20_000, "ridge regression takes at most 20,000 columns, not {columns}");
        ensure!(penalty >= 0.0 && penalty.is_finite(), "the penalty must be 0 or positive");
        let mut penalties = vec![0.0; usize::from(intercept)];
        penalties.resize(penalties.len() + columns, penalty);
        let origin = vec![0.0; penalties.len() + 1];
        let factor = Factor::new(&penalties, &origin);
        Ok(Self {
            intercept,
            penalties,
            examples: Panels::new(origin.len()),
            origin,
            label_spread: 0.0,
            anchor: factor.clone(),
            factor,
            leverages: Vec::new(),
            levered: None,
        })
    }

    pub fn examples(&self) -> usize {
        self.examples.rows()
    }

    /// Each example's object and label, row by row.
    pub fn table(&self) -> Vec<f64> {
        let row = |row| self.examples.row(row).skip(usize::from(self.intercept));
        (0..self.examples()).flat_map(row).collect()
    }

    /// The intercept, and then a coefficient for each column.
    pub fn coefficients(&self) -> Vec<f64> {
        let (weights, first) = (self.factor.coefficients(), usize::from(self.intercept));
        let at_zero = self.predicted(&weights, &vec![0.0; weights.len() - first]);
        [&[at_zero], &weights[first..]].concat()
    }

    pub fn predict(&self, objects: Matrix) -> Result<Vec<f64>> {
        self.check(objects, objects.rows())?;
        let weights = self.factor.coefficients();
        Ok((0..objects.rows()).map(|row| self.predicted(&weights, objects.row(row))).collect())
    }

    /// Has `answer(row, crossings, prediction, outputs)` fill each object's share of `outputs`.
    fn answer(
        &mut self,
        objects: Matrix,
        studentised: bool,
        outputs: &mut [f64],
        watch: &mut Watch,
        answer: impl Fn(usize, &mut Crossings, f64, &mut [f64]) + Sync,
    ) -> Result<()> {
        if studentised {
            self.update_leverages();
        }
        let weights = self.factor.coefficients();
        let cost = (self.examples() + weights.len()) * (weights.len() + 20);
        for_each_row(objects.rows(), cost, outputs, watch, |scratch: &mut Scratch, row, outputs| {
            let prediction = self.cross(&weights, objects.row(row), studentised, scratch);
            answer(row, &mut scratch.crossings, prediction, outputs);
        })
    }

    /// Two ends for each object. An empty set is given as the prediction alone.
    pub fn intervals(
        &mut self,
        objects: Matrix,
        studentised: bool,
        level: Level,
        ends: &mut [f64],
        watch: &mut Watch,
    ) -> Result<()> {
        self.check(objects, ends.len() / 2)?;
        self.answer(objects, studentised, ends, watch, |_, crossings, prediction, ends| {
            ends[..2].copy_from_slice(&crossings.interval(level).unwrap_or([prediction; 2]));
        })
    }

    /// For each object, how many studentised residuals are below its own and how many above.
    pub fn sides(
        &mut self,
        objects: Matrix,
        labels: &[f64],
        counts: &mut [f64],
        watch: &mut Watch,
    ) -> Result<()> {
        self.check(objects, labels.len())?;
        self.check(objects, counts.len() / 2)?;
        self.answer(objects, true, counts, watch, |row, crossings, _, counts| {
            counts[..2].copy_from_slice(&crossings.sides(labels[row]));
        })
    }

    /// For each object, the jumps of its predictive distribution that have these ranks. A negative
    /// rank errs low where a positive one errs high.
    pub fn jumps(
        &mut self,
        objects: Matrix,
        ranks: &[i64],
        jumps: &mut [f64],
        watch: &mut Watch,
    ) -> Result<()> {
        self.check(objects, objects.rows())?;
        self.answer(objects, true, jumps, watch, |_, crossings, _, out| crossings.jumps(ranks, out))
    }

    pub fn learn(&mut self, objects: Matrix, labels: &[f64], watch: &mut Watch) -> Result<()> {
        self.check(objects, labels.len())?;
        let mut buffer = Vec::new();
        for (row, &label) in labels.iter().enumerate() {
            self.add(objects.row(row), label, &mut buffer);
            watch.reached(row + 1)?;
        }
        Ok(())
    }

    /// Predicts and then learns each example.
    pub fn run(
        &mut self,
        objects: Matrix,
        labels: &[f64],
        studentised: bool,
        level: Level,
        steps: &mut [Step],
        watch: &mut Watch,
    ) -> Result<()> {
        self.check(objects, labels.len())?;
        let scratch = &mut Scratch::default();
        for (row, (step, &label)) in steps.iter_mut().zip(labels).enumerate() {
            if studentised {
                self.update_leverages();
            }
            let weights = self.factor.coefficients();
            let prediction = self.cross(&weights, objects.row(row), studentised, scratch);
            let [below, above] = scratch.crossings.sides(label);
            let [lower, upper] = scratch.crossings.interval(level).unwrap_or([prediction; 2]);
            *step = [prediction, lower, upper, below, above];
            self.add(objects.row(row), label, &mut scratch.direction);
            watch.reached(row + 1)?;
        }
        Ok(())
    }

    fn check(&self, objects: Matrix, rows: usize) -> Result<()> {
        let columns = self.penalties.len() - usize::from(self.intercept);
        ensure!(
            objects.columns() == columns && objects.rows() == rows,
            "the objects do not fit the model or the labels"
        );
        Ok(())
    }

    fn augmented<'a>(&self, object: &'a [f64]) -> impl Iterator<Item = f64> + use<'a> {
        self.intercept.then_some(1.0).into_iter().chain(object.iter().copied())
    }

    fn measure(&self, values: impl Iterator<Item = f64>, from_origin: &mut Vec<f64>) {
        from_origin.clear();
        from_origin.extend(values.zip(&self.origin).map(|(value, origin)| value - origin));
    }

    fn predicted(&self, weights: &[f64], object: &[f64]) -> f64 {
        let terms = self.augmented(object).zip(&self.origin).zip(weights);
        let change: f64 = terms.map(|((value, origin), weight)| (value - origin) * weight).sum();
        self.origin[weights.len()] + change
    }

    fn add(&mut self, object: &[f64], label: f64, row: &mut Vec<f64>) {
        let width = self.penalties.len();
        if self.intercept && self.examples() == 0 {
            self.origin = [&[0.0], object, &[label]].concat();
            self.factor = Factor::new(&self.penalties, &self.origin);
        }
        self.examples.push(self.augmented(object).chain([label]));
        self.label_spread = self.label_spread.max((label - self.origin[width]).abs());
        self.measure(self.augmented(object).chain([label]), row);
        // The leverages lose about log(1 + novelty) digits in an update.
        let novelty = self.factor.add(row);
        if novelty > 1.0 || self.factor.rows >= self.anchor.rows + ANCHOR_EVERY {
            self.anchor.clone_from(&self.factor);
            self.levered = None;
        }
    }

    fn update_leverages(&mut self) {
        let mut leverages = std::mem::take(&mut self.leverages);
        leverages.resize(self.examples().div_ceil(WIDTH), Column::default());
        let mut factor = self.levered.take().unwrap_or_else(|| {
            dispatch!(simd => fresh_leverages(simd, self, &mut leverages));
            self.anchor.clone()
        });
        let (width, mut row) = (self.penalties.len(), Vec::new());
        for index in factor.rows..self.examples() {
            self.measure(self.examples.row(index).take(width), &mut row);
            let novelty = factor.solve(&mut row);
            dispatch!(simd => lower_leverages(simd, self, &row, novelty, &mut leverages));
            leverages[index / WIDTH].0[index % WIDTH] = novelty / (1.0 + novelty);
            self.measure(self.examples.row(index), &mut row);
            factor.add(&mut row);
        }
        (self.leverages, self.levered) = (leverages, Some(factor));
    }

    /// Finds the object's crossings, and gives its prediction.
    fn cross(
        &self,
        weights: &[f64],
        object: &[f64],
        studentised: bool,
        scratch: &mut Scratch,
    ) -> f64 {
        let Scratch { direction, crossings } = scratch;
        self.measure(self.augmented(object), direction);
        let (prediction, novelty) = (self.predicted(weights, object), self.factor.solve(direction));
        crossings.clear();
        crossings.slack = 2.0 * f64::EPSILON * self.origin[weights.len()].abs();
        if novelty.is_finite() && prediction.is_finite() {
            // A crossing is a residual times 1 + novelty, and so is its error.
            crossings.slack += (SLACK + 4.0 * f64::EPSILON * novelty) * self.label_spread;
            let new = Newcomer { weights, direction, prediction, novelty, studentised };
            dispatch!(simd => find_crossings(simd, self, &new, crossings));
        } else {
            // The fit would pass through the new example, so its label tells nothing.
            crossings.tied = self.examples();
        }
        prediction
    }
}
