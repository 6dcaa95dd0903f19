//! One row, from when it is forecast until its outcome is learned.

use super::table::Table;
use crate::Result;
use crate::cell::Cell;
use crate::experts::{Ensemble, Forecasts, FrozenRule, Loss, PendingUpdate, ROUNDING, Round, View};
use crate::simd::*;

#[derive(Clone, Default)]
pub(super) struct Row {
    pub cell: Cell,
    /// The rows that had been learned when this one was forecast, or NaN if that is of no use.
    pub learned_before: f64,
    pub outcome: f64,
    pub awake: Vector,
    pub components: Vec<Vector>,
    pub noise: f64,
    /// The rule's own, before quantiles are put in order and limits are applied.
    pub prediction: Vec<f64>,
    /// The first value as it was issued.
    pub point: f64,
    /// One for each ensemble, and then the calibration's.
    pub memos: Vec<Vec<f64>>,
}

/// The components that one of `ensembles` ensembles combines: its own quantile level, or else all.
#[inline(always)]
pub(super) fn components_of(
    ensemble: usize,
    ensembles: usize,
    width: usize,
) -> std::ops::Range<usize> {
    if ensembles > 1 { ensemble..ensemble + 1 } else { 0..width }
}

impl Row {
    /// Reads a row of `table`, whose column i is expert `slots[i]`, or expert i without `slots`.
    ///
    /// The table was checked, but its owner can still write to it: so nothing passes `largest`.
    #[inline(always)]
    #[expect(clippy::too_many_arguments)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        table: &Table,
        row: usize,
        slots: Option<&[usize]>,
        experts: usize,
        loss: &Loss,
        largest: f64,
    ) {
        let (zero, mut size) = (splat(simd, 0.0), splat(simd, 0.0));
        let (low, high) = if loss.is_on_probabilities() {
            (0.0, 1.0)
        } else {
            loss.bounds().unwrap_or((-largest, largest))
        };
        self.outcome = table.outcomes[row];
        self.awake.fit(experts);
        self.components.resize_with(table.width, Vector::default);
        if let (None, None, [values]) = (slots, table.awake, &mut self.components[..]) {
            values.fit(experts);
            for chunk in values.chunks() {
                let given = load_or(simd, table.forecasts.onward(row), experts, chunk, f64::NAN);
                let clipped = given.is_nan().select(zero, given.max(low).min(high));
                self.awake.set(chunk, given.is_nan().select(zero, splat(simd, 1.0)));
                values.set(chunk, clipped);
                size = size.max(clipped.abs());
            }
        } else {
            self.components.iter_mut().for_each(|component| component.fit(experts));
            self.awake.fill(0.0);
            self.components.iter_mut().for_each(|component| component.fill(0.0));
            for column in 0..table.columns() {
                let (awake, forecast) = table.cell(row, column);
                if awake > 0.0 {
                    let slot = slots.map_or(column, |slots| slots[column]);
                    self.awake[slot] = awake.min(1.0);
                    self.components
                        .iter_mut()
                        .zip(forecast)
                        .for_each(|(component, &value)| component[slot] = value);
                }
            }
            for values in &mut self.components {
                for chunk in values.chunks() {
                    let clipped = values.get(simd, chunk).max_precise(low).min(high);
                    let clipped = self.awake.get(simd, chunk).simd_gt(0.0).select(clipped, zero);
                    values.set(chunk, clipped);
                    size = size.max(clipped.abs());
                }
            }
        }
        self.noise = ROUNDING * size.reduce_max();
    }

    #[inline(always)]
    pub fn forecasts(&self, components: std::ops::Range<usize>) -> Forecasts<'_> {
        Forecasts {
            awake: &self.awake,
            components: &self.components[components],
            noise: self.noise,
        }
    }

    /// Does what can be done for the row before its turn to be learned.
    pub fn prepare(
        &self,
        frozen_rule: &FrozenRule,
        pending_update: &mut PendingUpdate,
    ) -> Result<()> {
        let round =
            Round::at(self.cell, self.forecasts(0..self.components.len()), frozen_rule.loss());
        dispatch!(simd => frozen_rule.pending_update(simd, &round, &self.memos[0], self.outcome, pending_update))
    }

    /// Whether the default rule takes its outcome for wild, as things stand.
    pub fn is_wild(&self, ensemble: &Ensemble, space: &mut View<Many>) -> bool {
        let round = Round::at(self.cell, self.forecasts(0..self.components.len()), ensemble.loss());
        ensemble.auto().is_some_and(|auto| dispatch!(simd => auto.is_wild(simd, &round, &self.memos[0], self.outcome, space)))
    }

    /// Whether an expert with a weight in `counted` has a negative value.
    #[inline(always)]
    pub fn has_negative<S: Simd>(&self, simd: S, counted: &Vector) -> bool {
        let mut any = Mask::splat(simd, false);
        for values in &self.components {
            for chunk in values.chunks() {
                any |= values.get(simd, chunk).simd_lt(0.0) & counted.get(simd, chunk).simd_gt(0.0);
            }
        }
        any.any_true()
    }

    /// Writes the row's numbers, each list after its length.
    #[inline(always)]
    pub fn pack(&self, values: &mut Vec<f64>) {
        values.clear();
        values.extend([self.learned_before, self.noise, self.point]);
        put(values, &self.awake);
        self.components.iter().for_each(|component| put(values, component));
        put(values, &self.prediction);
        self.memos.iter().for_each(|memo| put(values, memo));
    }

    /// The inverse of [`Self::pack`], which gives what follows the row. Experts that have joined
    /// since are asleep.
    #[inline(always)]
    pub fn unpack<'a>(&mut self, values: &'a [f64], shape: Shape) -> Option<&'a [f64]> {
        let (head, mut rest) = values.split_first_chunk()?;
        [self.learned_before, self.noise, self.point] = *head;
        self.components.resize_with(shape.width, Vector::default);
        for vector in std::iter::once(&mut self.awake).chain(&mut self.components) {
            let stored = take(&mut rest)?;
            vector.fit(shape.experts);
            let (known, joined) = vector.split_at_mut_checked(stored.len())?;
            known.copy_from_slice(stored);
            if !joined.is_empty() {
                joined.fill(0.0);
            }
        }
        self.memos.resize_with(shape.ensembles + 1, Vec::new);
        for list in std::iter::once(&mut self.prediction).chain(&mut self.memos) {
            list.clear();
            append(list, take(&mut rest)?);
        }
        (self.prediction.len() == shape.width).then_some(rest)
    }

    /// Whether it has no forecast that `stored` lacks. One that has gone from the table was issued
    /// all the same, and text or single precision does not give back the last digits.
    pub fn repeats(&self, stored: &Self) -> bool {
        (0..self.awake.len()).filter(|&expert| self.awake[expert] > 0.0).all(|expert| {
            let mut pairs = self.components.iter().zip(&stored.components);
            self.awake[expert] == stored.awake[expert]
                && pairs.all(|(now, then)| {
                    (now[expert] - then[expert]).abs() <= 2e-7 * then[expert].abs()
                })
        })
    }

    pub fn is_finite(&self) -> bool {
        self.components.iter().chain([&self.awake]).all(|vector| vector.is_finite(vector.len()))
    }
}

/// The sizes of a model's rows.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub experts: usize,
    pub width: usize,
    pub ensembles: usize,
}

#[inline(always)]
fn put(values: &mut Vec<f64>, list: &[f64]) {
    values.push(list.len() as f64);
    append(values, list);
}

/// Spares the shortest lists the call to `memcpy`.
#[inline(always)]
fn append(values: &mut Vec<f64>, list: &[f64]) {
    match list {
        [] => {}
        [value] => values.push(*value),
        _ => values.extend_from_slice(list),
    }
}

#[inline(always)]
fn take<'a>(rest: &mut &'a [f64]) -> Option<&'a [f64]> {
    let length = *rest.split_off_first()? as usize;
    rest.split_off(..length)
}
