//! From the errors of issued point forecasts to intervals and quantiles.

mod intervals;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::{ensure, intact};
use crate::experts::{Cell, Forecasts, Turn};
use crate::simd::*;
use crate::snapshot::{format1, renewed};
use intervals::{Interval, Intervals};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Calibration {
    coverage: Option<f64>,
    /// For each horizon.
    intervals: Vec<Intervals>,
}

impl Calibration {
    pub fn new(coverage: Option<f64>, levels: &[f64]) -> Result<Self> {
        ensure!(levels.is_empty(), "quantiles from point forecasts are not available");
        Ok(Self { coverage, intervals: Vec::new() })
    }

    pub fn from_format1(old: Option<&format1::Intervals>) -> Result<Self> {
        let intervals = old.map(renewed).into_iter().collect::<Result<_>>()?;
        Ok(Self { coverage: old.map(|old| old.coverage), intervals })
    }

    /// The memo of a row that waited in a file of format 1.
    pub fn memo_from_format1(old: &format1::Interval) -> Vec<f64> {
        [&[old.radius, old.spread], &old.guesses[..]].concat()
    }

    /// The values issued for each row: the interval's two ends, if any, and then the quantiles.
    #[inline(always)]
    pub fn outputs(&self) -> usize {
        2 * usize::from(self.coverage.is_some())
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
        let Some(coverage) = self.coverage else { return };
        let spread = spread(simd, experts, forecast);
        let mut untaught = None;
        let intervals = (self.intervals.get(cell.horizon))
            .unwrap_or_else(|| untaught.insert(Intervals::new(coverage)));
        let issued = intervals.issue(cell.series, spread);
        out[..2].copy_from_slice(&intervals.ends(issued, forecast));
        memo.extend_from_slice(bytemuck::cast_slice(&[issued]));
    }

    /// `turn` is the row's place among those of its horizon that are learned together.
    pub fn learn(
        &mut self,
        cell: Cell,
        memo: &[f64],
        forecast: f64,
        outcome: f64,
        turn: Turn,
    ) -> Result<()> {
        let Some(coverage) = self.coverage else { return Ok(()) };
        let issued: &[Interval] = bytemuck::try_cast_slice(memo).unwrap_or_default();
        intact(issued.len() == 1, "waiting row")?;
        if cell.horizon >= self.intervals.len() {
            self.intervals.resize(cell.horizon + 1, Intervals::new(coverage));
        }
        self.intervals[cell.horizon].learn(cell.series, issued[0], forecast, outcome, turn.rows);
        Ok(())
    }
}

/// The awake experts' mean distance from the forecast.
#[inline(always)]
fn spread<S: Simd>(simd: S, experts: Forecasts, forecast: f64) -> f64 {
    let (mut distance, mut mass) = (splat(simd, 0.0), splat(simd, 0.0));
    for chunk in experts.awake.chunks() {
        let awake = experts.awake.get(simd, chunk);
        distance =
            (experts.components[0].get(simd, chunk) - forecast).abs().mul_add(awake, distance);
        mass += awake;
    }
    distance.reduce_sum() / mass.reduce_sum()
}
