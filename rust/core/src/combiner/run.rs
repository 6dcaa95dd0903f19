//! A run: its checks, its threads, and what is left of it if it fails.

use super::model::Combiner;
use super::plan::{Clock, Output, Plan, Setting, Wild};
use super::row::Shape;
use super::table::Table;
use super::table_game::TableGame;
use super::workers::Workers;
use crate::error::ensure;
use crate::experts::RuleSpec;
use crate::threads::Loop;
use crate::{Error, Result, Watch, threads};

/// A table with fewer numbers is done before other threads have woken.
const FEW_NUMBERS: usize = 1 << 13;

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
                && output.weights.len() <= steps * table.columns() * self.ensembles()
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
            return self.clone().play(table, plan, output, watch);
        }
        let before = (plan.learn && self.rule().can_fail()).then(|| self.clone());
        let outcome = self.play(table, plan, output, watch);
        if let Some(before) =
            before.filter(|_| !matches!(outcome, Ok(_) | Err(Error::Stopped { .. })))
        {
            *self = before;
        }
        outcome
    }

    /// Only `Auto` has rows that can be prepared ahead. Other rules learn on one core, and moving
    /// their state to another for a forecast costs more than the forecast.
    fn takes_threads(&self) -> bool {
        self.ensembles.len() == 1 && matches!(self.rule(), RuleSpec::Auto(_))
    }

    /// In the pool, if it is free and an issue has rows enough to share.
    fn play(
        &mut self,
        table: Table,
        plan: Plan,
        output: Output,
        watch: &mut Watch,
    ) -> Result<Wild> {
        let (steps, numbers) = (plan.steps(&table), table.forecasts.columns());
        let shape = Shape { experts: table.columns(), ..self.shape() };
        let this = Loop::start();
        if steps * numbers < FEW_NUMBERS
            || !self.takes_threads()
            || Workers::new(2, shape).share(0..plan.largest_issue()).threads == 1
            || !this.has_the_pool()
        {
            return self.play_checked(table, plan, output, 1, watch);
        }
        let mut kept = steps;
        let outcome = threads::watched(watch, |progress| {
            let threads = rayon::current_num_threads();
            let (outcome, _) =
                progress.watch_part(|watch| self.play_checked(table, plan, output, threads, watch));
            if let Err(Error::Stopped { done, .. }) = outcome {
                kept = done;
            }
            outcome
        });
        outcome.map_err(|error| error.having_done(kept))
    }

    pub(super) fn play_checked(
        &mut self,
        table: Table,
        plan: Plan,
        output: Output,
        threads: usize,
        watch: &mut Watch,
    ) -> Result<Wild> {
        self.grow(plan.slots.iter().max().map_or(0, |slot| slot + 1));
        if plan.learn && !self.dated && matches!(plan.clock, Clock::Dated { .. }) {
            (self.dated, self.clock) = (true, i64::MIN);
        }
        let arrived = self.observe(plan.arrivals)?;
        let threads = if self.takes_threads() { threads } else { 1 };
        let in_place = plan.slots.iter().copied().eq(0..self.experts);
        let (first_serial, workers) = (self.issued.0, Workers::new(threads, self.shape()));
        let weighed = output.weights.len().checked_div(plan.slots.len() * self.ensembles());
        let setting = Setting {
            table,
            plan,
            slots: (!in_place).then_some(plan.slots),
            shape: self.shape(),
            levels: self.levels(),
            first_serial,
            first_weighed: plan.steps(&table) - weighed.unwrap_or(0),
            workers,
        };
        let mut game = TableGame::new(self, setting, output);
        let mut outcome = game.play(watch);
        let (closed_steps, settled, mut wild) =
            (game.closed_steps, game.settled, game.results.wild);
        // A single row must not cost as much as all that wait.
        if plan.learn && outcome.is_ok() && (closed_steps > 1 || arrived > 0) {
            let oldest = if arrived > 0 { 0 } else { first_serial };
            outcome = self.list_wild_due(oldest, workers, (&mut wild, first_serial));
        }
        if plan.learn {
            self.issued.0 = self.issued.plus(closed_steps as u64);
        }
        if let Some(settled) = settled {
            let copy = std::mem::replace(self, settled);
            (self.waiting.open, self.limits, self.issued) =
                (copy.waiting.open, copy.limits, copy.issued);
        }
        self.waiting.rest();
        if outcome.is_err() {
            self.waiting.withdraw_from(self.issued.0);
        }
        outcome.map(|()| wild).map_err(|error| error.having_done(closed_steps))
    }
}
