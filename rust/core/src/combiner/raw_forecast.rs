//! The rule's forecasts for the rows of one issue. None depends on another, so any thread can make
//! them.

use std::ops::Range;

use super::plan::Setting;
use super::row::{Row, components_of};
use super::table::largest_for;
use crate::Result;
use crate::experts::{Ensemble, Scheme, Scratch};
use crate::simd::*;

/// A row as the rule forecast it, before limits and calibration.
#[derive(Default)]
pub(super) struct RawForecast {
    pub step: usize,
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

/// A block's raw forecasts, and the room for them.
#[derive(Default)]
pub(super) struct RawForecasts {
    all: Vec<RawForecast>,
    count: usize,
    scratch: Scratch,
}

impl RawForecasts {
    /// Those of the last block.
    #[inline(always)]
    pub fn made(&self) -> &[RawForecast] {
        &self.all[..self.count]
    }

    #[inline(always)]
    pub fn made_mut(&mut self) -> &mut [RawForecast] {
        &mut self.all[..self.count]
    }
}

pub(super) struct RawForecaster<'a> {
    pub ensembles: &'a [Ensemble],
    pub scheme: &'a Option<Scheme>,
    pub learned: u64,
    pub setting: &'a Setting<'a>,
    /// The steps in the order in which they are taken, if that is not their own.
    pub order: Option<&'a [usize]>,
}

impl RawForecaster<'_> {
    /// `places` are in [`Self::order`], or else steps.
    pub fn forecast_block(&self, places: Range<usize>, desk: &mut RawForecasts) -> Result<()> {
        dispatch!(simd => self.forecast_block_on(simd, places, desk))
    }

    #[simd]
    fn forecast_block_on<S: Simd>(
        &self,
        simd: S,
        places: Range<usize>,
        desk: &mut RawForecasts,
    ) -> Result<()> {
        let (RawForecasts { all: raw_forecasts, count, scratch }, experts) =
            (desk, self.setting.shape.experts);
        let steps = places.map(|place| self.order.map_or(place, |order| order[place]));
        *count = steps.len();
        if raw_forecasts.len() < steps.len() {
            raw_forecasts.resize_with(steps.len(), RawForecast::default);
            scratch.fit(experts);
            scratch.scheme.clone_from(self.scheme);
        }
        let (loss, largest) = (self.ensembles[0].loss(), largest_for(self.ensembles[0].rule()));
        let raw_forecasts = &mut raw_forecasts[..*count];
        // All are loaded first, so that their cache misses overlap.
        for (step, RawForecast { row, step: own, .. }) in steps.zip(&mut *raw_forecasts) {
            (*own, row.cell) = (step, self.setting.plan.cell(step));
            row.load(
                simd,
                &self.setting.table,
                self.setting.plan.row(step),
                self.setting.slots,
                experts,
                loss,
                largest,
            );
        }
        if *count > 1 {
            self.ensembles[0].prefetch(simd, raw_forecasts.iter().map(|made| made.row.cell));
        }
        for raw_forecast in raw_forecasts {
            scratch.weights_unwanted = raw_forecast.step < self.setting.first_weighed
                && !raw_forecast.row.outcome.is_nan();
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
            (&mut *raw_forecast, self.setting.shape);
        let mut prediction = std::mem::take(&mut row.prediction);
        prediction.resize(shape.width, 0.0);
        offsets.resize(self.setting.levels, 0.0);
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
                &mut offsets[components_of(index, shape.ensembles, self.setting.levels)],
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
