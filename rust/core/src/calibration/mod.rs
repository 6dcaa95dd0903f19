//! From the errors of issued point forecasts to intervals and quantiles.
//!
//! Each task remembers the size of its errors. In those units the series of one horizon are alike,
//! and are calibrated together, in each context apart. Horizons share nothing.

mod history;
mod intervals;
mod quantiles;
mod scaling;
mod signs;

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cell::{Cell, Minibatch, grown};
use crate::decay::DecayingMean;
use crate::error::ensure;
use crate::notes::{note, recall, recall_any};
use crate::seasons::{Season, Seasons};
use crate::simd::*;
use crate::snapshot::{format1, packed, renewed};
pub(crate) use history::Experts;
use history::{Errors, History};
use intervals::{Interval, Intervals};
use quantiles::{Outlook, Quantiles};
use scaling::{LOUDEST, Scaling};
use signs::Outcomes;

#[derive(Clone, Serialize, Deserialize)]
struct Horizon {
    #[serde(with = "packed::one")]
    pool: History,
    least_outcome: f64,
    /// For rows without a context. Each context starts as a copy of it.
    #[serde(flatten)]
    plain: Context,
    /// From context 1 on.
    #[serde(default)]
    contexts: Vec<Context>,
    /// The errors in all of those, in usual errors.
    #[serde(default)]
    size: DecayingMean,
}

#[derive(Clone, Serialize, Deserialize)]
struct Context {
    intervals: Option<Intervals>,
    quantiles: Option<Quantiles>,
    #[serde(default)]
    scaling: Scaling,
}

/// Ends the memo of a row that has a date or a context.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scaled {
    /// The usual error, before the two factors.
    usual: f64,
    of_context: f64,
    /// Its minute is NaN if the row has no date.
    season: Season,
}

impl Scaled {
    fn factor(&self) -> f64 {
        self.of_context * self.season.taken
    }
}

impl Horizon {
    fn new(pool: History, least_outcome: f64, plain: Context) -> Self {
        Self { pool, least_outcome, plain, contexts: Vec::new(), size: DecayingMean::default() }
    }

    fn context(&self, number: usize) -> &Context {
        number.checked_sub(1).and_then(|index| self.contexts.get(index)).unwrap_or(&self.plain)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Calibration {
    coverage: Option<f64>,
    levels: Vec<f64>,
    horizons: Vec<Horizon>,
    /// For each task.
    #[serde(with = "packed")]
    errors: Vec<Errors>,
    /// For each task, where there are quantiles.
    #[serde(with = "packed")]
    outcomes: Vec<Outcomes>,
    /// Of the errors' sizes.
    #[serde(default)]
    seasons: Seasons,
}

impl Calibration {
    pub fn new(coverage: Option<f64>, levels: &[f64]) -> Result<Self> {
        let ends = [&[0.0], levels, &[1.0]].concat();
        ensure!(
            ends.is_sorted_by(|a, b| a < b),
            "quantile levels must rise from above 0 to below 1"
        );
        Ok(Self { coverage, levels: levels.to_vec(), ..Self::default() })
    }

    pub fn from_format1(old: Option<&format1::Intervals>) -> Result<Self> {
        let Some(old) = old else { return Ok(Self::default()) };
        let intervals = Some(Intervals::from_format1(old));
        let plain = Context { intervals, quantiles: None, scaling: Scaling::default() };
        let horizon = Horizon::new(renewed(&old.pooled)?, old.least_outcome, plain);
        let series: Vec<History> = renewed(&old.series)?;
        Ok(Self {
            coverage: Some(old.coverage),
            horizons: vec![horizon],
            errors: series.into_iter().map(Errors::from).collect(),
            ..Self::default()
        })
    }

    /// The memo of a row that waited in a file of format 1.
    pub fn memo_from_format1(old: &format1::Interval) -> Vec<f64> {
        let mut memo = vec![old.spread];
        note(&mut memo, Interval::from_format1(old));
        memo
    }

    /// The values issued for each row: the interval's two ends, if any, and then the quantiles.
    #[inline(always)]
    pub fn outputs(&self) -> usize {
        2 * usize::from(self.coverage.is_some()) + self.levels.len()
    }

    fn new_horizon(&self) -> Horizon {
        let plain = Context {
            intervals: self.coverage.map(Intervals::new),
            quantiles: (!self.levels.is_empty()).then(|| Quantiles::new(&self.levels)),
            scaling: Scaling::default(),
        };
        Horizon::new(History::default(), f64::INFINITY, plain)
    }

    /// Writes [`Self::outputs`] values, and adds the memo that comes back with the outcome.
    #[simd]
    pub fn issue<S: Simd>(
        &self,
        simd: S,
        cell: Cell,
        forecast: f64,
        experts: Experts<impl Storage>,
        out: &mut [f64],
        memo: &mut Vec<f64>,
    ) {
        if forecast.is_nan() {
            return out.fill(f64::NAN);
        }
        let horizon = (self.horizons.get(cell.horizon))
            .map_or_else(|| Cow::Owned(self.new_horizon()), Cow::Borrowed);
        let errors = self.errors.get(cell.task).copied().unwrap_or_default();
        let context = horizon.context(cell.context);
        let undated = Season { minute: f64::NAN, effects: [0.0; 2], taken: 1.0 };
        let season = |minute| context.scaling.season(&self.seasons, cell.task, minute);
        let mut scaled = Scaled {
            usual: 0.0,
            of_context: if cell.context > 0 {
                context.scaling.of_context(horizon.size)
            } else {
                1.0
            },
            season: cell.minute.map_or(undated, season),
        };
        let spread = errors.spread(simd, &horizon.pool, forecast, experts);
        let spread = errors.unexplained(spread, scaled.factor());
        let guesses = errors.guess(&horizon.pool, forecast, spread);
        scaled.usual = guesses.usual;
        let guesses = guesses.times(scaled.factor());
        memo.push(spread);
        let (ends, out) = out.split_at_mut(out.len() - self.levels.len());
        if let (Some(intervals), Ok(ends)) = (&context.intervals, <&mut [f64; 2]>::try_from(ends)) {
            let issued =
                if horizon.pool.is_warm() { intervals.issue(guesses) } else { Interval::UNBOUNDED };
            // Outcomes that have reached 0 and never passed it, such as counts, are taken to stop
            // there. That can cost misses at one time only: the first with a negative outcome.
            *ends = issued.ends(forecast, horizon.least_outcome == 0.0);
            note(memo, issued);
        }
        if let Some(quantiles) = &context.quantiles {
            let outcomes = self.outcomes.get(cell.task).copied().unwrap_or_default();
            let outlook = if guesses.usual > 0.0 {
                Outlook { usual: guesses.usual, signs: outcomes.signs(forecast, guesses) }
            } else {
                Outlook::zeroed()
            };
            quantiles.issue(forecast, &outlook, out);
            if outcomes.stop_at_zero() {
                out.iter_mut().for_each(|quantile| *quantile = quantile.max(0.0));
            }
            note(memo, outlook);
        }
        if cell.context > 0 || cell.minute.is_some() {
            note(memo, scaled);
        }
    }

    pub fn learn(
        &mut self,
        cell: Cell,
        mut memo: &[f64],
        forecast: f64,
        outcome: f64,
        minibatch: Minibatch,
    ) -> Result<()> {
        if self.outputs() == 0 {
            return Ok(());
        }
        while self.horizons.len() <= cell.horizon {
            self.horizons.push(self.new_horizon());
        }
        let Horizon { pool, least_outcome, plain, contexts, size } =
            &mut self.horizons[cell.horizon];
        let context = match cell.context.checked_sub(1) {
            Some(index) => grown(contexts, index, || plain.clone()),
            None => plain,
        };
        let spread = recall(&mut memo)?;
        let interval = context.intervals.as_ref().map(|_| recall(&mut memo)).transpose()?;
        let outlook: Option<Outlook> =
            context.quantiles.as_ref().map(|_| recall(&mut memo)).transpose()?;
        let scaled: Option<Scaled> = recall_any(&mut memo)?;

        let paces = [minibatch.alike[0], minibatch.batch.rows].map(|rows| 1.0 / rows as f64);
        let (error, factor) = (outcome - forecast, scaled.as_ref().map_or(1.0, Scaled::factor));
        let errors = grown(&mut self.errors, cell.task, Errors::default);
        let verdict = errors.learn(pool, forecast, spread, (outcome, factor), paces[0]);
        if verdict.believed {
            *least_outcome = least_outcome.min(outcome);
        }
        if verdict.restarted {
            self.seasons.forget(cell.task);
        } else if let Some(Scaled { usual, of_context, season }) = scaled
            && verdict.believed
            && usual > 0.0
        {
            let found = (error.abs() / (usual * factor)).min(LOUDEST);
            if cell.context > 0 {
                context.scaling.learn_context(size, found * of_context, paces);
            }
            if !season.minute.is_nan() {
                let found = (found * season.taken, usual);
                context.scaling.learn_season(&mut self.seasons, cell.task, season, found);
            }
        }
        context.scaling.close(minibatch.batch);
        if let (Some(intervals), Some(issued)) = (&mut context.intervals, interval) {
            intervals.learn(&issued, error.abs(), minibatch.batch);
        }
        if let (Some(quantiles), Some(outlook)) = (&mut context.quantiles, outlook) {
            let outcomes = grown(&mut self.outcomes, cell.task, Outcomes::default);
            if verdict.believed {
                outcomes.learn(forecast, outcome, outlook.usual);
            }
            let at_floor = outcome == 0.0 && outcomes.stop_at_zero();
            quantiles.learn(&self.levels, &outlook, error, at_floor, paces[1]);
        }
        Ok(())
    }
}
