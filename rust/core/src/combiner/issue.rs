//! From raw forecasts, taken in order, to what is issued and what waits for its outcome.

use std::ops::Range;

use super::limits::Limits;
use super::plan::{Clock, Output, Setting, Wild};
use super::raw_forecast::RawForecast;
use super::row::Row;
use super::waiting::{Entry, Waiting};
use crate::calibration::{Calibration, Experts};
use crate::experts::Ensemble;
use crate::simd::*;

pub(super) struct Issuer<'a, 'b> {
    /// The first, where there are several.
    pub ensemble: &'a Ensemble,
    pub calibration: &'a Calibration,
    pub limits: &'a mut Limits,
    pub waiting: &'a mut Waiting,
    pub setting: &'a Setting<'a>,
    /// On a clock that counts issues, when this one's outcomes are known. `None` if rows that have
    /// an outcome need not wait, since they are learned at once or never.
    pub known: Option<i64>,
    pub results: &'a mut Results<'b>,
}

/// What a run writes.
pub(super) struct Results<'a> {
    output: Output<'a>,
    pub wild: Wild,
    /// Working space for a row's numbers.
    numbers: Vec<f64>,
}

impl<'a> Results<'a> {
    pub fn new(output: Output<'a>) -> Self {
        Self { output, wild: Wild::default(), numbers: Vec::new() }
    }
}

impl Issuer<'_, '_> {
    pub fn issue(&mut self, raw_forecasts: &mut [RawForecast]) {
        dispatch!(simd => self.issue_on(simd, raw_forecasts));
    }

    #[simd]
    fn issue_on<S: Simd>(&mut self, simd: S, raw_forecasts: &mut [RawForecast]) {
        for raw_forecast in raw_forecasts {
            let step = raw_forecast.step;
            self.write(simd, step, raw_forecast);
            self.write_weights(step, &raw_forecast.weights);
            self.results
                .wild
                .forecasts
                .extend(raw_forecast.wild.iter().map(|&expert| [step as i64, expert as i64]));
            if self.setting.plan.learn {
                self.keep(step, raw_forecast);
            }
        }
    }

    #[inline(always)]
    fn write<S: Simd>(&mut self, simd: S, step: usize, raw_forecast: &mut RawForecast) {
        let (row, loss) = (&mut raw_forecast.row, self.ensemble.loss());
        let prediction =
            &mut self.results.output.predictions[of_step(step, self.setting.shape.width)];
        let offsets = &mut self.results.output.offsets[of_step(step, raw_forecast.offsets.len())];
        let calibrated =
            &mut self.results.output.calibrated[of_step(step, self.calibration.outputs())];
        copy(&row.prediction, prediction);
        copy(&raw_forecast.offsets, offsets);
        let meant = prediction[0] < 0.0 && self.ensemble.rule().abilities().extrapolates;
        let signed = raw_forecast.negative || meant || self.limits.is_signed(row.cell.series);
        if !loss.is_on_probabilities() {
            // Sorting quantiles never raises their summed pinball loss.
            prediction.sort_unstable_by(f64::total_cmp);
            for (level, value) in prediction.iter_mut().enumerate() {
                *value = self.limits.apply(*value, signed);
                offsets[level] += *value - row.prediction[level];
            }
        }
        row.point = prediction[0];

        let memo = &mut row.memos[self.setting.shape.ensembles];
        memo.clear();
        if !calibrated.is_empty() {
            let experts = Experts { values: &row.components[0], weights: &raw_forecast.counted };
            self.calibration.issue(simd, row.cell, row.point, experts, calibrated, memo);
            let (low, high) = loss.bounds().unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
            for value in calibrated {
                *value = self.limits.apply(value.clamp(low, high), signed);
            }
        }
    }

    #[inline(always)]
    fn write_weights(&mut self, step: usize, of_ensembles: &[Vector]) {
        let (slots, weights) = (self.setting.plan.slots, &mut *self.results.output.weights);
        let size = slots.len() * of_ensembles.len();
        let Some(place) = step.checked_sub(self.setting.first_weighed) else { return };
        let weights = &mut weights[of_step(place, size)];
        for (ensemble, own) in of_ensembles.iter().enumerate() {
            let (targets, own) =
                (weights[ensemble..].iter_mut().step_by(of_ensembles.len()), &own[..]);
            targets.zip(slots).for_each(|(weight, &slot)| *weight = own[slot]);
        }
    }

    #[inline(always)]
    fn keep(&mut self, step: usize, raw_forecast: &mut RawForecast) {
        let (row, plan, source) =
            (&raw_forecast.row, &self.setting.plan, self.setting.plan.row(step));
        if raw_forecast.negative {
            self.limits.note_negative(row.cell.series);
        }
        if !teaches(row, self.ensemble) || (self.known.is_none() && !row.outcome.is_nan()) {
            return;
        }
        let [time, issued] = plan.moments(step);
        let entry = Entry {
            time,
            issued,
            serial: self.setting.first_serial.saturating_add(step as u64),
            outcome: row.outcome,
            task: row.cell.task as u32,
            series: row.cell.series as u32,
            horizon: row.cell.horizon as u32,
            context: row.cell.context as u8,
            ..Entry::default()
        };
        if !row.outcome.is_nan() {
            let known = match plan.clock {
                Clock::Counting => self.known.unwrap_or_default(),
                Clock::Counted { known, .. } | Clock::Dated { known, .. } => known[source],
            };
            row.pack(&mut self.results.numbers);
            self.waiting.due_at(known).push(entry, &self.results.numbers);
        } else if plan.keys.is_some() && !plan.is_last {
            self.keep_open(step, entry, raw_forecast);
        }
    }

    /// Keeps a row that has no outcome. If it is waiting already with the same forecasts, the first
    /// issue stands.
    fn keep_open(&mut self, step: usize, entry: Entry, raw_forecast: &mut RawForecast) {
        let block = self.waiting.open_at(entry.time);
        let before = block.find(entry.series, Some(entry.issued)).first().copied();
        if let Some(before) = before {
            let mut stored = Row::default();
            stored
                .unpack(block.numbers(before as usize, &mut Vector::default()), self.setting.shape);
            if raw_forecast.row.repeats(&stored) {
                return;
            }
            block.remove(before);
        }
        // A copy of the model may have made this forecast.
        raw_forecast.row.learned_before = f64::NAN;
        let numbers = &mut self.results.numbers;
        raw_forecast.row.pack(numbers);
        numbers.extend(&self.results.output.predictions[of_step(step, self.setting.shape.width)]);
        numbers.extend(&self.results.output.offsets[of_step(step, raw_forecast.offsets.len())]);
        numbers.extend(&self.results.output.calibrated[of_step(step, self.calibration.outputs())]);
        for expert in 0..self.setting.shape.experts {
            numbers.extend(raw_forecast.weights.iter().map(|weights| weights[expert]));
        }
        block.push(entry, numbers);
        if before.is_some() {
            self.waiting.tidy(entry.time);
        }
    }
}

/// With nobody awake, only a Bayesian rule has anything to do: it shares, and time passes.
#[inline(always)]
pub(super) fn teaches(row: &Row, ensemble: &Ensemble) -> bool {
    !row.point.is_nan() || ensemble.rule().is_bayesian()
}

/// Where a step's values are, in a result that has `each` for every step.
#[inline(always)]
fn of_step(step: usize, each: usize) -> Range<usize> {
    step * each..(step + 1) * each
}

/// Spares a point forecast the call to `memcpy`.
#[inline(always)]
fn copy(values: &[f64], target: &mut [f64]) {
    match (values, target) {
        ([value], [target]) => *target = *value,
        (_, target) => target.copy_from_slice(values),
    }
}
