//! The one loop. Before each issue it learns what has become known, and nothing else.

use std::ops::Range;

use super::at_once::AtOnce;
use super::issue::{Issuer, Results};
use super::minibatch::Minibatches;
use super::model::Combiner;
use super::plan::{Clock, Output, Setting};
use super::raw_forecast::{RawForecast, RawForecaster, RawForecasts};
use crate::experts::View;
use crate::relay::Relay;
use crate::simd::Many;
use crate::{Result, Watch};

pub(super) struct TableGame<'a, 'b> {
    model: &'a mut Combiner,
    setting: Setting<'a>,
    pub results: Results<'b>,
    /// The number of the issue that is being made, and the steps before it.
    issue: usize,
    pub closed_steps: usize,
    /// The model as it is to be left, once the issues have passed [`Clock::Counted::settle`].
    pub settled: Option<Combiner>,
    relay: Relay<Desk>,
    minibatches: Minibatches,
    at_once: AtOnce,
}

#[derive(Default)]
struct Desk {
    raw_forecasts: RawForecasts,
    view: View<Many>,
    /// The wild outcomes among those that are never learned.
    wild: Vec<[i64; 3]>,
}

impl<'a, 'b> TableGame<'a, 'b> {
    pub fn new(model: &'a mut Combiner, setting: Setting<'a>, output: Output<'b>) -> Self {
        let (issue, closed_steps, settled, relay, minibatches, at_once) = Default::default();
        let results = Results::new(output);
        Self { model, setting, results, issue, closed_steps, settled, relay, minibatches, at_once }
    }

    pub fn play(&mut self, watch: &mut Watch) -> Result<()> {
        let Setting { table, plan, .. } = self.setting;
        self.catch_up()?;
        while self.closed_steps < plan.steps(&table) {
            let steps = self.closed_steps..plan.issue_end(self.closed_steps);
            watch.reached(steps.start)?;
            let game = (&mut *self.model, &self.setting, &mut self.results);
            if !self.at_once.play(game, (self.issue, steps.clone()), watch)? {
                self.issue(steps.clone(), watch)?;
            }
            (self.issue, self.closed_steps) = (self.issue + 1, steps.end);
            self.catch_up()?;
        }
        Ok(())
    }

    /// Forecasts the steps of one issue, and leaves them waiting.
    fn issue(&mut self, steps: Range<usize>, watch: &mut Watch) -> Result<()> {
        let (setting, model) = (&self.setting, &mut *self.model);
        let known = model.clock.saturating_add_unsigned(model.delay).saturating_add(1);
        // Nothing is learned after the last of the issues that have times.
        let is_end = setting.plan.is_last
            && matches!(setting.plan.clock, Clock::Dated { cutoffs, .. } if self.issue + 1 == cutoffs.len());
        let raw_forecaster = RawForecaster {
            ensembles: &model.ensembles,
            scheme: &model.scratch.scheme,
            learned: model.learned.0,
            setting,
            order: None,
        };
        let mut issuer = Issuer {
            ensemble: &model.ensembles[0],
            calibration: &model.calibration,
            limits: &mut model.limits,
            waiting: &mut model.waiting,
            setting,
            known: (!is_end).then_some(known),
            results: &mut self.results,
        };
        for stint in setting.workers.stints(steps) {
            watch.reached(stint.start)?;
            let shares = setting.workers.share(stint);
            let forecast = |desk: &mut Desk, block| {
                raw_forecaster.forecast_block(shares.block(block), &mut desk.raw_forecasts)?;
                desk.wild.clear();
                for RawForecast { step, row, .. } in
                    desk.raw_forecasts.made().iter().filter(|_| is_end)
                {
                    if !row.outcome.is_nan()
                        && row.is_wild(&raw_forecaster.ensembles[0], &mut desk.view)
                    {
                        desk.wild.push(setting.plan.place(*step));
                    }
                }
                Ok(())
            };
            self.relay.run(shares.threads, shares.blocks, forecast, |desk, _| {
                issuer.issue(desk.raw_forecasts.made_mut());
                issuer.results.wild.outcomes.append(&mut desk.wild);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Learns what the coming issue may know or, after the last, what the model is left with.
    fn catch_up(&mut self) -> Result<()> {
        let (cutoff, settle, ranks) = match self.setting.plan.clock {
            Clock::Counting if self.setting.plan.learn => {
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
            if self.setting.plan.learn {
                self.model.clock = self.model.clock.max(stop);
            }
            self.model.release(
                stop,
                ranks,
                (&mut self.minibatches, self.setting.workers),
                (&mut self.results.wild, self.setting.first_serial),
            )?;
            if settling && cutoff.is_some() {
                let open = std::mem::take(&mut self.model.waiting.open);
                self.settled = Some(self.model.clone());
                self.model.waiting.open = open;
            }
        }
        Ok(())
    }
}
