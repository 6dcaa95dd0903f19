//! The one loop. Before each issue it learns what has become known, and nothing else.

use super::model::{Combiner, Issue};
use super::observe::Lesson;
use super::plan::{Clock, Output, Plan, Wild};
use super::row::Row;
use super::table::{Table, largest_for};
use super::waiting::Entry;
use crate::error::ensure;
use crate::experts::{Game, play};
use crate::simd::*;
use crate::{Error, Result, Watch};

impl Combiner {
    pub(super) fn check_input(&self, table: &Table, plan: &Plan) -> Result<()> {
        let columns = table.columns();
        ensure!(
            table.width == self.width,
            "the model takes forecasts of {} values, not {}",
            self.width,
            table.width
        );
        ensure!(
            plan.fits(table) && plan.slots.iter().all(|&slot| slot < self.experts + columns),
            "the plan does not fit the table"
        );
        let dated = matches!(plan.clock, Clock::Dated { .. });
        ensure!(
            dated == self.dated || !plan.learn || (dated && self.waiting.blocks().next().is_none()),
            "rows with issue times and rows without them cannot wait in one model"
        );
        ensure!(
            self.rule().abilities().takes_sleepers
                || (columns == self.experts && plan.slots.iter().all(|&slot| slot < columns)),
            "{} cannot take experts that join or leave; use Auto, MLpol or BOA",
            self.rule().name()
        );
        table.check(&self.losses(), Some(self.rule()))?;
        self.check_arrivals(&plan.arrivals)
    }

    /// Checks everything that can be checked before the first step.
    pub(super) fn check_run(&self, table: &Table, plan: &Plan, output: &Output) -> Result<()> {
        self.check_input(table, plan)?;
        let steps = plan.steps(table);
        ensure!(
            output.predictions.len() == steps * self.width
                && output.offsets.len() == steps * self.levels()
                && output.weights.len() <= steps * table.columns() * self.blends()
                && output.calibrated.len() == steps * self.calibrated(),
            "the results do not fit the table"
        );
        Ok(())
    }

    /// Bad input changes nothing. A run that is stopped keeps the issues that it finished.
    pub fn run(
        &mut self,
        table: Table,
        plan: Plan,
        output: Output,
        watch: &mut Watch,
    ) -> Result<Wild> {
        self.check_run(&table, &plan, &output)?;
        if !plan.learn && self.dated && self.has_due() {
            return self.clone().play_checked(table, plan, output, watch);
        }
        let before = (plan.learn && self.rule().can_fail()).then(|| self.clone());
        let outcome = self.play_checked(table, plan, output, watch);
        if let Some(before) =
            before.filter(|_| !matches!(outcome, Ok(_) | Err(Error::Stopped { .. })))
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
    ) -> Result<Wild> {
        self.grow(plan.slots.iter().max().map_or(0, |slot| slot + 1));
        if plan.learn && !self.dated && matches!(plan.clock, Clock::Dated { .. }) {
            (self.dated, self.clock) = (true, i64::MIN);
        }
        self.observe(plan.arrivals)?;
        let in_place = plan.slots.iter().copied().eq(0..self.experts);
        let mut game = TableGame {
            first_serial: self.issued.0,
            model: self,
            table,
            plan,
            slots: (!in_place).then_some(plan.slots),
            output,
            issue: 0,
            closed_steps: 0,
            settled: None,
            row: Row::default(),
            lesson: Lesson::default(),
            wild: Wild::default(),
        };
        let outcome = dispatch!(simd => game.begin(simd)).and_then(|()| play(&mut game, watch));
        let TableGame { closed_steps, settled, wild, .. } = game;
        if plan.learn {
            self.issued.0 = self.issued.plus(closed_steps as u64);
        }
        if let Some(settled) = settled {
            let copy = std::mem::replace(self, settled);
            (self.waiting.open, self.limits, self.issued) =
                (copy.waiting.open, copy.limits, copy.issued);
        }
        if outcome.is_err() {
            self.waiting.withdraw_from(self.issued.0);
        }
        match outcome {
            Err(Error::Stopped { cause, .. }) => Err(Error::Stopped { done: closed_steps, cause }),
            outcome => outcome.map(|()| wild),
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
    first_serial: u64,
    /// The number of the issue that is being made, and the steps before it.
    issue: usize,
    closed_steps: usize,
    /// The model as it is to be left, once the issues have passed [`Clock::Counted::settle`].
    settled: Option<Combiner>,
    row: Row,
    lesson: Lesson,
    wild: Wild,
}

impl TableGame<'_, '_> {
    #[simd]
    fn begin<S: Simd>(&mut self, simd: S) -> Result<()> {
        self.catch_up(simd)
    }

    /// Learns what the coming issue may know or, after the last, what the model is left with.
    #[inline(always)]
    fn catch_up<S: Simd>(&mut self, simd: S) -> Result<()> {
        let (cutoff, settle, ranks) = match self.plan.clock {
            Clock::Counting if self.plan.learn => {
                (Some(self.model.clock.saturating_add(i64::from(self.issue > 0))), None, &[][..])
            }
            Clock::Counting => (None, None, &[][..]),
            Clock::Counted { cutoffs, settle, .. } => {
                (cutoffs.get(self.issue).copied(), Some(settle), &[][..])
            }
            Clock::Dated { cutoffs, ranks, .. } => (cutoffs.get(self.issue).copied(), None, ranks),
        };
        let passing = settle.filter(|&settle| {
            self.settled.is_none() && cutoff.is_none_or(|cutoff| cutoff > settle)
        });
        for (stop, settling) in [(passing, true), (cutoff, false)] {
            let Some(stop) = stop else { continue };
            if self.plan.learn {
                self.model.clock = self.model.clock.max(stop);
            }
            self.model.release(
                simd,
                stop,
                ranks,
                &mut self.lesson,
                (&mut self.wild, self.first_serial),
            )?;
            if settling && cutoff.is_some() {
                let open = std::mem::take(&mut self.model.waiting.open);
                self.settled = Some(self.model.clone());
                self.model.waiting.open = open;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn report_weights(&mut self, step: usize) {
        let (blends, weights) = (&self.model.blends, &mut *self.output.weights);
        let size = self.plan.slots.len() * blends.len();
        let Some(start) = weights.len().checked_sub((self.plan.steps(&self.table) - step) * size)
        else {
            return;
        };
        let weights = &mut weights[start..][..size];
        if let ([blend], None) = (&blends[..], self.slots) {
            return weights.copy_from_slice(blend.weights());
        }
        for (of_column, &slot) in weights.chunks_exact_mut(blends.len()).zip(self.plan.slots) {
            of_column
                .iter_mut()
                .zip(blends)
                .for_each(|(weight, blend)| *weight = blend.weights()[slot]);
        }
    }
}

impl Game for TableGame<'_, '_> {
    fn rounds(&self) -> usize {
        self.plan.steps(&self.table)
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, step: usize) -> Result<()> {
        let Self { model, plan, row, output, .. } = self;
        let (source, largest) = (plan.row(step), largest_for(model.rule()));
        row.load(simd, &self.table, source, self.slots, model.experts, model.loss(), largest);
        row.cell = plan.cell(step);
        let mut issue = Issue {
            prediction: &mut output.predictions[step * model.width..][..model.width],
            offsets: &mut output.offsets[step * model.levels()..][..model.levels()],
            calibrated: &mut output.calibrated[step * model.calibrated()..][..model.calibrated()],
        };
        let negative = model.predict(simd, row, &mut issue)?;
        let wild = model.scratch.wild_experts.iter().map(|&expert| [step as i64, expert as i64]);
        self.wild.forecasts.extend(wild);

        if plan.learn && negative {
            model.limits.note_negative(row.cell.series);
        }
        // With nobody awake, only a Bayesian rule has anything to do: it shares, and time passes.
        if plan.learn && (!row.point.is_nan() || model.rule().is_bayesian()) {
            let entry = Entry {
                time: plan.keys.map_or(0, |keys| keys.times[source]),
                issued: plan.keys.map_or(0, |keys| keys.issued[source]),
                serial: self.first_serial.saturating_add(step as u64),
                outcome: row.outcome,
                task: row.cell.task as u32,
                series: row.cell.series as u32,
                horizon: row.cell.horizon as u32,
                gone: 0,
            };
            if !row.outcome.is_nan() {
                let known = match plan.clock {
                    Clock::Counting => {
                        model.clock.saturating_add_unsigned(model.delay).saturating_add(1)
                    }
                    Clock::Counted { known, .. } | Clock::Dated { known, .. } => known[source],
                };
                model.waiting.due_at(known).push(entry, |values| row.pack(values));
            } else if plan.keys.is_some() {
                model.keep_open(entry, row, &issue);
            }
        }
        self.report_weights(step);
        if self.plan.closes.is_none_or(|closes| closes[step]) {
            (self.issue, self.closed_steps) = (self.issue + 1, step + 1);
            self.catch_up(simd)?;
        }
        Ok(())
    }
}
