//! The rule's forecasts for the rows of one issue. None depends on another, so any thread can make
//! them.

use std::ops::Range;

use super::plan::Plan;
use super::row::{Row, Shape, components_of};
use super::table::{Table, largest_for};
use crate::Result;
use crate::experts::{Ensemble, Scheme, Scratch};
use crate::simd::*;

/// A row as the rule forecast it, before limits and calibration.
#[derive(Default)]
pub(super) struct RawForecast {
    pub row: Row,
    pub offsets: Vec<f64>,
    /// For each ensemble, if they are wanted.
    pub weights: Vec<Vector>,
    /// The experts whose forecasts were wild.
    pub wild: Vec<usize>,
    /// How awake each expert is, or 0 if it was set aside.
    pub counted: Vector,
    /// Whether one of those gave a negative value.
    pub negative: bool,
}

/// One thread's raw forecasts. There may be more than its block has rows.
#[derive(Default)]
pub(super) struct RawForecasts {
    pub raw_forecasts: Vec<RawForecast>,
    scratch: Scratch,
}

pub(super) struct RawForecaster<'a> {
    pub ensembles: &'a [Ensemble],
    pub scheme: &'a Option<Scheme>,
    pub shape: Shape,
    pub levels: usize,
    pub learned: u64,
    /// Weights are wanted from this step on, and for rows that are to wait for their outcome.
    pub first_weighed: usize,
    pub table: &'a Table<'a>,
    pub plan: &'a Plan<'a>,
    /// `None` if the columns are the experts in order.
    pub slots: Option<&'a [usize]>,
}

impl RawForecaster<'_> {
    #[simd]
    pub fn forecast_block<S: Simd>(
        &self,
        simd: S,
        steps: Range<usize>,
        desk: &mut RawForecasts,
    ) -> Result<()> {
        let (RawForecasts { raw_forecasts, scratch }, experts) = (desk, self.shape.experts);
        if raw_forecasts.len() < steps.len() {
            raw_forecasts.resize_with(steps.len(), RawForecast::default);
            scratch.fit(experts);
            scratch.scheme.clone_from(self.scheme);
        }
        let (loss, largest) = (self.ensembles[0].loss(), largest_for(self.ensembles[0].rule()));
        if steps.len() > 1 {
            self.ensembles[0].prefetch(simd, steps.clone().map(|step| self.plan.cell(step)));
        }
        // All are loaded first, so that their cache misses overlap.
        for (step, RawForecast { row, .. }) in steps.clone().zip(&mut *raw_forecasts) {
            row.cell = self.plan.cell(step);
            row.load(simd, self.table, self.plan.row(step), self.slots, experts, loss, largest);
        }
        for (step, raw_forecast) in steps.zip(raw_forecasts) {
            scratch.weights_unwanted =
                step < self.first_weighed && !raw_forecast.row.outcome.is_nan();
            self.forecast(simd, raw_forecast, scratch)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn forecast<S: Simd>(
        &self,
        simd: S,
        raw_forecast: &mut RawForecast,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (RawForecast { row, offsets, weights, wild, counted, .. }, shape) =
            (&mut *raw_forecast, self.shape);
        let mut prediction = std::mem::take(&mut row.prediction);
        prediction.resize(shape.width, 0.0);
        offsets.resize(self.levels, 0.0);
        weights.resize_with(shape.ensembles, Vector::default);
        row.memos.resize_with(shape.ensembles + 1, Vec::new);
        scratch.set_aside.clear();
        scratch.wild_experts.clear();
        for (index, ensemble) in self.ensembles.iter().enumerate() {
            let part = components_of(index, shape.ensembles, shape.width);
            scratch.memo.clear();
            ensemble.predict(
                simd,
                row.cell,
                row.forecasts(part.clone()),
                scratch,
                &mut weights[index],
                &mut prediction[part],
                &mut offsets[components_of(index, shape.ensembles, self.levels)],
            )?;
            std::mem::swap(&mut row.memos[index], &mut scratch.memo);
        }
        (row.prediction, row.learned_before) = (prediction, self.learned as f64);
        std::mem::swap(wild, &mut scratch.wild_experts);
        if shape.ensembles > 1 {
            wild.sort_unstable();
            wild.dedup();
        }
        counted.fit(shape.experts);
        counted.assign(
            #[inline(always)]
            |chunk| row.awake.get(simd, chunk),
        );
        scratch.set_aside.iter().for_each(|&expert| counted[expert] = 0.0);
        raw_forecast.negative = row.has_negative(simd, counted);
        Ok(())
    }
}
