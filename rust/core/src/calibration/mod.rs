//! From the errors of issued point forecasts to intervals and quantiles.
//!
//! Each task remembers the size of its errors. In those units the series of one horizon are alike,
//! and are calibrated together. Horizons share nothing.

mod history;
mod intervals;
mod quantiles;
mod signs;

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::{ensure, intact};
use crate::experts::{Cell, Forecasts, Turn};
use crate::simd::*;
use crate::snapshot::{format1, packed, renewed};
use history::{Errors, History};
use intervals::{Interval, Intervals};
use quantiles::{Outlook, Quantiles};
use signs::Outcomes;

#[derive(Clone, Serialize, Deserialize)]
struct Horizon {
    #[serde(with = "packed::one")]
    pool: History,
    least_outcome: f64,
    intervals: Option<Intervals>,
    quantiles: Option<Quantiles>,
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
        let horizon = Horizon {
            pool: renewed(&old.pooled)?,
            least_outcome: old.least_outcome,
            intervals: Some(Intervals::from_format1(old)),
            quantiles: None,
        };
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
        Horizon {
            pool: History::default(),
            least_outcome: f64::INFINITY,
            intervals: self.coverage.map(Intervals::new),
            quantiles: (!self.levels.is_empty()).then(|| Quantiles::new(&self.levels)),
        }
    }

    /// Writes [`Self::outputs`] values, and the memo that comes back with the outcome. Experts that
    /// the rule set aside are asleep in `experts`.
    #[simd]
    pub fn issue<S: Simd>(
        &self,
        simd: S,
        cell: Cell,
        forecast: f64,
        experts: Forecasts,
        out: &mut [f64],
        memo: &mut Vec<f64>,
    ) {
        if forecast.is_nan() {
            return out.fill(f64::NAN);
        }
        let horizon = (self.horizons.get(cell.horizon))
            .map_or_else(|| Cow::Owned(self.new_horizon()), Cow::Borrowed);
        let errors = self.errors.get(cell.task).copied().unwrap_or_default();
        let spread = errors.spread(simd, &horizon.pool, forecast, experts);
        let guesses = errors.guess(&horizon.pool, forecast, spread);
        memo.push(spread);
        let (ends, out) = out.split_at_mut(out.len() - self.levels.len());
        if let (Some(intervals), Ok(ends)) = (&horizon.intervals, <&mut [f64; 2]>::try_from(ends)) {
            let issued =
                if horizon.pool.is_warm() { intervals.issue(guesses) } else { Interval::UNBOUNDED };
            // Outcomes that have reached 0 and never passed it, such as counts, are taken to stop
            // there. That can cost misses at one time only: the first with a negative outcome.
            *ends = issued.ends(forecast, horizon.least_outcome == 0.0);
            note(memo, issued);
        }
        if let Some(quantiles) = &horizon.quantiles {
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
    }

    /// `turn` is the row's place among those of its horizon that are learned together.
    pub fn learn(
        &mut self,
        cell: Cell,
        mut memo: &[f64],
        forecast: f64,
        outcome: f64,
        turn: Turn,
    ) -> Result<()> {
        if self.outputs() == 0 {
            return Ok(());
        }
        while self.horizons.len() <= cell.horizon {
            self.horizons.push(self.new_horizon());
        }
        let (horizon, pace) = (&mut self.horizons[cell.horizon], 1.0 / turn.rows as f64);
        let (errors, spread) = (entry(&mut self.errors, cell.task), recall(&mut memo)?);
        let believed = errors.learn(&mut horizon.pool, forecast, spread, outcome, pace);
        if believed {
            horizon.least_outcome = horizon.least_outcome.min(outcome);
        }
        if let Some(intervals) = &mut horizon.intervals {
            intervals.learn(&recall(&mut memo)?, (outcome - forecast).abs(), turn);
        }
        if let Some(quantiles) = &mut horizon.quantiles {
            let outlook: Outlook = recall(&mut memo)?;
            let outcomes = entry(&mut self.outcomes, cell.task);
            if believed {
                outcomes.learn(forecast, outcome, outlook.usual);
            }
            let at_floor = outcome == 0.0 && outcomes.stop_at_zero();
            quantiles.learn(&self.levels, &outlook, outcome - forecast, at_floor, pace);
        }
        Ok(())
    }
}

fn entry<T: Pod>(entries: &mut Vec<T>, task: usize) -> &mut T {
    if entries.len() <= task {
        entries.resize(task + 1, T::zeroed());
    }
    &mut entries[task]
}

fn note<T: Pod>(memo: &mut Vec<f64>, part: T) {
    memo.extend_from_slice(bytemuck::cast_slice(&[part]));
}

/// Takes the next part that [`note`] wrote.
fn recall<T: Pod>(memo: &mut &[f64]) -> Result<T> {
    let size = size_of::<T>() / size_of::<f64>();
    intact(memo.len() >= size, "waiting row")?;
    let (part, rest) = memo.split_at(size);
    *memo = rest;
    Ok(bytemuck::cast_slice(part)[0])
}
