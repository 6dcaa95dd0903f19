//! Playing a table: all the rows of one time are forecast before any of them is learned.

use super::model::Combiner;
use super::table::Table;
use crate::error::ensure;
use crate::experts::{Game, play};
use crate::simd::*;
use crate::snapshot::Count;
use crate::{Error, Result, Watch};

/// Which rows are played, and as what. Its slices have one entry for each step.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    /// The table's row for each step. Without it, every row in order.
    pub order: Option<&'a [usize]>,
    /// Whether the step is the last of its time. Without it, each is.
    pub closes: Option<&'a [bool]>,
    /// Numbered in order of first sight.
    pub series: Option<&'a [u32]>,
    /// The expert of each column. Experts past the pool's end join it.
    pub slots: &'a [usize],
    /// The first steps belong to times that the model has closed before, so its clock stands.
    pub late_steps: usize,
    /// Without this, the model only forecasts.
    pub learn: bool,
}

/// Results, with one row for each step.
pub struct Output<'a> {
    /// `width` values in a row.
    pub predictions: &'a mut [f64],
    /// One value for each blend.
    pub offsets: &'a mut [f64],
    /// One value for each column and blend, for as many of the last steps as fit.
    pub weights: &'a mut [f64],
    /// The lower and the upper end, or empty for a model without intervals.
    pub intervals: &'a mut [f64],
}

impl Plan<'_> {
    pub fn steps(&self, table: &Table) -> usize {
        self.order.map_or(table.rows(), <[usize]>::len)
    }
}

impl Combiner {
    /// Checks everything that can be checked before the first step.
    pub(super) fn check_run(&self, table: &Table, plan: &Plan, output: &Output) -> Result<()> {
        let (steps, columns) = (plan.steps(table), table.columns());
        ensure!(
            table.width == self.width,
            "the model takes forecasts of {} values, not {}",
            self.width,
            table.width
        );
        ensure!(
            plan.slots.len() == columns
                && plan.slots.iter().all(|&slot| slot < self.experts + columns)
                && plan.order.is_none_or(|order| order.iter().all(|&row| row < table.rows()))
                && plan
                    .closes
                    .is_none_or(|closes| closes.len() == steps && closes.last() != Some(&false))
                && plan.series.is_none_or(|series| series.len() == steps)
                && output.predictions.len() == steps * self.width
                && output.offsets.len() == steps * self.blends()
                && output.weights.len() <= steps * columns * self.blends()
                && output.intervals.len() == if self.has_intervals() { 2 * steps } else { 0 },
            "the plan and the results do not fit the table"
        );
        let sleepless = self.rule().refuses_sleepers();
        if let Some(rule) = sleepless {
            ensure!(
                columns == self.experts && plan.slots.iter().all(|&slot| slot < columns),
                "{rule} cannot take experts that join or leave; use Auto, MLpol or BOA"
            );
        }
        table.check(&self.losses(), sleepless)
    }

    /// Bad input changes nothing. A run that is stopped keeps the times that it finished.
    pub fn run(
        &mut self,
        table: Table,
        plan: Plan,
        output: Output,
        watch: &mut Watch,
    ) -> Result<()> {
        self.check_run(&table, &plan, &output)?;
        let before = (plan.learn && self.rule().can_fail()).then(|| self.clone());
        let outcome = self.play_checked(table, plan, output, watch);
        if let Some(before) =
            before.filter(|_| !matches!(outcome, Ok(()) | Err(Error::Stopped { .. })))
        {
            *self = before;
        }
        outcome
    }

    pub(super) fn play_checked(
        &mut self,
        table: Table,
        plan: Plan,
        output: Output,
        watch: &mut Watch,
    ) -> Result<()> {
        self.grow(plan.slots.iter().max().map_or(0, |slot| slot + 1));
        let in_place = plan.slots.iter().copied().eq(0..self.experts);
        let slots = (!in_place).then_some(plan.slots);
        let mut game =
            TableGame { model: self, table, plan, slots, output, closed_steps: 0, open_rows: 0 };
        let outcome = play(&mut game, watch);
        let TableGame { closed_steps, open_rows, .. } = game;
        self.waiting.truncate(self.waiting.len() - open_rows);
        self.spare_rows.truncate(1);
        match outcome {
            Err(Error::Stopped { cause, .. }) => Err(Error::Stopped { done: closed_steps, cause }),
            outcome => outcome,
        }
    }
}

struct TableGame<'a, 'b> {
    model: &'a mut Combiner,
    table: Table<'a>,
    plan: Plan<'a>,
    /// `None` if the columns are the experts in order.
    slots: Option<&'a [usize]>,
    output: Output<'b>,
    closed_steps: usize,
    /// The waiting rows of the time that is still being forecast.
    open_rows: usize,
}

impl TableGame<'_, '_> {
    #[inline(always)]
    fn report(&mut self, step: usize, row: &super::row::Row) {
        let (model, output) = (&*self.model, &mut self.output);
        let blends = model.blends();
        let prediction = &mut output.predictions[step * model.width..][..model.width];
        prediction.copy_from_slice(&row.prediction);
        if blends > 1 {
            // Sorting quantiles never raises their summed pinball loss.
            prediction.sort_unstable_by(f64::total_cmp);
            for (level, offset) in output.offsets[step * blends..][..blends].iter_mut().enumerate()
            {
                *offset += prediction[level] - row.prediction[level];
            }
        }
        let size = self.plan.slots.len() * blends;
        if let Some(start) =
            output.weights.len().checked_sub((self.plan.steps(&self.table) - step) * size)
        {
            let weights = &mut output.weights[start..][..size];
            if blends == 1 && self.slots.is_none() {
                weights.copy_from_slice(model.blends[0].weights());
            } else {
                for (of_column, &slot) in weights.chunks_exact_mut(blends).zip(self.plan.slots) {
                    of_column
                        .iter_mut()
                        .zip(&model.blends)
                        .for_each(|(weight, blend)| *weight = blend.weights()[slot]);
                }
            }
        }
        if let Some(intervals) = &model.intervals {
            let (low, high) =
                model.blends[0].loss().bounds().unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
            let ends = intervals.ends(row.interval, prediction[0]).map(|end| end.clamp(low, high));
            output.intervals[2 * step..][..2].copy_from_slice(&ends);
        }
    }
}

impl Game for TableGame<'_, '_> {
    fn rounds(&self) -> usize {
        self.plan.steps(&self.table)
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, step: usize) -> Result<()> {
        let (plan, model) = (self.plan, &mut *self.model);
        let mut row = model.spare_rows.pop().unwrap_or_default();
        let source = plan.order.map_or(step, |order| order[step]);
        row.load(simd, &self.table, source, self.slots, model.experts, model.blends[0].loss());
        row.series = plan.series.map_or(0, |series| series[step] as usize);
        let blends = model.blends();
        model.predict(simd, &mut row, &mut self.output.offsets[step * blends..][..blends])?;
        self.report(step, &row);

        let model = &mut *self.model;
        let late = step < plan.late_steps;
        // With nobody awake, only a Bayesian rule has anything to do: it shares, and time passes.
        let teaches = !row.prediction[0].is_nan() || model.rule().is_bayesian();
        if plan.learn && teaches && !row.outcome.is_nan() {
            row.time = Count(model.clock.0.saturating_sub(u64::from(late)));
            model.waiting.push_back(row);
            self.open_rows += 1;
        } else {
            model.spare_rows.push(row);
        }
        if plan.learn && plan.closes.is_none_or(|closes| closes[step]) {
            (self.closed_steps, self.open_rows) = (step + 1, 0);
            if !late {
                model.clock.advance();
            }
            model.release(simd)?;
        }
        Ok(())
    }
}
