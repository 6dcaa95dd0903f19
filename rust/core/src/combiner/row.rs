//! One row, from when it is forecast until its outcome is learned.

use serde::{Deserialize, Serialize};

use super::table::Table;
use crate::calibration::Interval;
use crate::experts::{Forecasts, Loss, ROUNDING};
use crate::simd::*;
use crate::snapshot::Count;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Row {
    pub series: usize,
    pub time: Count,
    /// The rows that had been learned when this one was forecast.
    pub learned_before: Count,
    pub outcome: f64,
    pub awake: Vector,
    pub components: Vec<Vector>,
    noise: f64,
    /// Before quantiles are put in order.
    pub prediction: Vec<f64>,
    /// One for each blend.
    pub memos: Vec<Vec<f64>>,
    pub interval: Interval,
}

/// The components that one of `blends` blends combines: its own quantile level, or else all.
#[inline(always)]
pub(super) fn components_of(blend: usize, blends: usize, width: usize) -> std::ops::Range<usize> {
    if blends > 1 { blend..blend + 1 } else { 0..width }
}

impl Row {
    /// Reads a row of `table`, whose column i is expert `slots[i]`, or expert i without `slots`.
    #[inline(always)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        table: &Table,
        row: usize,
        slots: Option<&[usize]>,
        experts: usize,
        loss: &Loss,
    ) {
        let zero = splat(simd, 0.0);
        self.outcome = table.outcomes[row];
        self.awake.fit(experts);
        self.components.resize_with(table.width, Vector::default);
        self.components.iter_mut().for_each(|component| component.fit(experts));
        if let (None, None, [values]) = (slots, table.awake, &mut self.components[..]) {
            for chunk in values.chunks() {
                let given = load_or(simd, table.forecasts.onward(row), experts, chunk, f64::NAN);
                self.awake.set(chunk, given.is_nan().select(zero, splat(simd, 1.0)));
                values.set(chunk, given.is_nan().select(zero, given));
            }
        } else {
            self.awake.fill(0.0);
            self.components.iter_mut().for_each(|component| component.fill(0.0));
            for column in 0..table.columns() {
                let (awake, forecast) = table.cell(row, column);
                if awake > 0.0 {
                    let slot = slots.map_or(column, |slots| slots[column]);
                    self.awake[slot] = awake;
                    self.components
                        .iter_mut()
                        .zip(forecast)
                        .for_each(|(component, &value)| component[slot] = value);
                }
            }
        }

        let (low, high) = if loss.is_point() {
            loss.bounds().unwrap_or((f64::MIN, f64::MAX))
        } else {
            (0.0, 1.0)
        };
        let mut largest = zero;
        for values in &mut self.components {
            for chunk in values.chunks() {
                let clipped = values.get(simd, chunk).max(low).min(high);
                let clipped = self.awake.get(simd, chunk).simd_gt(0.0).select(clipped, zero);
                values.set(chunk, clipped);
                largest = largest.max(clipped.abs());
            }
        }
        self.noise = ROUNDING * largest.reduce_max();
    }

    #[inline(always)]
    pub fn forecasts(&self, components: std::ops::Range<usize>) -> Forecasts<'_> {
        Forecasts {
            awake: &self.awake,
            components: &self.components[components],
            noise: self.noise,
        }
    }

    /// The awake experts' mean distance from the prediction.
    #[inline(always)]
    pub fn spread<S: Simd>(&self, simd: S) -> f64 {
        let (mut distance, mut mass) = (splat(simd, 0.0), splat(simd, 0.0));
        for chunk in self.awake.chunks() {
            let awake = self.awake.get(simd, chunk);
            distance = (self.components[0].get(simd, chunk) - self.prediction[0])
                .abs()
                .mul_add(awake, distance);
            mass += awake;
        }
        distance.reduce_sum() / mass.reduce_sum()
    }

    pub fn add_expert(&mut self) {
        self.components.iter_mut().chain([&mut self.awake]).for_each(|vector| vector.push(0.0));
    }

    pub fn is_valid(&self, experts: usize, width: usize, blends: usize) -> bool {
        self.components.iter().chain([&self.awake]).all(|vector| vector.is_finite(experts))
            && (self.components.len(), self.prediction.len(), self.memos.len())
                == (width, width, blends)
            && !self.outcome.is_nan()
    }
}
