//! An issue whose rows are the whole of the next minibatch. They are learned without being stored.
//!
//! No forecast may see what that teaches. So a small issue is forecast to its end first, and a large
//! one by a copy of the model. Every result is the same as if the rows had waited.

use std::ops::Range;

use rayon::prelude::*;

use super::census::{Census, rank, sort_dated};
use super::issue::{Issuer, Results, teaches};
use super::model::Combiner;
use super::plan::{Clock, Plan, Setting};
use super::raw_forecast::{RawForecast, RawForecaster, RawForecasts};
use super::row::Row;
use crate::cell::grown;
use crate::experts::{FrozenRule, PendingUpdate};
use crate::relay::Relay;
use crate::simd::*;
use crate::{Result, Watch};

/// The most blocks that are held until their issue has been forecast.
const MOST_HELD: usize = 32;

type Game<'a, 'b> = (&'a mut Combiner, &'a Setting<'a>, &'a mut Results<'b>);

/// Working space.
#[derive(Default)]
pub(super) struct AtOnce {
    /// The issue's steps, in the order in which they are learned.
    order: Vec<usize>,
    census: Census,
    held: Vec<RawForecasts>,
    relay: Relay<Desk>,
}

#[derive(Default)]
struct Desk {
    raw_forecasts: RawForecasts,
    /// One for each of those, if the rule was frozen.
    pending_updates: Vec<PendingUpdate>,
}

fn prepare(
    raw_forecasts: &[RawForecast],
    frozen_rule: Option<&FrozenRule>,
    pending_updates: &mut Vec<PendingUpdate>,
) -> Result<()> {
    let Some(frozen_rule) = frozen_rule else { return Ok(()) };
    for (place, RawForecast { row, .. }) in raw_forecasts.iter().enumerate() {
        let pending_update = grown(pending_updates, place, PendingUpdate::default);
        if !row.outcome.is_nan() {
            row.prepare(frozen_rule, pending_update)?;
        }
    }
    Ok(())
}

fn learn(
    (model, setting, results): Game,
    census: &mut Census,
    raw_forecasts: &[RawForecast],
    pending_updates: Option<&[PendingUpdate]>,
) -> Result<()> {
    if pending_updates.is_some() {
        let cells = raw_forecasts.iter().map(|made| made.row.cell);
        dispatch!(simd => model.ensembles[0].prefetch(simd, cells));
    }
    for (place, RawForecast { step, row, negative, .. }) in raw_forecasts.iter().enumerate() {
        if *negative {
            model.limits.note_negative(row.cell.series);
        }
        if !is_learned(row, model) {
            continue;
        }
        model.learn(row, pending_updates.map(|all| &all[place]), census.next(row.cell))?;
        if model.scratch.wild_outcome {
            results.wild.outcomes.push(setting.plan.place(*step));
        }
    }
    Ok(())
}

#[inline(always)]
fn is_learned(row: &Row, model: &Combiner) -> bool {
    !row.outcome.is_nan() && teaches(row, &model.ensembles[0])
}

impl AtOnce {
    /// Plays the steps of this issue if they are such rows, and says whether it has.
    pub fn play(
        &mut self,
        game: Game,
        (issue, steps): (usize, Range<usize>),
        watch: &mut Watch,
    ) -> Result<bool> {
        let (model, Setting { table, plan, workers, .. }) = (&*game.0, game.1);
        let is_next = match plan.clock {
            _ if !plan.learn || model.has_due() => false,
            Clock::Counting => model.delay == 0,
            Clock::Counted { .. } => false,
            Clock::Dated { cutoffs, known, .. } => cutoffs.get(issue + 1).is_some_and(|&cutoff| {
                let mut rows = steps.clone().map(|step| plan.row(step));
                rows.all(|row| known[row] <= cutoff || table.outcomes[row].is_nan())
            }),
        };
        let is_small = workers.share(steps.clone()).blocks <= MOST_HELD;
        if !is_next || !(is_small || is_worth_a_copy(model, game.1, steps.len())) {
            return Ok(false);
        }
        if is_small { self.hold(game, steps) } else { self.stream(game, steps, watch) }
            .map(|()| true)
    }

    fn hold(&mut self, (model, setting, results): Game, steps: Range<usize>) -> Result<()> {
        put_in_order(&setting.plan, steps, &mut self.order)?;
        let shares = setting.workers.share(0..self.order.len());
        if self.held.len() < shares.blocks {
            self.held.resize_with(shares.blocks, RawForecasts::default);
        }
        let held = &mut self.held[..shares.blocks];
        let raw_forecaster = RawForecaster {
            ensembles: &model.ensembles,
            scheme: &model.scratch.scheme,
            learned: model.learned.0,
            setting,
            order: Some(&self.order),
        };
        let forecast = |(block, raw_forecasts)| {
            raw_forecaster.forecast_block(shares.block(block), raw_forecasts)
        };
        if shares.threads > 1 {
            held.par_iter_mut().enumerate().try_for_each(forecast)?;
        } else {
            held.iter_mut().enumerate().try_for_each(forecast)?;
        }
        let mut issuer = Issuer {
            ensemble: &model.ensembles[0],
            calibration: &model.calibration,
            limits: &mut model.limits,
            waiting: &mut model.waiting,
            setting,
            known: None,
            results,
        };
        held.iter_mut().for_each(|block| issuer.issue(block.made_mut()));
        let rows = held.iter().flat_map(RawForecasts::made).map(|made| &made.row);
        self.census.take(rows.filter(|row| is_learned(row, model)).map(|row| row.cell));
        let threads = shares.threads.min(setting.workers.learning(setting.shape).threads());
        let frozen_rule = if threads > 1 { model.ensembles[0].frozen_rule() } else { None };
        let (held, frozen_rule) = (&*held, frozen_rule.as_ref());
        self.relay.run(
            threads,
            held.len(),
            |desk, block| prepare(held[block].made(), frozen_rule, &mut desk.pending_updates),
            |desk, block| {
                let prepared = frozen_rule.map(|_| &desk.pending_updates[..]);
                learn((model, setting, results), &mut self.census, held[block].made(), prepared)
            },
        )
    }

    /// If it is stopped, the model is put back as it was.
    fn stream(
        &mut self,
        (model, setting, results): Game,
        steps: Range<usize>,
        watch: &mut Watch,
    ) -> Result<()> {
        let Setting { table, plan, workers, shape, .. } = setting;
        let is_learned = |&step: &usize| {
            let row = plan.row(step);
            !table.outcomes[row].is_nan()
                && table.forecasts.row(row).iter().any(|value| !value.is_nan())
        };
        let mut count = || {
            self.census.take(steps.clone().filter(is_learned).map(|step| plan.cell(step)));
            put_in_order(plan, steps.clone(), &mut self.order)
        };
        let copy = || (model.ensembles.clone(), model.calibration.clone(), model.limits.clone());
        let (counted, (ensembles, calibration, mut limits)) =
            if workers.share(steps.clone()).threads > 1 {
                rayon::join(count, copy)
            } else {
                (count(), copy())
            };
        counted?;
        let (frozen_rule, learned, workers) =
            (ensembles[0].frozen_rule(), model.learned, workers.learning(*shape));
        let raw_forecaster = RawForecaster {
            ensembles: &ensembles,
            scheme: &None,
            learned: learned.0,
            setting,
            order: Some(&self.order),
        };
        let outcome = workers.stints(0..self.order.len()).try_for_each(|stint| {
            watch.reached(steps.start + stint.start)?;
            let shares = workers.share(stint);
            let prepare = |desk: &mut Desk, block| {
                raw_forecaster.forecast_block(shares.block(block), &mut desk.raw_forecasts)?;
                prepare(desk.raw_forecasts.made(), frozen_rule.as_ref(), &mut desk.pending_updates)
            };
            self.relay.run(shares.threads, shares.blocks, prepare, |desk, _| {
                let mut issuer = Issuer {
                    ensemble: &ensembles[0],
                    calibration: &calibration,
                    limits: &mut limits,
                    waiting: &mut model.waiting,
                    setting,
                    known: None,
                    results,
                };
                issuer.issue(desk.raw_forecasts.made_mut());
                let prepared = frozen_rule.as_ref().map(|_| &desk.pending_updates[..]);
                learn(
                    (model, setting, results),
                    &mut self.census,
                    desk.raw_forecasts.made(),
                    prepared,
                )
            })
        });
        if outcome.is_err() {
            (model.ensembles, model.calibration, model.limits, model.learned) =
                (ensembles, calibration, limits, learned);
        }
        outcome
    }
}

fn put_in_order(plan: &Plan, steps: Range<usize>, order: &mut Vec<usize>) -> Result<()> {
    order.clear();
    order.extend(steps);
    let Clock::Dated { ranks, .. } = plan.clock else { return Ok(()) };
    sort_dated(order, |&step| {
        let ([time, issued], [_, series, _]) = (plan.moments(step), plan.numbers(step));
        (issued, rank(ranks, series), time)
    })
}

/// Whether the model is smaller than so many waiting rows, and the table shows which it will learn.
fn is_worth_a_copy(model: &Combiner, setting: &Setting, rows: usize) -> bool {
    let row = size_of::<f64>() * (setting.shape.experts + 30) * setting.shape.width;
    let auto = model.ensembles[0].auto().filter(|_| model.ensembles.len() == 1);
    setting.table.awake.is_none()
        && auto.is_some_and(|auto| auto.hears_everyone() && auto.is_smaller_than(rows * row))
}
