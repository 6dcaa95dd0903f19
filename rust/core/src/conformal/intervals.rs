//! Prediction intervals by adaptive conformal inference.
//!
//! The radius is the error expected in this series on this row, times one multiplier for all
//! series. The multiplier's logarithm rises after a miss and falls after a hit, by amounts that
//! balance at the wanted coverage. So while it stays bounded, the long-run coverage is that level
//! on any data.

use serde::{Deserialize, Serialize};

use crate::decay::DecayingMean;

/// Errors that must be seen before an interval is finite.
const WARM_UP: f64 = 2.5;
/// The multiplier's step falls as `EARLY_STEP / (times + 10)` until it reaches `LEAST_STEP`.
const EARLY_STEP: f64 = 3.0;
const LEAST_STEP: f64 = 0.04;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct History {
    recent_error: DecayingMean,
    error: DecayingMean,
    spread: DecayingMean,
}

impl History {
    fn add(&mut self, error: f64, spread: f64) {
        self.recent_error.add(error, 0.8);
        self.error.add(error, 0.99);
        self.spread.add(spread, 0.99);
    }
}

/// `error`, scaled by how much more than usual the experts disagree. Their disagreement counts
/// for little where it is small beside the error.
fn scaled_by_spread(error: f64, spread: f64, usual_spread: f64) -> f64 {
    if error > 0.0 { error * (spread + error / 2.0) / (usual_spread + error / 2.0) } else { 0.0 }
}

/// What was issued for one row.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Interval {
    pub radius: f64,
    spread: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Intervals {
    coverage: f64,
    log_multiplier: f64,
    times: f64,
    pooled: History,
    series: Vec<History>,
}

impl Intervals {
    pub fn new(coverage: f64) -> Self {
        // The first multiplier is right for Laplace errors.
        let log_multiplier = (-(-coverage).ln_1p()).ln();
        Self {
            coverage,
            log_multiplier,
            times: 0.0,
            pooled: History::default(),
            series: Vec::new(),
        }
    }

    /// `spread` is the experts' mean distance from the combined forecast.
    pub fn issue(&self, series: usize, spread: f64) -> Interval {
        if self.pooled.error.weight() < WARM_UP {
            return Interval { radius: f64::INFINITY, spread };
        }
        let own = self.series.get(series).copied().unwrap_or_default();
        let borrowed =
            scaled_by_spread(self.pooled.error.mean(), spread, self.pooled.spread.mean());
        // What is borrowed from other series fades quickly: they may be far larger than this one.
        let strength = 2.0 / (1.0 + own.error.weight() / 4.0).powi(4);
        let usual = own.error.shrunk(borrowed, strength);
        let recent = own.recent_error.shrunk(usual, 0.6);
        let today = scaled_by_spread(usual, spread, own.spread.shrunk(spread, strength));
        Interval {
            radius: (0.1 * usual + 0.3 * recent + 0.6 * today) * self.log_multiplier.exp(),
            spread,
        }
    }

    /// `rows` is the number of rows of this time, which together make one step.
    pub fn learn(&mut self, series: usize, issued: Interval, error: f64, rows: usize) {
        // An exact forecast is covered by any multiplier, and says nothing about it.
        if issued.radius.is_finite() && (issued.radius > 0.0 || error > 0.0) {
            self.times += 1.0 / rows as f64;
            let step = (EARLY_STEP / (self.times + 10.0)).max(LEAST_STEP) / rows as f64;
            let surprise = f64::from(error > issued.radius) - (1.0 - self.coverage);
            self.log_multiplier = (self.log_multiplier + step * surprise).clamp(-30.0, 30.0);
        }
        if series >= self.series.len() {
            self.series.resize(series + 1, History::default());
        }
        self.series[series].add(error, issued.spread);
        self.pooled.add(error, issued.spread);
    }
}
